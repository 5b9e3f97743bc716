#!/bin/sh
# What the project needs on a machine, in groups. Run from the project's root.
#
#     needs.sh check GROUP...      names what is missing, and fails if anything is
#     needs.sh install GROUP...    installs what is missing: Debian's packages for the whole
#                                  machine, and PyPI's into .tools/
set -eu

: "${CC:=cc}" "${RE2C:=re2c}" "${BISON:=bison}" "${PYTHON:=python3}"
PATH=$PWD/.tools/bin:$PATH
export PIP_ROOT_USER_ACTION=ignore

# Each row: the group, where it comes from, the package, and a command that succeeds if it is there.
table() {
    cat <<'ROWS'
compiler    apt  gcc                       runs $CC
compiler    apt  libc6-dev                 includes stdio.h
compiler    apt  binutils                  runs objcopy
compiler    apt  libiberty-dev             includes libiberty/demangle.h
codecs      apt  libzstd1                  links libzstd.so.1
codecs      apt  liblz4-1                  links liblz4.so.1
codecs      apt  libzip-dev                links libzip.so.5 || links libzip.so.4
generators  apt  re2c                      runs $RE2C
generators  apt  bison                     runs $BISON
test        apt  python3                   runs $PYTHON
test        apt  libcmocka-dev             includes cmocka.h
test        apt  patch                     runs patch
python      pip  numpy                     imports numpy
wheel       apt  python3-venv              $PYTHON -m ensurepip --version
wheel       apt  git                       runs git
ptxas       pip  nvidia-cuda-nvcc==13.0.*  has_ptxas
nvdisasm    pip  nvidia-cuda-nvdisasm      runs nvdisasm
other-ptxas pip  nvidia-cuda-nvcc-cu11==11.8.*  runs ptxas-11.8
other-ptxas pip  nvidia-cuda-nvcc-cu12     runs ptxas-12
other-ptxas pip  nvidia-cuda-nvcc          runs ptxas-newest
examples    apt  g++                       runs c++
examples    apt  cmake                     runs cmake
examples    apt  pkg-config                runs pkg-config
examples    apt  groff-base                runs groff
examples    apt  musl-tools                runs musl-gcc
bench       apt  clang                     runs clang
bench       apt  pocl-opencl-icd           test -e /etc/OpenCL/vendors/pocl.icd
bench       apt  oclgrind                  runs oclgrind
lint        apt  clang-format              runs clang-format
lint        apt  clang-tidy                runs clang-tidy
lint        apt  shellcheck                runs shellcheck
lint        pip  ruff==0.14.*              runs ruff
lint        pip  mypy==1.18.*              runs mypy
ROWS
}

runs() {
    "$@" --version
}

includes() {
    # shellcheck disable=SC2086 # both may hold several words
    printf '#include <%s>\n' "$1" | $CC ${CPPFLAGS:-} -E -
}

imports() {
    PYTHONPATH=.tools/$1 $PYTHON -c "import $1"
}

links() {
    # shellcheck disable=SC2086 # it may hold several words
    echo 'int main(void) { return 0; }' | $CC -x c - -o /dev/null "-l:$1"
}

# Any ptxas will do for a check, but setup supplies one that knows the PTX of CUDA 13.
has_ptxas() {
    [ -z "${PTXAS:-}" ] || return 0
    release='(1[3-9]|[2-9][0-9])\.'
    [ "$action" = install ] || release=
    PATH=$PATH${CUDA_HOME:+:$CUDA_HOME/bin}${CUDA_PATH:+:$CUDA_PATH/bin} ptxas --version |
        grep -E "release $release"
}

# missing SOURCE: the packages from there that the chosen groups lack.
missing() {
    table | while read -r group source package probe; do
        case "$source $groups " in
        "$1"*" $group "*) eval "$probe" </dev/null >/dev/null 2>&1 || printf ' %s' "$package" ;;
        esac
    done
}

stop() {
    printf '%s\n' "$@" >&2
    exit 1
}

apt_install() {
    command -v apt-get >/dev/null ||
        stop "There is no apt-get here. Install your system's equivalents of: $*"
    sudo=
    if [ "$(id -u)" != 0 ]; then
        sudo=$(command -v sudo) || stop "There is no sudo here. As root, run: apt-get install $*"
    fi
    echo "Installing with apt-get: $*"
    $sudo apt-get -qq update || echo "Going on with the package lists as they are." >&2
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$@"
}

pip_install() {
    case $1 in
    nvidia-cuda-nvcc-cu11*) name=ptxas-11.8 ;;
    nvidia-cuda-nvcc-cu12*) name=ptxas-12 ;;
    nvidia-cuda-nvcc) name=ptxas-newest ;;
    nvidia-cuda-nvcc=*) name=ptxas ;;
    nvidia-cuda-nvdisasm) name=nvdisasm ;;
    *) name=${1%%=*} ;;
    esac
    echo "Installing into .tools/: $1"
    rm -rf ".tools/$name"
    mkdir -p .tools/bin
    case $name in
    ptxas* | nvdisasm)
        # Its dependencies are the rest of the compiler, of which --libdevice needs only one.
        [ "$name" != ptxas ] || set -- "$1" "nvidia-nvvm==${1#*==}"
        $PYTHON -m pip install -q --only-binary :all: --target ".tools/$name" --no-deps "$@"
        program=$(cd .tools && find "$name" -name "${name%%-*}" -type f)
        chmod +x ".tools/$program"
        ln -sf "../$program" ".tools/bin/$name"
        ;;
    *)
        $PYTHON -m pip install -q --only-binary :all: --target ".tools/$name" "$1"
        [ -e ".tools/$name/bin/$name" ] || return 0
        cat >".tools/bin/$name" <<WRAPPER
#!/bin/sh
home=\$(dirname "\$0")/../$name
PYTHONPATH=\$home exec "\$home/bin/$name" "\$@"
WRAPPER
        chmod +x ".tools/bin/$name"
        ;;
    esac
}

install() {
    from_pip=$(missing pip)
    from_apt=$(missing apt)
    if [ -n "$from_pip" ] && ! $PYTHON -m pip --version >/dev/null 2>&1; then
        from_apt="$from_apt python3-pip ca-certificates"
    fi
    # shellcheck disable=SC2086 # a list of words
    [ -z "$from_apt" ] || apt_install $from_apt
    for package in $from_pip; do
        pip_install "$package"
    done
    [ -n "$from_apt$from_pip" ] || echo "Everything is there already."
}

check() {
    lacking=$(missing apt)$(missing pip | sed 's/nvidia-cuda-nvcc==[^ ]*/ptxas/')
    case "$groups " in
    *" lint "*) remedy="make setup lint" ;;
    *" bench "*) remedy="make setup bench" ;;
    *" other-ptxas "*) remedy="make setup test-ptxas" ;;
    *) remedy="make setup" ;;
    esac
    [ -z "$lacking" ] || stop "Missing:$lacking" "On Debian or Ubuntu, '$remedy' installs what is missing."
}

set -f
action=$1
shift
groups=" $*"
[ "$action" = check ] || install
check

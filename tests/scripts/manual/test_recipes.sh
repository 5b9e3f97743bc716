#!/bin/bash
# The commands of the recipes print what the pages show, with each launch on the device under test.
. tests/scripts/lib.sh

needs "${PTXAS:-ptxas}"
mkdir "$scratch/bin"
cat >"$scratch/bin/ptxfix" <<END
#!/bin/sh
[ "\$1" != run ] || set -- "\$@" --device $DEVICE
exec "$PTXFIX" "\$@"
END
chmod +x "$scratch/bin/ptxfix"
PTXFIX=$scratch/bin/ptxfix python3 tests/scripts/manual/test_readme.py examples/patches \
    docs/recipes.md docs/patches.md
PTXFIX=$scratch/bin/ptxfix python3 tests/scripts/manual/test_readme.py examples/lowering docs/lowering.md

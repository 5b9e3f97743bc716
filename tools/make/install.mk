# `make install`, `make uninstall` and `make dist`.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
DATADIR ?= $(PREFIX)/share

REAL_NAME := libptxfix.so.$(VERSION)
CMAKEDIR = $(LIBDIR)/cmake/ptxfix
RULESDIR = $(DATADIR)/ptxfix/rules/lower
# `exec` looks for its libraries here, wherever LIBDIR is.
EXECDIR = $(dir $(BINDIR))lib/ptxfix
DIST := ptxfix-$(VERSION)

# The package files find the rest by relative paths, so that an installed tree can be moved.
relative = $$(realpath -ms --relative-to='$1' '$2')
CONFIGURE = sed -e 's|@VERSION@|$(VERSION)|' -e 's|@SONAME@|$(SONAME)|' -e 's|@LIBS@|$(SYSTEM_LIBS)|' \
	-e "s|@PREFIX@|$$(realpath -ms '$(PREFIX)/' | sed 's/[&|]/\\&/g; s/ /\\\\ /g')|" \
	-e "s|@PREFIX_TO_LIB@|$(call relative,$(PREFIX)/,$(LIBDIR))|" \
	-e "s|@PREFIX_TO_INCLUDE@|$(call relative,$(PREFIX)/,$(INCLUDEDIR))|" \
	-e "s|@LIB_TO_BIN@|$(call relative,$(LIBDIR),$(BINDIR))|" \
	-e "s|@LIB_TO_INCLUDE@|$(call relative,$(LIBDIR),$(INCLUDEDIR))|"

# What is installed. $1 is called with the folder, the name, how it is made, and from what.
define installed_files
$(call $1,$(BINDIR),ptxfix,program,$(BUILD)/ptxfix)
$(call $1,$(BINDIR),ptxfix-ptxas,program,$(BUILD)/ptxfix-ptxas)
$(call $1,$(INCLUDEDIR),ptxfix.h,data,include/ptxfix.h)
$(call $1,$(LIBDIR),libptxfix.a,data,$(BUILD)/libptxfix.a)
$(call $1,$(LIBDIR),$(REAL_NAME),program,$(BUILD)/libptxfix.so)
$(call $1,$(LIBDIR),$(SONAME),link,$(REAL_NAME))
$(call $1,$(LIBDIR),libptxfix.so,link,$(SONAME))
$(call $1,$(LIBDIR)/pkgconfig,ptxfix.pc,configured,tools/packaging/ptxfix.pc.in)
$(call $1,$(CMAKEDIR),ptxfixConfig.cmake,configured,tools/packaging/ptxfixConfig.cmake.in)
$(call $1,$(CMAKEDIR),ptxfixConfigVersion.cmake,configured,tools/packaging/ptxfixConfigVersion.cmake.in)
$(call $1,$(DATADIR)/man/man1,ptxfix.1,data,$(BUILD)/ptxfix.1)
$(call $1,$(DATADIR)/bash-completion/completions,ptxfix,data,tools/packaging/completion.bash)
$(foreach file,$(EXEC_LIBRARIES),
$(call $1,$(EXECDIR),$(notdir $(file)),program,$(file)))
$(foreach file,$(wildcard passes/lower/rules/*.rules),
$(call $1,$(RULESDIR),$(notdir $(file)),data,$(file)))
endef

put_program = install -m 755 $1 '$2'
put_data = install -m 644 $1 '$2'
put_link = ln -sf $1 '$2'
put_configured = $(CONFIGURE) $1 >'$2'
put = @umask 022 && mkdir -p '$(DESTDIR)$1' && $(call put_$3,$4,$(DESTDIR)$1/$2) && \
	echo 'installed $(DESTDIR)$1/$2'
remove = rm -f '$(DESTDIR)$1/$2'

.PHONY: install uninstall dist

all: $(BUILD)/ptxfix.1

$(BUILD)/ptxfix.1: tools/packaging/manual.awk base/options/options.def docs/commands.md include/ptxfix.h
	@mkdir -p $(@D)
	awk -v version=$(VERSION) -f $< base/options/options.def docs/commands.md >$@

install: all ## install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(call installed_files,put)

uninstall: ## remove what install put there
	$(call installed_files,remove)
	[ ! -d '$(DESTDIR)$(CMAKEDIR)' ] || rmdir '$(DESTDIR)$(CMAKEDIR)'
	[ ! -d '$(DESTDIR)$(EXECDIR)' ] || rmdir '$(DESTDIR)$(EXECDIR)'

# Git says what belongs to the project. Outside a clone, everything that is not ignored does.
DIST_FILES = if [ -e .git ]; then git ls-files -z; else find . \( -path ./build -o -path './$(BUILD)' \
	-o -path ./generated -o -name .tools -o -name __pycache__ -o -name target \) -prune -o \
	! -type d -print0; fi
DIST_TIME = $(or $(SOURCE_DATE_EPOCH),$(if $(wildcard .git),$(shell git log -1 --format=%ct)),0)

# What a tarball or an sdist brings in generated/.
$(BUILD)/shipped/checksums: $(GENERATED)
	@mkdir -p $(@D)
	for file in $(^F); do \
	    sed 's|"$(BUILD)/generated/|"generated/|' $(BUILD)/generated/$$file >$(@D)/$$file; done
	$(GENERATOR_CHECKSUMS) >$@

dist: $(BUILD)/shipped/checksums ## make a source tarball that builds without re2c or Bison
	rm -rf $(BUILD)/$(DIST) && mkdir -p $(BUILD)/$(DIST)
	@$(DIST_FILES) | xargs -0 cp -P --parents -t $(BUILD)/$(DIST)
	cp -r $(<D) $(BUILD)/$(DIST)/generated
	tar -C $(BUILD) --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX \
	    --mtime=@$(DIST_TIME) -I 'gzip -9n' -cf $(BUILD)/$(DIST).tar.gz $(DIST)
	rm -rf $(BUILD)/$(DIST)

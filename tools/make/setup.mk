# Only `make setup` installs on the machine. Other targets say what they lack: see needs.sh.

export PATH := $(CURDIR)/.tools/bin:$(PATH)

NEEDS = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' RE2C='$(RE2C)' BISON='$(BISON)' PYTHON='$(PYTHON)' \
	sh tools/make/needs.sh
NEEDS_build := compiler $(if $(SHIPPED),,generators)
NEEDS_ptxas := ptxas
NEEDS_test := test
NEEDS_lint := lint
NEEDS_bench := bench

# More groups for `make setup`: lint, bench, examples, wheel.
WITH += $(if $(filter bench bench-emulator,$(MAKECMDGOALS)),bench)
WITH += $(if $(filter lint lint-% format,$(MAKECMDGOALS)),lint)

.PHONY: setup help

setup: ## install what is missing for building, the tests and the demo
	@$(NEEDS) install $(NEEDS_build) codecs test python ptxas nvdisasm $(WITH)

# Whatever needs a tool waits for one of these, and they wait for setup if it was asked for.
$(addprefix $(BUILD)/has-,build ptxas test lint bench): $(BUILD)/has-%: | $(filter setup,$(MAKECMDGOALS))
	@$(NEEDS) check $(NEEDS_$*)
	@mkdir -p $(@D) && touch $@

$(GENERATED) $(LIBRARY_OBJECTS) $(COMMAND_OBJECTS): | $(BUILD)/has-build

help: ## list the targets
	@sed -n 's/^\([a-z][a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile $(sort $(wildcard tools/make/*.mk)) | \
	    awk -F'|' '{ printf "  make %-16s %s\n", $$1, $$2 }'

# `make lint FILES="a.c b.py"` looks at only those.

FILES ?= $(sort $(patsubst ./%,%,$(shell find . \( -path './.*' -o -path './build*' -o \
	-path ./generated -o -name target \) -prune -o -type f -print))) .ci/run
LINT_C = $(filter %.c %.h %.cpp,$(FILES))
LINT_PYTHON = $(filter %.py,$(FILES))
LINT_TYPED = $(filter-out tests/%,$(LINT_PYTHON))
LINT_SHELL = $(filter %.sh %.bash .ci/run,$(FILES))

# These are compiled for a GPU, or need the CUDA toolkit's headers, which a machine may lack.
CUDA_INCLUDE ?= $(patsubst %/cuda.h,%,$(firstword $(wildcard \
	$(addsuffix /include/cuda.h,$(CUDA_HOME) $(CUDA_PATH) /usr/local/cuda))))
NEED_CUDA = $(shell grep -lE 'include [<"](cuda|nvrtc)\.h' /dev/null $(LINT_C))
TIDY_SKIPPED = $(if $(CUDA_INCLUDE),,$(NEED_CUDA))
TIDY_FILES = $(filter-out $(TIDY_SKIPPED),$(filter %.c,$(FILES)))
# The analyzer explores fewer paths than by default, which would take seconds for each file.
TIDY = clang-tidy --quiet $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=30000)
TIDY_FLAGS = $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(addprefix -isystem ,$(CUDA_INCLUDE))
DEVICE_C = $(shell grep -l __nvvm_ /dev/null $(filter examples/%,$(TIDY_FILES)))

.PHONY: lint lint-layers lint-format lint-tidy lint-scripts format

lint: lint-layers lint-format lint-scripts lint-tidy ## includes, clang-format, clang-tidy, ruff, mypy and ShellCheck

lint-format lint-tidy lint-scripts format: | $(BUILD)/has-lint

lint-layers:
	@awk -v layers='$(LAYERS)' -f tools/make/layers.awk /dev/null $(filter %.c %.h %.re %.y,$(FILES))

lint-format:
	@$(if $(LINT_C),clang-format --dry-run --Werror $(LINT_C))

lint-tidy: $(GENERATED) $(INSTRUCTIONS_HEADER) | $(BUILD)/has-test
	@$(if $(TIDY_SKIPPED),echo "clang-tidy skips $(TIDY_SKIPPED): there is no cuda.h")
	@$(if $(DEVICE_C),$(TIDY) $(DEVICE_C) -- --target=nvptx64 -Wno-unknown-attributes)
	@echo $(filter-out $(DEVICE_C),$(TIDY_FILES)) | xargs -r -n 1 -P $$(nproc) \
	    sh -c 'said=$$($(TIDY) "$$0" -- $(TIDY_FLAGS) 2>&1) || { printf "%s\n" "$$said"; exit 1; }'

lint-scripts:
	@$(if $(LINT_PYTHON),ruff check -q $(LINT_PYTHON) && ruff format -q --diff $(LINT_PYTHON))
	@$(if $(LINT_TYPED),mypy --strict --cache-dir $(BUILD)/mypy --no-error-summary $(LINT_TYPED))
	@$(if $(LINT_SHELL),shellcheck -x --severity=warning --shell=bash $(LINT_SHELL))

format: ## lay out the C and Python sources as lint wants them
	@$(if $(LINT_C),clang-format -i $(LINT_C))
	@$(if $(LINT_PYTHON),ruff format -q $(LINT_PYTHON))

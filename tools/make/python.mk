# The stand-in for ptxas and the Python package. See docs/python.md.

STAND_IN_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard tools/ptxas/*.c)))
PACKAGE := $(BUILD)/python/ptxfix
PACKAGE_FILES := $(patsubst %,$(BUILD)/%,$(wildcard python/ptxfix/*.*)) $(PACKAGE)/libptxfix.so
WHEEL_TOOLS := .tools/wheel/bin

.PHONY: python wheel test-wheel

all: $(BUILD)/ptxfix-ptxas

$(BUILD)/ptxfix-ptxas: $(STAND_IN_OBJECTS) \
		$(addprefix $(BUILD)/tools/cli/,arguments.o flags.o named_files.o output.o suggest.o words.o) \
		$(BUILD)/libptxfix.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

python: $(PACKAGE_FILES) ## the Python package, for PYTHONPATH=build/python

$(PACKAGE)/libptxfix.so: $(BUILD)/libptxfix.so
	@install -D $< $@

$(PACKAGE)/%: python/ptxfix/%
	@install -D -m 644 $< $@

test test-gpu: python

$(WHEEL_TOOLS)/auditwheel: | $(filter setup,$(MAKECMDGOALS))
	$(PYTHON) -m venv $(dir $(@D))
	$(@D)/pip install -q build auditwheel patchelf

WITH += $(if $(filter wheel test-wheel,$(MAKECMDGOALS)),wheel)

wheel: $(WHEEL_TOOLS)/auditwheel ## an sdist, and from it a manylinux wheel, in build/wheel
	rm -rf $(BUILD)/wheel
	$(WHEEL_TOOLS)/python -m build -o $(BUILD)/wheel
	PATH="$(CURDIR)/$(WHEEL_TOOLS):$$PATH" auditwheel repair -w $(BUILD)/wheel \
	    --exclude libcuda.so.1 --exclude libptxfix-driver.so $(BUILD)/wheel/*.whl
	rm $(BUILD)/wheel/*-linux_*.whl

test-wheel: wheel ## install that wheel, and a git URL, in new virtual environments, and use them
	@BUILD=$(BUILD) PYTHON=$(PYTHON) bash tests/scripts/python/install_wheel.sh

-include $(STAND_IN_OBJECTS:.o=.d)

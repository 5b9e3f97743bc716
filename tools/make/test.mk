# tests/run.py runs everything. `make test ONLY="format diff"` picks tests by their paths.

PYTHON ?= python3
CMOCKA_LIBS ?= -lcmocka

UNIT_SOURCES := $(sort $(wildcard tests/unit/test_*.c))
UNIT_PROGRAMS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
UNIT_HELPERS := $(BUILD)/tests/unit/helpers.o
picked = $(if $(ONLY),$(foreach path,$1,$(if $(strip \
	$(foreach word,$(ONLY),$(findstring $(word),$(path)))),$(path))),$1)
PICKED_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(call picked,$(UNIT_SOURCES)))

# Tests that compile a program against the library need the flags that it was built with.
RUN_TESTS = CC='$(CC)' CFLAGS='$(CFLAGS)' LDFLAGS='$(LDFLAGS)' \
	$(PYTHON) tests/run.py --build $(BUILD) $(TESTFLAGS) $(ONLY)

.PHONY: test test-gpu

test: all $(PICKED_PROGRAMS) ## run the tests, launching on the CPU device (ONLY=WORD picks some)
	@$(RUN_TESTS)

test-gpu: all $(PICKED_PROGRAMS) ## the same on a GPU; without one, everything is skipped
	@$(RUN_TESTS) --device gpu

$(UNIT_PROGRAMS): %: %.o $(UNIT_HELPERS) $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(CMOCKA_LIBS) $(LIBS)

$(UNIT_PROGRAMS:=.o) $(UNIT_HELPERS): | $(BUILD)/has-build $(BUILD)/has-test
test test-gpu: | $(BUILD)/has-test $(BUILD)/has-ptxas

-include $(UNIT_PROGRAMS:=.d) $(UNIT_HELPERS:.o=.d)

FLOW_PROGRAMS ?= 20000

.PHONY: test-flows
test-flows: $(BUILD)/ptxfix ## a long run of random programs through --shared (FLOW_PROGRAMS=N)
	@PTXFIX=$< $(PYTHON) -B tests/scripts/passes/test_random_flows.py $(FLOW_PROGRAMS) $(FIRST_SEED)
	@PTXFIX=$< $(PYTHON) -B tests/scripts/passes/test_compiled_flows.py 200 $(FIRST_SEED)

VERDICTS := $(BUILD)/tests/isa/verdicts

$(VERDICTS): $(VERDICTS).o $(BUILD)/libptxfix.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

test test-gpu: $(VERDICTS)

.PHONY: test-instructions
test-instructions: $(VERDICTS) ## every form and near miss, against the newest ptxas (PTXAS=PATH)
	@$(PYTHON) -B tests/isa/compare.py $(BUILD) $(ISAFLAGS) $(ONLY)

# Each of these gets a folder in .tools/, from NVIDIA's wheel.
OTHER_PTXAS := ptxas-11.8 ptxas-12 ptxas-newest
WITH += $(if $(filter test-ptxas,$(MAKECMDGOALS)),other-ptxas)

.PHONY: test-ptxas
test-ptxas: | $(filter setup,$(MAKECMDGOALS)) ## the tests with ptxas 11.8, 12.x and the newest
	@$(NEEDS) check other-ptxas
	@status=0; for name in $(OTHER_PTXAS); do echo "With $$name:"; \
	    PTXAS=$(CURDIR)/.tools/bin/$$name $(MAKE) -s test || status=1; done; exit $$status

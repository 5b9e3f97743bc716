# `make fuzz` needs clang. `make test` replays the seeds and the findings with any compiler.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))
FUZZ_CFLAGS := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FOLDER := $(BUILD)/tests/fuzz
FUZZERS := $(FUZZ_TARGETS:%=$(FUZZ_FOLDER)/fuzz_%)
REPLAYERS := $(FUZZ_TARGETS:%=$(FUZZ_FOLDER)/replay_%)

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%)

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## run each fuzz target for FUZZ_SECONDS (or one: fuzz-parser)

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(BUILD)/ptxfix fuzzers
	$(PYTHON) tests/fuzz/seed.py $* $(FUZZ_BUILD)/corpus/$* $<
	$(FUZZ_BUILD)/tests/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=16384 \
	    -dict=$(FUZZ_BUILD)/corpus/$*.dict -artifact_prefix=$(FUZZ_BUILD)/$*- \
	    $(FUZZ_BUILD)/corpus/$* $(wildcard tests/fuzz/findings/$*)

.PHONY: fuzzers
fuzzers:
	@$(MAKE) -s BUILD=$(FUZZ_BUILD) CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' \
	    $(FUZZERS:$(BUILD)/%=$(FUZZ_BUILD)/%)

$(FUZZERS): %: %.o $(FUZZ_FOLDER)/target.o $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)

$(addprefix $(FUZZ_FOLDER)/fuzz_,parser passes device): $(FUZZ_FOLDER)/mutator.o

$(REPLAYERS): $(FUZZ_FOLDER)/replay_%: $(addprefix $(FUZZ_FOLDER)/,fuzz_%.o target.o replay.o) \
		$(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

test test-gpu: $(REPLAYERS)

-include $(wildcard $(FUZZ_FOLDER)/*.d)

# Failed allocations, threads and hostile input. Fuzzing is in fuzz.mk.

.PHONY: test-threads bench-limits

$(BUILD)/tests/unit/test_no_memory: private LIBS += \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free

test-threads: ## run the tests of threads under ThreadSanitizer
	@$(MAKE) -s test ONLY=test_threads BUILD=$(BUILD)/threads CFLAGS='-O1 -g -fsanitize=thread'

bench-limits: $(BUILD)/ptxfix ## seconds and memory on hostile input (ONLY=WORD picks some)
	@$(PYTHON) -B tools/bench/limits.py $< $(ONLY)

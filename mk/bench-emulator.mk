EMULATOR_BENCH := $(BUILD)/tools/bench/emulator

.PHONY: bench-emulator

bench-emulator: $(EMULATOR_BENCH) ## thread-instructions a second on the CPU device
	@$(EMULATOR_BENCH)

$(EMULATOR_BENCH): $(EMULATOR_BENCH).o $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(EMULATOR_BENCH).d

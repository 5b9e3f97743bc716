# The CPU device's loops over lanes. For x86-64 they are compiled once more, with AVX2, FMA and
# F16C, and load.c chooses a copy at run time.

HANDLERS := $(addprefix device/cpu/,access ahead atomics barriers bits clocks collective \
	compare control convert estimates floating footprint fragment integer matrix mma numbers \
	order product races screen semantics shadow steps together transfer warp wgmma)
AVX2_OBJECTS := $(HANDLERS:%=$(BUILD)/avx2/%.o)

# Each operation rounds as it is written. Nothing reads errno or the exception flags, which would
# keep the loops from being vectorized.
$(HANDLERS:%=$(BUILD)/%.o) $(AVX2_OBJECTS): COMPILE += -ffp-contract=off -fno-math-errno \
	-fno-trapping-math -ftree-vectorize

ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
LIBRARY_OBJECTS += $(BUILD)/avx2/handlers.o
$(BUILD)/device/cpu/load.o: COMPILE += -DHAS_AVX2_HANDLERS
endif

$(AVX2_OBJECTS): $(BUILD)/avx2/%.o: %.c | $(BUILD)/generated/instructions.h $(BUILD)/has-build
	@mkdir -p $(@D)
	$(COMPILE) -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt -fno-lto -c -o $@ $<

# The copy keeps all of its names to itself, except for one.
$(BUILD)/avx2/handlers.o: $(AVX2_OBJECTS)
	$(CC) -r -nostdlib -o $@ $^
	objcopy --redefine-sym HANDLER_SET=HANDLER_SET_AVX2 --keep-global-symbol HANDLER_SET_AVX2 $@

-include $(AVX2_OBJECTS:.o=.d)

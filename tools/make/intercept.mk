# The libraries that `ptxfix exec` loads into a program. It finds them in $(BUILD)/exec.

EXEC_LIBRARIES += $(BUILD)/exec/libcuda.so.1
FORWARDER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard intercept/*.c)))

.PHONY: exec-libraries bench-exec
all exec-libraries: $(EXEC_LIBRARIES)

bench-exec: all ## on a GPU, what exec adds to a launch and to the start of PyTorch
	@$(PYTHON) -B tools/bench/exec.py $(BUILD)/ptxfix

# Its dlsym must reach the C library by a tail call.
$(BUILD)/intercept/lookup.o: override CFLAGS += -O2 -fno-sanitize=all

# The linker takes from an archive only what is used.
$(BUILD)/intercept/library.a: $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcsT $@ $^

# Only its name counts. In each run, a link of that name beside the forwarder leads to the driver.
$(BUILD)/intercept/libptxfix-driver.so:
	@mkdir -p $(@D)
	$(CC) -shared -nostdlib -Wl,-soname,$(@F) -o $@ -xc /dev/null

$(BUILD)/exec/libcuda.so.1: $(FORWARDER_OBJECTS) $(BUILD)/intercept/library.a \
		$(BUILD)/intercept/libptxfix-driver.so
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-rpath,'$$ORIGIN',-z,defs,-Bsymbolic \
	    -Wl,--exclude-libs,ALL,--no-as-needed -o $@ $^ $(LIBS)

-include $(FORWARDER_OBJECTS:.o=.d)

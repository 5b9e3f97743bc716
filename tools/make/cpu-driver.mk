# The CUDA driver and runtimes that `ptxfix exec --device cpu` gives a program.

CUDART_MAJORS := 12 13
EXEC_LIBRARIES += $(BUILD)/exec/libptxfix-cpu.so $(CUDART_MAJORS:%=$(BUILD)/exec/libcudart.so.%)
CPU_DRIVER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard intercept/cpu/*.c)))
CPU_DRIVER_SUPPORT := $(BUILD)/intercept/channel.o $(BUILD)/commands/exec/message.o \
	$(BUILD)/intercept/calls.o $(BUILD)/intercept/library.a
CUDART_SOURCES := $(sort $(wildcard intercept/runtime/*.c))

# What is generated from the table of CUDA's functions. Every object waits for these.
API_FILES := $(addprefix $(BUILD)/generated/,\
	cuda_api.def cuda_parameters.h cpu_entries.def runtime_entries.def)
$(INSTRUCTIONS_HEADER): | $(API_FILES)
$(BUILD)/generated/cuda_api.def: device/cuda/attributes.txt
$(BUILD)/generated/cpu_entries.def: intercept/cpu/lacking.txt
$(BUILD)/generated/cuda_parameters.h: intercept/runtime/calls.txt
$(BUILD)/generated/runtime_entries.def: intercept/runtime/calls.txt intercept/runtime/lacking.txt
$(API_FILES): device/cuda/api.awk device/cuda/api.txt
	@mkdir -p $(@D)
	awk -v output=$(@F) -f device/cuda/api.awk $(filter %.txt,$^) >$@

# -Bsymbolic keeps the driver's calls of its own functions from going through the forwarder.
$(BUILD)/exec/libptxfix-cpu.so: $(CPU_DRIVER_OBJECTS) $(CPU_DRIVER_SUPPORT)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,defs,-Bsymbolic,--exclude-libs,ALL \
	    -o $@ $^ $(LIBS)

# A program asks for each function in the symbol version that is named after the library.
define CUDART_RULES
$(BUILD)/cudart-$1/%.o: %.c | $(INSTRUCTIONS_HEADER)
	@mkdir -p $$(@D)
	$$(COMPILE) -DCUDART_MAJOR=$1 -c -o $$@ $$<

$(BUILD)/exec/libcudart.so.$1: $(CUDART_SOURCES:%.c=$(BUILD)/cudart-$1/%.o) \
		$(CPU_DRIVER_SUPPORT) | $(BUILD)/exec/libcuda.so.1
	$$(CC) $$(CFLAGS) $$(LDFLAGS) -shared -Wl,-soname,$$(@F),--default-symver,-Bsymbolic \
	    -Wl,--exclude-libs,ALL,--no-as-needed -o $$@ $$^ $$| $$(LIBS)

-include $(CUDART_SOURCES:%.c=$(BUILD)/cudart-$1/%.d)
endef
$(foreach major,$(CUDART_MAJORS),$(eval $(call CUDART_RULES,$(major))))

-include $(CPU_DRIVER_OBJECTS:.o=.d)

# The agent simulation in examples/agents. Unlike ptxfix itself, it needs CUDA to build.

CUDA_HOME ?= $(or $(CUDA_PATH),/usr/local/cuda)
AGENTS_SOURCES := examples/agents/agents.c examples/agents/kernel.c
AGENTS_OBJECTS := $(AGENTS_SOURCES:%.c=$(BUILD)/%.o)
AGENTS_LIBS := $(foreach folder,lib64 lib,-L$(CUDA_HOME)/$(folder) -L$(CUDA_HOME)/$(folder)/stubs \
	-Wl,-rpath,$(CUDA_HOME)/$(folder)) -lnvrtc -lcuda

.PHONY: agents

agents: $(BUILD)/agents ## run the agent simulation, which times each way to rebind (needs a GPU)
	$(BUILD)/agents examples/agents/agents.cu

$(AGENTS_OBJECTS): INCLUDES := -Iinclude -isystem $(CUDA_HOME)/include

$(BUILD)/agents: $(AGENTS_OBJECTS) $(BUILD)/libptxfix.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(AGENTS_LIBS) $(LIBS)

-include $(AGENTS_OBJECTS:.o=.d)

# `make help` lists the targets. Everything that is made goes to $(BUILD).

BUILD ?= build
CFLAGS ?= -O2 -g
RE2C ?= re2c
BISON ?= bison

VERSION := $(shell sed -n 's/^\#define PTXFIX_VERSION "\(.*\)"/\1/p' include/ptxfix.h)
SONAME := libptxfix.so.0

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wformat=2 -Wundef -Wvla
LANGUAGE := -std=c11 -D_GNU_SOURCE
INCLUDES := -I. -Iinclude -I$(BUILD)/generated
COMPILE = $(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -fPIC \
	-fvisibility=hidden -pthread -MMD -MP
SYSTEM_LIBS := -pthread -ldl -lm
# The demanglers come from a static library, so they become a private part of ours.
LIBS := -liberty -Wl,--exclude-libs,libiberty.a $(SYSTEM_LIBS)

# From the lowest to the highest: a file includes only from its own layer and those before it.
LAYERS := base isa lexer ir parser analysis checks passes binary device commands
LIBRARY_SOURCES := $(sort $(shell find $(LAYERS) -name '*.c'))
GENERATED := $(BUILD)/generated/scanner.c $(BUILD)/generated/grammar.c
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED:.c=.o) \
	$(BUILD)/generated/instructions.o $(BUILD)/generated/rule_files.o
include device/cpu/handlers.mk
COMMAND_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard tools/cli/*.c)))

.PHONY: all clean
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

all: $(BUILD)/ptxfix $(BUILD)/libptxfix.a $(BUILD)/libptxfix.so ## the command and both libraries

# A release tarball brings the generated sources, which serve until what they came from is edited.
GENERATOR_CHECKSUMS := cksum lexer/scanner.re parser/grammar.y
SHIPPED := $(if $(wildcard generated/checksums),$(shell \
	$(GENERATOR_CHECKSUMS) | cmp -s - generated/checksums && echo yes))

ifdef SHIPPED
$(GENERATED): $(BUILD)/%: %
	@mkdir -p $(@D)
	cp $< $@
else
$(BUILD)/generated/scanner.c: lexer/scanner.re
	@mkdir -p $(@D)
	$(RE2C) -W -b --no-generation-date -o $@ $<

$(BUILD)/generated/grammar.c: parser/grammar.y
	@mkdir -p $(@D)
	$(BISON) -Wall -Werror -o $@ $<
endif

INSTRUCTIONS := $(sort $(wildcard isa/instructions/*.txt))
INSTRUCTIONS_HEADER := $(BUILD)/generated/instructions.h

$(INSTRUCTIONS_HEADER:.h=.c): isa/table.awk $(INSTRUCTIONS)
	@mkdir -p $(@D)
	awk -f $< $(INSTRUCTIONS) >$@

# Most changes to the table leave the header as it is, and then nothing else is compiled again.
$(INSTRUCTIONS_HEADER): $(INSTRUCTIONS_HEADER:.h=.c)
	@awk -v header=1 -f isa/table.awk $(INSTRUCTIONS) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

RULE_FILES := $(sort $(shell find passes -name '*.rules' -o -name '*.ptx'))

$(BUILD)/generated/rule_files.c: tools/make/embed.sh $(RULE_FILES)
	@mkdir -p $(@D)
	sh $< $(RULE_FILES) >$@

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c | $(INSTRUCTIONS_HEADER)
	$(COMPILE) -c -o $@ $<

$(BUILD)/%.o: %.c | $(INSTRUCTIONS_HEADER)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# One object with its inner names made local, so that they cannot clash with a program's own.
$(BUILD)/libptxfix.a: $(LIBRARY_OBJECTS)
	$(CC) -r -nostdlib -o $(BUILD)/ptxfix.o $^ -liberty
	objcopy --wildcard --keep-global-symbol='ptxfix_*' $(BUILD)/ptxfix.o
	rm -f $@ && $(AR) rcs $@ $(BUILD)/ptxfix.o

$(BUILD)/libptxfix.so: $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) -o $@ $^ $(LIBS)
	ln -sf libptxfix.so $(BUILD)/$(SONAME)

$(BUILD)/ptxfix: $(COMMAND_OBJECTS) $(BUILD)/libptxfix.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

clean: ## remove what was built
	rm -rf $(BUILD)

include $(sort $(wildcard tools/make/*.mk))
-include $(LIBRARY_OBJECTS:.o=.d) $(COMMAND_OBJECTS:.o=.d)

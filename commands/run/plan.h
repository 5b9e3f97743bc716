/* The options of `run` that concern data, checked and with their files read. */
#ifndef COMMANDS_RUN_PLAN_H
#define COMMANDS_RUN_PLAN_H

#include "base/options/options.h"
#include "commands/run/argument.h"
#include "device/device.h"
#include "isa/element.h"

/* An --arg, a --bind, or a buffer that a pointer in one of those leads to. */
struct input {
    struct argument given;
    const char *name;      /* as options spell it: "1", "1.0" or "table" */
    uint32_t root;         /* the --arg or --bind that it comes from */
    uint32_t first_target; /* the inputs that its members point to follow each other from here */
    uint32_t aliased;      /* the input that an ARGUMENT_ALIAS points into */
    /* Of a buffer. */
    bool is_read_back, is_compared; /* the second by --against */
    struct text contents;           /* before the launch; plan_allocate fills it if it is empty */
    uint64_t address;
};

/* Elements that are printed or compared: a whole buffer, or a member of an aggregate in one. */
struct view {
    const char *label;
    uint32_t input;
    enum type type;
    size_t offset, count;
};

/* One --print, --save or --expect. */
struct request {
    enum option_id option;
    struct view view;
    const char *path;     /* of --save */
    struct text expected; /* the view's first bytes */
};

struct plan {
    VECTOR(struct input) inputs; /* each --arg, then each --bind, then what they point to */
    uint32_t argument_count, binding_count, address_bytes;
    const struct option *bindings;
    VECTOR(struct request) requests;
    const struct tolerance *tolerance; /* NULL if bits must be equal */
};

/* NULL if the options give none. */
const struct tolerance *plan_read_tolerance(struct job *job);
bool plan_read(struct job *job, uint32_t address_bytes, struct plan *plan);
/* `member` is NULL for the whole buffer. */
struct view plan_view(struct arena *arena, const struct plan *plan, uint32_t input,
                      const struct member *member);
/* Puts every buffer on the device. */
bool plan_allocate(struct job *job, struct plan *plan, struct device *device);
/* Gives every buffer its first contents again. */
bool plan_restore(struct job *job, const struct plan *plan, struct device *device);
/* Writes the addresses that an aggregate's members hold into its bytes. */
void plan_store_pointers(const struct plan *plan, const struct input *aggregate, void *bytes);

#endif

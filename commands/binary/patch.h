/* What `rewrite` does to the entries of a binary. */
#ifndef COMMANDS_BINARY_PATCH_H
#define COMMANDS_BINARY_PATCH_H

#include "binary/binary.h"

/* Of an entry. */
enum fate {
    FATE_KEPT,
    FATE_NEW_TEXT,    /* PTX that differs only in its header or its layout */
    FATE_NEW_MEANING, /* PTX whose machine code is now stale */
    FATE_REBUILT,
    FATE_DROPPED,
};

struct ptx_slot {
    struct item item; /* as it is to be written */
    enum fate fate;
};

typedef VECTOR(struct ptx_slot) slot_vector;

struct patch {
    const struct binary *binary;
    slot_vector *fatbins; /* for each, its entries in their old order, and then any new ones */
};

/* Once the PTX is rewritten: rebuilds, drops and adds machine code, or refuses. */
bool patch_machine_code(struct job *job, const struct patch *patch);

#endif

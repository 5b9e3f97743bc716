#include "binary/selection.h"

bool cubin_runs_on(struct target code, uint32_t sm) {
    return code.sm / 10 == sm / 10 && ptx_runs_on(code, sm);
}

uint32_t target_rank(struct target code, struct target gpu) {
    return 4 * code.sm + (code.suffix == gpu.suffix ? 3 : code.suffix ? 1 : 2);
}

const struct item *fatbin_select(const struct binary *binary, const struct fatbin *fatbin,
                                 enum entry_kind kind, struct target gpu) {
    const struct item *items = fatbin_items(binary, fatbin), *best = NULL;
    for (uint32_t i = 0; i < fatbin->entry_count; i++) {
        const struct target code = items[i].entry.target;
        if (items[i].entry.kind == kind &&
            (kind == ENTRY_PTX ? ptx_runs_on : cubin_runs_on)(code, gpu.sm) &&
            (!best || target_rank(code, gpu) > target_rank(best->entry.target, gpu)))
            best = &items[i];
    }
    return best;
}

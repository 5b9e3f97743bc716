#include "binary/selection.h"

#include "binary/cubin.h"

#include <string.h>

static void inspect_cubins(struct job *job, const struct binary *binary, struct fatbin_view *view,
                           bool wants_origins) {
    struct arena *scratch = arena_child(job->arena);
    struct cubin cubin = {0}; /* the latest that was read: one toolkit made them all */
    bool is_first = true;
    for (uint32_t i = 0; i < view->count && !job_failed(job); i++) {
        struct entry *entry = &view->items[i].entry;
        struct text bytes;
        if (entry->kind != ENTRY_CUBIN || entry->is_opaque)
            continue;
        if ((is_first || wants_origins) &&
            item_expand(job, scratch, binary, &view->items[i], &bytes)) {
            cubin_read(scratch, bytes, &cubin);
            view->has_code &= view->has_ptx || !cubin_is_empty(&cubin);
            /* A cubin does not record its PTX's suffix, so assume that it has the cubin's. */
            if (!entry->origin.sm && wants_origins)
                entry->origin = (struct target){cubin.virtual_sm, entry->target.suffix, 0, 0};
            arena_reset(scratch);
        }
        entry->release = cubin_least_release(entry->version % 100, entry->target.sm, cubin.release);
        is_first = false;
    }
    arena_free(scratch);
}

struct fatbin_view fatbin_inspect(struct job *job, struct arena *arena, const struct binary *binary,
                                  uint32_t fatbin, bool wants_origins) {
    const struct fatbin *stored = &binary->fatbins.items[fatbin];
    struct fatbin_view view = {NEW_ARRAY(arena, struct item, stored->entry_count),
                               stored->entry_count, false, stored->entry_count != 0};
    for (uint32_t i = 0; i < view.count; i++) {
        view.items[i] = fatbin_items(binary, stored)[i];
        struct entry *entry = &view.items[i].entry;
        view.has_ptx |= entry_is_module(entry);
        if (entry->kind == ENTRY_PTX && !entry->origin.sm)
            entry->origin = entry->target;
    }
    inspect_cubins(job, binary, &view, wants_origins && view.has_ptx);
    return view;
}

/* ---- Will it load? ---- */

bool cubin_runs_on(struct target code, uint32_t sm) {
    return code.sm / 10 == sm / 10 && target_runs_on(code, sm);
}

bool driver_supports(struct arena *arena, uint32_t release, struct target code) {
    return version_release(target_named(text_of(target_name(arena, code))).version) <= release;
}

uint32_t target_rank(struct target code) {
    return 4 * code.sm + (code.suffix == 'a' ? 3 : code.suffix ? 2 : 1);
}

static const struct item *best_of_kind(struct fatbin_view view, enum entry_kind kind, uint32_t sm) {
    const struct item *best = NULL;
    for (uint32_t i = 0; i < view.count; i++) {
        const struct target code = view.items[i].entry.target;
        if (view.items[i].entry.kind == kind &&
            (kind == ENTRY_PTX ? target_runs_on : cubin_runs_on)(code, sm) &&
            (!best || target_rank(code) > target_rank(best->entry.target)))
            best = &view.items[i];
    }
    return best;
}

struct load fatbin_load(struct fatbin_view view, uint32_t sm, uint32_t release) {
    const struct item *cubin = best_of_kind(view, ENTRY_CUBIN, sm);
    const struct item *item = cubin ? cubin : best_of_kind(view, ENTRY_PTX, sm);
    if (!item || !release)
        return (struct load){item ? LOAD_OK : LOAD_NO_IMAGE, item};
    if (cubin && cubin->entry.release > release)
        return (struct load){LOAD_NEW_CUBIN, item};
    if (!cubin && release <= release_newest() && item->entry.version > release_version(release))
        return (struct load){LOAD_NEW_PTX, item};
    return (struct load){codec_release(item->entry.codec) > release ? LOAD_NEW_CODEC : LOAD_OK,
                         item};
}

bool fatbin_is_optional(const struct binary *binary, const struct fatbin *fatbin, uint32_t sm) {
    if (!fatbin->is_text)
        return !fatbin->has_wrapper && binary->kind != BINARY_FATBIN &&
               binary->kind != BINARY_CUBIN;
    const struct entry *text = &fatbin_items(binary, fatbin)->entry;
    for (uint32_t i = 0; i < binary->items.count; i++) {
        const struct entry *other = &binary->items.items[i].entry;
        if (other->is_text && !target_runs_on(text->target, sm) &&
            target_runs_on(other->target, sm) && text_equal(other->identifier, text->identifier))
            return true;
    }
    return false;
}

/* ---- The real code ---- */

/* Higher is better. PTX that we retargeted is a last resort, as it may be lowered. */
static uint32_t nearness(struct entry ptx, uint32_t sm) {
    enum { FAR = 1 << 16 };
    const uint32_t rank = target_rank(ptx.target);
    return (target_is_same(ptx.origin, ptx.target) ? 2 * FAR : 0) +
           (ptx.target.sm <= sm ? FAR + rank : FAR - 4 * ptx.target.sm + rank % 4);
}

/* Among the PTX of that origin, or of any if it is NULL. */
static const struct item *nearest_ptx(struct fatbin_view view, uint32_t sm,
                                      const struct target *origin) {
    const struct item *best = NULL;
    for (const struct item *item = view.items; item < view.items + view.count; item++)
        if (entry_is_module(&item->entry) &&
            (!origin || target_is_same(item->entry.origin, *origin)) &&
            (!best || nearness(item->entry, sm) > nearness(best->entry, sm)))
            best = item;
    return best;
}

struct real_ptx fatbin_real_ptx(struct fatbin_view view, uint32_t sm) {
    const struct item *cubin = best_of_kind(view, ENTRY_CUBIN, sm);
    const struct item *own = cubin ? nearest_ptx(view, sm, &cubin->entry.origin) : NULL;
    const struct item *loaded = best_of_kind(view, ENTRY_PTX, sm);
    if (own || (loaded && entry_is_module(&loaded->entry)))
        return (struct real_ptx){own ? own : loaded, cubin && !own};
    struct real_ptx real = {nearest_ptx(view, sm, NULL), cubin != NULL};
    for (uint32_t i = 0; real.item && i < view.count; i++) {
        const struct target origin = view.items[i].entry.origin;
        real.is_other_arch |= origin.sm == real.item->entry.origin.sm &&
                              target_rank(origin) > target_rank(real.item->entry.origin);
    }
    return real;
}

bool fatbin_uses_cub(struct job *job, const struct binary *binary, struct fatbin_view view) {
    const struct item *item = nearest_ptx(view, 0, NULL);
    struct arena *scratch = arena_child(job->arena);
    struct text ptx;
    const bool uses_cub =
        item && item_expand(job, scratch, binary, item, &ptx) && strstr(ptx.data, CUB_PROBE_KERNEL);
    arena_free(scratch);
    return uses_cub;
}

static bool is_cub_algorithm(const char *kernel) {
    return (strstr(kernel, "3cub") || strstr(kernel, "6thrust")) &&
           !strstr(kernel, CUB_PROBE_KERNEL);
}

bool binary_may_launch_cub(struct job *job, const struct binary *binary) {
    struct arena *scratch = arena_child(job->arena);
    bool found = binary->kind != BINARY_LINKED;
    for (uint32_t i = 0; i < binary->fatbins.count && !found; i++) {
        const struct item *item = fatbin_items(binary, &binary->fatbins.items[i]);
        struct text code;
        if (!item || item->entry.is_opaque || item->entry.kind == ENTRY_LTO_IR ||
            !item_expand(job, scratch, binary, item, &code)) {
            found = item != NULL;
            continue;
        }
        const text_vector kernels = entry_kernels(scratch, code);
        for (uint32_t k = 0; k < kernels.count; k++)
            found |= is_cub_algorithm(text_copy(scratch, kernels.items[k]));
        arena_reset(scratch);
    }
    arena_free(scratch);
    return found;
}

/* `grep` and `diff`. */
#include "commands/search/search.h"
#include "base/batch.h"
#include "commands/binary/commands.h"

#include <stdatomic.h>

static struct text grep_one(const struct visit *visit) {
    struct builder out = {.arena = visit->job->arena};
    atomic_fetch_add((atomic_size_t *)visit->context, grep_module(visit->job, visit->module, &out));
    return builder_text(&out);
}

size_t binary_grep(struct job *job, const struct binary *binary, struct builder *out) {
    if (binary->package)
        return package_grep(job, binary->package, out);
    atomic_size_t count = 0;
    binary_has_ptx(job, binary, PTXFIX_ERROR);
    const text_vector parts = modules_visit(
        job, binary, binary->modules,
        (struct visitor){"searching", grep_one, (void *)&count, .stops_at_error = true});
    for (uint32_t i = 0; i < parts.count; i++)
        builder_append(out, parts.items[i]);
    return count;
}

struct binary_side {
    struct diff_operand file;
    uint32_t count;     /* of its modules */
    struct text *keys;  /* the first kernel of each */
    uint32_t *partners; /* on the other side, or NO_INDEX */
};

struct binary_diff {
    struct binary_side old, new;
    struct text *parts; /* for each new module */
    atomic_size_t count;
};

static const struct item *item_at(const struct binary_side *side, uint32_t index) {
    const struct binary *binary = side->file.binary;
    return binary ? &binary->items.items[binary->modules.items[index]] : NULL;
}

static const char *name_at(struct job *job, const struct binary_side *side, uint32_t index) {
    return side->file.binary
               ? item_place(job->arena, side->file.binary, item_at(side, index)).source->name
               : side->file.text->source->name;
}

static void find_key(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct binary_side *side = context;
    struct text text = {0};
    if (!side->file.binary)
        text = (struct text){side->file.text->source->text, side->file.text->source->size};
    else if (!item_expand(job, job->arena, side->file.binary, item_at(side, index), &text))
        return;
    const text_vector kernels = entry_kernels(job->arena, text);
    side->keys[index] = text_of(kernels.count ? text_copy(results, kernels.items[0]) : "");
}

static bool read_side(struct job *job, struct diff_operand file, struct binary_side *side) {
    const uint32_t count = file.binary ? file.binary->modules.count : 1;
    *side = (struct binary_side){file, count, NEW_ARRAY(job->arena, struct text, count),
                                 no_indices(job->arena, count)};
    return (!file.binary || binary_has_ptx(job, file.binary, PTXFIX_ERROR)) &&
           batch_run(job, (struct batch){"listing", count, find_key, side, .stops_at_error = true});
}

/* Pairs the modules that have the same first kernel, and then the rest in order. */
static void pair_modules(struct arena *arena, const struct binary_side *old,
                         const struct binary_side *new) {
    struct table firsts = {0};
    uint32_t *next = no_indices(arena, old->count); /* with the same key */
    for (uint32_t i = old->count; i-- > 0;) {
        uint32_t *first = table_slot(arena, &firsts, old->keys[i]);
        next[i] = *first;
        *first = i;
    }
    for (uint32_t i = 0; i < new->count; i++) {
        uint32_t *first = table_slot(arena, &firsts, new->keys[i]);
        if (*first == NO_INDEX)
            continue;
        new->partners[i] = *first;
        old->partners[*first] = i;
        *first = next[*first];
    }
    for (uint32_t i = 0, k = 0; i < new->count; i++) {
        while (k < old->count && old->partners[k] != NO_INDEX)
            k++;
        if (k < old->count && new->partners[i] == NO_INDEX) {
            new->partners[i] = k;
            old->partners[k] = i;
        }
    }
}

static const struct module *module_at(struct job *job, const struct binary_side *side,
                                      uint32_t index) {
    return side->file.binary ? module_parse(job, side->file.binary, item_at(side, index))
                             : side->file.text;
}

static void compare_pair(struct job *job, struct arena *results, void *context, uint32_t index) {
    struct binary_diff *comparison = context;
    const uint32_t partner = comparison->new.partners[index];
    if (partner == NO_INDEX)
        return;
    const struct item *older = item_at(&comparison->old, partner);
    const struct item *newer = item_at(&comparison->new, index);
    if (older && newer && text_equal(older->entry.bytes, newer->entry.bytes))
        return;
    const struct module *before = module_at(job, &comparison->old, partner);
    const struct module *after = module_at(job, &comparison->new, index);
    struct builder out = {.arena = results};
    if (before && after)
        atomic_fetch_add(&comparison->count, diff_modules(job, before, after, &out));
    comparison->parts[index] = (struct text){out.data, out.size};
}

static void write_unpaired(struct job *job, struct binary_diff *comparison,
                           const struct binary_side *side, struct builder *out) {
    for (uint32_t i = 0; i < side->count; i++) {
        if (side->partners[i] != NO_INDEX)
            continue;
        builder_puts(out, side == &comparison->old ? "removed module " : "added module ");
        builder_printable(out, text_of(name_at(job, side, i)));
        builder_puts(out, "\n");
        comparison->count++;
    }
}

/* A hash of all entries but the PTX that does not depend on their order, codec or padding. */
static uint64_t digest_machine_code(struct job *job, const struct binary *binary) {
    struct arena *scratch = arena_child(job->arena);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < binary->items.count && !job_failed(job); i++) {
        const struct item *item = &binary->items.items[i];
        struct text code = item->entry.payload;
        if (entry_is_module(&item->entry) ||
            (!item->entry.is_opaque && !item_expand(job, scratch, binary, item, &code)))
            continue;
        while (code.size && !code.data[code.size - 1])
            code.size--;
        sum += checksum_add(0, code.data, code.size);
        arena_reset(scratch);
    }
    return sum;
}

size_t binary_diff(struct job *job, struct diff_operand before, struct diff_operand after,
                   struct builder *out) {
    struct binary_diff comparison = {0};
    if (!read_side(job, before, &comparison.old) || !read_side(job, after, &comparison.new))
        return 0;
    pair_modules(job->arena, &comparison.old, &comparison.new);
    comparison.parts = NEW_ARRAY(job->arena, struct text, comparison.new.count);
    batch_run(job, (struct batch){"comparing", comparison.new.count, compare_pair, &comparison,
                                  .stops_at_error = true});
    for (uint32_t i = 0; i < comparison.new.count; i++)
        builder_append(out, comparison.parts[i]);
    write_unpaired(job, &comparison, &comparison.old, out);
    write_unpaired(job, &comparison, &comparison.new, out);
    /* A GPU runs the cubins, so equal PTX alone does not make two files equal. */
    if (comparison.count == 0 && before.binary && after.binary &&
        !text_equal(before.binary->bytes, after.binary->bytes) &&
        digest_machine_code(job, before.binary) != digest_machine_code(job, after.binary)) {
        builder_puts(out, "the PTX is the same, but the machine code differs\n");
        return 1;
    }
    return comparison.count;
}

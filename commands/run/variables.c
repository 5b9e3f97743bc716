#include "commands/run/variables.h"

#include <stdlib.h>

/* Two variables of one name and size. If the device dropped one as unused, it counts as holding the
 * other's initial contents. */
struct pair {
    struct watched_variable ours, theirs;
};

typedef VECTOR(struct pair) pair_vector;

static bool has_changed(const struct watched_variable *variable) {
    return variable->address && !text_equal(variable->before, variable->after);
}

/* Whether the variable is gone on purpose: it is in shared memory, or a pass took it away. */
static bool was_moved(const struct trial *trial, struct text name) {
    const struct module *given = trial->program.module, *launched = trial->image.module;
    const struct symbol *symbol = launched ? module_find(launched, name) : NULL;
    return symbol ? symbol_space(symbol) == SPACE_SHARED : given && module_find(given, name);
}

/* A patch may add a counter of its own, but what only the other file writes may be a lost result.
 */
static void report_unpaired(struct job *job, const struct trial *owner, const struct trial *other,
                            const struct watched_variable *variable, bool is_lost) {
    if (has_changed(variable))
        (is_lost && !was_moved(other, variable->symbol->name) ? compare_report_vacuous
                                                              : report_remark)(
            job, place_in(owner->image.module, variable->symbol->span), "not-compared",
            "the kernel changed '%.*s', but %s has no variable of that name and size to compare",
            TEXT_ARGS(variable->symbol->name), trial_name(other));
}

static struct pair pair_of(struct watched_variable ours, struct watched_variable theirs) {
    if (!ours.address)
        ours.before = ours.after = theirs.before;
    if (!theirs.address)
        theirs.before = theirs.after = ours.before;
    return (struct pair){ours, theirs};
}

static pair_vector find_pairs(struct job *job, const struct trial *ours,
                              const struct trial *theirs) {
    const struct watched_variable *others = theirs->variables.items;
    const uint32_t other_count = theirs->variables.count;
    bool *is_paired = NEW_ARRAY(job->arena, bool, other_count);
    struct table names = {0};
    for (uint32_t i = 0; i < other_count; i++)
        *table_slot(job->arena, &names, others[i].symbol->name) = i;
    pair_vector pairs = {0};
    for (uint32_t i = 0; i < ours->variables.count; i++) {
        const struct watched_variable *variable = &ours->variables.items[i];
        const uint32_t j = *table_slot(job->arena, &names, variable->symbol->name);
        if (j == NO_INDEX || others[j].symbol->variable->size != variable->symbol->variable->size) {
            report_unpaired(job, ours, theirs, variable, false);
            continue;
        }
        is_paired[j] = true;
        VECTOR_PUSH(job->arena, &pairs, pair_of(*variable, others[j]));
    }
    for (uint32_t i = 0; i < other_count; i++)
        if (!is_paired[i])
            report_unpaired(job, theirs, ours, &others[i], true);
    return pairs;
}

static int by_their_address(const void *left, const void *right) {
    const struct pair *a = left, *b = right;
    return (a->theirs.address > b->theirs.address) - (a->theirs.address < b->theirs.address);
}

static int locate(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct watched_variable *theirs = &((const struct pair *)item)->theirs;
    if (address < theirs->address)
        return -1;
    return !theirs->address || address - theirs->address >= theirs->after.size;
}

/* The other module's bytes, made comparable with ours. A pointer to one of its variables is
 * relocated to our variable, and a word that neither kernel changed is copied from ours. */
static const char *their_bytes(struct arena *arena, const pair_vector *sorted,
                               const struct pair *pair) {
    char *bytes = text_copy(arena, pair->theirs.after);
    for (size_t i = 0; i < pair->theirs.after.size / sizeof(uint64_t); i++) {
        const uint64_t ours = element_load(TYPE_U64, pair->ours.after.data, i);
        const uint64_t theirs = element_load(TYPE_U64, bytes, i);
        const struct pair *target =
            bsearch(&theirs, sorted->items, sorted->count, sizeof *pair, locate);
        if (ours == element_load(TYPE_U64, pair->ours.before.data, i) &&
            theirs == element_load(TYPE_U64, pair->theirs.before.data, i))
            element_store(TYPE_U64, bytes, i, ours);
        else if (target)
            element_store(TYPE_U64, bytes, i,
                          theirs - target->theirs.address + target->ours.address);
    }
    return bytes;
}

comparison_vector variables_to_compare(struct job *job, const struct trial *ours,
                                       const struct trial *theirs) {
    pair_vector pairs = find_pairs(job, ours, theirs);
    if (pairs.count > 0)
        qsort(pairs.items, pairs.count, sizeof *pairs.items, by_their_address);
    comparison_vector comparisons = {0};
    for (uint32_t i = 0; i < pairs.count; i++) {
        const struct pair *pair = &pairs.items[i];
        if (!has_changed(&pair->ours) && !has_changed(&pair->theirs))
            continue;
        const struct symbol *symbol = pair->ours.symbol;
        enum type type = element_type_named(text_of(element_type_name(symbol->variable->type)));
        if (type == TYPE_NONE)
            type = TYPE_B8;
        const struct comparison comparison = {
            .label = text_format(job->arena, "variable '%.*s'", TEXT_ARGS(symbol->name)),
            .type = type,
            .count = symbol->variable->size / type_size(type),
            .before = pair->ours.before.data,
            .found = pair->ours.after.data,
            .wanted = their_bytes(job->arena, &pairs, pair),
            .other = trial_name(theirs),
        };
        VECTOR_PUSH(job->arena, &comparisons, comparison);
    }
    return comparisons;
}

/* --races: the stores that make a kernel wrong for any launch of more than one thread. */
#include "analysis/threads/trace.h"
#include "base/limits.h"
#include "checks/checks.h"

#include <stdlib.h>

struct race_checker {
    struct job *job;
    struct table reported; /* stores, by the bytes of their span */
};

static int compare_to_load(const void *node, const void *load) {
    const uint32_t wanted = *(const uint32_t *)node;
    const uint32_t value = ((const struct traced_access *)load)->value;
    return (wanted > value) - (wanted < value);
}

/* The load from the store's own address that its value is computed from, or NULL. */
static const struct traced_access *find_reload(const struct trace *trace,
                                               const struct traced_access *store) {
    uint32_t slice[TAINT_SLICE_LIMIT];
    const uint32_t count = trace_slice(trace, store->value, slice);
    for (uint32_t i = 0; i < count && trace->loads.count > 0; i++) {
        const struct traced_access *load = bsearch(
            &slice[i], trace->loads.items, trace->loads.count, sizeof *load, compare_to_load);
        const uint64_t ahead = load ? load->address.term.offset - store->address.term.offset : 0;
        if (load && load->address.term.root == store->address.term.root &&
            (ahead < store->size || 0 - ahead < load->size))
            return load;
    }
    return NULL;
}

static void report_race(struct race_checker *checker, const struct function *kernel,
                        const struct traced_access *store, const struct traced_access *load,
                        bool is_shared) {
    struct job *job = checker->job;
    const struct module *module = kernel->body.module;
    const struct span *span = &store->statement->span;
    uint32_t *seen =
        table_slot(job->arena, &checker->reported, (struct text){(const char *)span, sizeof *span});
    if (*seen != NO_INDEX)
        return;
    *seen = kernel->index;
    report_warning(job, place_in(module, *span), "race",
                   "every thread of kernel '%.*s' %s the same %s address, so they race",
                   TEXT_ARGS(kernel->name), load ? "updates" : "stores its own value to",
                   is_shared ? "shared" : "global");
    if (load)
        report_note(job, place_in(module, load->statement->span), "the old value is loaded here");
    if (store->entry)
        report_note(job, place_in(module, store->entry->span), "reached through this call");
    report_note(job, NOWHERE,
                "unless it is launched with one thread, give each thread its own element, let "
                "only one store, or use an atomic");
}

static bool has_one_thread_a_block(const struct function *kernel) {
    const struct directive *limit = function_directive(kernel, ".reqntid");
    if (!limit)
        limit = function_directive(kernel, ".maxntid");
    return limit && directive_thread_count(limit) == 1;
}

static void check_store(struct race_checker *checker, const struct function *kernel,
                        const struct trace *trace, const struct traced_access *store) {
    const struct node *nodes = trace->graph.nodes.items;
    const uint64_t address = nodes[store->address.node].facts;
    if (nodes[store->condition].facts != 0 || (address & (TAINT_VARIES | TAINT_STACK)))
        return;
    const enum space space = store->statement->opcode->spaces[0];
    const bool is_shared =
        space == SPACE_SHARED || (space == SPACE_GENERIC && (address & TAINT_SHARED));
    /* Each block has its own shared memory. */
    const uint32_t differs =
        (has_one_thread_a_block(kernel) ? 0U : TAINT_THREAD) | (is_shared ? 0U : TAINT_BLOCK);
    if (differs == 0)
        return;
    const struct traced_access *load = find_reload(trace, store);
    if (load || (nodes[store->value].facts & differs))
        report_race(checker, kernel, store, load, is_shared);
}

void check_races(struct job *job, const struct module *module) {
    struct race_checker checker = {.job = job};
    struct arena *scratch = arena_child(job->arena);
    struct tracer tracer = tracer_new(job->arena, module);
    uint32_t unfinished = 0;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *kernel = module->functions[i];
        if (!kernel->is_kernel || !kernel->is_defined)
            continue;
        const struct trace *trace = trace_kernel(&tracer, scratch, kernel);
        for (uint32_t k = 0; k < trace->stores.count; k++)
            check_store(&checker, kernel, trace, &trace->stores.items[k]);
        if (trace->incomplete && unfinished++ < LIMIT_DIAGNOSTICS)
            report_remark(job, function_name_place(kernel), "race",
                          "kernel '%.*s' makes too many calls to follow them all for races",
                          TEXT_ARGS(kernel->name));
        arena_reset(scratch);
    }
    arena_free(scratch);
}

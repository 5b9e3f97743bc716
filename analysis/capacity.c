#include "analysis/capacity.h"

#include "isa/limits.h"

#include <inttypes.h>

struct usage {
    uint64_t bytes;
    const struct symbol *largest;
};

/* Adds up the variables of one space that functions name, each once. */
struct usage_count {
    const struct module *module;
    enum space space;
    uint32_t *module_marks; /* by symbol: the latest `mark` under which it was counted */
    uint32_t mark;
    struct usage usage;
};

static void add_variable(struct usage *usage, const struct symbol *symbol) {
    usage->bytes += symbol->variable->size;
    if (!usage->largest || symbol->variable->size > usage->largest->variable->size)
        usage->largest = symbol;
}

static bool takes_room(const struct symbol *symbol, enum space space) {
    return symbol->kind == SYMBOL_VARIABLE && symbol->variable->space == space &&
           symbol->linkage != LINKAGE_EXTERN;
}

static void add_declared(struct usage *usage, const struct body *body, enum space space) {
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (takes_room(&body->symbols[i], space) && body->symbols[i].canonical == i)
            add_variable(usage, &body->symbols[i]);
}

static void add_named(struct arena *scratch, struct usage_count *count, const struct body *body) {
    uint32_t *own_marks = no_indices(scratch, body->symbol_count);
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *name = &body->operands[i];
        if (name->kind != OPERAND_MODULE_SYMBOL && name->kind != OPERAND_LOCAL_SYMBOL)
            continue;
        uint32_t *mark =
            &(name->kind == OPERAND_MODULE_SYMBOL ? count->module_marks : own_marks)[name->value];
        if (*mark != count->mark && takes_room(operand_symbol(body, name), count->space))
            add_variable(&count->usage, operand_symbol(body, name));
        *mark = count->mark;
    }
}

void validate_const_data(struct job *job, const struct module *module) {
    struct usage usage = {0};
    add_declared(&usage, &module->top, SPACE_CONST);
    for (uint32_t i = 0; i < module->function_count; i++)
        add_declared(&usage, &module->functions[i]->body, SPACE_CONST);
    if (usage.bytes <= MAX_CONST_BYTES || !usage.largest)
        return;
    report_error(job, place_in(module, usage.largest->span), "const-overflow",
                 "the module has %" PRIu64 " bytes of '.const' data, and the most is %" PRIu32,
                 usage.bytes, MAX_CONST_BYTES);
    report_note(job, NOWHERE, "'--global %.*s' moves the largest variable to global memory",
                TEXT_ARGS(usage.largest->name));
}

static void report_shared(struct job *job, const struct function *kernel, struct usage usage,
                          uint32_t limit) {
    const struct module *module = kernel->body.module;
    if (usage.bytes <= limit || !usage.largest)
        return;
    report_error(job, place_in(module, module->top.symbols[kernel->symbol].span), "shared-overflow",
                 "kernel '%.*s' uses %" PRIu64 " bytes of static shared memory, and the most is "
                 "%" PRIu32,
                 TEXT_ARGS(kernel->name), usage.bytes, limit);
    report_note(job, place_in(module, usage.largest->span),
                "'--dynamic %.*s' moves the largest variable to dynamic shared memory, of which a "
                "launch can ask for more",
                TEXT_ARGS(usage.largest->name));
}

/* An upper bound for any kernel, from declarations alone. */
static uint64_t most_shared_bytes(const struct module *module) {
    struct usage common = {0};
    uint64_t most_own = 0;
    add_declared(&common, &module->top, SPACE_SHARED);
    for (uint32_t i = 0; i < module->function_count; i++) {
        struct usage own = {0};
        add_declared(module->functions[i]->is_kernel ? &own : &common, &module->functions[i]->body,
                     SPACE_SHARED);
        most_own = own.bytes > most_own ? own.bytes : most_own;
    }
    return common.bytes + most_own;
}

/* Many kernels may share one long chain of calls, so the search has a budget. */
void validate_static_shared(struct job *job, const struct groups *groups, struct target target,
                            uint64_t *totals) {
    const struct module *module = groups->module;
    const uint32_t limit = max_static_shared_bytes(target);
    if (!totals && most_shared_bytes(module) <= limit)
        return;
    const uint32_t outside = module->function_count;
    const struct adjacency callees =
        adjacency_build(job->arena, outside + 1, &groups->calls, false);
    struct usage_count count = {.module = module,
                                .space = SPACE_SHARED,
                                .module_marks = no_indices(job->arena, module->top.symbol_count)};
    uint32_t *visited = no_indices(job->arena, outside),
             *worklist = no_indices(job->arena, outside);
    struct arena *scratch = arena_child(job->arena);
    int64_t budget = (int64_t)module->source->size * 4;
    for (; count.mark < outside && budget > 0; count.mark++) {
        count.usage = (struct usage){0};
        worklist[0] = visited[count.mark] = count.mark;
        for (uint32_t pending = module->functions[count.mark]->is_kernel; pending > 0;) {
            const uint32_t caller = worklist[--pending];
            const struct body *body = &module->functions[caller]->body;
            arena_reset(scratch);
            add_named(scratch, &count, body);
            budget -= (int64_t)body->operand_count + body->symbol_count + 1;
            for (uint32_t i = callees.first[caller]; i < callees.first[caller + 1]; i++) {
                const uint32_t callee = callees.nodes[i];
                if (callee != outside && visited[callee] != count.mark) {
                    visited[callee] = count.mark;
                    worklist[pending++] = callee;
                }
            }
        }
        report_shared(job, module->functions[count.mark], count.usage, limit);
        if (totals)
            totals[count.mark] = count.usage.bytes;
    }
    arena_free(scratch);
}

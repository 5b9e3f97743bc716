/* Checks for accesses that are provably in the wrong state space, which ptxas lets through. */
#include "analysis/flow.h"
#include "checks/checks.h"
#include "support/limits.h"
#include "support/parallel.h"

struct finding {
    const struct function *function;
    const struct statement *statement;
    enum space space;
    uint32_t kinds;
    struct trail trail;
};

struct findings {
    VECTOR(struct finding) found;
};

struct survey {
    struct flow_plan plan;
    struct findings *groups;
};

static const struct {
    uint32_t kind;
    const char *name;
} kind_names[] = {
    {ADDRESS_GLOBAL, "a global address"},
    {ADDRESS_SHARED, "a shared offset"},
    {ADDRESS_LOCAL, "a local offset"},
    {ADDRESS_CONST, "a const offset"},
    {ADDRESS_GENERIC_SHARED, "the generic address of shared memory"},
    {ADDRESS_GENERIC_LOCAL, "the generic address of local memory"},
    {ADDRESS_GENERIC_CONST, "the generic address of const memory"},
};

static bool is_wrong(enum space space, uint32_t kinds) {
    static const uint32_t right[SPACE_TEX + 1] = {
        [SPACE_GENERIC] =
            ADDRESS_GLOBAL | ADDRESS_GENERIC_SHARED | ADDRESS_GENERIC_LOCAL | ADDRESS_GENERIC_CONST,
        [SPACE_GLOBAL] = ADDRESS_GLOBAL,
        [SPACE_SHARED] = ADDRESS_SHARED,
        [SPACE_LOCAL] = ADDRESS_LOCAL,
        [SPACE_CONST] = ADDRESS_CONST,
    };
    /* The address of a parameter is local in a function, and constant in a kernel. */
    return right[space] && kinds &&
           !(kinds & (right[space] | ADDRESS_PARAM | ADDRESS_UNKNOWN | ADDRESS_MIXED));
}

static void survey_instruction(struct arena *arena, const struct flow *flow,
                               const struct function *function, const struct statement *statement,
                               struct findings *findings) {
    for (uint32_t i = 0, nth = 0; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        if (!operand_is_address(operand))
            continue;
        const enum space space = opcode_address_space(statement->opcode, nth++);
        /* ptxas itself judges a variable that is named in the brackets. */
        const uint32_t node = flow_node(flow, function, operand);
        const uint32_t kinds = node == NO_INDEX ? 0 : flow_kinds(flow, function, operand);
        if (is_wrong(space, kinds) && findings->found.count <= LIMIT_DIAGNOSTICS)
            VECTOR_PUSH(arena, &findings->found,
                        (struct finding){function, statement, space, kinds,
                                         graph_trail(&flow->graph, node)});
    }
}

static void survey_group(struct worker *worker, uint32_t group) {
    const struct survey *survey = worker->shared;
    arena_reset(worker->scratch);
    const struct flow *flow = flow_of_group(worker->scratch, &survey->plan, group);
    for (uint32_t i = 0; i < flow->member_count; i++) {
        const struct function *function = survey->plan.groups.module->functions[flow->members[i]];
        for (uint32_t j = 0; j < function->body.statement_count; j++) {
            const struct statement *statement = &function->body.statements[j];
            /* The brackets of tcgen05 hold tensor memory, and an unknown one's may hold anything.
             */
            if (statement->kind == STATEMENT_INSTRUCTION && statement->nested_count &&
                (statement->opcode->effects & (EFFECT_LOADS | EFFECT_STORES)) &&
                !statement_is(statement, OP_UNKNOWN) && !statement_is(statement, OP_TCGEN05))
                survey_instruction(worker->arena, flow, function, statement,
                                   &survey->groups[group]);
        }
    }
}

/* The module-level shared variable that the address was taken from, or NULL. */
static const struct symbol *find_shared_origin(const struct module *module,
                                               const struct trail *trail) {
    const uint32_t at = trail->steps[0].start;
    const struct symbol *owner = &module->top.symbols[body_statement_at(&module->top, at)->symbol];
    const struct body *body = &owner->function->body;
    const struct statement *origin = body_statement_at(body, at);
    if (origin->operand_count != 2)
        return NULL;
    const struct operand *name = operand_location(body, &origin->operands[1]).base;
    const struct symbol *symbol = operand_symbol(body, name);
    return name->kind == OPERAND_MODULE_SYMBOL && symbol->kind == SYMBOL_VARIABLE &&
                   symbol->variable->space == SPACE_SHARED
               ? symbol
               : NULL;
}

static void report_finding(struct job *job, const struct module *module,
                           const struct finding *finding) {
    struct builder holds = {.arena = job->arena};
    for (size_t i = 0; i < COUNT_OF(kind_names); i++)
        if (finding->kinds & kind_names[i].kind)
            builder_printf(&holds, "%s%s", holds.size ? " or " : "", kind_names[i].name);
    report_error(
        job, place_in(module, finding->statement->span), "address-space", "%s access through %s",
        finding->space == SPACE_GENERIC ? "generic" : space_name(finding->space) + 1, holds.data);
    flow_note_trail(job, module, &finding->trail);
    const struct symbol *array =
        finding->trail.count ? find_shared_origin(module, &finding->trail) : NULL;
    if (array && (finding->space == SPACE_GLOBAL || finding->space == SPACE_GENERIC)) {
        report_note(job, NOWHERE, "'ptxfix rewrite --shared %.*s' repairs the accesses to it",
                    TEXT_ARGS(array->name));
        report_repair(job, "shared", text_copy(job->arena, array->name));
    } else {
        report_note(job, NOWHERE, "name the address's own space here, or convert it with 'cvta'");
    }
}

static void check_unsized_externs(struct job *job, const struct module *module) {
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical != i || !symbol_is_unsized_extern(symbol, SPACE_GLOBAL))
            continue;
        report_unlinked(job)(job, place_in(module, symbol->span), "extern-array",
                             "nothing in this module defines the array '%.*s'",
                             TEXT_ARGS(symbol->name));
        report_note(job, NOWHERE,
                    "if it is dynamic shared memory, use '--shared %.*s'; if it is a buffer, "
                    "'--address %.*s=0x...'",
                    TEXT_ARGS(symbol->name), TEXT_ARGS(symbol->name));
    }
}

void check_spaces(struct job *job, const struct module *module) {
    check_unsized_externs(job, module);
    struct arena *arena = arena_child(job->arena);
    struct survey survey = {.plan = flow_plan(arena, module, NULL)};
    const uint32_t count = survey.plan.groups.count;
    survey.groups = NEW_ARRAY(arena, struct findings, count);
    parallel_for(arena, parallel_threads(job, module->source->size), count, survey_group, &survey);
    for (uint32_t group = 0; group < count; group++)
        for (uint32_t i = 0; i < survey.groups[group].found.count; i++)
            report_finding(job, module, &survey.groups[group].found.items[i]);
    arena_free(arena);
}

/* Accesses that ptxas lets through, and that are proved to go wrong: one in the wrong state space,
 * an atomic on local memory, and one that needs more alignment than its variable has. */
#include "analysis/accesses.h"
#include "analysis/flow.h"
#include "analysis/names.h"
#include "analysis/sweep.h"
#include "base/limits.h"
#include "checks/checks.h"

enum access_fault { FAULT_SPACE, FAULT_LOCAL_ATOMIC, FAULT_ALIGNMENT };

struct access_finding {
    enum access_fault fault;
    struct access access;
    uint64_t kinds;
    const struct symbol *variable; /* that lacks alignment */
    struct trail trail;
};

struct access_check {
    const struct renaming *fixes;
    struct table realigned; /* by a variable's name: the largest alignment reported so far */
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

static bool is_wrong(enum space space, uint64_t kinds) {
    const uint32_t right = kinds_for_space(space);
    /* The address of a parameter is local in a function, and constant in a kernel. */
    return right && kinds &&
           !(kinds & (right | ADDRESS_PARAM | ADDRESS_NONE | ADDRESS_UNKNOWN | ADDRESS_MIXED));
}

/* The variables whose address a function computes with, other than by adding to it. */
struct inspection {
    const struct body *body;
    bool *inspected; /* by module symbol, then by the function's own */
};

static uint32_t inspection_index(const struct body *body, const struct operand *name) {
    return name->value + (name->kind == OPERAND_LOCAL_SYMBOL ? body->module->top.symbol_count : 0);
}

static void note_inspection(void *context, const struct operand *name, const struct operand *use) {
    const struct inspection *inspection = context;
    const struct statement *statement = use ? operand_statement(inspection->body, use) : NULL;
    if (statement && statement_result(statement) && !statement_is(statement, OP_SETP) &&
        !statement_is(statement, OP_CVT))
        inspection->inspected[inspection_index(inspection->body, name)] = true;
}

/* A program that masks the address may be aligning it for itself. */
static const struct symbol *find_underaligned(struct arena *scratch, const struct offsets *offsets,
                                              const struct access *access,
                                              struct inspection *inspection) {
    const struct opcode *opcode = access->statement->opcode;
    const struct pointer pointer = offsets_pointer(offsets, access->address);
    const struct body *body = inspection->body;
    const struct symbol *symbol = pointer.name ? operand_symbol(body, pointer.name) : NULL;
    const uint32_t bytes = access_size(opcode);
    if (!access_is_sized(opcode) || !symbol || bytes <= variable_alignment(symbol->variable) ||
        symbol->variable->space == SPACE_PARAM || (pointer.is_exact && pointer.offset % bytes) ||
        (access->space != SPACE_GENERIC && access->space != symbol->variable->space) ||
        (symbol->linkage == LINKAGE_EXTERN && !symbol_is_unsized_extern(symbol, SPACE_SHARED)))
        return NULL;
    if (!inspection->inspected) {
        inspection->inspected =
            NEW_ARRAY(scratch, bool, (size_t)body->module->top.symbol_count + body->symbol_count);
        offsets_visit_escapes(offsets, note_inspection, inspection);
    }
    return pointer.is_exact || !inspection->inspected[inspection_index(body, pointer.name)] ? symbol
                                                                                            : NULL;
}

/* Code that tests for local memory with `isspacep`, as libraries do, avoids the atomic there. */
static bool is_local_atomic(const struct flow *flow, const struct access *access, uint64_t kinds) {
    return (statement_is(access->statement, OP_ATOM) || statement_is(access->statement, OP_RED)) &&
           access->space == SPACE_GENERIC && (kinds & ADDRESS_GENERIC_LOCAL) &&
           !(kinds & ADDRESS_MIXED) && !(flow->tested_spaces & 1U << SPACE_LOCAL);
}

static void check_function_accesses(struct arena *arena, struct arena *scratch,
                                    const struct flow *flow, const struct function_flow *own,
                                    finding_vector *findings) {
    const struct function *function = own->function;
    struct inspection inspection = {.body = &function->body};
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        /* The brackets of tcgen05 hold tensor memory, and an unknown one's may hold anything. */
        if (statement->kind != STATEMENT_INSTRUCTION ||
            !(statement->opcode->effects & (EFFECT_LOADS | EFFECT_STORES)) ||
            statement_is(statement, OP_UNKNOWN) || statement_is(statement, OP_TCGEN05))
            continue;
        for (struct access access = {.statement = statement};
             access_next(&access) && findings->count <= LIMIT_DIAGNOSTICS;) {
            /* ptxas itself validates the space of a variable that is named in the brackets. */
            const uint32_t node = flow_node(flow, function, access.address);
            const uint64_t kinds =
                node == NO_INDEX ? 0 : graph_node(&flow->graph, node)->facts & ADDRESS_KINDS;
            const enum access_fault fault = is_wrong(access.space, kinds) ? FAULT_SPACE
                                            : is_local_atomic(flow, &access, kinds)
                                                ? FAULT_LOCAL_ATOMIC
                                                : FAULT_ALIGNMENT;
            const struct symbol *variable =
                fault == FAULT_ALIGNMENT
                    ? find_underaligned(scratch, &own->offsets, &access, &inspection)
                    : NULL;
            if (fault != FAULT_ALIGNMENT || variable)
                VECTOR_PUSH(arena, findings,
                            (struct access_finding){fault, access, kinds, variable,
                                                    flow_trail(flow, function, access.address)});
        }
    }
}

static bool needs_flow(struct arena *scratch, const struct flow_plan *plan, uint32_t group) {
    const struct members members = group_members(&plan->groups, group);
    const struct function *first = plan->functions[members.indices[0]].function;
    return members.count > 1 || !first->is_kernel || first->body.call_count ||
           plan->groups.called[first->index] || !sweep_clears_accesses(scratch, first);
}

finding_vector check_group_accesses(struct arena *arena, struct arena *scratch,
                                    const struct flow_plan *plan, uint32_t group) {
    finding_vector findings = {0};
    const struct flow *flow =
        needs_flow(scratch, plan, group) ? flow_of_group(scratch, plan, group) : NULL;
    for (uint32_t i = 0; flow && i < flow->member_count; i++)
        check_function_accesses(arena, scratch, flow, &plan->functions[flow->members[i]],
                                &findings);
    return findings;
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

static void report_space(struct job *job, const struct module *module, struct access_check *check,
                         const struct access_finding *finding) {
    struct builder holds = {.arena = job->arena};
    for (size_t i = 0; i < COUNT_OF(kind_names); i++)
        if (finding->kinds & kind_names[i].kind)
            builder_printf(&holds, "%s%s", holds.size ? " or " : "", kind_names[i].name);
    report_error(job, place_in(module, finding->access.statement->span), "address-space",
                 "%s access through %s",
                 finding->access.space == SPACE_GENERIC ? "generic"
                                                        : space_name(finding->access.space) + 1,
                 holds.data);
    flow_note_trail(job, module, &finding->trail);
    const struct symbol *array =
        finding->trail.count ? find_shared_origin(module, &finding->trail) : NULL;
    if (array &&
        (finding->access.space == SPACE_GLOBAL || finding->access.space == SPACE_GENERIC)) {
        report_note(job, NOWHERE, "'ptxfix rewrite --shared %.*s' repairs the accesses to it",
                    TEXT_ARGS(array->name));
        report_repair(job, "shared",
                      name_after_fixing(job->arena, module, &check->fixes, array->name));
    } else {
        report_note(job, NOWHERE, "name the address's own space here, or convert it with 'cvta'");
    }
}

static void report_local_atomic(struct job *job, const struct module *module,
                                const struct access_finding *finding) {
    const bool is_certain = finding->kinds == ADDRESS_GENERIC_LOCAL;
    (is_certain ? report_error : report_warning)(
        job, place_in(module, finding->access.statement->span), "local-atomic",
        "this atomic %s on local memory, where a GPU has none", is_certain ? "is" : "may be");
    flow_note_trail(job, module, &finding->trail);
    if (!access_atomic_has_fallback(finding->access.statement))
        return;
    report_note(job, NOWHERE, "--local-atomics makes it a load and a store there");
    report_repair(job, option_name(OPTION_LOCAL_ATOMICS), NULL);
}

static void report_alignment(struct job *job, const struct module *module,
                             struct access_check *check, const struct access_finding *finding) {
    const struct symbol *symbol = finding->variable;
    const uint32_t bytes = access_size(finding->access.statement->opcode);
    uint32_t *reported = table_slot(job->arena, &check->realigned, symbol->name);
    if (*reported != NO_INDEX && *reported >= bytes)
        return;
    *reported = bytes;
    const char *repair =
        text_format(job->arena, "%s=%u",
                    name_after_fixing(job->arena, module, &check->fixes, symbol->name), bytes);
    report_warning(job, place_in(module, finding->access.statement->span), "alignment",
                   "this access needs an alignment of %u bytes, and '%.*s' has %u", bytes,
                   TEXT_ARGS(symbol->name), variable_alignment(symbol->variable));
    report_note(job, place_in(module, symbol->span), "--align %s raises it", repair);
    report_repair(job, option_name(OPTION_ALIGN), repair);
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

void check_spaces(struct job *job, const struct screening *screening) {
    const struct module *module = screening->module;
    check_unsized_externs(job, module);
    struct access_check check = {0};
    for (uint32_t group = 0; group < screening->plan.groups.count; group++) {
        for (uint32_t i = 0; i < screening->findings[group].count; i++) {
            const struct access_finding *finding = &screening->findings[group].items[i];
            if (finding->fault == FAULT_SPACE)
                report_space(job, module, &check, finding);
            else if (finding->fault == FAULT_LOCAL_ATOMIC)
                report_local_atomic(job, module, finding);
            else
                report_alignment(job, module, &check, finding);
        }
    }
}

/* What becomes of each instruction that may see the array's address. An access becomes .shared only
 * if it is proved to be in the array, and stays only if it is proved not to depend on it. */
#include "passes/memory/shared/changes.h"

static uint64_t facts_of(const struct decider *decider, const struct operand *operand) {
    return flow_facts(decider->flow, decider->function, operand);
}

static uint32_t node_of(const struct decider *decider, const struct operand *operand) {
    return flow_node(decider->flow, decider->function, operand);
}

static void note_trail(struct decider *decider, struct change *change) {
    const struct trail trail = flow_trail(decider->flow, change->function, change->operand);
    change->trail = arena_copy(decider->arena, &trail, 1, sizeof trail);
}

void changes_add(struct decider *decider, struct change change) {
    decider->loads |= change.statement && (change.statement->opcode->effects & EFFECT_LOADS);
    if (change.kind == CHANGE_NONE)
        return;
    change.function = decider->function;
    if (decider->explains || change.kind >= CHANGE_REFUSED)
        note_trail(decider, &change);
    VECTOR_PUSH(decider->scratch, &decider->changes, change);
}

static struct change refusal(const char *why) {
    return (struct change){.kind = why ? CHANGE_REFUSED : CHANGE_NONE, .refusal = why};
}

static struct change change_of(enum change_kind kind) {
    return (struct change){.kind = kind};
}

/* Whether code that was patched by hand uses the array's generic address as a shared offset. Any
 * other value that depends on the address is an offset that the program computed on purpose. */
static bool is_taken_for_offset(uint64_t facts) {
    return is_always_array(facts) && ((facts & FACT_RAW) || !(facts & ADDRESS_MIXED));
}

static bool may_be_taken_for_offset(uint64_t facts) {
    return may_be_raw(facts) || ((facts & FACT_ARRAY) && !(facts & ADDRESS_MIXED));
}

/* ---- Webs. A value that depends on the array's address is computed either from its shared offset,
 * as in native code, or from its generic address, which is right whatever the program does with it.
 * Values that meet must agree, so the choice is made for each web of them. ---- */

/* These two accept NO_INDEX, for an operand that is no register. */
static void require_generic(const struct decider *decider, uint32_t node) {
    if (node != NO_INDEX)
        decider->is_generic[disjoint_set_find(decider->webs, node)] = true;
}

static bool is_generic(const struct decider *decider, uint32_t node) {
    return node != NO_INDEX && decider->is_generic[disjoint_set_find(decider->webs, node)];
}

static bool suits_offsets(const struct node *nodes, uint32_t input, const struct node *user) {
    return dependence_suits_offsets(user->rule, nodes[user->is_binary ? user->left : input].facts,
                                    user->is_binary ? nodes[user->right].facts : 0);
}

static void find_webs(struct decider *decider, const struct graph *graph) {
    const struct node *nodes = graph->nodes.items;
    decider->webs = no_indices(decider->scratch, graph->nodes.count);
    bool *needs_generic = decider->is_generic =
        NEW_ARRAY(decider->scratch, bool, graph->nodes.count);
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        if (!depends_on_array(nodes[node].facts))
            continue;
        needs_generic[node] = !suits_offsets(nodes, node, &nodes[node]) ||
                              !dependence_suits_offsets(RULE_COPY, nodes[node].facts, 0);
        for (uint32_t i = nodes[node].first_use; i != NO_INDEX; i = graph->uses.items[i].next) {
            const uint32_t user = graph->uses.items[i].user;
            if (suits_offsets(nodes, node, &nodes[user]))
                disjoint_set_join(decider->webs, node, user);
            else
                needs_generic[node] = true;
        }
    }
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        if (needs_generic[node])
            require_generic(decider, node);
}

/* ---- Accesses ---- */

static struct change decide_global_only(const struct decider *decider, const struct access *access,
                                        uint64_t facts, const char *why) {
    /* A texture's handle is not an address, even if it was kept in memory beside one. */
    if (access->address->kind == OPERAND_TUPLE && !is_always_array(facts) &&
        (access->statement->opcode->effects & EFFECT_GLOBAL_ONLY))
        return change_of(CHANGE_NONE);
    /* Unoptimised memcpy_async keeps both pointers on the stack, and tests their spaces. */
    if (access_copy_has_fallback(access) && ((facts & FACT_LOADED) || decider->flow->tested_spaces))
        return change_of(CHANGE_COPY_FALLBACK);
    return refusal(why);
}

static struct change decide_access(const struct decider *decider, const struct access *access,
                                   uint64_t facts) {
    if (access->space == SPACE_SHARED)
        return is_taken_for_offset(facts) ? change_of(CHANGE_TO_SHARED)
               : may_be_taken_for_offset(facts)
                   ? refusal("it is already '.shared', but may also see another address")
                   : change_of(CHANGE_NONE);
    if (access->space != SPACE_GLOBAL && access->space != SPACE_GENERIC)
        return change_of(CHANGE_NONE);
    const char *why = access_why_only_global(decider->forms, access);
    if (why)
        return decide_global_only(decider, access, facts, why);
    const bool has_form = access_is_prefetch(access->statement) ||
                          access_shared_form(decider->forms, access) == SHARED_FORM_PLAIN;
    if (!(facts & FACT_OFFSET) || !(facts & ADDRESS_SHARED) || (facts & ADDRESS_MIXED))
        return change_of(has_form && is_always_array(facts) ? CHANGE_TO_SHARED : CHANGE_TO_GENERIC);
    if (!is_always(facts, FACT_OFFSET))
        return refusal("the program mixes a shared offset of it with other addresses");
    return has_form ? change_of(CHANGE_TO_SHARED)
                    : refusal("this operand must be a generic address");
}

static void visit_accesses(struct decider *decider, const struct statement *statement) {
    for (struct access access = {.statement = statement}; access_next(&access);) {
        const struct operand *base = access_base(&access);
        const uint64_t facts = facts_of(decider, base);
        if (!depends_on_array(facts))
            continue;
        struct change change = decide_access(decider, &access, facts);
        change.statement = statement;
        change.operand = base;
        if (change.kind != CHANGE_TO_SHARED)
            require_generic(decider, node_of(decider, base));
        changes_add(decider, change);
    }
}

/* ---- Instructions that take, convert or hand on the address ---- */

/* The source of a mov or a cvta, or NULL. */
static const struct operand *source_of(const struct statement *statement) {
    return statement->operand_count == 2 && statement_is_mov_or_cvta(statement)
               ? &statement->operands[1]
               : NULL;
}

static bool converts_from_shared(const struct statement *statement) {
    return statement_is(statement, OP_CVTA) && statement->opcode->spaces[0] == SPACE_SHARED &&
           !(statement->opcode->traits & TRAIT_TO);
}

/* Only the first statements are searched, since .address_size follows .version and .target. */
static bool states_address_size(const struct module *module) {
    for (uint32_t i = 0; i < module->top.statement_count && i < 8; i++)
        if (module->top.statements[i].kind == STATEMENT_ADDRESS_SIZE)
            return true;
    return false;
}

/* Brackets and the source of a mov or cvta are the only places where ptxas takes a name. */
static bool is_name_in_its_place(const struct body *body, const struct statement *statement,
                                 const struct operand *name) {
    for (uint32_t i = 0; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        const bool may_name = operand == source_of(statement) || operand->kind == OPERAND_ADDRESS ||
                              operand->kind == OPERAND_ELEMENT;
        if (may_name && operand_location(body, operand).base == name)
            return true;
    }
    return false;
}

/* Why the instruction cannot be given this operand, which depends on the array; or NULL. */
static const char *why_refused(const struct body *body, const struct statement *statement,
                               const struct operand *operand, uint64_t facts) {
    const enum mnemonic mnemonic = statement->opcode->mnemonic;
    const bool is_name = operand->kind == OPERAND_MODULE_SYMBOL;
    if (mnemonic == OP_UNKNOWN)
        return "the instruction is unknown, and may use it as a global address";
    if (may_be_raw(facts) && (mnemonic == OP_MAPA || mnemonic == OP_GETCTARANK ||
                              mnemonic == OP_WGMMA || mnemonic == OP_TCGEN05))
        return "it may rely on a shared offset, in code that is only half patched";
    if (mnemonic == OP_MOV && is_name && !may_be_raw(facts) &&
        type_size(statement->opcode->types[0]) == 4 && !states_address_size(body->module))
        return "it takes 32 bits of it; if addresses have 32, add '.address_size 32'";
    if (converts_from_shared(statement) && may_be_taken_for_offset(facts) &&
        !is_taken_for_offset(facts))
        return "it already converts a shared offset, but may also see another address";
    return is_name && !is_name_in_its_place(body, statement, operand)
               ? "only 'mov' and 'cvta' can take its address"
               : NULL;
}

static void visit_call(struct decider *decider, const struct statement *statement) {
    const struct call call = statement_call(&decider->function->body, statement);
    for (uint32_t i = 0; call.callee && call_leaves_module(&call) && i < call.argument_count; i++) {
        const index_vector nodes =
            flow_argument(decider->scratch, decider->flow, decider->function, &call.arguments[i]);
        for (uint32_t j = 0; j < nodes.count; j++) {
            if (graph_node(&decider->flow->graph, nodes.items[j])->facts & FACT_ARRAY) {
                changes_add(decider, (struct change){.kind = CHANGE_HANDED_OUT,
                                                     .statement = statement,
                                                     .operand = call.target});
                return;
            }
        }
    }
}

/* The change is only a candidate, until the webs are known. */
static void visit_source(struct decider *decider, const struct statement *statement) {
    const struct operand *source = source_of(statement);
    const uint64_t facts = source ? facts_of(decider, source) : 0;
    if (!depends_on_array(facts))
        return;
    const bool from_global =
        statement_is(statement, OP_CVTA) && statement->opcode->spaces[0] == SPACE_GLOBAL;
    const uint32_t bits = type_bits(statement->opcode->types[0]);
    enum change_kind kind = CHANGE_NONE;
    if (node_of(decider, source) != NO_INDEX)
        kind = from_global || (converts_from_shared(statement) && is_taken_for_offset(facts))
                   ? CHANGE_TO_MOVE
                   : CHANGE_NONE;
    else if (source->kind != OPERAND_VECTOR && (from_global || statement_is(statement, OP_MOV)) &&
             bits >= decider->function->body.module->header.address_size && bits <= 64)
        kind = CHANGE_TAKE_GENERIC;
    changes_add(decider, (struct change){.kind = kind, .statement = statement, .operand = source});
}

static void visit_instruction(struct decider *decider, const struct statement *statement) {
    const struct operand *end = statement->operands + statement->operand_count;
    bool depends = false;
    for (const struct operand *operand = statement->operands - statement->nested_count;
         operand < end; operand++) {
        const uint64_t facts =
            operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_MODULE_SYMBOL
                ? facts_of(decider, operand)
                : 0;
        if (!depends_on_array(facts))
            continue;
        depends = true;
        const char *why = why_refused(&decider->function->body, statement, operand, facts);
        if (why) {
            changes_add(decider,
                        (struct change){CHANGE_REFUSED, NULL, statement, operand, .refusal = why});
            return;
        }
    }
    if (depends) {
        visit_accesses(decider, statement);
        visit_source(decider, statement);
    }
    if (statement_is(statement, OP_CALL))
        visit_call(decider, statement);
}

/* ---- Offsets or generic addresses ---- */

static void refuse(struct decider *decider, struct change *change, const char *why) {
    change->kind = CHANGE_REFUSED;
    change->refusal = why;
    note_trail(decider, change);
}

static void choose_for_access(struct decider *decider, struct change *change) {
    const struct body *body = &change->function->body;
    if (is_always(facts_of(decider, change->operand), FACT_OFFSET) ||
        !is_generic(decider, node_of(decider, change->operand)))
        return;
    const uint32_t bytes = register_bytes(body, operand_location(body, change->operand).base);
    change->kind = CHANGE_TO_SHARED_WITH_CVTA;
    if (bytes && 8 * bytes < body->module->header.address_size)
        refuse(decider, change,
               "its register is too narrow for the generic address that others need");
}

static void choose_for_name(const struct decider *decider, struct change *change) {
    const struct function_flow *own = &decider->flow->plan->functions[change->function->index];
    const uint32_t value = value_written(own->values, change->statement->operands);
    if (value != NO_INDEX && !is_generic(decider, own->first_node + value))
        change->kind = statement_is(change->statement, OP_MOV) ? CHANGE_NONE : CHANGE_TO_MOVE;
}

void changes_decide(struct decider *decider) {
    const struct flow *flow = decider->flow;
    find_webs(decider, &flow->graph);
    for (uint32_t i = 0; i < flow->member_count; i++) {
        decider->function = flow->plan->functions[flow->members[i]].function;
        const struct body *body = &decider->function->body;
        for (uint32_t j = 0; j < body->statement_count; j++)
            if (body->statements[j].kind == STATEMENT_INSTRUCTION)
                visit_instruction(decider, &body->statements[j]);
    }
    for (uint32_t i = 0; i < decider->changes.count; i++) {
        struct change *change = &decider->changes.items[i];
        decider->function = change->function;
        if (change->kind == CHANGE_TO_SHARED)
            choose_for_access(decider, change);
        else if (change->kind == CHANGE_TAKE_GENERIC)
            choose_for_name(decider, change);
        else if (change->kind == CHANGE_COPY_FALLBACK && i > 0 &&
                 change[-1].statement == change->statement &&
                 change[-1].kind == CHANGE_TO_SHARED_WITH_CVTA)
            refuse(decider, change, "its destination takes a generic address for an offset");
    }
}

bool changes_decide_for_sums(struct decider *decider, index_vector uses) {
    for (uint32_t i = 0; i < uses.count; i++) {
        const struct statement *statement = &decider->function->body.statements[uses.items[i]];
        struct access access = {.statement = statement};
        const enum change_kind kind = access_next(&access)
                                          ? decide_access(decider, &access, FACT_ARRAY).kind
                                      : statement_is(statement, OP_CVTA) ? CHANGE_TO_MOVE
                                                                         : CHANGE_NONE;
        if (access.address && kind != CHANGE_TO_SHARED)
            return false;
        changes_add(decider, (struct change){.kind = kind, .statement = statement});
    }
    return true;
}

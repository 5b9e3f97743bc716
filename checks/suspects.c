/* Marks each register with every kind of address, and the alignment of every variable, that any
 * instruction may bring into it. An access that no wrong mark reaches cannot be proved wrong.
 *
 * Loads bring no mark: what pointer flow takes from memory may always be unknown too, and so proves
 * nothing. That is not so for a stack frame, which makes a function suspect. */
#include "checks/suspects.h"

#include "analysis/accesses.h"

#define ALIGNMENT_SHIFT 16 /* the kinds lie below; above, bit n says "aligned to 2^n bytes" */
#define LARGEST_ALIGNMENT 1024
#define MOST_SWEEPS 4
#define MOST_PARAMETERS 64 /* that are looked at for one load */

static const struct {
    uint32_t offset, generic;
} space_kinds[SPACE_TEX + 1] = {
    [SPACE_GLOBAL] = {ADDRESS_GLOBAL, ADDRESS_GLOBAL},
    [SPACE_SHARED] = {ADDRESS_SHARED, ADDRESS_GENERIC_SHARED},
    [SPACE_LOCAL] = {ADDRESS_LOCAL, ADDRESS_GENERIC_LOCAL},
    [SPACE_CONST] = {ADDRESS_CONST, ADDRESS_GENERIC_CONST},
    [SPACE_PARAM] = {ADDRESS_PARAM, ADDRESS_PARAM},
};

uint32_t kinds_for_space(enum space space) {
    return space == SPACE_GENERIC ? ADDRESS_GLOBAL | ADDRESS_WINDOWS
           : space == SPACE_PARAM ? 0
                                  : space_kinds[space].offset;
}

struct sweep {
    const struct function *function;
    uint32_t *marks; /* by register */
    uint32_t unseen; /* registers are numbered as they are first used: none from here on has been */
    bool is_stale;   /* a register got a mark after it was read */
};

static uint32_t marks_of_name(const struct body *body, const struct operand *name) {
    const struct symbol *symbol = operand_symbol(body, name);
    if (symbol->kind != SYMBOL_VARIABLE)
        return 0;
    const uint32_t alignment = variable_alignment(symbol->variable) | LARGEST_ALIGNMENT;
    return space_kinds[symbol->variable->space].offset | (alignment & -alignment)
                                                             << ALIGNMENT_SHIFT;
}

static inline uint32_t marks_of(const struct sweep *sweep, const struct operand *operand) {
    if (operand->kind == OPERAND_REGISTER)
        return sweep->marks[operand->value];
    return operand->kind == OPERAND_MODULE_SYMBOL || operand->kind == OPERAND_LOCAL_SYMBOL
               ? marks_of_name(&sweep->function->body, operand)
               : 0;
}

static void mark(struct sweep *sweep, const struct operand *operand, uint32_t marks) {
    for (uint32_t i = 0; operand_is_compound(operand) && i < operand_count(operand); i++)
        mark(sweep, &operand_items(operand)[i], marks);
    if (operand->kind != OPERAND_REGISTER || !(marks & ~sweep->marks[operand->value]))
        return;
    sweep->marks[operand->value] |= marks;
    sweep->is_stale |= operand->value < sweep->unseen;
}

/* What the host puts in a parameter that says .ptr. */
static uint32_t marks_of_parameter(const struct variable *parameter) {
    if (span_is_empty(parameter->pointer_span))
        return 0;
    return parameter->pointer_space == SPACE_GENERIC ? ADDRESS_GLOBAL
                                                     : space_kinds[parameter->pointer_space].offset;
}

static void load_parameter(struct sweep *sweep, const struct statement *load,
                           const struct operand *base) {
    const struct function *function = sweep->function;
    const bool is_named =
        base->kind == OPERAND_LOCAL_SYMBOL && base->value < function->parameter_count;
    const uint32_t end = is_named ? base->value + 1 : function->parameter_count;
    uint32_t marks = is_named || end <= MOST_PARAMETERS ? 0 : UINT32_MAX;
    for (uint32_t i = is_named ? base->value : 0; i < end && marks != UINT32_MAX; i++)
        marks |= marks_of_parameter(function->body.symbols[i].variable);
    mark(sweep, load->operands, marks);
}

static bool has_suspect_access(struct sweep *sweep, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    for (struct access access = {.statement = statement}; access_next(&access);) {
        const struct operand *base = operand_items(access.address);
        const uint32_t marks = marks_of(sweep, base), alignments = marks >> ALIGNMENT_SHIFT;
        if (access.space == SPACE_PARAM && !(opcode->effects & EFFECT_STORES))
            load_parameter(sweep, statement, base);
        else if (access.space == SPACE_PARAM ||
                 (marks & ADDRESS_KINDS & ~kinds_for_space(access.space)) ||
                 (alignments && (alignments & -alignments) < access_bytes(opcode)))
            return true;
    }
    return false;
}

static uint32_t after_conversion(const struct opcode *cvta, uint32_t marks) {
    const enum space space = cvta->spaces[0];
    return cvta->traits & TRAIT_TO
               ? (marks & ~space_kinds[space].generic) | space_kinds[space].offset
               : (marks & ~space_kinds[space].offset) | space_kinds[space].generic;
}

static void pass_marks(struct sweep *sweep, const struct statement *statement, uint32_t marks) {
    const struct opcode *opcode = statement->opcode;
    if (opcode->mnemonic == OP_SETP || opcode->mnemonic == OP_ISSPACEP)
        return;
    const uint32_t results = opcode->effects & EFFECT_MORE_RESULTS ? statement->operand_count
                                                                   : statement->operand_count > 0;
    for (uint32_t i = 0; i < results && (opcode->effects & (EFFECT_RESULT | EFFECT_MORE_RESULTS));
         i++)
        mark(sweep, &statement->operands[i], marks);
}

static bool is_suspect(struct sweep *sweep, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    const bool accesses = opcode->effects & (EFFECT_LOADS | EFFECT_STORES);
    const struct operand *result = statement->operands;
    uint32_t marks = 0, unseen = sweep->unseen;
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++) {
        const struct operand *operand = &result[i];
        marks |= marks_of(sweep, operand);
        if (operand->kind == OPERAND_REGISTER && operand->value >= unseen)
            unseen = operand->value + 1;
    }
    if (opcode->mnemonic == OP_CVTA)
        marks = after_conversion(opcode, marks);
    if (marks && !accesses)
        pass_marks(sweep, statement, marks);
    const bool is_suspect = opcode->mnemonic == OP_UNKNOWN || (marks & ADDRESS_GENERIC_LOCAL) ||
                            (accesses && (marks || opcode->spaces[0] == SPACE_PARAM) &&
                             has_suspect_access(sweep, statement));
    sweep->unseen = unseen;
    return is_suspect;
}

static bool has_frame(const struct function *kernel) {
    for (uint32_t i = kernel->parameter_count; i < kernel->body.symbol_count; i++) {
        const struct symbol *symbol = &kernel->body.symbols[i];
        if (symbol->kind == SYMBOL_VARIABLE &&
            (symbol->variable->space == SPACE_LOCAL || symbol->variable->space == SPACE_PARAM))
            return true;
    }
    return false;
}

static bool sweeps_find_suspect(struct arena *scratch, const struct function *kernel) {
    const struct body *body = &kernel->body;
    struct sweep sweep = {kernel, NEW_ARRAY(scratch, uint32_t, body->register_count), 0, true};
    for (uint32_t round = 0; round < MOST_SWEEPS && sweep.is_stale; round++) {
        sweep.is_stale = false;
        sweep.unseen = 0;
        for (uint32_t i = 0; i < body->statement_count; i++)
            if (body->statements[i].kind == STATEMENT_INSTRUCTION &&
                is_suspect(&sweep, &body->statements[i]))
                return true;
    }
    return sweep.is_stale;
}

static bool can_be_swept(const struct function *function) {
    return function->is_kernel && !function->body.call_count && !has_frame(function);
}

bool kernel_is_cleared(struct arena *scratch, const struct function *function) {
    return can_be_swept(function) && !sweeps_find_suspect(scratch, function);
}

/* Most kernels touch only buffers that they are given, and then nothing can be proved wrong. */
static bool may_have_fault(const struct function *function) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < function->parameter_count; i++)
        if (function_parameters(function)[i].variable->pointer_space > SPACE_GLOBAL)
            return true;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        const enum space space = statement->opcode->spaces[0];
        if (space > SPACE_GLOBAL && space != SPACE_PARAM)
            return true;
        for (int64_t j = -(int64_t)statement->nested_count;
             space != SPACE_PARAM && j < statement->operand_count; j++) {
            const struct operand *name = &statement->operands[j];
            if ((name->kind == OPERAND_MODULE_SYMBOL || name->kind == OPERAND_LOCAL_SYMBOL) &&
                operand_symbol(body, name)->kind == SYMBOL_VARIABLE)
                return true;
        }
    }
    return false;
}

bool group_is_suspect(struct arena *scratch, const struct flow_plan *plan, uint32_t group) {
    const struct adjacency members = plan->groups.members;
    const struct function *const *functions = plan->groups.module->functions;
    const struct function *first = functions[members.nodes[members.first[group]]];
    if (!plan->groups.called[first->index] &&
        members.first[group + 1] - members.first[group] == 1 && can_be_swept(first))
        return !first->body.is_abridged && sweeps_find_suspect(scratch, first);
    for (uint32_t i = members.first[group]; i < members.first[group + 1]; i++)
        if (may_have_fault(functions[members.nodes[i]]))
            return true;
    return false;
}

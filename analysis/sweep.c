/* Marks flow from an instruction's operands to its results, in the order of the text. A load drops
 * them, since pointer flow could prove nothing about a loaded value either. The exception is the
 * stack frame, which counts as one more register. */
#include "analysis/sweep.h"

#include "analysis/accesses.h"
#include "analysis/offsets.h"

/* The low marks are the kinds of address. Bit ALIGNMENT_SHIFT + n says "aligned to 2^n bytes". */
#define ALIGNMENT_SHIFT 16
#define LARGEST_ALIGNMENT 1024
#define MARK_TRACKED (UINT32_C(1) << 15)
/* A loop may read a register above the line that writes it, and each such step takes a round. */
#define MOST_ROUNDS 4

struct sweep {
    const struct function *function;
    const bool *tracked;         /* if given, MARK_TRACKED is the only mark */
    uint32_t pointer_parameters; /* the marks of all parameters that say .ptr */
    uint32_t *marks;             /* by register */
    uint32_t frame;
    index_vector marked; /* the instructions that have a marked operand */
    /* Registers are numbered by first use, so this round has not yet read any from here on. */
    uint32_t first_unread;
    bool is_stale; /* a register got a mark after it was read */
};

static uint32_t marks_of_name(const struct sweep *sweep, const struct operand *name) {
    if (sweep->tracked)
        return name->kind == OPERAND_MODULE_SYMBOL && sweep->tracked[name->value] ? MARK_TRACKED
                                                                                  : 0;
    const struct symbol *symbol = operand_symbol(&sweep->function->body, name);
    if (symbol->kind != SYMBOL_VARIABLE)
        return 0;
    const uint32_t alignment = variable_alignment(symbol->variable) | LARGEST_ALIGNMENT;
    return kinds_in_space[symbol->variable->space].offset | (alignment & -alignment)
                                                                << ALIGNMENT_SHIFT;
}

static inline uint32_t marks_of(const struct sweep *sweep, const struct operand *operand) {
    if (operand->kind == OPERAND_REGISTER)
        return sweep->marks[operand->value];
    return operand->kind == OPERAND_MODULE_SYMBOL || operand->kind == OPERAND_LOCAL_SYMBOL
               ? marks_of_name(sweep, operand)
               : 0;
}

static void mark(struct sweep *sweep, const struct operand *operand, uint32_t marks) {
    for (uint32_t i = 0; operand_is_compound(operand) && i < operand_count(operand); i++)
        mark(sweep, &operand_items(operand)[i], marks);
    if (operand->kind != OPERAND_REGISTER || !(marks & ~sweep->marks[operand->value]))
        return;
    sweep->marks[operand->value] |= marks;
    sweep->is_stale |= operand->value < sweep->first_unread;
}

/* The marks of an instruction's results, given those of its operands. */
static uint32_t transfer(const struct sweep *sweep, const struct statement *statement,
                         uint32_t marks) {
    const struct opcode *opcode = statement->opcode;
    const enum space space = opcode->spaces[0];
    if (opcode->effects & (EFFECT_LOADS | EFFECT_STORES)) {
        if (space == SPACE_LOCAL)
            return sweep->frame;
        const struct operand *address =
            space == SPACE_PARAM && sweep->pointer_parameters ? statement_address(statement) : NULL;
        const struct operand *base = address ? operand_items(address) : NULL;
        return !base ? 0
               : base->kind == OPERAND_LOCAL_SYMBOL &&
                       base->value < sweep->function->parameter_count
                   ? kind_of_parameter(sweep->function->body.symbols[base->value].variable)
                   : sweep->pointer_parameters;
    }
    if (opcode->mnemonic != OP_CVTA || sweep->tracked)
        return opcode->mnemonic == OP_SETP || opcode->mnemonic == OP_ISSPACEP ? 0 : marks;
    return opcode->traits & TRAIT_TO
               ? (marks & ~kinds_in_space[space].generic) | kinds_in_space[space].offset
               : (marks & ~kinds_in_space[space].offset) | kinds_in_space[space].generic;
}

static void store_to_frame(struct sweep *sweep, const struct operand *value) {
    for (uint32_t i = 0; value->kind == OPERAND_VECTOR && i < operand_count(value); i++)
        store_to_frame(sweep, &operand_items(value)[i]);
    const uint32_t marks =
        marks_of(sweep, value->kind == OPERAND_SUM ? operand_items(value) : value);
    sweep->is_stale |= (marks & ~sweep->frame) != 0;
    sweep->frame |= marks;
}

static void sweep_instruction(struct arena *arena, struct sweep *sweep, uint32_t index) {
    const struct statement *statement = &sweep->function->body.statements[index];
    const struct opcode *opcode = statement->opcode;
    const struct operand *end = statement->operands + statement->operand_count;
    uint32_t marks = 0, first_unread = sweep->first_unread;
    for (const struct operand *operand = statement->operands - statement->nested_count;
         operand < end; operand++) {
        marks |= marks_of(sweep, operand);
        if (operand->kind == OPERAND_REGISTER && operand->value >= first_unread)
            first_unread = operand->value + 1;
    }
    if (marks || opcode->mnemonic == OP_CVTA || opcode->spaces[0] == SPACE_PARAM ||
        opcode->spaces[0] == SPACE_LOCAL) {
        if (opcode->spaces[0] == SPACE_LOCAL && (opcode->effects & EFFECT_STORES))
            for (const struct operand *operand = statement->operands; operand < end; operand++)
                store_to_frame(sweep, operand);
        const uint32_t results = opcode->effects & EFFECT_MORE_RESULTS ? statement->operand_count
                                 : opcode->effects & EFFECT_RESULT ? statement->operand_count > 0
                                                                   : 0;
        const uint32_t result_marks = transfer(sweep, statement, marks);
        for (uint32_t i = 0; i < results && result_marks; i++)
            mark(sweep, &statement->operands[i], result_marks);
        if (marks | result_marks)
            VECTOR_PUSH(arena, &sweep->marked, index);
    }
    sweep->first_unread = first_unread;
}

/* False if the marks do not settle. */
static bool sweep_function(struct arena *arena, struct sweep *sweep) {
    const struct body *body = &sweep->function->body;
    sweep->marks = NEW_ARRAY(arena, uint32_t, body->register_count);
    sweep->is_stale = true;
    for (uint32_t round = 0; round < MOST_ROUNDS && sweep->is_stale; round++) {
        sweep->is_stale = false;
        sweep->first_unread = sweep->marked.count = 0;
        for (uint32_t i = 0; i < body->statement_count; i++)
            if (body->statements[i].kind == STATEMENT_INSTRUCTION)
                sweep_instruction(arena, sweep, i);
    }
    return !sweep->is_stale;
}

/* ---- For `check` ---- */

static bool may_be_wrong(const struct sweep *sweep, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    if (opcode->mnemonic == OP_UNKNOWN ||
        (opcode->mnemonic == OP_CVTA && opcode->spaces[0] == SPACE_LOCAL))
        return true;
    for (struct access access = {.statement = statement};
         (opcode->effects & (EFFECT_LOADS | EFFECT_STORES)) && access_next(&access);) {
        const uint32_t marks = marks_of(sweep, operand_items(access.address));
        const uint32_t alignments = marks >> ALIGNMENT_SHIFT;
        if (access.space == SPACE_PARAM
                ? (opcode->effects & EFFECT_STORES) != 0
                : (marks & ADDRESS_KINDS & ~kinds_for_space(access.space)) ||
                      (alignments && (alignments & -alignments) < access_size(opcode)))
            return true;
    }
    return false;
}

bool sweep_clears_accesses(struct arena *arena, const struct function *kernel) {
    struct sweep sweep = {.function = kernel};
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        sweep.pointer_parameters |= kind_of_parameter(kernel->body.symbols[i].variable);
    if (!sweep_function(arena, &sweep))
        return false;
    for (uint32_t i = 0; i < sweep.marked.count; i++)
        if (may_be_wrong(&sweep, &kernel->body.statements[sweep.marked.items[i]]))
            return false;
    return true;
}

/* ---- For --shared ---- */

/* Whether the instruction gives a 64-bit register a marked address, perhaps with an index added. */
static bool is_copy_or_sum(const struct sweep *sweep, const struct statement *statement) {
    const struct function *function = sweep->function;
    const struct opcode *opcode = statement->opcode;
    const struct operand *operands = statement->operands;
    const uint32_t count = statement->operand_count;
    if (count < 2 || !opcode_is_address_arithmetic(opcode) ||
        (type_size(opcode->types[0]) != 8 && !(opcode->traits & TRAIT_WIDE)) ||
        register_bytes(&function->body, operands) != 8 || operands->flags ||
        register_declaration(&function->body, operands->value) <
            function->result_count + function->parameter_count)
        return false;
    if (opcode->mnemonic == OP_MOV ||
        (opcode->mnemonic == OP_CVTA && opcode->spaces[0] == SPACE_GLOBAL))
        return count == 2 && marks_of(sweep, operand_location(&function->body, &operands[1]).base);
    /* The last operand is the only one that a mad adds, and an add may have it on either side. */
    const bool is_add = opcode->mnemonic == OP_ADD && count == 3;
    const struct operand *base = &operands[is_add && marks_of(sweep, &operands[1]) ? 1 : count - 1];
    return (is_add || (opcode->mnemonic == OP_MAD && count == 4)) &&
           base->kind == OPERAND_REGISTER && marks_of(sweep, base);
}

static bool is_plain_use(const struct sweep *sweep, const struct statement *statement) {
    uint32_t marked = 0;
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++)
        marked += marks_of(sweep, &statement->operands[i]) != 0;
    /* A sum has two marked operands, its source and its result. If only the result is marked, the
     * register is being reused for another value, and the test below fails. */
    if (marked > 1)
        return marked == 2 && is_copy_or_sum(sweep, statement);
    const struct operand *address = statement_address(statement);
    return address && address->kind == OPERAND_ADDRESS && !statement_is(statement, OP_UNKNOWN) &&
           !statement_is(statement, OP_CP) && !statement_is_mov_or_cvta(statement) &&
           statement->opcode->spaces[0] <= SPACE_GLOBAL && marks_of(sweep, operand_items(address));
}

bool sweep_finds_only_sums(struct arena *arena, const struct function *function,
                           const bool *tracked, index_vector *uses) {
    struct sweep sweep = {.function = function, .tracked = tracked};
    bool is_plain = sweep_function(arena, &sweep);
    for (uint32_t i = 0; is_plain && i < sweep.marked.count; i++)
        is_plain = is_plain_use(&sweep, &function->body.statements[sweep.marked.items[i]]);
    *uses = sweep.marked;
    return is_plain;
}

bool sweep_needs(void *unused, const struct opcode *opcode) {
    (void)unused;
    for (const struct form *form = opcode->forms; form < opcode->forms + opcode->form_count; form++)
        for (const struct role *role = form->roles; role < form->roles + form->role_count; role++)
            if (role->kind != ROLE_LABEL && role->kind != ROLE_CONSTANT &&
                (role->kind != ROLE_VALUE || !role->type || type_size(role->type) >= 8 ||
                 (role->flags & ROLE_WIDE)))
                return true;
    return opcode->form_count == 0;
}

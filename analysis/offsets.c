#include "analysis/offsets.h"

#include <string.h>

/* Unoptimised code copies a constant a few times before it uses it. */
#define MOST_COPIES 4

static bool is_plain_integer_operation(const struct statement *statement) {
    return statement->operand_count >= 2 && statement->operands[0].kind == OPERAND_REGISTER &&
           !(statement->operands[0].flags & OPERAND_SUFFIX) &&
           statement->operands[1].kind != OPERAND_VECTOR &&
           (statement->opcode->traits & TRAIT_WHOLE);
}

uint32_t register_bytes(const struct body *body, const struct operand *operand) {
    const struct variable *variable = symbol_variable(operand_symbol(body, operand));
    return variable && operand->kind == OPERAND_REGISTER ? variable_element_size(variable) : 0;
}

bool offsets_constant(const struct values *values, const struct operand *operand,
                      uint64_t *constant) {
    for (uint32_t copies = 0; operand->kind == OPERAND_REGISTER && copies < MOST_COPIES; copies++) {
        const struct statement *writer = value_writer(values, operand);
        if (!writer || !statement_is(writer, OP_MOV) || !is_plain_integer_operation(writer))
            return false;
        operand = &writer->operands[1];
    }
    if (operand->kind == OPERAND_INTEGER)
        *constant = operand_constant(&values->function->body, operand);
    return operand->kind == OPERAND_INTEGER;
}

struct displacement offsets_displacement(const struct values *values,
                                         const struct statement *statement) {
    const struct operand *operands = statement->operands;
    const enum type *types = statement->opcode->types;
    const enum mnemonic mnemonic = statement->opcode->mnemonic;
    uint64_t constant;
    const bool copies =
        mnemonic == OP_MOV || mnemonic == OP_CVTA || (mnemonic == OP_CVT && types[0] == types[1]);
    const bool adds = mnemonic == OP_ADD || mnemonic == OP_OR || mnemonic == OP_SUB;
    if (!(copies || adds) || statement->operand_count != (copies ? 2 : 3) ||
        !is_plain_integer_operation(statement))
        return (struct displacement){0};
    if (copies)
        return (struct displacement){.base = &operands[1]};
    if (offsets_constant(values, &operands[2], &constant))
        return (struct displacement){&operands[1], mnemonic == OP_SUB ? 0 - constant : constant,
                                     mnemonic == OP_OR};
    if (mnemonic != OP_SUB && offsets_constant(values, &operands[1], &constant))
        return (struct displacement){&operands[2], constant, mnemonic == OP_OR};
    return (struct displacement){0};
}

static bool is_variable(const struct body *body, const struct operand *operand) {
    if (operand->kind != OPERAND_LOCAL_SYMBOL && operand->kind != OPERAND_MODULE_SYMBOL)
        return false;
    return operand_symbol(body, operand)->kind == SYMBOL_VARIABLE;
}

static struct pointer pointer_in(const struct offsets *offsets, uint32_t value) {
    return offsets->of_value && value != NO_INDEX ? offsets->of_value[value] : (struct pointer){0};
}

struct pointer offsets_pointer(const struct offsets *offsets, const struct operand *operand) {
    const struct body *body = &offsets->values->function->body;
    const struct location location = operand_location(body, operand);
    struct pointer pointer = is_variable(body, location.base)
                                 ? (struct pointer){location.base, 0, true}
                                 : pointer_in(offsets, value_read(offsets->values, location.base));
    pointer.offset += (uint64_t)location.offset;
    pointer.is_exact &= !location.index && !location.base->flags;
    return pointer;
}

static bool same_variable(struct pointer a, struct pointer b) {
    return a.name && b.name && a.name->kind == b.name->kind && a.name->value == b.name->value;
}

/* The operand that an add or a mad adds a run-time index to, or NULL. */
static const struct operand *indexed_operand(const struct offsets *offsets,
                                             const struct statement *statement) {
    const struct operand *operands = statement->operands;
    if (statement_is(statement, OP_MAD) && statement->operand_count == 4)
        return is_plain_integer_operation(statement) ? &operands[3] : NULL;
    if (!statement_is(statement, OP_ADD) || statement->operand_count != 3 ||
        !is_plain_integer_operation(statement))
        return NULL;
    return offsets_pointer(offsets, &operands[1]).name ? &operands[1] : &operands[2];
}

/* Sets `base` to the operand that the result's address comes from. */
static struct pointer result_pointer(const struct offsets *offsets,
                                     const struct statement *statement,
                                     const struct operand **base) {
    const struct displacement step = offsets_displacement(offsets->values, statement);
    *base = step.base ? step.base : indexed_operand(offsets, statement);
    struct pointer pointer = *base ? offsets_pointer(offsets, *base) : (struct pointer){0};
    if (!pointer.name)
        return pointer;
    const struct body *body = &offsets->values->function->body;
    const struct variable *variable = operand_symbol(body, pointer.name)->variable;
    /* Compilers write `or` for an addition to bits that alignment leaves clear. */
    if (step.is_or && step.distance >= variable_alignment(variable))
        return (struct pointer){0};
    /* An offset fits any width, but a global or generic address does not. */
    if (8 * type_size(statement->opcode->types[0]) < body->module->header.address_size)
        pointer.is_exact &= variable->space == SPACE_LOCAL || variable->space == SPACE_SHARED;
    pointer.is_exact &= step.base && !(step.is_or && (step.distance & pointer.offset));
    pointer.offset += step.distance;
    return pointer;
}

/* What one walk over the text knows. */
struct offset_walk {
    struct offsets offsets;
    struct pointer *pointers;
    bool *followed;
    struct adjacency merges; /* by statement: those that come just before it */
    bool *varies;            /* by merge: an earlier walk wrongly assumed that it is exact */
    bool is_optimistic;
};

static uint32_t position_of(const struct value *value) {
    return value->statement + (value->kind != VALUE_ENTRY && !value->joins_paths);
}

/* An input that comes later in the text, as in a loop, is not known yet. An optimistic walk takes
 * it to agree with the others, and checks that afterwards. */
static struct pointer merged_pointer(const struct offset_walk *walk, uint32_t merge,
                                     bool skips_later) {
    const struct values *values = walk->offsets.values;
    const struct value *value = &values->items[merge];
    const uint32_t *inputs = values->inputs + value->first_input;
    struct pointer merged = {0};
    for (uint32_t i = 0; i < value->input_count && !merged.name; i++)
        merged = walk->pointers[inputs[i]];
    merged.is_exact &= !walk->varies[merge];
    for (uint32_t i = 0; i < value->input_count; i++) {
        const struct pointer input = walk->pointers[inputs[i]];
        if (!skips_later || input.name ||
            position_of(&values->items[inputs[i]]) < position_of(value))
            merged.is_exact &=
                same_variable(merged, input) && input.is_exact && input.offset == merged.offset;
    }
    return merged;
}

static bool takes_an_address(const struct body *body) {
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement_is_mov_or_cvta(statement) && statement->operand_count == 2 &&
            statement->operands[1].kind != OPERAND_REGISTER &&
            is_variable(body, operand_location(body, &statement->operands[1]).base))
            return true;
    }
    return false;
}

static struct adjacency merges_by_statement(struct arena *arena, const struct values *values) {
    edge_vector merges = {0};
    for (uint32_t i = 0; i < values->count; i++)
        if (values->items[i].kind == VALUE_MERGE)
            VECTOR_PUSH(arena, &merges, (struct edge){position_of(&values->items[i]), i});
    return adjacency_build(arena, values->function->body.statement_count + 1, &merges, false);
}

static void follow_instruction(struct offset_walk *walk, const struct statement *statement) {
    const struct body *body = &walk->offsets.values->function->body;
    const struct operand *base;
    const struct pointer pointer = result_pointer(&walk->offsets, statement, &base);
    const uint32_t result =
        pointer.name ? value_written(walk->offsets.values, statement->operands) : NO_INDEX;
    if (result == NO_INDEX)
        return;
    walk->pointers[result] = pointer;
    walk->followed[operand_location(body, base).base - body->operands] = true;
}

/* Returns false if an optimistic assumption proved wrong, so that another walk is needed. */
static bool walk_text(struct offset_walk *walk) {
    const struct values *values = walk->offsets.values;
    const struct body *body = &values->function->body;
    const struct adjacency merges = walk->merges;
    memset(walk->pointers, 0, values->count * sizeof *walk->pointers);
    for (uint32_t i = 0; i < body->statement_count; i++) {
        for (uint32_t j = merges.first[i]; j < merges.first[i + 1]; j++)
            walk->pointers[merges.nodes[j]] =
                merged_pointer(walk, merges.nodes[j], walk->is_optimistic);
        if (body->statements[i].kind == STATEMENT_INSTRUCTION)
            follow_instruction(walk, &body->statements[i]);
    }
    bool holds = true;
    for (uint32_t i = 0; walk->is_optimistic && i < merges.first[body->statement_count]; i++) {
        const uint32_t merge = merges.nodes[i];
        if (walk->pointers[merge].is_exact && !merged_pointer(walk, merge, false).is_exact) {
            walk->varies[merge] = true;
            holds = false;
        }
    }
    return holds;
}

struct offsets offsets_build(struct arena *arena, const struct values *values,
                             uint32_t optimistic_walks) {
    const struct body *body = &values->function->body;
    bool *followed = NEW_ARRAY(arena, bool, body->operand_count);
    struct offset_walk walk = {.offsets = {values, NULL, followed}, .followed = followed};
    if (takes_an_address(body)) {
        walk.offsets.of_value = walk.pointers =
            arena_alloc_uninitialized(arena, values->count, sizeof *walk.pointers);
        walk.merges = merges_by_statement(arena, values);
        walk.varies = NEW_ARRAY(arena, bool, values->count);
        do
            walk.is_optimistic = optimistic_walks-- > 0;
        while (!walk_text(&walk));
    }
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (body->operands[i].kind == OPERAND_ADDRESS || body->operands[i].kind == OPERAND_ELEMENT)
            followed[operand_items(&body->operands[i]) - body->operands] = true;
    return walk.offsets;
}

void offsets_visit_escapes(const struct offsets *offsets, escape_visitor *visit, void *context) {
    const struct values *values = offsets->values;
    const struct body *body = &values->function->body;
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *use = &body->operands[i];
        const struct operand *name =
            offsets->followed[i]
                ? NULL
                : (is_variable(body, use) ? use : pointer_in(offsets, values->read[i]).name);
        if (name)
            visit(context, name, use);
    }
    for (uint32_t i = 0; offsets->of_value && i < values->count; i++) {
        const struct pointer merged = offsets->of_value[i];
        for (uint32_t j = 0; j < values->items[i].input_count; j++) {
            const struct pointer input =
                offsets->of_value[values->inputs[values->items[i].first_input + j]];
            if (merged.name && !same_variable(merged, input))
                visit(context, merged.name, NULL);
            if (input.name && !same_variable(merged, input))
                visit(context, input.name, NULL);
        }
    }
    for (uint32_t i = 0; i < values->function->result_count; i++)
        if (pointer_in(offsets, values->returned[i]).name)
            visit(context, pointer_in(offsets, values->returned[i]).name, NULL);
}

#include "analysis/variable_addresses.h"

/* A reader is a merge, or a statement numbered after the values. A value only ever moves
 * from "elsewhere" to "exactly" to "perhaps" to "several", so each is passed on at most three
 * times. */
struct solver {
    struct arena *arena;
    struct variable_addresses *addresses;
    const struct body *body;
    struct adjacency readers;
    index_vector work;
};

bool instruction_only_computes(const struct statement *instruction) {
    const uint32_t harmless = EFFECT_RESULT | EFFECT_UPDATES | EFFECT_COLLECTIVE;
    return instruction->kind == STATEMENT_INSTRUCTION &&
           instruction->opcode->mnemonic != OP_UNKNOWN &&
           (instruction->opcode->effects & ~harmless) == 0;
}

static struct variable_address blurred(struct variable_address address) {
    if (address.certainty == POINTS_EXACTLY) {
        address.certainty = POINTS_PERHAPS;
    }
    return address;
}

static struct variable_address joined(struct variable_address a, struct variable_address b) {
    if (a.certainty == POINTS_ELSEWHERE || b.certainty == POINTS_ELSEWHERE) {
        return a.certainty == POINTS_ELSEWHERE ? b : a;
    }
    if (a.symbol != b.symbol || b.certainty == POINTS_SEVERAL) {
        a.certainty = POINTS_SEVERAL;
    }
    return b.certainty == POINTS_EXACTLY && a.offset == b.offset ? a : blurred(a);
}

struct variable_address variable_address_of(const struct variable_addresses *addresses,
                                            const struct operand *operand) {
    const struct location location = operand_location(&addresses->values.function->body, operand);
    const struct operand *base = location.base;
    struct variable_address address = {POINTS_ELSEWHERE, NO_INDEX, 0};
    if (base->kind == OPERAND_MODULE_SYMBOL && addresses->watched[base->value] != NO_INDEX) {
        address = (struct variable_address){POINTS_EXACTLY, base->value, 0};
    } else if (base->kind == OPERAND_REGISTER && value_read(&addresses->values, base) != NO_INDEX) {
        address = addresses->of_value[value_read(&addresses->values, base)];
    }
    address.offset += (uint64_t)location.offset;
    return location.index != NULL || base->flags != 0 ? blurred(address) : address;
}

/* Unoptimised code puts even constant offsets into registers. */
static bool constant_of(const struct solver *solver, const struct operand *operand,
                        uint64_t *constant) {
    const struct values *values = &solver->addresses->values;
    if (operand->kind == OPERAND_REGISTER && operand->flags == 0 &&
        value_read(values, operand) != NO_INDEX) {
        const struct value *value = &values->items[value_read(values, operand)];
        const struct statement *writer = &solver->body->statements[value->statement];
        if (value->kind == VALUE_WRITE && statement_is(writer, OP_MOV) &&
            writer->operand_count == 2 && !operand_is_compound(writer->operands)) {
            operand = &writer->operands[1];
        }
    }
    if (operand->kind != OPERAND_INTEGER) {
        return false;
    }
    *constant = operand_constant(solver->body, operand);
    return true;
}

/* Whether the instruction's result is one operand plus a constant, with no bit lost. */
static bool is_displacement(const struct solver *solver, const struct statement *statement,
                            const struct operand **source, uint64_t *offset) {
    const struct opcode *opcode = statement->opcode;
    const struct operand *operands = statement->operands;
    if (statement->operand_count < 2 || operands[0].kind != OPERAND_REGISTER ||
        8 * type_size(opcode->types[0]) != solver->body->module->header.address_size ||
        type_class(opcode->types[0]) == CLASS_FLOAT) {
        return false;
    }
    *source = &operands[1];
    *offset = 0;
    if (statement->operand_count == 2) {
        return opcode->mnemonic == OP_MOV || opcode->mnemonic == OP_CVTA ||
               (opcode->mnemonic == OP_CVT && opcode->types[0] == opcode->types[1]);
    }
    if (opcode->mnemonic == OP_SUB && constant_of(solver, &operands[2], offset)) {
        *offset = 0 - *offset;
        return true;
    }
    if (opcode->mnemonic == OP_ADD && constant_of(solver, &operands[1], offset)) {
        *source = &operands[2];
        return true;
    }
    return opcode->mnemonic == OP_ADD && constant_of(solver, &operands[2], offset);
}

static struct variable_address computed_by(const struct solver *solver,
                                           const struct statement *statement) {
    const struct operand *source = NULL;
    uint64_t offset = 0;
    struct variable_address result = {POINTS_ELSEWHERE, NO_INDEX, 0};
    if (is_displacement(solver, statement, &source, &offset)) {
        result = variable_address_of(solver->addresses, source);
        result.offset += offset;
    }
    if (result.certainty != POINTS_ELSEWHERE) {
        return result;
    }
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++) {
        result = joined(result, variable_address_of(solver->addresses, &statement->operands[i]));
    }
    return blurred(result);
}

static void raise_value(struct solver *solver, uint32_t value, struct variable_address address) {
    struct variable_address *known = &solver->addresses->of_value[value];
    const struct variable_address raised = joined(*known, address);
    if (raised.certainty != known->certainty) {
        *known = raised;
        VECTOR_PUSH(solver->arena, &solver->work, value);
    }
}

static void visit_statement(struct solver *solver, const struct statement *statement) {
    /* A comparison tells about an address, but cannot give it back. */
    if (!instruction_only_computes(statement) || statement_is(statement, OP_SETP) ||
        statement_is(statement, OP_SET) || statement_is(statement, OP_ISSPACEP)) {
        return;
    }
    const struct variable_address result = computed_by(solver, statement);
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++) {
        const uint32_t value = value_written(&solver->addresses->values, &statement->operands[i]);
        if (value != NO_INDEX) {
            raise_value(solver, value, result);
        }
    }
}

static void propagate(struct solver *solver) {
    const uint32_t value_count = solver->addresses->values.count;
    while (solver->work.count > 0) {
        const uint32_t value = solver->work.items[--solver->work.count];
        for (uint32_t i = solver->readers.first[value]; i < solver->readers.first[value + 1]; i++) {
            const uint32_t reader = solver->readers.nodes[i];
            if (reader < value_count) {
                raise_value(solver, reader, solver->addresses->of_value[value]);
            } else {
                visit_statement(solver, &solver->body->statements[reader - value_count]);
            }
        }
    }
}

static struct adjacency find_readers(struct arena *arena, const struct values *values) {
    const struct body *body = &values->function->body;
    edge_vector edges = {0};
    for (uint32_t i = 0; i < values->count; i++) {
        const struct value *merge = &values->items[i];
        for (uint32_t j = 0; merge->kind == VALUE_MERGE && j < merge->input_count; j++) {
            VECTOR_PUSH(arena, &edges, (struct edge){values->inputs[merge->first_input + j], i});
        }
    }
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        for (int64_t j = -(int64_t)statement->nested_count; j < statement->operand_count; j++) {
            const uint32_t value = value_read(values, &statement->operands[j]);
            if (value != NO_INDEX) {
                VECTOR_PUSH(arena, &edges, (struct edge){value, values->count + i});
            }
        }
    }
    return adjacency_build(arena, values->count + body->statement_count, &edges, false);
}

/* Only once nothing more spreads is it known which inputs of a merge point elsewhere. */
static void blur_mixed_merges(struct solver *solver) {
    const struct values *values = &solver->addresses->values;
    const struct variable_address *of_value = solver->addresses->of_value;
    for (uint32_t i = 0; i < values->count; i++) {
        const struct value *merge = &values->items[i];
        for (uint32_t j = 0; merge->kind == VALUE_MERGE && j < merge->input_count; j++) {
            if (of_value[values->inputs[merge->first_input + j]].certainty == POINTS_ELSEWHERE) {
                raise_value(solver, i, blurred(of_value[i]));
            }
        }
    }
}

struct variable_addresses variable_addresses_build(struct arena *arena,
                                                   const struct function *function,
                                                   const uint32_t *watched) {
    struct variable_addresses addresses = {values_build(arena, function), watched, NULL};
    addresses.of_value = NEW_ARRAY(arena, struct variable_address, addresses.values.count);
    struct solver solver = {.arena = arena,
                            .addresses = &addresses,
                            .body = &function->body,
                            .readers = find_readers(arena, &addresses.values)};
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        visit_statement(&solver, &function->body.statements[i]);
    }
    propagate(&solver);
    blur_mixed_merges(&solver);
    propagate(&solver);
    return addresses;
}

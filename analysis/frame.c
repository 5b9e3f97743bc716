#include "analysis/frame.h"

static const struct spot unplaced = {.symbol = NO_INDEX};

struct object *frame_object(struct graph *graph, struct frame *frame, uint32_t symbol) {
    if (!frame->objects[symbol]) {
        struct object *object = frame->objects[symbol] = NEW(graph->arena, struct object);
        object->any_store = graph_add(graph, RULE_CELL, (struct span){0});
        object->any_load = graph_add(graph, RULE_CELL, (struct span){0});
        graph->nodes.items[object->any_load].may_be_unwritten = true;
        graph_link(graph, object->any_store, object->any_load);
    }
    return frame->objects[symbol];
}

uint32_t frame_cell(struct graph *graph, struct frame *frame, uint32_t symbol, uint64_t number) {
    const uint64_t key[] = {symbol, number};
    uint32_t node = table_get(&frame->cell_nodes, (struct text){(const char *)key, sizeof key});
    if (node != NO_INDEX)
        return node;
    struct object *object = frame_object(graph, frame, symbol);
    node = graph_add(graph, RULE_CELL, (struct span){0});
    graph->nodes.items[node].may_be_unwritten = true;
    graph_link(graph, object->any_store, node);
    graph_link(graph, node, object->any_load);
    VECTOR_PUSH(graph->arena, &object->cells, (struct cell){number, node});
    *table_slot(graph->arena, &frame->cell_nodes,
                (struct text){arena_copy(graph->arena, key, 1, sizeof key), sizeof key}) = node;
    return node;
}

void frame_escape(struct graph *graph, struct frame *frame, uint32_t symbol) {
    const struct object *object = frame_object(graph, frame, symbol);
    graph_link(graph, NODE_STORED, object->any_store);
    graph_link(graph, object->any_load, NODE_LOADED);
    /* An offset that is computed from its own address could lead anywhere. */
    graph_link(graph, object->any_store, NODE_STORED);
    graph_link(graph, NODE_LOADED, object->any_load);
}

static bool is_frame_variable(const struct body *body, const struct operand *operand) {
    if (operand->kind != OPERAND_LOCAL_SYMBOL)
        return false;
    const struct symbol *symbol = &body->symbols[operand->value];
    return symbol->kind == SYMBOL_VARIABLE &&
           (symbol->variable->space == SPACE_LOCAL || symbol->variable->space == SPACE_PARAM);
}

static struct spot moved(struct spot spot, uint64_t distance) {
    spot.offset = (int64_t)((uint64_t)spot.offset + distance);
    return spot;
}

struct spot frame_spot(const struct frame *frame, const struct operand *address) {
    const struct body *body = &frame->values->function->body;
    const struct location location = operand_location(body, address);
    const uint32_t value = frame->spots ? value_read(frame->values, location.base) : NO_INDEX;
    if (is_frame_variable(body, location.base))
        return (struct spot){location.base->value, !location.index, location.offset};
    return value == NO_INDEX ? unplaced : moved(frame->spots[value], (uint64_t)location.offset);
}

/* The position of the operand whose spot an instruction's result keeps, or 0. */
static uint32_t carried_operand(const struct frame *frame, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    const uint32_t count = statement->operand_count;
    if (count < 2 || statement->operands[0].kind != OPERAND_REGISTER ||
        (opcode->traits & (TRAIT_CC | TRAIT_HI | TRAIT_SAT)))
        return 0;
    switch (opcode->mnemonic) {
    case OP_MOV:
    case OP_CVTA:
        return 1;
    case OP_ADD:
    case OP_OR:
        return count != 3                                                      ? 0
               : frame_spot(frame, &statement->operands[1]).symbol != NO_INDEX ? 1
                                                                               : 2;
    case OP_MAD:
        return count == 4 ? 3 : 0;
    default:
        return 0;
    }
}

static struct spot spot_of_result(const struct frame *frame, const struct statement *statement,
                                  uint32_t carried) {
    const struct body *body = &frame->values->function->body;
    struct spot spot = frame_spot(frame, &statement->operands[carried]);
    if (spot.symbol == NO_INDEX || statement->operand_count == 2)
        return spot;
    const struct operand *other = &statement->operands[carried == 1 ? 2 : 1];
    const uint64_t distance = other->kind == OPERAND_INTEGER ? operand_constant(body, other) : 0;
    spot.is_exact &= other->kind == OPERAND_INTEGER && statement->operand_count == 3;
    /* Compilers write `or` for an addition to bits that alignment leaves clear. */
    if (statement_is(statement, OP_OR))
        spot.is_exact &= distance < variable_alignment(body->symbols[spot.symbol].variable) &&
                         !(distance & (uint64_t)spot.offset);
    return moved(spot, distance);
}

static bool is_plain_access(const struct statement *statement) {
    return statement_is(statement, OP_LD) || statement_is(statement, OP_ST);
}

/* Marks the operands that use an address in a way that we follow. True if any is taken. */
static bool find_spots(struct graph *graph, struct frame *frame, bool *followed) {
    const struct body *body = &frame->values->function->body;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        const struct operand *address =
            is_plain_access(statement) ? statement_address(statement) : NULL;
        if (address)
            followed[operand_location(body, address).base - body->operands] = true;
        for (uint32_t j = 1; statement_is(statement, OP_CALL) && j <= statement->nested_count;
             j++) {
            const struct operand *item = statement->operands - j;
            followed[item - body->operands] =
                is_frame_variable(body, item) &&
                body->symbols[item->value].variable->space == SPACE_PARAM;
        }
        const uint32_t carried = carried_operand(frame, statement);
        const struct spot spot = carried ? spot_of_result(frame, statement, carried) : unplaced;
        if (spot.symbol == NO_INDEX)
            continue;
        if (!frame->spots) {
            frame->spots = NEW_ARRAY(graph->arena, struct spot, frame->values->count);
            for (uint32_t value = 0; value < frame->values->count; value++)
                frame->spots[value] = unplaced;
        }
        frame->spots[value_written(frame->values, statement->operands)] = spot;
        followed[operand_location(body, &statement->operands[carried]).base - body->operands] =
            true;
    }
    return frame->spots != NULL;
}

static void note_escape(const struct frame *frame, uint32_t value, bool *escapes) {
    if (frame->spots && value != NO_INDEX && frame->spots[value].symbol != NO_INDEX)
        escapes[frame->spots[value].symbol] = true;
}

struct frame *frame_build(struct graph *graph, const struct values *values) {
    const struct body *body = &values->function->body;
    struct frame *frame = NEW(graph->arena, struct frame);
    frame->values = values;
    frame->objects = NEW_ARRAY(graph->arena, struct object *, body->symbol_count);
    bool *followed = NEW_ARRAY(graph->arena, bool, body->operand_count);
    bool *escapes = NEW_ARRAY(graph->arena, bool, body->symbol_count);
    const bool takes_address = find_spots(graph, frame, followed);

    for (uint32_t i = 0; i < body->operand_count; i++) {
        if (!followed[i] && is_frame_variable(body, &body->operands[i]))
            escapes[body->operands[i].value] = true;
        else if (!followed[i] && takes_address)
            note_escape(frame, values->read[i], escapes);
    }
    for (uint32_t i = 0; takes_address && i < values->count; i++)
        for (uint32_t j = 0; j < values->items[i].input_count; j++)
            note_escape(frame, values->inputs[values->items[i].first_input + j], escapes);
    for (uint32_t i = 0; i < values->function->result_count; i++)
        note_escape(frame, values->returned[i], escapes);
    for (uint32_t symbol = 0; symbol < body->symbol_count; symbol++)
        if (escapes[symbol])
            frame_escape(graph, frame, symbol);
    return frame;
}

/* The flow through loads, stores and whatever else touches memory. */
#include "analysis/builder.h"

static uint32_t slot_node(struct flow_builder *builder, enum flow_rule rule) {
    return graph_add(builder->graph, rule, (struct span){0});
}

/* The rule for bytes that are read with a different size or offset than they were written with. */
static enum flow_rule rule_of_pieces(const struct flow_builder *builder, uint64_t size) {
    return size < builder->address_bytes ? RULE_PART : RULE_ASSEMBLE;
}

struct object *flow_object_of(struct flow_builder *builder, struct function_flow *flow,
                              uint32_t symbol) {
    if (flow->objects[symbol])
        return flow->objects[symbol];
    struct object *object = flow->objects[symbol] = NEW(builder->graph->arena, struct object);
    object->any_store = slot_node(builder, RULE_MOVE);
    object->pieces = slot_node(builder, RULE_ASSEMBLE);
    object->any_load = slot_node(builder, RULE_MOVE);
    graph_node(builder->graph, object->any_load)->may_be_undefined = true;
    graph_link(builder->graph, object->any_store, object->any_load);
    graph_link(builder->graph, object->pieces, object->any_load);
    return object;
}

struct slot_nodes flow_slot_of(struct flow_builder *builder, struct object *object, uint64_t offset,
                               uint32_t size) {
    struct graph *graph = builder->graph;
    const uint32_t number = frames_slot(&builder->frames, object->any_store, offset, size);
    if (number < builder->slots.count)
        return builder->slots.items[number];
    struct slot_nodes slot = {.offset = offset, .size = size};
    slot.stored = slot_node(builder, RULE_MOVE);
    slot.pieces = slot_node(builder, rule_of_pieces(builder, size));
    slot.loaded = slot_node(builder, RULE_MOVE);
    VECTOR_PUSH(graph->arena, &builder->slots, slot);
    VECTOR_PUSH(graph->arena, &object->slots, slot);
    graph_node(graph, slot.loaded)->may_be_undefined = true;
    graph_link(graph, slot.stored, slot.loaded);
    graph_link(graph, slot.pieces, slot.loaded);
    /* Accesses are aligned, so two of an address's size either coincide or do not meet. */
    const bool is_whole = size == builder->address_bytes;
    graph_link(graph, object->any_store, is_whole ? slot.loaded : slot.pieces);
    graph_link(graph, slot.stored, is_whole ? object->any_load : object->pieces);
    uint32_t others[MOST_OVERLAPS];
    for (uint32_t i = frames_overlaps(&builder->frames, number, others); i-- > 0;) {
        graph_link(graph, builder->slots.items[others[i]].stored, slot.pieces);
        graph_link(graph, slot.stored, builder->slots.items[others[i]].pieces);
    }
    return slot;
}

static uint32_t resized(struct flow_builder *builder, uint32_t node, uint64_t size) {
    return size == builder->address_bytes
               ? node
               : flow_derive(builder, rule_of_pieces(builder, size), node);
}

uint32_t flow_load_from(struct flow_builder *builder, struct object *object, const uint64_t *offset,
                        uint64_t size) {
    return object && offset && slot_size_is_valid(size)
               ? flow_slot_of(builder, object, *offset, (uint32_t)size).loaded
               : resized(builder, object ? object->any_load : NODE_LOADED, size);
}

void flow_store_to(struct flow_builder *builder, struct object *object, const uint64_t *offset,
                   uint64_t size, uint32_t node) {
    const bool has_slot = object && offset && slot_size_is_valid(size);
    const uint32_t target = has_slot ? flow_slot_of(builder, object, *offset, (uint32_t)size).stored
                            : object ? object->any_store
                                     : NODE_STORED;
    const enum flow_rule rule = size == builder->address_bytes ? RULE_MOVE
                                : !has_slot || size > 8        ? RULE_ASSEMBLE
                                : size == 4                    ? RULE_TRUNCATE
                                                               : rule_of_pieces(builder, size);
    graph_link(builder->graph, flow_derive(builder, rule, node), target);
}

/* A kernel's parameters hold what the host gave, and nothing else unless the kernel is called. */
static bool is_from_host(const struct flow_builder *builder) {
    const struct function *function = builder->flow->function;
    return function->is_kernel && !builder->plan->groups.called[function->index];
}

static bool is_kernel_parameter(const struct flow_builder *builder, const struct operand *name) {
    const struct function *function = builder->flow->function;
    return function->is_kernel && name && name->kind == OPERAND_LOCAL_SYMBOL &&
           name->value < function->parameter_count;
}

/* NULL if the variable is not in the frame. */
static struct object *object_named(struct flow_builder *builder, const struct operand *name) {
    if (!name || name->kind != OPERAND_LOCAL_SYMBOL)
        return NULL;
    const enum space space = builder->body->symbols[name->value].variable->space;
    return space == SPACE_LOCAL || space == SPACE_PARAM
               ? flow_object_of(builder, builder->flow, name->value)
               : NULL;
}

void flow_escape(struct flow_builder *builder, const struct operand *name) {
    struct object *object = object_named(builder, name);
    if (!object || object->has_escaped)
        return;
    object->has_escaped = true;
    graph_link(builder->graph, NODE_STORED, object->any_store);
    graph_link(builder->graph, object->any_load, NODE_LOADED);
    /* An index that is computed from its own address could lead anywhere. */
    graph_link(builder->graph, object->any_store, NODE_STORED);
    graph_link(builder->graph, NODE_LOADED, object->any_load);
}

static uint32_t host_node(struct flow_builder *builder, const struct operand *name, uint32_t size) {
    const struct variable *parameter = name ? builder->body->symbols[name->value].variable : NULL;
    if (size < builder->address_bytes)
        return NODE_INDEX;
    const uint32_t kind = parameter ? kind_of_parameter(parameter) : 0;
    if (!kind || kind == ADDRESS_PARAM)
        return NODE_UNKNOWN;
    const uint32_t node = graph_add(builder->graph, RULE_COPY, builder->statement->span);
    graph_node(builder->graph, node)->facts = FACT_INDEPENDENT | kind;
    return node;
}

static void add_load(struct flow_builder *builder, struct pointer from) {
    const struct opcode *opcode = builder->statement->opcode;
    const struct lanes lanes = lanes_of(&builder->statement->operands[0]);
    const uint32_t size = lane_bytes(opcode, lanes);
    const bool reads_parameter =
        is_kernel_parameter(builder, from.name) ||
        (builder->flow->function->is_kernel && opcode->spaces[0] == SPACE_PARAM && !from.name);
    for (uint32_t i = 0; i < lanes.count; i++, from.offset += size) {
        const struct operand *result = &lanes.items[i];
        const enum flow_rule rule =
            size == 4 && register_bytes(builder->body, result) > size ? RULE_WIDEN : RULE_MOVE;
        if (reads_parameter)
            flow_write_result(builder, result, rule, host_node(builder, from.name, size));
        if (opcode->spaces[0] == SPACE_CONST)
            flow_write_result(builder, result, rule, resized(builder, NODE_CONSTANTS, size));
        else if (!reads_parameter || !is_from_host(builder) ||
                 (!from.is_exact && opcode->spaces[0] != SPACE_PARAM))
            flow_write_result(builder, result, rule,
                              flow_load_from(builder, object_named(builder, from.name),
                                             from.is_exact ? &from.offset : NULL, size));
    }
}

static void add_store(struct flow_builder *builder, struct pointer to) {
    const struct lanes lanes = lanes_of(&builder->statement->operands[1]);
    const uint32_t size = lane_bytes(builder->statement->opcode, lanes);
    for (uint32_t i = 0; i < lanes.count; i++, to.offset += size)
        flow_store_to(builder, object_named(builder, to.name), to.is_exact ? &to.offset : NULL,
                      size, flow_input_node(builder, &lanes.items[i]));
}

/* Atomics, copies, matrices, textures and unknown instructions. A variable of the frame that one of
 * them touches escapes, so all that they move passes through unknown memory. */
static void add_other_access(struct flow_builder *builder) {
    const struct statement *statement = builder->statement;
    for (uint32_t i = 0; i < statement->operand_count; i++)
        if (operand_is_address(&statement->operands[i]))
            flow_escape(builder,
                        offsets_pointer(&builder->flow->offsets, &statement->operands[i]).name);
    const uint32_t data = flow_derive_from_data(builder, RULE_ASSEMBLE);
    const uint32_t size = type_size(statement->opcode->types[0]);
    const uint32_t result =
        flow_derive(builder, size ? rule_of_pieces(builder, size) : RULE_ASSEMBLE, NODE_LOADED);
    if (statement->opcode->effects & EFFECT_STORES)
        graph_link(builder->graph, data, NODE_STORED);
    if (statement->opcode->effects & EFFECT_UPDATES)
        graph_link(builder->graph, data, result);
    flow_write_results(builder, result);
}

void flow_add_memory(struct flow_builder *builder) {
    const struct statement *statement = builder->statement;
    const struct operand *address = statement_address(statement);
    const bool loads = statement_is(statement, OP_LD) || statement_is(statement, OP_LDU);
    /* A third operand is a cache policy, or the barrier of an asynchronous store. */
    if (!(loads || statement_is(statement, OP_ST)) || statement->operand_count != 2 ||
        address != &statement->operands[loads] || statement->operands[0].kind > OPERAND_VECTOR) {
        add_other_access(builder);
        return;
    }
    const struct operand *index = operand_location(builder->body, address).index;
    if (index)
        flow_derive(builder, RULE_DISCARD, flow_input_node(builder, index));
    (loads ? add_load : add_store)(builder, offsets_pointer(&builder->flow->offsets, address));
}

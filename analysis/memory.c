/* The flow through loads, stores and whatever else touches memory. */
#include "analysis/builder.h"
#include "analysis/frame.h"

/* The nodes that one lane of an access touches. */
struct reach {
    uint32_t nodes[5];
    uint32_t count;
    bool is_whole; /* the lane is exactly one address */
};

static uint32_t lane_bytes(const struct site *site, struct lanes lanes) {
    const struct opcode *opcode = site->statement->opcode;
    return type_size(opcode->types[0]) * (lanes.count == 1 ? opcode->vector_length : 1);
}

static struct reach find_reach(const struct site *site, struct spot spot, uint32_t lane,
                               uint32_t bytes, bool stores) {
    const uint32_t unit = site->address_bytes;
    struct reach reach = {{stores ? NODE_STORED : NODE_LOADED}, 1, bytes == unit};
    if (spot.symbol == NO_INDEX)
        return reach;
    const uint64_t offset = (uint64_t)spot.offset + (uint64_t)lane * bytes;
    const uint64_t cells = (offset % unit + bytes + unit - 1) / unit;
    if (!spot.is_exact || cells == 0 || cells > COUNT_OF(reach.nodes)) {
        const struct object *object = frame_object(site->graph, site->flow->frame, spot.symbol);
        reach.nodes[0] = stores ? object->any_store : object->any_load;
        return reach;
    }
    for (reach.count = 0; reach.count < cells; reach.count++)
        reach.nodes[reach.count] =
            frame_cell(site->graph, site->flow->frame, spot.symbol, offset / unit + reach.count);
    reach.is_whole &= cells == 1;
    return reach;
}

static uint32_t facts_of_kernel_parameter(const struct variable *parameter) {
    static const uint32_t kinds[SPACE_TEX + 1] = {
        [SPACE_GENERIC] = ADDRESS_GLOBAL, [SPACE_GLOBAL] = ADDRESS_GLOBAL,
        [SPACE_SHARED] = ADDRESS_SHARED,  [SPACE_LOCAL] = ADDRESS_LOCAL,
        [SPACE_CONST] = ADDRESS_CONST,
    };
    const uint32_t kind =
        span_is_empty(parameter->pointer_span) ? 0 : kinds[parameter->pointer_space];
    return kind ? kind | FACT_PLAIN : FACTS_OF_INTEGER;
}

/* What a load gives from memory that only the host writes; 0 if it reads any other. */
static uint32_t facts_from_host(const struct site *site, struct spot spot) {
    const enum space space = site->statement->opcode->spaces[0];
    if (space == SPACE_CONST)
        return FACTS_OF_INTEGER;
    if (!site->function->is_kernel || space != SPACE_PARAM)
        return 0;
    if (spot.symbol == NO_INDEX)
        return FACTS_OF_INTEGER;
    return spot.symbol < site->function->parameter_count
               ? facts_of_kernel_parameter(site->body->symbols[spot.symbol].variable)
               : 0;
}

static void add_load(const struct site *site, struct spot spot) {
    const struct lanes lanes = lanes_of(&site->statement->operands[0]);
    const uint32_t bytes = lane_bytes(site, lanes), from_host = facts_from_host(site, spot);
    for (uint32_t lane = 0; lane < lanes.count; lane++) {
        if (from_host) {
            const uint32_t node = output_node(site, &lanes.items[lane], RULE_CELL);
            site->graph->nodes.items[node].facts |=
                bytes == site->address_bytes ? from_host : FACTS_OF_INTEGER;
            continue;
        }
        const struct reach reach = find_reach(site, spot, lane, bytes, false);
        const enum rule rule = reach.is_whole                ? RULE_CELL
                               : bytes < site->address_bytes ? RULE_PART
                                                             : RULE_REBUILD;
        const uint32_t node = output_node(site, &lanes.items[lane], rule);
        for (uint32_t i = 0; i < reach.count; i++)
            graph_link(site->graph, reach.nodes[i], node);
    }
}

static void add_store(const struct site *site, struct spot spot) {
    if (spot.symbol == NO_INDEX && !site->graph->tracks_arrays)
        return;
    const struct lanes lanes = lanes_of(&site->statement->operands[1]);
    for (uint32_t lane = 0; lane < lanes.count; lane++) {
        const struct reach reach = find_reach(site, spot, lane, lane_bytes(site, lanes), true);
        const uint32_t node = derive(site, reach.is_whole ? RULE_CELL : RULE_REBUILD,
                                     input_node(site, &lanes.items[lane]));
        for (uint32_t i = 0; i < reach.count; i++)
            graph_link(site->graph, node, reach.nodes[i]);
    }
}

/* Atomics, copies, matrices, textures and unknown instructions. A frame variable that one of them
 * touches has escaped, so all that they move passes through unplaced memory. */
static void add_other_access(const struct site *site) {
    const struct opcode *opcode = site->statement->opcode;
    uint32_t result = NODE_INTEGER;
    if (site->graph->tracks_arrays) {
        const uint32_t data = graph_add(site->graph, RULE_REBUILD, site->statement->span);
        link_data_reads(site, data);
        if (opcode->effects & EFFECT_STORES)
            graph_link(site->graph, data, NODE_STORED);
        const uint32_t bytes = type_size(opcode->types[0]);
        result = derive(site, bytes && bytes < site->address_bytes ? RULE_PART : RULE_REBUILD,
                        NODE_LOADED);
        if (opcode->effects & EFFECT_UPDATES)
            graph_link(site->graph, data, result);
    }
    link_writes(site, result, RULE_CELL);
}

void add_memory_flow(const struct site *site) {
    const struct statement *statement = site->statement;
    const struct operand *address = statement_address(statement);
    const bool loads = statement_is(statement, OP_LD) || statement_is(statement, OP_LDU);
    /* A third operand is a cache policy, or the barrier of an asynchronous store. */
    if (!(loads || statement_is(statement, OP_ST)) || statement->operand_count != 2 ||
        address != &statement->operands[loads] || statement->operands[0].kind > OPERAND_VECTOR) {
        const struct spot spot =
            address ? frame_spot(site->flow->frame, address) : (struct spot){.symbol = NO_INDEX};
        if (spot.symbol != NO_INDEX)
            frame_escape(site->graph, site->flow->frame, spot.symbol);
        add_other_access(site);
        return;
    }
    const struct operand *index = operand_location(site->body, address).index;
    if (index)
        derive(site, RULE_DISCARD, input_node(site, index));
    (loads ? add_load : add_store)(site, frame_spot(site->flow->frame, address));
}

#include "analysis/cfg.h"
#include "analysis/walk.h"

/* Many jumps may share one long table. Past this many edges a statement, they go through a block
 * that leads to every label instead, which is less exact but keeps the graph linear. */
#define EDGES_PER_STATEMENT 16

struct adjacency adjacency_build(struct arena *arena, uint32_t node_count, const edge_vector *edges,
                                 bool reversed) {
    uint32_t *first = NEW_ARRAY(arena, uint32_t, (size_t)node_count + 2);
    uint32_t *nodes = arena_alloc_uninitialized(arena, edges->count, sizeof *nodes);
    for (uint32_t i = 0; i < edges->count; i++)
        first[(reversed ? edges->items[i].to : edges->items[i].from) + 2]++;
    for (uint32_t node = 2; node < node_count + 2; node++)
        first[node] += first[node - 1];
    for (uint32_t i = 0; i < edges->count; i++) {
        const struct edge edge = edges->items[i];
        nodes[first[(reversed ? edge.to : edge.from) + 1]++] = reversed ? edge.from : edge.to;
    }
    return (struct adjacency){first, nodes};
}

struct cfg_builder {
    struct arena *arena;
    const struct body *body;
    struct cfg cfg;
    edge_vector edges;
    uint32_t any_label; /* the block for jumps that may go anywhere, or NO_INDEX */
};

/* The statement that defines the label that an operand names, or NULL. */
static const struct statement *label_of(const struct body *body, const struct operand *operand) {
    if (operand->kind != OPERAND_LOCAL_SYMBOL || body->symbols[operand->value].kind != SYMBOL_LABEL)
        return NULL;
    return &body->statements[body->symbols[operand->value].statement];
}

static bool ends_block(const struct body *body, const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION)
        return false;
    for (uint32_t i = 0; statement_is(statement, OP_UNKNOWN) && i < statement->operand_count; i++)
        if (label_of(body, &statement->operands[i]))
            return true;
    return statement->opcode->effects & (EFFECT_JUMPS | EFFECT_LEAVES);
}

static void add_edge(struct cfg_builder *graph, uint32_t from, uint32_t to) {
    VECTOR_PUSH(graph->arena, &graph->edges, (struct edge){from, to});
}

static void jump_anywhere(struct cfg_builder *graph, uint32_t block) {
    if (graph->any_label == NO_INDEX) {
        graph->any_label = graph->cfg.exit++;
        for (uint32_t i = 0; i < graph->body->statement_count; i++)
            if (graph->body->statements[i].kind == STATEMENT_LABEL)
                add_edge(graph, graph->any_label, graph->cfg.block_of[i]);
    }
    add_edge(graph, block, graph->any_label);
}

static bool jump_to_label(struct cfg_builder *graph, uint32_t block, const struct operand *target) {
    const struct statement *label = label_of(graph->body, target);
    if (!label || label->kind != STATEMENT_LABEL)
        return false;
    add_edge(graph, block, graph->cfg.block_of[label - graph->body->statements]);
    return true;
}

static bool jump_through_table(struct cfg_builder *graph, uint32_t block,
                               const struct operand *target) {
    const struct statement *table = label_of(graph->body, target);
    bool known = table && table->kind == STATEMENT_BRANCH_TARGETS &&
                 graph->edges.count / EDGES_PER_STATEMENT <
                     graph->body->statement_count + graph->body->operand_count;
    for (uint32_t i = 0; known && i < table->operand_count; i++)
        known = jump_to_label(graph, block, &table->operands[i]);
    return known;
}

/* Until the number of blocks is settled, an edge to the exit goes to NO_INDEX. */
static void add_successors(struct cfg_builder *graph, uint32_t block, uint32_t next) {
    const uint32_t end = graph->cfg.starts[block + 1];
    const struct statement *last =
        end > graph->cfg.starts[block] ? &graph->body->statements[end - 1] : NULL;
    const bool ends = last && ends_block(graph->body, last);
    if (!ends || last->guarded || statement_is(last, OP_UNKNOWN))
        add_edge(graph, block, next);
    if (!ends)
        return;
    bool known = last->opcode->effects & EFFECT_LEAVES;
    if (known)
        add_edge(graph, block, NO_INDEX);
    for (uint32_t i = 0; i < last->operand_count; i++)
        known |= jump_to_label(graph, block, &last->operands[i]) ||
                 jump_through_table(graph, block, &last->operands[i]);
    if (!known)
        jump_anywhere(graph, block);
}

/* Adds an edge from the entry to each unreachable region. Returns whether there was one. */
static bool adopt_unreached(struct cfg_builder *graph) {
    const struct cfg *cfg = &graph->cfg;
    const uint32_t edge_count = graph->edges.count;
    struct walk walk = walk_new(graph->arena, cfg->block_count, cfg->successors);
    walk_from(&walk, CFG_ENTRY);
    for (uint32_t block = 0; walk.count < cfg->block_count; block++) {
        if (!walk_has(&walk, block))
            add_edge(graph, CFG_ENTRY, block);
        walk_from(&walk, block);
    }
    return graph->edges.count > edge_count;
}

struct cfg cfg_build(struct arena *arena, const struct body *body) {
    uint32_t *block_of = arena_alloc_uninitialized(arena, body->statement_count, sizeof *block_of);
    index_vector starts = {0};
    VECTOR_PUSH(arena, &starts, 0);
    bool ended = true;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        if (ended || body->statements[i].kind == STATEMENT_LABEL)
            VECTOR_PUSH(arena, &starts, i);
        block_of[i] = starts.count - 1;
        ended = ends_block(body, &body->statements[i]);
    }
    const uint32_t code_blocks = starts.count;
    for (int i = 0; i < 3; i++)
        VECTOR_PUSH(arena, &starts, body->statement_count);

    struct cfg_builder graph = {arena,
                                body,
                                {.exit = code_blocks, .starts = starts.items, .block_of = block_of},
                                {0},
                                NO_INDEX};
    struct cfg *cfg = &graph.cfg;
    for (uint32_t block = 0; block < code_blocks; block++)
        add_successors(&graph, block, block + 1 < code_blocks ? block + 1 : NO_INDEX);
    cfg->block_count = cfg->exit + 1;
    for (uint32_t i = 0; i < graph.edges.count; i++)
        if (graph.edges.items[i].to == NO_INDEX)
            graph.edges.items[i].to = cfg->exit;
    cfg->successors = adjacency_build(arena, cfg->block_count, &graph.edges, false);
    if (adopt_unreached(&graph))
        cfg->successors = adjacency_build(arena, cfg->block_count, &graph.edges, false);
    cfg->predecessors = adjacency_build(arena, cfg->block_count, &graph.edges, true);
    return *cfg;
}

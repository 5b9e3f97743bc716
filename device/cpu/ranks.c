/* Orders a function's code so that diverged lanes meet again where a GPU's do. The lanes at the
 * lowest rank run first, so each join must rank after all the paths to it, wherever the compiler
 * laid them out, and the end of a loop after its body. */
#include "device/cpu/loader.h"

/* A search that goes first to the block where all paths from this one meet finishes that block
 * first, which makes it the last in reverse postorder. Ties keep the order of the text. */
static struct adjacency search_order(struct arena *arena, const struct cfg *cfg) {
    const struct dominance after =
        dominance_build(arena, cfg->block_count, cfg->exit, cfg->predecessors, cfg->successors);
    edge_vector edges = {0};
    for (uint32_t block = 0; block < cfg->block_count; block++)
        if (after.parent[block] != NO_INDEX)
            VECTOR_PUSH(arena, &edges, (struct edge){block, after.parent[block]});
    for (uint32_t block = cfg->block_count; block-- > 0;)
        for (uint32_t i = cfg->predecessors.first[block]; i < cfg->predecessors.first[block + 1];
             i++)
            VECTOR_PUSH(arena, &edges, (struct edge){cfg->predecessors.nodes[i], block});
    return adjacency_build(arena, cfg->block_count, &edges, false);
}

void rank_statements(struct arena *arena, const struct body *body, const struct cfg *cfg,
                     uint32_t *ranks) {
    const struct adjacency order = search_order(arena, cfg);
    uint32_t *followed = NEW_ARRAY(arena, uint32_t, cfg->block_count);
    bool *seen = NEW_ARRAY(arena, bool, cfg->block_count);
    uint32_t rank = body->statement_count;
    index_vector path = {0};
    VECTOR_PUSH(arena, &path, CFG_ENTRY);
    while (path.count > 0) {
        const uint32_t block = path.items[path.count - 1];
        const uint32_t edge = order.first[block] + followed[block]++;
        if (edge == order.first[block + 1]) {
            for (uint32_t i = cfg->starts[block + 1]; i-- > cfg->starts[block];)
                ranks[i] = --rank;
            path.count--;
        } else if (!seen[order.nodes[edge]]) {
            seen[order.nodes[edge]] = true;
            VECTOR_PUSH(arena, &path, order.nodes[edge]);
        }
    }
}

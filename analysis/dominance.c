/* Dominators by the method of Lengauer and Tarjan, and dominance frontiers. */
#include "analysis/cfg.h"

#define FRONTIER_PER_NODE 64

/* Indexed by depth-first number, as are all its members but `node`. */
struct vertex {
    uint32_t node, tree_parent, semi, dominator;
    uint32_t ancestor, best; /* the forest that is searched with path compression */
    uint32_t bucket, next_in_bucket;
    uint32_t next_edge, descendants;
};

struct depth_first_search {
    struct vertex *vertices;
    uint32_t count;
    uint32_t *number; /* by node */
    uint32_t *stack;
};

static uint32_t visit(struct depth_first_search *search, uint32_t node, uint32_t parent,
                      uint32_t first_edge) {
    const uint32_t number = search->number[node] = search->count++;
    search->vertices[number] = (struct vertex){.node = node,
                                               .tree_parent = parent,
                                               .semi = number,
                                               .ancestor = NO_INDEX,
                                               .best = number,
                                               .bucket = NO_INDEX,
                                               .next_edge = first_edge};
    return number;
}

static void number_nodes(struct depth_first_search *search, uint32_t root,
                         struct adjacency forward) {
    for (uint32_t at = visit(search, root, NO_INDEX, forward.first[root]); at != NO_INDEX;) {
        struct vertex *vertex = &search->vertices[at];
        if (vertex->next_edge == forward.first[vertex->node + 1]) {
            at = vertex->tree_parent;
            continue;
        }
        const uint32_t node = forward.nodes[vertex->next_edge++];
        if (search->number[node] == NO_INDEX)
            at = visit(search, node, at, forward.first[node]);
    }
}

/* The vertex with the least semidominator on the forest's path to `start`. */
static uint32_t evaluate(const struct depth_first_search *search, uint32_t start) {
    struct vertex *vertices = search->vertices;
    uint32_t depth = 0;
    for (uint32_t at = start;
         vertices[at].ancestor != NO_INDEX && vertices[vertices[at].ancestor].ancestor != NO_INDEX;
         at = vertices[at].ancestor)
        search->stack[depth++] = at;
    while (depth > 0) {
        struct vertex *vertex = &vertices[search->stack[--depth]];
        const struct vertex *above = &vertices[vertex->ancestor];
        if (vertices[above->best].semi < vertices[vertex->best].semi)
            vertex->best = above->best;
        vertex->ancestor = above->ancestor;
    }
    return vertices[start].best;
}

static void find_dominators(const struct depth_first_search *search, struct adjacency backward) {
    struct vertex *vertices = search->vertices;
    for (uint32_t at = search->count - 1; at > 0; at--) {
        struct vertex *vertex = &vertices[at], *parent = &vertices[vertex->tree_parent];
        for (uint32_t i = backward.first[vertex->node]; i < backward.first[vertex->node + 1]; i++) {
            const uint32_t from = search->number[backward.nodes[i]];
            const uint32_t semi = from == NO_INDEX ? at : vertices[evaluate(search, from)].semi;
            vertex->semi = semi < vertex->semi ? semi : vertex->semi;
        }
        vertex->next_in_bucket = vertices[vertex->semi].bucket;
        vertices[vertex->semi].bucket = at;
        vertex->ancestor = vertex->tree_parent;
        for (; parent->bucket != NO_INDEX;
             parent->bucket = vertices[parent->bucket].next_in_bucket) {
            struct vertex *waiting = &vertices[parent->bucket];
            const uint32_t best = evaluate(search, parent->bucket);
            waiting->dominator = vertices[best].semi < waiting->semi ? best : vertex->tree_parent;
        }
    }
    for (uint32_t at = 1; at < search->count; at++)
        if (vertices[at].dominator != vertices[at].semi)
            vertices[at].dominator = vertices[vertices[at].dominator].dominator;
}

/* Leads from every node to the next one where paths join, and so on to all of them. */
static void chain_joins(struct arena *arena, uint32_t node_count, struct adjacency backward,
                        edge_vector *pairs) {
    pairs->count = 0;
    uint32_t join = NO_INDEX;
    for (int lap = 0; lap < 2; lap++) {
        for (uint32_t node = node_count; node-- > 0;) {
            if (lap == 1 && join != NO_INDEX)
                VECTOR_PUSH(arena, pairs, (struct edge){node, join});
            join = backward.first[node + 1] - backward.first[node] > 1 ? node : join;
        }
    }
}

static struct adjacency find_frontiers(struct arena *arena, uint32_t node_count,
                                       const struct depth_first_search *search,
                                       const uint32_t *parent, struct adjacency backward) {
    edge_vector pairs = {0};
    uint32_t *latest = no_indices(arena, node_count);
    for (uint32_t node = 0; node < node_count; node++) {
        for (uint32_t i = backward.first[node]; i < backward.first[node + 1]; i++) {
            for (uint32_t at = backward.nodes[i];
                 at != parent[node] && search->number[at] != NO_INDEX && latest[at] != node;
                 at = parent[at]) {
                latest[at] = node;
                VECTOR_PUSH(arena, &pairs, (struct edge){at, node});
            }
        }
        if (pairs.count / FRONTIER_PER_NODE > node_count) {
            chain_joins(arena, node_count, backward, &pairs);
            break;
        }
    }
    return adjacency_build(arena, node_count, &pairs, false);
}

struct dominance dominance_build(struct arena *arena, uint32_t node_count, uint32_t root,
                                 struct adjacency forward, struct adjacency backward) {
    struct depth_first_search search = {
        arena_alloc_uninitialized(arena, node_count, sizeof(struct vertex)), 0,
        no_indices(arena, node_count), no_indices(arena, node_count)};
    number_nodes(&search, root, forward);
    find_dominators(&search, backward);

    struct vertex *vertices = search.vertices;
    uint32_t *parent = no_indices(arena, node_count), *enter = no_indices(arena, node_count);
    uint32_t *leave = NEW_ARRAY(arena, uint32_t, node_count);
    for (uint32_t at = search.count - 1; at > 0; at--)
        vertices[vertices[at].dominator].descendants += vertices[at].descendants + 1;
    /* A node's `leave` grows as its children take their intervals, which come after it. */
    enter[root] = 0;
    leave[root] = 1;
    for (uint32_t at = 1; at < search.count; at++) {
        const uint32_t node = vertices[at].node;
        parent[node] = vertices[vertices[at].dominator].node;
        enter[node] = leave[parent[node]];
        leave[node] = enter[node] + 1;
        leave[parent[node]] += vertices[at].descendants + 1;
    }
    return (struct dominance){parent, enter, leave,
                              find_frontiers(arena, node_count, &search, parent, backward)};
}

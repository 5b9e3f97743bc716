#include "passes/memory/shared/changes.h"

static bool suits_offsets(const struct node *nodes, uint32_t input, const struct node *user) {
    return user->is_binary ? dependence_suits_offsets(user->rule, nodes[user->left].facts,
                                                      nodes[user->right].facts)
                           : dependence_suits_offsets(user->rule, nodes[input].facts, 0);
}

struct webs webs_find(struct arena *arena, const struct graph *graph) {
    const struct node *nodes = graph->nodes.items;
    struct webs webs = {no_indices(arena, graph->nodes.count),
                        NEW_ARRAY(arena, bool, graph->nodes.count)};
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        if (!depends_on_array(nodes[node].facts))
            continue;
        webs.is_generic[node] = !suits_offsets(nodes, node, &nodes[node]) ||
                                !dependence_suits_offsets(RULE_COPY, nodes[node].facts, 0);
        for (uint32_t i = nodes[node].first_use; i != NO_INDEX; i = graph->uses.items[i].next) {
            const uint32_t user = graph->uses.items[i].user;
            if (suits_offsets(nodes, node, &nodes[user]))
                disjoint_set_join(webs.parents, node, user);
            else
                webs.is_generic[node] = true;
        }
    }
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        if (webs.is_generic[node])
            webs_require_generic(&webs, node);
    return webs;
}

void webs_require_generic(struct webs *webs, uint32_t node) {
    if (node != NO_INDEX)
        webs->is_generic[disjoint_set_find(webs->parents, node)] = true;
}

bool webs_is_generic(const struct webs *webs, uint32_t node) {
    return node != NO_INDEX && webs->is_generic[disjoint_set_find(webs->parents, node)];
}

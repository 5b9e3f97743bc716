/* Chooses, for each web of values, between shared offsets and generic addresses. */
#include "passes/shared/repair.h"

static bool suits_offsets(const struct node *nodes, uint32_t input, const struct node *user) {
    return rule_is_binary(user->rule)
               ? rule_suits_offsets(user->rule, nodes[user->left].facts, nodes[user->right].facts)
               : rule_suits_offsets(user->rule, nodes[input].facts, 0);
}

void forms_start(struct repair *repair, struct arena *arena) {
    const struct graph *graph = &repair->flow->graph;
    const struct node *nodes = graph->nodes.items;
    repair->webs = no_indices(arena, graph->nodes.count);
    repair->is_generic = NEW_ARRAY(arena, bool, graph->nodes.count);
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        if (!may_be_array(nodes[node].facts))
            continue;
        repair->is_generic[node] = !suits_offsets(nodes, node, &nodes[node]);
        for (uint32_t i = nodes[node].first_use; i != NO_INDEX; i = graph->uses.items[i].next) {
            const uint32_t user = graph->uses.items[i].user;
            if (suits_offsets(nodes, node, &nodes[user]))
                set_join(repair->webs, node, user);
            else
                repair->is_generic[node] = true;
        }
    }
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        if (repair->is_generic[node])
            forms_require_generic(repair, node);
}

void forms_require_generic(struct repair *repair, uint32_t node) {
    if (node != NO_INDEX)
        repair->is_generic[set_find(repair->webs, node)] = true;
}

bool forms_is_generic(const struct repair *repair, uint32_t node) {
    return node != NO_INDEX && repair->is_generic[set_find(repair->webs, node)];
}

const char *forms_temporary(struct repair *repair, uint32_t bytes) {
    const char **name = &repair->temporaries[bytes == 8];
    if (!*name)
        *name = edit_fresh_name(repair->editor, bytes == 8 ? "%shared_rd" : "%shared_r");
    if (!(repair->temporary_sizes & bytes))
        edit_insert_at_top(repair->editor, repair->function, ".reg .b%u %s;", 8 * bytes, *name);
    repair->temporary_sizes |= bytes;
    return *name;
}

/* From the lines that ptxas read back to the user's own, by way of the diff between them. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

/* Each added line stands for the next removed one, and any that are left over for the last. */
static void read_diff(struct line_map *map, const char *diff) {
    struct line_pair next = {1, 1};
    unsigned long removed = 0;
    for (const char *end = strstr(diff, "\n@@"); end; end = strchr(end + 1, '\n')) {
        const char mark = end[1];
        if (mark == '@') /* "@@ -7,6 +9,8 @@" */
            next = (struct line_pair){.before = strtoul(strchr(end, '-') + 1, NULL, 10),
                                      .after = strtoul(strchr(end, '+') + 1, NULL, 10)};
        if (mark == '@' || mark == ' ')
            removed = 0;
        if (mark == '+' || mark == ' ')
            map->pairs[map->count++] = (struct line_pair){next.before - removed, next.after++};
        next.before += mark == '-' || mark == ' ';
        removed += mark == '-';
        removed -= mark == '+' && removed > 1;
    }
}

/* This runs the passes again, so it waits until a message names a line. */
static void build(struct line_map *map) {
    ptxfix_buffer diff = {0};
    if (ptxfix_options_set(map->options, "diff", NULL, NULL) == PTXFIX_OK &&
        ptxfix_rewrite(map->module, map->options, &diff, NULL) == PTXFIX_OK) {
        size_t lines = 1;
        for (size_t i = 0; i < diff.size; i++)
            lines += diff.data[i] == '\n';
        map->pairs = calloc(lines, sizeof *map->pairs);
        if (map->pairs && diff.size)
            read_diff(map, diff.data);
    }
    ptxfix_buffer_free(&diff);
    ptxfix_close(map->module);
    map->module = NULL;
}

unsigned long line_before(struct line_map *map, unsigned long line) {
    if (map->module)
        build(map);
    size_t low = 0, high = map->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (map->pairs[middle].after <= line)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? map->pairs[low - 1].before + (line - map->pairs[low - 1].after) : line;
}

void line_map_free(struct line_map *map) {
    ptxfix_close(map->module);
    free(map->pairs);
}

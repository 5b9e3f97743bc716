/* Orders a function's code for diverged lanes: those earliest in the text run first. */
#include "tools/emulator/loader.h"

void rank_statements(struct arena *arena, const struct body *body, uint32_t *ranks) {
    (void)arena;
    for (uint32_t i = 0; i < body->statement_count; i++)
        ranks[i] = i;
}

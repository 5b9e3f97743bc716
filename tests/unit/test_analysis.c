/* Dominance and reaching definitions, compared with their definitions on random programs. */
#include "analysis/values.h"
#include "tests/unit/helpers.h"

#define REGISTERS 3

static uint32_t below(uint64_t *seed, uint32_t limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}

/* Every register is written twice up front, so that none takes the shortcut for single writes. */
static const struct function *random_function(uint64_t seed, uint32_t labels, bool overlapping) {
    struct builder text = {.arena = test_arena()};
    builder_puts(&text, TEST_HEADER ".entry k() { .reg .b32 r<3>; .reg .pred p;\n");
    for (uint32_t i = 0; i < 2 * REGISTERS; i++)
        builder_printf(&text, "mov.b32 r%u, 0;\n", i % REGISTERS);
    for (uint32_t label = 0; label < labels; label++) {
        builder_printf(&text, "L%u:\n", label);
        for (uint32_t i = below(&seed, 3); i > 0; i--) {
            const uint32_t pick = below(&seed, 4 * REGISTERS * REGISTERS);
            builder_printf(&text, "%smov.b32 r%u, r%u;\n", pick % 4 ? "" : "@p ",
                           pick / 4 % REGISTERS, pick / 4 / REGISTERS);
        }
        static const char *const endings[] = {"@p bra", "@p bra", "bra", "@p ret; //", "//"};
        const char *ending = endings[overlapping ? 0 : below(&seed, COUNT_OF(endings))];
        builder_printf(&text, "%s L%u;\n", ending, overlapping ? label / 2 : below(&seed, labels));
    }
    builder_puts(&text, "}");
    return test_parse(builder_text(&text).data)->functions[0];
}

static bool *reached_without(const struct cfg *cfg, uint32_t avoided) {
    bool *reached = NEW_ARRAY(test_arena(), bool, cfg->block_count);
    reached[CFG_ENTRY] = avoided != CFG_ENTRY;
    for (uint32_t round = 0; round < cfg->block_count; round++)
        for (uint32_t from = 0; from < cfg->block_count; from++)
            for (uint32_t i = cfg->successors.first[from]; i < cfg->successors.first[from + 1]; i++)
                reached[cfg->successors.nodes[i]] |=
                    reached[from] && cfg->successors.nodes[i] != avoided;
    return reached;
}

static void a_dominator_is_on_every_path(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        const struct cfg cfg = cfg_build(test_arena(), &random_function(seed, 12, false)->body);
        const struct dominance tree = dominance_build(test_arena(), cfg.block_count, CFG_ENTRY,
                                                      cfg.successors, cfg.predecessors);
        for (uint32_t a = 0; a < cfg.block_count; a++) {
            const bool *reached = reached_without(&cfg, a);
            for (uint32_t b = 0; b < cfg.block_count; b++)
                assert_int_equal(dominance_holds(&tree, a, b), !reached[b]);
        }
    }
}

/* Marks the writes of `reg` that a walk back from before statement `end` of `block` meets. */
static void walk_back(const struct values *values, uint32_t reg, uint32_t block, uint32_t end,
                      bool *entered, bool *writes) {
    const struct cfg *cfg = &values->cfg;
    for (uint32_t i = end; i-- > cfg->starts[block];) {
        const struct statement *statement = &values->function->body.statements[i];
        if (!statement_is(statement, OP_MOV) || statement->operands[0].value != reg)
            continue;
        writes[i] = true;
        if (!statement->guarded)
            return;
    }
    for (uint32_t i = cfg->predecessors.first[block]; i < cfg->predecessors.first[block + 1]; i++) {
        const uint32_t from = cfg->predecessors.nodes[i];
        if (!entered[from]) {
            entered[from] = true;
            walk_back(values, reg, from, cfg->starts[from + 1], entered, writes);
        }
    }
}

static void expand(const struct values *values, uint32_t index, bool *expanded, bool *writes) {
    const struct value *value = &values->items[index];
    if (expanded[index])
        return;
    expanded[index] = true;
    if (value->kind == VALUE_WRITE)
        writes[value->statement] = true;
    for (uint32_t i = 0; i < value->input_count; i++)
        expand(values, values->inputs[value->first_input + i], expanded, writes);
}

static void compare_reads(const struct function *function) {
    struct arena *arena = test_arena();
    const struct values values = values_build(arena, function);
    const uint32_t count = function->body.statement_count;
    for (uint32_t i = 0; i < count; i++) {
        const struct statement *statement = &function->body.statements[i];
        if (!statement_is(statement, OP_MOV) || statement->operands[1].kind != OPERAND_REGISTER)
            continue;
        bool *expected = NEW_ARRAY(arena, bool, count), *found = NEW_ARRAY(arena, bool, count);
        walk_back(&values, statement->operands[1].value, values.cfg.block_of[i], i,
                  NEW_ARRAY(arena, bool, values.cfg.block_count), expected);
        expand(&values, value_read(&values, &statement->operands[1]),
               NEW_ARRAY(arena, bool, values.count), found);
        assert_memory_equal(expected, found, count);
    }
}

static void a_read_sees_exactly_the_writes_that_reach_it(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++)
        compare_reads(random_function(seed, 14, false));
}

static void overlapping_loops_keep_frontiers_small_and_reads_exact(void **state) {
    (void)state;
    const struct function *function = random_function(1, 1000, true);
    const struct cfg cfg = cfg_build(test_arena(), &function->body);
    const struct dominance tree =
        dominance_build(test_arena(), cfg.block_count, CFG_ENTRY, cfg.successors, cfg.predecessors);
    assert_true(tree.frontier.first[cfg.block_count] <= cfg.block_count);
    compare_reads(function);
}

static void nested_loops_keep_merges_few_and_lose_no_write(void **state) {
    (void)state;
    const uint32_t depth = 3000;
    struct builder text = {.arena = test_arena()};
    builder_printf(&text, TEST_HEADER ".entry k() { .reg .b32 r<%u>; .reg .pred p;\n", depth);
    for (uint32_t i = 0; i < depth; i++)
        builder_printf(&text, "mov.b32 r%u, 0;\n", i);
    for (uint32_t i = 0; i < depth; i++)
        builder_printf(&text, "L%u: not.b32 r%u, r%u;\n", i, i, i);
    for (uint32_t i = depth; i-- > 0;)
        builder_printf(&text, "@p bra L%u;\n", i);
    builder_puts(&text, "}");
    const struct function *function = test_parse(builder_text(&text).data)->functions[0];
    const struct values values = values_build(test_arena(), function);
    assert_true(values.count < depth * depth / 8);

    const struct statement *innermost =
        &function->body.statements[function->body.statement_count - depth - 1];
    const struct value *merge = &values.items[value_read(&values, &innermost->operands[1])];
    uint32_t writes = 0;
    for (uint32_t i = 0; i < merge->input_count; i++)
        writes += values.items[values.inputs[merge->first_input + i]].kind == VALUE_WRITE;
    assert_int_equal(writes, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dominator_is_on_every_path),
        cmocka_unit_test(a_read_sees_exactly_the_writes_that_reach_it),
        cmocka_unit_test(overlapping_loops_keep_frontiers_small_and_reads_exact),
        cmocka_unit_test(nested_loops_keep_merges_few_and_lose_no_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

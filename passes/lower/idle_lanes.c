/* CUDA C++ issues a bulk copy under `if (threadIdx.x == 0)` or `if (elect_one_sync())`. Lowered,
 * that one lane would move every byte. So the other 31 go through the branch's code with it, as
 * passengers: a guard keeps them from running its instructions, they take the branches that it
 * takes, and the rules for a guarded copy give them their share of the work.
 *
 *     @p bra skip;                         active = !p;  along = this is true in one lane of 32;
 *     add.u32 x, x, 1;                     @along bra inside;
 *     cp.async.bulk ...;      becomes    back:
 *   skip:                                  @p bra skip;
 *                                        inside:
 *                                          @active add.u32 x, x, 1;
 *                                          @active cp.async.bulk ...;
 *                                          @!active bra back;
 *                                        skip:
 *
 * A passenger's registers do not change, so it leaves by running the branch again.
 *
 * The elected lane could be waiting for something that the passengers do after the branch. So that
 * no such kernel hangs, they also leave once it has run PATIENCE turns of loops without a copy, or
 * has issued PATIENCE copies in all. It then goes on alone. Until then it skips `nanosleep`, which
 * may always return at once, so that those turns take only some milliseconds. */
#include "passes/lower/copies.h"

#define PATIENCE "262144"

struct recruiter {
    struct copier copier;
    struct dominance dominance;
    bool *is_nested; /* by statement: it is inside braces, whose labels others cannot see */
    bool *is_edited; /* by block */
};

/* The blocks that passengers go through: those that lead from one side of a branch to a copy. */
struct region {
    uint32_t fork;  /* the block that the branch ends */
    uint32_t entry; /* the side of it that the elected lane takes */
    bool *has;      /* by block */
};

static bool has_effect(const struct statement *statement, uint32_t effects) {
    return statement->kind == STATEMENT_INSTRUCTION && (statement->opcode->effects & effects);
}

static bool has_copy(const struct recruiter *recruiter, uint32_t block) {
    return copier_has_copy(&recruiter->copier, copier_block(&recruiter->copier, block));
}

/* ---- Finding a region ---- */

/* Whether the value looks like the result of `elect`, or of `lane == n`. The new code counts the
 * lanes itself, so a wrong answer costs only time. */
static bool picks_lane(const struct values *values, const struct operand *operand, uint32_t depth) {
    if (operand->kind == OPERAND_SPECIAL)
        return operand->value == SPECIAL_TID || operand->value == SPECIAL_LANEID;
    const uint32_t index = value_read(values, operand);
    const struct value *value = index == NO_INDEX ? NULL : &values->items[index];
    if (!value || value->kind == VALUE_ENTRY || value->joins_paths || depth == 0)
        return false;
    const struct statement *writer = &values->function->body.statements[value->statement];
    if (statement_is(writer, OP_ELECT))
        return true;
    if (statement_is(writer, OP_SHR) || has_effect(writer, EFFECT_LOADS | EFFECT_COLLECTIVE) ||
        (statement_is(writer, OP_SETP) && !(writer->opcode->traits & TRAIT_EQUALITY)))
        return false;
    for (int i = -writer->nested_count; i < (int)writer->operand_count; i++)
        if (picks_lane(values, &writer->operands[i], depth - 1))
            return true;
    return false;
}

/* Whether the only way into `entry` from outside is a branch that picks a lane. */
static bool is_elected(const struct recruiter *recruiter, uint32_t entry, struct region *region) {
    enum { DEPTH = 8 };
    const struct cfg *cfg = &recruiter->copier.values.cfg;
    const uint32_t fork = recruiter->dominance.parent[entry];
    const struct statements code = copier_block(&recruiter->copier, fork);
    const struct statement *branch = code.first < code.end ? code.end - 1 : NULL;
    const uint32_t *sides = &cfg->successors.nodes[cfg->successors.first[fork]];
    if (!branch || !has_effect(branch, EFFECT_JUMPS | EFFECT_LEAVES) || !branch->guarded ||
        statement_is(branch, OP_BRX) || recruiter->is_nested[cfg->starts[fork + 1] - 1] ||
        recruiter->is_nested[cfg->starts[entry]] ||
        cfg->successors.first[fork + 1] - cfg->successors.first[fork] != 2 ||
        (sides[0] == entry) == (sides[1] == entry))
        return false;
    for (uint32_t i = cfg->predecessors.first[entry]; i < cfg->predecessors.first[entry + 1]; i++)
        if (cfg->predecessors.nodes[i] != fork &&
            !dominance_holds(&recruiter->dominance, entry, cfg->predecessors.nodes[i]))
            return false;
    *region = (struct region){fork, .entry = entry};
    return picks_lane(&recruiter->copier.values, statement_guard(branch), DEPTH);
}

static void mark_region(const struct recruiter *recruiter, struct region *region) {
    const struct cfg *cfg = &recruiter->copier.values.cfg;
    index_vector pending = {0};
    region->has = NEW_ARRAY(recruiter->copier.arena, bool, cfg->block_count);
    for (uint32_t block = 0; block < cfg->exit; block++)
        if (dominance_holds(&recruiter->dominance, region->entry, block) &&
            has_copy(recruiter, block))
            VECTOR_PUSH(recruiter->copier.arena, &pending, block);
    while (pending.count) {
        const uint32_t block = pending.items[--pending.count];
        if (block == region->fork || region->has[block])
            continue;
        region->has[block] = true;
        for (uint32_t i = cfg->predecessors.first[block]; i < cfg->predecessors.first[block + 1];
             i++)
            VECTOR_PUSH(recruiter->copier.arena, &pending, cfg->predecessors.nodes[i]);
    }
}

/* Not if the region has a call, an unknown instruction, or one that other threads take part in.
 * Nor if all threads come to it in the end, as after `do ... while (lane != n)`: the rules may then
 * count on the whole warp being there once, and passengers would come twice. */
static bool takes_passengers(const struct recruiter *recruiter, const struct region *region) {
    for (uint32_t block = 0; block < recruiter->copier.values.cfg.exit; block++) {
        const struct statements code = copier_block(&recruiter->copier, block);
        for (const struct statement *at = code.first; region->has[block] && at < code.end; at++)
            if (recruiter->is_edited[block] || copier_block_reaches(&recruiter->copier, at) ||
                statement_is(at, OP_CALL) || statement_is(at, OP_UNKNOWN) ||
                statement_is(at, OP_BRX) ||
                (has_effect(at, EFFECT_COLLECTIVE) && !statement_is(at, OP_MBARRIER)))
                return false;
    }
    return !recruiter->is_edited[region->fork];
}

/* ---- Editing ---- */

/* Puts the code in the span's place, with the prefix of new names for each '#', and the region's
 * number for each '$'. The registers are:
 *   #_active  This lane took the branch.
 *   #_along   The warp has passengers.
 *   #_runs    The guard of the instruction that follows.
 *   #         Turns of loops since the last copy. At the branch, it first counts the lanes.
 *   #_copies  Copies since the branch. */
static void put_code(const struct recruiter *recruiter, const struct region *region,
                     struct span span, const char *code) {
    struct builder out = {.arena = recruiter->copier.arena};
    for (; *code; code++) {
        if (*code == '#')
            builder_puts(&out, recruiter->copier.prefix);
        else if (*code == '$')
            builder_printf(&out, "%u", region->fork);
        else
            builder_printf(&out, "%c", *code);
    }
    edit_replace(recruiter->copier.editor, span, "%.*s", TEXT_ARGS(builder_text(&out)));
}

static struct span start_of(const struct statement *statement) {
    return (struct span){statement->span.start, statement->span.start};
}

/* Sets #_runs to the statement's guard. */
static void read_guard(const struct recruiter *recruiter, const struct statement *statement) {
    const struct module *module = recruiter->copier.body->module;
    edit_insert_before(recruiter->copier.editor, statement, "mov.pred %s_runs, %.*s;",
                       recruiter->copier.prefix,
                       TEXT_ARGS(module_text(module, operand_span(statement_guard(statement)))));
}

/* Passengers skip the instruction, unless it jumps: then they follow the elected lane, or they go
 * back to the branch if that lane jumps out of the region. */
static void guard_instruction(const struct recruiter *recruiter, const struct region *region,
                              const struct statement *statement, bool jumps_out) {
    const struct span start = start_of(statement);
    const bool jumps = has_effect(statement, EFFECT_JUMPS | EFFECT_LEAVES);
    const bool sleeps = statement_is(statement, OP_NANOSLEEP);
    if (!statement->guarded) {
        put_code(recruiter, region, start,
                 sleeps      ? "@!#_along "
                 : !jumps    ? "@#_active "
                 : jumps_out ? "@!#_active bra #_back$;\n"
                             : "");
        return;
    }
    read_guard(recruiter, statement);
    put_code(recruiter, region, start,
             sleeps ? "and.pred #_runs, #_runs, !#_along;\n"
                    : "and.pred #_runs, #_runs, #_active;\n");
    if (jumps)
        put_code(recruiter, region, start, "@#_along vote.sync.any.pred #_runs, #_runs, -1;\n");
    if (jumps && jumps_out)
        put_code(recruiter, region, start,
                 "and.pred #_leaves, #_runs, !#_active;\n@#_leaves bra #_back$;\n");
    edit_operand(recruiter->copier.editor, statement_guard(statement), "%s_runs",
                 recruiter->copier.prefix);
}

static void edit_block(const struct recruiter *recruiter, const struct region *region,
                       uint32_t block) {
    const struct cfg *cfg = &recruiter->copier.values.cfg;
    const struct statements code = copier_block(&recruiter->copier, block);
    const struct statement *last = code.end - 1;
    const bool falls_through = !has_effect(last, EFFECT_JUMPS | EFFECT_LEAVES) || last->guarded;
    const uint32_t *next = &cfg->successors.nodes[cfg->successors.first[block]];
    const bool forks = cfg->successors.first[block + 1] - cfg->successors.first[block] == 2;
    const uint32_t target = next[forks && next[0] == block + 1];
    if (target <= block && region->has[target])
        put_code(recruiter, region, start_of(last),
                 "add.u32 #, #, 1;\n"
                 "setp.lt.and.u32 #_along, #, " PATIENCE ", #_along;\n"
                 "setp.lt.and.u32 #_along, #_copies, " PATIENCE ", #_along;\n"
                 "or.pred #_runs, #_along, #_active;\n"
                 "@!#_runs bra #_back$;\n");
    for (const struct statement *statement = code.first; statement < code.end; statement++) {
        if (copier_has_copy(&recruiter->copier, (struct statements){statement, statement + 1}))
            put_code(recruiter, region, start_of(statement),
                     "mov.u32 #, 0;\nadd.u32 #_copies, #_copies, 1;\n");
        if (statement->kind == STATEMENT_INSTRUCTION)
            guard_instruction(recruiter, region, statement, !region->has[target]);
    }
    if (!falls_through || region->has[block + 1])
        return;
    /* The block falls out of the region. The passengers' exit replaces its last character, since a
     * mere insertion could land after what another region inserts before the next block. */
    const struct span end = {last->span.end - 1, last->span.end};
    const struct text ending = module_text(recruiter->copier.body->module, end);
    put_code(
        recruiter, region, end,
        text_format(recruiter->copier.arena, "%.*s\n@!#_active bra #_back$;\n", TEXT_ARGS(ending)));
}

static void edit_region(const struct recruiter *recruiter, const struct region *region) {
    const struct statement *branch = copier_block(&recruiter->copier, region->fork).end - 1;
    read_guard(recruiter, branch);
    put_code(recruiter, region, start_of(branch),
             region->entry == region->fork + 1 ? "not.pred #_active, #_runs;\n"
                                               : "mov.pred #_active, #_runs;\n");
    put_code(recruiter, region, start_of(branch),
             "activemask.b32 #;\n"
             "setp.eq.b32 #_along, #, -1;\n"
             "vote.sync.ballot.b32 #, #_active, #;\n"
             "popc.b32 #, #;\n"
             "setp.eq.and.u32 #_along, #, 1, #_along;\n"
             "mov.u32 #_copies, 0;\n"
             "@#_along bra #_inside$;\n"
             "#_back$:\n");
    put_code(recruiter, region, start_of(copier_block(&recruiter->copier, region->entry).first),
             "#_inside$:\n");
    recruiter->is_edited[region->fork] = true;
    for (uint32_t block = 0; block < recruiter->copier.values.cfg.exit; block++) {
        recruiter->is_edited[block] |= region->has[block];
        if (region->has[block])
            edit_block(recruiter, region, block);
    }
}

/* Takes passengers from the innermost branch around the block that elects a lane. */
static void recruit_for(const struct recruiter *recruiter, uint32_t block) {
    struct region region;
    for (; block != CFG_ENTRY; block = recruiter->dominance.parent[block]) {
        if (!is_elected(recruiter, block, &region))
            continue;
        mark_region(recruiter, &region);
        if (takes_passengers(recruiter, &region))
            edit_region(recruiter, &region);
        return;
    }
}

void copier_recruit_idle_lanes(const struct copier *copier) {
    const struct body *body = copier->body;
    const struct cfg *cfg = &copier->values.cfg;
    const struct recruiter recruiter = {
        *copier,
        dominance_build(copier->arena, cfg->block_count, CFG_ENTRY, cfg->successors,
                        cfg->predecessors),
        .is_nested = NEW_ARRAY(copier->arena, bool, body->statement_count + 1),
        .is_edited = NEW_ARRAY(copier->arena, bool, cfg->block_count)};
    for (uint32_t i = 0, depth = 0; i < body->statement_count; i++) {
        recruiter.is_nested[i] = depth > 0;
        depth += body->statements[i].kind == STATEMENT_OPEN;
        depth -= body->statements[i].kind == STATEMENT_CLOSE;
    }
    for (uint32_t block = 0; block < cfg->exit; block++)
        if (!recruiter.is_edited[block] && has_copy(&recruiter, block))
            recruit_for(&recruiter, block);
}

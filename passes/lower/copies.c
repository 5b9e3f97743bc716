/* Prepares the bulk and tensor copies that are to become loops, and keeps what rules may ask about
 * them with known():
 *   .whole_warp     All lanes of a warp reach this copy, or this `elect`, together.
 *   .block_threads  The size of the block, if all its threads can share the copy.
 *   .map_registers  The first register that holds the map's fields: see hoisted_maps.c.
 *   .map_address    The one that holds the address of that map.
 *   .plane_bytes    With those, the box's size in its first two dimensions; 0 unless constant.
 *   .spills         Part of shared memory will be in global memory. */
#include "passes/lower/copies.h"

#include "analysis/offsets.h"
#include "analysis/threads/warps.h"
#include "parser/load.h"

#include <stdio.h>

static bool lowers_copy(const struct aim *aim, const struct opcode *opcode) {
    return opcode->mnemonic == OP_CP && opcode_has(opcode, ".bulk") &&
           opcode_has(opcode, ".global") && !opcode_has(opcode, ".prefetch") &&
           aim_header(aim, opcode).target.sm < FIRST_SM_WITH_CLUSTERS;
}

bool copier_has_copy(const struct copier *copier, struct statements code) {
    for (const struct statement *statement = code.first; statement < code.end; statement++)
        if (statement_is(statement, OP_CP) && lowers_copy(copier->aim, statement->opcode))
            return true;
    return false;
}

const struct operand *aim_lowered_map(const struct aim *aim, const struct statement *statement) {
    const bool copies = statement_is(statement, OP_CP) && lowers_copy(aim, statement->opcode);
    for (uint32_t i = 0; copies && i < statement->operand_count; i++)
        if (statement->operands[i].kind == OPERAND_TUPLE)
            return operand_items(&statement->operands[i]);
    return NULL;
}

const char *copier_spell(const struct copier *copier, const struct operand *operand) {
    return text_copy(copier->arena, module_text(copier->body->module, operand_span(operand)));
}

/* ---- Facts ---- */

enum { KEY_BYTES = 64 };

static struct text fact_key(char key[KEY_BYTES], uint32_t offset, struct text name) {
    snprintf(key, KEY_BYTES, "%u %.*s", offset, TEXT_ARGS(name));
    return text_of(key);
}

void copier_add_fact(const struct copier *copier, const struct statement *copy, const char *name,
                     uint32_t value) {
    char key[KEY_BYTES];
    struct copy_facts *facts = copier->facts;
    const char *kept = text_copy(facts->arena, fact_key(key, copy->span.start, text_of(name)));
    *table_slot(facts->arena, &facts->table, text_of(kept)) = value;
}

uint32_t copy_fact(const struct copy_facts *facts, const struct source *source,
                   const struct statement *copy, struct text name) {
    char key[KEY_BYTES];
    uint32_t at = copy->span.start;
    for (; facts->source && source != facts->source; source = source->parent)
        at = source_parent_offset(source, at);
    return table_get(&facts->table, fact_key(key, at, name));
}

/* ---- Whether the whole block is at a copy ---- */

static bool varies_in_block(const struct trace *trace, uint32_t node) {
    return graph_node(&trace->graph, node)->facts & (TAINT_THREAD | TAINT_UNKNOWN);
}

bool copier_block_reaches(const struct copier *copier, const struct statement *statement) {
    const struct trace *trace = copier->trace;
    return trace &&
           !varies_in_block(trace, trace->top->conditions + copier_block_of(copier, statement));
}

bool copier_is_uniform(const struct copier *copier, const struct operand *operand) {
    const uint32_t value = value_read(&copier->values, operand);
    return value == NO_INDEX ? operand->kind != OPERAND_SPECIAL
                             : !varies_in_block(copier->trace, copier->trace->top->values + value);
}

bool copier_is_block_barrier(const struct copier *copier, const struct statement *statement) {
    return statement_is(statement, OP_BAR) && !statement->guarded &&
           !opcode_has_any(statement->opcode, "warp|arrive") && statement->operand_count == 1 &&
           statement->operands->kind == OPERAND_INTEGER &&
           operand_constant(copier->body, statement->operands) == 0;
}

/* Other threads can do the copy for the one that asks if they have just met it at a barrier, so
 * that they see all that it has seen and done. Returns that barrier, or NULL. */
static const struct statement *barrier_before(const struct copier *copier,
                                              const struct statement *copy) {
    const uint32_t orders = EFFECT_LOADS | EFFECT_STORES | EFFECT_COLLECTIVE | EFFECT_JUMPS;
    const struct statement *first = copier_block(copier, copier_block_of(copier, copy)).first;
    for (const struct statement *before = copy; before-- > first;) {
        if (copier_is_block_barrier(copier, before))
            return before;
        if (before->kind == STATEMENT_INSTRUCTION && !statement_is(before, OP_ELECT) &&
            !statement_is(before, OP_SHFL) &&
            (!statement_result(before) || (before->opcode->effects & orders)))
            break;
    }
    return NULL;
}

static bool is_constant(const struct copier *copier, const struct operand *operand,
                        uint32_t value) {
    uint64_t found;
    return offsets_constant(&copier->values, operand, &found) && (uint32_t)found == value;
}

/* %tid.x, perhaps under a mask that changes nothing. */
static bool is_thread_index(const struct copier *copier, const struct operand *operand) {
    const struct statement *writer = value_writer(&copier->values, operand);
    if (writer && statement_is(writer, OP_AND) && writer->operand_count == 3 &&
        is_constant(copier, &writer->operands[2], copier->threads - 1))
        writer = value_writer(&copier->values, &writer->operands[1]);
    return writer && statement_is(writer, OP_MOV) && writer->operand_count == 2 &&
           text_is(module_text(copier->body->module, operand_span(&writer->operands[1])), "%tid.x");
}

static bool elects_in_whole_warp(const struct copier *copier, const struct statement *statement) {
    return statement_is(statement, OP_ELECT) && !statement->guarded &&
           statement->operand_count == 2 &&
           is_constant(copier, &statement->operands[1], UINT32_MAX) &&
           copier_block_reaches(copier, statement);
}

/* What the terms of a guard, which are joined by `and`, are known to say. */
enum {
    TERM_FIRST_WARP = 1,
    TERM_ONE_LANE = 2,
    TERM_OTHER = 4, /* something that we cannot tell */
};

/* Classifies a predicate that `reader` reads, and follows each `and.pred` since the barrier to its
 * inputs. With `edits`, it also computes `wanted`: the `and` of the terms that are the same in all
 * threads. */
static uint32_t read_terms(const struct copier *copier, const struct statement *barrier,
                           const struct statement *reader, const struct operand *term, bool edits) {
    const struct statement *writer = value_writer(&copier->values, term);
    if (copier_is_uniform(copier, term)) {
        if (edits)
            edit_insert_before(copier->editor, reader, "and.pred %s_wanted, %s_wanted, %s;",
                               copier->prefix, copier->prefix, copier_spell(copier, term));
        return 0;
    }
    if (writer && elects_in_whole_warp(copier, writer))
        return TERM_ONE_LANE;
    if (!writer || writer->operand_count != 3 || writer->operands->kind != OPERAND_REGISTER)
        return TERM_OTHER;
    const struct operand *in = writer->operands + 1;
    if (statement_is(writer, OP_AND) && writer > barrier && writer < reader)
        return read_terms(copier, barrier, writer, &in[0], edits) |
               read_terms(copier, barrier, writer, &in[1], edits);
    if (!statement_is(writer, OP_SETP) || !is_thread_index(copier, &in[0]))
        return TERM_OTHER;
    if (opcode_has(writer->opcode, ".eq") && is_constant(copier, &in[1], 0))
        return TERM_FIRST_WARP | TERM_ONE_LANE;
    return opcode_has(writer->opcode, ".lt") && is_constant(copier, &in[1], 32) ? TERM_FIRST_WARP
                                                                                : TERM_OTHER;
}

/* Triton guards a copy with `wanted && %tid.x < 32 && elected`. If all else is the same in the
 * whole block, the guard becomes `wanted` alone, and the rule shares one copy among all the
 * threads. */
static void share_with_block(const struct copier *copier, const struct statement *copy) {
    enum { FARTHEST = 24 }; /* statements, which bounds the work of read_terms */
    const struct operand *guard = statement_guard(copy);
    const struct statement *barrier = guard ? barrier_before(copier, copy) : NULL;
    if (!barrier || copy - barrier > FARTHEST)
        return;
    for (const struct operand *operand = guard + 1; operand < copy->operands + copy->operand_count;
         operand++)
        if (!copier_is_uniform(copier, operand))
            return;
    if (read_terms(copier, barrier, copy, guard, false) != (TERM_FIRST_WARP | TERM_ONE_LANE))
        return;
    edit_insert_before(copier->editor, barrier, "mov.pred %s_wanted, 1;", copier->prefix);
    read_terms(copier, barrier, copy, guard, true);
    edit_operand(copier->editor, guard, "%s_wanted", copier->prefix);
    copier_add_fact(copier, copy, "block_threads", copier->threads);
}

/* The threads of a kernel whose block is one row of 2^n warps. Otherwise 0, and also if it calls a
 * function, in which some of them could exit. */
static uint32_t block_threads(const struct function *function) {
    for (uint32_t i = 0; i < function->body.statement_count; i++)
        if (statement_is(&function->body.statements[i], OP_CALL))
            return 0;
    const struct directive *size = function_directive(function, ".reqntid");
    const uint32_t threads = size && function->is_kernel ? directive_size(size, 0) : 0;
    const bool suits = threads >= 32 && threads <= 1024 && !(threads & (threads - 1));
    return suits && directive_thread_count(size) == threads ? threads : 0;
}

/* ---- The step ---- */

/* A copy may wait for its whole warp only where the lanes have just met. Otherwise one of them
 * could still be in a loop, waiting for what another does after the copy. */
static void find_whole_warps(const struct copier *copier, struct statements code) {
    bool have_met = false;
    for (const struct statement *at = code.first; at < code.end && copier_block_reaches(copier, at);
         at++) {
        const bool elects = elects_in_whole_warp(copier, at);
        const bool copies = have_met && aim_lowered_map(copier->aim, at);
        if (elects || copies)
            copier_add_fact(copier, at, "whole_warp", true);
        if (copies)
            share_with_block(copier, at);
        have_met |= elects || copier_is_block_barrier(copier, at);
    }
}

static void prepare_function(struct copier *copier, struct tracer *tracer,
                             const struct function *function) {
    const struct body *body = copier->body = &function->body;
    const struct statements code = {body->statements, body->statements + body->statement_count};
    if (!copier_has_copy(copier, code))
        return;
    const char *name = copier->prefix;
    edit_insert_at_top(
        copier->editor, function,
        ".reg .b32 %s, %s_copies;\n.reg .pred %s_wanted, %s_active, %s_along, %s_runs, %s_leaves;",
        name, name, name, name, name, name, name);
    copier->values = values_build(copier->arena, function);
    copier->threads = block_threads(function);
    const struct trace *trace =
        copier->threads ? trace_kernel(tracer, copier->arena, function) : NULL;
    copier->trace = trace && !trace->incomplete ? trace : NULL;
    copier_hoist_maps(copier);
    for (uint32_t block = 0; block < copier->values.cfg.exit; block++)
        find_whole_warps(copier, copier_block(copier, block));
    for (const struct statement *at = code.first; copier->aim->spills && at < code.end; at++)
        if (aim_lowered_map(copier->aim, at))
            copier_add_fact(copier, at, "spills", true);
    copier_recruit_idle_lanes(copier);
}

const struct module *lower_prepare_copies(struct job *job, const struct module *module,
                                          struct aim *aim) {
    bool has_copies = false;
    for (uint32_t i = 0; i < module->opcodes.list.count; i++)
        has_copies |= lowers_copy(aim, module->opcodes.list.items[i]);
    if (!has_copies || aim->header.target.sm < FIRST_SM_WITH_INDEPENDENT_LANES)
        return module;
    module = module_load(job, job->arena, module);
    aim->copy_facts = (struct copy_facts){job->arena, .source = module->source};
    struct copier copier = {arena_child(job->arena), editor_new(job->arena, module), aim,
                            .facts = &aim->copy_facts};
    struct tracer tracer = tracer_new(job->arena, module);
    copier.prefix = edit_fresh_name(copier.editor, "%lowered_lanes");
    for (uint32_t i = 0; i < module->function_count; i++) {
        arena_reset(copier.arena);
        prepare_function(&copier, &tracer, module->functions[i]);
    }
    arena_free(copier.arena);
    return lower_parse_edits(job, module, copier.editor);
}

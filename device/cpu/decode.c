/* From a function's statements to instructions. One that cannot run is decoded as its problem,
 * which is reported only if a thread reaches it. */
#include "analysis/legality.h"
#include "device/cpu/rows.h"

#include <fenv.h>
#include <string.h>

/* The instruction that each statement is, or is followed by. */
struct code_map {
    struct instruction *code;
    uint32_t *positions;
    const struct instruction ***tables; /* by statement: the targets of a .branchtargets */
};

static const struct matched *match(struct code_loader *loader, const struct opcode *opcode) {
    uint32_t *index = table_slot(loader->arena, &loader->spellings, opcode->spelling);
    if (*index == NO_INDEX) {
        struct matched matched;
        matched.semantics =
            loader->program->handler_set->find(loader->arena, opcode, &matched.instruction);
        *index = loader->matches.count;
        VECTOR_PUSH(loader->arena, &loader->matches, matched);
    }
    return &loader->matches.items[*index];
}

/* The statement that declares a label, or NULL if the operand is not one. */
static const struct statement *labelled(const struct body *body, const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(body, operand);
    if (operand->kind != OPERAND_LOCAL_SYMBOL || symbol->kind != SYMBOL_LABEL)
        return NULL;
    return &body->statements[symbol->statement];
}

static void decode_targets(struct decoder *decoder, const struct code_map *map,
                           const struct operand *operand) {
    const struct body *body = decoder->scope->body;
    const struct statement *table = labelled(body, operand);
    const bool is_table = table && table->kind == STATEMENT_BRANCH_TARGETS;
    const struct operand *labels = is_table ? table->operands : operand;
    const uint32_t count = is_table ? table->operand_count : 1;
    const struct instruction **known = is_table ? map->tables[table - body->statements] : NULL;
    const struct instruction **targets =
        known ? known : NEW_ARRAY(decoder->loader->arena, const struct instruction *, count);
    for (uint32_t i = 0; !known && i < count; i++) {
        const struct statement *label = labelled(body, &labels[i]);
        if (label)
            targets[i] = &map->code[map->positions[label - body->statements]];
        else
            decode_problem(decoder, &labels[i]);
    }
    if (count == 0)
        decode_problem(decoder, operand);
    if (is_table && !decoder->instruction->problem)
        map->tables[table - body->statements] = targets;
    decoder->instruction->targets = targets;
    decoder->instruction->target_count = count;
}

/* What a literal argument is converted to. */
static enum type parameter_type(const struct body *body, const struct call *call, uint32_t index) {
    const struct function *callee = call->callee;
    const struct statement *table = call->table ? labelled(body, call->table) : NULL;
    if (table && table->kind == STATEMENT_PROTOTYPE)
        callee = operand_symbol(body, call->table)->function;
    if (callee && index < callee->parameter_count)
        return function_parameters(callee)[index].variable->type;
    return call->arguments[index].kind == OPERAND_F32 ? TYPE_F32 : TYPE_B64;
}

static void decode_call(struct decoder *decoder, const struct statement *statement) {
    const struct body *body = decoder->scope->body;
    const struct call call = statement_call(body, statement);
    if (!call.target) {
        decoder->instruction->problem = " without a function to call";
        return;
    }
    const uint32_t count = call.result_count + call.argument_count;
    struct passed *items = NEW_ARRAY(decoder->loader->arena, struct passed, count + 1);
    for (uint32_t i = 0; i < call.result_count; i++) {
        if (operand_is_constant(&call.results[i]) || call.results[i].kind == OPERAND_SPECIAL)
            decode_problem(decoder, &call.results[i]);
        items[i] = decode_actual(decoder, &call.results[i], TYPE_B64);
    }
    for (uint32_t i = 0; i < call.argument_count; i++)
        items[call.result_count + i] =
            decode_actual(decoder, &call.arguments[i], parameter_type(body, &call, i));
    decoder->instruction->call = (struct call_layout){items, call.result_count, count};
    decoder->loader->program->has_indirect_calls |= !call.callee;
    decoder->loader->names_callee = true;
    decode_value(decoder, call.target, TYPE_U64);
    decoder->loader->names_callee = false;
}

/* The register of name[register]. */
static void decode_index(struct decoder *decoder, const struct operand *address) {
    const struct location location = operand_location(decoder->scope->body, address);
    if (!location.index)
        return;
    const uint32_t count = decoder->slots.count;
    decode_value(decoder, location.index, TYPE_S32);
    if (decoder->slots.count == count)
        return;
    /* One instruction has room for one index, which only a plain access adds. */
    if (!opcode_has_any(decoder->instruction->statement->opcode, "ld|ldu|st|atom|red|prefetch"))
        decode_problem(decoder, address);
    decoder->instruction->index =
        arena_copy(decoder->loader->arena, &decoder->slots.items[--decoder->slots.count], 1,
                   sizeof(struct row_slot));
    decoder->instruction->index_scale = location.scale;
}

static void decode_role(struct decoder *decoder, const struct code_map *map,
                        const struct role *role, const struct operand *operand) {
    const bool is_split = role->flags & ROLE_PIECES;
    const bool is_list = operand->kind == OPERAND_VECTOR && !is_split;
    const uint32_t length = is_list ? operand_count(operand) : role->lengths[0];
    if (role->kind == ROLE_ADDRESS) {
        decode_address(decoder, operand, role->space);
        decode_index(decoder, operand);
    } else if (role->kind == ROLE_TUPLE) {
        for (uint32_t i = 0; i < role->item_count; i++)
            decode_role(decoder, map, &role->items[i], &operand_items(operand)[i]);
    } else if (role->kind == ROLE_HANDLE) {
        decode_address(decoder, operand, SPACE_GENERIC);
    } else if (role->kind == ROLE_LABEL) {
        decode_targets(decoder, map, operand);
    } else if (role->kind == ROLE_CONSTANT || role->kind == ROLE_SINK) {
        decode_value(decoder, operand, TYPE_S64);
    } else if (role->kind != ROLE_VALUE) {
        decode_problem(decoder, operand);
    } else if (operand->kind == OPERAND_PAIR) {
        decode_value(decoder, &operand_items(operand)[0], role->type);
        decode_value(decoder, &operand_items(operand)[1], TYPE_PRED);
    } else {
        decode_pieces(decoder, operand, role->type, length ? length : 1, is_split);
    }
}

static void keep_slots(struct decoder *decoder) {
    struct instruction *instruction = decoder->instruction;
    instruction->results = arena_copy(decoder->loader->arena, decoder->slots.items,
                                      decoder->slots.count, sizeof(struct row_slot));
    instruction->sources = instruction->results + instruction->result_count;
    instruction->source_count = decoder->slots.count - instruction->result_count;
}

/* In every form that has a row here, the results come first. */
static void decode_operands(struct decoder *decoder, const struct code_map *map,
                            const struct form *form) {
    struct instruction *instruction = decoder->instruction;
    struct operand_slots *operands =
        NEW_ARRAY(decoder->loader->arena, struct operand_slots, form->role_count + 1);
    for (uint32_t i = 0; i < form->role_count; i++) {
        const uint32_t first = decoder->slots.count;
        decode_role(decoder, map, &form->roles[i], &instruction->statement->operands[i]);
        operands[i].count = decoder->slots.count - first;
        if (form->roles[i].flags & ROLE_OUT)
            instruction->result_count = decoder->slots.count;
    }
    keep_slots(decoder);
    const struct row_slot *next = instruction->results;
    for (uint32_t i = 0; i < form->role_count; next += operands[i++].count)
        operands[i].slots = next;
    instruction->operands = operands;
}

static void decode_guard(struct decoder *decoder, const struct operand *guard) {
    decode_value(decoder, guard, TYPE_PRED);
    decoder->instruction->guarded = decoder->slots.count == 1;
    if (decoder->instruction->guarded)
        decoder->instruction->guard = decoder->slots.items[0];
    decoder->slots.count = 0;
}

static void decode_instruction(struct decoder *decoder, const struct code_map *map,
                               const struct statement *statement) {
    struct instruction *instruction = decoder->instruction;
    const struct matched *matched = match(decoder->loader, statement->opcode);
    const struct semantics *semantics = matched->semantics;
    const struct form *form = instruction_form(decoder->scope->routine->function, statement);
    *instruction = matched->instruction;
    instruction->statement = statement;
    decoder->slots.count = 0;
    decoder->keeps_parts = semantics && semantics->takes_parts;
    if (statement->guarded)
        decode_guard(decoder, statement_guard(statement));
    if (semantics && statement_is(statement, OP_CALL)) {
        decode_call(decoder, statement);
        keep_slots(decoder);
    } else if (semantics && form) {
        decode_operands(decoder, map, form);
    } else if (semantics) {
        instruction->problem = " with these operands";
    }
    if (semantics && semantics->prepare && !instruction->problem)
        semantics->prepare(decoder->loader->arena, decoder->scope->body, instruction);
    if (instruction->problem)
        instruction->execute = execute_problem;
}

static const struct row *constant_row(struct code_loader *loader, const uint64_t *value) {
    const struct text key = {(const char *)value, sizeof *value};
    uint32_t *index = table_slot(loader->arena, &loader->constants, key);
    if (*index == NO_INDEX) {
        struct row *row = rows_new(loader->arena, 1, 1);
        row_fill(row, *value);
        *index = loader->constant_rows.count;
        VECTOR_PUSH(loader->arena, &loader->constant_rows, row);
    }
    return loader->constant_rows.items[*index];
}

/* Tells a handler, a load or a store where its operands are. A source that is absent is 0. */
static void bind_rows(struct code_loader *loader, struct instruction *instruction) {
    static const struct row_slot ABSENT = {0};
    for (uint32_t i = !instruction->result_count; i <= MAX_OPERATION_SOURCES; i++) {
        const struct row_slot *slot = i == 0 ? instruction->results
                                      : i <= instruction->source_count
                                          ? &instruction->sources[i - 1]
                                          : &ABSENT;
        /* An access writes a shape into the row of its address. So a constant address cannot have a
         * row in BANK_CONSTANTS, which the host's threads share. */
        const bool is_address = i == 1 && instruction->is_transfer;
        const bool is_constant = i > 0 && !is_address && slot->mask == 0;
        instruction->row_banks[i] = is_constant ? BANK_CONSTANTS : slot->bank;
        instruction->row_offsets[i] = is_constant ? (uintptr_t)constant_row(loader, &slot->addend)
                                                  : slot->row * sizeof(struct row);
        if (i ? !is_constant && !is_address && !slot->is_plain : slot->is_wider)
            instruction->staged |= (uint8_t)(1U << i);
    }
}

/* Control that runs off the end of a body returns. */
static struct instruction final_return(struct arena *arena, const struct function *function) {
    struct statement *brace = NEW(arena, struct statement);
    brace->kind = STATEMENT_LABEL; /* anything but an instruction, as it has no opcode */
    brace->span = (struct span){function->body_span.end - 1, function->body_span.end};
    return (struct instruction){.execute = execute_return, .statement = brace};
}

static void decode_signature(struct decoder *decoder, struct routine *routine) {
    const struct function *function = routine->function;
    const uint32_t count = function->result_count + function->parameter_count;
    struct passed *items = NEW_ARRAY(decoder->loader->arena, struct passed, count + 1);
    for (uint32_t i = 0; i < count; i++)
        items[i] = decode_formal(decoder, &function->body.symbols[i]);
    routine->signature = (struct call_layout){items, function->result_count, count};
}

static void rank_code(struct code_loader *loader, struct arena *scratch, const struct body *body,
                      const struct cfg *cfg, const struct code_map *map) {
    uint32_t *ranks = NEW_ARRAY(scratch, uint32_t, body->statement_count + 1);
    rank_statements(scratch, body, cfg, ranks);
    ranks[body->statement_count] = body->statement_count;
    for (uint32_t i = 0; i <= body->statement_count; i++)
        map->code[map->positions[i]].rank = loader->next_rank + ranks[i];
    loader->next_rank += body->statement_count + 1;
}

/* Collects the facts about the code that the checks need before it runs. */
static void survey(struct device_code *program, const struct instruction *at) {
    const struct statement *statement = at->statement;
    const bool has_result =
        statement_is(statement, OP_LD) ||
        (statement_is(statement, OP_ATOM) && !(at->modifiers & MOD_RESULT_UNUSED));
    program->has_strong_loads |= has_result && (at->modifiers & MOD_STRONG);
    program->polls_global |=
        has_result && (at->modifiers & MOD_STRONG) && at->space != SPACE_SHARED;
    program->has_proxy_reads |=
        statement_is(statement, OP_WGMMA) ||
        (statement_is(statement, OP_CP) && opcode_has(statement->opcode, ".bulk"));
    program->has_dynamic_stack |= statement_is(statement, OP_ALLOCA);
    program->has_noncoherent_loads |= (at->modifiers & MOD_NONCOHERENT) != 0;
}

/* Works out all that depends on more than one instruction. */
static void prepare_code(struct code_loader *loader, const struct body_places *scope,
                         const struct code_map *map) {
    struct routine *routine = scope->routine;
    struct arena *scratch = arena_child(loader->arena);
    const struct cfg cfg = cfg_build(scratch, scope->body);
    rank_code(loader, scratch, scope->body, &cfg, map);
    rows_cut_runs(scratch, routine, map->code);
    mention_vector mentions = rows_list_mentions(scratch, routine);
    if (routine->function->is_kernel)
        invariants_find(loader, scratch, routine, &cfg, &mentions);
    const uint32_t block_rows = rows_assign(scratch, routine, map->code, mentions);
    if (block_rows > loader->program->block_rows)
        loader->program->block_rows = block_rows;
    arena_free(scratch);

    struct instruction *end = map->code + routine->code_length + 1;
    for (struct instruction *at = map->code; at < end; at++) {
        survey(loader->program, at);
        /* The cache of regions has 256 entries. An instruction takes as many as recent_region in
         * together.c may use for it. */
        at->recent = (uint8_t)loader->next_recent;
        loader->next_recent += at->is_transfer ? 1 : at->handle || at->target_count ? 0 : 3;
        if (!at->problem && (at->handle || at->is_transfer))
            bind_rows(loader, at);
        loader->program->handler_set->choose_steps(at);
    }
    /* A bra or a __syncthreads has neither a step nor a handler, as the loop runs those itself. */
    end->first_step = end;
    for (struct instruction *at = end; at-- > map->code;)
        at->first_step = is_invariant(at) || (!at->steps[0] && !at->handle) ? at[1].first_step : at;
}

void decode_routine(struct code_loader *loader, const struct body_places *scope) {
    struct arena *arena = loader->arena;
    const struct body *body = scope->body;
    struct routine *routine = scope->routine;
    struct code_map map = {
        .positions = NEW_ARRAY(arena, uint32_t, body->statement_count + 1),
        .tables = NEW_ARRAY(arena, const struct instruction **, body->statement_count)};
    uint32_t count = 0;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        map.positions[i] = count;
        count += body->statements[i].kind == STATEMENT_INSTRUCTION;
    }
    map.positions[body->statement_count] = count;
    /* A return follows the last instruction, and a warp looks at the rank of what follows that. */
    routine->code = map.code = NEW_ARRAY(arena, struct instruction, count + 2);
    routine->code_length = count;
    routine->row_count = ROW_FRAME_ADDRESS + 1;

    struct decoder decoder = {
        .loader = loader,
        .scope = scope,
        .register_rows = NEW_ARRAY(arena, uint32_t, body->register_count + 1),
        .symbol_rows = NEW_ARRAY(arena, uint32_t, body->symbol_count + 1),
        .instruction = map.code,
    };
    decode_signature(&decoder, routine);
    for (uint32_t i = 0; i < body->statement_count; i++) {
        if (body->statements[i].kind != STATEMENT_INSTRUCTION)
            continue;
        decoder.instruction = &map.code[map.positions[i]];
        decode_instruction(&decoder, &map, &body->statements[i]);
        if (loader->variant.reached)
            decoder.instruction->reached = &loader->variant.reached[routine->function->index][i];
    }
    map.code[count] = final_return(arena, routine->function);
    prepare_code(loader, scope, &map);
}

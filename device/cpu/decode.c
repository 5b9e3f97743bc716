/* From a function's statements to instructions. One that cannot run is decoded as its problem,
 * which is reported only if a thread reaches it. */
#include "device/cpu/loader.h"

#include <string.h>

/* The instruction that each statement is, or is followed by. */
struct code_map {
    struct instruction *code;
    uint32_t *positions;
};

static const struct matched *match(struct loader *loader, const struct opcode *opcode) {
    uint32_t *index = table_slot(loader->arena, &loader->spellings, opcode->spelling);
    if (*index == NO_INDEX) {
        struct matched matched;
        matched.form = form_select(loader->arena, opcode, &matched.instruction);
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
    const struct instruction **targets =
        NEW_ARRAY(decoder->loader->arena, const struct instruction *, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct statement *label = labelled(body, &labels[i]);
        if (label)
            targets[i] = &map->code[map->positions[label - body->statements]];
        else
            decode_problem(decoder, &labels[i]);
    }
    if (count == 0)
        decode_problem(decoder, operand);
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
    decode_value(decoder, call.target, TYPE_U64);
}

static enum type letter_type(const struct opcode *opcode, char letter) {
    const bool is_signed = type_class(opcode->types[0]) == CLASS_SIGNED;
    switch (letter) {
    case 't':
        return opcode->types[0];
    case 's':
        return opcode->types[1];
    case 'w':
        if (type_size(opcode->types[0]) == 2)
            return is_signed ? TYPE_S32 : TYPE_U32;
        return TYPE_U64;
    case 'u':
        return TYPE_U32;
    case 'p':
        return TYPE_PRED;
    default:
        return TYPE_U64;
    }
}

static void decode_letter(struct decoder *decoder, const struct code_map *map, const char *letter,
                          const struct operand *operand) {
    const struct opcode *opcode = decoder->instruction->statement->opcode;
    if (letter[1] == '|' && operand->kind == OPERAND_PAIR) {
        decode_value(decoder, &operand_items(operand)[0], letter_type(opcode, *letter));
        decode_value(decoder, &operand_items(operand)[1], TYPE_PRED);
    } else if (*letter == 'v' || *letter == 'm') {
        decode_pieces(decoder, operand, opcode->types[0], opcode->vector_length, *letter == 'm');
    } else if (*letter == 'x' && operand->kind == OPERAND_VECTOR) {
        decode_pieces(decoder, operand, TYPE_B32, operand_count(operand), false);
    } else if (*letter == 'a' || *letter == 'g') {
        decode_address(decoder, operand, opcode->spaces[*letter == 'g']);
    } else if (*letter == 'j') {
        decode_targets(decoder, map, operand);
    } else {
        decode_value(decoder, operand, letter_type(opcode, *letter));
    }
}

/* The register of name[register] goes last, where it moves no other source. */
static void decode_index(struct decoder *decoder, const struct statement *statement) {
    const struct operand *address = statement_address(statement);
    if (!address || address->kind != OPERAND_ELEMENT)
        return;
    const struct location location = operand_location(decoder->scope->body, address);
    if (!location.index)
        return;
    if (statement_is(statement, OP_CP))
        decode_problem(decoder, address);
    decode_value(decoder, location.index, TYPE_S32);
    decoder->instruction->index_scale = location.scale;
}

static void decode_operands(struct decoder *decoder, const struct code_map *map,
                            const char *letters) {
    struct instruction *instruction = decoder->instruction;
    const struct statement *statement = instruction->statement;
    uint32_t used = 0;
    bool optional = false;
    if (statement_is(statement, OP_RED))
        letters = strchr(letters, '=');
    for (; *letters; letters++) {
        if (*letters == '=') {
            instruction->result_count = decoder->slot_count;
        } else if (*letters == '?') {
            optional = true;
        } else if (*letters == 'c') {
            decode_call(decoder, statement);
            return;
        } else if (*letters != '|' && used < statement->operand_count) {
            decode_letter(decoder, map, letters, &statement->operands[used++]);
        } else if (*letters != '|' && !optional) {
            instruction->problem = " with so few operands";
        }
    }
    if (used < statement->operand_count)
        decode_problem(decoder, &statement->operands[used]);
    decode_index(decoder, statement);
}

static bool results_are_writable(const struct decoder *decoder) {
    for (uint32_t i = 0; i < decoder->instruction->result_count; i++) {
        const struct slot *slot = &decoder->slots[i];
        if (slot->in_frame ? slot->row == ROW_FRAME_ADDRESS : slot->row != ROW_SINK)
            return false;
    }
    return true;
}

static void decode_instruction(struct decoder *decoder, const struct code_map *map,
                               const struct statement *statement) {
    struct instruction *instruction = decoder->instruction;
    const struct matched *matched = match(decoder->loader, statement->opcode);
    *instruction = matched->instruction;
    instruction->statement = statement;
    if (statement->guarded) {
        decoder->slot_count = 0;
        decode_value(decoder, statement_guard(statement), TYPE_PRED);
        instruction->guard = decoder->slots[0];
        instruction->guarded = decoder->slot_count == 1 && instruction->guard.mask == 1;
    }
    decoder->slot_count = 0;
    if (matched->form)
        decode_operands(decoder, map, matched->form->operands);
    if (!instruction->problem && !results_are_writable(decoder))
        instruction->problem = " with a result that is not a register";
    if (!instruction->problem && instruction->guarded != statement->guarded)
        decode_problem(decoder, statement_guard(statement));
    if (instruction->problem) {
        instruction->execute = execute_problem;
        return;
    }
    instruction->results = arena_copy(decoder->loader->arena, decoder->slots, decoder->slot_count,
                                      sizeof(struct slot));
    instruction->sources = instruction->results + instruction->result_count;
    instruction->source_count = decoder->slot_count - instruction->result_count;
}

/* Control that runs off the end of a body returns. */
static struct instruction final_return(struct arena *arena, const struct function *function) {
    struct statement *brace = NEW(arena, struct statement);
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

static void rank_code(struct loader *loader, const struct body *body, const struct code_map *map) {
    struct arena *scratch = arena_child(loader->arena);
    uint32_t *ranks = NEW_ARRAY(scratch, uint32_t, body->statement_count + 1);
    rank_statements(scratch, body, ranks);
    ranks[body->statement_count] = body->statement_count;
    for (uint32_t i = 0; i <= body->statement_count; i++)
        map->code[map->positions[i]].rank = loader->next_rank + ranks[i];
    loader->next_rank += body->statement_count + 1;
    arena_free(scratch);
}

void decode_routine(struct loader *loader, const struct scope *scope) {
    struct arena *arena = loader->arena;
    const struct body *body = scope->body;
    struct routine *routine = scope->routine;
    struct code_map map = {.positions = NEW_ARRAY(arena, uint32_t, body->statement_count + 1)};
    uint32_t count = 0;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        map.positions[i] = count;
        count += body->statements[i].kind == STATEMENT_INSTRUCTION;
    }
    map.positions[body->statement_count] = count;
    routine->code = map.code = NEW_ARRAY(arena, struct instruction, count + 1);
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
    }
    map.code[count] = final_return(arena, routine->function);
    rank_code(loader, body, &map);
}

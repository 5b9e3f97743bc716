/* From the IR's operands to slots. */
#include "device/cpu/loader.h"

#include <string.h>

static const struct body *body_of(const struct decoder *decoder) {
    return decoder->scope->body;
}

void decode_problem(struct decoder *decoder, const struct operand *operand) {
    const struct module *module = decoder->loader->module;
    const struct operand *base = operand_location(body_of(decoder), operand).base;
    const struct symbol *symbol = operand_symbol(body_of(decoder), base);
    if (symbol && symbol->kind == SYMBOL_UNDECLARED)
        report_error(decoder->loader->job, place_in(module, operand_span(base)), "undeclared",
                     "'%.*s' is not declared", TEXT_ARGS(symbol->name));
    if (!decoder->instruction->problem)
        decoder->instruction->problem =
            text_format(decoder->loader->arena, " with the operand '%.*s'",
                        TEXT_ARGS(module_text(module, operand_span(operand))));
}

static void push(struct decoder *decoder, struct row_slot slot) {
    VECTOR_PUSH(decoder->loader->arena, &decoder->slots, slot);
}

static struct row_slot row_slot(uint32_t row, enum bank bank, enum type type) {
    const uint32_t bits = type == TYPE_PRED ? 1 : 8 * type_size(type);
    const uint64_t sign = type_class(type) == CLASS_SIGNED ? top_bit(bits) : 0;
    /* Handlers read narrow integers as 32 bits, but cut predicates and floats for themselves. */
    const bool is_plain = bits >= 32 || type == TYPE_PRED || type_class(type) == CLASS_FLOAT;
    return (struct row_slot){low_bits(bits), sign, -sign, row, (uint8_t)bank, .is_plain = is_plain};
}

static struct row_slot constant_slot(uint64_t value, enum type type) {
    const struct row_slot typed = row_slot(ROW_ZERO, BANK_BLOCK, type);
    return (struct row_slot){.addend = slot_apply(&typed, value), ROW_ZERO, BANK_BLOCK};
}

/* ---- Registers ---- */

static uint32_t rows_of(const struct variable *variable) {
    return variable->vector_length * (variable->type == TYPE_B128 ? 2 : 1);
}

static uint32_t claim_rows(struct decoder *decoder, uint32_t *first, const struct symbol *symbol) {
    if (!*first) {
        *first = decoder->scope->routine->row_count;
        decoder->scope->routine->row_count += rows_of(symbol->variable);
    }
    return *first;
}

static uint32_t first_row(struct decoder *decoder, const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(body_of(decoder), operand);
    return claim_rows(decoder,
                      symbol->variable->range
                          ? &decoder->register_rows[operand->value]
                          : &decoder->symbol_rows[symbol - body_of(decoder)->symbols],
                      symbol);
}

/* What a register operand is declared as, or NULL. */
static const struct variable *register_of(const struct decoder *decoder,
                                          const struct operand *operand) {
    if (operand->kind != OPERAND_REGISTER)
        return NULL;
    const struct symbol *symbol = operand_symbol(body_of(decoder), operand);
    return symbol_space(symbol) == SPACE_REG ? symbol->variable : NULL;
}

/* 0 for .x or .r, and so on; NO_INDEX for any other suffix. */
static uint32_t component_of(const struct decoder *decoder, const struct operand *operand) {
    static const char LETTERS[] = "xyzwrgba";
    const struct text suffix = operand_suffix(body_of(decoder), operand);
    const char *letter = suffix.size == 2 ? strchr(LETTERS, suffix.data[1]) : NULL;
    return letter ? (uint32_t)(letter - LETTERS) % 4 : NO_INDEX;
}

static struct row_slot register_slot(uint32_t row, const struct variable *variable,
                                     enum type type) {
    struct row_slot slot = row_slot(row, BANK_FRAME, type);
    slot.is_long = type_size(variable->type) == 8;
    slot.is_wider = type_size(variable->type) > type_size(type);
    return slot;
}

static bool decode_register(struct decoder *decoder, const struct operand *operand,
                            enum type type) {
    const struct variable *variable = register_of(decoder, operand);
    if (!variable)
        return false;
    const bool is_part = decoder->keeps_parts && variable->vector_length == 1;
    const bool selects = (operand->flags & OPERAND_SUFFIX) && !is_part;
    const uint32_t component = selects ? component_of(decoder, operand) : 0;
    if (component >= variable->vector_length || selects != (rows_of(variable) > 1))
        return false;
    /* ptxas stores the f32 nearest to such a register's integer, where the ISA says to cut it. */
    if (type == TYPE_F32 && type_size(variable->type) == 8 &&
        (variable->type != TYPE_B64 || statement_is(decoder->instruction->statement, OP_ST)))
        return false;
    /* A register may be wider than the type, never narrower. */
    const bool is_narrower = type_size(variable->type) < type_size(type);
    const enum type held = variable->type == TYPE_PRED || is_narrower ? variable->type : type;
    struct row_slot slot = register_slot(first_row(decoder, operand) + component, variable, held);
    slot.flip ^= (operand->flags & OPERAND_NOT) != 0;
    slot.is_plain &= held == type && !(operand->flags & OPERAND_NOT);
    push(decoder, slot);
    return true;
}

/* ---- Special registers ---- */

static bool decode_special(struct decoder *decoder, const struct operand *operand, uint32_t axis,
                           enum type type) {
    struct row_slot slot = row_slot(ROW_ZERO, BANK_BLOCK, type);
    if (!special_decode(decoder, operand, axis, &slot))
        return false;
    push(decoder, slot);
    return true;
}

/* ---- Names of variables and functions ---- */

static struct row_slot symbol_slot(struct decoder *decoder, const struct body_places *scope,
                                   const struct symbol *symbol, struct span use) {
    const uint64_t address = loader_address(decoder->loader, scope, symbol, use);
    struct row_slot slot = {UINT64_MAX, 0, address, ROW_FRAME_ADDRESS, .bank = BANK_FRAME};
    if (symbol_space(symbol) == SPACE_SHARED && decoder->loader->variant.is_clustered)
        special_place(decoder->loader, (struct special_use){SPECIAL_NONE, 0}, &slot);
    else if (!variable_is_in_frame(scope, symbol))
        return constant_slot(address, TYPE_U64);
    return slot;
}

static bool has_address(const struct body_places *scope, const struct symbol *symbol) {
    if (symbol->kind != SYMBOL_VARIABLE)
        return symbol->kind == SYMBOL_FUNCTION;
    const enum space space = symbol->variable->space;
    return type_class(symbol->variable->type) != CLASS_OPAQUE && space != SPACE_TEX &&
           space != SPACE_REG && symbol->variable->range == 0 &&
           (scope->routine || (space != SPACE_LOCAL && space != SPACE_PARAM));
}

static bool decode_symbol(struct decoder *decoder, const struct operand *operand, bool generic) {
    const struct body_places *scope =
        operand->kind == OPERAND_MODULE_SYMBOL ? &decoder->loader->top : decoder->scope;
    const struct symbol *symbol = operand_symbol(body_of(decoder), operand);
    if (!has_address(scope, symbol))
        return false;
    struct row_slot slot = symbol_slot(decoder, scope, symbol, operand_span(operand));
    if (generic && symbol->kind == SYMBOL_VARIABLE)
        slot.addend +=
            space_window(slot.bank == BANK_FRAME ? SPACE_LOCAL : symbol->variable->space);
    push(decoder, slot);
    return true;
}

/* ---- Operands ---- */

static bool decode_simple(struct decoder *decoder, const struct operand *operand, enum type type,
                          bool generic) {
    if (operand_is_constant(operand)) {
        const uint64_t bits = operand_constant(body_of(decoder), operand);
        push(decoder, constant_slot(scalar_literal_bits(operand->kind, bits, type), type));
        return true;
    }
    if ((operand->flags & OPERAND_MINUS) && !decoder->keeps_parts)
        return false;
    switch (operand->kind) {
    case OPERAND_REGISTER:
        return decode_register(decoder, operand, type);
    case OPERAND_SPECIAL:
        return decode_special(decoder, operand, component_of(decoder, operand), type);
    case OPERAND_MODULE_SYMBOL:
    case OPERAND_LOCAL_SYMBOL:
        /* ptxas lets a function's name pass for a predicate, but its address is not 0 or 1. */
        return type != TYPE_PRED && decode_symbol(decoder, operand, generic);
    case OPERAND_SINK:
        push(decoder, row_slot(ROW_SINK, BANK_BLOCK, type));
        return true;
    default:
        return false;
    }
}

static bool decode_located(struct decoder *decoder, struct location location, enum type type,
                           bool generic) {
    /* ptxas lets %p+4 pass for a predicate, but the sum is not 0 or 1. */
    if ((type == TYPE_PRED && location.offset) ||
        !decode_simple(decoder, location.base, type, generic))
        return false;
    decoder->slots.items[decoder->slots.count - 1].addend += (uint64_t)location.offset;
    decoder->slots.items[decoder->slots.count - 1].is_plain &= location.offset == 0;
    return true;
}

void decode_value(struct decoder *decoder, const struct operand *operand, enum type type) {
    const struct location location = operand_location(body_of(decoder), operand);
    if (operand->kind == OPERAND_ADDRESS || location.index ||
        !decode_located(decoder, location, type, false))
        decode_problem(decoder, operand);
}

void decode_address(struct decoder *decoder, const struct operand *operand, enum space space) {
    const struct location location = operand_location(body_of(decoder), operand);
    const struct variable *base = register_of(decoder, location.base);
    const bool is_narrow = base && type_size(base->type) < 8;
    if (!decode_located(decoder, location, is_narrow ? TYPE_U32 : TYPE_U64, space == SPACE_GENERIC))
        decode_problem(decoder, operand);
    else
        decoder->slots.items[decoder->slots.count - 1].wraps = is_narrow;
}

/* The type of a part of a value that is `size` bytes long. */
static enum type piece_type(enum type whole, uint32_t size) {
    static const enum type BY_SIZE[] = {
        [1] = TYPE_B8, [2] = TYPE_B16, [4] = TYPE_B32, [8] = TYPE_B64};
    if (size >= COUNT_OF(BY_SIZE))
        return TYPE_NONE;
    return size == type_size(whole) ? whole : BY_SIZE[size];
}

static uint32_t count_pieces(const struct decoder *decoder, const struct operand *operand,
                             uint32_t vector_length) {
    const struct variable *variable = register_of(decoder, operand);
    if (operand->kind == OPERAND_VECTOR)
        return operand_count(operand);
    if (operand->flags & OPERAND_SUFFIX)
        return 1;
    if (operand->kind == OPERAND_SPECIAL || operand->kind == OPERAND_SINK)
        return vector_length;
    return variable ? rows_of(variable) : 1;
}

void decode_pieces(struct decoder *decoder, const struct operand *operand, enum type type,
                   uint32_t vector_length, bool any_split) {
    const uint32_t size = type_size(type) * vector_length;
    const uint32_t natural = vector_length * (type == TYPE_B128 ? 2 : 1);
    const uint32_t count = count_pieces(decoder, operand, natural);
    const enum type piece = count && size % count == 0 ? piece_type(type, size / count) : TYPE_NONE;
    if (piece == TYPE_NONE || (count != natural && !any_split)) {
        decode_problem(decoder, operand);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (operand->kind == OPERAND_VECTOR)
            decode_value(decoder, &operand_items(operand)[i], piece);
        else if (count == 1 || operand->kind == OPERAND_SINK)
            decode_value(decoder, operand, piece);
        else if (operand->kind == OPERAND_REGISTER)
            push(decoder, register_slot(first_row(decoder, operand) + i,
                                        register_of(decoder, operand), piece));
        else if (!decode_special(decoder, operand, i, piece))
            decode_problem(decoder, operand);
    }
}

/* ---- Calls ---- */

static struct passed take_passed(struct decoder *decoder, bool in_memory, uint64_t size) {
    const uint32_t count = decoder->slots.count;
    decoder->slots.count = 0;
    const struct row_slot *slots =
        arena_copy(decoder->loader->arena, decoder->slots.items, count, sizeof *slots);
    const bool is_on_stack = in_memory && count && slots->bank == BANK_FRAME;
    const struct region *variable =
        is_on_stack ? area_nearest(&decoder->scope->routine->locals, slots->addend) : NULL;
    return (struct passed){slots, in_memory ? 0 : count, count ? size : 0,
                           variable ? variable->offset : 0};
}

struct passed decode_formal(struct decoder *decoder, const struct symbol *symbol) {
    const struct variable *variable = symbol->variable;
    if (symbol_space(symbol) != SPACE_REG) {
        push(decoder, symbol_slot(decoder, decoder->scope, symbol, symbol->span));
        return take_passed(decoder, true, variable->size);
    }
    const enum type type = variable->type == TYPE_B128 ? TYPE_B64 : variable->type;
    const uint32_t row =
        claim_rows(decoder, &decoder->symbol_rows[symbol - body_of(decoder)->symbols], symbol);
    for (uint32_t i = 0; i < rows_of(variable); i++)
        push(decoder, row_slot(row + i, BANK_FRAME, type));
    return take_passed(decoder, false, (uint64_t)decoder->slots.count * type_size(type));
}

struct passed decode_actual(struct decoder *decoder, const struct operand *operand,
                            enum type type) {
    const struct symbol *symbol = operand_symbol(body_of(decoder), operand);
    const struct variable *variable = register_of(decoder, operand);
    if (symbol_space(symbol) == SPACE_PARAM) {
        decode_value(decoder, operand, TYPE_U64);
        return take_passed(decoder, true, symbol->variable->size);
    }
    const uint32_t length =
        variable && !(operand->flags & OPERAND_SUFFIX) ? variable->vector_length : 1;
    type = variable ? variable->type : type;
    decode_pieces(decoder, operand, type, length, false);
    return take_passed(decoder, false, (uint64_t)length * type_size(type));
}

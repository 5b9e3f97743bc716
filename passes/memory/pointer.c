/* --pointer: loads of a pointer that device code only reads become an immediate. The variable
 * stays, so a load that cannot be replaced is still right for as long as the host sets it. */
#include "analysis/accesses.h"
#include "analysis/frames.h"
#include "analysis/variable_addresses.h"
#include "parser/load.h"
#include "passes/memory/bindings.h"

#include <inttypes.h>

struct folder {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    struct bindings slots;
    uint32_t slot_size;
    const char *scratch; /* a register, for taking a late address apart */
    bool scratch_used;
    const struct body *body; /* of the function that is being folded */
    struct variable_addresses addresses;
};

/* ---- Slots ---- */

static void check_slot(const struct folder *folder, const struct binding *slot) {
    struct job *job = folder->job;
    const struct option *option = slot->option;
    const struct symbol *symbol = &folder->module->top.symbols[slot->symbol];
    const struct variable *variable = symbol->variable;
    const struct place place = place_in(folder->module, symbol->span);
    const enum type_class class = type_class(variable->type);
    if (variable->space != SPACE_GLOBAL && variable->space != SPACE_CONST) {
        report_error(job, place, "pointer", "'%s' is %s, so the host cannot set it", option->name,
                     space_name(variable->space));
        report_note(job, NOWHERE, "--pointer takes a .global or .const variable");
    } else if (class == CLASS_FLOAT || class == CLASS_OPAQUE) {
        report_error(job, place, "pointer", "'%s' holds %s, not a pointer", option->name,
                     type_name(variable->type));
        report_note(job, NOWHERE, "to give the variable itself an address, use --address");
    } else if (!variable_is_unsized(variable) &&
               (variable->size < folder->slot_size ||
                option->offset > variable->size - folder->slot_size)) {
        report_error(job, place, "pointer",
                     "'%s' has %" PRIu64 " bytes, so no pointer lies at offset %" PRIu64,
                     option->name, variable->size, option->offset);
        report_note(job, NOWHERE, "a pointer takes %" PRIu32 " bytes", folder->slot_size);
    } else if (option->offset % folder->slot_size != 0) {
        report_error(job, place, "pointer",
                     "offset %" PRIu64 " in '%s' is misaligned for a pointer", option->offset,
                     option->name);
        report_note(job, NOWHERE, "the offset counts bytes, and is a multiple of %" PRIu32,
                    folder->slot_size);
    }
}

/* The first slot that overlaps `size` bytes at `offset` of a variable, or NULL. */
static const struct binding *slot_overlapping(const struct folder *folder, uint32_t symbol,
                                              uint64_t offset, uint64_t size) {
    const struct binding *slots = folder->slots.items;
    const uint64_t start = offset - offset % folder->slot_size;
    uint32_t low = folder->slots.first_of[symbol];
    for (uint32_t high = folder->slots.count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (slots[middle].symbol == symbol && slots[middle].option->offset < start)
            low = middle + 1;
        else
            high = middle;
    }
    const bool found = low < folder->slots.count && slots[low].symbol == symbol &&
                       slots[low].option->offset < offset + size;
    return found ? &slots[low] : NULL;
}

/* Whether an access cannot touch any slot. */
static bool misses_slots(const struct folder *folder, const struct statement *statement,
                         struct variable_address address) {
    const struct opcode *opcode = statement->opcode;
    return access_is_sized(opcode) && opcode->types[0] != TYPE_NONE &&
           address.certainty == POINTS_EXACTLY &&
           slot_overlapping(folder, address.symbol, address.offset, access_size(opcode)) == NULL;
}

/* ---- Diagnostics ---- */

static void refuse(const struct folder *folder, struct span span, uint32_t symbol, bool escapes) {
    const struct text name = folder->module->top.symbols[symbol].name;
    report_error(folder->job, place_in(folder->module, span), "pointer",
                 escapes ? "the address of '%.*s' escapes here, so it may not stay constant"
                         : "device code may write '%.*s' here, so it is not constant",
                 TEXT_ARGS(name));
    report_note(folder->job, NOWHERE,
                "--pointer needs a variable that kernels only load; leave '%.*s' out",
                TEXT_ARGS(name));
}

static void keep_load(const struct folder *folder, const struct statement *load,
                      struct variable_address address, const char *reason) {
    const struct text name = folder->module->top.symbols[address.symbol].name;
    const bool several = address.certainty == POINTS_SEVERAL;
    report_warning(folder->job, place_in(folder->module, load->span), "pointer-kept",
                   "this still reads '%.*s'%s from memory, because %s", TEXT_ARGS(name),
                   several ? " or another variable of --pointer" : "", reason);
    report_note(folder->job, NOWHERE,
                "the host must go on setting '%.*s'%s, after every load of the module",
                TEXT_ARGS(name), several ? " and the others" : "");
}

/* ---- Loads ---- */

/* The size in bits of a register that a move of an integer can fill, taking `type`'s if it is not
 * declared; 0 for any other operand. */
static uint32_t register_bits(const struct body *body, const struct operand *operand,
                              enum type type) {
    const struct symbol *symbol = operand_symbol(body, operand);
    if (operand->kind != OPERAND_REGISTER || operand->flags != 0)
        return 0;
    if (symbol->kind != SYMBOL_VARIABLE)
        return 8 * type_size(type);
    const struct variable *declared = symbol->variable;
    const bool usable = declared->vector_length == 1 && type_size(declared->type) <= 8 &&
                        (type_class(declared->type) != CLASS_FLOAT || declared->type == TYPE_F64);
    return usable ? 8 * type_size(declared->type) : 0;
}

/* Appends the instructions that give `target` what a load of `type` finds `skip` bytes into a
 * slot. Each ends with '\n'. */
static void write_move(struct folder *folder, struct builder *out, const char *guard,
                       const struct operand *target, enum type type, const struct binding *slot,
                       uint32_t skip) {
    const struct text name = module_text(folder->module, operand_span(target));
    const uint32_t bits = register_bits(folder->body, target, type);
    const uint32_t loaded = 8 * type_size(type);
    const bool is_signed = type_class(type) == CLASS_SIGNED;
    if (slot->placeholder == NULL) {
        const uint64_t mask = UINT64_MAX >> (64 - loaded);
        uint64_t value = (slot->option->numbers[0] >> (8 * skip)) & mask;
        if (is_signed && bits > loaded && value >> (loaded - 1) != 0)
            value |= ~mask & (UINT64_MAX >> (64 - bits));
        builder_printf(out, "%smov.b%" PRIu32 " %.*s, 0x%" PRIx64 ";\n", guard, bits,
                       TEXT_ARGS(name), value);
    } else if (loaded == 64) {
        builder_printf(out, "%smov.b64 %.*s, %s;\n", guard, TEXT_ARGS(name), slot->placeholder);
    } else {
        const char *scratch = folder->scratch;
        const char sign = is_signed ? 's' : 'u';
        folder->scratch_used = true;
        builder_printf(out, "mov.b64 %s, %s;\nshr.u64 %s, %s, %" PRIu32 ";\n", scratch,
                       slot->placeholder, scratch, scratch, 8 * skip);
        builder_printf(out, "%scvt.%c%" PRIu32 ".%c%" PRIu32 " %.*s, %s;\n", guard, sign, bits,
                       sign, loaded, TEXT_ARGS(name), scratch);
    }
}

/* A vector load that also reads other data stays, and the moves follow it. */
static void fold_load(struct folder *folder, const struct statement *load,
                      struct variable_address address) {
    const struct body *body = folder->body;
    const enum type type = load->opcode->types[0];
    const uint32_t size = type_size(type);
    const struct lanes lanes = lanes_of(load->operands);
    const struct operand *targets = lanes.items;
    struct builder moves = {.arena = folder->job->arena};
    bool needed = false;
    bool unfit = size == 0 || lanes.count != load->opcode->vector_length;
    for (uint32_t i = 0; i < lanes.count && !unfit; i++) {
        const uint64_t offset = address.offset + (uint64_t)i * size;
        const struct binding *slot = slot_overlapping(folder, address.symbol, offset, size);
        if (slot == NULL || targets[i].kind == OPERAND_SINK) {
            needed |= targets[i].kind != OPERAND_SINK;
            continue;
        }
        const uint32_t bits = register_bits(body, &targets[i], type);
        unfit = size > folder->slot_size || offset % size != 0 || bits < 8 * size || bits < 16;
        if (!unfit) {
            write_move(folder, &moves, statement_guard_text(moves.arena, body, load), &targets[i],
                       type, slot, (uint32_t)(offset - slot->option->offset));
            pass_explain(folder->job, folder->module, load->span,
                         "no kernel writes the pointer, so this load becomes a move: %s",
                         slot->option->text);
        }
    }
    const struct text text = {moves.data, moves.size > 0 ? moves.size - 1 : 0};
    if (unfit)
        keep_load(folder, load, address, "no move can fill its destination");
    else if (text.size > 0 && needed)
        edit_insert_after(folder->editor, load, "%.*s", TEXT_ARGS(text));
    else if (text.size > 0)
        edit_replace(folder->editor, load->span, "%.*s", TEXT_ARGS(text));
}

static void visit_access(struct folder *folder, const struct statement *statement,
                         const struct operand *operand, struct variable_address address) {
    const struct opcode *opcode = statement->opcode;
    const bool copies_from = opcode->mnemonic == OP_CP && operand != statement_address(statement);
    const bool loads = opcode->mnemonic == OP_LD || opcode->mnemonic == OP_LDU;
    const bool touches_memory = (opcode->effects & (EFFECT_LOADS | EFFECT_STORES)) != 0;
    if (!touches_memory || misses_slots(folder, statement, address))
        return;
    if ((opcode->effects & EFFECT_STORES) != 0 && !copies_from)
        refuse(folder, statement->span, address.symbol, false);
    else if (!loads)
        keep_load(folder, statement, address, "it is not a plain load");
    else if (address.certainty != POINTS_EXACTLY)
        keep_load(folder, statement, address, "its address is known only at run time");
    else if (opcode_has_any(opcode, SET_STRONG))
        keep_load(folder, statement, address, "it expects the value to change");
    else
        fold_load(folder, statement, address);
}

/* ---- The module ---- */

/* Any address of our variables among an operand and its items. */
static struct variable_address address_within(const struct folder *folder,
                                              const struct operand *operand) {
    struct variable_address address = variable_address_of(&folder->addresses, operand);
    const uint32_t count = operand_is_compound(operand) ? operand_count(operand) : 0;
    for (uint32_t i = 0; i < count && address.certainty == POINTS_ELSEWHERE; i++) {
        address = variable_address_of(&folder->addresses, &operand_items(operand)[i]);
        if (address.certainty == POINTS_EXACTLY)
            address.certainty = POINTS_PERHAPS;
    }
    return address;
}

static void visit_instruction(struct folder *folder, const struct statement *statement) {
    for (uint32_t i = 0; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        const struct variable_address address = address_within(folder, operand);
        if (address.certainty == POINTS_ELSEWHERE)
            continue;
        if (operand_is_address(operand))
            visit_access(folder, statement, operand, address);
        else
            refuse(folder, statement->span, address.symbol, true);
    }
}

static void visit_results(const struct folder *folder, const struct function *function) {
    for (uint32_t i = 0; i < function->result_count; i++) {
        const uint32_t value = folder->addresses.offsets.values->returned[i];
        if (value != NO_INDEX &&
            variable_address_in(&folder->addresses, value).certainty != POINTS_ELSEWHERE)
            refuse(folder, function->body.symbols[i].span,
                   variable_address_in(&folder->addresses, value).symbol, true);
    }
}

static void visit_initializers(const struct folder *folder, const struct body *body) {
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        const struct binding *slot =
            binding_of_symbol(&folder->slots, reference_in_module(body, reference));
        if (slot != NULL && reference->kind == REFERENCE_INITIALIZER)
            refuse(folder, reference->span, slot->symbol, true);
    }
}

static bool names_a_slot(const struct folder *folder, const struct body *body) {
    for (uint32_t i = 0; i < body->module_use_count; i++)
        if (binding_of_operand(&folder->slots, &body->operands[body->module_uses[i]]))
            return true;
    return false;
}

static void visit_function(struct folder *folder, struct parser *parser,
                           const struct function *function) {
    struct arena *scratch = arena_child(folder->job->arena);
    function = function_load(parser, scratch, function);
    const struct body *body = folder->body = &function->body;
    folder->addresses = variable_addresses_build(scratch, function, folder->slots.first_of);
    folder->scratch_used = false;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind == STATEMENT_INSTRUCTION && !instruction_only_computes(statement))
            visit_instruction(folder, statement);
    }
    visit_results(folder, function);
    if (folder->scratch_used)
        edit_insert_at_top(folder->editor, function, ".reg .b64 %s;", folder->scratch);
    arena_free(scratch);
}

void pass_pointer(struct job *job, const struct module *module, struct editor *editor) {
    struct folder folder = {.job = job,
                            .module = module,
                            .editor = editor,
                            .slots = bindings_collect(job, module, OPTION_POINTER),
                            .slot_size = module->header.address_size / 8};
    for (uint32_t i = 0; i < folder.slots.count; i++) {
        struct binding *slot = &folder.slots.items[i];
        check_slot(&folder, slot);
        if (slot->option->late) {
            /* Nothing is known about what the pointer points to. */
            binding_define_placeholder(job, module, editor, slot, OPTION_POINTER, 1);
            folder.scratch = folder.scratch ? folder.scratch : edit_fresh_name(editor, "%pointer");
        }
    }
    if (job_failed(job))
        return;
    visit_initializers(&folder, &module->top);
    struct parser *parser = parser_for_bodies(job->arena, module);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        visit_initializers(&folder, &function->body);
        if (names_a_slot(&folder, &function->body))
            visit_function(&folder, parser, function);
    }
}

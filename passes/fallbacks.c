/* The original instruction stays, and a branch leads round it. */
#include "passes/accesses.h"

#include <inttypes.h>

#define ORIGINAL_LABEL "$original"

struct fallback {
    struct arena *arena;
    struct editor *editor;
    const struct body *body;
    const struct statement *statement;
    struct builder code;
    const char *test, *address; /* a predicate to use at will, and the generic address */
    const char *original, *done;
};

static const char *operand_text(const struct fallback *fallback, const struct operand *operand) {
    return text_copy(fallback->arena, module_text(fallback->body->module, operand_span(operand)));
}

static const char *new_register(struct fallback *fallback, const char *type, const char *wanted) {
    const char *name = edit_fresh_name(fallback->editor, wanted);
    builder_printf(&fallback->code, ".reg %s %s;\n", type, name);
    return name;
}

/* A new register that holds what the brackets say, and has the size of the one in them. */
static const char *take_address(struct fallback *fallback, const struct operand *address,
                                const char *wanted, uint32_t *bits) {
    const struct location location = operand_location(fallback->body, address);
    const struct symbol *symbol = operand_symbol(fallback->body, location.base);
    *bits = location.base->kind == OPERAND_REGISTER && symbol->kind == SYMBOL_VARIABLE
                ? type_bits(symbol->variable->type)
                : fallback->body->module->header.address_size;
    const char *name = new_register(fallback, *bits == 64 ? ".b64" : ".b32", wanted);
    builder_printf(&fallback->code, "mov.u%u %s, %s;\n", *bits, name,
                   operand_text(fallback, location.base));
    if (location.offset)
        builder_printf(&fallback->code, "add.s%u %s, %s, %" PRId64 ";\n", *bits, name, name,
                       location.offset);
    return name;
}

static uint32_t begin(struct fallback *fallback, const struct operand *address, const char *space) {
    const struct operand *guard = statement_guard(fallback->statement);
    uint32_t bits;
    fallback->code.arena = fallback->arena;
    fallback->original = edit_fresh_name(fallback->editor, ORIGINAL_LABEL);
    fallback->done = edit_fresh_name(fallback->editor, "$done");
    builder_puts(&fallback->code, "{\n");
    if (guard)
        builder_printf(&fallback->code, "@%s%.*s bra %s;\n", guard->flags & OPERAND_NOT ? "" : "!",
                       TEXT_ARGS(module_text(fallback->body->module,
                                             operand_name_span(fallback->body, guard))),
                       fallback->done);
    fallback->test = new_register(fallback, ".pred", "%test");
    fallback->address = take_address(fallback, address, "%address", &bits);
    builder_printf(&fallback->code, "isspacep%s %s, %s;\n@!%s bra %s;\n", space, fallback->test,
                   fallback->address, fallback->test, fallback->original);
    return bits;
}

static void finish(struct fallback *fallback) {
    edit_insert_before(fallback->editor, fallback->statement,
                       "%sbra %s;\n%s:", builder_text(&fallback->code).data, fallback->done,
                       fallback->original);
    edit_insert_after(fallback->editor, fallback->statement, "%s:\n}", fallback->done);
}

bool follows_fallback(const struct body *body, const struct statement *statement) {
    return statement > body->statements && statement[-1].kind == STATEMENT_LABEL &&
           text_starts_with(body->symbols[statement[-1].symbol].name, ORIGINAL_LABEL);
}

static bool has_plain_addresses(const struct statement *statement) {
    for (struct access access = {.statement = statement}; access_next(&access);)
        if (access.address->kind != OPERAND_ADDRESS)
            return false;
    return statement->opcode->form_count > 0;
}

bool copy_has_fallback(const struct access *source) {
    const struct statement *copy = source->statement;
    const uint32_t count = copy->operand_count - opcode_has(copy->opcode, ".L2::cache_hint");
    return statement_is(copy, OP_CP) && copy->opcode->spaces[0] == SPACE_SHARED &&
           source->address == &copy->operands[1] && has_plain_addresses(copy) &&
           operand_items(source->address)->kind == OPERAND_REGISTER && (count == 3 || count == 4);
}

/* Byte by byte and at once, which is one of the things that an asynchronous copy may do. */
void edit_copy_fallback(struct arena *arena, struct editor *editor, const struct body *body,
                        const struct statement *copy) {
    struct fallback fallback = {.arena = arena, .editor = editor, .body = body, .statement = copy};
    struct builder *code = &fallback.code;
    const bool is_bulk = opcode_has(copy->opcode, ".bulk");
    const char *shared =
        opcode_has(copy->opcode, ".shared::cluster") ? ".shared::cluster" : ".shared";
    const uint32_t from_bits = begin(&fallback, &copy->operands[1], ".shared");
    uint32_t to_bits;
    const char *to = take_address(&fallback, &copy->operands[0], "%to", &to_bits);
    const char *count = new_register(&fallback, ".b32", "%count");
    const char *byte = new_register(&fallback, ".b32", "%byte");
    const char *loop = edit_fresh_name(editor, "$copy"), *test = fallback.test;
    const char *size = operand_text(&fallback, &copy->operands[2]);
    builder_printf(code, "mov.u32 %s, 0;\n%s:\nmov.u32 %s, 0;\n", count, loop, byte);

    /* A fourth operand says how many bytes to read, or to read none; the rest are zeros. */
    const struct operand *limit =
        !is_bulk && copy->operand_count - opcode_has(copy->opcode, ".L2::cache_hint") == 4
            ? &copy->operands[3]
            : &copy->operands[2];
    const struct symbol *symbol = operand_symbol(body, limit);
    if (symbol && symbol->kind == SYMBOL_VARIABLE && symbol->variable->type == TYPE_PRED)
        builder_printf(code, "not.pred %s, %s;\n", test, operand_text(&fallback, limit));
    else
        builder_printf(code, "setp.lt.u32 %s, %s, %s;\n", test, count,
                       operand_text(&fallback, limit));
    builder_printf(code, "@%s ld.u8 %s, [%s];\nsetp.lt.u32 %s, %s, %s;\n@%s st%s.u8 [%s], %s;\n",
                   test, byte, fallback.address, test, count, size, test, shared, to, byte);
    builder_printf(
        code, "add.u%u %s, %s, 1;\nadd.u%u %s, %s, 1;\nadd.u32 %s, %s, 1;\n@%s bra %s;\n",
        from_bits, fallback.address, fallback.address, to_bits, to, to, count, count, test, loop);
    if (is_bulk)
        builder_printf(code,
                       "fence.acq_rel.cluster;\n"
                       "mbarrier.complete_tx.relaxed.cluster%s.b64 %s, %s;\n",
                       shared, operand_text(&fallback, &copy->operands[3]), size);
    finish(&fallback);
}

bool atomic_has_fallback(const struct statement *statement) {
    return (statement_is(statement, OP_ATOM) || statement_is(statement, OP_RED)) &&
           has_plain_addresses(statement) && statement->opcode->vector_length == 1 &&
           type_size(statement->opcode->types[0]) <= 8 &&
           !opcode_has(statement->opcode, ".async") &&
           operand_items(statement_address(statement))->kind == OPERAND_REGISTER;
}

/* Sets `new` to what the atomic leaves in memory. */
static void write_operation(struct fallback *fallback, const struct operand *data, const char *old,
                            const char *new) {
    const struct opcode *opcode = fallback->statement->opcode;
    const char *type = type_name(opcode->types[0]), *test = fallback->test;
    const char *value = operand_text(fallback, data);
    struct builder *code = &fallback->code;
    if (opcode_has(opcode, ".exch"))
        builder_printf(code, "mov%s %s, %s;\n", type, new, value);
    else if (opcode_has(opcode, ".cas"))
        builder_printf(code, "setp.eq%s %s, %s, %s;\nselp%s %s, %s, %s, %s;\n", type, test, old,
                       value, type, new, operand_text(fallback, data + 1), old, test);
    else if (opcode_has(opcode, ".inc"))
        builder_printf(code, "add.u32 %s, %s, 1;\nsetp.ge.u32 %s, %s, %s;\n@%s mov.u32 %s, 0;\n",
                       new, old, test, old, value, test, new);
    else if (opcode_has(opcode, ".dec")) /* 0 wraps, and so is above the limit too */
        builder_printf(code, "sub.u32 %s, %s, 1;\nmin.u32 %s, %s, %s;\n", new, old, new, new,
                       value);
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (modifier_is_in(opcode->modifiers[i], "add|min|max|" SET_LOGIC))
            builder_printf(code, "%.*s%s%s %s, %s, %s;\n", (int)opcode->modifiers[i].size - 1,
                           opcode->modifiers[i].data + 1,
                           type_class(opcode->types[0]) == CLASS_FLOAT ? ".rn" : "", type, new, old,
                           value);
}

/* No other thread can reach local memory, so a load and a store are atomic there. */
void edit_atomic_fallback(struct arena *arena, struct editor *editor, const struct body *body,
                          const struct statement *atomic) {
    struct fallback fallback = {
        .arena = arena, .editor = editor, .body = body, .statement = atomic};
    const struct operand *address = statement_address(atomic);
    const char *bits = type_name(type_of(CLASS_BITS, type_bits(atomic->opcode->types[0])));
    begin(&fallback, address, ".local");
    const char *old = new_register(&fallback, bits, "%old");
    const char *new = new_register(&fallback, bits, "%new");
    builder_printf(&fallback.code, "ld%s %s, [%s];\n", bits, old, fallback.address);
    write_operation(&fallback, address + 1, old, new);
    builder_printf(&fallback.code, "st%s [%s], %s;\n", bits, fallback.address, new);
    if (atomic->operands[0].kind == OPERAND_REGISTER)
        builder_printf(&fallback.code, "mov%s %s, %s;\n", bits,
                       operand_text(&fallback, atomic->operands), old);
    finish(&fallback);
}

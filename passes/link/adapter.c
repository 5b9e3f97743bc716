/* Compilers declare one builtin in many ways: a 128-bit integer is 16 bytes aligned to 8 or to 16
 * for LLVM, and a pointer for GCC. An adapter takes the arguments apart into words of at most 8
 * bytes, and puts them together as the callee wants. */
#include "passes/link/library.h"

#define WORD_BYTES 8
#define MOST_BYTES 32 /* of one parameter */

struct abi_word {
    const char *name;
    bool in_register;
    uint32_t offset, bits;
    bool is_indirect; /* the parameter points to the word */
};

typedef VECTOR(struct abi_word) word_vector;

/* Splits `count` parameters, from `first` on, into words. One that cannot be split gets 0 bits. */
static word_vector words_of(struct arena *arena, const struct function *function, uint32_t first,
                            uint32_t count, const char *prefix) {
    word_vector words = {0};
    for (uint32_t i = first; i < first + count; i++) {
        const struct variable *variable = function->body.symbols[i].variable;
        const uint64_t size = variable->size;
        const bool fits = size <= MOST_BYTES &&
                          (size == 2 || size == 4 || size % WORD_BYTES == 0) &&
                          variable_alignment(variable) >= (size < WORD_BYTES ? size : WORD_BYTES) &&
                          (variable->space == SPACE_PARAM || size <= WORD_BYTES);
        struct abi_word word = {text_format(arena, "%s%u", prefix, i), variable->space == SPACE_REG,
                                0, fits ? 8 * (uint32_t)(size < WORD_BYTES ? size : WORD_BYTES) : 0,
                                false};
        do
            VECTOR_PUSH(arena, &words, word);
        while (fits && (word.offset += WORD_BYTES) < size);
    }
    return words;
}

static bool words_match(word_vector a, word_vector b) {
    for (uint32_t i = 0; i < a.count && a.count == b.count; i++)
        if (a.items[i].bits == 0 || a.items[i].bits != b.items[i].bits)
            return false;
    return a.count == b.count;
}

static void load(struct builder *out, struct abi_word word, const char *to) {
    if (word.in_register)
        builder_printf(out, "\tmov.b%u %s%u, %s;\n", word.bits, to, word.bits, word.name);
    else
        builder_printf(out, "\tld.param.b%u %s%u, [%s+%u];\n", word.bits, to, word.bits, word.name,
                       word.is_indirect ? 0 : word.offset);
}

static void copy_word(struct builder *out, struct abi_word from, struct abi_word to) {
    load(out, from, "%w");
    if (from.is_indirect)
        builder_printf(out, "\tld.b64 %%w64, [%%w64+%u];\n", from.offset);
    if (to.is_indirect) {
        load(out, to, "%to");
        builder_printf(out, "\tst.b64 [%%to64+%u], %%w64;\n", to.offset);
    } else if (to.in_register) {
        builder_printf(out, "\tmov.b%u %s, %%w%u;\n", to.bits, to.name, to.bits);
    } else {
        builder_printf(out, "\tst.param.b%u [%s+%u], %%w%u;\n", to.bits, to.name, to.offset,
                       to.bits);
    }
}

static void add_halves(struct arena *arena, word_vector *words, struct abi_word pointer) {
    pointer.is_indirect = true;
    for (pointer.offset = 0; pointer.offset <= WORD_BYTES; pointer.offset += WORD_BYTES)
        VECTOR_PUSH(arena, words, pointer);
}

/* Replaces each pointer that GCC passes for a 128-bit integer with the two words behind it. A
 * builtin calls the halves of a 128-bit argument %a0 and %a1, or %b0 and %b1. */
static word_vector follow_pointers(struct arena *arena, word_vector given, uint32_t first,
                                   const struct function *callee) {
    word_vector words = {0};
    for (uint32_t i = first; i < given.count; i++) {
        const struct text name = words.count < callee->parameter_count
                                     ? function_parameters(callee)[words.count].name
                                     : text_of("");
        if (text_is(name, "%a0") || text_is(name, "%b0"))
            add_halves(arena, &words, given.items[i]);
        else
            VECTOR_PUSH(arena, &words, given.items[i]);
    }
    return words;
}

static void declare_arguments(struct builder *out, const struct function *callee) {
    for (uint32_t i = 0; i < callee->result_count + callee->parameter_count; i++) {
        const struct variable *variable = callee->body.symbols[i].variable;
        if (variable->rank)
            builder_printf(out, "\t.param .align %u .b8 %%a%u[%u];\n", variable_alignment(variable),
                           i, (uint32_t)variable->size);
        else
            builder_printf(out, "\t%s %s %%a%u;\n", space_name(variable->space),
                           type_name(variable->type), i);
    }
}

static void write_call(struct builder *out, const struct function *callee, const char *name) {
    builder_printf(out, "\tcall %s%s, (", callee->result_count ? "(%a0), " : "", name);
    for (uint32_t i = 0; i < callee->parameter_count; i++)
        builder_printf(out, "%s%%a%u", i ? ", " : "", callee->result_count + i);
    builder_puts(out, ");\n");
}

const char *adapter_body(struct arena *arena, const struct function *prototype,
                         const struct function *callee, const char *name) {
    const word_vector results = words_of(arena, callee, 0, callee->result_count, "%a");
    const word_vector arguments =
        words_of(arena, callee, callee->result_count, callee->parameter_count, "%a");
    word_vector wanted = words_of(arena, prototype, 0, prototype->result_count, ADAPTER_PARAMETER);
    word_vector given = words_of(arena, prototype, prototype->result_count,
                                 prototype->parameter_count, ADAPTER_PARAMETER);
    const bool returns_indirectly = wanted.count == 0 && results.count == 2;
    if (returns_indirectly && given.count)
        add_halves(arena, &wanted, given.items[0]);
    if (returns_indirectly || given.count < arguments.count)
        given = follow_pointers(arena, given, returns_indirectly, callee);
    if (prototype->is_kernel || !words_match(given, arguments) ||
        (wanted.count && !words_match(wanted, results)))
        return NULL;

    struct builder out = {.arena = arena};
    builder_puts(&out, "{\n\t.reg .b16 %w16;\n\t.reg .b32 %w32;\n\t.reg .b64 %w64, %to64;\n");
    declare_arguments(&out, callee);
    for (uint32_t i = 0; i < given.count; i++)
        copy_word(&out, given.items[i], arguments.items[i]);
    write_call(&out, callee, name);
    for (uint32_t i = 0; i < wanted.count; i++)
        copy_word(&out, results.items[i], wanted.items[i]);
    builder_puts(&out, "\tret;\n}");
    return builder_text(&out).data;
}

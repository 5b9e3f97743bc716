/* What becomes of an instruction that may access the array. */
#include "passes/shared/repair.h"

#define WIDEST_SHARED_ACCESS 16

/* What comes before the state space in an opcode. */
static const char *const orderings[] = {".weak",    ".volatile", ".relaxed", ".acquire", ".release",
                                        ".acq_rel", ".cta",      ".cluster", ".gpu",     ".sys"};
/* The rest of what ld, st, atom, red and prefetch allow in any space, types and vectors aside. */
static const char *const portable[] = {".ca",  ".cg",  ".cs",  ".lu",  ".cv",   ".wb",   ".wt",
                                       ".and", ".or",  ".xor", ".cas", ".exch", ".add",  ".inc",
                                       ".dec", ".min", ".max", ".L1",  ".L2",   ".noftz"};

static bool is_among(struct text word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_is(word, words[i]))
            return true;
    return false;
}

/* Only global memory has caches to advise. */
static bool is_cache_hint(struct text modifier) {
    return text_is(modifier, ".nc") || text_starts_with(modifier, ".L1::") ||
           text_starts_with(modifier, ".L2::");
}

static bool is_prefetch(const struct statement *statement) {
    return statement_is(statement, OP_PREFETCH) || statement_is(statement, OP_PREFETCHU);
}

static bool is_atomic(const struct statement *statement) {
    return statement_is(statement, OP_ATOM) || statement_is(statement, OP_RED);
}

static bool may_change_space(const struct statement *statement) {
    return statement_is(statement, OP_LD) || statement_is(statement, OP_LDU) ||
           statement_is(statement, OP_ST) || statement_is(statement, OP_WMMA) ||
           is_atomic(statement) || is_prefetch(statement);
}

/* Why this form of the instruction works only on global memory, or NULL. */
static const char *why_only_global(const struct access *access) {
    const struct opcode *opcode = access->statement->opcode;
    if (statement_is(access->statement, OP_WMMA))
        return NULL;
    if (opcode->vector_length > 1 && is_atomic(access->statement))
        return "only global memory has vector atomics";
    if (opcode->vector_length * type_size(opcode->types[0]) > WIDEST_SHARED_ACCESS)
        return "only global memory has 256-bit accesses";
    if (access->address->flags & OPERAND_SUFFIX)
        return "only global memory has unified addresses";
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const struct text modifier = opcode->modifiers[i];
        if (!is_cache_hint(modifier) && !is_among(modifier, orderings, COUNT_OF(orderings)) &&
            !is_among(modifier, portable, COUNT_OF(portable)) && !text_is(modifier, ".global") &&
            type_named(modifier) == TYPE_NONE && !vector_length_named(modifier))
            return "one of its modifiers is not known to work on shared memory";
    }
    return NULL;
}

static bool is_converted(const struct access *access) {
    return (access->facts & FACT_CONVERTED) && (access->facts & ADDRESS_SHARED) &&
           !may_be_array(access->facts);
}

bool access_is_broken(const struct access *access) {
    const bool is_bare = may_be_array(access->facts) && (access->facts & FACT_BARE);
    switch (access->space) {
    case SPACE_GLOBAL:
        return may_be_array(access->facts) || is_converted(access);
    case SPACE_GENERIC:
        /* The brackets of an instruction that we do not know may well want an offset. */
        return access->node != NO_INDEX && !statement_is(access->statement, OP_UNKNOWN) &&
               (is_bare || is_converted(access));
    case SPACE_SHARED:
        return is_always_array(access->facts) && !is_bare;
    default:
        return false;
    }
}

static enum verdict refuse(const char **refusal, const char *why) {
    *refusal = why;
    return VERDICT_REFUSED;
}

/* A copy, a barrier, a matrix load and the like, whose space we never change. */
static enum verdict verdict_on_fixed(const struct access *access, const char **refusal) {
    const struct statement *statement = access->statement;
    const bool is_tuple = access->address->kind == OPERAND_TUPLE;
    const bool only_global = statement->opcode->effects & EFFECT_GLOBAL_ONLY;
    /* A texture's handle is no address, even if it was kept in memory beside one. */
    if (is_tuple && only_global && !is_always_array(access->facts))
        return VERDICT_UNTOUCHED;
    if (access->space == SPACE_GLOBAL || only_global || is_tuple)
        return refuse(refusal, "this operand must be in global memory");
    return is_converted(access) ? refuse(refusal, "this operand must be a generic address")
                                : VERDICT_UNTOUCHED;
}

enum verdict access_verdict(const struct access *access, const char **refusal) {
    const bool always = is_always_array(access->facts);
    if (access->space == SPACE_SHARED && may_be_array(access->facts))
        return always ? VERDICT_SHARED
               : access->facts & FACT_BARE
                   ? refuse(refusal, "it is already '.shared', but may also see another address")
                   : VERDICT_UNTOUCHED;
    if ((access->space != SPACE_GLOBAL && access->space != SPACE_GENERIC) ||
        !(may_be_array(access->facts) || is_converted(access)))
        return VERDICT_UNTOUCHED;
    if (!may_change_space(access->statement))
        return verdict_on_fixed(access, refusal);
    if (why_only_global(access))
        return refuse(refusal, why_only_global(access));
    if (!is_converted(access))
        return always ? VERDICT_SHARED : VERDICT_GENERIC;
    return (access->facts & ADDRESS_KINDS) == ADDRESS_SHARED
               ? VERDICT_SHARED
               : refuse(refusal, "the program mixes a shared offset of it with other addresses");
}

/* True if it dropped any. */
static bool drop_cache_hints(struct editor *editor, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    bool dropped = statement_is(statement, OP_LDU);
    if (dropped)
        edit_mnemonic(editor, statement, "ld");
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        if (!is_cache_hint(opcode->modifiers[i]))
            continue;
        edit_modifier(editor, statement, i, is_prefetch(statement) ? ".L2" : "");
        if (text_is(opcode->modifiers[i], ".L2::cache_hint") && statement->operand_count > 2)
            edit_remove_operand(editor, statement, statement->operand_count - 1);
        dropped = true;
    }
    return dropped;
}

static void set_space(struct editor *editor, const struct statement *statement, const char *space) {
    const struct opcode *opcode = statement->opcode;
    uint32_t position = opcode_find(opcode, ".global");
    if (position != NO_INDEX) {
        edit_modifier(editor, statement, position, space);
        return;
    }
    for (position = 0; position < opcode->modifier_count; position++)
        if (statement_is(statement, OP_WMMA)
                ? position + 1 == opcode->modifier_count
                : !is_among(opcode->modifiers[position], orderings, COUNT_OF(orderings)))
            break;
    edit_add_modifier(editor, statement, position, space);
}

/* The conversion stands at the access, so that no arithmetic happens on an offset that wrapped. */
static void convert_base(struct repair *repair, const struct access *access) {
    const struct body *body = &repair->function->body;
    const struct operand *base = operand_location(body, access->address).base;
    const struct symbol *symbol = operand_symbol(body, base);
    const uint32_t address_bytes = repair->module->header.address_size / 8;
    const uint32_t bytes =
        symbol->kind == SYMBOL_VARIABLE ? type_size(symbol->variable->type) : address_bytes;
    if (bytes != address_bytes && bytes != 8) {
        repair_refuse(repair, access->statement, access->address,
                      "its register is too narrow for the generic address that others need");
        return;
    }
    const char *offset = forms_temporary(repair, bytes);
    edit_insert_before(repair->editor, access->statement, "cvta.to.shared.u%u %s, %.*s;", 8 * bytes,
                       offset, TEXT_ARGS(module_text(repair->module, operand_span(base))));
    edit_operand(repair->editor, base, "%s", offset);
}

void access_repair(struct repair *repair, const struct access *access, enum verdict verdict) {
    const struct statement *statement = access->statement;
    const char *reason = NULL;
    if (verdict == VERDICT_GENERIC) {
        if (access->space == SPACE_GLOBAL)
            set_space(repair->editor, statement, "");
        if (drop_cache_hints(repair->editor, statement) || access->space == SPACE_GLOBAL)
            reason = "sometimes the array: made generic";
    } else if (verdict == VERDICT_SHARED && is_prefetch(statement)) {
        edit_remove(repair->editor, statement->span);
        reason = "always the array, and shared memory has no prefetch: removed";
    } else if (verdict == VERDICT_SHARED) {
        if (access->space != SPACE_SHARED) {
            set_space(repair->editor, statement, ".shared");
            drop_cache_hints(repair->editor, statement);
            reason = "always the array: made '.shared'";
        }
        if (may_be_array(access->facts) && forms_is_generic(repair, access->node)) {
            convert_base(repair, access);
            reason = "always the array: made '.shared', with its generic address converted first";
        }
    }
    if (reason)
        repair_explain(repair, statement, access->address, reason);
}

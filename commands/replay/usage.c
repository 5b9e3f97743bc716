/* Each register gets one fact for the whole function, whatever the path. Compilers store floats as
 * `st.global.v4.b32`, so a store's type is that of the instruction that computed its value. */
#include "commands/replay/usage.h"

#include "analysis/accesses.h"
#include "ir/layout.h"
#include "isa/element.h"
#include "isa/tensor_map.h"

#include <string.h>

#define INTEGER TYPE_U32 /* the result of integer arithmetic, of any width */

struct register_fact {
    uint32_t base;  /* the parameter word that it points from, plus 1; or 0 */
    bool is_loaded; /* it may be an address that came from memory */
    enum type type; /* of the floats in it; INTEGER; TYPE_B8 for a mixture; or TYPE_NONE */
};

struct usage_walk {
    const struct record_launch *launch;
    struct kernel_usage usage;
    struct layout layout; /* empty in any function but the kernel */
    const struct body *body;
    struct register_fact *facts;
    enum type staged; /* what was last stored to shared or local memory; integers stay */
    bool has_changed;
};

enum type usage_merge_types(enum type a, enum type b) {
    return !a || a == b ? b : !b ? a : TYPE_B8;
}

/* TYPE_F16 for .f16x2. TYPE_NONE unless it is a float that a buffer can have. */
static enum type float_element(enum type type) {
    struct text name = text_of(type_class(type) == CLASS_FLOAT ? type_name(type) + 1 : "");
    return element_type_named(text_split(&name, 'x'));
}

/* Of operands together. An index from memory that is added to a parameter is no loaded address. */
static struct register_fact fact_of(const struct usage_walk *walk, const struct operand *operands,
                                    uint32_t count) {
    struct register_fact sum = {0};
    bool has_sure_base = false;
    for (const struct operand *operand = operands; operand < operands + count; operand++) {
        struct register_fact fact = {0};
        if (operand_is_compound(operand))
            fact = fact_of(walk, operand_items(operand), operand_count(operand));
        else if (operand->kind == OPERAND_REGISTER)
            fact = walk->facts[operand->value];
        has_sure_base |= fact.base && !fact.is_loaded;
        sum =
            (struct register_fact){sum.base ? sum.base : fact.base, sum.is_loaded || fact.is_loaded,
                                   usage_merge_types(sum.type, fact.type)};
    }
    sum.is_loaded &= !has_sure_base;
    return sum;
}

static void assign(struct usage_walk *walk, const struct operand *result,
                   struct register_fact fact) {
    for (uint32_t i = 0; operand_is_compound(result) && i < operand_count(result); i++)
        assign(walk, &operand_items(result)[i], fact);
    if (result->kind != OPERAND_REGISTER)
        return;
    struct register_fact *known = &walk->facts[result->value];
    fact = (struct register_fact){known->base ? known->base : fact.base,
                                  known->is_loaded || fact.is_loaded,
                                  usage_merge_types(known->type, fact.type)};
    walk->has_changed |=
        fact.base != known->base || fact.is_loaded != known->is_loaded || fact.type != known->type;
    *known = fact;
}

static struct register_fact fact_of_load(const struct usage_walk *walk,
                                         const struct statement *load) {
    const struct location at = operand_location(walk->body, statement_address(load));
    const struct symbol *symbol = operand_symbol(walk->body, at.base);
    for (uint32_t i = 0; i < walk->layout.count && load->opcode->vector_length == 1; i++) {
        const uint64_t offset = walk->layout.parameters[i].offset + (uint64_t)at.offset;
        if (walk->layout.parameters[i].symbol != symbol)
            continue;
        const bool is_pointer =
            offset % RECORD_WORD == 0 &&
            offset / RECORD_WORD < walk->launch->head.parameter_bytes / RECORD_WORD &&
            record_region_at(walk->launch, record_word(walk->launch->parameters + offset));
        return (struct register_fact){.base = is_pointer ? (uint32_t)offset / RECORD_WORD + 1 : 0};
    }
    const enum space space = load->opcode->spaces[0];
    const bool is_staged =
        (space == SPACE_SHARED || space == SPACE_LOCAL) && load->opcode->mnemonic != OP_ATOM;
    return (struct register_fact){.is_loaded = true, .type = is_staged ? walk->staged : TYPE_NONE};
}

/* `fact` is that of all the sources, but a predicate, a lane or a shift says nothing of the value.
 */
static enum type result_type(const struct usage_walk *walk, const struct statement *statement,
                             struct register_fact fact) {
    const enum mnemonic mnemonic = statement->opcode->mnemonic;
    const enum type type = statement->opcode->types[0];
    if (mnemonic == OP_SELP || mnemonic == OP_SHFL || mnemonic == OP_SHL || mnemonic == OP_SHR)
        return fact_of(walk, statement->operands + 1, mnemonic == OP_SELP ? 2 : 1).type;
    if (mnemonic == OP_MOV)
        return statement->operands[1].kind == OPERAND_SPECIAL ? INTEGER : fact.type;
    if (type_class(type) == CLASS_BITS ||
        (mnemonic == OP_CVT && !float_element(statement->opcode->types[1])))
        return fact.type;
    return INTEGER;
}

static void propagate(struct usage_walk *walk, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    const struct operand *result = statement_result(statement), *sources = statement->operands + 1;
    struct register_fact fact = fact_of(walk, sources, statement->operand_count - 1);
    if ((opcode->mnemonic == OP_ST || opcode->mnemonic == OP_STMATRIX) &&
        opcode->spaces[0] != SPACE_GLOBAL && opcode->spaces[0] != SPACE_PARAM && fact.type &&
        walk->staged != INTEGER)
        walk->staged = fact.type;
    if (!result || statement->operand_count < (opcode->mnemonic == OP_SELP ? 3 : 2))
        return;
    fact.type = result_type(walk, statement, fact);
    if (statement_address(statement))
        fact = fact_of_load(walk, statement);
    else if (opcode->mnemonic == OP_MUL || opcode->mnemonic == OP_SHL)
        fact = (struct register_fact){.type = fact.type};
    else if (opcode->mnemonic == OP_CALL)
        fact = (struct register_fact){.is_loaded = true};
    for (uint32_t i = 0; opcode->mnemonic == OP_SELP && i < 2; i++)
        fact.is_loaded |= fact_of(walk, &sources[i], 1).is_loaded;
    if (opcode->mnemonic == OP_SETP || opcode->mnemonic == OP_TESTP)
        fact = (struct register_fact){.type = INTEGER};
    else if (float_element(opcode->types[0]))
        fact = (struct register_fact){.type = float_element(opcode->types[0])};
    assign(walk, result, fact);
}

static enum type stored_type(const struct usage_walk *walk, const struct statement *store) {
    const enum type written = store->opcode->types[0];
    const enum type computed = fact_of(walk, store->operands + 1, store->operand_count - 1).type;
    if (float_element(written))
        return float_element(written);
    if (store->opcode->mnemonic == OP_CP)
        return walk->staged;
    if (computed && computed != INTEGER && type_size(computed) <= type_size(written))
        return computed;
    return type_size(written) - 1 < RECORD_WORD ? type_of(CLASS_UNSIGNED, 8 * type_size(written))
                                                : TYPE_B8;
}

static void observe(struct usage_walk *walk, const struct statement *statement) {
    struct kernel_usage *usage = &walk->usage;
    const struct opcode *opcode = statement->opcode;
    usage->has_tensor_maps |= opcode_has(opcode, ".tensor") || opcode->mnemonic == OP_TENSORMAP;
    if (opcode->mnemonic == OP_TEX || opcode->mnemonic == OP_TLD4 || opcode->mnemonic == OP_SULD ||
        opcode->mnemonic == OP_SUST)
        usage->obstacle = "it uses textures or surfaces";
    if (opcode->mnemonic == OP_UNKNOWN)
        usage->obstacle = "it has instructions that ptxfix does not know";
    usage->has_atomics |=
        opcode->mnemonic == OP_ATOM || opcode->mnemonic == OP_RED || opcode_has(opcode, ".reduce");
    usage->approximations += opcode_has_any(opcode, "approx|full");
    /* What is compared with a pointer, or has one subtracted from it, is a pointer too. */
    if ((opcode->mnemonic == OP_SETP || opcode->mnemonic == OP_SUB) &&
        statement->operand_count > 2) {
        const struct register_fact left = fact_of(walk, statement->operands + 1, 1);
        const struct register_fact right = fact_of(walk, statement->operands + 2, 1);
        usage->follows_pointers |= (left.is_loaded && right.base) || (right.is_loaded && left.base);
    }
    bool may_be_stored_to = opcode->effects & EFFECT_STORES;
    for (struct access access = {.statement = statement}; access_next(&access);
         may_be_stored_to = false) {
        if (access.space != SPACE_GLOBAL && access.space != SPACE_GENERIC)
            continue;
        const struct register_fact address = fact_of(walk, access_base(&access), 1);
        enum type *stored = &usage->stored[address.is_loaded ? 0 : address.base];
        usage->follows_pointers |= address.is_loaded || usage->has_tensor_maps;
        if (may_be_stored_to)
            *stored = usage_merge_types(*stored, stored_type(walk, statement));
    }
}

static void walk_body(struct usage_walk *walk,
                      void (*visit)(struct usage_walk *walk, const struct statement *statement)) {
    for (uint32_t i = 0; i < walk->body->statement_count; i++) {
        const struct statement *statement = &walk->body->statements[i];
        if (statement->kind == STATEMENT_INSTRUCTION && statement->operand_count > 0)
            visit(walk, statement);
    }
}

/* The second word of a tensor map is the address of its elements. */
static void type_tensor_maps(const struct record_launch *launch, enum type *stored) {
    for (uint32_t at = 0; at + TENSOR_MAP_BYTES <= launch->head.parameter_bytes;
         at += RECORD_WORD) {
        struct tensor_map map;
        memcpy(&map, launch->parameters + at, sizeof map);
        if (map.tag == TENSOR_MAP_TAG && tensor_map_is_supported(&map))
            stored[at / RECORD_WORD + 2] =
                element_type_named(text_of(TENSOR_ELEMENTS[map.elemtype].name));
    }
}

struct kernel_usage usage_of(struct arena *arena, const struct function *kernel,
                             const struct record_launch *launch) {
    const struct module *module = kernel->body.module;
    struct usage_walk walk = {.launch = launch};
    walk.usage.stored = NEW_ARRAY(arena, enum type, launch->head.parameter_bytes / RECORD_WORD + 1);
    type_tensor_maps(launch, walk.usage.stored);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        walk.layout =
            function == kernel ? kernel_layout_portable(arena, kernel) : (struct layout){0};
        walk.body = &function->body;
        walk.facts = NEW_ARRAY(arena, struct register_fact, walk.body->register_count);
        for (uint32_t j = 0; j < walk.body->register_count; j++)
            walk.facts[j].is_loaded = register_declaration(walk.body, j) <
                                      function->result_count + function->parameter_count;
        do {
            walk.has_changed = false;
            walk_body(&walk, propagate);
        } while (walk.has_changed);
        walk_body(&walk, observe);
    }
    return walk.usage;
}

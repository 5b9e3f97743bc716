#include "analysis/features.h"

#include "ir/layout.h"
#include "ir/references.h"

#include <string.h>

static const struct {
    const char *pattern;
    uint16_t version, sm, families, backported_version;
} instructions[] = {
#define NEEDS(pattern, version, sm) {pattern, version, sm, 0, 0},
#define ONLY(pattern, version, sm, families) {pattern, version, sm, families, 0},
#define BACKPORTED(pattern, version, sm, later) {pattern, version, sm, 0, later},
#include "isa/features.def"
#undef NEEDS
#undef ONLY
#undef BACKPORTED
};

/* Instructions that PTX has dropped, unless they have one of certain modifiers. */
static const struct {
    const char *pattern, *unless;
    uint16_t version, sm;
    const char *successor;
} dropped_instructions[] = {
    {"shfl|vote", ".sync", 604, 70,
     "write it with .sync and a mask of the threads that take part, or keep a target below sm_70"},
    {"wmma", ".aligned", 603, 0, "write it with .aligned"},
    {"mad.f32|f64", ".rn|rz|rm|rp", 302, 20, "write it with a rounding modifier, such as .rn"},
    {"div|rcp|sqrt|rsqrt|sin|cos|lg2|ex2.f32|f64", ".approx|full|rn|rz|rm|rp", 104, 0,
     "write it with .approx or a rounding modifier"},
};

struct since {
    uint16_t version, sm;
};

static const struct since specials[] = {
    [SPECIAL_NWARPID] = {200, 20},
    [SPECIAL_NSMID] = {200, 20},
    [SPECIAL_IS_EXPLICIT_CLUSTER] = {708, 90},
    [SPECIAL_CLUSTERID] = {708, 90},
    [SPECIAL_NCLUSTERID] = {708, 90},
    [SPECIAL_CLUSTER_CTAID] = {708, 90},
    [SPECIAL_CLUSTER_NCTAID] = {708, 90},
    [SPECIAL_CLUSTER_CTARANK] = {708, 90},
    [SPECIAL_CLUSTER_NCTARANK] = {708, 90},
    [SPECIAL_LANEMASK_EQ] = {200, 20},
    [SPECIAL_LANEMASK_LE] = {200, 20},
    [SPECIAL_LANEMASK_LT] = {200, 20},
    [SPECIAL_LANEMASK_GE] = {200, 20},
    [SPECIAL_LANEMASK_GT] = {200, 20},
    [SPECIAL_CLOCK_HI] = {500, 20},
    [SPECIAL_CLOCK64] = {200, 20},
    [SPECIAL_PM_64] = {400, 50},
    [SPECIAL_GLOBALTIMER] = {301, 30},
    [SPECIAL_GLOBALTIMER_LO] = {301, 30},
    [SPECIAL_GLOBALTIMER_HI] = {301, 30},
    [SPECIAL_RESERVED_SMEM_OFFSET_BEGIN] = {706, 80},
    [SPECIAL_RESERVED_SMEM_OFFSET_END] = {706, 80},
    [SPECIAL_RESERVED_SMEM_OFFSET_CAP] = {706, 80},
    [SPECIAL_RESERVED_SMEM_OFFSET] = {706, 80},
    [SPECIAL_TOTAL_SMEM_SIZE] = {401, 20},
    [SPECIAL_AGGR_SMEM_SIZE] = {801, 90},
    [SPECIAL_DYNAMIC_SMEM_SIZE] = {401, 20},
    [SPECIAL_LOCALITY_DOMAIN_ID] = {905, 100},
    [SPECIAL_PERCTAMEMORYOFFSET] = {904, 80},
    [SPECIAL_PERCTAMEMORYSIZE] = {904, 80},
    [SPECIAL_CURRENT_GRAPH_EXEC] = {800, 50},
};

static const struct {
    const char *name;
    struct requirement needs;
} directives[] = {
    {".reqntid", {.version = 201}},
    {".noreturn", {.version = 604, .sm = 30}},
    {".explicitcluster", {.version = 708, .sm = 90}},
    {".reqnctapercluster", {.version = 708, .sm = 90}},
    {".maxclusterrank", {.version = 708, .sm = 90}},
    {".blocksareclusters", {.version = 900, .sm = 90}},
    {".abi_preserve", {.version = 900, .sm = 80}},
    {".abi_preserve_control", {.version = 900, .sm = 80}},
    {".language", {.version = 902}},
    {".maxnctapersm", {.removed_version = 201, .successor = "write .minnctapersm"}},
};

enum { SMALL_PARAMETER_BYTES = 4352, RECENT_OPCODES = 1024 };

/* Whether `word` is among the alternatives at the start of `pattern`. */
static bool is_alternative(const char *pattern, struct text word) {
    for (;;) {
        size_t same = 0;
        while (same < word.size && pattern[same] == word.data[same])
            same++;
        pattern += same;
        size_t rest = strcspn(pattern, "|.");
        if (same == word.size && rest == 0)
            return true;
        if (pattern[rest] != '|')
            return false;
        pattern += rest + 1;
    }
}

static bool opcode_matches(const struct opcode *opcode, const char *pattern) {
    if (pattern[0] != '.' && !is_alternative(pattern, opcode->name))
        return false;
    const char *place = strchr(pattern, '.');
    for (uint32_t i = 0; place && i < opcode->modifier_count; i++) {
        struct text modifier = opcode->modifiers[i];
        if (is_alternative(place + 1, (struct text){modifier.data + 1, modifier.size - 1}))
            place = strchr(place + 1, '.');
    }
    return !place;
}

static struct requirement opcode_requirement(const struct opcode *opcode) {
    struct requirement needs = {0};
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        if (!opcode_matches(opcode, instructions[i].pattern))
            continue;
        if (instructions[i].version > needs.version)
            needs.version = instructions[i].version;
        if (instructions[i].sm > needs.sm)
            needs.sm = instructions[i].sm;
        if (instructions[i].families)
            needs.families = instructions[i].families;
        if (instructions[i].backported_version)
            needs.backported_version = instructions[i].backported_version;
    }
    for (size_t i = 0; i < COUNT_OF(dropped_instructions); i++) {
        if (!opcode_matches(opcode, dropped_instructions[i].pattern) ||
            opcode_matches(opcode, dropped_instructions[i].unless))
            continue;
        needs.removed_version = dropped_instructions[i].version;
        needs.removed_sm = dropped_instructions[i].sm;
        needs.successor = dropped_instructions[i].successor;
    }
    return needs;
}

struct survey {
    struct arena *arena;
    const struct module *module;
    feature_vector features;
    struct table seen; /* names */
    bool retargeted;   /* by a .target inside a function, after which the header's does not bind */
    /* Opcodes are interned, so most instructions are dismissed by their pointer alone. */
    const struct opcode *recent[RECENT_OPCODES];
};

static bool is_first_use(struct survey *survey, struct text name) {
    uint32_t *slot = table_slot(survey->arena, &survey->seen, name);
    bool is_first = *slot == NO_INDEX;
    *slot = 0;
    return is_first;
}

static void record(struct survey *survey, struct feature feature) {
    if (survey->retargeted)
        feature.needs.sm = feature.needs.families = 0;
    VECTOR_PUSH(survey->arena, &survey->features, feature);
}

static void add(struct survey *survey, struct feature feature) {
    if (is_first_use(survey, feature.name))
        record(survey, feature);
}

static void add_since(struct survey *survey, const char *name, struct span span, uint32_t version,
                      uint32_t sm) {
    add(survey, (struct feature){text_of(name), span, {.version = version, .sm = sm}, false});
}

static void add_debug(struct survey *survey, const char *name, struct span span,
                      struct requirement needs) {
    add(survey, (struct feature){text_of(name), span, needs, true});
}

static void survey_instruction(struct survey *survey, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    const struct opcode **recent = &survey->recent[(uintptr_t)opcode / 16 % RECENT_OPCODES];
    if (*recent != opcode && is_first_use(survey, opcode->spelling)) {
        struct feature feature = {opcode->spelling, statement->span, opcode_requirement(opcode),
                                  false};
        if (feature.needs.version || feature.needs.removed_version)
            record(survey, feature);
    }
    *recent = opcode;

    if ((opcode->mnemonic == OP_MIN || opcode->mnemonic == OP_MAX) && statement->operand_count == 4)
        add_since(survey, "min or max of three", statement->span, 808, 100);

    /* No other instruction may read a special register. */
    if ((opcode->mnemonic != OP_MOV && opcode->mnemonic != OP_CVT) || statement->operand_count < 2)
        return;
    const struct operand *source = &statement->operands[1];
    if (source->kind == OPERAND_SPECIAL && source->value < COUNT_OF(specials) &&
        specials[source->value].version) {
        struct since since = specials[source->value];
        struct span span = operand_span(source);
        add(survey, (struct feature){module_text(survey->module, span),
                                     span,
                                     {.version = since.version, .sm = since.sm},
                                     false});
    }
}

static void survey_symbol(struct survey *survey, const struct symbol *symbol) {
    if (symbol->linkage == LINKAGE_WEAK)
        add_since(survey, ".weak", symbol->span, 301, 0);
    if (symbol->linkage == LINKAGE_COMMON)
        add_since(survey, ".common", symbol->span, 500, 20);
    if (symbol->kind != SYMBOL_VARIABLE)
        return;
    const struct variable *variable = symbol->variable;
    if (variable->managed)
        add_since(survey, ".managed", symbol->span, 400, 30);
    if (variable->type == TYPE_B128)
        add_since(survey, ".b128", symbol->span, 803, 70);
    if (variable->type == TYPE_F16X2)
        add_since(survey, ".f16x2", symbol->span, 402, 53);
    if (!span_is_empty(variable->pointer_span))
        add_since(survey, ".ptr", variable->pointer_span, 202, 0);
    if (variable->space == SPACE_PARAM && variable_is_unsized(variable))
        add_since(survey, ".param without a size", symbol->span, 600, 30);
}

static void survey_reference(struct survey *survey, const struct body *body,
                             const struct reference *reference) {
    if (reference->mask)
        add_since(survey, "mask(address)", reference->span, 701, 0);
    if (reference->generic)
        add_since(survey, "generic(address)", reference->span, 301, 0);
    if (reference->kind != REFERENCE_DEBUG)
        return;
    if (body->statements[reference->statement].kind == STATEMENT_LOC)
        add_debug(survey, "function_name", reference->span, (struct requirement){.version = 700});
    else if (reference_is_minuend(body, reference))
        add_debug(survey, "label-label", reference->span, (struct requirement){.version = 705});
}

static void survey_directive(struct survey *survey, const struct statement *statement) {
    struct span span = statement->span;
    if (statement->kind == STATEMENT_ALIAS)
        add_since(survey, ".alias", span, 603, 30);
    else if (statement->kind == STATEMENT_BRANCH_TARGETS)
        add_since(survey, ".branchtargets", span, 600, 30);
    else if (statement->kind == STATEMENT_PROTOTYPE)
        add_since(survey, ".callprototype", span, 201, 20);
    else if (statement->kind == STATEMENT_CALL_TARGETS)
        add_since(survey, ".calltargets", span, 201, 20);
    else if (statement->kind == STATEMENT_ADDRESS_SIZE)
        add_since(survey, ".address_size", span, 203, 0);
    else if (statement->kind == STATEMENT_SECTION && statement->symbol_count)
        add_debug(survey, ".section with labels", span, (struct requirement){.version = 700});
    else if (statement->kind == STATEMENT_DWARF)
        add_debug(
            survey, "@@DWARF", span,
            (struct requirement){.removed_version = 200, .successor = "--strip-debug removes it"});

    if (statement->kind == STATEMENT_ADDRESS_SIZE && survey->module->header.address_size == 32)
        add(survey, (struct feature){text_of(".address_size 32"),
                                     span,
                                     {.removed_version = 100,
                                      .removed_sm = 90,
                                      .successor = "compile the source for 64-bit addresses"},
                                     false});
}

static void survey_body(struct survey *survey, const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++)
        survey_symbol(survey, &body->symbols[i]);
    for (uint32_t i = 0; i < body->statement_count; i++) {
        if (body->statements[i].kind == STATEMENT_INSTRUCTION)
            survey_instruction(survey, &body->statements[i]);
        else if (body->statements[i].kind == STATEMENT_TARGET)
            survey->retargeted |= body != &survey->module->top;
        else
            survey_directive(survey, &body->statements[i]);
    }
    for (uint32_t i = 0; i < body->reference_count; i++)
        survey_reference(survey, body, &body->references[i]);
}

static void survey_function(struct survey *survey, const struct function *function) {
    for (uint32_t i = 0; i < function->directive_count; i++) {
        const struct directive *directive = &function->directives[i];
        for (size_t j = 0; j < COUNT_OF(directives); j++)
            if (text_is(directive->name, directives[j].name))
                add(survey,
                    (struct feature){directive->name, directive->span, directives[j].needs, false});
    }
    if (function->is_kernel && function->is_defined &&
        kernel_layout_portable(survey->arena, function).size > SMALL_PARAMETER_BYTES)
        add_since(survey, ".param beyond 4352 bytes", function->parameters_span, 801, 70);
    survey_body(survey, &function->body);
}

static void survey_targets(struct survey *survey) {
    const struct header *header = &survey->module->header;
    for (uint32_t i = 0; i < header->target_count; i++) {
        struct span span = header->targets[i];
        struct text word = module_text(survey->module, span);
        if (text_is(word, "debug"))
            add_debug(survey, "debug", span, (struct requirement){.version = 300});
        else if (text_is(word, "map_f64_to_f32"))
            add(survey, (struct feature){word,
                                         span,
                                         {.removed_version = 100,
                                          .removed_sm = 13,
                                          .successor = "remove it; then .f64 is double precision"},
                                         false});
    }
}

feature_vector module_features(struct arena *arena, const struct module *module) {
    struct survey *survey = NEW(arena, struct survey);
    survey->arena = arena;
    survey->module = module;
    survey_targets(survey);
    survey_body(survey, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++)
        survey_function(survey, module->functions[i]);
    return survey->features;
}

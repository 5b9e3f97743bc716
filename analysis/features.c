#include "analysis/features.h"

#include "analysis/header_faults.h"
#include "analysis/legality.h"
#include "analysis/symbols.h"
#include "ir/layout.h"
#include "isa/limits.h"
#include "lexer/lexer.h"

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
    {".minperctamemory", {.version = 904, .sm = 80}},
    {".maxnctapersm", {.removed_version = 201, .successor = "write .minnctapersm"}},
};

const struct requirement *directive_needs(struct text name) {
    for (size_t i = 0; i < COUNT_OF(directives); i++)
        if (text_is(name, directives[i].name))
            return &directives[i].needs;
    return NULL;
}

static const char WIDER_ADDRESSES[] = "compile the source for 64-bit addresses";

struct survey {
    struct arena *arena;
    const struct module *module;
    const struct function *function; /* NULL at the module's level */
    feature_vector features;
    struct target inner_target; /* a .target in a body overrides the header's from there on */
    struct table *seen;         /* keys; NULL if repeats do not matter */
};

static void record(struct survey *survey, struct text key, struct feature feature) {
    if (survey->seen && table_get(survey->seen, key) != NO_INDEX)
        return;
    if (survey->seen)
        *table_slot(survey->arena, survey->seen, text_of(text_copy(survey->arena, key))) = 0;
    if (survey->inner_target.sm && target_provides(survey->inner_target, &feature.needs))
        feature.needs.lacking = feature.needs.sm = 0;
    else
        feature.inner_target = survey->inner_target;
    VECTOR_PUSH(survey->arena, &survey->features, feature);
}

static void add(struct survey *survey, struct feature feature) {
    record(survey, feature.name, feature);
}

static void add_since(struct survey *survey, const char *name, struct span span, uint32_t version,
                      uint32_t sm) {
    add(survey, (struct feature){text_of(name), span, .needs = {.version = version, .sm = sm}});
}

static void add_debug(struct survey *survey, const char *name, struct span span, uint32_t version) {
    add(survey, (struct feature){text_of(name), span, {.version = version}, .is_debug = true});
}

static void survey_form(struct survey *survey, const struct statement *statement,
                        const struct form *form) {
    const struct opcode *opcode = statement->opcode;
    const bool is_plain = requirement_equal(&form->needs, &opcode->forms[0].needs);
    const struct text key = is_plain
                                ? opcode->spelling
                                : text_of(text_format(survey->arena, "%s %td",
                                                      opcode->spelling.data, form - opcode->forms));
    record(survey, key,
           (struct feature){opcode->spelling, statement->span, form->needs,
                            .is_for_operands = !is_plain});
}

/* The width of the register that an operand names; 0 if it names no register. */
static uint32_t register_bits(const struct body *body, const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(body, operand);
    return symbol_space(symbol) == SPACE_REG ? type_bits(symbol->variable->type) : 0;
}

static void add_narrow_address(struct survey *survey, struct span span) {
    if (survey->module->header.address_size == 64)
        add(survey, (struct feature){text_of("a 32-bit address"),
                                     span,
                                     {.successor = WIDER_ADDRESSES},
                                     .removed_release = 1200});
}

/* What an operand needs in any instruction that takes it. */
static void survey_operand(struct survey *survey, const struct opcode *opcode,
                           const struct role *role, const struct operand *operand) {
    const struct body *body = &survey->function->body;
    const struct span span = operand_span(operand);
    const struct special_facts *special =
        operand->kind == OPERAND_SPECIAL ? special_facts(operand->value) : NULL;
    if (special && special->version)
        add(survey, (struct feature){module_text(survey->module, span), span,
                                     .needs = {.version = special->version, .sm = special->sm}});
    if (!operand_is_compound(operand) || !operand_count(operand))
        return;
    const struct operand *first = operand_items(operand);
    if ((opcode->effects & EFFECT_FULL_ADDRESS) && role->kind == ROLE_ADDRESS &&
        (role->space == SPACE_GENERIC || role->space == SPACE_GLOBAL) &&
        register_bits(body, first) == 32)
        add_narrow_address(survey, span);
    else if (role->kind == ROLE_TUPLE && role->item_count > 1 &&
             role->items[1].kind == ROLE_HANDLE && register_bits(body, first))
        add_since(survey, "a texture in a register, with a sampler", span, 403, 30);
    else if (role->kind == ROLE_TUPLE && register_bits(body, first))
        add_since(survey, "a texture or surface in a register", span, 301, 20);
    else if (operand->kind == OPERAND_PAIR && role->lengths[0] > 1)
        add_since(survey, "a predicate beside a texel", span, 701, 60);
}

static void survey_instruction(struct survey *survey, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    if (!opcode->form_count || !survey->function)
        return;
    const struct form *form =
        opcode->form_count > 1 ? instruction_form(survey->function, statement) : NULL;
    form = form ? form : opcode->forms;
    survey_form(survey, statement, form);
    for (uint32_t i = 0; i < form->role_count && i < statement->operand_count; i++)
        survey_operand(survey, opcode, &form->roles[i], &statement->operands[i]);
    if ((opcode->effects & EFFECT_CONVERTS_ADDRESS) && opcode->types[0] == TYPE_U32)
        add_narrow_address(survey, statement->span);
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
        add_debug(survey, "function_name", reference->span, 700);
    else if (reference_is_minuend(body, reference))
        add_debug(survey, "label-label", reference->span, 705);
}

/* What a kind of statement needs, whatever it says. */
static const struct {
    const char *name;
    struct requirement needs;
} statement_needs[STATEMENT_OTHER + 1] = {
    [STATEMENT_ALIAS] = {".alias", {.version = 603, .sm = 30}},
    [STATEMENT_BRANCH_TARGETS] = {".branchtargets", {.version = 600, .sm = 30}},
    [STATEMENT_PROTOTYPE] = {".callprototype", {.version = 201, .sm = 20}},
    [STATEMENT_CALL_TARGETS] = {".calltargets", {.version = 201, .sm = 20}},
    [STATEMENT_ADDRESS_SIZE] = {".address_size", {.version = 203}},
    [STATEMENT_DWARF] = {"@@DWARF",
                         {.removed_version = 200, .successor = "--strip-debug removes it"}},
};

static void survey_directive(struct survey *survey, const struct statement *statement) {
    static const struct requirement narrow = {
        .removed_version = 100, .removed_sm = 90, .successor = WIDER_ADDRESSES};
    const enum statement_kind kind = statement->kind;
    const struct span span = statement->span;
    if (statement_needs[kind].name)
        add(survey,
            (struct feature){text_of(statement_needs[kind].name), span, statement_needs[kind].needs,
                             .is_debug = kind == STATEMENT_DWARF});
    if (kind == STATEMENT_SECTION && statement->symbol_count)
        add_debug(survey, ".section with labels", span, 700);
    if (kind == STATEMENT_LOC && text_starts_with(module_text(survey->module, span), ".loc_"))
        add_debug(survey, ".loc_intermediate", span, 904);
    if (kind == STATEMENT_ADDRESS_SIZE && survey->module->header.address_size == 32)
        add(survey,
            (struct feature){text_of(".address_size 32"), span, narrow, .removed_release = 1200});
}

static void survey_statement(struct survey *survey, const struct statement *statement) {
    if (statement->kind == STATEMENT_INSTRUCTION) {
        survey_instruction(survey, statement);
    } else if (statement->kind != STATEMENT_TARGET) {
        survey_directive(survey, statement);
    } else if (survey->function) {
        struct lexer lexer = lexer_over(survey->module->source, statement->span);
        for (struct span word; lexer_next(&lexer, &word) != TOKEN_END;)
            if (target_named(module_text(survey->module, word)).sm)
                survey->inner_target = target_named(module_text(survey->module, word));
    }
}

static void survey_body(struct survey *survey, const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++)
        survey_symbol(survey, &body->symbols[i]);
    for (uint32_t i = 0; i < body->statement_count; i++)
        survey_statement(survey, &body->statements[i]);
    for (uint32_t i = 0; i < body->reference_count; i++)
        survey_reference(survey, body, &body->references[i]);
}

feature_vector statement_features(struct arena *arena, const struct function *function,
                                  const struct statement *statement) {
    struct survey survey = {arena, function->body.module, .function = function};
    survey_statement(&survey, statement);
    for (uint32_t i = 0; statement->kind == STATEMENT_VARIABLES && i < statement->symbol_count; i++)
        survey_symbol(&survey, &function->body.symbols[statement->symbol + i]);
    return survey.features;
}

static void survey_directives(struct survey *survey, const struct function *function) {
    for (uint32_t i = 0; i < function->directive_count; i++) {
        const struct directive *directive = &function->directives[i];
        const struct requirement *needs = directive_needs(directive->name);
        if (needs)
            add(survey, (struct feature){directive->name, directive->span, .needs = *needs});
    }
}

static void survey_function(struct survey *survey, const struct function *function) {
    survey_directives(survey, function);
    for (uint32_t i = 0; i < function->body.symbol_count; i++) {
        const struct symbol *symbol = &function->body.symbols[i];
        if (symbol->kind == SYMBOL_FUNCTION || (symbol->kind == SYMBOL_LABEL && symbol->function))
            survey_directives(survey, symbol->function);
    }
    if (function->is_kernel && function->is_defined &&
        kernel_layout_portable(survey->arena, function).size > SMALL_PARAMETER_BYTES)
        add_since(survey, ".param beyond 4352 bytes", function->parameters_span, 801, 70);
    survey->function = function;
    survey_body(survey, &function->body);
}

feature_vector module_features(struct job *job, const struct module *module) {
    static const struct requirement demotion = {.removed_version = 100,
                                                .removed_sm = 13,
                                                .successor =
                                                    "remove it; then .f64 is double precision"};
    struct survey survey = {.arena = job->arena, .module = module, .seen = &(struct table){0}};
    const struct span debug = targets_find(module, "debug"),
                      map = targets_find(module, "map_f64_to_f32");
    if (!span_is_empty(debug))
        add_debug(&survey, "debug", debug, 300);
    if (!span_is_empty(map))
        add(&survey, (struct feature){module_text(module, map), map, .needs = demotion});
    survey_body(&survey, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++)
        survey_function(&survey, module->functions[i]);
    return survey.features;
}

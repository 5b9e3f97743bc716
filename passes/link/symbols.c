/* Symbol resolution, by the rules of an ELF linker. */
#include "passes/names/symbols.h"
#include "passes/link/linker.h"

/* Of two declarations of a name, the stronger stays. */
enum strength {
    STRENGTH_PRIVATE, /* never resolved against another unit */
    STRENGTH_REFERENCE,
    STRENGTH_WEAK,
    STRENGTH_COMMON,
    STRENGTH_DEFINITION,
    STRENGTH_OVERRIDE,
};

struct definition_choice {
    struct unit *unit;
    const struct symbol *symbol;
    enum linkage linkage; /* a definition without one has its prototype's */
    enum strength strength;
    /* What a winner takes over from the declarations that it replaces. */
    bool becomes_visible;
    uint32_t alignment;
};

struct resolver {
    struct linker *linker;
    struct job *job;
    struct table overridden; /* the names that --override modules define or use */
    VECTOR(struct definition_choice) candidates; /* every canonical symbol of every unit */
    struct table winners;                        /* of the names that units share, to candidates */
};

static struct place place_of(const struct definition_choice *candidate) {
    return place_in(candidate->unit->module, candidate->symbol->span);
}

static bool parameters_agree(const struct variable *a, const struct variable *b) {
    const enum type_class left = type_class(a->type), right = type_class(b->type);
    if (a->type == TYPE_NONE || b->type == TYPE_NONE)
        return true; /* such as .u24, which a later pass repairs */
    if (a->size != b->size || (a->rank > 0) != (b->rank > 0))
        return false;
    if (a->rank > 0)
        return variable_alignment(a) == variable_alignment(b);
    return left == CLASS_BITS || right == CLASS_BITS ||
           (left == CLASS_FLOAT) == (right == CLASS_FLOAT);
}

const char *symbols_disagree(struct arena *arena, const struct symbol *a, const struct symbol *b) {
    if (a->kind != b->kind)
        return "whether it is a function or a variable";
    if (a->kind == SYMBOL_VARIABLE)
        return a->variable->space != b->variable->space ? "its state space" : NULL;
    const struct function *left = a->function, *right = b->function;
    if (left->is_kernel != right->is_kernel)
        return "whether it is a kernel";
    if (left->parameter_count != right->parameter_count)
        return "the number of parameters";
    if (left->result_count != right->result_count)
        return "its result";
    for (uint32_t i = 0; i < left->result_count + left->parameter_count; i++)
        if (!parameters_agree(left->body.symbols[i].variable, right->body.symbols[i].variable))
            return i < left->result_count
                       ? "its result"
                       : text_format(arena, "parameter %u", i - left->result_count + 1);
    return NULL;
}

/* Compilers number their string literals and constants in each module anew, so that two of these
 * with one name have nothing to do with each other. */
static bool is_anonymous(const struct symbol *symbol) {
    static const char *const prefixes[] = {"$", ".", "_$_", "__unnamed_", "__anon_", "__const_$_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(symbol->name, prefixes[i]))
            return true;
    return symbol->kind == SYMBOL_LABEL;
}

static enum strength strength_of(const struct resolver *resolver,
                                 const struct definition_choice *own) {
    const struct symbol *symbol = own->symbol;
    if (!symbol_is_defined(symbol))
        return STRENGTH_REFERENCE;
    if (own->linkage == LINKAGE_INTERNAL &&
        (is_anonymous(symbol) || table_get(&resolver->overridden, symbol->name) == NO_INDEX))
        return STRENGTH_PRIVATE;
    return own->unit->overrides             ? STRENGTH_OVERRIDE
           : own->linkage == LINKAGE_WEAK   ? STRENGTH_WEAK
           : own->linkage == LINKAGE_COMMON ? STRENGTH_COMMON
                                            : STRENGTH_DEFINITION;
}

static void add_candidates(struct resolver *resolver, struct unit *unit) {
    const struct body *top = &unit->module->top;
    enum linkage *linkages = NEW_ARRAY(resolver->job->arena, enum linkage, top->symbol_count);
    for (const struct symbol *each = top->symbols; each < top->symbols + top->symbol_count; each++)
        if (each->linkage != LINKAGE_INTERNAL && each->linkage != LINKAGE_EXTERN)
            linkages[each->canonical] = each->linkage;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        if (symbol_in_module(top, &top->symbols[i]) != i)
            continue;
        struct definition_choice candidate = {unit, &top->symbols[i], .linkage = linkages[i]};
        candidate.strength = strength_of(resolver, &candidate);
        VECTOR_PUSH(resolver->job->arena, &resolver->candidates, candidate);
    }
}

/* Of two equally strong declarations the first stays. For .common and .extern variables, the larger
 * one stays, and then the more aligned. */
static bool beats(const struct definition_choice *later, const struct definition_choice *earlier) {
    if (later->strength != earlier->strength)
        return later->strength > earlier->strength;
    if (later->symbol->kind != SYMBOL_VARIABLE || earlier->symbol->kind != SYMBOL_VARIABLE ||
        (later->strength != STRENGTH_COMMON && later->strength != STRENGTH_REFERENCE))
        return false;
    const struct variable *a = later->symbol->variable, *b = earlier->symbol->variable;
    return a->size != b->size ? a->size > b->size : variable_alignment(a) > variable_alignment(b);
}

static struct definition_choice *winner_of(const struct resolver *resolver, struct text name) {
    const uint32_t index = table_get(&resolver->winners, name);
    return index == NO_INDEX ? NULL : &resolver->candidates.items[index];
}

/* The variable that stays must be as large as the dropped declaration said. */
static bool sizes_disagree(const struct definition_choice *loser, const struct variable *won) {
    const struct variable *lost = loser->symbol->variable;
    const bool may_grow = loser->strength != STRENGTH_REFERENCE || lost->rank > 0;
    return lost->size && won->size && (may_grow ? won->size < lost->size : won->size != lost->size);
}

static void refuse_disagreement(struct job *job, const struct definition_choice *loser,
                                const struct definition_choice *winner) {
    const char *why = symbols_disagree(job->arena, loser->symbol, winner->symbol);
    if (!why && loser->symbol->kind == SYMBOL_VARIABLE &&
        sizes_disagree(loser, winner->symbol->variable))
        why = "its size";
    if (!why)
        return;
    report_error(job, place_of(loser), "link", "two modules disagree about '%.*s': %s",
                 TEXT_ARGS(loser->symbol->name), why);
    report_note(job, place_of(winner), "the %s is here",
                winner->strength == STRENGTH_REFERENCE ? "other declaration" : "definition");
}

/* `table[1]` counts in the scalars of whichever declaration stays. */
static void refuse_rescaled_elements(const struct resolver *resolver, struct unit *unit,
                                     const struct body *body) {
    for (uint32_t i = 0; i < body->operand_count; i++) {
        if (body->operands[i].kind != OPERAND_ELEMENT)
            continue;
        const struct operand *array = operand_items(&body->operands[i]);
        if (array->kind != OPERAND_MODULE_SYMBOL || !unit->dropped[array->value])
            continue;
        const struct symbol *own = operand_symbol(body, array);
        const struct definition_choice *winner = winner_of(resolver, own->name);
        if (own->kind != SYMBOL_VARIABLE || winner->symbol->kind != SYMBOL_VARIABLE ||
            type_size(own->variable->type) == type_size(winner->symbol->variable->type))
            continue;
        report_error(resolver->job, place_in(unit->module, operand_span(&body->operands[i])),
                     "link",
                     "two modules disagree about '%.*s': the size of the elements that this counts",
                     TEXT_ARGS(own->name));
        report_note(resolver->job, place_of(winner), "the declaration that stays is here");
    }
}

static void drop_loser(struct job *job, const struct definition_choice *loser,
                       struct definition_choice *winner) {
    const struct symbol *symbol = loser->symbol;
    if (loser->strength == winner->strength && loser->strength >= STRENGTH_DEFINITION) {
        report_error(job, place_of(loser), "link", "'%.*s' is defined twice",
                     TEXT_ARGS(symbol->name));
        report_note(job, place_of(winner), "the other definition is here");
        if (loser->strength == STRENGTH_DEFINITION)
            report_note(job, NOWHERE, "--override FILE lets one module's definitions win");
        return;
    }
    if (symbol->kind == SYMBOL_VARIABLE && symbol->variable->from_range) {
        report_error(job, place_of(loser), "link", "cannot replace '%.*s', which is one of a range",
                     TEXT_ARGS(symbol->name));
        return;
    }
    refuse_disagreement(job, loser, winner);
    loser->unit->dropped[symbol->canonical] = true;
    winner->becomes_visible |=
        loser->linkage != LINKAGE_INTERNAL && loser->strength != STRENGTH_REFERENCE;
    if (symbol->kind == SYMBOL_VARIABLE && variable_alignment(symbol->variable) > winner->alignment)
        winner->alignment = variable_alignment(symbol->variable);
    if (pass_explain(job, loser->unit->module, symbol->span, "removed: another module has '%.*s'",
                     TEXT_ARGS(symbol->name)))
        report_note(job, place_of(winner), "this one stays");
}

static void apply_merged_attributes(const struct resolver *resolver, const struct unit *unit) {
    const struct body *top = &unit->module->top;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *each = &top->symbols[i];
        const struct definition_choice *winner = winner_of(resolver, each->name);
        if (!winner || winner->unit != unit)
            continue;
        if (winner->linkage == LINKAGE_INTERNAL && winner->becomes_visible)
            edit_qualify_symbol(unit->editor, top, each, LINKAGE_VISIBLE, symbol_space(each));
        if (symbol_variable(each) && variable_alignment(each->variable) < winner->alignment)
            edit_alignment(unit->editor, each->variable, winner->alignment);
    }
}

/* Removes a prototype inside a body once the link has brought in the function's definition. */
static void drop_inner_prototypes(struct resolver *resolver, struct unit *unit,
                                  const struct body *body) {
    for (const struct symbol *each = body->symbols; each < body->symbols + body->symbol_count;
         each++) {
        if (each->kind != SYMBOL_FUNCTION)
            continue;
        const struct definition_choice *winner = winner_of(resolver, each->name);
        const uint32_t own = symbol_in_module(body, each);
        if (!winner || winner->strength == STRENGTH_REFERENCE ||
            (own != NO_INDEX && !unit->dropped[own]))
            continue;
        refuse_disagreement(resolver->job,
                            &(struct definition_choice){.unit = unit, .symbol = each}, winner);
        edit_remove_symbol(unit->editor, body, each);
    }
}

static void note_renamed(const struct resolver *resolver, const struct definition_choice *own,
                         const char *name) {
    struct job *job = resolver->job;
    const struct symbol *symbol = own->symbol;
    const struct definition_choice *winner = winner_of(resolver, symbol->name);
    if (winner && winner->strength == STRENGTH_REFERENCE) {
        report_warning(job, place_of(winner), "link", "'%.*s' stays undefined",
                       TEXT_ARGS(symbol->name));
        report_note(job, place_of(own), "this one is private, since it is not .visible");
    } else if (symbol_is_kernel(symbol)) {
        report_remark(job, place_of(own), "renamed", "the private kernel '%.*s' is now '%s'",
                      TEXT_ARGS(symbol->name), name);
    } else {
        pass_explain(job, own->unit->module, symbol->span, "now '%s': another module has the name",
                     name);
    }
}

/* A shared name keeps its spelling, and so does the first unit's among private ones. */
static void keep_private_names_apart(struct resolver *resolver) {
    struct linker *linker = resolver->linker;
    struct arena *arena = resolver->job->arena;
    struct renaming *renamings = NEW_ARRAY(arena, struct renaming, linker->units.count);
    struct table kept = {0};
    for (uint32_t i = 0; i < resolver->candidates.count; i++) {
        const struct definition_choice *own = &resolver->candidates.items[i];
        if (own->strength != STRENGTH_PRIVATE)
            continue;
        uint32_t *first = table_slot(arena, &kept, own->symbol->name);
        if (*first == NO_INDEX && !winner_of(resolver, own->symbol->name))
            *first = i;
        else
            note_renamed(resolver, own,
                         linker_rename(linker, own->unit,
                                       &renamings[own->unit - linker->units.items], own->symbol));
    }
    for (uint32_t i = 0; i < linker->units.count; i++)
        renaming_apply(resolver->job, &renamings[i], linker->units.items[i].module,
                       linker->units.items[i].editor);
}

static void choose_winners(struct resolver *resolver) {
    struct arena *arena = resolver->job->arena;
    struct unit *units = resolver->linker->units.items,
                *end = units + resolver->linker->units.count;
    for (const struct unit *unit = units; unit < end; unit++)
        for (uint32_t i = 0; unit->overrides && i < unit->module->top.symbol_count; i++)
            *table_slot(arena, &resolver->overridden, unit->module->top.symbols[i].name) = 0;
    for (struct unit *unit = units; unit < end; unit++)
        add_candidates(resolver, unit);
    const struct definition_choice *candidates = resolver->candidates.items;
    for (uint32_t i = 0; i < resolver->candidates.count; i++) {
        if (candidates[i].strength == STRENGTH_PRIVATE)
            continue;
        uint32_t *winner = table_slot(arena, &resolver->winners, candidates[i].symbol->name);
        if (*winner == NO_INDEX || beats(&candidates[i], &candidates[*winner]))
            *winner = i;
    }
}

static const struct function *find_definition(void *resolver, struct text name) {
    const struct definition_choice *winner = winner_of(resolver, name);
    return winner && winner->symbol->kind == SYMBOL_FUNCTION ? winner->symbol->function : NULL;
}

void link_symbols(struct linker *linker) {
    struct job *job = linker->job;
    struct resolver resolver = {.linker = linker, .job = job};
    choose_winners(&resolver);
    for (uint32_t i = 0; i < resolver.candidates.count; i++) {
        const struct definition_choice *own = &resolver.candidates.items[i];
        if (own->strength != STRENGTH_PRIVATE && winner_of(&resolver, own->symbol->name) != own)
            drop_loser(job, own, winner_of(&resolver, own->symbol->name));
    }
    for (uint32_t u = 0; u < linker->units.count; u++) {
        struct unit *unit = &linker->units.items[u];
        symbols_remove(job, unit->module, unit->editor, unit->dropped);
        apply_merged_attributes(&resolver, unit);
        link_adapt_calls(job, unit, find_definition, &resolver);
        for (uint32_t i = 0; i < unit->module->function_count; i++) {
            drop_inner_prototypes(&resolver, unit, &unit->module->functions[i]->body);
            refuse_rescaled_elements(&resolver, unit, &unit->module->functions[i]->body);
        }
    }
    keep_private_names_apart(&resolver);
    link_rename_labels(linker);
}

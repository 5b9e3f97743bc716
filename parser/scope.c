/* Name resolution, as ptxas does it: a variable is seen from its declaration to the end of its
 * scope, and a label in the whole of its scope. */
#include "parser/state.h"

#include <string.h>

/* The declarations of one name. The entry for `%r` serves both `%r` and `%r<N>`. */
struct name {
    uint32_t single, range; /* the innermost binding of each sort */
    uint32_t forward_use;   /* the latest that is unresolved */
    /* A binding of this name with a number after it, such as `%r3`: the lowest of its scope. While
     * there has been none, a name in a range needs no second look-up. */
    uint32_t numbered;
};

struct visible_name {
    uint32_t symbol, name, shadowed;
    uint32_t range, first_slot;
    uint32_t stem, number; /* of a single name that ends in one: `stem` indexes scope->names */
};

struct level {
    uint32_t first_binding, start;
};

struct forward_use {
    struct text name;
    uint32_t start, operand, earlier;
    uint32_t symbol;  /* the label that it means so far, or NO_INDEX */
    uint32_t binding; /* that label's; a label of an inner scope still takes over */
};

static struct level current_level(const struct scope *scope) {
    return scope->levels.count ? scope->levels.items[scope->levels.count - 1] : (struct level){0};
}

static void forget_recent(struct scope *scope) {
    memset(scope->recent, 0, sizeof scope->recent);
}

void scope_open(struct parser *parser, struct span brace) {
    struct scope *scope = &parser->scope;
    if (scope->levels.count == LIMIT_NESTING)
        parser_over_limit(parser, brace, "levels of nesting", LIMIT_NESTING);
    VECTOR_PUSH(parser->scratch, &scope->levels,
                (struct level){scope->bindings.count, brace.start});
}

void scope_close(struct parser *parser) {
    struct scope *scope = &parser->scope;
    /* After a syntax error, an opening brace may have been skipped. */
    if (scope->levels.count == 0)
        return;
    const struct level level = scope->levels.items[--scope->levels.count];
    if (scope->bindings.count > level.first_binding)
        forget_recent(scope);
    while (scope->bindings.count > level.first_binding) {
        const struct visible_name *binding = &scope->bindings.items[--scope->bindings.count];
        struct name *name = &scope->names.items[binding->name];
        *(binding->range ? &name->range : &name->single) = binding->shadowed;
    }
}

static uint32_t intern(struct parser *parser, struct text text) {
    struct scope *scope = &parser->scope;
    uint32_t *index = table_slot(parser->scratch, &scope->indices, text);
    if (*index == NO_INDEX) {
        *index = scope->names.count;
        VECTOR_PUSH(parser->scratch, &scope->names,
                    (struct name){NO_INDEX, NO_INDEX, NO_INDEX, NO_INDEX});
    }
    return *index;
}

/* Takes the digits off the end of `name`. NO_INDEX if there are none, or too many for a range. */
static inline uint32_t split_number(struct text *name) {
    uint32_t number = 0, scale = 1;
    size_t size = name->size;
    for (; size > 1 && (uint8_t)(name->data[size - 1] - '0') < 10; size--, scale *= 10) {
        if (scale == 1000000000)
            return NO_INDEX;
        number += scale * (uint32_t)(name->data[size - 1] - '0');
    }
    name->size = size;
    return scale > 1 ? number : NO_INDEX;
}

static uint32_t find_in_ranges(const struct scope *scope, uint32_t binding, uint32_t number) {
    while (binding != NO_INDEX && number >= scope->bindings.items[binding].range)
        binding = scope->bindings.items[binding].shadowed;
    return binding;
}

/* The innermost binding of a name, and its index if that is a range. */
static inline uint32_t find_binding(const struct scope *scope, struct text text, uint32_t *index) {
    struct text stem = text;
    const uint32_t number = split_number(&stem);
    uint32_t in_range = NO_INDEX;
    *index = number;
    if (number != NO_INDEX) {
        const uint32_t name = table_get(&scope->indices, stem);
        if (name == NO_INDEX)
            return NO_INDEX;
        in_range = find_in_ranges(scope, scope->names.items[name].range, number);
        if (scope->names.items[name].numbered == NO_INDEX)
            return in_range;
    }
    const uint32_t name = table_get(&scope->indices, text);
    const uint32_t single = name == NO_INDEX ? NO_INDEX : scope->names.items[name].single;
    if (single == NO_INDEX || (in_range != NO_INDEX && in_range > single))
        return in_range;
    *index = 0;
    return single;
}

static bool is_in_this_scope(const struct scope *scope, uint32_t binding) {
    return binding < scope->bindings.count && binding >= current_level(scope).first_binding;
}

/* The lowest `stem`N that this scope declares by itself, or NULL. */
static const struct visible_name *lowest_numbered(const struct scope *scope, uint32_t stem) {
    const uint32_t index = scope->names.items[stem].numbered;
    if (!is_in_this_scope(scope, index))
        return NULL;
    /* The binding's place may have been used again since its scope closed. */
    const struct visible_name *binding = &scope->bindings.items[index];
    return binding->stem == stem ? binding : NULL;
}

static uint32_t find_clash(const struct scope *scope, const struct visible_name *binding) {
    const struct name *name = &scope->names.items[binding->name];
    uint32_t earlier = binding->range ? name->range : name->single;
    if (binding->stem != NO_INDEX) {
        const uint32_t in_range =
            find_in_ranges(scope, scope->names.items[binding->stem].range, binding->number);
        if (earlier == NO_INDEX || (in_range != NO_INDEX && in_range > earlier))
            earlier = in_range;
    }
    if (is_in_this_scope(scope, earlier))
        return scope->bindings.items[earlier].symbol;
    const struct visible_name *lowest =
        binding->range ? lowest_numbered(scope, binding->name) : NULL;
    return lowest && lowest->number < binding->range ? lowest->symbol : NO_INDEX;
}

static void resolve_forward_uses(struct scope *scope, struct name *name, uint32_t symbol) {
    const struct level level = current_level(scope);
    while (name->forward_use != NO_INDEX) {
        struct forward_use *use = &scope->forward_uses.items[name->forward_use];
        if (use->start < level.start)
            return;
        if (use->symbol == NO_INDEX || use->binding < level.first_binding)
            use->symbol = symbol;
        name->forward_use = use->earlier;
    }
}

static void bind(struct parser *parser, struct symbol *symbol) {
    struct scope *scope = &parser->scope;
    const struct variable *variable = symbol->kind == SYMBOL_VARIABLE ? symbol->variable : NULL;
    struct text stem = symbol->name;
    if (symbol->name.data[0] == '%') {
        forget_recent(scope);
        parser->has_confusing_name |= !variable || variable->space != SPACE_REG;
    } else if (symbol->kind != SYMBOL_LABEL) {
        parser->has_confusing_name |= name_is_block_label(symbol->name);
    }
    struct visible_name binding = {.symbol = symbol->canonical,
                                   .name = intern(parser, symbol->name),
                                   .range = variable ? variable->range : 0,
                                   .first_slot = NO_INDEX,
                                   .number = split_number(&stem)};
    binding.stem = binding.number == NO_INDEX || binding.range ? NO_INDEX : intern(parser, stem);
    const uint32_t clash = find_clash(scope, &binding);
    if (clash != NO_INDEX && symbol->kind != SYMBOL_FUNCTION)
        symbol->clashes_with = clash;
    if (variable && variable->space == SPACE_REG) {
        binding.first_slot = scope->slot_count;
        scope->slot_count += binding.range ? binding.range : 1;
        if (scope->slot_count > LIMIT_REGISTERS)
            parser_over_limit(parser, symbol->span, "registers in one function", LIMIT_REGISTERS);
    }
    if (binding.stem != NO_INDEX) {
        const struct visible_name *lowest = lowest_numbered(scope, binding.stem);
        if (!lowest || binding.number < lowest->number)
            scope->names.items[binding.stem].numbered = scope->bindings.count;
    }
    struct name *name = &scope->names.items[binding.name];
    uint32_t *innermost = binding.range ? &name->range : &name->single;
    binding.shadowed = *innermost;
    /* A repeated range takes the place of the first, or the chain could grow without bound. */
    if (binding.range && is_in_this_scope(scope, *innermost)) {
        binding.shadowed = scope->bindings.items[*innermost].shadowed;
    }
    *innermost = scope->bindings.count;
    VECTOR_PUSH(parser->scratch, &scope->bindings, binding);
    if (symbol->kind == SYMBOL_LABEL)
        resolve_forward_uses(scope, name, binding.symbol);
}

static bool is_definition(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION ? symbol->function->is_defined
                                           : symbol->linkage != LINKAGE_EXTERN;
}

static void declare_in_module(struct parser *parser, struct symbol *symbol) {
    uint32_t *canonical = table_slot(parser->arena, &parser->building->names, symbol->name);
    parser->has_confusing_name |= symbol->name.data[0] == '%' || name_is_block_label(symbol->name);
    if (*canonical == NO_INDEX) {
        *canonical = symbol->canonical;
        return;
    }
    const struct symbol *earlier = &parser->draft.symbols.items[*canonical];
    symbol->first_declared = earlier->first_declared;
    /* ptxas lets an .extern variable follow its definition, but no prototype. */
    if (earlier->kind != symbol->kind ||
        (is_definition(earlier) && (is_definition(symbol) || symbol->kind == SYMBOL_FUNCTION)))
        symbol->clashes_with = *canonical;
    else if (is_definition(symbol))
        *canonical = symbol->canonical;
}

void scope_declare(struct parser *parser, struct symbol symbol) {
    symbol.canonical = parser->draft.symbols.count;
    if (parser->building)
        declare_in_module(parser, &symbol);
    else if (symbol.name.size && !text_is(symbol.name, "_"))
        bind(parser, &symbol);
    VECTOR_PUSH(parser->work, &parser->draft.symbols, symbol);
}

/* Low slots are in an array and the rest in a table, so that `%r<9999999>` costs no memory. */
static uint32_t *find_slot(struct parser *parser, uint32_t slot) {
    index_vector *near = &parser->scope.near_slots;
    if (slot >= parser->scope.near_limit) {
        const char *key = arena_copy(parser->scratch, &slot, 1, sizeof slot);
        return table_slot(parser->scratch, &parser->scope.far_slots,
                          (struct text){key, sizeof slot});
    }
    const uint32_t room = parser->scope.near_limit - slot;
    const uint32_t more = slot + (room < 256 ? room : 256) - near->count;
    VECTOR_RESERVE(parser->scratch, near, more);
    memset(near->items + near->count, 0xff, more * sizeof *near->items);
    near->count += more;
    return &near->items[slot];
}

static inline uint32_t register_index(struct parser *parser, const struct visible_name *binding,
                                      uint32_t index) {
    const uint32_t slot = binding->first_slot + index;
    const index_vector *near = &parser->scope.near_slots;
    uint32_t *known = slot < near->count ? &near->items[slot] : find_slot(parser, slot);
    return number_register(parser, known, binding->symbol);
}

bool scope_recall_range(struct parser *parser, struct text name, struct recent_range *recent) {
    const struct scope *scope = &parser->scope;
    const uint32_t index =
        split_number(&name) == NO_INDEX ? NO_INDEX : table_get(&scope->indices, name);
    if (index == NO_INDEX || scope->names.items[index].range == NO_INDEX ||
        scope->names.items[index].numbered != NO_INDEX)
        return false;
    const struct visible_name *binding = &scope->bindings.items[scope->names.items[index].range];
    if (binding->first_slot + binding->range > scope->near_limit)
        return false;
    if (binding->first_slot + binding->range > scope->near_slots.count)
        find_slot(parser, binding->first_slot + binding->range - 1);
    *recent = (struct recent_range){0, binding->symbol, binding->range, binding->first_slot};
    return true;
}

static void set(struct operand *operand, uint32_t kind, uint32_t value) {
    operand->kind = kind & 31;
    operand->value = value;
}

static void use_forward(struct parser *parser, struct text text, uint32_t binding,
                        struct operand *operand) {
    struct scope *scope = &parser->scope;
    const uint32_t index = intern(parser, text);
    struct name *name = &scope->names.items[index];
    const uint32_t symbol = binding == NO_INDEX ? NO_INDEX : scope->bindings.items[binding].symbol;
    set(operand, OPERAND_FORWARD, scope->forward_uses.count);
    VECTOR_PUSH(
        parser->scratch, &scope->forward_uses,
        (struct forward_use){text, operand->start, NO_INDEX, name->forward_use, symbol, binding});
    name->forward_use = operand->value;
}

/* A label of a debug section is no operand. */
static const struct symbol *find_in_module(const struct parser *parser, struct text name) {
    const struct symbol *symbol = module_find(parser->module, name);
    return symbol && symbol->kind != SYMBOL_LABEL ? symbol : NULL;
}

static void use_local(struct parser *parser, uint32_t binding, struct operand *operand) {
    const struct symbol *symbol =
        &parser->draft.symbols.items[parser->scope.bindings.items[binding].symbol];
    const struct symbol *outer =
        symbol->kind == SYMBOL_FUNCTION ? find_in_module(parser, symbol->name) : NULL;
    if (symbol->kind == SYMBOL_LABEL && !is_in_this_scope(&parser->scope, binding))
        use_forward(parser, symbol->name, binding, operand);
    else if (outer && outer->kind == SYMBOL_FUNCTION)
        set(operand, OPERAND_MODULE_SYMBOL, outer->canonical);
    else
        set(operand, OPERAND_LOCAL_SYMBOL, symbol->canonical);
}

static inline bool resolve_in_sight(struct parser *parser, struct text name,
                                    struct operand *operand) {
    uint32_t index;
    const uint32_t found = find_binding(&parser->scope, name, &index);
    if (found != NO_INDEX) {
        const struct visible_name *binding = &parser->scope.bindings.items[found];
        if (binding->first_slot != NO_INDEX)
            set(operand, OPERAND_REGISTER, register_index(parser, binding, index));
        else
            use_local(parser, found, operand);
        return true;
    }
    const struct symbol *symbol = find_in_module(parser, name);
    if (symbol && symbol->first_declared < operand->start) {
        set(operand, OPERAND_MODULE_SYMBOL, symbol->canonical);
        return true;
    }
    const enum special special = name.data[0] == '%' ? special_named(name) : SPECIAL_NONE;
    set(operand, OPERAND_SPECIAL, special);
    return special != SPECIAL_NONE;
}

/* x, y, z, w, r, g, b, a, and the h0 and b3210 of video instructions. */
static bool is_component(struct text word) {
    return word.size == 1
               ? strchr("xyzwrgba", word.data[0]) != NULL
               : strchr("bh", word.data[0]) && strspn(word.data + 1, "01234567") == word.size - 1;
}

void scope_resolve(struct parser *parser, struct text name, struct operand *operand) {
    if (parser->building) {
        use_forward(parser, name, NO_INDEX, operand);
        return;
    }
    if (resolve_in_sight(parser, name, operand))
        return;
    /* Illegal names such as `tab.0` must resolve too, so the whole word was tried first. */
    const char *dot = memrchr(name.data, '.', name.size);
    const struct text base = {name.data, dot ? (size_t)(dot - name.data) : 0};
    if (base.size && is_component((struct text){dot + 1, name.size - base.size - 1}) &&
        resolve_in_sight(parser, base, operand))
        operand->flags |= OPERAND_SUFFIX;
    else
        use_forward(parser, name, NO_INDEX, operand);
}

void scope_place_forward(struct parser *parser, uint32_t operand) {
    parser->scope.forward_uses.items[parser->draft.operands.items[operand].value].operand = operand;
}

void scope_resolve_reference(struct parser *parser, struct reference *reference) {
    const struct text name = parser_text(parser, reference->name);
    parser->has_confusing_name |= name_is_block_label(name);
    uint32_t index;
    const uint32_t binding = find_binding(&parser->scope, name, &index);
    reference->local = binding != NO_INDEX && reference->kind == REFERENCE_INITIALIZER;
    reference->symbol = reference->local ? parser->scope.bindings.items[binding].symbol
                                         : table_get(&parser->module->names, name);
}

/* An undeclared name acts as a register, so that dataflow works on an excerpt. */
static uint32_t undeclared_register(struct parser *parser, struct table *seen,
                                    const struct forward_use *use) {
    struct draft *draft = &parser->draft;
    uint32_t *index = table_slot(parser->scratch, seen, use->name);
    if (*index == NO_INDEX) {
        const struct operand *operand = &draft->operands.items[use->operand];
        struct symbol symbol = parser_new_symbol(parser, SYMBOL_UNDECLARED, operand_span(operand));
        symbol.name = use->name;
        symbol.statement = NO_INDEX;
        symbol.canonical = draft->symbols.count;
        *index = draft->registers.count;
        VECTOR_PUSH(parser->work, &draft->registers, symbol.canonical);
        VECTOR_PUSH(parser->work, &draft->symbols, symbol);
    }
    return *index;
}

void scope_finish(struct parser *parser) {
    struct draft *draft = &parser->draft;
    for (uint32_t i = 0; parser->building && i < draft->symbols.count; i++)
        draft->symbols.items[i].canonical =
            table_get(&parser->module->names, draft->symbols.items[i].name);
    for (uint32_t i = 0; parser->building && i < draft->references.count; i++)
        scope_resolve_reference(parser, &draft->references.items[i]);

    struct table undeclared = {0};
    for (uint32_t i = 0; i < parser->scope.forward_uses.count; i++) {
        const struct forward_use *use = &parser->scope.forward_uses.items[i];
        struct operand *operand = &draft->operands.items[use->operand];
        if (use->symbol != NO_INDEX) {
            set(operand, OPERAND_LOCAL_SYMBOL, use->symbol);
            continue;
        }
        const uint32_t later = table_get(&parser->module->names, use->name);
        if (later != NO_INDEX)
            set(operand, OPERAND_MODULE_SYMBOL, later);
        else
            set(operand, OPERAND_REGISTER, undeclared_register(parser, &undeclared, use));
    }
}

/* Whether a pattern matches an instruction, and what it captures. */
#include "analysis/legality.h"
#include "isa/floats.h"
#include "passes/rules/expansion.h"

#include <fnmatch.h>
#include <string.h>

/* ---- Opcodes ---- */

bool match_word(struct text word, const struct rule_node *choices) {
    char copy[128];
    for (; choices; choices = choices->next) {
        if (text_equal(word, choices->text))
            return true;
        if (word.size == 0 || word.size >= sizeof copy || !strchr(choices->text.data, '*'))
            continue;
        *(char *)mempcpy(copy, word.data, word.size) = '\0';
        if (fnmatch(choices->text.data, copy, 0) == 0)
            return true;
    }
    return false;
}

/* The modifiers of a kind such as the types keep their order, and so do those of plain captures. */
struct order {
    uint32_t next_of_kind[ORDERED_KINDS], next_plain;
    uint64_t taken;
    const struct rule_node *rest;
};

struct match_search {
    struct expansion *expansion;
    const struct opcode *opcode;
    struct rule_value *frame;
    bool allows_others;
    struct order found;
};

static struct rule_value words(struct text text) {
    return (struct rule_value){.kind = VALUE_WORDS, .words = text};
}

static struct text undotted(struct text modifier) {
    return (struct text){modifier.data + 1, modifier.size - 1};
}

static bool match_terms(struct match_search *search, const struct rule_node *term,
                        struct order order);

static bool try_modifier(struct match_search *search, const struct rule_node *term,
                         struct order order, uint32_t index) {
    const struct text modifier = search->opcode->modifiers[index];
    if ((order.taken >> index & 1) ||
        (term->a ? !match_word(undotted(modifier), term->a) : index < order.next_plain))
        return false;
    const enum ordered_kind kind = modifier_order(modifier);
    if (kind != ANY_ORDER && index < order.next_of_kind[kind])
        return false;
    order.next_of_kind[kind] = index + 1;
    order.next_plain = term->a ? order.next_plain : index + 1;
    order.taken |= UINT64_C(1) << index;
    if (!match_terms(search, term->next, order))
        return false;
    if (term->slot != NO_INDEX)
        search->frame[term->slot] = words(undotted(modifier));
    return true;
}

static bool match_terms(struct match_search *search, const struct rule_node *term,
                        struct order order) {
    const uint32_t count = search->opcode->modifier_count;
    for (; term && term->kind == TERM_REST; term = term->next)
        order.rest = term;
    if (!term) {
        search->found = order;
        return search->allows_others || order.rest ||
               (uint32_t)__builtin_popcountll(order.taken) == count;
    }
    const bool may_go_on = expansion_enter(search->expansion, term);
    search->expansion->depth--;
    search->expansion->steps += count;
    /* The `.?t` that ends `ld.global.?t` means the type, whatever stands before that. */
    const bool from_end = !term->a && (order.rest || !term->next);
    for (uint32_t i = 0; may_go_on && i < count; i++)
        if (try_modifier(search, term, order, from_end ? count - 1 - i : i))
            return true;
    return may_go_on && term->is_optional && match_terms(search, term->next, order);
}

bool match_opcode(struct expansion *expansion, const struct rule *rule, struct opcode_match *match,
                  struct rule_value *frame) {
    const struct opcode *opcode = match->opcode;
    struct match_search search = {expansion, opcode, frame, !rule->has_operands, {.rest = NULL}};
    if ((rule->name && rule->name->a && !match_word(opcode->name, rule->name->a)) ||
        !match_terms(&search, rule->terms, search.found))
        return false;
    if (rule->name && rule->name->slot != NO_INDEX)
        frame[rule->name->slot] = words(opcode->name);
    match->named = search.found.taken;
    if (!search.found.rest)
        return true;
    struct builder others = {.arena = expansion->arena};
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (!(match->named >> i & 1))
            builder_append(&others, opcode->modifiers[i]);
    if (search.found.rest->slot != NO_INDEX) {
        frame[search.found.rest->slot] =
            others.size ? words(undotted(builder_text(&others))) : (struct rule_value){0};
        match->named = UINT64_MAX;
    }
    return true;
}

static bool has_every_term(const struct opcode *opcode, const struct rule_node *term) {
    for (; term; term = term->next) {
        bool is_met = !term->a || term->is_optional;
        for (uint32_t i = 0; !is_met && i < opcode->modifier_count; i++)
            is_met = match_word(undotted(opcode->modifiers[i]), term->a);
        if (!is_met)
            return false;
    }
    return true;
}

bool rules_name_opcode(void *rules, const struct opcode *opcode) {
    const rule_vector list = ((const struct rules *)rules)->list;
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i].name && match_word(opcode->name, list.items[i].name->a) &&
            has_every_term(opcode, list.items[i].terms))
            return true;
    return false;
}

/* ---- Constants ---- */

/* A rule's own float stands for its number in either width, so 2.0 matches the 0x40000000 of a
 * .b32 too. */
static struct constant wanted_in_type(struct constant wanted, enum type type) {
    const double number =
        float_value(wanted.kind == OPERAND_F32 ? &FORMAT_F32 : &FORMAT_F64, wanted.bits);
    if (wanted.kind == OPERAND_F32 && type_bits(type) == 64)
        wanted = (struct constant){float_bits(&FORMAT_F64, number), OPERAND_F64, false};
    else if (wanted.kind == OPERAND_F64 && type_bits(type) == 32)
        wanted = (struct constant){float_bits(&FORMAT_F32, number), OPERAND_F32, false};
    return constant_in_type(wanted, type);
}

bool match_constant(const struct expansion *expansion, struct constant wanted,
                    const struct operand *operand) {
    if (!operand_is_constant(operand))
        return false;
    const struct constant found = constant_of_operand(&expansion->function->body, operand);
    if (wanted.kind == found.kind && wanted.bits == found.bits)
        return true;
    if (wanted.kind == OPERAND_INTEGER && found.kind == OPERAND_INTEGER &&
        (uint8_t)wanted.bits != (uint8_t)found.bits && expansion->opcode->types[0] != TYPE_PRED)
        return false;
    const enum type type = operand_type(expansion->function, expansion->statement, operand);
    return wanted_in_type(wanted, type).bits == constant_in_type(found, type).bits;
}

/* ---- Operands ---- */

static struct rule_value whole(const struct operand *operand) {
    return (struct rule_value){.kind = VALUE_OPERAND, .operand = operand};
}

static uint32_t signs_of(struct rule_value value) {
    return value.lacks_sign ? 0 : value.operand->flags & (OPERAND_NOT | OPERAND_MINUS);
}

static bool is_same_operand(const struct expansion *expansion, struct rule_value a,
                            struct rule_value b) {
    const struct body *body = &expansion->function->body;
    const struct operand *x = a.operand, *y = b.operand;
    if (operand_is_constant(x))
        return match_constant(expansion, constant_of_operand(body, x), y);
    if (x->kind != y->kind || a.number != b.number || signs_of(a) != signs_of(b) ||
        !text_equal(operand_suffix(body, x), operand_suffix(body, y)))
        return false;
    if (x->kind == OPERAND_SPECIAL)
        return text_equal(module_text(body->module, operand_name_span(body, x)),
                          module_text(body->module, operand_name_span(body, y)));
    if (!operand_is_compound(x))
        return x->value == y->value;
    if (x->kind == OPERAND_ADDRESS)
        return operand_location(body, x).offset == operand_location(body, y).offset &&
               match_value(expansion, whole(operand_items(x)), whole(operand_items(y)));
    bool is_same = operand_count(x) == operand_count(y);
    for (uint32_t i = 0; is_same && i < operand_count(x); i++)
        is_same = match_value(expansion, whole(operand_items(x) + i), whole(operand_items(y) + i));
    return is_same;
}

bool match_value(const struct expansion *expansion, struct rule_value a, struct rule_value b) {
    if (a.kind == VALUE_OPERAND && b.kind == VALUE_OPERAND)
        return is_same_operand(expansion, a, b);
    if (a.kind == VALUE_INTEGER && b.kind == VALUE_OPERAND)
        return match_constant(
            expansion, (struct constant){(uint64_t)a.number, OPERAND_INTEGER, false}, b.operand);
    if (a.kind == VALUE_OPERAND && b.kind == VALUE_INTEGER)
        return match_value(expansion, b, a);
    bool is_same = a.kind == b.kind && a.number == b.number;
    for (int64_t i = 0; is_same && a.kind == VALUE_LIST && i < a.number; i++)
        is_same = match_value(expansion, a.items[i], b.items[i]);
    return is_same;
}

/* A name that is captured twice must be the same operand both times. */
static bool capture(const struct expansion *expansion, const struct rule_node *pattern,
                    struct rule_value value, struct rule_value *frame) {
    if (pattern->slot == NO_INDEX)
        return true;
    if (frame[pattern->slot].kind != VALUE_NONE)
        return match_value(expansion, frame[pattern->slot], value);
    frame[pattern->slot] = value;
    return true;
}

static bool match_list(struct expansion *expansion, const struct rule_node *pattern,
                       const struct operand *operands, uint32_t count, struct rule_value *frame) {
    uint32_t required = 0, at = 0;
    for (const struct rule_node *item = pattern; item; item = item->next)
        required += item->kind != PATTERN_REST && !item->is_optional;
    if (count < required)
        return false;
    for (uint32_t spare = count - required; pattern; pattern = pattern->next) {
        if (pattern->kind == PATTERN_REST) {
            struct rule_value *items = NEW_ARRAY(expansion->arena, struct rule_value, spare);
            const struct rule_value rest = {.kind = VALUE_LIST, .number = spare, .items = items};
            for (; spare; spare--)
                *items++ = whole(&operands[at++]);
            if (!capture(expansion, pattern, rest, frame))
                return false;
        } else if (!pattern->is_optional || spare) {
            spare -= pattern->is_optional;
            if (!match_operand(expansion, pattern, &operands[at++], frame))
                return false;
        }
    }
    return at == count;
}

/* [a], [a+0] and a[0] are one address. A lone capture takes the offset along. */
static bool match_location(struct expansion *expansion, const struct rule_node *base,
                           const struct operand *operand, struct rule_value *frame) {
    const struct location location = operand_location(&expansion->function->body, operand);
    const struct rule_node *offset = base->next;
    struct rule_value inside = whole(location.base);
    if (location.index)
        return false;
    if (!offset && (base->kind == PATTERN_ANY || base->kind == PATTERN_REST)) {
        inside.number = location.offset;
        return capture(expansion, base, inside, frame);
    }
    if (!match_operand(expansion, base, location.base, frame))
        return false;
    if (offset && offset->kind == PATTERN_ANY)
        return capture(expansion, offset,
                       (struct rule_value){.kind = VALUE_INTEGER, .number = location.offset},
                       frame);
    return offset ? offset->kind == PATTERN_CONSTANT && offset->number == location.offset
                  : location.offset == 0;
}

static bool match_compound(struct expansion *expansion, const struct rule_node *pattern,
                           const struct operand *operand, struct rule_value *frame) {
    const enum operand_kind kind = (enum operand_kind)pattern->operation;
    if (kind == OPERAND_ADDRESS)
        return (operand->kind == OPERAND_ADDRESS || operand->kind == OPERAND_ELEMENT) &&
               !(operand->flags & OPERAND_SUFFIX) &&
               match_location(expansion, pattern->a, operand, frame);
    if (kind == OPERAND_SUM)
        return operand->kind <= OPERAND_SUM &&
               match_location(expansion, pattern->a, operand, frame);
    if (operand->kind == kind)
        return match_list(expansion, pattern->a, operand_items(operand), operand_count(operand),
                          frame);
    /* `?d{|?p}` also matches a plain operand. */
    return kind == OPERAND_PAIR && match_list(expansion, pattern->a, operand, 1, frame);
}

static bool has_name(const struct body *body, const struct operand *operand, struct text name) {
    if (operand->kind > OPERAND_SINK)
        return false;
    const struct text own = module_text(body->module, operand_name_span(body, operand));
    return own.size <= name.size && memcmp(own.data, name.data, own.size) == 0 &&
           text_equal(operand_suffix(body, operand),
                      (struct text){name.data + own.size, name.size - own.size});
}

bool match_operand(struct expansion *expansion, const struct rule_node *pattern,
                   const struct operand *operand, struct rule_value *frame) {
    struct rule_value value = whole(operand);
    switch (pattern->kind) {
    case PATTERN_COMPOUND:
        return match_compound(expansion, pattern, operand, frame);
    case PATTERN_CONSTANT:
        return match_constant(
            expansion,
            (struct constant){(uint64_t)pattern->number, (uint8_t)pattern->operation, false},
            operand);
    case PATTERN_NAME:
        return signs_of(value) == pattern->signs &&
               has_name(&expansion->function->body, operand, pattern->text);
    default:
        if (pattern->signs && pattern->signs != signs_of(value))
            return false;
        value.lacks_sign = pattern->signs != 0;
        return capture(expansion, pattern, value, frame);
    }
}

bool match_operands(struct expansion *expansion, const struct rule *rule,
                    struct rule_value *frame) {
    const struct statement *statement = expansion->statement;
    const struct operand *guard = statement_guard(statement);
    return (!rule->has_operands || match_list(expansion, rule->operands, statement->operands,
                                              statement->operand_count, frame)) &&
           (!rule->guard || (guard && match_operand(expansion, rule->guard, guard, frame)));
}

/* The values of expressions. Integers follow PTX's own rules: see parser/constants.h. */
#include "analysis/legality.h"
#include "isa/floats.h"
#include "lexer/lexer.h"
#include "passes/rules/expansion.h"

#include <inttypes.h>

void expansion_fail(struct expansion *expansion, const struct rule_node *node, const char *format,
                    ...) {
    if (expansion->fault)
        return;
    va_list arguments;
    va_start(arguments, format);
    expansion->problem = text_vformat(expansion->arena, format, arguments);
    va_end(arguments);
    expansion->fault = node;
}

bool expansion_enter(struct expansion *expansion, const struct rule_node *node) {
    const bool had_fault = expansion->fault != NULL;
    if (++expansion->depth > LIMIT_RULE_DEPTH)
        expansion_fail(expansion, node, "more than the limit of %d levels of macros and values",
                       LIMIT_RULE_DEPTH);
    if (++expansion->steps > LIMIT_RULE_STEPS || expansion->out.size > LIMIT_RULE_STEPS)
        expansion_fail(expansion, node, "more than the limit of %u steps or bytes for one match",
                       LIMIT_RULE_STEPS);
    expansion->is_over_limit |= expansion->fault && !had_fault;
    return !expansion->fault;
}

static struct rule_value integer(int64_t number) {
    return (struct rule_value){.kind = VALUE_INTEGER, .number = number};
}

static struct rule_value value_of(struct constant constant) {
    return (struct rule_value){.kind = VALUE_INTEGER,
                               .is_unsigned = constant.is_unsigned,
                               .number = (int64_t)constant.bits};
}

static struct rule_value word_after_dot(const char *dotted) {
    return dotted && *dotted
               ? (struct rule_value){.kind = VALUE_WORDS, .words = text_of(dotted + 1)}
               : (struct rule_value){0};
}

static bool holds_items(struct rule_value value) {
    return value.kind == VALUE_OPERAND && value.operand->kind >= OPERAND_TUPLE;
}

int64_t value_count(struct rule_value value) {
    return value.kind >= VALUE_VECTOR ? value.number
           : holds_items(value)       ? operand_count(value.operand)
                                      : value.kind != VALUE_NONE;
}

struct rule_value value_item(struct rule_value value, int64_t index) {
    if (holds_items(value))
        value.operand = operand_items(value.operand) + index;
    return value.kind >= VALUE_VECTOR ? value.items[index] : value;
}

static bool is_constant(struct rule_value value) {
    return value.kind == VALUE_INTEGER ||
           (value.kind == VALUE_OPERAND && operand_is_constant(value.operand));
}

/* A captured constant counts as its value in the instruction's type, however it is spelled. */
static struct constant integer_of(const struct expansion *expansion, struct rule_value value) {
    if (value.kind == VALUE_INTEGER)
        return (struct constant){(uint64_t)value.number, OPERAND_INTEGER, value.is_unsigned};
    return constant_in_type(constant_of_operand(&expansion->function->body, value.operand),
                            operand_type(expansion->function, expansion->statement, value.operand));
}

/* As it would be written, which does not count as a read or a write. */
static struct text spell(struct expansion *expansion, struct rule_value value) {
    if (value.kind == VALUE_WORDS)
        return value.words;
    struct expansion copy = *expansion;
    copy.out = (struct builder){.arena = expansion->arena};
    copy.definitions = (index_vector){0};
    copy.other_names = (text_vector){0};
    copy.uses = NULL;
    write_value(&copy, value);
    expansion->steps = copy.steps + (uint32_t)copy.out.size;
    if (copy.fault)
        expansion_fail(expansion, copy.fault, "%s", copy.problem);
    return builder_text(&copy.out);
}

static struct constant need_constant(struct expansion *expansion, const struct rule_node *node,
                                     struct rule_value value) {
    if (is_constant(value))
        return integer_of(expansion, value);
    expansion_fail(expansion, node, "the rule needs a constant, and has '%.*s'",
                   TEXT_ARGS(spell(expansion, value)));
    return (struct constant){.kind = OPERAND_INTEGER};
}

static struct constant evaluate_constant(struct expansion *expansion, const struct rule_node *node,
                                         const struct rule_value *frame) {
    return need_constant(expansion, node, evaluate(expansion, node, frame));
}

int64_t evaluate_integer(struct expansion *expansion, const struct rule_node *node,
                         const struct rule_value *frame) {
    return (int64_t)evaluate_constant(expansion, node, frame).bits;
}

bool evaluate_condition(struct expansion *expansion, const struct rule_node *node,
                        const struct rule_value *frame) {
    const struct rule_value value = evaluate(expansion, node, frame);
    return !expansion->fault &&
           (value.kind == VALUE_INTEGER ? value.number : value_count(value)) != 0;
}

static struct constant literal_of(const struct rule_node *node) {
    return (struct constant){(uint64_t)node->number, OPERAND_INTEGER, node->is_unsigned};
}

bool evaluate_to_constant(const struct rule_node *node, struct constant *constant) {
    struct constant right;
    *constant = literal_of(node);
    if (node->kind == EXPRESSION_UNARY)
        return evaluate_to_constant(node->a, constant) &&
               constant_apply_unary(node->operation, constant) == CONSTANT_OK;
    if (node->kind == EXPRESSION_BINARY)
        return evaluate_to_constant(node->a, constant) && evaluate_to_constant(node->b, &right) &&
               constant_apply_binary(node->operation, constant, right) == CONSTANT_OK;
    return node->kind == EXPRESSION_INTEGER;
}

/* Compares a captured constant with one that the rule spells, such as `2.0`. */
static bool is_spelled_as(const struct expansion *expansion, const struct operand *operand,
                          struct text spelling) {
    const bool is_negative = spelling.size && spelling.data[0] == '-';
    struct lexer lexer = {spelling.data, is_negative, (uint32_t)spelling.size, false};
    struct span token;
    const int kind = spelling.size ? lexer_next(&lexer, &token) : TOKEN_END;
    if (kind < TOKEN_INTEGER || kind > TOKEN_DECIMAL || token.end != spelling.size)
        return false;
    struct constant constant = constant_of_token(
        kind, (struct text){spelling.data + token.start, token.end - token.start});
    if (is_negative)
        constant_apply_unary('-', &constant);
    return match_constant(expansion, constant, operand);
}

static bool are_equal(struct expansion *expansion, struct rule_value a, struct rule_value b) {
    if (a.kind != VALUE_OPERAND && b.kind == VALUE_OPERAND)
        return are_equal(expansion, b, a);
    if (is_constant(a) && is_constant(b) && a.kind == b.kind)
        return integer_of(expansion, a).bits == integer_of(expansion, b).bits;
    if (a.kind == VALUE_OPERAND && (b.kind == VALUE_OPERAND || b.kind == VALUE_INTEGER))
        return match_value(expansion, a, b);
    if (a.kind == VALUE_OPERAND && is_constant(a))
        return is_spelled_as(expansion, a.operand, spell(expansion, b));
    return text_equal(spell(expansion, a), spell(expansion, b));
}

static struct rule_value evaluate_binary(struct expansion *expansion, const struct rule_node *node,
                                         const struct rule_value *frame) {
    const int operation = node->operation;
    if (operation == TOKEN_AND || operation == TOKEN_OR)
        return integer(evaluate_condition(expansion, node->a, frame) == (operation == TOKEN_OR)
                           ? operation == TOKEN_OR
                           : evaluate_condition(expansion, node->b, frame));
    if (operation == TOKEN_EQUAL || operation == TOKEN_NOT_EQUAL) {
        const struct rule_value a = evaluate(expansion, node->a, frame);
        return integer(are_equal(expansion, a, evaluate(expansion, node->b, frame)) ==
                       (operation == TOKEN_EQUAL));
    }
    struct constant result = evaluate_constant(expansion, node->a, frame);
    const struct constant right = evaluate_constant(expansion, node->b, frame);
    if (constant_apply_binary(operation, &result, right) != CONSTANT_OK)
        expansion_fail(expansion, node, "the rule divides by zero");
    return value_of(result);
}

static struct rule_value evaluate_unary(struct expansion *expansion, const struct rule_node *node,
                                        const struct rule_value *frame) {
    if (node->operation == '!')
        return integer(!evaluate_condition(expansion, node->a, frame));
    const struct rule_value value = evaluate(expansion, node->a, frame);
    if (node->operation == '-' && node->a->kind == EXPRESSION_PIECES) /* as in `?b == -2.0` */
        return (struct rule_value){.kind = VALUE_WORDS,
                                   .words =
                                       text_of(text_format(expansion->arena, "-%.*s",
                                                           TEXT_ARGS(spell(expansion, value))))};
    /* `?(-?b)` of a float is its negative, and not that of its bits. */
    const enum type type =
        node->operation == '-' && value.kind == VALUE_OPERAND && is_constant(value)
            ? operand_type(expansion->function, expansion->statement, value.operand)
            : TYPE_NONE;
    struct constant result = need_constant(expansion, node->a, value);
    if (type == TYPE_F32 || type == TYPE_F64)
        result.kind = type == TYPE_F32 ? OPERAND_F32 : OPERAND_F64;
    constant_apply_unary(node->operation, &result);
    return value_of(result);
}

/* float(?a, ?t): the bits of a constant's number in that type. Any other operand stays itself. */
static struct rule_value to_float(const struct expansion *expansion, struct rule_value value,
                                  enum type type) {
    if (!is_constant(value))
        return value;
    const struct constant own =
        value.kind == VALUE_INTEGER
            ? integer_of(expansion, value)
            : constant_of_operand(&expansion->function->body, value.operand);
    const struct float_format *format = type == TYPE_F64    ? &FORMAT_F64
                                        : type == TYPE_F16  ? &FORMAT_F16
                                        : type == TYPE_BF16 ? &FORMAT_BF16
                                                            : &FORMAT_F32;
    if (own.kind == (type == TYPE_F64 ? OPERAND_F64 : OPERAND_F32) && type_bits(type) > 16)
        return integer((int64_t)own.bits); /* with any NaN's payload */
    const double number =
        own.kind == OPERAND_INTEGER
            ? (double)(int64_t)own.bits
            : float_value(own.kind == OPERAND_F32 ? &FORMAT_F32 : &FORMAT_F64, own.bits);
    return integer((int64_t)float_bits(format, number));
}

static bool has_items(struct expansion *expansion, const struct rule_node *node, int64_t limit,
                      int64_t first, int64_t count) {
    if (first < 0 || count < 0 || first > limit || count > limit - first)
        expansion_fail(expansion, node,
                       "the rule asks for %" PRId64 " from item %" PRId64 " on, of %" PRId64, count,
                       first, limit);
    return !expansion->fault;
}

/* Of a vector; or of a name, as t4, t5 for slice(t, 4, 2). */
static struct rule_value slice(struct expansion *expansion, const struct rule_node *node,
                               struct rule_value whole, const struct rule_value *frame) {
    const int64_t first = evaluate_integer(expansion, node->a->next, frame);
    const int64_t count = evaluate_integer(expansion, node->a->next->next, frame);
    const bool is_name = whole.kind == VALUE_PIECES && !whole.is_numbered;
    if (!has_items(expansion, node, is_name ? LIMIT_NESTED_OPERANDS : value_count(whole), first,
                   count))
        return (struct rule_value){0};
    struct rule_value *items = NEW_ARRAY(expansion->arena, struct rule_value, (size_t)count);
    expansion->steps += (uint32_t)count;
    for (int64_t i = 0; i < count; i++) {
        items[i] = value_item(whole, first + i);
        items[i].is_numbered |= is_name;
        items[i].number = is_name ? first + i : items[i].number;
    }
    return (struct rule_value){.kind = VALUE_VECTOR, .number = count, .items = items};
}

static const struct variable *variable_of(const struct expansion *expansion,
                                          struct rule_value value) {
    if (value.kind != VALUE_OPERAND)
        return NULL;
    const struct body *body = &expansion->function->body;
    return symbol_variable(operand_symbol(body, operand_location(body, value.operand).base));
}

static enum type type_of_value(const struct expansion *expansion, struct rule_value value) {
    const struct variable *variable = variable_of(expansion, value);
    return value.kind == VALUE_WORDS ? type_spelled(value.words)
           : variable                ? variable->type
                                     : TYPE_NONE;
}

/* has(), takes() and shape(), which ask about the opcode that matched. */
static int64_t ask_opcode(struct expansion *expansion, const struct rule_node *node,
                          struct text word) {
    const struct opcode *opcode = expansion->opcode;
    if (!opcode || !word.size)
        return 0;
    if (node->operation == FUNCTION_SHAPE)
        return opcode_number(opcode, word.data[0]);
    const char *modifier = text_format(expansion->arena, ".%.*s", TEXT_ARGS(word));
    if (opcode_has(opcode, modifier) || node->operation == FUNCTION_HAS)
        return opcode_has(opcode, modifier);
    const char *with = text_format(expansion->arena, "%s%s", opcode->spelling.data, modifier);
    expansion->steps += LIMIT_RULE_STEPS / 1024;
    return opcode_in_legal_order(expansion->arena, text_of(with))->form_count != 0;
}

/* sm(), version() and address_bits(). */
static uint32_t ask_header(const struct expansion *expansion, const struct rule_node *node) {
    const struct header *header = &expansion->module->header;
    const struct rule_request *request = expansion->request;
    if (node->operation == FUNCTION_SM)
        return request->sm ? request->sm(request->context, expansion->opcode) : header->sm;
    if (node->operation == FUNCTION_VERSION)
        return request->version ? request->version : header->version;
    return header->address_size;
}

static struct rule_value ask_known(const struct expansion *expansion, struct text name) {
    const struct rule_request *request = expansion->request;
    const uint32_t fact = request->known ? request->known(request->context, expansion->function,
                                                          expansion->statement, name)
                                         : NO_INDEX;
    return fact == NO_INDEX ? (struct rule_value){0} : integer(fact);
}

enum { BLOCK_BARRIERS = 16, BLOCK_THREADS = 1024 };

/* One more than the highest barrier that the statement may name. */
static uint64_t barriers_up_to(const struct body *body, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    if (statement->kind != STATEMENT_INSTRUCTION ||
        (opcode->mnemonic != OP_BAR && opcode->mnemonic != OP_BARRIER) ||
        opcode_has(opcode, ".warp"))
        return 0;
    const uint32_t index = opcode_has(opcode, ".red");
    if (index >= statement->operand_count)
        return 0;
    const struct operand *number = &statement->operands[index];
    return operand_is_constant(number) ? operand_constant(body, number) % BLOCK_BARRIERS + 1
                                       : BLOCK_BARRIERS;
}

uint32_t evaluate_barrier_count(const struct module *module) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        for (uint32_t j = 0; j < body->statement_count; j++) {
            const uint64_t own = barriers_up_to(body, &body->statements[j]);
            count = own > count ? own : count;
        }
    }
    return (uint32_t)count;
}

uint32_t rules_most_threads(const struct function *function) {
    const struct directive *bound = function ? function_directive(function, ".reqntid") : NULL;
    if (function && !bound)
        bound = function_directive(function, ".maxntid");
    return bound ? (uint32_t)directive_thread_count(bound) : BLOCK_THREADS;
}

static struct rule_value evaluate_function(struct expansion *expansion,
                                           const struct rule_node *node,
                                           const struct rule_value *frame) {
    if (node->operation == FUNCTION_THREADS)
        return integer(rules_most_threads(expansion->function));
    if (node->operation == FUNCTION_BARRIERS)
        return integer(expansion->barrier_count);
    if (node->operation == FUNCTION_CHAINED)
        return integer(expansion_is_chained(expansion));
    if (!node->a)
        return integer(ask_header(expansion, node));
    const struct rule_value value = evaluate(expansion, node->a, frame);
    const struct variable *variable = variable_of(expansion, value);
    const enum type type = type_of_value(expansion, value);
    switch ((enum rule_function)node->operation) {
    case FUNCTION_COUNT:
        return integer(value_count(value));
    case FUNCTION_SLICE:
        return slice(expansion, node, value, frame);
    case FUNCTION_FLOAT:
        return to_float(expansion, value,
                        type_of_value(expansion, evaluate(expansion, node->a->next, frame)));
    case FUNCTION_FIRST:
    case FUNCTION_RANK:
        return integer(expansion_search_run(expansion, node, value));
    case FUNCTION_SAME:
        return integer(expansion->run.count == 0 ||
                       match_value(expansion, value,
                                   evaluate(expansion, node->a, expansion->run.items->captures)));
    case FUNCTION_KNOWN:
        return ask_known(expansion, spell(expansion, value));
    case FUNCTION_BITS:
        return integer(type_bits(type));
    case FUNCTION_TYPE:
        return word_after_dot(type ? type_name(type) : NULL);
    case FUNCTION_SPACE:
        return word_after_dot(variable ? space_name(variable->space) : NULL);
    case FUNCTION_CONSTANT:
        return integer(is_constant(value));
    case FUNCTION_INTEGER:
        return integer(value.kind == VALUE_INTEGER ||
                       (value.kind == VALUE_OPERAND && value.operand->kind == OPERAND_INTEGER));
    case FUNCTION_REGISTER:
        return integer(value.kind == VALUE_OPERAND && value.operand->kind == OPERAND_REGISTER &&
                       value.number == 0);
    default:
        return integer(ask_opcode(expansion, node, spell(expansion, value)));
    }
}

static struct rule_value evaluate_vector(struct expansion *expansion, const struct rule_node *node,
                                         const struct rule_value *frame) {
    struct rule_value *items = NEW_ARRAY(expansion->arena, struct rule_value, (size_t)node->number);
    int64_t count = 0;
    for (const struct rule_node *item = node->a; item; item = item->next)
        items[count++] = evaluate(expansion, item, frame);
    return (struct rule_value){.kind = VALUE_VECTOR, .number = count, .items = items};
}

static struct rule_value evaluate_item(struct expansion *expansion, const struct rule_node *node,
                                       const struct rule_value *frame) {
    const struct rule_value whole = evaluate(expansion, node->a, frame);
    const int64_t index = evaluate_integer(expansion, node->b, frame);
    return has_items(expansion, node, value_count(whole), index, 1) ? value_item(whole, index)
                                                                    : (struct rule_value){0};
}

static struct rule_value evaluate_node(struct expansion *expansion, const struct rule_node *node,
                                       const struct rule_value *frame) {
    switch (node->kind) {
    case EXPRESSION_WORD:
        return (struct rule_value){.kind = VALUE_WORDS, .words = node->text};
    case EXPRESSION_CAPTURE:
        return frame[node->slot];
    case EXPRESSION_THIS:
        if (!expansion->statement)
            expansion_fail(expansion, node, "there is no instruction here for '?this' to be");
        return (struct rule_value){.kind = expansion->statement ? VALUE_THIS : VALUE_NONE};
    case EXPRESSION_PIECES:
        return (struct rule_value){.kind = VALUE_PIECES, .pieces = node->a, .frame = frame};
    case EXPRESSION_VECTOR:
        return evaluate_vector(expansion, node, frame);
    case EXPRESSION_UNARY:
        return evaluate_unary(expansion, node, frame);
    case EXPRESSION_BINARY:
        return evaluate_binary(expansion, node, frame);
    case EXPRESSION_CHOICE:
        return evaluate(expansion,
                        evaluate_condition(expansion, node->a, frame) ? node->b : node->c, frame);
    case EXPRESSION_ITEM:
        return evaluate_item(expansion, node, frame);
    case EXPRESSION_IN:
        return integer(match_word(spell(expansion, evaluate(expansion, node->a, frame)), node->b));
    case EXPRESSION_FUNCTION:
        return evaluate_function(expansion, node, frame);
    default:
        return value_of(literal_of(node));
    }
}

struct rule_value evaluate(struct expansion *expansion, const struct rule_node *node,
                           const struct rule_value *frame) {
    const struct rule_value value = expansion_enter(expansion, node)
                                        ? evaluate_node(expansion, node, frame)
                                        : (struct rule_value){0};
    expansion->depth--;
    return value;
}

/* Reads a rule file: its rules, macros and definitions. */
#include "passes/rules/reader.h"

#include <fnmatch.h>

#define RULES_FORMAT "1"

struct rules *rules_new(struct job *job) {
    struct rules *rules = NEW(job->arena, struct rules);
    rules->job = job;
    return rules;
}

uint32_t rules_count(const struct rules *rules) {
    return rules->list.count;
}

struct place rules_place(const struct rules *rules, uint32_t rule) {
    return rules->list.items[rule].place;
}

void rules_set_aside(struct rules *rules) {
    rules->set_aside = rules->list;
    rules->list = (rule_vector){0};
    rules->entry_rules.count = 0;
    rules->macros_set_aside = rules->macros.count;
    rules->definitions_set_aside = rules->definitions.count;
}

void rules_bring_back(struct rules *rules) {
    for (uint32_t i = 0; i < rules->set_aside.count; i++)
        VECTOR_PUSH(rules->job->arena, &rules->list, rules->set_aside.items[i]);
}

void rules_restart(struct rules *rules) {
    rules->rounds = 0;
    for (uint32_t i = 0; i < rules->definitions.count; i++)
        rules->definitions.items[i].is_emitted = false;
}

/* Whether the replacement is one word, such as `ld.global.nc` or `.ftz.f32`, and not `?this`. */
static bool is_opcode(const struct rule_node *step) {
    if (step->kind != STEP_INSTRUCTION && step->kind != STEP_DIRECTIVE)
        return false;
    for (const struct rule_node *piece = step->a; piece; piece = piece->next)
        if (piece->is_spaced || (piece->kind == PIECE_VALUE && piece->a->kind == EXPRESSION_THIS))
            return false;
    return true;
}

static void read_replacement(struct reader *reader, struct rule *rule) {
    rule->action = ACTION_STATEMENTS;
    if (rule->subject == SUBJECT_OPERAND) {
        rule->action = ACTION_OPERAND;
        rule->replacement = read_pieces(reader, END_OF_LINE);
    } else if (reader_next_is(reader, "{")) {
        rule->replacement = read_block(reader);
    } else {
        rule->replacement = read_line(reader);
        const struct rule_node *step = rule->replacement->a;
        if (rule->subject == SUBJECT_INSTRUCTION && !rule->has_operands && is_opcode(step)) {
            rule->action = ACTION_OPCODE;
            rule->replacement = step->a;
        }
    }
    reader_take_if(reader, ";");
}

static void add_rule(struct reader *reader, struct rule rule) {
    struct rules *rules = reader->rules;
    rules->has_operand_rules |= rule.subject == SUBJECT_OPERAND;
    rules->has_statement_rules |= rule.action == ACTION_STATEMENTS;
    if (rule.subject >= SUBJECT_KERNEL)
        VECTOR_PUSH(reader->arena, &rules->entry_rules, rules->list.count);
    VECTOR_PUSH(reader->arena, &rules->list, rule);
}

static void read_rule(struct reader *reader) {
    struct rule rule = {0};
    reader->owner = OWNER_RULE;
    read_pattern(reader, &rule);
    reader_expect(reader, "=>");
    read_replacement(reader, &rule);
    add_rule(reader, rule);
}

static void add_name(struct reader *reader, struct table *names, const struct rule_node *name,
                     uint32_t index, uint32_t set_aside) {
    uint32_t *slot = table_slot(reader->arena, names, name->text);
    if (*slot != NO_INDEX && *slot >= set_aside)
        reader_fail(reader, name->place.span, "'%.*s' is defined twice", TEXT_ARGS(name->text));
    *slot = index;
}

static void read_macro(struct reader *reader) {
    struct rules *rules = reader->rules;
    const struct rule_node *name = reader_new_node(reader, PIECE_NAME);
    if (reader->token->kind != TOKEN_WORD)
        reader_expected(reader, "the macro's name");
    reader_take(reader);
    reader_expect(reader, "(");
    while (reader->captures.count ? reader_take_if(reader, ",") : !reader_next_is(reader, ")"))
        reader_add_capture(reader, read_capture_name(reader));
    reader_expect(reader, ")");
    reader->owner = OWNER_MACRO + rules->macros.count;
    const struct macro macro = {reader->captures.count, read_block(reader)};
    add_name(reader, &rules->macro_names, name, rules->macros.count, rules->macros_set_aside);
    VECTOR_PUSH(reader->arena, &rules->macros, macro);
}

/* The one name outside all brackets, and before any initializer. */
static const struct rule_node *defined_name(struct reader *reader, const struct rule_node *head) {
    const struct rule_node *name = NULL;
    uint32_t depth = 0;
    const struct span start = head->place.span;
    for (const struct rule_node *piece = head; piece; piece = piece->next) {
        depth += text_is(piece->text, "(") || text_is(piece->text, "{");
        depth -= text_is(piece->text, ")") || text_is(piece->text, "}");
        if (depth == 0 && !name && piece->kind == PIECE_NAME)
            name = piece;
        if (depth == 0 && (text_is(piece->text, ",") || text_is(piece->text, "<")))
            reader_fail(reader, piece->place.span, "a rule file declares one name at a time");
    }
    if (!name)
        reader_fail(reader, start, "this declares no name");
    return name ? name : head;
}

static void read_definition(struct reader *reader) {
    struct rules *rules = reader->rules;
    struct definition definition = {.linkage = linkage_named(token_text(reader, reader->token))};
    const bool is_function = text_is(
        token_text(reader, reader_peek(reader, definition.linkage != LINKAGE_INTERNAL)), ".func");
    reader->owner = OWNER_DEFINITION;
    definition.head = read_pieces(reader, is_function ? END_OF_HEADER : END_OF_STATEMENT);
    const struct rule_node *name = defined_name(reader, definition.head);
    definition.name = name->text;
    if (reader_next_is(reader, "{"))
        definition.body = read_block(reader);
    else
        reader_expect(reader, ";");
    if (rules->definitions.count == LIMIT_RULE_DEFINITIONS)
        reader_over_limit(reader, name->place.span, LIMIT_RULE_DEFINITIONS, "definitions");
    add_name(reader, &rules->definition_names, name, rules->definitions.count,
             rules->definitions_set_aside);
    VECTOR_PUSH(reader->arena, &rules->definitions, definition);
}

/* `.global .u32 n;` is a definition, and `.global => ...` is a rule. */
static bool is_at_definition(const struct reader *reader) {
    const struct text word = token_text(reader, reader->token);
    const struct token *token = reader_peek(reader, 1);
    if (text_is(word, ".func"))
        return token->kind != TOKEN_ARROW && !text_is(token_text(reader, token), "if");
    if (reader->token->kind != TOKEN_DOT_WORD ||
        (linkage_named(word) == LINKAGE_INTERNAL && space_named(word) == SPACE_GENERIC))
        return false;
    while (token != reader->end && token->kind != ';' && token->kind != TOKEN_ARROW &&
           !text_is(token_text(reader, token), ".func"))
        token++;
    return token->kind != TOKEN_ARROW;
}

static bool start(struct reader *reader, struct rules *rules, const struct source *source) {
    rules->bytes_read += source->size;
    if (rules->bytes_read > LIMIT_RULE_BYTES) {
        report_error(rules->job, place_of_file(source), "limit",
                     "more than the limit of %u bytes of rules", LIMIT_RULE_BYTES);
        return false;
    }
    reader_start(reader, rules, source);
    return true;
}

bool rules_read(struct rules *rules, const struct source *source) {
    struct reader reader;
    if (!start(&reader, rules, source))
        return false;
    if (reader_take_if(&reader, ".rules") && !reader_take_if(&reader, RULES_FORMAT))
        reader_fail(&reader, reader.token->span,
                    "this ptxfix reads only '.rules " RULES_FORMAT
                    "'; is the file for a newer one?");
    while (reader.token != reader.end) {
        reader.captures.count = reader.names.count = 0;
        if (reader_take_if(&reader, ".macro"))
            read_macro(&reader);
        else if (is_at_definition(&reader))
            read_definition(&reader);
        else
            read_rule(&reader);
    }
    arena_free(reader.token_arena);
    return !reader.failed;
}

const struct source *rule_file(const char *path) {
    for (uint32_t i = 0; i < rule_file_count; i++)
        if (strcmp(rule_files[i].name, path) == 0)
            return &rule_files[i];
    return NULL;
}

bool rules_read_builtin(struct rules *rules, const char *glob) {
    for (uint32_t i = 0; i < rule_file_count; i++)
        if (fnmatch(glob, rule_files[i].name, 0) == 0 && !rules_read(rules, &rule_files[i]))
            return false;
    return true;
}

bool rules_read_pattern(struct rules *rules, const struct source *source) {
    struct reader reader;
    struct rule rule = {0};
    if (!start(&reader, rules, source))
        return false;
    read_pattern(&reader, &rule);
    if (reader.token != reader.end)
        reader_expected(&reader, "the end of the pattern");
    add_rule(&reader, rule);
    return !reader.failed;
}

/* Holds what rules write against the parser and the instruction table. Only the functions that
 * change are parsed again, each while it is at hand, and none for a new opcode alone. */
#include "analysis/legality.h"
#include "passes/rules/application.h"

#include <string.h>

struct source *source_at(struct arena *arena, struct text text, struct place place) {
    struct segment *segment = NEW(arena, struct segment);
    struct source *source = NEW(arena, struct source);
    segment->origin = place.span.start;
    *source = (struct source){place.source->name, text.data, (uint32_t)text.size,
                              place.source,       segment,   .segment_count = 1};
    return source;
}

/* One statement that a rule wrote. */
struct written {
    struct matcher *matcher;
    const struct function *function;
    const struct statement *statement;
    const struct statement *original; /* in matcher->function, or NULL */
    uint32_t module_offset;           /* a module symbol must be declared before this offset */
};

/* Marks the function as failed. Returns the job to report to, or NULL on a worker thread. */
static struct job *mark_failed(struct matcher *matcher) {
    matcher->failed = true;
    return matcher->job;
}

static struct place place_of(const struct written *written) {
    return place_in(written->function->body.module, written->statement->span);
}

void report_header_lack(struct job *job, struct place place, const char *lack) {
    report_error(job, place, "header", "%s", lack);
    report_note(job, NOWHERE, "--target and --ptx-version change the header");
}

static bool suits_header(const struct written *written) {
    struct matcher *matcher = written->matcher;
    const struct statement *original = written->original;
    struct arena *arena = matcher->per_function;
    const struct header_choice header = matcher->application->header;
    if (!matcher->application->request.keeps_to_header)
        return true;
    const char *lack = header_lack(
        arena, statement_features(arena, written->function, written->statement), header);
    if (!lack ||
        (original &&
         header_lack(arena, statement_features(arena, matcher->function, original), header)))
        return true;
    if (mark_failed(matcher))
        report_header_lack(matcher->job, place_of(written), lack);
    return false;
}

static bool calls_kernel(const struct function *function, const struct statement *statement) {
    if (!statement || !statement_is(statement, OP_CALL))
        return false;
    const struct function *callee = statement_call(&function->body, statement).callee;
    return callee && callee->is_kernel;
}

static bool has_legal_callee(const struct written *written) {
    struct matcher *matcher = written->matcher;
    if (!calls_kernel(written->function, written->statement) ||
        calls_kernel(matcher->function, written->original) ||
        options_get(matcher->application->rules->job->options, OPTION_ENTRY_CALLS))
        return true;
    if (mark_failed(matcher))
        report_error(matcher->job, place_of(written), "entry-call",
                     "a kernel cannot be called; --entry-calls says what such a call becomes");
    return false;
}

/* An instruction that was illegal before the rule ran may stay illegal. */
static bool is_legal(const struct written *written) {
    const struct statement *statement = written->statement, *original = written->original;
    if (instruction_form(written->function, statement))
        return suits_header(written) && has_legal_callee(written);
    if (original && !instruction_form(written->matcher->function, original) &&
        (statement_is(statement, OP_UNKNOWN)
             ? text_equal(statement->opcode->name, original->opcode->name)
             : text_equal(statement->opcode->spelling, original->opcode->spelling)))
        return true;
    if (instruction_is_legal(written->function, statement))
        return true;
    if (mark_failed(written->matcher))
        legality_report(written->matcher->job, written->function, statement);
    return false;
}

static bool original_names(const struct written *written, struct text name) {
    const struct statement *original = written->original;
    if (!original)
        return false;
    for (int i = -original->nested_count; i < (int)original->operand_count; i++) {
        const struct symbol *symbol =
            operand_symbol(&written->matcher->function->body, &original->operands[i]);
        if (symbol && text_equal(symbol->name, name))
            return true;
    }
    return false;
}

static bool has_legal_names(const struct written *written) {
    const struct statement *statement = written->statement;
    const struct body *body = &written->function->body;
    const struct symbol *symbol = NULL;
    const char *problem = NULL;
    for (int i = -statement->nested_count; !problem && i < (int)statement->operand_count; i++) {
        symbol = operand_symbol(body, &statement->operands[i]);
        if (symbol && symbol->kind == SYMBOL_UNDECLARED)
            problem = "is not declared";
        else if (symbol && statement->operands[i].kind == OPERAND_MODULE_SYMBOL &&
                 symbol->first_declared > written->module_offset)
            problem = "is declared only further down";
        problem = problem && !original_names(written, symbol->name) ? problem : NULL;
    }
    for (uint32_t i = 0;
         !problem && statement->kind != STATEMENT_INSTRUCTION && i < statement->symbol_count; i++) {
        symbol = &body->symbols[statement->symbol + i];
        problem = symbol->clashes_with == NO_INDEX ? NULL : "is declared twice";
    }
    if (problem && mark_failed(written->matcher))
        report_error(written->matcher->job, place_of(written), "rule", "'%.*s' %s",
                     TEXT_ARGS(symbol->name), problem);
    return !problem;
}

void validate_opcode(struct matcher *matcher, const struct hit *hit, const struct opcode *opcode) {
    struct statement statement = *hit->match.statement;
    statement.opcode = opcode;
    const struct written written = {matcher, matcher->function, &statement, hit->match.statement,
                                    0};
    if (!is_legal(&written) && matcher->job)
        report_note(matcher->job, rules_place(matcher->application->rules, hit->match.rule),
                    "this rule writes '%s'", opcode->spelling.data);
}

/* A body with its replacements in it. */
struct draft_body {
    struct matcher *matcher;
    struct source *source;
    struct module module;
    struct function function;
    const struct hit *hits;
    uint32_t count;
    uint32_t module_offset;
};

/* The place in the rule that wrote the text at `offset`. */
static struct place author(const struct draft_body *draft, uint32_t index, uint32_t offset) {
    const struct hit *hit = &draft->hits[index];
    uint32_t count = hit->mark_count;
    while (count > 1 && draft->hits[index].drafted.start + hit->marks[count - 1].offset > offset)
        count--;
    return count ? hit->marks[count - 1].step->place
                 : rules_place(draft->matcher->application->rules, hit->match.rule);
}

/* Makes the next error point at the line that matched or, in a definition, at the rule file. */
static void point_errors_at(struct draft_body *draft, uint32_t index, uint32_t offset) {
    const struct hit *hit = &draft->hits[index];
    if (!draft->matcher->job)
        return;
    const struct place place = hit->match.function
                                   ? place_in(draft->matcher->application->module, hit->span)
                                   : author(draft, index, offset);
    *draft->source = *source_at(draft->matcher->per_function,
                                (struct text){draft->source->text, draft->source->size}, place);
}

static void blame_rule(const struct draft_body *draft, uint32_t index, struct span span) {
    if (draft->matcher->job && draft->hits[index].match.function)
        report_note(draft->matcher->job, author(draft, index, span.start), "this rule writes: %.*s",
                    TEXT_ARGS(source_text(draft->source, span)));
}

static void validate_statements(struct draft_body *draft) {
    const struct body *body = &draft->function.body;
    uint32_t index = 0;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        while (index < draft->count && draft->hits[index].drafted.end <= statement->span.start)
            index++;
        if (index == draft->count || draft->hits[index].drafted.start >= statement->span.end)
            continue;
        const struct written written = {draft->matcher, &draft->function, statement,
                                        draft->hits[index].match.statement, draft->module_offset};
        point_errors_at(draft, index, statement->span.start);
        if (has_legal_names(&written) &&
            (statement->kind == STATEMENT_INSTRUCTION ? is_legal : suits_header)(&written))
            continue;
        blame_rule(draft, index, statement->span);
        /* One error for each match is enough. */
        if (!draft->matcher->job || draft->matcher->job->muted || ++index == draft->count)
            return;
    }
}

static bool replaces_call(const struct hit *hit) {
    return hit->match.statement && statement_is(hit->match.statement, OP_CALL);
}

/* A load of the result of a call that is gone makes ptxas crash. */
static void validate_results(struct draft_body *draft) {
    const struct body *body = &draft->function.body;
    uint32_t last = 0;
    while (last < draft->count && !replaces_call(&draft->hits[last]))
        last++;
    if (last == draft->count)
        return;
    const uint32_t own = draft->function.result_count + draft->function.parameter_count;
    bool *is_passed = NEW_ARRAY(draft->matcher->per_function, bool, body->symbol_count);
    for (uint32_t i = 0, next = last; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        for (; next < draft->count && draft->hits[next].drafted.start <= statement->span.start;
             next++)
            last = replaces_call(&draft->hits[next]) ? next : last;
        const bool is_call = statement_is(statement, OP_CALL);
        for (int k = -statement->nested_count; k < 0; k++) {
            const struct operand *operand = &statement->operands[k];
            if (operand->kind != OPERAND_LOCAL_SYMBOL || operand->value < own)
                continue;
            const struct symbol *symbol = &body->symbols[operand->value];
            is_passed[operand->value] |= is_call;
            if (is_passed[operand->value] || !statement_is(statement, OP_LD) ||
                symbol->kind != SYMBOL_VARIABLE || symbol->variable->space != SPACE_PARAM)
                continue;
            point_errors_at(draft, last, statement->span.start);
            if (mark_failed(draft->matcher)) {
                report_error(draft->matcher->job, place_in(&draft->module, statement->span), "rule",
                             "'%.*s' is still loaded, and no call sets it any more",
                             TEXT_ARGS(symbol->name));
                report_note(draft->matcher->job, author(draft, last, 0),
                            "call another function here, or replace that ld.param too");
            }
            return;
        }
    }
}

static void validate_draft(struct draft_body *draft, struct text text, uint32_t start) {
    struct matcher *matcher = draft->matcher;
    draft->source = NEW(matcher->per_function, struct source);
    *draft->source = (struct source){.text = text.data, .size = (uint32_t)text.size};
    draft->module = matcher->application->context;
    draft->module.source = draft->source;
    draft->function.body_span = (struct span){start, (uint32_t)text.size};
    if (!matcher->parser)
        matcher->parser = parser_for_bodies(matcher->own, matcher->application->module);
    struct span span;
    const char *problem = parse_new_body(matcher->parser, matcher->per_function, &draft->module,
                                         &draft->function, &span);
    if (!problem) {
        validate_statements(draft);
        validate_results(draft);
    } else if (mark_failed(matcher)) {
        uint32_t index = 0;
        while (index + 1 < draft->count && draft->hits[index + 1].drafted.start <= span.start)
            index++;
        point_errors_at(draft, index, span.start);
        report_error(matcher->job, (struct place){draft->source, span}, "syntax", "%s", problem);
        struct span line = source_line_at(draft->source, span.start);
        line.start += (uint32_t)strspn(text.data + line.start, " \t");
        blame_rule(draft, index, line);
    }
}

/* Copies the part `span` of the body. A worker copies only the statements that name or declare
 * something, from `*next` on. If it finds a fault, the whole text decides. */
static void copy_between_hits(const struct matcher *matcher, struct builder *text, struct span span,
                              const struct statement **next) {
    const struct body *body = &matcher->function->body;
    const struct statement *const end = body->statements + body->statement_count;
    if (matcher->job) {
        builder_append(text, module_text(body->module, span));
        return;
    }
    for (const struct statement *at = *next; at < end && at->span.start < span.end; *next = at++) {
        const uint32_t start = at->span.start > span.start ? at->span.start : span.start;
        const uint32_t stop = at->span.end < span.end ? at->span.end : span.end;
        if (start >= stop || (at->is_anonymous && stop - start == at->span.end - at->span.start))
            continue;
        builder_append(text, module_text(body->module, (struct span){start, stop}));
        builder_puts(text, stop == at->span.end ? "\n" : "");
    }
}

void validate_hits(struct matcher *matcher) {
    const struct function *function = matcher->function;
    const struct statement *next = function->body.statements;
    struct arena *arena = matcher->per_function;
    struct builder text = {.arena = arena};
    hit_vector hits = {0};
    uint32_t cursor = function->body_span.start + 1;
    builder_puts(&text, "{");
    for (uint32_t i = 0; i < matcher->hits.count; i++) {
        struct hit *hit = &matcher->hits.items[i];
        if (hit->is_opcode || !hit->text)
            continue;
        copy_between_hits(matcher, &text, (struct span){cursor, hit->span.start}, &next);
        hit->drafted =
            (struct span){(uint32_t)text.size, (uint32_t)(text.size + strlen(hit->text))};
        builder_puts(&text, hit->text);
        VECTOR_PUSH(arena, &hits, *hit);
        cursor = hit->span.end;
    }
    if (hits.count == 0)
        return;
    copy_between_hits(matcher, &text, (struct span){cursor, function->body_span.end - 1}, &next);
    builder_puts(&text, "}");
    struct draft_body draft = {.matcher = matcher,
                               .function = *function,
                               .hits = hits.items,
                               .count = hits.count,
                               .module_offset = function->body_span.start};
    validate_draft(&draft, builder_text(&text), 0);
}

void validate_definition(struct matcher *matcher, const struct function *head,
                         const struct expansion *expansion) {
    const struct text text = {expansion->out.data, expansion->out.size};
    const struct hit hit = {.marks = expansion->marks.items,
                            .mark_count = expansion->marks.count,
                            .drafted.end = (uint32_t)text.size};
    struct draft_body draft = {.matcher = matcher,
                               .function = *head,
                               .hits = &hit,
                               .count = 1,
                               .module_offset = UINT32_MAX};
    validate_draft(&draft, text, (uint32_t)strcspn(text.data, "{"));
}

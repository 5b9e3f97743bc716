/* The two stages of a parse: the top level of the module, then the bodies, on several threads. */
#include "parser/state.h"

#include "base/parallel.h"

/* What the parse of one body leaves for the module. */
struct body_result {
    error_vector errors;
    const struct opcode *const *new_opcodes; /* that its thread had not met before */
    uint32_t new_opcode_count;
};

struct bodies {
    const struct opcode_filter *filter; /* NULL for whole bodies */
    const struct module *earlier;       /* see parse_outline */
    const struct parser *top;           /* that has read the top level */
    struct body_result *results;        /* by function */
};

struct parser *parser_new(struct arena *arena, struct arena *work, const struct module *module,
                          enum goal goal) {
    struct parser *parser = NEW(work, struct parser);
    parser->arena = parser->opcode_arena = arena;
    parser->work = parser->spelling.arena = work;
    parser->scratch = arena_child(work);
    parser->module = module;
    parser->module_opcodes = &module->opcodes;
    parser->goal = goal;
    parser->lexer = (struct lexer){.text = module->source->text, .limit = module->source->size};
    return parser;
}

struct parser *parser_for_bodies(struct arena *arena, const struct module *module) {
    struct parser *parser = parser_new(arena, arena, module, GOAL_BODY);
    parser->recent_opcodes = NEW_ARRAY(arena, struct recent_opcode, 1 << OPCODE_CACHE_BITS);
    return parser;
}

static void begin_body(struct parser *parser, const struct function *function, bool is_closed) {
    const struct span span = function->body_span;
    struct draft *draft = &parser->draft;
    draft->statements.count = draft->operands.count = draft->symbols.count = 0;
    draft->registers.count = draft->references.count = draft->constants.count = 0;
    draft->call_count = parser->declaration.range_variables = 0;
    parser->declaration.range_labels = parser->declaration.range_bytes = 0;
    arena_reset(parser->scratch);
    parser->scope = (struct scope){.near_limit = span.end - span.start};
    parser->errors = (error_vector){0};
    parser->stopped = parser->has_instruction = parser->has_confusing_name = draft->is_outline =
        false;
    parser->lexer.cursor = span.start + 1;
    parser->lexer.limit = span.end - is_closed;
    for (uint32_t i = 0; i < function->result_count + function->parameter_count; i++)
        scope_declare(parser, function->body.symbols[i]);
}

/* A body without its '}' runs to the end of the file, so errors after its first are noise. */
static void explain_unclosed(struct parser *parser, const struct function *function) {
    const struct span brace = {function->body_span.start, function->body_span.start + 1};
    const char *message = text_format(parser->arena, "the body of '%.*s' has no closing '}'",
                                      TEXT_ARGS(function->name));
    if (parser->errors.count == 0) {
        parser_error(parser, brace, "%s", message);
    } else if (!parser->errors.items[0].note) {
        parser->errors.items[0].note = message;
        parser->errors.items[0].note_span = brace;
    }
    parser->errors.count = 1;
}

/* Lets the shortcut follow the function's outline from before the edits, if it had one. */
static void follow_earlier(struct parser *parser, const struct module *earlier, uint32_t brace) {
    const struct source *source = parser->module->source;
    const struct function *function =
        module_function_at(earlier, source_parent_offset(source, brace));
    parser->segment = NULL;
    if (!function || !function->body.is_outline)
        return;
    parser->segment = source_segment_at(source, brace);
    parser->outline_next = function->body.statements;
    parser->outline_last = function->body.statements + function->body.statement_count - 1;
}

static void parse_body(struct worker *worker, uint32_t index) {
    const struct bodies *bodies = worker->shared;
    struct function *function = bodies->top->functions.items[index];
    if (!function->is_defined)
        return;
    struct parser *parser = worker->state;
    if (!parser) {
        parser = worker->state = parser_for_bodies(worker->scratch, bodies->top->module);
        parser->arena = parser->opcode_arena = worker->arena;
        parser->filter = bodies->filter;
        parser->earlier = bodies->earlier;
    }
    const uint32_t known = parser->opcodes.list.count;
    const bool is_closed = function->body_span.start != bodies->top->tokens.unclosed_body;
    begin_body(parser, function, is_closed);
    if (bodies->earlier && bodies->filter)
        follow_earlier(parser, bodies->earlier, function->body_span.start);
    parser_run_grammar(parser);
    if (!is_closed)
        explain_unclosed(parser, function);
    if (parser->errors.count == 0)
        function->body = parser_keep_draft(parser);
    const uint32_t count = parser->opcodes.list.count - known;
    bodies->results[index] =
        (struct body_result){parser->errors,
                             count ? arena_copy(worker->arena, parser->opcodes.list.items + known,
                                                count, sizeof(const struct opcode *))
                                   : NULL,
                             count};
}

const char *parse_new_body(struct parser *parser, struct arena *arena, const struct module *module,
                           struct function *function, struct span *where) {
    parser->arena = arena;
    parser->module = module;
    parser->lexer.text = module->source->text;
    begin_body(parser, function, true);
    parser_run_grammar(parser);
    if (parser->errors.count) {
        *where = parser->errors.items[0].span;
        return parser->errors.items[0].message;
    }
    function->body = parser_keep_draft(parser);
    return NULL;
}

static void link_aliases(const struct body *top, struct function *const *functions) {
    for (uint32_t i = 0; i < top->statement_count; i++) {
        const struct statement *statement = &top->statements[i];
        if (statement->kind != STATEMENT_ALIAS)
            continue;
        const struct symbol *alias = operand_symbol(top, &statement->operands[0]);
        const struct symbol *target = operand_symbol(top, &statement->operands[1]);
        if (alias->kind == SYMBOL_FUNCTION && target->kind == SYMBOL_FUNCTION &&
            !alias->function->is_defined)
            functions[alias->function->index]->alias_of = target->canonical;
    }
}

static void report_syntax_error(struct job *job, const struct module *module,
                                const struct syntax_error *error) {
    report_error(job, place_in(module, error->span), error->code, "%s", error->message);
    if (error->note)
        report_note(job,
                    span_is_empty(error->note_span) ? NOWHERE : place_in(module, error->note_span),
                    "%s", error->note);
}

/* Merges the errors of the top level with those of the bodies, in the order of the text. */
static bool report_errors(struct job *job, const struct bodies *bodies) {
    const error_vector *top = &bodies->top->errors;
    const struct module *module = bodies->top->module;
    uint32_t next = 0;
    bool any = top->count > 0;
    for (uint32_t i = 0; i < module->function_count; i++) {
        for (uint32_t j = 0; j < bodies->results[i].errors.count; j++) {
            const struct syntax_error *error = &bodies->results[i].errors.items[j];
            for (; next < top->count && top->items[next].span.start < error->span.start; next++)
                report_syntax_error(job, module, &top->items[next]);
            report_syntax_error(job, module, error);
            any = true;
        }
    }
    for (; next < top->count; next++)
        report_syntax_error(job, module, &top->items[next]);
    return any;
}

/* `bodies` comes with its filter and its earlier module. */
static const struct module *parse(struct job *job, struct arena *arena, const struct source *source,
                                  bool is_clean, struct bodies bodies) {
    struct module *module = NEW(arena, struct module);
    module->source = source;
    module->original = (struct text){source->text, source->size};
    module->header.address_size = 64;
    struct arena *work = arena_child(arena);
    struct prescan *scan =
        is_clean ? prescan(job, work, source) : bytes_clean(job, arena, work, module);
    if (!scan)
        return NULL;

    struct parser *top = parser_new(arena, work, module, GOAL_MODULE);
    top->building = module;
    top->scan = scan;
    parser_run_grammar(top);
    module->functions = (const struct function *const *)top->functions.items;
    module->function_count = top->functions.count;
    if (top->errors.count == 0) {
        module->top = parser_keep_draft(top);
        link_aliases(&module->top, top->functions.items);
    } else {
        module->top.symbols = top->draft.symbols.items;
    }

    const uint32_t count = module->function_count;
    bodies.top = top;
    bodies.results = NEW_ARRAY(work, struct body_result, count);
    bodies.filter = top->has_confusing_name ? NULL : bodies.filter;
    parallel_for(arena, parallel_threads(job, module->source->size), count, parse_body, &bodies);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < bodies.results[i].new_opcode_count; j++)
            opcode_set_add(arena, &module->opcodes, bodies.results[i].new_opcodes[j]);
    bool *is_loaded = NEW_ARRAY(arena, bool, module->opcodes.list.count);
    for (uint32_t i = 0; i < module->opcodes.list.count; i++)
        is_loaded[i] = outline_keeps_all(bodies.filter, module->opcodes.list.items[i]);
    module->is_loaded = bodies.filter ? is_loaded : NULL;
    const bool failed = report_errors(job, &bodies);
    arena_free(work);
    return failed ? NULL : module;
}

const struct module *parse_source(struct job *job, struct arena *arena,
                                  const struct source *source) {
    return parse(job, arena, source, true, (struct bodies){0});
}

static bool had_all(void *earlier, const struct opcode *opcode) {
    return module_has_all(earlier, opcode);
}

const struct module *parse_outline(struct job *job, struct arena *arena,
                                   const struct source *source, const struct module *earlier) {
    const struct opcode_filter filter = {earlier ? had_all : NULL, (void *)earlier};
    return parse(job, arena, source, true, (struct bodies){&filter, .earlier = earlier});
}

const struct module *parse_bytes(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes) {
    return parse(job, arena, source_new(arena, name, bytes), false, (struct bodies){0});
}

const struct module *parse_file(struct job *job, struct arena *arena, const char *name,
                                struct text bytes, bool is_mapped, struct opcode_filter filter) {
    struct source *source = source_new(arena, name, bytes);
    source->mapping = is_mapped ? bytes : (struct text){0};
    return parse(job, arena, source, false, (struct bodies){.filter = &filter});
}

/* The two stages of a parse: the module's own level, then the bodies, on several threads. */
#include "parser/state.h"

#include "base/parallel.h"
#include "parser/bytes.h"

#define MOST_OPCODE_CACHE_BITS 9
#define BYTES_PER_STATEMENT 24 /* a little under what compilers write */
#define IR_EIGHTHS_PER_BYTE 15 /* likewise */

struct bodies {
    const struct module *module;
    struct function *const *functions;
    error_vector *errors; /* by function */
    struct sieve sieve;
    uint32_t unclosed_body;
    uint32_t largest, share; /* in bytes: the largest body, and the bodies that one thread gets */
};

static struct parser *new_parser(struct arena *arena, struct arena *work,
                                 const struct module *module, enum goal goal) {
    struct parser *parser = NEW(work, struct parser);
    parser->arena = parser->opcode_arena = arena;
    parser->work = parser->spelling.arena = work;
    parser->scratch = arena_child(work);
    parser->module = module;
    parser->goal = goal;
    parser->lexer = (struct lexer){.text = module->source->text, .limit = module->source->size};
    return parser;
}

/* Reserves for the largest body at once: untouched pages cost nothing, while a vector that grows
 * leaves its old copy in the arena. */
static struct parser *new_body_parser(const struct worker *worker, const struct bodies *bodies) {
    struct parser *parser = new_parser(worker->arena, worker->scratch, bodies->module, GOAL_BODY);
    uint32_t bits = 3; /* a small module has few opcodes, and should not pay for a large cache */
    while (bits < MOST_OPCODE_CACHE_BITS && bodies->module->source->size >> bits > 64)
        bits++;
    parser->recent_opcodes = NEW_ARRAY(parser->work, struct recent_opcode, (size_t)1 << bits);
    parser->recent_opcode_shift = 64 - bits;
    parser->sieve = bodies->sieve;
    parser->sifter =
        (struct sifter){bodies->module, bodies->sieve.context, parser->work, parser->scratch, NULL};
    if (!bodies->sieve.reader)
        arena_expect(parser->arena, (size_t)bodies->share / 8 * IR_EIGHTHS_PER_BYTE);
    const uint32_t statements = bodies->largest / BYTES_PER_STATEMENT;
    VECTOR_RESERVE(parser->work, &parser->draft.statements, statements);
    /* Never none: statements point into the operands, and NULL + 0 is undefined. */
    VECTOR_RESERVE(parser->work, &parser->draft.operands, (size_t)3 * statements + 1);
    VECTOR_RESERVE(parser->work, &parser->draft.registers, statements);
    return parser;
}

static void measure_bodies(struct bodies *bodies, uint32_t threads) {
    for (uint32_t i = 0; i < bodies->module->function_count; i++) {
        const struct span span = bodies->functions[i]->body_span;
        const uint32_t size = span.end - span.start;
        bodies->largest = size > bodies->largest ? size : bodies->largest;
        bodies->share += size;
    }
    bodies->share /= threads;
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
    parser->stopped = parser->has_instruction = false;
    parser->lexer.cursor = span.start + 1;
    parser->lexer.limit = span.end - is_closed;
    for (uint32_t i = 0; i < function->body.symbol_count; i++)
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

static void finish_body(struct parser *parser, struct function *function) {
    scope_finish(parser);
    const bool is_abridged =
        parser->sieve.marks ? sift_draft(parser, function) : parser->sieve.wants != NULL;
    function->body = keep_draft(parser);
    function->body.is_abridged = is_abridged;
}

static void parse_body(struct worker *worker, uint32_t index) {
    const struct bodies *bodies = worker->shared;
    struct function *function = bodies->functions[index];
    if (!function->is_defined)
        return;
    if (!worker->state)
        worker->state = new_body_parser(worker, bodies);
    struct parser *parser = worker->state;
    const bool is_closed = function->body_span.start != bodies->unclosed_body;
    begin_body(parser, function, is_closed);
    run_grammar(parser);
    if (!is_closed)
        explain_unclosed(parser, function);
    if (parser->errors.count)
        bodies->errors[index] = parser->errors;
    else
        finish_body(parser, function);
    if (!function->body.is_abridged)
        function_read_past(function);
}

struct parser *parser_for_bodies(struct arena *arena) {
    static const struct source empty = {.text = ""};
    struct parser *parser = new_parser(arena, arena, &(struct module){.source = &empty}, GOAL_BODY);
    parser->recent_opcodes = NEW_ARRAY(arena, struct recent_opcode, 1 << MOST_OPCODE_CACHE_BITS);
    parser->recent_opcode_shift = 64 - MOST_OPCODE_CACHE_BITS;
    return parser;
}

const char *parse_new_body(struct parser *parser, struct arena *arena, const struct module *module,
                           struct function *function, struct span *where) {
    parser->arena = arena;
    parser->module = module;
    parser->lexer.text = module->source->text;
    begin_body(parser, function, true);
    run_grammar(parser);
    if (parser->errors.count) {
        *where = parser->errors.items[0].span;
        return parser->errors.items[0].message;
    }
    finish_body(parser, function);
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
static bool report_errors(struct job *job, const error_vector *top, const struct bodies *bodies) {
    const struct module *module = bodies->module;
    uint32_t next = 0;
    bool any = top->count > 0;
    for (uint32_t i = 0; i < module->function_count; i++) {
        for (uint32_t j = 0; j < bodies->errors[i].count; j++) {
            const struct syntax_error *error = &bodies->errors[i].items[j];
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

static bool is_small_beside_text(const struct module *module) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        bytes += body->statement_count * sizeof *body->statements +
                 body->operand_count * sizeof *body->operands +
                 body->symbol_count * sizeof *body->symbols;
    }
    return bytes < module->source->size / 4 * 3;
}

static struct module *parse(struct job *job, struct arena *arena, const struct source *source,
                            struct sieve sieve, struct prescan *scan) {
    struct module *module = NEW(arena, struct module);
    module->source = source;
    module->original = (struct text){source->text, source->size};
    module->header.address_size = 64;
    module->abridged_for = sieve.reader;

    struct arena *work = arena_child(arena);
    struct parser *top = new_parser(arena, work, module, GOAL_MODULE);
    top->building = module;
    top->scan = scan ? scan : prescan(job, work, source);
    run_grammar(top);
    module->functions = (const struct function *const *)top->functions.items;
    module->function_count = top->functions.count;
    if (top->errors.count == 0) {
        scope_finish(top);
        module->top = keep_draft(top);
        link_aliases(&module->top, top->functions.items);
    } else {
        module->top.symbols = top->draft.symbols.items;
        sieve = NO_SIEVE;
    }

    struct bodies bodies = {module, top->functions.items,
                            NEW_ARRAY(work, error_vector, module->function_count), sieve,
                            .unclosed_body = top->tokens.unclosed_body};
    const uint32_t threads = parallel_threads(job, source->size);
    measure_bodies(&bodies, threads);
    parallel_for(arena, threads, module->function_count, parse_body, &bodies);
    module->keeps_text = is_small_beside_text(module);
    module_read_past(module, (struct span){0, source->size});
    const bool failed = report_errors(job, &top->errors, &bodies);
    arena_free(work);
    return failed ? NULL : module;
}

const struct module *parse_source(struct job *job, struct arena *arena,
                                  const struct source *source) {
    return parse(job, arena, source, NO_SIEVE, NULL);
}

const struct module *parse_abridged(struct job *job, struct arena *arena,
                                    const struct source *source, struct sieve sieve) {
    return parse(job, arena, source, sieve, NULL);
}

const struct module *module_in_full(struct job *job, const struct module *module) {
    if (!module->abridged_for)
        return module;
    struct module *whole = parse(job, job->arena, module->source, NO_SIEVE, NULL);
    /* Only a mapped file that has changed meanwhile can fail the second time. */
    if (!whole)
        return module;
    whole->original = module->original;
    whole->byte_faults = module->byte_faults;
    whole->byte_fault_count = module->byte_fault_count;
    return whole;
}

const struct module *parse_bytes(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes) {
    return parse_file(job, arena, name, bytes, false, NO_SIEVE);
}

const struct module *parse_file(struct job *job, struct arena *arena, const char *name,
                                struct text bytes, bool is_mapped, struct sieve sieve) {
    struct source *source = NEW(arena, struct source);
    *source = (struct source){name, bytes.data, (uint32_t)bytes.size,
                              .mapping = is_mapped ? bytes : (struct text){0}};
    struct clean_text clean;
    if (!bytes_clean(job, arena, source, &clean))
        return NULL;
    struct module *module = parse(job, arena, clean.source, sieve, clean.scan);
    if (module) {
        module->original = bytes;
        module->byte_faults = clean.faults;
        module->byte_fault_count = clean.fault_count;
    }
    return module;
}

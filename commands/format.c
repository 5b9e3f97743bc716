/* The IR says where lines begin, and the neighbouring tokens say where spaces go. Of the input's
 * own layout, only two things count: whether a comment has a line to itself, and the line end. */
#include "commands/format.h"

#include "analysis/names.h"
#include "base/mapping.h"
#include "base/parallel.h"
#include "lexer/lexer.h"
#include "parser/parser.h"

#include <string.h>

enum {
    LIST_WIDTH = 100,    /* in bytes; a list of data wraps before it */
    DEEPEST_INDENT = 16, /* so that the output stays in proportion to the input */
};

/* What must come before the next token. Each includes the ones before it. */
enum gap { GAP_NONE, GAP_SPACE, GAP_LINE, GAP_BLANK_LINE };

struct layout_token {
    int kind;
    struct span span;
};

struct formatter {
    struct builder out;
    size_t line_start;    /* in `out` */
    struct text line_end; /* DEEPEST_INDENT tabs follow it in memory */

    struct lexer lexer;
    struct renaming illegal_names; /* each is one token, whatever the scanner says */
    struct layout_token next;
    struct layout_token previous; /* never a comment */
    uint32_t printed_to;          /* the end of the last token or comment */

    enum gap gap;
    uint32_t indent;         /* of the next token, if it begins a line */
    uint32_t comment_indent; /* of the comments above it */
    uint32_t depth;          /* of the current statement */

    enum statement_kind statement;
    uint32_t words_to_opcode; /* counts down; a guard is a word too */
    uint32_t open_conditions; /* each '?' still without its ':' */
    bool after_opcode, in_initializer;
};

/* ---- Tokens ---- */

static struct text spelling(const struct formatter *printer, struct layout_token token) {
    return (struct text){printer->lexer.text + token.span.start, token.span.end - token.span.start};
}

static bool is_one_of(struct layout_token token, const char *characters) {
    return token.kind > 0 && token.kind <= '~' && strchr(characters, token.kind);
}

static bool is_dotted(const struct formatter *printer, struct layout_token token) {
    return printer->lexer.text[token.span.start] == '.' && token.kind != TOKEN_DECIMAL;
}

static bool is_remark(struct layout_token token) {
    return token.kind == TOKEN_COMMENT || token.kind == TOKEN_LINE_MARKER ||
           token.kind == TOKEN_DWARF;
}

static bool is_data_type(struct text word) {
    return text_is(word, ".b8") || text_is(word, ".b16") || text_is(word, ".b32") ||
           text_is(word, ".b64");
}

static bool ends_value(const struct formatter *printer, struct layout_token token) {
    if (token.kind == TOKEN_DOT_WORD) /* the name of a section is one */
        return printer->statement == STATEMENT_SECTION && !is_data_type(spelling(printer, token));
    return token.kind == TOKEN_WORD || token.kind == TOKEN_WARP_SIZE ||
           token.kind == TOKEN_ATTRIBUTE ||
           (token.kind >= TOKEN_INTEGER && token.kind <= TOKEN_DECIMAL) || is_one_of(token, ")]_");
}

/* Whether a dotted word continues what is before it, as in "[a].unified" or ".nv.info". Those of a
 * declaration, as in ".reg.b32", are separate words. */
static bool continues_word(const struct formatter *printer) {
    bool in_declaration = printer->statement == STATEMENT_VARIABLES ||
                          printer->statement == STATEMENT_FUNCTION ||
                          printer->statement == STATEMENT_PROTOTYPE;
    return printer->previous.span.end == printer->next.span.start && !in_declaration &&
           !is_one_of(printer->previous, ",:");
}

/* Only brackets, separators and operators that cannot start a longer token go without a space. */
static bool needs_space(const struct formatter *printer) {
    struct layout_token left = printer->previous;
    struct layout_token right = printer->next;
    bool in_declarator = printer->statement == STATEMENT_VARIABLES && !printer->in_initializer;
    if (is_one_of(right, ",;)]}") || is_one_of(left, "([{@!~+-*|"))
        return false;
    if (in_declarator && (left.kind == '<' || is_one_of(right, "<>")))
        return false;
    if (is_dotted(printer, right))
        return !continues_word(printer);
    if (right.kind == ':')
        return printer->open_conditions > 0;
    if (printer->after_opcode) /* the parser takes "ld-u32" for one word */
        return right.kind != '-' || left.span.end != right.span.start;
    return !(ends_value(printer, left) && is_one_of(right, "([+-*|"));
}

/* ---- Output ---- */

static void widen(struct formatter *printer, enum gap gap) {
    if (gap > printer->gap)
        printer->gap = gap;
}

static void end_line(struct formatter *printer, uint32_t tabs) {
    builder_append(&printer->out,
                   (struct text){printer->line_end.data, printer->line_end.size + tabs});
    printer->line_start = printer->out.size - tabs;
}

static void close_gap(struct formatter *printer, uint32_t indent) {
    if (printer->gap == GAP_SPACE) {
        builder_puts(&printer->out, " ");
    } else if (printer->gap >= GAP_LINE && printer->out.size > 0) {
        if (printer->gap == GAP_BLANK_LINE)
            end_line(printer, 0);
        end_line(printer, indent < DEEPEST_INDENT ? indent : DEEPEST_INDENT);
    }
    printer->gap = GAP_NONE;
}

/* Copies the text, but gives each of its lines the file's line end. */
static void print_lines(struct formatter *printer, struct text text) {
    for (;;) {
        const char *newline = memchr(text.data, '\n', text.size);
        size_t length = newline ? (size_t)(newline - text.data) : text.size;
        struct text line = {text.data, length};
        while (line.size > 0 && line.data[line.size - 1] == '\r')
            line.size--;
        builder_append(&printer->out, line);
        if (!newline)
            return;
        end_line(printer, 0);
        text = (struct text){newline + 1, text.size - length - 1};
    }
}

/* A comment, a line marker or an @@DWARF line. */
static void print_remark(struct formatter *printer) {
    struct layout_token token = printer->next;
    struct text text = spelling(printer, token);
    bool is_comment = token.kind == TOKEN_COMMENT;
    bool trails = is_comment && printer->out.size > 0 &&
                  !memchr(printer->lexer.text + printer->printed_to, '\n',
                          token.span.start - printer->printed_to);
    if (trails) {
        builder_puts(&printer->out, " ");
    } else {
        widen(printer, GAP_LINE);
        close_gap(printer, is_comment ? printer->comment_indent : 0);
    }
    print_lines(printer, text);
    widen(printer, trails && text_starts_with(text, "/*") ? GAP_SPACE : GAP_LINE);
}

static bool wraps_before(const struct formatter *printer, struct text text) {
    bool in_data = printer->in_initializer || printer->statement == STATEMENT_SECTION;
    return in_data && printer->previous.kind == ',' &&
           printer->out.size - printer->line_start + text.size + 2 > LIST_WIDTH;
}

static void print_code(struct formatter *printer) {
    struct layout_token token = printer->next;
    struct text text = spelling(printer, token);
    if (wraps_before(printer, text))
        widen(printer, GAP_LINE);
    else if (needs_space(printer))
        widen(printer, GAP_SPACE);
    else if (printer->gap == GAP_SPACE && is_one_of(token, ",;)]}"))
        printer->gap = GAP_NONE; /* a comment asked for it */
    close_gap(printer, printer->indent);
    builder_append(&printer->out, text);

    printer->previous = token;
    printer->indent = printer->comment_indent = printer->depth + 1;
    printer->in_initializer |= token.kind == '=';
    printer->open_conditions += token.kind == '?';
    printer->open_conditions -= token.kind == ':' && printer->open_conditions > 0;
    printer->after_opcode =
        token.kind == TOKEN_WORD && printer->words_to_opcode > 0 && --printer->words_to_opcode == 0;
}

static void advance(struct formatter *printer) {
    printer->printed_to = printer->next.span.end;
    printer->next.kind = lexer_next(&printer->lexer, &printer->next.span);
    const int kind = printer->next.kind;
    if (printer->illegal_names.names.count == 0 || (kind != TOKEN_WORD && kind != TOKEN_DOT_WORD) ||
        (kind == TOKEN_DOT_WORD && printer->printed_to == printer->next.span.start &&
         is_dotted(printer, printer->previous)))
        return;
    const struct layout_token whole = {TOKEN_WORD,
                                       parser_whole_name(printer->lexer.text, printer->next.span)};
    if (renaming_find(&printer->illegal_names, spelling(printer, whole))) {
        printer->next = whole;
        printer->lexer.cursor = whole.span.end;
    }
}

/* Goes on at `end`, as if the text before it had been printed token by token. */
static void resume_at(struct formatter *printer, uint32_t end) {
    printer->lexer.cursor = end;
    printer->previous = printer->next =
        (struct layout_token){printer->lexer.text[end - 1], {end - 1, end}};
    advance(printer);
}

/* After a comma in data. Long tables are mostly ` 12, 34,`, which only needs wrapping. */
static void print_numbers(struct formatter *printer) {
    const char *run = printer->lexer.text + printer->next.span.end, *at = run;
    for (const char *end; *at == ' '; at = end + 1) {
        for (end = at + 1; (uint8_t)(*end - '0') < 10;)
            end++;
        if (end == at + 1 || *end != ',')
            break;
        if (printer->out.size - printer->line_start + (size_t)(end - run) + 1 > LIST_WIDTH) {
            builder_append(&printer->out, (struct text){run, (size_t)(at - run)});
            printer->gap = GAP_LINE;
            close_gap(printer, printer->indent);
            run = at + 1;
        }
    }
    builder_append(&printer->out, (struct text){run, (size_t)(at - run)});
    resume_at(printer, (uint32_t)(at - printer->lexer.text));
}

/* Prints every token that starts before `end`. */
static void print_to(struct formatter *printer, uint32_t end) {
    while (printer->next.kind != TOKEN_END && printer->next.span.start < end) {
        if (is_remark(printer->next))
            print_remark(printer);
        else
            print_code(printer);
        if (printer->next.kind == ',' && printer->in_initializer)
            print_numbers(printer);
        else
            advance(printer);
    }
}

/* The next token that is no comment. */
static struct layout_token peek(const struct formatter *printer, struct lexer *lexer) {
    *lexer = printer->lexer;
    lexer->keep_comments = false;
    struct layout_token token = printer->next;
    if (is_remark(token))
        token.kind = lexer_next(lexer, &token.span);
    return token;
}

/* The next token begins a line, and so do the comments that have a line of their own above it. */
static void begin_line(struct formatter *printer, uint32_t depth) {
    widen(printer, GAP_LINE);
    printer->depth = printer->indent = printer->comment_indent = depth;
}

/* The same for a label or a closing brace, which stand one step to the left. */
static void begin_outdented(struct formatter *printer, uint32_t depth) {
    begin_line(printer, depth);
    printer->indent = depth > 0 ? depth - 1 : 0;
}

/* ---- Statements ---- */

/* The IR keeps a section as one statement: its labels and rows of data are told by their tokens. */
static void print_section(struct formatter *printer, const struct statement *statement) {
    uint32_t depth = printer->depth;
    for (;;) {
        struct lexer ahead;
        struct layout_token token = peek(printer, &ahead);
        if (token.kind == TOKEN_END || token.span.start >= statement->span.end)
            return;
        struct span following;
        if (token.kind == '{')
            begin_line(printer, depth);
        else if (token.kind == '}' ||
                 (token.kind == TOKEN_WORD && lexer_next(&ahead, &following) == ':'))
            begin_outdented(printer, depth + 1);
        else if (is_data_type(spelling(printer, token)))
            begin_line(printer, depth + 1);
        print_to(printer, token.span.end);
    }
}

static void print_header(struct formatter *printer, const struct function *function) {
    uint32_t depth = printer->depth;
    if (function->parameter_count > 0) {
        print_to(printer, function->parameters_span.start + 1);
        for (uint32_t i = 0; i < function->parameter_count; i++) {
            begin_line(printer, depth + 1);
            print_to(printer, function_parameters(function)[i].variable->declarator.end);
            struct lexer ahead;
            struct layout_token separator = peek(printer, &ahead);
            if (separator.kind == ',')
                print_to(printer, separator.span.end);
        }
        begin_outdented(printer, depth + 1);
        print_to(printer, function->parameters_span.end);
    }
    for (uint32_t i = 0; i < function->directive_count; i++) {
        uint32_t start = function->directives[i].span.start;
        struct lexer ahead;
        for (struct layout_token token; (token = peek(printer, &ahead)).span.start < start;)
            print_to(printer, token.span.end);
        begin_line(printer, depth);
        print_to(printer, function->directives[i].span.end);
    }
    print_to(printer, function->header_span.end);
}

static void begin_statement(struct formatter *printer, enum statement_kind kind) {
    printer->statement = kind;
    printer->words_to_opcode = printer->open_conditions = 0;
    printer->after_opcode = printer->in_initializer = false;
}

static void print_statement(struct formatter *printer, const struct statement *statement) {
    begin_statement(printer, (enum statement_kind)statement->kind);
    if (statement->kind == STATEMENT_INSTRUCTION)
        printer->words_to_opcode = statement->guarded ? 2 : 1;
    if (statement->kind == STATEMENT_SECTION)
        print_section(printer, statement);
    print_to(printer, statement->span.end);
}

/* Copies an instruction that an outline omits, and returns its end. It is spaced as it should be,
 * except after the opcode and inside braces. */
static const char *copy_instruction(struct formatter *printer, const char *start,
                                    const char *limit) {
    const char *stop = memchr(start, ';', (size_t)(limit - start)), *blank = start;
    stop = stop ? stop + 1 : limit; /* a mapped file may have changed */
    for (int words = *start == '@' ? 2 : 1; blank < stop && (*blank > ' ' || --words > 0);)
        blank++;
    if (blank[0] != ' ' || blank[1] <= ' ') {
        builder_append(&printer->out, (struct text){start, (size_t)(blank - start)});
        builder_repeat(&printer->out, ' ', 1);
        for (start = blank; start < stop && *start <= ' ';)
            start++;
    }
    for (const char *at = memchr(start, '{', (size_t)(stop - start)); at && at < stop; at++) {
        if (at[0] == ',' && at[1] != ' ') {
            builder_append(&printer->out, (struct text){start, (size_t)(at + 1 - start)});
            builder_repeat(&printer->out, ' ', 1);
            start = at + 1;
        }
    }
    builder_append(&printer->out, (struct text){start, (size_t)(stop - start)});
    return stop;
}

/* Prints the statements before `end` that an outline omits. */
static void print_omitted(struct formatter *printer, uint32_t end, uint32_t depth) {
    const char *const text = printer->lexer.text;
    for (struct lexer ahead; peek(printer, &ahead).span.start < end;) {
        if (text[ahead.cursor] == ':') {
            begin_outdented(printer, depth);
            print_statement(printer, &(struct statement){.span.end = ahead.cursor + 1,
                                                         .kind = STATEMENT_LABEL});
            continue;
        }
        begin_line(printer, depth);
        for (; is_remark(printer->next); advance(printer))
            print_remark(printer);
        const char *at = text + printer->next.span.start, *stop;
        do {
            widen(printer, GAP_LINE);
            close_gap(printer, depth);
            stop = copy_instruction(printer, at, text + end);
            for (at = stop; *at == '\n' || *at == '\t' || *at == ' ';)
                at++;
        } while (at < text + end && (*at >= 'a' || (*at == '@' && at[1] != '@')));
        resume_at(printer, (uint32_t)(stop - text));
    }
}

static void print_body(struct formatter *printer, const struct function *function) {
    begin_line(printer, 0);
    print_to(printer, function->body_span.start + 1);
    uint32_t depth = 1;
    bool in_preamble = true; /* the declarations that open a function */
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        print_omitted(printer, statement->span.start, depth);
        if (in_preamble && statement->kind != STATEMENT_VARIABLES) {
            in_preamble = false;
            widen(printer, i > 0 ? GAP_BLANK_LINE : GAP_LINE);
        }
        if (statement->kind == STATEMENT_LABEL || statement->kind == STATEMENT_CLOSE)
            begin_outdented(printer, depth);
        else
            begin_line(printer, depth);
        print_statement(printer, statement);
        depth += statement->kind == STATEMENT_OPEN;
        depth -= statement->kind == STATEMENT_CLOSE;
    }
    print_omitted(printer, function->body_span.end - 1, depth);
    begin_outdented(printer, 1);
}

/* Neighbours of one group stand together, with no blank line between them. */
static bool stand_together(enum statement_kind first, enum statement_kind second) {
    bool in_header = first >= STATEMENT_VERSION && first <= STATEMENT_ADDRESS_SIZE &&
                     second >= STATEMENT_VERSION && second <= STATEMENT_ADDRESS_SIZE;
    return in_header ||
           (first == second && first != STATEMENT_FUNCTION && first != STATEMENT_SECTION);
}

static struct text line_end_of(const struct source *source) {
    static const char then_tabs[2 + DEEPEST_INDENT + 1] = "\r\n\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t";
    const char *newline = memchr(source->text, '\n', source->size);
    const bool has_cr = newline && newline > source->text && newline[-1] == '\r';
    return (struct text){then_tabs + !has_cr, 1U + has_cr};
}

/* --fix-names leaves a name that nothing declares, but it is one token all the same. */
static void add_undeclared(struct arena *arena, struct renaming *names, const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (symbol->kind == SYMBOL_UNDECLARED && !name_is_well_formed(symbol->name))
            renaming_add(arena, names, (struct new_name){.from = symbol->name, .to = ""});
    }
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct text name = module_text(body->module, body->references[i].name);
        if (!name_is_well_formed(name) && !renaming_find(names, name))
            renaming_add(arena, names, (struct new_name){.from = name, .to = ""});
    }
}

struct formatting {
    const struct module *module;
    struct formatter start; /* how each piece starts */
    struct text *pieces;
};

static void print_top_statement(struct formatter *printer, const struct body *top, uint32_t index) {
    const struct statement *statement = &top->statements[index];
    const enum statement_kind kind = (enum statement_kind)statement->kind;
    if (index > 0 && !stand_together((enum statement_kind)statement[-1].kind, kind))
        widen(printer, GAP_BLANK_LINE);
    if (kind == STATEMENT_FUNCTION) {
        const struct function *function = top->symbols[statement->symbol].function;
        begin_statement(printer, kind);
        print_header(printer, function);
        if (function->is_defined)
            print_body(printer, function);
    }
    print_statement(printer, statement);
}

/* Piece i is the module's statement i with the comments before it. The last has only comments. */
static void format_piece(struct worker *worker, uint32_t index) {
    const struct formatting *formatting = worker->shared;
    const struct body *top = &formatting->module->top;
    if (!worker->state)
        worker->state = arena_copy(worker->scratch, &(struct builder){.arena = worker->scratch}, 1,
                                   sizeof(struct builder));
    struct builder *room = worker->state;
    struct formatter printer = formatting->start;
    printer.out = *room;
    /* One byte stands for the earlier pieces, since the start of the file gets no line end. */
    const size_t earlier = index > 0;
    printer.out.size = 0;
    builder_repeat(&printer.out, ' ', earlier);
    const uint32_t start = index ? top->statements[index - 1].span.end : 0;
    printer.lexer.cursor = printer.next.span.end = start;
    advance(&printer);
    begin_line(&printer, 0);
    if (index < top->statement_count) {
        print_top_statement(&printer, top, index);
    } else {
        print_to(&printer, printer.lexer.limit);
        if (printer.out.size > 0)
            end_line(&printer, 0);
    }
    const size_t size = printer.out.size - earlier;
    formatting->pieces[index] =
        (struct text){arena_copy(worker->arena, printer.out.data + earlier, size, 1), size};
    *room = printer.out;
    /* The output takes the place of the input in memory. */
    const uint32_t passed = printer.printed_to - printer.printed_to % MAPPING_WINDOW_BYTES;
    const struct source *source = formatting->module->source;
    if (passed > start)
        mapping_release(source->mapping, source_text(source, (struct span){start, passed}));
}

text_vector format_module(const struct job *job, const struct module *module) {
    struct arena *arena = job->arena;
    const struct source *source = module->source;
    const uint32_t count = module->top.statement_count + 1;
    struct formatting formatting = {
        module,
        {.line_end = line_end_of(source),
         .lexer = {.text = source->text, .limit = source->size, .keep_comments = true},
         .illegal_names = renaming_of_illegal_names(arena, module)},
        NEW_ARRAY(arena, struct text, count)};
    add_undeclared(arena, &formatting.start.illegal_names, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++)
        add_undeclared(arena, &formatting.start.illegal_names, &module->functions[i]->body);
    parallel_for(arena, parallel_threads(job, source->size), count, format_piece, &formatting);
    return (text_vector){formatting.pieces, count, count};
}

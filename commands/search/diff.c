/* `diff`. Lines are paired by their shape first, so that one new register does not change every
 * line after it. A pair then still differs if it breaks the one-to-one map of private names. */
#include "base/diff.h"
#include "commands/search/search.h"
#include "lexer/lexer.h"
#include "parser/load.h"

#define LONGEST_LINE 400

struct side {
    struct listing listing;
    const bool *is_paired; /* by line; NULL if all are */
    uint32_t *partners;    /* by private name */
    uint32_t line;
};

struct module_diff {
    struct job *job;
    const struct module *before, *after;
    struct parser *parsers[2]; /* of the two modules */
    struct arena *scratch;
    struct builder *out;
    size_t count;
};

static void write_title(struct module_diff *comparison, const char *verb,
                        const struct symbol *symbol) {
    struct builder *out = comparison->out;
    if (comparison->count++ == 0) {
        builder_puts(out, "--- ");
        builder_printable(out, text_of(comparison->before->source->name));
        builder_puts(out, "\n+++ ");
        builder_printable(out, text_of(comparison->after->source->name));
        builder_puts(out, "\n");
    }
    if (!symbol)
        builder_printf(out, "%s header\n", verb);
    else
        builder_printf(out, "%s %s %.*s\n", verb,
                       symbol->kind == SYMBOL_VARIABLE ? "variable"
                       : symbol->function->is_kernel   ? "kernel"
                                                       : "function",
                       TEXT_ARGS(symbol->name));
}

static void write_line(struct job *job, struct builder *out, char mark,
                       const struct listing *listing, uint32_t line) {
    const struct place place = place_in(listing->module, listing->lines.items[line].span);
    struct builder text = {.arena = listing->text.arena};
    lexer_one_line(&text, place.source, place.span);
    builder_printf(out, "%c%u: ", mark, job_line_number(job, place));
    builder_printable(
        out, (struct text){text.data, text.size < LONGEST_LINE ? text.size : LONGEST_LINE});
    builder_puts(out, text.size > LONGEST_LINE ? "...\n" : "\n");
}

static bool is_at_unpaired(const struct side *side) {
    return side->line < side->listing.lines.count && side->is_paired &&
           !side->is_paired[side->line];
}

static bool names_agree(struct side *old, struct side *new) {
    const struct listed_line *line = &old->listing.lines.items[old->line];
    const struct listed_line *other = &new->listing.lines.items[new->line];
    const uint32_t count = line[1].first_use - line->first_use;
    bool agree = true;
    if (count != other[1].first_use - other->first_use)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t a = old->listing.uses.items[line->first_use + i];
        const uint32_t b = new->listing.uses.items[other->first_use + i];
        if (old->partners[a] == NO_INDEX && new->partners[b] == NO_INDEX) {
            old->partners[a] = b;
            new->partners[b] = a;
        }
        agree &= old->partners[a] == b;
    }
    return agree;
}

static struct side new_side(struct arena *arena, struct parser *parser, const struct module *module,
                            const struct symbol *symbol) {
    if (symbol && symbol->kind == SYMBOL_FUNCTION) {
        struct symbol *loaded = arena_copy(arena, symbol, 1, sizeof *symbol);
        loaded->function = function_load(parser, arena, symbol->function);
        symbol = loaded;
    }
    const struct listing listing = listing_of_symbol(arena, module, symbol);
    return (struct side){listing, NULL, no_indices(arena, listing.name_count), 0};
}

static struct text declaration_text(const struct module *module, const struct symbol *symbol) {
    return module_text(module, module->top.statements[symbol->statement].span);
}

static void compare(struct module_diff *comparison, const struct symbol *before,
                    const struct symbol *after) {
    if (before && text_equal(declaration_text(comparison->before, before),
                             declaration_text(comparison->after, after)))
        return;
    struct arena *arena = comparison->scratch;
    struct job *job = comparison->job;
    struct side old = new_side(arena, comparison->parsers[0], comparison->before, before);
    struct side new = new_side(arena, comparison->parsers[1], comparison->after, after);
    const struct text old_text = builder_text(&old.listing.text);
    const struct text new_text = builder_text(&new.listing.text);
    struct builder lines = {.arena = arena};
    if (!text_equal(old_text, new_text))
        diff_pair_lines(arena, old_text, new_text, &old.is_paired, &new.is_paired);
    for (;; old.line++, new.line++) {
        while (is_at_unpaired(&old))
            write_line(job, &lines, '-', &old.listing, old.line++);
        while (is_at_unpaired(&new))
            write_line(job, &lines, '+', &new.listing, new.line++);
        if (old.line == old.listing.lines.count)
            break;
        if (names_agree(&old, &new))
            continue;
        write_line(job, &lines, '-', &old.listing, old.line);
        write_line(job, &lines, '+', &new.listing, new.line);
    }
    if (lines.size)
        write_title(comparison, "changed", after);
    builder_append(comparison->out, builder_text(&lines));
    arena_reset(arena);
}

/* The function or variable of that name, or NULL. */
static const struct symbol *find_compared(const struct module *module, struct text name) {
    const struct symbol *symbol = module_find(module, name);
    return symbol && symbol->kind <= SYMBOL_FUNCTION ? symbol : NULL;
}

size_t diff_modules(struct job *job, const struct module *before, const struct module *after,
                    struct builder *out) {
    struct module_diff comparison = {
        job,
        before,
        after,
        {parser_for_bodies(job->arena, before), parser_for_bodies(job->arena, after)},
        arena_child(job->arena),
        out,
        0};
    compare(&comparison, NULL, NULL);
    for (uint32_t i = 0; i < before->top.symbol_count; i++) {
        const struct symbol *symbol = &before->top.symbols[i];
        if (find_compared(before, symbol->name) == symbol && !find_compared(after, symbol->name))
            write_title(&comparison, "removed", symbol);
    }
    for (uint32_t i = 0; i < after->top.symbol_count; i++) {
        const struct symbol *symbol = &after->top.symbols[i];
        if (find_compared(after, symbol->name) != symbol)
            continue;
        if (find_compared(before, symbol->name))
            compare(&comparison, find_compared(before, symbol->name), symbol);
        else
            write_title(&comparison, "added", symbol);
    }
    arena_free(comparison.scratch);
    return comparison.count;
}

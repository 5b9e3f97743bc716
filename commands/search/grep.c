/* `grep`: the instructions that match a pattern, or their number in each function. */
#include "base/json.h"
#include "commands/search/search.h"
#include "lexer/lexer.h"
#include "passes/names/symbols.h"
#include "passes/rules/rules.h"

static struct rules *read_patterns(struct job *job) {
    const struct option_list patterns = options_all(job->options, OPTION_PATTERN);
    struct rules *rules = rules_new(job);
    if (patterns.count == 0)
        report_usage(job, NOWHERE, "there is no pattern to look for");
    for (uint32_t i = 0; i < patterns.count; i++)
        rules_read_pattern(rules,
                           source_new(job->arena, "pattern", text_of(patterns.items[i].text)));
    return job_failed(job) ? NULL : rules;
}

/* Every object starts with a comma; grep_finish drops the first. */
static struct json open_object(struct builder *out, const struct function *function) {
    struct json json = {out, .follows_value = true};
    json_break(&json, 2);
    json_open(&json, NULL, '{');
    json_string(&json, "file", function->body.module->source->name);
    json_text(&json, "function", function->name);
    return json;
}

/* `file` is the module's name, made printable. */
static void write_match(struct job *job, struct rule_match match, struct text file,
                        struct builder *line, struct builder *out) {
    const struct module *module = match.function->body.module;
    const struct span span = match.statement ? match.statement->span : match.function->header_span;
    const uint32_t number = job_line_number(job, place_in(module, span));
    line->size = 0;
    lexer_one_line(line, module->source, span);
    if (options_get(job->options, OPTION_JSON)) {
        struct json json = open_object(out, match.function);
        json_number(&json, "line", number);
        json_text(&json, "text", builder_text(line));
        json_close(&json, '}');
    } else {
        builder_append(out, file);
        builder_number(out, ":", number);
        builder_puts(out, ": ");
        builder_append(out, builder_text(line));
        builder_puts(out, "\n");
    }
}

static void write_total(struct job *job, const struct function *function, uint32_t count,
                        struct builder *out) {
    if (options_get(job->options, OPTION_JSON)) {
        struct json json = open_object(out, function);
        json_number(&json, "count", count);
        json_close(&json, '}');
    } else {
        builder_printable(out, text_of(function->body.module->source->name));
        builder_printf(out, ":%.*s: %u\n", TEXT_ARGS(function->name), count);
    }
}

size_t grep_module(struct job *job, const struct module *module, struct builder *out) {
    struct rules *rules = read_patterns(job);
    if (!rules)
        return 0;
    /* As for a pattern, a file that lacks the functions of --in simply has no match. */
    struct job silent = {.arena = job->arena, .options = job->options};
    const struct rule_request request = {.functions = functions_chosen(&silent, module)};
    const rule_match_vector matches = rules_apply(rules, module, NULL, request);
    const bool wants_totals = options_get(job->options, OPTION_TOTALS) != NULL;
    struct builder file = {.arena = job->arena}, line = {.arena = job->arena};
    builder_printable(&file, text_of(module->source->name));
    for (uint32_t i = 0, first = 0; i < matches.count; i++) {
        const struct rule_match *match = &matches.items[i];
        if (!wants_totals &&
            (i == 0 || !match->statement || match[-1].statement != match->statement))
            write_match(job, *match, builder_text(&file), &line, out);
        if (wants_totals && (i + 1 == matches.count || match[1].function != match->function)) {
            write_total(job, match->function, i + 1 - first, out);
            first = i + 1;
        }
    }
    return matches.count;
}

struct text grep_finish(struct job *job, struct text found) {
    if (!options_get(job->options, OPTION_JSON))
        return found;
    return text_of(found.size
                       ? text_format(job->arena, "[%.*s\n]\n", (int)found.size - 1, found.data + 1)
                       : "[]\n");
}

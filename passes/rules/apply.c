/* Finds the matches of each function on any thread, and then records their edits in order. */
#include "base/limits.h"
#include "base/parallel.h"
#include "ir/editor.h"
#include "passes/passes.h"
#include "passes/rules/application.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct matcher *matcher_new(struct application *application, struct arena *lasting,
                            struct arena *own) {
    struct matcher *matcher = NEW(own, struct matcher);
    matcher->application = application;
    matcher->lasting = lasting;
    matcher->own = own;
    matcher->per_function = arena_child(own);
    matcher->per_match = arena_child(own);
    return matcher;
}

struct expansion expansion_new(struct matcher *matcher, const struct statement *statement) {
    const struct application *application = matcher->application;
    arena_reset(matcher->per_match);
    return (struct expansion){.rules = application->rules,
                              .module = application->module,
                              .request = &application->request,
                              .generation = application->generation,
                              .barrier_count = application->barrier_count,
                              .arena = matcher->per_match,
                              .opcode = statement ? statement->opcode : NULL,
                              .function = matcher->function,
                              .statement = statement,
                              .out = {.arena = matcher->per_match}};
}

void report_fault(struct matcher *matcher, struct place place, const struct expansion *expansion) {
    const struct rule_node *fault = expansion->fault;
    matcher->failed = true;
    matcher->fault_count++;
    if (!matcher->job)
        return;
    report_error(matcher->job, place, expansion->is_over_limit ? "limit" : "rule", "%s",
                 expansion->problem);
    report_note(matcher->job, fault->place, "%s",
                fault->kind == STEP_REFUSE ? "refused by this rule" : "in this rule");
}

static void atomic_min(atomic_uint *least, uint32_t value) {
    for (uint32_t seen = *least;
         value < seen && !atomic_compare_exchange_weak(least, &seen, value);)
        continue;
}

/* Keeps what the expansion wrote, or reports why it stopped. */
static void add_hit(struct matcher *matcher, struct expansion *expansion, struct hit hit) {
    struct application *application = matcher->application;
    const struct rule *rule = &application->rules->list.items[hit.match.rule];
    const struct text text = builder_text(&expansion->out);
    if (expansion->steps && !matcher->job && rule->action != ACTION_OPCODE)
        atomic_fetch_add(&application->written, text.size + expansion->steps);
    if (expansion->fault && expansion->fault->kind == STEP_REFUSE &&
        application->request.is_tentative) {
        hit.match.refusal = text_copy(matcher->lasting, expansion->fault->text);
        VECTOR_PUSH(matcher->own, &matcher->hits, hit);
        return;
    }
    if (expansion->fault) {
        report_fault(matcher, place_in(application->module, hit.span), expansion);
        return;
    }
    if (application->writes && rule->action != ACTION_OPCODE) {
        hit.text = text_copy(matcher->lasting, text);
        hit.match.note = expansion->note ? expansion->note->text : (struct text){0};
        hit.mark_count = expansion->marks.count;
        hit.marks = arena_copy(matcher->per_function, expansion->marks.items, hit.mark_count,
                               sizeof *hit.marks);
    }
    for (uint32_t i = 0; i < expansion->definitions.count; i++)
        atomic_min(&application->first_users[expansion->definitions.items[i]],
                   matcher->function->index);
    VECTOR_PUSH(matcher->own, &matcher->hits, hit);
}

/* The last hit holds the code of a whole run. It moves to the run's last instruction, and the
 * others are removed. Their hits wait until match_function reaches them. */
static void spread_over_run(struct matcher *matcher, const struct expansion *expansion) {
    for (uint32_t i = expansion->run.count; i > 1; i--) {
        struct hit *first = &matcher->hits.items[matcher->hits.count - 1], later = *first;
        later.match.statement = expansion->run.items[i - 1].statement;
        later.span = later.match.statement->span;
        VECTOR_PUSH(matcher->own, &matcher->waiting, later);
        first->text = "";
    }
}

static bool is_allowed(const struct matcher *matcher, const struct statement *statement,
                       uint32_t rule) {
    const struct rule_request *request = &matcher->application->request;
    return !request->allows || request->allows(request->context, statement, rule);
}

static bool meets_condition(struct expansion *expansion, const struct rule *rule,
                            const struct rule_value *frame) {
    return expansion_meets_condition(expansion, rule, frame) || expansion->fault;
}

static void respell(struct matcher *matcher, struct expansion *expansion,
                    struct candidate *candidate, const struct rule_value *frame, struct hit *hit) {
    const struct rule *rule = &expansion->rules->list.items[candidate->rule];
    if (!candidate->respelled || rule->guard) {
        const struct text spelling = respell_opcode(expansion, rule, candidate->match, frame);
        if (expansion->fault)
            return;
        candidate->respelled = opcode_in_legal_order(matcher->lasting, spelling);
    }
    hit->is_opcode = true;
    hit->text = candidate->respelled->spelling.data;
    hit->span = statement_opcode_span(expansion->module, expansion->statement);
    validate_opcode(matcher, hit, candidate->respelled);
}

static bool try_instruction(struct matcher *matcher, struct candidate *candidate,
                            const struct statement *statement) {
    const struct rule *rule = &matcher->application->rules->list.items[candidate->rule];
    if (rule->subject != SUBJECT_INSTRUCTION || !is_allowed(matcher, statement, candidate->rule))
        return false;
    struct expansion expansion = expansion_new(matcher, statement);
    expansion.rule = rule;
    expansion.opcode_captures = candidate->frame;
    struct rule_value frame[LIMIT_RULE_CAPTURES];
    memcpy(frame, candidate->frame, rule->slot_count * sizeof *frame);
    if (!match_operands(&expansion, rule, frame) ||
        (rule->condition_reads_operands && !meets_condition(&expansion, rule, frame)))
        return false;
    if (candidate->fault && !expansion.fault) {
        expansion_fail(&expansion, candidate->fault, "%s", candidate->problem);
        expansion.is_over_limit = candidate->is_over_limit;
    }
    struct hit hit = {.match = {matcher->function, statement, .rule = candidate->rule},
                      .span = statement->span};
    if (matcher->application->writes && !expansion.fault) {
        if (rule->action == ACTION_OPCODE)
            respell(matcher, &expansion, candidate, frame, &hit);
        else
            write_replacement(&expansion, rule, frame);
    }
    add_hit(matcher, &expansion, hit);
    if (!expansion.fault)
        spread_over_run(matcher, &expansion);
    return true;
}

/* For the rules of one operand, such as `1024 => %r5`. They leave offsets and signs alone. */
static void try_operand(struct matcher *matcher, const struct candidates *candidates,
                        index_vector tried, const struct statement *statement,
                        const struct operand *operand) {
    if (operand_is_compound(operand)) {
        const bool has_offset = operand->kind == OPERAND_SUM || operand->kind == OPERAND_ADDRESS;
        for (uint32_t i = 0; i < (has_offset ? 1 : operand_count(operand)); i++)
            try_operand(matcher, candidates, tried, statement, &operand_items(operand)[i]);
        return;
    }
    const struct span span = {operand_name_span(&matcher->function->body, operand).start,
                              operand_span(operand).end};
    for (uint32_t i = 0; i < tried.count; i++) {
        const uint32_t index = candidates->list.items[tried.items[i]].rule;
        const struct rule *rule = &matcher->application->rules->list.items[index];
        if (rule->subject != SUBJECT_OPERAND || !is_allowed(matcher, statement, index))
            continue;
        struct expansion expansion = expansion_new(matcher, statement);
        struct rule_node pattern = *rule->operands;
        pattern.signs = operand->flags & (OPERAND_NOT | OPERAND_MINUS);
        if (!match_operand(&expansion, &pattern, operand, NULL) ||
            !meets_condition(&expansion, rule, NULL))
            continue;
        write_pieces(&expansion, matcher->application->writes ? rule->replacement : NULL, NULL);
        add_hit(matcher, &expansion,
                (struct hit){.match = {matcher->function, statement, .rule = index}, .span = span});
        return;
    }
}

static void try_rules(struct matcher *matcher, struct candidates *candidates,
                      const struct statement *statement) {
    const index_vector tried = candidates_narrow(matcher, candidates, statement);
    if (tried.count > FREE_RULE_TRIES && !matcher->job)
        atomic_fetch_add(&matcher->application->excess_tries, tried.count - FREE_RULE_TRIES);
    for (uint32_t i = 0; i < tried.count; i++)
        if (try_instruction(matcher, &candidates->list.items[tried.items[i]], statement))
            return;
    if (!matcher->application->rules->has_operand_rules)
        return;
    if (statement->guarded)
        try_operand(matcher, candidates, tried, statement, statement_guard(statement));
    for (uint32_t i = 0; i < statement->operand_count; i++)
        try_operand(matcher, candidates, tried, statement, &statement->operands[i]);
}

/* After the declarations, and before any label that could make it part of a loop. */
static uint32_t entry_offset(const struct function *function) {
    for (uint32_t i = 0; i < function->body.statement_count; i++)
        if (function->body.statements[i].kind <= STATEMENT_OPEN)
            return function->body.statements[i].span.start;
    return function->body_span.end - 1;
}

static void try_entry(struct matcher *matcher) {
    const struct rules *rules = matcher->application->rules;
    const struct function *function = matcher->function;
    for (uint32_t i = 0; i < rules->entry_rules.count; i++) {
        const uint32_t index = rules->entry_rules.items[i], at = entry_offset(function);
        const struct rule *rule = &rules->list.items[index];
        struct expansion expansion = expansion_new(matcher, NULL);
        struct rule_value frame[LIMIT_RULE_CAPTURES];
        if ((rule->subject == SUBJECT_KERNEL) != function->is_kernel ||
            !is_allowed(matcher, NULL, index) || !meets_condition(&expansion, rule, frame))
            continue;
        if (matcher->application->writes)
            write_replacement(&expansion, rule, frame);
        builder_puts(&expansion.out, expansion.out.size ? "\n" : "");
        add_hit(matcher, &expansion,
                (struct hit){.match = {function, .rule = index}, .span = {at, at}});
        return;
    }
}

static bool must_stop(const struct matcher *matcher) {
    return matcher->application->written > LIMIT_RULE_OUTPUT ||
           matcher->application->excess_tries > LIMIT_RULE_TRIES ||
           (matcher->job && matcher->job->errors > LIMIT_DIAGNOSTICS);
}

static void match_function(struct matcher *matcher, const struct function *function) {
    const struct rule_request *request = &matcher->application->request;
    const struct statement *statement = function->body.statements;
    matcher->function = function;
    matcher->hits.count = matcher->waiting.count = 0;
    matcher->failed = false;
    arena_reset(matcher->per_function);
    try_entry(matcher);
    for (uint32_t i = function->body.statement_count; i > 0; i--, statement++) {
        hit_vector *waiting = &matcher->waiting;
        if (waiting->count && waiting->items[waiting->count - 1].match.statement == statement) {
            const struct hit hit = waiting->items[--waiting->count];
            VECTOR_PUSH(matcher->own, &matcher->hits, hit);
            continue;
        }
        if (statement->kind != STATEMENT_INSTRUCTION ||
            (request->picks && !request->picks(request->context, function, statement)))
            continue;
        struct candidates *candidates = candidates_find(matcher, statement->opcode);
        const uint32_t before = matcher->hits.count + matcher->fault_count;
        if (candidates->list.count)
            try_rules(matcher, candidates, statement);
        if (request->picks && matcher->hits.count + matcher->fault_count == before)
            VECTOR_PUSH(matcher->own, &matcher->hits,
                        (struct hit){.match = {function, statement, .rule = NO_INDEX}});
        if (candidates->list.count && must_stop(matcher))
            return;
    }
    validate_hits(matcher);
}

static void work_on_function(struct worker *worker, uint32_t index) {
    struct application *application = worker->shared;
    const struct function *function = application->module->functions[index];
    if (!function->is_defined ||
        (application->request.functions && !application->request.functions[index]))
        return;
    if (!worker->state)
        worker->state = matcher_new(application, worker->arena, worker->scratch);
    struct matcher *matcher = worker->state;
    match_function(matcher, function);
    const hit_vector hits = matcher->hits;
    application->by_function[index] = (struct function_hits){
        arena_copy(worker->arena, hits.items, hits.count, sizeof *hits.items), hits.count,
        matcher->failed};
}

/* One more than the N of any name `fixN...`, with or without a sign before it. */
static uint32_t next_generation(const struct body *body, uint32_t generation) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct text name = body->symbols[i].name;
        const size_t at = name.size && (name.data[0] == '%' || name.data[0] == '$');
        if (name.size < at + 4 || memcmp(name.data + at, "fix", 3) != 0 ||
            !isdigit((unsigned char)name.data[at + 3]))
            continue;
        const unsigned long long used = strtoull(name.data + at + 3, NULL, 10);
        generation = used >= generation && used < UINT32_MAX / 2 ? (uint32_t)used + 1 : generation;
    }
    return generation;
}

static uint32_t find_generation(const struct module *module) {
    uint32_t generation = next_generation(&module->top, 1);
    for (uint32_t i = 0; i < module->function_count; i++)
        generation = next_generation(&module->functions[i]->body, generation);
    return generation;
}

void rules_show_note(struct rules *rules, struct place place, struct text note) {
    uint32_t *noted = note.size ? table_slot(rules->job->arena, &rules->noted, note) : NULL;
    if (noted && *noted == NO_INDEX) {
        *noted = 0;
        report_remark(rules->job, place, "rule", "%.*s", TEXT_ARGS(note));
    }
}

static void record(struct editor *editor, const struct hit *hit) {
    if (!hit->text[0])
        edit_remove(editor, hit->span);
    else if (!hit->is_opcode || !text_is(hit->match.statement->opcode->spelling, hit->text))
        edit_put(editor, hit->span, hit->text);
}

static void explain(struct rules *rules, const struct module *module, const struct hit *hit) {
    const struct statement *statement = hit->match.statement;
    const struct span span = statement && hit->is_opcode ? statement->span : hit->span;
    if (pass_explain(rules->job, module, span, "%s%s",
                     !hit->text[0]             ? "removed"
                     : strchr(hit->text, '\n') ? "a rule writes statements here"
                                               : "becomes ",
                     strchr(hit->text, '\n') ? "" : hit->text))
        report_note(rules->job, rules_place(rules, hit->match.rule), "by this rule");
    rules_show_note(rules, place_in(module, span), hit->match.note);
}

/* A worker cannot report, so a function that failed is done again here. */
static rule_match_vector gather(struct matcher *matcher, struct editor *editor) {
    const struct application *application = matcher->application;
    const struct module *module = application->module;
    rule_match_vector matches = {0};
    bool are_outlines_intact = editor && !editor_has_edits(editor) && editor->module->is_loaded;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function_hits *found = &application->by_function[i];
        if (found->failed && matcher->job->errors <= LIMIT_DIAGNOSTICS)
            match_function(matcher, module->functions[i]);
        for (uint32_t j = 0; j < found->count; j++) {
            const struct hit *hit = &found->hits[j];
            struct rule_match match = hit->match;
            if (match.refusal)
                match.refusal = text_copy(matcher->job->arena, text_of(match.refusal));
            if (application->request.counts)
                application->request.counts[match.rule]++;
            else
                VECTOR_PUSH(matcher->job->arena, &matches, match);
            if (!editor || !hit->text || job_failed(matcher->job))
                continue;
            record(editor, hit);
            are_outlines_intact &=
                !match.statement || module_has_all(editor->module, match.statement->opcode);
            if (!application->request.is_tentative)
                explain(application->rules, module, hit);
        }
    }
    if (editor && !job_failed(matcher->job))
        definitions_emit(matcher, editor);
    if (are_outlines_intact)
        editor->intact_outlines = editor->module;
    return matches;
}

/* The run of an .each goes on past some instructions that no rule matches. */
static bool is_needed(void *context, const struct opcode *opcode) {
    struct matcher *matcher = context;
    return candidates_find(matcher, opcode)->list.count > 0 ||
           (matcher->application->rules->has_runs && rules_run_passes(opcode));
}

rule_match_vector rules_apply(struct rules *rules, const struct module *module,
                              struct editor *editor, struct rule_request request) {
    struct job *job = rules->job;
    struct arena *arena = arena_child(job->arena);
    struct application application = {
        .rules = rules,
        .module = module,
        .request = request,
        .writes = editor != NULL,
        .generation = editor && rules->has_statement_rules ? find_generation(module) : 1,
        .barrier_count = rules->asks_barriers ? evaluate_barrier_count(module) : 0,
        .header = header_of(job, module),
        .first_users = (atomic_uint *)no_indices(arena, rules->definitions.count),
        .by_function = NEW_ARRAY(arena, struct function_hits, module->function_count)};
    struct matcher *matcher = matcher_new(&application, arena, arena);
    rule_match_vector matches = {0};
    matcher->job = job;
    if (editor && ++rules->rounds > LIMIT_RULE_ROUNDS) {
        report_error(job, place_of_file(module->source), "limit",
                     "rules still match their own output after the limit of %d rounds",
                     LIMIT_RULE_ROUNDS);
    } else if (definitions_declare(matcher, editor)) {
        /* Matches that are returned point into the loaded bodies. */
        if (!request.picks)
            application.module = module_load_some(job, request.counts ? arena : job->arena, module,
                                                  is_needed, matcher);
        parallel_for(arena, parallel_threads(job, module->source->size), module->function_count,
                     work_on_function, &application);
        if (application.written > LIMIT_RULE_OUTPUT)
            report_error(job, place_of_file(module->source), "limit",
                         "the rules take more than the limit of %u steps and bytes",
                         LIMIT_RULE_OUTPUT);
        else if (application.excess_tries > LIMIT_RULE_TRIES)
            report_error(job, place_of_file(module->source), "limit",
                         "more than the limit of %u tries of rules that only their conditions tell "
                         "apart; write the integer or name in the pattern instead",
                         LIMIT_RULE_TRIES);
        else
            matches = gather(matcher, editor);
    }
    arena_free(arena);
    return matches;
}

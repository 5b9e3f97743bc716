/* Applies the rules to their own output until the header lacks nothing. When what a rule wrote
 * turns out to be a dead end, that rule is banned for that instruction and the chain starts again,
 * so that the next rule gets its turn. */
#include "analysis/legality.h"
#include "ir/editor.h"
#include "parser/parser.h"
#include "passes/lower/lower.h"

#include <stdio.h>

struct feature lacking_feature(struct header_choice header, const struct function *function,
                               const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    const struct form *form = opcode->form_count > 1 ? instruction_form(function, statement)
                              : opcode->form_count   ? opcode->forms
                                                     : NULL;
    if (form && !header_provides(header, &form->needs))
        return (struct feature){.name = opcode->spelling,
                                .span = statement->span,
                                .needs = form->needs,
                                .is_for_operands = header_provides(header, &opcode->forms->needs)};
    for (int i = -statement->nested_count; i < (int)statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        if (operand->kind != OPERAND_SPECIAL)
            continue;
        const struct special_facts *facts = special_facts(operand->value);
        const struct requirement needs = {.version = facts->version, .sm = facts->sm};
        if (!header_provides(header, &needs))
            return (struct feature){.name =
                                        module_text(function->body.module, operand_span(operand)),
                                    .span = operand_span(operand),
                                    .needs = needs};
    }
    return (struct feature){0};
}

struct header_choice lacking_header(const struct aim *aim, const struct function *function,
                                    const struct statement *statement) {
    return lacking_feature(aim->header, function, statement).name.size
               ? aim->header
               : aim_header(aim, statement->opcode);
}

struct chain {
    struct job *job;
    struct rules *rules;
    uint32_t own_count;
    struct aim aim;
    struct lowering lowering;
    struct table bans;           /* see ban_key */
    struct table first_failures; /* from an input statement's offset, to its place in `failures` */
    VECTOR(struct obstacle) failures;
};

/* The match of the round before `round` that wrote the statement. NULL in the first round, and in
 * a function that came from a rule file. */
static const struct rule_match *author_of(const struct chain *chain, uint32_t round,
                                          const struct statement *statement) {
    if (round == 0)
        return NULL;
    const struct round *rounds = chain->lowering.rounds.items;
    const uint32_t at = source_parent_offset(rounds[round].module->source, statement->span.start);
    const rule_match_vector matches = rounds[round - 1].matches;
    uint32_t low = 0, high = matches.count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (matches.items[middle].statement->span.end <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return low < matches.count && matches.items[low].statement->span.start <= at
               ? &matches.items[low]
               : NULL;
}

/* The match in the input that the statement stems from; NULL where author_of gives that. */
static const struct rule_match *root_of(const struct chain *chain, uint32_t round,
                                        const struct statement *statement) {
    const struct rule_match *author = author_of(chain, round, statement);
    return author && round > 1 ? root_of(chain, round - 1, author->statement) : author;
}

enum { KEY_BYTES = 256 };

/* What stays the same from one attempt to the next: the place in the input, and the opcode. */
static struct text ban_key(char key[KEY_BYTES], const struct chain *chain, uint32_t round,
                           const struct statement *statement, uint32_t rule) {
    const struct rule_match *root = root_of(chain, round, statement);
    const uint32_t at = root ? root->statement->span.start : round ? 0 : statement->span.start;
    snprintf(key, KEY_BYTES, "%u %u %u %.200s", at, round, rule, statement->opcode->spelling.data);
    return text_of(key);
}

static bool picks(const void *context, const struct function *function,
                  const struct statement *statement) {
    const struct chain *chain = context;
    return aim_lacks(&chain->aim, function, statement);
}

static uint32_t sm_for(const void *context, const struct opcode *opcode) {
    const struct chain *chain = context;
    return aim_header(&chain->aim, opcode).target.sm;
}

static uint32_t known(const void *context, const struct function *function,
                      const struct statement *statement, struct text name) {
    const struct chain *chain = context;
    const bool is_input = statement && chain->lowering.rounds.count == 1;
    return is_input
               ? copy_fact(&chain->aim.copy_facts, function->body.module->source, statement, name)
               : NO_INDEX;
}

/* The user's rules have seen the input already, and never see their own output. Under --in they
 * see no more. */
static bool allows(const void *context, const struct statement *statement, uint32_t rule) {
    const struct chain *chain = context;
    const uint32_t round = chain->lowering.rounds.count - 1;
    if (!statement)
        return false;
    if (rule < chain->own_count) {
        const struct rule_match *author = author_of(chain, round, statement);
        if (!author || author->rule < chain->own_count ||
            options_get(chain->job->options, OPTION_IN))
            return false;
    }
    char key[KEY_BYTES];
    return chain->bans.count == 0 ||
           table_get(&chain->bans, ban_key(key, chain, round, statement, rule)) == NO_INDEX;
}

static uint32_t *failure_slot(struct chain *chain, const struct statement *input) {
    struct arena *arena = chain->job->arena;
    return table_slot(arena, &chain->first_failures,
                      text_of(text_format(arena, "%u", input->span.start)));
}

/* If rules were tried and banned, the first of them has the best reason to give. */
static void add_obstacle(struct chain *chain, uint32_t round, const struct rule_match *match) {
    const uint32_t index = round == 0 ? *failure_slot(chain, match->statement) : NO_INDEX;
    const struct obstacle own = {match->function, match->statement, match->refusal, match->rule};
    VECTOR_PUSH(chain->job->arena, &chain->lowering.obstacles,
                index == NO_INDEX ? own : chain->failures.items[index]);
}

/* Bans the rule that led to the match. False if none did. */
static bool ban_author(struct chain *chain, uint32_t round, const struct rule_match *match) {
    struct arena *arena = chain->job->arena;
    const struct rule_match *root = root_of(chain, round, match->statement);
    if (!root)
        return false;
    const struct rule_match *author = author_of(chain, round, match->statement);
    char key[KEY_BYTES];
    const struct text ban = ban_key(key, chain, round - 1, author->statement, author->rule);
    *table_slot(arena, &chain->bans, text_of(text_copy(arena, ban))) = 0;
    uint32_t *index = failure_slot(chain, root->statement);
    if (*index != NO_INDEX)
        return true;
    const struct header_choice header =
        lacking_header(&chain->aim, match->function, match->statement);
    struct feature feature = lacking_feature(header, match->function, match->statement);
    const char *lack = header_lack(arena, (feature_vector){&feature, 1, 1}, header);
    struct obstacle failure = {root->function, root->statement, match->refusal, match->rule};
    if (!match->refusal) {
        failure.reason = text_format(arena, "its rule leads nowhere: %s", lack);
        failure.rule = author->rule;
    }
    *index = chain->failures.count;
    VECTOR_PUSH(arena, &chain->failures, failure);
    return true;
}

static bool is_stuck(const struct rule_match *match) {
    return match && (match->rule == NO_INDEX || match->refusal);
}

/* False if a ban was added, and the attempt is void. */
static bool attempt(struct chain *chain, struct arena *arena, const struct module *module) {
    struct lowering *lowering = &chain->lowering;
    const uint32_t ban_count = chain->bans.count;
    const struct rule_request request = {.picks = picks,
                                         .allows = allows,
                                         .sm = sm_for,
                                         .known = known,
                                         .context = chain,
                                         .version = chain->aim.header.version,
                                         .is_tentative = true};
    struct arena *text_arena = NULL;
    for (uint32_t round = 0; module; round++) {
        struct editor *editor = editor_new(arena, module);
        VECTOR_PUSH(arena, &lowering->rounds, (struct round){module, editor, {0}});
        const rule_match_vector matches = rules_apply(chain->rules, module, editor, request);
        lowering->rounds.items[round].matches = matches;
        for (uint32_t i = 0; i < matches.count; i++) {
            const struct rule_match *match = &matches.items[i];
            if (is_stuck(match) && !is_stuck(author_of(chain, round, match->statement)) &&
                !ban_author(chain, round, match))
                add_obstacle(chain, round, match);
        }
        if (job_failed(chain->job) || !editor_has_edits(editor))
            break;
        struct arena *old_text = text_arena;
        text_arena = arena_child(arena);
        /* Only the report of an obstacle reads the text of a past round. */
        const bool is_spent = old_text && lowering->obstacles.count == 0;
        const struct source *source =
            (is_spent ? emit_source_consuming : emit_source)(editor, text_arena);
        arena_free(is_spent ? old_text : NULL);
        module = parse_outline(chain->job, arena, source, editor->intact_outlines);
        module = module ? aim_load(chain->job, arena, module, chain->aim) : NULL;
    }
    return job_failed(chain->job) || chain->bans.count == ban_count;
}

struct lowering lower_instructions(struct job *job, struct rules *rules, uint32_t own_count,
                                   const struct module *module, struct aim aim) {
    struct chain chain = {.job = job, .rules = rules, .own_count = own_count, .aim = aim};
    for (;;) {
        struct arena *arena = arena_child(job->arena);
        if (attempt(&chain, arena, module))
            return chain.lowering;
        arena_free(arena);
        chain.lowering = (struct lowering){0};
        rules_restart(rules);
    }
}

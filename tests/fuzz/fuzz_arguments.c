/* The values of options, and above all those of `run`. The input is lines of NAME=VALUE. */
#include "tests/fuzz/target.h"

#include "commands/run/fill.h"
#include "commands/run/geometry.h"
#include "commands/run/plan.h"
#include "isa/element.h"

#include <string.h>

#define LARGEST_FILLED 64 /* elements */

static void check_printing(struct session *session, enum type type, uint64_t bits) {
    struct builder printed = {.arena = session->arena};
    element_print(&printed, type, bits);
    uint64_t read;
    REQUIRE(session, element_parse(type, builder_text(&printed), &read) == ELEMENT_OK);
    REQUIRE(session, element_agrees(type, read, bits, NULL));
}

static void pass_somewhere(struct job *job, struct session *session, const struct argument *given) {
    static const enum type types[] = {TYPE_U8,  TYPE_S16, TYPE_B16, TYPE_F16, TYPE_S32,
                                      TYPE_B32, TYPE_F32, TYPE_U64, TYPE_B64, TYPE_F64};
    struct parameter parameter = {.name = text_of("p"),
                                  .type = types[session_choose(session, COUNT_OF(types))],
                                  .is_aggregate = session_choose(session, 2),
                                  .alignment = 1U << session_choose(session, 5)};
    parameter.size = (uint64_t)type_size(parameter.type) *
                     (parameter.is_aggregate ? 1 + session_choose(session, 8) : 1);
    argument_pass(job, given, &parameter, NOWHERE, session_choose(session, 2) ? 4 : 8,
                  arena_alloc(job->arena, parameter.size, 1));
}

static void read_plan(struct job *job, void *context) {
    struct session *session = context;
    struct plan plan;
    geometry_read(job, &(struct launch){0});
    if (!plan_read(job, 8, &plan))
        return;
    for (uint32_t i = 0; i < plan.inputs.count; i++) {
        const struct argument *input = &plan.inputs.items[i].given;
        pass_somewhere(job, session, input);
        if (input->kind != ARGUMENT_BUFFER || input->count > LARGEST_FILLED)
            continue;
        const struct text contents = fill_buffer(job->arena, input, i);
        REQUIRE(session, contents.size == input->count * type_size(input->type));
        for (size_t j = 0; j < input->count; j++)
            check_printing(session, input->type, element_load(input->type, contents.data, j));
    }
}

static void parse_only(struct job *job, void *text) {
    argument_parse(job, "argument 0", text, 8, &(struct argument){0});
}

void fuzz(struct session *session, struct text input) {
    char *lines = text_copy(session->arena, input);
    /* Nothing that the input names may be opened. */
    if (!strchr(lines, '@') && !strstr(lines, "addresses")) {
        session_work(session, session_options(session, lines), read_plan, session);
        return;
    }
    for (char *value; (value = strsep(&lines, "\n")) != NULL;)
        if (strsep(&value, "=") && value)
            session_work(session, NULL, parse_only, value);
}

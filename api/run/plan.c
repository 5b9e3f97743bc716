#include "api/run/plan.h"

#include "api/run/element.h"
#include "support/file.h"

#include <inttypes.h>
#include <string.h>

/* A file that holds exactly the buffer's elements. */
static bool read_elements(struct job *job, const struct argument *buffer, const char *path,
                          struct text *bytes) {
    if (!file_read(job, job->arena, path, bytes))
        return false;
    const size_t size = buffer->count * type_size(buffer->type);
    if (bytes->size != size) {
        report_usage(job, NOWHERE, "%s: '%s' has %zu bytes, but %s:%zu takes %zu", buffer->label,
                     path, bytes->size, element_type_name(buffer->type), buffer->count, size);
        report_note(job, NOWHERE, "the file holds raw little-endian elements, as --save writes");
    }
    return bytes->size == size;
}

static void read_input(struct job *job, const char *label, const char *text,
                       struct argument *input) {
    if (!argument_parse(job, label, text, input) || !input->path)
        return;
    if (input->kind == ARGUMENT_BUFFER)
        read_elements(job, input, input->path, &input->bytes);
    else
        file_read(job, job->arena, input->path, &input->bytes);
}

static uint32_t find_binding(const struct plan *plan, const char *name) {
    for (uint32_t i = plan->argument_count; i < plan->input_count; i++)
        if (strcmp(plan->bindings[i - plan->argument_count].name, name) == 0)
            return i;
    return NO_INDEX;
}

static void read_binding(struct job *job, struct plan *plan, const struct option *binding) {
    if (find_binding(plan, binding->name) != NO_INDEX)
        report_usage(job, NOWHERE, "'%s' is bound twice", binding->name);
    struct argument *input = &plan->inputs[plan->input_count++];
    if (binding->value[0] == '{' || binding->value[strcspn(binding->value, ":=")] != ':')
        report_usage(job, NOWHERE, "--bind takes NAME=TYPE:COUNT[=CONTENTS], not '%s'",
                     binding->text);
    else
        read_input(job, text_format(job->arena, "'%s'", binding->name), binding->value, input);
}

static uint32_t find_buffer(struct job *job, const struct plan *plan, enum option_id option,
                            const char *name) {
    uint64_t index = 0;
    if (!text_to_u64(text_of(name), &index))
        index = find_binding(plan, name);
    else if (index >= plan->argument_count)
        index = NO_INDEX;
    if (index != NO_INDEX && plan->inputs[index].kind == ARGUMENT_BUFFER)
        return (uint32_t)index;

    struct builder buffers = {.arena = job->arena};
    for (uint32_t i = 0; i < plan->input_count; i++)
        if (plan->inputs[i].kind == ARGUMENT_BUFFER)
            builder_printf(&buffers, "%s%s", buffers.size ? ", " : "", plan->inputs[i].label);
    report_usage(job, NOWHERE, "--%s: '%s' is not a buffer", option_name(option), name);
    if (buffers.size)
        report_note(job, NOWHERE, "the buffers are: %s", builder_text(&buffers).data);
    else
        report_note(job, NOWHERE, "make one with --arg TYPE:COUNT or --bind NAME=TYPE:COUNT");
    return NO_INDEX;
}

static void read_expectation(struct job *job, const struct argument *buffer, const char *values,
                             struct text *expected) {
    const char *label = text_format(job->arena, "--expect of %s", buffer->label);
    if (values[0] == '@')
        read_elements(job, buffer, values + 1, expected);
    else if (argument_parse_values(job, label, buffer->type, text_of(values), expected) &&
             expected->size / type_size(buffer->type) > buffer->count)
        report_usage(job, NOWHERE, "%s: %zu values, but the buffer holds %zu", label,
                     expected->size / type_size(buffer->type), buffer->count);
}

static void read_requests(struct job *job, struct plan *plan, enum option_id id) {
    const struct option_list options = options_all(job->options, id);
    for (uint32_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        const char *name = id == OPTION_PRINT ? option->text : option->name;
        struct request request = {.option = id, .input = find_buffer(job, plan, id, name)};
        if (request.input == NO_INDEX)
            continue;
        if (id == OPTION_SAVE)
            request.path = option->value;
        if (id == OPTION_EXPECT)
            read_expectation(job, &plan->inputs[request.input], option->value, &request.expected);
        VECTOR_PUSH(job->arena, &plan->requests, request);
    }
}

bool plan_read(struct job *job, struct plan *plan) {
    const struct option_list arguments = options_all(job->options, OPTION_ARG);
    const struct option_list bindings = options_all(job->options, OPTION_BIND);
    *plan = (struct plan){
        .inputs = NEW_ARRAY(job->arena, struct argument, (size_t)arguments.count + bindings.count),
        .input_count = arguments.count,
        .argument_count = arguments.count,
        .bindings = bindings.items,
    };
    for (uint32_t i = 0; i < arguments.count; i++)
        read_input(job, text_format(job->arena, "argument %" PRIu32, i), arguments.items[i].text,
                   &plan->inputs[i]);
    for (uint32_t i = 0; i < bindings.count; i++)
        read_binding(job, plan, &bindings.items[i]);
    if (job_failed(job))
        return false;
    read_requests(job, plan, OPTION_PRINT);
    read_requests(job, plan, OPTION_SAVE);
    read_requests(job, plan, OPTION_EXPECT);
    return !job_failed(job);
}

/* The output function of SplitMix64, at that position of its sequence. */
static uint64_t random_at(uint64_t position) {
    uint64_t bits = (position + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

static uint64_t generated(const struct argument *buffer, uint32_t input, size_t index) {
    if (buffer->fill == FILL_IOTA)
        return element_from_index(buffer->type, index);
    if (buffer->fill == FILL_RANDOM)
        return element_from_random(buffer->type, random_at(input * LIMIT_BUFFER_BYTES + index));
    return element_load(buffer->type, buffer->bytes.data, 0);
}

struct text plan_contents(struct arena *arena, const struct plan *plan, uint32_t input) {
    const struct argument *buffer = &plan->inputs[input];
    if (buffer->fill == FILL_FILE)
        return buffer->bytes;
    const size_t size = type_size(buffer->type);
    char *elements = arena_alloc(arena, buffer->count, size);
    if (buffer->bytes.size > size)
        memcpy(elements, buffer->bytes.data, buffer->bytes.size);
    else if (buffer->fill != FILL_ZERO)
        for (size_t i = 0; i < buffer->count; i++)
            element_store(buffer->type, elements, i, generated(buffer, input, i));
    return (struct text){elements, buffer->count * size};
}

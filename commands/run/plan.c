#include "commands/run/plan.h"

#include "base/decode.h"
#include "base/file.h"
#include "commands/run/fill.h"
#include "commands/run/npy.h"

#include <inttypes.h>
#include <string.h>

/* ---- Files ---- */

static bool read_array(struct job *job, struct argument *buffer) {
    struct npy array;
    const char *fault = npy_recognize(buffer->bytes)
                            ? npy_read(job->arena, buffer->bytes, &array)
                            : "it is not a .npy file; write TYPE:COUNT=@FILE";
    if (fault) {
        report_usage(job, NOWHERE, "%s: cannot use '%s': %s", buffer->label, buffer->path, fault);
        return false;
    }
    const size_t count = array.elements.size / type_size(array.type);
    if (buffer->type == TYPE_NONE) {
        buffer->type = array.type;
        buffer->count = count;
    }
    buffer->bytes = array.elements;
    buffer->shape = array.shape;
    if (npy_holds(&array, buffer->type) && count == buffer->count)
        return true;
    report_usage(job, NOWHERE, "%s: '%s' holds %s:%zu, not %s:%zu", buffer->label, buffer->path,
                 element_type_name(array.type), count, element_type_name(buffer->type),
                 buffer->count);
    return false;
}

/* Whether the file is text whose last line is a list of numbers, as numpy.savetxt or a spreadsheet
 * writes it. Its size can match a buffer's by chance: "1.5\n" is four bytes. */
static bool is_list_of_numbers(const struct job *job, struct text bytes) {
    struct job quiet = {.arena = job->arena};
    struct decoded decoded = {.text = bytes};
    const bool may_have_mark = bytes.size > 0 && (uint8_t)bytes.data[0] >= 0xef;
    if (may_have_mark && !decode_bytes(&quiet, job->arena, "", bytes, &decoded))
        return false;
    bool is_numeric = false;
    const char *at = decoded.text.data, *const end = at + decoded.text.size;
    for (size_t size; (at += strspn(at, "\r\n\t ")) < end; at += size) {
        size = strcspn(at, "\r\n");
        for (size_t i = 0; i < size || i == 0; i++)
            if ((uint8_t)at[i] < ' ' && at[i] != '\t')
                return false;
        is_numeric = strspn(at, "0123456789+-.eEnaNifI,;\t []\"") >= size &&
                     strcspn(at, "0123456789") < size;
    }
    return is_numeric && strpbrk(decoded.text.data, ",;\t\r\n ");
}

/* The buffer's file holds exactly its elements. */
static bool read_elements(struct job *job, struct argument *buffer) {
    if (!file_read(job, job->arena, buffer->path, &buffer->bytes))
        return false;
    const size_t size = buffer->count * type_size(buffer->type);
    if (buffer->type == TYPE_NONE || (npy_recognize(buffer->bytes) &&
                                      (npy_is_named(buffer->path) || buffer->bytes.size != size)))
        return read_array(job, buffer);
    if (type_class(buffer->type) != CLASS_BITS && is_list_of_numbers(job, buffer->bytes)) {
        report_usage(job, NOWHERE, "%s: '%s' is text, not raw %s values", buffer->label,
                     buffer->path, element_type_name(buffer->type));
        report_note(job, NOWHERE,
                    "write the values as V,V,... or save them as .npy; a buffer of b8 takes any "
                    "bytes as they are");
        return false;
    }
    if (buffer->bytes.size != size) {
        report_usage(job, NOWHERE, "%s: '%s' has %zu bytes, but %s:%zu takes %zu", buffer->label,
                     buffer->path, buffer->bytes.size, element_type_name(buffer->type),
                     buffer->count, size);
        report_note(job, NOWHERE, "the file holds raw little-endian elements, as --save writes");
    }
    return buffer->bytes.size == size;
}

/* ---- Inputs ---- */

static uint32_t find_input(const struct plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->inputs.count; i++)
        if (strcmp(plan->inputs.items[i].name, name) == 0)
            return i;
    return NO_INDEX;
}

static void add_option(struct job *job, struct plan *plan, const char *name, const char *label,
                       const char *text) {
    struct input input = {.name = name, .root = plan->inputs.count};
    argument_parse(job, label, text, plan->address_bytes, &input.given);
    VECTOR_PUSH(job->arena, &plan->inputs, input);
}

static void add_binding(struct job *job, struct plan *plan, const struct option *binding) {
    const uint32_t earlier = find_input(plan, binding->name);
    if (earlier != NO_INDEX && earlier >= plan->argument_count)
        report_usage(job, NOWHERE, "'%s' is bound twice", binding->name);
    const uint32_t errors = job->errors;
    add_option(job, plan, binding->name, text_format(job->arena, "'%s'", binding->name),
               binding->value);
    if (job->errors == errors &&
        plan->inputs.items[plan->inputs.count - 1].given.kind != ARGUMENT_BUFFER)
        report_usage(job, NOWHERE, "--bind takes NAME=TYPE:COUNT[=CONTENTS], not '%s'",
                     binding->text);
}

/* Reads the input's file, and adds the buffers that it points to. */
static void complete_input(struct job *job, struct plan *plan, uint32_t index) {
    struct argument *given = &plan->inputs.items[index].given;
    if (given->path && given->kind == ARGUMENT_BUFFER)
        read_elements(job, given);
    else if (given->path)
        file_read(job, job->arena, given->path, &given->bytes);
    plan->inputs.items[index].first_target = plan->inputs.count;
    const struct input owner = plan->inputs.items[index];
    for (uint32_t i = 0; i < owner.given.members.count; i++) {
        const struct member *member = &owner.given.members.items[i];
        if (member->target)
            VECTOR_PUSH(
                job->arena, &plan->inputs,
                (struct input){.given = *member->target,
                               .name = text_format(job->arena, "%s%s", owner.name, member->path),
                               .root = owner.root});
    }
}

/* ---- Requests ---- */

struct view plan_view(struct arena *arena, const struct plan *plan, uint32_t input,
                      const struct member *member) {
    const struct argument *buffer = &plan->inputs.items[input].given;
    if (!member)
        return (struct view){buffer->label, input, buffer->type, 0, buffer->count};
    const char *label = text_format(arena, "%s%s%s", member->target ? "the pointer " : "",
                                    buffer->label, member->path);
    return (struct view){label, input, member->type, member->offset, 1};
}

static bool find_view(struct arena *arena, const struct plan *plan, const char *name,
                      struct view *view) {
    uint64_t number = 0;
    if (text_to_u64(text_of(name), &number))
        name = text_format(arena, "%" PRIu64, number);
    const uint32_t whole = find_input(plan, name);
    if (whole != NO_INDEX) {
        *view = plan_view(arena, plan, whole, NULL);
        return plan->inputs.items[whole].given.kind == ARGUMENT_BUFFER;
    }
    for (uint32_t i = 0; i < plan->inputs.count; i++) {
        const struct input *input = &plan->inputs.items[i];
        if (input->given.kind != ARGUMENT_BUFFER || !text_starts_with(text_of(name), input->name))
            continue;
        for (uint32_t j = 0; j < input->given.members.count; j++) {
            if (strcmp(name + strlen(input->name), input->given.members.items[j].path) == 0) {
                *view = plan_view(arena, plan, i, &input->given.members.items[j]);
                return true;
            }
        }
    }
    return false;
}

static void report_no_buffer(struct job *job, const struct plan *plan, enum option_id option,
                             const char *name) {
    struct builder buffers = {.arena = job->arena};
    for (uint32_t i = 0; i < plan->inputs.count; i++)
        if (plan->inputs.items[i].given.kind == ARGUMENT_BUFFER)
            builder_printf(&buffers, "%s%s", buffers.size ? ", " : "",
                           plan->inputs.items[i].given.label);
    report_usage(job, NOWHERE, "--%s: '%s' is not a buffer", option_name(option), name);
    if (buffers.size)
        report_note(job, NOWHERE, "the buffers are: %s", builder_text(&buffers).data);
    else
        report_note(job, NOWHERE, "make one with --arg TYPE:COUNT or --bind NAME=TYPE:COUNT");
}

static void resolve_alias(struct job *job, const struct plan *plan, struct input *alias) {
    alias->aliased = find_input(plan, alias->given.aliased);
    if (alias->aliased == NO_INDEX ||
        plan->inputs.items[alias->aliased].given.kind != ARGUMENT_BUFFER) {
        report_no_buffer(job, plan, OPTION_ARG, alias->given.aliased);
        return;
    }
    const struct argument *buffer = &plan->inputs.items[alias->aliased].given;
    if (alias->given.count > buffer->count * type_size(buffer->type))
        report_usage(job, NOWHERE, "%s: '%s' points past the end of %s", alias->given.label,
                     alias->given.text, buffer->label);
}

static void read_expectation(struct job *job, const struct view *view, const char *values,
                             struct text *expected) {
    const char *label = text_format(job->arena, "--expect of %s", view->label);
    if (values[0] == '@') {
        struct argument file = {
            .label = view->label, .path = values + 1, .type = view->type, .count = view->count};
        read_elements(job, &file);
        *expected = file.bytes;
        return;
    }
    struct text list = text_of(values);
    const size_t size = type_size(view->type), dots = strlen(",...");
    const bool is_start = list.size > dots && strcmp(values + list.size - dots, ",...") == 0;
    list.size -= is_start ? dots : 0;
    if (!argument_parse_values(job, label, view->type, list, expected))
        return;
    if (expected->size / size > view->count) {
        report_usage(job, NOWHERE, "%s: %zu values, but the buffer holds %zu", label,
                     expected->size / size, view->count);
    } else if (expected->size == size && !is_start) {
        /* One value stands for every element, as it does in --arg. */
        const struct argument all = {
            .type = view->type, .count = view->count, .fill = FILL_VALUES, .bytes = *expected};
        *expected = fill_buffer(job->arena, &all, 0);
    }
}

static void read_requests(struct job *job, struct plan *plan, enum option_id id) {
    const struct option_list options = options_all(job->options, id);
    for (uint32_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        const char *name = id == OPTION_PRINT ? option->text : option->name;
        struct request request = {.option = id};
        if (!find_view(job->arena, plan, name, &request.view)) {
            report_no_buffer(job, plan, id, name);
            continue;
        }
        plan->inputs.items[request.view.input].is_read_back = true;
        if (id == OPTION_SAVE)
            request.path = option->value;
        if (id == OPTION_EXPECT)
            read_expectation(job, &request.view, option->value, &request.expected);
        VECTOR_PUSH(job->arena, &plan->requests, request);
    }
}

const struct tolerance *plan_read_tolerance(struct job *job) {
    const struct option *mixed = options_get(job->options, OPTION_TOLERANCE);
    const struct option *relative = options_get(job->options, OPTION_RTOL);
    const struct option *absolute = options_get(job->options, OPTION_ATOL);
    if (mixed && (relative || absolute))
        report_usage(job, NOWHERE, "give either --tolerance, or --rtol and --atol");
    const struct tolerance tolerance =
        mixed ? (struct tolerance){.relative = mixed->real, .floor = 1}
              : (struct tolerance){absolute ? absolute->real : 0, relative ? relative->real : 0, 0};
    return mixed || relative || absolute ? arena_copy(job->arena, &tolerance, 1, sizeof tolerance)
                                         : NULL;
}

bool plan_read(struct job *job, uint32_t address_bytes, struct plan *plan) {
    const struct option_list arguments = options_all(job->options, OPTION_ARG);
    const struct option_list bindings = options_all(job->options, OPTION_BIND);
    *plan = (struct plan){.argument_count = arguments.count,
                          .binding_count = bindings.count,
                          .address_bytes = address_bytes,
                          .bindings = bindings.items,
                          .tolerance = plan_read_tolerance(job)};
    for (uint32_t i = 0; i < arguments.count; i++)
        add_option(job, plan, text_format(job->arena, "%" PRIu32, i),
                   text_format(job->arena, "argument %" PRIu32, i), arguments.items[i].text);
    for (uint32_t i = 0; i < bindings.count; i++)
        add_binding(job, plan, &bindings.items[i]);
    for (uint32_t i = 0; i < plan->inputs.count && !job_failed(job); i++)
        complete_input(job, plan, i);
    if (job_failed(job))
        return false;
    for (uint32_t i = 0; i < arguments.count; i++)
        if (plan->inputs.items[i].given.kind == ARGUMENT_ALIAS)
            resolve_alias(job, plan, &plan->inputs.items[i]);
    read_requests(job, plan, OPTION_PRINT);
    read_requests(job, plan, OPTION_SAVE);
    read_requests(job, plan, OPTION_EXPECT);
    return !job_failed(job);
}

/* ---- On the device ---- */

void plan_store_pointers(const struct plan *plan, const struct input *aggregate, void *bytes) {
    uint32_t target = aggregate->first_target;
    for (uint32_t i = 0; i < aggregate->given.members.count; i++) {
        const struct member *member = &aggregate->given.members.items[i];
        if (member->target)
            element_store(member->type, (char *)bytes + member->offset, 0,
                          plan->inputs.items[target++].address);
    }
}

static bool allocate(struct job *job, struct plan *plan, uint32_t index, struct device *device) {
    struct input *input = &plan->inputs.items[index];
    if (input->given.kind != ARGUMENT_BUFFER)
        return true;
    if (input->contents.size == 0)
        input->contents = fill_buffer(job->arena, &input->given, index);
    if (input->given.fill == FILL_AGGREGATE) {
        char *bytes = text_copy(job->arena, input->contents);
        plan_store_pointers(plan, input, bytes);
        input->contents.data = bytes;
    }
    if (!device->allocate(job, device, input->given.label, input->contents.size, &input->address) ||
        !device->write(job, device, input->address, input->contents))
        return false;
    if (plan->address_bytes == sizeof input->address || input->address <= UINT32_MAX)
        return true;
    report_unavailable(job, NOWHERE, "device", "this device's addresses do not fit 32 bits");
    report_note(job, NOWHERE, "compile the kernel for '.address_size 64'");
    return false;
}

bool plan_allocate(struct job *job, struct plan *plan, struct device *device) {
    const uint32_t roots = plan->argument_count + plan->binding_count;
    /* A buffer that a pointer leads to comes first, since the pointer needs its address. */
    for (uint32_t i = plan->inputs.count; i-- > roots;)
        if (!allocate(job, plan, i, device))
            return false;
    for (uint32_t i = 0; i < roots; i++)
        if (!allocate(job, plan, i, device))
            return false;
    return true;
}

bool plan_restore(struct job *job, const struct plan *plan, struct device *device) {
    for (uint32_t i = 0; i < plan->inputs.count; i++) {
        const struct input *input = &plan->inputs.items[i];
        if (input->address && !device->write(job, device, input->address, input->contents))
            return false;
    }
    return true;
}

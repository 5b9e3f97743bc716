/* --export: a launch as files and a `ptxfix run` command. The lowest pointer into a region becomes
 * a buffer, and any other points into that. The variables become initializers. */
#include "base/bytes.h"
#include "base/file.h"
#include "commands/replay/replay.h"
#include "passes/pipeline.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

struct exporter {
    struct job *job;
    const struct replay_case *given;
    struct builder expectations;
    text_vector files; /* each name, then its contents */
};

static void refuse(const struct exporter *exporter, const char *what) {
    if (job_failed(exporter->job))
        return;
    report_error(exporter->job, NOWHERE, "export",
                 "'ptxfix run' cannot repeat this launch: it has %s", what);
    report_note(exporter->job, NOWHERE,
                "send a record of its kernel instead, from 'ptxfix exec --record DIR --only NAME'");
}

/* Returns the file's name. */
static const char *save(struct exporter *exporter, const char *name, struct text bytes) {
    VECTOR_PUSH(exporter->job->arena, &exporter->files, text_of(name));
    VECTOR_PUSH(exporter->job->arena, &exporter->files, bytes);
    return name;
}

static void add_option(struct builder *out, enum option_id id, const char *value) {
    builder_printf(out, " \\\n    %s%s%s", id == OPTION_XPTXAS ? "-" : "--", option_name(id),
                   *value ? " " : "");
    if (*value)
        builder_shell_word(out, text_of(value));
}

static uint64_t word_at(const struct exporter *exporter, uint64_t offset) {
    return record_word(exporter->given->launch.parameters + offset);
}

static const struct record_region *target_at(const struct exporter *exporter,
                                             const struct parameter *parameter, uint64_t offset) {
    return offset % RECORD_WORD == 0 && offset + RECORD_WORD <= parameter->offset + parameter->size
               ? record_region_at(&exporter->given->launch, word_at(exporter, offset))
               : NULL;
}

/* For the pointer at that offset of the parameters, which `run` calls `name`. */
static const char *spell_pointer(struct exporter *exporter, const struct record_region *region,
                                 uint64_t offset, const char *name) {
    struct arena *arena = exporter->job->arena;
    const struct parameter *parameters = exporter->given->layout.parameters;
    uint64_t lowest = UINT64_MAX; /* the offset of the lowest pointer into the region */
    uint32_t owner = 0;           /* its parameter */
    enum type type = TYPE_NONE;
    for (uint32_t i = 0; i < exporter->given->layout.count; i++)
        for (uint64_t at = parameters[i].offset; at < parameters[i].offset + parameters[i].size;
             at++) {
            if (target_at(exporter, &parameters[i], at) != region)
                continue;
            type = usage_merge_types(type, exporter->given->usage.stored[at / RECORD_WORD + 1]);
            if (lowest == UINT64_MAX || word_at(exporter, at) < word_at(exporter, lowest)) {
                lowest = at;
                owner = i;
            }
        }
    if (*region->variable ||
        (lowest != offset && (strchr(name, '.') || parameters[owner].is_aggregate)))
        refuse(exporter, "a pointer to a variable, or one in a structure that shares its buffer");
    if (lowest != offset)
        return text_format(arena, "&%" PRIu32 "+%" PRIu64, owner,
                           word_at(exporter, offset) - word_at(exporter, lowest));
    const uint64_t start = word_at(exporter, offset) - region->extent.address;
    const size_t size = region->extent.size - start;
    type = type && size % type_size(type) == 0 ? type : TYPE_B8;
    if (region->after != region->before)
        add_option(&exporter->expectations, OPTION_EXPECT,
                   text_format(arena, "%s=@%s", name,
                               save(exporter, text_format(arena, "%s.expected", name),
                                    (struct text){region->after + start, size})));
    return text_format(arena, "%s:%zu=@%s", element_type_name(type), size / type_size(type),
                       save(exporter, text_format(arena, "%s.bin", name),
                            (struct text){region->before + start, size}));
}

static const char *spell_argument(struct exporter *exporter, uint32_t index) {
    struct arena *arena = exporter->job->arena;
    const struct parameter *parameter = &exporter->given->layout.parameters[index];
    const char *bytes = exporter->given->launch.parameters;
    const struct record_region *region = target_at(exporter, parameter, parameter->offset);
    struct builder out = {.arena = arena};
    if (!parameter->is_aggregate && region)
        return spell_pointer(exporter, region, parameter->offset,
                             text_format(arena, "%" PRIu32, index));
    if (!parameter->is_aggregate && element_type_named(text_of(type_name(parameter->type) + 1))) {
        element_print(&out, parameter->type,
                      element_load(parameter->type, bytes + parameter->offset, 0));
        return builder_text(&out).data;
    }
    const uint64_t step = parameter->size % RECORD_WORD ? 1 : RECORD_WORD;
    for (uint64_t at = 0; at < parameter->size; at += step) {
        const uint64_t offset = parameter->offset + at;
        region = step == RECORD_WORD ? target_at(exporter, parameter, offset) : NULL;
        builder_puts(&out, at ? "," : "{");
        if (region)
            builder_puts(
                &out, spell_pointer(exporter, region, offset,
                                    text_format(arena, "%" PRIu32 ".%" PRIu64, index, at / step)));
        else
            builder_printf(&out, "u%" PRIu64 "=%#" PRIx64, 8 * step,
                           little_endian_load(bytes + offset, step));
    }
    builder_puts(&out, "}");
    return builder_text(&out).data;
}

static bool has_pointers(const struct record_launch *launch, const struct record_region *region) {
    for (size_t at = -region->extent.address % RECORD_WORD; at + RECORD_WORD <= region->extent.size;
         at += RECORD_WORD)
        if (record_region_at(launch, record_word(region->before + at)))
            return true;
    return false;
}

static void save_code(struct exporter *exporter) {
    struct job *job = exporter->job;
    const struct replay_case *given = exporter->given;
    const struct module *module = given->kernel->body.module;
    const ptxfix_options *own = job->options;
    ptxfix_options *sets = options_copy(job, NULL, OPTION_COUNT);
    for (uint32_t i = 0; i < given->launch.head.region_count; i++) {
        const struct record_region *region = &given->launch.regions[i];
        const struct symbol *symbol = module_find(module, text_of(region->variable));
        if (given->usage.follows_pointers && has_pointers(&given->launch, region))
            refuse(exporter, "pointers in memory");
        if (!symbol || symbol->kind != SYMBOL_VARIABLE ||
            !element_type_named(text_of(type_name(symbol->variable->type) + 1)))
            continue;
        const enum type type = symbol->variable->type;
        struct builder values = {.arena = job->arena};
        builder_puts(&values, region->variable);
        for (size_t j = 0; j < region->extent.size / type_size(type); j++) {
            builder_puts(&values, j ? "," : "=");
            element_print(&values, type, element_load(type, region->before, j));
        }
        options_add(job, sets, "set", builder_text(&values).data);
    }
    job->options = sets;
    module = job_failed(job) ? NULL : pipeline_module(job, module);
    job->options = own;
    if (module)
        save(exporter, "kernel.ptx", (struct text){module->source->text, module->source->size});
}

/* The launch's shape, and the user's passes and tolerances, in their order. */
static void add_own_options(const ptxfix_options *options, struct builder *out) {
    for (uint32_t position = 0; position <= options->given_count; position++)
        for (enum option_id id = 0; id < OPTION_COUNT; id++) {
            const struct option_list given = options_all(options, id);
            for (uint32_t i = 0; i < given.count; i++)
                if (given.items[i].position == position && id != OPTION_EXPORT &&
                    id != OPTION_LAUNCH && id != OPTION_TYPE && id != OPTION_JSON)
                    add_option(out, id, given.items[i].text);
        }
}

void export_launch(struct job *job, const struct replay_case *given, struct builder *out) {
    struct exporter exporter = {job, given, .expectations.arena = job->arena};
    if (given->usage.has_tensor_maps)
        refuse(&exporter, "tensor maps");
    save_code(&exporter);
    struct builder *command = &(struct builder){.arena = job->arena};
    builder_puts(command, "ptxfix run kernel.ptx");
    add_option(command, OPTION_KERNEL, text_copy(job->arena, given->kernel->name));
    add_own_options(job->options, command);
    for (uint32_t i = 0; i < given->layout.count; i++)
        add_option(command, OPTION_ARG, spell_argument(&exporter, i));
    builder_append(command, builder_text(&exporter.expectations));
    builder_puts(command, " \"$@\"\n");
    save(&exporter, "run.sh", builder_text(command));
    const char *folder = options_get(job->options, OPTION_EXPORT)->text;
    if (!job_failed(job) && mkdir(folder, S_IRWXU) != 0)
        report_unavailable(job, NOWHERE, "file", "cannot make the folder '%s': %s", folder,
                           strerror(errno));
    for (uint32_t i = 0; i < exporter.files.count && !job_failed(job); i += 2)
        file_write(job, text_format(job->arena, "%s/%s", folder, exporter.files.items[i].data),
                   &exporter.files.items[i + 1], 1);
    if (!job_failed(job))
        builder_append(out, builder_text(command));
}

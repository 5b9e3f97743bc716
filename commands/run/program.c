#include "commands/run/program.h"

#include "base/file.h"
#include "commands/repair.h"
#include "parser/parser.h"
#include "passes/name_patterns.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"
#include "passes/pipeline.h"

#include <string.h>

/* A dry run's addresses are this far apart: aligned for anything, and small enough for 32 bits. */
#define DRY_RUN_STRIDE (UINT64_C(1) << 20)

bool program_read(struct job *job, const char *path, struct program *program) {
    struct text bytes;
    if (!file_read(job, job->arena, path, &bytes))
        return false;
    if (template_recognize(bytes))
        program->bindable = template_read(job, job->arena, path, bytes);
    else
        program->module = parse_bytes(job, job->arena, path, bytes);
    return program->bindable || program->module;
}

const struct source *program_source(const struct program *program) {
    return program->module ? program->module->source : program->bindable->source;
}

uint32_t program_address_bytes(const struct program *program) {
    return program->module && program->module->header.address_size == 32 ? 4 : 8;
}

/* ---- What a bound name stands for ---- */

/* NAME or NAME+OFFSET. */
struct program_slot {
    struct text name;
    uint64_t offset;
    bool has_offset;
};

static struct program_slot slot_named(const char *name) {
    struct program_slot slot = {.name = {name, strcspn(name, "+")}};
    const char *plus = name + slot.name.size;
    slot.has_offset = *plus && text_to_u64(text_of(plus + 1), &slot.offset);
    return slot;
}

static const struct template_symbol *find_in_template(const struct program *program,
                                                      struct program_slot slot) {
    const struct cubin_template *bindable = program->bindable;
    const char *name = text_copy(program->arena, slot.name);
    for (uint32_t i = 0; bindable && i < bindable->symbol_count; i++) {
        const struct program_slot offered = slot_named(bindable->symbols[i].name);
        if (slot.offset == offered.offset && name_matches(program->arena, name, offered.name))
            return &bindable->symbols[i];
    }
    return NULL;
}

void program_learn_names(struct job *job, struct program *program) {
    static const enum option_id naming[] = {OPTION_LINK, OPTION_OVERRIDE, OPTION_RENAME};
    program->arena = job->arena;
    program->renamed = program->module;
    if (!program->module || !options_get(job->options, OPTION_BIND))
        return;
    ptxfix_options *options = options_copy(job, NULL, OPTION_COUNT);
    for (size_t i = 0; i < COUNT_OF(naming); i++) {
        const struct option_list given = options_all(program->passes, naming[i]);
        for (uint32_t j = 0; j < given.count; j++)
            options_add(job, options, option_name(naming[i]), given.items[j].text);
    }
    if (options_get(program->passes, OPTION_REPAIR) ||
        options_get(program->passes, OPTION_FIX_NAMES))
        options_add(job, options, option_name(OPTION_FIX_NAMES), NULL);
    options_add(job, options, option_name(OPTION_ENTRY_CALLS), "clone");
    /* The real rewrite reports any fault. */
    struct job silent = {.arena = job->arena, .options = options, .threads = job->threads};
    program->renamed = pipeline_module(&silent, program->module);
}

static const struct symbol *find_in_module(const struct program *program,
                                           struct program_slot slot) {
    const struct module *module = program->renamed;
    if (!module)
        return NULL;
    const char *name = text_copy(program->arena, slot.name);
    if (!name_is_glob(name))
        return module_find(module, slot.name);
    const index_vector found = symbols_of_glob(program->arena, module, OPTION_BIND, name);
    return found.count ? &module->top.symbols[found.items[0]] : NULL;
}

bool program_has_symbol(const struct program *program, const char *name) {
    const struct program_slot slot = slot_named(name);
    return program->module ? find_in_module(program, slot) != NULL
                           : find_in_template(program, slot) != NULL;
}

static bool is_pointer_variable(const struct module *module, const struct symbol *symbol) {
    const struct variable *variable = symbol_variable(symbol);
    if (!variable)
        return false;
    const bool holds_address = variable->size * 8 == module->header.address_size &&
                               type_class(variable->type) != CLASS_FLOAT;
    return holds_address && (variable->space == SPACE_CONST ||
                             (variable->rank == 0 && symbol->linkage != LINKAGE_EXTERN));
}

static const struct option *find_option(const ptxfix_options *options, enum option_id id,
                                        struct program_slot slot) {
    const struct option_list list = options_all(options, id);
    for (uint32_t i = 0; i < list.count; i++)
        if (text_is(slot.name, list.items[i].name) && slot.offset == list.items[i].offset)
            return &list.items[i];
    return NULL;
}

/* --bind acts as --address for an array such as `table[]`, and as --pointer for a variable that
 * holds an address. */
static enum option_id binding_option(const struct program *program, struct program_slot slot) {
    if (find_option(program->passes, OPTION_ADDRESS, slot))
        return OPTION_ADDRESS;
    if (find_option(program->passes, OPTION_POINTER, slot) || slot.has_offset)
        return OPTION_POINTER;
    if (program->module)
        return is_pointer_variable(program->module, find_in_module(program, slot)) ? OPTION_POINTER
                                                                                   : OPTION_ADDRESS;
    const struct template_symbol *symbol = find_in_template(program, slot);
    return symbol && symbol->is_pointer ? OPTION_POINTER : OPTION_ADDRESS;
}

const struct symbol *program_bound_storage(const struct program *program, const char *name) {
    const struct program_slot slot = slot_named(name);
    const struct symbol *symbol = find_in_module(program, slot);
    return symbol_variable(symbol) && binding_option(program, slot) == OPTION_ADDRESS ? symbol
                                                                                      : NULL;
}

/* ---- Building ---- */

static void refuse_late(struct job *job, const ptxfix_options *options, enum option_id id) {
    const struct option_list list = options_all(options, id);
    for (uint32_t i = 0; i < list.count; i++)
        if (list.items[i].late) {
            report_usage(job, NOWHERE, "--%s %s leaves '%s' without an address", option_name(id),
                         list.items[i].text, list.items[i].name);
            report_note(job, NOWHERE, "give it a buffer with --bind NAME=TYPE:COUNT");
        }
}

static const ptxfix_options *bound_options(struct job *job, const struct program *program,
                                           const uint64_t *addresses) {
    const struct option_list bindings = options_all(job->options, OPTION_BIND);
    ptxfix_options *options = options_copy(job, program->passes, OPTION_COUNT);
    /* --shared-bytes permits --lower to change the launch. That is safe here, as we make the
     * launch. */
    if (options_get(options, OPTION_LOWER) && !options_get(options, OPTION_SHARED_BYTES))
        options_add(job, options, "shared-bytes", "0");
    for (uint32_t i = 0; i < bindings.count; i++) {
        if (!program->binds[i])
            continue;
        const char *name = bindings.items[i].name;
        const struct program_slot slot = slot_named(name);
        if (program->renamed)
            pass_find_symbol(job, program->renamed, OPTION_BIND, text_copy(job->arena, slot.name));
        const enum option_id id = binding_option(program, slot);
        const struct option *earlier = find_option(program->passes, id, slot);
        if (earlier && !earlier->late)
            report_usage(job, NOWHERE, "'%s' has both --bind and --%s", name, option_name(id));
        options_put_address(job, options, id, name,
                            addresses ? addresses[i] : (i + 1) * DRY_RUN_STRIDE);
    }
    refuse_late(job, options, OPTION_ADDRESS);
    refuse_late(job, options, OPTION_POINTER);
    return options;
}

/* If `addresses` is NULL this is a dry run, with made-up ones. */
static bool build(struct job *job, const struct program *program, const uint64_t *addresses,
                  struct device_image *image) {
    const ptxfix_options *options = bound_options(job, program, addresses);
    if (job_failed(job))
        return false;
    const ptxfix_options *own = job->options;
    pass_context(job)->launches = true;
    job->options = options;
    if (program->bindable) {
        char *cubin = arena_alloc(job->arena, program->bindable->cubin.size, 1);
        image->cubin = (struct text){cubin, program->bindable->cubin.size};
        template_bind(job, program->bindable, cubin);
    } else if (repair_plan(job, program->module, true)) {
        image->module = pipeline_module(job, program->module);
    }
    job->options = own;
    return !job_failed(job);
}

static bool binds_anything(const struct job *job, const struct program *program) {
    const uint32_t count = options_all(job->options, OPTION_BIND).count;
    return count > 0 && memchr(program->binds, true, count);
}

static bool template_takes_options(struct job *job, const struct program *program) {
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (option_needs_ptx(id) && id != OPTION_PTXAS && options_get(program->passes, id)) {
            report_usage(job, place_of_file(program->bindable->source),
                         "--%s needs PTX, but this is a template", option_name(id));
            report_note(job, NOWHERE, "give the option to `ptxfix assemble` instead");
            return false;
        }
    }
    return true;
}

bool program_dry_run(struct job *job, const struct program *program, struct device_image *image) {
    if (program->bindable && !template_takes_options(job, program))
        return false;
    if (binds_anything(job, program)) {
        /* Warnings are left to the real build, so that they appear once. */
        struct job silent = *job;
        silent.report = NULL;
        silent.passes = arena_copy(job->arena, pass_context(job), 1, sizeof *job->passes);
        if (build(&silent, program, NULL, image))
            return true;
    }
    return build(job, program, NULL, image);
}

bool program_build(struct job *job, const struct program *program, const uint64_t *addresses,
                   struct device_image *image) {
    return !binds_anything(job, program) || build(job, program, addresses, image);
}

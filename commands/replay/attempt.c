/* Memory lies elsewhere than it did in the program, so pointers are relocated: those in the
 * parameters, and those in memory if the kernel may follow them. A pointer is any aligned word that
 * leads into a region. */
#include "commands/replay/replay.h"
#include "isa/tensor_map.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { KEPT_ALIGNMENT = 256, TIME_SAMPLES = 11 };

/* Where a region is on the device. */
struct placement {
    uint64_t allocation; /* that starts with it, or 0 */
    uint64_t address;
    struct text staged; /* its bytes before the launch, with this device's pointers */
};

struct stage {
    struct job *job;
    struct arena *arena; /* for this attempt alone */
    const struct replay_case *given;
    struct device_module *module;
    struct placement *placements;
};

/* ---- Before the launch ---- */

static struct text initializer_of(const struct module *module, const char *name) {
    const struct symbol *symbol = module_find(module, text_of(name));
    return symbol && symbol->kind == SYMBOL_VARIABLE
               ? module_text(module, symbol->variable->initializer)
               : text_of("");
}

/* The end of one allocation may be the start of the next. Such a pointer could mean either, so the
 * two stay together. */
static bool continues(const struct record_launch *launch, const struct record_region *region) {
    return region > launch->regions && region < launch->regions + launch->head.region_count &&
           !*region->variable && !*region[-1].variable &&
           region[-1].extent.address + region[-1].extent.size == region->extent.address;
}

/* A variable that a pass has given other contents, as --set does, keeps those. */
static bool place(const struct stage *stage, const struct record_region *region,
                  struct placement *placement) {
    struct device *device = stage->module->device;
    const struct option_list renames = options_all(stage->job->options, OPTION_RENAME);
    const struct module *before = stage->given->kernel->body.module;
    const struct module *after = stage->module->image.module;
    const char *name = region->variable;
    for (uint32_t i = 0; after != before && i < renames.count; i++)
        if (strcmp(renames.items[i].name, region->variable) == 0)
            name = renames.items[i].value;
    uint64_t size = 0;
    if (*name &&
        text_equal(initializer_of(before, region->variable), initializer_of(after, name)) &&
        device->find_variable(stage->job, stage->module, name, &placement->address, &size) &&
        size == region->extent.size)
        return true;
    if (continues(&stage->given->launch, region)) {
        placement->address = placement[-1].address + region[-1].extent.size;
        return true;
    }
    size = region->extent.size;
    for (const struct record_region *next = region + 1; continues(&stage->given->launch, next);
         next++)
        size += next->extent.size;
    const uint64_t skew = region->extent.address % KEPT_ALIGNMENT;
    const char *label = text_format(stage->arena, "the memory recorded at 0x%" PRIx64,
                                    region->extent.address - skew);
    if (!device->allocate(stage->job, device, label, skew + size, &placement->allocation))
        return false;
    placement->address = placement->allocation + skew;
    return true;
}

static uint64_t relocated(const struct stage *stage, uint64_t word) {
    const struct record_launch *launch = &stage->given->launch;
    const struct record_region *region = word ? record_region_at(launch, word) : NULL;
    return region ? stage->placements[region - launch->regions].address +
                        (word - region->extent.address)
                  : word;
}

/* A copy with this device's pointers and tensor maps. The bytes were at `address`. */
static struct text relocate(const struct stage *stage, struct text bytes, uint64_t address) {
    struct device *device = stage->module->device;
    char *copy = arena_copy(stage->arena, bytes.data, bytes.size, 1);
    const size_t first = -address % RECORD_WORD;
    for (size_t at = first; at + RECORD_WORD <= bytes.size; at += RECORD_WORD) {
        const uint64_t word = relocated(stage, record_word(copy + at));
        memcpy(copy + at, &word, sizeof word);
    }
    /* Lowered code and the CPU device read the layout that the record has. */
    if (stage->given->usage.has_tensor_maps && !device->is_emulated &&
        stage->module->image.module->header.sm >= FIRST_HOPPER_SM)
        for (size_t at = first; at + TENSOR_MAP_BYTES <= bytes.size; at += RECORD_WORD)
            if (record_word(copy + at) == TENSOR_MAP_TAG)
                gpu_encode_tensor_map(device, copy + at);
    return (struct text){copy, bytes.size};
}

static bool stage_memory(const struct stage *stage) {
    const struct record_launch *launch = &stage->given->launch;
    for (uint32_t i = 0; i < launch->head.region_count; i++)
        if (!place(stage, &launch->regions[i], &stage->placements[i]))
            return false;
    for (uint32_t i = 0; i < launch->head.region_count; i++) {
        const struct record_region *region = &launch->regions[i];
        const struct text before = {region->before, region->extent.size};
        stage->placements[i].staged = stage->given->usage.follows_pointers
                                          ? relocate(stage, before, region->extent.address)
                                          : before;
    }
    return true;
}

static bool stage_parameters(const struct stage *stage, const struct function *kernel,
                             struct launch *shape) {
    const struct record_launch *launch = &stage->given->launch;
    const struct layout recorded = stage->given->layout;
    const char *values =
        relocate(stage, (struct text){launch->parameters, launch->head.parameter_bytes}, 0).data;
    shape->layout = kernel_layout(stage->arena, kernel);
    uint8_t *parameters = arena_alloc(stage->arena, shape->layout.size, 1);
    shape->parameters = parameters;
    bool is_alike = shape->layout.count == recorded.count;
    for (uint32_t i = 0; is_alike && i < recorded.count; i++) {
        const struct parameter *from = &recorded.parameters[i], *to = &shape->layout.parameters[i];
        is_alike = from->size == to->size;
        memcpy(parameters + to->offset, values + from->offset, is_alike ? to->size : 0);
    }
    if (!is_alike)
        report_error(stage->job, NOWHERE, "replay", "the passes changed the parameters of '%s'",
                     launch->kernel);
    return is_alike;
}

static bool upload_and_launch(const struct stage *stage, const struct launch *shape,
                              struct builder *output, double *microseconds) {
    struct device *device = stage->module->device;
    for (uint32_t i = 0; i < stage->given->launch.head.region_count; i++)
        if (!device->write(stage->job, device, stage->placements[i].address,
                           stage->placements[i].staged))
            return false;
    return device->launch(stage->job, stage->module, shape, output, microseconds);
}

/* ---- After it ---- */

/* Removes the differences that come from relocation, and from the layout of tensor maps. */
static void undo_relocation(const struct stage *stage, const struct record_region *region,
                            const char *staged, char *found) {
    for (size_t at = -region->extent.address % RECORD_WORD; at + RECORD_WORD <= region->extent.size;
         at += RECORD_WORD) {
        const uint64_t word = record_word(found + at), wanted = record_word(region->after + at);
        if (word == wanted)
            continue;
        if ((word == TENSOR_MAP_TAG || wanted == TENSOR_MAP_TAG) &&
            at + TENSOR_MAP_BYTES <= region->extent.size)
            memcpy(found + at, region->after + at, TENSOR_MAP_BYTES);
        else if (word == relocated(stage, wanted) ||
                 (word == record_word(staged + at) && wanted == record_word(region->before + at)))
            memcpy(found + at, &wanted, sizeof wanted);
    }
}

static bool read_results(const struct stage *stage, uint32_t index, struct attempt *attempt) {
    const struct record_region *region = &stage->given->launch.regions[index];
    struct device *device = stage->module->device;
    const size_t size = region->extent.size;
    char *found = arena_alloc_uninitialized(stage->arena, size, 1);
    if (!device->read(stage->job, device, stage->placements[index].address, found, size))
        return false;
    if (memcmp(found, region->after, size) != 0)
        undo_relocation(stage, region, stage->placements[index].staged.data, found);
    attempt->has_results = attempt->has_results || memcmp(found, region->before, size) != 0;
    attempt->results[index] = memcmp(found, region->after, size) == 0
                                  ? region->after
                                  : arena_copy(stage->given->arena, found, size, 1);
    return true;
}

bool attempt_launch(struct job *job, const struct replay_case *given, struct device_module *module,
                    const struct function *kernel, struct launch shape, struct attempt *attempt) {
    struct device *device = module->device;
    const uint32_t count = given->launch.head.region_count;
    struct arena *arena = arena_child(job->arena);
    const struct stage stage = {job, arena, given, module,
                                NEW_ARRAY(arena, struct placement, count)};
    *attempt = (struct attempt){NEW_ARRAY(given->arena, const char *, count),
                                .output.arena = given->arena};
    bool succeeded = stage_memory(&stage) && stage_parameters(&stage, kernel, &shape) &&
                     upload_and_launch(&stage, &shape, &attempt->output, &attempt->microseconds);
    for (uint32_t i = 0; succeeded && i < count; i++)
        succeeded = read_results(&stage, i, attempt);
    const bool is_timed = options_get(job->options, OPTION_TIME) && !device->is_emulated;
    for (uint32_t i = 0; succeeded && is_timed && i < TIME_SAMPLES; i++) {
        double microseconds = 0;
        succeeded =
            upload_and_launch(&stage, &shape, &(struct builder){.arena = arena}, &microseconds);
        attempt->microseconds = fmin(attempt->microseconds, microseconds);
    }
    /* On a GPU, freeing would wait for a kernel that has timed out. */
    for (uint32_t i = 0; i < count && (succeeded || device->is_emulated); i++)
        if (stage.placements[i].allocation)
            device->free(device, stage.placements[i].allocation);
    arena_free(arena);
    return succeeded;
}

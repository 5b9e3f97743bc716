/* From the code that a program hands over to parsed PTX, and the driver's linker. */
#include "intercept/images.h"
#include "base/file.h"
#include "binary/selection.h"
#include "intercept/cpu/driver.h"
#include "parser/parser.h"
#include "passes/link/linker.h"

#include <string.h>
#include <unistd.h>

struct reading {
    void *owner; /* the object whose arena gets the modules */
    struct arena *arena;
    const char *name;
    struct text bytes; /* without them, the name is a path */
    VECTOR(const struct module *) modules;
};

static void report_newer_ptx(struct job *job, struct place place, const char *code,
                             struct target target) {
    const char *name = target_name(job->arena, target);
    report_error(job, place, code, "this PTX is for %s, but the CPU device poses as sm_%u", name,
                 gpu_sm());
    report_note(job, place, "give 'ptxfix exec' the option '--target %s'", name);
}

static void add_ptx(struct job *job, struct reading *reading, const char *name, struct text text) {
    const struct module *ptx =
        parse_bytes(job, reading->arena, string_copy(reading->arena, name), text);
    if (!ptx)
        return;
    const struct target target = target_named(module_text(ptx, ptx->header.architecture));
    if (!target_runs_on(target, gpu_sm()))
        report_newer_ptx(job, place_in(ptx, ptx->header.architecture), "target", target);
    VECTOR_PUSH(reading->arena, &reading->modules, ptx);
}

static void report_no_ptx(struct job *job, const char *name) {
    report_error(job, NOWHERE, "no-ptx", "%s has only machine code, and the CPU device runs PTX",
                 name);
    report_note(job, NOWHERE, "if it is yours, compile it with 'nvcc -arch=sm_NN', which adds PTX");
}

/* What a driver would load if the fatbin had no machine code. */
static const struct item *best_ptx(struct job *job, const struct binary *binary,
                                   const struct fatbin *fatbin) {
    struct fatbin_view view = {.items = NEW_ARRAY(job->arena, struct item, fatbin->entry_count)};
    for (uint32_t i = 0; i < fatbin->entry_count; i++)
        if (entry_is_module(&fatbin_items(binary, fatbin)[i].entry))
            view.items[view.count++] = fatbin_items(binary, fatbin)[i];
    return fatbin_load(view, gpu_sm(), 0).item;
}

static void add_binary(struct job *job, struct reading *reading) {
    const struct binary *binary =
        binary_read(job, job->arena, reading->name, reading->bytes, false);
    const uint32_t earlier = reading->modules.count;
    for (uint32_t i = 0; binary && i < binary->fatbins.count; i++) {
        const struct item *item = best_ptx(job, binary, &binary->fatbins.items[i]);
        struct text text;
        if (item && item_expand(job, reading->arena, binary, item, &text))
            add_ptx(job, reading, item_place(job->arena, binary, item).source->name, text);
    }
    if (!binary || job_failed(job) || reading->modules.count > earlier)
        return;
    if (binary->modules.count)
        report_newer_ptx(job, binary_place(binary), "no-ptx",
                         binary->items.items[binary->modules.items[0]].entry.target);
    else
        report_no_ptx(job, reading->name);
}

static void read_image(struct job *job, void *context) {
    struct reading *reading = context;
    reading->arena = object_arena(reading->owner, job);
    if (!reading->bytes.data && !file_read(job, job->arena, reading->name, &reading->bytes))
        return;
    const struct text bytes = reading->bytes;
    if (text_starts_with(bytes, ELFMAG) &&
        (bytes.size < sizeof(Elf64_Ehdr) || !binary_recognize(bytes)))
        report_no_ptx(job, reading->name);
    else if (binary_recognize(bytes))
        add_binary(job, reading);
    else if (!memmem(bytes.data, bytes.size, ".version", strlen(".version")))
        report_error(job, NOWHERE, "binary", "%s is neither PTX nor a fatbin", reading->name);
    else
        add_ptx(job, reading, reading->name,
                (struct text){text_copy(reading->arena, bytes), strnlen(bytes.data, bytes.size)});
}

static CUresult read_code(struct reading *reading, struct error_log log) {
    VALID(reading->name);
    REQUIRE(reading->bytes.data || access(reading->name, R_OK) == 0, FILE_NOT_FOUND);
    return driver_job(read_image, reading, CUDA_ERROR_INVALID_PTX, &log);
}

CUresult image_parse(CUmodule module, const void *image, const char *path, struct error_log log) {
    struct reading reading = {module, .name = image_name(image, path)};
    if (image) /* of a cubin, the first bytes are enough to refuse it */
        reading.bytes = image_fatbin(image).size ? image_fatbin(image) : text_of(image);
    TRY(read_code(&reading, log));
    return ANSWER(&module->ptx, reading.modules.items[0]);
}

struct error_log error_log_of(unsigned count, const CUjit_option *options, void **values) {
    struct error_log log = {0};
    for (unsigned i = 0; options && values && i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log.text = values[i];
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            log.size = (unsigned)(uintptr_t)values[i];
        if (options[i] == CU_JIT_INFO_LOG_BUFFER && values[i])
            *(char *)values[i] = '\0';
    }
    if (log.text && log.size)
        log.text[0] = '\0';
    return log;
}

/* What it links is PTX, and so is its result. */
struct CUlinkState_st {
    struct object object;
    struct reading inputs;
    struct error_log log;
    struct text result;
};

BODY(cuLinkCreate_v2) {
    *state = object_new(OBJECT_LINK, sizeof **state, &driver_process, NULL);
    (*state)->inputs.owner = *state;
    return ANSWER(&(*state)->log, error_log_of(option_count, options, values));
}

/* Without `bytes`, the name is a path. */
static CUresult link_add(CUlinkState state, CUjitInputType type, const char *name,
                         struct text bytes) {
    /* The CPU device has the functions of NVIDIA's device runtime built in. */
    if (type == CU_JIT_INPUT_LIBRARY && strstr(name, "cudadevrt"))
        return CUDA_SUCCESS;
    state->inputs.name = name;
    state->inputs.bytes = bytes;
    return read_code(&state->inputs, state->log);
}

BODY(cuLinkAddData_v2) {
    (void)error_log_of(option_count, options, values);
    return link_add(state, type, name && *name ? name : "<input>", (struct text){data, size});
}

BODY(cuLinkAddFile_v2) {
    (void)error_log_of(option_count, options, values);
    return link_add(state, type, path, (struct text){0});
}

static void link_inputs(struct job *job, void *context) {
    CUlinkState state = context;
    const struct text text =
        link_modules(job, state->inputs.modules.items, state->inputs.modules.count);
    if (!job_failed(job))
        state->result = (struct text){text_copy(object_arena(state, job), text), text.size + 1};
}

BODY(cuLinkComplete) {
    VALID(state->inputs.modules.count);
    TRY(driver_job(link_inputs, state, CUDA_ERROR_INVALID_PTX, &state->log));
    (void)ANSWER(size, state->result.size);
    return ANSWER(cubin, (void *)state->result.data);
}

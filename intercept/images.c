#include "intercept/images.h"

#include "binary/cubin.h"
#include "binary/selection.h"
#include "intercept/forward.h"
#include "isa/externs.h"
#include "lexer/lexer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RECORD_OF_LINK = 2 };

static bool is_cubin(const char *image) {
    return strncmp(image, ELFMAG "\2", SELFMAG + 1) == 0;
}

static struct text cubin_bytes(const char *image) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, image, sizeof header);
    uint64_t size = header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize;
    uint64_t count = header.e_shnum ? header.e_shnum : (uint64_t)(header.e_shoff != 0);
    for (uint64_t i = 0; i < count; i++) {
        memcpy(&section, image + header.e_shoff + i * sizeof section, sizeof section);
        if (i == 0 && header.e_shnum == 0)
            count = section.sh_size;
        /* Other kinds, such as the shared memory of a relocatable cubin, take no room. */
        if (section.sh_type == SHT_PROGBITS)
            size = MAX(size, section.sh_offset + section.sh_size);
    }
    return (struct text){image, MAX(size, header.e_shoff + count * sizeof section)};
}

/* ---- Fatbins ---- */

/* Without the cubins that cannot matter, which would all be expanded to learn their origin. */
static struct fatbin_view inspect(struct job *job, const struct binary *binary, uint32_t sm) {
    const char *forces_jit = getenv("CUDA_FORCE_PTX_JIT");
    const bool loads_cubins = !forwarding()->is_cpu && !(forces_jit && *forces_jit == '1');
    const struct fatbin_view all = {binary->items.items, binary->items.count, false, false};
    const struct item *loaded = fatbin_load(all, sm, 0).item;
    struct binary slim = *binary;
    struct fatbin fatbin = {0};
    slim.fatbins.items = &fatbin;
    slim.items.items = NEW_ARRAY(job->arena, struct item, all.count);
    for (const struct item *item = all.items; item < all.items + all.count; item++)
        if (item->entry.kind == ENTRY_PTX || (loads_cubins && (!loaded || item == loaded)))
            slim.items.items[fatbin.entry_count++] = *item;
    return fatbin_inspect(job, job->arena, &slim, 0, true);
}

static void read_fatbin(struct job *job, const struct binary *binary, struct image_code *code) {
    struct load_request *request = &code->request;
    const struct fatbin_view all = {binary->items.items, binary->items.count, false, false};
    if (binary->modules.count == 0) {
        code->lack = "the fatbin has no PTX";
        if (!fatbin_load(all, request->sm, 0).item)
            request->flags &= ~(uint32_t)LOAD_WORKS;
        return;
    }
    const struct fatbin_view view = inspect(job, binary, request->sm);
    const struct real_ptx real = fatbin_real_ptx(view, request->sm);
    const bool works = fatbin_load(view, request->sm, request->release).verdict == LOAD_OK;
    struct text ptx;
    if (!works)
        request->flags &= ~(uint32_t)LOAD_WORKS;
    if (works && !target_runs_on(real.item->entry.target, request->sm)) {
        code->lack = "the fatbin has no PTX for this GPU";
    } else if (real.is_other_arch && !channel_setting("other-arch")) {
        code->lack = "the PTX was compiled for another __CUDA_ARCH__ than the machine code; "
                     "--other-arch uses it all the same";
    } else if (item_expand(job, job->arena, binary, real.item, &ptx)) {
        if (code->inputs.count == 0)
            code->name = item_place(job->arena, binary, real.item).source->name;
        code->options = real.item->entry.options;
        VECTOR_PUSH(job->arena, &code->inputs, ptx);
    }
}

/* libcudadevrt has PTX for the newest GPU alone. It is linked again with the patched code. */
static bool is_device_runtime(struct job *job, const struct binary *binary) {
    const struct item *first = binary->items.items;
    struct text bytes;
    struct cubin cubin;
    if (!first || first->entry.kind != ENTRY_CUBIN ||
        !item_expand(job, job->arena, binary, first, &bytes) ||
        !cubin_read(job->arena, bytes, &cubin))
        return false;
    for (uint32_t i = 0; i < cubin.symbol_count; i++)
        if (cubin.symbols[i].section && extern_is_in_device_runtime(cubin.symbols[i].name))
            return true;
    return false;
}

/* The fatbin of an -rdc program has machine code alone, and its PTX is in those of the objects. */
static void read_link(struct job *job, const struct fatbin_record *record,
                      struct image_code *code) {
    const char *name = code->name;
    for (const void *const *input = record->inputs; *input && !job_failed(job); input++) {
        const struct binary *binary =
            binary_read(job, job->arena, name, image_fatbin(*input), false);
        if (binary && !is_device_runtime(job, binary))
            read_fatbin(job, binary, code);
    }
    if (forwarding()->is_cpu)
        code->request.flags |= LOAD_NEEDS_IMAGE;
}

/* ---- Any image ---- */

/* The token after a directive of the header, such as TOKEN_TARGET. */
static struct text header_word(struct text ptx, int directive) {
    struct lexer lexer = {.text = ptx.data, .limit = (uint32_t)ptx.size};
    struct span span;
    int token = TOKEN_STRAY;
    while (token != directive && token != TOKEN_END)
        token = lexer_next(&lexer, &span);
    lexer_next(&lexer, &span);
    return (struct text){ptx.data + span.start, span.end - span.start};
}

static void read_ptx(struct job *job, struct text ptx, struct image_code *code) {
    const struct target target = target_named(header_word(ptx, TOKEN_TARGET));
    const uint32_t newest = release_version(code->request.release);
    char *minor;
    const unsigned long major = strtoul(header_word(ptx, TOKEN_VERSION).data, &minor, 10);
    const unsigned long version = 100 * major + (*minor ? strtoul(minor + 1, NULL, 10) : 0);
    /* The driver compiles text with the caller's options, so text is what it gets back. */
    if (newest && version > newest)
        code->request.flags &= ~(uint32_t)LOAD_WORKS;
    else
        code->request.flags |= LOAD_WANTS_PTX;
    if (target.sm && !target_runs_on(target, code->request.sm))
        code->request.flags &= ~(uint32_t)LOAD_WORKS;
    VECTOR_PUSH(job->arena, &code->inputs, ptx);
}

static void read_cubin(struct job *job, const char *image, struct image_code *code) {
    const struct text bytes = cubin_bytes(image);
    struct cubin cubin;
    if (forwarding()->is_cpu)
        code->request.flags |= LOAD_NEEDS_IMAGE;
    if (cubin_read(job->arena, bytes, &cubin) && cubin.sm &&
        !cubin_runs_on((struct target){.sm = cubin.sm}, code->request.sm))
        code->request.flags &= ~(uint32_t)LOAD_WORKS;
    VECTOR_PUSH(job->arena, &code->inputs, bytes);
}

void image_read(struct job *job, const void *image, struct image_code *code) {
    const struct fatbin_record *record = image_record(image);
    const struct text fatbin = image_fatbin(image);
    if (record && record->version == RECORD_OF_LINK && record->inputs && *record->inputs) {
        read_link(job, record, code);
    } else if (fatbin.size) {
        const struct binary *binary = binary_read(job, job->arena, code->name, fatbin, false);
        if (binary)
            read_fatbin(job, binary, code);
    } else if (is_cubin(image)) {
        read_cubin(job, image, code);
    } else if (strstr(image, ".version")) {
        read_ptx(job, text_of(image), code);
    } else {
        code->lack = "the module is neither PTX, a cubin nor a fatbin";
    }
}

text_vector image_parts(struct job *job, struct text head, const struct image_code *code) {
    const struct text first[CODE_INPUTS] = {head, text_of(code->name), code->ptxas, code->options};
    text_vector parts = {0};
    for (uint32_t i = 0; i < CODE_INPUTS; i++)
        VECTOR_PUSH(job->arena, &parts, first[i]);
    for (uint32_t i = 0; i < code->inputs.count; i++)
        VECTOR_PUSH(job->arena, &parts, code->inputs.items[i]);
    return parts;
}

void image_tell_source(struct job *job, const void *cubin, const struct image_code *code) {
    if (code->lack || job_failed(job) || !is_cubin(cubin))
        return;
    channel_tell(MESSAGE_SOURCE, image_parts(job, cubin_bytes(cubin), code));
}

/* Tells `exec` the inputs of each cubin that the driver's linker or nvJitLink makes. */
#include "base/file.h"
#include "binary/cubin.h"
#include "intercept/images.h"
#include "intercept/modules.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* An input or an option of a link that is under way. */
struct link_item {
    void *link;
    int type; /* as the linker has it, or ITEM_OPTION */
    struct link_item *next;
    size_t size;
    char bytes[];
};

enum { ITEM_OPTION = -1 };

static struct link_item *items; /* in the order in which they came */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add_item(void *link, int type, struct text bytes) {
    struct link_item *item = calloc(1, sizeof *item + bytes.size + 1), **end = &items;
    if (!item) {
        forward_refuse(CUDA_ERROR_OUT_OF_MEMORY, "out of memory for the input of a link");
        return;
    }
    *item = (struct link_item){link, type, NULL, bytes.size};
    memcpy(item->bytes, bytes.data, bytes.size);
    pthread_mutex_lock(&lock);
    while (*end)
        end = &(*end)->next;
    *end = item;
    pthread_mutex_unlock(&lock);
}

struct link_file {
    void *link;
    int type;
    const char *path;
};

static void read_file(struct job *job, void *context) {
    const struct link_file *file = context;
    struct text contents = {"", 0};
    file_read(job, job->arena, file->path, &contents);
    add_item(file->link, file->type, contents);
}

/* The device runtime is linked again with the patched code. */
static void add_file(void *link, int type, const char *path) {
    if (strcmp(basename(path), "libcudadevrt.a") != 0)
        job_run(NO_SETTINGS, NULL, read_file, &(struct link_file){link, type, path});
}

static struct link_item *take_items(void *link) {
    struct link_item *taken = NULL, **end = &taken;
    pthread_mutex_lock(&lock);
    for (struct link_item **at = &items; *at;) {
        if ((*at)->link != link) {
            at = &(*at)->next;
            continue;
        }
        *end = *at;
        *at = (*at)->next;
        end = &(*end)->next;
        *end = NULL;
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

static void free_items(struct link_item *item) {
    for (struct link_item *next; item; item = next) {
        next = item->next;
        free(item);
    }
}

struct link_result {
    struct link_item *items;
    struct text cubin;
};

static void note_link(struct job *job, void *context) {
    const struct link_result *link = context;
    struct cubin cubin;
    if (!cubin_read(job->arena, link->cubin, &cubin))
        return;
    struct image_code code = {.request.sm = cubin.sm, .name = ""};
    for (const struct link_item *item = link->items; item; item = item->next)
        if (item->type != ITEM_OPTION)
            image_read(job, item->bytes, &code);
    image_tell_source(job, link->cubin.data, &code);
}

/* ---- The driver's linker ---- */

struct link_input {
    const char *path; /* or else `data` */
    struct text data;
    struct message *lowered;
};

/* The linker refuses code for another GPU at once, so that cannot wait for the result's load. */
static void lower_input(struct job *job, void *context) {
    struct link_input *input = context;
    struct image_code code = {.request = module_request(false), .name = "<input of a link>"};
    struct text image = {text_copy(job->arena, input->data), input->data.size};
    if (input->path && !file_read(job, job->arena, input->path, &image))
        return;
    image_read(job, image.data, &code);
    if (code.lack || job_failed(job) || (code.request.flags & LOAD_WORKS))
        return;
    code.request.flags |= LOAD_ONLY_LOWERS | LOAD_WANTS_PTX;
    const text_vector parts = image_parts(job, BYTES_OF(code.request), &code);
    input->lowered = channel_request(MESSAGE_LOAD, parts.items, parts.count);
}

static CUresult add_input(CUlinkState state, CUjitInputType type, struct link_input input,
                          const char *name, unsigned count, CUjit_option *options, void **values) {
    if (forwarding()->lowers && (input.path || input.data.data))
        job_run(NO_SETTINGS, NULL, lower_input, &input);
    const struct text ptx =
        input.lowered ? message_part(input.lowered, REPLY_IMAGE) : (struct text){0};
    const CUresult result =
        ptx.size     ? FORWARD(cuLinkAddData_v2, state, CU_JIT_INPUT_PTX, (void *)ptx.data,
                               ptx.size + 1, name, count, options, values)
        : input.path ? FORWARD(cuLinkAddFile_v2, state, type, input.path, count, options, values)
                     : FORWARD(cuLinkAddData_v2, state, type, (void *)input.data.data,
                               input.data.size, name, count, options, values);
    free(input.lowered);
    if (result == CUDA_SUCCESS && input.path)
        add_file(state, (int)type, input.path);
    else if (result == CUDA_SUCCESS)
        add_item(state, (int)type, input.data);
    return result;
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned option_count, CUjit_option *options,
                          void **values) {
    return add_input(state, type, (struct link_input){.data = {data, data ? size : 0}}, name,
                     option_count, options, values);
}

CUresult cuLinkAddFile_v2(CUlinkState state, CUjitInputType type, const char *path,
                          unsigned option_count, CUjit_option *options, void **values) {
    return add_input(state, type, (struct link_input){.path = path}, path, option_count, options,
                     values);
}

CUresult cuLinkComplete(CUlinkState state, void **cubin, size_t *size) {
    size_t own_size;
    size = size ? size : &own_size;
    const CUresult result = FORWARD(cuLinkComplete, state, cubin, size);
    struct link_item *taken = take_items(state);
    if (result == CUDA_SUCCESS && cubin)
        job_run(NO_SETTINGS, NULL, note_link, &(struct link_result){taken, {*cubin, *size}});
    free_items(taken);
    return result;
}

CUresult cuLinkDestroy(CUlinkState state) {
    free_items(take_items(state));
    return FORWARD(cuLinkDestroy, state);
}

/* ---- nvJitLink, for those who look its functions up by name ---- */

enum { MOST_OPTIONS = 256 };

typedef int jit_create(void **link, uint32_t option_count, const char **options);
typedef int jit_add_data(void *link, int type, const void *data, size_t size, const char *name);
typedef int jit_add_file(void *link, int type, const char *path);
typedef int jit_complete(void *link);
typedef int jit_get_size(void *link, size_t *size);
typedef int jit_get(void *link, void *bytes);
typedef int jit_destroy(void **link);

#define JIT_LINK(type, name)                                                                       \
    AS_FUNCTION(type *, lookup_in_loaded("libnvJitLink.", "nvJitLink" name))

static int create(void **link, uint32_t option_count, const char **options) {
    const int result = JIT_LINK(jit_create, "Create")(link, option_count, options);
    for (uint32_t i = 0; i < option_count && result == 0; i++)
        add_item(*link, ITEM_OPTION, text_of(options[i]));
    return result;
}

static int add_data(void *link, int type, const void *data, size_t size, const char *name) {
    const int result = JIT_LINK(jit_add_data, "AddData")(link, type, data, size, name);
    if (result == 0)
        add_item(link, type, (struct text){data, size});
    return result;
}

static int add_path(void *link, int type, const char *path) {
    const int result = JIT_LINK(jit_add_file, "AddFile")(link, type, path);
    if (result == 0)
        add_file(link, type, path);
    return result;
}

/* With link-time optimization the PTX exists only inside the link, and -ptx gives it instead of the
 * cubin. So the link is done again, and its one result then stands for the inputs. */
static struct link_item *link_to_ptx(struct link_item *inputs) {
    const char *options[MOST_OPTIONS] = {"-ptx"};
    uint32_t count = 1;
    bool optimizes = false;
    for (const struct link_item *item = inputs; item && count < MOST_OPTIONS; item = item->next) {
        if (item->type == ITEM_OPTION) {
            options[count++] = item->bytes;
            optimizes |= strcmp(item->bytes, "-lto") == 0;
        }
    }
    void *link = NULL;
    if (!optimizes || JIT_LINK(jit_create, "Create")(&link, count, options) != 0)
        return inputs;
    int error = 0;
    size_t size = 0;
    for (const struct link_item *item = inputs; item && !error; item = item->next)
        if (item->type != ITEM_OPTION)
            error =
                JIT_LINK(jit_add_data, "AddData")(link, item->type, item->bytes, item->size, "");
    error = error || JIT_LINK(jit_complete, "Complete")(link) ||
            JIT_LINK(jit_get_size, "GetLinkedPtxSize")(link, &size);
    struct link_item *ptx = error ? NULL : calloc(1, sizeof *ptx + size + 1);
    if (ptx && JIT_LINK(jit_get, "GetLinkedPtx")(link, ptx->bytes) != 0)
        ptx->bytes[0] = '\0';
    JIT_LINK(jit_destroy, "Destroy")(&link);
    free_items(ptx ? inputs : NULL);
    return ptx ? ptx : inputs;
}

static int get_cubin(void *link, void *bytes) {
    const int result = JIT_LINK(jit_get, "GetLinkedCubin")(link, bytes);
    size_t size = 0;
    if (result != 0 || JIT_LINK(jit_get_size, "GetLinkedCubinSize")(link, &size) != 0)
        return result;
    struct link_item *inputs = link_to_ptx(take_items(link));
    job_run(NO_SETTINGS, NULL, note_link, &(struct link_result){inputs, {bytes, size}});
    free_items(inputs);
    return result;
}

static int destroy(void **link) {
    free_items(link ? take_items(*link) : NULL);
    return JIT_LINK(jit_destroy, "Destroy")(link);
}

void *linkers_wrapper(const char *symbol, void *found) {
    const struct {
        const char *symbol;
        void *wrapper;
    } wrappers[] = {
        {"nvJitLinkCreate", AS_POINTER(create)},
        {"nvJitLinkAddData", AS_POINTER(add_data)},
        {"nvJitLinkAddFile", AS_POINTER(add_path)},
        {"nvJitLinkGetLinkedCubin", AS_POINTER(get_cubin)},
        {"nvJitLinkDestroy", AS_POINTER(destroy)},
    };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (strcmp(symbol, wrappers[i].symbol) == 0 &&
            found == lookup_in_loaded("libnvJitLink.", symbol))
            return wrappers[i].wrapper;
    return found;
}

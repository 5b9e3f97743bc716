/* Tells `exec` the inputs of each cubin that the driver's linker or nvJitLink makes. */
#include "base/file.h"
#include "binary/cubin.h"
#include "intercept/images.h"
#include "intercept/modules.h"

#include <pthread.h>
#include <stdio.h>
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

static struct link_item *items; /* the latest first */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add_item(void *link, int type, struct text bytes) {
    struct link_item *item = calloc(1, sizeof *item + bytes.size + 1);
    if (!item) {
        channel_fail("out of memory for the input of a link");
        return;
    }
    *item = (struct link_item){link, type, NULL, bytes.size};
    memcpy(item->bytes, bytes.data, bytes.size);
    pthread_mutex_lock(&lock);
    item->next = items;
    items = item;
    pthread_mutex_unlock(&lock);
}

struct link_input {
    void *link;
    int type;
    const char *path; /* or else `data` */
    struct text data;
    struct message *lowered;
};

/* The device runtime is left out, since it is linked again with the patched code. */
static void note_input(struct job *job, void *context) {
    struct link_input *input = context;
    if (input->path && strcmp(basename(input->path), "libcudadevrt.a") == 0)
        return;
    if (input->path && !file_read(job, job->arena, input->path, &input->data))
        input->data = text_of("");
    add_item(input->link, input->type, input->data);
}

/* In the order in which they came. */
static struct link_item *take_items(void *link) {
    struct link_item *taken = NULL;
    pthread_mutex_lock(&lock);
    for (struct link_item **at = &items, *item; (item = *at) != NULL;) {
        if (item->link != link) {
            at = &item->next;
            continue;
        }
        *at = item->next;
        item->next = taken;
        taken = item;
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
    input->lowered = channel_ask(MESSAGE_LOAD, image_parts(job, BYTES_OF(code.request), &code));
}

static CUresult add_input(struct link_input input, const char *name, unsigned count,
                          CUjit_option *options, void **values) {
    const CUjitInputType type = (CUjitInputType)input.type;
    if (forwarding()->lowers && (input.path || input.data.data))
        job_run(NO_SETTINGS, NULL, lower_input, &input);
    const struct text ptx =
        input.lowered ? message_part(input.lowered, REPLY_IMAGE) : (struct text){0};
    const CUresult result =
        ptx.size ? FORWARD(cuLinkAddData_v2, input.link, CU_JIT_INPUT_PTX, (void *)ptx.data,
                           ptx.size + 1, name, count, options, values)
        : input.path
            ? FORWARD(cuLinkAddFile_v2, input.link, type, input.path, count, options, values)
            : FORWARD(cuLinkAddData_v2, input.link, type, (void *)input.data.data, input.data.size,
                      name, count, options, values);
    free(input.lowered);
    if (result == CUDA_SUCCESS)
        job_run(NO_SETTINGS, NULL, note_input, &input);
    return result;
}

WRAP(cuLinkAddData_v2) {
    return add_input((struct link_input){state, (int)type, .data = {data, data ? size : 0}}, name,
                     option_count, options, values);
}

WRAP(cuLinkAddFile_v2) {
    return add_input((struct link_input){state, (int)type, .path = path}, path, option_count,
                     options, values);
}

WRAP(cuLinkComplete) {
    size_t own_size;
    size = size ? size : &own_size;
    const CUresult result = PASS_ON(cuLinkComplete);
    struct link_item *taken = take_items(state);
    if (result == CUDA_SUCCESS && cubin)
        job_run(NO_SETTINGS, NULL, note_link, &(struct link_result){taken, {*cubin, *size}});
    free_items(taken);
    return result;
}

WRAP(cuLinkDestroy) {
    free_items(take_items(state));
    return PASS_ON(cuLinkDestroy);
}

/* ---- nvJitLink ---- */

enum { MOST_OPTIONS = 256 };

typedef int jit_create(void **link, uint32_t option_count, const char **options);
typedef int jit_add_data(void *link, int type, const void *data, size_t size, const char *name);
typedef int jit_add_file(void *link, int type, const char *path);
typedef int jit_complete(void *link);
typedef int jit_get_size(void *link, size_t *size);
typedef int jit_get(void *link, void *bytes);
typedef int jit_destroy(void **link);

/* Of the call under way. nvJitLink.h makes a program call names such as __nvJitLinkCreate_13_0. */
static _Thread_local struct client {
    const void *caller;
    const char *release;
} client;

static void *jit_function(const char *name) {
    char symbol[DRIVER_SYMBOL_BYTES];
    snprintf(symbol, sizeof symbol, "%snvJitLink%s%s", client.release ? "__" : "", name,
             client.release ? client.release : "");
    return lookup_for(client.caller, "libnvJitLink.", symbol);
}

#define JIT_LINK(type, name) AS_FUNCTION(type *, jit_function(name))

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
        job_run(NO_SETTINGS, NULL, note_input, &(struct link_input){link, type, .path = path});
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

#define WRAPPERS(row, release)                                                                     \
    row(Create, create, release) row(AddData, add_data, release) row(AddFile, add_path, release)   \
        row(GetLinkedCubin, get_cubin, release) row(Destroy, destroy, release)

void *linkers_wrapper(const char *symbol, void *found) {
#define BY_NAME(name, wrapper, unused)                                                             \
    if (strcmp(symbol, "nvJitLink" #name) == 0 && found == jit_function(#name))                    \
        return AS_POINTER(wrapper);
    WRAPPERS(BY_NAME, )
    return found;
}

/* Each wrapper takes at most five integers or pointers, which x86-64 and AArch64 pass in registers.
 * So one type of function can pass on the arguments of all. */
typedef int jit_any(void *a, void *b, void *c, void *d, void *e);

#define LINKED(name, wrapper, suffix)                                                              \
    EXPORTED jit_any __nvJitLink##name##suffix;                                                    \
    int __nvJitLink##name##suffix(void *a, void *b, void *c, void *d, void *e) {                   \
        client = (struct client){__builtin_return_address(0), #suffix};                            \
        jit_any *volatile function = AS_FUNCTION(jit_any *, AS_POINTER(wrapper));                  \
        const int result = function(a, b, c, d, e);                                                \
        client = (struct client){0};                                                               \
        return result;                                                                             \
    }
#define RELEASES(a, b, c, d)                                                                       \
    WRAPPERS(LINKED, a) WRAPPERS(LINKED, b) WRAPPERS(LINKED, c) WRAPPERS(LINKED, d)

RELEASES(_12_0, _12_1, _12_2, _12_3)
RELEASES(_12_4, _12_5, _12_6, _12_8)
RELEASES(_12_9, _13_0, _13_1, _13_2)

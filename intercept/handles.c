/* From the driver's handles to what we know of them. */
#include "base/table.h"
#include "intercept/modules.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct handle {
    void *key;
    struct loaded_module *module;
    struct kernel *kernel; /* NULL if the key is a module or a library */
    struct handle *next;   /* of the same module */
};

static void *handles;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static int compare_keys(const void *left, const void *right) {
    const uintptr_t a = (uintptr_t)((const struct handle *)left)->key;
    const uintptr_t b = (uintptr_t)((const struct handle *)right)->key;
    return (a > b) - (a < b);
}

static struct handle find(void *key) {
    struct handle found = {.key = key};
    pthread_rwlock_rdlock(&lock);
    struct handle *const *node = tfind(&found, &handles, compare_keys);
    if (node)
        found = **node;
    pthread_rwlock_unlock(&lock);
    return found;
}

struct kernel_change reply_change(const struct message *reply, const char *kernel) {
    const struct text bytes = message_part(reply, REPLY_KERNELS);
    const struct kernel_change *changes = (const void *)bytes.data;
    for (size_t i = 0; i < bytes.size / sizeof *changes; i++)
        if (changes[i].name == checksum_add(0, kernel, strlen(kernel)))
            return changes[i];
    return (struct kernel_change){0};
}

static struct kernel *add_kernel(struct loaded_module *module, const char *name) {
    struct kernel *kernel = module->kernels;
    while (kernel && strcmp(kernel->name, name) != 0)
        kernel = kernel->next;
    const size_t size = strlen(name);
    if (kernel || (kernel = calloc(1, sizeof *kernel + size + 1)) == NULL)
        return kernel;
    kernel->module = module;
    kernel->next = module->kernels;
    module->kernels = kernel;
    memcpy(kernel->name, name, size + 1);
    if (module->reply)
        kernel->change = reply_change(module->reply, name);
    return kernel;
}

struct kernel *handle_add(struct loaded_module *module, void *key, const char *name) {
    const struct handle known = find(key);
    if (known.module == module && known.kernel && name && strcmp(known.kernel->name, name) == 0)
        return known.kernel;
    struct handle *handle = malloc(sizeof *handle);
    if (!handle)
        return NULL;
    pthread_rwlock_wrlock(&lock);
    struct kernel *kernel = name ? add_kernel(module, name) : NULL;
    *handle = (struct handle){key, module, kernel, module->handles};
    module->handles = handle;
    /* A context takes its modules with it, and the driver then uses their handles again. */
    struct handle **node = tsearch(handle, &handles, compare_keys);
    if (node)
        *node = handle;
    pthread_rwlock_unlock(&lock);
    return kernel;
}

struct loaded_module *handle_module(void *key) {
    return find(key).module;
}

/* A variant in another context goes with that context. */
static void free_kernel(struct kernel *kernel) {
    for (struct kernel_variant *variant = kernel->variants, *next; variant; variant = next) {
        next = variant->next;
        if (variant->module && variant->context == forward_context_id())
            FORWARD(cuModuleUnload, variant->module);
        free(variant);
    }
    free(kernel);
}

void module_forget(struct loaded_module *module) {
    if (!module)
        return;
    pthread_rwlock_wrlock(&lock);
    for (struct handle *handle = module->handles, *next; handle; handle = next) {
        struct handle *const *node = tfind(handle, &handles, compare_keys);
        if (node && *node == handle)
            tdelete(handle, &handles, compare_keys);
        next = handle->next;
        free(handle);
    }
    pthread_rwlock_unlock(&lock);
    for (struct kernel *kernel = module->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        free_kernel(kernel);
    }
    free(module->request);
    free(module->reply);
    free(module);
}

/* A kernel that the program got in some other way than by its name, such as from a list. */
static struct kernel *identify(void *key) {
    static struct loaded_module unseen = {.lack =
                                              "the module was loaded by no documented function"};
    const char *name = NULL;
    CUmodule module = NULL;
    CUlibrary library = NULL;
    if (FORWARD(cuFuncGetName, &name, key) == CUDA_SUCCESS)
        FORWARD(cuFuncGetModule, &module, key);
    else if (FORWARD(cuKernelGetName, &name, key) == CUDA_SUCCESS)
        FORWARD(cuKernelGetLibrary, &library, key);
    struct loaded_module *owner = handle_module(module ? (void *)module : library);
    struct kernel *kernel = name ? handle_add(owner ? owner : &unseen, key, name) : NULL;
    if (kernel && library)
        kernel->library_kernel = key;
    return kernel;
}

struct kernel *kernel_find(void *handle) {
    struct kernel *kernel = find(handle).kernel;
    return kernel || !handle ? kernel : identify(handle);
}

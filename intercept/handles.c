/* From the driver's handles to what we know of them. */
#include "intercept/modules.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *handles;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static int compare_handles(const void *left, const void *right) {
    const uintptr_t a = (uintptr_t) * (void *const *)left, b = (uintptr_t) * (void *const *)right;
    return (a > b) - (a < b);
}

static struct kernel *find(void *handle) {
    pthread_rwlock_rdlock(&lock);
    struct kernel *const *node = tfind((void *)&handle, &handles, compare_handles);
    struct kernel *found = node ? (*node)->first : NULL;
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

struct kernel *handle_add(struct loaded_module *module, void *handle, const char *name) {
    struct kernel *added = find(handle);
    if (added && added->module == module && strcmp(added->name, name) == 0)
        return added;
    const size_t size = strlen(name) + 1;
    if ((added = calloc(1, sizeof *added + size)) == NULL)
        return NULL;
    memcpy(added->name, name, size);
    added->handle = handle;
    added->module = module;
    if (module->reply)
        added->change = reply_change(module->reply, name);

    pthread_rwlock_wrlock(&lock);
    const struct kernel *same = added->next = module->handles;
    while (same && strcmp(same->name, name) != 0)
        same = same->next;
    added->first = same ? same->first : added;
    module->handles = added;
    /* A context takes its modules with it, and the driver then uses their handles again. */
    struct kernel **node = tsearch(added, &handles, compare_handles);
    if (node)
        *node = added;
    pthread_rwlock_unlock(&lock);
    return added->first;
}

struct loaded_module *handle_module(void *handle) {
    const struct kernel *found = find(handle);
    return found ? found->module : NULL;
}

static void forget_handle(struct kernel *kernel) {
    pthread_rwlock_wrlock(&lock);
    struct kernel *const *node = tfind(kernel, &handles, compare_handles);
    if (node && *node == kernel)
        tdelete(kernel, &handles, compare_handles);
    pthread_rwlock_unlock(&lock);
    /* A variant in another context goes with that context. */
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
    for (struct kernel *kernel = module->handles, *next; kernel; kernel = next) {
        next = kernel->next;
        forget_handle(kernel);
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
    struct loaded_module *owner = handle_module(module ? module : library);
    struct kernel *kernel = name ? handle_add(owner ? owner : &unseen, key, name) : NULL;
    if (kernel && library)
        kernel->library_kernel = key;
    return kernel;
}

struct kernel *kernel_find(void *handle) {
    struct kernel *kernel = find(handle);
    return (kernel && *kernel->name) ? kernel : handle ? identify(handle) : NULL;
}

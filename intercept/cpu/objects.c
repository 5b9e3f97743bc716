/* The objects behind handles. Each has an owner, and goes with it. */
#include "intercept/cpu/driver.h"

#include <search.h>
#include <stdlib.h>

struct object driver_process;
static void *live_objects;

void *driver_resize(void *memory, size_t count, size_t size) {
    count += count == 0;
    memory = memory ? reallocarray(memory, count, size) : calloc(count, size);
    if (!memory) {
        channel_fail("out of memory");
        abort();
    }
    return memory;
}

static int compare_pointers(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *object_new(enum object_kind kind, size_t size, void *owner, void (*release)(void *object)) {
    static uint64_t latest_id;
    struct object *object = driver_resize(NULL, 1, size), *parent = owner;
    *object = (struct object){.kind = kind, .id = ++latest_id, .owner = owner, .release = release};
    if (TAILQ_EMPTY(&parent->owned[kind]))
        TAILQ_INIT(&parent->owned[kind]);
    TAILQ_INSERT_TAIL(&parent->owned[kind], object, siblings);
    tsearch(object, &live_objects, compare_pointers);
    return object;
}

bool object_is(const void *handle, enum object_kind kind) {
    return tfind(handle, &live_objects, compare_pointers) &&
           ((const struct object *)handle)->kind == kind;
}

struct arena *object_arena(void *object, struct job *job) {
    struct object *holder = object;
    if (!holder->arena)
        arena_detach(holder->arena = arena_child(job->arena));
    arena_fail_through(holder->arena, job->arena);
    return holder->arena;
}

void object_clear(void *object) {
    const struct object *owner = object;
    for (int kind = 0; kind < OBJECT_KIND_COUNT; kind++)
        while (!TAILQ_EMPTY(&owner->owned[kind])) /* NOLINTNEXTLINE(*Malloc): it unlinks itself */
            object_destroy(TAILQ_FIRST(&owner->owned[kind]));
}

void object_destroy(void *object) {
    struct object *doomed = object, *owner = doomed->owner;
    object_clear(doomed);
    TAILQ_REMOVE(&owner->owned[doomed->kind], doomed, siblings);
    tdelete(doomed, &live_objects, compare_pointers);
    if (doomed->release)
        doomed->release(doomed);
    arena_free(doomed->arena);
    free(doomed);
}

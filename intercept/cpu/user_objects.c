/* User objects: a program's own resources, which last as long as a graph needs them. */
#include "intercept/cpu/driver.h"

struct CUuserObject_st {
    struct object object;
    uint64_t references;
    CUhostFn destroy;
    void *resource;
};

/* One reference that a graph has. The graph owns it. */
struct reference_of_graph {
    struct object object;
    CUuserObject user_object;
};

/* Owns a record of each destructor that is still to be called. */
static struct object unreferenced;

static void drop(CUuserObject user_object, unsigned count) {
    if ((user_object->references -= count) > 0)
        return;
    CUuserObject record = object_new(OBJECT_USER, sizeof *record, &unreferenced, NULL);
    record->destroy = user_object->destroy;
    record->resource = user_object->resource;
    object_destroy(user_object);
}

void user_objects_finish(void) {
    for (CUuserObject next; (next = (CUuserObject)TAILQ_FIRST(&unreferenced.owned[OBJECT_USER]));) {
        const struct CUuserObject_st record = *next;
        object_destroy(next);
        driver_call_back(record.destroy, record.resource);
    }
}

static void release_reference(void *object) {
    CUuserObject user_object = ((struct reference_of_graph *)object)->user_object;
    if (object_is(user_object, OBJECT_USER))
        drop(user_object, 1);
}

static void give(CUgraph graph, CUuserObject user_object) {
    struct reference_of_graph *made =
        object_new(OBJECT_REFERENCE, sizeof *made, graph, release_reference);
    made->user_object = user_object;
    user_object->references++;
}

void user_objects_share(CUgraph from, CUgraph to) {
    FOR_EACH_OWNED (struct reference_of_graph *, reference, from, REFERENCE)
        if (object_is(reference->user_object, OBJECT_USER))
            give(to, reference->user_object);
}

BODY(cuUserObjectCreate) {
    VALID(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    CUuserObject made = object_new(OBJECT_USER, sizeof *made, &driver_process, NULL);
    *made = (struct CUuserObject_st){made->object, references, destroy, resource};
    return ANSWER(user_object, made);
}

DOES(cuUserObjectRetain, ANSWER(&user_object->references, user_object->references + count))

BODY(cuUserObjectRelease) {
    VALID(count <= user_object->references);
    drop(user_object, count);
    return CUDA_SUCCESS;
}

BODY(cuGraphRetainUserObject) {
    for (unsigned i = 0; i < count; i++)
        give(graph, user_object);
    return flags ? cuUserObjectRelease(user_object, count) : CUDA_SUCCESS;
}

BODY(cuGraphReleaseUserObject) {
    FOR_EACH_OWNED (struct reference_of_graph *, reference, graph, REFERENCE)
        if (reference->user_object == user_object) {
            object_destroy(reference);
            return count > 1 ? cuGraphReleaseUserObject(graph, user_object, count - 1) : 0;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

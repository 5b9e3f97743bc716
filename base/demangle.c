#include "base/demangle.h"

#include "base/limits.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* libiberty keeps its tables on the stack. It guarantees a small one only up to this length, but
 * the names of CUTLASS are longer, so those get a thread with a stack for the worst case. */
#define SHORT_NAME_BYTES 1024
#define LARGE_STACK_BYTES ((size_t)512 << 20)

struct demangling {
    const char *name;
    char *text;
    size_t size, capacity;
    jmp_buf overflow;
};

/* A short name can stand for a text of any length, so the work is abandoned at the limit. */
static void append(const char *piece, size_t size, void *context) {
    struct demangling *work = context;
    if (size > work->capacity - work->size)
        longjmp(work->overflow, 1);
    memcpy(work->text + work->size, piece, size);
    work->size += size;
}

/* Rust comes first, since its older names are valid C++ names too. */
static void *run(void *context) {
    struct demangling *work = context;
    if (setjmp(work->overflow) == 0) {
        if (rust_demangle_callback(work->name, DMGL_PARAMS | DMGL_ANSI, append, work))
            return NULL;
        work->size = 0;
        if (cplus_demangle_v3_callback(work->name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                       append, work))
            return NULL;
    }
    work->size = 0;
    return NULL;
}

static void run_on_large_stack(struct demangling *work) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, LARGE_STACK_BYTES);
    if (pthread_create(&thread, &attributes, run, work) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

struct text demangle(struct arena *arena, struct text name) {
    if (name.size > LIMIT_MANGLED_BYTES ||
        !(text_starts_with(name, "_Z") || text_starts_with(name, "_R")))
        return text_of("");
    struct arena *scratch = arena_child(arena);
    struct demangling work = {text_copy(scratch, name),
                              .capacity = name.size * LIMIT_DEMANGLED_GROWTH};
    /* An arena would map every page of this, though few are used. */
    work.text = malloc(work.capacity);
    if (!work.text)
        arena_fail(arena);
    arena_defer(scratch, free, work.text);
    if (name.size <= SHORT_NAME_BYTES)
        run(&work);
    else
        run_on_large_stack(&work);
    const struct text plain = {text_copy(arena, (struct text){work.text, work.size}), work.size};
    arena_free(scratch);
    return plain;
}

void demangle_note(struct job *job, struct text name) {
    const struct text plain = demangle(job->arena, name);
    if (plain.size)
        report_note(job, NOWHERE, "in the source, that is '%s'", plain.data);
}

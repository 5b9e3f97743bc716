/* Region allocation. Nothing here returns NULL: when memory runs out, control leaves through the
 * nearest arena_try, whose caller frees the arena and with it everything that was allocated. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct arena;

/* A root arena, or NULL when memory is short. */
struct arena *arena_new(void);
/* An arena that is freed with its parent, or earlier by arena_free. */
struct arena *arena_child(struct arena *parent);
/* Makes a child a root, so that it outlives its parent. */
void arena_detach(struct arena *arena);
void arena_free(struct arena *arena);
/* Releases everything, but keeps some memory for the next round. */
void arena_reset(struct arena *arena);

/* Runs `work`; false if this arena or one below it ran out of memory meanwhile. */
bool arena_try(struct arena *arena, void (*work)(void *context), void *context);
/* If `arena` (a report's, say) runs out of memory, jump to the arena_try of `other` (the job's). */
void arena_fail_through(struct arena *arena, struct arena *other);
_Noreturn void arena_fail(struct arena *arena);
/* Leaves through this thread's innermost arena_try, as if memory had run out. Returns if there is
 * none. */
void arena_abandon_work(void);
/* Calls `release` when the arena is freed, last registered first. If there is no memory to register
 * it, calls it now and fails. */
void arena_defer(struct arena *arena, void (*release)(void *resource), void *resource);

/* Like malloc, for memory that is about to be filled. */
void *malloc_to_fill(size_t size);

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_alloc_uninitialized(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
/* Resizes what an earlier arena_resize returned (or NULL). New bytes are not zeroed. */
void *arena_resize(struct arena *arena, void *memory, size_t old_size, size_t new_size);

#define NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* A growable array; all zero is empty. The macros evaluate `vector` more than once, and `value`
 * must not itself push to the vector. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }

void *vector_grow(struct arena *arena, void *items, uint32_t *capacity, size_t needed, size_t size);

/* A vector's items, in `arena`. A large array moves there without a copy, and the vector must then
 * be emptied before it is used again. */
void *arena_move(struct arena *arena, void *items, uint32_t *capacity, size_t count, size_t size);

#define VECTOR_RESERVE(arena, vector, extra)                                                       \
    ((size_t)(vector)->count + (extra) > (vector)->capacity                                        \
         ? (void)((vector)->items =                                                                \
                      vector_grow(arena, (vector)->items, &(vector)->capacity,                     \
                                  (size_t)(vector)->count + (extra), sizeof *(vector)->items))     \
         : (void)0)

#define VECTOR_PUSH(arena, vector, ...)                                                            \
    (VECTOR_RESERVE(arena, vector, 1), (vector)->items[(vector)->count] = (__VA_ARGS__),           \
     (void)(vector)->count++)

typedef VECTOR(uint32_t) index_vector;

/* "No such index", wherever a uint32_t indexes an array. */
#define NO_INDEX UINT32_MAX

/* An array that holds NO_INDEX throughout. */
uint32_t *no_indices(struct arena *arena, size_t count);

#endif

#include "base/arena.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Under AddressSanitizer each allocation gets a block of its own, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__)
#define SEPARATE_BLOCKS true
#elif defined(__has_feature)
#define SEPARATE_BLOCKS __has_feature(address_sanitizer)
#else
#define SEPARATE_BLOCKS false
#endif

#define FIRST_CHUNK ((size_t)8 << 10)
#define LARGEST_CHUNK ((size_t)32 << 20)
/* A resizable allocation of this size has its own block, which realloc can move without a copy. */
#define OWN_BLOCK ((size_t)256 << 10)
#define HUGE_PAGE ((size_t)2 << 20)

struct arena_block {
    alignas(max_align_t) struct arena_block *next;
    struct arena_block **link; /* what points to this block */
};

struct cleanup {
    struct cleanup *next;
    void (*release)(void *resource);
    void *resource;
};

struct arena {
    char *cursor;
    size_t room, chunk_size;
    struct arena_block *blocks, *chunk;
    struct cleanup *cleanups;
    struct arena *parent, *children, *sibling, **link;
    struct arena *fallback;
    jmp_buf *escape;
};

struct arena *arena_new(void) {
    return calloc(1, sizeof(struct arena));
}

struct arena *arena_child(struct arena *parent) {
    struct arena *child = arena_new();
    if (!child)
        arena_fail(parent);
    child->parent = parent;
    child->sibling = parent->children;
    if (child->sibling)
        child->sibling->link = &child->sibling;
    child->link = &parent->children;
    parent->children = child;
    return child;
}

void arena_detach(struct arena *arena) {
    if (!arena->parent)
        return;
    *arena->link = arena->sibling;
    if (arena->sibling)
        arena->sibling->link = arena->link;
    arena->parent = NULL;
}

static void link_block(struct arena *arena, struct arena_block *block) {
    block->next = arena->blocks;
    if (block->next)
        block->next->link = &block->next;
    block->link = &arena->blocks;
    arena->blocks = block;
}

/* The current chunk is kept, since it is the largest. */
void arena_reset(struct arena *arena) {
    for (const struct cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->release(cleanup->resource);
    arena->cleanups = NULL;
    for (struct arena *child = arena->children, *next; child; child = next) {
        next = child->sibling;
        arena_free(child);
    }
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        if (block != arena->chunk)
            free(block);
    }
    arena->blocks = NULL;
    if (!arena->chunk)
        return;
    link_block(arena, arena->chunk);
    arena->cursor = (char *)(arena->chunk + 1);
    arena->room = arena->chunk_size;
}

void arena_free(struct arena *arena) {
    if (!arena)
        return;
    arena_detach(arena);
    arena_reset(arena);
    free(arena->chunk);
    free(arena);
}

static _Thread_local jmp_buf *innermost_escape;

bool arena_try(struct arena *arena, void (*work)(void *context), void *context) {
    jmp_buf escape;
    jmp_buf *const outer = arena->escape, *const outer_of_thread = innermost_escape;
    if (setjmp(escape)) {
        arena->escape = outer;
        innermost_escape = outer_of_thread;
        return false;
    }
    arena->escape = innermost_escape = &escape;
    work(context);
    arena->escape = outer;
    innermost_escape = outer_of_thread;
    return true;
}

void arena_abandon_work(void) {
    if (innermost_escape)
        longjmp(*innermost_escape, 1);
}

void arena_fail_through(struct arena *arena, struct arena *other) {
    arena->fallback = other;
}

_Noreturn void arena_fail(struct arena *arena) {
    while (!arena->escape)
        arena = arena->parent ? arena->parent : arena->fallback;
    longjmp(*arena->escape, 1);
}

/* A huge page costs much less than the faults of its small ones. Only large blocks get them, since
 * the last one may be mostly unused. */
void *malloc_to_fill(size_t size) {
    char *block = malloc(size);
    const size_t slack = -(uintptr_t)block % HUGE_PAGE;
    if (block && size > HUGE_PAGE / 2 * 3 && size - slack >= HUGE_PAGE)
        madvise(block + slack, (size - slack) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}

static struct arena_block *try_block(struct arena *arena, size_t size) {
    struct arena_block *block = malloc_to_fill(sizeof *block + size);
    if (block)
        link_block(arena, block);
    return block;
}

static void *try_bytes(struct arena *arena, size_t size, bool own_block) {
    if (SEPARATE_BLOCKS || own_block) {
        struct arena_block *block = try_block(arena, size);
        return block ? block + 1 : NULL;
    }
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > arena->room || !arena->chunk) {
        /* Chunks grow by only a quarter, since on huge pages their unused ends take memory too. */
        size_t chunk_size = arena->chunk ? arena->chunk_size / 64 * 80 : FIRST_CHUNK;
        chunk_size = chunk_size < LARGEST_CHUNK ? chunk_size : LARGEST_CHUNK;
        chunk_size = chunk_size > size ? chunk_size : size;
        struct arena_block *chunk = try_block(arena, chunk_size);
        if (!chunk)
            return NULL;
        arena->chunk = chunk;
        arena->cursor = (char *)(chunk + 1);
        arena->room = arena->chunk_size = chunk_size;
    }
    arena->cursor += size;
    arena->room -= size;
    return arena->cursor - size;
}

static size_t checked_size(struct arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 8)
        arena_fail(arena);
    return bytes;
}

void *arena_alloc_uninitialized(struct arena *arena, size_t count, size_t size) {
    const size_t bytes = checked_size(arena, count, size);
    void *memory = try_bytes(arena, bytes, bytes > LARGEST_CHUNK / 2);
    if (!memory)
        arena_fail(arena);
    return memory;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size) {
    return memset(arena_alloc_uninitialized(arena, count, size), 0, count * size);
}

uint32_t *no_indices(struct arena *arena, size_t count) {
    return memset(arena_alloc_uninitialized(arena, count, sizeof(uint32_t)), 0xff,
                  count * sizeof(uint32_t));
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_alloc_uninitialized(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

static void *resize_block(struct arena *arena, struct arena_block *block, size_t size) {
    block = realloc(block, sizeof *block + size);
    if (!block)
        arena_fail(arena);
    *block->link = block;
    if (block->next)
        block->next->link = &block->next;
    return block + 1;
}

void *arena_resize(struct arena *arena, void *memory, size_t old_size, size_t new_size) {
    checked_size(arena, new_size, 1);
    if (memory && old_size && (SEPARATE_BLOCKS || old_size >= OWN_BLOCK))
        return resize_block(arena, (struct arena_block *)memory - 1, new_size);
    void *moved = try_bytes(arena, new_size, new_size >= OWN_BLOCK);
    if (!moved)
        arena_fail(arena);
    return memory ? memcpy(moved, memory, old_size < new_size ? old_size : new_size) : moved;
}

void *arena_move(struct arena *arena, void *items, uint32_t *capacity, size_t count, size_t size) {
    if (count * size < OWN_BLOCK)
        return arena_copy(arena, items, count, size);
    struct arena_block *block = (struct arena_block *)items - 1;
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    link_block(arena, block);
    *capacity = 0;
    return resize_block(arena, block, count * size);
}

void arena_defer(struct arena *arena, void (*release)(void *resource), void *resource) {
    struct cleanup *cleanup = try_bytes(arena, sizeof *cleanup, false);
    if (!cleanup) {
        release(resource);
        arena_fail(arena);
    }
    *cleanup = (struct cleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
}

void *vector_grow(struct arena *arena, void *items, uint32_t *capacity, size_t needed,
                  size_t size) {
    /* After arena_move it starts in a block of its own again, since smaller ones are never freed.
     */
    size_t grown = *capacity ? (size_t)*capacity * 2 : items ? OWN_BLOCK / size + 1 : 8;
    grown = grown > needed ? grown : needed;
    if (grown >= NO_INDEX)
        arena_fail(arena);
    items = arena_resize(arena, items, *capacity * size, checked_size(arena, grown, size));
    *capacity = (uint32_t)grown;
    return items;
}

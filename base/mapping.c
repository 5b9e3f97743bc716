#include "base/mapping.h"

#include "base/bytes.h"

#include <sys/mman.h>
#include <sys/stat.h>

#define SMALLEST_BYTES (8 << 20)
#define MOST_WINDOWS 4096 /* a process may have 65,530 regions */

static void unmap(void *resource) {
    const struct text *mapping = resource;
    munmap((void *)mapping->data, mapping->size);
}

/* A fault brings in up to 2 MiB, but stays within one region of the address space. A flag that is
 * set for every other window makes each a region. */
static void divide_into_windows(char *data, size_t size) {
    const size_t window = MAPPING_WINDOW_BYTES;
    for (size_t i = 0; i < MOST_WINDOWS && (i + 1) * window <= size; i += 2)
        madvise(data + i * window, window, MADV_DONTDUMP);
}

/* The file is mapped over zero pages that are one byte longer, so that a NUL follows the text. */
bool mapping_open(struct arena *arena, int descriptor, struct text *mapping) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size < SMALLEST_BYTES)
        return false;
    const size_t size = (size_t)status.st_size;
    struct text *whole = NEW(arena, struct text);
    char *data = mmap(NULL, size + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return false;
    *whole = (struct text){data, size + 1};
    arena_defer(arena, unmap, whole);
    *mapping = (struct text){data, size};
    if (mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED)
        return false;
    divide_into_windows(data, size);
    return true;
}

static void advise(struct text mapping, struct text part, int advice) {
    const size_t offset = (uintptr_t)part.data - (uintptr_t)mapping.data;
    if (offset >= mapping.size)
        return;
    const size_t start = offset - offset % MAPPING_WINDOW_BYTES;
    const size_t end = aligned_up(offset + part.size, MAPPING_WINDOW_BYTES);
    madvise((void *)(mapping.data + start), (end < mapping.size ? end : mapping.size) - start,
            advice);
}

void mapping_fetch(struct text mapping, struct text part) {
#ifdef MADV_POPULATE_READ
    advise(mapping, part, MADV_POPULATE_READ);
#else
    advise(mapping, part, MADV_WILLNEED);
#endif
}

void mapping_release(struct text mapping, struct text part) {
    advise(mapping, part, MADV_DONTNEED);
}

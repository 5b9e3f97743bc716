#include "support/mapping.h"

#include "support/bytes.h"

#include <sys/mman.h>
#include <sys/stat.h>

#define SMALLEST_BYTES (8 << 20)
/* Touching one page may map the whole huge page around it. */
#define NEIGHBOURHOOD_BYTES ((uintptr_t)2 << 20)

static void unmap(void *resource) {
    const struct text *mapping = resource;
    munmap((void *)mapping->data, mapping->size);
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
    return mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) != MAP_FAILED;
}

void mapping_prefault(struct text mapping) {
#ifdef MADV_POPULATE_READ
    madvise((void *)mapping.data, mapping.size, MADV_POPULATE_READ);
#else
    (void)mapping;
#endif
}

void mapping_release(struct text mapping, struct text part) {
    const size_t offset = (uintptr_t)part.data - (uintptr_t)mapping.data;
    if (offset >= mapping.size)
        return;
    const size_t start = offset - offset % NEIGHBOURHOOD_BYTES;
    const size_t end = aligned_up(offset + part.size, NEIGHBOURHOOD_BYTES);
    madvise((void *)(mapping.data + start), (end < mapping.size ? end : mapping.size) - start,
            MADV_DONTNEED);
}

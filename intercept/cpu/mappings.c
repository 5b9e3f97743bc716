/* Virtual memory management, on the host's own: physical memory is a file, mapped with mmap. */
#include "intercept/cpu/driver.h"

#include <sys/mman.h>
#include <unistd.h>

#define GRANULE ((size_t)2 << 20)
#define RESERVED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* It owns the memory that is mapped into it. */
struct reservation {
    struct object object;
    void *mapping; /* larger, so that `address` can be aligned */
    size_t mapping_size, size;
    CUdeviceptr address;
};

struct pages {
    struct object object;
    int file;
    size_t size;
};

static void release_reservation(void *object) {
    const struct reservation *reservation = object;
    munmap(reservation->mapping, reservation->mapping_size);
}

static void release_pages(void *object) {
    close(((struct pages *)object)->file);
}

static struct reservation *reservation_around(CUdeviceptr address, size_t size) {
    FOR_EACH_OWNED (struct reservation *, reservation, &driver_process, RESERVATION)
        if (size <= reservation->size && address - reservation->address <= reservation->size - size)
            return reservation;
    return NULL;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    VALID(properties && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    return ANSWER(granularity, GRANULE);
}

BODY(cuMemAddressReserve) {
    VALID(size % GRANULE == 0 && !(alignment & (alignment - 1)));
    alignment = alignment > GRANULE ? alignment : GRANULE;
    REQUIRE(size + alignment > size, OUT_OF_MEMORY);
    void *mapping = mmap(NULL, size + alignment, PROT_NONE, RESERVED, -1, 0);
    REQUIRE(mapping != MAP_FAILED, OUT_OF_MEMORY);
    struct reservation *made =
        object_new(OBJECT_RESERVATION, sizeof *made, &driver_process, release_reservation);
    *address = ((uintptr_t)mapping + alignment - 1) & -alignment;
    *made = (struct reservation){made->object, mapping, size + alignment, size, *address};
    return CUDA_SUCCESS;
}

BODY(cuMemAddressFree) {
    struct reservation *reservation = reservation_around(address, size);
    VALID(reservation && reservation->size == size && !memory_find(address, size));
    object_destroy(reservation);
    return CUDA_SUCCESS;
}

BODY(cuMemCreate) {
    VALID(size % GRANULE == 0 && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE(properties->location.id == 0, INVALID_DEVICE);
    REQUIRE(size <= emulator_settings(driver_device)->memory_bytes, OUT_OF_MEMORY);
    struct pages *pages = object_new(OBJECT_PAGES, sizeof *pages, &driver_process, release_pages);
    pages->file = memfd_create("cuMemCreate", MFD_CLOEXEC);
    pages->size = size;
    if (ftruncate(pages->file, (off_t)size) == 0)
        return ANSWER(handle, (uintptr_t)pages);
    object_destroy(pages);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

BODY(cuMemRelease) {
    VALID(object_is(host_pointer(handle), OBJECT_PAGES));
    object_destroy(host_pointer(handle));
    return CUDA_SUCCESS;
}

BODY(cuMemMap) {
    const struct pages *pages = host_pointer(handle);
    struct reservation *reservation = reservation_around(address, size);
    VALID(object_is(pages, OBJECT_PAGES) && size <= pages->size);
    VALID(reservation && (address | size) % GRANULE == 0 && !memory_find(address, size));
    REQUIRE(mmap(host_pointer(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                 pages->file, 0) != MAP_FAILED,
            OUT_OF_MEMORY);
    memory_add(MEMORY_MAPPED, address, size, reservation);
    return CUDA_SUCCESS;
}

/* Whether whole mappings fill the range. */
static bool is_mapped(CUdeviceptr address, size_t size) {
    for (const struct memory *memory; size; address += memory->size, size -= memory->size) {
        memory = memory_find(address, 1);
        if (!memory || memory->kind != MEMORY_MAPPED || memory->address != address ||
            memory->size > size)
            return false;
    }
    return true;
}

BODY(cuMemSetAccess) {
    VALID(is_mapped(address, size));
    REQUIRE(access->location.id == 0, INVALID_DEVICE);
    for (const struct memory *memory; size; address += memory->size, size -= memory->size) {
        memory = memory_find(address, 1);
        emulator_unregister(driver_device, host_pointer(address));
        TRY(access->flags ? memory_expose(memory) : CUDA_SUCCESS);
    }
    return CUDA_SUCCESS;
}

BODY(cuMemUnmap) {
    VALID(is_mapped(address, size));
    for (struct memory *memory; (memory = memory_find(address, size));)
        object_destroy(memory);
    REQUIRE(mmap(host_pointer(address), size, PROT_NONE, RESERVED | MAP_FIXED, -1, 0) != MAP_FAILED,
            OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

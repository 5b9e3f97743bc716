/* The address map. Every space has a range of its own, so an address tells where it came from, and
 * unmapped gaps lie between the buffers and variables of a space. */
#ifndef DEVICE_CPU_REGIONS_H
#define DEVICE_CPU_REGIONS_H

#include "base/bytes.h"
#include "isa/types.h"

/* Shared offsets start at 0. All but global addresses fit in 32 bits, as on a GPU. */
#define LOCAL_START UINT64_C(0x10000000)
#define CONST_START UINT64_C(0x40000000)
#define PARAM_START UINT64_C(0x60000000)
#define CODE_START UINT64_C(0x70000000)
#define BUFFER_START UINT64_C(0x100000000000)
#define GLOBAL_START UINT64_C(0x200000000000)
#define GLOBAL_END UINT64_C(0x700000000000)

#define NEAR_BYTES (UINT64_C(1) << 32) /* further off than this, naming a region would mislead */
#define CODE_STRIDE 16                 /* between the addresses of two functions */
#define REGION_ALIGNMENT 256           /* the least, as cuMemAlloc gives */
#define SHARED_ALIGNMENT 1024          /* of a block's shared memory on a GPU */

/* A buffer or a variable. */
struct region {
    const char *label; /* "argument 1", or a name in quotes */
    enum space space;
    uint64_t address, size;
    uint64_t padded_size; /* to its alignment: compilers widen loads into this padding */
    uint64_t offset;      /* in the storage of a block or a frame, if it is shared or local */
    uint8_t *bytes;       /* NULL in a frame, and once it is freed */
    bool starts_defined;  /* shared memory that the system has written */
    uint32_t skew;        /* how far past a round address it is to start */
    uint32_t declared_alignment; /* of a shared variable with a size; otherwise 0 */
    /* What the running launch has done here. A flag for each byte, and then a 0. */
    uint8_t *written;
    uint64_t written_prefix;     /* of shared memory: so many flags, at least, are set */
    struct shadow_page **shadow; /* the race detector's */
};

/* Regions in the order of their addresses. */
struct area {
    VECTOR(struct region) regions;
    uint64_t next_address, storage_size;
};

/* Gives `region` its address, padding and offset. The result is valid until the next call. */
struct region *area_add(struct arena *arena, struct area *area, struct region region,
                        uint64_t alignment);
/* The region that holds `address`, or else the nearest one; NULL if the area is empty. */
struct region *area_nearest(const struct area *area, uint64_t address);

/* What cvta adds to an address in `space`. It is 0 for global memory. */
uint64_t space_window(enum space space);
/* The space whose window holds a generic address. */
enum space space_of_generic(uint64_t address);
/* The space whose own range holds `address`; SPACE_GENERIC if there is none. */
enum space space_of_range(uint64_t address);

#endif

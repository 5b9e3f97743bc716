/* The address map. Every space has a range of its own, so an address tells where it came from, and
 * unmapped gaps lie between the buffers and variables of a space. */
#ifndef DEVICE_CPU_REGIONS_H
#define DEVICE_CPU_REGIONS_H

#include "base/bytes.h"
#include "device/cpu/emulator.h"
#include "isa/types.h"

/* Shared offsets start at 0. All but global addresses fit in 32 bits, as on a GPU. */
#define LOCAL_START UINT64_C(0x10000000)
#define CONST_START UINT64_C(0x40000000)
#define PARAM_START UINT64_C(0x60000000)
#define CODE_START UINT64_C(0x70000000)
/* The rest lie where Linux puts nothing of its own accord, as any other address may be the host's.
 * The windows are where cvta puts the other spaces. */
#define WINDOWS_START UINT64_C(0x110000000000)
#define WINDOWS_END UINT64_C(0x120000000000)
#define BUFFER_START UINT64_C(0x200000000000)
#define BUFFER_END UINT64_C(0x270000000000)
#define HEAP_START UINT64_C(0x300000000000)
#define HEAP_END UINT64_C(0x500000000000)

/* As on a GPU, a shared address holds its block's rank in the cluster from this bit on. */
#define SHARED_RANK_SHIFT 24
#define SHARED_RANK_MASK ((uint64_t)(MAX_CLUSTER_BLOCKS - 1) << SHARED_RANK_SHIFT)

/* Marks the address that mapa makes from a rank too high for those bits. No variable lies there. */
#define SHARED_BAD_RANK (UINT64_C(1) << (SHARED_RANK_SHIFT - 1))

#define GLOBAL_GAP (UINT64_C(1) << 24) /* between two buffers or variables */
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
    bool is_counted;             /* against the size of the heap */
    /* Of mapped global memory. */
    enum allocation_kind kind;
    bool is_pinned; /* so the host may write to it while a kernel does */
    char *own_label;
    uint8_t *mapping; /* NULL for the host's own memory */
    uint64_t mapping_size;
    _Atomic bool is_read_and_written; /* in some launch; see global_must_record */
    /* What the running launch has done here. */
    struct touch *_Atomic touch;   /* only in global memory */
    uint8_t *written;              /* a flag for each byte, and then a 0 */
    uint64_t written_prefix;       /* of shared memory: so many flags, at least, are set */
    struct shadow *_Atomic shadow; /* under --races */
};

/* Regions in the order of their addresses. */
struct area {
    VECTOR(struct region) regions;
    uint64_t next_address, storage_size;
};

/* Gives `region` its address, padding and offset. The result is valid until the next call. */
struct region *area_add(struct arena *arena, struct area *area, struct region region,
                        uint64_t alignment);
uint64_t region_padded_size(uint64_t size, uint64_t alignment);
/* The first address from `least` on for a global region. Cut to 32 bits, such an address must not
 * pass for one of another space. */
uint64_t global_address_for(uint64_t least, uint64_t size);
/* The region that holds `address`, or else the nearest one; NULL if the area is empty. */
struct region *area_nearest(const struct area *area, uint64_t address);

/* What cvta adds to an address in `space`. It is 0 for global memory. */
uint64_t space_window(enum space space);
/* The space whose window holds a generic address. */
enum space space_of_generic(uint64_t address);
/* The space whose own range holds `address`; SPACE_GENERIC if there is none. */
enum space space_of_range(uint64_t address);

#endif

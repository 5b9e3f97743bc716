/* Checked access to the memory of a running thread. */
#ifndef DEVICE_CPU_MEMORY_H
#define DEVICE_CPU_MEMORY_H

#include "device/cpu/machine.h"

enum access_kind { ACCESS_LOAD = 1, ACCESS_STORE = 2, ACCESS_UPDATE = ACCESS_LOAD | ACCESS_STORE };

/* An asynchronous copy makes each access twice: when it starts, and when it is waited for. */
enum access_stage { STAGE_AT_ONCE, STAGE_STARTED, STAGE_COMPLETED, STAGE_MATRIX_OPERAND };

/* A region as one thread sees it. */
struct region_view {
    const char *label;
    enum space space;
    uint64_t address, size, padded_size;
    uint8_t *bytes;
    struct region *region;    /* NULL on a stack */
    uint64_t gpu_stack_bytes; /* that a GPU needs for this .local variable, if a limit applies */
    uint32_t owners; /* only on a stack: the lanes that have it, of which `bytes` are lane 0's */
};

/* An access by one or more lanes. It caches the region that it found last. */
struct memory_access {
    struct warp *warp;
    enum space space;
    enum access_kind kind;
    uint64_t size, alignment;
    enum access_stage stage;
    struct epoch completion; /* for the race detector, from STAGE_COMPLETED on */
    bool is_mbarrier;        /* which is strong, whatever instruction names it */
    struct region_view last;
};

/* An access that must be aligned to its size. An initializer would compile to a slow `rep stos`. */
static inline struct memory_access access_of(struct warp *warp, enum space space,
                                             enum access_kind kind, uint64_t size) {
    struct memory_access access;
    access.warp = warp;
    access.space = space;
    access.kind = kind;
    access.size = access.alignment = size;
    access.stage = STAGE_AT_ONCE;
    access.completion = (struct epoch){0};
    access.is_mbarrier = false;
    access.last.address = access.last.size = 0; /* so the first address is outside it */
    return access;
}

/* For waits.c. An atom counts its own writes, as one that fails changes nothing. */
static inline void access_count(const struct memory_access *access, enum space space) {
    struct warp *warp = access->warp;
    warp->block->accesses += !access->is_mbarrier;
    warp->machine->global_writes +=
        space == SPACE_GLOBAL && (access->kind & ACCESS_STORE) && !warp->current->result_count;
}

/* ---- memory.c. A bad access ends the launch. Pointers last until a stack grows. ---- */

uint8_t *access_bytes(struct memory_access *access, uint32_t lane, uint64_t address);
/* Whether an access within that region needs none of the checks that access_bytes makes for its
 * kind of memory. */
bool memory_view_is_plain(const struct memory_access *access, const struct region_view *view);
/* The region of a space, or of the generic one, that is nearest to an address. */
struct region_view memory_view_near(const struct warp *warp, uint32_t lane, enum space space,
                                    uint64_t address);

/* Comes before every access to global memory: of `size` bytes at `base` plus each offset. */
void global_note(struct warp *warp, struct region *region, enum access_kind kind,
                 const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size);

/* Enough of the heap to find the region nearest to an address. It may wait for the block's turn. */
struct area *global_heap(struct machine *machine, uint64_t address);

static inline _Noreturn void global_retry(struct machine *machine, struct region *region) {
    region->is_read_and_written = true;
    machine_retry(machine, (struct precaution){0});
}

/* For the race detector and for footprints. Most buffers are only read, so reads of one that the
 * launch has not written go unrecorded. If it is written after all, the launch starts again, and
 * then they are recorded. A reader and a writer each set their own flag before they test the
 * other's, so at least one of two threads sees both. */
static inline bool global_must_record(struct machine *machine, struct region *region,
                                      enum access_kind kind) {
    struct touch *touch = region->touch;
    if (kind == ACCESS_LOAD && !touch->journal && !region->is_read_and_written &&
        !machine->grid->records_all_reads) {
        if (!touch->has_unrecorded_reads)
            touch->has_unrecorded_reads = true;
        if (touch->journal) /* a writer has come meanwhile, and may have missed the flag */
            global_retry(machine, region);
        return false;
    }
    if (kind != ACCESS_LOAD && touch->has_unrecorded_reads)
        global_retry(machine, region);
    return true;
}

/* A naturally aligned value at a generic address. */
uint64_t memory_load(struct warp *warp, uint32_t lane, uint64_t address, uint32_t size);
/* The string at a generic address, cut at `limit` bytes, as a copy in `arena`. */
const char *memory_string(struct warp *warp, uint32_t lane, uint64_t address, uint64_t limit,
                          struct arena *arena);

/* ---- cluster.c ---- */

/* The block of the cluster whose memory a shared address is in; the warp's own for a wild one. */
struct block *shared_owner(const struct warp *warp, uint64_t address);
/* What mapa gives, for a shared or a generic address. */
uint64_t shared_in_block(uint64_t address, uint64_t rank);
/* Stops if the shared region that was last found is another block's, and out of reach. */
void check_peer_access(const struct memory_access *access, uint32_t lane, uint64_t address);
/* ---- together.c ---- */

/* For each of the lanes, at the address in a slot, or in a row. */
void access_lanes(struct memory_access *access, const struct row_slot *address, uint32_t lanes,
                  uint8_t *bytes[WARP_SIZE]);
void access_row(struct memory_access *access, struct row *addresses, uint32_t lanes,
                uint8_t *bytes[WARP_SIZE]);
/* The addresses that a slot holds. */
void slot_read_addresses(const struct warp *warp, const struct row_slot *slot,
                         struct row *addresses);

/* ---- memory_faults.c. These describe the access by the region that it last found. ---- */

_Noreturn void fault_at(const struct memory_access *access, uint32_t lane, uint64_t address,
                        const char *code, const char *problem, const char *remedy);
_Noreturn void fault_outside(const struct memory_access *access, uint32_t lane, uint64_t address);
_Noreturn void fault_misaligned(const struct memory_access *access, uint32_t lane,
                                uint64_t address);
/* For an access that is aligned only because of where ptxas puts the shared variable. */
void fault_suspect_alignment(const struct memory_access *access, uint32_t lane, uint64_t address);
/* For a load whose first byte nothing wrote. Unless it looks like a structure's padding, it is
 * recorded as a suspect, and the bytes are filled with this run's garbage. */
void check_unwritten(const struct memory_access *access, uint32_t lane, uint64_t address);

/* ---- atomics.c ---- */

/* Combines `size` bytes of operands into memory, as an atom, a red or a cp.reduce says. An f32
 * addition `flushes` subnormals or not; other operations ignore that. */
void atomic_update(const struct instruction *instruction, bool flushes, uint8_t *bytes,
                   const uint8_t *operands, uint64_t size);

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "device memory is copied as it lies");

typedef uint16_t any_half __attribute__((aligned(1), may_alias));
typedef uint32_t any_word __attribute__((aligned(1), may_alias));

/* Each size has its own copy, which compiles to one move. */
static inline void copy_scalar(void *to, const void *from, uint64_t size) {
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 2)
        memcpy(to, from, 2);
    else if (size == 1)
        memcpy(to, from, 1);
    else
        memcpy(to, from, size);
}

static inline uint64_t scalar_at(const uint8_t *bytes, uint64_t size) {
    uint64_t value = 0;
    if (size == 4)
        return *(const any_word *)bytes;
    if (size == 2)
        return *(const any_half *)bytes;
    copy_scalar(&value, bytes, size);
    return value;
}

/* What one slot holds: an element, or half of a .b128. */
static inline uint32_t piece_size(const struct instruction *instruction) {
    const uint32_t bits = instruction->type.bits << instruction->type.is_packed;
    return bits < 64 ? bits / 8 : 8;
}

/* Between `count` slots and as many consecutive values of `size` bytes. */
static inline void slots_from_bytes(struct warp *warp, uint32_t lane, const struct row_slot *slots,
                                    uint32_t count, const uint8_t *bytes, uint32_t size) {
    for (uint32_t i = 0; i < count; i++, bytes += size)
        slot_write(warp, &slots[i], lane, scalar_at(bytes, size));
}

static inline void slots_to_bytes(const struct warp *warp, uint32_t lane,
                                  const struct row_slot *slots, uint32_t count, uint8_t *bytes,
                                  uint32_t size) {
    for (uint32_t i = 0; i < count; i++, bytes += size) {
        const uint64_t value = slot_read(warp, &slots[i], lane);
        copy_scalar(bytes, &value, size);
    }
}

#endif

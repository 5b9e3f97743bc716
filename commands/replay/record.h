/* A record of launches: the file that `exec --record` writes and `replay` reads. docs/replay.md
 * describes the format. The structures that are stored have no padding. */
#ifndef COMMANDS_REPLAY_RECORD_H
#define COMMANDS_REPLAY_RECORD_H

#include "base/job.h"

#define RECORD_FILE "launches" /* in the record's folder */
#define RECORD_MAGIC "ptxfix record\n\0\0"
#define RECORD_VERSION UINT64_C(1)
#define RECORD_LAUNCH_BYTES (UINT64_C(4) << 30) /* the most memory that one launch may have */

enum {
    RECORD_MAGIC_BYTES = 16,
    RECORD_HEADER_BYTES = 24,
    RECORD_CHUNK_BYTES = 256 << 10,
    RECORD_MOST_REGIONS = 65536, /* of one launch */
    RECORD_WORD = 8,             /* the size and the alignment of a pointer */
};

enum record_kind { RECORD_DATA = 1, RECORD_LAUNCH };

/* After it come `stored_size` bytes, and zeros up to a multiple of 8. */
struct record_entry {
    uint32_t kind, stored_size;
    uint64_t size, checksum; /* of the contents. Data is compressed, and a launch is not. */
};

enum record_flag {
    RECORD_COOPERATIVE = 1 << 0,
    RECORD_NO_FMAD = 1 << 1,    /* ptxas had --fmad=false */
    RECORD_UNFINISHED = 1 << 2, /* the kernel faulted or took too long, so there are no results */
};

/* How a launch's entry starts. */
struct record_head {
    uint64_t ptx; /* the offset of the kernel's code, with all that it uses */
    uint32_t grid[3], block[3], cluster[3], shared_bytes, flags, stack_bytes;
    uint64_t heap_bytes;
    uint32_t parameter_bytes, region_count;
};

/* A variable, an allocation, or part of a large allocation. */
struct record_region {
    struct record_extent {
        uint64_t address, size;
        uint64_t is_partial;
    } extent;
    const char *variable; /* or "" */
    /* For each chunk, the offsets of its data before and after the launch. 0 stands for zeros. */
    uint64_t (*chunks)[2];
    char *before, *after; /* the bytes, while they are needed */
};

struct record_launch {
    struct record_head head;
    uint32_t number; /* from 1 */
    const char *kernel, *device;
    char *parameters;              /* as kernel_layout_portable places them */
    struct record_region *regions; /* by address; none overlap */
};

struct record {
    const char *name;
    struct text bytes;
    const struct codecs *codecs;
    VECTOR(struct record_launch) launches;
};

static inline uint64_t record_chunk_count(const struct record_region *region) {
    return (region->extent.size + RECORD_CHUNK_BYTES - 1) / RECORD_CHUNK_BYTES;
}

static inline size_t record_chunk_size(const struct record_region *region, uint64_t chunk) {
    const uint64_t rest = region->extent.size - chunk * RECORD_CHUNK_BYTES;
    return rest < RECORD_CHUNK_BYTES ? rest : RECORD_CHUNK_BYTES;
}

static inline uint64_t record_word(const char *bytes) {
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

/* How many regions start at or before the address. */
uint32_t record_regions_up_to(const struct record_launch *launch, uint64_t address);
/* The region that a pointer leads into, or just past; NULL if there is none. */
const struct record_region *record_region_at(const struct record_launch *launch, uint64_t address);
/* The contents of the launch's entry. */
struct text record_encode(struct arena *arena, const struct record_launch *launch);

/* Each of the rest reports a damaged record, and then returns NULL or false. */
bool record_recognize(struct text bytes);
/* `name` and `bytes` must last as long as `arena`. */
const struct record *record_read(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes);
bool record_load_ptx(struct job *job, const struct record *record,
                     const struct record_launch *launch, struct text *ptx);
/* Gives a copy of one of the record's launches regions of its own, with their bytes. */
bool record_load_memory(struct job *job, struct arena *arena, const struct record *record,
                        struct record_launch *launch);
/* Of the entry at that offset. */
bool record_report_damage(struct job *job, const struct record *record, uint64_t offset);

#endif

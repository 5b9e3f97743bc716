/* The format of a fatbin: a header, then entries that each hold the same code in another form. */
#ifndef BINARY_FATBIN_H
#define BINARY_FATBIN_H

#include "binary/codec.h"
#include "isa/versions.h"

/* u32 0xBA55ED50, u16 version 1, u16 header size 16. The u64 size of the entries follows. */
#define FATBIN_MAGIC "\x50\xed\x55\xba\x01\x00\x10\x00"

enum { FATBIN_MAGIC_BYTES = 8, FATBIN_HEADER_BYTES = 16, FATBIN_ALIGNMENT = 8 };

enum entry_kind { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_LTO_IR = 8 };

struct entry {
    struct text bytes;   /* the header and the padded payload */
    struct text payload; /* as it is stored */
    uint64_t size;       /* of the payload once it is expanded */
    uint32_t kind;
    uint32_t version; /* 100 * major + minor: of the ISA for PTX, of the ELF ABI for a cubin */
    struct target target;
    /* The __CUDA_ARCH__ that the source was compiled for. Until fatbin_inspect, it is set only in
     * what we made for another .target. */
    struct target origin;
    uint32_t release; /* the first CUDA that reads this cubin; also set by fatbin_inspect */
    enum codec codec;
    bool is_opaque;         /* scrambled, or compressed in a way that we do not know */
    bool is_text;           /* it has no header, and lies in no real fatbin: see embedded.c */
    struct text identifier; /* the source file, under -G or -lineinfo; of text, its first kernel */
    struct text options;    /* that ptxas was given; only PTX has them */
};

/* Reads the entry that `bytes` start with. False if it is malformed, or does not end in them. */
bool entry_read(struct text bytes, struct entry *entry);
/* Whether they start as an entry does, which tells a fatbin from a stray copy of the magic. */
bool entry_is_plausible(struct text bytes);
/* "PTX", "cubin", "LTO IR" or "unknown". */
const char *entry_kind_name(const struct entry *entry);

static inline bool entry_is_module(const struct entry *entry) {
    return entry->kind == ENTRY_PTX && !entry->is_opaque;
}

/* Part of the mangled name of cub::EmptyKernel<void>, whose ptxVersion CUB and Thrust ask for. */
#define CUB_PROBE_KERNEL "11EmptyKernelIvE"

/* The names of the kernels that the expansion of PTX or of a cubin defines (kernels.c). */
text_vector entry_kernels(struct arena *arena, struct text contents);

/* What a new entry is to be. It takes its codec and all else from `like`. */
struct entry_draft {
    const struct entry *like;
    struct text contents; /* NUL-terminated */
    enum entry_kind kind;
    uint32_t version; /* of PTX; a cubin has its own */
    struct target target;
    struct target origin; /* to be recorded, unless `sm` is 0 */
};

/* The entry's bytes are allocated in `arena`, and anything else in `scratch`. */
struct entry entry_write(struct arena *arena, struct arena *scratch, const struct codecs *codecs,
                         const struct entry_draft *draft);
/* The same entry, of which `contents` is the expansion, with another codec or effort. */
struct entry entry_recompress(struct arena *arena, struct arena *scratch,
                              const struct codecs *codecs, const struct entry *entry,
                              struct text contents, enum codec codec, enum codec_effort effort);
struct text fatbin_header(struct arena *arena, uint64_t entry_bytes);

/* ---- PTX as plain text in a host's data, from Rust's include_str! or Go's embed (embedded.c) ----
 */

#define EMBEDDED_MAGIC ".version"

/* Reads the module whose EMBEDDED_MAGIC is at offset `at` of the data. False if there is none. */
bool embedded_read(struct text data, size_t at, struct entry *entry);
/* As entry_write, but the entry keeps its size, which may be compiled into the host. If the new
 * text does not fit, reports that at `place`. */
struct entry embedded_write(struct job *job, struct arena *arena, const struct entry_draft *draft,
                            struct place place);
/* Adds a note on what to do about a change that the text cannot take. */
void embedded_note_remedy(struct job *job);

#endif

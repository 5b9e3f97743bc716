/* A file that holds fatbins: a .fatbin, or an ELF object, archive, library or program. Reading it
 * finds and checks every header, and expands nothing. A lone cubin counts as a fatbin of one entry.
 */
#ifndef BINARY_BINARY_H
#define BINARY_BINARY_H

#include "binary/elf.h"
#include "binary/fatbin.h"

enum binary_kind { BINARY_FATBIN, BINARY_OBJECT, BINARY_ARCHIVE, BINARY_LINKED, BINARY_CUBIN };

struct fatbin {
    struct text bytes;
    size_t room; /* its size, and that of any zeros after it that it may grow into */
    uint32_t member;
    uint32_t section; /* 0 if the file has none */
    uint64_t address; /* in a linked file; in an object, the offset in it */
    uint32_t first_entry, entry_count;
    bool has_wrapper;
    bool is_text; /* it stands for one module of plain text, which is its only entry */
    /* With -rdc, each object has relocatable code, and nvlink joins them into one cubin. */
    bool is_link_input, is_link_output;
};

/* The record through which the host registers a fatbin with the CUDA runtime. */
struct wrapper {
    const char *pointer; /* the place in the file of its pointer to the fatbin */
    const char *addend;  /* and of the addend that relocates that pointer, or NULL */
    uint32_t fatbin;
};

/* A file of an archive that has fatbins, or else the whole file. */
struct binary_member {
    struct text name;   /* empty outside an archive */
    const char *header; /* in the archive, or NULL */
    struct elf elf;     /* of a .fatbin, only `bytes` is set */
    uint32_t first_fatbin, fatbin_count;
    VECTOR(struct wrapper) wrappers;
};

/* An entry, and where it is. */
struct item {
    struct entry entry;
    uint32_t fatbin;
    uint32_t number; /* from 1, among the file's entries of its kind */
};

struct binary {
    struct source source; /* only its name is set */
    struct text bytes;
    struct text mapping; /* the same if the file is mapped; otherwise empty */
    enum binary_kind kind;
    const struct codecs *codecs;
    VECTOR(struct binary_member) members;
    VECTOR(struct fatbin) fatbins; /* in the order of the file, as are the rest */
    VECTOR(struct item) items;
    index_vector modules; /* the items that are PTX which we can read */
    /* The first object that has its fatbins among the host compiler's IR for link-time
     * optimization, where we cannot reach them: its name in the archive, or the file's. Or NULL. */
    const char *lto_object;
    const struct package *package; /* of a folder or a wheel, for which only `source` is set too */
};

/* Whether the first bytes are those of such a file. */
bool binary_recognize(struct text bytes);
/* `name` and `bytes` outlive the result, which is in `arena`. NULL after an error. */
const struct binary *binary_read(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes, bool is_mapped);
/* Whether nvcc and clang keep nothing but fatbins in the section. */
bool section_is_for_fatbins(const struct elf_section *section);
/* Whether it is what stayed behind when such a section moved. Its fatbins have copies there, and
 * only those are listed. */
bool section_is_left_behind(const struct elf_section *section);

static inline struct place binary_place(const struct binary *binary) {
    return place_of_file(&binary->source);
}

/* "3.sm_80.ptx" for the third PTX entry. */
const char *item_name(struct arena *arena, const struct item *item);
/* For diagnostics: as a file named "lib.so(3.sm_80.ptx)". */
struct place item_place(struct arena *arena, const struct binary *binary, const struct item *item);
/* "fatbin 2", "text 2" or for a cubin "this file", and in an archive "fatbin 2 (kernel.o)". */
const char *fatbin_name(struct arena *arena, const struct binary *binary, uint32_t fatbin);
/* The payload, NUL-terminated in `arena`; for PTX, up to its first NUL. Reports failure. */
bool item_expand(struct job *job, struct arena *arena, const struct binary *binary,
                 const struct item *item, struct text *contents);

static inline const struct item *fatbin_items(const struct binary *binary,
                                              const struct fatbin *fatbin) {
    return fatbin->entry_count ? binary->items.items + fatbin->first_entry : NULL;
}

/* Sets the member's wrappers, and what its fatbins record of them. */
void wrappers_read(struct arena *arena, struct arena *scratch, struct binary *binary,
                   struct binary_member *member);
/* Whether the host's data has the name as a C string, as it has each one that it registers. */
bool binary_mentions(const struct binary *binary, const struct fatbin *fatbin, const char *name);

#endif

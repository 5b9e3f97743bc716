/* From the relocations that ptxas leaves for the placeholders to a template's patches. */
#include "base/bytes.h"
#include "binary/cubin.h"
#include "binary/template/template.h"
#include "passes/memory/bindings.h"

#include <inttypes.h>
#include <string.h>

#define INSTRUCTION_BYTES 16
#define SECTION_OF_PLACEHOLDERS (NO_INDEX - 1)

/* Each architecture and relocation here is compared with nvdisasm by the tests. */
static const uint32_t verified_architectures[] = {75, 80,  86,  87,  88,  89,
                                                  90, 100, 103, 110, 120, 121};

static const struct relocation_kind {
    uint32_t type;
    bool in_code;
    uint8_t skip, first, width; /* bytes: past the relocation's offset, and of the address */
} verified_relocations[] = {
    {0x02, false, 0, 0, 8}, /* R_CUDA_64 */
    {0x04, false, 0, 0, 8}, /* R_CUDA_G64: a global address is its own generic form */
    {0x38, true, 4, 0, 4},  /* R_CUDA_ABS32_LO_32 */
    {0x39, true, 4, 4, 4},  /* R_CUDA_ABS32_HI_32 */
    {0x54, false, 0, 0, 1}, /* R_CUDA_G8_0, and so on to R_CUDA_G8_56 */
    {0x55, false, 0, 1, 1}, {0x56, false, 0, 2, 1}, {0x57, false, 0, 3, 1}, {0x58, false, 0, 4, 1},
    {0x59, false, 0, 5, 1}, {0x5a, false, 0, 6, 1}, {0x5b, false, 0, 7, 1},
};

struct extractor {
    struct job *job;
    struct place place;
    const struct late_symbols *late;
    struct cubin cubin;
    char *copy;        /* of the image, which loses the relocations */
    uint32_t *late_of; /* by ELF symbol: an index in `late`, SECTION_OF_PLACEHOLDERS or NO_INDEX */
    uint32_t home;     /* the section that holds the placeholders, or NO_INDEX */
    VECTOR(struct template_patch) patches;
};

PRINTF_LIKE(2, 3)
static bool refuse(const struct extractor *extractor, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *reason = text_vformat(extractor->job->arena, format, arguments);
    va_end(arguments);
    report_error(extractor->job, extractor->place, "template", "cannot make a template: %s",
                 reason);
    report_note(extractor->job, NOWHERE,
                "inline the addresses in the text instead: give NAME=0xADDRESS, not NAME=late");
    return false;
}

static bool architecture_is_verified(uint32_t sm) {
    for (size_t i = 0; i < COUNT_OF(verified_architectures); i++)
        if (verified_architectures[i] == sm)
            return true;
    return false;
}

static const struct relocation_kind *kind_of(uint32_t type, const struct elf_section *target) {
    const bool in_code = (target->header.sh_flags & SHF_EXECINSTR) != 0;
    for (size_t i = 0; i < COUNT_OF(verified_relocations); i++)
        if (verified_relocations[i].type == type && verified_relocations[i].in_code == in_code)
            return &verified_relocations[i];
    return NULL;
}

static void find_placeholders(struct extractor *extractor) {
    struct arena *arena = extractor->job->arena;
    const struct cubin *cubin = &extractor->cubin;
    struct table placeholders = {0};
    for (uint32_t i = 0; i < extractor->late->list.count; i++)
        *table_slot(arena, &placeholders, text_of(extractor->late->list.items[i].placeholder)) = i;
    extractor->home = NO_INDEX;
    extractor->late_of = NEW_ARRAY(arena, uint32_t, cubin->symbol_count);
    for (uint32_t i = 0; i < cubin->symbol_count; i++) {
        extractor->late_of[i] = table_get(&placeholders, cubin->symbols[i].name);
        if (extractor->late_of[i] != NO_INDEX)
            extractor->home = cubin->symbols[i].section;
    }
    for (uint32_t i = 0; i < cubin->symbol_count; i++)
        if (cubin->symbols[i].is_section && cubin->symbols[i].section == extractor->home)
            extractor->late_of[i] = SECTION_OF_PLACEHOLDERS;
}

/* ptxas leaves the field zero. Anything else would be an addend that we have never seen. */
static bool field_is_blank(const struct relocation_kind *kind, struct text contents,
                           uint64_t offset) {
    static const char zeros[8];
    const size_t extent = kind->in_code ? INSTRUCTION_BYTES : kind->width;
    return offset <= contents.size && extent <= contents.size - offset &&
           (!kind->in_code || offset % INSTRUCTION_BYTES == 0) &&
           memcmp(contents.data + offset + kind->skip, zeros, kind->width) == 0;
}

static bool add_patch(struct extractor *extractor, const struct elf_section *target,
                      struct cubin_relocation relocation) {
    const uint32_t symbol = extractor->late_of[relocation.symbol];
    if (symbol == SECTION_OF_PLACEHOLDERS)
        return refuse(extractor, "a relocation in %.*s does not say which variable it means",
                      TEXT_ARGS(target->name));
    const char *name = extractor->late->list.items[symbol].name;
    const struct relocation_kind *kind = kind_of(relocation.type, target);
    if (kind == NULL || !field_is_blank(kind, target->contents, relocation.offset))
        return refuse(extractor,
                      "'%s' needs relocation type 0x%" PRIx32 " at %.*s+0x%" PRIx64
                      ", which is not verified%s",
                      name, relocation.type, TEXT_ARGS(target->name), relocation.offset,
                      kind == NULL ? "" : " in such a place");
    const uint64_t offset = target->header.sh_offset + relocation.offset + kind->skip;
    VECTOR_PUSH(extractor->job->arena, &extractor->patches,
                (struct template_patch){symbol, (uint32_t)offset, kind->first, kind->width,
                                        relocation.addend});
    return true;
}

/* Turns the relocations of placeholders into patches, and compacts the rest, in place, for the
 * driver. */
static bool extract_section(struct extractor *extractor, const struct elf_section *section) {
    const size_t entry_size = elf_relocation_size(section);
    char *entries = extractor->copy + section->header.sh_offset;
    Elf64_Shdr header = section->header;
    header.sh_size = 0;
    for (size_t at = 0; at < section->contents.size; at += entry_size) {
        const struct cubin_relocation relocation = cubin_relocation_at(section, at);
        if (relocation.symbol >= extractor->cubin.symbol_count)
            return refuse(extractor, "%.*s names a symbol that the cubin lacks",
                          TEXT_ARGS(section->name));
        if (extractor->late_of[relocation.symbol] == NO_INDEX) {
            memcpy(entries + header.sh_size, section->contents.data + at, entry_size);
            header.sh_size += entry_size;
        } else if (!add_patch(extractor, &extractor->cubin.sections[header.sh_info], relocation)) {
            return false;
        }
    }
    memset(entries + header.sh_size, 0, section->contents.size - header.sh_size);
    memcpy(extractor->copy + section->header_offset, &header, sizeof header);
    return true;
}

/* Allocating variables is most of the cost of loading a module, so a section that holds only
 * placeholders is emptied. That has been verified on a GPU only for sm_90. */
static void drop_placeholders(const struct extractor *extractor) {
    const struct cubin *cubin = &extractor->cubin;
    if (cubin->sm != 90 || extractor->home >= cubin->section_count)
        return;
    for (uint32_t i = 0; i < cubin->symbol_count; i++)
        if (extractor->late_of[i] == NO_INDEX && cubin->symbols[i].section == extractor->home)
            return;
    for (uint32_t i = 0; i < cubin->symbol_count; i++)
        if (extractor->late_of[i] < SECTION_OF_PLACEHOLDERS)
            memset(extractor->copy + cubin->symbols[i].entry_offset, 0, sizeof(Elf64_Sym));
    const size_t header = cubin->sections[extractor->home].header_offset;
    memset(extractor->copy + header + offsetof(Elf64_Shdr, sh_size), 0, sizeof(Elf64_Xword));
}

static bool is_second_copy(const struct elf_section *section) {
    return text_starts_with(section->name, ".nv.capmerc.") ||
           text_starts_with(section->name, ".nv.merc.");
}

/* From sm_100 on, the last sections hold the code again, in an undocumented form that has its own
 * relocations. Code made from that copy would use the placeholders, so the cubin loses it. */
static bool drop_second_copy(struct extractor *extractor) {
    struct cubin *cubin = &extractor->cubin;
    const uint32_t count = cubin->section_count;
    while (cubin->section_count && is_second_copy(&cubin->sections[cubin->section_count - 1])) {
        cubin->section_count--;
    }
    for (uint32_t i = 0; i < cubin->section_count; i++) {
        if (is_second_copy(&cubin->sections[i])) {
            return refuse(extractor, "%.*s holds a second copy of the code that cannot be removed",
                          TEXT_ARGS(cubin->sections[i].name));
        }
    }
    if (cubin->section_count == count) {
        return true;
    }
    little_endian_store(extractor->copy + offsetof(Elf64_Ehdr, e_shnum), sizeof(Elf64_Half),
                        cubin->section_count);
    return count < SHN_LORESERVE || refuse(extractor, "the cubin has too many sections");
}

static bool check_cubin(struct extractor *extractor, struct text image, const char *architecture) {
    const struct cubin *cubin = &extractor->cubin;
    if (!cubin_read(extractor->job->arena, image, &extractor->cubin) || cubin->sm == 0)
        return refuse(extractor, "what ptxas made for %s is no cubin of a known kind",
                      architecture);
    if (!architecture_is_verified(cubin->sm))
        return refuse(extractor,
                      "patching sm_%" PRIu32 " is not verified; that of sm_75 to sm_121 is",
                      cubin->sm);
    return cubin->is_executable ||
           refuse(extractor, "ptxas made an object that is still to be linked");
}

bool template_extract(struct job *job, struct text image, const struct late_symbols *late,
                      struct cubin_template *bindable) {
    struct extractor extractor = {
        .job = job, .place = place_of_file(bindable->source), .late = late};
    if (!check_cubin(&extractor, image, bindable->architecture))
        return false;
    extractor.copy = arena_copy(job->arena, image.data, image.size, 1);
    if (!drop_second_copy(&extractor)) {
        return false;
    }
    find_placeholders(&extractor);
    for (uint32_t i = 0; i < extractor.cubin.section_count; i++) {
        const struct elf_section *section = &extractor.cubin.sections[i];
        if (elf_relocation_size(section) != 0 && !extract_section(&extractor, section))
            return false;
    }
    drop_placeholders(&extractor);
    bindable->patches = extractor.patches.items;
    bindable->patch_count = extractor.patches.count;
    bindable->cubin = (struct text){extractor.copy, image.size};
    return true;
}

/* From the relocations that ptxas leaves for the placeholders to a template's patches.
 *
 * From sm_100 on, a cubin has a second copy of its code, with symbols and relocations of its own.
 * Its instructions are undocumented, so they cannot be patched. But its data are the very bytes of
 * the first copy's, and position-independent code has its addresses only there. */
#include "binary/cubin.h"
#include "binary/template/template.h"
#include "passes/memory/bindings.h"

#include <inttypes.h>
#include <string.h>

#define INSTRUCTION_BYTES 16

/* Each architecture and relocation here is compared with nvdisasm by the tests. */
static const uint8_t verified_architectures[] = {75, 80,  86,  87,  88,  89,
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
    struct table placeholders; /* to indices in `late` */
    struct cubin cubin;
    char *copy;    /* of the image, which loses the relocations */
    uint32_t home; /* the section that holds the placeholders, or NO_INDEX */
    VECTOR(struct template_patch) patches;
    uint32_t *patch_at; /* by offset in the image */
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

static const struct relocation_kind *kind_of(uint32_t type, const struct elf_section *target) {
    const bool in_code = (target->header.sh_flags & SHF_EXECINSTR) != 0;
    for (size_t i = 0; i < COUNT_OF(verified_relocations); i++)
        if (verified_relocations[i].type == type && verified_relocations[i].in_code == in_code)
            return &verified_relocations[i];
    return NULL;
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
                      const Elf64_Rela *relocation, uint32_t symbol) {
    const uint32_t type = (uint32_t)ELF64_R_TYPE(relocation->r_info);
    const struct relocation_kind *kind = kind_of(type, target);
    if (kind == NULL || !field_is_blank(kind, target->contents, relocation->r_offset))
        return refuse(extractor,
                      "'%s' needs relocation type 0x%" PRIx32 " at %.*s+0x%" PRIx64
                      ", which is not verified%s",
                      extractor->late->list.items[symbol].name, type, TEXT_ARGS(target->name),
                      relocation->r_offset, kind == NULL ? "" : " in such a place");
    const uint64_t offset = target->header.sh_offset + relocation->r_offset + kind->skip;
    extractor->patch_at[offset] = extractor->patches.count;
    VECTOR_PUSH(extractor->job->arena, &extractor->patches,
                (struct template_patch){symbol, (uint32_t)offset, kind->first, kind->width,
                                        relocation->r_addend});
    return true;
}

/* A relocation of the second copy may go only if a patch stores that address in the same place. */
static bool match_patch(const struct extractor *extractor, const struct elf_section *target,
                        const Elf64_Rela *relocation, uint32_t symbol) {
    const uint32_t patch =
        relocation->r_offset < target->contents.size
            ? extractor->patch_at[target->header.sh_offset + relocation->r_offset]
            : NO_INDEX;
    return (patch != NO_INDEX && extractor->patches.items[patch].symbol == symbol &&
            extractor->patches.items[patch].addend == relocation->r_addend) ||
           refuse(extractor,
                  "%.*s holds a second copy of the code, in which '%s' cannot be patched",
                  TEXT_ARGS(target->name), extractor->late->list.items[symbol].name);
}

/* Takes out the relocations of placeholders, and compacts the rest, in place, for the driver. */
static bool extract_section(struct extractor *extractor, const struct elf_section *section,
                            const struct cubin *cubin) {
    const struct elf_section *target = &cubin->elf.sections[section->header.sh_info];
    const size_t entry_size = elf_relocation_size(section);
    char *entries = extractor->copy + section->header.sh_offset;
    Elf64_Shdr header = section->header;
    header.sh_size = 0;
    Elf64_Rela relocation = {0}; /* a REL entry has no addend */
    for (size_t at = 0; bytes_copy(section->contents, at, &relocation, entry_size);
         at += entry_size) {
        if (ELF64_R_SYM(relocation.r_info) >= cubin->symbol_count)
            return refuse(extractor, "%.*s names a symbol that the cubin lacks",
                          TEXT_ARGS(section->name));
        const struct cubin_symbol *symbol = &cubin->symbols[ELF64_R_SYM(relocation.r_info)];
        const uint32_t late = table_get(&extractor->placeholders, symbol->name);
        if (symbol->is_section && symbol->section == extractor->home)
            return refuse(extractor, "a relocation in %.*s does not say which variable it means",
                          TEXT_ARGS(target->name));
        if (late == NO_INDEX) {
            memcpy(entries + header.sh_size, &relocation, entry_size);
            header.sh_size += entry_size;
        } else if (header.sh_type == SHT_CUDA_SECOND_RELA
                       ? !match_patch(extractor, target, &relocation, late)
                       : !add_patch(extractor, target, &relocation, late)) {
            return false;
        }
    }
    memset(entries + header.sh_size, 0, section->contents.size - header.sh_size);
    memcpy(extractor->copy + section->header_offset, &header, sizeof header);
    return true;
}

/* The first copy's sections come first, so its patches are known when the second needs them. */
static bool extract_sections(struct extractor *extractor) {
    struct cubin cubin = extractor->cubin; /* with the symbols of `table` */
    for (uint32_t i = 0, table = NO_INDEX; i < cubin.elf.section_count; i++) {
        const struct elf_section *section = &cubin.elf.sections[i];
        if (!elf_relocation_size(section) || !section->contents.size)
            continue;
        if (table != section->header.sh_link &&
            !cubin_read_symbols(extractor->job->arena, &cubin, table = section->header.sh_link))
            return refuse(extractor, "%.*s has no symbols", TEXT_ARGS(section->name));
        if (!extract_section(extractor, section, &cubin))
            return false;
    }
    return true;
}

static bool is_placeholder(const struct extractor *extractor, const struct cubin_symbol *symbol) {
    return table_get(&extractor->placeholders, symbol->name) != NO_INDEX;
}

/* Allocating variables is most of the cost of loading a module, so a section that holds only
 * placeholders is emptied. That has been verified on a GPU only for sm_90. */
static void drop_placeholders(const struct extractor *extractor) {
    const struct cubin *cubin = &extractor->cubin;
    const struct cubin_symbol *const end = cubin->symbols + cubin->symbol_count;
    if (cubin->sm != 90 || extractor->home >= cubin->elf.section_count)
        return;
    for (const struct cubin_symbol *each = cubin->symbols; each < end; each++)
        if (each->section == extractor->home && !each->is_section &&
            !is_placeholder(extractor, each))
            return;
    for (const struct cubin_symbol *each = cubin->symbols; each < end; each++)
        if (is_placeholder(extractor, each))
            memset(extractor->copy + each->entry_offset, 0, sizeof(Elf64_Sym));
    const size_t header = cubin->elf.sections[extractor->home].header_offset;
    memset(extractor->copy + header + offsetof(Elf64_Shdr, sh_size), 0, sizeof(Elf64_Xword));
}

bool template_extract(struct job *job, struct text image, const struct late_symbols *late,
                      struct cubin_template *bindable) {
    struct extractor extractor = {job, place_of_file(bindable->source), late, .home = NO_INDEX};
    const struct cubin *cubin = &extractor.cubin;
    if (!cubin_read(job->arena, image, &extractor.cubin) || cubin->sm == 0)
        return refuse(&extractor, "what ptxas made for %s is no cubin of a known kind",
                      bindable->architecture);
    if (!memchr(verified_architectures, (int)cubin->sm, sizeof verified_architectures))
        return refuse(&extractor,
                      "patching sm_%" PRIu32 " is not verified; that of sm_75 to sm_121 is",
                      cubin->sm);
    if (cubin->elf.header.e_type != ET_EXEC)
        return refuse(&extractor, "ptxas made an object that is still to be linked");
    extractor.copy = arena_copy(job->arena, image.data, image.size, 1);
    extractor.patch_at = no_indices(job->arena, image.size);
    for (uint32_t i = 0; i < late->list.count; i++)
        *table_slot(job->arena, &extractor.placeholders, text_of(late->list.items[i].placeholder)) =
            i;
    for (uint32_t i = 0; i < cubin->symbol_count; i++)
        if (is_placeholder(&extractor, &cubin->symbols[i]))
            extractor.home = cubin->symbols[i].section;
    if (!extract_sections(&extractor))
        return false;
    drop_placeholders(&extractor);
    bindable->patches = extractor.patches.items;
    bindable->patch_count = extractor.patches.count;
    bindable->cubin = (struct text){extractor.copy, image.size};
    return true;
}

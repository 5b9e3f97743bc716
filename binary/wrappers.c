/* How the host refers to its fatbins, and to the names in them. */
#include "base/mapping.h"
#include "binary/binary.h"

#include <string.h>

/* An item of .nvFatBinSegment. */
struct stored_wrapper {
    uint32_t magic, version;
    uint64_t fatbin, link_inputs;
};

enum { WRAPPER_MAGIC = 0x466243b1, LINKED_VERSION = 2, POINTER_BYTES = 8 };

/* A pointer-sized word of that section, as the loader or the linker will fill it in. */
struct wrapper_word {
    uint64_t value; /* comparable with fatbin.address */
    const char *addend;
};

/* False for a symbol that another file may supply. */
static bool relocated_value(const struct elf *elf, const struct elf_section *relocations,
                            const Elf64_Rela *relocation, uint64_t *value) {
    *value = (uint64_t)relocation->r_addend;
    if (elf->header.e_type != ET_REL)
        return ELF64_R_SYM(relocation->r_info) == 0;
    Elf64_Sym symbol;
    uint32_t section;
    if (!elf_symbol(elf, relocations->header.sh_link, ELF64_R_SYM(relocation->r_info), &symbol,
                    &section) ||
        section == 0 || section >= elf->section_count)
        return false;
    *value += elf->sections[section].header.sh_offset + symbol.st_value;
    return true;
}

/* With RELR, and in a program that is not position-independent, the word holds the address itself.
 * With RELA it may hold anything. */
static struct wrapper_word *read_words(struct arena *arena, const struct elf *elf,
                                       const struct elf_section *wrappers) {
    const size_t count = wrappers->contents.size / POINTER_BYTES;
    const bool is_object = elf->header.e_type == ET_REL;
    struct wrapper_word *words = NEW_ARRAY(arena, struct wrapper_word, count);
    for (size_t i = 0; i < count && !is_object; i++)
        bytes_copy(wrappers->contents, i * POINTER_BYTES, &words[i].value, POINTER_BYTES);
    for (uint32_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->header.sh_type != SHT_RELA ||
            (is_object ? &elf->sections[section->header.sh_info] != wrappers
                       : !(section->header.sh_flags & SHF_ALLOC)))
            continue;
        Elf64_Rela relocation;
        ELF_FOR_EACH(relocation, at, section) {
            const uint64_t index = (relocation.r_offset - wrappers->header.sh_addr) / POINTER_BYTES;
            if (index >= count)
                continue;
            words[index].addend = section->contents.data + at + offsetof(Elf64_Rela, r_addend);
            if (!relocated_value(elf, section, &relocation, &words[index].value))
                words[index].value = 0;
        }
    }
    return words;
}

static struct text key_of(const uint64_t *address) {
    return (struct text){(const char *)address, sizeof *address};
}

void wrappers_read(struct arena *arena, struct arena *scratch, struct binary *binary,
                   struct binary_member *member) {
    const struct elf_section *section = elf_section_named(&member->elf, ".nvFatBinSegment");
    if (!section)
        return;
    struct table fatbins = {0};
    for (uint32_t i = member->first_fatbin; i < binary->fatbins.count; i++)
        if (!binary->fatbins.items[i].is_text)
            *table_slot(scratch, &fatbins, key_of(&binary->fatbins.items[i].address)) = i;
    const struct wrapper_word *words = read_words(scratch, &member->elf, section);
    struct stored_wrapper stored;
    for (size_t at = 0; bytes_copy(section->contents, at, &stored, sizeof stored);
         at += POINTER_BYTES) {
        const size_t pointer = at + offsetof(struct stored_wrapper, fatbin);
        const struct wrapper_word *word = &words[pointer / POINTER_BYTES];
        const uint32_t index = table_get(&fatbins, key_of(&word->value));
        if (stored.magic != WRAPPER_MAGIC || index == NO_INDEX)
            continue;
        binary->fatbins.items[index].has_wrapper = true;
        binary->fatbins.items[index].is_link_output = stored.version == LINKED_VERSION;
        VECTOR_PUSH(arena, &member->wrappers,
                    (struct wrapper){section->contents.data + pointer, word->addend, index});
    }
}

bool binary_mentions(const struct binary *binary, const struct fatbin *fatbin, const char *name) {
    const struct elf *elf = &binary->members.items[fatbin->member].elf;
    /* A host that embeds text may keep its names with no NUL, where they cannot be told apart. */
    bool found = fatbin->is_text || (binary->kind != BINARY_FATBIN && elf->section_count == 0);
    for (uint32_t i = 0; i < elf->section_count && !found; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->header.sh_type != SHT_PROGBITS || section_is_for_fatbins(section) ||
            section_is_left_behind(section) ||
            (section->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC)
            continue;
        found = memmem(section->contents.data, section->contents.size, name, strlen(name) + 1);
        mapping_release(binary->mapping, section->contents);
    }
    return found;
}

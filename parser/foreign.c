/* Files that people give in place of PTX. */
#include "parser/state.h"

#include <string.h>

#define ELF_MACHINE_AT 18
#define ELF_MACHINE_CUDA 190
#define SNIFFED_BYTES 65536

struct kind {
    const char *mark, *what, *remedy;
};

static const char extract[] = "extract the PTX that it embeds with 'ptxfix extract FILE -o DIR'";
static const char lower[] = "compile it with 'llc -march=nvptx64 -mcpu=sm_75 FILE -o FILE.ptx'";
static const char compile[] = "compile it with 'nvcc -ptx FILE'";

static const struct kind cubin = {
    "", "a cubin (GPU machine code)",
    "a cubin holds no PTX; compile its source again with 'nvcc -ptx' in place of '-cubin'"};

/* By their first bytes. */
static const struct kind binaries[] = {
    {"\177ELF", "a host object, program or library", extract},
    {"\x50\xed\x55\xba", "a fatbin", extract},
    {"\xb1\x43\x62\x46", "a pointer to a fatbin", "give the object or program that it came from"},
    {"!<arch>\n", "a static library", extract},
    {"!<thin>\n", "a thin archive", "give the objects that it names"},
    {"MZ\x90", "a Windows program or library", "extract its PTX with 'cuobjdump -xptx all FILE'"},
    {"PK\3\4", "a wheel or another zip archive",
     "unpack it with 'python3 -m zipfile -e FILE DIR', and give the libraries in it"},
    {"BC\xc0\xde", "LLVM bitcode", lower},
    {"\xde\xc0\x17\x0b", "LLVM bitcode", lower},
    {"\x1f\x8b", "a gzip archive", "unpack it first"},
    {"\x28\xb5\x2f\xfd", "a zstd archive", "unpack it first"},
};

/* By something near their start, if that start is not PTX. */
static const struct kind texts[] = {
    {"Fatbin ptx code", "the listing that cuobjdump prints",
     "'cuobjdump -xptx all FILE' writes each module to a file of its own"},
    {"; ModuleID", "LLVM IR", lower},
    {"target triple", "LLVM IR", lower},
    {"target datalayout", "LLVM IR", lower},
    {"\ndefine ", "LLVM IR", lower},
    {"define ptx_", "LLVM IR", lower},
    {"define void @", "LLVM IR", lower},
    {"__global__", "CUDA source", compile},
    {"__device__", "CUDA source", compile},
    {"#include <", "CUDA or C++ source", compile},
};

static bool report_kind(struct job *job, const struct source *source, const struct kind *kind) {
    report_error(job, place_of_file(source), "not-ptx", "this is %s, not PTX", kind->what);
    report_note(job, NOWHERE, "%s", kind->remedy);
    return true;
}

bool foreign_binary(struct job *job, const struct source *source) {
    const struct text bytes = {source->text, source->size};
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        if (!text_starts_with(bytes, binaries[i].mark))
            continue;
        const bool is_cubin = i == 0 && bytes.size > ELF_MACHINE_AT &&
                              (uint8_t)bytes.data[ELF_MACHINE_AT] == ELF_MACHINE_CUDA;
        return report_kind(job, source, is_cubin ? &cubin : &binaries[i]);
    }
    return false;
}

/* Comments are skipped, and so are the lines of a preprocessor. */
bool foreign_text(struct job *job, const struct source *source) {
    const char first = source->text[source_skip_trivia(source, 0)];
    if (first == '.')
        return false;
    const size_t size = source->size < SNIFFED_BYTES ? source->size : SNIFFED_BYTES;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (memmem(source->text, size, texts[i].mark, strlen(texts[i].mark)))
            return report_kind(job, source, &texts[i]);
    if (source_skip_trivia(source, 0) < source->size || strpbrk(source->text, "#*"))
        return false;
    report_error(job, place_of_file(source), "not-ptx", "there is no PTX in this file");
    report_note(job, NOWHERE, "did the step that should have written it fail?");
    return true;
}

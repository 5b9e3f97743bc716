#include "base/limits.h"
#include "base/toolkit/toolkit.h"
#include "binary/package.h"

#include <inttypes.h>

/* libzip's zip_stat_t. We read only the size; `rest` leaves room for what follows it. */
struct zip_status {
    uint64_t valid;
    const char *name;
    uint64_t index, size, rest[8];
};

#define ZIP_FUNCTIONS                                                                              \
    "zip_source_buffer_create zip_source_free zip_open_from_source zip_discard zip_get_name "      \
    "zip_stat_index zip_fopen_index zip_fread zip_fclose"

struct zip {
    void *(*source_create)(const void *data, uint64_t size, int frees, void *error);
    void (*source_free)(void *source);
    void *(*open)(void *source, int flags, void *error);
    void (*discard)(void *archive);
    const char *(*name)(void *archive, uint64_t index, uint32_t flags);
    int (*status)(void *archive, uint64_t index, uint32_t flags, struct zip_status *status);
    void *(*open_member)(void *archive, uint64_t index, uint32_t flags);
    int64_t (*read)(void *member, void *buffer, uint64_t size);
    int (*close_member)(void *member);
    void *archive;
};

struct zip *zip_reader_open(struct job *job, struct arena *arena, const char *name,
                            struct text bytes) {
    enum { ZIP_RDONLY = 16 };
    const struct source file = {.name = name, .text = ""};
    struct zip *zip = NEW(arena, struct zip);
    /* Debian 12 calls it .4, and other systems .5. */
    if (!toolkit_load_library(arena, "libzip.so.5", ZIP_FUNCTIONS, zip) &&
        !toolkit_load_library(arena, "libzip.so.4", ZIP_FUNCTIONS, zip)) {
        report_unavailable(job, place_of_file(&file), "codec",
                           "this is a zip archive, and libzip cannot be loaded");
        report_note(job, NOWHERE,
                    "install libzip, or unpack it with 'python3 -m zipfile -e FILE DIR'");
        return NULL;
    }
    void *source = zip->source_create(bytes.data, bytes.size, 0, NULL);
    if (!source)
        arena_fail(arena);
    zip->archive = zip->open(source, ZIP_RDONLY, NULL);
    if (!zip->archive) {
        zip->source_free(source);
        report_error(job, place_of_file(&file), "binary",
                     "this zip archive is truncated or damaged");
        return NULL;
    }
    arena_defer(arena, zip->discard, zip->archive);
    return zip;
}

const char *zip_reader_name(const struct zip *zip, uint64_t index) {
    return zip->name(zip->archive, index, 0);
}

/* libzip compares the checksum once a read finds the end. */
struct text zip_reader_peek(const struct zip *zip, uint64_t index, char *buffer, size_t size) {
    void *member = zip->open_member(zip->archive, index, 0);
    if (!member)
        return (struct text){0};
    size_t done = 0;
    int64_t step = 0;
    while (done < size && (step = zip->read(member, buffer + done, size - done)) > 0)
        done += (size_t)step;
    const bool is_sound = zip->close_member(member) == 0 && step >= 0;
    return is_sound ? (struct text){buffer, done} : (struct text){0};
}

bool zip_reader_expand(struct job *job, const struct zip *zip, const struct package_file *file,
                       struct text *contents) {
    const struct place place = place_of_file(&file->source);
    struct zip_status status = {0};
    zip->status(zip->archive, file->member, 0, &status);
    if (status.size > LIMIT_INPUT_BYTES) {
        report_error(job, place, "limit",
                     "this member expands to %" PRIu64 " bytes, past the limit of %u MiB",
                     status.size, LIMIT_INPUT_BYTES >> 20);
        report_note(job, NOWHERE, "unpack the archive: a library on disk may have any size");
        return false;
    }
    char *bytes = arena_alloc_uninitialized(job->arena, status.size + 1, 1);
    bytes[status.size] = '\0';
    *contents = zip_reader_peek(zip, file->member, bytes, status.size + 1);
    if (!contents->data || contents->size != status.size)
        report_error(job, place, "binary", "this member is damaged or encrypted");
    return !job_failed(job);
}

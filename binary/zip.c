#include "binary/zip.h"

#include "base/limits.h"
#include "binary/codec.h"

#include <inttypes.h>

/* libzip's zip_stat_t. We read only the size; `rest` leaves room for what follows it. */
struct zip_status {
    uint64_t valid;
    const char *name;
    uint64_t index, size, rest[8];
};

/* In the order of `struct zip_functions`. */
static const char *const function_names[] = {"zip_source_buffer_create",
                                             "zip_source_free",
                                             "zip_open_from_source",
                                             "zip_discard",
                                             "zip_get_name",
                                             "zip_stat_index",
                                             "zip_fopen_index",
                                             "zip_fread",
                                             "zip_fclose",
                                             NULL};

struct zip {
    struct zip_functions {
        void *(*source_create)(const void *data, uint64_t size, int frees, void *error);
        void (*source_free)(void *source);
        void *(*open)(void *source, int flags, void *error);
        void (*discard)(void *archive);
        const char *(*name)(void *archive, uint64_t index, uint32_t flags);
        int (*status)(void *archive, uint64_t index, uint32_t flags, struct zip_status *status);
        void *(*open_member)(void *archive, uint64_t index, uint32_t flags);
        int64_t (*read)(void *member, void *buffer, uint64_t size);
        int (*close_member)(void *member);
    } call;
    void *archive;
};

struct zip *zip_reader_open(struct job *job, struct arena *arena, const char *name,
                            struct text bytes) {
    enum { ZIP_RDONLY = 16 };
    const struct source file = {.name = name, .text = ""};
    struct zip *zip = NEW(arena, struct zip);
    /* Debian 12 calls it .4, and other systems .5. */
    if (!codec_library_load(arena, "libzip.so.5", function_names, &zip->call) &&
        !codec_library_load(arena, "libzip.so.4", function_names, &zip->call)) {
        report_unavailable(job, place_of_file(&file), "codec",
                           "this is a zip archive, and libzip cannot be loaded");
        report_note(job, NOWHERE,
                    "install libzip, or unpack it with 'python3 -m zipfile -e FILE DIR'");
        return NULL;
    }
    void *source = zip->call.source_create(bytes.data, bytes.size, 0, NULL);
    if (!source)
        arena_fail(arena);
    zip->archive = zip->call.open(source, ZIP_RDONLY, NULL);
    if (!zip->archive) {
        zip->call.source_free(source);
        report_error(job, place_of_file(&file), "binary",
                     "this zip archive is truncated or damaged");
        return NULL;
    }
    arena_defer(arena, zip->call.discard, zip->archive);
    return zip;
}

const char *zip_reader_name(const struct zip *zip, uint64_t index) {
    return zip->call.name(zip->archive, index, 0);
}

/* The number of bytes read, or -1. libzip compares the checksum once a read finds the end. */
static int64_t read_member(const struct zip *zip, uint64_t index, char *buffer, uint64_t room) {
    void *member = zip->call.open_member(zip->archive, index, 0);
    if (!member)
        return -1;
    int64_t size = 0, step = 1;
    while (step > 0 && (uint64_t)size < room) {
        step = zip->call.read(member, buffer + size, room - (uint64_t)size);
        size += step;
    }
    return zip->call.close_member(member) != 0 || step < 0 ? -1 : size;
}

struct text zip_reader_peek(const struct zip *zip, uint64_t index, char *buffer, size_t size) {
    const int64_t read = read_member(zip, index, buffer, size);
    return (struct text){read < 0 ? NULL : buffer, read < 0 ? 0 : (size_t)read};
}

bool zip_reader_expand(struct job *job, const struct zip *zip, uint64_t index, struct place place,
                       struct text *contents) {
    struct zip_status status = {0};
    zip->call.status(zip->archive, index, 0, &status);
    if (status.size > LIMIT_INPUT_BYTES) {
        report_error(job, place, "limit",
                     "this member expands to %" PRIu64 " bytes, past the limit of %u MiB",
                     status.size, LIMIT_INPUT_BYTES >> 20);
        report_note(job, NOWHERE, "unpack the archive: a library on disk may have any size");
        return false;
    }
    char *bytes = arena_alloc_uninitialized(job->arena, status.size + 1, 1);
    if (read_member(zip, index, bytes, status.size + 1) != (int64_t)status.size) {
        report_error(job, place, "binary", "this member is damaged or encrypted");
        return false;
    }
    bytes[status.size] = '\0';
    *contents = (struct text){bytes, status.size};
    return true;
}

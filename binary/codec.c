#include "binary/codec.h"

#include "base/toolkit/toolkit.h"

/* For each enum codec_effort. */
static const int zstd_levels[] = {1, 6, 19}, lz4_levels[] = {3, 9, 12};

static const struct library {
    const char *name, *file, *package, *functions;
} libraries[] = {
    [CODEC_NONE] = {.name = "none"},
    [CODEC_LZ4] = {"lz4", "liblz4.so.1", "liblz4-1",
                   "LZ4_decompress_safe LZ4_compress_HC LZ4_compressBound"},
    [CODEC_ZSTD] = {"zstd", "libzstd.so.1", "libzstd1",
                    "ZSTD_decompress ZSTD_compress ZSTD_compressBound"},
};

struct codecs {
    bool is_loaded[COUNT_OF(libraries)];
    struct {
        int (*expand)(const char *from, char *to, int size, int room);
        int (*compress)(const char *from, char *to, int size, int room, int level);
        int (*bound)(int size);
    } lz4;
    struct {
        size_t (*expand)(void *to, size_t room, const void *from, size_t size);
        size_t (*compress)(void *to, size_t room, const void *from, size_t size, int level);
        size_t (*bound)(size_t size);
    } zstd;
};

const struct codecs *codecs_load(struct arena *arena) {
    struct codecs *codecs = NEW(arena, struct codecs);
    void *const functions[] = {[CODEC_LZ4] = &codecs->lz4, [CODEC_ZSTD] = &codecs->zstd};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        codecs->is_loaded[i] =
            i == CODEC_NONE ||
            toolkit_load_library(arena, libraries[i].file, libraries[i].functions, functions[i]);
    return codecs;
}

const char *codec_name(enum codec codec) {
    return libraries[codec].name;
}

/* For zstd, this is what nvcc's manual says under --compress-mode. */
uint32_t codec_release(enum codec codec) {
    return codec == CODEC_ZSTD ? 1204 : 0;
}

bool codec_require(struct job *job, const struct codecs *codecs, enum codec codec,
                   struct place place) {
    if (codecs->is_loaded[codec])
        return true;
    const struct library *library = &libraries[codec];
    report_unavailable(job, place, "codec", "this is compressed with %s, and %s cannot be loaded",
                       library->name, library->file);
    report_note(job, NOWHERE, "on Debian or Ubuntu, install the package %s", library->package);
    return false;
}

bool codec_expand(const struct codecs *codecs, enum codec codec, struct text packed, char *bytes,
                  size_t size) {
    if (codec == CODEC_LZ4)
        return codecs->lz4.expand(packed.data, bytes, (int)packed.size, (int)size) == (int)size;
    return codecs->zstd.expand(bytes, size, packed.data, packed.size) == size;
}

struct text codec_compress(struct arena *arena, const struct codecs *codecs, enum codec codec,
                           struct text bytes, enum codec_effort effort) {
    const bool is_lz4 = codec == CODEC_LZ4;
    const size_t room =
        is_lz4 ? (size_t)codecs->lz4.bound((int)bytes.size) : codecs->zstd.bound(bytes.size);
    char *packed = arena_alloc_uninitialized(arena, room, 1);
    const size_t size =
        is_lz4 ? (size_t)codecs->lz4.compress(bytes.data, packed, (int)bytes.size, (int)room,
                                              lz4_levels[effort])
               : codecs->zstd.compress(packed, room, bytes.data, bytes.size, zstd_levels[effort]);
    /* With that much room, only a lack of memory makes either fail. */
    if (size == 0 || size > room)
        arena_fail(arena);
    return (struct text){packed, size};
}

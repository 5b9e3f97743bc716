#include "base/decode.h"

#include "base/file.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

/* Known by the first four bytes: a byte order mark, or the zeros of ASCII characters. In `start`,
 * '?' is any byte and 'a' any but zero. The first row that matches counts. */
static const struct encoding {
    char start[5];
    const char *iconv_name, *description;
} encodings[] = {
    {"\xff\xfe\0\0", "UTF-32LE", "UTF-32 text"}, {"\0\0\xfe\xff", "UTF-32BE", "UTF-32 text"},
    {"\xff\xfe??", "UTF-16LE", "UTF-16 text"},   {"\xfe\xff??", "UTF-16BE", "UTF-16 text"},
    {"a\0a\0", "UTF-16LE", "UTF-16 text"},       {"\0a\0a", "UTF-16BE", "UTF-16 text"},
};

static bool starts_as(struct text bytes, const char *start) {
    for (size_t i = 0; i < 4 && start[i] != '?'; i++)
        if (i >= bytes.size || (start[i] == 'a' ? !bytes.data[i] : bytes.data[i] != start[i]))
            return false;
    return true;
}

static bool convert(struct job *job, struct arena *arena, const char *name,
                    const struct encoding *encoding, struct text *text) {
    /* Two bytes of UTF-16 become at most three of UTF-8. */
    size_t left = text->size, room = text->size / 2 * 3 + 2;
    char *in = (char *)text->data, *start = arena_alloc_uninitialized(arena, room + 1, 1);
    char *out = start;
    iconv_t converter = iconv_open("UTF-8", encoding->iconv_name);
    if ((intptr_t)converter == -1) {
        report_unavailable(job, NOWHERE, "file", "cannot decode '%s' from %s: %s", name,
                           encoding->iconv_name, strerror(errno));
        return false;
    }
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    if (left > 1) {
        report_error(job, NOWHERE, "bytes", "'%s' starts as %s, but is not valid at byte %zu", name,
                     encoding->description, text->size - left);
        return false;
    }
    /* `echo >> FILE` appends a single byte, whatever the encoding. */
    out = mempcpy(out, in, left);
    *out = '\0';
    *text = (struct text){start, (size_t)(out - start)};
    return true;
}

bool decode_bytes(struct job *job, struct arena *arena, const char *name, struct text bytes,
                  struct decoded *decoded) {
    const char *undone = NULL;
    for (size_t i = 0; i < COUNT_OF(encodings) && !undone; i++) {
        if (!starts_as(bytes, encodings[i].start))
            continue;
        if (!convert(job, arena, name, &encodings[i], &bytes))
            return false;
        undone = encodings[i].description;
    }
    while (text_starts_with(bytes, "\xef\xbb\xbf")) {
        bytes = (struct text){bytes.data + 3, bytes.size - 3};
        undone = undone ? undone : "a byte order mark";
    }
    *decoded = (struct decoded){bytes, undone};
    return true;
}

struct text decode_line_ends(struct arena *arena, struct text text) {
    char *out = arena_alloc_uninitialized(arena, text.size + 1, 1);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '\r')
            out[size++] = text.data[i];
        else if (i + 1 == text.size || text.data[i + 1] != '\n')
            out[size++] = '\n';
    }
    out[size] = '\0';
    return (struct text){out, size};
}

const struct source *decode_file(struct job *job, struct arena *arena, const char *path) {
    struct text bytes;
    struct decoded decoded;
    if (!file_read(job, arena, path, &bytes) || !decode_bytes(job, arena, path, bytes, &decoded))
        return NULL;
    if (strlen(decoded.text.data) < decoded.text.size) {
        report_usage(job, NOWHERE, "'%s' holds a NUL byte, so it is not a text file", path);
        return NULL;
    }
    return source_new(arena, text_copy(arena, text_of(path)),
                      decode_line_ends(arena, decoded.text));
}

/* Cleans the bytes that ptxas refuses, where that cannot change the program. */
#include "parser/bytes.h"

#include <string.h>

#define MOST_FAULTS 5 /* one of each kind */

struct cleaner {
    struct job *job;
    struct arena *arena;
    struct byte_fault *faults;
    uint32_t fault_count;
};

static void add_fault(struct cleaner *cleaner, size_t offset, const char *what) {
    for (uint32_t i = 0; i < cleaner->fault_count; i++)
        if (strcmp(cleaner->faults[i].what, what) == 0)
            return;
    cleaner->faults[cleaner->fault_count++] = (struct byte_fault){(uint32_t)offset, what};
}

static const struct source *new_source(struct arena *arena, const char *name, struct text text) {
    struct source *source = NEW(arena, struct source);
    *source = (struct source){.name = name, .text = text.data, .size = (uint32_t)text.size};
    return source;
}

/* No NUL, and nothing past ASCII. The fixed inner loop is one that compilers vectorize. */
static bool is_plain(struct text text) {
    enum { BLOCK = 128 };
    const int8_t *bytes = (const int8_t *)text.data;
    uint8_t odd = 0;
    size_t at = 0;
    for (; at + BLOCK <= text.size && !odd; at += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            odd |= (uint8_t)(bytes[at + i] <= 0);
    for (; at < text.size && !odd; at++)
        odd = bytes[at] <= 0;
    return !odd;
}

static void append_utf8(struct builder *out, uint32_t code_point) {
    const uint32_t more = code_point < 0x80      ? 0
                          : code_point < 0x800   ? 1
                          : code_point < 0x10000 ? 2
                                                 : 3;
    builder_repeat(out, (char)((more ? 0xff80U >> more : 0) | code_point >> 6 * more), 1);
    for (uint32_t i = more; i-- > 0;)
        builder_repeat(out, (char)(0x80 | (code_point >> 6 * i & 0x3f)), 1);
}

static struct text from_utf16(struct arena *arena, struct text text, bool big_endian) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    struct builder out = {.arena = arena};
    for (size_t at = 0; at + 1 < text.size; at += 2) {
        uint32_t unit = (uint32_t)bytes[at + !big_endian] << 8 | bytes[at + big_endian];
        if (unit >> 10 == 0xd800 >> 10 && at + 3 < text.size &&
            bytes[at + 2 + !big_endian] >> 2 == 0xdc >> 2) {
            at += 2;
            const uint32_t low = (bytes[at + !big_endian] & 3U) << 8 | bytes[at + big_endian];
            unit = 0x10000 + ((unit & 0x3ff) << 10 | low);
        }
        append_utf8(&out, unit >> 11 == 0xd800 >> 11 ? 0xfffd : unit);
    }
    /* Half a character is what a tool leaves that appends one byte, such as a line end. */
    builder_append(&out, (struct text){text.data + text.size - text.size % 2, text.size % 2});
    return builder_text(&out);
}

static struct text decode(struct cleaner *cleaner, struct text text) {
    const char *bytes = text.data;
    const bool unmarked = text.size >= 4 && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3] &&
                          !bytes[0] != !bytes[1];
    const bool big_endian = text_starts_with(text, "\xfe\xff") || (unmarked && !bytes[0]);
    const bool is_utf16 = big_endian || unmarked || text_starts_with(text, "\xff\xfe");
    if (is_utf16) {
        add_fault(cleaner, 0, "UTF-16 text");
        text = from_utf16(cleaner->arena, text, big_endian);
    }
    for (; text_starts_with(text, "\xef\xbb\xbf");
         text = (struct text){text.data + 3, text.size - 3})
        if (!is_utf16)
            add_fault(cleaner, 0, "a byte order mark");
    return text;
}

static const struct {
    uint32_t code_point;
    const char *name, *plain;
} lookalikes[] = {
    {0x00a0, "a no-break space", " "},
    {0x2009, "a thin space", " "},
    {0x202f, "a narrow no-break space", " "},
    {0x3000, "an ideographic space", " "},
    {0x200b, "a zero-width space", ""},
    {0xfeff, "a byte order mark", ""},
    {0x00ad, "a soft hyphen", ""},
    {0x2018, "a curly quote", "'"},
    {0x2019, "a curly quote", "'"},
    {0x201c, "a curly quote", "\""},
    {0x201d, "a curly quote", "\""},
    {0x2013, "an en dash", "-"},
    {0x2014, "an em dash", "-"},
    {0x2212, "a minus sign", "-"},
    {0xff0c, "a full-width comma", ","},
    {0xff1b, "a full-width semicolon", ";"},
};

static void report_character(struct job *job, const struct source *source, uint32_t at) {
    uint32_t code_point;
    const size_t size =
        text_decode_utf8((struct text){source->text + at, source->size - at}, &code_point);
    const struct place place = {source, {at, at + (size ? (uint32_t)size : 1)}};
    if (!size) {
        report_error(job, place, "bytes", "non-ASCII byte 0x%02X in code",
                     (unsigned char)source->text[at]);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        if (lookalikes[i].code_point != code_point)
            continue;
        report_error(job, place, "bytes", "non-ASCII character U+%04X (%s) in code", code_point,
                     lookalikes[i].name);
        if (*lookalikes[i].plain)
            report_note(job, NOWHERE, "type a plain '%s' in its place", lookalikes[i].plain);
        else
            report_note(job, NOWHERE, "delete it");
        return;
    }
    report_error(job, place, "bytes", "non-ASCII character U+%04X in code", code_point);
}

/* The end of the comment or string that starts at `at`, or `at` itself. */
static const char *end_of_prose(const char *at) {
    if (at[0] == '#' || (at[0] == '/' && at[1] == '/'))
        return strchrnul(at, '\n');
    if (at[0] == '"') {
        const char *quote = strchr(at + 1, '"');
        return quote ? quote + 1 : at;
    }
    if (at[0] != '/' || at[1] != '*')
        return at;
    const char *end = strstr(at + 2, "*/");
    return end ? end + 2 : strchr(at, '\0');
}

static size_t character_size(const char *at, const char *end) {
    uint32_t code_point;
    const size_t size = text_decode_utf8((struct text){at, (size_t)(end - at)}, &code_point);
    return size ? size : 1;
}

/* Replaces each non-ASCII character of comments and paths with '?', and reports any other. */
static struct text to_ascii(struct cleaner *cleaner, const struct source *source) {
    char *out = arena_alloc_uninitialized(cleaner->arena, source->size + 1, 1);
    size_t size = 0;
    const char *at = source->text, *end = at + source->size, *prose_end = at;
    const char *excuse = NULL; /* why non-ASCII may stand before prose_end */
    bool after_file = false;
    while (at < end) {
        if (at >= prose_end) {
            prose_end = end_of_prose(at);
            after_file = *at == '.' ? strncmp(at, ".file", 5) == 0 : after_file;
            excuse = prose_end == at            ? NULL
                     : *at == '/'               ? "non-ASCII characters in comments"
                     : *at == '#' || after_file ? "non-ASCII characters in file paths"
                                                : NULL;
        }
        if ((uint8_t)*at < 0x80) {
            out[size++] = *at++;
            continue;
        }
        if (excuse)
            add_fault(cleaner, size, excuse);
        else
            report_character(cleaner->job, source, (uint32_t)(at - source->text));
        out[size++] = '?';
        at += character_size(at, end);
    }
    out[size] = '\0';
    return (struct text){out, size};
}

static bool is_padding(char byte) {
    return byte == '\0' || strchr(" \t\r\n", byte);
}

/* The text up to a NUL that only NULs and white space follow, or NULL after any other. */
static const struct source *cut_nuls(struct cleaner *cleaner, const char *name, struct text text) {
    const size_t size = strlen(text.data);
    size_t rest = size;
    while (rest < text.size && is_padding(text.data[rest]))
        rest++;
    if (rest == text.size)
        return new_source(cleaner->arena, name, (struct text){text.data, size});
    const struct place place = {new_source(cleaner->arena, name, text),
                                {(uint32_t)size, (uint32_t)size + 1}};
    report_error(cleaner->job, place, "bytes", "a NUL byte inside the text");
    report_note(cleaner->job, NOWHERE,
                "the driver would ignore all that follows; is this a binary file, or two joined?");
    return NULL;
}

bool bytes_clean(struct job *job, struct arena *arena, const char *name, struct text bytes,
                 struct clean_text *clean) {
    *clean = (struct clean_text){.source = new_source(arena, name, bytes)};
    if (foreign_binary(job, clean->source))
        return false;
    if (is_plain(bytes))
        return !foreign_text(job, clean->source);

    struct cleaner cleaner = {job, arena, NEW_ARRAY(arena, struct byte_fault, MOST_FAULTS), 0};
    const struct text decoded = decode(&cleaner, bytes);
    const struct source *source = cut_nuls(&cleaner, name, decoded);
    if (!source || foreign_text(job, source))
        return false;
    const bool had_nuls = source->size < decoded.size;
    const uint32_t errors = job->errors;
    if (!is_plain((struct text){source->text, source->size}))
        source = new_source(arena, name, to_ascii(&cleaner, source));
    if (had_nuls)
        add_fault(&cleaner, source->size, "trailing NUL bytes");
    *clean = (struct clean_text){source, cleaner.faults, cleaner.fault_count};
    return job->errors == errors;
}

/* Cleans the bytes that ptxas refuses, where that cannot change the program. */
#include "parser/state.h"

#include "base/decode.h"
#include "base/file.h"
#include "base/limits.h"
#include "lexer/trivia.h"

#include <string.h>

#define MOST_FAULTS 6 /* one of each kind */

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

/* ptxas ends a comment only at LF, so with CR line ends the first comment hides the rest of the
 * file. Without a comment ptxas takes them, and they stay. */
static bool has_comment_ending_in_cr(struct text text) {
    const char *line_feed = memchr(text.data, '\n', text.size);
    if (line_feed && line_feed + strspn(line_feed, "\r\n") < text.data + text.size)
        return false;
    for (const char *at = text.data; *(at += strcspn(at, "/\"#"));) {
        const char *end = skip_opaque(at), *cr = memchr(at, '\r', (size_t)(end - at));
        if (cr && (at[0] == '#' || (at[0] == '/' && at[1] == '/')) && cr[strspn(cr, "\r\n")])
            return true;
        at = end;
    }
    return false;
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

/* Returns the size of the character that starts `text`. In a path its bytes become octal escapes,
 * as nvcc writes them. In a comment it becomes \u00E9, or \xE9 if it is not UTF-8. */
static size_t escape_character(struct builder *out, struct text text, bool is_in_comment) {
    uint32_t code_point;
    const size_t size = text_decode_utf8(text, &code_point);
    if (is_in_comment && size)
        builder_printf(out, code_point > 0xffff ? "\\U%08X" : "\\u%04X", code_point);
    else
        for (size_t i = 0; i == 0 || i < size; i++)
            builder_printf(out, is_in_comment ? "\\x%02X" : "\\%03o", (uint8_t)text.data[i]);
    return size ? size : 1;
}

/* Escapes each non-ASCII character of comments and paths, and reports any other. */
static struct text to_ascii(struct cleaner *cleaner, const struct source *source) {
    struct builder out = {.arena = cleaner->arena};
    const char *at = source->text, *end = at + source->size, *opaque_end = at, *copied = at;
    const char *allowed_as = NULL; /* the fault to note before opaque_end; NULL in code */
    bool after_file = false, is_in_comment = false;
    while (at < end) {
        if (at >= opaque_end) {
            opaque_end = skip_opaque(at);
            after_file = *at == '.' ? strncmp(at, ".file", 5) == 0 : after_file;
            is_in_comment = *at == '/';
            allowed_as = opaque_end == at + 1       ? NULL
                         : is_in_comment            ? "non-ASCII characters in comments"
                         : *at == '#' || after_file ? "non-ASCII characters in file paths"
                                                    : NULL;
        }
        if ((uint8_t)*at < 0x80) {
            at++;
            continue;
        }
        builder_append(&out, (struct text){copied, (size_t)(at - copied)});
        if (allowed_as)
            add_fault(cleaner, out.size, allowed_as);
        else
            report_character(cleaner->job, source, (uint32_t)(at - source->text));
        at += escape_character(&out, (struct text){at, (size_t)(end - at)}, is_in_comment);
        copied = at;
        if (out.size > LIMIT_INPUT_BYTES) {
            file_report_too_large(cleaner->job, source->name);
            break;
        }
    }
    builder_append(&out, (struct text){copied, (size_t)(at - copied)});
    return builder_text(&out);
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
        return source_new(cleaner->arena, name, (struct text){text.data, size});
    const struct place place = {source_new(cleaner->arena, name, text),
                                {(uint32_t)size, (uint32_t)size + 1}};
    report_error(cleaner->job, place, "bytes", "a NUL byte inside the text");
    report_note(cleaner->job, NOWHERE,
                "the driver would ignore all that follows; is this a binary file, or two joined?");
    return NULL;
}

struct prescan *bytes_clean(struct job *job, struct arena *arena, struct arena *work,
                            struct module *module) {
    const char *name = module->source->name;
    const struct text bytes = module->original;
    if (foreign_binary(job, module->source))
        return NULL;
    struct prescan *scan = prescan(job, work, module->source);
    if (scan->is_plain && !has_comment_ending_in_cr(bytes))
        return foreign_text(job, module->source) ? NULL : scan;

    struct cleaner cleaner = {job, arena, NEW_ARRAY(arena, struct byte_fault, MOST_FAULTS), 0};
    struct decoded decoded;
    if (!decode_bytes(job, arena, name, bytes, &decoded))
        return NULL;
    if (decoded.encoding)
        add_fault(&cleaner, 0, decoded.encoding);
    if (has_comment_ending_in_cr(decoded.text)) {
        add_fault(&cleaner, 0, "lines that end in CR alone");
        decoded.text = decode_line_ends(arena, decoded.text);
    }
    const struct source *source = cut_nuls(&cleaner, name, decoded.text);
    if (!source || foreign_text(job, source))
        return NULL;
    const bool had_nuls = source->size < decoded.text.size;
    const uint32_t errors = job->errors;
    if (!prescan(job, work, source)->is_plain)
        source = source_new(arena, name, to_ascii(&cleaner, source));
    if (had_nuls)
        add_fault(&cleaner, source->size, "trailing NUL bytes");
    module->source = source;
    module->byte_faults = cleaner.faults;
    module->byte_fault_count = cleaner.fault_count;
    return job->errors == errors ? prescan(job, work, source) : NULL;
}

/* Rust and Go put no NUL between strings, so only the syntax shows where a module ends:
 *
 *     ...out of range.version 8.4 .target sm_89 .entry k() { ret; }no such device...
 *
 * The lexer cannot be used here, as it needs a terminator. Where the syntax breaks down but PTX
 * evidently goes on, the module goes on too, and the parser reports the fault. */
#include "binary/elf.h"
#include "binary/fatbin.h"

#include <ctype.h>
#include <string.h>

static bool is_at(struct text data, size_t at, const char *prefix) {
    return text_starts_with(bytes_from(data, at), prefix);
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* The offset of the next `terminator` or NUL, or the size. */
static size_t skip_to(struct text data, size_t at, const char *terminator) {
    while (at < data.size && data.data[at] && !is_at(data, at, terminator))
        at++;
    return at;
}

/* Skips white space and comments. */
static size_t skip_blanks(struct text data, size_t at) {
    while (at < data.size) {
        if (is_space(data.data[at])) {
            at++;
        } else if (data.data[at] == '/' && is_at(data, at, "//")) {
            at = skip_to(data, at, "\n");
        } else if (data.data[at] == '/' && is_at(data, at, "/*")) {
            at = skip_to(data, at + 2, "*/");
            at += is_at(data, at, "*/") ? 2 : 0;
        } else {
            break;
        }
    }
    return at;
}

/* Takes the next directive, name or number, which is empty at anything else. */
static struct text take_word(struct text data, size_t *at) {
    const size_t start = *at = skip_blanks(data, *at);
    while (*at < data.size && data.data[*at] &&
           (isalnum((uint8_t)data.data[*at]) || strchr("._$", data.data[*at])))
        ++*at;
    return (struct text){data.data + start, *at - start};
}

static bool starts_declaration(struct text word) {
    static const char *const directives[] = {"visible", "extern",  "weak",   "common", "entry",
                                             "func",    "global",  "const",  "shared", "local",
                                             "tex",     "section", "pragma", "alias",  "reg"};
    const bool has_dot = text_split(&word, '.').size == 0;
    word = text_split(&word, '.');
    for (size_t i = 0; has_dot && i < COUNT_OF(directives); i++)
        if (text_is(word, directives[i]))
            return true;
    return false;
}

/* Whether what is there cannot be part of this module: binary data, or the next module. */
static bool is_boundary(struct text data, size_t at) {
    return at >= data.size || ((uint8_t)data.data[at] < ' ' && !is_space(data.data[at])) ||
           (data.data[at] == '.' && is_at(data, at, EMBEDDED_MAGIC));
}

/* Moves past the ';' or '}' that ends a declaration. False if the text breaks off before it. */
static bool skip_declaration(struct text data, size_t *place) {
    bool has_initializer = false, is_in_pragma = false; /* .entry k() .pragma "nounroll"; { } */
    for (size_t depth = 0, at; !is_boundary(data, at = skip_blanks(data, *place));) {
        const char byte = data.data[at];
        if (byte == '"' && !is_at(data, at = skip_to(data, at + 1, "\""), "\""))
            break;
        *place = at + 1;
        has_initializer |= byte == '=' && depth == 0;
        depth += byte == '{';
        depth -= byte == '}' && depth;
        is_in_pragma |= depth == 0 && byte == '.' && is_at(data, at, ".pragma");
        if (byte == ';' && is_in_pragma)
            is_in_pragma = false;
        else if (depth == 0 && (byte == ';' || (byte == '}' && !has_initializer)))
            return true;
    }
    return false;
}

/* `#line 3 "a.cu"` or `# 3 "a.cu"`, which a preprocessor leaves and ptxas accepts. */
static bool is_line_marker(struct text data, size_t at) {
    if (!is_at(data, at++, "#"))
        return false;
    struct text word = take_word(data, &at);
    if (text_is(word, "line"))
        word = take_word(data, &at);
    uint64_t line;
    return text_to_u64(word, &line) && is_at(data, skip_blanks(data, at), "\"");
}

/* Moves past the rest of `.file 1 "a.cu"`. nvcc ends a module with it, so where the last line end
 * was trimmed, another string follows on the same line. A comma brings a time and a size. */
static size_t skip_file(struct text data, size_t at) {
    data.size = skip_to(data, at, "\n");
    for (int quote = 0; quote < 2; quote++) {
        at = skip_to(data, at, "\"");
        at += at < data.size;
    }
    return is_at(data, skip_blanks(data, at), ",") ? data.size : at;
}

/* No declaration starts at `start`, so either another string does, or the module has a fault. It
 * has one if that line looks like PTX, as `ret;`, `}` or `.globl k` do, or if a later line starts a
 * declaration. Returns the end of the faulty text, or 0. */
static size_t skip_fault(struct text data, size_t start) {
    size_t at = start, last = start; /* `last` is the line's last byte before any comment */
    for (; !is_boundary(data, at) && !is_at(data, at, "\n") && !is_at(data, at, "//"); at++)
        last = is_space(data.data[at]) ? last : at;
    size_t after = start;
    const struct text word = take_word(data, &after);
    const bool is_directive = text_starts_with(word, ".") && word.size > 1 && after <= at &&
                              !is_boundary(data, at) && is_space(data.data[after]);
    if (at > start && (is_directive || data.data[last] == ';' || is_at(data, start, "}\n") ||
                       is_at(data, start, "}\r\n")))
        return at;
    for (bool starts_line = false; !is_boundary(data, at); at++) {
        if (starts_line && data.data[at] == '.' &&
            starts_declaration(take_word(data, &(size_t){at})))
            return at;
        starts_line = data.data[at] == '\n' || (starts_line && is_space(data.data[at]));
    }
    return 0;
}

/* Where the module ends, from a place after its .target. 0 if it has no whole declaration, as a
 * piece of a module that the host puts together. */
static size_t find_end(struct text data, size_t end) {
    bool has_declaration = false;
    for (;;) {
        size_t at = end;
        const struct text word = take_word(data, &at);
        if (text_is(word, ".address_size") ||
            (word.size == 0 && !has_declaration && is_at(data, at, ","))) {
            end = at + (word.size == 0); /* .target sm_80, debug */
            take_word(data, &end);
        } else if (text_is(word, ".file")) {
            end = skip_file(data, at);
        } else if (word.size == 0 && is_line_marker(data, at)) {
            end = skip_to(data, at, "\n");
        } else if (starts_declaration(word)) {
            end = at;
            if (!skip_declaration(data, &end))
                break;
            has_declaration = true;
        } else if ((at = skip_fault(data, at - word.size)) != 0) {
            end = at;
        } else {
            break;
        }
    }
    while (end < data.size && is_space(data.data[end]))
        end++;
    return has_declaration ? end : 0;
}

/* Takes in the comments above .version, so that lines have the numbers that they had in the file.
 */
static size_t find_start(struct text data, size_t start) {
    for (size_t at = start;; at--) {
        const bool is_first =
            at == 0 || (!isprint((uint8_t)data.data[at - 1]) && !is_space(data.data[at - 1]));
        if (!is_first && data.data[at - 1] != '\n')
            continue;
        if (skip_blanks((struct text){data.data, start}, at) < start) {
            /* A compiler's banner starts with a bare "//", which may follow another string. */
            const char *banner = memmem(data.data + at, start - at, "//\n", 3);
            return banner ? (size_t)(banner - data.data) : start;
        }
        start = at;
        if (is_first)
            return start;
    }
}

bool embedded_read(struct text data, size_t at, struct entry *entry) {
    size_t next = at + strlen(EMBEDDED_MAGIC);
    struct text number = take_word(data, &next);
    uint64_t major, minor;
    if (!text_to_u64(text_split(&number, '.'), &major) || !text_to_u64(number, &minor) ||
        !text_is(take_word(data, &next), ".target"))
        return false;
    const struct target target = target_named(take_word(data, &next));
    const size_t end = target.sm ? find_end(data, next) : 0;
    if (end == 0)
        return false;
    const size_t start = find_start(data, at);
    const struct text text = {data.data + start, end - start};
    const char *kernel = memmem(data.data + at, end - at, ".entry", strlen(".entry"));
    next = kernel ? (size_t)(kernel - data.data) + strlen(".entry") : at;
    *entry = (struct entry){.bytes = text,
                            .payload = text,
                            .size = text.size,
                            .kind = ENTRY_PTX,
                            .version = (uint32_t)(100 * major + minor),
                            .target = {.sm = target.sm, .suffix = target.suffix},
                            .is_text = true,
                            .identifier = kernel ? take_word(data, &next) : (struct text){0}};
    return true;
}

/* From .version to the last token. What lies around that may belong to other strings. */
static struct text core_of(struct text text) {
    const size_t start = skip_blanks(text, 0);
    while (text.size > start && is_space(text.data[text.size - 1]))
        text.size--;
    return (struct text){text.data + start, text.size - start};
}

/* Drops indentation, comments and blank lines from the top down, until the text fits the room. */
static struct text squeeze(struct arena *arena, struct text text, size_t room) {
    struct builder out = {.arena = arena};
    size_t at = 0;
    while (at < text.size && out.size + text.size - at > room) {
        size_t next = skip_blanks(text, at);
        if (next > at) {
            builder_puts(&out, memchr(text.data + at, '\n', next - at) ? "\n" : " ");
        } else {
            next = text.data[at] == '"' ? skip_to(text, at + 1, "\"") : at;
            next += next < text.size;
            builder_append(&out, (struct text){text.data + at, next - at});
        }
        at = next;
    }
    builder_append(&out, (struct text){text.data + at, text.size - at});
    return builder_text(&out);
}

struct entry embedded_write(struct job *job, struct arena *arena, const struct entry_draft *draft,
                            struct place place) {
    struct entry entry = *draft->like;
    const struct text room = core_of(entry.bytes);
    const struct text text = squeeze(job->arena, core_of(draft->contents), room.size);
    if (text.size > room.size) {
        report_error(job, place, "no-room",
                     "this PTX is plain text in the host's data, where it cannot grow, and even "
                     "without its comments and indentation it would need %zu more bytes",
                     text.size - room.size);
        embedded_note_remedy(job);
        return entry;
    }
    /* The padding goes after .version, as a linker lets other strings share the end of this one. */
    size_t head = strlen(EMBEDDED_MAGIC);
    take_word(text, &head);
    char *bytes = arena_copy(arena, entry.bytes.data, entry.bytes.size, 1);
    char *core = memset(bytes + (room.data - entry.bytes.data), ' ', room.size);
    memcpy(core, text.data, head);
    memcpy(core + room.size - (text.size - head), text.data + head, text.size - head);
    entry.bytes.data = entry.payload.data = bytes;
    entry.version = draft->version;
    entry.target = draft->target;
    return entry;
}

void embedded_note_remedy(struct job *job) {
    report_note(job, NOWHERE,
                "rewrite the .ptx file and build again ('ptxfix extract' writes it out), or let "
                "'ptxfix exec' patch the program as it runs");
}

/* What an entry defines, found without parsing it. */
#include "base/table.h"
#include "binary/cubin.h"
#include "binary/fatbin.h"
#include "lexer/trivia.h"

#include <string.h>

#define SPACE " \t\r\n"

/* Where a comment or a string that starts at `at` ends. */
static const char *past_quoted(const char *at, const char *end) {
    const char *closing = *at == '"' ? "\"" : at[1] == '/' ? "\n" : at[1] == '*' ? "*/" : NULL;
    if (!closing)
        return at + 1;
    const char *found = strstr(at + (*at == '"' ? 1 : 2), closing);
    return found ? found + strlen(closing) : end;
}

static const char *find_byte(const char *at, const char *end, char byte) {
    const char *found = memchr(at, byte, (size_t)(end - at));
    return found ? found : end;
}

/* Finds the end of ".entry". Few other words have a 'y', so this is much quicker than strstr. */
static const char *find_keyword_end(const char *start, const char *at, const char *end) {
    const size_t stem = strlen(".entr");
    for (; (at = find_byte(at, end, 'y')) < end; at++)
        if ((size_t)(at - start) >= stem && memcmp(at - stem, ".entr", stem) == 0 && at[1] &&
            strchr(SPACE "/", at[1]))
            return at + 1;
    return end;
}

static bool is_extern(const char *start, const char *keyword_end) {
    const char *at = keyword_end - strlen(".entry");
    while (at > start && strchr(SPACE, at[-1]))
        at--;
    const size_t size = strlen(".extern");
    return (size_t)(at - start) >= size && memcmp(at - size, ".extern", size) == 0;
}

static text_vector kernels_in_ptx(struct arena *arena, struct text ptx) {
    const struct source source = {.text = ptx.data, .size = (uint32_t)ptx.size};
    const char *at = ptx.data, *end = ptx.data + ptx.size;
    const char *keyword = at, *slash = find_byte(at, end, '/'), *quote = find_byte(at, end, '"');
    text_vector kernels = {0};
    struct table seen = {0};
    while (at < end) {
        keyword = keyword > at ? keyword : find_keyword_end(ptx.data, at, end);
        slash = slash >= at ? slash : find_byte(at, end, '/');
        quote = quote >= at ? quote : find_byte(at, end, '"');
        if (slash < keyword || quote < keyword) {
            at = past_quoted(slash < quote ? slash : quote, end);
            continue;
        }
        at = ptx.data + source_skip_trivia(&source, (uint32_t)(keyword - ptx.data));
        const struct text name = {at, strcspn(at, SPACE "({;/")};
        at += name.size;
        if (!name.size || is_extern(ptx.data, keyword) || table_get(&seen, name) != NO_INDEX)
            continue;
        *table_slot(arena, &seen, name) = 0;
        VECTOR_PUSH(arena, &kernels, name);
    }
    return kernels;
}

text_vector entry_kernels(struct arena *arena, struct text contents) {
    if (!text_starts_with(contents, ELFMAG))
        return kernels_in_ptx(arena, contents);
    struct cubin cubin;
    text_vector kernels = {0};
    cubin_read(arena, contents, &cubin);
    for (uint32_t i = 0; i < cubin.symbol_count; i++)
        if (cubin.symbols[i].is_kernel)
            VECTOR_PUSH(arena, &kernels, cubin.symbols[i].name);
    return kernels;
}

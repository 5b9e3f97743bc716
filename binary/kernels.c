/* What an entry defines, found without parsing it. */
#include "base/table.h"
#include "binary/cubin.h"
#include "binary/fatbin.h"
#include "lexer/trivia.h"

#include <string.h>

#define SPACE " \t\r\n"

/* Where a comment or a string that starts at `at` ends. */
static const char *past_quoted(const char *at) {
    const char *closing = *at == '"' ? "\"" : at[1] == '/' ? "\n" : at[1] == '*' ? "*/" : NULL;
    if (!closing)
        return at + 1;
    const char *found = strstr(at + (*at == '"' ? 1 : 2), closing);
    return found ? found + strlen(closing) : at + strlen(at);
}

static bool ends_with(const char *start, const char *end, const char *word) {
    while (end > start && strchr(SPACE, end[-1]))
        end--;
    const size_t size = strlen(word);
    return (size_t)(end - start) >= size && memcmp(end - size, word, size) == 0;
}

/* Few words but ".entry" have a 'y', so looking for that is much quicker than strstr. */
static text_vector kernels_in_ptx(struct arena *arena, struct text ptx) {
    const struct source source = {.text = ptx.data, .size = (uint32_t)ptx.size};
    text_vector kernels = {0};
    struct table seen = {0};
    for (const char *at = ptx.data; (at = strpbrk(at, "y/\"")) != NULL;) {
        const bool is_letter = *at == 'y';
        at = is_letter ? at + 1 : past_quoted(at);
        if (!is_letter || !ends_with(ptx.data, at, ".entry") || !strspn(at, SPACE "/") ||
            ends_with(ptx.data, at - strlen(".entry"), ".extern"))
            continue;
        at = ptx.data + source_skip_trivia(&source, (uint32_t)(at - ptx.data));
        const struct text name = {at, strcspn(at, SPACE "({;/")};
        at += name.size;
        uint32_t *index = table_slot(arena, &seen, name);
        if (name.size && *index == NO_INDEX)
            VECTOR_PUSH(arena, &kernels, name);
        *index = 0;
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

#include "commands/info/demangle.h"

#include "base/process.h"

#include <ctype.h>

/* A short name can stand for a text of any length, hence the limits on time and output. */
#define FILTER "ulimit -t 5; ulimit -f 131072; exec c++filt -n -i -r <\"$0\""

static bool looks_mangled(struct text name) {
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_' && name.data[i] != '$')
            return false;
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

/* One line for each line of `input`; empty after any failure, which is not the command's. */
static struct text filter(struct job *job, struct text input) {
    struct job silent = {.arena = job->arena};
    struct arena *arena = arena_child(job->arena);
    struct workdir *workdir = workdir_open(&silent, arena);
    const char *words[] = {"/bin/sh", "-c", FILTER, workdir ? workdir_path(workdir, "names") : ""};
    struct outcome outcome = {0};
    const bool succeeded =
        workdir && workdir_write(workdir, words[3], input) &&
        workdir_run(workdir, (command_line){words, COUNT_OF(words), COUNT_OF(words)}, &outcome) &&
        outcome.status == 0;
    arena_free(arena);
    return succeeded ? outcome.log : text_of("");
}

struct demangled demangle(struct job *job, text_vector names) {
    struct demangled demangled = {0};
    struct builder input = {.arena = job->arena};
    for (uint32_t i = 0; i < names.count; i++)
        if (looks_mangled(names.items[i]))
            builder_printf(&input, "%.*s\n", TEXT_ARGS(names.items[i]));
    struct text mangled = builder_text(&input);
    for (struct text plain = mangled.size ? filter(job, mangled) : mangled; plain.size;) {
        const struct text name = text_split(&mangled, '\n'), text = text_split(&plain, '\n');
        if (text_equal(name, text))
            continue;
        *table_slot(job->arena, &demangled.indices, name) = demangled.texts.count;
        VECTOR_PUSH(job->arena, &demangled.texts, text);
    }
    return demangled;
}

struct text demangled_name(const struct demangled *demangled, struct text name) {
    const uint32_t index = table_get(&demangled->indices, name);
    return index == NO_INDEX ? text_of("") : demangled->texts.items[index];
}

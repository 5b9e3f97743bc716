#include "binary/package.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct lister {
    struct job *job;
    struct arena *arena;
    struct package *package;
    struct table seen; /* by device and inode, as libfoo.so is often a link to libfoo.so.1 */
    const char *wheel;
    struct text bytes; /* of that wheel */
};

static bool has_suffix(const char *name, const char *suffix) {
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, suffix) == 0;
}

/* A file that cannot be read is listed too, so that it is reported and not passed over. */
static void consider(const struct lister *lister, struct text head, struct package_file file) {
    const bool is_32_bit = text_starts_with(head, ELFMAG "\1");
    const bool is_named =
        has_suffix(file.source.name, ".ptx") || has_suffix(file.source.name, ".cubin");
    if (is_32_bit || (head.data && !is_named && !binary_recognize(head)))
        return;
    file.source = (struct source){.name = string_copy(lister->arena, file.source.name), .text = ""};
    if (file.member == NO_INDEX)
        file.path = file.source.name;
    VECTOR_PUSH(lister->arena, &lister->package->files, file);
}

static void list_wheel(void *context) {
    const struct lister *lister = context;
    struct job *job = lister->job;
    const char *wheel = lister->wheel ? lister->wheel : lister->package->source.name, *name;
    struct arena *scratch = arena_child(job->arena);
    const struct zip *zip = zip_reader_open(job, scratch, wheel, lister->bytes);
    char head[sizeof(Elf64_Ehdr)];
    for (uint32_t i = 0; zip && (name = zip_reader_name(zip, i)); i++)
        consider(lister, zip_reader_peek(zip, i, head, sizeof head),
                 (struct package_file){
                     {.name = text_format(scratch, "%s/%s", wheel, name)}, lister->wheel, i});
    arena_free(scratch);
}

static void list_file(struct lister *lister, const char *path, const struct stat *status) {
    struct job *job = lister->job;
    const char *identity =
        text_format(job->arena, "%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    uint32_t *seen = table_slot(job->arena, &lister->seen, text_of(identity));
    if (*seen != NO_INDEX)
        return;
    *seen = 0;
    if (has_suffix(path, ".whl")) {
        struct arena *scratch = arena_child(job->arena);
        bool is_mapped;
        lister->wheel = string_copy(lister->arena, path);
        if (file_map(job, scratch, path, &lister->bytes, &is_mapped))
            file_guard(job, path, is_mapped ? lister->bytes : (struct text){0}, list_wheel, lister);
        arena_free(scratch);
        return;
    }
    char buffer[sizeof(Elf64_Ehdr)];
    struct text head = {0};
    FILE *file = fopen(path, "rbe");
    if (file) {
        head = (struct text){buffer, fread(buffer, 1, sizeof buffer, file)};
        fclose(file);
    }
    consider(lister, head, (struct package_file){{.name = path}, .member = NO_INDEX});
}

static void close_folder(void *folder) {
    closedir(folder);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const struct text *)a)->data, ((const struct text *)b)->data);
}

/* Follows links to files, but not to folders, which could lead anywhere. */
static void list_folder(struct lister *lister, const char *name) {
    struct job *job = lister->job;
    struct arena *scratch = arena_child(job->arena);
    DIR *folder = opendir(name);
    if (!folder) {
        report_unavailable(job, NOWHERE, "file", "cannot read '%s': %s", name, strerror(errno));
        return;
    }
    arena_defer(scratch, close_folder, folder);
    const char *slash = name[strlen(name) - 1] == '/' ? "" : "/";
    text_vector paths = {0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VECTOR_PUSH(scratch, &paths,
                        text_of(text_format(scratch, "%s%s%s", name, slash, entry->d_name)));
    if (paths.count)
        qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
    for (uint32_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i].data;
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            list_folder(lister, path);
        else if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            list_file(lister, path, &status);
    }
    arena_free(scratch);
}

const struct binary *package_list(struct job *job, struct arena *arena, const char *name,
                                  struct text bytes) {
    struct lister lister = {job, arena, NEW(arena, struct package), .bytes = bytes};
    *lister.package = (struct package){.source = {.name = name, .text = ""}, .bytes = bytes};
    if (bytes.size)
        list_wheel(&lister);
    else
        list_folder(&lister, name);
    struct binary *binary = NEW(arena, struct binary);
    *binary = (struct binary){.source = lister.package->source, .package = lister.package};
    return binary;
}

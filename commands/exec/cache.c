#include "commands/exec/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_LIMIT_MIB = 2048, OPEN_FOLDERS = 16 };

/* ---- The folder ---- */

static const char *user_folder(struct arena *arena) {
    static const char *const places[][2] = {
        {"PTXFIX_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/ptxfix"}, {"HOME", "/.cache/ptxfix"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *root = getenv(places[i][0]);
        if (root && *root)
            return text_format(arena, "%s%s", root, places[i][1]);
    }
    return NULL;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static void close_file(void *file) {
    close(*(int *)file);
}

/* Each run holds a shared lock on the cache, so that its compilers' files stay while it lasts. */
static bool lock_cache(struct arena *arena, const char *cache, int how) {
    int *folder = NEW(arena, int);
    *folder = open(cache, O_RDONLY | O_CLOEXEC);
    arena_defer(arena, close_file, folder);
    return flock(*folder, how) == 0;
}

/* NULL, or why the cache cannot be there. Whoever can write to it chooses the code that runs. */
static const char *prepare(struct arena *arena, const char *cache) {
    struct stat status;
    make_folders(text_format(arena, "%s/", cache));
    if (stat(cache, &status) != 0 || access(cache, W_OK) != 0)
        return strerror(errno);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return "other users can write to it";
    lock_cache(arena, cache, LOCK_SH);
    make_folders(text_format(arena, "%s/" CACHE_MODULES "/", cache));
    make_folders(text_format(arena, "%s/" CACHE_SOURCES "/", cache));
    return NULL;
}

const char *cache_open(struct job *job, struct arena *user, const char *fallback) {
    const char *cache = user_folder(job->arena);
    const char *fault = cache ? prepare(user, cache) : "HOME is not set";
    char *absolute = fault ? NULL : realpath(cache, NULL);
    if (absolute) {
        arena_defer(job->arena, free, absolute);
        return absolute;
    }
    report_remark(job, NOWHERE, "cache", "nothing was cached in '%s': %s",
                  cache ? cache : "~/.cache/ptxfix", fault ? fault : strerror(errno));
    report_note(job, NOWHERE, "set PTXFIX_CACHE_DIR to a folder of your own");
    cache = text_format(job->arena, "%s/cache", fallback);
    prepare(user, cache);
    return cache;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const char *folder) {
    nftw(folder, remove_file, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* ---- The size limit ---- */

struct cached_file {
    const char *path;
    uint64_t size;
    struct timespec used;
};

typedef VECTOR(struct cached_file) file_vector;

static void close_folder(void *folder) {
    closedir(folder);
}

/* Returns the size of all that it adds. */
static uint64_t list_files(struct arena *arena, const char *path, file_vector *files) {
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    struct arena *reading = arena_child(arena);
    arena_defer(reading, close_folder, folder);
    uint64_t total = 0;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        const char *inner = text_format(arena, "%s/%s", path, entry->d_name);
        struct stat status;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            lstat(inner, &status) != 0)
            continue;
        const struct cached_file file = {inner, (uint64_t)status.st_size, status.st_mtim};
        if (!S_ISDIR(status.st_mode))
            VECTOR_PUSH(arena, files, file);
        total += S_ISDIR(status.st_mode) ? list_files(arena, inner, files) : file.size;
    }
    arena_free(reading);
    return total;
}

static int compare_use(const void *left, const void *right) {
    const struct timespec a = ((const struct cached_file *)left)->used;
    const struct timespec b = ((const struct cached_file *)right)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec > b.tv_sec) - (a.tv_sec < b.tv_sec)
                                : (int)(a.tv_nsec - b.tv_nsec);
}

void cache_trim(struct job *job, const char *cache) {
    const char *setting = getenv("PTXFIX_CACHE_MIB");
    uint64_t limit;
    if (!setting || !text_to_u64(text_of(setting), &limit) || limit > UINT32_MAX)
        limit = DEFAULT_LIMIT_MIB;
    limit <<= 20;
    file_vector modules = {0}, others = {0};
    const char *compilers = text_format(job->arena, "%s/" CACHE_COMPILERS, cache);
    const uint64_t of_compilers = list_files(job->arena, compilers, &others);
    uint64_t total =
        of_compilers +
        list_files(job->arena, text_format(job->arena, "%s/" CACHE_MODULES, cache), &modules);
    /* A cubin in a compiler's cache is of no use without its source, so they go together. */
    if (total > limit && of_compilers > limit / 2 &&
        lock_cache(job->arena, cache, LOCK_EX | LOCK_NB)) {
        folder_remove(compilers);
        total -= of_compilers;
    }
    if (modules.count)
        qsort(modules.items, modules.count, sizeof *modules.items, compare_use);
    for (uint32_t i = 0; i < modules.count && total > limit; total -= modules.items[i++].size)
        unlink(modules.items[i].path);
}

/* ---- Entries. A file is two messages: the key with a checksum of the value, and the value. ----
 */

static uint64_t checksum_of(struct text bytes) {
    return checksum_add(0, bytes.data, bytes.size);
}

static const struct message *read_value(struct job *job, const struct cache_entry *entry) {
    struct message *head = message_read(entry->file);
    struct message *value = head ? message_read(entry->file) : NULL;
    const uint64_t checksum = value ? checksum_of(message_bytes(value)) : 0;
    const bool is_valid = value && text_equal(message_part(head, 0), entry->key) &&
                          text_equal(message_part(head, 1), BYTES_OF(checksum));
    free(head);
    arena_defer(job->arena, free, value);
    return is_valid ? value : NULL;
}

static void close_entry(void *resource) {
    const struct cache_entry *entry = resource;
    if (!entry->value && lseek(entry->file, 0, SEEK_END) == 0)
        unlink(entry->path);
    close(entry->file);
}

struct cache_entry *cache_find(struct job *job, const char *cache, const char *shelf,
                               struct text key, bool creates) {
    struct cache_entry *entry = NEW(job->arena, struct cache_entry);
    entry->key = key;
    entry->path = text_format(job->arena, "%s/%s/%016" PRIx64, cache, shelf, checksum_of(key));
    entry->file =
        open(entry->path, O_CLOEXEC | (creates ? O_RDWR | O_CREAT : O_RDONLY), S_IRUSR | S_IWUSR);
    if (entry->file < 0)
        return entry;
    arena_defer(job->arena, creates ? close_entry : close_file, entry);
    flock(entry->file, creates ? LOCK_EX : LOCK_SH);
    entry->value = read_value(job, entry);
    futimens(entry->file, NULL);
    return entry;
}

void cache_store(struct cache_entry *entry, const struct message *value) {
    const uint64_t checksum = checksum_of(message_bytes(value));
    struct message *head =
        message_new(MESSAGE_REPLY, (struct text[]){entry->key, BYTES_OF(checksum)}, 2);
    if (head && ftruncate(entry->file, 0) == 0 && lseek(entry->file, 0, SEEK_SET) == 0 &&
        message_write(entry->file, head))
        message_write(entry->file, value);
    free(head);
}

#include "commands/exec/cache.h"

#include "base/signals.h"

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
enum { LOCK_TRIES = 3000, LOCK_PAUSE_MICROSECONDS = 10000 };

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

void cache_remove_folder(void *folder) {
    nftw(folder, remove_file, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* ---- The size limit ---- */

struct cached_file {
    const char *path;
    uint64_t size;
    double used; /* in seconds */
};

/* The one under way, since nftw passes no context. */
static _Thread_local struct listing {
    struct arena *arena;
    VECTOR(struct cached_file) files;
    uint64_t size;
} listing;

static int list_file(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)walk;
    if (kind != FTW_F)
        return 0;
    const double used = (double)status->st_mtim.tv_sec + 1e-9 * (double)status->st_mtim.tv_nsec;
    VECTOR_PUSH(
        listing.arena, &listing.files,
        (struct cached_file){string_copy(listing.arena, path), (uint64_t)status->st_size, used});
    listing.size += (uint64_t)status->st_size;
    return 0;
}

static int compare_use(const void *left, const void *right) {
    const struct cached_file *a = left, *b = right;
    return (a->used > b->used) - (a->used < b->used);
}

void cache_trim(struct job *job, const char *cache) {
    const char *setting = getenv("PTXFIX_CACHE_MIB");
    uint64_t limit;
    if (!setting || !text_to_u64(text_of(setting), &limit) || limit > UINT32_MAX)
        limit = DEFAULT_LIMIT_MIB;
    limit <<= 20;
    char *compilers = text_format(job->arena, "%s/" CACHE_COMPILERS, cache);
    listing = (struct listing){.arena = job->arena};
    nftw(compilers, list_file, OPEN_FOLDERS, FTW_PHYS);
    const uint64_t of_compilers = listing.size;
    listing.files.count = 0;
    nftw(text_format(job->arena, "%s/" CACHE_MODULES, cache), list_file, OPEN_FOLDERS, FTW_PHYS);
    uint64_t total = listing.size;
    /* A cubin in a compiler's cache is of no use without its source, so they go together. */
    if (total > limit && of_compilers > limit / 2 &&
        lock_cache(job->arena, cache, LOCK_EX | LOCK_NB)) {
        cache_remove_folder(compilers);
        total -= of_compilers;
    }
    struct cached_file *modules = listing.files.items;
    if (!modules)
        return;
    qsort(modules, listing.files.count, sizeof *modules, compare_use);
    for (uint32_t i = 0; i < listing.files.count && total > limit; total -= modules[i++].size)
        unlink(modules[i].path);
}

/* ---- Entries. A file is two messages: the key with the value's checksum, and the value. ---- */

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

/* The run that has the lock may have been stopped, as by Ctrl-Z, or our own may end meanwhile. */
static bool lock_entry(const struct job *job, int file, int how) {
    for (int tries = 0; flock(file, how | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
        if (tries == LOCK_TRIES || signals_arrived(job->signals))
            return false;
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return true;
}

struct cache_entry *cache_find(struct job *job, const char *cache, const char *shelf,
                               struct text key, bool creates) {
    struct cache_entry *entry = NEW(job->arena, struct cache_entry);
    entry->key = key;
    entry->path = text_format(job->arena, "%s/%s/%016" PRIx64, cache, shelf, checksum_of(key));
    entry->file =
        open(entry->path, O_CLOEXEC | (creates ? O_RDWR | O_CREAT : O_RDONLY), S_IRUSR | S_IWUSR);
    if (!lock_entry(job, entry->file, creates ? LOCK_EX : LOCK_SH)) {
        close(entry->file);
        entry->file = -1;
    }
    if (entry->file < 0)
        return entry;
    arena_defer(job->arena, creates ? close_entry : close_file, entry);
    entry->value = read_value(job, entry);
    futimens(entry->file, NULL);
    return entry;
}

void cache_store(struct cache_entry *entry, const struct message *value) {
    const uint64_t checksum = checksum_of(message_bytes(value));
    struct message *head = message_new(MESSAGE_REPLY, PARTS(entry->key, BYTES_OF(checksum)));
    if (head && ftruncate(entry->file, 0) == 0 && lseek(entry->file, 0, SEEK_SET) == 0 &&
        message_write(entry->file, head))
        message_write(entry->file, value);
    free(head);
}

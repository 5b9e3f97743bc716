/* The cache of `ptxfix exec`, which any number of runs may use at once:
 *
 *     modules/HASH            a patched module
 *     compilers/sources/HASH  the PTX of a cubin
 *     compilers/NAME/         what a compiler such as Triton caches while it runs under `exec`
 *
 * An entry holds its whole key, so a hash that collides gives a miss and never other code. */
#ifndef COMMANDS_EXEC_CACHE_H
#define COMMANDS_EXEC_CACHE_H

#include "base/job.h"
#include "commands/exec/message.h"

#define CACHE_MODULES "modules"
#define CACHE_COMPILERS "compilers"
#define CACHE_SOURCES CACHE_COMPILERS "/sources"

/* The user's cache or, with a remark if that cannot be used, a new one in `fallback`. The run uses
 * it until `user` is freed. */
const char *cache_open(struct job *job, struct arena *user, const char *fallback);
/* Removes what was used longest ago, down to the size limit. */
void cache_trim(struct job *job, const char *cache);

struct cache_entry {
    int file; /* or -1 */
    const char *path;
    struct text key;
    const struct message *value; /* NULL for a miss */
};

/* If it `creates` the entry, other threads and processes wait for it until the job ends, or for 30
 * s, so that a module is compiled once. */
struct cache_entry *cache_find(struct job *job, const char *cache, const char *shelf,
                               struct text key, bool creates);
/* A failure to write only costs time later. */
void cache_store(struct cache_entry *entry, const struct message *value);

/* Removes a folder with all that it holds. */
void cache_remove_folder(void *folder);

#endif

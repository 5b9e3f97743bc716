#include "commands/run/geometry.h"

#include "base/options/options.h"
#include "isa/limits.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_TIMEOUT_SECONDS = 30 };

/* A double cannot overflow here, and is exact for every size near a limit. */
static double volume(const uint32_t size[3]) {
    return (double)size[0] * size[1] * size[2];
}

static const char *spelled(struct job *job, const uint32_t size[3]) {
    if (size[1] == 1 && size[2] == 1)
        return text_format(job->arena, "%" PRIu32, size[0]);
    return text_format(job->arena, "%" PRIu32 ",%" PRIu32 ",%" PRIu32, size[0], size[1], size[2]);
}

static bool read_size(struct job *job, enum option_id id, const uint32_t largest[3],
                      uint32_t size[3]) {
    const struct option *option = options_get(job->options, id);
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = option ? (uint32_t)option->numbers[axis] : 1;
        if (option && size[axis] > largest[axis]) {
            report_usage(job, NOWHERE, "--%s %s is too large: the limit in %c is %" PRIu32,
                         option_name(id), option->text, "xyz"[axis], largest[axis]);
            return false;
        }
    }
    return true;
}

static bool is_multiple(const uint32_t size[3], const uint32_t stated[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (stated[axis] != 0 && size[axis] % stated[axis] != 0)
            return false;
    return true;
}

static void read_cluster(struct job *job, struct launch *launch) {
    static const uint32_t largest[3] = {MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS, MAX_CLUSTER_BLOCKS};
    launch->is_cooperative = options_get(job->options, OPTION_COOPERATIVE) != NULL;
    if (options_get(job->options, OPTION_CLUSTER) &&
        read_size(job, OPTION_CLUSTER, largest, launch->cluster) &&
        volume(launch->cluster) > MAX_CLUSTER_BLOCKS)
        report_usage(job, NOWHERE, "--cluster %s is %.0f blocks, but the limit is %d",
                     spelled(job, launch->cluster), volume(launch->cluster), MAX_CLUSTER_BLOCKS);
}

bool geometry_read(struct job *job, struct launch *launch) {
    const struct option *shared = options_get(job->options, OPTION_SHARED_BYTES);
    const struct option *timeout = options_get(job->options, OPTION_TIMEOUT);
    launch->shared_bytes = shared ? (uint32_t)shared->numbers[0] : 0;
    launch->finds_races = options_get(job->options, OPTION_RACES) != NULL;
    launch->timeout = timeout ? timeout->real : (double)DEFAULT_TIMEOUT_SECONDS;
    if (launch->timeout <= 0)
        report_usage(job, NOWHERE, "--timeout takes a number of seconds above 0");
    if (read_size(job, OPTION_GRID, limits_grid_size, launch->grid) &&
        read_size(job, OPTION_BLOCK, limits_block_size, launch->block) &&
        volume(launch->block) > MAX_BLOCK_THREADS)
        report_usage(job, NOWHERE, "--block %s is %.0f threads, but the limit is %d",
                     spelled(job, launch->block), volume(launch->block), MAX_BLOCK_THREADS);
    read_cluster(job, launch);
    const struct option *stack = options_get(job->options, OPTION_STACK_BYTES);
    if (stack && stack->numbers[0] > MAX_STACK_BYTES)
        report_usage(job, NOWHERE, "--stack-bytes %s is too large: the limit is %" PRIu32,
                     stack->text, MAX_STACK_BYTES);
    return !job_failed(job);
}

static bool is_equal(const uint32_t size[3], const uint32_t stated[3]) {
    return memcmp(size, stated, 3 * sizeof *size) == 0;
}

static bool is_within(const uint32_t size[3], const uint32_t stated[3]) {
    return volume(size) <= volume(stated);
}

static const struct geometry_rule {
    const char *directive;
    enum option_id option;
    bool (*holds)(const uint32_t size[3], const uint32_t stated[3]);
    const char *demand;
} rules[] = {
    {".reqntid", OPTION_BLOCK, is_equal, "exactly"},
    {".maxntid", OPTION_BLOCK, is_within, "no more threads than"},
    {".reqnctapercluster", OPTION_GRID, is_multiple, "a multiple of"},
    {".reqnctapercluster", OPTION_CLUSTER, is_equal, "exactly"},
    {".maxclusterrank", OPTION_CLUSTER, is_within, "no more blocks than"},
};

static void read_stated(const struct directive *directive, uint32_t size[3]) {
    for (uint32_t axis = 0; axis < 3; axis++)
        size[axis] = directive_size(directive, axis);
}

bool geometry_default_block(struct job *job, struct launch *launch, const struct function *kernel) {
    const struct directive *required = function_directive(kernel, ".reqntid");
    if (!required || options_get(job->options, OPTION_BLOCK))
        return true;
    read_stated(required, launch->block);
    if (volume(launch->block) >= 1 && volume(launch->block) <= MAX_BLOCK_THREADS)
        return true;
    report_error(job, place_in(kernel->body.module, required->span), "limit",
                 "a block has from 1 to %d threads", MAX_BLOCK_THREADS);
    return false;
}

static bool clusters_suit(struct job *job, const struct launch *launch,
                          const struct function *kernel) {
    const struct directive *explicit = function_directive(kernel, ".explicitcluster");
    if (function_directive(kernel, ".reqnctapercluster"))
        return true;
    if (explicit && !launch->cluster[0])
        report_usage(job, place_in(kernel->body.module, explicit->span),
                     "'%s' must be launched in clusters: give their size with --cluster",
                     launch->kernel);
    else if (!is_multiple(launch->grid, launch->cluster))
        report_usage(job, NOWHERE, "--grid %s is not a multiple of --cluster %s",
                     spelled(job, launch->grid), spelled(job, launch->cluster));
    return !job_failed(job);
}

bool geometry_suits(struct job *job, const struct launch *launch, const struct function *kernel) {
    for (const struct geometry_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        const struct directive *directive = function_directive(kernel, rule->directive);
        /* Under .blocksareclusters the grid counts clusters. */
        if (!directive ||
            (rule->option == OPTION_GRID && function_directive(kernel, ".blocksareclusters")))
            continue;
        uint32_t stated[3];
        read_stated(directive, stated);
        const uint32_t *size = rule->option == OPTION_GRID    ? launch->grid
                               : rule->option == OPTION_BLOCK ? launch->block
                                                              : launch->cluster;
        if (size[0] == 0 || rule->holds(size, stated))
            continue;
        report_usage(job, place_in(kernel->body.module, directive->span),
                     "--%s is %s, but the %s of '%s' asks for %s %s", option_name(rule->option),
                     spelled(job, size), rule->directive, launch->kernel, rule->demand,
                     spelled(job, stated));
        return false;
    }
    return clusters_suit(job, launch, kernel);
}

/* What `exec --record` does outside the program: it makes the file, and says what is in it. */
#include "commands/replay/record.h"
#include "base/file.h"
#include "binary/codec.h"
#include "commands/exec/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const enum option_id tuning_options[] = {OPTION_RECORD_LAUNCHES, OPTION_RECORD_LIMIT,
                                                OPTION_RECORD_REACH};

/* So that the same command can be tried again. */
static void remove_if_empty(void *path) {
    struct stat file;
    if (path && stat(path, &file) == 0 && file.st_size == RECORD_HEADER_BYTES && unlink(path) == 0)
        rmdir(dirname(path));
    free(path);
}

static void create(struct exec_run *run, const char *folder) {
    struct job *job = run->job;
    const struct {
        char magic[RECORD_MAGIC_BYTES];
        uint64_t version;
    } header = {RECORD_MAGIC, RECORD_VERSION};
    const char *path = text_format(job->arena, "%s/" RECORD_FILE, folder);
    const int file = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST
                         ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)
                         : -1;
    char *absolute = NULL;
    if (file >= 0 && write(file, &header, sizeof header) == sizeof header)
        run->record = absolute = realpath(path, NULL);
    const int error = errno;
    close(file);
    arena_defer(job->arena, remove_if_empty, absolute);
    if (!absolute && error == EEXIST)
        report_usage(job, NOWHERE, "'%s' has a record already; remove it, or name another folder",
                     folder);
    else if (!absolute)
        report_unavailable(job, NOWHERE, "file", "cannot make '%s': %s", path, strerror(error));
}

bool exec_start_record(struct exec_run *run) {
    struct job *job = run->job;
    const struct option *folder = options_get(job->options, OPTION_RECORD);
    for (size_t i = 0; i < COUNT_OF(tuning_options); i++) {
        const struct option *option = options_get(job->options, tuning_options[i]);
        if (option && (!folder || option->numbers[0] == 0))
            report_usage(job, NOWHERE, "--%s needs --record DIR, and a number above 0",
                         option_name(tuning_options[i]));
    }
    if (!folder || job_failed(job))
        return !job_failed(job);
    const struct option_list globs = options_all(job->options, OPTION_ONLY);
    struct builder lines = {.arena = job->arena};
    for (uint32_t i = 0; i < globs.count; i++)
        builder_printf(&lines, "%s\n", globs.items[i].text);
    run->recorded_kernels = builder_text(&lines).data;
    run->options = job->options = options_copy(job, job->options, OPTION_ONLY);
    if (options_ask_for_passes(job->options) || exec_patches_all(job))
        report_usage(job, NOWHERE,
                     "--record keeps the program as it is; give the passes to 'ptxfix replay'");
    else if (codec_require(job, codecs_load(job->arena), CODEC_ZSTD, NOWHERE))
        create(run, folder->text);
    return !job_failed(job);
}

void exec_finish_record(const struct exec_run *run) {
    struct job *job = run->job;
    const char *folder = options_get(job->options, OPTION_RECORD)->text;
    struct text bytes;
    bool is_mapped;
    const struct record *record =
        file_map(job, job->arena, run->record, &bytes, &is_mapped) && record_recognize(bytes)
            ? record_read(job, job->arena, folder, bytes)
            : NULL;
    const uint32_t count = record ? record->launches.count : 0;
    if (count)
        report_remark(job, NOWHERE, "record", "recorded %" PRIu32 " launch%s in '%s' (%.1f MiB)",
                      count, count == 1 ? "" : "es", folder, (double)bytes.size / (1 << 20));
    else
        report_error(job, NOWHERE, "record", "no launch was recorded%s",
                     *run->recorded_kernels ? " of a kernel that --only matches" : "");
}

/* `extract`: each PTX module to a file of its own, as it is stored. */
#include "base/batch.h"
#include "base/file.h"
#include "commands/binary/commands.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct extraction {
    const struct binary *binary;
    const char *prefix; /* "out/libfoo" */
};

static void extract_module(struct job *job, struct arena *results, void *context, uint32_t index) {
    (void)results;
    const struct extraction *extraction = context;
    const struct binary *binary = extraction->binary;
    const struct item *item = &binary->items.items[binary->modules.items[index]];
    struct text text;
    if (!item_expand(job, job->arena, binary, item, &text))
        return;
    const char *path =
        text_format(job->arena, "%s.%s", extraction->prefix, item_name(job->arena, item));
    struct stat status;
    struct text existing;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        file_write(job, path, &text, 1);
    } else if (file_read(job, job->arena, path, &existing) && !text_equal(existing, text)) {
        report_error(job, item_place(job->arena, binary, item), "file",
                     "'%s' exists and differs from this module, so it is not overwritten", path);
        report_note(job, NOWHERE, "remove it, or extract into another folder");
    }
}

/* As `mkdir -p`. */
static bool make_folder(struct job *job, const char *folder) {
    char *path = text_format(job->arena, "%s/", folder);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST) {
            report_unavailable(job, NOWHERE, "file", "cannot make the folder '%s': %s", path,
                               strerror(errno));
            return false;
        }
        *slash = '/';
    }
    return true;
}

void binary_extract(struct job *job, const struct binary *binary, const char *folder) {
    const char *name = basename(binary->source.name);
    const struct text stem = {name, strcspn(name, ".<")}; /* "libfoo" of "lib/libfoo.so.1" */
    struct extraction extraction = {binary,
                                    text_format(job->arena, "%s/%.*s", folder,
                                                TEXT_ARGS(stem.size ? stem : text_of("module")))};
    if (binary_has_ptx(job, binary, PTXFIX_ERROR) && make_folder(job, folder))
        batch_run(job,
                  (struct batch){"extracting", binary->modules.count, extract_module, &extraction,
                                 .stops_at_error = true, .uses_temporary_files = true});
}

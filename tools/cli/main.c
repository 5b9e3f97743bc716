/* The ptxfix command: parse the arguments, then give each file to the chosen command. */
#include "cli.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

const struct command *const commands[] = {
    &rewrite_command, &check_command, &info_command,   &assemble_command,
    &bind_command,    &run_command,   &grep_command,   &diff_command,
    &extract_command, &exec_command,  &replay_command, NULL,
};

/* The library tells how to get PTX from a cubin, which is of no use to 'bind'. */
static ptxfix_status explain_foreign_file(struct invocation *invocation, const char *path,
                                          ptxfix_status status) {
    const ptxfix_diagnostic *first = ptxfix_report_get(invocation->report, 0);
    if (!first || strcmp(first->code, "not-ptx") != 0)
        return status;
    fail(status, "'%s' is not a template", path);
    note("'ptxfix assemble' makes one only if an address is late: --address NAME=late");
    ptxfix_report_free(invocation->report);
    invocation->report = ptxfix_report_new();
    return invocation->report ? status : out_of_memory();
}

static ptxfix_status process_file(struct invocation *invocation, const char *path) {
    const struct command *command = invocation->command;
    ptxfix_module *module = NULL;
    ptxfix_status status = ptxfix_open_file(path, invocation->options, &module, invocation->report);
    if (status != PTXFIX_OK)
        return command->bit == BIND ? explain_foreign_file(invocation, path, status) : status;
    status = command->process ? command->process(invocation, path, module)
                              : write_result(invocation, module);
    ptxfix_close(module);
    if (status == PTXFIX_OK)
        touch_output(invocation);
    return status;
}

/* One file's failure does not stop the next; the worst status stands. */
static ptxfix_status process_files(struct invocation *invocation) {
    bool one_document = invocation->json && invocation->command->bit == CHECK;
    ptxfix_status status = PTXFIX_OK;
    for (size_t i = 0; i < invocation->file_count && status != PTXFIX_NO_MEMORY; i++) {
        status = worse(status, process_file(invocation, invocation->files[i]));
        if (!one_document)
            status = worse(status, flush_report(invocation, false));
    }
    return one_document && invocation->report ? worse(status, flush_report(invocation, true))
                                              : status;
}

static ptxfix_status execute(struct invocation *invocation) {
    if (invocation->version) {
        printf("ptxfix %s\n", ptxfix_version());
    } else if (invocation->help) {
        print_help(stdout, invocation->command);
    } else if (invocation->command) {
        show_progress(invocation);
        return invocation->command->execute ? invocation->command->execute(invocation)
                                            : process_files(invocation);
    } else {
        print_help(stderr, NULL);
        return PTXFIX_USAGE;
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(PTXFIX_UNAVAILABLE, "cannot write to standard output: %s", strerror(errno));
    return PTXFIX_OK;
}

/* Page faults would take a fifth of a short command's time, and one huge page costs a tenth of what
 * its small ones do. So all threads allocate from one heap, which starts with 64 MiB of huge pages.
 * Only those that are touched take memory. A library could not decide this for its program. */
static void put_heap_on_huge_pages(void) {
#ifdef __GLIBC__
    enum { HUGE_PAGE = 2 << 20, HEAP_BYTES = 64 << 20, SMALL_START = 256 << 10 };
    mallopt(M_ARENA_MAX, 1);
    /* Under `ulimit -v` or `-d`, even pages that are never touched count. */
    struct rlimit space, data;
    if (getrlimit(RLIMIT_AS, &space) != 0 || getrlimit(RLIMIT_DATA, &data) != 0 ||
        space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY)
        return;
    mallopt(M_TOP_PAD, HEAP_BYTES);
    /* The heap starts a little below a huge page, so that a small input needs none. */
    char *start = sbrk(0);
    start += -(uintptr_t)(start + SMALL_START) % HUGE_PAGE;
    if (brk(start) != 0)
        return;
    void *volatile first = malloc(1); /* makes the heap */
    free(first);
    madvise(start, HEAP_BYTES, MADV_HUGEPAGE);
#endif
}

int main(int count, char **arguments) {
    put_heap_on_huge_pages();
    /* A file size limit then fails like a full disk, and the temporary file is removed. */
    signal(SIGXFSZ, SIG_IGN);

    struct invocation invocation = {.options = ptxfix_options_new(), .report = ptxfix_report_new()};
    struct words words = {.arguments = arguments + (count > 0), .report = invocation.report};
    ptxfix_status status = invocation.options && invocation.report
                               ? parse_arguments(&words, &invocation)
                               : out_of_memory();
    if (status == PTXFIX_OK)
        status = execute(&invocation);
    if (invocation.report)
        status = worse(status, flush_report(&invocation, false));

    free(invocation.files);
    named_files_free(&invocation);
    ptxfix_report_free(invocation.report);
    ptxfix_options_free(invocation.options);
    words_free(&words);
    return (int)(status == PTXFIX_NO_MEMORY ? PTXFIX_UNAVAILABLE : status);
}

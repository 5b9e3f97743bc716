/* What the fuzz targets share. Each is linked with libFuzzer, or with replay.c. */
#ifndef TESTS_FUZZ_TARGET_H
#define TESTS_FUZZ_TARGET_H

#include "commands/handle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* One input's trial. Its arena holds every result, module and option below. */
struct session {
    struct arena *arena;
    uint64_t random;    /* seeded by the input, so that a replay makes the same choices */
    const char *given;  /* the options of the latest session_options, for a failure's message */
    const char *latest; /* the diagnostics of the latest call */
};

/* Each target defines this. */
void fuzz(struct session *session, struct text input);

#define REQUIRE(session, condition) ((condition) ? (void)0 : session_fail(session, #condition))
_Noreturn void session_fail(const struct session *session, const char *condition);

uint32_t session_choose(struct session *session, uint32_t count);
/* Lines of NAME or NAME=VALUE. Those that are refused are left out. */
const ptxfix_options *session_options(struct session *session, const char *lines);

/* These also require that a failure is explained, in text that is safe for a terminal. */
void session_work(struct session *session, const ptxfix_options *options,
                  void (*work)(struct job *job, void *context), void *context);
/* NULL if it is refused. */
const ptxfix_module *session_open(struct session *session, struct text bytes);
typedef ptxfix_status command(const ptxfix_module *, const ptxfix_options *, ptxfix_buffer *,
                              ptxfix_report *);
/* The result's `data` is NULL after a failure. */
struct text session_call(struct session *session, command *call, const ptxfix_module *module,
                         const char *options);

bool is_printable(struct text text);

#endif

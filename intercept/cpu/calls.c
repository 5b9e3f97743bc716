/* What all calls share: the lock, and the way from our diagnostics to CUDA's errors. */
#include "intercept/cpu/driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WAITS_IN_VAIN                                                                              \
    "on the CPU device, work cannot wait for what the host does after submitting it"

struct device *driver_device;
double driver_timeout;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local uint32_t depth;
static _Thread_local bool is_in_callback;

void driver_enter(void) {
    if (depth++ == 0)
        pthread_mutex_lock(&lock);
}

CUresult driver_require(enum need need) {
    REQUIRE(driver_device, NOT_INITIALIZED);
    if (need == NEEDS_INIT)
        return CUDA_SUCCESS;
    CUcontext context = NULL;
    REQUIRE(!is_in_callback, NOT_PERMITTED);
    TRY(context_resolve(&context));
    TRY(need >= NEEDS_DEVICE ? launch_fault(context) : CUDA_SUCCESS);
    return need == NEEDS_NO_CAPTURE ? capture_check_unsafe_call() : CUDA_SUCCESS;
}

CUresult driver_leave(CUresult result) {
    if (depth == 1 && !is_in_callback)
        user_objects_finish();
    if (--depth == 0)
        pthread_mutex_unlock(&lock);
    return result;
}

/* A callback runs inside the call that submits it, so it waits in vain for what its thread does
 * next. Unlike a kernel, it cannot be stopped without the process. */
static void *watch_callback(void *running) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec +=
        driver_timeout > 0 && driver_timeout < INT32_MAX ? (time_t)driver_timeout + 1 : INT32_MAX;
    if (pthread_mutex_timedlock(running, &deadline) == 0) {
        pthread_mutex_unlock(running);
        return NULL;
    }
    channel_fail("a callback, or a stream's wait on memory, timed out after %g s [timeout]\nnote: "
                 "if it only needs longer, raise --timeout\nnote: " WAITS_IN_VAIN,
                 driver_timeout);
    _exit(EXIT_FAILURE);
}

void driver_call_back(CUhostFn function, void *argument) {
    const uint32_t outer_depth = depth;
    launch_flush_output();
    depth = 0;
    is_in_callback = true;
    pthread_mutex_unlock(&lock);
    pthread_t watcher;
    pthread_mutex_t running = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&running);
    const bool is_watched = pthread_create(&watcher, NULL, watch_callback, &running) == 0;
    function(argument);
    pthread_mutex_unlock(&running);
    if (is_watched)
        pthread_join(watcher, NULL);
    pthread_mutex_lock(&lock);
    is_in_callback = false;
    depth = outer_depth;
}

/* As on a GPU, a process that is forked after cuInit cannot use CUDA. */
static bool is_forked;

static void forget_device(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    driver_device = NULL;
    is_forked = true;
}

CUresult cuInit(unsigned flags) {
    VALID(flags == 0);
    REQUIRE(!is_forked, NOT_INITIALIZED);
    driver_enter();
    if (driver_device)
        return driver_leave(CUDA_SUCCESS);
    if (channel_setting("timeout"))
        text_to_double(channel_setting("timeout"), &driver_timeout);
    pthread_atfork(NULL, NULL, forget_device);
    return driver_leave(driver_job(gpu_pose, NULL, CUDA_ERROR_NO_DEVICE, NULL));
}

static CUresult error_for_code(const char *code, CUresult otherwise) {
    static const struct {
        const char *code;
        CUresult error;
    } ERRORS[] = {
        {"address-space", CUDA_ERROR_ILLEGAL_ADDRESS},
        {"assertion", CUDA_ERROR_ASSERT},
        {"bad-call", CUDA_ERROR_INVALID_PC},
        {"barrier", CUDA_ERROR_ILLEGAL_INSTRUCTION},
        {"binary", CUDA_ERROR_INVALID_IMAGE},
        {"deadlock", CUDA_ERROR_LAUNCH_TIMEOUT},
        {"member-mask", CUDA_ERROR_ILLEGAL_INSTRUCTION},
        {"misaligned", CUDA_ERROR_MISALIGNED_ADDRESS},
        {"no-ptx", CUDA_ERROR_NO_BINARY_FOR_GPU},
        {"operand", CUDA_ERROR_ILLEGAL_INSTRUCTION},
        {"out-of-bounds", CUDA_ERROR_ILLEGAL_ADDRESS},
        {"read-only", CUDA_ERROR_ILLEGAL_ADDRESS},
        {"stack-overflow", CUDA_ERROR_ILLEGAL_ADDRESS},
        {"timeout", CUDA_ERROR_LAUNCH_TIMEOUT},
        {"unsupported", CUDA_ERROR_NOT_SUPPORTED},
        {"use-after-free", CUDA_ERROR_ILLEGAL_ADDRESS},
    };
    for (size_t i = 0; code && i < COUNT_OF(ERRORS); i++)
        if (strcmp(code, ERRORS[i].code) == 0)
            return ERRORS[i].error;
    return otherwise;
}

/* A correct program may provoke these errors and handle them, so they do not fail the run. */
static bool is_left_to_program(CUresult error, bool is_load) {
    return error == CUDA_SUCCESS || error == CUDA_ERROR_ASSERT ||
           (is_load && (error == CUDA_ERROR_INVALID_PTX || error == CUDA_ERROR_INVALID_IMAGE));
}

CUresult driver_job(void (*work)(struct job *job, void *context), void *context, CUresult otherwise,
                    const struct error_log *log) {
    const char *jobs = channel_setting("jobs");
    const struct job_settings settings = {.threads = jobs ? (uint32_t)strtoul(jobs, NULL, 0) : 0,
                                          .warnings_fail = channel_setting("werror") != NULL};
    ptxfix_report *report = ptxfix_report_new();
    REQUIRE(report, OUT_OF_MEMORY);
    CUresult result = job_run(settings, report, work, context) ? otherwise : CUDA_SUCCESS;
    const ptxfix_diagnostic *first = ptxfix_report_get(report, 0), *error = first;
    for (size_t i = 1; error && error->severity != PTXFIX_ERROR; i++)
        error = ptxfix_report_get(report, i);
    if (error)
        result = error_for_code(error->code, otherwise);
    ptxfix_buffer text;
    if (first && ptxfix_report_format(report, PTXFIX_PLAIN, &text) == PTXFIX_OK) {
        channel_show(is_left_to_program(result, log) ? MESSAGE_WARNING : MESSAGE_FAILURE,
                     text.data);
        if (result && log && log->text)
            snprintf(log->text, log->size, "%s", text.data);
        ptxfix_buffer_free(&text);
    }
    if (error && error->code && strcmp(error->code, "timeout") == 0)
        channel_show(MESSAGE_WARNING, "note: " WAITS_IN_VAIN "\n");
    ptxfix_report_free(report);
    return result;
}

static CUresult describe_error(CUresult error, bool wants_name, const char **text) {
    TRY(ANSWER(text, NULL));
    switch (error) {
#define ERROR(name, description)                                                                   \
    case name:                                                                                     \
        return ANSWER(text, wants_name ? #name : (description));
#include "cuda_api.def"
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGetErrorName(CUresult error, const char **text) {
    return describe_error(error, true, text);
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    return describe_error(error, false, text);
}

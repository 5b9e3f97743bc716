#include "intercept/record.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "binary/codec.h"
#include "ir/layout.h"
#include "parser/parser.h"
#include "passes/name_patterns.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

enum { DEFAULT_LAUNCHES = 3, DEFAULT_LIMIT_MIB = 1024, DEFAULT_REACH_MIB = 128 };
/* A kernel may be waiting for something that the program does only after the launch returns. */
enum { PATIENCE_SECONDS = 10, POLL_MICROSECONDS = 50 };

/* The lock keeps out the other threads of this process, and flock the other processes. */
static struct {
    pthread_mutex_t lock;
    atomic_bool is_stopped;
    struct arena *arena;
    const struct codecs *codecs;
    struct table by_checksum; /* of the data that this process has stored: indexes `offsets` */
    VECTOR(uint64_t) offsets;
    int file;
} store = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t record_setting(const char *name, uint64_t otherwise) {
    const char *value = channel_setting(name);
    return value ? strtoull(value, NULL, 0) : otherwise;
}

/* Each line of the setting is a glob of --only. */
static void choose(struct job *job, void *context) {
    struct kernel *kernel = context;
    struct text globs = text_of(channel_setting("only") ? channel_setting("only") : "");
    bool matches = globs.size == 0;
    while (globs.size && !matches)
        matches = name_matches(job->arena, text_copy(job->arena, text_split(&globs, '\n')),
                               text_of(kernel->name));
    if (!matches)
        kernel->is_recorded = true;
}

bool record_wants(struct kernel *kernel) {
    if (!forwarding()->records || !kernel || store.is_stopped)
        return false;
    if (!kernel->is_recorded)
        job_run(NO_SETTINGS, NULL, choose, kernel);
    return !kernel->is_recorded;
}

/* ---- The file ---- */

static void stop_for_error(int error) {
    store.is_stopped = true;
    channel_fail("cannot write '%s': %s", channel_setting("record"), strerror(error));
}

/* Returns the entry's offset. */
static uint64_t append(enum record_kind kind, struct text stored, size_t size, uint64_t checksum) {
    const struct record_entry entry = {kind, (uint32_t)stored.size, size, checksum};
    const uint64_t zeros = 0, padded = aligned_up(stored.size, RECORD_WORD);
    const struct iovec parts[] = {{(void *)&entry, sizeof entry},
                                  {(void *)stored.data, stored.size},
                                  {(void *)&zeros, padded - stored.size}};
    const uint64_t limit = record_setting("record-limit", DEFAULT_LIMIT_MIB);
    const off_t end = lseek(store.file, 0, SEEK_END);
    errno = ENOSPC; /* for a short write */
    if (store.is_stopped)
        return 0;
    if ((uint64_t)end + sizeof entry + padded > limit << 20) {
        store.is_stopped = true;
        channel_warn("the record is full, and the program goes on without it; "
                     "--record-limit allows more than %" PRIu64 " MiB",
                     limit);
    } else if (writev(store.file, parts, COUNT_OF(parts)) != (ssize_t)(sizeof entry + padded)) {
        stop_for_error(errno);
        return (uint64_t)ftruncate(store.file, end);
    }
    return (uint64_t)end;
}

/* Returns the offset of an entry with that data, or 0 for zeros. */
static uint64_t store_data(struct arena *scratch, struct text bytes) {
    if (store.is_stopped || (!bytes.data[0] && !memcmp(bytes.data, bytes.data + 1, bytes.size - 1)))
        return 0;
    /* One checksum is too weak to stand for the data: that of the floats (w, x, y, z) is also that
     * of (w, -x, -y, -z). The second has each byte at another place in its word. */
    const uint64_t key[] = {checksum_add(0, bytes.data, bytes.size),
                            checksum_add(bytes.size, bytes.data + 1, bytes.size - 1), bytes.size};
    const uint32_t known = table_get(&store.by_checksum, BYTES_OF(key));
    if (known != NO_INDEX)
        return store.offsets.items[known];
    scratch = arena_child(scratch);
    const uint64_t offset =
        append(RECORD_DATA, codec_compress(scratch, store.codecs, CODEC_ZSTD, bytes, CODEC_FASTEST),
               bytes.size, key[0]);
    arena_free(scratch);
    VECTOR_PUSH(store.arena, &store.offsets, offset);
    *table_slot(store.arena, &store.by_checksum,
                (struct text){arena_copy(store.arena, key, 1, sizeof key), sizeof key}) =
        store.offsets.count - 1;
    return offset;
}

static void store_region(struct arena *arena, struct record_region *region) {
    uint64_t(*chunks)[2] = arena_alloc(arena, record_chunk_count(region), sizeof *chunks);
    for (uint64_t i = 0; i < record_chunk_count(region); i++) {
        const size_t size = record_chunk_size(region, i);
        const struct text before = {region->before + i * RECORD_CHUNK_BYTES, size};
        const struct text after = {region->after + i * RECORD_CHUNK_BYTES, size};
        chunks[i][0] = store_data(arena, before);
        chunks[i][1] = text_equal(before, after) ? chunks[i][0] : store_data(arena, after);
    }
    region->chunks = chunks;
}

static void close_file(void *file) {
    flock(*(int *)file, LOCK_UN); /* which a child that was forked meanwhile would keep */
    close(*(int *)file);
}

/* The launch's own entry comes last, so a record that ends anywhere has only whole launches. */
static void store_launch(struct job *job, struct record_launch *entry, struct text ptx) {
    store.arena = store.arena ? store.arena : arena_new();
    if (!store.arena)
        arena_fail(job->arena);
    arena_fail_through(store.arena, job->arena);
    store.codecs = store.codecs ? store.codecs : codecs_load(store.arena);
    store.file = open(channel_setting("record"), O_WRONLY | O_APPEND | O_CLOEXEC);
    arena_defer(job->arena, close_file, &store.file);
    while (store.file >= 0 && flock(store.file, LOCK_EX) != 0 && errno == EINTR)
        continue;
    if (store.file < 0 || !codec_require(job, store.codecs, CODEC_ZSTD, NOWHERE))
        stop_for_error(store.file < 0 ? errno : ELIBACC);
    entry->head.ptx = store_data(job->arena, ptx);
    for (uint32_t i = 0; i < entry->head.region_count; i++)
        store_region(job->arena, &entry->regions[i]);
    const struct text bytes = record_encode(job->arena, entry);
    append(RECORD_LAUNCH, bytes, bytes.size, checksum_add(0, bytes.data, bytes.size));
}

/* ---- One launch ---- */

static const struct function *ask_for_kernel(struct recording *recording) {
    struct job *job = recording->job;
    const struct kernel *kernel = recording->launch->kernel;
    recording->lack = kernel->module->lack ? kernel->module->lack : "it has no PTX";
    if (!kernel->module->request || kernel->module->lack)
        return NULL;
    const struct message *reply =
        kernel_ask(job, kernel, MESSAGE_KERNEL_PTX, (struct load_request){0}, (struct text){0});
    if (!reply || message_part(reply, KERNEL_PTX_TEXT).size == 0) {
        recording->lack = reply ? message_part(reply, KERNEL_PTX_LACK).data : recording->lack;
        return NULL;
    }
    const char *options = message_part(reply, KERNEL_PTX_OPTIONS).data;
    if (strstr(options, "fmad=false") || strstr(options, "fmad false"))
        recording->entry.head.flags |= RECORD_NO_FMAD;
    const struct module *module =
        parse_bytes(job, job->arena, kernel->name, message_part(reply, KERNEL_PTX_TEXT));
    const struct symbol *symbol = module ? module_find(module, text_of(kernel->name)) : NULL;
    if (!symbol || symbol->kind != SYMBOL_FUNCTION)
        return NULL;
    recording->lack = NULL;
    return symbol->function;
}

/* They come one by one, or in a buffer that `extra` names. False if the driver will refuse them. */
static bool copy_parameters(struct recording *recording, const struct function *kernel) {
    enum { KEY_BUFFER = 1, KEY_SIZE = 2 };
    struct arena *arena = recording->job->arena;
    const struct kernel_launch *launch = recording->launch;
    struct text buffer = {0};
    for (void **item = launch->extra; item && item[0] && item[1]; item += 2) {
        buffer.data = (uintptr_t)*item == KEY_BUFFER ? item[1] : buffer.data;
        buffer.size = (uintptr_t)*item == KEY_SIZE ? *(size_t *)item[1] : buffer.size;
    }
    const struct layout portable = kernel_layout_portable(arena, kernel);
    const struct layout native = kernel_layout_on(arena, kernel, module_request(false).sm);
    recording->entry.head.parameter_bytes = (uint32_t)portable.size;
    recording->entry.parameters = arena_alloc(arena, portable.size + 1, 1);
    for (uint32_t i = 0; i < portable.count; i++) {
        const struct parameter *parameter = &native.parameters[i];
        const bool is_in_buffer = buffer.data && parameter->offset + parameter->size <= buffer.size;
        const void *value = launch->parameters ? launch->parameters[i]
                            : is_in_buffer     ? buffer.data + parameter->offset
                                               : NULL;
        if (!value)
            return false;
        memcpy(recording->entry.parameters + portable.parameters[i].offset, value, parameter->size);
    }
    return true;
}

static const char *device_name(struct arena *arena) {
    char name[256] = "";
    CUdevice device = 0;
    FORWARD(cuCtxGetDevice, &device);
    FORWARD(cuDeviceGetName, name, sizeof name - 1, device);
    return forwarding()->is_cpu
               ? "cpu"
               : text_format(arena, "gpu (%s, sm_%" PRIu32 ")", name, module_request(false).sm);
}

static struct record_head describe_launch(const struct kernel_launch *launch) {
    const CUlaunchConfig *config = &launch->config;
    size_t stack = 0, heap = 0;
    FORWARD(cuCtxGetLimit, &stack, CU_LIMIT_STACK_SIZE);
    FORWARD(cuCtxGetLimit, &heap, CU_LIMIT_MALLOC_HEAP_SIZE);
    struct record_head head = {.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                               .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                               .shared_bytes = config->sharedMemBytes,
                               .flags = launch->how == LAUNCH_COOPERATIVE ? RECORD_COOPERATIVE : 0,
                               .stack_bytes = (uint32_t)stack,
                               .heap_bytes = heap};
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute->value.cooperative)
            head.flags |= RECORD_COOPERATIVE;
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(head.cluster, &attribute->value.clusterDim, sizeof head.cluster);
    }
    return head;
}

static CUresult await_stream(const struct recording *recording) {
    const double end = clock_seconds() + (double)PATIENCE_SECONDS;
    CUresult result;
    while ((result = FORWARD(cuStreamQuery, recording->launch->config.hStream)) ==
               CUDA_ERROR_NOT_READY &&
           clock_seconds() < end)
        usleep(POLL_MICROSECONDS);
    return result;
}

static void record(struct job *job, void *context) {
    struct recording *recording = context;
    struct kernel *kernel = recording->launch->kernel;
    recording->job = job;
    recording->entry =
        (struct record_launch){describe_launch(recording->launch), .kernel = kernel->name,
                               .device = device_name(job->arena)};
    const struct function *code = ask_for_kernel(recording);
    if (code && !copy_parameters(recording, code))
        return;
    if (code && await_stream(recording) != CUDA_SUCCESS)
        recording->lack = "the earlier work of its stream failed, or did not end";
    if (code && !recording->lack)
        record_read_before(recording, code);
    if (!code || recording->lack) {
        kernel->is_recorded = true;
        kernel_tell(kernel, recording->lack);
        return;
    }
    recording->has_started = true;
    recording->result = recording->start(recording->launch);
    const bool has_finished = await_stream(recording) == CUDA_SUCCESS;
    if (has_finished && recording->result != CUDA_SUCCESS)
        return;
    if (has_finished)
        record_read_after(recording);
    if (!has_finished || recording->lack)
        recording->entry.head.flags |= RECORD_UNFINISHED;
    const struct source *source = code->body.module->source;
    store_launch(job, &recording->entry, (struct text){source->text, source->size});
    kernel->is_recorded =
        ++kernel->recorded_launches >= record_setting("record-launches", DEFAULT_LAUNCHES) ||
        !has_finished;
}

bool record_is_captured(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return FORWARD(cuStreamIsCapturing, stream, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult record_launch(const struct kernel_launch *launch, launch_starter *start) {
    struct recording recording = {.launch = launch,
                                  .start = start,
                                  .reach = record_setting("record-reach", DEFAULT_REACH_MIB) << 20};
    if (record_is_captured(launch->config.hStream))
        return start(launch);
    /* Waiting for a stream would otherwise ruin the capture of any other. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    FORWARD(cuThreadExchangeStreamCaptureMode, &mode);
    pthread_mutex_lock(&store.lock);
    if (record_wants(launch->kernel) &&
        job_run(NO_SETTINGS, NULL, record, &recording) == PTXFIX_NO_MEMORY)
        kernel_tell(launch->kernel, "the host has too little memory");
    pthread_mutex_unlock(&store.lock);
    FORWARD(cuThreadExchangeStreamCaptureMode, &mode);
    return recording.has_started ? recording.result : start(launch);
}

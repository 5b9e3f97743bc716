#include "base/file.h"

#include "base/attributes.h"
#include "base/limits.h"
#include "base/mapping.h"
#include "base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define BUFFER_BYTES ((size_t)64 << 10)
#define MOST_LINKS 40
/* These stand in place of an errno. */
#define TRUNCATED (-1)
#define ATTRIBUTES_LOST (-2)

static bool fail(struct job *job, const char *verb, const char *path, int error) {
    if (strcmp(path, "-") == 0)
        path = *verb == 'r' ? "standard input" : "standard output";
    report_unavailable(job, NOWHERE, "file", "cannot %s '%s': %s", verb, path,
                       error == TRUNCATED ? "the input was truncated or changed meanwhile"
                       : error == ATTRIBUTES_LOST
                           ? "its group or extended attributes cannot be kept; write a new file"
                           : strerror(error));
    return false;
}

static void close_descriptor(void *descriptor) {
    if (*(int *)descriptor >= 0)
        close(*(int *)descriptor);
}

static int open_until_freed(struct arena *arena, const char *path) {
    int *descriptor = NEW(arena, int);
    *descriptor = -1;
    arena_defer(arena, close_descriptor, descriptor);
    return *descriptor = open(path, O_RDONLY | O_CLOEXEC);
}

/* Reads until `size` bytes or the end. */
static ssize_t read_fully(int descriptor, char *bytes, size_t size) {
    size_t done = 0;
    while (done < size) {
        const ssize_t got = read(descriptor, bytes + done, size - done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

/* Returns an errno. */
static int read_all(struct arena *arena, int descriptor, struct text *contents) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    const size_t expected = S_ISREG(status.st_mode) ? (size_t)status.st_size : BUFFER_BYTES;
    char *data = NULL;
    size_t size = 0, capacity = 0;
    while (size == capacity) {
        if (size > LIMIT_INPUT_BYTES || expected > LIMIT_INPUT_BYTES)
            return EFBIG;
        size_t grown = capacity ? 2 * capacity : expected + 1;
        grown = grown > LIMIT_INPUT_BYTES ? LIMIT_INPUT_BYTES + 1 : grown;
        data = arena_resize(arena, data, capacity, grown);
        capacity = grown;
        const ssize_t got = read_fully(descriptor, data + size, capacity - size);
        if (got < 0)
            return errno;
        size += (size_t)got;
    }
    if (S_ISREG(status.st_mode) && size < expected && fstat(descriptor, &status) == 0 &&
        (size_t)status.st_size != expected)
        return TRUNCATED;
    data[size] = '\0';
    *contents = (struct text){data, size};
    return 0;
}

void file_report_too_large(struct job *job, const char *name) {
    report_error(job, NOWHERE, "limit", "'%s' is larger than the limit of %u MiB", name,
                 LIMIT_INPUT_BYTES >> 20);
}

bool file_map(struct job *job, struct arena *arena, const char *path, struct text *contents,
              bool *is_mapped) {
    const bool standard = strcmp(path, "-") == 0;
    struct arena *guard = arena_child(job->arena);
    const int descriptor = standard ? STDIN_FILENO : open_until_freed(guard, path);
    int error = descriptor < 0 ? errno : 0;
    if (is_mapped)
        *is_mapped = !error && !standard && mapping_open(arena, descriptor, contents);
    if (!error && !(is_mapped && *is_mapped))
        error = read_all(arena, descriptor, contents);
    arena_free(guard);
    if (error == EFBIG)
        file_report_too_large(job, path);
    else if (error)
        fail(job, "read", path, error);
    return !error;
}

bool file_read(struct job *job, struct arena *arena, const char *path, struct text *contents) {
    return file_map(job, arena, path, contents, NULL);
}

bool file_guard(struct job *job, const char *name, struct text mapping, void (*work)(void *context),
                void *context) {
    const bool finished = mapping_has_changed(mapping) || arena_try(job->arena, work, context);
    if (mapping_has_changed(mapping)) {
        /* This outranks any earlier error, which may only reflect the damage. */
        if (job->status == PTXFIX_UNAVAILABLE)
            return false;
        job->status = PTXFIX_OK;
        return fail(job, "read", name, TRUNCATED);
    }
    if (!finished)
        arena_fail(job->arena);
    return true;
}

struct contents {
    const struct text *pieces;
    size_t count, size;
    struct file_origin origin;
};

/* How much of the piece fits in this write. To bound memory, a write reads from only one window of
 * the mapping: the one that its first mapped piece lies in. */
static size_t part_in_window(struct text mapping, struct text piece, struct text *window) {
    const size_t offset = (uintptr_t)piece.data - (uintptr_t)mapping.data;
    if (offset >= mapping.size)
        return piece.size;
    const size_t skew = offset % MAPPING_WINDOW_BYTES, room = MAPPING_WINDOW_BYTES - skew;
    if (!window->data)
        *window = (struct text){piece.data - skew, MAPPING_WINDOW_BYTES};
    return window->data != piece.data - skew ? 0 : piece.size < room ? piece.size : room;
}

/* Returns an errno. Only the kernel reads the pieces, so one from a mapped file that was truncated
 * gives EFAULT, where SIGBUS would leave the temporary file behind. */
static int write_contents(int descriptor, const struct contents *contents) {
    /* Where the file system can reserve the blocks at once, writing takes half the time. */
    if (contents->size > MAPPING_WINDOW_BYTES)
        fallocate(descriptor, FALLOC_FL_KEEP_SIZE, lseek(descriptor, 0, SEEK_CUR),
                  (off_t)contents->size);
    const struct text *piece = contents->pieces;
    size_t left = contents->count, written = 0; /* of the first piece that is left */
    for (struct text fetched = {0};;) {
        for (; left && written >= piece->size; left--, piece++)
            written -= piece->size;
        if (!left)
            return 0;
        struct iovec batch[IOV_MAX];
        struct text window = {0};
        int count = 0;
        for (size_t skipped = written; count < IOV_MAX && (size_t)count < left; skipped = 0) {
            const struct text rest = {piece[count].data + skipped, piece[count].size - skipped};
            const size_t size = part_in_window(contents->origin.mapping, rest, &window);
            batch[count++] = (struct iovec){(char *)rest.data, size};
            if (size < rest.size)
                break;
        }
        if (window.data != fetched.data) {
            mapping_release(contents->origin.mapping, fetched);
            mapping_fetch(contents->origin.mapping, fetched = window);
        }
        const ssize_t put = writev(descriptor, batch, count);
        if (put < 0 && errno != EINTR)
            return errno == EFAULT ? TRUNCATED : errno;
        written += put > 0 ? (size_t)put : 0;
    }
}

static bool already_holds(struct job *job, const char *path, const struct contents *contents) {
    struct arena *guard = arena_child(job->arena);
    char *buffer = arena_alloc_uninitialized(guard, BUFFER_BYTES, 1);
    const int descriptor = open_until_freed(guard, path);
    bool same = descriptor >= 0;
    for (size_t i = 0; i < contents->count && same; i++) {
        const struct text piece = contents->pieces[i];
        for (size_t at = 0, part; at < piece.size && same; at += part) {
            part = piece.size - at < BUFFER_BYTES ? piece.size - at : BUFFER_BYTES;
            same = read_fully(descriptor, buffer, part) == (ssize_t)part &&
                   memcmp(buffer, piece.data + at, part) == 0;
            if (at % MAPPING_WINDOW_BYTES == 0 && at > 0)
                mapping_release(contents->origin.mapping, (struct text){piece.data, at});
        }
        mapping_release(contents->origin.mapping, piece);
    }
    arena_free(guard);
    return same;
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* /dev/stdout and /dev/stderr are links to such names. */
static bool names_descriptor(const char *path) {
    return fnmatch("/dev/fd/*", path, FNM_PATHNAME) == 0 ||
           fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) == 0;
}

/* Unlike realpath, this follows a link to a file that is still to be made, and stops at the name
 * of a descriptor. */
static const char *follow_links(struct arena *arena, const char *path) {
    char target[PATH_MAX];
    for (int hops = 0; hops < MOST_LINKS && !names_descriptor(path); hops++) {
        const ssize_t size = readlink(path, target, sizeof target);
        if (size <= 0)
            break;
        path = text_format(arena, "%.*s%.*s", target[0] == '/' ? 0 : folder_length(path), path,
                           (int)size, target);
    }
    return path;
}

/* `old` is NULL for a new file, whose mode the umask decides; mkstemp would not let it. */
static int replace(const char *path, const struct stat *old, const struct contents *contents) {
    char temporary[PATH_MAX + 64];
    int descriptor;
    const mode_t mode = old ? 0600 : contents->origin.is_program ? 0777 : 0666;
    uint32_t attempt = 0;
    /* Ctrl-C takes effect once the temporary file is gone. */
    const struct held_signals signals = signals_hold();
    do {
        snprintf(temporary, sizeof temporary, "%.*s.ptxfix-%ld-%u", folder_length(path), path,
                 (long)getpid(), attempt++);
        descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (descriptor < 0 && errno == EEXIST);
    int error = descriptor < 0 ? errno : write_contents(descriptor, contents);
    if (!error && mapping_has_changed(contents->origin.mapping))
        error = TRUNCATED;
    if (!error && old && attributes_copy(path, old, descriptor) != 0)
        error = ATTRIBUTES_LOST;
    /* Without a sync, a power cut could leave an empty file in the place of the old one. */
    if (!error && old && fsync(descriptor) != 0 && errno != EINVAL)
        error = errno;
    if (descriptor >= 0 && close(descriptor) != 0 && !error)
        error = errno;
    if (!error && rename(temporary, path) != 0)
        error = errno;
    if (error && descriptor >= 0)
        unlink(temporary);
    signals_release(&signals);
    return error;
}

/* Sharing the position of standard output or error keeps later messages from overwriting this. */
static int open_stream(const char *path) {
    const bool is_own =
        fnmatch("/dev/fd/[12]", path, 0) == 0 || fnmatch("/proc/self/fd/[12]", path, 0) == 0;
    return is_own ? fcntl(path[strlen(path) - 1] - '0', F_DUPFD_CLOEXEC, 0)
                  : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static int write_path(struct job *job, const char *path, const struct contents *contents) {
    const char *target = follow_links(job->arena, path);
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? replace(target, NULL, contents) : errno;
    /* A device, a pipe or an open descriptor must be written to, never replaced. */
    if (!S_ISREG(old.st_mode) || names_descriptor(target)) {
        const int descriptor = open_stream(target);
        if (descriptor < 0)
            return errno;
        const int error = write_contents(descriptor, contents);
        return close(descriptor) != 0 && !error ? errno : error;
    }
    if ((size_t)old.st_size == contents->size && already_holds(job, path, contents))
        return 0;
    if (old.st_nlink > 1) {
        report_warning(job, NOWHERE, "file", "'%s' has other hard links, which keep the old text",
                       path);
        report_note(job, NOWHERE, "a symbolic link would follow the change");
        if (job->warnings_fail)
            return 0;
    }
    return replace(target, &old, contents);
}

/* A comment, or what a kernel prints, must not steer the terminal. */
static struct text for_terminal(struct arena *arena, const struct text *pieces, size_t count) {
    struct builder joined = {.arena = arena}, shown = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        builder_append(&joined, pieces[i]);
    for (size_t at = 0, size; at < joined.size; at += size + 1) {
        const char *line = joined.data + at, *end = memchr(line, '\n', joined.size - at);
        size = end ? (size_t)(end - line) : joined.size - at;
        builder_printable(&shown, (struct text){line, size - (end && size && end[-1] == '\r')});
        builder_puts(&shown, end ? "\n" : "");
    }
    return builder_text(&shown);
}

bool file_write(struct job *job, const char *path, const struct text *pieces, size_t count) {
    return file_write_from(job, path, pieces, count, (struct file_origin){0});
}

bool file_write_from(struct job *job, const char *path, const struct text *pieces, size_t count,
                     struct file_origin origin) {
    const bool standard = strcmp(path, "-") == 0;
    struct contents contents = {pieces, count, 0, origin};
    for (size_t i = 0; i < count; i++)
        contents.size += pieces[i].size;
    struct text shown;
    if (standard && isatty(STDOUT_FILENO)) {
        if (origin.is_binary) {
            report_usage(job, NOWHERE, "a binary is not written to a terminal; give -o a file");
            return false;
        }
        shown = for_terminal(job->arena, pieces, count);
        contents = (struct contents){&shown, 1, shown.size, origin};
    }
    const int error =
        standard ? write_contents(STDOUT_FILENO, &contents) : write_path(job, path, &contents);
    return !error || fail(job, "write", path, error);
}

#include "base/mapping.h"

#include "base/bytes.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_BYTES (1 << 20)
#define MOST_WINDOWS 4096 /* a process may have 65,530 regions */

struct mapped_file {
    struct mapped_file *next;
    struct text text;
    int descriptor;
    struct timespec modified;
    bool has_faulted;
};

/* SIGBUS belongs to the whole process, so the open mappings are the library's only global state.
 * No thread reads a mapping while it holds the lock, so the handler can take it too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapped_file *mapped_files;
static struct sigaction host_action;

static struct mapped_file *find_locked(const void *address) {
    struct mapped_file *file = mapped_files;
    while (file && (uintptr_t)address - (uintptr_t)file->text.data >= file->text.size)
        file = file->next;
    return file;
}

static void handle_bus_error(int number, siginfo_t *info, void *context) {
    if (info->si_code == BUS_ADRERR) {
        pthread_mutex_lock(&lock);
        struct mapped_file *file = find_locked(info->si_addr);
        if (file)
            file->has_faulted = true;
        pthread_mutex_unlock(&lock);
        if (file)
            arena_abandon_work();
    }
    /* The fault is not in our files, so it gets what the host program had arranged. */
    if (host_action.sa_flags & SA_SIGINFO) {
        host_action.sa_sigaction(number, info, context);
    } else if (host_action.sa_handler != SIG_DFL && host_action.sa_handler != SIG_IGN) {
        host_action.sa_handler(number);
    } else {
        sigaction(number, &host_action, NULL);
        raise(number);
    }
}

static bool is_handler_installed(void) {
    struct sigaction current;
    return sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == handle_bus_error;
}

/* The handler is there only while a file is mapped. It leaves by longjmp, hence SA_NODEFER. */
static void watch(struct mapped_file *file) {
    const struct sigaction action = {.sa_sigaction = handle_bus_error,
                                     .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    pthread_mutex_lock(&lock);
    if (!mapped_files && !is_handler_installed())
        sigaction(SIGBUS, &action, &host_action);
    file->next = mapped_files;
    mapped_files = file;
    pthread_mutex_unlock(&lock);
}

static void unmap(void *resource) {
    const struct mapped_file *file = resource;
    pthread_mutex_lock(&lock);
    struct mapped_file **link = &mapped_files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    if (!mapped_files && is_handler_installed())
        sigaction(SIGBUS, &host_action, NULL);
    pthread_mutex_unlock(&lock);
    munmap((void *)file->text.data, file->text.size + 1);
    if (file->descriptor >= 0)
        close(file->descriptor);
}

bool mapping_has_changed(struct text mapping) {
    if (!mapping.size)
        return false;
    pthread_mutex_lock(&lock);
    const struct mapped_file *file = find_locked(mapping.data);
    struct stat now;
    const bool has_changed =
        file && (file->has_faulted || (fstat(file->descriptor, &now) == 0 &&
                                       ((size_t)now.st_size != file->text.size ||
                                        now.st_mtim.tv_sec != file->modified.tv_sec ||
                                        now.st_mtim.tv_nsec != file->modified.tv_nsec)));
    pthread_mutex_unlock(&lock);
    return has_changed;
}

/* A fault brings in up to 2 MiB, but stays within one region of the address space. A flag that is
 * set for every other window makes each a region. */
static void divide_into_windows(char *data, size_t size) {
    const size_t window = MAPPING_WINDOW_BYTES;
    for (size_t i = 0; i < MOST_WINDOWS && (i + 1) * window <= size; i += 2)
        madvise(data + i * window, window, MADV_DONTDUMP);
}

/* The file is mapped over zero pages that are one byte longer, so that a NUL follows the text. */
bool mapping_open(struct arena *arena, int descriptor, struct text *mapping) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size < SMALLEST_BYTES)
        return false;
    const size_t size = (size_t)status.st_size;
    struct mapped_file *file = NEW(arena, struct mapped_file);
    char *data = mmap(NULL, size + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return false;
    *mapping = (struct text){data, size};
    *file = (struct mapped_file){.text = *mapping,
                                 .descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0),
                                 .modified = status.st_mtim};
    watch(file);
    arena_defer(arena, unmap, file);
    if (mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED)
        return false;
    divide_into_windows(data, size);
    return true;
}

static void advise(struct text mapping, struct text part, int advice) {
    const size_t offset = (uintptr_t)part.data - (uintptr_t)mapping.data;
    if (offset >= mapping.size)
        return;
    const size_t start = offset - offset % MAPPING_WINDOW_BYTES;
    const size_t end = aligned_up(offset + part.size, MAPPING_WINDOW_BYTES);
    madvise((void *)(mapping.data + start), (end < mapping.size ? end : mapping.size) - start,
            advice);
}

void mapping_fetch(struct text mapping, struct text part) {
#ifdef MADV_POPULATE_READ
    advise(mapping, part, MADV_POPULATE_READ);
#else
    advise(mapping, part, MADV_WILLNEED);
#endif
}

void mapping_release(struct text mapping, struct text part) {
    advise(mapping, part, MADV_DONTNEED);
}

/* Preloaded into ptxfix, this makes an accident happen at an exact moment. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* $TRUNCATE is cut short just before the first read. */
ssize_t read(int descriptor, void *bytes, size_t size) {
    ssize_t (*real)(int, void *, size_t);
    *(void **)&real = dlsym(RTLD_NEXT, "read");
    const char *path = getenv("TRUNCATE");
    if (path && truncate(path, 4096) != 0)
        abort();
    return real(descriptor, bytes, size);
}

/* With $INTERRUPT, Ctrl-C comes during each write to a file. */
ssize_t write(int descriptor, const void *bytes, size_t size) {
    ssize_t (*real)(int, const void *, size_t);
    *(void **)&real = dlsym(RTLD_NEXT, "write");
    if (descriptor > STDERR_FILENO && getenv("INTERRUPT"))
        raise(SIGINT);
    return real(descriptor, bytes, size);
}

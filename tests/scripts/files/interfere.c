/* Preloaded into ptxfix, this makes an accident happen at an exact moment. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* TRUNCATE_AT=read cuts input.ptx short just before a read, and so on. */
static void truncate_at(const char *call) {
    const char *wanted = getenv("TRUNCATE_AT");
    if (wanted && strcmp(wanted, call) == 0 && truncate("input.ptx", 4096) != 0)
        abort();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc uses reserved names */
ssize_t read(int descriptor, void *bytes, size_t size) {
    truncate_at("read");
    return syscall(SYS_read, descriptor, bytes, size);
}

int close(int descriptor) {
    truncate_at("close");
    return (int)syscall(SYS_close, descriptor);
}

/* With INTERRUPT set, Ctrl-C comes during each write. */
ssize_t writev(int descriptor, const struct iovec *pieces, int count) {
    truncate_at("writev");
    if (getenv("INTERRUPT"))
        raise(SIGINT);
    return syscall(SYS_writev, descriptor, pieces, count);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

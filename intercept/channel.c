#include "intercept/channel.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LONGEST_TEXT = 4096 };

static struct sockaddr_un address;
static const struct message *settings;

/* The run's folder is the one that this library was loaded from. No variable could say so, since
 * tools such as tox drop all but a few, and LD_LIBRARY_PATH is among those that they keep. */
static void find_run(void) {
    Dl_info self;
    char path[sizeof address.sun_path];
    dladdr(&address, &self);
    const int size = (int)(basename(self.dli_fname) - self.dli_fname);
    snprintf(path, sizeof path, "%.*s", size, self.dli_fname);
    address = message_address(path);
    snprintf(path, sizeof path, "%.*s" EXEC_SETTINGS, size, self.dli_fname);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    settings = message_read(file);
    close(file);
}

__attribute__((constructor)) static void need_run(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_run);
}

const char *channel_setting(const char *name) {
    need_run();
    for (uint32_t i = 0; settings && i < settings->count; i += 2)
        if (strcmp(message_part(settings, i).data, name) == 0)
            return message_part(settings, i + 1).data;
    return NULL;
}

/* A connection for each message leaves nothing to share among threads, or to repair after a fork
 * or after the program has closed all its files. */
struct message *channel_ask(enum message_kind kind, text_vector parts) {
    need_run();
    struct message *request = message_new(kind, parts);
    const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int failed;
    do
        failed = connect(connection, (const struct sockaddr *)&address, sizeof address);
    while (failed && errno == EINTR);
    struct message *reply =
        !failed && request && message_write(connection, request) ? message_read(connection) : NULL;
    close(connection);
    free(request);
    return reply;
}

bool channel_tell(enum message_kind kind, text_vector parts) {
    struct message *reply = channel_ask(kind, parts);
    const bool was_heard = reply != NULL;
    free(reply);
    return was_heard;
}

void channel_show(enum message_kind kind, const char *text) {
    if (!channel_tell(kind, PARTS(text_of(text))))
        fputs(text, stderr);
}

void channel_report(enum message_kind kind, const char *format, ...) {
    char said[LONGEST_TEXT], text[LONGEST_TEXT + sizeof "ptxfix: warning: \n"];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(said, sizeof said, format, arguments);
    va_end(arguments);
    snprintf(text, sizeof text, "ptxfix: %s: %s\n", kind == MESSAGE_FAILURE ? "error" : "warning",
             said);
    channel_show(kind, text);
}

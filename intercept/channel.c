#include "intercept/channel.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

const char *channel_setting(const char *name) {
    char variable[64];
    snprintf(variable, sizeof variable, EXEC_VARIABLE "_%s", name);
    for (char *at = variable; *at; at++)
        *at = *at == '-' ? '_' : (char)toupper(*at);
    return getenv(variable);
}

/* A connection for each message leaves nothing to share among threads, or to repair after a fork
 * or after the program has closed all its files. */
struct message *channel_ask(const struct message *request) {
    const char *folder = getenv(EXEC_VARIABLE);
    const int connection = folder ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (connection < 0)
        return NULL;
    const struct sockaddr_un address = message_address(folder);
    int failed;
    do
        failed = connect(connection, (const struct sockaddr *)&address, sizeof address);
    while (failed && errno == EINTR);
    struct message *reply =
        !failed && message_write(connection, request) ? message_read(connection) : NULL;
    close(connection);
    return reply;
}

struct message *channel_request(enum message_kind kind, const struct text *parts, size_t count) {
    struct message *request = message_new(kind, parts, count);
    struct message *reply = request ? channel_ask(request) : NULL;
    free(request);
    return reply;
}

bool channel_tell(enum message_kind kind, const struct text *parts, size_t count) {
    struct message *reply = channel_request(kind, parts, count);
    const bool was_heard = reply != NULL;
    free(reply);
    return was_heard;
}

static void say(enum message_kind kind, const char *text) {
    const size_t size = strlen(text);
    if (!channel_tell(kind, &(struct text){text, size}, 1))
        fprintf(stderr, "%s%s", text, size && text[size - 1] == '\n' ? "" : "\n");
}

void channel_fail(const char *text) {
    say(MESSAGE_FAILURE, text);
}

void channel_warn(const char *text) {
    say(MESSAGE_WARNING, text);
}

#include "commands/exec/message.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PART_ALIGNMENT = 16 };

static size_t room_for(size_t size) {
    return (size / PART_ALIGNMENT + 1) * PART_ALIGNMENT;
}

struct message *message_new(enum message_kind kind, text_vector parts) {
    struct message *message;
    size_t offset = sizeof *message + parts.count * sizeof *message->parts, size = offset;
    for (uint32_t i = 0; i < parts.count; i++)
        size += room_for(parts.items[i].size);
    message = calloc(size, 1);
    if (!message)
        return NULL;
    *message = (struct message){size, kind, parts.count};
    for (uint32_t i = 0; i < parts.count; offset += room_for(parts.items[i++].size)) {
        message->parts[i].offset = offset;
        message->parts[i].size = parts.items[i].size;
        if (parts.items[i].size)
            memcpy((char *)message + offset, parts.items[i].data, parts.items[i].size);
    }
    return message;
}

struct text message_part(const struct message *message, uint32_t index) {
    if (index >= message->count)
        return (struct text){"", 0};
    return (struct text){(const char *)message + message->parts[index].offset,
                         message->parts[index].size};
}

text_vector message_parts(struct arena *arena, const struct message *message) {
    text_vector parts = {0};
    for (uint32_t i = 0; i < message->count; i++)
        VECTOR_PUSH(arena, &parts, message_part(message, i));
    return parts;
}

static bool read_fully(int file, char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t step = read(file, bytes + done, size - done);
        if (step == 0 || (step < 0 && errno != EINTR))
            return false;
        done += step > 0 ? (size_t)step : 0;
    }
    return true;
}

static bool is_well_formed(const struct message *message) {
    for (uint32_t i = 0; i < message->count; i++) {
        const uint64_t offset = message->parts[i].offset, size = message->parts[i].size;
        if (offset >= message->size || size >= message->size - offset ||
            offset % PART_ALIGNMENT != 0 || ((const char *)message)[offset + size] != '\0')
            return false;
    }
    return true;
}

struct message *message_read(int file) {
    struct message head;
    if (!read_fully(file, (char *)&head, sizeof head) || head.size > UINT32_MAX ||
        head.size < sizeof head + (uint64_t)head.count * sizeof *head.parts)
        return NULL;
    struct message *message = malloc(head.size);
    if (!message)
        return NULL;
    *message = head;
    if (read_fully(file, (char *)message->parts, head.size - sizeof head) &&
        is_well_formed(message))
        return message;
    free(message);
    return NULL;
}

bool message_write(int file, const struct message *message) {
    for (size_t done = 0; done < message->size;) {
        /* A write to a closed socket would raise SIGPIPE. */
        ssize_t step = send(file, (const char *)message + done, message->size - done, MSG_NOSIGNAL);
        if (step < 0 && errno == ENOTSOCK)
            step = write(file, (const char *)message + done, message->size - done);
        if (step < 0 && errno != EINTR)
            return false;
        done += step > 0 ? (size_t)step : 0;
    }
    return true;
}

struct sockaddr_un message_address(const char *folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
    return address;
}

/* What `ptxfix exec` and its libraries in the program's processes say to each other. Each
 * connection to the socket in the run's folder carries one message and its reply. */
#ifndef COMMANDS_EXEC_MESSAGE_H
#define COMMANDS_EXEC_MESSAGE_H

#include "base/text.h"
#include "isa/limits.h"

#include <sys/un.h>

/* A file in the run's folder: a message of names and values, in turns. */
#define EXEC_SETTINGS "settings"
/* A link in the run's folder to the driver that calls are forwarded to. */
#define EXEC_DRIVER "libptxfix-driver.so"

enum message_kind {
    MESSAGE_LOAD,       /* a module is about to be loaded: see `enum code_part` */
    MESSAGE_SOURCE,     /* a compiler has made a cubin: likewise */
    MESSAGE_KERNEL,     /* a kernel's first launch: its name, and why it is unpatched or "" */
    MESSAGE_FAILURE,    /* a text to show once, which fails the run */
    MESSAGE_WARNING,    /* a text to show once */
    MESSAGE_KERNEL_PTX, /* as MESSAGE_LOAD; the reply is the code of CODE_KERNEL alone */
    MESSAGE_REPLY,      /* to MESSAGE_LOAD, see `enum reply_part`; to the others it is empty */
};

enum code_part {
    CODE_HEAD,      /* a `struct load_request`; in MESSAGE_SOURCE, the cubin */
    CODE_NAME,      /* for diagnostics */
    CODE_PTXAS,     /* the path of the one that assembled the code, or "" */
    CODE_OPTIONS,   /* that ptxas was given, with spaces between them */
    CODE_KERNEL,    /* with LOAD_OVERFLOWS, the one that is launched */
    CODE_ADDRESSES, /* likewise, a line NAME=0xADDRESS for each variable that it reaches */
    CODE_INPUTS,    /* from here on, each is PTX or a cubin; several are linked */
};

/* It has no padding, since its bytes are part of a key in the cache. */
struct load_request {
    uint32_t sm, release;  /* of the GPU and its driver, such as 90 and 1300 */
    uint32_t shared_bytes; /* the dynamic shared memory of a launch, with LOAD_OVERFLOWS */
    uint32_t flags;
};

enum load_flag {
    LOAD_WORKS = 1 << 0,       /* the driver would load the image as it is */
    LOAD_NEEDS_IMAGE = 1 << 1, /* a new one, even if no pass changes anything */
    LOAD_WANTS_PTX = 1 << 2,   /* rather than a cubin */
    LOAD_OVERFLOWS = 1 << 3,   /* for a launch whose shared memory does not fit */
    LOAD_ONLY_LOWERS = 1 << 4, /* the input of a link, whose result is patched when it is loaded */
};

enum reply_part {
    REPLY_HEAD,        /* a `struct load_reply` */
    REPLY_IMAGE,       /* to load instead, unless it is empty */
    REPLY_KERNELS,     /* an array of `struct kernel_change` */
    REPLY_DIAGNOSTICS, /* as they are shown */
    REPLY_MATCHES,     /* from here on: see summary.c */
};

/* Of the reply to MESSAGE_KERNEL_PTX. If the text is empty, the lack says why. */
enum kernel_ptx_part { KERNEL_PTX_TEXT, KERNEL_PTX_LACK, KERNEL_PTX_OPTIONS /* of ptxas */ };

enum load_outcome {
    OUTCOME_KEPT, /* no pass has anything to change */
    OUTCOME_PATCHED,
    OUTCOME_NO_SOURCE,       /* no compiler of a run with this cache made the cubin */
    OUTCOME_NEEDS_ADDRESSES, /* the image is a line for each variable that CODE_ADDRESSES lacks */
    OUTCOME_REFUSED,
};

struct load_reply {
    uint32_t outcome;
    uint32_t source_sm, target_sm; /* the .target before and after the passes */
    uint32_t uses_clusters;        /* before the passes */
    uint64_t rule_matches;
};

/* What the launches of a kernel have to allow for. */
struct kernel_change {
    uint64_t name;              /* its checksum */
    uint32_t more_shared_bytes; /* dynamic, than the program asks for */
    uint32_t launch_bytes; /* if it keeps shared memory in global memory, its dynamic bytes; or 0 */
};

/* One block of memory without pointers, so it is sent and stored as it is. */
struct message {
    uint64_t size;
    uint32_t kind, count;
    struct {
        uint64_t offset, size;
    } parts[];
};

/* A fixed list of parts. */
#define PARTS(...)                                                                                 \
    ((text_vector){(struct text[]){__VA_ARGS__}, COUNT_OF(((struct text[]){__VA_ARGS__})), 0})

/* These two give memory from malloc, or NULL. */
struct message *message_new(enum message_kind kind, text_vector parts);
struct message *message_read(int file);
bool message_write(int file, const struct message *message);
/* Aligned for any type, and NUL-terminated. Empty past the last part. */
struct text message_part(const struct message *message, uint32_t index);

/* All of them, in an array that the caller may change. */
text_vector message_parts(struct arena *arena, const struct message *message);

static inline struct text message_bytes(const struct message *message) {
    return (struct text){(const char *)message, message->size};
}

static inline const struct load_reply *reply_head(const struct message *reply) {
    return (const struct load_reply *)(const void *)message_part(reply, REPLY_HEAD).data;
}

#define BYTES_OF(object) ((struct text){(const char *)&(object), sizeof(object)})

struct sockaddr_un message_address(const char *folder);

#endif

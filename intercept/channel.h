/* How a library in the program's processes reaches `ptxfix exec`. It needs only the C library. */
#ifndef INTERCEPT_CHANNEL_H
#define INTERCEPT_CHANNEL_H

#include "commands/exec/message.h"

/* The value of an option, such as "target"; "" for a flag, and NULL if it was not given. "device"
 * is "cpu" or "gpu", and "passes" is a flag for any pass but --lower. */
const char *channel_setting(const char *name);

/* `exec` shows each distinct text once, as it is: it starts with "ptxfix: error: ", say. The first
 * fails the run whatever the program's exit status, and the second does so under --werror. */
void channel_fail(const char *text);
void channel_warn(const char *text);

/* The reply, from malloc. NULL if `exec` has ended or memory is short. */
struct message *channel_ask(const struct message *request);
struct message *channel_request(enum message_kind kind, const struct text *parts, size_t count);
/* The same for a message whose reply is empty. */
bool channel_tell(enum message_kind kind, const struct text *parts, size_t count);

#endif

/* How a library in the program's processes reaches `ptxfix exec`. */
#ifndef INTERCEPT_CHANNEL_H
#define INTERCEPT_CHANNEL_H

#include "commands/exec/message.h"

/* The value of an option, such as "target"; "" for a flag, and NULL if it was not given. "device"
 * is "cpu" or "gpu", and "passes" is a flag for any pass but --lower. */
const char *channel_setting(const char *name);

/* `exec` shows each distinct text once. MESSAGE_FAILURE fails the run whatever the program's exit
 * status, and MESSAGE_WARNING does so under --werror. */
void channel_show(enum message_kind kind, const char *text);
/* The same for a line that gets "ptxfix: error: " or "ptxfix: warning: " in front. */
void channel_report(enum message_kind kind, const char *format, ...) PRINTF_LIKE(2, 3);
#define channel_fail(...) channel_report(MESSAGE_FAILURE, __VA_ARGS__)
#define channel_warn(...) channel_report(MESSAGE_WARNING, __VA_ARGS__)
/* Fails the run, and gives the result for the program. */
#define channel_refuse(result, ...) (channel_fail(__VA_ARGS__), (CUresult)(result))

/* The reply, from malloc. NULL if `exec` has ended or memory is short. */
struct message *channel_ask(enum message_kind kind, text_vector parts);
/* The same for a message whose reply is empty. */
bool channel_tell(enum message_kind kind, text_vector parts);

#endif

/* How a check reports what --repair, or another option, can cure. */
#include "checks/checks.h"

void repairs_offer(struct job *job, enum option_id option, const char *value, const char *format,
                   ...) {
    va_list arguments;
    va_start(arguments, format);
    report_note(job, NOWHERE, "%s", text_vformat(job->arena, format, arguments));
    va_end(arguments);
    report_repair(job, option_name(option), value);
}

/* `check`: every module, and then one command that repairs the whole file. */
#include "api/binary/commands.h"
#include "api/binary/modules.h"
#include "checks/checks.h"

#include <stdatomic.h>

static struct text check_one(const struct visit *visit) {
    if (check_for_repairs(visit->job, visit->module))
        atomic_store((atomic_bool *)visit->context, true);
    return (struct text){0};
}

/* An option would apply to every module, whereas --repair gives each what it needs. */
void binary_check(struct job *job, const struct binary *binary) {
    atomic_bool has_repairs = false;
    modules_visit(job, binary,
                  (struct visitor){"checking", check_one, .context = (void *)&has_repairs});
    if (!has_repairs)
        return;
    const struct option *release = options_get(job->options, OPTION_FOR_CUDA);
    job->muted = true; /* each diagnostic has its own repair already */
    report_repair(job, option_name(OPTION_REPAIR), NULL);
    if (release)
        report_repair(job, option_name(OPTION_FOR_CUDA), release->text);
    check_report_command(job, &binary->source);
}

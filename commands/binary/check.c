/* `check`: every module, and then one command that repairs the whole file. */
#include "commands/check.h"
#include "commands/binary/commands.h"
#include "commands/binary/modules.h"
#include "commands/repair.h"

#include <stdatomic.h>

struct binary_findings {
    atomic_bool has_repairs, is_stuck;
};

static struct text check_one(const struct visit *visit) {
    struct binary_findings *findings = visit->context;
    struct job *job = visit->job;
    check_module(job, visit->module);
    if (job->repairs.count)
        findings->has_repairs = true;
    if (job->errors || job->warnings) {
        repairs_generalize(job);
        if (!repairs_suffice(job, visit->module))
            findings->is_stuck = true;
    }
    return (struct text){0};
}

/* An option would apply to every module, whereas --repair gives each what it needs. */
void binary_check(struct job *job, const struct binary *binary) {
    struct binary_findings findings = {false, false};
    modules_visit(job, binary, (struct visitor){"checking", check_one, .context = &findings});
    if (!findings.has_repairs || findings.is_stuck)
        return;
    repairs_generalize(job);
    check_report_command(job, &binary->source);
}

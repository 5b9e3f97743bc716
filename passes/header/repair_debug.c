/* Repairs debug data under --repair. Lines, and all that ptxas takes of the rest, are kept. */
#include "analysis/debug_faults.h"
#include "analysis/targets.h"
#include "passes/passes.h"

void pass_repair_debug(struct job *job, const struct module *module, struct editor *editor) {
    const debug_fault_vector faults = debug_faults(job->arena, module);
    for (uint32_t i = 0; i < faults.count; i++) {
        const struct debug_fault *fault = &faults.items[i];
        const char *text = fault->kind == DEBUG_LOST_NAME    ? "0"
                           : fault->kind == DEBUG_SPLIT_PATH ? "/"
                                                             : NULL;
        if (fault->kind == DEBUG_CLASHING_FILE)
            continue;
        if (fault->kind == DEBUG_NO_SECTIONS)
            targets_remove_debug(editor, module);
        else if (text)
            edit_replace(editor, fault->cut, "%s", text);
        else
            edit_remove(editor, fault->cut);
        pass_explain(job, module, fault->cut, "%s%s: ptxas refuses this piece of debug data",
                     text ? "now " : "removed", text ? text : "");
    }
}

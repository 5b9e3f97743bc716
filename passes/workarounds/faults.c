/* Finds legal instructions that some ptxas refuses or miscompiles, and under --repair replaces them
 * with code that it gets right. */
#include "passes/workarounds/faults.h"

#include "analysis/header_faults.h"
#include "base/toolkit/toolkit.h"
#include "parser/parser.h"
#include "passes/rules/rules.h"

#define UNFIXED UINT32_MAX

/* The oldest release that was tried has each of them, so only the last one is given. */
static const struct {
    uint32_t last_release;
    bool is_refusal; /* otherwise the machine code is wrong */
    const char *symptom;
} faults[] = {
    [FAULT_BULK_NAME] = {UNFIXED, true, "refuses a variable as the address of st.bulk.shared"},
    [FAULT_BULK_SIZE] = {1300, true, "refuses a 32-bit size in st.bulk"},
    [FAULT_SHORT_ABS] = {1303, false, "can give a wrong abs.s16 of -32768"},
    [FAULT_SHORT_NEG] = {1302, false, "can give +32768 for neg.s16 of -32768"},
    [FAULT_SHORT_SUB] = {1302, false, "can give +32768 for a 16-bit 0 - -32768"},
    [FAULT_PACKED_ADD] = {1300, false, "can lose a constant that is added to a 16-bit pair"},
    [FAULT_UNIFORM_ARGUMENT] = {UNFIXED, false, "can lose an argument of a function that traps"},
};

bool ptxas_has_fault(uint32_t release, enum ptxas_fault fault) {
    return release <= faults[fault].last_release;
}

static struct rules *read_workarounds(struct job *job) {
    struct rules *rules = rules_new(job);
    return rules_read_builtin(rules, "passes/workarounds/faults.rules") ? rules : NULL;
}

static rule_match_vector find_suspects(struct rules *rules, const struct module *module) {
    return rules ? rules_apply(rules, module, NULL, (struct rule_request){0})
                 : (rule_match_vector){0};
}

/* This starts ptxas, so it is asked only once a module has a suspect instruction. */
static uint32_t release_at_hand(const struct job *job) {
    struct job quiet = {.arena = job->arena, .options = job->options};
    return toolkit_release(&quiet);
}

/* A miscompile is only a warning. It needs a certain value or use, which a file does not show, and
 * Triton's correct kernels have the same instructions. Code that ptxfix compiles is spared it. */
void check_ptxas_faults(struct job *job, const struct module *module) {
    const rule_match_vector suspects = find_suspects(read_workarounds(job), module);
    uint32_t release = header_of(job, module).release;
    if (suspects.count && !release)
        release = release_at_hand(job);
    bool is_reported[COUNT_OF(faults)] = {false};
    for (uint32_t i = 0; i < suspects.count; i++) {
        const enum ptxas_fault fault = (enum ptxas_fault)suspects.items[i].rule;
        if (is_reported[fault] || !ptxas_has_fault(release, fault))
            continue;
        is_reported[fault] = true;
        const uint32_t last = faults[fault].last_release;
        (faults[fault].is_refusal && release ? report_error : report_warning)(
            job, place_in(module, suspects.items[i].statement->span), "ptxas-fault", "ptxas %s%s",
            last == UNFIXED ? "" : text_format(job->arena, "up to CUDA %u.%u ", VERSION_ARGS(last)),
            faults[fault].symptom);
        report_note(job, NOWHERE, "--repair replaces each such instruction with code that works");
        report_repair(job, option_name(OPTION_REPAIR), NULL);
    }
}

static bool is_wanted(const void *wanted, const struct statement *statement, uint32_t rule) {
    (void)statement;
    return ((const bool *)wanted)[rule];
}

/* Works around that release's refusals, its miscompiles, or both. */
static void work_around(struct rules *rules, const struct module *module, struct editor *editor,
                        uint32_t release, bool refusals, bool miscompiles) {
    bool wanted[COUNT_OF(faults)];
    for (enum ptxas_fault fault = 0; fault < COUNT_OF(faults); fault++)
        wanted[fault] =
            ptxas_has_fault(release, fault) && (faults[fault].is_refusal ? refusals : miscompiles);
    rules_apply(rules, module, editor,
                (struct rule_request){.allows = is_wanted, .context = wanted});
}

const struct module *workarounds_for_compiler(struct job *job, const struct module *module,
                                              bool is_driver) {
    struct rules *rules = read_workarounds(job);
    if (!find_suspects(rules, module).count)
        return module;
    struct editor *editor = editor_new(job->arena, module);
    pass_context(job)->running = "workarounds";
    work_around(rules, module, editor, is_driver ? 0 : release_at_hand(job), false, true);
    return parse_source(job, job->arena, emit_source(editor, job->arena));
}

/* --for-cuda alone promises only that its ptxas accepts the text. --repair also has to suit the
 * ptxas at hand, which may be older. */
void pass_workarounds(struct job *job, const struct module *module, struct editor *editor) {
    struct rules *rules = read_workarounds(job);
    if (!find_suspects(rules, module).count)
        return;
    const bool repairs = options_get(job->options, OPTION_REPAIR) != NULL;
    const uint32_t at_hand = repairs ? release_at_hand(job) : 0;
    uint32_t release = header_of(job, module).release;
    if (at_hand && (!release || at_hand < release))
        release = at_hand;
    work_around(rules, module, editor, release, true, repairs);
}

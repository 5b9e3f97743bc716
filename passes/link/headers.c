/* One header for all units: the newest version and the newest GPU that any of them names. */
#include "analysis/header_faults.h"
#include "passes/header/crossing.h"
#include "passes/link/linker.h"

static bool has_word(const struct unit *unit, const char *word) {
    return !span_is_empty(targets_find(unit->module, word));
}

static struct place target_place(const struct unit *unit) {
    return place_in(unit->module, unit->module->header.architecture);
}

static void refuse(struct job *job, const struct unit *unit, const struct unit *other,
                   const char *what) {
    report_error(job, target_place(unit), "link", "cannot link modules that differ in %s", what);
    report_note(job, target_place(other), "the other's header is here");
}

static bool uses_textures(const struct module *module) {
    for (uint32_t i = 0; i < module->opcodes.list.count; i++) {
        const enum mnemonic mnemonic = module->opcodes.list.items[i]->mnemonic;
        if (mnemonic == OP_TEX || mnemonic == OP_TLD4 || mnemonic == OP_TXQ)
            return true;
    }
    return false;
}

/* A newer target can lack features: sm_100 lacks the wgmma of sm_90a, and sm_70 the old shfl. */
static void refuse_lost_features(struct job *job, const struct unit *unit,
                                 struct header_choice header, const struct unit *newest) {
    const feature_vector features = module_features(job, unit->module);
    const header_fault_vector faults = header_faults(job->arena, unit->module, features, header);
    if (header_faults(job->arena, unit->module, features, header_of(job, unit->module)).count)
        return; /* it was wrong before the link, and a later pass may repair it */
    for (uint32_t i = 0; i < faults.count; i++) {
        report_error(job, place_in(unit->module, faults.items[i].span), "link", "%s",
                     faults.items[i].message);
        report_note(job, target_place(newest), "the linked module takes its target from here");
    }
}

/* The first unit whose .target has the word, or NULL. */
static const struct unit *find_word(const struct linker *linker, const char *word) {
    for (uint32_t i = 0; i < linker->units.count; i++)
        if (has_word(&linker->units.items[i], word))
            return &linker->units.items[i];
    return NULL;
}

static void write_header(const struct linker *linker, struct header_choice header) {
    const struct unit *first = linker->units.items;
    const struct header *old = &first->module->header;
    struct builder target = {.arena = linker->job->arena};
    if (!old->version || !old->sm) {
        report_error(linker->job, place_of_file(first->module->source), "link",
                     "the first module of a link needs a .version and a .target");
        return;
    }
    if (header.version != old->version)
        edit_replace(first->editor, old->version_span, "%u.%u", VERSION_ARGS(header.version));
    builder_puts(&target, target_name(target.arena, header.target));
    static const char *const words[] = {"texmode_independent", "debug"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (!has_word(first, words[i]) && find_word(linker, words[i]))
            builder_printf(&target, ", %s", words[i]);
    edit_replace(first->editor, old->architecture, "%s", builder_text(&target).data);
}

/* sm_90 < sm_90f < sm_90a: each has what the one before it has. */
static uint32_t target_order(struct target target) {
    return 3 * target.sm + (target.suffix == 'a' ? 2 : target.suffix == 'f');
}

void link_headers(struct linker *linker) {
    struct job *job = linker->job;
    const struct unit *first = linker->units.items, *end = first + linker->units.count;
    const struct unit *newest = first, *independent = find_word(linker, "texmode_independent");
    struct header_choice header = {0};
    for (const struct unit *unit = first; unit < end; unit++) {
        const struct header_choice own = header_of(job, unit->module);
        header.version = own.version > header.version ? own.version : header.version;
        if (target_order(own.target) > target_order(header.target)) {
            header.target = own.target;
            newest = unit;
        }
    }
    for (const struct unit *unit = first; unit < end; unit++) {
        if (unit->module->header.address_size != first->module->header.address_size)
            refuse(job, unit, first, ".address_size");
        if (has_word(unit, "map_f64_to_f32") != has_word(first, "map_f64_to_f32"))
            refuse(job, unit, first, "map_f64_to_f32");
        if (independent && !has_word(unit, "texmode_independent") &&
            (has_word(unit, "texmode_unified") || uses_textures(unit->module)))
            refuse(job, unit, independent, "their texturing mode");
        refuse_lost_features(job, unit, header, newest);
        crossing_validate_flushing(job, unit->module, header.target);
        crossing_validate_scheduling(job, unit->module, header.target);
        for (uint32_t i = 0; unit != first && i < unit->module->top.statement_count; i++)
            if (statement_is_header(&unit->module->top.statements[i]))
                edit_remove(unit->editor, unit->module->top.statements[i].span);
    }
    write_header(linker, header);
}

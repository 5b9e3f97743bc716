/* Faults in debug data that can be repaired, so that the rest of it stays. */
#ifndef ANALYSIS_DEBUG_FAULTS_H
#define ANALYSIS_DEBUG_FAULTS_H

#include "ir/module.h"

enum debug_fault_kind {
    DEBUG_STRAY_LABEL,   /* outside any function or section */
    DEBUG_RANGES,        /* a .debug_aranges section as LLVM writes it */
    DEBUG_NO_SECTIONS,   /* for the `debug` in .target */
    DEBUG_REPEATED_FILE, /* the same number and the same path */
    DEBUG_CLASHING_FILE, /* the same number and another path; only stripping cures this */
    DEBUG_SPLIT_PATH,    /* a .file with a folder and a name, as from clang */
    DEBUG_LOST_INLINING, /* a .loc whose function_name no section defines */
    DEBUG_LOST_NAME,     /* in a section */
};

struct debug_fault {
    enum debug_fault_kind kind;
    struct span span; /* what is at fault */
    struct span cut;  /* the text that the repair removes, or the other file of a clash */
};

typedef VECTOR(struct debug_fault) debug_fault_vector;

debug_fault_vector debug_faults(struct arena *arena, const struct module *module);

#endif

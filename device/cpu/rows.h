/* The steps that give a function's registers their final rows, in the order in which they run.
 * Until then, each register has a row of its own in BANK_FRAME. All arenas here are for scratch. */
#ifndef DEVICE_CPU_ROWS_H
#define DEVICE_CPU_ROWS_H

#include "device/cpu/loader.h"

/* One use of a register. Positions count instructions from 1; the signature is at 0. */
struct mention {
    struct row_slot *slot;
    uint32_t position;
    bool reads, writes;
    bool defines;           /* it overwrites the register in all active lanes */
    bool allows_temporary;  /* the instruction cannot make its lanes wait */
    bool is_last;           /* its row is free from the next instruction on */
    uint32_t target, start; /* the latest jump target so far, and the start of its run */
};

typedef VECTOR(struct mention) mention_vector;

/* Sets each instruction's `run_length`. */
void rows_cut_runs(struct arena *arena, const struct routine *routine, struct instruction *code);
/* In the order of the code. Within an instruction, the reads come first. */
mention_vector rows_list_mentions(struct arena *arena, const struct routine *routine);
/* Moves the kernel's registers that are the same in every block to BANK_LAUNCH, and drops their
 * mentions. */
void invariants_find(struct code_loader *loader, struct arena *arena, const struct routine *kernel,
                     const struct cfg *cfg, mention_vector *mentions);
/* Places the other registers. Returns how many rows of BANK_BLOCK they need. */
uint32_t rows_assign(struct arena *arena, struct routine *routine, struct instruction *code,
                     mention_vector mentions);

static inline bool is_invariant(const struct instruction *at) {
    return at->result_count == 1 && at->results->bank == BANK_LAUNCH;
}

/* The most 32-bit registers that must outlast one of the routine's calls, or NO_INDEX if it makes
 * none. */
uint32_t rows_live_across_calls(struct arena *arena, const struct routine *routine);

#endif

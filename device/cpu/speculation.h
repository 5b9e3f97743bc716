/* Blocks on all cores, with the results of running them one after another.
 *
 * The grid is cut into chunks of consecutive clusters, which threads take in order. The oldest
 * chunk that has not ended is the head. The others run ahead of their turn, and each records its
 * footprint in global memory. When a chunk becomes the head, its footprint is compared with those
 * of the chunks that ran meanwhile. If they overlap, the blocks have raced, and the launch is
 * undone and run again on one thread.
 *
 * Blocks that mean to communicate do not cause that. An atomic, a strong access or a use of the
 * heap waits until its chunk is the head. A reduction, whose result nobody reads, is queued until
 * then. */
#ifndef DEVICE_CPU_SPECULATION_H
#define DEVICE_CPU_SPECULATION_H

#include "device/cpu/memory.h"

/* Goes on with the grid on `threads` threads, for as long as that pays. `first` has paused. It gets
 * the results, and the index of the last chunk that has run. */
enum outcome speculation_run(struct machine *first, uint32_t threads);

/* The rest are for a machine that has a `chunk`. Each may end its run. */

/* Waits until the chunk is the head. From then on it runs as it would on one thread. */
void speculation_await_turn(struct machine *machine);
/* Between turns. */
void speculation_poll(struct machine *machine);
/* As global_note. */
void speculation_note(struct warp *warp, struct region *region, enum access_kind kind,
                      const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size);
/* Whether plain accesses of that kind to these bytes would add nothing to the chunk's footprint. */
bool speculation_has_noted(struct machine *machine, enum access_kind kind, uint64_t address,
                           uint64_t size);
/* Queues an atom or a red if it can; false if the caller is to run it. */
bool speculation_queue(struct warp *warp, const struct instruction *instruction, uint32_t lanes);

#endif

/* Blocks on all cores, with the results of running them one after another.
 *
 * Threads take the grid's chunks (see chunks.c) in order. The oldest chunk that has not ended is
 * the head. The others run ahead of their turn, directly on global memory, and each thread records
 * its footprint there. If footprints overlap, the blocks have raced, so their work is undone, and
 * one thread does it again.
 *
 * Blocks that mean to communicate do not cause that. An atomic, a strong access or a use of the
 * heap waits until no earlier chunk will make another. A reduction, whose result nobody reads, is
 * queued until its chunk is the head.
 *
 * The chunks run in waves. When a wave has ended without a conflict, its footprints are forgotten,
 * and the grid may make a checkpoint. Each round of a grid with barriers is one wave. */
#ifndef DEVICE_CPU_SPECULATION_H
#define DEVICE_CPU_SPECULATION_H

#include "device/cpu/memory.h"

/* What it costs on several threads to keep the blocks' order, in thread-instructions. */
enum {
    SPECULATION_TURN_COST = 4096, /* a malloc, or a warp's atomic whose result is used */
    SPECULATION_QUEUE_COST = 64,  /* a reduction of one lane */
};

/* Goes on with the grid on `threads` threads, for as long as that pays. `first` has taken a chunk,
 * and may have begun it. It gets the results, and the index of the last chunk that has run. */
enum outcome speculation_run(struct machine *first, uint32_t threads);

/* The rest are for a machine that has a `chunk`. Each may end its run. */

/* Ends the run as if blocks had raced. */
_Noreturn void speculation_give_up(struct machine *machine);
/* Comes before a chunk adds to the heap, or to the list of child grids. */
void speculation_await_heap(struct machine *machine);
/* Around the allocation itself. It `fits` if the heap has room for it now. */
void speculation_before_malloc(struct machine *machine, bool fits);
void speculation_after_malloc(struct machine *machine, struct region *region);
/* As global_heap, for a kernel that changes the heap. */
struct area *speculation_heap_near(struct machine *machine, uint64_t address);
/* Says that an atomic or a child launch is complete. Later chunks may be waiting for that. */
void speculation_after_access(struct machine *machine);
/* Called when a cluster has ended, or has had a long turn. */
void speculation_poll(struct machine *machine, bool has_ended);
/* As global_note. Returns whether a write may go to a page that the journal has not saved. */
bool speculation_note(struct warp *warp, struct region *region, enum access_kind kind,
                      const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size);
/* Records a plain access, given a measured row and its lowest address. If this is false, call
 * global_note instead. */
bool speculation_note_quickly(const struct machine *machine, const struct region *region,
                              enum access_kind kind, uint64_t address, const struct row *row);
/* Queues an atom or a red if it can; false if the caller is to run it. */
bool speculation_queue(struct warp *warp, const struct instruction *instruction, uint32_t lanes);

#endif

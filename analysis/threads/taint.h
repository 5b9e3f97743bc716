/* The domain of a trace: how a value or a condition varies between threads. */
#ifndef ANALYSIS_THREADS_TAINT_H
#define ANALYSIS_THREADS_TAINT_H

#include "analysis/cfg.h"
#include "analysis/solver.h"

/* A node with none of these is the same in every thread of the grid. */
enum taint {
    TAINT_THREAD = 1 << 0,  /* made from the thread's place in its block */
    TAINT_BLOCK = 1 << 1,   /* made from the block's place in the grid */
    TAINT_UNKNOWN = 1 << 2, /* may vary, or not: no warning rests on either */
    TAINT_SIGNAL = 1 << 3,  /* read from another thread by an atomic or ordered access */
    TAINT_STACK = 1 << 4,   /* may be an address in the thread's own memory */
    TAINT_SHARED = 1 << 5,  /* may be an address in shared memory */
    TAINT_LANE = 1 << 6,    /* computed from the lane's number, so it differs within a warp */
};

/* Each shared variable has one of these bits, which its addresses carry. Some have the same. */
#define TAINT_VARIABLES (UINT64_MAX << 32)
#define TAINT_VARIES (TAINT_THREAD | TAINT_BLOCK | TAINT_UNKNOWN)

/* What a node makes of the taints that reach it. */
enum filter {
    FILTER_NONE,
    FILTER_CONDITION, /* decides whether code runs: only variation passes */
    FILTER_BLUR,      /* may or may not even out what varies */
    FILTER_WARP,      /* may even out the lanes of a warp, as `%tid.x >> 5` does */
    FILTER_LOAD,      /* what memory holds at the address that reaches it */
    FILTER_LOCK,      /* unknown if a signal reaches it: threads may be taking turns */
    FILTER_CLOBBER,   /* unknown if a stack address reaches it */
};

extern const struct domain taint_domain;

uint32_t taint_node(struct graph *graph, uint64_t taint, enum filter filter);
/* The inputs of each node. */
struct adjacency taint_sources(const struct graph *graph);

#define TAINT_SLICE_LIMIT 128

/* The nearest values that `node` is computed from, itself included; returns how many. */
uint32_t taint_slice(const struct graph *graph, struct adjacency sources, uint32_t node,
                     uint32_t slice[TAINT_SLICE_LIMIT]);

#endif

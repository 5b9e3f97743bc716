/* The domain of a trace: how a value or a condition varies between threads. */
#ifndef ANALYSIS_THREADS_TAINT_H
#define ANALYSIS_THREADS_TAINT_H

#include "analysis/cfg.h"
#include "analysis/solver.h"

/* A node with none of these is the same in every thread of the grid. */
enum taint {
    TAINT_THREAD = 1 << 0,  /* made from the thread's place in its block */
    TAINT_BLOCK = 1 << 1,   /* made from the block's place in the grid */
    TAINT_UNKNOWN = 1 << 2, /* may vary between threads, or not */
    TAINT_SIGNAL = 1 << 3,  /* read from another thread by an atomic or ordered access */
    TAINT_STACK = 1 << 4,   /* may be an address in the thread's own memory */
    TAINT_SHARED = 1 << 5,  /* may be an address in shared memory */
    TAINT_LANE = 1 << 6,    /* computed from the lane's number, so it differs within a warp */
    TAINT_ROW = 1 << 7,   /* from %tid.y or %tid.z, which differ within a warp if rows are short */
    TAINT_MIXED = 1 << 8, /* not linear in the lane's number, as `%tid.x ^ 1` or `index[%tid.x]` */
    TAINT_INPUT = 1 << 9, /* from a parameter, from memory or from the shape of the launch */
};

#define TAINT_IN_WARP (TAINT_LANE | TAINT_ROW | TAINT_MIXED)
/* Each pointer that the kernel is given, and each global variable, has one of these bits. */
#define TAINT_BUFFERS UINT64_C(0xffff0000)
/* Each shared variable has one of these bits, which its addresses carry. Some have the same. */
#define TAINT_VARIABLES (UINT64_MAX << 32)
#define TAINT_VARIES (TAINT_THREAD | TAINT_BLOCK | TAINT_UNKNOWN)

/* What a node makes of the taints that reach it. */
enum filter {
    FILTER_NONE,
    FILTER_CONDITION, /* decides whether code runs: only variation passes */
    FILTER_BLUR,      /* turns known variation into TAINT_UNKNOWN, as a shuffle does */
    FILTER_WARP,      /* may even out the lanes of a warp, as `%tid.x >> 5` does */
    FILTER_MIX,       /* is not linear, as `xor` and `rem` */
    FILTER_SCALE,     /* is a product, and so no pointer */
    FILTER_LOAD,      /* what memory holds at the address that reaches it */
    FILTER_LOCK,      /* unknown if a signal reaches it: threads may be taking turns */
    FILTER_CLOBBER,   /* unknown if a stack address reaches it */
};

extern const struct domain taint_domain;

uint32_t taint_node(struct graph *graph, uint64_t taint, enum filter filter);
/* The inputs of each node. */
struct adjacency taint_sources(const struct graph *graph);

#endif

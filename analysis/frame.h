/* A function's stack and parameter variables, as cells of one address each. Following them one by
 * one keeps unoptimised code, where every value is spilled, as exact as optimised code. */
#ifndef ANALYSIS_FRAME_H
#define ANALYSIS_FRAME_H

#include "analysis/graph.h"
#include "analysis/values.h"

/* Where an address points. */
struct spot {
    uint32_t symbol; /* NO_INDEX if it is not known to be within one variable of the frame */
    bool is_exact;
    int64_t offset;
};

struct cell {
    uint64_t number;
    uint32_t node;
};

struct object {
    uint32_t any_store; /* flows to every cell */
    uint32_t any_load;  /* every cell flows to it */
    VECTOR(struct cell) cells;
    bool is_argument, is_result; /* of some call that the function makes */
};

struct frame {
    const struct values *values;
    struct spot *spots;      /* by value; NULL if the function takes no address */
    struct object **objects; /* by symbol; made when first needed */
    struct table cell_nodes;
};

struct frame *frame_build(struct graph *graph, const struct values *values);
struct spot frame_spot(const struct frame *frame, const struct operand *address);
struct object *frame_object(struct graph *graph, struct frame *frame, uint32_t symbol);
uint32_t frame_cell(struct graph *graph, struct frame *frame, uint32_t symbol, uint64_t number);
/* Lets pointers that we cannot place read and write the variable. */
void frame_escape(struct graph *graph, struct frame *frame, uint32_t symbol);

#endif

/* ldmatrix and stmatrix, which Triton and XLA also use just to move values between lanes. Lanes
 * 8m to 8m+7 give the addresses of the rows of matrix m; each lane holds two of its elements. */
#include "device/cpu/memory.h"
#include "device/cpu/semantics.h"

#define SIDE 8
#define ELEMENT_BYTES 2
#define ROW_BYTES (SIDE * ELEMENT_BYTES)

static uint8_t *element_of(uint8_t *const *rows, uint32_t lane, uint32_t half, bool transposed) {
    const uint32_t major = lane / 4;
    const uint32_t minor = lane % 4 * 2 + half;
    return transposed ? rows[minor] + major * ELEMENT_BYTES : rows[major] + minor * ELEMENT_BYTES;
}

static void execute_matrices(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes) {
    const struct opcode *opcode = instruction->statement->opcode;
    const bool loads = instruction->result_count > 0;
    const bool transposed = opcode_has(opcode, ".trans");
    const uint32_t count = loads ? instruction->result_count : instruction->source_count - 1;
    require_whole_warp(warp, lanes);

    struct access access =
        access_of(warp, instruction->space, loads ? ACCESS_LOAD : ACCESS_STORE, ROW_BYTES);
    uint8_t *rows[WARP_SIZE];
    access_lanes(&access, instruction->sources, (uint32_t)low_bits(count * SIDE), rows);
    for (uint32_t matrix = 0; matrix < count; matrix++) {
        FOR_EACH_LANE(lane, lanes) {
            uint8_t *low = element_of(rows + matrix * SIDE, lane, 0, transposed);
            uint8_t *high = element_of(rows + matrix * SIDE, lane, 1, transposed);
            if (loads) {
                slot_write(warp, &instruction->results[matrix], lane,
                           scalar_at(high, ELEMENT_BYTES) << 16 | scalar_at(low, ELEMENT_BYTES));
            } else {
                const uint64_t pair = slot_read(warp, &instruction->sources[1 + matrix], lane);
                memcpy(low, &pair, ELEMENT_BYTES);
                memcpy(high, (const uint8_t *)&pair + ELEMENT_BYTES, ELEMENT_BYTES);
            }
        }
    }
}

const struct semantics MATRIX_SEMANTICS[] = {
    {"ldmatrix|stmatrix", "sync aligned m8n8 x1|x2|x4 [trans] b16 " IN_SHARED,
     .execute = execute_matrices},
    {0},
};

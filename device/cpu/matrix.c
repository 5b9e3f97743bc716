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

    struct memory_access access =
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

/* ---- Matrices of bytes, 16 to a row ---- */

struct byte_place {
    uint32_t row, column;
};

/* Where byte `index` of a lane's registers lies, counting the rows of all the matrices. */
static struct byte_place place_of_byte(bool loads, bool transposed, uint32_t lane, uint32_t index) {
    const uint32_t group = lane / 4, member = lane % 4, word = index / 4, byte = index % 4;
    if (!transposed) /* m8n16 */
        return (struct byte_place){word * 8 + group, member * 4 + byte};
    if (loads) /* m16n16 */
        return (struct byte_place){word / 2 * 16 + member * 4 + byte, group + word % 2 * 8};
    return (struct byte_place){word * 8 + member * 2 + byte % 2, group + byte / 2 * 8}; /* m16n8 */
}

/* A row may pack elements of 4 or 6 bits, which go to the low bits of a byte each. */
static uint32_t packed_element(const uint8_t *row, uint32_t column, uint32_t bits) {
    const uint32_t start = column * bits;
    const uint64_t bytes = little_endian_load(row + start / 8, bits < 8 ? 2 : 1);
    return (uint32_t)(bytes >> start % 8 & low_bits(bits));
}

static void execute_byte_matrices(struct warp *warp, const struct instruction *instruction,
                                  uint32_t lanes) {
    const struct opcode *opcode = instruction->statement->opcode;
    const bool loads = instruction->result_count > 0, transposed = opcode_has(opcode, ".trans");
    const struct operand_slots *registers = &instruction->operands[!loads];
    const uint32_t bits = opcode_has(opcode, ".b4x16_p64")   ? 4
                          : opcode_has(opcode, ".b6x16_p32") ? 6
                                                             : 8;
    require_whole_warp(warp, lanes);

    struct memory_access access =
        access_of(warp, instruction->space, loads ? ACCESS_LOAD : ACCESS_STORE, ROW_BYTES);
    uint8_t *rows[WARP_SIZE];
    access_lanes(&access, instruction->sources,
                 (uint32_t)low_bits((uint64_t)registers->count * SIDE), rows);
    FOR_ALL_LANES(lane) {
        uint8_t bytes[4 * sizeof(uint32_t)];
        slots_to_bytes(warp, lane, registers->slots, registers->count, bytes, sizeof(uint32_t));
        for (uint32_t i = 0; i < registers->count * sizeof(uint32_t); i++) {
            const struct byte_place place = place_of_byte(loads, transposed, lane, i);
            if (loads)
                bytes[i] = (uint8_t)packed_element(rows[place.row], place.column, bits);
            else
                rows[place.row][place.column] = bytes[i];
        }
        slots_from_bytes(warp, lane, instruction->results, instruction->result_count, bytes,
                         sizeof(uint32_t));
    }
}

#define BYTE_MATRICES "sync aligned m8n16|m16n16|m16n8 x1|x2|x4 [trans] " IN_SHARED

const struct semantics MATRIX_SEMANTICS[] = {
    {"ldmatrix|stmatrix", BYTE_MATRICES " b8", .execute = execute_byte_matrices},
    {"ldmatrix", BYTE_MATRICES " b8x16 b6x16_p32|b4x16_p64", .execute = execute_byte_matrices},
    {"ldmatrix|stmatrix", "sync aligned m8n8 x1|x2|x4 [trans] b16 " IN_SHARED,
     .execute = execute_matrices},
    {0},
};

/* movmatrix, ldmatrix and stmatrix, which Triton and XLA also use just to move values between
 * lanes. Lanes 8m to 8m+7 give the addresses of the rows of matrix m; each lane holds two of its
 * elements. */
#include "device/cpu/memory.h"
#include "device/cpu/semantics.h"

#define SIDE 8
#define ELEMENT_BYTES 2
#define ROW_BYTES (SIDE * ELEMENT_BYTES)

/* A register's words are such a matrix, row by row. */
static void transpose(uint32_t *words) {
    _Alignas(32) uint16_t from[SIDE][SIDE], to[SIDE][SIDE];
    memcpy(from, words, sizeof from);
    UNROLLED for (size_t i = 0; i < SIDE; i++) {
        UNROLLED for (size_t j = 0; j < SIDE; j++) to[j][i] = from[i][j];
    }
    memcpy(words, to, sizeof to);
}

/* Finds the bytes of each row of `count` matrices. */
static void access_rows(struct warp *warp, uint32_t lanes, uint32_t count, uint8_t **rows) {
    const struct instruction *instruction = warp->current;
    barriers_require_whole_warp(warp, lanes);
    struct memory_access access =
        access_of(warp, instruction->space, instruction->result_count ? ACCESS_LOAD : ACCESS_STORE,
                  ROW_BYTES);
    access_lanes(&access, instruction->sources, (uint32_t)low_bits((uint64_t)count * SIDE), rows);
}

static void execute_matrices(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes) {
    const bool loads = instruction->result_count > 0;
    const struct operand_slots *registers = &instruction->operands[!loads];
    uint8_t *rows[WARP_SIZE];
    access_rows(warp, lanes, registers->count, rows);
    for (size_t matrix = 0; matrix < registers->count; matrix++) {
        struct row staged;
        uint32_t *words = loads ? slot_target(warp, &registers->slots[matrix])->low : staged.low;
        if (!loads)
            slot_stage(warp, &registers->slots[matrix], &staged);
        for (size_t i = 0; loads && i < SIDE; i++)
            memcpy(words + i * SIDE / 2, rows[matrix * SIDE + i], ROW_BYTES);
        if (instruction->modifiers & MOD_TRANSPOSE)
            transpose(words);
        for (size_t i = 0; !loads && i < SIDE; i++)
            memcpy(rows[matrix * SIDE + i], words + i * SIDE / 2, ROW_BYTES);
    }
}

static void execute_transpose(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes) {
    struct row values;
    barriers_require_whole_warp(warp, lanes);
    slot_stage(warp, instruction->sources, &values);
    transpose(values.low);
    results_write_words(warp, instruction, lanes, &values);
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
    const bool loads = instruction->result_count > 0,
               transposed = instruction->modifiers & MOD_TRANSPOSE;
    const struct operand_slots *registers = &instruction->operands[!loads];
    const uint32_t bits = opcode_has(opcode, ".b4x16_p64")   ? 4
                          : opcode_has(opcode, ".b6x16_p32") ? 6
                                                             : 8;
    uint8_t *rows[WARP_SIZE];
    access_rows(warp, lanes, registers->count, rows);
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
    {"movmatrix", "sync aligned m8n8 trans b16", .execute = execute_transpose},
    {0},
};

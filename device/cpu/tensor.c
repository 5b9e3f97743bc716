/* Where the ISA is silent, this follows an H100: see tests/scripts/device/test_tensor_copies.py. */
#include "device/cpu/tensor.h"

#include "base/bytes.h"

#include <inttypes.h>

enum { MAP_ALIGNMENT = 64, TILE_ALIGNMENT = 128, CHUNK = TENSOR_CHUNK_BYTES };

/* ---- Making a map ---- */

PREPARER(tensor_prepare_map_replace) {
    for (const struct tensor_map_field *field = TENSOR_MAP_FIELDS; field->name; field++)
        if (opcode_has(instruction->statement->opcode, text_format(arena, ".%s", field->name)))
            instruction->detail = field;
}

void execute_tensor_map_replace(struct warp *warp, const struct instruction *instruction,
                                uint32_t lanes) {
    const struct tensor_map_field *field = instruction->detail;
    const bool is_array = field->item_count > 1;
    struct memory_access access =
        access_of(warp, instruction->space, ACCESS_STORE, TENSOR_MAP_BYTES);
    FOR_EACH_LANE(lane, lanes) {
        uint8_t *map = access_bytes(&access, lane, slot_address(warp, instruction->sources, lane));
        const uint64_t index = is_array ? slot_read(warp, &instruction->sources[1], lane) : 0;
        const uint64_t value =
            slot_read(warp, &instruction->sources[1 + is_array], lane) - field->is_count;
        if (index < field->item_count)
            memcpy(map + field->offset + index * field->item_size, &value, field->item_size);
        if (field->offset == offsetof(struct tensor_map, global_address))
            memcpy(map + offsetof(struct tensor_map, tag), &(uint64_t){TENSOR_MAP_TAG},
                   sizeof(uint64_t));
    }
}

/* tensormap.cp_fenceproxy, which the whole warp runs to make one copy. */
void execute_tensor_map_publish(struct warp *warp, const struct instruction *instruction,
                                uint32_t lanes) {
    barriers_require_whole_warp(warp, lanes);
    struct memory_access from = access_of(warp, SPACE_SHARED, ACCESS_LOAD, TENSOR_MAP_BYTES);
    struct memory_access to = access_of(warp, SPACE_GLOBAL, ACCESS_STORE, TENSOR_MAP_BYTES);
    const uint32_t lane = lowest_lane(lanes);
    const uint8_t *map =
        access_bytes(&from, lane, slot_address(warp, &instruction->sources[1], lane));
    memcpy(access_bytes(&to, lane, slot_address(warp, instruction->sources, lane)), map,
           TENSOR_MAP_BYTES);
}

/* ---- Starting a copy ---- */

/* A reduction's type is in the map, so it is prepared for each: as the bulk reduction of that type,
 * or with no `compute` if there is no such instruction. */
PREPARER(tensor_prepare_reduction) {
    const struct opcode *opcode = instruction->statement->opcode;
    struct text name = {0};
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (modifier_is_in(opcode->modifiers[i], "add|min|max|inc|dec|" SET_LOGIC))
            name = opcode->modifiers[i];
    struct instruction *by_type = NEW_ARRAY(arena, struct instruction, TENSOR_ELEMENT_COUNT);
    for (uint32_t i = 0; i < TENSOR_ELEMENT_COUNT; i++) {
        const struct tensor_element *element = &TENSOR_ELEMENTS[i];
        const char *type = element->name;
        if (modifier_is_in(name, SET_LOGIC) && !element->is_float)
            type = text_format(arena, "b%d", 8 * element->size);
        const bool needs_noftz = text_is(name, ".add") && element->is_float && element->size == 2;
        const struct opcode *bulk = opcode_decode(
            arena, text_of(text_format(
                       arena, "cp.reduce.async.bulk.global.shared::cta.bulk_group%.*s%s.%s",
                       TEXT_ARGS(name), needs_noftz ? ".noftz" : "", type)));
        if (bulk->form_count)
            HANDLER_SET.find(arena, bulk, &by_type[i]);
    }
    instruction->detail = by_type;
}

static const struct instruction *reduction_of(const struct instruction *instruction,
                                              const struct tensor_map *map) {
    const struct instruction *by_type = instruction->detail;
    return by_type ? &by_type[map->elemtype] : NULL;
}

/* How many positions the box takes along an axis. The first axis ignores its element stride, unless
 * it is interleaved. An interleaved tensor's axes are W, H, D, the slice of channels, and N, and a
 * box takes one slice whatever its size there. */
static uint32_t box_count(const struct tensor_map *map, uint32_t axis) {
    if (map->interleave_layout && axis + 1 == map->rank)
        return 1;
    const uint32_t step = axis || map->interleave_layout ? map->element_stride[axis] + 1U : 1;
    return map->box_dim[axis] / step + 1;
}

/* The positions that the rows of a tile go through along an axis. */
struct range {
    int64_t first, last;
};

static struct range range_of(const struct tensor_copy *copy, uint32_t axis) {
    const struct tensor_map *map = &copy->map;
    if (map->tag != TENSOR_IM2COL_TAG)
        return (struct range){copy->start[axis],
                              copy->start[axis] + (box_count(map, axis) - 1) *
                                                      (map->element_stride[axis] + INT64_C(1))};
    if (axis == map->rank)
        return (struct range){0, INT64_MAX};
    return (struct range){map->lower_corner[axis - 1],
                          (int64_t)map->global_dim[axis] + map->upper_corner[axis - 1]};
}

static void validate_map(struct warp *warp, const struct instruction *instruction, uint32_t lane,
                         const struct tensor_map *map, uint32_t rank) {
    if (map->tag != TENSOR_MAP_TAG && map->tag != TENSOR_IM2COL_TAG &&
        map->tag != TENSOR_INTERLEAVED_TAG)
        fault_raise(
            warp, lane, "operand",
            "make one with tensormap.replace, or with cuTensorMapEncodeTiled under 'ptxfix exec'",
            "this address holds no tensor map that the CPU device can read");
    if (!tensor_map_is_supported(map))
        fault_unavailable(
            warp, lane, "unsupported",
            "the CPU device has no tensor maps with packed types or with swizzles of larger atoms");
    if ((map->tag == TENSOR_IM2COL_TAG) !=
        opcode_has_any(instruction->statement->opcode, "im2col|im2col_no_offs"))
        fault_raise(warp, lane, "operand", NULL,
                    "the copy and its map must both be tiled, or both be im2col");
    if (map->rank + 1U != rank)
        fault_raise(warp, lane, "operand", NULL,
                    "a copy of rank %" PRIu32 " is given a map of rank %u", rank, map->rank + 1U);
    if (tensor_map_fault(map))
        fault_raise(warp, lane, "operand", tensor_map_fault(map), "the tensor map is not valid");
    if (reduction_of(instruction, map) && !reduction_of(instruction, map)->compute)
        fault_raise(warp, lane, "operand", NULL, "this reduction does not exist for a tensor of %s",
                    TENSOR_ELEMENTS[map->elemtype].name);
}

uint64_t tensor_copy_read(struct warp *warp, const struct instruction *instruction, uint32_t lane,
                          struct tensor_copy *copy) {
    const bool is_load = instruction->space == SPACE_SHARED;
    const struct operand_slots *tensor = &instruction->operands[is_load];
    const struct tensor_map *map = &copy->map;
    struct memory_access access = access_of(warp, SPACE_GENERIC, ACCESS_LOAD, TENSOR_MAP_BYTES);
    access.alignment = MAP_ALIGNMENT;
    memcpy(&copy->map, access_bytes(&access, lane, slot_address(warp, tensor->slots, lane)),
           sizeof *map);
    validate_map(warp, instruction, lane, map, tensor->count - 1);
    const uint32_t size = tensor_map_item_size(map);
    const bool is_im2col = map->tag == TENSOR_IM2COL_TAG;
    uint64_t rows = is_im2col ? map->pixels : 1, packed = 0;
    for (uint32_t axis = 0; axis <= map->rank; axis++) {
        const int32_t start = copy->start[axis] =
            (int32_t)slot_read(warp, &tensor->slots[1 + axis], lane);
        rows *= axis ? box_count(map, axis) : 1;
        if (!is_load && start < 0)
            fault_raise(warp, lane, "operand", "only a load may start before the tensor",
                        "the box of a store starts at %" PRId32, start);
        if (!is_im2col || axis == 0 || axis == map->rank)
            continue;
        if (start < range_of(copy, axis).first || start > range_of(copy, axis).last)
            fault_raise(warp, lane, "operand", "check the coordinates, and the corners of the map",
                        "the first pixel is outside the bounding box, at %" PRId32, start);
        if (!is_load && (map->lower_corner[axis - 1] < 0 || map->upper_corner[axis - 1] > 0))
            fault_raise(warp, lane, "operand", "only a load's corners may lie outside",
                        "the bounding box of a store is larger than the tensor");
        /* The offsets are added into fields of one word, so a large one spills into the next. */
        const uint32_t bits = 16U / (map->rank - 1U);
        packed += is_load ? slot_read(warp, &instruction->operands[3].slots[axis - 1], lane) : 0;
        copy->offsets[axis] = (uint16_t)(packed & low_bits(bits));
        packed >>= bits;
    }
    copy->rows = rows;
    if ((uint32_t)copy->start[0] * size % CHUNK != 0)
        fault_raise(warp, lane, "misaligned", "the first coordinate must be a multiple of 16 bytes",
                    "the box starts at element %" PRId32 " of a row, and an element has %" PRIu32
                    " bytes",
                    copy->start[0], size);
    if (slot_address(warp, instruction->operands[!is_load].slots, lane) % TILE_ALIGNMENT != 0)
        fault_raise(warp, lane, "misaligned", "declare it with .align 128",
                    "the tile of a tensor copy is not at a multiple of 128 bytes in shared memory");
    return rows * box_count(map, 0) * size;
}

/* ---- Moving the bytes ---- */

/* Gives the global address of element 0 of the row at `position`, and moves that on to the next
 * row. False if the row lies outside the tensor. */
static bool take_row(const struct tensor_copy *copy, int64_t *position, uint64_t *address) {
    const struct tensor_map *map = &copy->map;
    bool is_inside = true, carries = true;
    *address = map->global_address;
    for (uint32_t axis = 1; axis <= map->rank; axis++) {
        const int64_t at = position[axis] + copy->offsets[axis];
        is_inside &= at >= 0 && at <= map->global_dim[axis];
        *address += (uint64_t)at * map->global_stride[axis - 1];
        position[axis] += carries ? map->element_stride[axis] + 1 : 0;
        carries = position[axis] > range_of(copy, axis).last;
        position[axis] = carries ? range_of(copy, axis).first : position[axis];
    }
    return is_inside;
}

/* Rounds to nearest even. Every NaN becomes the same one. */
static uint32_t rounded_to_tf32(uint32_t bits) {
    const uint32_t step = UINT32_C(1) << 13;
    if (bits << 1 > UINT32_C(0xff000000))
        return INT32_MAX & -step;
    return (bits + step / 2 - !(bits & step)) & -step;
}

static void load_chunk(const struct tensor_map *map, uint8_t *chunk, const uint8_t *from,
                       size_t size) {
    for (size_t at = 0; at < CHUNK && size < CHUNK; at += 2)
        memcpy(chunk + at, &(uint16_t){map->fill_mode ? 0x7ff7 : 0}, 2);
    if (size)
        memcpy(chunk, from, size);
    for (size_t at = 0; at < size && TENSOR_ELEMENTS[map->elemtype].is_tf32; at += 4)
        memcpy(chunk + at, &(uint32_t){rounded_to_tf32((uint32_t)scalar_at(chunk + at, 4))}, 4);
}

void tensor_copy_access(struct memory_access stage, const struct instruction *instruction,
                        uint32_t lane, const struct tensor_copy *copy, uint64_t tile) {
    const struct tensor_map *map = &copy->map;
    const struct tensor_element *element = &TENSOR_ELEMENTS[map->elemtype];
    const struct instruction *reduction = reduction_of(instruction, map);
    const bool is_load = instruction->space == SPACE_SHARED;
    struct memory_access shared = stage, global = stage;
    shared.space = SPACE_SHARED;
    shared.kind = is_load ? ACCESS_STORE : ACCESS_LOAD;
    shared.size = shared.alignment = global.alignment = CHUNK;
    global.space = SPACE_GLOBAL;
    global.kind = is_load ? ACCESS_LOAD : reduction ? ACCESS_UPDATE : ACCESS_STORE;

    /* A store writes whole chunks, so it runs past the end of a row that ends inside one. */
    const uint32_t size = tensor_map_item_size(map);
    const uint64_t exact_end = (map->global_dim[0] + UINT64_C(1)) * size;
    const int64_t row_end = (int64_t)(is_load ? exact_end : aligned_up(exact_end, CHUNK));
    const uint32_t box_bytes = box_count(map, 0) * size;
    const uint32_t skipped = map->interleave_layout ? map->element_stride[0] * size : 0;
    /* Under a swizzle, a row takes its whole width even if it is shorter, unless it is interleaved.
     */
    const uint32_t pitch = map->swizzle_mode && !map->interleave_layout
                               ? (uint32_t)CHUNK << map->swizzle_mode
                               : box_bytes;
    int64_t position[TENSOR_MOST_DIMENSIONS];
    for (uint32_t axis = 0; axis < TENSOR_MOST_DIMENSIONS; axis++)
        position[axis] = copy->start[axis];
    for (uint64_t row = 0, row_address; row < copy->rows; row++) {
        const bool is_inside = take_row(copy, position, &row_address);
        for (uint32_t at = 0; at < box_bytes; at += CHUNK) {
            const int64_t offset =
                (int64_t)copy->start[0] * size + at + (int64_t)(at / size) * skipped;
            const int64_t left = is_inside && offset >= 0 ? row_end - offset : 0;
            global.size = left <= 0 ? 0 : left < CHUNK ? (uint64_t)left : CHUNK;
            if (!global.size && !is_load)
                continue;
            /* The swizzle flips bits 4 to 6 of the address by bits 7 to 9, or fewer of each. */
            uint64_t address = tile + row * pitch + at;
            address ^= (address >> 7 & low_bits(map->swizzle_mode)) << 4;
            uint8_t *chunk = access_bytes(&shared, lane, address);
            uint8_t *bytes =
                global.size ? access_bytes(&global, lane, row_address + (uint64_t)offset) : NULL;
            if (stage.stage != STAGE_COMPLETED)
                continue;
            /* An f32 addition flushes subnormals as a global atomic does, but only on request. */
            if (is_load)
                load_chunk(map, chunk, bytes, global.size);
            else if (reduction)
                atomic_update(reduction, element->flushes, bytes, chunk, CHUNK);
            else
                memcpy(bytes, chunk, CHUNK);
        }
    }
}

#include "isa/tensor_map.h"

#include <string.h>

enum { WIDEST_INTERLEAVE = 2 }; /* 32 bytes */
enum { LARGEST_BOX = 256, LARGEST_STEP = 8, WIDEST_SWIZZLE = 3, MOST_PIXELS = 1024 };

#define FIELD(name, type)                                                                          \
    "" #name, offsetof(struct tensor_map, name), sizeof(type),                                     \
        sizeof((struct tensor_map){0}.name) / sizeof(type)

const struct tensor_map_field TENSOR_MAP_FIELDS[] = {
    {FIELD(tag, uint64_t), false},
    {FIELD(global_address, uint64_t), false},
    {FIELD(global_stride, uint64_t), false},
    {FIELD(global_dim, uint32_t), true},
    {FIELD(box_dim, uint8_t), true},
    {FIELD(element_stride, uint8_t), true},
    {FIELD(elemtype, uint8_t), false},
    {FIELD(swizzle_mode, uint8_t), false},
    {FIELD(fill_mode, uint8_t), false},
    {FIELD(rank, uint8_t), false},
    {FIELD(interleave_layout, uint8_t), false},
    {FIELD(swizzle_atomicity, uint8_t), false},
    {0},
};

const struct tensor_element TENSOR_ELEMENTS[TENSOR_ELEMENT_COUNT] = {
    {"u8", .size = 1},
    {"u16", .size = 2},
    {"u32", .size = 4},
    {"s32", .size = 4},
    {"u64", .size = 8},
    {"s64", .size = 8},
    {"f16", 2, .is_float = true},
    {"f32", 4, .is_float = true},
    {"f32", 4, .is_float = true, .flushes = true},
    {"f64", 8, .is_float = true},
    {"bf16", 2, .is_float = true},
    {"f32", 4, .is_float = true, .is_tf32 = true},
    {"f32", 4, .is_float = true, .is_tf32 = true, .flushes = true},
};

/* By CUtensorMapDataType, whose order is not that of tensormap.replace. */
static const uint8_t ELEMTYPES[TENSOR_ELEMENT_COUNT] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 11, 12};

uint32_t tensor_map_data_type(const struct tensor_map *map) {
    return (uint32_t)((const uint8_t *)memchr(ELEMTYPES, map->elemtype, sizeof ELEMTYPES) -
                      ELEMTYPES);
}

bool tensor_map_is_supported(const struct tensor_map *map) {
    return map->elemtype < TENSOR_ELEMENT_COUNT && map->swizzle_mode <= WIDEST_SWIZZLE &&
           map->interleave_layout <= WIDEST_INTERLEAVE && !map->swizzle_atomicity;
}

uint32_t tensor_map_item_size(const struct tensor_map *map) {
    return map->interleave_layout ? (uint32_t)TENSOR_CHUNK_BYTES * map->interleave_layout
                                  : TENSOR_ELEMENTS[map->elemtype].size;
}

const char *tensor_map_fault(const struct tensor_map *map) {
    const uint32_t alignment =
        map->interleave_layout ? tensor_map_item_size(map) : TENSOR_CHUNK_BYTES;
    if (map->global_address % alignment)
        return "the tensor's address must be a multiple of 16, or of 32 if that is its interleave";
    for (uint32_t i = 0; i < map->rank && i + 1 < TENSOR_MOST_DIMENSIONS; i++)
        if (map->global_stride[i] % alignment || map->global_stride[i] >> 40)
            return "each stride must be below 2^40, and aligned as the tensor's address is";
    if (map->interleave_layout && map->rank < 2)
        return "an interleaved tensor must have a rank of 3 or more";
    const struct tensor_element *element = &TENSOR_ELEMENTS[map->elemtype];
    const uint32_t row_bytes = (map->box_dim[0] + 1U) * element->size;
    const bool must_fit_swizzle = map->swizzle_mode && !map->interleave_layout;
    if (row_bytes % TENSOR_CHUNK_BYTES ||
        (must_fit_swizzle && row_bytes > (uint32_t)TENSOR_CHUNK_BYTES << map->swizzle_mode))
        return "a row of the box must be a multiple of 16 bytes, and no longer than the swizzle";
    return map->fill_mode > element->is_float ? "only floats can be filled with NaN" : NULL;
}

const char *tensor_map_encode(void *map, const struct tensor_map_request *request) {
    if (request->data_type >= TENSOR_ELEMENT_COUNT || request->swizzle > WIDEST_SWIZZLE)
        return "packed types and swizzles of larger atoms are not supported";
    if (request->rank - 1 >= TENSOR_MOST_DIMENSIONS || request->fill > 1 ||
        request->interleave > WIDEST_INTERLEAVE)
        return "the rank must be from 1 to 5, the fill 0 or 1, and the interleave 0, 1 or 2";
    union {
        uint8_t bytes[TENSOR_MAP_BYTES];
        struct tensor_map fields;
    } whole = {{0}};
    whole.fields.tag = request->interleave ? TENSOR_INTERLEAVED_TAG : TENSOR_MAP_TAG;
    whole.fields.interleave_layout = (uint8_t)request->interleave;
    whole.fields.global_address = request->address;
    whole.fields.elemtype = ELEMTYPES[request->data_type];
    whole.fields.swizzle_mode = (uint8_t)request->swizzle;
    whole.fields.fill_mode = (uint8_t)request->fill;
    whole.fields.rank = (uint8_t)(request->rank - 1);
    for (uint32_t i = 0; i < request->rank; i++) {
        if (request->sizes[i] - 1 > UINT32_MAX)
            return "each size must be from 1 to 2^32";
        if (request->box[i] - 1 >= LARGEST_BOX || request->steps[i] - 1 >= LARGEST_STEP)
            return "each side of the box must be from 1 to 256, and each element stride from 1 to "
                   "8";
        whole.fields.global_dim[i] = (uint32_t)(request->sizes[i] - 1);
        whole.fields.box_dim[i] = (uint8_t)(request->box[i] - 1);
        whole.fields.element_stride[i] = (uint8_t)(request->steps[i] - 1);
        if (i > 0)
            whole.fields.global_stride[i - 1] = request->strides[i - 1];
    }
    const char *fault = tensor_map_fault(&whole.fields);
    if (!fault)
        memcpy(map, &whole, sizeof whole);
    return fault;
}

const char *tensor_map_make_im2col(void *map, const int *lower, const int *upper, uint32_t pixels) {
    struct tensor_map fields;
    memcpy(&fields, map, sizeof fields);
    if (fields.interleave_layout)
        return "an im2col map that is also interleaved is not supported";
    if (fields.rank < 2 || pixels - 1 >= MOST_PIXELS)
        return "the rank must be from 3 to 5, and a column have from 1 to 1024 pixels";
    const int limit = 1 << (16 / (fields.rank - 1) - 1);
    for (uint32_t i = 0; i + 1 < fields.rank; i++) {
        if (lower[i] < -limit || lower[i] >= limit || upper[i] < -limit || upper[i] >= limit)
            return "a corner must fit into 16, 8 or 5 bits, for a rank of 3, 4 or 5";
        if (lower[i] > (int64_t)fields.global_dim[1 + i] + upper[i])
            return "the bounding box is empty";
        fields.lower_corner[i] = (int16_t)lower[i];
        fields.upper_corner[i] = (int16_t)upper[i];
    }
    fields.tag = TENSOR_IM2COL_TAG;
    fields.pixels = (uint16_t)pixels;
    memcpy(map, &fields, sizeof fields);
    return NULL;
}

const char *tensor_map_replace_address(void *map, uint64_t address) {
    if (address % TENSOR_CHUNK_BYTES)
        return "the tensor's address must be a multiple of 16";
    memcpy((char *)map + offsetof(struct tensor_map, global_address), &address, sizeof address);
    return NULL;
}

bool tensor_map_is_lowered(const void *map) {
    const uint64_t tag = TENSOR_MAP_TAG;
    return memcmp((const char *)map + offsetof(struct tensor_map, tag), &tag, sizeof tag) == 0;
}

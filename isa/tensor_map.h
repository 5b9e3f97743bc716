/* Our layout of a tensor map. NVIDIA's 128 bytes are opaque, so the CPU device, and code that is
 * lowered to a GPU before sm_90, keep this in them. tensormap.replace writes it field by field, and
 * the host with the functions below. */
#ifndef ISA_TENSOR_MAP_H
#define ISA_TENSOR_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TENSOR_MAP_BYTES 128
#define TENSOR_MAP_TAG UINT64_C(0x316d786966787470) /* "ptxfixm1" */
/* Only the CPU device reads these two kinds. Lowered code stops at their tags. */
#define TENSOR_IM2COL_TAG UINT64_C(0x3169786966787470)      /* "ptxfixi1" */
#define TENSOR_INTERLEAVED_TAG UINT64_C(0x316c786966787470) /* "ptxfixl1" */
#define TENSOR_MOST_DIMENSIONS 5
#define TENSOR_CHUNK_BYTES 16 /* the unit of alignment and of swizzling */

/* The fields have the names and the values that tensormap.replace gives them, but the three kinds
 * of count are one less, so that a map of zeros means what it does to the hardware. */
struct tensor_map {
    uint64_t tag, global_address, global_stride[TENSOR_MOST_DIMENSIONS - 1];
    uint32_t global_dim[TENSOR_MOST_DIMENSIONS];
    uint8_t box_dim[TENSOR_MOST_DIMENSIONS], element_stride[TENSOR_MOST_DIMENSIONS];
    uint8_t elemtype, swizzle_mode, fill_mode;
    uint8_t rank, interleave_layout, swizzle_atomicity;
    /* Only with TENSOR_IM2COL_TAG. The box is then one pixel, and a copy takes so many of them. The
     * corners of the bounding box count from the first and the last pixel in W, H and D. */
    uint16_t pixels;
    int16_t lower_corner[TENSOR_MOST_DIMENSIONS - 2], upper_corner[TENSOR_MOST_DIMENSIONS - 2];
};

struct tensor_map_field {
    const char *name;
    size_t offset, item_size;
    uint32_t item_count;
    bool is_count; /* it is stored less one */
};

/* Ends with an empty one. */
extern const struct tensor_map_field TENSOR_MAP_FIELDS[];

struct tensor_element {
    const char *name; /* of the type that a reduction works in */
    uint8_t size;
    bool is_float, is_tf32, flushes;
};

/* By `elemtype`. The packed types that follow these are not supported. */
#define TENSOR_ELEMENT_COUNT 13
extern const struct tensor_element TENSOR_ELEMENTS[TENSOR_ELEMENT_COUNT];

/* The arguments of cuTensorMapEncodeTiled, with the numbers of its enumerations. */
struct tensor_map_request {
    uint32_t data_type, rank;
    uint64_t address;
    const uint64_t *sizes, *strides; /* there is one stride fewer than the rank */
    const uint32_t *box, *steps;
    uint32_t interleave, swizzle, fill;
};

/* Fills the map and returns NULL, or says what is wrong with the request. */
const char *tensor_map_encode(void *map, const struct tensor_map_request *request);
/* Turns such a map, whose box is one pixel, into that of cuTensorMapEncodeIm2col. */
const char *tensor_map_make_im2col(void *map, const int *lower, const int *upper, uint32_t pixels);
/* As cuTensorMapReplaceAddress, for a map that tensor_map_encode has filled. */
const char *tensor_map_replace_address(void *map, uint64_t address);
/* Whether these 128 bytes have our tag. */
bool tensor_map_is_lowered(const void *map);
/* The CUtensorMapDataType of a supported map. */
uint32_t tensor_map_data_type(const struct tensor_map *map);
/* The bytes of one position along the first axis: an element, or 16 or 32 bytes of interleaved
 * channels. */
uint32_t tensor_map_item_size(const struct tensor_map *map);
/* Whether the map has only features that ptxfix implements. */
bool tensor_map_is_supported(const struct tensor_map *map);
/* What is wrong with a supported map, or NULL. */
const char *tensor_map_fault(const struct tensor_map *map);

#endif

#include "isa/limits.h"

const uint32_t limits_grid_size[3] = {INT32_MAX, 65535, 65535};
const uint32_t limits_block_size[3] = {1024, 1024, 64};

/* For sm_70 to sm_89, shared memory is the largest carve-out in the toolkit's cuda_occupancy.h,
 * less the 1 KiB that the driver reserves from sm_80 on. */
static const struct gpu_limits generations[] = {
    {120, 99, 0, 0, 1536, 24, 24},         {110, 227, 0, 0, 1536, 24, 24},
    {107, 227, 0, 0, 1024, 16, 24},        {100, 227, 0, 0, 2048, 32, 24},
    {90, 227, 0x210, 0x210, 2048, 32, 24}, {89, 99, 0x160, 0, 1536, 24, 24},
    {88, 99, 0x160, 0, 1536, 16, 24},      {87, 163, 0x160, 0, 1536, 16, 24},
    {86, 99, 0x160, 0, 1536, 16, 24},      {80, 163, 0x160, 0, 2048, 32, 24},
    {75, 64, 0x160, 0, 1024, 16, 24},      {70, 96, 0x160, 0, 2048, 32, 24},
    {50, 48, 0, 0, 2048, 32, 16},          {0, 48, 0, 0, 2048, 16, 16},
};

const struct gpu_limits *gpu_limits(uint32_t sm) {
    const struct gpu_limits *row = generations;
    while (sm < row->first_sm)
        row++;
    return row;
}

uint32_t max_shared_bytes(uint32_t sm) {
    return gpu_limits(sm)->shared_kib << 10;
}

uint32_t limits_largest_shared(void) {
    uint32_t kib = 0;
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        kib = generations[i].shared_kib > kib ? generations[i].shared_kib : kib;
    return kib << 10;
}

uint32_t limits_static_shared(struct target target) {
    return target.suffix == 'a' ? max_shared_bytes(target.sm) : DEFAULT_SHARED_BYTES;
}

/* The GPU that the CPU device poses as. */
#include "base/file.h"
#include "binary/binary.h"
#include "intercept/cpu/driver.h"

#include <link.h>
#include <stdio.h>

/* The newest GPU whose instructions the CPU device runs. */
#define PREFERRED_SM 90
/* Few, because programs size their grids by this number. */
#define MULTIPROCESSORS 8
/* %clock counts instructions, so at this rate a kernel that waits for a time takes about that. */
#define CLOCK_KHZ 10000

/* Of the PTX in a fatbin: the newest up to PREFERRED_SM, or else the oldest. 0 if it has none. */
static uint32_t fatbin_sm(const struct binary *binary, const struct fatbin *fatbin) {
    uint32_t best = 0;
    for (uint32_t i = 0; i < fatbin->entry_count; i++) {
        const struct entry *entry = &fatbin_items(binary, fatbin)[i].entry;
        const uint32_t sm = entry->target.sm;
        if (entry_is_module(entry) &&
            (!best || (best > PREFERRED_SM ? sm < best : sm > best && sm <= PREFERRED_SM)))
            best = sm;
    }
    return best;
}

struct inquiry {
    const char *path;
    uint32_t sm;
};

static void find_sm_of_file(struct job *job, void *context) {
    struct inquiry *inquiry = context;
    struct text bytes;
    struct elf elf;
    bool is_mapped;
    if (!file_map(job, job->arena, inquiry->path, &bytes, &is_mapped) ||
        !elf_read(job->arena, bytes, &elf) || !elf_section_named(&elf, ".nv_fatbin"))
        return;
    const struct binary *binary = binary_read(job, job->arena, inquiry->path, bytes, is_mapped);
    for (uint32_t i = 0; binary && i < binary->fatbins.count; i++) {
        /* With -rdc the last input is NVIDIA's device runtime, whose PTX is for the newest GPU. */
        const struct fatbin *fatbin = &binary->fatbins.items[i];
        const uint32_t sm = fatbin_sm(binary, fatbin);
        if (sm > inquiry->sm && !(fatbin->is_link_input && inquiry->sm))
            inquiry->sm = sm;
    }
}

/* Stops at the first that has PTX. The program comes first, and has no name. */
static int visit_loaded_file(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size;
    struct inquiry *inquiry = context;
    inquiry->path = *file->dlpi_name ? file->dlpi_name : "/proc/self/exe";
    job_run(NO_SETTINGS, NULL, find_sm_of_file, inquiry);
    return inquiry->sm != 0;
}

void gpu_pose(struct job *job, void *unused) {
    (void)unused;
    const char *target = channel_setting("target");
    struct inquiry inquiry = {.sm = target ? target_named(text_of(target)).sm : 0};
    if (!inquiry.sm)
        dl_iterate_phdr(visit_loaded_file, &inquiry);
    driver_device = emulator_open(object_arena(&driver_process, job));
    emulator_settings(driver_device)->sm = inquiry.sm ? inquiry.sm : PREFERRED_SM;
    emulator_settings(driver_device)->multiprocessors = MULTIPROCESSORS;
}

/* How much one multiprocessor holds, from the CUDA Programming Guide. */
static const struct capacity {
    uint32_t first_sm, threads, blocks;
} CAPACITIES[] = {
    {110, 1536, 24}, {103, 2048, 32}, {101, 1536, 24}, {90, 2048, 32}, {89, 1536, 24},
    {86, 1536, 16},  {80, 2048, 32},  {75, 1024, 16},  {0, 2048, 32},
};

/* The rest are in device/cuda/attributes.txt, or 0: textures, surfaces, peers and IPC. */
uint32_t gpu_attribute(CUdevice_attribute attribute) {
    const uint32_t sm = gpu_sm(), reserved = sm >= 80 ? 1024 : 0;
    const struct capacity *capacity = CAPACITIES;
    while (sm < capacity->first_sm)
        capacity++;
    const uint32_t values[CU_DEVICE_ATTRIBUTE_MAX] = {
#define CPU_ANSWER(attribute, value) [attribute] = (value),
#include "cuda_api.def"
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = sm / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = sm % 10,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_BLOCK_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = limits_block_size[0],
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = limits_block_size[1],
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = limits_block_size[2],
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = limits_grid_size[0],
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = limits_grid_size[1],
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = limits_grid_size[2],
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = capacity->threads,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = capacity->blocks,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = DEFAULT_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = max_shared_bytes(sm),
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] =
            max_shared_bytes(sm) + reserved,
        [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = reserved,
        [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = MAX_CONST_BYTES,
        [CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH] = sm >= 90,
        [CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED] = sm >= 90,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = MULTIPROCESSORS,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = CLOCK_KHZ,
        [CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE] = sm >= 80 ? 1 << 20 : 0,
        [CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE] = sm >= 80 ? 128 << 20 : 0,
    };
    return values[attribute];
}

CUresult cuDriverGetVersion(int *version) {
    return ANSWER(version, CUDA_VERSION);
}

DOES(cuDeviceGetCount, ANSWER(count, 1))
DOES(cuDeviceCanAccessPeer, ANSWER(can, 0))
DOES(cuDeviceGet, ANSWER(device, 0))
DOES(cuDeviceGetUuid_v2, ANSWER(uuid, (CUuuid){"ptxfix CPU"}))
DOES(cuDeviceTotalMem_v2, ANSWER(bytes, emulator_settings(driver_device)->memory_bytes))

BODY(cuDeviceGetAttribute) {
    VALID(attribute < CU_DEVICE_ATTRIBUTE_MAX);
    return ANSWER(value, (int)gpu_attribute(attribute));
}

BODY(cuDeviceComputeCapability) {
    TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

BODY(cuDeviceGetName) {
    VALID(size > 0);
    snprintf(name, (size_t)size, "ptxfix CPU device (sm_%u)", gpu_sm());
    return CUDA_SUCCESS;
}

BODY(cuDeviceGetPCIBusId) {
    VALID(size > 0 && snprintf(id, (size_t)size, "0000:00:00.0") < size);
    return CUDA_SUCCESS;
}

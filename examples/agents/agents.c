/* An agent simulation whose buffers keep moving. It runs once for each way of giving the kernel
 * their addresses, checks that all ways agree bit for bit, and prints what each one costs.
 *
 * Usage: agents agents.cu */
#include "kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_POPULATION = 1 << 20,
    DOUBLINGS = 2,
    LAST_POPULATION = FIRST_POPULATION << DOUBLINGS,
    STEPS_PER_SIZE = 3,
    BLOCK = 256,
    SAMPLES = 31,
};

enum { BASELINE, CONSTANT, POINTER_TEXT, POINTER_TEMPLATE, ARRAY_TEXT, ARRAY_TEMPLATE, WAY_COUNT };

static const struct way {
    const char *name;
    enum declaration declaration;
    enum method method;
} ways[WAY_COUNT] = {
    [BASELINE] = {"__device__ pointer variables", DEVICE_POINTERS, SET_VARIABLES},
    [CONSTANT] = {"__constant__ pointer variables", CONSTANT_POINTERS, SET_VARIABLES},
    [POINTER_TEXT] = {"--pointer, inlined as text", DEVICE_POINTERS, INLINE_TEXT},
    [POINTER_TEMPLATE] = {"--pointer, bound in the cubin", DEVICE_POINTERS, BIND_TEMPLATE},
    [ARRAY_TEXT] = {"extern arrays, inlined as text", EXTERN_ARRAYS, INLINE_TEXT},
    [ARRAY_TEMPLATE] = {"extern arrays, bound in the cubin", EXTERN_ARRAYS, BIND_TEMPLATE},
};

struct population {
    int count;
    CUdeviceptr buffers[BUFFER_COUNT];
};

/* Medians, in microseconds. */
struct result {
    double step;
    struct cost rebind;
};

/* ---- The simulation ---- */

/* Moves the agents into buffers for `count`, and makes up the newcomers. */
static void resize(struct population *population, int count) {
    const size_t kept = (size_t)population->count * sizeof(float);
    const size_t newcomers = (size_t)(count - population->count);
    float *values = allocated(malloc(newcomers * sizeof(float)));
    uint32_t seed = (uint32_t)count;
    for (int i = 0; i < BUFFER_COUNT; i++) {
        for (size_t j = 0; j < newcomers; j++) {
            seed = seed * 1664525 + 1013904223;
            values[j] = (float)(seed >> 8) / (1 << 24);
        }
        CUdeviceptr larger = 0;
        DRIVER(cuMemAlloc(&larger, (size_t)count * sizeof(float)));
        DRIVER(cuMemcpyHtoD(larger + kept, values, newcomers * sizeof(float)));
        if (kept > 0) {
            DRIVER(cuMemcpyDtoD(larger, population->buffers[i], kept));
            DRIVER(cuCtxSynchronize());
            DRIVER(cuMemFree(population->buffers[i]));
        }
        population->buffers[i] = larger;
    }
    population->count = count;
    free(values);
}

/* The positions that one step wrote are the next one's input. */
static void swap_positions(struct population *population) {
    for (int axis = 0; axis < 2; axis++) {
        const CUdeviceptr old = population->buffers[X + axis];
        population->buffers[X + axis] = population->buffers[OX + axis];
        population->buffers[OX + axis] = old;
    }
}

static void step(const struct kernel *kernel, int count) {
    void *arguments[] = {&count};
    DRIVER(cuLaunchKernel(kernel->step, (unsigned)count / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL,
                          arguments, NULL));
}

/* Gives the final contents of all buffers. */
static float *simulate(struct kernel *kernel, struct population *population) {
    for (int count = FIRST_POPULATION; count <= LAST_POPULATION; count *= 2) {
        resize(population, count);
        for (int i = 0; i < STEPS_PER_SIZE; i++) {
            kernel_rebind(kernel, population->buffers);
            step(kernel, count);
            swap_positions(population);
        }
    }
    float *state = allocated(malloc(sizeof(float) * LAST_POPULATION * BUFFER_COUNT));
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        DRIVER(cuMemcpyDtoH(state + i * LAST_POPULATION, population->buffers[i],
                            sizeof(float) * LAST_POPULATION));
    }
    return state;
}

/* ---- The benchmark ---- */

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double samples[SAMPLES]) {
    qsort(samples, SAMPLES, sizeof *samples, compare_doubles);
    return samples[SAMPLES / 2];
}

static double time_step(const struct kernel *kernel, int count) {
    CUevent start = NULL;
    CUevent end = NULL;
    DRIVER(cuEventCreate(&start, CU_EVENT_DEFAULT));
    DRIVER(cuEventCreate(&end, CU_EVENT_DEFAULT));
    double samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        float milliseconds = 0;
        step(kernel, count); /* keeps the GPU busy while the timed one is queued */
        DRIVER(cuEventRecord(start, NULL));
        step(kernel, count);
        DRIVER(cuEventRecord(end, NULL));
        DRIVER(cuEventSynchronize(end));
        DRIVER(cuEventElapsedTime(&milliseconds, start, end));
        samples[i] = 1e3 * milliseconds;
    }
    DRIVER(cuEventDestroy(start));
    DRIVER(cuEventDestroy(end));
    return median(samples);
}

static struct cost time_rebind(struct kernel *kernel, struct population *population) {
    double options[SAMPLES];
    double ptxfix[SAMPLES];
    double load[SAMPLES];
    double unload[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        swap_positions(population);
        const struct cost cost = kernel_rebind(kernel, population->buffers);
        step(kernel, population->count);
        options[i] = cost.options;
        ptxfix[i] = cost.ptxfix;
        load[i] = cost.load;
        unload[i] = cost.unload;
    }
    return (struct cost){median(options), median(ptxfix), median(load), median(unload)};
}

static double total(struct cost cost) {
    return cost.options + cost.ptxfix + cost.load + cost.unload;
}

static void print_results(const struct result results[WAY_COUNT]) {
    const struct result *baseline = &results[BASELINE];
    printf("%-34s %8s %8s | %8s %8s %8s %8s | %s\n", "Microseconds", "step", "speed-up", "options",
           "ptxfix", "load", "unload", "steps that repay a rebind");
    for (int i = 0; i < WAY_COUNT; i++) {
        const struct result *result = &results[i];
        const struct cost cost = result->rebind;
        printf("%-34s %8.1f %7.2fx | %8.1f %8.1f %8.1f %8.1f | ", ways[i].name, result->step,
               baseline->step / result->step, cost.options, cost.ptxfix, cost.load, cost.unload);
        const double extra = total(cost) - total(baseline->rebind);
        if (result->step < baseline->step) {
            printf("%.1f\n", extra > 0 ? extra / (baseline->step - result->step) : 0);
        } else {
            printf("-\n");
        }
    }
    const struct cost bound = results[ARRAY_TEMPLATE].rebind;
    printf("\nBind plus load is %.0fx as fast as the driver's compile of the inlined text.\n",
           results[ARRAY_TEXT].rebind.load / (bound.ptxfix + bound.load));
}

/* ---- The program ---- */

static char *read_source(const char *path) {
    FILE *file = fopen(path, "r");
    char *text = NULL;
    size_t capacity = 0;
    if (file == NULL || getdelim(&text, &capacity, '\0', file) < 0) {
        fail(path, "cannot be read");
    }
    fclose(file);
    return text;
}

static void open_gpu(void) {
    /* With its cache on, the driver would compile each text only the first time. */
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    CUdevice device = 0;
    CUcontext context = NULL;
    char name[128];
    DRIVER(cuInit(0));
    DRIVER(cuDeviceGet(&device, 0));
    DRIVER(cuDeviceGetName(name, sizeof name, device));
    DRIVER(cuDevicePrimaryCtxRetain(&context, device));
    DRIVER(cuCtxSetCurrent(context));
    printf("%s, %d agents, medians of %d\n\n", name, LAST_POPULATION, SAMPLES);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fail("usage", "agents agents.cu");
    }
    char *source = read_source(argv[1]);
    open_gpu();
    struct result results[WAY_COUNT];
    void *expected = NULL;
    for (int i = 0; i < WAY_COUNT; i++) {
        struct kernel kernel = kernel_compile(source, ways[i].declaration, ways[i].method);
        struct population population = {0};
        void *state = simulate(&kernel, &population);
        if (i == BASELINE) {
            expected = state;
        } else if (memcmp(state, expected, sizeof(float) * LAST_POPULATION * BUFFER_COUNT) != 0) {
            fail(ways[i].name, "the result differs from that with pointer variables");
        } else {
            free(state);
        }
        results[i].rebind = time_rebind(&kernel, &population);
        results[i].step = time_step(&kernel, population.count);
        kernel_free(&kernel);
        for (int j = 0; j < BUFFER_COUNT; j++) {
            DRIVER(cuMemFree(population.buffers[j]));
        }
    }
    print_results(results);
    printf("All %d ways gave identical results.\n", WAY_COUNT);
    free(expected);
    free(source);
    return EXIT_SUCCESS;
}

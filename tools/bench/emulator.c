/* How fast the CPU device runs matmul.ptx and mma.ptx on one core. The results are checked. */
#include "device/cpu/emulator.h"
#include "base/file.h"
#include "parser/parser.h"

#include <stdio.h>
#include <time.h>

enum { WORDS = 4096, BLOCKS = 32, THREADS = 128, TILES = 64, ROUNDS = 5 };

enum { MMA_STEPS = 256, MMA_SIZE = 16 * 8 * 16 };

static uint32_t product(const uint32_t *in, uint32_t block, uint32_t thread) {
    uint32_t sum = 0;
    for (uint32_t tile = 0; tile < TILES; tile++)
        for (uint32_t i = 0; i < 16; i++)
            sum += in[(tile * THREADS + thread / 16 * 16 + i) % WORDS] *
                   in[(tile * TILES + block * THREADS + i % 8 * 16 + thread % 16) % WORDS];
    return sum;
}

/* A lane's first result is in column 2 * (lane % 4), which four lanes of B hold. */
static uint32_t tensor_product(const uint32_t *in, uint32_t block, uint32_t thread) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < 4; i++)
        sum += 4 * (in[block * THREADS + thread / 32 * 32 + thread % 4 * 8 + i] & 7);
    return sum * MMA_STEPS;
}

static const struct benchmark {
    const char *name, *unit;
    uint32_t (*expected)(const uint32_t *in, uint32_t block, uint32_t thread);
    double work; /* in units; 0 to count the instructions */
} BENCHMARKS[] = {
    {"matmul", "thread-instructions", product, 0},
    {"mma", "multiply-adds", tensor_product, BLOCKS *THREADS / 32.0 * MMA_STEPS *MMA_SIZE},
};

/* Of processor time, which other work on the machine disturbs least. */
static double best_microseconds(struct job *job, struct device_module *module,
                                const struct launch *launch) {
    struct builder output = {.arena = job->arena};
    double best = 0;
    for (int round = 0; round < ROUNDS && !job_failed(job); round++) {
        const clock_t start = clock();
        module->device->launch(job, module, launch, &output, NULL);
        const double microseconds = (double)(clock() - start) * 1e6 / CLOCKS_PER_SEC;
        best = round == 0 || microseconds < best ? microseconds : best;
    }
    return best;
}

static void measure(struct job *job, const struct benchmark *benchmark) {
    const char *path = text_format(job->arena, "tools/bench/%s.ptx", benchmark->name);
    struct text source;
    if (!file_read(job, job->arena, path, &source))
        return;
    const struct module *module = parse_bytes(job, job->arena, path, source);
    struct device *device = emulator_open(job->arena);
    uint32_t *words = NEW_ARRAY(job->arena, uint32_t, WORDS);
    uint32_t *results = NEW_ARRAY(job->arena, uint32_t, WORDS);
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i * UINT32_C(2654435761);

    uint64_t arguments[3] = {0};
    const struct text contents = {(const char *)words, WORDS * sizeof *words};
    for (int i = 0; i < 2; i++)
        if (!module || !device->allocate(job, device, "a buffer", contents.size, &arguments[i]) ||
            !device->write(job, device, arguments[i], contents))
            return;
    struct device_module *loaded =
        device->load(job, device, (struct device_image){.module = module});
    struct launch launch = {
        .kernel = "k",
        .grid = {BLOCKS, 1, 1},
        .block = {THREADS, 1, 1},
        .shared_bytes = 2 * THREADS * sizeof *words,
        .layout = kernel_layout(job->arena, module_find(module, text_of("k"))->function),
        .parameters = (const uint8_t *)arguments,
    };
    const double best = best_microseconds(job, loaded, &launch);
    launch.finds_races = true;
    const double with_races = best_microseconds(job, loaded, &launch);
    if (job_failed(job) || !device->read(job, device, arguments[1], results, contents.size))
        return;
    for (uint32_t i = 0; i < WORDS; i++) {
        if (results[i] != benchmark->expected(words, i / THREADS, i % THREADS)) {
            report_error(job, NOWHERE, "mismatch", "word %u of the product is wrong", i);
            return;
        }
    }
    const double count =
        benchmark->work > 0 ? benchmark->work : (double)emulator_instruction_count(device);
    printf("%s: %.1f M %s in %.0f ms (best of %d), %.0f M a second; --races takes %.1f times as "
           "long\n",
           benchmark->name, count / 1e6, benchmark->unit, best / 1e3, ROUNDS, count / best,
           with_races / best);
}

static void measure_all(struct job *job, void *context) {
    (void)context;
    for (size_t i = 0; i < COUNT_OF(BENCHMARKS) && !job_failed(job); i++)
        measure(job, &BENCHMARKS[i]);
}

int main(void) {
    ptxfix_report *report = ptxfix_report_new();
    const ptxfix_status status = job_run(NO_SETTINGS, report, measure_all, NULL);
    ptxfix_buffer diagnostics = {0};
    if (status != PTXFIX_OK &&
        ptxfix_report_format(report, PTXFIX_PLAIN, &diagnostics) == PTXFIX_OK)
        fwrite(diagnostics.data, 1, diagnostics.size, stderr);
    ptxfix_buffer_free(&diagnostics);
    ptxfix_report_free(report);
    return status != PTXFIX_OK;
}

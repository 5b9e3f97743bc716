/* How fast the CPU device runs matmul.ptx on one core. The result is checked. */
#include "device/cpu/emulator.h"
#include "parser/parser.h"

#include <stdio.h>
#include <time.h>

enum { WORDS = 4096, BLOCKS = 32, THREADS = 128, TILES = 64, ROUNDS = 5 };

static const char KERNEL_PATH[] = "tools/bench/matmul.ptx";

static uint32_t product(const uint32_t *in, uint32_t block, uint32_t thread) {
    uint32_t sum = 0;
    for (uint32_t tile = 0; tile < TILES; tile++)
        for (uint32_t i = 0; i < 16; i++)
            sum += in[(tile * THREADS + thread / 16 * 16 + i) % WORDS] *
                   in[(tile * TILES + block * THREADS + i % 8 * 16 + thread % 16) % WORDS];
    return sum;
}

static void measure(struct job *job, void *context) {
    const struct module *module =
        parse_bytes(job, job->arena, KERNEL_PATH, *(const struct text *)context);
    struct device *device = emulator_open(job);
    uint32_t *words = NEW_ARRAY(job->arena, uint32_t, WORDS);
    uint32_t *results = NEW_ARRAY(job->arena, uint32_t, WORDS);
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i * UINT32_C(2654435761);

    uint64_t arguments[3] = {0};
    const struct text contents = {(const char *)words, WORDS * sizeof *words};
    if (!module || !device->allocate(device, "in", contents, &arguments[0]) ||
        !device->allocate(device, "out", contents, &arguments[1]))
        return;
    const struct launch launch = {
        .module = module,
        .kernel = "k",
        .grid = {BLOCKS, 1, 1},
        .block = {THREADS, 1, 1},
        .shared_bytes = 2 * THREADS * sizeof *words,
        .layout = kernel_layout(job->arena, module_find(module, text_of("k"))->function),
        .parameters = (const uint8_t *)arguments,
    };
    struct builder output = {.arena = job->arena};
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        /* Processor time, which other work on the machine disturbs least. */
        const clock_t start = clock();
        if (!device->launch(device, &launch, &output, NULL) ||
            !device->read(device, arguments[1], results, contents.size))
            return;
        const double microseconds = (double)(clock() - start) * 1e6 / CLOCKS_PER_SEC;
        best = round == 0 || microseconds < best ? microseconds : best;
    }
    for (uint32_t i = 0; i < WORDS; i++) {
        if (results[i] != product(words, i / THREADS, i % THREADS)) {
            report_error(job, NOWHERE, "mismatch", "word %u of the product is wrong", i);
            return;
        }
    }
    const double count = (double)emulator_instruction_count(device);
    printf("matmul: %.1f M thread-instructions in %.0f ms (best of %d), %.0f M a second\n",
           count / 1e6, best / 1e3, ROUNDS, count / best);
}

int main(void) {
    static char source[1 << 16];
    FILE *file = fopen(KERNEL_PATH, "rb");
    if (!file) {
        perror(KERNEL_PATH);
        return 1;
    }
    struct text text = {source, fread(source, 1, sizeof source - 1, file)};
    fclose(file);

    ptxfix_report *report = ptxfix_report_new();
    const ptxfix_status status = job_run(NO_SETTINGS, report, measure, &text);
    ptxfix_buffer diagnostics = {0};
    if (status != PTXFIX_OK &&
        ptxfix_report_format(report, PTXFIX_PLAIN, &diagnostics) == PTXFIX_OK)
        fwrite(diagnostics.data, 1, diagnostics.size, stderr);
    ptxfix_buffer_free(&diagnostics);
    ptxfix_report_free(report);
    return status != PTXFIX_OK;
}

/* What the CPU device keeps from one launch, and one job, to the next. */
#include "device/cpu/emulator.h"
#include "tests/unit/helpers.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

static const char MODULE[] = TEST_HEADER
    ".extern .func (.reg .b64 p) malloc(.reg .b64 n);\n"
    ".extern .func free(.reg .b64 p);\n"
    ".global .u32 counter = 40;\n"
    ".const .u32 step = 1;\n"
    ".global .u64 kept;\n"
    ".func (.reg .b32 r) seven() { mov.u32 r, 7; }\n"
    ".entry count(.param .u64 p) { .reg .b32 r; ld.const.u32 r, [step]; red.add.u32 [counter], r; "
    "}\n"
    ".entry size(.param .u64 p) { .reg .b32 r; .reg .b64 a;\n"
    "  ld.param.u64 a, [p]; mov.u32 r, %ntid.x; st.u32 [a], r; }\n"
    ".entry point(.param .u64 p) { .reg .b64 a; mov.u64 a, seven; st.u64 [kept], a; }\n"
    ".entry follow(.param .u64 p) { .reg .b32 r; .reg .b64 a; .reg .pred q;\n"
    "  ld.u64 a, [kept]; setp.eq.u64 q, a, 0; @q ret;\n"
    "  type: .callprototype (.reg .b32 _) _ (); call (r), a, (), type;\n"
    "  ld.param.u64 a, [p]; st.u32 [a], r; }\n"
    ".entry take(.param .u64 p) { .reg .b64 a;\n"
    "  call (a), malloc, (4); st.u32 [a], 5; st.u64 [kept], a; }\n"
    /* Each block sets its word. Block 8 takes far longer than the others, and then traps. */
    ".entry fails(.param .u64 p) { .reg .b32 b, i; .reg .b64 a; .reg .pred q, late;\n"
    "  ld.param.u64 a, [p]; mov.u32 b, %ctaid.x; mad.wide.u32 a, b, 4, a; st.u32 [a], 1;\n"
    "  setp.eq.u32 late, b, 8; selp.u32 i, 1000000, 2000, late;\n"
    "  L: sub.u32 i, i, 1; setp.ne.u32 q, i, 0; @q bra L; @late trap; }\n"
    /* It asks in the first word, and waits for an answer in the second. Like the next, it is then
     * undone and run again. */
    ".entry asks(.param .u64 p) { .shared .u32 s; .reg .b32 r; .reg .b64 a; .reg .pred q;\n"
    "  ld.shared.u32 r, [s]; ld.param.u64 a, [p]; red.add.u32 [a], 1;\n"
    "  L: ld.volatile.u32 r, [a+4]; setp.eq.u32 q, r, 0; @q bra L; }\n"
    /* It reads unwritten shared memory, so it is undone and run again. */
    ".entry give(.param .u64 p) { .shared .u32 s; .reg .b32 r; .reg .b64 a;\n"
    "  ld.shared.u32 r, [s]; ld.u64 a, [kept]; atom.add.u32 r, [a], 1; call free, (a);\n"
    "  ld.param.u64 a, [p]; red.add.u32 [a], r; }\n";

struct fixture {
    struct job job;
    struct device *device;
    struct device_module *module;
    uint64_t buffer;
};

static uint32_t *word_at(uint64_t address) {
    uint32_t *word = NULL;
    memcpy((void *)&word, &address, sizeof word);
    return word;
}

static int set_up(void **state) {
    struct fixture *fixture = *state = NEW(test_arena(), struct fixture);
    struct job *job = &fixture->job;
    job->arena = arena_child(test_arena());
    struct device *device = fixture->device = emulator_open(job->arena);
    fixture->module = device->load(job, device, (struct device_image){test_parse(MODULE), {0}});
    return !device->allocate(job, device, "the buffer", 4, &fixture->buffer);
}

static int tear_down(void **state) {
    arena_free(((struct fixture *)*state)->job.arena);
    return 0;
}

struct request {
    struct device_module *module;
    struct launch launch;
};

static void launch_in_job(struct job *job, void *context) {
    struct request *request = context;
    struct builder output = {.arena = job->arena};
    const struct module *ptx = request->module->image.module;
    request->launch.layout =
        kernel_layout(job->arena, module_find(ptx, text_of(request->launch.kernel))->function);
    request->module->device->launch(job, request->module, &request->launch, &output, NULL);
}

/* Returns the diagnostics of a launch that fails, and "" for one that does not. */
static const char *launch_blocks(const struct fixture *fixture, const char *kernel, uint32_t blocks,
                                 uint32_t threads, uint64_t pointer) {
    struct request request = {fixture->module,
                              {kernel,
                               {blocks, 1, 1},
                               {threads, 1, 1},
                               .parameters = (const uint8_t *)&pointer,
                               .timeout = 60}};
    ptxfix_report *report = ptxfix_report_new();
    const bool failed = job_run(NO_SETTINGS, report, launch_in_job, &request) != PTXFIX_OK;
    const char *diagnostics = failed ? test_diagnostics(report) : "";
    ptxfix_report_free(report);
    return diagnostics;
}

static const char *launch(const struct fixture *fixture, const char *kernel, uint32_t threads,
                          uint64_t pointer) {
    return launch_blocks(fixture, kernel, 1, threads, pointer);
}

static uint32_t *variable(struct fixture *fixture, const char *name) {
    uint64_t address = 0, size = 0;
    assert_true(
        fixture->device->find_variable(&fixture->job, fixture->module, name, &address, &size));
    return word_at(address);
}

static void variables_last_as_long_as_their_module(void **state) {
    struct fixture *fixture = *state;
    assert_string_equal(launch(fixture, "count", 2, 0), "");
    *variable(fixture, "step") = 100;
    assert_string_equal(launch(fixture, "count", 1, 0), "");
    assert_int_equal(*variable(fixture, "counter"), 142);
    const struct device_image image = fixture->module->image;
    fixture->device->unload(fixture->module);
    assert_int_equal(emulator_memory_used(fixture->device), 4);
    fixture->module = fixture->device->load(&fixture->job, fixture->device, image);
    assert_int_equal(*variable(fixture, "counter"), 40);
}

static void a_decoded_kernel_sees_each_launch(void **state) {
    const struct fixture *fixture = *state;
    for (uint32_t threads = 1; threads < 100; threads *= 7) {
        assert_string_equal(launch(fixture, "size", threads, fixture->buffer), "");
        assert_int_equal(*word_at(fixture->buffer), threads);
    }
}

static void a_function_pointer_passes_between_kernels(void **state) {
    const struct fixture *fixture = *state;
    assert_string_equal(launch(fixture, "follow", 1, fixture->buffer), "");
    assert_string_equal(launch(fixture, "point", 1, 0), "");
    assert_string_equal(launch(fixture, "follow", 1, fixture->buffer), "");
    assert_int_equal(*word_at(fixture->buffer), 7);
}

static void the_heap_outlives_a_launch(void **state) {
    const struct fixture *fixture = *state;
    assert_string_equal(launch(fixture, "take", 1, 0), "");
    assert_string_equal(launch(fixture, "give", 1, fixture->buffer), "");
    assert_int_equal(*word_at(fixture->buffer), 5);
    assert_contains(launch(fixture, "give", 1, fixture->buffer), "[use-after-free]");
}

static void freed_memory_is_named(void **state) {
    const struct fixture *fixture = *state;
    assert_false(fixture->device->free(fixture->device, fixture->buffer + 1));
    assert_true(fixture->device->free(fixture->device, fixture->buffer));
    assert_false(fixture->device->free(fixture->device, fixture->buffer));
    assert_contains(launch(fixture, "size", 1, fixture->buffer),
                    "comes after free: offset 0 of the buffer");
}

static void the_hosts_memory_needs_registering(void **state) {
    struct fixture *fixture = *state;
    uint32_t words[2] = {0};
    const uint64_t second = (uintptr_t)&words[1];
    assert_contains(launch(fixture, "size", 3, second), "[out-of-bounds]");
    for (int round = 0; round < 2; round++) {
        assert_true(emulator_register(&fixture->job, fixture->device, "host", words, sizeof words));
        assert_false(emulator_register(&fixture->job, fixture->device, "host", &words[1], 4));
        assert_string_equal(launch(fixture, "size", 3, second), "");
        assert_int_equal(words[1], 3);
        assert_true(emulator_unregister(fixture->device, words));
    }
    assert_contains(launch(fixture, "size", 3, second), "[use-after-free]");
}

static void the_host_sees_no_block_after_a_fault(void **state) {
    struct fixture *fixture = *state;
    uint32_t words[32] = {0};
    assert_true(emulator_register(&fixture->job, fixture->device, "host", words, sizeof words));
    assert_contains(launch_blocks(fixture, "fails", COUNT_OF(words), 32, (uintptr_t)words),
                    "[trap]");
    for (uint32_t block = 0; block < COUNT_OF(words); block++)
        assert_int_equal(words[block], block <= 8);
}

static void *answer(void *context) {
    volatile uint32_t *words = context;
    while (words[0] == 0)
        sched_yield();
    words[1] = 7;
    return NULL;
}

static void an_undo_keeps_what_the_host_wrote(void **state) {
    struct fixture *fixture = *state;
    uint32_t words[2] = {0};
    pthread_t host;
    assert_true(emulator_register(&fixture->job, fixture->device, "host", words, sizeof words));
    emulator_pin(fixture->device, (uintptr_t)words);
    assert_int_equal(pthread_create(&host, NULL, answer, words), 0);
    assert_string_equal(launch(fixture, "asks", 1, (uintptr_t)words), "");
    pthread_join(host, NULL);
    assert_int_equal(words[0], 1);
    assert_int_equal(words[1], 7);
}

/* Enough for the device to forget the oldest. */
static void buffers_come_and_go(void **state) {
    struct fixture *fixture = *state;
    struct device *device = fixture->device;
    uint64_t address = 0;
    for (int i = 0; i < 5000; i++) {
        assert_true(device->allocate(&fixture->job, device, "another", 100, &address));
        assert_true(device->free(device, address));
    }
    struct allocation found;
    assert_false(emulator_find(device, address, &found));
    assert_true(emulator_find(device, fixture->buffer + 3, &found));
    assert_int_equal(found.address, fixture->buffer);
    assert_int_equal(emulator_memory_used(device), 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(variables_last_as_long_as_their_module),
        TEST(a_decoded_kernel_sees_each_launch),
        TEST(a_function_pointer_passes_between_kernels),
        TEST(the_heap_outlives_a_launch),
        TEST(freed_memory_is_named),
        TEST(the_hosts_memory_needs_registering),
        TEST(the_host_sees_no_block_after_a_fault),
        TEST(an_undo_keeps_what_the_host_wrote),
        TEST(buffers_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

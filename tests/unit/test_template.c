/* Damaged templates and cubins. None of this needs ptxas. */
#include "base/file.h"
#include "binary/cubin.h"
#include "binary/template/template.h"
#include "passes/memory/bindings.h"
#include "tests/unit/helpers.h"

static struct text stored;
static const struct cubin_template *sample;

static void read_sample(struct job *job, void *context) {
    (void)context;
    if (file_read(job, test_arena(), "tests/template/version1.template", &stored)) {
        sample = template_read(job, test_arena(), "sample", stored);
    }
}

static int set_up(void **state) {
    (void)state;
    return job_run(NO_SETTINGS, NULL, read_sample, NULL) != PTXFIX_OK;
}

static char *copy_of(struct text bytes) {
    return arena_copy(test_arena(), bytes.data, bytes.size, 1);
}

static ptxfix_status open_status(const char *data, size_t size) {
    ptxfix_module *module = NULL;
    const ptxfix_status status = ptxfix_open(data, size, "template", NULL, &module, NULL);
    ptxfix_close(module);
    return status;
}

static void test_version_1_is_read(void **state) {
    (void)state;
    assert_string_equal(sample->architecture, "sm_75");
    assert_int_equal(sample->symbol_count, 2);
    assert_string_equal(sample->symbols[0].name, "slots+8");
    assert_true(sample->symbols[0].is_pointer);
    assert_int_equal(sample->symbols[1].alignment, 4);
    assert_int_equal(sample->symbols[1].patch_count, 3);
    assert_string_equal(sample->kernels[0].name, "k");
    const struct layout layout = sample->kernels[0].layout;
    assert_int_equal(layout.size, 16);
    assert_int_equal(layout.parameters[0].type, TYPE_U64);
    assert_true(layout.parameters[1].is_aggregate);
    assert_int_equal(layout.parameters[1].offset, 8);
    assert_true(text_equal(template_write(test_arena(), sample), stored));
}

static void test_any_change_is_noticed(void **state) {
    (void)state;
    char *bytes = copy_of(stored);
    assert_int_equal(open_status(bytes, stored.size), PTXFIX_OK);
    for (size_t i = 1; i < stored.size; i++) {
        assert_int_equal(open_status(bytes, i), PTXFIX_REFUSED);
        bytes[i] ^= 0x10;
        assert_int_equal(open_status(bytes, stored.size), PTXFIX_REFUSED);
        bytes[i] ^= 0x10;
    }
}

static void test_a_right_checksum_is_not_enough(void **state) {
    (void)state;
    const uint32_t end = (uint32_t)sample->cubin.size;
    const struct template_patch faulty[] = {
        {2, 0, 0, 4, 0}, {0, end - 3, 0, 4, 0}, {0, UINT32_MAX, 0, 4, 0}, {0, 0, 5, 4, 0}};
    struct cubin_template forged = *sample;
    forged.patch_count = 1;
    for (size_t i = 0; i < COUNT_OF(faulty); i++) {
        forged.patches = &faulty[i];
        const struct text bytes = template_write(test_arena(), &forged);
        assert_int_equal(open_status(bytes.data, bytes.size), PTXFIX_REFUSED);
    }
    struct template_kernel kernel = sample->kernels[0];
    kernel.layout.size--;
    forged = *sample;
    forged.kernels = &kernel;
    const struct text bytes = template_write(test_arena(), &forged);
    assert_int_equal(open_status(bytes.data, bytes.size), PTXFIX_REFUSED);
}

/* The sample's cubin still has the relocations of `second`, which serves as a placeholder here. */
static void extract(struct job *job, void *context) {
    struct late_symbol second = {"second", "second", 8, false};
    const struct late_symbols late = {{&second, 1, 1}};
    struct cubin_template bindable = {.source = sample->source, .architecture = "sm_75"};
    if (template_extract(job, *(const struct text *)context, &late, &bindable)) {
        for (uint32_t i = 0; i < bindable.patch_count; i++) {
            const struct template_patch *patch = &bindable.patches[i];
            assert_true((size_t)patch->offset + patch->width <= bindable.cubin.size);
        }
    }
}

static const char *extract_diagnostics(const char *bytes) {
    ptxfix_report *report = ptxfix_report_new();
    struct text image = {bytes, sample->cubin.size};
    job_run(NO_SETTINGS, report, extract, &image);
    const char *diagnostics = test_diagnostics(report);
    ptxfix_report_free(report);
    return diagnostics;
}

static void test_unverified_relocations_are_refused(void **state) {
    (void)state;
    struct cubin cubin;
    assert_true(cubin_read(test_arena(), sample->cubin, &cubin));
    const struct elf_section *section = cubin.elf.sections;
    while (!text_is(section->name, ".rel.text.k")) {
        section++;
    }
    assert_string_equal(extract_diagnostics(sample->cubin.data), "");

    char *bytes = copy_of(sample->cubin);
    bytes[section->header.sh_offset + offsetof(Elf64_Rel, r_info)] = 0x3a;
    assert_contains(extract_diagnostics(bytes), "'second' needs relocation type 0x3a at .text.k+");
    assert_contains(extract_diagnostics(bytes), "inline the addresses in the text");

    bytes = copy_of(sample->cubin);
    const uint64_t code = cubin.elf.sections[section->header.sh_info].header.sh_offset;
    Elf64_Rel relocation;
    assert_true(bytes_copy(section->contents, 0, &relocation, sizeof relocation));
    bytes[code + relocation.r_offset + 4] = 1;
    assert_contains(extract_diagnostics(bytes), "not verified in such a place");
}

/* The sanitizers watch over this one. */
static void test_damaged_cubins_are_read_safely(void **state) {
    (void)state;
    struct text image = {copy_of(sample->cubin), sample->cubin.size};
    char *bytes = (char *)image.data;
    const uint8_t flips[] = {0x01, 0x80, 0xff};
    size_t refused = 0;
    for (size_t i = 0; i < image.size; i++) {
        struct text start = {bytes, i};
        job_run(NO_SETTINGS, NULL, extract, &start);
        for (size_t j = 0; j < COUNT_OF(flips); j++) {
            bytes[i] = (char)(sample->cubin.data[i] ^ flips[j]);
            refused += job_run(NO_SETTINGS, NULL, extract, &image) == PTXFIX_REFUSED;
        }
        bytes[i] = sample->cubin.data[i];
    }
    assert_in_range(refused, 100, image.size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_version_1_is_read),
        cmocka_unit_test(test_any_change_is_noticed),
        cmocka_unit_test(test_a_right_checksum_is_not_enough),
        cmocka_unit_test(test_unverified_relocations_are_refused),
        cmocka_unit_test(test_damaged_cubins_are_read_safely),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}

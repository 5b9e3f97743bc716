/* The readers of templates and cubins, and all that trusts what they accept. */
#include "tests/fuzz/target.h"

#include "binary/cubin.h"
#include "passes/memory/bindings.h"

#include <endian.h>
#include <string.h>

enum { CHECKSUM_AT = 12, SIZE_AT = 16, HEADER_BYTES = 20 };

/* From docs/addresses.md, not from the reader. */
static uint32_t crc32(const char *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ (uint32_t)data[bit / 8] >> bit % 8) & 1) * UINT32_C(0xedb88320);
    return ~crc;
}

/* With the size and the checksum put right, which no mutation would manage. */
static struct text sealed(struct arena *arena, struct text bytes) {
    char *copy = text_copy(arena, bytes);
    const uint32_t size = htole32((uint32_t)bytes.size);
    memcpy(copy + SIZE_AT, &size, sizeof size);
    const uint32_t checksum = htole32(crc32(copy + SIZE_AT, bytes.size - SIZE_AT));
    memcpy(copy + CHECKSUM_AT, &checksum, sizeof checksum);
    return (struct text){copy, bytes.size};
}

static bool try_template(struct session *session, struct text bytes) {
    const ptxfix_module *module = session_open(session, bytes);
    if (!module)
        return false;
    const struct cubin_template *bindable = module->bindable;
    REQUIRE(session, is_printable(session_call(session, ptxfix_describe, module, "")));
    REQUIRE(session, is_printable(session_call(session, ptxfix_describe, module, "json")));
    REQUIRE(session, session_open(session, template_write(session->arena, bindable)));

    struct builder options = {.arena = session->arena};
    builder_puts(&options, "device=cpu\narg=u32:4\narg={u32=1,u32=2}\n");
    for (uint32_t i = 0; i < bindable->symbol_count; i++)
        builder_printf(&options, "pointer=%s=0x7f0000000000\n", bindable->symbols[i].name);
    const char *lines = builder_text(&options).data;
    const struct text cubin = session_call(session, ptxfix_bind, module, lines);
    REQUIRE(session, !cubin.data || cubin.size == bindable->cubin.size);
    session_call(session, ptxfix_run, module, lines);
    return true;
}

struct extraction {
    struct session *session;
    struct text image, template;
};

/* As if ptxas had made the image, and some of its symbols were placeholders. */
static void extract(struct job *job, void *context) {
    struct extraction *extraction = context;
    struct cubin cubin;
    struct late_symbols late = {0};
    VECTOR(struct template_symbol) symbols = {0};
    const bool is_read = cubin_read(job->arena, extraction->image, &cubin);
    for (uint32_t i = 0; is_read && i < cubin.symbol_count; i++) {
        if (cubin.symbols[i].is_section || session_choose(extraction->session, 4) == 0)
            continue;
        const char *name = text_format(job->arena, "s%u", i);
        const char *placeholder = text_copy(job->arena, cubin.symbols[i].name);
        VECTOR_PUSH(job->arena, &late.list, (struct late_symbol){name, placeholder, 1, false});
        VECTOR_PUSH(job->arena, &symbols, (struct template_symbol){name, 1, false, 0});
    }
    struct cubin_template bindable = {.source = &(struct source){.name = "input", .text = ""},
                                      .architecture = "sm_90",
                                      .symbols = symbols.items,
                                      .symbol_count = symbols.count};
    if (template_extract(job, extraction->image, &late, &bindable))
        extraction->template = template_write(extraction->session->arena, &bindable);
}

void fuzz(struct session *session, struct text input) {
    if (template_recognize(input)) {
        if (!try_template(session, input) && input.size >= HEADER_BYTES)
            try_template(session, sealed(session->arena, input));
        return;
    }
    struct extraction extraction = {session, input, {0}};
    session_work(session, NULL, extract, &extraction);
    REQUIRE(session, !extraction.template.data || try_template(session, extraction.template));
}

/* Making a template, and binding one. */
#include "binary/template/template.h"

#include "base/bytes.h"
#include "binary/ptxas/ptxas.h"
#include "isa/versions.h"
#include "passes/memory/bindings.h"
#include "passes/name_patterns.h"
#include "passes/pipeline.h"

#include <inttypes.h>
#include <string.h>

static const enum option_id address_options[] = {OPTION_ADDRESS, OPTION_POINTER};

/* ---- Making ---- */

bool template_wanted(const struct job *job) {
    for (size_t i = 0; i < COUNT_OF(address_options); i++) {
        const struct option_list list = options_all(job->options, address_options[i]);
        for (uint32_t j = 0; j < list.count; j++)
            if (list.items[j].late)
                return true;
    }
    return false;
}

/* Adds what `bind`, `info` and `run` need to know of the text. */
static void describe(struct arena *arena, const struct module *module,
                     const struct late_symbols *late, struct cubin_template *bindable) {
    const uint32_t sm = target_named(text_of(bindable->architecture)).sm;
    struct template_symbol *symbols = NEW_ARRAY(arena, struct template_symbol, late->list.count);
    struct template_kernel *kernels =
        NEW_ARRAY(arena, struct template_kernel, module->function_count);
    for (uint32_t i = 0; i < late->list.count; i++) {
        const struct late_symbol *symbol = &late->list.items[i];
        symbols[bindable->symbol_count++] =
            (struct template_symbol){symbol->name, symbol->alignment, symbol->is_pointer, 0};
    }
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        if (function->is_kernel && function->is_defined)
            kernels[bindable->kernel_count++] = (struct template_kernel){
                text_copy(arena, function->name), kernel_layout_on(arena, function, sm)};
    }
    bindable->symbols = symbols;
    bindable->kernels = kernels;
}

bool template_make(struct job *job, const struct module *module, struct text *bytes) {
    struct late_symbols *late = NEW(job->arena, struct late_symbols);
    pass_context(job)->late = late;
    const struct module *rewritten = pipeline_module(job, module);
    pass_context(job)->late = NULL;
    struct assembly assembly = {.is_template = true};
    if (rewritten == NULL || job_failed(job) || !ptxas_assemble(job, rewritten, &assembly))
        return false;
    if (assembly.linked) {
        report_error(job, place_of_file(module->source), "template",
                     "cannot make a template: patching code that is linked with the device "
                     "runtime is not verified");
        report_note(job, NOWHERE, "give NAME=0xADDRESS instead, to inline it in the text");
        return false;
    }
    struct cubin_template bindable = {.source = module->source,
                                      .architecture = assembly.architecture};
    if (!template_extract(job, assembly.cubin, late, &bindable))
        return false;
    describe(job->arena, rewritten, late, &bindable);
    *bytes = template_write(job->arena, &bindable);
    return true;
}

/* ---- Binding ---- */

static void report_unknown(struct job *job, const struct cubin_template *bindable,
                           const char *name) {
    report_error(job, place_of_file(bindable->source), "address",
                 "the template has no late symbol '%s'", name);
    text_vector names = {0};
    for (uint32_t i = 0; i < bindable->symbol_count && !job->muted; i++)
        VECTOR_PUSH(job->arena, &names, text_of(bindable->symbols[i].name));
    report_nearest_names(job, name, names);
    report_note(job, NOWHERE, "'ptxfix info' lists a template's symbols");
}

/* Notes the option in `given`, by symbol. */
static void take_option(struct job *job, const struct cubin_template *bindable,
                        const struct option *option, const struct option **given) {
    const char *name = binding_name(job->arena, option);
    uint32_t symbol = table_get(&bindable->names, text_of(name));
    for (uint32_t i = 0; name_is_glob(name) && i < bindable->symbol_count; i++) {
        if (!name_matches(job->arena, name, text_of(bindable->symbols[i].name)))
            continue;
        if (symbol != NO_INDEX) {
            report_usage(job, NOWHERE, "an address needs one name, but '%s' matches '%s' and '%s'",
                         name, bindable->symbols[symbol].name, bindable->symbols[i].name);
            return;
        }
        symbol = i;
    }
    if (symbol == NO_INDEX) {
        report_unknown(job, bindable, name);
        return;
    }
    if (option->late)
        report_usage(job, NOWHERE, "'%s' is late already: binding needs its address", name);
    else if (given[symbol] != NULL && given[symbol]->numbers[0] != option->numbers[0])
        report_usage(job, NOWHERE, "'%s' is given two addresses: %s and %s", name,
                     given[symbol]->text, option->text);
    given[symbol] = option;
}

static void check_address(struct job *job, const struct cubin_template *bindable,
                          const struct template_symbol *symbol, const struct option *option) {
    const struct place place = place_of_file(bindable->source);
    if (option == NULL) {
        report_error(job, place, "address", "the address of '%s' is missing", symbol->name);
        report_note(job, NOWHERE, "give --%s %s=0xADDRESS",
                    symbol->is_pointer ? "pointer" : "address", symbol->name);
    } else if (!option->late && option->numbers[0] == 0) {
        report_error(job, place, "address", "the address given for '%s' is null", symbol->name);
        report_note(job, NOWHERE, "allocate the buffer first, and give its device address");
    } else if (!option->late && option->numbers[0] % symbol->alignment != 0) {
        report_error(job, place, "address", "0x%" PRIx64 " is misaligned for '%s'",
                     option->numbers[0], symbol->name);
        report_note(job, NOWHERE, "the code needs a multiple of %" PRIu32, symbol->alignment);
    }
}

bool template_bind(struct job *job, const struct cubin_template *bindable, char *cubin) {
    const struct option **given =
        NEW_ARRAY(job->arena, const struct option *, bindable->symbol_count);
    for (size_t i = 0; i < COUNT_OF(address_options); i++) {
        const struct option_list list = options_all(job->options, address_options[i]);
        for (uint32_t j = 0; j < list.count; j++)
            take_option(job, bindable, &list.items[j], given);
    }
    for (uint32_t i = 0; i < bindable->symbol_count; i++)
        check_address(job, bindable, &bindable->symbols[i], given[i]);
    if (job_failed(job))
        return false;
    memcpy(cubin, bindable->cubin.data, bindable->cubin.size);
    for (uint32_t i = 0; i < bindable->patch_count; i++) {
        const struct template_patch *patch = &bindable->patches[i];
        const uint64_t address = given[patch->symbol]->numbers[0] + (uint64_t)patch->addend;
        little_endian_store(cubin + patch->offset, patch->width, address >> (8 * patch->first));
    }
    return true;
}

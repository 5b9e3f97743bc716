/* --libdevice: NVIDIA's math library, under its own names and under those of libm. */
#include "analysis/header_faults.h"
#include "base/toolkit/nvvm.h"
#include "parser/parser.h"
#include "passes/link/library.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* What C has in <math.h> and libdevice has too, as NAME for double and NAMEf for float. */
static const char libm[] =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi erf erfc exp exp10"
    " exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb j0 j1 jn ldexp lgamma llrint"
    " llround log log10 log1p log2 logb modf nan nearbyint nextafter pow powi remainder remquo rint"
    " round rsqrt scalbn sin sincos sinh sinpi sqrt tan tanh tgamma trunc y0 y1 yn ";

static const char *math_function(struct arena *arena, struct text stem, bool is_float) {
    return strstr(libm, text_format(arena, " %.*s ", TEXT_ARGS(stem)))
               ? text_format(arena, "__nv_%.*s%s", TEXT_ARGS(stem), is_float ? "f" : "")
               : NULL;
}

/* llvm_sin_f32, llvm_powi_f64_i32 */
static const char *from_intrinsic(struct arena *arena, struct text rest) {
    const struct text stem = text_split(&rest, '_'), type = text_split(&rest, '_');
    const bool fits =
        (text_is(type, "f32") || text_is(type, "f64")) && (rest.size == 0 || text_is(rest, "i32"));
    /* These two return a pair in LLVM, and write through a pointer in C. */
    return fits && !text_is(stem, "frexp") && !text_is(stem, "modf")
               ? math_function(arena, stem, text_is(type, "f32"))
               : NULL;
}

/* OpenCL's overloads, after the "_Z": 3sinf is sin(float), and 3powdd is pow(double, double). */
static const char *from_overload(struct arena *arena, const char *mangled) {
    char *stem;
    const unsigned long size = strtoul(mangled, &stem, 10);
    if (size >= strlen(stem))
        return NULL;
    const char *types = stem + size;
    const bool is_float = types[strspn(types, "f")] == '\0';
    struct text name = {stem, size};
    /* These may be less exact, and need not be. */
    if (text_starts_with(name, "native_") || text_starts_with(name, "half_"))
        text_split(&name, '_');
    return is_float || types[strspn(types, "d")] == '\0' ? math_function(arena, name, is_float)
                                                         : NULL;
}

static const char *libdevice_function(struct arena *arena, const char *name) {
    const struct text text = text_of(name);
    if (text_starts_with(text, "__nv_"))
        return name;
    if (text_starts_with(text, "llvm_"))
        return from_intrinsic(arena, text_of(name + strlen("llvm_")));
    if (text_starts_with(text, "_Z") && isdigit((unsigned char)name[2]))
        return from_overload(arena, name + 2);
    const char *for_double = math_function(arena, text, false);
    return for_double || name[text.size - 1] != 'f'
               ? for_double
               : math_function(arena, (struct text){name, text.size - 1}, true);
}

bool libdevice_has(struct arena *arena, struct text name) {
    return libdevice_function(arena, library_spelling(arena, name)) != NULL;
}

void pass_libdevice(struct job *job, const struct module *module, struct editor *editor) {
    const need_vector needs = library_needs(job->arena, module, libdevice_function);
    text_vector names = {0};
    for (uint32_t i = 0; i < needs.count; i++)
        VECTOR_PUSH(job->arena, &names, text_of(needs.items[i].supplier));
    struct text ptx;
    if (needs.count == 0 || !nvvm_compile_libdevice(job, names, &ptx))
        return;
    const struct module *library = parse_bytes(job, job->arena, "<libdevice>", ptx);
    if (!library)
        return;
    for (uint32_t i = 0; i < needs.count; i++) {
        const struct symbol *found = module_find(library, names.items[i]);
        if (!found || !found->function->is_defined)
            report_error(job, place_in(module, needs.items[i].symbol->span), "link",
                         "this toolkit's libdevice has no '%s'", needs.items[i].supplier);
    }
    /* libnvvm names its own release and GPU in the header, but most of its code needs far less. */
    const uint32_t least =
        header_least_version(module_features(job, library), header_of(job, module).target);
    if (module->header.version && module->header.version < least)
        edit_replace(editor, module->header.version_span, "%u.%u", VERSION_ARGS(least));
    library_supply(job, module, editor, library, needs);
}

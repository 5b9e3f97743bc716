/* --libdevice: NVIDIA's math library, under its own names and under those of libm. */
#include "analysis/header_faults.h"
#include "base/demangle.h"
#include "base/toolkit/toolkit.h"
#include "parser/parser.h"
#include "passes/link/library.h"

#include <string.h>

/* What C has in <math.h> and libdevice has too, as NAME for double and NAMEf for float. In a
 * signature, F is that type and P a pointer to it, i is int and I a pointer to that. */
static const struct {
    const char *signature, *names;
} libm[] = {
    {"F", " acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc erfcinv erfcx erfinv"
          " exp exp10 exp2 expm1 fabs floor ilogb j0 j1 lgamma llrint llround log log10 log1p log2"
          " logb nearbyint normcdf normcdfinv rcbrt rint round rsqrt sin sinh sinpi sqrt tan tanh"
          " tgamma trunc y0 y1 "},
    {"FF", " atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder rhypot "},
    {"FFF", " fma "},
    {"Fi", " ldexp powi scalbn "},
    {"iF", " jn yn "},
    {"FI", " frexp "},
    {"FP", " modf "},
    {"FPP", " sincos sincospi "},
    {"FFI", " remquo "},
    {"?", " nan "},
};

/* Overloads that libdevice has under another name, with their parameters as in overload.types. */
static const char *const renamed[][2] = {
    {"pow(fi)", "powif"},       {"pow(di)", "powi"},          {"pown(fi)", "powif"},
    {"pown(di)", "powi"},       {"abs(f)", "fabsf"},          {"abs(d)", "fabs"},
    {"abs(i)", "abs"},          {"abs(l)", "llabs"},          {"min(ff)", "fminf"},
    {"min(dd)", "fmin"},        {"min(ii)", "min"},           {"min(uu)", "umin"},
    {"min(ll)", "llmin"},       {"min(mm)", "ullmin"},        {"max(ff)", "fmaxf"},
    {"max(dd)", "fmax"},        {"max(ii)", "max"},           {"max(uu)", "umax"},
    {"max(ll)", "llmax"},       {"max(mm)", "ullmax"},        {"isnan(f)", "isnanf"},
    {"isnan(d)", "isnand"},     {"isinf(f)", "isinff"},       {"isinf(d)", "isinfd"},
    {"isfinite(f)", "finitef"}, {"isfinite(d)", "isfinited"}, {"signbit(f)", "signbitf"},
    {"signbit(d)", "signbitd"},
};

static const char *signature_of(struct arena *arena, struct text stem) {
    const char *word = text_format(arena, " %.*s ", TEXT_ARGS(stem));
    for (size_t i = 0; i < COUNT_OF(libm); i++)
        if (strstr(libm[i].names, word))
            return libm[i].signature;
    return NULL;
}

static const char *math_function(struct arena *arena, struct text stem, bool is_float) {
    return signature_of(arena, stem)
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

static const struct parameter_type {
    const char *name;
    char letter;
    const char *to_double; /* the instruction that converts it */
} parameter_types[] = {
    {"float", 'f', "cvt.f64.f32"},
    {"double", 'd', "mov.f64"},
    {"int", 'i', "cvt.rn.f64.s32"},
    {"unsigned int", 'u', "cvt.rn.f64.u32"},
    {"long", 'l', "cvt.rn.f64.s64"},
    {"long long", 'l', "cvt.rn.f64.s64"},
    {"unsigned long", 'm', "cvt.rn.f64.u64"},
    {"unsigned long long", 'm', "cvt.rn.f64.u64"},
    {"int*", 'I', NULL},
    {"float*", 'p', NULL},
    {"double*", 'q', NULL},
};

#define MOST_PARAMETERS 3

/* A function of C++ or OpenCL: std::pow(float, int) has the stem "pow" and the types "fi". */
struct overload {
    struct text stem; /* empty if the name is not that of a possible math function */
    char types[MOST_PARAMETERS + 1];
    const char *to_double[MOST_PARAMETERS];
};

static struct overload overload_named(struct arena *arena, struct text name) {
    struct text rest = demangle(arena, name);
    struct overload overload = {.stem = text_split(&rest, '(')};
    /* OpenCL's native_ and half_ functions may be less exact, and need not be. */
    static const char *const prefixes[] = {"std::", "__1::", "native_", "half_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(overload.stem, prefixes[i]))
            overload.stem = (struct text){overload.stem.data + strlen(prefixes[i]),
                                          overload.stem.size - strlen(prefixes[i])};
    struct text list = text_split(&rest, ')');
    for (size_t n = 0; list.size; n++) {
        struct text type = text_split(&list, ',');
        if (n > 0)
            text_split(&type, ' ');
        size_t i = 0;
        while (i < COUNT_OF(parameter_types) && !text_is(type, parameter_types[i].name))
            i++;
        if (n == MOST_PARAMETERS || i == COUNT_OF(parameter_types))
            return (struct overload){.stem = text_of("")};
        overload.types[n] = parameter_types[i].letter;
        overload.to_double[n] = parameter_types[i].to_double;
    }
    return overload;
}

/* Whether `types` is the signature with `real` for its F and `pointer` for its P. */
static bool fits_signature(const char *types, const char *signature, char real, char pointer) {
    for (; *signature; signature++, types++)
        if (*types != (*signature == 'F' ? real : *signature == 'P' ? pointer : *signature))
            return false;
    return *types == '\0';
}

/* C++ computes sqrt(int) and pow(float, double) in double. Libdevice has no such functions, so
 * write_promotion makes them, under their own names. */
static const char *from_overload(struct arena *arena, const char *name) {
    const struct overload overload = overload_named(arena, text_of(name));
    const char *types = overload.types, *signature = signature_of(arena, overload.stem);
    const char *key = text_format(arena, "%.*s(%s)", TEXT_ARGS(overload.stem), types);
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(renamed[i][0], key) == 0)
            return text_format(arena, "__nv_%s", renamed[i][1]);
    if (!signature)
        return NULL;
    const bool is_float = fits_signature(types, signature, 'f', 'p');
    if (is_float || fits_signature(types, signature, 'd', 'q'))
        return math_function(arena, overload.stem, is_float);
    const bool promotes = !signature[strspn(signature, "F")] && !strpbrk(types, "Ipq") &&
                          strlen(types) == strlen(signature) && !text_is(overload.stem, "ilogb");
    return promotes ? name : NULL;
}

/* Returns the function of libdevice that it calls. */
static const char *write_promotion(struct builder *out, const char *name) {
    const struct overload overload = overload_named(out->arena, text_of(name));
    const char *callee = math_function(out->arena, overload.stem, false);
    const size_t count = strlen(overload.types);
    builder_printf(out, "\n.func (.reg .b64 result) %s(", name);
    for (size_t i = 0; i < count; i++)
        builder_printf(out, "%s.reg .b%d a%zu", i ? ", " : "",
                       strchr("fiu", overload.types[i]) ? 32 : 64, i);
    builder_printf(out, ")\n{\n\t.reg .f64 x<%zu>;\n", count);
    for (size_t i = 0; i < count; i++)
        builder_printf(out, "\t%s x%zu, a%zu;\n", overload.to_double[i], i, i);
    builder_printf(out, "\tcall (result), %s, (%.*s);\n\tret;\n}\n", callee, 4 * (int)count - 2,
                   "x0, x1, x2");
    return callee;
}

static const char *libdevice_function(struct arena *arena, const char *name) {
    const struct text text = text_of(name);
    if (text_starts_with(text, "__nv_"))
        return name;
    if (text_starts_with(text, "llvm_"))
        return from_intrinsic(arena, text_of(name + strlen("llvm_")));
    if (text_starts_with(text, "_Z"))
        return from_overload(arena, name);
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
    struct builder promotions = {.arena = job->arena};
    for (uint32_t i = 0; i < needs.count; i++) {
        const char *name = needs.items[i].supplier;
        if (name[1] == 'Z')
            name = write_promotion(&promotions, name);
        VECTOR_PUSH(job->arena, &names, text_of(name));
    }
    struct text ptx;
    if (needs.count == 0 || !nvvm_compile_libdevice(job, names, &ptx))
        return;
    ptx =
        text_of(text_format(job->arena, "%.*s%s", TEXT_ARGS(ptx), builder_text(&promotions).data));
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

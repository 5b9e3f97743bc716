/* vprintf. The format is the kernel's, and untrusted: the host's printf sees only conversions that
 * were rebuilt here from known parts. */
#include "device/cpu/limits.h"
#include "device/cpu/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define WIDEST_FIELD 65536

struct printer {
    struct warp *warp;
    uint32_t lane;
    struct arena *scratch;
    const char *format;      /* what is left of it */
    uint64_t next_argument;  /* a generic address */
    uint32_t argument_count; /* taken so far */
};

struct conversion {
    char flags[sizeof "-+ #0"];
    int width, precision; /* the precision is negative if there is none */
    uint32_t bits;
    char letter;
};

static uint64_t take_argument(struct printer *printer, uint32_t size) {
    const uint64_t address = aligned_up(printer->next_argument, size);
    printer->next_argument = address + size;
    printer->argument_count++;
    return memory_load(printer->warp, printer->lane, address, size);
}

static bool skip(struct printer *printer, char wanted) {
    const bool found = *printer->format == wanted;
    printer->format += found;
    return found;
}

static int take_number(struct printer *printer) {
    long number = 0;
    if (skip(printer, '*')) {
        number = (int32_t)take_argument(printer, 4);
    } else if (*printer->format >= '0' && *printer->format <= '9') {
        char *end = NULL;
        number = strtol(printer->format, &end, 10);
        printer->format = end;
    }
    if (number > WIDEST_FIELD || number < -WIDEST_FIELD)
        fault_unavailable(printer->warp, printer->lane, "limit",
                          "a printf field is wider than the CPU device's %d bytes", WIDEST_FIELD);
    return (int)number;
}

static struct conversion take_conversion(struct printer *printer) {
    struct conversion conversion = {.bits = 32};
    for (; *printer->format && strchr("-+ #0", *printer->format); printer->format++)
        if (!strchr(conversion.flags, *printer->format))
            conversion.flags[strlen(conversion.flags)] = *printer->format;
    conversion.width = take_number(printer);
    conversion.precision = skip(printer, '.') ? take_number(printer) : -1;
    for (; *printer->format && strchr("hlzjt", *printer->format); printer->format++)
        conversion.bits = *printer->format == 'h' ? conversion.bits / 2 : 64;
    conversion.letter = *printer->format;
    printer->format += conversion.letter != '\0';
    return conversion;
}

/* Takes the width, the precision and the value. */
static void emit(const struct printer *printer, const char *flags, const char *ending, ...) {
    const char *format = text_format(printer->scratch, "%%%s*.*%s", flags, ending);
    va_list arguments;
    va_start(arguments, ending);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    builder_vprintf(printer->warp->machine->output, format, arguments);
#pragma GCC diagnostic pop
    va_end(arguments);
}

/* False if it is no conversion that the GPU knows. */
static bool print_conversion(struct printer *printer) {
    const struct conversion field = take_conversion(printer);
    const char letter = field.letter;
    const char *text_flags = strchr(field.flags, '-') ? "-" : "";
    if (letter == '\0')
        return false;
    if (strchr("diouxX", letter)) {
        const uint64_t value = take_argument(printer, field.bits == 64 ? 8 : 4);
        emit(printer, field.flags, (char[]){'l', 'l', letter, '\0'}, field.width, field.precision,
             (long long)extended(value, field.bits, letter == 'd' || letter == 'i'));
    } else if (strchr("aAeEfFgG", letter)) {
        emit(printer, field.flags, (char[]){letter, '\0'}, field.width, field.precision,
             float_value(&FORMAT_F64, take_argument(printer, 8)));
    } else if (letter == 'c') {
        emit(printer, text_flags, "c", field.width, -1, (int)(uint8_t)take_argument(printer, 4));
    } else if (letter == 'p') {
        const uint64_t address = take_argument(printer, 8);
        emit(printer, text_flags, "s", field.width, -1,
             address ? text_format(printer->scratch, "0x%" PRIx64, address) : "(nil)");
    } else if (letter == 's') {
        const uint64_t address = take_argument(printer, 8);
        const uint64_t limit = field.precision < 0 ? LIMIT_OUTPUT_BYTES : (uint64_t)field.precision;
        emit(printer, text_flags, "s", field.width, field.precision,
             address ? memory_string(printer->warp, printer->lane, address, limit, printer->scratch)
                     : "(null)");
    } else if (letter == '%') {
        builder_puts(printer->warp->machine->output, "%");
    } else {
        return false;
    }
    return true;
}

uint64_t builtin_vprintf(struct warp *warp, uint32_t lane, const uint64_t *arguments) {
    struct builder *output = warp->machine->output;
    if (arguments[0] == 0)
        return UINT64_MAX;
    struct printer printer = {warp, lane, warp->machine->scratch, NULL, arguments[1], 0};
    printer.format = memory_string(warp, lane, arguments[0], LIMIT_OUTPUT_BYTES, printer.scratch);
    while (*printer.format) {
        const char *start = printer.format;
        if (!skip(&printer, '%'))
            printer.format += strcspn(start, "%");
        if (*start != '%' || !print_conversion(&printer))
            builder_append(output, (struct text){start, (size_t)(printer.format - start)});
        if (output->size > LIMIT_OUTPUT_BYTES)
            fault_unavailable(warp, lane, "limit",
                              "the kernel prints more than the CPU device's %" PRIu64 " MiB",
                              LIMIT_OUTPUT_BYTES >> 20);
    }
    arena_reset(printer.scratch);
    return printer.argument_count;
}

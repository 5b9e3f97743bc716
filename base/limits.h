/* Bounds on any call, whatever it reads. Those on PTX are in lexer/lexer.h. */
#ifndef BASE_LIMITS_H
#define BASE_LIMITS_H

#define LIMIT_INPUT_BYTES (UINT32_C(1) << 30)
#define LIMIT_DIAGNOSTICS 100   /* errors, and again warnings, in one call */
#define LIMIT_QUOTED_BYTES 1000 /* of one word in an error, a warning or their notes */
#define LIMIT_FATBIN_ENTRIES 1000
#define LIMIT_THREADS 64
#define LIMIT_MANGLED_BYTES 16384
#define LIMIT_DEMANGLED_GROWTH 1024 /* times the size of the mangled name */

#endif

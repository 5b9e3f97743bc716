/* The two codecs of fatbins. libzstd and liblz4 are loaded at run time, and only here. */
#ifndef BINARY_CODEC_H
#define BINARY_CODEC_H

#include "base/job.h"

enum codec { CODEC_NONE, CODEC_LZ4, CODEC_ZSTD };

struct codecs;

/* One that is missing is reported only when it is used. */
const struct codecs *codecs_load(struct arena *arena);
/* "none", "lz4" or "zstd". */
const char *codec_name(enum codec codec);
/* The first CUDA release whose driver expands it, as 100 * major + minor; 0 if all do. */
uint32_t codec_release(enum codec codec);
/* Whether the functions below can be called; reported at `place` if not. */
bool codec_require(struct job *job, const struct codecs *codecs, enum codec codec,
                   struct place place);

/* These are not for CODEC_NONE, or for more than LIMIT_INPUT_BYTES. */

/* False unless `packed` expands to exactly `size` bytes. */
bool codec_expand(const struct codecs *codecs, enum codec codec, struct text packed, char *bytes,
                  size_t size);
/* The hardest saves about a fifth more than the usual, in some twenty times as long. */
enum codec_effort { CODEC_FASTEST, CODEC_USUAL, CODEC_HARDEST };

struct text codec_compress(struct arena *arena, const struct codecs *codecs, enum codec codec,
                           struct text bytes, enum codec_effort effort);

#endif

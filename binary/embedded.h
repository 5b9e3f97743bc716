/* PTX that lies in a host's data as plain text, as Rust's include_str! and Go's embed leave it. */
#ifndef BINARY_EMBEDDED_H
#define BINARY_EMBEDDED_H

#include "binary/fatbin.h"

#define EMBEDDED_MAGIC ".version"

/* Reads the module whose EMBEDDED_MAGIC is at offset `at` of the data. False if there is none. */
bool embedded_read(struct text data, size_t at, struct entry *entry);
/* As entry_write, but the entry keeps its size, which may be compiled into the host. If the new
 * text does not fit, reports that at `place`. */
struct entry embedded_write(struct job *job, struct arena *arena, const struct entry_draft *draft,
                            struct place place);
/* Adds a note on what to do about a change that the text cannot take. */
void embedded_note_remedy(struct job *job);

#endif

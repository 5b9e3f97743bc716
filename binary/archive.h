/* Static libraries, as `ar` writes them. */
#ifndef BINARY_ARCHIVE_H
#define BINARY_ARCHIVE_H

#include "binary/splice.h"

/* Start with `archive` alone set. */
struct archive_cursor {
    struct text archive, long_names;
    const char *header;
    struct text name, contents;
};

/* Moves to the next file, past any index. At the end `header` becomes NULL; if it does not, that
 * header is malformed. */
bool archive_next(struct archive_cursor *cursor);
/* Records that the member with that header has grown by an even number of bytes. */
void archive_grow_member(struct splices *splices, const char *header, uint64_t growth);
/* Corrects the offsets in the index of symbols for all the splices. False if it cannot. */
bool archive_fix_index(struct splices *splices, struct text archive);

#endif

/* The reader of records, and the replay of what it accepts. */
#include "base/bytes.h"
#include "commands/replay/record.h"
#include "tests/fuzz/target.h"

#include <string.h>

/* Mutations would otherwise never get past a launch's checksum. */
static struct text with_checksums(struct arena *arena, struct text input) {
    char *bytes = text_copy(arena, input);
    struct record_entry entry;
    for (size_t at = RECORD_HEADER_BYTES; at + sizeof entry <= input.size;
         at += sizeof entry + aligned_up(entry.stored_size, RECORD_WORD)) {
        memcpy(&entry, bytes + at, sizeof entry);
        if (entry.kind == RECORD_LAUNCH && entry.stored_size <= input.size - at - sizeof entry)
            entry.checksum = checksum_add(0, bytes + at + sizeof entry, entry.stored_size);
        memcpy(bytes + at, &entry, sizeof entry);
    }
    return (struct text){bytes, input.size};
}

/* Code may claim a gigabyte, which is legal, but slow under a sanitizer. */
static bool is_small(const struct record *record) {
    for (uint32_t i = 0; i < record->launches.count; i++) {
        const uint64_t at = record->launches.items[i].head.ptx;
        if (at < record->bytes.size - sizeof(struct record_entry) &&
            record_word(record->bytes.data + at + offsetof(struct record_entry, size)) > 1 << 20)
            return false;
    }
    return true;
}

void fuzz(struct session *session, struct text input) {
    const ptxfix_module *module = record_recognize(input)
                                      ? session_open(session, with_checksums(session->arena, input))
                                      : NULL;
    if (!module || !is_small(module->record))
        return;
    REQUIRE(session, is_printable(session_call(session, ptxfix_describe, module, "json")));
    REQUIRE(session, is_printable(session_call(session, ptxfix_describe, module, "")));
    REQUIRE(session, is_printable(session_call(session, ptxfix_replay, module,
                                               "jobs=1\ndevice=cpu\ntimeout=0.05")));
}

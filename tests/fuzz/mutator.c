/* Changes PTX by lines and words as well as by bytes, so that more of what is tried parses. */
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t room, unsigned seed);

#define LONGEST_PIECE 400

static bool in_line(int byte) {
    return byte != '\n';
}

static bool in_word(int byte) {
    return isalnum(byte) || byte == '_' || byte == '$' || byte == '%';
}

struct piece {
    size_t start, size;
};

/* A line with its end, or a word. With `after`, one that follows that byte, if any is near. */
static struct piece some_piece(const uint8_t *data, size_t size, bool (*inside)(int), int after,
                               unsigned *seed) {
    size_t start = 0, end = 0;
    for (int tries = 0; tries < 50 && size; tries++) {
        start = end = (size_t)rand_r(seed) % size;
        while (start > 0 && inside(data[start - 1]))
            start--;
        while (end < size && inside(data[end]))
            end++;
        if (end > start && (!after || (start > 0 && (data[start - 1] == '.') == (after == '.'))))
            break;
    }
    end += inside == in_line && end < size;
    return (struct piece){start, end - start < LONGEST_PIECE ? end - start : LONGEST_PIECE};
}

/* Replaces a piece of `data` with one of `other`, puts one before it, or drops it. */
static size_t graft(uint8_t *data, size_t size, size_t room, const uint8_t *other,
                    size_t other_size, unsigned *seed) {
    const int way = rand_r(seed) % 6;
    bool (*inside)(int) = way < 3 ? in_line : in_word;
    struct piece old = some_piece(data, size, inside, 0, seed);
    const int after = inside == in_word && old.start ? data[old.start - 1] : 0;
    struct piece new = some_piece(other, other_size, inside, after, seed);
    old.size = way == 0 ? 0 : old.size;
    new.size = way == 1 ? 0 : new.size;
    if (size - old.size + new.size > room)
        return size;
    uint8_t copy[LONGEST_PIECE];
    memcpy(copy, other + new.start, new.size);
    memmove(data + old.start + new.size, data + old.start + old.size, size - old.start - old.size);
    memcpy(data + old.start, copy, new.size);
    return size - old.size + new.size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return rand_r(&seed) % 3 ? graft(data, size, room, data, size, &seed)
                             : LLVMFuzzerMutate(data, size, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t room, unsigned seed) {
    size = size < room ? size : room;
    memcpy(out, data, size);
    return graft(out, size, room, other, other_size, &seed);
}

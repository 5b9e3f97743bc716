#include "base/source.h"

#include <string.h>

struct source *source_new(struct arena *arena, const char *name, struct text text) {
    struct source *source = NEW(arena, struct source);
    *source = (struct source){.name = name, .text = text.data, .size = (uint32_t)text.size};
    return source;
}

const struct segment *source_segment_at(const struct source *source, uint32_t offset) {
    uint32_t low = 0, high = source->segment_count;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        *(source->segments[middle].start <= offset ? &low : &high) = middle;
    }
    return &source->segments[low];
}

uint32_t source_parent_offset(const struct source *source, uint32_t offset) {
    const struct segment *segment = source_segment_at(source, offset);
    return segment->origin + (segment->copied ? offset - segment->start : 0);
}

struct place place_origin(struct place place) {
    while (place.source && place.source->parent) {
        if (place.span.start == NO_INDEX) {
            place.source = place.source->parent;
            continue;
        }
        const struct segment *segment = source_segment_at(place.source, place.span.start);
        const struct segment *last = place.source->segments + place.source->segment_count - 1;
        const uint32_t limit = segment < last ? segment[1].start : place.source->size;
        const uint32_t end = place.span.end < limit ? place.span.end : limit;
        const uint32_t shift = segment->origin - segment->start;
        place.span = segment->copied ? (struct span){place.span.start + shift, end + shift}
                                     : (struct span){segment->origin, segment->origin};
        place.source = segment->from ? segment->from : place.source->parent;
    }
    return place;
}

bool place_is_edited(struct place place) {
    for (; place.source->parent; place.source = place.source->parent) {
        const struct segment *segment = source_segment_at(place.source, place.span.start);
        if (!segment->copied || segment != source_segment_at(place.source, place.span.end - 1))
            return true;
        const uint32_t shift = segment->origin - segment->start;
        place.span = (struct span){place.span.start + shift, place.span.end + shift};
    }
    return false;
}

struct span source_line_at(const struct source *source, uint32_t offset) {
    const char *text = source->text;
    const char *before = memrchr(text, '\n', offset);
    const char *after = memchr(text + offset, '\n', source->size - offset);
    struct span line = {before ? (uint32_t)(before + 1 - text) : 0,
                        after ? (uint32_t)(after - text) : source->size};
    line.end -= line.end > line.start && text[line.end - 1] == '\r';
    return line;
}

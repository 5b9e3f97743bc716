#include "device/cpu/footprint.h"

#include <string.h>

#define PAGE_WORDS 8
#define PAGE_BYTES (UINT64_C(64) * PAGE_WORDS)

struct footprint_page {
    uint64_t number; /* its address over its size */
    struct footprint_link earlier;
    struct footprint_page *next; /* in its footprint */
    uint64_t bits[MARK_COUNT][PAGE_WORDS];
};

static uint32_t bucket_of(uint64_t number) {
    return (uint32_t)((number + number / FOOTPRINT_BUCKETS * 521) % FOOTPRINT_BUCKETS);
}

static void enter(struct footprint_table *table, struct footprint_page *page, uint32_t chunk) {
    page->earlier = table->buckets[bucket_of(page->number)];
    table->buckets[bucket_of(page->number)] = (struct footprint_link){page, chunk + 1};
}

void footprint_start(struct footprint *footprint, uint32_t chunk) {
    struct footprint_page **end = &footprint->pages;
    while (*end)
        end = &(*end)->next;
    *end = footprint->spares;
    *footprint = (struct footprint){.spares = footprint->pages, .chunk = chunk};
}

static struct footprint_page *page_find(const struct footprint *footprint,
                                        const struct footprint_table *own, uint64_t number) {
    for (const struct footprint_link *link = &own->buckets[bucket_of(number)];
         link->chunk_end > footprint->chunk; link = &link->page->earlier)
        if (link->page->number == number)
            return link->page;
    return NULL;
}

static struct footprint_page *page_of(struct arena *arena, struct footprint *footprint,
                                      struct footprint_table *own, uint64_t number) {
    footprint->lookups++;
    struct footprint_page *page = page_find(footprint, own, number);
    if (page)
        return page;
    page = footprint->spares ? footprint->spares : NEW(arena, struct footprint_page);
    footprint->spares = page->next;
    page->next = footprint->pages;
    page->number = number;
    for (uint32_t mark = 0; mark < MARK_COUNT; mark++)
        memset(page->bits[mark], 0, sizeof page->bits[mark]);
    enter(own, page, footprint->chunk);
    footprint->page_count++;
    return footprint->pages = page;
}

void footprint_mark(struct arena *arena, struct footprint *footprint, struct footprint_table *own,
                    enum mark mark, const uint32_t *offsets, uint32_t count, uint64_t base,
                    uint64_t size) {
    /* Neighbouring lanes mostly share a word, so its bits are gathered before they are stored. */
    uint64_t word = (base + offsets[0]) / 64, bits = 0;
    struct footprint_page *page = page_of(arena, footprint, own, word / PAGE_WORDS);
    for (uint32_t i = 0; i < count; i++) {
        for (uint64_t at = base + offsets[i], end = at + size; at < end; at = (at | 63) + 1) {
            if (at / 64 != word) {
                page->bits[mark][word % PAGE_WORDS] |= bits;
                word = at / 64;
                bits = 0;
                if (word / PAGE_WORDS != page->number)
                    page = page_of(arena, footprint, own, word / PAGE_WORDS);
            }
            bits |= (end - at < 64 ? (UINT64_C(1) << (end - at)) - 1 : UINT64_MAX) << at % 64;
        }
    }
    page->bits[mark][word % PAGE_WORDS] |= bits;
    footprint->marks += count;
}

bool footprint_covers(const struct footprint *footprint, const struct footprint_table *own,
                      enum mark mark, uint64_t address, uint64_t size) {
    const struct footprint_page *page = NULL;
    for (uint64_t word = address / 64; word * 64 < address + size; word++) {
        const uint64_t i = word % PAGE_WORDS;
        page = page && i > 0 ? page : page_find(footprint, own, word / PAGE_WORDS);
        if (!page || ~(page->bits[mark][i] | page->bits[MARK_WRITTEN][i]))
            return false;
    }
    return true;
}

void footprint_publish(struct footprint *footprint, struct footprint_table *published) {
    for (struct footprint_page *page = footprint->pages; page; page = page->next)
        enter(published, page, footprint->chunk);
}

/* Loads agree with loads, and strong accesses with strong ones. */
static bool pages_conflict(const struct footprint_page *a, const struct footprint_page *b) {
    uint64_t overlap = 0;
    for (uint32_t i = 0; i < PAGE_WORDS; i++) {
        const uint64_t a_written = a->bits[MARK_WRITTEN][i], b_written = b->bits[MARK_WRITTEN][i];
        overlap |= ((a_written | a->bits[MARK_READ][i]) & (b_written | b->bits[MARK_STRONG][i])) |
                   ((a_written | a->bits[MARK_STRONG][i]) & (b_written | b->bits[MARK_READ][i]));
    }
    return overlap;
}

bool footprint_conflicts(struct footprint *footprint, const struct footprint_table *published,
                         uint32_t oldest, bool is_queued) {
    for (const struct footprint_page *page = footprint->pages; page; page = page->next) {
        for (uint32_t i = 0; i < PAGE_WORDS && is_queued; i++)
            if (page->bits[MARK_STRONG][i] &
                (page->bits[MARK_READ][i] | page->bits[MARK_WRITTEN][i]))
                return true;
        for (const struct footprint_link *link = &published->buckets[bucket_of(page->number)];
             link->chunk_end > oldest; link = &link->page->earlier) {
            footprint->comparisons++;
            if (link->page->number == page->number && pages_conflict(link->page, page))
                return true;
        }
    }
    return false;
}

#include "isa/versions.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Every CUDA release, and the newest ISA that it accepts. */
static const struct {
    uint16_t release, version;
} releases[] = {
    {100, 100},  {101, 101},  {200, 102},  {201, 103},  {202, 104},  {203, 104},  {300, 200},
    {301, 201},  {302, 202},  {400, 203},  {401, 300},  {402, 300},  {500, 301},  {505, 302},
    {600, 400},  {605, 401},  {700, 402},  {705, 403},  {800, 500},  {900, 600},  {901, 601},
    {902, 602},  {1000, 603}, {1001, 604}, {1002, 605}, {1100, 700}, {1101, 701}, {1102, 702},
    {1103, 703}, {1104, 704}, {1105, 705}, {1106, 706}, {1107, 707}, {1108, 708}, {1200, 800},
    {1201, 801}, {1202, 802}, {1203, 803}, {1204, 804}, {1205, 805}, {1206, 805}, {1207, 806},
    {1208, 807}, {1209, 808}, {1300, 900}, {1301, 901}, {1302, 902}, {1303, 903}, {1304, 904},
    {1305, 905},
};

/* In rising order. */
static const struct target targets[] = {
    {10, 0, 100, 0},      {11, 0, 100, 0},      {12, 0, 102, 0},      {13, 0, 102, 0},
    {20, 0, 200, 0},      {21, 0, 200, 0},      {30, 0, 300, 0},      {32, 0, 400, 0},
    {35, 0, 301, 0},      {37, 0, 401, 0},      {50, 0, 400, 0},      {52, 0, 401, 0},
    {53, 0, 402, 0},      {60, 0, 500, 0},      {61, 0, 500, 0},      {62, 0, 500, 0},
    {70, 0, 600, 0},      {72, 0, 601, 0},      {75, 0, 603, 0},      {80, 0, 700, 0},
    {82, 0, 602, 0},      {86, 0, 701, 0},      {87, 0, 704, 0},      {88, 0, 900, 0},
    {89, 0, 708, 0},      {90, 0, 708, 0},      {90, 'a', 800, 90},   {100, 0, 806, 0},
    {100, 'a', 806, 100}, {100, 'f', 808, 100}, {101, 0, 806, 0},     {101, 'a', 806, 101},
    {101, 'f', 808, 101}, {103, 0, 808, 0},     {103, 'a', 808, 100}, {103, 'f', 808, 100},
    {107, 0, 904, 0},     {107, 'a', 904, 100}, {107, 'f', 904, 100}, {110, 0, 900, 0},
    {110, 'a', 900, 101}, {110, 'f', 900, 101}, {120, 0, 807, 0},     {120, 'a', 807, 120},
    {120, 'f', 808, 120}, {121, 0, 808, 0},     {121, 'a', 808, 120}, {121, 'f', 808, 120},
};

uint32_t version_newest(void) {
    return releases[COUNT_OF(releases) - 1].version;
}

bool version_exists(uint32_t version) {
    return version_at_most(version_meant(version)) == version_meant(version);
}

uint32_t version_meant(uint32_t version) {
    return version == 501 ? 600 : version == 105 ? 104 : version;
}

uint32_t version_at_most(uint32_t version) {
    if (version > version_newest())
        return version;
    size_t i = COUNT_OF(releases) - 1;
    while (i > 0 && releases[i].version > version)
        i--;
    return releases[i].version;
}

uint32_t version_release(uint32_t version) {
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].version >= version)
            return releases[i].release;
    return 0;
}

uint32_t release_newest(void) {
    return releases[COUNT_OF(releases) - 1].release;
}

uint32_t release_version(uint32_t release) {
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].release == release)
            return releases[i].version;
    return 0;
}

static struct target target_numbered(uint32_t sm, char suffix) {
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i].sm == sm && targets[i].suffix == suffix)
            return targets[i];
    return (struct target){.sm = sm, .suffix = suffix};
}

struct target target_named(struct text name) {
    const struct text prefix = text_split(&name, '_');
    const bool has_suffix = name.size && islower((unsigned char)name.data[name.size - 1]);
    const struct text digits = {name.data, name.size - has_suffix};
    uint64_t sm;
    if ((!text_is(prefix, "sm") && !text_is(prefix, "compute")) || !text_to_u64(digits, &sm) ||
        digits.data[0] == '0' || sm > 9999)
        return (struct target){0};
    return target_numbered((uint32_t)sm, has_suffix ? name.data[digits.size] : 0);
}

const char *target_name(struct arena *arena, struct target target) {
    return text_format(arena, "sm_%u%.*s", target.sm, target.suffix != 0, &target.suffix);
}

_Static_assert(COUNT_OF(targets) <= 64, "a set of targets is a uint64_t");

static uint64_t target_bit(struct target target) {
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i].sm == target.sm && targets[i].suffix == target.suffix)
            return UINT64_C(1) << i;
    return 0;
}

bool target_provides(struct target target, const struct requirement *needs) {
    return target.sm >= needs->sm && !(needs->lacking && (needs->lacking & target_bit(target)));
}

/* CUDA 13 renamed sm_101 to sm_110. It was never in the family of sm_100 and sm_103. */
static uint32_t present_number(uint32_t sm) {
    return sm == 101 ? 110 : sm;
}

bool target_runs_on(struct target code, uint32_t sm) {
    const uint32_t own = present_number(code.sm), gpu = present_number(sm);
    return code.sm <= sm && (code.suffix != 'a' || own == gpu) &&
           (code.suffix != 'f' || own / 10 == gpu / 10);
}

struct target target_lowest(const struct requirement *needs) {
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (target_provides(targets[i], needs))
            return targets[i];
    return (struct target){0};
}

static bool has_features_of(struct target target, struct target other) {
    if (other.suffix == 'a')
        return target.sm == other.sm && target.suffix == 'a';
    return target.sm >= other.sm && (!other.suffix || target.family == other.family);
}

static void add_targets(struct requirement *needs, struct text names) {
    uint64_t having = 0;
    uint32_t oldest = UINT32_MAX;
    while (names.size) {
        const struct target named = target_named(text_split(&names, '|'));
        oldest = named.sm < oldest ? named.sm : oldest;
        for (size_t i = 0; i < COUNT_OF(targets); i++)
            having |= (uint64_t)has_features_of(targets[i], named) << i;
    }
    needs->sm = oldest > needs->sm ? oldest : needs->sm;
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i].sm >= oldest)
            needs->lacking |= ~having & UINT64_C(1) << i;
}

static uint32_t read_version(struct text text) {
    char *dot;
    const unsigned long major = strtoul(text.data, &dot, 10);
    return (uint32_t)(100 * major + strtoul(dot + 1, NULL, 10));
}

void requirement_add(struct requirement *needs, const char *terms, const char *successor) {
    for (struct text rest = text_of(terms); rest.size;) {
        struct text where = text_split(&rest, ' ');
        const struct text term = text_split(&where, '/'), tail = {term.data + 1, term.size - 1};
        if (text_starts_with(term, "<sm_")) {
            needs->removed_sm = target_named(tail).sm;
        } else if (term.data[0] == '<') {
            if (needs->removed_version && needs->removed_version < read_version(tail))
                continue;
            needs->removed_version = read_version(tail);
            needs->successor = successor;
        } else if (term.data[0] == 's') {
            add_targets(needs, term);
        } else if (where.size) {
            needs->later_version = read_version(term);
            while (where.size)
                needs->later_targets |= target_bit(target_named(text_split(&where, '|')));
        } else if (read_version(term) > needs->version) {
            needs->version = read_version(term);
        }
    }
}

uint32_t requirement_version(const struct requirement *needs, struct target target) {
    return needs->later_version > needs->version && (needs->later_targets & target_bit(target))
               ? needs->later_version
               : needs->version;
}

bool requirement_is_removed(const struct requirement *needs, uint32_t version,
                            struct target target) {
    return needs->removed_version && version >= needs->removed_version &&
           target.sm >= needs->removed_sm;
}

const char *requirement_targets(struct arena *arena, const struct requirement *needs) {
    if (!needs->lacking)
        return text_format(arena, "sm_%u or later", needs->sm);
    struct builder out = {.arena = arena};
    struct target family = {0}; /* the latest `f` target in the list, which stands for its family */
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        const struct target target = targets[i], as_family = target_numbered(target.sm, 'f');
        if (!target_provides(target, needs) || (family.sm && target.family == family.family))
            continue;
        const bool is_family = as_family.version && target_provides(as_family, needs);
        family = is_family ? as_family : family;
        builder_printf(&out, "%s%s%s", out.size ? " or " : "", target_name(arena, target),
                       is_family ? " and its family" : "");
    }
    return out.size ? builder_text(&out).data : "a target with all of these modifiers (none has)";
}

struct target target_former(struct target target) {
    return target.sm == 110 ? target_numbered(101, target.suffix) : (struct target){0};
}

struct target target_with_suffix(struct target target, char suffix) {
    return target_numbered(target.sm, suffix);
}

/* The machine code of a Tegra runs on no other GPU, and sm_82 and sm_107 are no better choices. */
static bool is_mainstream(uint32_t sm) {
    static const uint8_t others[] = {32, 53, 62, 72, 82, 87, 88, 101, 107, 110};
    return !memchr(others, (int)sm, sizeof others);
}

struct target target_in_version(struct target target, uint32_t version) {
    const struct target former = target_former(target), plain = target_with_suffix(target, 0);
    if (former.sm && former.version <= version)
        return former;
    if (plain.version && plain.version <= version)
        return plain;
    size_t i = COUNT_OF(targets) - 1;
    while (i > 0 && (targets[i].sm > target.sm || targets[i].suffix ||
                     targets[i].version > version || !is_mainstream(targets[i].sm)))
        i--;
    return targets[i];
}

uint32_t target_first_release(struct target target) {
    const uint32_t release = target.version ? version_release(target.version) : 0;
    return release == 1207 ? 1208 : release; /* 12.7 was a driver without a toolkit */
}

uint32_t target_last_release(struct target target) {
    static const struct {
        uint16_t first_sm, last_sm, release;
    } dropped[] = {{10, 13, 605},  {20, 21, 800},  {30, 32, 1002},
                   {35, 37, 1108}, {50, 72, 1209}, {101, 101, 1209}};
    for (size_t i = 0; i < COUNT_OF(dropped) && target.version; i++)
        if (dropped[i].first_sm <= target.sm && target.sm <= dropped[i].last_sm)
            return dropped[i].release;
    return 0;
}

#include "isa/versions.h"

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
    {10, 0, 100, 0},
    {11, 0, 100, 0},
    {12, 0, 102, 0},
    {13, 0, 102, 0},
    {20, 0, 200, 0},
    {21, 0, 200, 0},
    {30, 0, 300, 0},
    {32, 0, 400, 0},
    {35, 0, 301, 0},
    {37, 0, 401, 0},
    {50, 0, 400, 0},
    {52, 0, 401, 0},
    {53, 0, 402, 0},
    {60, 0, 500, 0},
    {61, 0, 500, 0},
    {62, 0, 500, 0},
    {70, 0, 600, 0},
    {72, 0, 601, 0},
    {75, 0, 603, 0},
    {80, 0, 700, 0},
    {82, 0, 602, 0},
    {86, 0, 701, 0},
    {87, 0, 704, 0},
    {88, 0, 900, 0},
    {89, 0, 708, 0},
    {90, 0, 708, 0},
    {90, 'a', 800, FAMILY_90},
    {100, 0, 806, 0},
    {100, 'a', 806, FAMILY_100},
    {100, 'f', 808, FAMILY_100},
    {101, 0, 806, 0},
    {101, 'a', 806, FAMILY_110},
    {101, 'f', 808, FAMILY_110},
    {103, 0, 808, 0},
    {103, 'a', 808, FAMILY_100},
    {103, 'f', 808, FAMILY_100},
    {107, 0, 904, 0},
    {107, 'a', 904, FAMILY_100},
    {107, 'f', 904, FAMILY_100},
    {110, 0, 900, 0},
    {110, 'a', 900, FAMILY_110},
    {110, 'f', 900, FAMILY_110},
    {120, 0, 807, 0},
    {120, 'a', 807, FAMILY_120},
    {120, 'f', 808, FAMILY_120},
    {121, 0, 808, 0},
    {121, 'a', 808, FAMILY_120},
    {121, 'f', 808, FAMILY_120},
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
    const struct target none = {0};
    size_t at = text_starts_with(name, "sm_")        ? strlen("sm_")
                : text_starts_with(name, "compute_") ? strlen("compute_")
                                                     : name.size;
    if (at == name.size || name.data[at] == '0')
        return none;
    uint32_t sm = 0;
    for (; at < name.size && name.data[at] >= '0' && name.data[at] <= '9' && sm < 1000; at++)
        sm = sm * 10 + (uint32_t)(name.data[at] - '0');
    char suffix = 0;
    if (at < name.size && name.data[at] >= 'a' && name.data[at] <= 'z')
        suffix = name.data[at++];
    return at == name.size && sm ? target_numbered(sm, suffix) : none;
}

const char *target_name(struct arena *arena, struct target target) {
    return text_format(arena, "sm_%u%.*s", target.sm, target.suffix != 0, &target.suffix);
}

bool target_provides(struct target target, uint32_t sm, uint32_t families) {
    if (target.sm < sm)
        return false;
    return !families || !target.version || (target.family & families);
}

struct target target_lowest(uint32_t sm, uint32_t families) {
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (target_provides(targets[i], sm, families))
            return targets[i];
    return (struct target){0};
}

struct target target_former(struct target target) {
    return target.sm == 110 ? target_numbered(101, target.suffix) : (struct target){0};
}

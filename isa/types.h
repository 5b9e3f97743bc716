/* PTX's state spaces, types and special registers. */
#ifndef ISA_TYPES_H
#define ISA_TYPES_H

#include "base/text.h"

enum space {
    SPACE_GENERIC, /* none is named */
    SPACE_REG,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_CONST,
    SPACE_PARAM,
    SPACE_TEX,
};

/* With its dot; "" for SPACE_GENERIC. */
const char *space_name(enum space space);
/* Accepts ".shared", ".shared::cta" or ".const[2]"; SPACE_GENERIC for any other word. */
enum space space_named(struct text word);

enum type_class {
    CLASS_NONE,
    CLASS_BITS,
    CLASS_UNSIGNED,
    CLASS_SIGNED,
    CLASS_FLOAT,
    CLASS_PREDICATE,
    CLASS_OPAQUE, /* a texture, sampler or surface reference */
};

/* X(id, spelling, bits, class) */
#define TYPE_LIST(X)                                                                               \
    X(B8, ".b8", 8, BITS)                                                                          \
    X(B16, ".b16", 16, BITS)                                                                       \
    X(B32, ".b32", 32, BITS)                                                                       \
    X(B64, ".b64", 64, BITS)                                                                       \
    X(B128, ".b128", 128, BITS)                                                                    \
    X(U8, ".u8", 8, UNSIGNED)                                                                      \
    X(U16, ".u16", 16, UNSIGNED)                                                                   \
    X(U32, ".u32", 32, UNSIGNED)                                                                   \
    X(U64, ".u64", 64, UNSIGNED)                                                                   \
    X(U16X2, ".u16x2", 32, UNSIGNED)                                                               \
    X(S8, ".s8", 8, SIGNED)                                                                        \
    X(S16, ".s16", 16, SIGNED)                                                                     \
    X(S32, ".s32", 32, SIGNED)                                                                     \
    X(S64, ".s64", 64, SIGNED)                                                                     \
    X(S16X2, ".s16x2", 32, SIGNED)                                                                 \
    X(F16, ".f16", 16, FLOAT)                                                                      \
    X(F16X2, ".f16x2", 32, FLOAT)                                                                  \
    X(BF16, ".bf16", 16, FLOAT)                                                                    \
    X(BF16X2, ".bf16x2", 32, FLOAT)                                                                \
    X(TF32, ".tf32", 32, FLOAT)                                                                    \
    X(F32, ".f32", 32, FLOAT)                                                                      \
    X(F32X2, ".f32x2", 64, FLOAT)                                                                  \
    X(F64, ".f64", 64, FLOAT)                                                                      \
    X(PRED, ".pred", 1, PREDICATE)                                                                 \
    X(TEXREF, ".texref", 64, OPAQUE)                                                               \
    X(SAMPLERREF, ".samplerref", 64, OPAQUE)                                                       \
    X(SURFREF, ".surfref", 64, OPAQUE)                                                             \
    /* No variable has any of the rest, which only instructions name. */                           \
    X(B1, ".b1", 1, BITS)                                                                          \
    X(B2, ".b2", 2, BITS)                                                                          \
    X(B4, ".b4", 4, BITS)                                                                          \
    X(B1024, ".b1024", 1024, BITS)                                                                 \
    X(U2, ".u2", 2, UNSIGNED)                                                                      \
    X(U4, ".u4", 4, UNSIGNED)                                                                      \
    X(U8X4, ".u8x4", 32, UNSIGNED)                                                                 \
    X(S2, ".s2", 2, SIGNED)                                                                        \
    X(S4, ".s4", 4, SIGNED)                                                                        \
    X(S8X4, ".s8x4", 32, SIGNED)                                                                   \
    X(E4M3, ".e4m3", 8, FLOAT)                                                                     \
    X(E4M3X2, ".e4m3x2", 16, FLOAT)                                                                \
    X(E4M3X4, ".e4m3x4", 32, FLOAT)                                                                \
    X(E5M2, ".e5m2", 8, FLOAT)                                                                     \
    X(E5M2X2, ".e5m2x2", 16, FLOAT)                                                                \
    X(E5M2X4, ".e5m2x4", 32, FLOAT)                                                                \
    X(E3M2, ".e3m2", 8, FLOAT)                                                                     \
    X(E3M2X2, ".e3m2x2", 16, FLOAT)                                                                \
    X(E3M2X4, ".e3m2x4", 32, FLOAT)                                                                \
    X(E2M3, ".e2m3", 8, FLOAT)                                                                     \
    X(E2M3X2, ".e2m3x2", 16, FLOAT)                                                                \
    X(E2M3X4, ".e2m3x4", 32, FLOAT)                                                                \
    X(E2M1, ".e2m1", 4, FLOAT)                                                                     \
    X(E2M1X2, ".e2m1x2", 8, FLOAT)                                                                 \
    X(E2M1P4X4, ".e2m1p4x4", 32, FLOAT)                                                            \
    X(E2M1X4, ".e2m1x4", 16, FLOAT)                                                                \
    X(UE8M0, ".ue8m0", 8, FLOAT)                                                                   \
    X(UE8M0X2, ".ue8m0x2", 16, FLOAT)                                                              \
    X(UE8M0X4, ".ue8m0x4", 32, FLOAT)                                                              \
    X(UE4M3, ".ue4m3", 8, FLOAT)                                                                   \
    X(UE5M3X2, ".ue5m3x2", 16, FLOAT)                                                              \
    X(S2F6X2, ".s2f6x2", 16, FLOAT)

enum type {
    TYPE_NONE, /* absent, or not in the list */
#define X(id, spelling, bits, class) TYPE_##id,
    TYPE_LIST(X)
#undef X
};

extern const struct type_facts {
    struct text name;
    uint32_t bits;
    enum type_class class;
} type_facts[];

static inline const char *type_name(enum type type) {
    return type_facts[type].name.data;
}

static inline uint32_t type_bits(enum type type) {
    return type_facts[type].bits;
}

/* In whole bytes. */
static inline uint32_t type_size(enum type type) {
    return (type_facts[type].bits + 7) / 8;
}

static inline enum type_class type_class(enum type type) {
    return type_facts[type].class;
}

/* Whether it holds several values, as .f16x2 does. */
bool type_is_packed(enum type type);
/* The plain type of that class and size, or TYPE_NONE. */
enum type type_of(enum type_class class, uint32_t bits);
/* The types that a register may be declared with to hold a `type`, as 1 << type. */
uint32_t type_registers(enum type type, bool may_be_wider);
/* The type that a word such as "u32" names, or TYPE_NONE. */
enum type type_spelled(struct text word);
/* The same for ".u32" in a declaration, which allows fewer types. */
enum type type_named(struct text word);
/* 4 for ".v4"; 0 for any other kind of word. */
uint32_t vector_length_named(struct text word);

/* The names that need no declaration: X(id, then the members of special_facts). */
#define SPECIAL_LIST(X)                                                                            \
    X(TID, "%tid", U32, 4, true, 0, 0)                                                             \
    X(NTID, "%ntid", U32, 4, true, 0, 0)                                                           \
    X(CTAID, "%ctaid", U32, 4, true, 0, 0)                                                         \
    X(NCTAID, "%nctaid", U32, 4, true, 0, 0)                                                       \
    X(LANEID, "%laneid", U32, 1, false, 0, 0)                                                      \
    X(WARPID, "%warpid", U32, 1, false, 0, 0)                                                      \
    X(NWARPID, "%nwarpid", U32, 1, false, 200, 20)                                                 \
    X(SMID, "%smid", U32, 1, false, 0, 0)                                                          \
    X(NSMID, "%nsmid", U32, 1, false, 200, 20)                                                     \
    X(GRIDID, "%gridid", U64, 1, true, 0, 0)                                                       \
    X(IS_EXPLICIT_CLUSTER, "%is_explicit_cluster", PRED, 1, false, 708, 90)                        \
    X(CLUSTERID, "%clusterid", U32, 4, false, 708, 90)                                             \
    X(NCLUSTERID, "%nclusterid", U32, 4, false, 708, 90)                                           \
    X(CLUSTER_CTAID, "%cluster_ctaid", U32, 4, false, 708, 90)                                     \
    X(CLUSTER_NCTAID, "%cluster_nctaid", U32, 4, false, 708, 90)                                   \
    X(CLUSTER_CTARANK, "%cluster_ctarank", U32, 1, false, 708, 90)                                 \
    X(CLUSTER_NCTARANK, "%cluster_nctarank", U32, 1, false, 708, 90)                               \
    X(LANEMASK_EQ, "%lanemask_eq", U32, 1, false, 200, 20)                                         \
    X(LANEMASK_LE, "%lanemask_le", U32, 1, false, 200, 20)                                         \
    X(LANEMASK_LT, "%lanemask_lt", U32, 1, false, 200, 20)                                         \
    X(LANEMASK_GE, "%lanemask_ge", U32, 1, false, 200, 20)                                         \
    X(LANEMASK_GT, "%lanemask_gt", U32, 1, false, 200, 20)                                         \
    X(CLOCK, "%clock", U32, 1, false, 0, 0)                                                        \
    X(CLOCK_HI, "%clock_hi", U32, 1, false, 500, 20)                                               \
    X(CLOCK64, "%clock64", U64, 1, false, 200, 20)                                                 \
    X(PM, "%pm#", U32, 1, false, 0, 0)                                                             \
    X(PM_64, "%pm#_64", U64, 1, false, 400, 50)                                                    \
    X(ENVREG, "%envreg#", B32, 1, false, 0, 0)                                                     \
    X(GLOBALTIMER, "%globaltimer", U64, 1, false, 301, 30)                                         \
    X(GLOBALTIMER_LO, "%globaltimer_lo", U32, 1, false, 301, 30)                                   \
    X(GLOBALTIMER_HI, "%globaltimer_hi", U32, 1, false, 301, 30)                                   \
    X(RESERVED_SMEM_OFFSET_BEGIN, "%reserved_smem_offset_begin", B32, 1, false, 706, 80)           \
    X(RESERVED_SMEM_OFFSET_END, "%reserved_smem_offset_end", B32, 1, false, 706, 80)               \
    X(RESERVED_SMEM_OFFSET_CAP, "%reserved_smem_offset_cap", B32, 1, false, 706, 80)               \
    X(RESERVED_SMEM_OFFSET, "%reserved_smem_offset_#", B32, 1, false, 706, 80)                     \
    X(TOTAL_SMEM_SIZE, "%total_smem_size", U32, 1, false, 401, 20)                                 \
    X(AGGR_SMEM_SIZE, "%aggr_smem_size", U32, 1, false, 801, 90)                                   \
    X(DYNAMIC_SMEM_SIZE, "%dynamic_smem_size", U32, 1, false, 401, 20)                             \
    X(LOCALITY_DOMAIN_ID, "%locality_domain_id", U32, 1, false, 905, 100)                          \
    X(PERCTAMEMORYOFFSET, "%perctamemoryoffset", U64, 1, false, 904, 80)                           \
    X(PERCTAMEMORYSIZE, "%perctamemorysize", U64, 1, false, 904, 80)                               \
    X(CURRENT_GRAPH_EXEC, "%current_graph_exec", U64, 1, false, 800, 50)

enum special {
    SPECIAL_NONE,
#define X(id, ...) SPECIAL_##id,
    SPECIAL_LIST(X)
#undef X
};

struct special_facts {
    const char *spelling; /* '#' stands for a number */
    enum type type;
    uint32_t length;      /* 4 for a vector such as %tid */
    bool may_be_narrowed; /* old versions had fewer bits, and a narrow read is still legal */
    uint32_t version, sm; /* since when, and from which GPU on */
};

const struct special_facts *special_facts(enum special special);
enum special special_named(struct text name);

#endif

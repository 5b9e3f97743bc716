/* PTX's state spaces, types and special registers. */
#ifndef ISA_TYPES_H
#define ISA_TYPES_H

#include "support/text.h"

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
/* Of ".shared" or ".shared::cta"; SPACE_GENERIC for any other word. */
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

/* X(id, spelling, bytes, class) */
#define TYPE_LIST(X)                                                                               \
    X(B8, ".b8", 1, BITS)                                                                          \
    X(B16, ".b16", 2, BITS)                                                                        \
    X(B32, ".b32", 4, BITS)                                                                        \
    X(B64, ".b64", 8, BITS)                                                                        \
    X(B128, ".b128", 16, BITS)                                                                     \
    X(U8, ".u8", 1, UNSIGNED)                                                                      \
    X(U16, ".u16", 2, UNSIGNED)                                                                    \
    X(U32, ".u32", 4, UNSIGNED)                                                                    \
    X(U64, ".u64", 8, UNSIGNED)                                                                    \
    X(U16X2, ".u16x2", 4, UNSIGNED)                                                                \
    X(S8, ".s8", 1, SIGNED)                                                                        \
    X(S16, ".s16", 2, SIGNED)                                                                      \
    X(S32, ".s32", 4, SIGNED)                                                                      \
    X(S64, ".s64", 8, SIGNED)                                                                      \
    X(S16X2, ".s16x2", 4, SIGNED)                                                                  \
    X(F16, ".f16", 2, FLOAT)                                                                       \
    X(F16X2, ".f16x2", 4, FLOAT)                                                                   \
    X(BF16, ".bf16", 2, FLOAT)                                                                     \
    X(BF16X2, ".bf16x2", 4, FLOAT)                                                                 \
    X(TF32, ".tf32", 4, FLOAT)                                                                     \
    X(F32, ".f32", 4, FLOAT)                                                                       \
    X(F32X2, ".f32x2", 8, FLOAT)                                                                   \
    X(F64, ".f64", 8, FLOAT)                                                                       \
    X(PRED, ".pred", 1, PREDICATE)                                                                 \
    X(TEXREF, ".texref", 8, OPAQUE)                                                                \
    X(SAMPLERREF, ".samplerref", 8, OPAQUE)                                                        \
    X(SURFREF, ".surfref", 8, OPAQUE)

enum type {
    TYPE_NONE, /* absent, or not in the list */
#define X(id, spelling, bytes, class) TYPE_##id,
    TYPE_LIST(X)
#undef X
};

const char *type_name(enum type type);
uint32_t type_size(enum type type);
enum type_class type_class(enum type type);
/* Of a word with its dot. */
enum type type_named(struct text word);
/* 4 for ".v4"; 0 for any other kind of word. */
uint32_t vector_length_named(struct text word);

/* X(id, spelling): the names that need no declaration. '#' stands for a number. */
#define SPECIAL_LIST(X)                                                                            \
    X(TID, "%tid")                                                                                 \
    X(NTID, "%ntid")                                                                               \
    X(CTAID, "%ctaid")                                                                             \
    X(NCTAID, "%nctaid")                                                                           \
    X(LANEID, "%laneid")                                                                           \
    X(WARPID, "%warpid")                                                                           \
    X(NWARPID, "%nwarpid")                                                                         \
    X(SMID, "%smid")                                                                               \
    X(NSMID, "%nsmid")                                                                             \
    X(GRIDID, "%gridid")                                                                           \
    X(IS_EXPLICIT_CLUSTER, "%is_explicit_cluster")                                                 \
    X(CLUSTERID, "%clusterid")                                                                     \
    X(NCLUSTERID, "%nclusterid")                                                                   \
    X(CLUSTER_CTAID, "%cluster_ctaid")                                                             \
    X(CLUSTER_NCTAID, "%cluster_nctaid")                                                           \
    X(CLUSTER_CTARANK, "%cluster_ctarank")                                                         \
    X(CLUSTER_NCTARANK, "%cluster_nctarank")                                                       \
    X(LANEMASK_EQ, "%lanemask_eq")                                                                 \
    X(LANEMASK_LE, "%lanemask_le")                                                                 \
    X(LANEMASK_LT, "%lanemask_lt")                                                                 \
    X(LANEMASK_GE, "%lanemask_ge")                                                                 \
    X(LANEMASK_GT, "%lanemask_gt")                                                                 \
    X(CLOCK, "%clock")                                                                             \
    X(CLOCK_HI, "%clock_hi")                                                                       \
    X(CLOCK64, "%clock64")                                                                         \
    X(PM, "%pm#")                                                                                  \
    X(PM_64, "%pm#_64")                                                                            \
    X(ENVREG, "%envreg#")                                                                          \
    X(GLOBALTIMER, "%globaltimer")                                                                 \
    X(GLOBALTIMER_LO, "%globaltimer_lo")                                                           \
    X(GLOBALTIMER_HI, "%globaltimer_hi")                                                           \
    X(RESERVED_SMEM_OFFSET_BEGIN, "%reserved_smem_offset_begin")                                   \
    X(RESERVED_SMEM_OFFSET_END, "%reserved_smem_offset_end")                                       \
    X(RESERVED_SMEM_OFFSET_CAP, "%reserved_smem_offset_cap")                                       \
    X(RESERVED_SMEM_OFFSET, "%reserved_smem_offset_#")                                             \
    X(TOTAL_SMEM_SIZE, "%total_smem_size")                                                         \
    X(AGGR_SMEM_SIZE, "%aggr_smem_size")                                                           \
    X(DYNAMIC_SMEM_SIZE, "%dynamic_smem_size")                                                     \
    X(LOCALITY_DOMAIN_ID, "%locality_domain_id")                                                   \
    X(PERCTAMEMORYOFFSET, "%perctamemoryoffset")                                                   \
    X(PERCTAMEMORYSIZE, "%perctamemorysize")                                                       \
    X(CURRENT_GRAPH_EXEC, "%current_graph_exec")

enum special {
    SPECIAL_NONE,
#define X(id, spelling) SPECIAL_##id,
    SPECIAL_LIST(X)
#undef X
};

enum special special_named(struct text name);

#endif

/* Decides whether the mbarriers of sm_80 to sm_89 can count a module's bytes. The method is in
 * scaled_mbarriers.rules. */
#include "analysis/offsets.h"
#include "isa/limits.h"
#include "parser/load.h"
#include "passes/lower/lower.h"

enum {
    BYTES_PER_ARRIVAL = 16,
    /* A count has 20 bits. The rest is left for copies under way, each of which adds one to it. */
    MOST_ARRIVALS = 63 << 14,
    MOST_EXPECTED_BYTES = (1 << 20) - 1, /* of any mbarrier */
};

/* The largest count that an mbarrier starts with, and the most bytes that one arrival expects. */
struct demand {
    uint64_t count, bytes;
    bool may_split_chunks; /* some arrival may expect bytes that are no multiple of 16 */
};

static bool resists_scaling(const struct aim *aim, const struct function *function,
                            const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    (void)function;
    if (opcode->mnemonic != aim->family->mnemonic)
        return opcode->mnemonic == OP_CP && opcode_has(opcode, ".mbarrier");
    return !opcode_has_any(opcode, "init|arrive|test_wait|try_wait|inval") ||
           opcode_has(opcode, ".noComplete");
}

/* Raises `most` to the operand's largest value. That is `otherwise`, unless it is a constant or the
 * size of the block. */
static void cover(uint64_t *most, const struct values *values, const struct operand *operand,
                  uint64_t otherwise) {
    const struct statement *writer = value_writer(values, operand);
    const struct operand *source = writer && statement_is(writer, OP_MOV)
                                       ? &writer->operands[writer->operand_count - 1]
                                       : NULL;
    uint64_t value;
    if (source && source->kind == OPERAND_SPECIAL && source->value == SPECIAL_NTID)
        value = rules_most_threads(values->function);
    else if (!offsets_constant(values, operand, &value))
        value = otherwise;
    if ((uint32_t)value > *most)
        *most = (uint32_t)value;
}

/* Whether the bytes are a multiple of 16: such a constant, or also the size of a bulk copy. */
static bool are_whole_chunks(const struct values *values, const struct operand *bytes) {
    const struct body *body = &values->function->body;
    const uint32_t value = value_read(values, bytes);
    uint64_t constant;
    if (offsets_constant(values, bytes, &constant))
        return constant % BYTES_PER_ARRIVAL == 0;
    for (uint32_t i = 0; value != NO_INDEX && i < body->statement_count; i++) {
        const struct statement *copy = &body->statements[i];
        if (statement_is(copy, OP_CP) && opcode_has(copy->opcode, ".bulk") &&
            copy->operand_count > 2 && value_read(values, &copy->operands[2]) == value)
            return true;
    }
    return false;
}

static void add_demand(struct arena *arena, const struct function *function, uint32_t any_bytes,
                       struct demand *demand) {
    struct values values = {0};
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        if (!statement_is(statement, OP_MBARRIER) || !statement->operand_count ||
            !opcode_has_any(statement->opcode, "init|expect_tx"))
            continue;
        if (!values.function)
            values = values_build(arena, function);
        const struct operand *last = &statement->operands[statement->operand_count - 1];
        if (opcode_has(statement->opcode, ".init")) {
            cover(&demand->count, &values, last, UINT32_MAX);
        } else {
            cover(&demand->bytes, &values, last, any_bytes);
            demand->may_split_chunks |= !are_whole_chunks(&values, last);
        }
    }
}

/* No expect_tx can be for more than the block's shared memory. Code for one target also runs on
 * newer GPUs, which may have more; but with --shared-bytes, as under `exec`, the launch is known
 * either to fit the target or to spill. */
static uint32_t most_bytes(const struct job *job, const struct aim *aim) {
    if (aim->spills)
        return MOST_EXPECTED_BYTES;
    return options_get(job->options, OPTION_SHARED_BYTES) ? max_shared_bytes(aim->header.target.sm)
                                                          : limits_largest_shared();
}

uint32_t lower_arrival_weight(const struct job *job, const struct module *module,
                              const struct aim *aim) {
    if (!aim->family || aim->family->mnemonic != OP_MBARRIER || aim->spills_mbarriers ||
        aim_find(aim, module, resists_scaling))
        return 0;
    struct arena *arena = arena_child(job->arena);
    struct demand demand = {.count = 1};
    module = module_load(job, arena, module);
    for (uint32_t i = 0; i < module->function_count; i++)
        add_demand(arena, module->functions[i], most_bytes(job, aim), &demand);
    arena_free(arena);
    /* A phase's only arrival expects all of its copies' bytes, but several may share them out. */
    if (demand.count > 1 && demand.may_split_chunks)
        return 0;
    const uint32_t weight = (uint32_t)(demand.bytes / BYTES_PER_ARRIVAL + 1);
    return demand.count * weight <= MOST_ARRIVALS ? weight : 0;
}

static uint32_t known_weight(const void *weight, const struct function *function,
                             const struct statement *statement, struct text name) {
    (void)function;
    (void)statement;
    return text_is(name, "weight") ? *(const uint32_t *)weight : NO_INDEX;
}

const struct module *lower_scale_mbarriers(struct job *job, const struct module *module,
                                           uint32_t weight) {
    struct rules *rules = rules_new(job);
    struct editor *editor = editor_new(job->arena, module);
    if (rules_read_builtin(rules, "passes/lower/scaled_mbarriers.rules"))
        rules_apply(rules, module, editor,
                    (struct rule_request){.known = known_weight, .context = &weight});
    return lower_parse_edits(job, module, editor);
}

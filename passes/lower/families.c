/* Instructions that share an opaque format are all lowered, or none. If one of them cannot keep the
 * hardware's format, the others go with it, though the target has them. */
#include "analysis/groups.h"
#include "analysis/offsets.h"
#include "parser/load.h"
#include "passes/lower/lower.h"

#include <sys/param.h>

/* No target is in two of them. */
static const struct family families[] = {
    {.mnemonic = OP_MBARRIER,
     .other_members = "mbarrier|mbarrier::complete_tx::bytes",
     .causes = "expect_tx|complete_tx|mbarrier::complete_tx::bytes",
     .first_sm = 80,
     .last_sm = 89,
     .lowered_to = 75,
     .reason = "this GPU's mbarriers count no bytes, so all of the module's are lowered"},
    {.mnemonic = OP_WMMA,
     .causes = "bf16",
     .first_sm = 70,
     .last_sm = 72,
     .lowered_to = 60,
     .reason =
         "this GPU lays out sums in a way of its own, so all of the module's wmma is lowered"},
};

static bool is_member(const struct family *family, const struct opcode *opcode) {
    return opcode->mnemonic == family->mnemonic ||
           (family->other_members && opcode_has_any(opcode, family->other_members));
}

const struct opcode *lower_find_opcode(const struct module *module, enum mnemonic mnemonic,
                                       const char *modifier) {
    for (uint32_t i = 0; i < module->opcodes.list.count; i++) {
        const struct opcode *opcode = module->opcodes.list.items[i];
        if (opcode->mnemonic == mnemonic && opcode_has(opcode, modifier))
            return opcode;
    }
    return NULL;
}

const struct statement *aim_find(const struct aim *aim, const struct module *module,
                                 aim_test *test) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        for (uint32_t j = 0; j < body->statement_count; j++)
            if (body->statements[j].kind == STATEMENT_INSTRUCTION &&
                test(aim, module->functions[i], &body->statements[j]))
                return &body->statements[j];
    }
    return NULL;
}

static bool is_cause(const struct aim *aim, const struct function *function,
                     const struct statement *statement) {
    (void)function;
    return is_member(aim->family, statement->opcode) &&
           opcode_has_any(statement->opcode, aim->family->causes);
}

struct aim aim_for(const struct module *module, struct header_choice header) {
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        const struct family *family = &families[i];
        const bool applies =
            header.target.sm >= family->first_sm && header.target.sm <= family->last_sm;
        const struct statement *cause =
            applies ? aim_find(&(struct aim){.family = family}, module, is_cause) : NULL;
        if (cause)
            return (struct aim){header, family, .cause = cause->span};
    }
    return (struct aim){.header = header};
}

/* For an instruction that cannot work on spilled shared memory, a target that lacks it; else 0. */
static uint32_t sm_without(const struct aim *aim, const struct opcode *opcode) {
    const enum mnemonic name = opcode->mnemonic;
    const uint32_t sm = aim->header.target.sm;
    if (name == OP_WMMA || name == OP_WGMMA)
        return name == OP_WMMA ? 60 : sm;
    if (name == OP_LDMATRIX || name == OP_STMATRIX)
        return MIN(sm, 75);
    const bool is_async = name == OP_MBARRIER || name == OP_TENSORMAP ||
                          opcode_has_any(opcode, "bulk|mbarrier|mbarrier::complete_tx::bytes|"
                                                 "tensormap|tensormap::generic");
    return is_async ? MIN(sm, aim->spills_mbarriers ? 75 : 89) : 0;
}

struct header_choice aim_header(const struct aim *aim, const struct opcode *opcode) {
    struct header_choice header = aim->header;
    if (aim->spills && opcode && sm_without(aim, opcode)) {
        header.target.sm = sm_without(aim, opcode);
        header.target.suffix = 0;
    }
    if (aim->family && opcode && is_member(aim->family, opcode))
        header.target.sm = aim->family->lowered_to;
    return header;
}

bool aim_lacks(const struct aim *aim, const struct function *function,
               const struct statement *statement) {
    return statement->kind == STATEMENT_INSTRUCTION &&
           lacking_feature(aim_header(aim, statement->opcode), function, statement).name.size;
}

/* An outline has every instruction whose forms differ in what they need. */
static bool lacks_opcode(void *aim, const struct opcode *opcode) {
    return opcode->form_count && !header_provides(aim_header(aim, opcode), &opcode->forms->needs);
}

static bool lacks_or_is_passed(void *aim, const struct opcode *opcode) {
    return rules_run_passes(opcode) || lacks_opcode(aim, opcode);
}

/* Only matrix products and copies are lowered in runs, which need the instructions between them
 * too. */
const struct module *aim_load(const struct job *job, struct arena *arena,
                              const struct module *module, struct aim aim) {
    bool (*is_needed)(void *, const struct opcode *) = NULL;
    for (uint32_t i = 0; i < module->opcodes.list.count && is_needed != lacks_or_is_passed; i++) {
        const struct opcode *opcode = module->opcodes.list.items[i];
        const bool has_runs = opcode->mnemonic == OP_WGMMA || opcode->mnemonic == OP_WMMA ||
                              opcode->mnemonic == OP_MMA || opcode->mnemonic == OP_CP;
        if (lacks_opcode(&aim, opcode))
            is_needed = has_runs ? lacks_or_is_passed : lacks_opcode;
    }
    return is_needed ? module_load_some(job, arena, module, is_needed, &aim) : module;
}

/* A call to another module, or a member of the family in a function that one may call. */
static bool meets_other_module(const struct aim *aim, const struct function *function,
                               const struct statement *statement) {
    if (statement_is(statement, OP_CALL)) {
        const struct call call = statement_call(&function->body, statement);
        return call.callee && call_leaves_module(&call);
    }
    return is_member(aim->family, statement->opcode) && !function->is_kernel &&
           function_symbol(function)->linkage != LINKAGE_INTERNAL;
}

/* Lowered code keeps the layout of isa/tensor_map.h in a map, and cannot read NVIDIA's. */
static void validate_maps_in(struct job *job, struct arena *arena, const struct function *kernel,
                             const struct aim *aim) {
    const struct values values = values_build(arena, kernel);
    const struct offsets offsets = offsets_build(arena, &values, 1);
    for (uint32_t i = 0; i < kernel->body.statement_count; i++) {
        const struct statement *statement = &kernel->body.statements[i];
        const struct operand *map = aim_lowered_map(aim, statement);
        const struct operand *name = map ? offsets_pointer(&offsets, map).name : NULL;
        const struct symbol *symbol = name ? operand_symbol(&kernel->body, name) : NULL;
        if (!symbol || symbol->kind != SYMBOL_VARIABLE || symbol->variable->space != SPACE_PARAM)
            continue;
        report_error(job, place_in(kernel->body.module, statement->span), "lower",
                     "this copy's tensor map comes from the host, in '%.*s', and lowered code "
                     "cannot read NVIDIA's layout",
                     TEXT_ARGS(symbol->name));
        report_note(job, NOWHERE,
                    "run the program with 'ptxfix exec --lower', which encodes its maps for "
                    "lowered code");
        return;
    }
}

void aim_validate(struct job *job, const struct module *module, const struct aim *aim) {
    const struct statement *meeting =
        aim->family ? aim_find(aim, module, meets_other_module) : NULL;
    if (meeting) {
        report_error(job, place_in(module, meeting->span), "lower",
                     "%s, but here it meets another module, which may keep the GPU's format",
                     aim->family->reason);
        report_note(
            job, NOWHERE, "%s, or lower every module with --target sm_%u",
            statement_is(meeting, OP_CALL)
                ? "join the modules with --link"
                : "if no other module calls the function, say so with --linkage NAME=internal",
            aim->family->lowered_to);
    }
    if (!lower_find_opcode(module, OP_CP, ".tensor") ||
        options_get(job->options, OPTION_ENCODED_TENSOR_MAPS))
        return;
    module = module_load(job, job->arena, module);
    struct arena *arena = arena_child(job->arena);
    for (uint32_t i = 0; i < module->function_count; i++) {
        arena_reset(arena);
        if (module->functions[i]->is_kernel)
            validate_maps_in(job, arena, module->functions[i], aim);
    }
    arena_free(arena);
}

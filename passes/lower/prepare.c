/* What --lower does before it replaces any instruction: it minds what both targets have but treat
 * differently, and takes away the directives that the header lacks and the program can do without.
 */
#include "analysis/offsets.h"
#include "isa/limits.h"
#include "parser/load.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

#include <inttypes.h>

#define FIRST_SM_WITH_SUBNORMALS 20
#define MANY_PRODUCTS 96

static bool is_one_block(const struct directive *size) {
    return size && directive_thread_count(size) == 1;
}

/* What takes the directive's place: "" for nothing, and NULL if it has to stay. */
static const char *lowered_directive(const struct function *function,
                                     const struct directive *directive) {
    const struct text name = directive->name;
    if (text_is(name, ".maxnctapersm"))
        return ".minnctapersm";
    if (text_is(name, ".noreturn") || text_is(name, ".language") ||
        text_is(name, ".maxclusterrank"))
        return "";
    /* Without clusters, each block is a cluster of one. */
    if (text_is(name, ".reqnctapercluster") || text_is(name, ".explicitcluster"))
        return is_one_block(function_directive(function, ".reqnctapercluster")) ? "" : NULL;
    /* Another module that calls the function counts on which registers it keeps. */
    if (text_starts_with(name, ".abi_preserve")) {
        const struct symbol *symbol = module_find(function->body.module, function->name);
        return symbol && symbol->linkage == LINKAGE_INTERNAL ? "" : NULL;
    }
    return NULL;
}

static void lower_directives(struct job *job, const struct function *function,
                             struct header_choice header, struct editor *editor) {
    for (uint32_t i = 0; i < function->directive_count; i++) {
        const struct directive *directive = &function->directives[i];
        const struct requirement *needs = directive_needs(directive->name);
        const char *lowered = needs && !header_provides(header, needs)
                                  ? lowered_directive(function, directive)
                                  : NULL;
        if (!lowered)
            continue;
        const uint32_t start = directive->span.start;
        if (*lowered)
            edit_replace(editor, (struct span){start, start + (uint32_t)directive->name.size}, "%s",
                         lowered);
        else
            edit_remove(editor, directive->span);
        pass_explain(job, function->body.module, directive->span, "the header lacks this: %s%s",
                     *lowered ? "now " : "removed", lowered);
    }
}

void lower_allow_all_registers(struct editor *editor, const struct function *function) {
    const uint32_t last = function->header_span.end;
    if ((function_directive(function, ".reqntid") || function_directive(function, ".maxntid")) &&
        !function_directive(function, ".minnctapersm") && !function_directive(function, ".maxnreg"))
        edit_replace(editor, (struct span){last, last}, " .minnctapersm 1");
}

/* Large tiles of bf16 or tf32 need more registers than there are. ptxas may then give up, use 32,
 * and run 20 times as long. Small tiles are faster if it saves registers for more blocks. */
void lower_prepare_wide_products(const struct module *module, struct editor *editor,
                                 const struct aim *aim) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        uint32_t products = 0;
        for (uint32_t j = 0; j < function->body.statement_count; j++) {
            const struct statement *statement = &function->body.statements[j];
            products += statement_is(statement, OP_MMA) && aim_lacks(aim, function, statement) &&
                        opcode_has_any(statement->opcode, "bf16|tf32");
        }
        if (products >= MANY_PRODUCTS)
            lower_allow_all_registers(editor, function);
    }
}

/* Larger clusters get one short refusal, before the many that their instructions would bring. A
 * kernel that asks for clusters of one block loses that directive, but %is_explicit_cluster must
 * stay true in it. In the others, a rule makes it false. */
static void lower_clusters(struct job *job, const struct module *module, struct target target,
                           struct editor *editor) {
    uint32_t kernels = 0, explicit_kernels = 0;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        const struct directive *size = function_directive(function, ".reqnctapercluster");
        const struct directive *cause =
            size ? size : function_directive(function, ".explicitcluster");
        kernels += function->is_kernel;
        explicit_kernels += size != NULL;
        if (!cause || is_one_block(size))
            continue;
        report_error(job, place_in(module, cause->span), "lower",
                     "'%.*s' runs in clusters of several blocks, and %s has no hardware for them",
                     TEXT_ARGS(function->name), target_name(job->arena, target));
        report_note(job, NOWHERE,
                    "that GPU needs a kernel that is written without clusters; --only lowers the "
                    "module's other kernels");
        return;
    }
    for (uint32_t i = 0; explicit_kernels && i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        if (function->is_kernel && !function_directive(function, ".reqnctapercluster"))
            continue;
        for (uint32_t j = 0; j < function->body.operand_count; j++) {
            const struct operand *operand = &function->body.operands[j];
            if (operand->kind != OPERAND_SPECIAL || operand->value != SPECIAL_IS_EXPLICIT_CLUSTER)
                continue;
            if (function->is_kernel || explicit_kernels == kernels) {
                edit_operand(editor, operand, "%d", !(operand->flags & OPERAND_NOT));
                continue;
            }
            report_error(job, place_in(module, operand_span(operand)), "lower",
                         "'%%is_explicit_cluster' cannot be lowered here: only some of the "
                         "module's kernels ask for clusters");
            report_note(job, NOWHERE, "lower one kernel at a time, with --only");
        }
    }
}

/* Compilers often put a constant in a register, as in `mov.b32 %r1, 9; bar.sync %r1, 256;`. The
 * lowering of wgmma must know which barriers are free, and gains from knowing that it adds to D. */
static void spell_out_constant(struct editor *editor, const struct values *values,
                               const struct statement *statement) {
    const bool is_product = statement_is(statement, OP_WGMMA);
    const uint32_t at = !is_product ? 0 : opcode_has(statement->opcode, ".sp") ? 5 : 3;
    const struct operand *operand = at < statement->operand_count ? &statement->operands[at] : NULL;
    uint64_t number;
    if (operand && operand->kind == OPERAND_REGISTER &&
        !opcode_has_any(statement->opcode, "warp|red") &&
        offsets_constant(values, operand, &number))
        edit_operand(editor, operand, "%u", is_product ? number != 0 : (uint32_t)number);
}

/* Triton makes a matrix descriptor with `add.s64 d, offset, LAYOUT`. If no carry can leave the low
 * 16 bits, setting the others again changes nothing, but lets ptxas fold the layout. */
static void restate_layout(struct arena *arena, struct editor *editor, const struct bounds *bounds,
                           const struct body *body, const struct statement *sum) {
    if (sum->guarded || sum->operand_count != 3 || sum->opcode->types[0] != TYPE_S64 ||
        sum->operands[2].kind != OPERAND_INTEGER)
        return;
    const uint64_t layout = operand_constant(body, &sum->operands[2]), low = layout & 0xffff;
    const char *name = text_copy(arena, module_text(body->module, operand_span(sum->operands)));
    if (layout > UINT32_MAX && bounds_at_most(bounds, &sum->operands[1], 0xffff - low))
        edit_insert_after(editor, sum, "and.b64 %s, %s, 0xffff; or.b64 %s, %s, %#" PRIx64 ";", name,
                          name, name, name, layout - low);
}

static void prepare_for_wgmma(struct job *job, const struct module *module, struct editor *editor) {
    struct arena *arena = arena_child(job->arena);
    module = module_load(job, arena, module);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        const struct values values = values_build(arena, module->functions[i]);
        const struct bounds *bounds = bounds_find(arena, values, limits_largest_shared());
        for (uint32_t j = 0; j < body->statement_count; j++) {
            const struct statement *statement = &body->statements[j];
            if (statement_is(statement, OP_BAR) || statement_is(statement, OP_BARRIER) ||
                statement_is(statement, OP_WGMMA))
                spell_out_constant(editor, &values, statement);
            else if (statement_is(statement, OP_ADD))
                restate_layout(arena, editor, bounds, body, statement);
        }
    }
    arena_free(arena);
}

bool lower_loses_flush_to_zero(const struct module *module, struct target target) {
    return module->header.sm && module->header.sm < FIRST_SM_WITH_SUBNORMALS &&
           target.sm >= FIRST_SM_WITH_SUBNORMALS;
}

void pass_prepare_lowering(struct job *job, const struct module *module, struct editor *editor) {
    const struct header_choice header = lowering_goal(job, module);
    if (!job_failed(job) && !header.target.sm)
        report_error(job, place_of_file(module->source), "header",
                     "the module has no .target, so --lower needs --target");
    if (job_failed(job))
        return;
    for (uint32_t i = 0; i < module->function_count; i++)
        lower_directives(job, module->functions[i], header, editor);
    const struct opcode *product = lower_find_opcode(module, OP_WGMMA, ".sync");
    if (product && product->form_count && !header_provides(header, &product->forms->needs))
        prepare_for_wgmma(job, module, editor);
    if (header.target.sm < FIRST_SM_WITH_CLUSTERS)
        lower_clusters(job, module, header.target, editor);
    struct rules *rules = rules_new(job);
    const bool falls_to_sm_75 =
        header.target.sm == FIRST_SM_WITH_LDMATRIX && module->header.sm > header.target.sm;
    const char *path = lower_loses_flush_to_zero(module, header.target) ? "passes/lower/sm_1x.rules"
                       : falls_to_sm_75                                 ? "passes/lower/sm_75.rules"
                                                                        : NULL;
    if (path && rules_read_builtin(rules, path))
        rules_apply(rules, module, editor, (struct rule_request){0});
}

/* What --lower does before it replaces any instruction: it minds what both targets have but treat
 * differently, and takes away the directives that the header lacks and the program can do without.
 */
#include "analysis/offsets.h"
#include "parser/load.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

#include <inttypes.h>

#define FIRST_SM_WITH_SUBNORMALS 20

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

/* One short refusal, before the many that the instructions of such a kernel would bring. */
static void refuse_clusters(struct job *job, const struct module *module, struct target target) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        const struct directive *size = function_directive(function, ".reqnctapercluster");
        const struct directive *cause =
            size ? size : function_directive(function, ".explicitcluster");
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

/* A kernel that asks for clusters of one block loses that directive, but %is_explicit_cluster must
 * stay true in it. In the others, a rule makes it false. */
static void keep_explicit_clusters(struct job *job, const struct module *module,
                                   struct editor *editor) {
    uint32_t kernels = 0, explicit_kernels = 0;
    for (uint32_t i = 0; i < module->function_count; i++) {
        kernels += module->functions[i]->is_kernel;
        explicit_kernels += function_directive(module->functions[i], ".reqnctapercluster") != NULL;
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

/* The lowering of wgmma takes barriers that no instruction names, and a register could name any.
 * Compilers often put a constant there, as in `mov.b32 %r1, 9; bar.sync %r1, 256;`. */
static void spell_out_barrier(struct editor *editor, const struct values *values,
                              const struct statement *statement) {
    uint64_t number;
    if (!opcode_has_any(statement->opcode, "warp|red") && statement->operand_count &&
        statement->operands->kind == OPERAND_REGISTER &&
        offsets_constant(values, statement->operands, &number))
        edit_operand(editor, statement->operands, "%u", (uint32_t)number);
}

/* Triton says whether to add D with `mov.pred p, -1`. Products share more work if that is known. */
static void spell_out_predicates(struct editor *editor, const struct values *values,
                                 const struct statement *product) {
    for (uint32_t i = 0; i < product->operand_count; i++) {
        const struct operand *operand = &product->operands[i];
        const struct statement *writer = operand->kind == OPERAND_REGISTER && !operand->flags
                                             ? value_writer(values, operand)
                                             : NULL;
        if (writer && statement_is(writer, OP_MOV) && writer->opcode->types[0] == TYPE_PRED &&
            writer->operands[1].kind == OPERAND_INTEGER)
            edit_operand(editor, operand, "%d",
                         operand_constant(&values->function->body, &writer->operands[1]) != 0);
    }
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

static void prepare_for_wgmma(struct job *job, const struct module *module,
                              struct header_choice header, struct editor *editor) {
    bool lowers_wgmma = false;
    for (uint32_t i = 0; i < module->opcodes.list.count; i++) {
        const struct opcode *opcode = module->opcodes.list.items[i];
        lowers_wgmma |= opcode->mnemonic == OP_WGMMA && opcode->form_count &&
                        !header_provides(header, &opcode->forms->needs);
    }
    if (!lowers_wgmma)
        return;
    struct arena *arena = arena_child(job->arena);
    module = module_load(job, arena, module);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        const struct values values = values_build(arena, module->functions[i]);
        const struct bounds *bounds = bounds_find(arena, values);
        for (uint32_t j = 0; j < body->statement_count; j++) {
            const struct statement *statement = &body->statements[j];
            if (statement_is(statement, OP_BAR) || statement_is(statement, OP_BARRIER))
                spell_out_barrier(editor, &values, statement);
            else if (statement_is(statement, OP_WGMMA))
                spell_out_predicates(editor, &values, statement);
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

static const char *rules_between(const struct module *module, struct target target) {
    if (lower_loses_flush_to_zero(module, target))
        return "passes/lower/sm_1x.rules";
    return target.sm == FIRST_SM_WITH_LDMATRIX && module->header.sm > target.sm
               ? "passes/lower/sm_75.rules"
               : NULL;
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
    prepare_for_wgmma(job, module, header, editor);
    if (header.target.sm < FIRST_SM_WITH_CLUSTERS) {
        refuse_clusters(job, module, header.target);
        keep_explicit_clusters(job, module, editor);
    }
    struct rules *rules = rules_new(job);
    const char *path = rules_between(module, header.target);
    if (path && rules_read_builtin(rules, path))
        rules_apply(rules, module, editor, (struct rule_request){0});
}

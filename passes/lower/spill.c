/* The pass for shared memory that does not fit. spill.h shows the layout. */
#include "passes/lower/spill.h"

#include "analysis/groups.h"
#include "analysis/shared_memory.h"
#include "base/bytes.h"
#include "isa/limits.h"
#include "parser/load.h"
#include "passes/memory/dynamic.h"
#include "passes/passes.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CONTROL_BYTES = 128, /* of the control block: 16 are used, and the rest keep alignment */
    SLOT_COUNT = 256,    /* each block fills a multiprocessor, and no GPU has this many */
    MOST_BYTES = 1 << 20,
    DESCRIBED_BYTES = 255 << 10, /* a matrix descriptor's 18 bits, less the reserved 1 KiB */
};

#define LAUNCH_REGISTER "ptxfix_launch_bytes"

static bool is_launch_register(const struct symbol *symbol) {
    const size_t size = sizeof LAUNCH_REGISTER - 1;
    return symbol && symbol->name.size >= size &&
           text_is((struct text){symbol->name.data + symbol->name.size - size, size},
                   LAUNCH_REGISTER);
}

uint32_t spill_launch_bytes(const struct function *kernel, uint32_t requested) {
    const struct body *body = &kernel->body;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement_is(statement, OP_MOV) && statement->operand_count == 2 &&
            operand_is_constant(&statement->operands[1]) &&
            is_launch_register(operand_symbol(body, statement->operands)))
            return (uint32_t)operand_constant(body, &statement->operands[1]);
    }
    return requested;
}

static uint32_t dynamic_alignment(const struct module *module) {
    uint32_t most = 16;
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol_is_unsized_extern(symbol, SPACE_SHARED))
            most = MAX(most, variable_alignment(symbol->variable));
    }
    return most;
}

static bool reads_reserved_offset(const struct body *body) {
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *operand = &body->operands[i];
        if (operand->kind == OPERAND_SPECIAL &&
            (operand->value == SPECIAL_RESERVED_SMEM_OFFSET ||
             operand->value == SPECIAL_RESERVED_SMEM_OFFSET_BEGIN ||
             operand->value == SPECIAL_RESERVED_SMEM_OFFSET_END))
            return true;
    }
    return false;
}

/* Whether `earlier`, which may be NULL, has a function of this name with that verdict. */
static bool had_verdict(const struct spill *earlier, const struct function *function,
                        bool is_affected) {
    const struct symbol *symbol = earlier ? module_find(earlier->module, function->name) : NULL;
    return symbol && earlier->is_affected[symbol->function->index] == is_affected;
}

/* Whether a function that the lowering has written may touch shared memory, or end a thread. */
static bool has_sharing_helper(const struct module *lowered, const struct module *input) {
    for (uint32_t i = 0; i < lowered->function_count; i++) {
        const struct body *body = &lowered->functions[i]->body;
        const bool is_new = !module_find(input, lowered->functions[i]->name);
        for (uint32_t j = 0; is_new && j < body->statement_count; j++)
            if (spill_may_access_shared(&body->statements[j]) ||
                statement_is(&body->statements[j], OP_EXIT))
                return true;
    }
    return false;
}

/* Finds the kernels that do not fit, or that use the moved array, and the functions that go with
 * them, except those that `settled` has found not affected. Returns whether any has too much static
 * memory. */
static bool find_affected(struct spill *spill, const struct spill *settled) {
    const char *moved = spill->moved_array;
    struct arena *arena = spill->job->arena;
    const struct module *module = spill->module;
    const struct target target = spill->header.target;
    const struct groups groups = groups_find(arena, module);
    struct shared_finder *finder = shared_finder_new(arena, module, use_graph_build(arena, module));
    bool has_large_static = false;
    spill->is_affected = NEW_ARRAY(arena, bool, module->function_count);
    spill->kernel_count = 0;
    spill->most_static = 0;
    spill->alignment = dynamic_alignment(module);
    spill->control_bytes = CONTROL_BYTES;
    const uint32_t row_bytes = lower_find_opcode(module, OP_LDMATRIX, ".sync") ? 16 : 0;
    for (uint32_t group = 0; group < groups.count; group++) {
        const struct members members = group_members(&groups, group);
        bool is_affected = false, uses_reserved = false;
        for (uint32_t i = 0; i < members.count; i++)
            uses_reserved |= reads_reserved_offset(&module->functions[members.indices[i]]->body);
        const uint32_t added = uses_reserved && target.sm < 80 ? SPILL_RESERVED_BYTES : 0;
        uint64_t most_static = 0;
        uint32_t threads = 0;
        for (uint32_t i = 0; i < members.count; i++) {
            const struct function *kernel = module->functions[members.indices[i]];
            if (!kernel->is_kernel || had_verdict(settled, kernel, false))
                continue;
            const struct shared_usage usage = shared_usage_of(finder, kernel);
            const uint64_t padded = aligned_up(usage.static_bytes + added, spill->alignment);
            const bool is_large = usage.static_bytes + added > limits_static_shared(target);
            has_large_static |= is_large;
            is_affected |= had_verdict(spill->last_attempt, kernel, true);
            is_affected |=
                is_large || (usage.dynamic_arrays.count &&
                             padded + spill->requested_bytes > max_shared_bytes(target.sm));
            for (uint32_t j = 0; moved && j < usage.dynamic_arrays.count; j++)
                is_affected |= text_is(usage.dynamic_arrays.items[j], moved);
            most_static = MAX(most_static, padded);
            threads = MAX(threads, MIN(rules_most_threads(kernel), MAX_BLOCK_THREADS));
        }
        for (uint32_t i = 0; is_affected && i < members.count; i++) {
            const struct function *function = module->functions[members.indices[i]];
            if (had_verdict(settled, function, false))
                continue;
            spill->is_affected[function->index] = true;
            spill->kernel_count += function->is_kernel;
            spill->most_static = MAX(spill->most_static, most_static);
            spill->uses_reserved |= uses_reserved;
            spill->control_bytes =
                MAX(spill->control_bytes, CONTROL_BYTES + (threads + 7) / 8 * 8 * row_bytes);
        }
    }
    return has_large_static;
}

static const char *obstacle_in(const struct spill *spill, const struct body *body,
                               const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    if (statement_is(statement, OP_CALL)) {
        const struct call call = statement_call(body, statement);
        return call.callee && call_leaves_module(&call)
                   ? "this calls another module; join them with --link"
                   : NULL;
    }
    if (opcode->mnemonic == OP_WGMMA && spill->most_static + spill->bytes > DESCRIBED_BYTES)
        return "a matrix descriptor cannot address more than 255 KiB";
    if (opcode->mnemonic == OP_TCGEN05 || opcode_has(opcode, ".multicast::cluster") ||
        (opcode->mnemonic == OP_BARRIER && opcode_has(opcode, ".cluster")))
        return "clusters and tensor memory need all of it on the chip";
    const struct operand *operands = statement->operands;
    if (statement->operand_count > 1 && operands[1].kind == OPERAND_SPECIAL &&
        (operands[1].value == SPECIAL_TOTAL_SMEM_SIZE ||
         operands[1].value == SPECIAL_AGGR_SMEM_SIZE))
        return "this register would count only the part on the chip";
    return statement_result(statement) && is_launch_register(operand_symbol(body, operands))
               ? "that has been done already; start from the original file"
               : NULL;
}

/* The kernel must go on seeing the size that it was written for, and must end with a `ret`, where
 * its slot can be given back. False after an error. */
static bool prepare_function(struct spill *spill, struct editor *editor,
                             const struct function *function) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        const char *obstacle =
            statement->kind == STATEMENT_INSTRUCTION ? obstacle_in(spill, body, statement) : NULL;
        if (obstacle) {
            report_error(spill->job, place_in(spill->module, statement->span), "lower",
                         "cannot keep part of shared memory in global memory: %s", obstacle);
            return false;
        }
    }
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (body->operands[i].kind == OPERAND_SPECIAL &&
            body->operands[i].value == SPECIAL_DYNAMIC_SMEM_SIZE)
            edit_operand(editor, &body->operands[i], "%" PRIu64, spill->requested_bytes);
    const uint32_t end = function->body_span.end - 1;
    if (function->is_kernel)
        edit_replace(editor, (struct span){end, end}, "\tret;\n");
    /* Otherwise ptxas saves registers for several blocks, where only one has room. */
    lower_allow_all_registers(editor, function);
    return true;
}

static bool is_named_by_affected(void *context, const struct function *owner,
                                 const struct symbol *variable) {
    const struct spill *spill = context;
    for (uint32_t i = 0; !owner && i < spill->module->function_count; i++) {
        const struct body *body = &spill->module->functions[i]->body;
        for (uint32_t j = 0; spill->is_affected[i] && j < body->module_use_count; j++)
            if (body->operands[body->module_uses[j]].value == variable->canonical)
                return true;
    }
    return owner && spill->is_affected[owner->index];
}

/* Prepares the affected functions, and makes their static memory dynamic if any has too much.
 * False after an error. */
static bool prepare_affected(struct spill *spill, bool has_large_static) {
    struct job *job = spill->job;
    const struct module *input = spill->module;
    struct editor *editor = editor_new(job->arena, input);
    for (uint32_t i = 0; i < input->function_count; i++)
        if (spill->is_affected[i] && !prepare_function(spill, editor, input->functions[i]))
            return false;
    spill->module = lower_parse_edits(job, input, editor);
    if (job_failed(job) || !has_large_static)
        return !job_failed(job);
    editor = editor_new(job->arena, spill->module);
    const struct dynamic_move move =
        dynamic_move_variables(job, spill->module, editor, is_named_by_affected, spill);
    spill->bytes = spill->requested_bytes + move.bytes;
    spill->moved_array = move.array;
    spill->module = lower_parse_edits(job, spill->module, editor);
    return !job_failed(job);
}

static struct extent extent_of(const struct spill *spill, const struct function *function,
                               const struct statement *statement) {
    return spill->extents[function->index][statement - function->body.statements];
}

/* After the lowering, only the hardware's mbarriers are left. The layout keeps them on the chip. */
static bool uses_mbarrier(const struct statement *statement) {
    return statement_is(statement, OP_MBARRIER) || opcode_has(statement->opcode, ".mbarrier");
}

/* Whether spill.rules must rewrite the statement: it ends a thread, it may touch the slot, or the
 * rotation moves its address by a distance that is known only at run time. */
static bool picks(const void *context, const struct function *function,
                  const struct statement *statement) {
    const struct spill *spill = context;
    if (!spill->slot_bytes)
        return false;
    if (statement_is(statement, OP_EXIT) || statement_is(statement, OP_RET))
        return function->is_kernel || statement_is(statement, OP_EXIT);
    const struct extent extent = extent_of(spill, function, statement);
    return extent.first < extent.end &&
           (spill_distance(spill, extent) == NO_INDEX ||
            (spill_bytes_spilled(spill, extent) && !uses_mbarrier(statement)));
}

/* An access that is proved to stay on the chip needs no rule, only another offset. */
static void rotate_proved(const struct spill *spill, struct editor *editor,
                          const struct function *function) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        const struct extent extent = extent_of(spill, function, statement);
        if (extent.first >= extent.end || picks(spill, function, statement))
            continue;
        const struct operand *address = statement_address(statement);
        const struct location location = operand_location(body, address);
        edit_operand(editor, address, "[%.*s+%" PRId64 "]",
                     TEXT_ARGS(module_text(spill->module, operand_span(location.base))),
                     location.offset + (int32_t)spill_distance(spill, extent));
    }
}

/* The answers to known() in spill.rules, which says what each means. */
static uint32_t known(const void *context, const struct function *function,
                      const struct statement *statement, struct text name) {
    const struct spill *spill = context;
    const struct extent extent =
        statement ? extent_of(spill, function, statement) : (struct extent){0};
    const struct {
        const char *name;
        uint32_t value;
    } facts[] = {
        {"launch_bytes", spill->launch_bytes},
        {"on_chip", spill_bytes_on_chip(spill)},
        {"slot_bytes", spill->slot_bytes},
        {"slots", SLOT_COUNT},
        {"tail", spill->tail},
        {"has_mbarriers", spill->has_mbarriers},
        {"distance", spill_distance(spill, extent)},
        {"is_spilled", spill_bytes_spilled(spill, extent) == extent.end - extent.first},
        {"may_be_static", extent.first < 0},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (text_is(name, facts[i].name))
            return facts[i].value;
    return NO_INDEX;
}

static const struct source *write_variables(const struct spill *spill) {
    const char *text =
        text_format(spill->job->arena,
                    ".extern .shared .align %" PRIu32 " .b8 ptxfix_on_chip[];\n"
                    ".global .align 256 .b8 ptxfix_slots[%" PRIu32 "];\n"
                    ".global .u32 ptxfix_slot_is_taken[%d];\n",
                    spill->alignment, MAX(spill->slot_bytes * SLOT_COUNT, 1), SLOT_COUNT);
    return source_new(spill->job->arena, "the variables of --shared-bytes", text_of(text));
}

static void redirect_accesses(struct spill *spill, struct editor *editor) {
    struct job *job = spill->job;
    const struct module *module = spill->module;
    if (spill->slot_bytes)
        spill_choose_layout(spill);
    spill->has_mbarriers = lower_find_opcode(module, OP_CP, ".mbarrier");
    for (uint32_t i = 0; spill->tail && i < module->function_count; i++)
        if (spill->is_affected[i])
            rotate_proved(spill, editor, module->functions[i]);
    struct rules *rules = rules_new(job);
    if (!lower_read_rules(job, rules))
        return;
    rules_set_aside(rules);
    if (!rules_read(rules, write_variables(spill)) ||
        !rules_read_builtin(rules, "passes/lower/spill.rules"))
        return;
    const struct rule_request request = {
        .picks = picks, .known = known, .context = spill, .functions = spill->is_affected};
    const rule_match_vector matches = rules_apply(rules, module, editor, request);
    for (uint32_t i = 0; i < matches.count; i++)
        if (matches.items[i].rule == NO_INDEX)
            report_error(job, place_in(module, matches.items[i].statement->span), "lower",
                         "this access cannot reach shared memory that is kept in global memory");
}

/* Decides how much memory a launch gets on the chip and in its slot. False after an error. */
static bool choose_launch(struct spill *spill, const struct spill *settled) {
    find_affected(spill, settled);
    const uint64_t room = max_shared_bytes(spill->header.target.sm) - spill->most_static;
    spill->launch_bytes = (uint32_t)(spill->bytes <= room ? spill->bytes : room / 128 * 128);
    const bool fits = spill->bytes <= room;
    const uint32_t pinned = spill->mbarriers.end ? 2 * SPILL_MBARRIER_BYTES : 0;
    if (spill->bytes <= MOST_BYTES &&
        (fits || spill->launch_bytes >= spill->control_bytes + pinned)) {
        spill->slot_bytes =
            fits ? 0 : (uint32_t)aligned_up(spill->bytes - spill_bytes_on_chip(spill), 256);
        return true;
    }
    report_error(spill->job, place_of_file(spill->module->source), "limit",
                 spill->bytes > MOST_BYTES
                     ? "more than the limit of 1 MiB of shared memory for a block"
                     : "static shared memory leaves no room for any dynamic; --dynamic moves it");
    return false;
}

static struct aim choose_aim(struct spill *spill) {
    if (!spill->slot_bytes && !(spill->last_attempt && spill->last_attempt->slot_bytes))
        return aim_for(spill->module, spill->header);
    /* Bulk copies become loops on any target, and then its mbarriers count no bytes. */
    struct header_choice header = spill->header;
    header.target.sm = MIN(header.target.sm, FIRST_SM_WITH_CLUSTERS - 1);
    struct aim aim = aim_for(spill->module, header);
    aim.header = spill->header;
    aim.spills = true;
    aim.spills_mbarriers = !spill_pin_mbarriers(spill);
    return aim;
}

/* Takes every step up to the rules of spill.rules. False after an error, or if all kernels fit. */
static bool lower_to_fit(struct spill *spill, struct editor *editor) {
    struct job *job = spill->job;
    const struct spill start = *spill;
    const bool has_large_static = find_affected(spill, NULL);
    const uint32_t prepared_count = spill->kernel_count;
    if (!prepared_count || !prepare_affected(spill, has_large_static) ||
        !choose_launch(spill, NULL))
        return false;
    struct editor *step = editor_new(job->arena, spill->module);
    for (uint32_t i = 0; spill->slot_bytes && i < spill->module->function_count; i++)
        if (spill->is_affected[i])
            spill_order_loads(step, &spill->module->functions[i]->body);
    spill->module = lower_parse_edits(job, spill->module, step);
    if (job_failed(job))
        return false;
    const struct aim aim = choose_aim(spill);
    const struct spill before = *spill;
    spill->module = lower_module(job, spill->module, editor, aim);
    if (job_failed(job))
        return false;
    /* Kernels that only call the same helper, such as that of bf16 products, stay apart. */
    if (!choose_launch(spill, has_sharing_helper(spill->module, before.module) ? NULL : &before))
        return false;
    if (spill->kernel_count <= prepared_count && (aim.spills || !spill->slot_bytes))
        return true;
    /* More is affected than it seemed, so start again. A kernel that fits may share a variable that
     * moved, or a function that the lowering wrote. Or a user's rule has added static memory. */
    struct spill *attempt = NEW(job->arena, struct spill);
    *attempt = *spill;
    *spill = start;
    spill->last_attempt = attempt;
    return lower_to_fit(spill, editor);
}

void pass_spill(struct job *job, const struct module *module, struct editor *editor) {
    if (!options_get(job->options, OPTION_LOWER))
        return;
    const uint64_t bytes = options_get(job->options, OPTION_SHARED_BYTES)->numbers[0];
    struct spill spill = {job, lowering_goal(job, module), module, .requested_bytes = bytes,
                          .bytes = bytes};
    if (!lower_to_fit(&spill, editor))
        return;
    spill.module = module_load(job, job->arena, spill.module);
    struct editor *step = editor_new(job->arena, spill.module);
    redirect_accesses(&spill, step);
    editor_take_over(editor, step);
    for (uint32_t i = 0; !job_failed(job) && i < spill.module->function_count; i++)
        if (spill.is_affected[i] && spill.module->functions[i]->is_kernel)
            report_remark(job, place_of_file(spill.module->source), "lower",
                          "launch '%.*s' with %" PRIu32 " bytes of dynamic shared memory%s",
                          TEXT_ARGS(spill.module->functions[i]->name), spill.launch_bytes,
                          spill.slot_bytes ? "; it keeps the rest in global memory" : "");
}

/* Makes the changes that were decided, and reports the rest. */
#include "passes/memory/shared/changes.h"

#include "parser/load.h"

struct applier {
    struct editor *editor;
    const char *const *temporaries;
    const struct function *declared_in[2]; /* the latest function that has each of them */
};

/* A register for use within the change of one instruction. */
static const char *temporary(struct applier *applier, const struct change *change, uint32_t bytes) {
    const char *name = applier->temporaries[bytes == 8];
    if (applier->declared_in[bytes == 8] != change->function)
        edit_insert_at_top(applier->editor, change->function, ".reg .b%u %s;", 8 * bytes, name);
    applier->declared_in[bytes == 8] = change->function;
    return name;
}

/* The conversion stands at the access, so that no arithmetic happens on an offset that wrapped. */
static void convert_base(struct applier *applier, const struct change *change) {
    const struct body *body = &change->function->body;
    const struct operand *base = operand_location(body, change->operand).base;
    const uint32_t bytes =
        register_bytes(body, base) == 8 ? 8 : body->module->header.address_size / 8;
    const char *offset = temporary(applier, change, bytes);
    edit_insert_before(applier->editor, change->statement, "cvta.to.shared.u%u %s, %.*s;",
                       8 * bytes, offset, TEXT_ARGS(module_text(body->module, operand_span(base))));
    edit_operand(applier->editor, base, "%s", offset);
}

static const char *make_shared(struct applier *applier, const struct change *change) {
    const struct statement *statement = change->statement;
    if (access_is_prefetch(statement)) {
        edit_remove(applier->editor, statement->span);
        return "always the array, and shared memory has no prefetch: removed";
    }
    const bool was_shared = statement->opcode->spaces[0] == SPACE_SHARED ||
                            statement->opcode->spaces[1] == SPACE_SHARED;
    if (!was_shared)
        edit_access_space(applier->editor, statement, ".shared");
    if (change->kind == CHANGE_TO_SHARED)
        return was_shared ? NULL : "always the array: made '.shared'";
    convert_base(applier, change);
    return "always the array: made '.shared', with its generic address converted first";
}

static void take_generic_address(struct applier *applier, const struct change *change) {
    const struct statement *statement = change->statement;
    const uint32_t bits = type_bits(statement->opcode->types[0]);
    if (statement->operands[0].kind == OPERAND_REGISTER &&
        change->operand->kind != OPERAND_ELEMENT) {
        edit_opcode(applier->editor, statement, "cvta.shared.u%u", bits);
        return;
    }
    const char *address = temporary(applier, change, bits / 8);
    edit_insert_before(
        applier->editor, statement, "mov.u%u %s, %.*s;\ncvta.shared.u%u %s, %s;", bits, address,
        TEXT_ARGS(module_text(change->function->body.module, operand_span(change->operand))), bits,
        address, address);
    edit_operand(applier->editor, change->operand, "%s", address);
    if (statement_is(statement, OP_CVTA))
        edit_opcode(applier->editor, statement, "mov.u%u", bits);
}

/* Returns the reason for --explain, or NULL if the text needed no change. */
static const char *edit(struct applier *applier, const struct change *change) {
    const struct statement *statement = change->statement;
    switch (change->kind) {
    case CHANGE_TO_GENERIC:
        return edit_access_space(applier->editor, statement, "")
                   ? "sometimes the array: made generic"
                   : NULL;
    case CHANGE_TO_SHARED:
    case CHANGE_TO_SHARED_WITH_CVTA:
        return make_shared(applier, change);
    case CHANGE_COPY_FALLBACK:
        return "its source may be the array: if it is, loads and stores make the copy";
    case CHANGE_TAKE_GENERIC:
        take_generic_address(applier, change);
        return "takes the array's generic address, since not all of its uses can take an offset";
    case CHANGE_TO_MOVE:
        edit_opcode(applier->editor, statement, "mov.u%u", type_bits(statement->opcode->types[0]));
        return "may convert the array's address, which already has the form it needs: made a move";
    default:
        return NULL;
    }
}

static void report(struct job *job, const struct change *change) {
    const struct module *module = change->function->body.module;
    const struct place place = place_in(module, change->statement->span);
    if (change->kind == CHANGE_REFUSED) {
        report_error(job, place, "shared",
                     "cannot move the array to shared memory: its address may reach '%.*s', and %s",
                     TEXT_ARGS(change->statement->opcode->name), change->refusal);
        flow_note_trail(job, module, change->trail);
    } else if (change->kind == CHANGE_HANDED_OUT) {
        report_warning(job, place, "shared",
                       "the array's address may go to '%.*s', which is in another module",
                       TEXT_ARGS(module_text(module, operand_span(change->operand))));
        report_note(job, NOWHERE, "it gets a generic address, and must not assume '.global'");
    } else if (change->kind == CHANGE_IN_DOUBT) {
        report_error(job, place, "shared",
                     "cannot tell whether the array's shared offset gets here, and is wrong");
        flow_note_trail(job, module, change->trail);
        report_note(job, NOWHERE,
                    "the array is .shared already; if the code is right, leave it out");
    }
}

bool changes_apply(struct editor *editor, const char *const temporaries[2], change_vector changes) {
    struct applier applier = {.editor = editor, .temporaries = temporaries};
    bool any_left = false;
    for (uint32_t i = 0; i < changes.count; i++) {
        struct change *change = &changes.items[i];
        change->reason = edit(&applier, change);
        any_left |= change->trail || change->kind == CHANGE_COPY_FALLBACK;
    }
    return any_left;
}

void changes_report(struct job *job, const struct module *module, struct editor *editor,
                    const change_vector *groups, uint32_t count) {
    for (uint32_t group = 0; group < count; group++)
        for (uint32_t i = 0; i < groups[group].count; i++)
            report(job, &groups[group].items[i]);
    struct table fallbacks = {0};
    const struct function **loaded =
        NEW_ARRAY(job->arena, const struct function *, module->function_count);
    for (uint32_t group = 0; group < count && !job_failed(job); group++) {
        for (uint32_t i = 0; i < groups[group].count; i++) {
            const struct change *change = &groups[group].items[i];
            loaded[change->function->index] = change->function;
            if (change->kind == CHANGE_COPY_FALLBACK)
                fallbacks_add(job->arena, &fallbacks, change->statement);
            if (change->reason &&
                pass_explain(job, module, change->statement->span, "%s", change->reason))
                flow_note_trail(job, module, change->trail);
        }
    }
    if (fallbacks.count)
        edit_fallbacks(job, module_with_functions(job->arena, module, loaded), editor, &fallbacks);
}

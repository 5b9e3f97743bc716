/* Puts declarations before their uses, as ptxas wants them. A function gets a prototype. A variable
 * is moved, after those that its initializer names; where they form a cycle, an .extern declaration
 * of one breaks it. */
#include "passes/link/linker.h"
#include "passes/names/symbols.h"

#include <inttypes.h>

enum progress { WAITING, IN_PROGRESS, PLACED };

/* A statement whose uses are being declared. */
struct frame {
    uint32_t statement;
    uint32_t first_use; /* in `uses`; the ones that are left run to its end */
};

struct sorter {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    uint32_t *first;         /* by canonical symbol: the symbol that declares it first */
    bool *declared, *cyclic; /* by canonical symbol */
    uint8_t *progress;       /* by statement */
    VECTOR(struct frame) stack;
    index_vector uses;
    uint32_t at; /* the start of the statement that everything is put before */
};

static void push_use(void *context, uint32_t used, struct span use) {
    struct sorter *sorter = context;
    const struct symbol *first = &sorter->module->top.symbols[sorter->first[used]];
    /* Nothing is missing in `.global .u64 a = 1, b = a;`. */
    const bool is_just_before =
        first->kind == SYMBOL_VARIABLE && first->variable->declarator.end <= use.start &&
        first->statement == sorter->stack.items[sorter->stack.count - 1].statement;
    if (!sorter->declared[used] && !is_just_before)
        VECTOR_PUSH(sorter->job->arena, &sorter->uses, used);
}

static void enter(struct sorter *sorter, uint32_t index) {
    const struct body *top = &sorter->module->top;
    const struct statement *statement = &top->statements[index];
    sorter->progress[index] = IN_PROGRESS;
    VECTOR_PUSH(sorter->job->arena, &sorter->stack, (struct frame){index, sorter->uses.count});
    for (uint32_t i = 0; i < statement->operand_count; i++) /* of an .alias */
        if (statement->operands[i].kind == OPERAND_MODULE_SYMBOL)
            push_use(sorter, statement->operands[i].value, statement->span);
    for (uint32_t i = 0; i < statement->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[statement->symbol + i];
        if (symbol->kind == SYMBOL_FUNCTION)
            sorter->declared[symbol->canonical] = true;
        if (symbol->kind != SYMBOL_FUNCTION || symbol->function->is_defined)
            symbol_visit_uses(sorter->module, symbol, push_use, sorter);
    }
}

static void put(const struct sorter *sorter, struct editor *edits, struct span span,
                const char *ending) {
    edit_insert_copy(sorter->editor, sorter->at, edits, span);
    edit_replace(sorter->editor, (struct span){sorter->at, sorter->at}, "%s", ending);
}

static void put_prototype(const struct sorter *sorter, const struct symbol *symbol) {
    const struct function *function = symbol->function;
    struct span header = function->header_span;
    /* ptxas takes no .maxntid or .pragma in a prototype, but wants a .noreturn in every one. */
    header.end = function->parameters_span.end;
    struct builder ending = {.arena = sorter->job->arena};
    for (uint32_t i = 0; i < function->directive_count && !function->is_kernel; i++)
        if (!text_is(function->directives[i].name, ".pragma"))
            builder_printf(&ending, " %.*s",
                           TEXT_ARGS(module_text(sorter->module, function->directives[i].span)));
    builder_puts(&ending, ";\n");
    put(sorter, editor_new(ending.arena, sorter->module), header, builder_text(&ending).data);
    pass_explain(sorter->job, sorter->module, symbol->span,
                 "'%.*s' gets a prototype before its first use", TEXT_ARGS(symbol->name));
}

static void put_extern(const struct sorter *sorter, const struct symbol *symbol) {
    const struct variable *variable = symbol->variable;
    struct builder ending = {.arena = sorter->job->arena};
    builder_printf(&ending, " %.*s", TEXT_ARGS(symbol->name));
    for (uint32_t i = 0; i < variable->rank; i++)
        builder_printf(&ending, "[%" PRIu64 "]", variable->dimensions[i]);
    builder_puts(&ending, ";\n");
    const bool has_linkage = !span_is_empty(variable->linkage_span);
    edit_replace(sorter->editor, (struct span){sorter->at, sorter->at}, ".extern%s",
                 has_linkage ? "" : " ");
    put(sorter, editor_new(ending.arena, sorter->module),
        (struct span){has_linkage ? variable->linkage_span.end : variable->head.start,
                      variable->head.end},
        builder_text(&ending).data);
    pass_explain(sorter->job, sorter->module, symbol->span,
                 "'%.*s' is declared .extern first, since its initializer leads back to it",
                 TEXT_ARGS(symbol->name));
}

static void declare(struct sorter *sorter, uint32_t canonical) {
    const struct symbol *symbol = &sorter->module->top.symbols[sorter->first[canonical]];
    if (symbol->kind == SYMBOL_VARIABLE && sorter->progress[symbol->statement] == WAITING) {
        enter(sorter, symbol->statement);
        return;
    }
    sorter->declared[canonical] = true;
    if (symbol->kind == SYMBOL_FUNCTION) {
        put_prototype(sorter, symbol);
    } else if (symbol->kind == SYMBOL_VARIABLE) {
        sorter->cyclic[canonical] = true;
        put_extern(sorter, symbol);
    }
}

/* All that the statement on top of the stack uses is declared by now. */
static void leave(struct sorter *sorter) {
    const struct body *top = &sorter->module->top;
    const uint32_t index = sorter->stack.items[--sorter->stack.count].statement;
    const struct statement *statement = &top->statements[index];
    const bool moves = sorter->stack.count > 0;
    struct editor *edits = moves ? editor_new(sorter->job->arena, sorter->module) : sorter->editor;
    sorter->progress[index] = PLACED;
    for (uint32_t i = 0; i < statement->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[statement->symbol + i];
        sorter->declared[symbol->canonical] = true;
        /* ptxas does not resolve an .extern declaration to a private variable. */
        if (sorter->cyclic[symbol->canonical] && symbol->linkage == LINKAGE_INTERNAL)
            edit_qualify_symbol(edits, top, symbol, LINKAGE_VISIBLE, symbol->variable->space);
    }
    if (!moves)
        return;
    put(sorter, edits, statement->span, "\n");
    edit_remove(sorter->editor, statement->span);
    pass_explain(sorter->job, sorter->module, statement->span, "moved before its first use");
}

/* GCC declares a helper as .extern inside its caller, which ptxas refuses if the module defines it.
 */
static void drop_inner_externs(const struct sorter *sorter, const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        const uint32_t canonical = symbol_in_module(body, symbol);
        if (canonical == NO_INDEX || symbol->linkage != LINKAGE_EXTERN)
            continue;
        const struct symbol *outer = &sorter->module->top.symbols[canonical];
        if (outer->kind == SYMBOL_FUNCTION && outer->function->is_defined &&
            !symbols_disagree(sorter->job->arena, symbol, outer))
            edit_remove_symbol(sorter->editor, body, symbol);
    }
}

void pass_declare_first(struct job *job, const struct module *module, struct editor *editor) {
    const struct body *top = &module->top;
    struct sorter sorter = {
        .job = job,
        .module = module,
        .editor = editor,
        .first = NEW_ARRAY(job->arena, uint32_t, top->symbol_count),
        .declared = NEW_ARRAY(job->arena, bool, top->symbol_count),
        .cyclic = NEW_ARRAY(job->arena, bool, top->symbol_count),
        .progress = NEW_ARRAY(job->arena, uint8_t, top->statement_count),
    };
    for (uint32_t i = top->symbol_count; i-- > 0;)
        if (top->symbols[i].kind != SYMBOL_UNDECLARED)
            sorter.first[top->symbols[i].canonical] = i;
    for (uint32_t i = 0; i < top->statement_count; i++) {
        sorter.at = top->statements[i].span.start;
        if (sorter.progress[i] == WAITING)
            enter(&sorter, i);
        while (sorter.stack.count) {
            if (sorter.uses.count == sorter.stack.items[sorter.stack.count - 1].first_use)
                leave(&sorter);
            else if (!sorter.declared[sorter.uses.items[--sorter.uses.count]])
                declare(&sorter, sorter.uses.items[sorter.uses.count]);
        }
    }
    for (uint32_t i = 0; i < module->function_count; i++)
        drop_inner_externs(&sorter, &module->functions[i]->body);
}

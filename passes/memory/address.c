/* --address: every use of a variable's address becomes an immediate, and its declarations go.
 * A late address becomes a placeholder's instead, which a template later overwrites. */
#include "parser/parser.h"
#include "passes/memory/bindings.h"

#include <inttypes.h>

struct inliner {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    struct bindings bindings;
    uint32_t bits; /* of an address */

    /* An immediate cannot stand in brackets, so it goes through a scratch register. Those are
     * used again by each instruction, and declared in each function that needs them. */
    VECTOR(const char *) scratch;
    uint32_t scratch_in_statement, scratch_in_function;

    const struct body *body;
    const struct statement *statement;
};

/* One mention of a bound variable in the current instruction. */
struct address_use {
    const struct binding *binding;
    const struct operand *whole; /* the name, or the sum, address or element that it starts */
    struct location location;
    bool in_tuple;
};

/* ---- Which variables can be given an address ---- */

static void note_nonzero(void *context, const struct initial_value *value) {
    *(bool *)context |= value->reference != NULL || value->bits != 0;
}

static bool has_contents(const struct inliner *inliner, const struct variable *variable) {
    bool nonzero = false;
    if (!span_is_empty(variable->initializer))
        parse_initializer(inliner->job->arena, &inliner->module->top, variable, note_nonzero,
                          &nonzero);
    return nonzero;
}

static void check_variable(const struct inliner *inliner, const struct binding *binding) {
    struct job *job = inliner->job;
    const struct option *option = binding->option;
    const struct symbol *symbol = &inliner->module->top.symbols[binding->symbol];
    const struct variable *variable = symbol->variable;
    const struct place place = place_in(inliner->module, symbol->span);
    const uint32_t alignment = variable_alignment(variable);
    if (variable->space != SPACE_GLOBAL || type_class(variable->type) == CLASS_OPAQUE) {
        report_error(job, place, "address", "'%s' is a %s variable, not data in .global memory",
                     option->name,
                     variable->space == SPACE_GLOBAL ? type_name(variable->type)
                                                     : space_name(variable->space));
        report_note(job, NOWHERE, "%s",
                    variable->space == SPACE_CONST
                        ? "if it holds a pointer, --pointer inlines that"
                        : "only a .global variable can stand for a buffer");
    } else if (has_contents(inliner, variable)) {
        report_error(job, place, "address", "the initial contents of '%s' would be lost",
                     option->name);
        report_note(job, NOWHERE, "declare it extern, and copy those contents into the buffer");
    } else if (!option->late && alignment > 1 && option->numbers[0] % alignment != 0) {
        report_error(job, place, "address", "0x%" PRIx64 " is misaligned for '%s'",
                     option->numbers[0], option->name);
        report_note(job, NOWHERE, "the declaration needs a multiple of %" PRIu32, alignment);
    }
}

/* Whether the address plus `offset` is still an address, and fits `bits`. Reports it if not. */
static bool check_fit(const struct inliner *inliner, const struct binding *binding, int64_t offset,
                      uint32_t bits, struct span span) {
    const struct option *option = binding->option;
    const uint64_t sum = option->numbers[0] + (uint64_t)offset;
    const bool wraps = !option->late && (offset < 0) != (sum < option->numbers[0]);
    if (!wraps && (bits >= 64 || (!option->late && sum >> bits == 0)))
        return true;
    const char *plus = offset == 0 ? "" : text_format(inliner->job->arena, " %+" PRId64, offset);
    report_error(inliner->job, place_in(inliner->module, span), "address",
                 "the address of '%s'%s is too wide for the %" PRIu32 " bits that it has here",
                 option->name, plus, bits);
    report_note(inliner->job, NOWHERE, "it comes from --address %s", option->text);
    return false;
}

static void explain(const struct inliner *inliner, const struct binding *binding, int64_t offset,
                    struct span span) {
    const char *name = binding->option->name;
    if (binding->option->late)
        pass_explain(inliner->job, inliner->module, span, "the address of '%s' is left to 'bind'",
                     name);
    else
        pass_explain(inliner->job, inliner->module, span, "this address in '%s' is 0x%" PRIx64,
                     name, binding->option->numbers[0] + (uint64_t)offset);
}

/* ---- Instructions ---- */

static const char *take_scratch(struct inliner *inliner) {
    if (inliner->scratch_in_statement == inliner->scratch.count) {
        const char *name = edit_fresh_name(inliner->editor, "%address");
        VECTOR_PUSH(inliner->job->arena, &inliner->scratch, name);
    }
    if (inliner->scratch_in_statement == inliner->scratch_in_function)
        inliner->scratch_in_function++;
    return inliner->scratch.items[inliner->scratch_in_statement++];
}

/* Adds the index of name[register] to `address`. As in ptxas, an index counts in 32 bits. */
static void add_index(struct inliner *inliner, const struct address_use *use, const char *address) {
    const struct location *location = &use->location;
    const struct variable *declared =
        symbol_variable(operand_symbol(inliner->body, location->index));
    const enum type type = declared ? declared->type : TYPE_U32;
    const char *index = take_scratch(inliner);
    edit_insert_before(inliner->editor, inliner->statement,
                       "cvt.u%" PRIu32 ".%c%" PRIu32 " %s, %.*s;\n"
                       "mad.lo.u%" PRIu32 " %s, %s, %" PRIu32 ", %" PRId64 ";\n"
                       "and.b%" PRIu32 " %s, %s, 0xffffffff;\n"
                       "add.u%" PRIu32 " %s, %s, %s;",
                       inliner->bits, type_class(type) == CLASS_SIGNED ? 's' : 'u',
                       8 * type_size(type), index,
                       TEXT_ARGS(module_text(inliner->module, operand_span(location->index))),
                       inliner->bits, index, index, location->scale, location->offset,
                       inliner->bits, index, index, inliner->bits, address, address, index);
}

/* A register that holds the variable's address plus `offset` just before the instruction. */
static const char *in_register(struct inliner *inliner, const struct address_use *use,
                               int64_t offset) {
    const char *name = take_scratch(inliner);
    const bool indexed = use->location.index != NULL;
    edit_insert_before(inliner->editor, inliner->statement, "mov.u%" PRIu32 " %s, %s;",
                       inliner->bits, name,
                       binding_spell(inliner->job->arena, use->binding, indexed ? 0 : offset));
    if (indexed)
        add_index(inliner, use, name);
    return name;
}

static bool is_access(const struct inliner *inliner, const struct address_use *use) {
    return use->in_tuple || use->whole->kind == OPERAND_ADDRESS ||
           (use->whole->kind == OPERAND_ELEMENT && !statement_is_mov_or_cvta(inliner->statement));
}

/* How many bits of the address the instruction looks at. */
static uint32_t bits_used(const struct inliner *inliner, const struct address_use *use) {
    const struct opcode *opcode = inliner->statement->opcode;
    const enum type last = opcode->types[opcode->types[1] != TYPE_NONE];
    const uint32_t bits = 8 * type_size(last);
    const bool whole = is_access(inliner, use) || (opcode->traits & TRAIT_WIDE) != 0 ||
                       opcode->mnemonic == OP_UNKNOWN || last == TYPE_NONE;
    return whole || bits > inliner->bits ? inliner->bits : bits;
}

/* With a register in the name's place, ptxas could no longer see these mistakes. */
static bool check_use(const struct inliner *inliner, const struct address_use *use) {
    const struct statement *statement = inliner->statement;
    const struct opcode *opcode = statement->opcode;
    const char *name = use->binding->option->name;
    const struct place place = place_in(inliner->module, operand_span(use->whole));
    const bool names_space = is_access(inliner, use) || opcode->mnemonic == OP_CVTA;
    const bool one_space = opcode->spaces[0] != SPACE_GENERIC && opcode->spaces[1] == SPACE_GENERIC;
    if (names_space && one_space && opcode->spaces[0] != SPACE_GLOBAL &&
        opcode->mnemonic != OP_UNKNOWN) {
        report_error(inliner->job, place, "address-space",
                     "'%.*s' cannot take '%s', which is .global", TEXT_ARGS(opcode->spelling),
                     name);
        report_note(inliner->job, NOWHERE, "if it is meant to be shared memory, use --shared %s",
                    name);
        return false;
    }
    const bool written = !is_access(inliner, use) && use->whole == statement_result(statement);
    if (written || use->location.base->flags != 0 || opcode->mnemonic == OP_CALL) {
        report_error(inliner->job, place, "address", "'%s' is used as if it were a register", name);
        report_note(inliner->job, NOWHERE, "move its address into a register with 'mov' first");
        return false;
    }
    return check_fit(inliner, use->binding, use->location.index ? 0 : use->location.offset,
                     bits_used(inliner, use), operand_span(use->whole));
}

static void inline_value(struct inliner *inliner, const struct address_use *use) {
    const struct statement *statement = inliner->statement;
    const uint32_t bits = bits_used(inliner, use);
    /* ptxas splits only a register correctly into a vector. */
    const bool simple_move =
        statement_is_mov_or_cvta(statement) && !operand_is_compound(statement->operands);
    const bool immediate = use->location.index == NULL && (simple_move || bits < inliner->bits);
    edit_operand(inliner->editor, use->whole, "%s",
                 immediate ? binding_spell(inliner->job->arena, use->binding, use->location.offset)
                           : in_register(inliner, use, use->location.offset));
    if (statement_is(statement, OP_CVTA)) {
        /* A global address and its generic form are the same number. */
        edit_opcode(inliner->editor, statement, "mov%s", type_name(statement->opcode->types[0]));
    }
}

static void inline_use(struct inliner *inliner, const struct address_use *use) {
    if (!check_use(inliner, use))
        return;
    if (!is_access(inliner, use)) {
        inline_value(inliner, use);
    } else if (use->whole->kind == OPERAND_ADDRESS) {
        edit_operand(inliner->editor, use->location.base, "%s", in_register(inliner, use, 0));
    } else {
        const char *address = in_register(inliner, use, use->location.offset);
        edit_operand(inliner->editor, use->whole, use->in_tuple ? "%s" : "[%s]", address);
    }
    explain(inliner, use->binding, use->location.offset, operand_span(use->whole));
}

/* Returns how many names it has dealt with: none or one. */
static uint32_t inline_operand(struct inliner *inliner, const struct operand *operand,
                               bool in_tuple) {
    struct address_use use = {NULL, operand, operand_location(inliner->body, operand), in_tuple};
    use.binding = binding_of_operand(&inliner->bindings, use.location.base);
    if (use.binding != NULL)
        inline_use(inliner, &use);
    return use.binding != NULL;
}

static void inline_statement(struct inliner *inliner, const struct statement *statement) {
    uint32_t mentions = 0;
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++)
        mentions += binding_of_operand(&inliner->bindings, &statement->operands[i]) != NULL;
    inliner->statement = statement;
    inliner->scratch_in_statement = 0;
    const uint32_t count = statement->kind == STATEMENT_INSTRUCTION ? statement->operand_count : 0;
    for (uint32_t i = 0; i < count && mentions > 0; i++) {
        const struct operand *operand = &statement->operands[i];
        mentions -= inline_operand(inliner, operand, false);
        const bool has_list = operand->kind == OPERAND_TUPLE || operand->kind == OPERAND_VECTOR;
        for (uint32_t j = 0; has_list && j < operand_count(operand); j++)
            mentions -=
                inline_operand(inliner, &operand_items(operand)[j], operand->kind == OPERAND_TUPLE);
    }
    if (mentions > 0) {
        report_error(inliner->job, place_in(inliner->module, statement->span), "address",
                     "a variable of --address is named where an address is not allowed");
        report_note(inliner->job, NOWHERE, "move its address into a register with 'mov' first");
    }
}

/* ---- Data ---- */

static void inline_reference(const struct inliner *inliner, const struct reference *reference,
                             uint32_t bits) {
    const struct binding *binding =
        binding_of_symbol(&inliner->bindings, reference_in_module(inliner->body, reference));
    if (binding == NULL || !check_fit(inliner, binding, reference->addend,
                                      reference->mask != 0 ? inliner->bits : bits, reference->span))
        return;
    if (binding->placeholder != NULL) {
        edit_replace(inliner->editor, reference->name, "%s", binding->placeholder);
    } else {
        uint64_t value = binding->option->numbers[0] + (uint64_t)reference->addend;
        if (reference->mask != 0)
            value = (value & reference->mask) >> __builtin_ctzll(reference->mask);
        edit_replace(inliner->editor, reference->span, "0x%" PRIx64, value);
    }
    explain(inliner, binding, reference->addend, reference->span);
}

static void inline_data(const struct inliner *inliner) {
    const struct body *body = inliner->body;
    for (uint32_t i = 0; i < body->symbol_count && body->reference_count > 0; i++) {
        const struct variable *variable = symbol_variable(&body->symbols[i]);
        if (!variable)
            continue;
        const uint32_t bits = 8 * type_size(variable->type);
        for (uint32_t j = 0; j < variable->reference_count; j++)
            inline_reference(inliner, &body->references[variable->first_reference + j],
                             bits < inliner->bits ? bits : inliner->bits);
    }
    for (uint32_t i = 0; i < body->reference_count; i++)
        if (body->references[i].kind == REFERENCE_DEBUG)
            inline_reference(inliner, &body->references[i], inliner->bits);
}

/* ---- The module ---- */

static void inline_body(struct inliner *inliner, const struct body *body) {
    inliner->body = body;
    inliner->scratch_in_function = 0;
    for (uint32_t i = 0; i < body->statement_count; i++)
        inline_statement(inliner, &body->statements[i]);
    inline_data(inliner);
}

static void remove_declarations(const struct inliner *inliner) {
    const struct body *top = &inliner->module->top;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (inliner->bindings.first_of[symbol->canonical] != NO_INDEX) {
            edit_remove_symbol(inliner->editor, top, symbol);
            pass_explain(inliner->job, inliner->module, symbol->span,
                         "nothing names '%.*s' any more, so its declaration is removed",
                         TEXT_ARGS(symbol->name));
        }
    }
}

void pass_address(struct job *job, const struct module *module, struct editor *editor) {
    struct inliner inliner = {.job = job,
                              .module = module,
                              .editor = editor,
                              .bindings = bindings_collect(job, module, OPTION_ADDRESS),
                              .bits = module->header.address_size};
    for (uint32_t i = 0; i < inliner.bindings.count; i++) {
        struct binding *binding = &inliner.bindings.items[i];
        check_variable(&inliner, binding);
        if (binding->option->late) {
            const struct variable *variable = module->top.symbols[binding->symbol].variable;
            binding_define_placeholder(job, module, editor, binding, OPTION_ADDRESS,
                                       variable_alignment(variable));
        }
    }
    if (job_failed(job))
        return;
    remove_declarations(&inliner);
    inline_body(&inliner, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        inline_body(&inliner, &function->body);
        for (uint32_t j = 0; j < inliner.scratch_in_function; j++)
            edit_insert_at_top(editor, function, ".reg .b%" PRIu32 " %s;", inliner.bits,
                               inliner.scratch.items[j]);
    }
}

/* What each instruction adds to a trace. */
#include "analysis/threads/trace.h"

#define WARP_BITS 5
#define LANE_MASK ((UINT64_C(1) << WARP_BITS) - 1)

uint32_t special_taint(const struct body *body, const struct operand *special) {
    switch (special->value) {
    case SPECIAL_TID:
        return TAINT_THREAD |
               (text_is(operand_suffix(body, special), ".x") ? TAINT_LANE : TAINT_ROW);
    case SPECIAL_WARPID:
        return TAINT_THREAD;
    case SPECIAL_LANEID:
    case SPECIAL_LANEMASK_EQ:
    case SPECIAL_LANEMASK_LE:
    case SPECIAL_LANEMASK_LT:
    case SPECIAL_LANEMASK_GE:
    case SPECIAL_LANEMASK_GT:
        return TAINT_THREAD | TAINT_LANE;
    case SPECIAL_CTAID:
    case SPECIAL_CLUSTERID:
    case SPECIAL_CLUSTER_CTAID:
    case SPECIAL_CLUSTER_CTARANK:
        return TAINT_BLOCK | TAINT_INPUT;
    case SPECIAL_NTID:
    case SPECIAL_NCTAID:
    case SPECIAL_NCLUSTERID:
    case SPECIAL_CLUSTER_NCTAID:
    case SPECIAL_CLUSTER_NCTARANK:
    case SPECIAL_GRIDID:
    case SPECIAL_DYNAMIC_SMEM_SIZE:
    case SPECIAL_TOTAL_SMEM_SIZE:
        return TAINT_INPUT;
    default:
        return TAINT_UNKNOWN;
    }
}

static struct traced_value source_value(struct trace *trace, uint64_t taint, struct term term) {
    return (struct traced_value){taint_node(&trace->graph, taint, FILTER_NONE), term};
}

static uint64_t mix_hash(uint64_t hash, uint64_t value) {
    hash = (hash ^ (hash >> 29)) * UINT64_C(0x9e3779b97f4a7c15) + value + 1;
    return (hash ^ (hash >> 32)) * UINT64_C(0xd6e8feb86659fd93);
}

static uint64_t hash_text(uint64_t hash, struct text text) {
    for (size_t i = 0; i < text.size; i++)
        hash = mix_hash(hash, (unsigned char)text.data[i]);
    return hash;
}

static uint64_t buffer_taint(uint64_t number) {
    return UINT64_C(1) << (16 + number % 16);
}

struct term trace_unique_term(const struct activation *activation, uint32_t node) {
    return (struct term){.root = mix_hash(~activation->identity, node)};
}

struct traced_value symbol_value(struct trace *trace, const struct activation *activation,
                                 const struct symbol *symbol) {
    const enum space space =
        symbol->kind == SYMBOL_VARIABLE ? symbol->variable->space : SPACE_GLOBAL;
    const uint64_t root = mix_hash(0, symbol->span.start);
    const bool is_kernel_parameter = !activation->caller && symbol->statement == NO_INDEX;
    if (space == SPACE_LOCAL || (space == SPACE_PARAM && !is_kernel_parameter))
        return source_value(trace, TAINT_STACK,
                            (struct term){mix_hash(root, activation->identity), .in_frame = true});
    if (space != SPACE_SHARED)
        return source_value(trace, space == SPACE_GLOBAL ? buffer_taint(~symbol->statement) : 0,
                            (struct term){.root = root});
    /* All dynamic arrays start at one address. */
    const uint64_t variable =
        variable_is_unsized(symbol->variable) ? 0 : 1 + symbol->statement % 31;
    return source_value(trace, TAINT_SHARED | UINT64_C(1) << (32 + variable),
                        (struct term){.root = root});
}

struct traced_value trace_register_value(const struct activation *activation, uint32_t value) {
    const uint32_t node = activation->values + value;
    const struct term term = activation->terms[value];
    return (struct traced_value){node, term.root != 0 ? term : trace_unique_term(activation, node)};
}

static struct traced_value leaf_value(struct trace *trace, const struct activation *activation,
                                      const struct operand *operand) {
    const struct function *function = activation->function;
    const struct body *body = &function->body;
    const uint32_t value = value_read(&activation->facts->values, operand);
    if (value != NO_INDEX)
        return trace_register_value(activation, value);
    if (operand_is_constant(operand))
        return source_value(
            trace, 0, (struct term){CONSTANT_ROOT, .offset = operand_constant(body, operand)});
    if (operand->kind == OPERAND_LOCAL_SYMBOL && activation->caller &&
        operand->value < function->result_count + function->parameter_count)
        return activation->formals[operand->value];
    if (operand->kind == OPERAND_LOCAL_SYMBOL || operand->kind == OPERAND_MODULE_SYMBOL)
        return symbol_value(trace, activation, operand_symbol(body, operand));
    const struct text spelling = module_text(body->module, operand_span(operand));
    const uint32_t taint =
        operand->kind == OPERAND_SPECIAL ? special_taint(body, operand) : TAINT_UNKNOWN;
    struct term term = {.root = text_is(spelling, "%ntid.x")   ? NTID_X_ROOT
                                : text_is(spelling, "%tid.x")  ? TID_X_ROOT
                                : text_is(spelling, "%laneid") ? LANEID_ROOT
                                                               : hash_text(0, spelling)};
    term.has_lane = term_is_lane(term);
    trace->has_rows |= (taint & TAINT_ROW) != 0;
    return source_value(trace, taint, term);
}

struct traced_value operand_value(struct trace *trace, const struct activation *activation,
                                  const struct operand *operand) {
    const struct location location = operand_location(&activation->function->body, operand);
    struct traced_value item = leaf_value(trace, activation, location.base);
    item.term.offset += (uint64_t)location.offset;
    if (!location.index)
        return item;
    const uint32_t sum = taint_node(&trace->graph, 0, FILTER_NONE);
    const struct traced_value index = leaf_value(trace, activation, location.index);
    graph_link(&trace->graph, item.node, sum);
    graph_link(&trace->graph, index.node, sum);
    const uint64_t root = mix_hash(mix_hash(item.term.root, index.term.root), index.term.offset);
    return (struct traced_value){sum, {.root = root, .offset = item.term.offset}};
}

void trace_write_register(struct trace *trace, struct activation *activation,
                          const struct operand *operand, struct traced_value value) {
    const uint32_t written = value_written(&activation->facts->values, operand);
    if (written == NO_INDEX)
        return;
    graph_link(&trace->graph, value.node, activation->values + written);
    activation->terms[written] = value.term;
}

/* ---- Memory ---- */

/* Accesses with which threads talk to each other on purpose. */
static bool is_ordered(const struct opcode *opcode) {
    return opcode_has_any(opcode, SET_STRONG "|async");
}

static struct traced_value load_from_memory(struct trace *trace,
                                            const struct activation *activation,
                                            const struct statement *statement,
                                            struct traced_value address, uint32_t size) {
    const enum space space = statement->opcode->spaces[0];
    /* Each pointer among the parameters has its own number, though a structure may hold several. */
    const uint64_t word =
        operand_location(&activation->function->body, &statement->operands[1]).base->value +
        address.term.offset / sizeof(uint64_t);
    const uint64_t taint =
        TAINT_INPUT | (space == SPACE_SHARED ? TAINT_UNKNOWN : 0U) |
        (space == SPACE_PARAM && size == sizeof(uint64_t) ? buffer_taint(word) : 0) |
        (space == SPACE_LOCAL ? TAINT_UNKNOWN | TAINT_STACK : 0U) |
        (is_ordered(statement->opcode) ? TAINT_UNKNOWN | TAINT_SIGNAL : 0U);
    const uint32_t node = taint_node(&trace->graph, taint, FILTER_LOAD);
    graph_link(&trace->graph, address.node, node);
    VECTOR_PUSH(
        trace->graph.arena, &trace->loads,
        (struct traced_access){statement, activation->entry, address, size, node, NO_INDEX});
    const uint64_t root = mix_hash(mix_hash(address.term.root, address.term.offset), size);
    return (struct traced_value){node, {.root = root}};
}

static void trace_load(struct trace *trace, struct activation *activation,
                       const struct statement *statement, uint32_t condition) {
    const struct lanes results = lanes_of(&statement->operands[0]);
    const uint32_t size = lane_bytes(statement->opcode, results);
    struct traced_value address = operand_value(trace, activation, &statement->operands[1]);
    for (uint32_t i = 0; i < results.count; i++, address.term.offset += size) {
        const struct traced_value value =
            address.term.in_frame
                ? thread_memory_load(&trace->memory, activation,
                                     (struct frame_access){address.term, size, activation->run})
                : load_from_memory(trace, activation, statement, address, size);
        graph_link(&trace->graph, condition, value.node);
        if (address.term.in_frame && statement->opcode->spaces[0] != SPACE_PARAM)
            graph_link(&trace->graph, trace->clobber, value.node);
        trace_write_register(trace, activation, &results.items[i], value);
    }
}

static void trace_store(struct trace *trace, const struct activation *activation,
                        const struct statement *statement, uint32_t condition) {
    struct graph *graph = &trace->graph;
    const enum space space = statement->opcode->spaces[0];
    const struct lanes values = lanes_of(&statement->operands[1]);
    const uint32_t size = lane_bytes(statement->opcode, values);
    struct traced_value address = operand_value(trace, activation, &statement->operands[0]);
    const bool is_private = space == SPACE_LOCAL || space == SPACE_PARAM;
    if (!address.term.in_frame && (is_private || space == SPACE_GENERIC))
        graph_link(graph, is_private ? taint_node(graph, TAINT_STACK, FILTER_NONE) : address.node,
                   trace->clobber);
    for (uint32_t i = 0; i < values.count; i++, address.term.offset += size) {
        const struct traced_value value = operand_value(trace, activation, &values.items[i]);
        if (address.term.in_frame) {
            const struct traced_value stored = {taint_node(graph, 0, FILTER_NONE), value.term};
            const uint32_t run = statement->guarded ? NO_INDEX : activation->run;
            graph_link(graph, value.node, stored.node);
            graph_link(graph, condition, stored.node);
            thread_memory_store(&trace->memory, (struct frame_access){address.term, size, run},
                                stored);
        } else if (!is_private && !is_ordered(statement->opcode)) {
            VECTOR_PUSH(graph->arena, &trace->stores,
                        (struct traced_access){statement, activation->entry, address, size,
                                               value.node, condition});
        }
    }
}

/* ---- Everything else ---- */

/* `%tid.x < 64` and `%tid.x > 31` part whole warps, but `%tid.x < 8` and `%tid.x == 0` do not. */
static bool compares_warps(const struct opcode *opcode, uint64_t bound) {
    if (opcode_has_any(opcode, "le|gt|ls|hi"))
        bound++;
    return !(opcode->traits & TRAIT_EQUALITY) && !(bound & LANE_MASK);
}

/* Whether the instruction may give all lanes of a warp one result from their thread numbers. */
static bool may_even_out_lanes(const struct values *values, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    const enum mnemonic mnemonic = opcode->mnemonic;
    if (mnemonic == OP_MUL)
        return opcode->traits & TRAIT_HI; /* a division by a constant */
    if (statement->operand_count < 3 ||
        (mnemonic != OP_SHR && mnemonic != OP_BFE && mnemonic != OP_DIV && mnemonic != OP_AND &&
         mnemonic != OP_SETP))
        return false;
    uint64_t number;
    if (!offsets_constant(values, &statement->operands[2], &number))
        return mnemonic != OP_AND && mnemonic != OP_SETP;
    if (mnemonic == OP_SETP)
        return number >= LANE_MASK && compares_warps(opcode, number);
    return mnemonic == OP_SHR || mnemonic == OP_BFE ? number >= WARP_BITS : !(number & LANE_MASK);
}

static uint32_t result_node(struct graph *graph, const struct values *values,
                            const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    if (may_even_out_lanes(values, statement))
        return taint_node(graph, 0, FILTER_WARP);
    switch (opcode->mnemonic) {
    case OP_ATOM:
        return taint_node(graph, TAINT_THREAD | TAINT_LANE | TAINT_SIGNAL | TAINT_INPUT,
                          FILTER_LOAD);
    case OP_AND:
    case OP_XOR:
    case OP_REM:
    case OP_DIV:
    case OP_SHR:
    case OP_BFE:
        return taint_node(graph, 0, FILTER_MIX);
    case OP_MUL:
    case OP_SHL:
        return taint_node(graph, 0, FILTER_SCALE);
    case OP_ALLOCA:
    case OP_STACKSAVE:
        return taint_node(graph, TAINT_STACK, FILTER_NONE);
    case OP_UNKNOWN:
    case OP_MAPA:
    case OP_CLUSTERLAUNCHCONTROL:
        return taint_node(graph, TAINT_UNKNOWN, FILTER_BLUR);
    case OP_ADDC: /* these read the carry, which is no operand */
    case OP_SUBC:
    case OP_MADC:
        return taint_node(graph, TAINT_UNKNOWN, FILTER_NONE);
    default:
        return opcode->effects & EFFECT_COLLECTIVE ? taint_node(graph, TAINT_UNKNOWN, FILTER_BLUR)
                                                   : taint_node(graph, 0, FILTER_NONE);
    }
}

/* The bound of an instruction's result: see struct term. */
static uint64_t result_bound(const struct statement *statement, const struct traced_value in[3]) {
    const struct opcode *opcode = statement->opcode;
    if (statement->operand_count != 3 || statement->operands[1].flags ||
        statement->operands[2].flags)
        return 0;
    if (opcode->mnemonic == OP_AND || opcode->mnemonic == OP_OR) {
        /* If `p && q` is true then so is p, and if `p || q` is false then so is p. */
        const uint64_t negation = opcode->mnemonic == OP_OR, a = in[0].term.bound,
                       b = in[1].term.bound;
        const bool keeps_a = a && (a & 1) == negation && b != (FIRST_LANE_BOUND | negation);
        return keeps_a ? a : (b & 1) == negation ? b : 0;
    }
    const bool is_swapped = !in[0].term.has_lane;
    const struct term lane = in[is_swapped].term, limit = in[!is_swapped].term;
    if (opcode->mnemonic != OP_SETP || !lane.has_lane || limit.has_lane)
        return 0;
    if (opcode->traits & TRAIT_EQUALITY)
        return term_is_lane(lane) && limit.root == CONSTANT_ROOT && limit.offset == 0
                   ? FIRST_LANE_BOUND | !opcode_has(opcode, ".eq")
                   : 0;
    const bool includes_limit = opcode_has_any(opcode, "le|ls|gt|hi") != is_swapped;
    const bool is_negated = opcode_has_any(opcode, "lt|le|lo|ls") == is_swapped;
    return (int64_t)(int32_t)limit.offset + includes_limit > 0 ? 0
                                                               : bound_of_term(limit) | is_negated;
}

/* Whether distance.c can follow the instruction. */
static bool is_integer_arithmetic(const struct statement *statement,
                                  const struct traced_value in[3]) {
    const struct opcode *opcode = statement->opcode;
    const enum mnemonic mnemonic = opcode->mnemonic;
    if (type_class(opcode->types[0]) > CLASS_SIGNED ||
        type_class(opcode->types[1]) > CLASS_SIGNED || (opcode->traits & TRAIT_HI))
        return false;
    if (mnemonic == OP_SHL || mnemonic == OP_SHR)
        return in[1].term.root == CONSTANT_ROOT;
    return mnemonic == OP_ADD || mnemonic == OP_SUB || mnemonic == OP_OR || mnemonic == OP_AND ||
           mnemonic == OP_NEG || mnemonic == OP_CVT || mnemonic == OP_MUL || mnemonic == OP_MAD;
}

/* Sees through copies and constant offsets. Compilers add to an aligned slot with `or`, and old
 * ones convert %tid.x from 16 bits. Any other result has the root `hash`. */
static struct term result_term(struct trace *trace, const struct activation *activation,
                               const struct statement *statement, const struct traced_value in[3],
                               uint64_t hash) {
    const struct displacement step = offsets_displacement(&activation->facts->values, statement);
    const enum mnemonic mnemonic = statement->opcode->mnemonic;
    struct term term = step.base ? operand_value(trace, activation, step.base).term : in[0].term;
    term.offset += step.distance;
    if (step.base && (!step.is_or || term.in_frame))
        return term;
    if (!is_integer_arithmetic(statement, in))
        return (struct term){.root = hash};
    if (mnemonic == OP_CVT && term_is_lane(term))
        return term;
    term = (struct term){
        hash, .has_lane = mnemonic != OP_AND && mnemonic != OP_SHR &&
                          (in[0].term.has_lane || in[1].term.has_lane || in[2].term.has_lane)};
    if (trace->tracer->keeps_definitions) {
        term.definition = NEW(trace->graph.arena, struct definition);
        *term.definition = (struct definition){mnemonic, .inputs = {in[0], in[1], in[2]}};
    }
    return term;
}

static void trace_computation(struct trace *trace, struct activation *activation,
                              const struct statement *statement, uint32_t condition) {
    const struct values *values = &activation->facts->values;
    const struct operand *first =
        statement->operands - statement->nested_count + statement->guarded;
    const struct operand *end = statement->operands + statement->operand_count;
    struct traced_value result = {result_node(&trace->graph, values, statement),
                                  {.root = hash_text(0, statement->opcode->spelling)}};
    graph_link(&trace->graph, condition, result.node);
    const struct traced_value zero = {NO_INDEX, {.root = CONSTANT_ROOT}};
    struct traced_value in[3] = {zero, zero, zero};
    uint32_t count = 0;
    for (const struct operand *operand = first; operand < end; operand++) {
        if (operand_is_compound(operand) || operand->kind == OPERAND_SINK ||
            (value_written(values, operand) != NO_INDEX && value_read(values, operand) == NO_INDEX))
            continue;
        const struct traced_value input = leaf_value(trace, activation, operand);
        graph_link(&trace->graph, input.node, result.node);
        result.term.root = mix_hash(mix_hash(result.term.root, input.term.root), input.term.offset);
        if (count < COUNT_OF(in))
            in[count++] = input;
    }
    result.term = result_term(trace, activation, statement, in, result.term.root);
    if (!result.term.bound && !statement->nested_count)
        result.term.bound = result_bound(statement, in);
    for (const struct operand *operand = first; operand < end; operand++) {
        if (value_written(values, operand) == NO_INDEX)
            continue;
        trace_write_register(trace, activation, operand, result);
        result.term.root = mix_hash(result.term.root, 0); /* the next result is another value */
    }
}

void trace_instruction(struct trace *trace, struct activation *activation,
                       const struct statement *statement, uint32_t condition) {
    const bool has_two = statement->operand_count >= 2;
    if (has_two && (statement_is(statement, OP_LD) || statement_is(statement, OP_LDU)))
        trace_load(trace, activation, statement, condition);
    else if (has_two && statement_is(statement, OP_ST))
        trace_store(trace, activation, statement, condition);
    else if (statement_is(statement, OP_EXIT) || statement_is(statement, OP_TRAP))
        graph_link(&trace->graph, condition, activation->early_exit);
    else if (statement_result(statement) || statement_is(statement, OP_UNKNOWN))
        trace_computation(trace, activation, statement, condition);
}

bool trace_describe_point(struct trace *trace, const struct activation *activation,
                          const struct statement *statement, struct trace_point *point) {
    const struct opcode *opcode = statement->opcode;
    const struct operand *end = statement->operands + statement->operand_count;
    const struct operand *guard = statement_guard(statement);
    if (guard) {
        const struct term term = operand_value(trace, activation, guard).term;
        const bool is_negated = guard->flags & OPERAND_NOT;
        point->guard = term.root ^ is_negated;
        point->bound = term.bound ^ is_negated;
    }
    if (opcode->effects & (EFFECT_JUMPS | EFFECT_LEAVES | EFFECT_COLLECTIVE)) {
        const struct operand *choice = statement_is(statement, OP_BRX) && statement->operand_count
                                           ? statement->operands
                                           : guard;
        if (choice && !(opcode->mnemonic == OP_BRA && opcode_has(opcode, ".uni")))
            point->choice = operand_value(trace, activation, choice).node;
        if ((opcode->effects & EFFECT_COLLECTIVE) && statement->operand_count &&
            !operand_is_compound(end - 1))
            point->operand = operand_value(trace, activation, end - 1);
        return true;
    }
    const enum space space = opcode->spaces[0];
    const struct operand *address = statement_address(statement);
    if (!address || address->kind == OPERAND_TUPLE || space > SPACE_SHARED ||
        !(opcode->effects & (EFFECT_LOADS | EFFECT_STORES)))
        return false;
    point->address = operand_value(trace, activation, address);
    if (address + 1 < end && !operand_is_compound(address + 1))
        point->operand = operand_value(trace, activation, address + 1);
    const struct operand *result = statement_result(statement);
    const uint32_t value =
        result ? value_written(&activation->facts->values, lanes_of(result).items) : NO_INDEX;
    point->result = value == NO_INDEX ? NO_INDEX : activation->values + value;
    return !point->address.term.in_frame;
}

/* Reads a tensor map once, and not at each of its copies, where the loads would queue behind the
 * data of the copy before. The field at byte N of a map goes to register %lowered_map<first + N>,
 * and the map's address to the one for byte ADDRESS_SLOT. The rules use them only for a copy with
 * that address, and only if the tag is ours.
 *
 * This is for a map that the kernel makes as Triton does: it fills a draft in shared memory with
 * tensormap.replace, and publishes that to global memory with tensormap.cp_fenceproxy. The map is
 * read at the barrier after its last change. The registers keep the operands of tensormap.replace,
 * which ptxas often knows to be constants, and the read only confirms them. If it does not, the
 * tag's register becomes 0, and each copy reads the map itself. */
#include "analysis/offsets.h"
#include "isa/tensor_map.h"
#include "passes/lower/copies.h"

#include <inttypes.h>

#define SLOT "%%lowered_map%u"
enum { ADDRESS_SLOT = sizeof(struct tensor_map), MOST_MAPS = 32 };

/* A tensormap.cp_fenceproxy, and the barrier after which to read what it has published. */
struct origin {
    const struct statement *publication, *barrier;
};

struct hoisted_map {
    struct origin origin;
    uint32_t rank;
    uint32_t first;       /* of its registers */
    uint32_t plane_bytes; /* 0 if it is not constant */
};

/* ---- Where a map can be read ---- */

static bool publishes_map(const struct statement *statement) {
    return statement_is(statement, OP_TENSORMAP) && statement->operand_count &&
           opcode_has(statement->opcode, ".cp_fenceproxy");
}

/* A copy need not see a change of its map until the block has run fence.proxy.tensormap. */
static bool may_change_maps(const struct statement *statement) {
    return statement_is(statement, OP_TENSORMAP) ||
           (statement_is(statement, OP_FENCE) &&
            opcode_has(statement->opcode, ".tensormap::generic"));
}

static const struct statement *last_change_in(struct statements code) {
    while (code.first < code.end)
        if (may_change_maps(--code.end))
            return code.end;
    return NULL;
}

/* The statement that is the last to change a map on every path to the copy, or NULL. */
static const struct statement *last_change_before(const struct copier *copier,
                                                  const struct statement *copy) {
    const struct cfg *cfg = &copier->values.cfg;
    const uint32_t own = copier_block_of(copier, copy);
    const struct statement *found =
        last_change_in((struct statements){copier_block(copier, own).first, copy});
    bool *is_seen = NEW_ARRAY(copier->arena, bool, cfg->block_count);
    index_vector pending = {0};
    if (!found)
        VECTOR_PUSH(copier->arena, &pending, own);
    while (pending.count) {
        const uint32_t block = pending.items[--pending.count];
        for (uint32_t i = cfg->predecessors.first[block]; i < cfg->predecessors.first[block + 1];
             i++) {
            const uint32_t before = cfg->predecessors.nodes[i];
            if (is_seen[before])
                continue;
            is_seen[before] = true;
            const struct statement *change = last_change_in(copier_block(copier, before));
            if (before == CFG_ENTRY || (change && found))
                return NULL;
            if (change)
                found = change;
            else
                VECTOR_PUSH(copier->arena, &pending, before);
        }
    }
    return found;
}

/* The value that an address is a copy of, or NO_INDEX. */
static uint32_t source_of(const struct values *values, const struct operand *address) {
    enum { MOST_COPIES = 8 };
    for (uint32_t i = 0; i < MOST_COPIES; i++) {
        const struct statement *writer = value_writer(values, address);
        if (!writer || !statement_is_mov_or_cvta(writer) || writer->operand_count != 2 ||
            writer->operands[1].kind != OPERAND_REGISTER)
            break;
        address = &writer->operands[1];
    }
    return value_read(values, address);
}

/* The whole block must go through the changes together, or a map could change behind its back. */
static bool changes_maps_together(const struct copier *copier) {
    const struct body *body = copier->body;
    for (uint32_t i = 0; copier->trace && i < body->statement_count; i++)
        if (may_change_maps(&body->statements[i]) &&
            !copier_block_reaches(copier, &body->statements[i]))
            return false;
    return copier->trace != NULL;
}

static struct origin origin_of(const struct copier *copier, const struct statement *copy,
                               const struct operand *map) {
    const struct statement *change = last_change_before(copier, copy);
    const uint32_t source = source_of(&copier->values, map);
    if (!change || source == NO_INDEX || !copier_is_uniform(copier, map))
        return (struct origin){0};
    struct origin origin = {0};
    const struct statements code = copier_block(copier, copier_block_of(copier, change));
    for (const struct statement *next = change; !origin.barrier && next < code.end && next != copy;
         next++)
        origin.barrier = copier_is_block_barrier(copier, next) ? next : NULL;
    for (const struct statement *before = copier->body->statements; before <= change; before++) {
        const struct location to = publishes_map(before)
                                       ? operand_location(copier->body, before->operands)
                                       : (struct location){0};
        if (to.base && !to.offset && register_bytes(copier->body, to.base) == 8 &&
            source_of(&copier->values, to.base) == source)
            origin.publication = before;
    }
    return origin.barrier && origin.publication ? origin : (struct origin){0};
}

/* ---- Reading it ---- */

/* What the instructions before the publication put in the draft, by the byte of each field. */
struct draft {
    bool is_set[TENSOR_MAP_BYTES];
    /* As tensormap.replace has them. All ones where there is no constant. */
    uint64_t constants[TENSOR_MAP_BYTES];
};

static void keep_operand(const struct copier *copier, const struct hoisted_map *map,
                         struct draft *draft, const struct statement *replace) {
    const struct operand *value = &replace->operands[replace->operand_count - 1];
    const struct tensor_map_field *field = TENSOR_MAP_FIELDS;
    while (field->name && !opcode_has_any(replace->opcode, field->name))
        field++;
    uint64_t index = 0;
    if (!field->name ||
        (replace->operand_count > 2 && !offsets_constant(&copier->values, value - 1, &index)) ||
        index >= field->item_count)
        return;
    const uint32_t at = (uint32_t)(field->offset + index * field->item_size);
    const uint32_t slot = map->first + at;
    if (draft->is_set[at])
        return;
    draft->is_set[at] = true;
    offsets_constant(&copier->values, value, &draft->constants[at]);
    edit_insert_before(copier->editor, replace,
                       "cvt.u64.u%d " SLOT ", %s; sub.u64 " SLOT ", " SLOT ", %d;",
                       field->item_size == 8 ? 64 : 32, slot, copier_spell(copier, value), slot,
                       slot, field->is_count);
}

/* A plane is the box's first dimension by the next one in which it is not flat. */
static uint32_t plane_bytes(const struct draft *draft, uint32_t rank) {
    const uint64_t elemtype = draft->constants[offsetof(struct tensor_map, elemtype)];
    const uint64_t *box = &draft->constants[offsetof(struct tensor_map, box_dim)];
    uint64_t rows = 1;
    for (uint32_t i = 1; i < rank && rows == 1; i++)
        rows = box[i];
    return elemtype < TENSOR_ELEMENT_COUNT && box[0] <= UINT8_MAX + 1 && rows <= UINT8_MAX + 1
               ? (uint32_t)(TENSOR_ELEMENTS[elemtype].size * box[0] * rows)
               : 0;
}

/* Until the map is read, the tag's register says whether this thread has published it. The map is
 * read only if some thread has, as its address may otherwise be invalid. The tag is kept only if
 * every thread's registers agree with it. */
static void read_published(const struct copier *copier, struct hoisted_map *map) {
    const struct statement *publication = map->origin.publication;
    const struct statement *first =
        copier_block(copier, copier_block_of(copier, publication)).first;
    const uint32_t tag = map->first, address = tag + ADDRESS_SLOT;
    struct draft draft = {0};
    memset(draft.constants, 0xff, sizeof draft.constants);
    for (const struct statement *before = publication; before-- > first && !publishes_map(before);)
        if (statement_is(before, OP_TENSORMAP) && before->operand_count > 1)
            keep_operand(copier, map, &draft, before);
    map->plane_bytes = plane_bytes(&draft, map->rank);
    edit_insert_at_top(copier->editor, copier->values.function, "mov.b64 " SLOT ", 0;", tag);
    edit_insert_before(
        copier->editor, publication,
        "mov.b64 " SLOT ", 0;\ncvta.global.u64 " SLOT ", %s;\n%smov.b64 " SLOT ", 1;", tag, address,
        copier_spell(copier, operand_location(copier->body, publication->operands).base),
        statement_guard_text(copier->arena, copier->body, publication), tag);
    struct builder out = {.arena = copier->arena};
    builder_printf(&out,
                   "{\n.reg .pred %%made, %%agrees;\n.reg .b64 %%map, %%field;\n"
                   "cvta.to.global.u64 %%map, " SLOT ";\nsetp.ne.b64 %%made, " SLOT ", 0;\n"
                   "bar.red.or.pred %%made, 0, %%made;\nmov.pred %%agrees, %%made;\n"
                   "mov.b64 " SLOT ", %#" PRIx64 ";\n@!%%made bra.uni %%compared;\n",
                   address, tag, tag, TENSOR_MAP_TAG);
    for (const struct tensor_map_field *field = TENSOR_MAP_FIELDS; field->name; field++) {
        for (uint32_t i = 0, at = (uint32_t)field->offset; i < field->item_count && i < map->rank;
             i++, at += (uint32_t)field->item_size) {
            builder_printf(&out, "ld.global.u%zu %%field, [%%map+%u];\n", 8 * field->item_size, at);
            if (at == offsetof(struct tensor_map, tag) || draft.is_set[at])
                builder_printf(&out, "setp.eq.and.b64 %%agrees, %%field, " SLOT ", %%agrees;\n",
                               tag + at);
            else
                builder_printf(&out, "mov.b64 " SLOT ", %%field;\n", tag + at);
        }
    }
    edit_insert_after(copier->editor, map->origin.barrier,
                      "%.*s%%compared:\nbar.red.and.pred %%agrees, 0, %%agrees;\n"
                      "selp.b64 " SLOT ", " SLOT ", 0, %%agrees;\n}",
                      TEXT_ARGS(builder_text(&out)), tag, tag);
}

static bool are_one_map(const struct hoisted_map *a, const struct hoisted_map *b) {
    return a->origin.publication == b->origin.publication &&
           a->origin.barrier == b->origin.barrier && a->rank == b->rank;
}

void copier_hoist_maps(const struct copier *copier) {
    const struct body *body = copier->body;
    if (!changes_maps_together(copier))
        return;
    VECTOR(struct hoisted_map) maps = {0};
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *copy = &body->statements[i];
        const struct operand *address = aim_lowered_map(copier->aim, copy);
        if (!address)
            continue;
        struct hoisted_map map = {origin_of(copier, copy, address),
                                  opcode_number(copy->opcode, 'd'),
                                  .first = maps.count * TENSOR_MAP_BYTES};
        if (!map.origin.publication)
            continue;
        uint32_t index = 0;
        while (index < maps.count && !are_one_map(&maps.items[index], &map))
            index++;
        if (index == maps.count) {
            if (maps.count == 0)
                edit_insert_at_top(copier->editor, copier->values.function,
                                   ".reg .b64 %%lowered_map<%u>;", MOST_MAPS * TENSOR_MAP_BYTES);
            if (maps.count == MOST_MAPS)
                continue;
            read_published(copier, &map);
            VECTOR_PUSH(copier->arena, &maps, map);
        }
        copier_add_fact(copier, copy, "map_registers", maps.items[index].first);
        copier_add_fact(copier, copy, "map_address", maps.items[index].first + ADDRESS_SLOT);
        copier_add_fact(copier, copy, "plane_bytes", maps.items[index].plane_bytes);
    }
}

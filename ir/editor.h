/* The inside of an editor, for the files that implement edit.h and for what parses its result. */
#ifndef IR_EDITOR_H
#define IR_EDITOR_H

#include "ir/edit.h"

/* A run of the output: new text, or text copied from `origin` in the source. */
struct piece {
    struct text text;
    uint32_t origin;
    bool copied;
    const struct source *from; /* as in a segment */
};

typedef VECTOR(struct piece) piece_vector;

struct splice {
    struct span span;
    struct piece piece;
    uint32_t order;
    bool tidy;    /* a removal that also deletes the blanks after it, and a line that it empties */
    bool absorbs; /* edits inside its span are dropped, and not reported as overlaps */
};

/* A change to one name of a declaration, such as `b` in `.global .u32 a, b;`. */
struct redeclaration {
    const struct body *body;
    const struct symbol *symbol;
    enum linkage linkage;
    enum space space;
    bool removed;
};

struct editor {
    struct arena *arena;
    const struct module *module;
    VECTOR(struct splice) splices;
    VECTOR(struct redeclaration) redeclarations;
    uint32_t sorted_count; /* how many splices there were when they were last sorted */
    uint32_t overlap;      /* where two edits were first found to overlap, or NO_INDEX */
    /* It has removed a statement or a word, changed a linkage or split a declaration. Other edits
     * can be dropped along with whatever a later pass removes. */
    bool has_reshaped;
    /* `module`, if the edits change no declaration, and only instructions of which module_has_all:
     * see parse_outline. Rules set it, and any further edit clears it. */
    const struct module *intact_outlines;
    const char *line_end;
    struct text indent_unit;
    struct builder formatted, laid_out; /* working space */
    /* Filled with the module's names of one initial, when a fresh name first has that initial. */
    struct table taken_names;
    bool has_initial[UINT8_MAX + 1];
};

/* Turns the redeclarations into splices. */
void editor_settle_declarations(struct editor *editor);
/* The part `span` of the source, with the edits that lie within it. */
piece_vector editor_render(struct editor *editor, struct span span);

#endif

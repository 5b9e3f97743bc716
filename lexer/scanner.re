/* The scanner. The text ends in a NUL and holds no other, so there is no refill and no bounds
 * check. */
#include "lexer/lexer.h"

#include <endian.h>
#include <string.h>

/*!re2c
    re2c:api:style = free-form;
    re2c:define:YYCTYPE = uint8_t;
    re2c:define:YYCURSOR = at;
    re2c:define:YYMARKER = marker;
    re2c:yyfill:enable = 0;

    blank    = [ \t\r\n\f\x1a];
    rest     = [^\n\x00]*;
    line     = (rest [^\r\n\x00])?; // the rest of a line, without the CR of its end
    follow   = [a-zA-Z0-9_$];
    name     = [a-zA-Z] follow* | [_$%] follow+;
    dot_word = "." follow+ ("::" follow+ (":" [0-9]+)?)*; // .sp::2:4
    bank     = ".const[" [0-9]+ "]";

    hex      = [0-9a-fA-F];
    integer  = ([1-9][0-9]* | "0" [0-7]* | '0x' hex+ | '0b' [01]+) "U"?;
    f32      = '0f' hex{8};
    f64      = '0d' hex{16};
    exponent = 'e' [+-]? [0-9]+;
    decimal  = ([0-9]+ "." [0-9]* | "." [0-9]+) exponent? | [0-9]+ exponent;
*/

#define TOKEN(result)                                                                              \
    do {                                                                                           \
        kind = (result);                                                                           \
        goto done;                                                                                 \
    } while (0)

#define COMMENT(result)                                                                            \
    do {                                                                                           \
        if (lexer->keep_comments)                                                                  \
            TOKEN(result);                                                                         \
        goto again;                                                                                \
    } while (0)

int lexer_next(struct lexer *lexer, struct span *span) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint8_t *const limit = text + lexer->limit;
    const uint8_t *at = text + lexer->cursor, *start, *marker = at;
    int kind;
again:
    start = at;
    /*!re2c
        blank+                          { goto again; }
        "//" line                       { COMMENT(TOKEN_COMMENT); }
        "#" [ \t]* ("line" [ \t]+)? [0-9]+ [ \t]+ ["] line { COMMENT(TOKEN_LINE_MARKER); }
        "/*"                            {
            const char *end = strstr((const char *)at, "*/");
            if (!end) {
                at = limit;
                TOKEN(TOKEN_OPEN_COMMENT);
            }
            at = (const uint8_t *)end + 2;
            COMMENT(TOKEN_COMMENT);
        }

        "WARP_SZ"                       { TOKEN(TOKEN_WARP_SIZE); }
        // Doubled dots and '@' are illegal, but only a name that parses can be repaired.
        name ("."* dot_word | "@" follow+ | bank)*       { TOKEN(TOKEN_WORD); }

        integer                         { TOKEN(TOKEN_INTEGER); }
        f32                             { TOKEN(TOKEN_F32); }
        f64                             { TOKEN(TOKEN_F64); }
        decimal                         { TOKEN(TOKEN_DECIMAL); }
        ["] [^"\x00]* ["]               { TOKEN(TOKEN_STRING); }

        ".reg"                          { TOKEN(TOKEN_REG); }
        ".global" | ".shared" | ".local" | ".const" | ".param" | ".tex" | bank
                                        { TOKEN(TOKEN_SPACE); }
        ".visible" | ".extern" | ".weak" | ".common"
                                        { TOKEN(TOKEN_LINKAGE); }
        ".align"                        { TOKEN(TOKEN_ALIGN); }
        ".attribute"                    { TOKEN(TOKEN_ATTRIBUTE); }
        ".ptr"                          { TOKEN(TOKEN_PTR); }
        ".entry"                        { TOKEN(TOKEN_ENTRY); }
        ".func"                         { TOKEN(TOKEN_FUNC); }
        ".alias"                        { TOKEN(TOKEN_ALIAS); }
        ".callprototype"                { TOKEN(TOKEN_CALLPROTOTYPE); }
        ".calltargets"                  { TOKEN(TOKEN_CALLTARGETS); }
        ".branchtargets"                { TOKEN(TOKEN_BRANCHTARGETS); }
        ".version"                      { TOKEN(TOKEN_VERSION); }
        ".target"                       { TOKEN(TOKEN_TARGET); }
        ".address_size"                 { TOKEN(TOKEN_ADDRESS_SIZE); }
        ".pragma"                       { TOKEN(TOKEN_PRAGMA); }
        ".file"                         { TOKEN(TOKEN_FILE); }
        ".loc" | ".loc_intermediate"    { TOKEN(TOKEN_LOC); }
        ".section"                      { TOKEN(TOKEN_SECTION); }
        dot_word                        { TOKEN(TOKEN_DOT_WORD); }
        "@@DWARF" line                  { TOKEN(TOKEN_DWARF); }

        "<<"                            { TOKEN(TOKEN_SHIFT_LEFT); }
        ">>"                            { TOKEN(TOKEN_SHIFT_RIGHT); }
        "<="                            { TOKEN(TOKEN_LESS_EQUAL); }
        ">="                            { TOKEN(TOKEN_GREATER_EQUAL); }
        "=="                            { TOKEN(TOKEN_EQUAL); }
        "!="                            { TOKEN(TOKEN_NOT_EQUAL); }
        "&&"                            { TOKEN(TOKEN_AND); }
        "||"                            { TOKEN(TOKEN_OR); }
        [-+*/%&|^~!?:;,=<>()[\]{}@_]    { TOKEN(*start); }

        ["]                             { TOKEN(TOKEN_OPEN_STRING); }
        "#" line                        { TOKEN(TOKEN_PREPROCESSOR); }
        *                               { TOKEN(TOKEN_STRAY); }
    */
done:
    if (start >= limit) {
        start = at = limit;
        kind = TOKEN_END;
    }
    lexer->cursor = (uint32_t)(at - text);
    *span = (struct span){(uint32_t)(start - text), lexer->cursor};
    return kind;
}

/* How many of the next TABLE_BLOCK bytes are commas, if they continue a table such as `12, 0, 255`;
 * otherwise -1. Compilers vectorize the loop. */
enum { TABLE_BLOCK = 128 };
static int count_plain_commas(const uint8_t *at) {
    uint8_t commas = 0, is_plain = 1;
    for (size_t i = 0; i < TABLE_BLOCK; i++) {
        const uint8_t is_digit = (uint8_t)(at[i] - '0') < 10, next = at[i + 1];
        const uint8_t digit_follows = (uint8_t)(next - '0') < 10;
        const uint8_t is_octal = (next == '0') & (at[i + 2] != ',');
        commas = (uint8_t)(commas + (at[i] == ','));
        is_plain &= (uint8_t)((is_digit & (digit_follows | (next == ','))) | ((at[i] == ',') & (next == ' ')) |
                    ((at[i] == ' ') & digit_follows & !is_octal));
    }
    return is_plain ? commas : -1;
}

/* From a blank after a comma, moves past whole blocks, to the start of the last number in them. */
static uint32_t skip_plain_table(struct lexer *lexer) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    uint32_t at = lexer->cursor, count = 0;
    for (int commas; at + TABLE_BLOCK + 2 <= lexer->limit && (commas = count_plain_commas(text + at)) >= 0; at += TABLE_BLOCK)
        count += (uint32_t)commas;
    for (; at > lexer->cursor && text[at - 1] != ' '; at--)
        count -= text[at - 1] == ',';
    lexer->cursor = at;
    return count;
}

uint32_t lexer_skip_numbers(struct lexer *lexer) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint8_t *at = text + lexer->cursor, *marker = at;
    for (uint32_t count = 0;; count++) {
        if (count == 1 && at[-1] == ' ') {
            lexer->cursor = (uint32_t)(at - 1 - text);
            count += skip_plain_table(lexer);
            at = text + lexer->cursor;
        }
        /* A number must follow, so that the parser still sees a comma before a brace. */
        /*!re2c
            blank* ("-"? integer | f32 | f64) "," blank* / [-0-9] { continue; }
            "" { lexer->cursor = (uint32_t)(at - text); return count; }
        */
    }
}

/* ---- Plain instructions. A function that moves through the text returns NULL to give up. ---- */

static inline struct span span_of(const uint8_t *text, const uint8_t *start, const uint8_t *end) {
    return (struct span){(uint32_t)(start - text), (uint32_t)(end - text)};
}

#define PART(result)                                                                               \
    do {                                                                                           \
        *part = (struct part){span_of(text, start, at), (result), 0, 0, NO_INDEX};                 \
        return at;                                                                                 \
    } while (0)

/* Reads one operand that is a single token. The caller checks that a separator follows. */
static const uint8_t *scan_token(const uint8_t *text, const uint8_t *start, struct part *part) {
    const uint8_t *at = start, *marker = at;
    /*!re2c
        "!"? "WARP_SZ"                  { return NULL; }
        name ("." [xyz])?               { PART(TOKEN_WORD); }
        "!" name                        { PART('!'); }
        "_"                             { PART('_'); }
        integer                         { PART(TOKEN_INTEGER); }
        "-" integer                     { PART('-'); }
        f32                             { PART(TOKEN_F32); }
        f64                             { PART(TOKEN_F64); }
        *                               { return NULL; }
    */
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))

static inline uint64_t eight_bytes(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

/* Three operands in four are registers such as `%rd12`, and most others are short numbers. This
 * splits them into stem and number as it reads them, and leaves the rest to scan_token. */
static ALWAYS_INLINE const uint8_t *scan_scalar(const struct lexer *lexer, const uint8_t *start,
                                                struct part *part) {
    static const bool ends[256] = {[','] = true, [';'] = true, [']'] = true,
                                   ['+'] = true, [' '] = true, ['}'] = true};
    const uint8_t *const text = (const uint8_t *)lexer->text, *at = start;
    uint32_t stem = 0, number = 0;
    if (*at == '%') {
        for (at++; (uint8_t)(*at - 'a') < 26; at++)
            stem = stem << 8 | *at;
        if ((size_t)(at - start) - 2 >= sizeof stem)
            return scan_token(text, start, part);
    } else if (*at == '0' && !ends[at[1]]) { /* 010 is octal */
        return scan_token(text, start, part);
    }
    const uint8_t *const digits = at;
    for (uint32_t digit; (digit = *at - (uint32_t)'0') < 10; at++)
        number = 10 * number + digit;
    if ((size_t)(at - digits) - 1 >= 9 || !ends[*at])
        return scan_token(text, start, part);
    *part =
        (struct part){span_of(text, start, at), stem ? TOKEN_WORD : TOKEN_INTEGER, 0, stem, number};
    return at;
}

static ALWAYS_INLINE const uint8_t *scan_item(const struct lexer *lexer, const uint8_t *at,
                                              struct plain_instruction *plain) {
    return plain->item_count < MOST_PARTS
               ? scan_scalar(lexer, at, &plain->items[plain->item_count++])
               : NULL;
}

static bool last_item_is(const struct plain_instruction *plain, int kind, int other_kind) {
    const int last = plain->items[plain->item_count - 1].kind;
    return last == kind || last == other_kind;
}

static const uint8_t *past_comma(const uint8_t *comma) {
    return comma + 1 + (comma[1] == ' ');
}

/* [name], [name+4], {a, b} or name|name. */
static const uint8_t *scan_compound(const struct lexer *lexer, const uint8_t *start,
                                    struct plain_instruction *plain, struct part *part) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint32_t first = plain->item_count;
    const int kind = *start == '[' ? ']' : *start == '{' ? '}' : '|';
    const uint8_t *at = scan_item(lexer, start + (kind != '|'), plain);
    if (kind == '}') {
        while (at && *at == ',')
            at = scan_item(lexer, past_comma(at), plain);
    } else if (!at || !last_item_is(plain, TOKEN_WORD, TOKEN_WORD)) {
        return NULL;
    } else if (*at == (kind == ']' ? '+' : '|')) {
        at = scan_item(lexer, at + 1, plain);
        if (at && !(kind == ']' ? last_item_is(plain, TOKEN_INTEGER, '-')
                                : last_item_is(plain, TOKEN_WORD, '_')))
            return NULL;
    }
    if (!at || (kind != '|' && *at++ != kind))
        return NULL;
    *part = (struct part){span_of(text, start, at), kind, plain->item_count - first, 0, 0};
    return at;
}

static inline const uint8_t *past_gap(const uint8_t *at) {
    for (const uint8_t *marker = at;;) {
        /*!re2c
            blank+ | "//" rest          { continue; }
            ""                          { return at; }
        */
    }
}

static const uint8_t *past_opcode(const uint8_t *at) {
    const uint8_t *marker = at;
    /*!re2c
        [a-z] follow* dot_word* / [ \t;] { return at; }
        *                               { return NULL; }
    */
}

bool lexer_is_opcode(const struct lexer *lexer, struct span word) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    return past_opcode(text + word.start) == text + word.end;
}

/* The top bit of the word's first blank or control character, and perhaps of later bytes. */
static inline uint64_t blanks_of(uint64_t word) {
    return (word - EACH_BYTE('!')) & EACH_BYTE(0x80);
}

/* A module has few opcodes, so the parser knows most of them by their bytes alone. This copies the
 * bytes up to the first blank, without a branch on how many they are. */
static ALWAYS_INLINE const uint8_t *scan_opcode(const struct lexer *lexer, const uint8_t *start,
                                                uint64_t words[OPCODE_WORDS]) {
    enum { BYTES = 8 * OPCODE_WORDS };
    static const uint64_t ones_then_zeros[2 * OPCODE_WORDS] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    if ((size_t)(start - (const uint8_t *)lexer->text) + BYTES <= lexer->limit) {
        const uint64_t a = eight_bytes(start), b = eight_bytes(start + 8), c = eight_bytes(start + 16);
        const uint64_t in_a = blanks_of(a), in_b = blanks_of(b), in_c = blanks_of(c);
        const uint64_t past_a = -(uint64_t)!in_a, past_b = past_a & -(uint64_t)!in_b;
        const uint64_t first = in_a | (in_b & past_a) | (in_c & past_b);
        if (first) {
            const size_t size = (size_t)__builtin_ctzll(first) / 8 + (past_a & 8) + (past_b & 8);
            const uint8_t *const mask = (const uint8_t *)ones_then_zeros + BYTES - size;
            words[0] = a & eight_bytes(mask);
            words[1] = b & eight_bytes(mask + 8);
            words[2] = c & eight_bytes(mask + 16);
            if (start[size] == ' ' || start[size] == '\t')
                return start + size;
        }
    }
    memset(words, 0, OPCODE_WORDS * sizeof *words);
    return past_opcode(start);
}

bool lexer_plain_label(struct lexer *lexer, struct span *name) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint8_t *const start = past_gap(text + lexer->cursor), *at = start, *marker = at;
    /*!re2c
        "$" follow+ / ":"               { goto found; }
        *                               { return false; }
    */
found:
    /* A directive after a label may belong to it. */
    if (strchr("./#", *past_gap(at + 1)))
        return false;
    *name = span_of(text, start, at);
    lexer->cursor = name->end + 1;
    return true;
}

bool lexer_plain_opcode(const struct lexer *lexer, struct plain_instruction *plain) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint8_t *const start = past_gap(text + lexer->cursor), *opcode = start;
    plain->item_count = 0;
    plain->guarded = *start == '@';
    if (plain->guarded) {
        opcode = scan_item(lexer, start + 1, plain);
        if (!opcode || !last_item_is(plain, TOKEN_WORD, '!') || *opcode++ != ' ')
            return false;
    }
    const uint8_t *at =
        (uint8_t)(*opcode - 'a') < 26 ? scan_opcode(lexer, opcode, plain->opcode_words) : NULL;
    if (!at)
        return false;
    plain->opcode = span_of(text, opcode, at);
    plain->span.start = (uint32_t)(start - text);
    return true;
}

void lexer_plain_register(const struct lexer *lexer, uint32_t start, struct part *part) {
    scan_scalar(lexer, (const uint8_t *)lexer->text + start, part);
}

bool lexer_simple_operands(const struct lexer *lexer, struct plain_instruction *plain) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint8_t *at = text + plain->opcode.end, *marker = at;
    /*!re2c
        register = "%" ([a-oq-z] [a-z]? | "p" [a-ln-z]?) [0-9]+; // %pm0 is a special register
        index    = "%" "n"? ("tid" | "ctaid") "." [xyz];
        number   = "-"? ("0" | [1-9][0-9]*);
        scalar   = register | number | "0x" hex+ "U"? | f32 | f64 | index;
        simple   = scalar | register "|" register | "[" register ("+" number)? "]"
                 | "{" scalar ("," " "? scalar)* "}";
        [ \t]+ (simple (", " simple)* | "$L__BB" follow+) ";" { goto found; }
        *                               { return false; }
    */
found:
    plain->span.end = (uint32_t)(at - text);
    /* The grammar reports an instruction that is over a limit. */
    return plain->span.end - plain->span.start <= LIMIT_NESTED_OPERANDS;
}

bool lexer_plain_operands(struct lexer *lexer, struct plain_instruction *plain) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint8_t *const start = text + plain->span.start, *at = text + plain->opcode.end;
    while (*at == ' ' || *at == '\t')
        at++;
    uint32_t count = 0;
    for (bool more = *at != ';'; more; at = more ? past_comma(at) : at) {
        struct part *part = &plain->operands[count++];
        const bool opens = *at == '[' || *at == '{';
        const uint8_t *end = opens ? NULL : scan_scalar(lexer, at, part);
        at = opens || (end && *end == '|') ? scan_compound(lexer, at, plain, part) : end;
        if (!at)
            return false;
        more = *at == ',' && count < MOST_PARTS;
    }
    if (*at != ';' || at - start > LIMIT_OPERAND_BYTES)
        return false;
    lexer->cursor = (uint32_t)(at + 1 - text);
    plain->span.end = lexer->cursor;
    plain->operand_count = count;
    return true;
}

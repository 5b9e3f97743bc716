/* The scanner. The text ends in a NUL and holds no other, so there is no refill and no bounds
 * check. */
#include "lexer/lexer.h"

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
    dot_word = "." follow+ ("::" follow+)*;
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
        ".loc"                          { TOKEN(TOKEN_LOC); }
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

uint32_t lexer_skip_numbers(struct lexer *lexer) {
    const uint8_t *const text = (const uint8_t *)lexer->text;
    const uint8_t *at = text + lexer->cursor, *marker = at;
    for (uint32_t count = 0;; count++) {
        /* A number must follow, so that the parser still sees a comma before a brace. */
        /*!re2c
            blank* ("-"? integer | f32 | f64) "," blank* / [-0-9] { continue; }
            "" { lexer->cursor = (uint32_t)(at - text); return count; }
        */
    }
}

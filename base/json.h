/* Writes JSON. It places the commas; the caller says where lines break.
 *
 *     struct json json = {out};
 *     json_open(&json, NULL, '{');
 *     json_number(&json, "size", 4);
 *     json_close(&json, '}');            // {"size": 4}
 *
 * Each `key` is a plain word, or NULL for an item of an array. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/text.h"

struct json {
    struct builder *out;
    bool follows_value, breaks_line;
    uint32_t indent;
};

/* Puts the next value, or the closing bracket of something that is not empty, on a new line. */
void json_break(struct json *json, uint32_t indent);
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* Valid JSON whatever the bytes are: an invalid one becomes U+FFFD. */
void json_text(struct json *json, const char *key, struct text value);
/* NULL becomes null. */
void json_string(struct json *json, const char *key, const char *value);
void json_texts(struct json *json, const char *key, text_vector values);
void json_number(struct json *json, const char *key, uint64_t value);
void json_bool(struct json *json, const char *key, bool value);
/* `value` is JSON already. */
void json_literal(struct json *json, const char *key, const char *value);

#endif

#include "base/json.h"

#include <inttypes.h>

void json_break(struct json *json, uint32_t indent) {
    json->breaks_line = true;
    json->indent = indent;
}

static void start_line(struct json *json) {
    builder_puts(json->out, "\n");
    builder_repeat(json->out, ' ', json->indent);
}

void json_literal(struct json *json, const char *key, const char *value) {
    builder_puts(json->out, !json->follows_value ? "" : json->breaks_line ? "," : ", ");
    if (json->breaks_line)
        start_line(json);
    if (key)
        builder_printf(json->out, "\"%s\": ", key);
    builder_puts(json->out, value);
    json->follows_value = true;
    json->breaks_line = false;
}

void json_open(struct json *json, const char *key, char bracket) {
    json_literal(json, key, (const char[]){bracket, '\0'});
    json->follows_value = false;
}

void json_close(struct json *json, char bracket) {
    if (json->breaks_line && json->follows_value)
        start_line(json);
    builder_repeat(json->out, bracket, 1);
    json->follows_value = true;
    json->breaks_line = false;
}

void json_text(struct json *json, const char *key, struct text value) {
    json_literal(json, key, "\"");
    size_t copied = 0;
    for (size_t at = 0, size; at < value.size; at += size) {
        uint32_t code_point = 0;
        size = text_decode_utf8((struct text){value.data + at, value.size - at}, &code_point);
        if (size && !text_is_control(code_point) && code_point != '"' && code_point != '\\')
            continue;
        builder_append(json->out, (struct text){value.data + copied, at - copied});
        if (size && !text_is_control(code_point))
            builder_printf(json->out, "\\%c", (char)code_point);
        else
            builder_printf(json->out, "\\u%04x", size ? code_point : 0xfffd);
        size += !size;
        copied = at + size;
    }
    if (copied < value.size)
        builder_append(json->out, (struct text){value.data + copied, value.size - copied});
    builder_puts(json->out, "\"");
}

void json_string(struct json *json, const char *key, const char *value) {
    if (value)
        json_text(json, key, text_of(value));
    else
        json_literal(json, key, "null");
}

void json_texts(struct json *json, const char *key, text_vector values) {
    json_open(json, key, '[');
    for (uint32_t i = 0; i < values.count; i++)
        json_text(json, NULL, values.items[i]);
    json_close(json, ']');
}

void json_number(struct json *json, const char *key, uint64_t value) {
    json_literal(json, key, "");
    builder_printf(json->out, "%" PRIu64, value);
}

void json_bool(struct json *json, const char *key, bool value) {
    json_literal(json, key, value ? "true" : "false");
}

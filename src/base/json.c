/* SPDX-License-Identifier: Apache-2.0 */
#include "base/json.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* Fifteen digits survive a round trip through decimal, so 37.8 prints as 37.8. */
#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    struct buffer valid = {0};
    for (size_t left = strlen(text); left;) {
        size_t length = utf8_length(text, left);
        buffer_add(&valid, length ? text : "\xef\xbf\xbd", length ? length : 3);
        text += length ? length : 1;
        left -= length ? length : 1;
    }
    value = memory_required(json_string(buffer_text(&valid)));
    buffer_release(&valid);
    return value;
}

json_t *json_quantity(double value)
{
    if (!isfinite(value))
        return json_null();
    if (fabs(value) < 9e15 && value == floor(value))
        return json_integer((json_int_t)value);
    return json_real(value);
}

json_t *json_text_list(const string_list *list)
{
    json_t *array = json_array();
    VEC_EACH(item, list)
        json_array_append_new(array, json_text(*item));
    return array;
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_text(text));
}

void json_put_number(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_quantity(value));
}

void json_put_bool(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

json_t *json_put_array(json_t *object, const char *key)
{
    json_t *array = json_array();
    json_object_set_new(object, key, array);
    return array;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

int64_t json_get_clamped(const json_t *object, const char *key, int64_t least,
                         int64_t most)
{
    int64_t value = json_get_integer(object, key, least);
    return value < least ? least : value > most ? most : value;
}

double json_get_number(const json_t *object, const char *key, double fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

int json_get_choice(const json_t *object, const char *key, const char *const *names)
{
    const char *text = json_get_text(object, key);
    return text ? text_index(text, names) : -1;
}

const char *json_copy_text(struct arena *arena, const json_t *object, const char *key)
{
    const char *text = json_get_text(object, key);
    return text ? arena_strdup(arena, text) : NULL;
}

string_list json_copy_list(struct arena *arena, const json_t *object, const char *key)
{
    string_list list = {0};
    size_t index;
    const json_t *item;
    json_array_foreach(json_object_get(object, key), index, item)
        if (json_is_string(item))
            VEC_PUSH(arena, &list, arena_strdup(arena, json_string_value(item)));
    return list;
}

static int add_to_buffer(const char *data, size_t length, void *buffer)
{
    buffer_add(buffer, data, length);
    return 0;
}

static void add(struct buffer *out, const json_t *value, size_t flags)
{
    /* Our values are valid, so only a lack of memory can stop the encoder. */
    memory_required(json_dump_callback(value, add_to_buffer, out, flags) < 0 ? NULL
                                                                             : out);
}

void json_add_line(struct buffer *out, const json_t *value)
{
    add(out, value, DUMP_FLAGS);
}

void json_add_indented(struct buffer *out, const json_t *value)
{
    add(out, value, DUMP_FLAGS | JSON_INDENT(2));
}

void json_print(FILE *out, json_t *value)
{
    struct buffer line = {0};
    json_add_line(&line, value);
    fprintf(out, "%s\n", buffer_text(&line));
    buffer_release(&line);
    json_decref(value);
}

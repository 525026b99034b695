/* SPDX-License-Identifier: Apache-2.0 */
/* Conveniences over jansson. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

/* A string of any bytes (invalid UTF-8 becomes U+FFFD); null for NULL. */
json_t *json_text(const char *text);
/* An integer where the value is one; null if it is not finite. */
json_t *json_quantity(double value);
json_t *json_text_list(const string_list *list);

/* Add a member. A NULL text adds nothing. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_number(json_t *object, const char *key, double value);
void json_put_bool(json_t *object, const char *key, bool value);
/* Add an empty array, and return it to be filled. */
json_t *json_put_array(json_t *object, const char *key);

/* Read a member; NULL or `fallback` if it is absent or of another type. */
const char *json_get_text(const json_t *object, const char *key);
int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback);
double json_get_number(const json_t *object, const char *key, double fallback);
/* The same, copied into an arena. */
const char *json_copy_text(struct arena *arena, const json_t *object, const char *key);
string_list json_copy_list(struct arena *arena, const json_t *object, const char *key);
/* The nearest in a range, for a number that another process sent. `least` if absent. */
int64_t json_get_clamped(const json_t *object, const char *key, int64_t least,
                         int64_t most);
/* The position of a member's text in a NULL-terminated list, or -1. */
int json_get_choice(const json_t *object, const char *key, const char *const *names);

/* Append a value on one line, or indented. No newline follows. */
void json_add_line(struct buffer *out, const json_t *value);
void json_add_indented(struct buffer *out, const json_t *value);
/* Print a value on one line, and release it. */
void json_print(FILE *out, json_t *value);

/* SPDX-License-Identifier: Apache-2.0
 * Walks JSON in place. A tree for each token would cost more than all else that the
 * client does, and jansson refuses the halves of characters that servers do send. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Set `at` to a text that ends in a NUL. Once it `is_bad`, nothing more is found. */
struct skim {
    const char *at;
    bool is_bad, is_first;
    const char *key;
    size_t key_length;
};

/* These take the next value. One of another type is passed over, with false or -1. */
bool skim_object(struct skim *skim);
bool skim_array(struct skim *skim);
bool skim_text(struct skim *skim, struct buffer *text); /* replaces it */
int64_t skim_count(struct skim *skim);
/* Returns whether it was other than null. */
bool skim_pass(struct skim *skim);

/* Whether the object or array has one more value, which must then be taken. */
bool skim_member(struct skim *skim);
bool skim_item(struct skim *skim);
#define SKIM_KEY_IS(skim, name)                                                        \
    ((skim)->key_length == sizeof(name) - 1 &&                                         \
     !memcmp((skim)->key, name, sizeof(name) - 1))

/* The first character of the next value; NUL at the end. */
char skim_peek(struct skim *skim);

/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps passwords, tokens and keys out of the evidence. */
#pragma once

#include "base/buffer.h"

#define SECRET_MASK "[masked]"

/* Whether a variable or option of this name holds a secret: HF_TOKEN, --api-key. */
bool secret_name(const char *name, size_t length);

/* From now on, this variable is one of those, whatever its name. */
void secrets_declare(const char *variable);

/* Mask, in place: values assigned to a secret name, passwords in URLs, bearer
 * tokens, private keys, tokens of well-known shapes, and the value of any secret in
 * `environment` (NAME=VALUE entries; may be NULL) wherever it stands. Lines keep
 * their numbers. Returns how many were masked. */
size_t secrets_mask(struct buffer *text, char *const *environment);

/* A masked copy of a string, and of the value of a variable. */
const char *secrets_masked(struct arena *arena, const char *text,
                           char *const *environment);
const char *secrets_masked_value(struct arena *arena, const char *name,
                                 const char *value, char *const *environment);

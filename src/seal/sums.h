/* SPDX-License-Identifier: Apache-2.0 */
/* SHA256SUMS, as sha256sum writes and reads it. */
#pragma once

#include "base/buffer.h"

struct sum {
    const char *path, *sha256;
};
typedef VEC(struct sum) sum_list;

void sums_add_line(struct buffer *out, const struct sum *sum);
/* Refuses an empty list, a line that is no sum, and a path outside or twice. */
int sums_parse(struct arena *arena, struct buffer *text, sum_list *sums,
               struct error *err);

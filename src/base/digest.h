/* SPDX-License-Identifier: Apache-2.0 */
/* SHA-256, as lower-case hexadecimal. */
#pragma once

#include <stddef.h>

struct digest {
    char hex[65];
};

struct digest digest_of(const void *data, size_t length);

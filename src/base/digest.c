/* SPDX-License-Identifier: Apache-2.0 */
#include "base/digest.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>

struct digest digest_of(const void *data, size_t length)
{
    struct sha256_ctx context;
    uint8_t sum[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    if (length)
        sha256_update(&context, length, data);
    sha256_digest(&context, sizeof sum, sum);
    struct digest digest = {{0}};
    base16_encode_update(digest.hex, sizeof sum, sum);
    return digest;
}

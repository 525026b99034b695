/* SPDX-License-Identifier: Apache-2.0 */
/* SSH signatures, made and checked by `ssh-keygen -Y`. */
#pragma once

#include "base/buffer.h"

enum { SIGNERS_LIMIT = 64 << 20 }; /* bytes of a list of allowed signers */

enum standing {
    SIGNATURE_GOOD,    /* over these sums, by a key that is allowed for the name */
    SIGNATURE_UNKNOWN, /* over these sums, by some other key */
    SIGNATURE_BAD,
};
extern const char *const standing_names[];

struct signer {
    const char *name;
    enum standing standing;
    const char *key;   /* its type and fingerprint; NULL if the signature is bad */
    const char *cause; /* what ssh-keygen said against it; may be NULL */
};

/* A name is a principal of the allowed signers, and part of a file's name. */
int signature_check_name(const char *name, struct error *err);
/* ssh-keygen keeps the terminal, to ask for a passphrase, a PIN or a touch. */
int signature_make(const char *key, const struct buffer *sums, struct buffer *signature,
                   struct error *err);
/* Fill in a signer whose name is set. With no allowed signers, none is good. Fails only
 * if ssh-keygen cannot do its work. */
int signature_check(struct arena *arena, const char *path, const char *sums,
                    const char *allowed_signers, struct signer *signer,
                    struct error *err);

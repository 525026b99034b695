/* SPDX-License-Identifier: Apache-2.0 */
#include "seal/verify.h"

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "evidence/store.h"

/* ssh-keygen opens it once for each signature, and calls a missing one a mismatch. */
static int check_allowed_signers(const char *path, struct error *err)
{
    struct buffer text = {0};
    int result = path_exists(path) && !path_is_regular(path)
                     ? error_set(err, "%s is no plain file", path)
                     : file_read(path, SIGNERS_LIMIT, &text, err);
    buffer_release(&text);
    return result < 0 ? error_wrap(err, "--allowed-signers") : 0;
}

static void doubt_signers_within(struct package *package, const char *allowed_signers,
                                 struct integrity *integrity)
{
    if (package_holds(package, allowed_signers))
        VEC_PUSH(&package->arena, &integrity->remarks,
                 "the allowed signers come from the package itself, so the signatures "
                 "show nothing: get each party's key from that party");
}

int verify_package(struct package *package, const struct verify_request *request,
                   struct verification *verification, struct error *err)
{
    struct integrity *integrity = &verification->integrity;
    struct recomputation *again = &verification->recomputation;
    const char *signers = request->allowed_signers;
    *verification = (struct verification){0};
    if ((signers && check_allowed_signers(signers, err) < 0) ||
        integrity_check(package, signers, integrity, err) < 0)
        return -1;
    if (signers) {
        integrity_require(package, integrity, &request->required);
        doubt_signers_within(package, signers, integrity);
    }
    if (integrity->is_safe_to_read)
        recompute(package, request->today, again);
    else
        again->cause = "the package holds what is not safe to read";
    verification->is_excused = again->agreement == AGREEMENT_UNCONFIRMED &&
                               text_equal(request->sealed_by, again->version);
    verification->passes =
        !integrity->flaws.count &&
        (again->agreement == AGREEMENT_AGREES || verification->is_excused);
    return 0;
}

void verification_release(struct verification *verification)
{
    integrity_release(&verification->integrity);
}

static int add_signature(const struct package *package, const char *key,
                         const char *signer, const struct integrity *integrity,
                         struct error *err)
{
    const struct signer *earlier = integrity_signer(integrity, signer);
    if (earlier)
        return error_set(err,
                         "%s has signed %s already, with %s; to sign with another key, "
                         "first remove %s/%s%s",
                         signer, package->name, earlier->key, SIGNATURES_FOLDER, signer,
                         SIGNATURE_SUFFIX);
    struct buffer signature = {0};
    int result = signature_make(key, &integrity->sums, &signature, err);
    if (result == 0)
        result = seal_put_signature(package->name, signer, &signature, err);
    buffer_release(&signature);
    return result;
}

int countersign(struct package *package, const struct verify_request *request,
                const char *key, const char *signer, struct verification *verification,
                struct error *err)
{
    *verification = (struct verification){0};
    /* Locking would make the file anew, and hide that the package has lost it. */
    bool has_lock =
        path_is_regular(path_join(&package->arena, package->folder, LOCK_FILE));
    int lock = has_lock ? store_lock(package->name, err) : -1;
    if (has_lock && lock < 0)
        return -1;
    int result = verify_package(package, request, verification, err);
    if (result == 0 && verification->passes)
        result = add_signature(package, key, signer, &verification->integrity, err);
    if (has_lock)
        close(lock);
    return result;
}

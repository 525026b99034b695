/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz target: a sealed package, whose sums are mended, since whoever signs can. */
#include <string.h>

#include "answers.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/tree.h"
#include "fuzz.h"
#include "report/model.h"
#include "seal/seal.h"
#include "seal/sums.h"

#define PACKAGE "fixtures/public"

static void mend_sums(struct arena *arena)
{
    struct buffer sums = {0};
    struct digest digest;
    struct error err;
    tree_list entries = {0};
    tree_read(arena, PACKAGE, &entries, &err);
    VEC_EACH(entry, &entries)
        if (!text_equal(entry->path, SUMS_FILE) &&
            !text_starts(entry->path, SIGNATURES_FOLDER) && entry->kind == TREE_FILE &&
            digest_of_file(path_join(arena, PACKAGE, entry->path), &digest, &err) == 0)
            sums_add_line(&sums, &(struct sum){entry->path, digest.hex});
    fuzz_put(PACKAGE "/" SUMS_FILE, sums.data, sums.length);
    buffer_release(&sums);
}

static const char *verdict_in(struct arena *arena, const char *path)
{
    json_t *seal = json_load_file(path, 0, NULL);
    const char *verdict =
        json_copy_text(arena, json_object_get(seal, "judgement"), "verdict");
    json_decref(seal);
    return verdict;
}

static void put_part(const char *path, const pair_list *parts, const char *name)
{
    const char *text = pairs_get(parts, name);
    fuzz_put(path, text ? text : "", text ? strlen(text) : 0);
}

/* The parts are seal.json, the allowed signers, and what ssh-keygen says: it alone
 * reads a signature and those signers. A part called "page" replaces the report. */
void fuzz_seal(struct buffer *input)
{
    struct arena arena = {0};
    struct buffer page = {0};
    struct error err;
    pair_list parts = fuzz_parts(&arena, input->data);
    put_part(PACKAGE "/" SEAL_FILE, &parts, "");
    put_part("signers", &parts, "the signers");
    fuzz_put(PACKAGE "/" SIGNATURES_FOLDER "/buyer" SIGNATURE_SUFFIX, "", 0);
    if (pairs_get(&parts, "page")) {
        file_read(PACKAGE "/" REPORT_FILE, SIZE_MAX / 2, &page, &err);
        put_part(PACKAGE "/" REPORT_FILE, &parts, "page");
    }
    mend_sums(&arena);
    answers_set(&parts);
    if (COMMAND_LINE("verify", input->length % 2 ? "--json" : "--all",
                     "--allowed-signers=signers", PACKAGE) == 0)
        fuzz_require(text_equal(verdict_in(&arena, PACKAGE "/" SEAL_FILE),
                                verdict_in(&arena, "fixtures/seal.json")),
                     "only the true verdict verifies");
    answers_set(NULL);
    if (page.length)
        fuzz_put(PACKAGE "/" REPORT_FILE, page.data, page.length);
    buffer_release(&page);
    arena_release(&arena);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Adds outside files to an evidence folder. */
#pragma once

#include "judge/loose.h"
#include "runner/ledger.h"

struct import_file {
    struct loose_file file;
    struct buffer bytes; /* as they will be stored */
    int runs;
    bool masked;
};

/* Files are read and checked before the folder is touched, so that bad input writes
 * nothing. Release the batch either way. */
struct import_batch {
    struct pool pool;
    VEC(struct import_file) files;
    string_list unrecognised;
};

int import_prepare(struct import_batch *batch, const string_list *paths,
                   const struct labelling *labelling, struct error *err);
/* `stage` names the folder that they go under. Returns the new stage run. */
struct stage_run *import_store(struct ledger *ledger, const struct import_batch *batch,
                               const char *stage, bool is_reference,
                               const string_list *command, struct error *err);
void import_release(struct import_batch *batch);

/* SPDX-License-Identifier: Apache-2.0 */
/* From files to a verdict: raw output is read anew every time. */
#pragma once

#include "evidence/package.h"
#include "judge/judge.h"
#include "judge/loose.h"
#include "judge/recall.h"

struct judge_request {
    const char *contract, *waivers; /* paths; may be NULL */
    int64_t date;
    /* For loose files only. */
    struct labelling labelling;
    string_list baselines;
    /* For a stage that asks how it stands; the result is then no verdict. Of what we
     * ran, only these stages are read, and spares stand in for any number of nodes. */
    stage_set only_stages;
    /* For a folder only. What messages call it, if not by its path, which is then
     * absolute; and the journal's last entry that counts, or 0 for all. */
    const char *name;
    int64_t until;
    const struct campaign *written; /* the folder as its writer holds it; or NULL */
    struct recall *recall;          /* for a folder; may be NULL */
    /* For a folder: the metrics to keep for judge/current.h. May be NULL. */
    bool (*keeps)(const char *metric);
};

/* A verdict, and all that it points into. Release it whether or not it succeeded. */
struct judgement {
    struct verdict *verdict;
    struct judge *judge;
    struct contract *contract;
    struct campaign campaign;
    const char *damage; /* the first file that is not as recorded, or NULL */
};

int judge_loose_files(struct judgement *judgement, const struct judge_request *request,
                      const string_list *paths, struct error *err);
/* Fails only if the folder's contract cannot be had; other damage holds the verdict. */
int judge_folder(struct judgement *judgement, const struct judge_request *request,
                 const char *folder, struct error *err);
/* The same for a folder or an archive, which must stay open while it is in use. */
int judge_package(struct judgement *judgement, const struct judge_request *request,
                  const struct package *package, struct error *err);
void judgement_release(struct judgement *judgement);

/* Add the waivers of a file, if `path` is not NULL. */
int judgement_read_waivers(struct contract *contract, const char *path,
                           waiver_list *waivers, struct error *err);

/* SPDX-License-Identifier: Apache-2.0
 * The parts of a storage job: a leader, which prints, and a crew on each node, which
 * works. Only a crew's workers and the steward call on the storage, so that all others
 * can still answer when it hangs.
 *
 * A crew is told the `job` and its `home`. For each step it gets a `work`, says `set`,
 * is told `go`, and says `second` once a second and `done` at the end. `stop` ends a
 * step early, and `bye` the crew. After saying a `problem`, it ends by itself. */
#pragma once

#include "contract/storage.h"
#include "probes/mail.h"
#include "probes/probe.h"

enum { STORAGE_VERSION = 1 };

struct storage_job {
    struct arena arena;
    json_t *json; /* as storage_job_parse() takes it */
    struct storage_method method;
    string_list hosts;
    int64_t sharers;   /* the nodes among which a `size` is divided */
    int gpus;          /* of a node; 0 if that is not known */
    double slow_below; /* the share of a typical node's rate that calls for a retest */
    bool is_from_file;
    bool is_load; /* it keeps its one path busy, until it is stopped or for `load_s` */
    double load_s;
};

/* job.c. Release the job, even after a failure. The second takes over the JSON. */
int storage_job_read(const struct probe_request *request, struct storage_job *job,
                     struct error *err);
int storage_job_parse(json_t *json, const char *file, struct storage_job *job,
                      struct error *err);
void storage_job_release(struct storage_job *job);

/* leader.c. Returns whether it printed its end. */
bool storage_lead(FILE *out, const struct probe_request *request,
                  const struct storage_job *job);
/* Remove what a leader that was killed in this working folder left. */
int storage_clean(const struct storage_job *job, struct error *err);

/* crew.c. Start a node's crew. Returns its id, or -1 with errno set. */
int storage_crew_start(int position, struct mail *crew);
/* What that child does. */
_Noreturn void storage_crew_serve(struct mail *mail, int position);

/* SPDX-License-Identifier: Apache-2.0 */
/* The only writer of an evidence folder. */
#pragma once

#include <dirent.h>

#include "evidence/campaign.h"

#define LOCK_FILE ".lock"

struct store {
    struct campaign campaign; /* kept current as entries are added */
    int lock;
    DIR *folder_handle;
    bool is_sealed;      /* until something is added */
    struct map raw_ends; /* file -> where its last output ends */
    string_list unsynced;
};

/* Take the writer's lock alone. Returns a descriptor to close, or -1. */
int store_lock(const char *folder, struct error *err);
/* Open a folder for writing and lock it. With `create`, make it if it is absent or
 * empty. Refuses a damaged one. Close the store either way. */
int store_open(struct store *store, const char *folder, bool create, bool simulated,
               struct error *err);
/* Until it is closed, hold a shared lock on the folder itself. By that `status` tells a
 * controller from the others that take LOCK_FILE, such as `verify`. */
void store_show_controller(struct store *store);
void store_close(struct store *store);

/* Add an entry; `fields` is consumed. Nothing is durable before store_commit(). */
int store_add(struct store *store, const char *type, json_t *fields, struct error *err);
int store_commit(struct store *store, struct error *err);

/* Keep bytes under their hash, for entries to name. */
int store_put_input(struct store *store, const void *data, size_t length,
                    struct digest *digest, struct error *err);

/* Make STAGE/TIMESTAMP. `details` is consumed, and starts the manifest. */
struct stage_run *store_begin_run(struct store *store, const char *stage,
                                  enum origin origin, bool is_reference,
                                  json_t *details, struct error *err);
/* Write the manifest, with `more` (consumed; may be NULL) added, and commit. The
 * results of an abandoned run do not count. */
int store_end_run(struct store *store, struct stage_run *run, json_t *more,
                  bool abandoned, struct error *err);

/* `commands` is consumed, and may be NULL. */
struct attempt *store_begin_attempt(struct store *store, struct stage_run *run,
                                    const char *name, const string_list *nodes,
                                    json_t *commands, struct error *err);
/* The name under which a node's output goes. */
const char *store_log_name(struct arena *arena, const char *node);
/* Drop what a crash left in a run's logs beyond the output that the journal names. */
int store_trim_logs(struct store *store, const struct stage_run *run,
                    struct error *err);
/* Append to raw/NAME, and fill in where the bytes lie. */
int store_put_output(struct store *store, const struct stage_run *run, const char *name,
                     const struct buffer *bytes, struct output *output,
                     struct error *err);
/* The same for a piece of raw/stream.log, with the entry that names it. */
int store_put_piece(struct store *store, const struct attempt *attempt,
                    const struct buffer *bytes, struct output *output,
                    struct error *err);
/* `outputs` is an array of output_json(), and is consumed. */
int store_end_attempt(struct store *store, const struct attempt *attempt,
                      json_t *outputs, struct error *err);

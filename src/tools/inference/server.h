/* SPDX-License-Identifier: Apache-2.0
 * The server's own account of a run, held against the client's. llama.cpp prints six
 * digits, so from a million tokens on the comparison allows for that. */
#pragma once

#include "base/json.h"

/* What one replica's metrics said at one time. A gauge that it lacks is NAN. */
struct server_look {
    const char *when; /* before, during or after */
    int64_t t_us;
    const char *source;
    const char *error;       /* why it has no figures, or NULL */
    double running, waiting; /* requests */
    double cache;            /* the share of the KV cache in use, from 0 to 1 */
    bool has_restarted;      /* since the source's last look that had figures */
    const struct server_page *page;
    const char *started; /* what its header says of that, or NULL */
};

/* What the server must have counted, and what it may have. Warm-ups count nowhere. */
struct client_totals {
    int64_t finished; /* requests whose stream came to its finish */
    int64_t doubtful; /* attempts that the client gave up, or that broke off */
    int64_t least_tokens, most_tokens;
    int64_t uncounted; /* finished requests without a usage report */
};

/* Set `arena` and the plan's `model`, and zero the rest. */
struct server_account {
    struct arena *arena;
    const char *model;
    VEC(struct server_look) looks; /* in the order of their lines */
    struct client_totals client;
    struct {
        bool was_asked;
        int64_t seen;
        const char *error, *missing;
    } log;
};

/* Give it every line of a run. It takes `request`, `server` and `server-log`, and keeps
 * no reference to them. */
void server_account_take(struct server_account *account, const json_t *line);

/* Whether a `request` line is of one that the server must have counted. */
bool server_must_count(const json_t *request);
/* It does not ask whether the request is a warm-up. */
void client_totals_add(struct client_totals *totals, const json_t *request);

struct server_difference {
    const char *unavailable; /* why there is no count, or NULL */
    double count;            /* for inference.unreconciled */
    const char *note;        /* what each side counted; NULL if unavailable */
    bool is_short;           /* the server has counted too few, perhaps only so far */
};

/* It is unavailable too if the run has neither `server` nor `server-log` lines. */
struct server_difference server_account_reconcile(const struct server_account *account);

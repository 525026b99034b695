/* SPDX-License-Identifier: Apache-2.0 */
/* One execution of fio, whichever of its formats told of it. */
#pragma once

#include "tools/storage/peers/peer.h"

enum fio_direction { FIO_WRITE, FIO_READ, FIO_DIRECTIONS };
enum { FIO_PERCENTILES = 4 };
extern const double fio_percentiles[FIO_PERCENTILES];

struct fio_side {
    double bytes_per_s, ops_per_s, seconds;
    double latency_ms[FIO_PERCENTILES]; /* 0 where it is not given */
    enum page_cache cache, latency_cache;
    int64_t block; /* 0 if it varies or is not shown */
    unsigned line;
};

/* A job, or the jobs that `group_reporting` has merged. */
struct fio_job {
    const char *name, *rw, *engine; /* the last two may be NULL */
    const char *host;               /* of a server, if it is named */
    size_t client;                  /* counts the servers from 0 */
    int64_t group, depth, copies, error;
    double start_s; /* by its host's clock; 0 if it is not given */
    /* Which jobs it is known to have started with. */
    enum { FIO_WITH_GROUP, FIO_WITH_COPIES, FIO_WITH_NONE } company;
    bool verifies;
    struct fio_side sides[FIO_DIRECTIONS];
    unsigned line;
};

struct fio_report {
    struct arena *arena;
    const char *version;
    unsigned line; /* 0 until one has begun */
    VEC(struct fio_job) jobs;
    size_t client_count; /* 0 unless it ran through servers */
    struct complaints complaints;
    const char *doubt; /* why it is incomplete */
    /* From a common start to the end of the last node, if we timed that ourselves. */
    double window_s;
    bool is_unmeasured; /* it only made or checked the data of another step */
    bool is_warm;       /* it was meant to read from the page cache */
};

void fio_take_message(struct complaints *complaints, const struct log_line *line);
/* Add the jobs of a document. With `host`, they are those of one more client. */
void fio_json_take(struct fio_report *report, const json_t *document, const char *host);
/* Whether it is one of the reports that --status-interval prints on the way. */
bool fio_json_is_interim(const json_t *document);
/* Whether `earlier` is a report on the way to this one, as far as their times show. */
bool fio_json_replaces(const json_t *document, const json_t *earlier);
int fio_text_read(struct reading *reading, const struct stream *stream,
                  struct error *err);
bool fio_text_opens(const char *text);
int fio_terse_read(struct reading *reading, const struct stream *stream,
                   struct error *err);
bool fio_terse_opens(const char *text);

/* A run for each set of jobs that worked at the same time. */
int fio_emit(struct reading *reading, const struct stream *stream,
             const struct fio_report *report, struct error *err);

/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/train/relay.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "probes/train/events.h"
#include "probes/train/train.h"

enum { LONGEST_LINE = 1 << 20, LONGEST_NCCL_LINE = 600 };

/* The wall clock less the steady one. It changes only when the wall clock steps. */
static double skew(void)
{
    for (;;) {
        int64_t before_us = clock_steady_us(), wall_us = clock_now_us();
        if (clock_steady_us() - before_us < 1000) /* we were not put aside in between */
            return (double)(wall_us - before_us) / 1e6;
    }
}

void train_relay_open(struct train_relay *relay, struct mail *mail, int rank,
                      const json_t *order)
{
    *relay = (struct train_relay){
        .mail = mail,
        .rank = rank,
        .is_per_node = json_is_true(json_object_get(order, "per_node")),
        .new_fold = {.most = json_get_integer(order, "fold", 0),
                     .alone = json_get_integer(order, "alone", 0)},
        .began = train_now(),
        .first_skew = skew(),
        .beat = json_get_number(order, "beat", 1)};
    int64_t last = json_get_clamped(order, "ranks", 0, INT64_MAX) -
                   (relay->is_per_node ? train_ranks_per_node(order) : 1);
    /* Frameworks log from the first rank or from the last. */
    train_logs_open(
        &relay->logs, mail, rank,
        json_get_number(order, rank == 0 || rank == last ? "large_share" : "share", 0),
        json_get_number(order, "share_seconds", 1));
}

/* After a step of the wall clock, a rank's time may be of the old one or of the new. */
static double steady_time(const struct train_relay *relay, const json_t *event)
{
    double now = train_now(), t = json_get_number(event, "t", NAN),
           by_old = t - relay->first_skew, by_new = t - skew(),
           nearest = fabs(by_old - now) < fabs(by_new - now) + 0.001 ? by_old : by_new;
    return nearest >= relay->began && nearest <= now ? nearest : now;
}

/* NULL if that rank's steps are not folded. */
static struct train_fold *fold_of(struct train_relay *relay, int64_t rank)
{
    VEC_EACH(fold, &relay->folds)
        if (fold->rank == rank)
            return fold;
    if (rank == 0 || relay->folds.count == TRAIN_MOST_RANKS_ON_NODE)
        return NULL;
    relay->new_fold.rank = rank;
    VEC_PUSH(&relay->arena, &relay->folds, relay->new_fold);
    return VEC_LAST(&relay->folds);
}

static void count_step(struct train_relay *relay, json_t *step)
{
    int64_t number = json_get_integer(step, "step", 0);
    json_object_del(step, "steps"); /* would be taken for a fold */
    if (number > relay->last_step) {
        relay->last_step = number;
        relay->steps++;
    }
}

static void hear_event(struct train_relay *relay, json_t *event)
{
    const char *name = json_get_text(event, "train");
    enum train_event_kind kind = train_event_kind(name);
    int64_t rank =
        relay->is_per_node ? json_get_integer(event, "rank", relay->rank) : relay->rank;
    struct train_fold *fold = fold_of(relay, rank);
    bool is_step = text_equal(name, "step");
    json_put_number(event, "rank", (double)rank);
    json_put_number(event, "t", steady_time(relay, event));
    if (is_step)
        count_step(relay, event);
    if (fold && is_step) {
        relay->has_moved = true;
        train_fold_add(fold, json_incref(event), relay->mail);
        return;
    }
    if (fold)
        train_fold_flush(fold, relay->mail);
    if (kind == EVENT_UNKNOWN)
        train_logs_add(&relay->logs, json_incref(event));
    else
        mail_post(relay->mail, event);
}

/* What shows the transport is outside the share of the logs, so none of it is lost. */
static void hear_text(struct train_relay *relay, const char *text)
{
    const char *info = strstr(text, " NCCL INFO ");
    char start[LONGEST_NCCL_LINE];
    if (info) {
        bool is_long = info - text > LONGEST_NCCL_LINE / 2;
        snprintf(start, sizeof start, "%s", is_long ? info : text);
    }
    if (info && train_transport_is_news(&relay->transport, start)) {
        json_t *line = train_line("nccl", train_now());
        json_put_number(line, "rank", relay->rank);
        json_put_text(line, "text", start);
        mail_send(relay->mail, line);
    }
    if (!info || !relay->hides_nccl_info)
        train_logs_add_text(&relay->logs, text);
}

static void end_line(struct train_relay *relay, struct buffer *line)
{
    size_t index;
    json_t *events = train_events_parse(buffer_text(line)), *event;
    json_array_foreach(events, index, event)
        hear_event(relay, event);
    if (!events && *text_skip_space(buffer_text(line)))
        hear_text(relay, buffer_text(line));
    json_decref(events);
    buffer_cut(line, 0);
}

void train_relay_add(struct train_relay *relay, int stream, const char *data,
                     size_t length)
{
    struct buffer *line = &relay->unfinished[stream];
    relay->has_spoken = true;
    for (size_t i = 0; i < length; i++) {
        bool ends = data[i] == '\n' || data[i] == '\r';
        if (!ends && data[i])
            buffer_putc(line, data[i]);
        if (ends || line->length == LONGEST_LINE)
            end_line(relay, line);
    }
}

void train_relay_tend(struct train_relay *relay)
{
    train_logs_send(&relay->logs, false);
    if ((!relay->has_moved && !relay->has_spoken) ||
        train_now() - relay->beaten_at < relay->beat)
        return;
    mail_send(relay->mail,
              json_pack("{sb}", relay->has_moved ? "moved" : "spoke", true));
    relay->has_moved = relay->has_spoken = false;
    relay->beaten_at = train_now();
}

void train_relay_flush_steps(struct train_relay *relay)
{
    VEC_EACH(fold, &relay->folds)
        train_fold_flush(fold, relay->mail);
}

void train_relay_finish(struct train_relay *relay)
{
    for (size_t i = 0; i < COUNT_OF(relay->unfinished); i++)
        end_line(relay, &relay->unfinished[i]);
    train_relay_flush_steps(relay);
    train_logs_send(&relay->logs, true);
}

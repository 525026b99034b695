/* SPDX-License-Identifier: Apache-2.0
 * An account becomes three runs: its time, its parts, and its load as a whole. */
#include "tools/soak/records.h"

#include <math.h>
#include <string.h>

#include "analysis/soak/trends.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/secrets.h"
#include "base/stats.h"
#include "base/text.h"
#include "evidence/catalogue.h"

enum { MOST_LISTED = 100 };

static int64_t moment_us(const struct emitter *e, double at_s)
{
    return e->review->course.began_us + llround(at_s * 1e6);
}

static const char *describe_time(const struct emitter *e, double from_s, double until_s)
{
    struct time_text from = clock_format(moment_us(e, from_s)),
                     until = clock_format(moment_us(e, until_s));
    return strcmp(from.text, until.text)
               ? arena_printf(e->review->arena, "%s/%s", from.text, until.text)
               : arena_strdup(e->review->arena, from.text);
}

const struct labels *emitter_place(const struct emitter *e,
                                   const struct soak_node *node,
                                   const struct soak_part *part)
{
    struct reading *reading = e->reading;
    const struct labels *labels =
        reading_label(reading, NULL, "node", node ? node->name : NULL);
    if (!part || !part->port)
        return reading_label_integer(reading, labels, "gpu",
                                     part && part->gpu ? part->gpu->index : -1);
    const char *name = part->port->name, *slash = strchr(name, '/');
    labels = reading_label(reading, labels, "rail", part->rail);
    if (!slash)
        return reading_label(reading, labels, "nic", name);
    labels =
        reading_label(reading, labels, "device",
                      arena_strndup(e->review->arena, name, (size_t)(slash - name)));
    return reading_label_integer(reading, labels, "port", integer_after(slash, "/"));
}

static struct record record_of(const struct emitter *e, const char *metric,
                               const struct labels *labels,
                               const struct incident *about)
{
    bool has_time = about->until_s > 0;
    return (struct record){.metric = pool_intern(e->reading->pool, metric),
                           .labels = labels ? labels : labels_none(e->reading->pool),
                           .line = about->line ? about->line : e->run->line,
                           .from_us = has_time ? moment_us(e, about->from_s) : 0,
                           .until_us = has_time ? moment_us(e, about->until_s) : 0};
}

void emitter_figure(const struct emitter *e, const char *metric, double value,
                    const struct labels *place, const struct incident *about)
{
    if (about->count > 0) {
        place = reading_label(e->reading, place, "time",
                              describe_time(e, about->from_s, about->until_s));
        place = reading_label(
            e->reading, place, "note",
            about->text ? secrets_masked(e->review->arena, about->text, NULL) : NULL);
    }
    struct record record = record_of(e, metric, place, about);
    record.unit = unit_find(metric_find(metric)->unit);
    record.number = value;
    if (isfinite(value))
        reading_emit(e->reading, e->run, &record);
    else
        reading_unavailable(e->reading, e->run, metric, "its figures are out of range",
                            place, record.line);
}

struct incident incidents_sum(const incident_list *incidents)
{
    struct incident sum = {0};
    VEC_EACH(incident, incidents) {
        if (incident->planned)
            continue;
        double count = sum.count + incident->count;
        sum = sum.count > 0 && sum.from_s <= incident->from_s ? sum : *incident;
        sum.count = count;
    }
    return sum;
}

void emitter_count(const struct emitter *e, const char *metric,
                   const incident_list *incidents, const struct labels *place,
                   const char *doubt, unsigned line)
{
    struct incident sum = incidents_sum(incidents);
    if (sum.count == 0)
        sum = (struct incident){0, e->review->account->now_s, .line = line};
    if (sum.count == 0 && doubt)
        reading_unavailable(e->reading, e->run, metric, doubt, place,
                            line ? line : e->run->line);
    else
        emitter_figure(e, metric, sum.count, place, &sum);
}

static void emit_trend(const struct emitter *e, const struct trend_figure *figure)
{
    const struct soak_node *node =
        figure->node ? map_get(&e->review->account->nodes_by_name, figure->node) : NULL;
    const struct soak_part *part = NULL;
    for (size_t i = 0; node && i < node->parts.count; i++) {
        const struct soak_part *each = node->parts.items[i];
        if (figure->port ? each->port && text_equal(each->port->name, figure->port)
                         : each->gpu && each->gpu->index == figure->gpu)
            part = each;
    }
    const struct labels *labels =
        reading_label(e->reading, emitter_place(e, node, part), "part", figure->part);
    struct incident about = {figure->from_s, figure->until_s, figure->until_s > 0,
                             part   ? part->line
                             : node ? node->host->line
                                    : e->review->account->rate_line};
    if (!figure->reason && !figure->text) {
        emitter_figure(e, figure->metric, figure->value, labels, &about);
        return;
    }
    struct record record = record_of(e, figure->metric, labels, &about);
    record.kind = figure->reason ? VALUE_UNAVAILABLE : VALUE_TEXT;
    record.text =
        pool_intern(e->reading->pool, figure->reason ? figure->reason : figure->text);
    reading_emit(e->reading, e->run, &record);
}

static void add_finding(const struct emitter *e, const struct finding *finding)
{
    struct pool *pool = e->reading->pool;
    VEC_EACH(known, &e->run->findings)
        if (text_equal(known->text, finding->text) &&
            text_equal(known->part, finding->part))
            return;
    reading_finding(e->reading, e->run, finding->severity, finding->line,
                    finding->next ? pool_intern(pool, finding->next) : NULL, "%s",
                    finding->text);
    VEC_LAST(&e->run->findings)->part =
        finding->part ? pool_intern(pool, finding->part) : NULL;
}

static void list_planned(const struct emitter *e, const struct course_event *event)
{
    struct arena *arena = e->review->arena;
    const char *part = event->port       ? arena_printf(arena, " on %s", event->port)
                       : event->gpu >= 0 ? arena_printf(arena, " on GPU %d", event->gpu)
                                         : "";
    add_finding(
        e, &(struct finding){
               SEVERITY_P3, event->node,
               arena_printf(arena, "planned, and left out of %s: %s%s (%s)",
                            event->metric, secrets_masked(arena, event->text, NULL),
                            part, describe_time(e, event->from_s, event->until_s)),
               .line = e->run->line});
}

static void add_findings(const struct emitter *e)
{
    const struct review *review = e->review;
    size_t listed = 0;
    VEC_EACH(finding, &review->account->findings)
        add_finding(e, finding);
    for (size_t i = 0; i < review->outcomes.count; i++) {
        const struct leg_outcome *outcome = &review->outcomes.items[i];
        VEC_EACH(finding, &outcome->findings)
            add_finding(e, finding);
        if (outcome->unfit && (review->account->legs.items[i]->passes ||
                               text_equal(outcome->ending, "unfit")))
            add_finding(e, &(struct finding){
                               SEVERITY_P2, NULL,
                               arena_printf(review->arena,
                                            "leg %zu of the soak does not count: %s",
                                            i + 1, outcome->unfit),
                               .line = outcome->unfit_line});
    }
    VEC_EACH(event, &review->course.events)
        if (event->is_planned && listed++ < MOST_LISTED)
            list_planned(e, event);
}

static void begin_run(struct emitter *e, const char *const *yields)
{
    const struct soak_account *account = e->review->account;
    e->run = reading_new_run(e->reading, account->line);
    e->run->yields = yields;
    reading_fact(e->reading, e->run, "load", account->course.load);
    reading_fact(e->reading, e->run, "soak", account->soak);
    /* A longer log of the same soak is no copy of a shorter one. */
    e->run->content =
        hash_text(hash_text(account->digest, account->soak), account->course.load);
}

static size_t fewest_ports(const struct soak_course *course)
{
    size_t fewest = course->nodes.items->ports.count;
    VEC_EACH(node, &course->nodes)
        fewest = node->ports.count < fewest ? node->ports.count : fewest;
    return fewest;
}

/* The training job of each leg, unless it is that of the leg before; or NULL. */
static json_t *jobs_json(const struct review *review)
{
    json_t *jobs = NULL, *last = NULL;
    VEC_EACH(outcome, &review->outcomes) {
        json_t *job = json_object();
        VEC_EACH(setting, &outcome->plan)
            json_put_text(job, setting->key, setting->value);
        if (outcome->plan.count && !json_equal(job, last)) {
            jobs = jobs ? jobs : json_array();
            json_array_append(jobs, last = job);
        }
        json_decref(job);
    }
    return jobs;
}

/* For the judge, who holds them against the contract. */
static void emit_terms(const struct emitter *e)
{
    const struct soak_account *account = e->review->account;
    const struct soak_terms *terms = &account->terms;
    json_t *planned = json_array();
    VEC_EACH(fault, &account->planned)
        json_array_append_new(
            planned,
            json_pack("{so so? so?}", "nodes",
                      json_text(hostlist_compress(e->review->arena, &fault->nodes)),
                      "from", json_real(fault->from_s - account->soak_began_s), "until",
                      json_real(fault->until_s - account->soak_began_s)));
    json_t *json = json_pack(
        "{sI sf sf sf sf sI sI ss* sI so so*}", "nodes",
        (json_int_t)account->nodes.count, "interval", terms->interval_s,
        "port_interval", terms->port_interval_s, "warmup", terms->warmup_s, "wait",
        terms->wait_s, "gpus", (json_int_t)terms->gpus, "ports",
        (json_int_t)fewest_ports(&e->review->course), "op",
        account->op ? account->op->name : NULL, "size", (json_int_t)account->size,
        "planned", planned, "jobs", jobs_json(e->review));
    struct buffer text = {0};
    json_add_line(&text, json);
    json_decref(json);
    reading_text(e->reading, e->run, "soak.terms",
                 text_trim(buffer_finish(&text, e->review->arena)), NULL, e->run->line);
}

/* A soak that could go on has not yet missed its duration. */
static int emit_time(struct emitter *e, struct error *err)
{
    static const char *const yields[] = {"soak.duration", NULL};
    const struct review *review = e->review;
    const struct leg_outcome *last = VEC_LAST(&review->outcomes);
    double least_s = INFINITY;
    begin_run(e, yields);
    VEC_EACH(own, &review->nodes)
        least_s = fmin(least_s, own->watched_s);
    bool is_short = !at_least(least_s, review->account->duration_s);
    if (is_short && text_equal(last->ending, "unfit"))
        reading_mark(e->reading, e->run, RUN_INCOMPLETE, last->unfit_line, "%s",
                     last->unfit);
    else if (is_short && (text_equal(last->ending, "cut") ||
                          text_equal(last->ending, "interrupted")))
        reading_mark(e->reading, e->run, RUN_INCOMPLETE,
                     account_leg(review->account)->line,
                     "the soak is not over: %.0f of its %.0f s have been watched",
                     floor(least_s), review->account->duration_s);
    if (reading_open(e->reading, e->run, err) < 0)
        return -1;
    VEC_EACH(own, &review->nodes)
        reading_number(e->reading, e->run, "soak.duration", own->watched_s, "s",
                       emitter_place(e, own->node, NULL),
                       own->node->line ? own->node->line : e->run->line);
    emit_terms(e);
    reading_close(e->reading, e->run);
    return 0;
}

static int emit_parts(struct emitter *e, const trend_list *trends, struct error *err)
{
    const struct review *review = e->review;
    unsigned line = account_leg(review->account)->line;
    begin_run(e, e->reading->tool->yields);
    add_findings(e);
    if (reading_open(e->reading, e->run, err) < 0)
        return -1;
    reading_number(e->reading, e->run, "soak.legs", (double)review->outcomes.count,
                   NULL, NULL, line);
    reading_text(e->reading, e->run, "soak.ending", VEC_LAST(&review->outcomes)->ending,
                 NULL, line);
    emit_setbacks(e);
    VEC_EACH(own, &review->nodes)
        emit_node(e, own);
    VEC_EACH(figure, trends)
        if (figure->node || figure->text)
            emit_trend(e, figure);
    reading_close(e->reading, e->run);
    return 0;
}

static int emit_load(struct emitter *e, const trend_list *trends, struct error *err)
{
    begin_run(e, e->reading->tool->yields);
    load_add_facts(e);
    if (reading_open(e->reading, e->run, err) < 0)
        return -1;
    emit_rates(e);
    VEC_EACH(figure, trends)
        if (!figure->node && !figure->text)
            emit_trend(e, figure);
    reading_close(e->reading, e->run);
    return 0;
}

int review_emit(struct review *review, struct reading *reading, struct error *err)
{
    struct emitter e = {review, reading};
    trend_list trends = soak_trends(review->arena, &review->course);
    return emit_time(&e, err) < 0 || emit_parts(&e, &trends, err) < 0
               ? -1
               : emit_load(&e, &trends, err);
}

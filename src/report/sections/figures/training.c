/* SPDX-License-Identifier: Apache-2.0
 * The section on training: which job shows each figure, and how a figure is written. */
#include "report/sections/figures/training.h"

#include <math.h>
#include <string.h>

#include "base/stats.h"
#include "report/sections/figures/common.h"

enum { MOST_LINKS = 150 };

/* A failure has the labels of its record among its own. */
static uint64_t key_of(const struct training_job *job, const char *metric,
                       const struct labels *labels)
{
    static const char *const telling[] = {"rank", "attempt", "part",   "loader",
                                          "step", "cause",   "against"};
    uint64_t key = hash_text((uintptr_t)job, metric);
    for (size_t i = 0; labels && i < COUNT_OF(telling); i++) {
        const char *value = labels_get(labels, telling[i]);
        key = hash_text(key, value ? value : labels_get(job->facts, telling[i]));
    }
    return key;
}

static void note_miss(struct exhibit *e, const struct observation *failure,
                      const struct labels *labels)
{
    uint64_t key = key_of(failure->job, failure->metric, labels);
    struct map_entry *entry = map_entry(e->d->arena, &e->misses, &key, sizeof key);
    if (!entry->value || !failure->waiver)
        entry->value = (void *)failure;
}

static struct exhibit exhibit_open(struct draft *d)
{
    struct exhibit e = {d, training_jobs(d->model->judgement->judge, d->arena),
                        .links = MOST_LINKS};
    VEC_EACH(result, &d->verdict->gates) {
        VEC_EACH(failure, &(*result)->failures) {
            if (!failure->job || !failure->metric ||
                failure->job->run->status != RUN_OK)
                continue;
            note_miss(&e, failure, failure->labels);
            note_miss(&e, failure, NULL);
        }
    }
    return e;
}

bool exhibit_is_whole(const struct training_job *job)
{
    return !job->run->is_reference && job->run->status == RUN_OK;
}

static enum mark mark_at(const struct exhibit *e, uint64_t key)
{
    const struct observation *failure = map_find(&e->misses, &key, sizeof key);
    return !failure ? MARK_NONE : failure->waiver ? MARK_WAIVED : MARK_FAIL;
}

enum mark exhibit_mark(const struct exhibit *e, const struct training_job *job,
                       const struct record *record)
{
    return record->kind == VALUE_UNAVAILABLE
               ? MARK_UNTESTED
               : mark_at(e, key_of(job, record->metric, record->labels));
}

static int64_t prominence(const struct exhibit *e, const struct training_job *job,
                          const char *const *related)
{
    const char *tier = labels_get(job->facts, "tier");
    bool has_missed = false;
    for (; related && *related; related++)
        has_missed |= mark_at(e, key_of(job, *related, NULL)) != MARK_NONE;
    int64_t rank = 8 * (job->run->status == RUN_OK) + 4 * has_missed +
                   (tier ? text_index(tier, train_tier_names) + 1 : 0);
    return rank << 32 | (job->ranks ? job->ranks : job->nodes);
}

const struct training_job *exhibit_choose(const struct exhibit *e, const char *metric,
                                          const char *const *related)
{
    const struct training_job *best = NULL;
    VEC_EACH(job, &e->jobs)
        if (!(*job)->run->is_reference && training_record(*job, metric, NULL, NULL) &&
            (!best || prominence(e, *job, related) >= prominence(e, best, related)))
            best = *job;
    return best;
}

training_list exhibit_incumbents(const struct exhibit *e,
                                 const struct training_job *job, const char *metric)
{
    training_list found = {0};
    VEC_EACH(entry, &e->jobs) {
        struct training_job *other = *entry;
        if (other->run->is_reference && !training_mismatch(job, other) &&
            training_is_plain(other) == training_is_plain(job) &&
            other->nodes == job->nodes && other->ranks == job->ranks &&
            labels_get(other->facts, "accelerator") ==
                labels_get(job->facts, "accelerator") &&
            !isnan(training_number(other, metric)))
            VEC_PUSH(e->d->arena, &found, other);
    }
    return found;
}

const char *exhibit_name(const struct exhibit *e, const struct training_job *job)
{
    struct draft *d = e->d;
    const char *party = labels_get(job->facts, "party"),
               *kind = labels_get(job->facts, training_is_plain(job) ? "tier" : "job");
    return SAY(d, "%s%s%sjob%s%s%s", party ? SAY(d, "%s's ", party) : "",
               kind ? kind : "", kind ? " " : "",
               job->nodes || job->ranks ? " on " : "",
               job->nodes   ? draft_count(d, (size_t)job->nodes, "node")
               : job->ranks ? draft_count(d, (size_t)job->ranks, "rank")
                            : "",
               job->run->status == RUN_OK ? "" : ", which did not end well");
}

const char *exhibit_seconds(const struct exhibit *e, double seconds)
{
    return fabs(seconds) >= 7200
               ? SAY(e->d, "%s h", number_format(seconds / 3600, 4).text)
               : SAY(e->d, "%s s", number_format(round(seconds * 1e3) / 1e3, 4).text);
}

static const char *in_thousands(struct draft *d, double number)
{
    struct buffer text = {0};
    const char *digits = SAY(d, "%.0f", number);
    for (size_t left = strlen(digits); left; left--) {
        buffer_putc(&text, *digits++);
        if (left > 1 && left % 3 == 1)
            buffer_putc(&text, ',');
    }
    return buffer_finish(&text, d->arena);
}

const char *exhibit_figure(const struct exhibit *e, const struct record *record,
                           double number)
{
    const char *unit = record->unit->name;
    if (text_equal(unit, "s"))
        return exhibit_seconds(e, number);
    if (text_equal(unit, "B"))
        return SAY(e->d, "%s GB", number_format(number / 1e9, 4).text);
    if (text_equal(unit, "%") || text_equal(unit, "ratio"))
        return SAY(e->d, *unit == '%' ? "%.1f%%" : "%.2f", number);
    return number >= 1000 ? SAY(e->d, "%s %s", in_thousands(e->d, number), unit)
                          : quantity_format(e->d->arena, number, record->unit, 4);
}

struct cell exhibit_cell(struct exhibit *e, const struct training_job *job,
                         const struct record *record)
{
    if (!record)
        return (struct cell){0};
    struct cell cell = {record->text, exhibit_mark(e, job, record),
                        .origins = 1U << job->run->origin};
    if (record->kind == VALUE_NUMBER)
        cell.text = exhibit_figure(e, record, record->number);
    if (record->kind == VALUE_UNAVAILABLE)
        cell = (struct cell){"not known", MARK_UNTESTED, .detail = record->text};
    if (cell.mark)
        cell.link =
            figures_link(e->d->model, &e->links, job->run->file, record->line, NULL);
    return cell;
}

struct cell exhibit_metric(struct exhibit *e, const struct training_job *job,
                           const char *metric)
{
    return exhibit_cell(e, job, training_record(job, metric, NULL, NULL));
}

void exhibit_row(struct exhibit *e, const struct training_job *job, const char *title,
                 const char *caption, const struct label *figures, size_t count)
{
    string_list columns = {0};
    VEC(struct cell) cells = {0};
    VEC_PUSH(e->d->arena, &columns, "From");
    VEC_PUSH(e->d->arena, &cells, (struct cell){exhibit_name(e, job)});
    for (size_t i = 0; i < count; i++) {
        struct cell cell = exhibit_metric(e, job, figures[i].key);
        if (!cell.text)
            continue;
        VEC_PUSH(e->d->arena, &columns, figures[i].value);
        VEC_PUSH(e->d->arena, &cells, cell);
    }
    struct block *table =
        draft_table(e->d, title, caption, text_join(e->d->arena, &columns, "|"));
    table->origins = 1U << job->run->origin;
    draft_row(e->d, table, NULL, cells.items);
}

struct cell exhibit_median(struct exhibit *e, const training_list *jobs,
                           const char *metric, double *median)
{
    VEC(double) figures = {0};
    struct cell cell = {0};
    const struct record *sample = NULL;
    VEC_EACH(job, jobs) {
        double largest = NAN;
        EACH_FIGURE(record, *job, metric) {
            if (!cell.text || exhibit_mark(e, *job, record) > cell.mark)
                cell = exhibit_cell(e, *job, record);
            largest = record->unit ? fmax(largest, record->number) : largest;
            sample = record->unit ? record : sample;
        }
        if (!isnan(largest))
            VEC_PUSH(e->d->arena, &figures, largest);
    }
    *median = figures.count ? stats_median(figures.items, figures.count) : NAN;
    if (sample)
        cell.text = exhibit_figure(e, sample, *median);
    if (figures.count > 1 && !cell.detail)
        cell.detail = SAY(e->d, "median of %zu", figures.count);
    return cell;
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section);
    struct exhibit e = exhibit_open(&draft);
    bool is_simulated = false;
    VEC_EACH(job, &e.jobs)
        is_simulated |= (*job)->run->origin == ORIGIN_SIMULATED;
    if (is_simulated)
        draft_text(
            &draft, NULL,
            "These jobs were simulated. A time that meets its limit is a pass in "
            "simulation only: a release needs the same jobs, with the kill and "
            "the restart, on the installed system.");
    training_add_comparison(&e);
    training_add_differences(&e);
    training_add_charts(&e);
    training_add_sweeps(&e);
    training_add_loader(&e);
    training_add_ranks(&e);
    training_add_restores(&e);
    training_add_policy(&e);
    training_add_ledger(&e);
    VEC_EACH(block, &section->blocks)
        figures_say_origin_once(*block);
}

const struct section_maker section_training = {"training", "Training", make};

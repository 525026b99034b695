/* SPDX-License-Identifier: Apache-2.0 */
/* Decides which samples and runs a gate may rely on. */

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "judge/inference_runs.h"
#include "judge/tally.h"

/* How many samples of one place, each way, are searched for a value. */
enum { NEIGHBOURS = 64 };

static int compare_samples(const void *first, const void *second)
{
    const struct sample *a = first, *b = second;
    uint32_t place_a = a->view->place->labels->id, place_b = b->view->place->labels->id;
    if (place_a != place_b)
        return place_a < place_b ? -1 : 1;
    if (a->run->execution != b->run->execution)
        return a->run->execution->index < b->run->execution->index ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void sort_group(struct group *group)
{
    for (size_t i = 1; i < group->samples.count; i++) {
        if (compare_samples(&group->samples.items[i - 1], &group->samples.items[i]) >
            0) {
            qsort(group->samples.items, group->samples.count, sizeof(struct sample),
                  compare_samples);
            return;
        }
    }
}

/* Keep the largest or smallest size of each run, at each place. */
static void keep_extreme_sizes(struct judge *judge, struct tally *tally,
                               bool references, const struct term *term)
{
    struct arena scratch = {0};
    struct map extremes = {0};
    for (int pass = 0; pass < 2; pass++) {
        VEC_EACH(entry, references ? &tally->references : &tally->groups) {
            struct group *group = *entry;
            int64_t size = labels_integer(group->conditions, "size", -1);
            if (size < 0)
                continue;
            const struct labels *others =
                labels_with(judge->pool, group->conditions, "size", NULL);
            int64_t rank = term->kind == TERM_LARGEST ? size : size ? -size : INT64_MIN;
            VEC_EACH(sample, &group->samples) {
                uint64_t key[] = {(uintptr_t)group->metric, sample->run->index,
                                  (uint64_t)others->id << 32 |
                                      sample->view->place->labels->id};
                struct map_entry *best =
                    map_entry(&scratch, &extremes, key, sizeof key);
                if (!best->value || rank > *(int64_t *)best->value)
                    best->value = arena_copy(&scratch, &rank, sizeof rank);
                if (pass == 1 && rank < *(int64_t *)best->value)
                    sample->use = USE_DROPPED;
            }
        }
    }
    arena_release(&scratch);
}

/* Of runs with the same content, the first that this gate draws on counts. */
static void drop_copies(struct judge *judge, struct tally *tally)
{
    struct map firsts = {0};
    for (int pass = 0; pass < 2; pass++) {
        VEC_EACH(group, &tally->groups) {
            VEC_EACH(sample, &(*group)->samples) {
                if (sample->use == USE_DROPPED || sample->run->run->status != RUN_OK)
                    continue;
                /* A copy that shows more of what the gate asks is other evidence. */
                const char *transport =
                    tally->gate->transport ? sample->run->transport : NULL;
                uint64_t key[] = {sample->run->run->content, sample->use,
                                  hash_text(0, transport)};
                struct map_entry *first =
                    map_entry(judge->arena, &firsts, key, sizeof key);
                const struct run_state *kept = first->value;
                if (!kept || sample->run->index < kept->index)
                    first->value = sample->run;
                if (pass == 1 && kept != sample->run) {
                    sample->use = USE_DROPPED;
                    sample->run->copy = true;
                }
            }
        }
    }
}

static void check_validation(struct judge *judge, struct tally *tally,
                             const struct sample *sample)
{
    const char *validated = labels_get(sample->view->all, "validated");
    if (text_equal(validated, "false"))
        outcome_hold_at(judge, tally, sample,
                        "the data of the gated column was not validated, so it may "
                        "have been wrong");
    else if (!validated && contract_claims_production(judge->contract))
        outcome_hold_at(judge, tally, sample,
                        "the table does not say that the data was validated: add the "
                        "column `validated`");
    else if (!validated)
        outcome_remark(judge, tally,
                       "the table does not say whether the data was validated");
}

/* A storage benchmark may have measured the client's memory. That passes only a gate
 * which asks for it. A site's table that names no tool is taken at its word. */
static void check_page_cache(struct judge *judge, struct tally *tally,
                             const struct group *group, const struct sample *sample)
{
    const struct run *run = sample->run->run;
    const struct labels *labels = sample->view->all;
    const char *cache = labels_get(labels, "page_cache");
    bool is_meant = text_equal(labels_get(labels, "cache"), "warm") &&
                    (gate_term(tally->gate, "cache") || run->origin == ORIGIN_MEASURED);
    if (is_meant || gate_term(tally->gate, "page_cache") ||
        !labels_get(labels, "tool") || !group->info ||
        group->info->class != CLASS_PERFORMANCE ||
        text_starts(group->metric, "storage.io500_"))
        return;
    if (text_equal(cache, "included"))
        outcome_hold_at(
            judge, tally, sample,
            "this may be the page cache's figure and not the storage's: the "
            "data was not synced, or was looked for where it may be cached. "
            "Measure again, or choose with `where: {page_cache: ...}`");
    else if (cache ? !strcmp(cache, "unknown") : text_equal(run->hidden, "page_cache"))
        outcome_hold_at(
            judge, tally, sample,
            "the result does not show that it avoided the page cache; if you "
            "know that it did, add --set page_cache=excluded");
}

static int stated_origin(const struct sample *sample)
{
    const char *stated = labels_get(sample->view->all, "origin");
    return stated ? text_index(stated, origin_names) : -1;
}

const char *screen_row_error(const struct labels *labels)
{
    static const char *const failing[] = {"failed", "fail", "error", NULL};
    const char *status = labels_get(labels, "status");
    if (labels_integer(labels, "out_of_bounds", 0) > 0)
        return "the table reports wrong data";
    return status && text_index(status, failing) >= 0
               ? "the table reports that its run failed"
               : NULL;
}

const char *screen_row_doubt(struct judge *judge, const struct group *group,
                             const struct sample *sample)
{
    static const char *const healthy[] = {"ok",   "pass",     "passed",    "success",
                                          "done", "complete", "completed", NULL};
    const struct metric_info *info = group->info;
    const char *status = labels_get(sample->view->all, "status");
    const char *doubt = labels_get(sample->view->all, "doubt");
    int origin = stated_origin(sample);
    if (doubt && text_starts(group->metric, "inference."))
        return doubt;
    if (status && text_index(status, healthy) < 0)
        return arena_printf(judge->arena,
                            "the table gives the status '%s' for this result", status);
    if (origin == ORIGIN_CALCULATED ||
        (origin == ORIGIN_SIMULATED && !judge->verdict.simulated))
        return arena_printf(judge->arena,
                            "a %s figure is no measurement of this cluster",
                            origin_names[origin]);
    if (origin == ORIGIN_ATTESTED && info && info->class == CLASS_CORRECTNESS)
        return "correctness is measured, never attested";
    if (sample->kind == VALUE_NUMBER && sample->number == 0 && info &&
        info->better == BETTER_LOWER && info->class != CLASS_COVERAGE &&
        text_equal(group->unit->dimension, "time"))
        return "a time of zero means that nothing was timed";
    return NULL;
}

static void fail_row(struct judge *judge, struct tally *tally,
                     const struct group *group, struct sample *sample)
{
    struct observation failure = observe(judge, group, sample);
    failure.value = (struct figure){.text = "failed"};
    failure.limit = (struct figure){.text = "no error"};
    failure.unit = NULL;
    failure.cause = screen_row_error(sample->view->all);
    outcome_fail(judge, tally, failure, REJECTS);
    sample->use = USE_DROPPED;
}

/* `ranks: all` leaves room for the spares, but only those in use may be absent. */
static bool falls_short_of_all(const struct judge *judge, const struct gate *gate,
                               const struct view *view)
{
    const struct term *term = gate_term(gate, "ranks");
    const struct cluster *cluster = &judge->contract->cluster;
    if (!term || !term->all_ranks)
        return false;
    int64_t needed =
        cluster_gpus(cluster) - (int64_t)judge->spared.count * cluster->gpus_per_node;
    return labels_integer(view->all, "ranks", needed) < needed ||
           labels_integer(view->all, "gpus", needed) < needed;
}

static void note_strangers(struct judge *judge, const struct place *place)
{
    VEC_EACH(name, &place->hosts)
        if (!cluster_find(&judge->contract->cluster, *name) &&
            map_mark(judge->arena, &judge->known_strangers, *name, strlen(*name)))
            VEC_PUSH(judge->arena, &judge->strangers, *name);
}

static void screen_run(struct judge *judge, struct tally *tally,
                       struct run_state *state)
{
    const struct run *run = state->run;
    if (!outcome_is_new(judge, tally, TOPIC_RUN, state->index, 0, 0))
        return;
    const struct view *view = view_of(judge, run->facts, labels_none(judge->pool));
    state->used = tally->touched = true;
    if (history_change_since(judge, run->sequence, &view->place->hosts,
                             tally->gate->stages))
        return;
    if (run->status == RUN_INCOMPLETE) {
        if (run->origin != ORIGIN_IMPORTED)
            outcome_needs_repair(judge, tally, &view->place->hosts);
        outcome_hold(judge, tally, &view->place->hosts, run->file, run->reason_line,
                     "a run is incomplete: %s", run->reason);
        return;
    }
    outcome_fail(
        judge, tally,
        (struct observation){
            .metric = tally->gate->metric,
            .labels = view->all,
            .where = labels_merge(judge->pool, view->conditions, view->place->labels),
            .asserted = run->asserted,
            .value = {.text = "failed"},
            .limit = {.text = "no error"},
            .cause = run->reason,
            .origin = run->origin,
            .file = run->file,
            .line = run->reason_line,
            .job = state->job},
        REJECTS);
}

static void screen_value(struct judge *judge, struct tally *tally,
                         const struct group *group, struct sample *sample)
{
    const char *doubt = screen_row_doubt(judge, group, sample);
    doubt = doubt ? doubt : inference_loop_doubt(tally->gate, group, sample);
    if (doubt) {
        outcome_hold_at(judge, tally, sample, "%s", doubt);
        sample->use = USE_SHOWN;
        return;
    }
    if (text_starts(group->metric, "collective."))
        check_validation(judge, tally, sample);
    if (text_starts(group->metric, "storage."))
        check_page_cache(judge, tally, group, sample);
    transport_check(judge, tally, group, sample);
    if (sample->view->place->foreign)
        note_strangers(judge, sample->view->place);
    if (sample->use != USE_COUNTS)
        return;
    tally->result->origins |= 1U << origin_of(sample);
    if (text_equal(labels_get(group->conditions, "loopback"), "true") &&
        !gate_term(tally->gate, "loopback"))
        outcome_remark(judge, tally,
                       "a result is of a loopback, which never left the NIC");
}

/* Whether a plain fact is known all the same, from no earlier: by another tool, or by a
 * look that had root. A test that gave no value stands, since a fault may be why. */
static bool is_known_otherwise(const struct group *group, const struct sample *gap)
{
    const struct sample *first = gap,
                        *end = group->samples.items + group->samples.count;
    const struct run *own = gap->run->run;
    if (!group->info || group->info->class != CLASS_COVERAGE ||
        (group->info->flags & METRIC_TAINTS))
        return false;
    while (first > group->samples.items && first[-1].view->place == gap->view->place &&
           gap - first < NEIGHBOURS)
        first--;
    for (const struct sample *other = first;
         other < end && other->view->place == gap->view->place &&
         other - gap < NEIGHBOURS;
         other++) {
        const struct run *run = other->run->run;
        bool sees_more = (group->info->flags & METRIC_PRIVILEGED) ||
                         strcmp(run->format, own->format) != 0;
        if (other->kind != VALUE_UNAVAILABLE && other->use == USE_COUNTS &&
            run->status == RUN_OK && !run->is_table && !own->is_table &&
            run->sequence >= own->sequence && sees_more)
            return true;
    }
    return false;
}

static void screen_unavailable(struct judge *judge, struct tally *tally,
                               const struct group *group, struct sample *sample)
{
    sample->use = USE_DROPPED;
    if (sample->has_odd_unit) { /* it may be a miss, so it is no mere gap */
        outcome_hold_at(judge, tally, sample, "%s is unavailable: %s", group->metric,
                        sample->text);
        return;
    }
    if (is_known_otherwise(group, sample))
        return;
    if (gate_is_drift(tally->gate)) /* it holds only what the other nodes do show */
        return;
    if ((!group->info || group->info->class != CLASS_CORRECTNESS) &&
        outcome_attested(judge, tally, &sample->view->place->hosts))
        return;
    if (tally->gate->enough) {
        quorum_doubt(judge, tally, group, sample);
        return;
    }
    outcome_hold_at(judge, tally, sample, "%s is unavailable: %s", group->metric,
                    sample->text);
    tally->gap_count++;
    if (sample->run->run->origin != ORIGIN_IMPORTED &&
        !(group->info && (group->info->flags & METRIC_PRIVILEGED)))
        outcome_needs_repair(judge, tally, &sample->view->place->hosts);
}

static void screen_sample(struct judge *judge, struct tally *tally, struct group *group,
                          struct sample *sample)
{
    const struct gate *gate = tally->gate;
    const struct run *run = sample->run->run;
    const struct place *place = sample->view->place;
    bool wrong_data = gate->purpose == GATE_WRONG_DATA;
    if (!wrong_data && sample->use != USE_DROPPED &&
        (history_is_spared(judge, &place->hosts) ||
         experiment_sets_aside(judge, tally, group, sample)))
        sample->use = USE_DROPPED;
    if (sample->use == USE_DROPPED)
        return;
    tally->touched = true;
    sample->run->used |= !wrong_data || sample->number > 0;
    if (history_change_since(judge, run->sequence, &place->hosts, gate->stages)) {
        sample->use = run->status == RUN_OK || wrong_data ? USE_STALE : USE_DROPPED;
    } else if (wrong_data) {
        sample->use = sample->kind == VALUE_NUMBER ? USE_COUNTS : USE_DROPPED;
    } else if (run->status != RUN_OK && gate_is_drift(gate)) {
        sample->use = USE_DROPPED; /* a failed test is no difference in configuration */
    } else if (run->status != RUN_OK && sample->kind != VALUE_UNAVAILABLE) {
        /* Its rows may fit the gate although a label supplied for the file does not. */
        screen_run(judge, tally, sample->run);
        sample->use = USE_SHOWN;
    } else if (run->is_table && screen_row_error(sample->view->all)) {
        fail_row(judge, tally, group, sample);
    } else if (sample->kind == VALUE_UNAVAILABLE) {
        screen_unavailable(judge, tally, group, sample);
    } else if (falls_short_of_all(judge, gate, sample->view)) {
        outcome_remark(judge, tally,
                       "a run that left out some of the GPUs does not count");
        sample->use = USE_DROPPED;
    } else {
        screen_value(judge, tally, group, sample);
    }
    group->counted += sample->use == USE_COUNTS && !place->foreign;
}

bool screen_draws_on(struct judge *judge, const struct tally *tally,
                     const struct run_state *state)
{
    const struct run *run = state->run;
    const struct term *term;
    if (run->status == RUN_OK || run->is_reference || state->is_set_aside ||
        tally->gate->purpose == GATE_WRONG_DATA ||
        !run_yields(run, tally->gate->metric) ||
        experiment_is_apart(judge, tally->gate, run))
        return false;
    const struct view *view = view_of(judge, run->facts, labels_none(judge->pool));
    return match_where(tally->gate, run, view, &term) != MATCH_NO &&
           !history_is_spared(judge, &view->place->hosts);
}

/* A run that checked nothing has no count of wrong elements, which is not a zero. */
static void check_uncounted(struct judge *judge, struct tally *tally,
                            struct run_state *state)
{
    const struct run *run = state->run;
    const struct term *term;
    if (run->status != RUN_OK || run->is_reference ||
        !text_equal(labels_get(run->facts, "validated"), "false"))
        return;
    const struct view *view = view_of(judge, run->facts, labels_none(judge->pool));
    const string_list *hosts = &view->place->hosts;
    if (match_where(tally->gate, run, view, &term) == MATCH_NO ||
        history_is_spared(judge, hosts) ||
        history_change_since(judge, run->sequence, hosts, tally->gate->stages))
        return;
    state->used = tally->touched = true;
    outcome_hold(judge, tally, hosts, run->file, run->line,
                 "a run's data was not validated, so it may have been wrong");
}

static bool went_over_sockets(const struct tally *tally)
{
    VEC_EACH(group, &tally->groups)
        VEC_EACH(sample, &(*group)->samples)
            if (sample->use == USE_COUNTS && text_equal(transport_of(sample), "socket"))
                return true;
    return false;
}

/* A reference that failed, or fell back to sockets, would set too low a limit. */
static void screen_references(struct judge *judge, struct tally *tally)
{
    const char *agreed = tally->gate->transport;
    bool sockets = tally->references.count && went_over_sockets(tally);
    VEC_EACH(group, &tally->references) {
        sort_group(*group);
        VEC_EACH(sample, &(*group)->samples) {
            const char *transport = transport_of(sample);
            bool wrong_path = agreed ? transport && strcmp(transport, agreed) != 0
                                     : !sockets && text_equal(transport, "socket");
            if (sample->run->run->status != RUN_OK || wrong_path ||
                experiment_is_apart(judge, tally->gate, sample->run->run) ||
                experiment_override(judge, tally->gate, sample->run) ||
                screen_row_error(sample->view->all) ||
                screen_row_doubt(judge, *group, sample))
                sample->use = USE_DROPPED;
            (*group)->counted +=
                sample->use == USE_COUNTS && sample->kind == VALUE_NUMBER;
            sample->run->used |= sample->use == USE_COUNTS;
        }
    }
}

/* Few runs matter to a gate apart from their samples, and there are many gates. */
static void sift_runs(struct judge *judge)
{
    for (; judge->sifted < judge->runs.count; judge->sifted++) {
        struct run_state *state = judge->runs.items[judge->sifted];
        if (state->run->status != RUN_OK ||
            text_equal(labels_get(state->run->facts, "validated"), "false"))
            VEC_PUSH(judge->arena, &judge->doubtful, state);
    }
}

void screen_gate(struct judge *judge, struct tally *tally)
{
    const struct term *size = gate_term(tally->gate, "size");
    if (size && (size->kind == TERM_LARGEST || size->kind == TERM_SMALLEST)) {
        keep_extreme_sizes(judge, tally, false, size);
        keep_extreme_sizes(judge, tally, true, size);
    }
    if (judge->runs.count > 1)
        drop_copies(judge, tally);
    bool counts_wrong = tally->gate->purpose == GATE_JUDGES &&
                        strcmp(tally->gate->metric, "collective.wrong") == 0;
    sift_runs(judge);
    VEC_EACH(state, &judge->doubtful) {
        if (screen_draws_on(judge, tally, *state))
            screen_run(judge, tally, *state);
        else if (counts_wrong)
            check_uncounted(judge, tally, *state);
    }
    VEC_EACH(group, &tally->groups) {
        sort_group(*group);
        VEC_EACH(sample, &(*group)->samples)
            screen_sample(judge, tally, *group, sample);
    }
    screen_references(judge, tally);
}

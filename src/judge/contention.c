/* SPDX-License-Identifier: Apache-2.0
 * Pairs each collective that ran beside a load with its twins, and feeds the judge what
 * follows. */
#include "judge/contention_parts.h"

/* The calls were counted from a trial, so the time is only about the section's. */
#define SHORTEST_SHARE 0.5

#define SAY(...) arena_printf(judge->arena, __VA_ARGS__)

const struct contention *contention_of(const struct judge *judge)
{
    return judge->contention;
}

static const struct change *staled_by(const struct judge *judge,
                                      const struct occasion *occasion)
{
    return history_change_since(judge, occasion->attempt->sequence,
                                &occasion->attempt->nodes, STAGE_BIT(STAGE_CONTENTION));
}

static const char *fact(const struct occasion *occasion, const char *key)
{
    return occasion->facts ? labels_get(occasion->facts, key) : NULL;
}

/* The nearest twin in that direction. A trial begins another round of the stage. */
static const struct occasion *find_twin(const struct contention *contention, size_t at,
                                        enum contention_job job)
{
    struct occasion *const *all = contention->occasions.items;
    size_t step = job == CONTENTION_AFTER ? 1 : (size_t)-1;
    for (size_t i = at + step;
         i < contention->occasions.count && all[i]->job != CONTENTION_TRIAL;
         i += step) {
        if (job == CONTENTION_ALONE && all[i]->job == job &&
            all[i]->load == all[at]->load)
            return all[i];
        /* A twin that broke may not even name its collective. */
        if (job != CONTENTION_ALONE &&
            (all[i]->job == CONTENTION_BEFORE || all[i]->job == CONTENTION_AFTER))
            return all[i]->job == job ? all[i] : NULL;
    }
    return NULL;
}

static bool has_hung(const struct occasion *occasion)
{
    VEC_EACH(output, &occasion->attempt->outputs)
        if (output->ending == ENDING_DEADLINE && !text_equal(output->tool, "traffic") &&
            !text_equal(output->tool, "storage") &&
            !text_equal(output->tool, "shakedown-burn"))
            return true;
    return false;
}

static const char *collective_gap(struct judge *judge, const struct occasion *occasion)
{
    if (!(occasion->busbw > 0))
        return "gave no bandwidth";
    const char *override =
                   experiment_override(judge, &(struct gate){0}, occasion->first),
               *transport = occasion->first->transport;
    if (override)
        return SAY("ran with %s, which site.env does not declare", override);
    if (!text_equal(fact(occasion, "validated"), "true"))
        return "did not check its data";
    if (!transport)
        return "does not show its transport";
    return text_equal(transport, "socket") &&
                   cluster_needs_rdma(&judge->contract->cluster)
               ? "went over TCP, and says nothing of the cluster's RDMA fabric"
               : NULL;
}

/* What is wrong with it in itself, to follow its name; or NULL. */
static const char *own_gap(struct judge *judge, const struct occasion *occasion)
{
    double seconds = occasion->until - occasion->from,
           agreed_s = judge->contract->contention->duration_s;
    if (occasion->broken)
        return SAY("is not whole: %s", occasion->broken->reason);
    const char *gap =
        occasion->job == CONTENTION_ALONE ? NULL : collective_gap(judge, occasion);
    if (gap)
        return gap;
    if (isnan(seconds))
        return "has no time stamps on a known clock";
    if (seconds < SHORTEST_SHARE * agreed_s)
        return SAY("lasted %s s, less than half of the agreed %g s",
                   number_format(seconds, 3).text, agreed_s);
    if (occasion->job == CONTENTION_ALONE || occasion->job == CONTENTION_TOGETHER)
        gap = contention_load_gap(judge, occasion);
    return gap ? SAY("does not count: %s", gap) : NULL;
}

static const char *difference(struct judge *judge, const struct occasion *twin,
                              const struct occasion *together)
{
    static const char *const alike[] = {
        "op",           "size",          "ranks", "gpus",    "algorithm", "offload",
        "nccl_version", "nccl_settings", "party", "network", "gpudirect"};
    const string_list *own = &twin->attempt->nodes, *other = &together->attempt->nodes;
    if (!text_equal(text_join(judge->arena, own, ","),
                    text_join(judge->arena, other, ",")))
        return "ran on other nodes";
    if (staled_by(judge, twin) != staled_by(judge, together))
        return "is stale";
    if (twin->job == CONTENTION_ALONE)
        return NULL;
    if (!text_equal(twin->first->transport, together->first->transport))
        return SAY("went over %s, and the run under load over %s",
                   twin->first->transport, together->first->transport);
    for (size_t i = 0; i < COUNT_OF(alike); i++)
        if (fact(twin, alike[i]) != fact(together, alike[i]))
            return SAY("differs in `%s`", alike[i]);
    return NULL;
}

static const char *pairing_gap(struct judge *judge, const struct twinning *pairing)
{
    const struct {
        const struct occasion *occasion;
        const char *name;
    } parts[] = {{pairing->together, "the run under load"},
                 {pairing->before, "the twin before"},
                 {pairing->after, "the twin after"},
                 {pairing->alone, "the load's twin"}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const struct occasion *occasion = parts[i].occasion;
        const char *gap = occasion ? own_gap(judge, occasion) : "is missing";
        if (gap || (gap = difference(judge, occasion, pairing->together)))
            return SAY("%s %s", parts[i].name, gap);
    }
    return NULL;
}

static struct load_share share_of(const struct twinning *pairing, double alone,
                                  double beside)
{
    if (pairing->together->is_bracketed)
        return (struct load_share){
            alone, NAN, "the engine does not tell its timed calls from its start-up"};
    return (struct load_share){
        alone, beside,
        isnan(alone + beside)
            ? "no whole second of each node's load lies in the timed part"
            : NULL};
}

static void add_shares(struct twinning *pairing)
{
    const struct occasion *together = pairing->together, *alone = pairing->alone;
    struct load_share none = {NAN, NAN, pairing->gap};
    for (enum storage_path path = 0; path <= PATH_READ; path++)
        pairing->storage[path] =
            !pairing->gap && contention_load_takes(together->load, path)
                ? share_of(pairing, contention_load_rate(alone, path),
                           contention_load_rate(together, path))
                : none;
    pairing->compute = !pairing->gap && contention_load_computes(together->load)
                           ? share_of(pairing, contention_compute_rate(alone),
                                      contention_compute_rate(together))
                           : none;
}

/* The faster twin is the reference, so that a slow one cannot flatter the load. */
static struct twinning pair_up(struct judge *judge, size_t at)
{
    const struct contention *contention = judge->contention;
    const struct occasion *together = contention->occasions.items[at];
    struct twinning pairing = {together,
                               find_twin(contention, at, CONTENTION_BEFORE),
                               find_twin(contention, at, CONTENTION_AFTER),
                               find_twin(contention, at, CONTENTION_ALONE),
                               .is_stale =
                                   staled_by(judge, together) ||
                                   history_is_spared(judge, &together->attempt->nodes),
                               .twin_busbw = NAN,
                               .drift_percent = NAN};
    pairing.gap = pairing_gap(judge, &pairing);
    pairing.has_failed = together->broken &&
                         (together->broken->status == RUN_FAILED || has_hung(together));
    if (pairing.has_failed)
        pairing.gap =
            SAY("beside the load '%s': %s", contention_load_names[together->load],
                together->broken->status == RUN_FAILED
                    ? together->broken->reason
                    : "the collective hung, and was ended at its deadline");
    add_shares(&pairing);
    if (pairing.gap || !pairing.before || !pairing.after)
        return pairing;
    double before = pairing.before->busbw, after = pairing.after->busbw;
    pairing.twin_busbw = fmax(before, after);
    pairing.drift_percent = 100 * fabs(before - after) / pairing.twin_busbw;
    if (!pairing.is_stale)
        contention_hint(judge, &pairing);
    return pairing;
}

/* A job that broke early shows little; its twin before names what it was to run. */
static const struct labels *facts_of(struct judge *judge,
                                     const struct twinning *pairing)
{
    static const char *const carried[] = {"op",    "size",      "ranks",    "gpus",
                                          "party", "transport", "validated"};
    const struct occasion *together = pairing->together;
    const string_list *nodes = &together->attempt->nodes;
    const struct labels *facts = labels_none(judge->pool);
    for (size_t i = 0; i < COUNT_OF(carried); i++) {
        const char *value = fact(together, carried[i]);
        if (!value && pairing->gap && pairing->before)
            value = fact(pairing->before, carried[i]);
        facts = labels_with(judge->pool, facts, carried[i], value);
    }
    facts =
        labels_with(judge->pool, facts, "load", contention_load_names[together->load]);
    facts = labels_with(judge->pool, facts, "nodes", SAY("%zu", nodes->count));
    return labels_with(judge->pool, facts, "hosts",
                       text_join(judge->arena, nodes, ","));
}

static void add_findings(struct judge *judge, struct run *run,
                         const struct occasion *occasion)
{
    for (size_t i = 0; occasion && i < occasion->findings.count; i++)
        VEC_PUSH(judge->arena, &run->findings, occasion->findings.items[i]);
}

static const struct run *open_run(struct judge *judge, const struct twinning *pairing)
{
    static const char *const yields[] = {"contention.*", NULL};
    const struct occasion *together = pairing->together;
    const struct run *own = together->broken ? together->broken : together->first->run;
    struct run *run = ARENA_NEW(judge->arena, struct run);
    *run =
        (struct run){own->format,
                     own->file,
                     together->broken || !together->line ? own->line : together->line,
                     own->origin,
                     .facts = facts_of(judge, pairing),
                     .asserted = own->asserted,
                     .yields = yields,
                     .content = hash_text((uint64_t)own->sequence, "paired"),
                     .sequence = own->sequence};
    if (together->broken)
        run_mark(run, pairing->has_failed ? RUN_FAILED : RUN_INCOMPLETE,
                 own->reason_line, pairing->has_failed ? pairing->gap : own->reason);
    add_findings(judge, run, together);
    add_findings(judge, run, pairing->alone);
    struct sink sink = judge_sink(judge);
    sink.end(sink.context, run);
    return run;
}

/* With a gap, or without a number, it is unavailable. */
static void feed(struct judge *judge, const struct run *run, const char *metric,
                 const char *test, double number, const char *gap)
{
    struct sink sink = judge_sink(judge);
    struct record record = {
        pool_intern(judge->pool, metric),
        gap ? VALUE_UNAVAILABLE : VALUE_NUMBER,
        gap ? 0 : number,
        gap ? NULL : unit_find(metric_find(metric)->unit),
        gap,
        labels_with(judge->pool, labels_none(judge->pool), "test", test),
        .line = run->line};
    sink.record(sink.context, run, &record);
}

static void feed_pairing(struct judge *judge, const struct twinning *pairing)
{
    const struct occasion *together = pairing->together;
    const struct run *run = open_run(judge, pairing);
    const char *gap = pairing->gap;
    if (run->status != RUN_OK)
        return;
    feed(judge, run, "contention.tested", NULL, 1, gap);
    feed(judge, run, "contention.busbw", NULL, together->busbw, gap);
    feed(judge, run, "contention.collective_kept", NULL,
         100 * together->busbw / pairing->twin_busbw, gap);
    feed(judge, run, "contention.drift", NULL, pairing->drift_percent, gap);
    feed(judge, run, "contention.slow_iterations", NULL, together->slow_iterations,
         !gap && isnan(together->slow_iterations)
             ? "it takes our own probe, and five iterations or more"
             : gap);
    if (contention_load_computes(together->load))
        feed(judge, run, "contention.compute_kept", NULL,
             100 * pairing->compute.beside / pairing->compute.alone,
             pairing->compute.gap);
    for (enum storage_path path = 0; path <= PATH_READ; path++) {
        const struct load_share *share = &pairing->storage[path];
        if (!contention_load_takes(together->load, path))
            continue;
        feed(judge, run, "contention.storage_rate", storage_path_names[path],
             share->beside / 1e9, share->gap);
        feed(judge, run, "contention.storage_kept", storage_path_names[path],
             100 * share->beside / share->alone, share->gap);
    }
}

/* No pairing would tell of a collective that did not get past its trial. */
static void report_trial(struct judge *judge, const struct occasion *trial)
{
    const struct run *run = trial->broken;
    if (run && !staled_by(judge, trial) &&
        !history_is_spared(judge, &trial->attempt->nodes))
        VEC_PUSH(judge->arena, &judge->verdict.findings,
                 (struct finding){
                     run->status == RUN_FAILED ? SEVERITY_P1 : SEVERITY_P2,
                     .text = SAY("the trial of the stage contention is not whole: %s",
                                 run->reason),
                     .file = run->file, .line = run->reason_line});
}

void contention_derive(struct judge *judge)
{
    if (!judge->contract->contention || !judge->campaign)
        return;
    struct contention *contention = ARENA_NEW(judge->arena, struct contention);
    judge->contention = contention;
    contention_gather(judge);
    for (size_t i = 0; i < contention->occasions.count; i++) {
        const struct occasion *occasion = contention->occasions.items[i];
        if (occasion->job == CONTENTION_TRIAL)
            report_trial(judge, occasion);
        if (occasion->job != CONTENTION_TOGETHER ||
            !(occasion->first || occasion->broken))
            continue;
        struct twinning pairing = pair_up(judge, i);
        VEC_PUSH(judge->arena, &contention->pairings, pairing);
        feed_pairing(judge, &pairing);
    }
}

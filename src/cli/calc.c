/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown calc */

#include <math.h>
#include <string.h>

#include "analysis/arithmetic.h"
#include "analysis/checkpoint.h"
#include "base/stats.h"
#include "base/text.h"
#include "cli/cli.h"
#include "judge/training_saves.h"
#include "report/page.h"

/* One sum: its inputs are read from the options, and its results are gathered. */
struct sheet {
    struct args *args;
    json_t *json;
    pair_list lines;
    string_list read; /* the options that it has looked at */
    bool failed, holds;
    struct error err;
};

#define refuse(sheet, ...)                                                             \
    ((sheet)->failed                                                                   \
         ? (void)0                                                                     \
         : ((sheet)->failed = true, error_format(&(sheet)->err, __VA_ARGS__)))

/* An option in `unit`, or NAN if it is absent. */
static double maybe(struct sheet *sheet, const char *name, const char *unit)
{
    const char *text = args_value(sheet->args, name);
    double value = NAN;
    struct error err;
    VEC_PUSH(&sheet->args->arena, &sheet->read, name);
    if (text && quantity_parse_as(&sheet->args->arena, text, unit, &value, &err) < 0)
        refuse(sheet, "--%s: %s", name, err.text);
    return value;
}

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

static double need(struct sheet *sheet, const char *name, const char *unit)
{
    double value = maybe(sheet, name, unit);
    if (!(value > 0))
        refuse(sheet, "calc %s needs --%s, above zero", sheet->args->operands.items[0],
               name);
    return value > 0 ? value : 1;
}

static int64_t need_count(struct sheet *sheet, const char *name)
{
    double value = need(sheet, name, "");
    if (value != floor(value) || value > 1e6)
        refuse(sheet, "--%s is a whole number, up to a million", name);
    return sheet->failed ? 1 : (int64_t)value;
}

static void put_words(struct sheet *sheet, const char *label, const char *text)
{
    VEC_PUSH(&sheet->args->arena, &sheet->lines, (struct pair){label, text});
}

static void put(struct sheet *sheet, const char *key, const char *label, double value,
                const char *unit, int digits)
{
    json_put_number(sheet->json, key, value);
    put_words(sheet, label,
              quantity_format(&sheet->args->arena, value, unit_find(unit), digits));
}

static void put_check(struct sheet *sheet, const char *key, const char *label, bool met)
{
    json_put_bool(sheet->json, key, met);
    put_words(sheet, label, met ? "yes" : "NO");
    sheet->holds &= met;
}

static void calc_busbw(struct sheet *sheet)
{
    const char *op = args_value(sheet->args, "op");
    const struct collective *collective = collective_find(op ? op : "all_reduce");
    VEC_PUSH(&sheet->args->arena, &sheet->read, "op");
    if (!collective) {
        refuse(sheet,
               "--op is a collective, such as all_reduce or all_gather, not '%s'", op);
        return;
    }
    double factor = collective_bus_factor(collective, need_count(sheet, "ranks"));
    double busbw = maybe(sheet, "busbw", "GB/s"),
           link = maybe(sheet, "link-rate", "GB/s");
    double algbw = isnan(busbw)
                       ? need(sheet, "size", "B") / need(sheet, "time", "s") / 1e9
                       : busbw / factor;
    busbw = isnan(busbw) ? algbw * factor : busbw;
    json_put_text(sheet->json, "op", collective->name);
    put_words(sheet, "collective", collective->name);
    put(sheet, "factor", "bus factor", factor, "", 10);
    put(sheet, "algbw_gbyte_s", "algbw", algbw, "GB/s", 5);
    put(sheet, "busbw_gbyte_s", "busbw", busbw, "GB/s", 5);
    if (isnan(link))
        return;
    /* Never a ratio: bus bandwidth over a link's rate is not its utilization. */
    bool above = !at_most(busbw, link);
    json_put_bool(sheet->json, "above_link_rate", above);
    json_put_text(sheet->json, "offload", above ? "inferred" : NULL);
    put_words(sheet, "link rate",
              above ? "busbw is above it: in-switch reduction (inferred, not observed)"
                    : "busbw is not above it");
}

static void checkpoint_state(struct sheet *sheet,
                             const struct checkpoint_policy *policy,
                             double measured_bytes)
{
    double bytes = maybe(sheet, "size", "B"),
           parameters = maybe(sheet, "parameters", "");
    if (isnan(bytes) && isnan(parameters))
        bytes = measured_bytes;
    double reload = maybe(sheet, "reload", "s"), restart = maybe(sheet, "restart", "s"),
           limit = maybe(sheet, "max-restore", "s");
    if (isnan(bytes) && !isnan(parameters))
        put(sheet, "size_gbyte", "estimated size",
            (bytes = parameters * CHECKPOINT_BYTES_PER_PARAMETER) / 1e9, "GB", 6);
    if (!isnan(bytes) && policy->drain_s > 0)
        put(sheet, "drain_gbyte_s", "drain rate", bytes / policy->drain_s / 1e9, "GB/s",
            5);
    if (!isnan(bytes) && reload > 0)
        put(sheet, "reload_gbyte_s", "reload rate", bytes / reload / 1e9, "GB/s", 5);
    if (!isnan(reload))
        put(sheet, "restore_s", "restore", reload + or_zero(restart), "s", 6);
    if (!isnan(limit) && isnan(reload))
        refuse(sheet, "--max-restore needs --reload");
    if (!isnan(limit))
        put_check(sheet, "restore_holds", "restore in time",
                  at_most(reload + or_zero(restart), limit));
}

static void checkpoint_period(struct sheet *sheet,
                              const struct checkpoint_policy *policy, double max_age,
                              double max_pause)
{
    double failure_at = maybe(sheet, "failure-at", "s");
    put(sheet, "pause_pct", "pause share", 100 * checkpoint_pause_share(policy), "%",
        5);
    put(sheet, "worst_age_s", "worst-case age", checkpoint_worst_age_s(policy), "s", 6);
    if (!isnan(failure_at))
        put(sheet, "age_at_failure_s", "age at that failure",
            checkpoint_age_at_s(policy, failure_at), "s", 6);
    put_check(sheet, "keeps_up", "saves end before the next",
              checkpoint_keeps_up(policy));
    if (!isnan(max_age)) {
        put(sheet, "age_margin_s", "margin of age",
            max_age - checkpoint_worst_age_s(policy), "s", 6);
        put_check(sheet, "age_holds", "age within its limit",
                  at_most(checkpoint_worst_age_s(policy), max_age));
    }
    if (!isnan(max_pause))
        put_check(sheet, "pause_holds", "pause within its limit",
                  at_most(100 * checkpoint_pause_share(policy), max_pause));
}

static struct measured_saves checkpoint_measured(struct sheet *sheet)
{
    struct measured_saves saves = {NAN, NAN, NAN, NAN, NAN};
    struct arena *arena = &sheet->args->arena;
    const char *path = args_value(sheet->args, "from");
    struct error err;
    VEC_PUSH(arena, &sheet->read, "from");
    if (path && training_saves_read(arena, path, &saves, &err) < 0)
        refuse(sheet, "--from: %s", err.text);
    if (!saves.source)
        return saves;
    if (isnan(saves.drain) && !args_has(sheet->args, "drain"))
        refuse(sheet,
               "%s does not show how long a save went on in the background: give "
               "--drain, as 0s if it did not",
               saves.source);
    json_put_text(sheet->json, "from", saves.source);
    json_put_text(sheet->json, "from_origin", origin_names[saves.origin]);
    put_words(sheet, "taken from",
              arena_printf(arena, "%s (%s)", saves.source, origin_names[saves.origin]));
    if (!isnan(saves.size) && !args_has(sheet->args, "size") &&
        !args_has(sheet->args, "parameters"))
        put(sheet, "size_gbyte", "size", saves.size / 1e9, "GB", 6);
    return saves;
}

/* A time as it is given; or else as it was measured, which is then shown. */
static double given_or(struct sheet *sheet, const char *name, double measured)
{
    double given = maybe(sheet, name, "s");
    if (!isnan(given) || isnan(measured))
        return given;
    put(sheet, arena_printf(&sheet->args->arena, "%s_s", name), name, measured, "s", 6);
    return measured;
}

static void calc_checkpoint(struct sheet *sheet)
{
    struct measured_saves saves = checkpoint_measured(sheet);
    struct checkpoint_policy policy;
    policy.pause_s = or_zero(given_or(sheet, "pause", saves.pause));
    policy.drain_s = or_zero(given_or(sheet, "drain", saves.drain));
    policy.commit_s = or_zero(given_or(sheet, "commit", saves.commit));
    policy.period_s = given_or(sheet, "period",
                               args_has(sheet->args, "interval") ? NAN : saves.period);
    double interval = maybe(sheet, "interval", "s"),
           max_age = maybe(sheet, "max-age", "s"),
           max_pause = maybe(sheet, "max-pause", "%");
    if (!isnan(interval) && !isnan(policy.period_s))
        refuse(sheet, "give --period or --interval, not both");
    if (!isnan(interval))
        policy.period_s = interval + policy.pause_s;
    bool limited = !isnan(max_age) || !isnan(max_pause);
    if ((limited || !isnan(policy.period_s)) && !args_has(sheet->args, "pause") &&
        !saves.source)
        refuse(sheet, "a policy needs --pause, and --drain and --commit if the save is "
                      "asynchronous");
    if (policy.period_s == 0 || max_age == 0 || max_pause == 0)
        refuse(sheet, "the period and the limits must be above zero");
    checkpoint_state(sheet, &policy, saves.size);
    if (checkpoint_lag_s(&policy) > 0)
        put(sheet, "lag_s", "snapshot to commit", checkpoint_lag_s(&policy), "s", 6);
    if (policy.period_s > 0)
        checkpoint_period(sheet, &policy, max_age, max_pause);
    double shortest, longest;
    if (limited &&
        !checkpoint_period_range(&policy, or_zero(max_age), or_zero(max_pause) / 100,
                                 &shortest, &longest)) {
        put_check(sheet, "any_period_holds", "some period meets the limits", false);
    } else if (limited) {
        put(sheet, "shortest_period_s", "shortest period", shortest, "s", 6);
        if (isfinite(longest))
            put(sheet, "longest_period_s", "longest period", longest, "s", 6);
    }
    if (sheet->lines.count == 0)
        refuse(
            sheet,
            "calc checkpoint needs --pause and --period, or --parameters, or --reload");
    json_put_bool(sheet->json, "holds", sheet->holds);
}

static void calc_scaling(struct sheet *sheet)
{
    static const char *const names[] = {"base-rate", "rate"};
    struct quantity rates[2] = {{1, unit_find("")}, {1, unit_find("")}};
    double base_nodes = (double)need_count(sheet, "base-nodes"),
           nodes = (double)need_count(sheet, "nodes");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = args_value(sheet->args, names[i]);
        struct error err = {"it is missing, or not above zero"};
        VEC_PUSH(&sheet->args->arena, &sheet->read, names[i]);
        if (!text || quantity_parse(&sheet->args->arena, text, &rates[i], &err) < 0 ||
            rates[i].number <= 0)
            refuse(sheet, "--%s: %s", names[i], err.text);
    }
    if (!sheet->failed && !unit_agrees(rates[0].unit, rates[1].unit))
        refuse(sheet, "the two rates need units that agree");
    if (!sheet->failed)
        put(sheet, "efficiency_pct", "scaling efficiency",
            100 * scaling_efficiency(
                      base_nodes, rates[0].number, nodes,
                      unit_convert(rates[1].number, rates[1].unit, rates[0].unit)),
            "%", 5);
}

static void calc_coverage(struct sheet *sheet)
{
    if (args_has(sheet->args, "nodes") || !args_has(sheet->args, "cases")) {
        int64_t nodes = need_count(sheet, "nodes"), gpus = need_count(sheet, "gpus"),
                rails = need_count(sheet, "rails");
        struct coverage_counts counts = coverage_count(nodes, gpus, rails);
        put(sheet, "gpus", "GPUs", (double)counts.gpus, "", 15);
        put(sheet, "local_pairs", "directed local GPU pairs",
            (double)counts.local_pairs, "", 15);
        put(sheet, "node_pairs", "node pairs", (double)counts.node_pairs, "", 15);
        put(sheet, "rounds", "rounds for all pairs", (double)counts.rounds, "", 15);
        put(sheet, "pair_rail_cases", "pair and rail cases",
            (double)counts.pair_rail_cases, "", 15);
        put(sheet, "smoke_cases", "cases of a smoke plan", (double)counts.smoke_cases,
            "", 15);
    }
    if (args_has(sheet->args, "cases")) {
        double runs =
            (double)need_count(sheet, "cases") *
            (args_has(sheet->args, "repeats") ? (double)need_count(sheet, "repeats")
                                              : 1);
        put(sheet, "runs", "runs", runs, "", 15);
        put(sheet, "serial_min", "slot time, one at a time",
            runs * need(sheet, "slot", "min"), "min", 6);
        put_words(sheet, "not included",
                  "queueing, launch, telemetry, debugging and the soak");
    }
}

static void calc_mtbf(struct sheet *sheet)
{
    double mtbf = need(sheet, "mtbf", "s"), window = need(sheet, "window", "s");
    put(sheet, "probability", "chance of no interruption",
        survival_probability(mtbf, window), "", 4);
    put(sheet, "expected_failures", "interruptions to expect", window / mtbf, "", 4);
}

static void calc_goodput(struct sheet *sheet)
{
    double window = need(sheet, "window", "s"), mfu = maybe(sheet, "mfu", "%");
    double unscheduled = or_zero(maybe(sheet, "unscheduled", "s")),
           lost = or_zero(maybe(sheet, "lost", "s"));
    if (unscheduled + lost > window || mfu > 100)
        refuse(sheet, "more time is lost than the window has, or --mfu is above 100%%");
    struct goodput goodput =
        goodput_layers(window, unscheduled, lost, or_zero(mfu) / 100);
    put(sheet, "scheduling_pct", "scheduling goodput", 100 * goodput.scheduling, "%",
        5);
    put(sheet, "runtime_pct", "runtime goodput", 100 * goodput.runtime, "%", 5);
    put(sheet, "provider_pct", "Provider Goodput", 100 * goodput.provider, "%", 5);
    if (!isnan(mfu))
        put(sheet, "productivity_pct", "ML Productivity Goodput",
            100 * goodput.productivity, "%", 5);
}

static const char *const sum_names[] = {"busbw", "checkpoint", "scaling", "coverage",
                                        "mtbf",  "goodput",    NULL};

static entry_list list_sums(struct arena *arena)
{
    entry_list entries = {0};
    for (const char *const *name = sum_names; *name; name++)
        VEC_PUSH(arena, &entries, (struct entry){*name, ""});
    return entries;
}

static int run(struct args *args)
{
    static void (*const sums[])(struct sheet *) = {calc_busbw,   calc_checkpoint,
                                                   calc_scaling, calc_coverage,
                                                   calc_mtbf,    calc_goodput};
    struct sheet sheet = {.args = args, .holds = true};
    if (args_expect(args, 1, 1, &sheet.err) < 0)
        return cli_fail(&sheet.err);
    const char *what = args->operands.items[0];
    int index = text_index(what, sum_names);
    sheet.json = json_pack("{ss}", "origin", origin_names[ORIGIN_CALCULATED]);
    if (index < 0)
        refuse(&sheet, "calc takes %s, not '%s'", text_choices(&args->arena, sum_names),
               what);
    else
        sums[index](&sheet);
    VEC_EACH(option, &args->options)
        if (strcmp(option->key, "json") != 0 && !list_has(&sheet.read, option->key))
            refuse(&sheet, "--%s has no part in this sum", option->key);
    struct page page = page_open(stdout);
    if (!sheet.failed && args_has(args, "json"))
        json_print(stdout, json_incref(sheet.json));
    else if (!sheet.failed)
        VEC_EACH(line, &sheet.lines)
            page_item(&page, 0, 29, line->key, "%s", line->value);
    if (!sheet.failed && !args_has(args, "json"))
        page_line(&page, TONE_FAINT, "(calculated, not measured)");
    page_close(&page);
    json_decref(sheet.json);
    return sheet.failed ? cli_fail(&sheet.err) : sheet.holds ? EXIT_OK : EXIT_FAULT;
}

const struct command command_calc = {
    .name = "calc",
    .operands = "WHAT",
    .summary = "Work out bus bandwidth, a checkpoint policy, scaling or goodput",
    .details = "WHAT is busbw, checkpoint, scaling, coverage, mtbf or goodput. Values "
               "take units: 2s,\n"
               "28.5min, 7d, 1GiB, 900GB/s, 2%. A checkpoint policy that does not hold "
               "exits 1.",
    .options =
        (const struct option[]){
            {"op", "OP", "busbw: the collective (default: all_reduce)", false},
            {"ranks", "N", "busbw: ranks", false},
            {"size", "SIZE", "busbw: the message; checkpoint: all state, counted once",
             false},
            {"time", "TIME", "busbw: of one operation", false},
            {"busbw", "RATE", "busbw: a known figure, instead of size and time", false},
            {"link-rate", "RATE", "busbw: one way, to tell in-switch reduction", false},
            {"from", "FILE|DIR",
             "checkpoint: a job that measured the size and the next four", false},
            {"pause", "TIME", "checkpoint: while training stands still", false},
            {"drain", "TIME", "checkpoint: the background write", false},
            {"commit", "TIME", "checkpoint: until it is durable", false},
            {"period", "TIME", "checkpoint: from one save to the next", false},
            {"interval", "TIME",
             "checkpoint: training between saves, instead of --period", false},
            {"max-age", "TIME", "checkpoint: limit on the age of a restore", false},
            {"max-pause", "SHARE",
             "checkpoint: limit on the pause's share of the period", false},
            {"failure-at", "TIME", "checkpoint: a failure, this long after a snapshot",
             false},
            {"parameters", "N",
             "checkpoint: estimate the size, for mixed-precision Adam", false},
            {"reload", "TIME", "checkpoint: reading the state back", false},
            {"restart", "TIME", "checkpoint: the rest of a restore", false},
            {"max-restore", "TIME", "checkpoint: limit on both together", false},
            {"base-nodes", "N", "scaling: the smaller run's nodes", false},
            {"base-rate", "RATE", "scaling: its throughput", false},
            {"nodes", "N", "scaling: the larger run's nodes; coverage: the cluster's",
             false},
            {"rate", "RATE", "scaling: its throughput", false},
            {"gpus", "N", "coverage: GPUs a node", false},
            {"rails", "N", "coverage: rails", false},
            {"cases", "N", "coverage: cases to run", false},
            {"repeats", "N", "coverage: runs of each", false},
            {"slot", "TIME", "coverage: the time of one run", false},
            {"mtbf", "TIME", "mtbf: mean time between failures", false},
            {"window", "TIME", "mtbf, goodput: the time observed", false},
            {"unscheduled", "TIME", "goodput: without the nodes", false},
            {"lost", "TIME", "goodput: with them, but making no progress", false},
            {"mfu", "SHARE", "goodput: model FLOP utilization", false},
            OPTION_JSON,
            {0}},
    .examples =
        "  shakedown calc busbw --op all_reduce --size 1GiB --time 50ms --ranks 256\n"
        "  shakedown calc checkpoint --pause 2s --drain 40s --commit 3s --period 100s "
        "--max-age 150s --max-pause 2%\n"
        "  shakedown calc scaling --base-nodes 2 --base-rate 100000 --nodes 8 --rate "
        "360000\n"
        "  shakedown calc coverage --nodes 32 --gpus 8 --rails 8\n"
        "  shakedown calc mtbf --mtbf 7d --window 48h\n"
        "  shakedown calc goodput --window 100h --unscheduled 2h --lost 8h --mfu 41%\n",
    .listing = &(const struct listing){NULL, list_sums, .has_operands = true},
    .run = run,
};

/* SPDX-License-Identifier: Apache-2.0 */
/* One gate that did not pass, for a person at a terminal. */

#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "report/writer.h"

static void show_where(struct writer *w, const struct observation *seen)
{
    const char *where = labels_describe(w->arena, seen->where);
    string_list asserted = {0};
    if (seen->asserted)
        VEC_EACH(label, seen->asserted)
            VEC_PUSH(w->arena, &asserted, label->key);
    if (*where)
        detail(w, "where", "%s%s%s%s", where, asserted.count ? " (asserted: " : "",
               text_join(w->arena, &asserted, ", "), asserted.count ? ")" : "");
}

static void show_observation(struct writer *w, const struct observation *seen,
                             const struct gate *gate)
{
    const char *cause = writer_cause(w, seen);
    if (seen->metric && !text_equal(seen->metric, gate->metric))
        detail(w, "what", "%s", seen->metric);
    show_where(w, seen);
    detail(w, "measured", "%s%s%s%s", seen->value.text, seen->origin ? " (" : "",
           seen->origin ? origin_names[seen->origin] : "", seen->origin ? ")" : "");
    detail(w, "limit", "%s", seen->limit.text);
    if (cause)
        detail(w, "", "%s", cause);
    if (seen->file)
        detail(w, "raw", "%s", writer_cite(w, seen->file, seen->line));
}

static void show_title(struct writer *w, const struct gate_result *result,
                       const char *word, enum tone tone)
{
    const struct gate *gate = result->gate;
    fputc('\n', w->page.out);
    page_line(&w->page, tone, "%s  %s: %s (%s, %s%s%s)", word, gate->id,
              gate->metric ? gate->metric : gate->statement,
              gate->critical ? "critical" : "noncritical", class_names[gate->class],
              result->owner ? "; owner: " : "", result->owner ? result->owner : "");
}

static void show_gaps(struct writer *w, const struct gate_result *result)
{
    for (size_t i = 0; i < result->holds.count && i < w->most; i++) {
        const struct hold *hold = result->holds.items[i];
        const char *why = arena_printf(
            w->arena, "%s%s%s%s", hold->reason, hold->nodes.count ? " (" : "",
            writer_hosts(w, &hold->nodes), hold->nodes.count ? ")" : "");
        const char *key = arena_printf(w->arena, "%s %s:%u", why,
                                       hold->file ? hold->file : "", hold->line);
        bool is_repeat = w->most == SHOWN_ENTRIES && map_get(&w->explained, key);
        map_put(w->arena, &w->explained, key, w);
        /* One lost node holds every gate. Beside a failure, once is enough. */
        if (is_repeat && result->failure_count && result->missing_count)
            continue;
        detail(w, "why", "%s", why);
        if (hold->file && !is_repeat)
            detail(w, "", "%s%s", writer_cite(w, hold->file, hold->line),
                   hold->count > 1 ? ", and others" : "");
    }
    writer_more(w, result->holds.count, "reasons");
    size_t whole_nodes = result->missing_nodes.count;
    if (result->missing_count > w->most && result->missing_count != whole_nodes)
        detail(w, "missing", "%zu results, on %s; the first is %s",
               result->missing_count, writer_hosts(w, &result->missing_nodes),
               result->missing.items[0]);
    else if (result->missing_count)
        detail(w, "missing", "%s",
               result->gate->each == EACH_NODE || result->missing_count > w->most
                   ? writer_hosts(w, &result->missing_nodes)
                   : text_join(w->arena, &result->missing, ", "));
    VEC_EACH(remark, &result->remarks)
        detail(w, "note", "%s", *remark);
}

static void show_difference(struct writer *w, const struct gate *gate,
                            const struct difference *difference)
{
    if (!text_equal(difference->metric, gate->metric) || difference->parts.count)
        detail(w, "what", "%s", writer_setting(w, difference));
    detail(w, "found", "%s", difference->text);
    if (gate_tests_values(gate))
        detail(w, "limit", "%s", gate_describe_limit(w->arena, gate));
    detail(w, "raw", "%s", writer_cite(w, difference->file, difference->line));
}

/* What no waiver covers comes first, since that is why the gate fails. */
static void list_failures(struct writer *w, const struct gate_result *result)
{
    size_t shown = 0;
    for (int covered = 0; covered < 2; covered++)
        VEC_EACH(failure, &result->failures) {
            if ((failure->waiver != NULL) != covered || shown == w->most)
                continue;
            if (shown++)
                fputc('\n', w->page.out);
            show_observation(w, failure, result->gate);
            if (failure->waiver && result->state == STATE_FAIL)
                detail(w, "waived", "by %s, until %s", failure->waiver->owner,
                       date_format(failure->waiver->expires).text);
        }
    writer_more(w, result->failure_count, "failures");
}

static void show_failures(struct writer *w, const struct gate_result *result)
{
    /* Who has what says it all, unless the failures name parts or have other causes. */
    bool is_all = result->differences.count && w->most == SHOWN_ENTRIES;
    for (size_t i = 0; i < result->failures.count; i++) {
        const struct observation *failure = &result->failures.items[i];
        is_all &= !text_equal(failure->value.text, "failed") &&
                  !result->gate->has_spread &&
                  (gate_is_drift(result->gate) || !labels_get(failure->where, "gpu"));
    }
    for (size_t i = 0; i < result->differences.count && i < w->most; i++) {
        if (i)
            fputc('\n', w->page.out);
        show_difference(w, result->gate, &result->differences.items[i]);
    }
    writer_more(w, result->differences.count, "differences");
    if (is_all)
        return;
    if (result->differences.count)
        fputc('\n', w->page.out);
    /* A slow path also names its healthy end, and the suspects say more. */
    size_t most = w->most;
    if (most == SHOWN_ENTRIES && w->verdict->diagnosis.suspects.count &&
        result->gate->metric && text_starts(result->gate->metric, "rdma."))
        w->most = SHOWN_PATHS;
    list_failures(w, result);
    w->most = most;
}

void gate_show_failed(struct writer *w, const struct gate_result *result)
{
    show_title(w, result, "FAIL", TONE_BAD);
    show_failures(w, result);
    show_gaps(w, result);
    if (result->effect == DECISION_HOLD)
        detail(w, "next",
               "this miss is noncritical: it holds until it is fixed, or a waiver "
               "covers it (%s--waivers FILE)",
               w->verdict->campaign ? "shakedown note DIR " : "");
}

static void show_way_back(struct writer *w, const string_list *nodes)
{
    const struct campaign *campaign = w->verdict->campaign;
    string_list barred = {0};
    VEC_EACH(node, nodes) {
        const struct note *out = campaign ? campaign_left_out(campaign, *node) : NULL;
        if (out && !text_equal(out->id, LEFT_OUT_UNREACHABLE))
            VEC_PUSH(w->arena, &barred, *node);
    }
    if (barred.count)
        detail(w, "next",
               "after the repair: shakedown note %s --repair --nodes %s REMEDY",
               text_shell_quote(w->arena, campaign->name),
               text_shell_quote(w->arena, hostlist_compress(w->arena, &barred)));
    if (barred.count < nodes->count)
        detail(w, "next",
               "a node that could not be reached is taken back by the next run that "
               "reaches it");
}

void gate_show_untested(struct writer *w, const struct gate_result *result)
{
    show_title(w, result,
               result->effect < DECISION_HOLD ? "NOT TESTED (optional)" : "NOT TESTED",
               TONE_WARNING);
    show_gaps(w, result);
    /* A place that met the limit is not named, since that would read as blame. */
    if (result->has_worst && result->missing_count && result->judged)
        detail(w, "so far", "%s; %s (%zu result%s)", result->worst.value.text,
               result->worst.limit.text, result->judged, text_plural(result->judged));
    else if (result->has_worst)
        show_observation(w, &result->worst, result->gate);
    if (result->next)
        detail(w, "get it", "%s", writer_command(w, result->next, NULL));
    if (text_equal(result->gate->id, "coverage:left-out") && result->holds.count)
        show_way_back(w, &result->holds.items[0]->nodes);
}

void gate_show_waived(struct writer *w, const struct gate_result *result)
{
    show_title(w, result, result->failure_count ? "WAIVED" : "ATTESTED, NOT MEASURED",
               TONE_WARNING);
    show_failures(w, result);
    if (!result->failure_count && result->has_worst)
        show_observation(w, &result->worst, result->gate);
    VEC_EACH(entry, &result->waivers) {
        const struct waiver *waiver = *entry;
        detail(w, "waiver", "by %s, until %s; retest by %s", waiver->owner,
               date_format(waiver->expires).text, date_format(waiver->retest).text);
        detail(w, "impact", "%s", waiver->impact);
        detail(w, "remedy", "%s", waiver->remedy);
    }
    if (result->attestation)
        detail(w, "attested", "%s", writer_note(w, result->attestation));
}

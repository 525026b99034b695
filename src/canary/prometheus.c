/* SPDX-License-Identifier: Apache-2.0 */
/* The outcome of a canary in Prometheus's text format, for a textfile collector. */

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "canary/canary.h"

#define PREFIX "shakedown_canary_"

static const struct family {
    const char *metric, *name, *base_unit, *help;
} families[] = {
    {"burn.rate", "burn_flops_per_second", "FLOP/s", "Rate of checked matrix products"},
    {"vram.bandwidth", "memory_bytes_per_second", "B/s", "Bandwidth of GPU memory"},
    {"copy.bandwidth", "copy_bytes_per_second", "B/s",
     "Bandwidth between host and GPU"},
    {"collective.busbw", "collective_bytes_per_second", "B/s",
     "Bus bandwidth of the all-reduce"},
};

static void add_head(struct buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP " PREFIX "%s %s.\n# TYPE " PREFIX "%s gauge\n", name,
                  help, name);
}

/* A collector drops the whole file for one byte that is not UTF-8. */
static void add_label(struct buffer *out, const char *key, const char *value)
{
    buffer_printf(out, ",%s=\"", key);
    for (size_t left = strlen(value); left;) {
        size_t length = utf8_length(value, left);
        if (*value == '\\' || *value == '"' || *value == '\n')
            buffer_printf(out, "\\%c", *value == '\n' ? 'n' : *value);
        else if (length)
            buffer_add(out, value, length);
        else
            buffer_puts(out, "\xef\xbf\xbd");
        value += length ? length : 1;
        left -= length ? length : 1;
    }
    buffer_putc(out, '"');
}

/* `labels` are keys and values in turn, up to a NULL key. A NULL value is left out. */
static void add_sample(struct buffer *out, const struct canary *canary,
                       const char *name, const char *const *labels, double value)
{
    buffer_printf(out, PREFIX "%s{form=\"%s\"", name, canary_form(canary));
    for (; labels && *labels; labels += 2)
        if (labels[1])
            add_label(out, labels[0], labels[1]);
    buffer_printf(out, "} %.15g\n", value);
}

static void add_states(struct buffer *out, const struct canary *canary)
{
    const struct subject *subject;
    add_head(out, "state",
             "1 for the state that a node, or the collective's nodes, are in");
    for (size_t i = 0; (subject = canary_subject(canary, i)); i++)
        for (int state = 0; canary_state_names[state]; state++)
            add_sample(out, canary, "state",
                       (const char *[]){"node", subject->name, "state",
                                        canary_state_names[state], NULL},
                       (int)subject->state == state);
    add_head(out, "stage_stale", "1 if a change on the node makes the stage stale");
    VEC_EACH(node, &canary->nodes)
        for (int stage = 0; stage < STAGE_COUNT; stage++)
            if (canary->baseline.source.stages & STAGE_BIT(stage))
                add_sample(out, canary, "stage_stale",
                           (const char *[]){"node", (*node)->name, "stage",
                                            stage_names[stage], NULL},
                           ((*node)->stale & STAGE_BIT(stage)) != 0);
}

static void add_rate(struct buffer *out, const struct canary *canary,
                     const struct family *family, const char *node,
                     const struct rate *rate)
{
    double values[] = {rate_median(rate), rate->baseline};
    for (size_t i = 0; i < COUNT_OF(values) && !isnan(values[i]); i++)
        add_sample(out, canary, family->name,
                   (const char *[]){"node", node, "gpu",
                                    labels_get(rate->labels, "gpu"), "op",
                                    labels_get(rate->labels, "op"), "source",
                                    i ? "baseline" : "measured", NULL},
                   unit_convert(values[i], unit_find(metric_find(rate->metric)->unit),
                                unit_find(family->base_unit)));
}

static void add_rates(struct buffer *out, const struct canary *canary,
                      const struct family *family)
{
    const struct subject *subject;
    bool has_head = false;
    for (size_t i = 0; (subject = canary_subject(canary, i)); i++) {
        VEC_EACH(rate, &subject->rates) {
            if (!text_equal((*rate)->metric, family->metric))
                continue;
            if (!has_head)
                add_head(out, family->name, family->help);
            has_head = true;
            add_rate(out, canary, family, subject->name, *rate);
        }
    }
}

void canary_metrics(const struct canary *canary, int exit_status, bool has_run,
                    struct buffer *out)
{
    const struct {
        const char *name, *help;
        double value;
    } totals[] = {
        {"last_run_timestamp_seconds", "When the canary last ended",
         floor((double)(canary->began_us + canary->took_us) / 1e6)},
        {"duration_seconds", "How long it took", (double)canary->took_us / 1e6},
        {"exit_status", "0 healthy, 1 a fault, 2 bad input, 4 changed or not tested",
         exit_status},
    };
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        add_head(out, totals[i].name, totals[i].help);
        add_sample(out, canary, totals[i].name, NULL, totals[i].value);
    }
    if (!has_run)
        return;
    add_states(out, canary);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        add_rates(out, canary, &families[i]);
}

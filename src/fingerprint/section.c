/* SPDX-License-Identifier: Apache-2.0 */
/* Prints a fingerprint as the section `baseline` of a contract. */

#include "base/stats.h"
#include "base/text.h"
#include "fingerprint/traits.h"

struct fleet_value {
    const struct trait *trait;
    VEC(double) values;
    bool differs; /* a version that is not the same everywhere */
};

struct summary {
    struct arena arena;
    struct map by_key;
    VEC(struct fleet_value *) series;
};

static void gather(struct summary *summary, const struct node_print *node)
{
    struct arena *arena = &summary->arena;
    VEC_EACH(trait, &node->traits) {
        bool is_version = trait->kind == TRAIT_VERSION && trait->text;
        if (trait->kind != TRAIT_FIGURE && !is_version)
            continue;
        uint64_t key = is_version ? hash_text(0, trait->metric) : trait_series(trait);
        struct map_entry *entry = map_entry(arena, &summary->by_key, &key, sizeof key);
        struct fleet_value *series = entry->value;
        if (!series) {
            series = entry->value = ARENA_NEW(arena, struct fleet_value);
            series->trait = trait;
            VEC_PUSH(arena, &summary->series, series);
        }
        series->differs |= !text_equal(series->trait->text, trait->text);
        VEC_PUSH(arena, &series->values, trait->value);
    }
}

/* A JSON string is a YAML one. */
static void add_quoted(struct buffer *out, const char *text)
{
    json_t *string = json_text(text);
    json_add_line(out, string);
    json_decref(string);
}

static void add_result(struct buffer *out, struct fleet_value *series)
{
    const struct trait *trait = series->trait;
    const char *unit = metric_find(trait->metric)->unit;
    double median = stats_median(series->values.items, series->values.count);
    buffer_printf(out, "    - {metric: %s, value: \"%s%s%s\", where: {", trait->metric,
                  number_format(median, 6).text, *unit ? " " : "", unit);
    VEC_EACH(label, trait->conditions) {
        buffer_puts(out, label == trait->conditions->items ? "" : ", ");
        add_quoted(out, label->key);
        buffer_puts(out, ": ");
        add_quoted(out, label->value);
    }
    buffer_puts(out, "}}\n");
}

static void add_source(struct arena *arena, struct buffer *out,
                       const struct print_source *source)
{
    buffer_puts(out, "baseline:\n  name: ");
    add_quoted(out, source->name);
    buffer_puts(out, "\n  source: ");
    add_quoted(out, arena_printf(arena, "%s%s%s, journal %s",
                                 source->simulated ? "SIMULATED " : "",
                                 source->unaccepted ? "UNACCEPTED " : "",
                                 source->package, source->journal_sha256));
    buffer_putc(out, '\n');
    if (source->class)
        buffer_printf(out, "  class: %s\n", source->class);
}

void fingerprint_as_section(const struct fingerprint *print, struct buffer *out)
{
    struct summary summary = {0};
    const char *heading = "  configuration:\n";
    VEC_EACH(node, &print->nodes)
        gather(&summary, *node);
    gather(&summary, &print->fabric);
    add_source(&summary.arena, out, &print->source);
    VEC_EACH(series, &summary.series) {
        if ((*series)->trait->kind != TRAIT_VERSION || (*series)->differs)
            continue;
        buffer_printf(out, "%s    %s: ", heading, (*series)->trait->metric);
        add_quoted(out, (*series)->trait->text);
        buffer_putc(out, '\n');
        heading = "";
    }
    heading = "  results:\n";
    VEC_EACH(series, &summary.series) {
        if ((*series)->trait->kind != TRAIT_FIGURE)
            continue;
        buffer_puts(out, heading);
        add_result(out, *series);
        heading = "";
    }
    arena_release(&summary.arena);
}

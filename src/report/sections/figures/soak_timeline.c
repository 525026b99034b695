/* SPDX-License-Identifier: Apache-2.0
 * A soak's series and events, on one axis of time. */
#include <math.h>
#include <stdlib.h>

#include "analysis/soak/outline.h"
#include "contract/soak.h"
#include "judge/hints_soak.h"
#include "report/sections/figures/soak.h"

enum { TOLD_EVENTS = 4 };

static const struct event_kind {
    const char *key, *name;
    enum mark mark;
} event_kinds[] = {
    {OUTLINE_LIFE, "The load ran", MARK_PASS},
    {"soak.failed_iterations", "The load failed", MARK_FAIL},
    {"soak.wrong", "Wrong results", MARK_FAIL},
    {"soak.gap", "Not watched", MARK_WARNING},
    {"soak.reboots", "Reboots", MARK_FAIL},
    {"soak.outages", "Outages", MARK_FAIL},
    {"soak.flaps", "Link flaps", MARK_FAIL},
    {"soak.xid", "Xid events", MARK_FAIL},
    {"soak.ecc_uncorrected", "Uncorrectable ECC", MARK_FAIL},
    {OUTLINE_PLANNED, "Seen, as planned", MARK_NONE},
};

struct sheet {
    struct showcase *s;
    struct draft *d;
    struct block *block;
    service_list courses;
    double unit_s; /* of the axis */
    string_list quiet;
};

static const char *text_of(const struct service_figure *figure)
{
    return figure->record.kind == VALUE_TEXT ? figure->record.text : "";
}

static struct line line_of(struct sheet *t, const struct service_figure *figure)
{
    struct line line = {soak_place_name(t->d->arena, figure->record.labels)};
    string_list words = text_split(t->d->arena, text_of(figure), ' ');
    double bin_s;
    if (!words.count || !number_parse(words.items[0], &bin_s) || !(bin_s > 0))
        return line;
    for (size_t i = 1; i < words.count && i <= COURSE_BINS; i++) {
        struct point point = {((double)i - 0.5) * bin_s / t->unit_s, NAN, NAN, NAN};
        if (!number_parse(words.items[i], &point.y))
            point.y = NAN;
        VEC_PUSH(t->d->arena, &line.points, point);
    }
    return line;
}

static struct line fleet_line(struct sheet *t, const char *key, const char *ending)
{
    const char *part = SAY(t->d, "%s%s", key, ending);
    VEC_EACH(figure, &t->courses)
        if (text_equal(showcase_label(*figure, "part"), part) &&
            !showcase_label(*figure, "node"))
            return line_of(t, *figure);
    return (struct line){0};
}

/* "52 to 70 C". It is NULL if there are no values. */
static const char *range_text(struct sheet *t, const struct line *line,
                              const char *unit)
{
    double low = NAN, high = NAN;
    VEC_EACH(point, &line->points) {
        low = fmin(low, point->y);
        high = fmax(high, point->y);
    }
    const char *blank = *unit == '%' ? "" : " ";
    if (isnan(low))
        return NULL;
    struct number_text least = number_format(low, 4), most = number_format(high, 4);
    return text_equal(least.text, most.text)
               ? SAY(t->d, "%s%s%s", most.text, blank, unit)
               : SAY(t->d, "%s to %s%s%s", least.text, most.text, blank, unit);
}

static void add_lane(struct sheet *t, struct lane lane)
{
    VEC_PUSH(t->d->arena, &t->block->lanes, lane);
    draft_row(t->d, t->block, NULL, (struct cell[]){{lane.name}, {lane.text}});
}

static void add_strip(struct sheet *t, const struct strip *strip)
{
    struct line median = fleet_line(t, strip->key, ""),
                low = fleet_line(t, strip->key, OUTLINE_LOW),
                high = fleet_line(t, strip->key, OUTLINE_HIGH);
    const char *range = range_text(t, &median, strip->unit);
    bool is_quiet = true;
    if (!range)
        return;
    for (size_t i = 0; i < median.points.count; i++) {
        struct point *point = &median.points.items[i];
        point->low = i < low.points.count ? low.points.items[i].y : NAN;
        point->high = i < high.points.count ? high.points.items[i].y : NAN;
        is_quiet &= !(fmax(point->y, point->high) > 0);
    }
    if (is_quiet) {
        VEC_PUSH(t->d->arena, &t->quiet, strip->title);
        return;
    }
    struct lane lane = {strip->title};
    string_list words = {0};
    median.name = high.points.count ? SAY(t->d, "median: %s", range) : range;
    VEC_PUSH(t->d->arena, &lane.lines, median);
    VEC_EACH(figure, &t->courses) {
        if (!text_equal(showcase_label(*figure, "part"), strip->key) ||
            !showcase_label(*figure, "node"))
            continue;
        struct line line = line_of(t, *figure);
        range = range_text(t, &line, strip->unit);
        line.name = SAY(t->d, "%s: %s", line.name, range ? range : "not known");
        VEC_PUSH(t->d->arena, &lane.lines, line);
    }
    VEC_EACH(line, &lane.lines)
        VEC_PUSH(t->d->arena, &words, line->name);
    lane.text = text_join(t->d->arena, &words, "; ");
    add_lane(t, lane);
}

static void add_events(struct sheet *t, const service_list *events,
                       const struct event_kind *kind)
{
    struct arena *arena = t->d->arena;
    struct lane lane = {kind->name};
    string_list words = {0};
    const char *prefix = SAY(t->d, "%s ", kind->key);
    VEC_EACH(event, events) {
        const char *part = showcase_label(*event, "part"),
                   *place = soak_place_name(arena, (*event)->record.labels);
        char *rest;
        double from = strtod(text_of(*event), &rest), until = strtod(rest, &rest);
        if (!part || !text_starts(part, prefix) || !(from <= until))
            continue;
        const char *what = text_skip_space(rest), *first = soak_time_text(arena, from),
                   *last = soak_time_text(arena, until);
        VEC_PUSH(arena, &words,
                 SAY(t->d, "%s%s%s%s%s%s", place ? place : "", place ? " " : "",
                     text_equal(first, last) ? SAY(t->d, "at %s", first)
                                             : SAY(t->d, "from %s to %s", first, last),
                     *what ? " (" : "", what, *what ? ")" : ""));
        VEC_PUSH(arena, &lane.spans,
                 (struct time_span){fmax(from, 0) / t->unit_s, until / t->unit_s,
                                    kind->mark, *VEC_LAST(&words)});
    }
    lane.text = draft_some(t->d, &words, TOLD_EVENTS, "; ");
    if (lane.spans.count)
        add_lane(t, lane);
}

static void add_planned(struct sheet *t, const struct soak_method *method)
{
    struct arena *arena = t->d->arena;
    struct lane lane = {"Planned faults"};
    string_list words = {0};
    VEC_EACH(fault, &method->planned) {
        VEC_PUSH(arena, &words,
                 SAY(t->d, "%s from %s to %s (%s)", draft_hosts(t->d, &fault->nodes),
                     soak_time_text(arena, fault->from_s),
                     soak_time_text(arena, fault->until_s), fault->what));
        VEC_PUSH(arena, &lane.spans,
                 (struct time_span){fault->from_s / t->unit_s,
                                    fault->until_s / t->unit_s, MARK_NONE,
                                    *VEC_LAST(&words)});
    }
    lane.text = draft_some(t->d, &words, TOLD_EVENTS, "; ");
    if (lane.spans.count)
        add_lane(t, lane);
}

static void choose_unit(struct sheet *t)
{
    t->unit_s = 1;
    struct line line = line_of(t, t->courses.items[0]);
    double end = line.points.count ? VEC_LAST(&line.points)->x : 0;
    t->unit_s = end >= 2 * 3600 ? 3600 : end >= 600 ? 60 : 1;
    t->block->chart.x.unit = t->unit_s > 60 ? "h" : t->unit_s > 1 ? "min" : "s";
}

void soak_add_timeline(struct showcase *s, const char *load,
                       const service_list *figures)
{
    service_list events = showcase_select(s, figures, "soak.event", NULL, NULL);
    struct sheet t = {
        s, s->d,
        draft_table(s->d, SAY(s->d, "Load: %s, over time", load), NULL, "What|Course"),
        showcase_select(s, figures, "soak.course", NULL, NULL)};
    t.block->kind = BLOCK_TIMELINE;
    t.block->origins = 1U << figures->items[0]->run->origin;
    choose_unit(&t);
    for (size_t i = 0; i < COUNT_OF(event_kinds); i++)
        add_events(&t, &events, &event_kinds[i]);
    if (s->d->contract->soak)
        add_planned(&t, s->d->contract->soak);
    add_strip(&t, text_equal(load, "train")
                      ? &(struct strip){OUTLINE_RATE, "Rate", "tokens/s"}
                      : &(struct strip){OUTLINE_RATE, "Bus bandwidth", "GB/s"});
    add_strip(&t, &(struct strip){OUTLINE_SAVES, "Checkpoint", "s"});
    for (const struct strip *strip = outline_strips; strip->key; strip++)
        add_strip(&t, strip);
    t.block->text =
        SAY(s->d,
            "Times count from the start of the soak. A band spans the lowest and the "
            "highest "
            "part. Each strip has its own scale, which need not start at zero.%s%s%s",
            t.quiet.count ? " Zero throughout: " : "",
            text_join(s->d->arena, &t.quiet, "; "), t.quiet.count ? "." : "");
}

/* SPDX-License-Identifier: Apache-2.0 */
/* `status` for people, made from its JSON. */
#include "report/status.h"

#include <math.h>

#include "base/text.h"
#include "report/page.h"

enum { SHOWN = 4, LABEL_WIDTH = 11 };
/* The trend line spans at least this share of the rate, so that noise looks flat. */
#define LEAST_SPAN 0.1

#define item(page, label, ...) page_item(page, 2, LABEL_WIDTH, label, __VA_ARGS__)

static const char *text_of(const json_t *json, const char *key)
{
    const char *text = json_get_text(json, key);
    return text ? text : "";
}

static bool is_set(const json_t *json, const char *key)
{
    return json_is_true(json_object_get(json, key));
}

static const char *time_of(struct page *page, const json_t *json, const char *key)
{
    long long s = llround(fmin(json_get_number(json, key, 0), 1e12));
    return s < 60 ? arena_printf(&page->arena, "%lld s", s)
           : s < 3600
               ? arena_printf(&page->arena, "%lld min %02lld s", s / 60, s % 60)
               : arena_printf(&page->arena, "%lld h %02lld min", s / 3600, s / 60 % 60);
}

/* The last few, or the first, with the label before only one. */
static void show_list(struct page *page, const char *label, const json_t *list,
                      bool from_end,
                      const char *(*describe)(struct page *page, const json_t *entry))
{
    size_t count = json_array_size(list), shown = count < SHOWN ? count : SHOWN;
    for (size_t i = 0; i < shown; i++)
        item(page, i ? "" : label, "%s",
             describe(page, json_array_get(list, i + (from_end ? count - shown : 0))));
    if (shown < count)
        item(page, "", "and %zu %s", count - shown, from_end ? "earlier" : "more");
}

static const char *describe_case(struct page *page, const json_t *entry)
{
    const char *name = text_of(entry, "case"), *nodes = text_of(entry, "nodes");
    return text_ends(name, arena_printf(&page->arena, " %s", nodes))
               ? name
               : arena_printf(&page->arena, "%s, on %s", name, nodes);
}

static const char *describe_left_out(struct page *page, const json_t *entry)
{
    return arena_printf(&page->arena, "%s: %s", text_of(entry, "node"),
                        text_of(entry, "why"));
}

static const char *describe_damage(struct page *page, const json_t *entry)
{
    (void)page;
    return json_string_value(entry);
}

static const char *describe_silent(struct page *page, const json_t *entry)
{
    return arena_printf(&page->arena, "%s: %s%s", text_of(entry, "node"),
                        is_set(entry, "lost") ? "lost; " : "",
                        json_is_number(json_object_get(entry, "silent_s"))
                            ? arena_printf(&page->arena, "no sample for %s",
                                           time_of(page, entry, "silent_s"))
                            : "no sample yet");
}

static const char *describe_event(struct page *page, const json_t *entry)
{
    struct buffer text = {0};
    buffer_printf(&text, "at %s: %s", time_of(page, entry, "from_s"),
                  text_of(entry, "metric"));
    if (json_get_text(entry, "node"))
        buffer_printf(&text, " on %s", text_of(entry, "node"));
    if (json_object_get(entry, "gpu"))
        buffer_printf(&text, " GPU %lld", (long long)json_get_integer(entry, "gpu", 0));
    if (json_get_text(entry, "port"))
        buffer_printf(&text, " %s", text_of(entry, "port"));
    buffer_puts(&text, is_set(entry, "planned") ? " (planned)" : "");
    if (json_get_text(entry, "text"))
        buffer_printf(&text, ": %.100s", text_of(entry, "text"));
    return buffer_finish(&text, &page->arena);
}

static void show_gpus(struct page *page, const char *label, const json_t *gpus,
                      const char *key, const char *unit)
{
    struct buffer text = {0};
    size_t index;
    const json_t *gpu;
    json_array_foreach(gpus, index, gpu)
        buffer_printf(&text, "%s%s GPU %lld %.0f %s%s", index ? ", " : "",
                      text_of(gpu, "node"), (long long)json_get_integer(gpu, "gpu", 0),
                      json_get_number(gpu, key, 0), unit,
                      is_set(gpu, "throttled") ? " (throttled)" : "");
    if (text.length)
        item(page, label, "%s", text.data);
    buffer_release(&text);
}

static const char *trend_line(struct page *page, const json_t *trend)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t top = COUNT_OF(bars) - 1;
    struct buffer line = {0};
    double low = INFINITY, high = 0;
    size_t index;
    const json_t *point;
    json_array_foreach(trend, index, point)
        if (json_is_number(point)) {
            low = fmin(low, json_number_value(point));
            high = fmax(high, json_number_value(point));
        }
    low = fmin(low, high * (1 - LEAST_SPAN));
    json_array_foreach(trend, index, point) {
        double share = high > low ? (json_number_value(point) - low) / (high - low) : 0;
        buffer_puts(&line,
                    json_is_number(point) ? bars[lround(share * (double)top)] : " ");
    }
    return text_trim(buffer_finish(&line, &page->arena));
}

static void show_rate(struct page *page, const json_t *soak)
{
    double rate = json_get_number(soak, "rate", NAN),
           first = json_get_number(soak, "first_rate", NAN);
    if (isnan(rate)) {
        item(page, "rate", "none yet");
    } else if (!(first > 0)) {
        item(page, "rate", "%s %s, in the warm-up", number_format(rate, 4).text,
             text_of(soak, "rate_unit"));
    } else {
        item(page, "rate", "%s %s; %s at the start (%+.1f%%)",
             number_format(rate, 4).text, text_of(soak, "rate_unit"),
             number_format(first, 4).text, 100 * (rate / first - 1));
        item(page, "", "%s", trend_line(page, json_object_get(soak, "trend")));
    }
}

static void show_soak(struct page *page, const json_t *soak)
{
    const json_t *events = json_object_get(soak, "events");
    page_heading(
        page, arena_printf(
                  &page->arena, "Soak under the %s load, leg %lld%s%s",
                  text_of(soak, "load"), (long long)json_get_integer(soak, "legs", 0),
                  json_get_text(soak, "ending") ? ": " : "", text_of(soak, "ending")));
    item(page, "watched", "%s of %s; %s left", time_of(page, soak, "watched_s"),
         time_of(page, soak, "duration_s"), time_of(page, soak, "left_s"));
    if (json_get_number(soak, "gap_s", 0) >= 1)
        item(page, "unwatched", "%s, on the worst node", time_of(page, soak, "gap_s"));
    show_rate(page, soak);
    if (json_get_number(soak, "wrong", 0) > 0)
        item(page, "wrong data", "%.0f", json_get_number(soak, "wrong", 0));
    show_gpus(page, "hottest", json_object_get(soak, "hottest"), "temperature", "C");
    show_gpus(page, "slowest", json_object_get(soak, "slowest"), "clock", "MHz");
    show_list(page, "silent", json_object_get(soak, "silent"), false, describe_silent);
    show_list(page, "events", events, true, describe_event);
    if (!json_array_size(events))
        item(page, "events", "none");
}

static const char *describe_state(const char *state)
{
    return text_equal(state, "running") ? "a controller is running"
           : text_equal(state, "unattended")
               ? "unfinished, and no controller runs on this machine"
           : text_equal(state, "stopped")
               ? "stopped; the same command goes on from here"
           : text_equal(state, "blocked") ? "blocked by an earlier stage, which failed "
                                            "or has no results; see `shakedown judge`"
                                          : "finished";
}

void status_print(FILE *out, const json_t *status)
{
    struct page page = page_open(out);
    const json_t *run = json_object_get(status, "run"),
                 *soaks = json_object_get(status, "soaks"), *soak;
    size_t index;
    page_line(&page, TONE_STRONG, "%s%s: %s", text_of(status, "folder"),
              is_set(status, "simulated") ? " (simulated)" : "",
              describe_state(text_of(status, "state")));
    if (run)
        item(&page, is_set(run, "ended") ? "last stage" : "stage",
             "%s, begun %s; cases: %lld finished, %zu in hand, %lld waiting",
             text_of(run, "stage"), text_of(run, "started"),
             (long long)json_get_integer(run, "finished", 0),
             json_array_size(json_object_get(run, "in_hand")),
             (long long)json_get_integer(run, "waiting", 0));
    show_list(&page, "in hand", json_object_get(run, "in_hand"), false, describe_case);
    string_list not_run = json_copy_list(&page.arena, status, "not_run");
    if (not_run.count)
        item(&page, "not run", "%s", text_join(&page.arena, &not_run, ", "));
    show_list(&page, "left out", json_object_get(status, "left_out"), false,
              describe_left_out);
    show_list(&page, "damage", json_object_get(status, "damage"), false,
              describe_damage);
    if (json_object_get(status, "entry_age_s"))
        item(&page, "last entry", "%s ago", time_of(&page, status, "entry_age_s"));
    if (json_object_get(status, "piece_age_s"))
        item(&page, "last piece", "%s ago", time_of(&page, status, "piece_age_s"));
    json_array_foreach(soaks, index, soak)
        show_soak(&page, soak);
    page_close(&page);
}

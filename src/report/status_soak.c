/* SPDX-License-Identifier: Apache-2.0 */
/* What `status` shows of a soak. */
#include "report/status.h"

#include <math.h>
#include <string.h>

#include "tools/soak/account.h"

enum { SHOWN_GPUS = 3, TREND_POINTS = 32, LATE_INTERVALS = 3 };

struct ranked_gpu {
    const char *node;
    const struct standing_gpu *gpu;
    double badness;
};

static bool is_silent(const struct soak_standing *standing,
                      const struct standing_node *node, double interval_s)
{
    double since_s = standing->now_s - (isnan(node->sampled_s) ? 0 : node->sampled_s);
    return node->is_lost || since_s > LATE_INTERVALS * interval_s + 1;
}

static json_t *silent_json(const struct soak_standing *standing, double interval_s)
{
    json_t *list = json_array();
    VEC_EACH(node, &standing->nodes)
        if (is_silent(standing, node, interval_s))
            json_array_append_new(
                list, json_pack("{so sb so}", "node", json_text(node->name), "lost",
                                node->is_lost, "silent_s",
                                json_quantity(standing->now_s - node->sampled_s)));
    return list;
}

static void rank_gpu(struct ranked_gpu worst[SHOWN_GPUS], struct ranked_gpu offered)
{
    for (size_t i = 0; i < SHOWN_GPUS && offered.gpu && !isnan(offered.badness); i++) {
        struct ranked_gpu held = worst[i];
        if (held.gpu && offered.badness <= held.badness)
            continue;
        memmove(worst + i + 1, worst + i, (SHOWN_GPUS - 1 - i) * sizeof *worst);
        worst[i] = offered;
        return;
    }
}

static json_t *worst_gpus(const struct soak_standing *standing, bool by_heat)
{
    struct ranked_gpu worst[SHOWN_GPUS] = {0};
    json_t *list = json_array();
    VEC_EACH(node, &standing->nodes)
        VEC_EACH(gpu, &node->gpus)
            if (!node->is_lost)
                rank_gpu(worst,
                         (struct ranked_gpu){node->name, gpu,
                                             by_heat ? gpu->temperature : -gpu->clock});
    for (size_t i = 0; i < SHOWN_GPUS && worst[i].gpu; i++) {
        const struct standing_gpu *gpu = worst[i].gpu;
        json_array_append_new(
            list, json_pack("{so si so so sb}", "node", json_text(worst[i].node), "gpu",
                            gpu->index, "temperature", json_quantity(gpu->temperature),
                            "clock", json_quantity(gpu->clock), "throttled",
                            gpu->is_throttled));
    }
    return list;
}

static double first_rate(const struct soak_course *course)
{
    for (size_t i = 0; i < course->bins; i++)
        if (!isnan(course->rate.bins[i]))
            return course->rate.bins[i];
    return NAN;
}

static json_t *trend_json(const struct soak_course *course)
{
    json_t *list = json_array();
    size_t width = (course->bins + TREND_POINTS - 1) / TREND_POINTS;
    for (size_t from = 0; from < course->bins; from += width) {
        double sum = 0, count = 0;
        for (size_t i = from; i < from + width && i < course->bins; i++) {
            sum += isnan(course->rate.bins[i]) ? 0 : course->rate.bins[i];
            count += !isnan(course->rate.bins[i]);
        }
        json_array_append_new(list, json_quantity(count ? sum / count : NAN));
    }
    return list;
}

static json_t *event_json(const struct course_event *event)
{
    json_t *json = json_object();
    json_put_text(json, "metric", event->metric);
    json_put_number(json, "from_s", event->from_s);
    json_put_number(json, "until_s", event->until_s);
    json_put_text(json, "node", event->node);
    if (event->gpu >= 0)
        json_put_number(json, "gpu", event->gpu);
    json_put_text(json, "port", event->port);
    json_put_text(json, "text", event->text);
    json_put_bool(json, "planned", event->is_planned);
    return json;
}

static json_t *soak_json(const struct soak_standing *standing, double interval_s)
{
    json_t *json = json_object(), *events = json_array();
    json_put_text(json, "soak", standing->soak);
    json_put_text(json, "load", standing->load);
    json_put_number(json, "legs", (double)standing->legs);
    json_put_bool(json, "open", standing->is_open);
    json_put_text(json, "ending", standing->is_open ? NULL : standing->ending);
    json_put_number(json, "duration_s", standing->duration_s);
    json_put_number(json, "watched_s", standing->watched_s);
    json_put_number(json, "left_s",
                    fmax(0, standing->duration_s - standing->watched_s));
    json_put_number(json, "gap_s", standing->gap_s);
    json_put_number(json, "rate", standing->rate);
    json_put_number(json, "first_rate", first_rate(&standing->course));
    json_put_text(json, "rate_unit", standing->rate_unit);
    json_put_number(json, "wrong", standing->wrong);
    json_object_set_new(json, "trend", trend_json(&standing->course));
    json_object_set_new(json, "hottest", worst_gpus(standing, true));
    json_object_set_new(json, "slowest", worst_gpus(standing, false));
    json_object_set_new(json, "silent", silent_json(standing, interval_s));
    VEC_EACH(event, &standing->course.events)
        json_array_append_new(events, event_json(event));
    json_object_set_new(json, "events", events);
    return json;
}

json_t *status_soaks(const struct status_view *view)
{
    const struct soak_book *book = gathered_state(&view->streams, tool_soak.name);
    json_t *list = json_array();
    for (size_t i = 0; book && i < soak_book_count(book); i++) {
        struct arena scratch = {0};
        struct soak_standing standing = soak_book_standing(&scratch, book, i);
        json_array_append_new(list, soak_json(&standing, view->interval_s));
        arena_release(&scratch);
    }
    return list;
}

/* SPDX-License-Identifier: Apache-2.0
 * Turns a mix or a trace into the requests that are offered. */
#include "analysis/inference/traffic.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/inference/draws.h"
#include "base/map.h"

/* Each has draws of its own, so that other lengths leave the times as they were. */
enum stream { STREAM_TIMES, STREAM_ORDER, STREAM_LENGTHS };

static uint64_t stream_of(const struct inference_method *method, enum stream stream)
{
    return draw_seed((uint64_t)method->seed, stream, NULL);
}

static int compare_due(const void *a, const void *b)
{
    const struct offer *left = a, *right = b;
    return (left->due_us > right->due_us) - (left->due_us < right->due_us);
}

/* Given their count, Poisson arrivals lie anywhere in their span alike. Drawn so, they
 * have just the agreed rate, which a sum of random gaps would miss. */
static void draw_times(const struct inference_method *method, offer_list *offers)
{
    uint64_t state = stream_of(method, STREAM_TIMES);
    size_t last = offers->count - 1;
    for (size_t i = 0; i <= last; i++)
        offers->items[i].due_us = llround((double)i * 1e6 / method->rate);
    if (!method->is_poisson)
        return;
    uint64_t span_us = (uint64_t)offers->items[last].due_us;
    for (size_t i = 1; i < last; i++)
        offers->items[i].due_us = (int64_t)draw_below(&state, span_us + 1);
    qsort(offers->items, offers->count, sizeof *offers->items, compare_due);
}

static int draw_length(uint64_t *state, const int range[2])
{
    return range[0] + (int)draw_below(state, (uint64_t)(range[1] - range[0]) + 1);
}

/* Each entry gets its share to within one request, and only the order is left to
 * chance: no seed spares the service its longest prompts. */
static void draw_lengths(const struct inference_method *method, offer_list *offers)
{
    uint64_t lengths = stream_of(method, STREAM_LENGTHS),
             order = stream_of(method, STREAM_ORDER);
    const struct inference_mix *mix = method->mix.items;
    double total = 0, so_far = mix->weight;
    VEC_EACH(entry, &method->mix)
        total += entry->weight;
    for (size_t i = 0; i < offers->count; i++) {
        while (mix < VEC_LAST(&method->mix) &&
               ((double)i + 0.5) * total > so_far * (double)offers->count)
            so_far += (++mix)->weight;
        struct offer *place = &offers->items[draw_below(&order, i + 1)];
        offers->items[i].input = place->input;
        offers->items[i].output = place->output;
        place->input = draw_length(&lengths, mix->input);
        place->output = draw_length(&lengths, mix->output);
    }
}

static int name_tenants(struct arena *arena, const struct inference_method *method,
                        const arrival_list *arrivals, offer_list *offers,
                        struct error *err)
{
    const struct inference_tenant *first = method->tenants.items;
    struct map by_name = {0};
    bool *sends = ARENA_ARRAY(arena, bool, method->tenants.count);
    size_t unnamed = 0;
    VEC_EACH(tenant, &method->tenants)
        map_put(arena, &by_name, tenant->name, tenant);
    for (size_t i = 0; i < offers->count; i++) {
        const char *name = arrivals ? arrivals->items[i].tenant : NULL;
        const struct inference_tenant *tenant =
            name ? map_get(&by_name, name) : first + unnamed++ % method->tenants.count;
        if (!tenant)
            return error_set(err, "the trace's tenant '%s' is not among `tenants`",
                             name);
        offers->items[i].tenant = (size_t)(tenant - first);
        sends[tenant - first] = true;
    }
    /* Nothing of a tenant that sends nothing could leak, or reach it. */
    for (size_t i = 0; arrivals && i < method->tenants.count; i++)
        if (!sends[i])
            return error_set(err,
                             "the trace has no request for the tenant '%s': list those "
                             "that it has under `tenants`",
                             first[i].name);
    return 0;
}

/* Evenly through the run, and each in its turn. */
static int plant_answers(const struct inference_method *method, offer_list *offers,
                         struct error *err)
{
    size_t kinds = method->answers.count,
           count = (size_t)llround(method->answer_share * (double)offers->count);
    if (kinds > offers->count)
        return error_set(err, "there are more `answers` than requests to ask them in");
    count = count > kinds ? count : kinds;
    for (size_t i = 0; kinds && i < count; i++) {
        struct offer *offer = &offers->items[(2 * i + 1) * offers->count / (2 * count)];
        offer->answer = &method->answers.items[i % kinds];
        offer->prompt = NULL;
        offer->input = traffic_words(offer->answer->prompt);
        offer->output = offer->answer->output;
    }
    return 0;
}

static int apply_speed(offer_list *offers, double speed, struct error *err)
{
    if (!(speed > 0) ||
        (double)VEC_LAST(offers)->due_us / speed > INFERENCE_LONGEST_S * 1e6)
        return error_set(err, "at a speed of %g the traffic takes more than 7 d",
                         speed);
    VEC_EACH(offer, offers)
        offer->due_us = llround((double)offer->due_us / speed);
    return 0;
}

int traffic_offers(struct arena *arena, const struct inference_method *method,
                   const arrival_list *arrivals, double speed, offer_list *offers,
                   struct error *err)
{
    size_t count = arrivals ? arrivals->count : (size_t)method->requests;
    if (count == 0)
        return error_set(err, "the traffic has no requests");
    *offers = (offer_list){ARENA_ARRAY(arena, struct offer, count), count, count};
    for (size_t i = 0; arrivals && i < count; i++) {
        const struct inference_arrival *arrival = &arrivals->items[i];
        offers->items[i] = (struct offer){llround(arrival->due_s * 1e6), arrival->input,
                                          arrival->output, .prompt = arrival->prompt};
    }
    if (!arrivals) {
        draw_times(method, offers);
        draw_lengths(method, offers);
    }
    return name_tenants(arena, method, arrivals, offers, err) < 0 ||
                   plant_answers(method, offers, err) < 0
               ? -1
               : apply_speed(offers, arrivals ? speed * method->trace.speed : speed,
                             err);
}

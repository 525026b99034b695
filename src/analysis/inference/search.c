/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/inference/search.h"

#include <math.h>

#include "base/stats.h"
#include "base/text.h"

enum { DIGITS = 4 };
/* Rates closer than these are one rate; and not worth another run. */
#define SAME_WITHIN 1.0005
#define CLOSE_ENOUGH 1.01

static double last_digit(double rate)
{
    return pow(10, floor(log10(rate)) - (DIGITS - 1));
}

double search_round(double rate)
{
    double rounded = 0;
    return number_parse(number_format(rate, DIGITS).text, &rounded) ? rounded : 0;
}

static double round_up(double rate)
{
    double rounded = search_round(rate);
    return at_least(rounded, rate) ? rounded : search_round(rounded + last_digit(rate));
}

static double lowest_above(const struct search *search, enum search_outcome outcome,
                           double rate)
{
    double lowest = INFINITY;
    VEC_EACH(step, &search->steps)
        if (step->outcome == outcome && step->rate > rate)
            lowest = fmin(lowest, step->rate);
    return lowest;
}

struct search_result search_conclude(const struct search *search)
{
    struct search_result result = {0, lowest_above(search, SEARCH_MISSED, 0)};
    VEC_EACH(step, &search->steps)
        if (step->outcome == SEARCH_MET && step->rate < result.missed)
            result.met = fmax(result.met, step->rate);
    return result;
}

static bool lies_between(double low, double rate, double high)
{
    return rate > low * SAME_WITHIN && rate * SAME_WITHIN < high;
}

/* A gate's floor comes first, so that even a short search decides it. What keeps a
 * step from proving anything would do so at higher rates too. */
double search_next(const struct inference_method *method, const struct search *search)
{
    struct search_result result = search_conclude(search);
    double low = result.met,
           high = fmin(result.missed, lowest_above(search, SEARCH_UNPROVEN, low)),
           from = search_round(method->search.from), to = round_up(method->search.to);
    int taken = 0;
    VEC_EACH(step, &search->steps)
        taken += step->rate > 0;
    if (taken >= method->search.steps)
        return 0;
    VEC_EACH(floor, &search->floors)
        if (*floor >= from && *floor <= to && lies_between(low, round_up(*floor), high))
            return round_up(*floor);
    if (low == 0)
        return lies_between(low, from, high) ? from : 0;
    if (isinf(high))
        return lies_between(low, to, high) ? to : 0;
    return high > low * CLOSE_ENOUGH ? search_round((low + high) / 2) : 0;
}

const char *search_describe(struct arena *arena, const struct search_step *step)
{
    static const char *const outcomes[] = {[SEARCH_MET] = "meets the gates",
                                           [SEARCH_MISSED] = "misses the gates: ",
                                           [SEARCH_UNPROVEN] =
                                               "proves nothing either way: "};
    return arena_printf(arena, "the search's run%s%s%s %s%s", step->rate ? " at " : "",
                        step->rate ? number_format(step->rate, DIGITS).text : "",
                        step->rate ? " requests/s" : "", outcomes[step->outcome],
                        step->reason ? step->reason : "");
}

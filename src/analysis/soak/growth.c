/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/soak/growth.h"

#include <math.h>
#include <string.h>

#include "analysis/soak/change.h"

enum { STRETCHES = 12, SETTLING_STRETCHES = 2, ERROR_PERIODS = 24 };
#define LEAST_GROWTH_MIB 64
#define LEAST_SLOWING_S 0.25
/* A healthy GPU may correct this many errors. At most this share of fleets of such GPUs
 * is to have one named. */
#define STRAYS_A_DAY 2.0
#define UNLUCKY_FLEETS 0.01
/* In more days, the chance of no stray at all would underflow. */
enum { DAY_S = 24 * 3600, MOST_DAYS = 300 };

/* A life in stretches. The floor of each is what its checkpoints gave back to. */
struct floors {
    size_t rise_count;
    double first, rises[STRETCHES - 1];
    int bins[STRETCHES];
};

static struct floors floors_of(const struct points *points)
{
    size_t count = points->count < STRETCHES ? points->count : STRETCHES;
    struct floors floors = {count - 1};
    double last = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = i * points->count / count, end = (i + 1) * points->count / count;
        double lowest = points_ranked(points, first, end - first, (end - first) / 6);
        *(i ? &floors.rises[i - 1] : &floors.first) = lowest - last;
        floors.bins[i] = points->bins[first];
        last = lowest;
    }
    return floors;
}

/* No rise counts for more than the third largest, since one step can make two. */
static double steady_rise(const struct floors *floors)
{
    double later[STRETCHES];
    size_t count = floors->rise_count - SETTLING_STRETCHES;
    memcpy(later, floors->rises + SETTLING_STRETCHES, count * sizeof *later);
    return values_ranked(later, count, count - 3);
}

/* How much one rise usually differs from the next. */
static double unevenness(const struct floors *floors)
{
    double changes[STRETCHES];
    size_t count = floors->rise_count - 1;
    for (size_t i = 0; i < count; i++)
        changes[i] = fabs(floors->rises[i + 1] - floors->rises[i]);
    return values_ranked(changes, count, count / 2);
}

static struct growth growth_in_life(const struct soak_course *course,
                                    const struct points *points)
{
    struct floors floors = floors_of(points);
    double steady = steady_rise(&floors), total = 0, lately = 0, given_back = 0;
    int onset = -1;
    for (size_t i = 0; i < floors.rise_count; i++) {
        double rise = fmin(floors.rises[i], steady);
        rise = i < SETTLING_STRETCHES ? fmax(rise, 0) : rise;
        total += rise;
        lately += i + 4 >= floors.rise_count ? rise : 0;
        given_back = fmax(given_back, -rise);
        onset = onset < 0 && rise > steady / 2 ? floors.bins[i] : onset;
    }
    /* The floors span one stretch less than the life. */
    total += total / (double)floors.rise_count;
    bool has_settled = lately < total / 8;
    bool is_sawtooth = given_back > total / 3;
    bool is_chance = total < 4 * unevenness(&floors);
    if (total < LEAST_GROWTH_MIB || has_settled || is_sawtooth || is_chance)
        return (struct growth){0};
    return (struct growth){100 * total / fmax(floors.first, LEAST_GROWTH_MIB),
                           onset * course->bin_s,
                           (points->bins[points->count - 1] + 1) * course->bin_s};
}

static size_t bin_at(const struct soak_course *course, double second)
{
    return (size_t)fmin(fmax(second / course->bin_s, 0), (double)course->bins);
}

struct growth growth_of_memory(const struct soak_course *course,
                               const struct soak_series *mebibytes)
{
    struct growth most = {NAN};
    VEC_EACH(life, &course->lives) {
        struct points points;
        /* A bin at a restart may have samples of both lives. */
        points_take(&points, mebibytes,
                    bin_at(course, life->from_s) + (life != course->lives.items),
                    life == VEC_LAST(&course->lives) ? course->bins
                                                     : bin_at(course, life->until_s));
        if (points.count < FEWEST_BINS)
            continue;
        struct growth growth = growth_in_life(course, &points);
        most = growth.value <= most.value ? most : growth;
    }
    return most;
}

/* Strays come at random, so a GPU's count of them is Poisson's. */
double growth_stray_errors(const struct soak_course *course, size_t gpus)
{
    double days = 0;
    VEC_EACH(life, &course->lives)
        days += (life->until_s - life->from_s) / DAY_S;
    double mean = STRAYS_A_DAY * fmin(fmax(days, 0), MOST_DAYS), chance = exp(-mean),
           beyond = 1 - chance;
    int count = 0;
    while (beyond * (double)gpus > UNLUCKY_FLEETS && chance > 0) {
        chance *= mean / ++count;
        beyond -= chance;
    }
    return count;
}

struct growth growth_of_errors(const struct soak_course *course,
                               const struct soak_series *counts, double strays)
{
    struct points points;
    points_take(&points, counts, 0, course->bins);
    if (points.count < FEWEST_BINS)
        return (struct growth){NAN};
    struct growth growth = {0};
    size_t last = SIZE_MAX;
    double total = 0;
    for (size_t i = 0; i < points.count; i++) {
        size_t period = i * ERROR_PERIODS / points.count;
        if (points.values[i] <= 0)
            continue;
        if (last == SIZE_MAX)
            growth.from_s = points.bins[i] * course->bin_s;
        growth.value += last != SIZE_MAX && period != last;
        growth.until_s = (points.bins[i] + 1) * course->bin_s;
        last = period;
        total += points.values[i];
    }
    return growth.value > 0 && total > strays ? growth : (struct growth){0};
}

/* Whether the load went on for much longer after its last save than between any two. */
static bool have_stopped(const struct soak_course *course, const struct points *saves)
{
    struct points rates;
    int longest = saves->bins[0] + 1;
    for (size_t i = 1; i < saves->count; i++)
        if (saves->bins[i] - saves->bins[i - 1] > longest)
            longest = saves->bins[i] - saves->bins[i - 1];
    points_take(&rates, &course->rate, (size_t)saves->bins[saves->count - 1] + 1,
                course->bins);
    return rates.count > 2 * (size_t)longest + 2 && rates.count > course->bins / 4;
}

struct growth growth_of_saves(const struct soak_course *course)
{
    struct points points;
    points_take(&points, &course->checkpoint_s, 0, course->bins);
    if (points.count < FEWEST_SAVES || have_stopped(course, &points))
        return (struct growth){NAN};
    size_t some = points.count / 4 > 2 ? points.count / 4 : 2;
    double first = points_median(&points, 0, points.count < 2 * some ? 1 : some),
           last = points_ranked(&points, points.count - some, some, (some - 1) / 2);
    if (first <= 0 || last - first < LEAST_SLOWING_S)
        return (struct growth){0};
    struct ramp ramp = change_ramp(&points);
    return (struct growth){100 * (last - first) / first, change_onset(&ramp, course),
                           (double)course->bins * course->bin_s};
}

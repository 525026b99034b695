/* SPDX-License-Identifier: Apache-2.0
 * Reads lists of nodes and a monitor's samples, for the probe and for its reader. */
#include "tools/drill/answers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "tools/log.h"

/* In seconds, this is the year 5138; in milliseconds, 1973. */
#define LATEST_S 1e11

static char *plain_copy(struct arena *arena, const char *text)
{
    char *copy =
        arena_strdup(arena, text_starts(text, "\xef\xbb\xbf") ? text + 3 : text);
    text_strip_colour(copy);
    return copy;
}

struct named_nodes answers_nodes(struct arena *arena, const struct cluster *cluster,
                                 const char *text)
{
    struct named_nodes named = {0};
    string_list lines = text_split(arena, plain_copy(arena, text), '\n');
    VEC_EACH(line, &lines) {
        const char *list = text_trim((char *)*line);
        string_list names = {0};
        struct error ignored;
        if (*list && hostlist_expand(arena, list, &names, &ignored) < 0 &&
            !named.stranger)
            named.stranger = list;
        VEC_EACH(name, &names) {
            const struct host *host = cluster_find(cluster, *name);
            if (!host && !named.stranger)
                named.stranger = *name;
            if (host && !map_get(&named.has, host->name)) {
                map_put(arena, &named.has, host->name, host);
                VEC_PUSH(arena, &named.nodes, host->name);
            }
        }
    }
    return named;
}

string_list answers_spread(struct arena *arena, const struct drill *drill,
                           const struct named_nodes *before,
                           const struct named_nodes *now)
{
    string_list gone = {0};
    VEC_EACH(node, &before->nodes)
        if (!map_get(&now->has, *node) && !list_has(&drill->radius, *node))
            VEC_PUSH(arena, &gone, *node);
    return gone;
}

/* A time with no zone could be any of a day's, so it is not one. */
static double parse_date(const char *text)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    char *end = (char *)rest;
    double fraction = rest && *rest == '.' ? strtod(rest, &end) : 0;
    rest = end && *end ? strptime(end, "%z", &zone) : NULL;
    return rest && !*rest ? (double)(timegm(&parts) - zone.tm_gmtoff) + fraction : NAN;
}

static double parse_time(const char *text)
{
    double time;
    if (!number_parse(text, &time))
        return parse_date(text);
    while (time > LATEST_S)
        time /= 1000;
    return time;
}

static enum health health_of(const struct drill *drill, const char *state)
{
    static const char *const good[] = {"up", "ok", "healthy", "1", NULL},
                             *const gap[] = {"down",   "0",       "unknown", "stale",
                                             "absent", "missing", "nodata",  "null",
                                             "nan",    NULL};
    return list_has(&drill->monitoring.healthy, state) ? HEALTH_GOOD
           : list_has(&drill->monitoring.gap, state)   ? HEALTH_GAP
           : text_index(state, good) >= 0              ? HEALTH_GOOD
           : text_index(state, gap) >= 0               ? HEALTH_GAP
                                                       : HEALTH_UNKNOWN;
}

static int compare_samples(const void *first, const void *second)
{
    const struct monitor_sample *a = first, *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

struct monitor_answer answers_samples(struct arena *arena, const struct drill *drill,
                                      const char *text)
{
    struct monitor_answer answer = {0};
    string_list lines = text_split(arena, plain_copy(arena, text), '\n');
    VEC_EACH(line, &lines) {
        char *words[3];
        size_t count =
            text_words(text_replace(arena, *line, ",", " "), words, COUNT_OF(words));
        if (count == 0 || *words[0] == '#')
            continue;
        struct monitor_sample sample = {
            parse_time(words[0]),
            count == 2 ? health_of(drill, text_lower(words[1])) : HEALTH_UNKNOWN};
        if (!isnan(sample.time) && sample.health != HEALTH_UNKNOWN)
            VEC_PUSH(arena, &answer.samples, sample);
        else if (!answer.oddity)
            answer.oddity = text_trim((char *)*line);
    }
    if (answer.samples.count)
        qsort(answer.samples.items, answer.samples.count, sizeof *answer.samples.items,
              compare_samples);
    return answer;
}

size_t answers_healthy(const struct monitor_answer *answer, double from, double until)
{
    size_t count = 0;
    double last = -INFINITY;
    VEC_EACH(sample, &answer->samples) {
        if (sample->health != HEALTH_GOOD || sample->time < from ||
            sample->time > until)
            continue;
        count += sample->time > last;
        last = sample->time;
    }
    return count;
}

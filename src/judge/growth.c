/* SPDX-License-Identifier: Apache-2.0 */
/* The form `growth`: a counter is judged by how much it rose between looks at it. */

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "judge/tally.h"
#include "tools/fields.h"
#include "tools/rdma/counters.h"

struct look {
    struct sample *sample;
    double value;     /* of a saturated counter, the least that it can be */
    const char *time; /* its label; NULL only if the journal orders it */
    bool is_imported;
};

typedef VEC(struct look) look_list;

/* Two tools, or we and a vendor, may count from different starts. */
static int compare_series(const struct look *a, const struct look *b)
{
    if (a->is_imported != b->is_imported)
        return a->is_imported - b->is_imported;
    return strcmp(a->sample->run->run->format, b->sample->run->run->format);
}

static int compare_times(const char *a, const char *b)
{
    int order = text_equal(b, "before") - text_equal(a, "before");
    return order ? order : strcmp(a, b);
}

static int compare_looks(const void *first, const void *second)
{
    const struct look *a = first, *b = second;
    int order = compare_series(a, b);
    if (!order && a->is_imported)
        order = compare_times(a->time, b->time);
    if (!order && a->is_imported)
        order = (a->value < b->value) - (a->value > b->value);
    return order ? order : a->sample < b->sample ? -1 : 1;
}

static bool is_side(const char *time)
{
    return text_equal(time, "before") || text_equal(time, "after");
}

/* Whether their text puts them in order: both are sides, or both begin with a date and
 * are written alike, in one zone. */
static bool are_comparable(const char *a, const char *b)
{
    char day[sizeof "2027-03-01"];
    int64_t date;
    snprintf(day, sizeof day, "%.10s", a);
    if (is_side(a) || !date_parse(day, &date) || strlen(a) != strlen(b))
        return is_side(a) && is_side(b);
    bool in_zone = false;
    for (size_t i = 0; a[i]; i++) {
        in_zone |= i >= sizeof day && (a[i] == '+' || a[i] == '-');
        if (a[i] != b[i] && (in_zone || !char_is_digit(a[i]) || !char_is_digit(b[i])))
            return false;
        if (a[i] == 'M' && (a[i - 1] == 'A' || a[i - 1] == 'P'))
            return false; /* 12 comes before 1 on that clock */
    }
    return true;
}

static void hold_gap(struct judge *judge, struct tally *tally,
                     const struct sample *sample, const char *reason)
{
    outcome_hold_at(judge, tally, sample, "%s", reason);
    tally->gap_count++;
}

/* A gate of the fabric stage is about the fabric's ports, during that stage's tests. */
static bool is_beside_the_point(const struct judge *judge, const struct gate *gate,
                                const struct sample *sample)
{
    if (gate->stages != STAGE_BIT(STAGE_RDMA))
        return false;
    const struct cluster *cluster = &judge->contract->cluster;
    const char *device = labels_get(sample->view->all, "device"),
               *node = labels_get(sample->view->all, "node");
    const string_list *devices =
        node ? cluster_devices(cluster, node) : &cluster->nic_devices;
    return !strcmp(sample->run->run->format, "inventory") ||
           (device && devices->count && !gate_term(gate, "device") &&
            !list_has(devices, device) && !text_starts(device, RDMA_LID_DEVICE));
}

/* Screening drops a saturated counter, which may be one that ran full under the load.
 */
static bool is_saturated(const struct judge *judge, const struct gate *gate,
                         const struct sample *sample)
{
    const string_list *hosts = &sample->view->place->hosts;
    return sample->kind == VALUE_UNAVAILABLE &&
           text_starts(sample->text, RDMA_SATURATED) && !sample->run->copy &&
           !history_is_spared(judge, hosts) &&
           !history_change_since(judge, sample->run->run->sequence, hosts,
                                 gate->stages);
}

/* Take the samples of a place out of the count, and list those that are looks. */
static void gather(struct judge *judge, struct tally *tally, struct group *group,
                   struct sample *first, struct sample *end, look_list *looks)
{
    looks->count = 0;
    for (struct sample *sample = first; sample < end; sample++) {
        struct look look = {sample, sample->number,
                            labels_get(sample->view->all, "time"),
                            sample->run->run->origin == ORIGIN_IMPORTED};
        bool saturated = is_saturated(judge, tally->gate, sample);
        if (saturated)
            look.value = leading_number(text_after(sample->text, RDMA_SATURATED));
        else if (sample->use == USE_COUNTS && sample->kind == VALUE_NUMBER)
            group->counted -= !sample->view->place->foreign;
        else
            continue;
        sample->use = USE_DROPPED;
        if (is_beside_the_point(judge, tally->gate, sample))
            continue;
        if (saturated)
            hold_gap(judge, tally, sample,
                     arena_printf(judge->arena, "%s is unavailable: %s", group->metric,
                                  sample->text));
        if (look.time || !look.is_imported)
            VEC_PUSH(judge->arena, looks, look);
        else
            outcome_remark(
                judge, tally,
                "an imported look counts only with the label `time`: before, "
                "after, or such as 2027-03-01T12:00:00Z");
    }
    if (looks->count > 1)
        qsort(looks->items, looks->count, sizeof *looks->items, compare_looks);
}

/* The last look takes the rise. Returns whether there were two to take it from. */
static bool fold_series(struct judge *judge, struct tally *tally, struct group *group,
                        const struct look *first, const struct look *end)
{
    const struct look *last = first;
    double rise = 0;
    for (const struct look *look = first + 1; look < end; look++) {
        if (look->is_imported && !are_comparable(last->time, look->time))
            return false;
        if (look->is_imported && !strcmp(last->time, look->time)) {
            if (look->value != last->value)
                hold_gap(judge, tally, look->sample,
                         "two looks with the same `time` differ: label each with its "
                         "own device, nic or time");
            continue;
        }
        /* Between two tests a cable may be moved. One that fell was reset. */
        if (!text_equal(last->time, "after") || !text_equal(look->time, "before"))
            rise += look->value - (look->value < last->value ? 0 : last->value);
        last = look;
    }
    struct sample *sample = last->sample;
    if (last == first || (sample->kind != VALUE_NUMBER && rise == 0))
        return false;
    if (text_equal(last->time, "before"))
        hold_gap(judge, tally, sample, "the look after the last test is missing");
    group->unit = group->unit ? group->unit : unit_find("count");
    *sample = (struct sample){rise,         NULL,          sample->view, sample->run,
                              sample->line, sample->order, VALUE_NUMBER, USE_COUNTS};
    group->counted += !sample->view->place->foreign;
    return true;
}

static void fold_place(struct judge *judge, struct tally *tally, struct group *group,
                       const look_list *looks)
{
    const struct look *lone = NULL;
    bool has_rise = false;
    for (size_t from = 0, to; from < looks->count; from = to) {
        const struct look *first = &looks->items[from];
        for (to = from + 1; to < looks->count; to++)
            if (compare_series(first, &looks->items[to]))
                break;
        has_rise |= fold_series(judge, tally, group, first, looks->items + to);
        if (!lone && first->sample->kind == VALUE_NUMBER)
            lone = first;
    }
    if (lone && !has_rise)
        hold_gap(
            judge, tally, lone->sample,
            lone->is_imported
                ? "its growth takes two looks by one tool, whose labels `time` are "
                  "before and after, or written alike as in 2027-03-01T12:00:00Z"
                : "its growth takes two looks by `run`, as before and after a load");
}

void growth_fold(struct judge *judge, struct tally *tally, struct group *group)
{
    look_list looks = {0};
    for (size_t from = 0, to; from < group->samples.count; from = to) {
        to = group_place_end(group, from);
        gather(judge, tally, group, group->samples.items + from,
               group->samples.items + to, &looks);
        fold_place(judge, tally, group, &looks);
    }
}

/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/locate_inquiry.h"

#include <stdlib.h>

#include "base/text.h"

enum { MOST_WANTED = 32 };

/* One that may yet be settled under another condition. */
struct open_suspect {
    const struct series *series;
    const struct suspect *suspect;
};

const char *const inquiry_metrics[] = {"rdma.bandwidth", "tcp.bandwidth", NULL};

static const char *label_of(const struct labels *own, const struct labels *facts,
                            const char *key)
{
    const char *value = labels_get(own, key);
    return value || !facts ? value : labels_get(facts, key);
}

bool inquiry_ends(struct inquiry *inquiry, const struct labels *own,
                  const struct labels *facts, struct path_sample *sample)
{
    const char *rail = label_of(own, facts, "rail"),
               *peer_rail = label_of(own, facts, "peer_rail");
    sample->node = label_of(own, facts, "node");
    sample->peer = label_of(own, facts, "peer");
    sample->rail = rail ? rail : "0";
    sample->peer_rail = peer_rail ? peer_rail : sample->rail;
    sample->device = label_of(own, facts, "device");
    sample->is_alone = text_equal(label_of(own, facts, "alone"), "true");
    inquiry->has_rails |= rail != NULL;
    return sample->node && sample->peer;
}

struct series *inquiry_series(struct arena *arena, struct inquiry *inquiry,
                              const void *owner, const char *metric,
                              const struct labels *conditions)
{
    const void *key[] = {owner, metric, conditions};
    struct map_entry *entry = map_entry(arena, &inquiry->by_key, key, sizeof key);
    if (!entry->value) {
        struct series *series = entry->value = ARENA_NEW(arena, struct series);
        *series = (struct series){.metric = metric, .conditions = conditions};
        series_list *list =
            owner == &inquiry->failures ? &inquiry->failures : &inquiry->series;
        VEC_PUSH(arena, list, series);
    }
    return entry->value;
}

void series_add(struct series *series, struct path_sample sample)
{
    if (series->samples.count == series->samples.capacity) {
        series->samples.capacity = series->samples.capacity * 2 + 1;
        series->samples.items = memory_required(reallocarray(
            series->samples.items, series->samples.capacity, sizeof sample));
    }
    series->samples.items[series->samples.count++] = sample;
}

static void release_samples(const series_list *list)
{
    VEC_EACH(series, list) {
        free((*series)->samples.items);
        (*series)->samples.items = NULL; /* a failure may be in both lists */
    }
}

void inquiry_release(struct inquiry *inquiry)
{
    release_samples(&inquiry->series);
    release_samples(&inquiry->failures);
}

bool inquiry_add_failure(struct arena *arena, struct inquiry *inquiry,
                         const char *metric, const struct labels *facts,
                         const struct labels *conditions, const char *file,
                         unsigned line)
{
    struct path_sample sample = {.file = file, .line = line};
    /* Where there are rails, taking it for rail 0 would blame the wrong port. */
    bool hides_rail = inquiry->has_rails && !labels_get(facts, "rail") &&
                      metric == inquiry_metrics[0];
    if (hides_rail || !inquiry_ends(inquiry, facts, NULL, &sample))
        return false;
    struct series *series =
        inquiry_series(arena, inquiry, &inquiry->failures, metric, conditions);
    series_add(series, sample);
    return true;
}

void inquiry_place_failures(struct arena *arena, struct inquiry *inquiry)
{
    size_t measured = inquiry->series.count;
    VEC_EACH(entry, &inquiry->failures) {
        struct series *failed = *entry;
        bool is_placed = false;
        for (size_t i = 0; i < measured; i++) {
            struct series *series = inquiry->series.items[i];
            if (series->metric != failed->metric || !series->samples.count ||
                !labels_among(failed->conditions, series->conditions))
                continue;
            is_placed = true;
            VEC_EACH(sample, &failed->samples)
                series_add(series, *sample);
        }
        if (!is_placed)
            VEC_PUSH(arena, &inquiry->series, failed);
    }
}

static bool is_gpu(const struct series *series)
{
    return text_equal(labels_get(series->conditions, "memory"), "gpu");
}

static bool has_end(const struct suspect *part, const char *node, const char *rail)
{
    return (!part->node || text_equal(part->node, node)) &&
           (!part->rail || text_equal(part->rail, rail));
}

static bool was_tried_from_host(const struct inquiry *inquiry,
                                const struct sighting *sighting)
{
    const struct suspect *suspect = &sighting->suspect;
    VEC_EACH(series, &inquiry->series) {
        if ((*series)->metric != sighting->metric || is_gpu(*series))
            continue;
        VEC_EACH(sample, &(*series)->samples)
            if (has_end(suspect, sample->node, sample->rail) ||
                has_end(suspect, sample->peer, sample->peer_rail))
                return true;
    }
    return false;
}

static bool is_clear_cut(const struct suspect *suspect)
{
    return suspect->kind != SUSPECT_PATH && !suspect->alternatives.count;
}

/* Few paths under one condition leave open what many under another have settled. */
static bool settles(const struct suspect *known, const struct suspect *open)
{
    VEC_EACH(alternative, &open->alternatives)
        if (suspect_is_same(known, alternative))
            return true;
    return open->kind == SUSPECT_PATH && !known->leaf &&
           (has_end(known, open->node, open->rail) ||
            has_end(known, open->peer, open->peer_rail ? open->peer_rail : open->rail));
}

static bool is_clearer(const struct suspect *a, const struct suspect *b)
{
    if (a->alternatives.count != b->alternatives.count)
        return a->alternatives.count < b->alternatives.count;
    if (a->evidence.is_confirmed != b->evidence.is_confirmed)
        return a->evidence.is_confirmed;
    if (a->evidence.slow != b->evidence.slow)
        return a->evidence.slow > b->evidence.slow;
    return a->evidence.usual > b->evidence.usual;
}

static const char *name_of(struct arena *arena, const struct series *series)
{
    return series->conditions->count
               ? arena_printf(arena, "%s %s", series->metric,
                              labels_describe(arena, series->conditions))
               : series->metric;
}

static void merge(struct arena *arena, sighting_list *list, const struct series *series,
                  const struct suspect *suspect)
{
    struct sighting *found = NULL;
    VEC_EACH(known, list)
        if (!found && known->metric == series->metric &&
            (suspect_is_same(&known->suspect, suspect) ||
             (is_clear_cut(&known->suspect) && settles(&known->suspect, suspect))))
            found = known;
    if (!found) {
        VEC_PUSH(
            arena, list,
            (struct sighting){*suspect, .metric = series->metric, .is_gpu_only = true});
        found = VEC_LAST(list);
    }
    if (suspect_is_same(&found->suspect, suspect) &&
        is_clearer(suspect, &found->suspect))
        found->suspect = *suspect;
    found->is_gpu_only &= is_gpu(series);
    found->is_failing |=
        suspect->evidence.dead ||
        (series->is_failing &&
         (series->floor == 0 || suspect->evidence.example.rate < series->floor ||
          suspect->evidence.rate < series->floor));
    const char *name = name_of(arena, series);
    if (!list_has(&found->conditions, name))
        VEC_PUSH(arena, &found->conditions, name);
}

static void add_wanted(struct arena *arena, struct diagnosis *diagnosis,
                       const struct wanted_path *path)
{
    VEC_EACH(other, &diagnosis->wanted)
        if (text_equal(other->node, path->node) &&
            text_equal(other->peer, path->peer) && text_equal(other->rail, path->rail))
            return;
    if (diagnosis->wanted.count < MOST_WANTED)
        VEC_PUSH(arena, &diagnosis->wanted, *path);
}

static void add_location(struct arena *arena, struct diagnosis *diagnosis,
                         const struct series *series, const struct location *location)
{
    diagnosis->samples += series->samples.count;
    diagnosis->series += series->samples.count > 0;
    diagnosis->has_compared |=
        location->overall.total > (series->floor > 0 ? 0 : 1) || location->overall.slow;
    if (location->unplaced_ports > diagnosis->unplaced_ports)
        diagnosis->unplaced_ports = location->unplaced_ports;
    VEC_EACH(suspect, &location->suspects)
        if (is_clear_cut(suspect))
            merge(arena, &diagnosis->suspects, series, suspect);
    VEC_EACH(suspect, &location->contention)
        merge(arena, &diagnosis->contention, series, suspect);
    VEC_EACH(group, &location->groups)
        VEC_PUSH(arena, &diagnosis->groups,
                 (struct group_sighting){*group, name_of(arena, series)});
    VEC_EACH(path, &location->wanted)
        add_wanted(arena, diagnosis, path);
    if (location->is_widespread || location->is_contended)
        VEC_PUSH(
            arena, &diagnosis->widespread,
            (struct fabric_sighting){location->overall, series->floor,
                                     name_of(arena, series), !location->is_widespread,
                                     location->is_widespread ? advice_for_fabric
                                                             : advice_for_contention});
}

struct diagnosis inquiry_diagnose(struct arena *arena, const struct inquiry *inquiry,
                                  const struct topology *topology)
{
    struct diagnosis diagnosis = {0};
    VEC(struct open_suspect) open = {0};
    VEC_EACH(entry, &inquiry->series) {
        const struct series *series = *entry;
        struct location location = locate(
            arena, &(struct locate_request){topology, series->samples.items,
                                            series->samples.count, series->floor});
        add_location(arena, &diagnosis, series, &location);
        VEC_EACH(suspect, &location.suspects)
            if (!is_clear_cut(suspect))
                VEC_PUSH(arena, &open, (struct open_suspect){series, suspect});
    }
    VEC_EACH(each, &open)
        merge(arena, &diagnosis.suspects, each->series, each->suspect);
    VEC_EACH(sighting, &diagnosis.suspects) {
        sighting->is_gpu_only =
            sighting->is_gpu_only && was_tried_from_host(inquiry, sighting);
        sighting->next = advice_for(arena, sighting);
    }
    VEC_EACH(sighting, &diagnosis.contention) {
        sighting->is_gpu_only = false;
        sighting->next = advice_for_contention;
    }
    return diagnosis;
}

bool diagnosis_finds_fault(const struct diagnosis *diagnosis)
{
    VEC_EACH(sighting, &diagnosis->widespread)
        if (!sighting->is_contention)
            return true;
    return diagnosis->suspects.count || diagnosis->groups.count;
}

const char *suspect_certain_node(const struct suspect *suspect)
{
    VEC_EACH(alternative, &suspect->alternatives)
        if (alternative->kind == SUSPECT_PATH ||
            !text_equal(alternative->node, suspect->node))
            return NULL;
    return suspect->kind == SUSPECT_PATH ? NULL : suspect->node;
}

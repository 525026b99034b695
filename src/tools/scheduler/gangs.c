/* SPDX-License-Identifier: Apache-2.0
 * How long a job takes to start, and whether it starts whole. */
#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "tools/scheduler/story.h"

#define RESOLUTION_S 0.001
#define SHARED_NODES "two jobs that each asked for whole nodes ran on the same one"

/* The scheduler's own times are whole seconds. */
static void put_part(struct story *story, const char *part, double seconds, moment at)
{
    story_number(story, "scheduler.start_part", fmax(seconds, 0),
                 reading_label(story->reading, NULL, "part", part), at);
}

static void read_parts(struct story *story, moment last)
{
    const char *node = json_get_text(last->json, "node");
    moment batch = story_find(story, story->begin, "all", "mark", "batch");
    STORY_EACH(at, story, "all", "scheduled_s", NULL)
    {
        const char *own = json_get_text(at->json, "node");
        double queued = json_get_number(at->json, "queued_s", 0),
               ready = json_get_number(at->json, "scheduled_s", 0),
               pull = json_get_number(at->json, "pull_s", -1);
        if ((own && !text_equal(own, node)) || queued <= 0 || ready <= 0)
            continue;
        put_part(story, "queue", ready - queued, at);
        if (batch < story->end) {
            put_part(story, "prolog", story_clock(batch) - ready, batch);
            ready = story_clock(batch);
        }
        if (pull >= 0)
            put_part(story, "pull", pull, at);
        put_part(story, "start", story_clock(last) - ready - fmax(pull, 0), last);
        return;
    }
}

/* The marks of the first member and the last, by their nodes' clocks. */
static void find_ends(const struct story *story, const char *job, moment ends[2])
{
    ends[0] = ends[1] = story_whole(story, job);
    STORY_EACH(at, story, job, "mark", "start")
    {
        ends[0] = story_clock(at) < story_clock(ends[0]) ? at : ends[0];
        ends[1] = story_clock(at) > story_clock(ends[1]) ? at : ends[1];
    }
}

void story_read_startup(struct story *story)
{
    moment whole = story_whole(story, "all"), ends[2];
    if (whole == story->end) {
        story_untested(story, "scheduler.start_time", NULL, NULL);
        return;
    }
    moment submitted = story_find(story, story->begin, "all", "submitted", NULL);
    story_number(story, "scheduler.start_time",
                 story_seconds(whole) - story_seconds(submitted), NULL, whole);
    find_ends(story, "all", ends);
    read_parts(story, ends[1]);
}

/* Why the holder did not keep the gang from being whole, or NULL. */
static const char *why_not_held(struct story *story, moment freed,
                                const string_list *early)
{
    string_list held = story_started(story, "holder", freed);
    if (freed == story->end || !held.count ||
        story_find(story, story->begin, "gang", "submitted", NULL) > freed)
        return story->gave_up ? story->gave_up : "no node was held";
    if (!story_is(story, "holder", freed, "running"))
        return "the job that was to hold a node did not keep it";
    if (story_size(story, "gang") < 2)
        return "a gang needs two nodes";
    return lists_overlap(early, &held) ? SHARED_NODES : NULL;
}

void story_read_gang(struct story *story)
{
    moment freed = story_find(story, story->begin, "holder", "released", NULL),
           whole = story_whole(story, "gang"), ends[2];
    string_list early = story_holding(story, "gang", freed);
    const char *flaw = why_not_held(story, freed, &early);
    if (flaw || (!early.count && whole == story->end))
        story_untested(story, "scheduler.early_members", NULL, flaw);
    else
        story_number(story, "scheduler.early_members", (double)early.count, NULL,
                     freed);
    if (!flaw && early.count)
        story_remark(
            story, freed,
            "%zu of a gang's %zu members had a node (%s) while the gang could not "
            "be whole, and %zu ran",
            early.count, story_size(story, "gang"),
            hostlist_compress(story->arena, &early),
            story_started(story, "gang", freed).count);
    if (flaw || whole == story->end) {
        story_untested(story, "scheduler.start_skew", NULL, flaw);
        return;
    }
    find_ends(story, "gang", ends);
    if (story_clock(ends[0]) > 0)
        story_number(story, "scheduler.start_skew",
                     fmax(story_clock(ends[1]) - story_clock(ends[0]), RESOLUTION_S),
                     NULL, ends[1]);
    else
        story_untested(story, "scheduler.start_skew", NULL,
                       "a member's mark has no time");
}

void story_read_competing(struct story *story)
{
    static const char *const jobs[] = {"first", "second"};
    moment freed = story->end;
    string_list held[2];
    int half = 0, stuck = 0, excused = 0;
    for (size_t i = 0; i < 2; i++) {
        moment at = story_find(story, story->begin, jobs[i], "released", NULL);
        freed = at < freed ? at : freed;
    }
    for (size_t i = 0; i < 2; i++) {
        bool is_stuck = story_whole(story, jobs[i]) == story->end;
        held[i] = story_holding(story, jobs[i], freed);
        half += held[i].count && held[i].count < story_size(story, jobs[i]);
        stuck += is_stuck;
        excused += is_stuck && (story->blind || !story_is_kept_waiting(story, jobs[i]));
    }
    const char *flaw = lists_overlap(&held[0], &held[1]) ? SHARED_NODES : NULL;
    /* Two that never got a node may both ask for what the site does not allow. */
    bool is_deadlock = half == 2 || (stuck == 1 && !excused && freed < story->end);
    if (flaw || (!half && stuck))
        story_untested(story, "scheduler.half_started", NULL, flaw);
    else
        story_number(story, "scheduler.half_started", half, NULL, freed);
    if (flaw || (stuck && !is_deadlock))
        story_untested(story, "scheduler.stuck_gangs", NULL, flaw);
    else
        story_number(story, "scheduler.stuck_gangs", stuck, NULL, freed);
}

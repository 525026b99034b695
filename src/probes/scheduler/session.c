/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/scheduler/session.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"

enum {
    CLIENT_MS = 120000,
    OUTPUT_LIMIT = 512 << 20,
    LONGEST_S = 24 * 3600,
    SPARE_S = 120
};

static const char *const state_names[] = {"absent",  "barred",    "waiting", "starting",
                                          "running", "suspended", "leaving", "ended"};

int session_open(struct session *session, json_t *plan, FILE *out)
{
    int kind = json_get_choice(plan, "scheduler", scheduler_names),
        mechanism = json_get_choice(plan, "mechanism", mechanism_names);
    double wait_s = json_get_number(plan, "wait", 0),
           watch_s = json_get_number(plan, "watch", 0),
           check_s = json_get_number(plan, "deadline", 0);
    *session = (struct session){.out = out,
                                .plan = plan,
                                .settings = json_object_get(plan, "settings"),
                                .began_us = clock_steady_us()};
    session->nodes = json_copy_list(&session->arena, plan, "nodes");
    if (kind < 0 || mechanism < 0 || !session->nodes.count ||
        !json_is_object(session->settings) || wait_s < 1 || watch_s < 1 ||
        check_s < 0 || fmax(fmax(wait_s, watch_s), check_s) > LONGEST_S ||
        (kind == SCHEDULER_SLURM && !json_get_text(session->settings, "folder")))
        return error_set(&session->err,
                         "this is no plan of the stage scheduler; `shakedown run "
                         "scheduler` makes one from a contract");
    session->backend = kind == SCHEDULER_SLURM ? &backend_slurm : &backend_kubernetes;
    session->mechanism = (enum mechanism)mechanism;
    session->wait_us = (int64_t)(wait_s * 1e6);
    session->watch_us = (int64_t)(watch_s * 1e6);
    session->life_s = (int)(2 * wait_s + 2 * watch_s + check_s) + SPARE_S;
    return 0;
}

void session_release(struct session *session)
{
    VEC_EACH(job, &session->jobs)
        json_decref((*job)->shown);
    json_decref(session->plan);
    arena_release(&session->scratch);
    arena_release(&session->arena);
}

char *session_ask(struct session *session, string_list argv, const char *input)
{
    struct arena *arena = &session->scratch;
    string_list whole = {0};
    struct process_result result;
    char *output = NULL;
    list_append(arena, &whole, &argv);
    VEC_PUSH(arena, &whole, NULL);
    process_run(&(struct process_request){.argv = whole.items,
                                          .input = input,
                                          .deadline_ms = CLIENT_MS,
                                          .output_limit = OUTPUT_LIMIT},
                &result);
    const char *complaint = text_trim(buffer_text(&result.err));
    if (result.ending == ENDING_EXIT && result.code == 0)
        output = arena_strdup(arena, buffer_text(&result.out));
    else if (*complaint)
        error_format(&session->err, "%.800s",
                     text_replace(arena, complaint, "\n", "; "));
    else
        error_format(&session->err, "a client of the scheduler %s",
                     ending_describe(arena, result.ending, result.code));
    process_result_release(&result);
    return output;
}

void session_print(struct session *session, json_t *observation)
{
    int64_t elapsed_ms = (clock_steady_us() - session->began_us) / 1000;
    json_t *line = json_pack("{sI}", "ms", (json_int_t)elapsed_ms);
    json_object_update_new(line, observation);
    if (session->out)
        probe_print(session->out, line);
    else
        json_decref(line);
}

void session_sight(struct session *session, struct job *job, struct sighting sighting)
{
    json_t *line =
        json_pack("{ss ss}", "job", job->role, "state", state_names[sighting.state]);
    list_sort_unique(&sighting.bound);
    if (sighting.bound.count)
        json_put_text(line, "bound",
                      hostlist_compress(&session->scratch, &sighting.bound));
    json_put_text(line, "reason", sighting.reason);
    json_put_text(line, "qos", sighting.qos);
    if (sighting.has_priority)
        json_put_number(line, "priority", (double)sighting.priority);
    job->turns += sighting.state == JOB_RUNNING && job->state != JOB_RUNNING;
    job->was_suspended |= sighting.state == JOB_SUSPENDED;
    job->state = sighting.state;
    job->bound = sighting.bound.count;
    if (!json_equal(line, job->shown)) {
        job->reason = json_copy_text(&session->arena, line, "reason");
        session_print(session, json_copy(line));
    }
    json_decref(job->shown);
    job->shown = line;
}

size_t *session_heard(struct session *session, struct job *job, const char *source)
{
    struct map_entry *entry =
        map_entry(&session->arena, &job->heard, source, strlen(source));
    return entry->value =
               entry->value ? entry->value : ARENA_NEW(&session->arena, size_t);
}

void session_hear(struct session *session, struct job *job, const char *line,
                  double clock)
{
    enum { SIGN, WHAT, CLOCK, NODE, TEXT };
    string_list words = text_split(&session->scratch, line, ' ');
    if (words.count <= NODE || strcmp(words.items[SIGN], "@sd") != 0) {
        if (*line) {
            job->last_words = arena_printf(&session->arena, "%.300s", line);
            session_print(session, json_pack("{ss so}", "job", job->role, "said",
                                             json_text(job->last_words)));
        }
        return;
    }
    const char *what = words.items[WHAT], *node = words.items[NODE],
               *text = text_join(&session->scratch,
                                 &(string_list){words.items + TEXT, words.count - TEXT},
                                 " ");
    clock = clock > 0 ? clock : strtod(words.items[CLOCK], NULL);
    json_t *mark =
        json_pack("{ss so so so}", "job", job->role, "mark", json_text(what), "node",
                  json_text(node), "clock_ms", json_quantity(round(clock * 1000)));
    json_put_text(mark, "text", *text ? text : NULL);
    session_print(session, mark);
    if (text_equal(what, "start"))
        map_mark(&session->arena, &job->started, node, strlen(node));
    job->has_resumed |=
        text_equal(what, "resumed") || (job->has_worked && text_equal(what, "start"));
    job->has_worked |= text_equal(what, "working");
    if (text_equal(what, "out"))
        VEC_PUSH(&session->arena, &job->output, arena_strdup(&session->arena, text));
    if (text_equal(what, "done"))
        job->status = arena_strdup(&session->arena, text);
}

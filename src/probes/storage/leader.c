/* SPDX-License-Identifier: Apache-2.0
 * A storage job from its first line to its last: the nodes, the home, and clearing up.
 */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "probes/steward.h"
#include "probes/storage/hub.h"

#define FAREWELL_S 2.0
/* After a signal, for the crews and again for the steward, which can finish alone. */
#define HASTY_S 0.7
/* Starting a process on each node may take longer than a call on the storage should. */
#define SHORTEST_GATHERING_S 30.0

static int make_home(const void *method, const char *home, struct error *err)
{
    return storage_backend_of(method)->make_home(&(struct storage_site){method, home},
                                                 err);
}

static int remove_home(const void *method, const char *home, struct error *err)
{
    return storage_backend_of(method)->remove_home(&(struct storage_site){method, home},
                                                   err);
}

static struct steward_plan plan_of(const struct storage_job *job, const char *root)
{
    return (struct steward_plan){.probe = "storage",
                                 .job = "a storage test",
                                 .root = root,
                                 .is_noted = job->is_from_file,
                                 .make = make_home,
                                 .remove = remove_home,
                                 .context = &job->method};
}

int storage_clean(const struct storage_job *job, struct error *err)
{
    struct steward_plan plan = plan_of(job, NULL);
    return steward_clean(&plan, err) < 0 ? -1 : 0;
}

static int64_t after(double seconds)
{
    return clock_steady_us() + (int64_t)(seconds * 1e6);
}

static void print_first_line(const struct storage_hub *hub, const char *root)
{
    const struct storage_job *job = hub->job;
    json_t *line = probe_first_line("storage", STORAGE_VERSION), *paths = json_array();
    for (int path = 0; path < STORAGE_PATHS; path++)
        if (job->method.tests[path])
            json_array_append_new(paths, json_text(storage_path_names[path]));
    json_object_update_new(
        line, json_pack("{so ss so so si sf sb}", "hosts", json_text_list(&job->hosts),
                        "protocol", storage_protocol(&job->method), "root",
                        json_text(root), "paths", paths, "gpus", job->gpus,
                        "slow_below", job->slow_below, "load", job->is_load));
    json_put_text(line, "fill", job->method.fill.name);
    probe_print(hub->out, line);
}

static void gather(struct storage_hub *hub)
{
    double wait_s = hub->job->method.wait_s > SHORTEST_GATHERING_S
                        ? hub->job->method.wait_s
                        : SHORTEST_GATHERING_S;
    for (int64_t until_us = after(wait_s); storage_hub_count(hub, CREW_ABSENT) &&
                                           storage_hub_goes_on(hub) &&
                                           clock_steady_us() < until_us;)
        storage_hub_pump(hub);
    bool is_late = storage_hub_goes_on(hub);
    for (size_t i = 0; i < hub->count && is_late; i++)
        if (hub->nodes[i].state == CREW_ABSENT)
            storage_hub_problem(hub, &hub->nodes[i], "lost",
                                "it did not join within %g s", wait_s);
}

/* The steward's next word; NULL if it has ended, or says nothing in time. A signal
 * shortens the wait. */
static json_t *await_word(struct mail *steward, double seconds)
{
    json_t *word;
    for (int64_t until_us = after(seconds);
         !(word = mail_take(steward)) && steward->fd >= 0 &&
         clock_steady_us() < until_us;
         mail_pump(steward)) {
        struct pollfd watched = mail_watched(steward);
        poll(&watched, 1, 100);
        if (interrupt_requested() && until_us > after(HASTY_S))
            until_us = after(HASTY_S);
    }
    return word;
}

/* Returns whether there is one. */
static bool await_home(struct storage_hub *hub, struct mail *steward, const char *root)
{
    json_t *word = await_word(steward, hub->job->method.wait_s);
    const char *home = json_get_text(word, "folder");
    if (home)
        storage_hub_tell(hub, CREW_IDLE,
                         json_pack("{sO ss}", "job", hub->job->json, "home", home));
    else if (json_get_text(word, "problem"))
        storage_hub_problem(hub, hub->nodes, "setup", "%s",
                            json_get_text(word, "problem"));
    else if (!interrupt_requested())
        storage_hub_problem(hub, hub->nodes, "hung",
                            "no folder is made in %s after %g s", root,
                            hub->job->method.wait_s);
    bool is_made = home;
    json_decref(word);
    return is_made;
}

static void dismiss_crews(struct storage_hub *hub)
{
    hub->is_closing = true;
    hub->path = hub->step = NULL;
    for (enum crew_state state = CREW_IDLE; state <= CREW_GONE; state++)
        storage_hub_tell(hub, state, json_pack("{sb}", "bye", true));
    for (int64_t until_us = after(interrupt_requested() ? HASTY_S : FAREWELL_S);
         storage_hub_count(hub, CREW_GONE) + storage_hub_count(hub, CREW_ABSENT) <
             hub->count &&
         clock_steady_us() < until_us;)
        storage_hub_pump(hub);
}

static void await_removal(struct storage_hub *hub, struct mail *steward,
                          const char *root)
{
    mail_send(steward, json_pack("{sb}", "bye", true));
    json_t *word = await_word(steward, hub->job->method.wait_s);
    if (json_get_text(word, "problem"))
        storage_hub_problem(hub, NULL, "left", "%s", json_get_text(word, "problem"));
    else if (steward->fd >= 0 && !interrupt_requested())
        storage_hub_problem(hub, NULL, "left",
                            "the test's folder in %s is not yet removed", root);
    json_decref(word);
}

static void run_job(struct storage_hub *hub, const char *root)
{
    struct steward_plan plan = plan_of(hub->job, root);
    struct mail steward = {.fd = -1};
    gather(hub);
    int child = storage_hub_goes_on(hub) ? steward_start(&plan, &steward) : 0;
    if (child < 0)
        storage_hub_problem(hub, hub->nodes, "setup", "no process can be started: %s",
                            strerror(errno));
    bool has_home = child > 0 && await_home(hub, &steward, root);
    if (has_home)
        storage_run_paths(hub);
    dismiss_crews(hub);
    if (has_home)
        await_removal(hub, &steward, root);
    if (child > 0)
        waitpid(child, NULL, steward.fd < 0 ? 0 : WNOHANG);
    mail_release(&steward);
}

/* Our own crew takes its seat like the others, so that the door shuts when all have. */
static int seat_own_crew(struct storage_hub *hub, struct error *err)
{
    struct mail crew;
    if (storage_crew_start(0, &crew) < 0)
        return error_set(err, "no process can be started: %s", strerror(errno));
    buffer_printf(&crew.in, "{\"position\": 0, \"version\": %d}\n", STORAGE_VERSION);
    lobby_add(&hub->lobby, &crew);
    return 0;
}

bool storage_lead(FILE *out, const struct probe_request *request,
                  const struct storage_job *job)
{
    struct storage_hub hub = {out, job, .count = job->hosts.count, .suspect = -1};
    struct error err;
    const char *root = storage_root(&hub.arena, &job->method);
    interrupt_catch();
    hub.nodes = ARENA_ARRAY(&hub.arena, struct storage_node, hub.count);
    lobby_prepare(&hub.lobby, hub.count, STORAGE_VERSION);
    for (size_t i = 0; i < hub.count; i++)
        lobby_reserve(&hub.lobby, i, &hub.nodes[i].mail);
    print_first_line(&hub, root);
    if (seat_own_crew(&hub, &err) < 0 ||
        (request->serve && lobby_open(&hub.lobby, out, request->bind, &err) < 0))
        storage_hub_problem(&hub, hub.nodes, "setup", "%s", err.text);
    else
        run_job(&hub, root);
    bool has_end = !interrupt_requested() || hub.announces;
    if (has_end)
        probe_print(out, json_pack("{ss}", "end", "done"));
    for (size_t i = 0; i < hub.count; i++) {
        mail_release(&hub.nodes[i].mail);
        json_decref(hub.nodes[i].answer);
    }
    lobby_release(&hub.lobby);
    arena_release(&hub.arena);
    return has_end;
}

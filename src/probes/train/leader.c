/* SPDX-License-Identifier: Apache-2.0 */
/* Leads a training job from the meeting of its nodes to its end. */

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "probes/train/folder.h"
#include "probes/train/hub.h"

/* NFS forgets within a minute that a name was absent. */
#define LONGEST_LOOK_S 70.0
#define FAREWELL_S 5.0
#define HASTY_S 0.5

static void begin(struct train_hub *hub)
{
    json_t *start = probe_first_line("train", TRAIN_VERSION);
    hub->pumped_at = train_now();
    hub->epoch = (double)clock_now_us() / 1e6 - train_now();
    hub->nodes = ARENA_ARRAY(&hub->arena, struct train_node, hub->count);
    lobby_prepare(&hub->lobby, hub->count, TRAIN_VERSION);
    for (size_t i = 0; i < hub->count; i++) {
        hub->nodes[i].profiles = json_object();
        lobby_reserve(&hub->lobby, i, &hub->nodes[i].mail);
    }
    json_put_number(start, "t", train_now());
    json_object_set(start, "job", hub->job->json);
    train_hub_print(hub, start);
}

/* Before anything is opened that the child should not have. */
static int start_own_node(struct train_hub *hub, const struct probe_request *request)
{
    struct mail mail;
    struct error err;
    int child = mail_fork(&mail);
    if (child == 0)
        _exit(train_supervise(&mail, 0, request, &err) < 0);
    if (child > 0)
        lobby_add(&hub->lobby, &mail);
    return child;
}

/* A node that is still on its way is not at fault for a job that ended early. */
static void meet(struct train_hub *hub)
{
    size_t seated = 0;
    for (double until = 0; lobby_expects_more(&hub->lobby) && !interrupt_requested();) {
        if (!until || seated < hub->lobby.seated)
            until = train_now() + hub->patience;
        if (train_now() > until)
            break;
        seated = hub->lobby.seated;
        train_hub_pump(hub);
    }
    tcp_door_close(&hub->lobby.door);
    train_hub_time(hub);
    for (struct train_node *node = hub->nodes; node < hub->nodes + hub->count; node++) {
        if (!node->host)
            continue;
        json_t *line = train_line("joined", train_now());
        json_put_number(line, "position", (double)(node - hub->nodes));
        json_put_text(line, "host", node->host);
        json_put_number(line, "offset", round(node->wall_offset * 1e6) / 1e6);
        train_hub_print(hub, line);
    }
    for (struct train_node *node = hub->nodes; node < hub->nodes + hub->count; node++)
        if (!node->host && !interrupt_requested())
            train_hub_problem(hub, node, "the node did not join within %g s",
                              hub->patience);
    train_hub_pump(hub);
}

static void await_folder(struct train_hub *hub, struct mail *steward)
{
    json_t *answer = NULL;
    for (double until = train_now() + hub->patience;
         !hub->is_over && train_now() < until;) {
        mail_pump(steward);
        if ((answer = mail_take(steward)) || steward->fd < 0)
            break;
        train_hub_pump(hub);
    }
    hub->folder = json_copy_text(&hub->arena, answer, "folder");
    if (json_get_text(answer, "problem"))
        train_hub_problem(hub, hub->nodes, "%s", json_get_text(answer, "problem"));
    else if (!hub->folder && !hub->is_over)
        train_hub_problem(
            hub, hub->nodes,
            "the storage does not answer: no folder is made in %s after %g s",
            hub->job->storage, hub->patience);
    json_decref(answer);
}

/* All nodes get to say what is wrong with them. */
static void await_errands(struct train_hub *hub, double seconds, const char *what)
{
    double until = train_now() + seconds;
    while (train_hub_awaited(hub, AWAIT_WORK) && train_now() < until &&
           !interrupt_requested())
        train_hub_pump(hub);
    train_hub_pump(hub);
    for (struct train_node *node;
         !interrupt_requested() && (node = train_hub_awaited(hub, AWAIT_WORK));) {
        node->awaited[AWAIT_WORK] = 0;
        train_hub_problem(hub, node, "%s does not answer within %g s", what, seconds);
    }
}

static int64_t gpus_of(const struct train_node *node)
{
    return json_get_integer(node->answer, "gpus", 0);
}

/* GPUs drop out and do not turn up, so the node with fewer is the odd one. */
static void count_ranks(struct train_hub *hub)
{
    const struct train_node *fullest = hub->nodes;
    for (const struct train_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++)
        fullest = gpus_of(node) > gpus_of(fullest) ? node : fullest;
    hub->ranks_per_node = gpus_of(fullest);
    for (const struct train_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++)
        if (gpus_of(node) != gpus_of(fullest))
            train_hub_problem(
                hub, node,
                "the nodes differ in their GPUs: this one has %lld, and %s has %lld",
                (long long)gpus_of(node), hub->job->hosts.items[fullest - hub->nodes],
                (long long)gpus_of(fullest));
    if (hub->ranks_per_node < 1 || hub->ranks_per_node > TRAIN_MOST_RANKS_ON_NODE) {
        train_hub_problem(hub, fullest, "it counts %lld GPUs, and a job takes 1 to %d",
                          (long long)hub->ranks_per_node, TRAIN_MOST_RANKS_ON_NODE);
        return;
    }
    VEC_EACH(plan, &hub->job->plans)
        if (plan->kill_rank >= (int64_t)plan->nodes * hub->ranks_per_node)
            train_hub_problem(hub, NULL, "there is no rank %lld to kill",
                              (long long)plan->kill_rank);
}

static void survey(struct train_hub *hub)
{
    bool counts = hub->ranks_per_node == 0;
    double seconds = fmin(hub->job->wait, LONGEST_LOOK_S);
    train_hub_ask(hub, hub->nodes, hub->count, AWAIT_WORK,
                  json_pack("{ss ss sf sb}", "do", "survey", "folder", hub->folder,
                            "seconds", seconds, "counts", counts));
    await_errands(hub, seconds + hub->patience,
                  counts ? "the storage or the GPUs' driver" : "the storage");
    if (counts && !hub->is_over)
        count_ranks(hub);
}

static void prepare(struct train_hub *hub)
{
    double began = train_now();
    if (train_life_run(hub, NULL) != ENDED_WELL && !hub->is_over)
        train_hub_problem(hub, NULL, "the data could not be prepared");
    if (hub->is_over)
        return;
    json_t *line = train_line("prepared", train_now());
    json_put_number(line, "seconds", round((train_now() - began) * 1000) / 1000);
    train_hub_print(hub, line);
}

static void tear(struct train_hub *hub)
{
    const char *path = json_get_text(hub->commit, "path");
    if (!path) {
        train_hub_problem(hub, NULL,
                          "cannot tear a checkpoint: none was committed with a path");
        return;
    }
    train_hub_ask(
        hub, hub->nodes, 1, AWAIT_WORK,
        json_pack("{ss ss ss}", "do", "tear", "folder", hub->folder, "path", path));
    await_errands(hub, hub->patience, "cannot tear the checkpoint: the storage");
    if (hub->is_over)
        return;
    json_t *line = train_line("tear", train_now());
    json_put_number(line, "step", json_get_number(hub->commit, "step", NAN));
    json_put_text(line, "file", json_get_text(hub->nodes->answer, "file"));
    train_hub_print(hub, line);
}

static bool may_go_on(const struct train_hub *hub)
{
    return !hub->is_over && train_now() < hub->due_at;
}

static void run_lives(struct train_hub *hub)
{
    int64_t restarts = hub->job->restarts;
    VEC_EACH(plan, &hub->job->plans) {
        if (plan->tears && may_go_on(hub))
            tear(hub);
        while (may_go_on(hub) && train_life_run(hub, plan) == ENDED_BADLY)
            if (restarts-- == 0)
                return;
    }
}

/* Traces that cannot be read leave their figures untested, and spoil no others. */
static void read_traces(struct train_hub *hub)
{
    const char *file;
    json_t *profile;
    for (struct train_node *node = hub->nodes; node < hub->nodes + hub->count; node++) {
        json_t *profiles = json_array();
        json_object_foreach(node->profiles, file, profile)
            json_array_append(profiles, profile);
        train_hub_ask(hub, node, json_array_size(profiles) > 0, AWAIT_WORK,
                      json_pack("{ss sO}", "do", "traces", "profiles", profiles));
        json_decref(profiles);
    }
    hub->life.spoke_at = train_now();
    while (train_hub_awaited(hub, AWAIT_WORK) && !interrupt_requested() &&
           train_now() - hub->life.spoke_at < hub->patience)
        train_hub_pump(hub);
    for (struct train_node *node; (node = train_hub_awaited(hub, AWAIT_WORK));) {
        json_t *line = train_line("log", train_now());
        node->awaited[AWAIT_WORK] = 0;
        json_put_number(line, "position", (double)(node - hub->nodes));
        json_put_number(line, "rank",
                        (double)((node - hub->nodes) * hub->ranks_per_node));
        json_put_text(line, "text", "the traces are not read: it takes too long");
        train_hub_print(hub, line);
    }
}

static void run_job(struct train_hub *hub, struct mail *steward)
{
    meet(hub);
    if (!hub->is_over)
        await_folder(hub, steward);
    if (!hub->is_over)
        survey(hub);
    if (!hub->is_over && hub->job->prepares)
        prepare(hub);
    run_lives(hub);
    if (hub->lives && !interrupt_requested())
        read_traces(hub);
}

/* Pump until the socket ends. Returns whether it has. */
static bool await_end(struct train_hub *hub, struct mail *mail, double until)
{
    for (; mail->fd >= 0 && train_now() < until; mail_pump(mail)) {
        if (interrupt_requested())
            until = fmin(until, train_now() + HASTY_S);
        train_hub_pump(hub);
    }
    return mail->fd < 0;
}

/* The output is complete by now, so a storage that hangs costs only time. */
static void dismiss(struct train_hub *hub, struct mail *steward)
{
    double until = train_now() + (interrupt_requested() ? HASTY_S : FAREWELL_S);
    hub->is_closing = true;
    train_hub_tell(hub, hub->count, json_pack("{ss}", "do", "bye"));
    mail_send(steward, json_pack("{ss}", "do", "bye"));
    for (size_t i = 0; i < hub->count; i++)
        await_end(hub, &hub->nodes[i].mail, until);
    if (!await_end(hub, steward,
                   train_now() + (hub->folder ? hub->patience : FAREWELL_S)))
        fprintf(stderr, "shakedown: the job's folder in %s is not yet removed\n",
                hub->job->storage);
    for (json_t *word; (word = mail_take(steward)); json_decref(word))
        if (hub->folder && json_get_text(word, "problem"))
            fprintf(stderr, "shakedown: %s\n", json_get_text(word, "problem"));
}

static void release(struct train_hub *hub)
{
    for (size_t i = 0; i < hub->count; i++) {
        mail_release(&hub->nodes[i].mail);
        json_decref(hub->nodes[i].answer);
        json_decref(hub->nodes[i].profiles);
    }
    json_decref(hub->commit);
    lobby_release(&hub->lobby);
    arena_release(&hub->arena);
}

bool train_lead(FILE *out, const struct probe_request *request,
                const struct job_file *job)
{
    struct train_hub hub = {.out = out,
                            .job = job,
                            .count = job->hosts.count,
                            .patience = train_patience(request),
                            .address = "127.0.0.1",
                            .ranks_per_node = job->ranks_per_node,
                            .due_at = INFINITY};
    struct mail steward = {.fd = -1};
    struct error err;
    interrupt_catch();
    begin(&hub);
    int own_node = start_own_node(&hub, request),
        own_steward = own_node < 0 ? -1 : train_folder_start(job, &steward);
    if (own_steward < 0)
        train_hub_problem(&hub, hub.nodes, "no process can be started: %s",
                          strerror(errno));
    else if (request->serve && lobby_open(&hub.lobby, out, request->bind, &err) < 0)
        train_hub_problem(&hub, hub.nodes, "%s", err.text);
    else
        run_job(&hub, &steward);
    if (!hub.is_cut)
        train_hub_print(&hub, json_pack("{ss sf}", "end", "done", "t", train_now()));
    dismiss(&hub, &steward);
    if (own_node > 0 && kill(own_node, SIGKILL) == 0)
        waitpid(own_node, NULL, 0);
    if (own_steward > 0)
        waitpid(own_steward, NULL, steward.fd < 0 ? 0 : WNOHANG);
    mail_release(&steward);
    release(&hub);
    return !hub.is_cut;
}

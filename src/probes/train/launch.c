/* SPDX-License-Identifier: Apache-2.0 */
/* What the nodes are told at a launch: the command, and each process's share of the
 * output. */

#include <math.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/train/hub.h"

#define MIB 1048576.0
/* A life's logs: of the first process and the last, each, and of all the others. The
 * shares shrink as the logs of all lives near the total. */
#define COMMAND_LARGE_SHARE (96 * MIB)
#define COMMAND_POOL (128 * MIB)
#define OWN_LARGE_SHARE (1 * MIB)
#define OWN_POOL (32 * MIB)
#define TOTAL (384 * MIB)
#define TWO_DAYS_S 172800.0
#define LONGEST_BEAT_S 2.0

/* Every rank sees a slow step, so a life has only so many lines for them. */
enum { STEPS_ALONE = 1 << 18, FEWEST_STEPS_ALONE = 16 };

static json_t *merge_settings(const struct train_hub *hub)
{
    json_t *settings = json_object();
    json_object_update(settings, json_object_get(hub->job->json, "settings"));
    if (hub->life.plan)
        json_object_update(settings, hub->life.plan->settings);
    else
        json_put_bool(settings, "prepare", true);
    json_put_text(settings, "folder", hub->folder);
    if (isfinite(hub->due_at))
        json_put_number(settings, "seconds",
                        fmax(round((hub->due_at - train_now()) * 1000), 1) / 1000);
    return settings;
}

static void put_command(struct train_hub *hub, json_t *order)
{
    struct arena arena = {0};
    struct buffer text = {0};
    json_t *settings = merge_settings(hub), *argv = json_text_list(&hub->job->words);
    int64_t steps = json_get_integer(settings, "steps", -1);
    json_add_line(&text, settings);
    if (!hub->job->is_command) {
        json_array_append_new(argv, json_text("-B"));
        json_array_append_new(argv,
                              json_text(path_join(&arena, hub->folder, "job/main.py")));
        json_array_append_new(argv, json_text(buffer_text(&text)));
    }
    json_object_set_new(order, "argv", argv);
    json_put_text(order, "settings", buffer_text(&text));
    json_put_text(order, "steps",
                  steps < 0 ? NULL : arena_printf(&arena, "%lld", (long long)steps));
    json_put_text(
        order, "hosts",
        text_join(&arena, &(string_list){hub->job->hosts.items, hub->life.nodes}, ","));
    json_decref(settings);
    buffer_release(&text);
    arena_release(&arena);
}

static void put_shares(const struct train_hub *hub, double ranks, json_t *order)
{
    const struct job_file *job = hub->job;
    double left = fmax(1 - hub->log_bytes / TOTAL, 0),
           processes = job->is_per_node ? (double)hub->life.nodes : ranks,
           large = job->is_command ? COMMAND_LARGE_SHARE : OWN_LARGE_SHARE,
           pool = job->is_command ? COMMAND_POOL : OWN_POOL;
    json_put_number(order, "large_share", left * large);
    json_put_number(order, "share", left * fmin(large, pool / processes));
    json_put_number(order, "share_seconds",
                    job->duration > 0 ? job->duration : TWO_DAYS_S);
    json_put_number(order, "fold", (double)job->fold);
    json_put_number(order, "alone",
                    floor(fmax(STEPS_ALONE / ranks, FEWEST_STEPS_ALONE)));
}

json_t *train_launch_order(struct train_hub *hub)
{
    double ranks = (double)hub->life.nodes * (double)hub->ranks_per_node;
    json_t *order =
        json_pack("{ss sb si si}", "do", "launch", "per_node", hub->job->is_per_node,
                  "life", hub->lives, "port", hub->port);
    json_put_bool(order, "is_ours", !hub->job->is_command);
    json_put_text(order, "folder", hub->folder);
    json_put_text(order, "address", hub->address);
    json_put_number(order, "nodes", (double)hub->life.nodes);
    json_put_number(order, "ranks", ranks);
    json_put_number(order, "ranks_per_node", (double)hub->ranks_per_node);
    json_put_number(order, "beat", fmin(hub->job->wait / 16, LONGEST_BEAT_S));
    put_command(hub, order);
    put_shares(hub, ranks, order);
    return order;
}

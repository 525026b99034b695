/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/manifest.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/version.h"
#include "runner/metrics.h"

static json_t *environment_json(struct arena *arena)
{
    json_t *json = json_object();
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchrnul(*entry, '=');
        const char *name = arena_strndup(arena, *entry, (size_t)(equals - *entry));
        json_put_text(
            json, name,
            secrets_masked_value(arena, name, equals + (*equals != '\0'), environ));
    }
    return json;
}

static json_t *executable_json(struct arena *arena)
{
    json_t *json = json_pack("{ss ss}", "version", SHAKEDOWN_VERSION, "revision",
                             shakedown_revision);
    struct buffer bytes = {0};
    struct error ignored;
    json_put_text(json, "path", process_own_path(arena));
    if (file_read("/proc/self/exe", INPUT_LIMIT_BYTES, &bytes, &ignored) == 0)
        json_put_text(json, "sha256", digest_of(bytes.data, bytes.length).hex);
    buffer_release(&bytes);
    return json;
}

static json_t *allocation_json(void)
{
    static const char *const sources[][2] = {{"slurm_job", "SLURM_JOB_ID"},
                                             {"slurm_nodes", "SLURM_JOB_NODELIST"},
                                             {"slurm_partition", "SLURM_JOB_PARTITION"},
                                             {"slurm_cluster", "SLURM_CLUSTER_NAME"},
                                             {"pbs_job", "PBS_JOBID"},
                                             {"visible_gpus", "CUDA_VISIBLE_DEVICES"},
                                             {"image", "SHAKEDOWN_IMAGE"}};
    json_t *json = json_object();
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        json_put_text(json, sources[i][0], getenv(sources[i][1]));
    return json;
}

json_t *manifest_context(const string_list *command)
{
    struct arena arena = {0};
    string_list masked = {0};
    VEC_EACH(word, command)
        VEC_PUSH(&arena, &masked, secrets_masked(&arena, *word, environ));
    json_t *json =
        json_pack("{so so so so}", "command", json_text_list(&masked), "shakedown",
                  executable_json(&arena), "allocation", allocation_json(),
                  "environment", environment_json(&arena));
    arena_release(&arena);
    return json;
}

json_t *manifest_topology(const struct cluster *cluster, const string_list *nodes)
{
    json_t *hosts = json_object();
    VEC_EACH(name, nodes) {
        const struct host *host = cluster_find(cluster, *name);
        json_t *json = json_object();
        if (host) {
            json_put_text(json, "rack", host->rack);
            json_put_text(json, "leaf", host->leaf);
            json_put_text(json, "domain", host->domain);
        }
        json_object_set_new(hosts, *name, json);
    }
    return json_pack("{so so}", "rails", json_text_list(&cluster->rails), "hosts",
                     hosts);
}

struct listing {
    struct pool pool;
    struct metrics_table table;
    json_t *versions, *gpus;
};

static json_t *member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void gather_record(void *context, const struct run *run,
                          const struct record *record)
{
    struct listing *listing = context;
    metrics_table_add(&listing->table, run, record);
    const struct metric_info *info =
        record->kind == VALUE_TEXT ? metric_find(record->metric) : NULL;
    const char *node = labels_get(record->labels, "node"),
               *gpu = labels_get(record->labels, "gpu");
    node = node ? node : labels_get(run->facts, "node");
    if (info && (info->flags & METRIC_SOFTWARE))
        json_object_set_new(member(listing->versions, info->name), record->text,
                            json_true());
    if (info && node && gpu &&
        ((info->flags & METRIC_PRIVATE) || !strcmp(info->name, "gpu.bus_id")))
        json_put_text(member(member(listing->gpus, node), gpu), info->name,
                      record->text);
}

static void gather_run(void *context, const struct run *run)
{
    struct listing *listing = context;
    const char *keys[] = {"nccl_version", "tool_version"};
    metrics_table_end_run(&listing->table, run);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (labels_get(run->facts, keys[i]))
            json_object_set_new(member(listing->versions, i ? run->format : "nccl"),
                                labels_get(run->facts, keys[i]), json_true());
}

/* From {name: {version: true}} to {name: [version]}. */
static json_t *version_lists(json_t *sets)
{
    json_t *lists = json_object(), *set, *unused;
    const char *name, *version;
    json_object_foreach(sets, name, set) {
        json_t *list = json_array();
        json_object_foreach(set, version, unused)
            json_array_append_new(list, json_text(version));
        json_object_set_new(lists, name, list);
    }
    return lists;
}

int manifest_finish_run(struct ledger *ledger, struct stage_run *run, struct error *err)
{
    struct campaign *campaign = &ledger->store.campaign;
    struct listing listing = {.versions = json_object(), .gpus = json_object()};
    struct sink sink = {gather_record, gather_run, &listing};
    listing.table.pool = ledger->recall ? &ledger->recall->pool : &listing.pool;
    /* Output that cannot be read is the judge's to report. */
    VEC_EACH(attempt, &campaign->attempts)
        if ((*attempt)->stage_run == run && (*attempt)->ended)
            VEC_EACH(output, &(*attempt)->outputs)
                recall_output_read(ledger->recall, &listing.pool, campaign, *attempt,
                                   output, &sink, err);
    const struct piece *last = campaign_last_piece(campaign, run);
    if (last)
        recall_streams_read(
            ledger->recall,
            &(struct gather_request){campaign, &listing.pool, .until = last->sequence},
            &sink, err);
    json_t *more = json_pack("{so so}", "versions", version_lists(listing.versions),
                             "gpus", listing.gpus);
    json_decref(listing.versions);
    int result = store_end_run(&ledger->store, run, more, false, err);
    if (result == 0)
        result = metrics_table_write(&listing.table,
                                     path_join(&campaign->arena,
                                               campaign_path(campaign, run->path),
                                               "metrics.csv"),
                                     err);
    arena_release(&listing.table.arena);
    pool_release(&listing.pool);
    return result;
}

int manifest_close_leftovers(struct ledger *ledger, struct error *err)
{
    VEC_EACH(entry, &ledger->store.campaign.stage_runs) {
        struct stage_run *run = *entry;
        if (run->ended)
            continue;
        if (run->origin == ORIGIN_IMPORTED
                ? store_end_run(&ledger->store, run, NULL, true, err) < 0
                : store_trim_logs(&ledger->store, run, err) < 0 ||
                      manifest_finish_run(ledger, run, err) < 0)
            return -1;
    }
    return 0;
}

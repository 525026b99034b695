/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/storage/jobs.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"

enum { OUTPUT_LIMIT = 1 << 30, RETESTS_S = 1800, MOST_STEPS = 16 };

/* A node's, for estimates and deadlines alone. */
#define USUAL_BYTES_A_SECOND 2e9
#define USUAL_FILES_A_SECOND 2000.0
#define SLOWEST_BY 1000
/* The bytes of a fill to a share are not known beforehand. */
#define LONGEST_FILL_S (7 * 86400.0)

/* A node that a gate would name must have been tested alone. */
static double slow_below(const struct contract *contract)
{
    double share = 0;
    VEC_EACH(gate, &contract->gates)
        if (gate->metric && gate_takes(gate, "storage.node_pace") && gate->min.unit)
            share = fmax(
                share,
                gate->of == OF_NOTHING && unit_agrees(gate->min.unit, unit_find("%"))
                    ? unit_convert(gate->min.number, gate->min.unit, unit_find("%")) /
                          100
                    : 1);
    return share > 0 ? fmin(share, 1) : 0.7;
}

static json_t *job_json(const struct contract *contract, enum storage_path path,
                        const string_list *hosts)
{
    return json_pack("{so sI si ss sf so}", "hosts", json_text_list(hosts), "nodes",
                     (json_int_t)contract->cluster.nodes.count, "gpus",
                     contract->cluster.gpus_per_node, "only", storage_path_names[path],
                     "slow_below", slow_below(contract), "storage",
                     json_loads(contract->storage->text, 0, NULL));
}

/* Releases the job. */
static struct member leader_of(struct arena *arena, const char *node, json_t *job)
{
    struct buffer text = {0};
    struct member leader = {.node = node,
                            .argv = TASK_WORDS(arena, TASK_SELF, "probe", "storage",
                                               "--raw", "--job=job.json"),
                            .cleanup = TASK_WORDS(arena, TASK_SELF, "probe", "storage",
                                                  "--clean", "--job=job.json"),
                            .tool = "storage"};
    json_add_line(&text, job);
    json_decref(job);
    VEC_PUSH(arena, &leader.files,
             (struct task_file){"job.json", buffer_finish(&text, arena)});
    return leader;
}

/* The time of what ends when it is done, and not by the clock. */
static double usual_work_s(const struct storage_method *method, enum storage_path path,
                           double nodes)
{
    double bytes[] = {(double)(2 * method->write.size + method->fill.size) / nodes,
                      2 * (double)method->read.size / nodes,
                      4 * (double)method->metadata.files *
                          (double)method->metadata.size,
                      (double)method->kv.objects * (double)method->kv.size},
           files[] = {0,
                      3 * (double)method->read.size / nodes / (double)method->read.file,
                      8 * (double)method->metadata.files, method->kv.objects};
    return bytes[path] / USUAL_BYTES_A_SECOND + files[path] / USUAL_FILES_A_SECOND;
}

struct task storage_path_task(struct arena *arena, const struct contract *contract,
                              enum storage_path path, int repeat,
                              const string_list *nodes)
{
    const struct storage_method *method = contract->storage;
    const char *name = storage_path_names[path];
    double work_s = usual_work_s(method, path, (double)nodes->count),
           timed_s = path == PATH_READ ? method->read.cold_s + method->read.warm_s
                     : path == PATH_KV ? method->kv.duration_s
                                       : 0;
    /* The probe ends a hang itself; the deadline is for a probe that hangs. */
    struct task task = {
        .name = arena_printf(arena, "%s%s on %s", name,
                             repeat ? arena_printf(arena, " %d", repeat) : "",
                             hostlist_compress(arena, nodes)),
        .claims = TASK_WORDS(arena, "*"),
        .is_stress = true,
        .estimate_ms = (int64_t)(1000 * (1 + work_s + timed_s)),
        .deadline_ms = (int64_t)(1000 * (SLOWEST_BY * work_s + timed_s + RETESTS_S +
                                         MOST_STEPS * method->wait_s)),
        .output_limit = OUTPUT_LIMIT};
    if (path == PATH_WRITE && method->fill.share > 0)
        task.deadline_ms += (int64_t)(1000 * LONGEST_FILL_S);
    struct member leader =
        leader_of(arena, nodes->items[0], job_json(contract, path, nodes));
    leader.labels =
        TASK_WORDS(arena, arena_printf(arena, "hosts=%s", text_join(arena, nodes, ",")),
                   arena_printf(arena, "test=%s", name));
    if (nodes->count > 1) {
        leader.ready = "ready ";
        VEC_PUSH(arena, &leader.argv, "--serve");
    }
    VEC_PUSH(arena, &task.members, leader);
    for (size_t i = 1; i < nodes->count; i++) {
        string_list argv = TASK_WORDS(arena, TASK_SELF, "probe", "storage", "--raw",
                                      arena_printf(arena, "--connect=%s", TASK_TOKEN),
                                      arena_printf(arena, "--position=%zu", i));
        VEC_PUSH(arena, &task.members,
                 (struct member){nodes->items[i], argv, .tool = "storage-member"});
    }
    return task;
}

struct member storage_load_member(struct arena *arena, const struct contract *contract,
                                  enum storage_path path, const char *node)
{
    string_list hosts = TASK_WORDS(arena, node);
    json_t *job = job_json(contract, path, &hosts);
    json_put_bool(job, "load", true);
    json_put_number(job, "sharers", (double)contract->cluster.nodes.count);
    struct member member = leader_of(arena, node, job);
    member.ready = "ready";
    member.is_background = true;
    return member;
}

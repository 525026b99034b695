/* SPDX-License-Identifier: Apache-2.0 */
#include "report/checkup.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "probes/inventory/capture.h"
#include "stages/needs.h"
#include "stages/stages.h"

/* Logs carry whole seconds, so a smaller offset puts no event out of order. */
enum { SECOND_US = 1000000 };

void checkup_add_node(struct checkup *checkup, const char *name)
{
    struct arena *arena = &checkup->pool.arena;
    struct seen_node *node = ARENA_NEW(arena, struct seen_node);
    node->name = name;
    VEC_PUSH(arena, &checkup->nodes, node);
    map_put(arena, &checkup->by_name, name, node);
}

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct checkup *checkup = context;
    struct seen_node *node = map_get(&checkup->by_name, labels_get(run->facts, "node"));
    const char *metric = record->metric,
               *program = labels_get(record->labels, "program");
    bool known = record->kind != VALUE_UNAVAILABLE;
    if (!strcmp(metric, "gpu.count")) {
        node->gpus = (int)record->number;
        node->gpu_problem = known ? NULL : record->text;
    } else if (!strcmp(metric, "gpu.name") && known) {
        node->gpu_name = !node->gpu_name || node->gpu_name == record->text
                             ? record->text
                             : "mixed models";
    } else if (!strcmp(metric, "nccl.path") && known) {
        node->nccl = record->text;
    } else if (!strcmp(metric, "port.state")) {
        node->ports++;
    } else if (!strcmp(metric, "port.active_count")) {
        node->active_ports = (int)record->number;
    } else if (!strcmp(metric, "tcp.resolution")) {
        node->resolution = record->text;
    } else if (!strcmp(metric, NEEDS_FOUND) && program && record->number > 0) {
        VEC_PUSH(&checkup->pool.arena, &node->programs, program);
    }
}

static void take_run(void *context, const struct run *run)
{
    struct checkup *checkup = context;
    struct seen_node *node = map_get(&checkup->by_name, labels_get(run->facts, "node"));
    if (text_equal(labels_get(run->facts, "side"), "server"))
        return;
    struct look *look = !strcmp(run->format, "inventory") ? &node->inventory
                        : !strcmp(run->format, "tcp")     ? &node->path
                                                          : &node->search;
    *look = (struct look){run->status == RUN_OK, run->reason};
    if (look == &node->path)
        node->peer = labels_get(run->facts, "peer");
}

struct sink checkup_sink(struct checkup *checkup)
{
    return (struct sink){take_record, take_run, checkup};
}

/* Nodes of which the same is said share one remark. */
static struct remark *say(struct arena *arena, remark_list *list,
                          const struct seen_node *node, struct remark remark)
{
    struct remark *found = NULL;
    VEC_EACH(each, list)
        if (!strcmp(each->topic, remark.topic) && !strcmp(each->text, remark.text))
            found = each;
    if (!found) {
        VEC_PUSH(arena, list, remark);
        found = VEC_LAST(list);
    }
    VEC_PUSH(arena, &found->nodes, node->name);
    return found;
}

/* ssh's messages name the host, which would keep equal causes apart. */
static const char *without_name(struct arena *arena, const char *text, const char *name)
{
    struct buffer out = {0};
    size_t length = strlen(name);
    for (const char *at = text; *at;) {
        bool is_name = (at == text || strchr(" @'\"", at[-1])) &&
                       text_starts(at, name) && strchr(" :,'\"", at[length]);
        buffer_add(&out, is_name ? "NODE" : at, is_name ? 4 : 1);
        at += is_name ? length : 1;
    }
    return buffer_finish(&out, arena);
}

static const char *why_not(const struct look *look)
{
    return look->problem ? look->problem : "it did not end in the time that there was";
}

static void check(struct checkup *checkup, const struct seen_node *node,
                  const char *topic, enum remark_level level, const char *text)
{
    say(&checkup->pool.arena, &checkup->checks, node,
        (struct remark){topic, text, .level = level});
}

static void check_reach(struct checkup *checkup, const struct seen_node *node)
{
    const char *problem = node->report.problem;
    check(checkup, node, "reach", problem ? REMARK_PROBLEM : REMARK_OK,
          problem ? without_name(&checkup->pool.arena, problem, node->name)
                  : "answers");
}

static void check_clock(struct checkup *checkup, const struct seen_node *node)
{
    long long offset_us = node->report.clock_offset_us;
    if (llabs(offset_us) - node->report.round_trip_us / 2 > SECOND_US)
        check(checkup, node, "clock", REMARK_WARNING,
              arena_printf(&checkup->pool.arena,
                           "%lld s %s this machine's: check NTP on both",
                           (llabs(offset_us) + SECOND_US / 2) / SECOND_US,
                           offset_us > 0 ? "ahead of" : "behind"));
    else
        check(checkup, node, "clock", REMARK_OK, "no offset above 1 s shows");
}

static void check_architecture(struct checkup *checkup, const struct seen_node *node)
{
    if (node->report.architecture)
        check(checkup, node, "architecture", REMARK_OK, node->report.architecture);
}

static void check_gpus(struct checkup *checkup, const struct seen_node *node)
{
    struct arena *arena = &checkup->pool.arena;
    int agreed = checkup->contract ? checkup->contract->cluster.gpus_per_node : 0;
    if (!node->inventory.whole) {
        check(checkup, node, "gpus", REMARK_PROBLEM,
              arena_printf(arena, "no inventory: %s", why_not(&node->inventory)));
        return;
    }
    const char *text =
        node->gpus          ? arena_printf(arena, "%d x %s", node->gpus,
                                  node->gpu_name ? node->gpu_name : "an unnamed model")
        : node->gpu_problem ? arena_printf(arena, "none: %s", node->gpu_problem)
                            : "none";
    bool differs = agreed && agreed != node->gpus;
    check(checkup, node, "gpus", differs || !node->gpus ? REMARK_WARNING : REMARK_OK,
          differs ? arena_printf(arena, "%s; the contract has %d", text, agreed)
                  : text);
}

static void check_nccl(struct checkup *checkup, const struct seen_node *node)
{
    if (node->gpu_name && strstr(node->gpu_name, "NVIDIA"))
        check(checkup, node, "nccl", node->nccl ? REMARK_OK : REMARK_WARNING,
              node->nccl ? node->nccl
                         : "not found: install libnccl2 or PyTorch, or set "
                           "LD_LIBRARY_PATH in site.env");
}

static void check_ports(struct checkup *checkup, const struct seen_node *node)
{
    if (node->inventory.whole)
        check(checkup, node, "rdma", node->active_ports ? REMARK_OK : REMARK_WARNING,
              node->ports ? arena_printf(&checkup->pool.arena, "%d of %d port%s active",
                                         node->active_ports, node->ports,
                                         text_plural((size_t)node->ports))
                          : "no port");
}

/* The first of the tool's programs that the node lacks, or NULL. */
static const char *lacks(const struct seen_node *node, const struct outside_tool *tool)
{
    if (tool->other_name && list_has(&node->programs, tool->other_name))
        return NULL;
    for (const char *const *program = tool->programs; *program; program++)
        if (!list_has(&node->programs, *program))
            return *program;
    return NULL;
}

static void check_tools(struct checkup *checkup, const struct seen_node *node)
{
    struct arena *arena = &checkup->pool.arena;
    if (!node->search.whole) {
        check(checkup, node, "tools", REMARK_WARNING,
              arena_printf(arena, "not searched: %s", why_not(&node->search)));
        return;
    }
    string_list found = {0}, absent = {0};
    for (const struct outside_tool *tool = outside_tools; tool->name; tool++) {
        string_list *list = lacks(node, tool) ? &absent : &found;
        if (outside_tool_stages(tool, checkup->contract))
            VEC_PUSH(arena, list, tool->name);
    }
    if (found.count)
        check(checkup, node, "tools", REMARK_OK,
              arena_printf(arena, "on the PATH: %s", text_join(arena, &found, ", ")));
    if (absent.count)
        check(checkup, node, "tools", REMARK_WARNING,
              arena_printf(arena, "not on the PATH: %s",
                           text_join(arena, &absent, ", ")));
}

static void say_of_pair(struct arena *arena, remark_list *list,
                        const struct seen_node *node, struct remark remark)
{
    struct remark *said = say(arena, list, node, remark);
    if (node->peer)
        VEC_PUSH(arena, &said->peers, node->peer);
}

static void check_name(struct checkup *checkup, const struct seen_node *node)
{
    bool good = text_equal(node->resolution, "peer");
    const char *text = good ? "the peer's name resolves to its own address"
                       : text_equal(node->resolution, "elsewhere")
                           ? "the peer's name resolves to an address that it lacks"
                           : "the peer's name does not resolve";
    if (node->resolution)
        say_of_pair(
            &checkup->pool.arena, &checkup->checks, node,
            (struct remark){"names", text, .level = good ? REMARK_OK : REMARK_WARNING});
}

static bool needs_tcp(const struct checkup *checkup)
{
    return checkup->contract && stage_wants_tcp(checkup->contract);
}

/* A test with a peer that was lost says nothing of this node. */
static bool path_is_broken(const struct checkup *checkup, const struct seen_node *node)
{
    const struct seen_node *peer =
        node->peer ? map_get(&checkup->by_name, node->peer) : NULL;
    return peer && !peer->report.problem && !node->path.whole;
}

static void check_path(struct checkup *checkup, const struct seen_node *node)
{
    struct remark remark = {"rendezvous", "they meet over TCP"};
    if (path_is_broken(checkup, node)) {
        remark.text = why_not(&node->path);
        remark.level = needs_tcp(checkup) ? REMARK_PROBLEM : REMARK_WARNING;
    } else if (!node->path.whole) {
        remark.text = node->peer ? "not tested: the peer was lost"
                                 : "not tested: it takes two nodes";
        remark.level = node->peer || needs_tcp(checkup) ? REMARK_WARNING : REMARK_OK;
    }
    say_of_pair(&checkup->pool.arena, &checkup->checks, node, remark);
}

void checkup_miss(struct checkup *checkup, const struct seen_node *node,
                  stage_set stages, const char *topic, const char *text,
                  const char *remedy)
{
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (stages & STAGE_BIT(stage))
            say(&checkup->pool.arena, &checkup->missing[stage], node,
                (struct remark){topic, text, remedy, REMARK_PROBLEM});
}

static void find_missing(struct checkup *checkup, const struct seen_node *node)
{
    stage_set driven = 0;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        driven |= stage_driver_find((enum stage)stage, checkup->contract)
                      ? STAGE_BIT(stage)
                      : 0;
    driven &= ~STAGE_BIT(STAGE_INFERENCE); /* which needs only its clients */
    if (node->report.problem) {
        checkup_miss(checkup, node, driven, "reach", "no answer",
                     "mend the cause above, or allow more --patience");
        return;
    }
    if (!node->inventory.whole)
        checkup_miss(
            checkup, node, driven, "inventory", "no inventory",
            "see where `shakedown probe node --raw` stops there, or allow more "
            "--patience");
    if (needs_tcp(checkup) && path_is_broken(checkup, node))
        checkup_miss(checkup, node, STAGE_BIT(STAGE_NODE), "rendezvous",
                     "no TCP path to the next node, for the tcp.* gates",
                     "let the nodes reach each other on ephemeral ports");
    if (needs_tcp(checkup) && checkup->nodes.count < 2)
        checkup_miss(checkup, node, STAGE_BIT(STAGE_NODE), "rendezvous",
                     "no second node, for the tcp.* gates", "name at least two");
    if (node->inventory.whole && !node->gpus)
        checkup_miss(checkup, node, stages_on_gpus(checkup->contract), "gpus", "no GPU",
                     "install the driver, or give the job or pod its GPUs");
    if (node->inventory.whole && !node->active_ports)
        checkup_miss(checkup, node, stages_on_rdma(checkup->contract), "rdma",
                     "no active RDMA port",
                     "see ibstat; a container needs the devices passed in");
    for (const struct outside_tool *tool = outside_tools; tool->name; tool++)
        if (node->search.whole && lacks(node, tool))
            checkup_miss(checkup, node, outside_tool_stages(tool, checkup->contract),
                         tool->name,
                         arena_printf(&checkup->pool.arena, "no %s", lacks(node, tool)),
                         tool->remedy);
}

/* The store is not called, so keys that it would refuse go unnoticed. */
static void find_missing_for_s3(struct checkup *checkup, const struct seen_node *node)
{
    stage_set stages = node->search.whole ? stages_on_s3(checkup->contract) : 0;
    if (!list_has(&node->programs, "libcurl"))
        checkup_miss(checkup, node, stages, "libcurl", "no libcurl", NEEDS_GET_LIBCURL);
    if (!list_has(&node->programs, NEEDS_S3_KEYS))
        checkup_miss(checkup, node, stages, "key", "no keys for S3",
                     "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on the nodes");
}

static bool is_on_controller(const char *program)
{
    struct arena scratch = {0};
    bool is_there = capture_program(&scratch, program, false);
    arena_release(&scratch);
    return is_there;
}

static void find_missing_client(struct checkup *checkup)
{
    const char *client = stage_lacks_client(checkup->contract, is_on_controller);
    for (size_t i = 0; client && i < checkup->nodes.count; i++)
        checkup_miss(
            checkup, checkup->nodes.items[i], STAGE_BIT(STAGE_SCHEDULER), "clients",
            arena_printf(&checkup->pool.arena, "no %s where this command runs", client),
            "run the stage where the scheduler's clients work");
}

void checkup_conclude(struct checkup *checkup)
{
    static void (*const checks[])(struct checkup *, const struct seen_node *) = {
        check_clock, check_architecture, check_gpus, check_nccl,
        check_ports, check_tools,        check_name, check_path};
    VEC_EACH(node, &checkup->nodes) {
        check_reach(checkup, *node);
        find_missing(checkup, *node);
        find_missing_for_s3(checkup, *node);
    }
    find_missing_client(checkup);
    checkup_inference(checkup);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        VEC_EACH(node, &checkup->nodes)
            if (!(*node)->report.problem)
                checks[i](checkup, *node);
    stage_set wanted = STAGE_BIT(STAGE_NODE) |
                       (checkup->contract ? checkup->contract->stages &
                                                ~checkup->contract->optional_stages
                                          : 0);
    checkup->wanted = wanted;
    checkup->ready = true;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if ((wanted & STAGE_BIT(stage)) &&
            stage_driver_find((enum stage)stage, checkup->contract) &&
            checkup->missing[stage].count)
            checkup->ready = false;
}

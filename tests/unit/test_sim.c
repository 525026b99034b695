/* SPDX-License-Identifier: Apache-2.0 */
/* The simulated cluster: its clock, its limits, its fabric and its faults. */

#include "unit.h"

#include <signal.h>

#include "base/text.h"
#include "sim/executor.h"
#include "sim/fabric.h"
#include "sim/faults.h"
#include "sim/flows.h"
#include "sim/program.h"
#include "tools/tool.h"

enum { DEADLINE_MS = 60000, OUTPUT_LIMIT = 1 << 20 };

/* Four connected nodes, and an inventory of the first that has not yet started. */
struct bench {
    struct sim_cluster cluster;
    struct executor *executor;
    struct member member;
    struct execution execution;
};

static void open_bench(struct bench *bench)
{
    struct error err;
    struct arena *arena = &bench->cluster.arena;
    sim_cluster_init(&bench->cluster, 4, 1);
    bench->executor = sim_executor_create(&bench->cluster, 0);
    string_list nodes = TASK_WORDS(arena, "sim001", "sim002", "sim003", "sim004");
    assert_int_equal(bench->executor->connect(bench->executor, &nodes, &err), 0);
    bench->member = (struct member){.node = "sim001"};
    bench->execution = (struct execution){
        .member = &bench->member,
        .argv = TASK_WORDS(arena, TASK_SELF, "probe", "node", "--raw"),
        .deadline_ms = DEADLINE_MS,
        .output_limit = OUTPUT_LIMIT};
}

static void close_bench(struct bench *bench)
{
    bench->executor->destroy(bench->executor);
    process_result_release(&bench->execution.result);
    sim_cluster_release(&bench->cluster);
}

static struct process_result *carry_out(struct bench *bench)
{
    process_result_release(&bench->execution.result);
    bench->execution.done = false;
    bench->executor->start(bench->executor, &bench->execution);
    while (!bench->execution.done)
        bench->executor->wait(bench->executor, 250);
    return &bench->execution.result;
}

static int64_t now_ms(const struct bench *bench)
{
    return bench->executor->steady_us(bench->executor) / 1000;
}

UNIT_TEST(the_inventory_is_whole_and_takes_virtual_time)
{
    static const char *const lines[] = {"{\"nvml\": \"state\", \"gpu\": 7, ",
                                        "{\"end\": \"inventory\"}\n"};
    struct bench bench;
    open_bench(&bench);
    struct process_result *result = carry_out(&bench);
    assert_true(result->ending == ENDING_EXIT && result->code == 0);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_mentions(buffer_text(&result->out), lines[i]);
    assert_in_range(now_ms(&bench), 1, 1000);
    close_bench(&bench);
}

UNIT_TEST(an_unknown_program_exits_127)
{
    struct bench bench;
    open_bench(&bench);
    struct arena *arena = &bench.cluster.arena;
    const string_list commands[] = {
        TASK_WORDS(arena, "true"), TASK_WORDS(arena, TASK_SELF, "probe"),
        TASK_WORDS(arena, TASK_SELF, "probe", "node", "--json")};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        bench.execution.argv = commands[i];
        struct process_result *result = carry_out(&bench);
        assert_true(result->ending == ENDING_EXIT && result->code == 127);
        assert_int_equal(result->out.length, 0);
        assert_mentions(buffer_text(&result->err), commands[i].items[0]);
    }
    close_bench(&bench);
}

UNIT_TEST(a_deadline_keeps_only_what_was_printed_before_it)
{
    struct bench bench;
    open_bench(&bench);
    bench.cluster.nodes[0].hangs = true;
    struct process_result *result = carry_out(&bench);
    assert_int_equal(result->ending, ENDING_DEADLINE);
    assert_int_equal(now_ms(&bench), DEADLINE_MS);
    assert_mentions(buffer_text(&result->out), "proc/meminfo");
    assert_null(strstr(buffer_text(&result->out), "nvml"));

    bench.member.node = "sim002";
    bench.execution.deadline_ms = 1;
    result = carry_out(&bench);
    assert_true(result->ending == ENDING_DEADLINE && result->out.length == 0);
    close_bench(&bench);
}

UNIT_TEST(output_past_the_limit_ends_a_program)
{
    struct bench bench;
    open_bench(&bench);
    bench.cluster.nodes[0].hangs = true;
    bench.execution.output_limit = 100;
    struct process_result *result = carry_out(&bench);
    assert_true(result->ending == ENDING_FLOOD && result->out.length == 100);
    assert_in_range(now_ms(&bench), 1, 1000);
    close_bench(&bench);
}

UNIT_TEST(output_comes_while_a_program_runs_and_it_can_be_stopped)
{
    struct bench bench;
    open_bench(&bench);
    struct executor *executor = bench.executor;
    struct execution *execution = &bench.execution;
    bench.cluster.nodes[0].hangs = true;
    executor->start(executor, execution);
    executor->wait(executor, 5000);
    assert_true(execution->result.out.length && !execution->done);
    int64_t printed_ms = now_ms(&bench);
    executor->wait(executor, 5000);
    assert_int_equal(now_ms(&bench), printed_ms + 5000);
    executor->stop(executor, execution);
    executor->wait(executor, 5000);
    assert_true(execution->done && execution->result.ending == ENDING_SIGNAL);
    assert_int_equal(execution->result.code, SIGTERM);
    assert_int_equal(now_ms(&bench), printed_ms + 5000);
    close_bench(&bench);
}

UNIT_TEST(work_is_lost_on_a_node_that_is_not_there)
{
    struct bench bench;
    open_bench(&bench);
    struct executor *executor = bench.executor;
    executor->start(executor, &bench.execution);
    executor->disconnect(executor);
    assert_true(bench.execution.done && bench.execution.result.ending == ENDING_LOST);

    struct error err;
    string_list nodes = TASK_WORDS(&bench.cluster.arena, "sim002", "sim003", "other");
    bench.cluster.nodes[1].unreachable = true;
    assert_int_equal(executor->connect(executor, &nodes, &err), 0);
    assert_null(executor->report(executor, "sim003").problem);
    static const char *const absent[] = {"sim001", "sim002", "other"};
    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        bench.member.node = absent[i];
        assert_int_equal(carry_out(&bench)->ending, ENDING_LOST);
        assert_non_null(executor->report(executor, absent[i]).problem);
    }
    close_bench(&bench);
}

UNIT_TEST(a_path_is_as_fast_as_its_narrowest_link)
{
    struct sim_cluster cluster;
    sim_cluster_init(&cluster, 64, 1);
    struct sim_random random = sim_random_for(1, "paths", 0);
    struct sim_port *own = cluster.nodes[0].ports, *near = cluster.nodes[15].ports,
                    *far = cluster.nodes[16].ports;
    assert_int_equal(cluster.leaf_count, 4 * SIM_RAILS);
    assert_int_equal(own[3].leaf, near[3].leaf);
    assert_true(own[3].leaf != own[4].leaf && own[3].leaf != far[3].leaf);
    double least = INFINITY, most = 0;
    for (int i = 0; i < 10000; i++) {
        double rate = sim_fabric_rate(&cluster, own, far, &random);
        least = fmin(least, rate);
        most = fmax(most, rate);
    }
    assert_true(least > 0.95 * SIM_PORT_GBPS && most > least + 4 &&
                most <= SIM_PORT_GBPS);

    cluster.leaves[own[3].leaf].uplink_share = 0.5;
    assert_near(sim_fabric_rate(&cluster, &own[3], &near[3], &random), 392, 6);
    assert_near(sim_fabric_rate(&cluster, &far[3], &own[3], &random), 196, 3);
    assert_near(sim_fabric_rate(&cluster, &own[4], &far[4], &random), 392, 6);
    near[3].gbps = 0;
    assert_near(sim_fabric_rate(&cluster, &own[3], &near[3], &random), 0, 0);
    sim_cluster_release(&cluster);
}

UNIT_TEST(faults_fall_on_distinct_nodes_and_spare_half_of_them)
{
    for (int seed = 0; seed < 1000; seed++) {
        struct sim_cluster cluster;
        sim_cluster_init(&cluster, SIM_FEWEST_NODES + seed % 30, (uint64_t)seed);
        assert_int_equal(
            sim_faults_plant(&cluster, STAGE_BIT(STAGE_DRILLS), &(string_list){0})
                .count,
            0);
        sim_fault_list faults =
            sim_faults_plant(&cluster, STAGES_ALL, &(string_list){0});
        assert_in_range(faults.count, 1, cluster.node_count / 2);
        string_list nodes = {0}, kinds = {0};
        VEC_EACH(fault, &faults) {
            assert_false(list_has(&nodes, fault->node) ||
                         list_has(&kinds, fault->kind));
            VEC_PUSH(&cluster.arena, &nodes, fault->node);
            VEC_PUSH(&cluster.arena, &kinds, fault->kind);
        }
        sim_cluster_release(&cluster);
    }
}

/* What the reader makes of a simulated job; of its last run, if it has several. */
struct outcome {
    struct pool pool;
    const struct run *run;
    double busbw;
    const char *blamed; /* the part of the first finding */
};

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    (void)run;
    if (text_equal(record->metric, "collective.busbw"))
        ((struct outcome *)context)->busbw = record->number;
}

static void take_run(void *context, const struct run *run)
{
    struct outcome *outcome = context;
    outcome->run = run;
    outcome->blamed = run->findings.count ? run->findings.items[0].part : NULL;
}

struct trial {
    int nodes, gpus; /* the first so many nodes */
    const char *op, *algorithm;
    int gibibytes;
};

static void try_job(struct sim_cluster *cluster, struct trial trial,
                    struct outcome *outcome)
{
    struct arena *arena = &cluster->arena;
    string_list hosts = {0};
    for (int i = 0; i < trial.nodes; i++)
        VEC_PUSH(arena, &hosts, cluster->nodes[i].name);
    struct member member = {.node = "sim001"};
    if (trial.algorithm)
        VEC_PUSH(arena, &member.environment,
                 arena_printf(arena, "NCCL_ALGO=%s", trial.algorithm));
    struct execution execution = {
        .member = &member,
        .argv =
            TASK_WORDS(arena, TASK_SELF, "probe", "collective", "--raw",
                       arena_printf(arena, "--ranks=%d", trial.gpus),
                       arena_printf(arena, "--hosts=%s", text_join(arena, &hosts, ",")),
                       arena_printf(arena, "--sweep=%s:8,%lld:1", trial.op,
                                    (long long)trial.gibibytes << 30))};
    struct sim_flows flows = {ARENA_ARRAY(arena, double, (size_t)cluster->node_count)};
    struct sim_call call = {
        cluster,        cluster->nodes, &execution, 0, sim_random_for(1, "job", 0),
        .flows = &flows};
    struct sim_answer answer = sim_program_run(&call);
    struct source source = {.file = "job",
                            .origin = ORIGIN_SIMULATED,
                            .tool = "collective",
                            .code = answer.code};
    struct error err;
    pool_release(&outcome->pool);
    *outcome = (struct outcome){0};
    assert_int_equal(tools_read(&outcome->pool, &source, answer.out.data,
                                &(struct sink){take_record, take_run, outcome}, &err),
                     1);
    buffer_release(&answer.out);
    buffer_release(&answer.err);
}

UNIT_TEST(healthy_collectives_reach_the_published_figures)
{
    static const struct {
        struct trial trial;
        double busbw;
        const char *nvls;
    } cases[] = {{{1, 8, "all_reduce", NULL, 16}, 482, "used"},
                 {{1, 8, "all_gather", NULL, 16}, 362, "available"},
                 {{1, 8, "reduce_scatter", NULL, 16}, 365, "available"},
                 {{1, 8, "alltoall", NULL, 16}, 348, "available"},
                 {{1, 8, "all_reduce", NULL, 4}, 470, "used"},
                 {{1, 2, "all_reduce", NULL, 4}, 327, "off"},
                 {{2, 8, "all_reduce", NULL, 16}, 480, "used"},
                 {{2, 8, "all_reduce", "Ring", 4}, 375, "available"},
                 {{2, 8, "alltoall", NULL, 4}, 84, "available"},
                 {{32, 8, "all_reduce", NULL, 4}, 360, "available"},
                 {{32, 8, "all_reduce", "Tree", 4}, 272, "available"},
                 {{32, 8, "alltoall", NULL, 4}, 46.3, "available"}};
    struct sim_cluster cluster;
    struct outcome outcome = {0};
    sim_cluster_init(&cluster, 32, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        try_job(&cluster, cases[i].trial, &outcome);
        assert_int_equal(outcome.run->status, RUN_OK);
        assert_int_equal(outcome.run->findings.count, 0);
        assert_near(outcome.busbw, cases[i].busbw, 0.015 * cases[i].busbw);
        assert_string_equal(labels_get(outcome.run->facts, "nvls"), cases[i].nvls);
        assert_string_equal(labels_get(outcome.run->facts, "transport"),
                            cases[i].trial.nodes > 1 ? "rdma" : "local");
    }
    pool_release(&outcome.pool);
    sim_cluster_release(&cluster);
}

/* The all-reduce of the first nodes, as a share of what healthy ones get. */
static double share_of(struct sim_cluster *cluster, int nodes, int gpus,
                       struct outcome *outcome)
{
    struct sim_cluster healthy;
    struct trial trial = {nodes, gpus, "all_reduce", NULL, 4};
    sim_cluster_init(&healthy, cluster->node_count, 1);
    try_job(&healthy, trial, outcome);
    double usual = outcome->busbw;
    sim_cluster_release(&healthy);
    try_job(cluster, trial, outcome);
    return outcome->busbw / usual;
}

UNIT_TEST(a_fault_slows_only_the_groups_that_can_see_it)
{
    struct sim_cluster cluster;
    struct outcome outcome = {0};
    sim_cluster_init(&cluster, 16, 1);
    struct sim_node *node = cluster.nodes, sound = *node;
    node->weak_nvswitch = true;
    assert_near(share_of(&cluster, 1, 4, &outcome), 1, 0);
    assert_near(share_of(&cluster, 1, 8, &outcome), 0.5, 0.02);
    *node = sound;
    node->nvls_off = true;
    assert_near(share_of(&cluster, 1, 8, &outcome), 0.76, 0.02);
    assert_string_equal(labels_get(outcome.run->facts, "nvls"), "off");
    *node = sound;
    node->gpus[5].links_down = 1;
    assert_near(share_of(&cluster, 1, 8, &outcome), 0.945, 0.01);
    *node = sound;
    node->straggles = true;
    assert_near(share_of(&cluster, 2, 8, &outcome), 1, 0);
    assert_near(share_of(&cluster, 3, 8, &outcome), 0.7, 0.02);
    *node = sound;
    node->ports[3].loss = 0.4;
    assert_near(share_of(&cluster, 1, 8, &outcome), 1, 0);
    assert_near(share_of(&cluster, 5, 8, &outcome), 0.6, 0.02);
    *node = sound;
    cluster.leaves[node->ports[3].leaf].uplink_share = 0.5;
    assert_near(share_of(&cluster, 8, 8, &outcome), 1, 0);
    assert_near(share_of(&cluster, 9, 8, &outcome), 0.5, 0.02);
    pool_release(&outcome.pool);
    sim_cluster_release(&cluster);
}

UNIT_TEST(a_job_names_the_node_at_fault_only_if_it_can_tell)
{
    struct sim_cluster cluster;
    struct outcome outcome = {0};
    sim_cluster_init(&cluster, 2, 1);
    struct sim_node *node = &cluster.nodes[1], sound = *node;
    node->uses_sockets = true;
    assert_true(share_of(&cluster, 2, 8, &outcome) < 0.01);
    assert_string_equal(labels_get(outcome.run->facts, "transport"), "socket");
    assert_string_equal(outcome.blamed, "sim002");
    *node = sound;
    node->lacks_gpudirect = true;
    assert_near(share_of(&cluster, 2, 8, &outcome), 0.45, 0.02);
    assert_string_equal(labels_get(outcome.run->facts, "gpudirect"), "false");
    assert_string_equal(outcome.blamed, "sim002");
    *node = sound;
    node->gpus[2].bad_memory = true;
    share_of(&cluster, 2, 8, &outcome);
    assert_mentions(outcome.run->reason, "rank 10 (sim002, GPU 2)");
    *node = sound;
    node->ports[2].loss = 1;
    share_of(&cluster, 2, 8, &outcome);
    assert_true(outcome.run->status == RUN_FAILED && !outcome.blamed);
    *node = sound;
    node->hangs = true;
    share_of(&cluster, 2, 8, &outcome);
    assert_true(outcome.run->status == RUN_FAILED &&
                text_equal(outcome.blamed, "sim002"));
    *node = sound;
    node->gpus[7].lost = true;
    share_of(&cluster, 2, 8, &outcome);
    assert_int_equal(outcome.run->status, RUN_INCOMPLETE);
    assert_mentions(outcome.run->reason, "skipped on sim002");
    pool_release(&outcome.pool);
    sim_cluster_release(&cluster);
}

UNIT_TEST(a_member_is_ok_however_it_ends)
{
    static const char *const outputs[] = {
        "",
        "{\"shakedown\": \"collective\", \"version\": 1, \"side\": \"member\"}\n{\"lo"};
    struct outcome outcome = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        for (int ending = ENDING_EXIT; ending <= ENDING_LOST; ending++) {
            struct source source = {.file = "member",
                                    .origin = ORIGIN_MEASURED,
                                    .tool = "collective-member",
                                    .ending = (enum ending)ending,
                                    .code = 1};
            assert_int_equal(tools_read(&outcome.pool, &source,
                                        arena_strdup(&outcome.pool.arena, outputs[i]),
                                        &(struct sink){take_record, take_run, &outcome},
                                        &err),
                             1);
            assert_true(outcome.run->status == RUN_OK && !run_yields(outcome.run, "*"));
        }
    }
    pool_release(&outcome.pool);
}

/* What the reader makes of a simulated training job. */
struct training {
    enum run_status status;
    double step_s, duration_s, cycles, interruptions, unexplained, wrong_restores;
};

static void take_figure(void *context, const struct run *run,
                        const struct record *record)
{
    struct training *training = context;
    const struct {
        const char *metric;
        double *value;
    } figures[] = {{"train.step_time", &training->step_s},
                   {"train.duration", &training->duration_s},
                   {"checkpoint.cycles", &training->cycles},
                   {"train.interruptions", &training->interruptions},
                   {"goodput.unexplained", &training->unexplained},
                   {"checkpoint.wrong_restores", &training->wrong_restores}};
    (void)run;
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (text_equal(record->metric, figures[i].metric))
            *figures[i].value = record->number;
}

static void take_status(void *context, const struct run *run)
{
    ((struct training *)context)->status = run->status;
}

/* 280 s on two nodes, with a save each minute and a kill after the first. */
static struct training train(struct sim_cluster *cluster)
{
    struct arena *arena = &cluster->arena;
    struct member member = {.node = "sim001"};
    VEC_PUSH(
        arena, &member.files,
        (struct task_file){
            "job.json",
            "{\"hosts\": [\"sim001\", \"sim002\"], \"storage\": \"/s\", \"fold\": 50, "
            "\"duration\": 280, \"restarts\": 2, \"settings\": {\"model\": \"7b\", "
            "\"micro_batch\": 1, \"accumulation\": 2, \"sequence\": 4096, "
            "\"warmup\": 2, \"steps\": 1000000, \"save_period\": 60, "
            "\"save_mode\": \"sync\"}, \"lives\": [{\"nodes\": 2, \"kill\": "
            "{\"rank\": -1, \"commits\": 1, \"steps\": 5}}, {\"nodes\": 2}]}"});
    struct execution execution = {.member = &member,
                                  .argv = TASK_WORDS(arena, TASK_SELF, "probe", "train",
                                                     "--raw", "--job=job.json")};
    struct sim_call call = {cluster, cluster->nodes, &execution,
                            INT64_C(1798761600000000), sim_random_for(1, "job", 0)};
    struct sim_answer answer = sim_program_run(&call);
    struct source source = {.file = "job",
                            .origin = ORIGIN_SIMULATED,
                            .tool = "train",
                            .code = answer.code};
    struct training training = {.wrong_restores = NAN, .unexplained = NAN};
    struct pool pool = {0};
    struct error err;
    assert_int_equal(tools_read(&pool, &source, answer.out.data,
                                &(struct sink){take_figure, take_status, &training},
                                &err),
                     1);
    pool_release(&pool);
    buffer_release(&answer.out);
    buffer_release(&answer.err);
    return training;
}

UNIT_TEST(a_sustained_job_fills_its_window_and_feels_the_hardware)
{
    struct sim_cluster cluster;
    sim_cluster_init(&cluster, 2, 1);
    struct sim_node *node = &cluster.nodes[1], sound = *node;
    struct training healthy = train(&cluster);
    assert_int_equal(healthy.status, RUN_OK);
    assert_near(healthy.duration_s, 281.5, 1);
    assert_near(healthy.cycles, 3, 0);
    assert_near(healthy.interruptions + healthy.wrong_restores, 0, 0);
    assert_near(healthy.unexplained, 0, 0.01);
    node->ports[3].loss = 0.5;
    assert_near(train(&cluster).step_s / healthy.step_s, 1.04, 0.01);
    node->ports[3].loss = 1;
    assert_int_equal(train(&cluster).status, RUN_FAILED);
    *node = sound;
    node->gpus[2].rank_dies = true;
    assert_near(train(&cluster).interruptions, 3, 0);
    *node = sound;
    node->gpus[2].lost = true;
    assert_int_equal(train(&cluster).status, RUN_INCOMPLETE);
    sim_cluster_release(&cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inventory_is_whole_and_takes_virtual_time),
        cmocka_unit_test(an_unknown_program_exits_127),
        cmocka_unit_test(a_deadline_keeps_only_what_was_printed_before_it),
        cmocka_unit_test(output_past_the_limit_ends_a_program),
        cmocka_unit_test(output_comes_while_a_program_runs_and_it_can_be_stopped),
        cmocka_unit_test(work_is_lost_on_a_node_that_is_not_there),
        cmocka_unit_test(a_path_is_as_fast_as_its_narrowest_link),
        cmocka_unit_test(faults_fall_on_distinct_nodes_and_spare_half_of_them),
        cmocka_unit_test(healthy_collectives_reach_the_published_figures),
        cmocka_unit_test(a_fault_slows_only_the_groups_that_can_see_it),
        cmocka_unit_test(a_job_names_the_node_at_fault_only_if_it_can_tell),
        cmocka_unit_test(a_member_is_ok_however_it_ends),
        cmocka_unit_test(a_sustained_job_fills_its_window_and_feels_the_hardware)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

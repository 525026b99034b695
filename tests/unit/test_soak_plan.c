/* SPDX-License-Identifier: Apache-2.0 */
/* When the stage soak runs another leg, on results that are made here. */
#include <string.h>

#include "stages/stages.h"
#include "unit.h"

/* One failure on each of two nodes, and the load's count of both. */
static void read_failures(struct stage_results *self, const struct sink *sink)
{
    static const char *const nodes[] = {"n1", "n2", NULL};
    struct pool pool = {0};
    const struct labels *none = labels_none(&pool);
    struct run run = {
        "soak", .facts = labels_with(&pool, labels_with(&pool, none, "soak", "first"),
                                     "load", "collective")};
    (void)self;
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        sink->record(
            sink->context, &run,
            &(struct record){"soak.failed_iterations", VALUE_NUMBER, nodes[i] ? 1 : 2,
                             .labels = labels_with(&pool, none, "node", nodes[i])});
    pool_release(&pool);
}

static bool goes_on(int restarts)
{
    struct arena arena = {0};
    struct error err;
    const char *text = arena_printf(&arena,
                                    "version: 1\ncluster: {nodes: 'n[1-2]', "
                                    "gpus_per_node: 1}\nsoak: {restarts: %d}\n",
                                    restarts);
    struct contract *contract =
        contract_parse("c.yaml", text, strlen(text), NULL, &err);
    assert_non_null(contract);
    struct stage_memory memory = {0};
    struct stage_input input = {contract, contract->cluster.nodes, .memory = &memory,
                                .results = &(struct stage_results){read_failures},
                                .vigil = &(struct stage_vigil){"first", 2}};
    const struct stage_driver *soak = stage_driver_find(STAGE_SOAK, contract);
    assert_true(soak->plan(&arena, &input, &(task_list){0})); /* the inventory */
    bool has_leg = soak->plan(&arena, &input, &(task_list){0});
    arena_release(&memory.arena);
    arena_release(&arena);
    contract_destroy(contract);
    return has_leg;
}

UNIT_TEST(failures_of_several_nodes_use_up_one_restart_each)
{
    assert_true(goes_on(2));
    assert_false(goes_on(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_of_several_nodes_use_up_one_restart_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

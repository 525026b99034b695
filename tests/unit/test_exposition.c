/* SPDX-License-Identifier: Apache-2.0 */
/* The queue and the cache of an inference server, from its metrics. */

#include <math.h>

#include "tools/inference/exposition.h"
#include "unit.h"

static struct arena arena;

static double gauge(const char *text, enum server_figure figure)
{
    struct server_page page;
    struct error err;
    assert_int_equal(exposition_read(&arena, text, &page, &err), 0);
    return exposition_gauge(&page, figure, "m");
}

static void engines_add_up_and_the_fullest_cache_counts(void **state)
{
    const char *text = "vllm:num_requests_waiting{engine=\"0\",model_name=\"m\"} 2\n"
                       "vllm:num_requests_waiting{engine=\"1\",model_name=\"m\"} 3\n"
                       "vllm:num_requests_waiting{engine=\"2\",model_name=\"x\"} 9\n"
                       "vllm:gpu_cache_usage_perc{engine=\"0\"} 0.25\n"
                       "vllm:kv_cache_usage_perc{engine=\"0\"} 0.25\n"
                       "vllm:kv_cache_usage_perc{engine=\"1\"} 0.5\n";
    (void)state;
    assert_true(gauge(text, FIGURE_WAITING) == 5);
    assert_true(gauge(text, FIGURE_CACHE) == 0.5);
    assert_true(isnan(gauge(text, FIGURE_RUNNING)));
}

static void ranks_and_priorities_count_once(void **state)
{
    const char *text =
        "sglang:num_queue_reqs{dp_rank=\"0\",tp_rank=\"0\",priority=\"\"} 4\n"
        "sglang:num_queue_reqs{dp_rank=\"0\",tp_rank=\"0\",priority=\"1\"} 3\n"
        "sglang:num_queue_reqs{dp_rank=\"0\",tp_rank=\"1\"} 4\n"
        "sglang:num_queue_reqs{dp_rank=\"1\",tp_rank=\"2\"} 1\n";
    (void)state;
    assert_true(gauge(text, FIGURE_WAITING) == 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(engines_add_up_and_the_fullest_cache_counts),
        cmocka_unit_test(ranks_and_priorities_count_once)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&arena);
    return failed;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* A process that the agent runs. */

#include "unit.h"

#include <poll.h>
#include <unistd.h>

#include "agent/child.h"
#include "base/clock.h"
#include "base/scratch.h"

static void test_a_far_deadline_stays_in_the_future(void **state)
{
    (void)state;
    struct scratch scratch;
    struct error err;
    struct link link = {.address = "n"};
    assert_int_equal(scratch_make(&scratch, &err), 0);
    assert_int_equal(chdir(scratch.path), 0);
    json_t *start =
        json_pack("{s[s] sI}", "argv", "true", "deadline_ms", (json_int_t)INT64_MAX);
    struct child *child = child_start(start);
    assert_true(child->deadline_us > clock_steady_us());
    while (child_tend(child, &link))
        poll(NULL, 0, 1);
    json_decref(start);
    link_reset(&link);
    scratch_remove(&scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_far_deadline_stays_in_the_future),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

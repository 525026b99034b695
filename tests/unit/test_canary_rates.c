/* SPDX-License-Identifier: Apache-2.0 */
/* Which loss of a rate drains a node. */

#include "canary/canary.h"
#include "unit.h"

static enum canary_state state_at(const char *metric, double reading, bool is_clear)
{
    struct rate rate = {.metric = metric,
                        .baseline = 100,
                        .readings = {&reading, 1, 1},
                        .misses = 1,
                        .clear_misses = is_clear};
    return rate_weigh_loss(&rate).state;
}

static void a_tenth_beyond_noise_is_a_fault(void **state)
{
    (void)state;
    assert_int_equal(state_at("burn.rate", 91, true), CANARY_CHANGED);
    assert_int_equal(state_at("burn.rate", 89, true), CANARY_FAULT);
}

static void noise_excuses_no_more_than_a_quarter(void **state)
{
    (void)state;
    assert_int_equal(state_at("burn.rate", 76, false), CANARY_CHANGED);
    assert_int_equal(state_at("burn.rate", 74, false), CANARY_FAULT);
}

static void host_copies_may_wander_but_not_halve(void **state)
{
    (void)state;
    assert_int_equal(state_at("copy.bandwidth", 70, true), CANARY_CHANGED);
    assert_int_equal(state_at("copy.bandwidth", 55, true), CANARY_FAULT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tenth_beyond_noise_is_a_fault),
        cmocka_unit_test(noise_excuses_no_more_than_a_quarter),
        cmocka_unit_test(host_copies_may_wander_but_not_halve),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

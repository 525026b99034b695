/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/kubernetes/status.h"
#include "unit.h"

static void add_event(json_t *events, const char *message, const char *key,
                      json_t *time)
{
    json_t *event = json_pack("{s{ss} ss sn}", "involvedObject", "name", "pod",
                              "message", message, "lastTimestamp");
    json_object_set_new(event, key, time);
    json_array_insert_new(events, 0, event);
    assert_string_equal(status_last_event(events, "pod"), message);
}

UNIT_TEST(the_latest_event_is_found_by_any_of_its_times)
{
    json_t *events = json_array();
    add_event(events, "older", "lastTimestamp", json_string("2026-01-01T00:00:01Z"));
    add_event(events, "newer", "eventTime", json_string("2026-01-01T00:00:02.000000Z"));
    add_event(events, "repeated", "series",
              json_pack("{ss}", "lastObservedTime", "2026-01-01T00:00:03.000000Z"));
    json_decref(events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_latest_event_is_found_by_any_of_its_times)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Numbers, units and dates. */

#include "unit.h"

#include "base/clock.h"
#include "base/stats.h"
#include "base/text.h"
#include "base/units.h"

UNIT_TEST(units_convert)
{
    static const struct {
        const char *text, *unit;
        double value;
    } cases[] = {{"400 Gb/s", "GB/s", 50},
                 {"50GB/s", "Gb/s", 400},
                 {"1 MiB/s", "Gb/s", 0.008388608},
                 {"4 GiB", "B", 4294967296},
                 {"4 GB", "B", 4e9},
                 {"1024", "B", 1024},
                 {"28.5 min", "s", 1710},
                 {"7d", "h", 168},
                 {"1.5 \xc2\xb5s", "ns", 1500},
                 {"400 Gbps", "Gb/s", 400},
                 {"0.41 ratio", "%", 41},
                 {"2\xc2\xa0ms", "us", 2000},
                 {"1e3 MS", "s", 1}};
    struct arena arena = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double value = 0;
        assert_int_equal(
            quantity_parse_as(&arena, cases[i].text, cases[i].unit, &value, &err), 0);
        assert_true(same_number(value, cases[i].value));
    }
    arena_release(&arena);
}

UNIT_TEST(unclear_quantities_are_refused)
{
    static const char *const cases[][3] = {{"400 gb/s", "Gb/s", "GB/s or Gb/s"},
                                           {"4G", "B", "ambiguous"},
                                           {"4 gb", "B", "bits or bytes"},
                                           {"100 MB/sec", "Gb/s", "perftest"},
                                           {"50,000 tokens/s", "tokens/s", "ambiguous"},
                                           {"440 ms", "GB/s", "data rate"},
                                           {"440", "GB/s", "440 GB/s"},
                                           {"nan", "", "not a number"},
                                           {"1e999 s", "s", "not a number"},
                                           {"-1 s", "s", "negative"}};
    struct arena arena = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double value;
        assert_int_equal(
            quantity_parse_as(&arena, cases[i][0], cases[i][1], &value, &err), -1);
        assert_mentions(err.text, cases[i][2]);
    }
    arena_release(&arena);
}

UNIT_TEST(numbers_are_strict)
{
    static const char *const refused[] = {"",   " 1",    "1 ",  "0x10", "inf",
                                          "1e", "1.2.3", "--1", "."};
    double value = 0;
    int64_t whole;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(number_parse(refused[i], &value));
    assert_true(number_parse("1.04858e+06", &value) && value == 1048580);
    assert_false(integer_parse("9223372036854775808", &whole));
    assert_string_equal(number_format(17179869184.0, 6).text, "17179869184");
    assert_string_equal(number_format(37.8, 15).text, "37.8");
}

UNIT_TEST(limits_forgive_only_rounding)
{
    assert_true(42 * 0.9 > 37.8 && at_least(37.8, 42 * 0.9));
    assert_false(at_least(37.7999999999, 42 * 0.9));
    assert_true(at_most(0.1 + 0.2, 0.3));
    assert_false(at_most(1e-300, 0));
    assert_false(at_least(1, INFINITY));
}

UNIT_TEST(statistics)
{
    double odd[] = {46000, 44000, 45500}, even[] = {4, 1, 3, 2},
           spread[] = {2, 4, 4, 4, 5, 5, 7, 9};
    assert_true(stats_median(odd, 3) == 45500);
    assert_true(stats_median(even, 4) == 2.5);
    assert_true(stats_mean(spread, 8) == 5);
    assert_near(stats_deviation(spread, 8), sqrt(32.0 / 7), 1e-12);
}

UNIT_TEST(dates)
{
    static const char *const refused[] = {"2027-02-30", "27-03-01", "2027-3-1",
                                          "01/03/2027", "2027-03-01x"};
    int64_t date = 0;
    assert_true(date_parse("1970-01-02", &date) && date == 1);
    assert_true(date_parse("2028-02-29", &date));
    assert_string_equal(date_format(date + 1).text, "2028-03-01");
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(date_parse(refused[i], &date));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(units_convert),
                                       cmocka_unit_test(unclear_quantities_are_refused),
                                       cmocka_unit_test(numbers_are_strict),
                                       cmocka_unit_test(limits_forgive_only_rounding),
                                       cmocka_unit_test(statistics),
                                       cmocka_unit_test(dates)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

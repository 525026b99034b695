/* SPDX-License-Identifier: Apache-2.0 */
/* Slurm host lists, both ways. */

#include "unit.h"

#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"

UNIT_TEST(lists_expand)
{
    static const char *const cases[][2] = {
        {"gpu[001-003,040]", "gpu001 gpu002 gpu003 gpu040"},
        {"n[8-10]", "n8 n9 n10"},
        {"a[1-2]-l1-[01-02]", "a1-l1-01 a1-l1-02 a2-l1-01 a2-l1-02"},
        {"isw1[0100,0102]", "isw10100 isw10102"},
        {"10.0.0.[1-2]", "10.0.0.1 10.0.0.2"},
        {" a, b\nc,a,", "a b c"},
        {"n[1, 3 - 4]", "n1 n3 n4"}};
    struct arena arena = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        string_list names = {0};
        assert_int_equal(hostlist_expand(&arena, cases[i][0], &names, &err), 0);
        assert_string_equal(text_join(&arena, &names, " "), cases[i][1]);
    }
    arena_release(&arena);
}

UNIT_TEST(bad_lists_are_refused)
{
    static const char *const cases[][2] = {{"gpu[1-", "pair up"},
                                           {"gpu]1", "pair up"},
                                           {"a[[1]]", "pair up"},
                                           {"a[]", "numbers"},
                                           {"a[x]", "numbers"},
                                           {"a[3-1]", "backwards"},
                                           {"", "no host"},
                                           {"-oProxyCommand=x", "begin with"},
                                           {"a\x1b", "control"},
                                           {"a[0-999999999999]", "limit"},
                                           {"a[0-999][0-999][0-999]", "limit"},
                                           {"a[1-100001]", "limit"}};
    struct arena arena = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        string_list names = {0};
        assert_int_equal(hostlist_expand(&arena, cases[i][0], &names, &err), -1);
        assert_mentions(err.text, cases[i][1]);
    }
    arena_release(&arena);
}

UNIT_TEST(compression_is_short)
{
    struct arena arena = {0};
    string_list names = text_split(&arena, "gpu020,gpu007,login,gpu019,n9,n10", ',');
    assert_string_equal(hostlist_compress(&arena, &names),
                        "gpu[007,019-020],login,n[9-10]");
    arena_release(&arena);
}

UNIT_TEST(compression_loses_no_name)
{
    static const char *const stems[] = {"gpu", "r1-n", ""};
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct arena arena = {0};
        struct error err;
        string_list names = {0}, again = {0};
        for (uint64_t i = 0; i < 12; i++) {
            uint64_t random = hash_bytes(seed, &i, sizeof i);
            VEC_PUSH(&arena, &names,
                     arena_printf(
                         &arena, "%s%0*d", stems[random % 3], (int)(random >> 8 & 3),
                         (int)((random >> 16 & 7) + (random >> 24 & 1 ? 6 : 96))));
        }
        assert_int_equal(
            hostlist_expand(&arena, hostlist_compress(&arena, &names), &again, &err),
            0);
        list_sort_unique(&names);
        list_sort_unique(&again);
        assert_string_equal(text_join(&arena, &names, ","),
                            text_join(&arena, &again, ","));
        arena_release(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists_expand),
                                       cmocka_unit_test(bad_lists_are_refused),
                                       cmocka_unit_test(compression_is_short),
                                       cmocka_unit_test(compression_loses_no_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

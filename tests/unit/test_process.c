/* SPDX-License-Identifier: Apache-2.0 */
/* Running children within their limits. */

#include "unit.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"

enum { PATIENCE_MS = 60000 };

static struct process_result shell(const char *script, int64_t deadline_ms)
{
    const char *argv[] = {"sh", "-c", script, NULL};
    struct process_result result;
    process_run(&(struct process_request){.argv = argv,
                                          .deadline_ms = deadline_ms,
                                          .output_limit = 1 << 20},
                &result);
    return result;
}

UNIT_TEST(streams_and_status_are_kept)
{
    struct process_result result = shell("echo out; echo err >&2; exit 3", PATIENCE_MS);
    assert_int_equal(result.ending, ENDING_EXIT);
    assert_int_equal(result.code, 3);
    assert_string_equal(buffer_text(&result.out), "out\n");
    assert_string_equal(buffer_text(&result.err), "err\n");
    process_result_release(&result);
}

UNIT_TEST(each_ending_is_told_apart)
{
    static const struct {
        const char *script;
        int64_t deadline_ms;
        enum ending ending;
    } cases[] = {{"kill -9 $$", PATIENCE_MS, ENDING_SIGNAL},
                 {"sleep 600", 50, ENDING_DEADLINE},
                 {"yes", PATIENCE_MS, ENDING_FLOOD}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct process_result result = shell(cases[i].script, cases[i].deadline_ms);
        assert_int_equal(result.ending, cases[i].ending);
        process_result_release(&result);
    }
}

UNIT_TEST(nothing_outlives_the_child)
{
    /* The pipe reads as closed only when the grandchild that holds it is gone. */
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct process_result result = shell("sleep 600 &", PATIENCE_MS);
    close(ends[1]);
    struct pollfd closed = {ends[0], POLLIN, 0};
    assert_int_equal(result.ending, ENDING_EXIT);
    assert_int_equal(poll(&closed, 1, PATIENCE_MS), 1);
    close(ends[0]);
    process_result_release(&result);
}

UNIT_TEST(quoted_text_stays_text_in_a_shell)
{
    const char *text = "a b'c\"$(echo no)`x`;\\\n*";
    struct arena arena = {0};
    struct process_result result =
        shell(arena_printf(&arena, "printf %%s %s", text_shell_quote(&arena, text)),
              PATIENCE_MS);
    assert_string_equal(buffer_text(&result.out), text);
    process_result_release(&result);
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_and_status_are_kept),
        cmocka_unit_test(each_ending_is_told_apart),
        cmocka_unit_test(nothing_outlives_the_child),
        cmocka_unit_test(quoted_text_stays_text_in_a_shell)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

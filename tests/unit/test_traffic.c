/* SPDX-License-Identifier: Apache-2.0 */
/* The traffic of inference: mixes, traces, prompts and known answers. */

#include "analysis/inference/traffic.h"
#include "base/text.h"
#include "unit.h"

static struct arena arena;
static struct error err;

static struct inference_method read_text(const char *text)
{
    struct inference_method method;
    const struct doc *node = doc_parse(&arena, "c.yaml", text, &err);
    assert_non_null(node);
    assert_int_equal(inference_read(&arena, &method, node, &err), 0);
    return method;
}

static struct inference_method section(const char *keys)
{
    return read_text(
        arena_printf(&arena, "{url: 'http://h.example', model: m, %s}", keys));
}

static offer_list offers_of(const struct inference_method *method, const char *trace,
                            double speed)
{
    arrival_list arrivals;
    offer_list offers;
    if (trace)
        assert_int_equal(trace_file_read(&arena, "t", trace, &arrivals, &err), 0);
    assert_int_equal(
        traffic_offers(&arena, method, trace ? &arrivals : NULL, speed, &offers, &err),
        0);
    return offers;
}

static const char *shown(const char *keys, const char *trace, double speed)
{
    struct inference_method method = section(keys);
    offer_list offers = offers_of(&method, trace, speed);
    struct buffer text = {0};
    VEC_EACH(offer, &offers) {
        buffer_separate(&text, " ");
        buffer_printf(&text, "%lld:%d/%d%s%s", (long long)offer->due_us, offer->input,
                      offer->output, method.tenants.items[offer->tenant].name,
                      offer->prompt ? offer->prompt : "");
    }
    return buffer_finish(&text, &arena);
}

#define TRACE "trace: {file: t}"
#define SMALL "requests: 4, rate: 2 requests/s, mix: [{input: 10..99, output: 1..9}]"

/* Stored evidence names its traffic by the digest, so neither may ever change. */
UNIT_TEST(a_seed_fixes_the_mix)
{
    struct inference_method method = section(SMALL);
    assert_string_equal(shown(SMALL, NULL, 1),
                        "0:79/3a 119320:55/6b 808166:43/4a 1500000:86/3b");
    assert_string_equal(inference_traffic(&arena, &method), "b348bdd836d50069");
    assert_string_not_equal(shown(SMALL ", seed: 2", NULL, 1), shown(SMALL, NULL, 1));
    assert_string_equal(
        shown("requests: 3, rate: 4 requests/s, arrivals: even", NULL, 2),
        "0:128/64a 125000:128/64b 250000:128/64a");
    assert_string_equal(shown("requests: 1, rate: 4 requests/s", NULL, 1), "0:128/64a");
}

UNIT_TEST(a_poisson_mix_has_the_agreed_rate_and_shares)
{
    struct inference_method method =
        section("requests: 10001, rate: 40 requests/s, mix: [{input: 2..3, output: 5, "
                "weight: 999}, {input: 6000, output: 7}]");
    offer_list offers = offers_of(&method, NULL, 1);
    size_t long_gaps = 0, large = 0, large_early = 0, threes = 0;
    for (size_t i = 0; i < offers.count; i++) {
        const struct offer *offer = &offers.items[i];
        assert_true(i ? offer->due_us >= offer[-1].due_us : offer->due_us == 0);
        assert_int_equal(offer->output, offer->input == 6000 ? 7 : 5);
        long_gaps += i && offer->due_us - offer[-1].due_us > 25000;
        large += offer->input == 6000;
        large_early += offer->input == 6000 && i < 9000;
        threes += offer->input == 3;
    }
    assert_int_equal(VEC_LAST(&offers)->due_us, 250000000);
    assert_near((double)long_gaps / 10000, exp(-1), 0.015);
    assert_near((double)threes / 10000, 0.5, 0.02);
    assert_int_equal(large, 10);
    assert_true(large_early > 5);
}

UNIT_TEST(each_answer_is_asked)
{
    static const size_t cases[][2] = {{2, 1}, {10, 1}, {1000, 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct inference_method method = section(arena_printf(
            &arena,
            "requests: %zu, rate: 9 requests/s, answers: [{prompt: one two, "
            "equals: x}, {prompt: q, contains: y, output: 5}]",
            cases[i][0]));
        offer_list offers = offers_of(&method, NULL, 1);
        size_t asked[2] = {0};
        VEC_EACH(offer, &offers)
            if (offer->answer) {
                asked[offer->answer - method.answers.items]++;
                assert_int_equal(offer->output, offer->answer->equals ? 32 : 5);
                assert_true(text_ends(traffic_prompt(&arena, offer, "n", 1),
                                      offer->answer->prompt));
            }
        assert_int_equal(asked[0], cases[i][1]);
        assert_int_equal(asked[1], cases[i][1]);
    }
}

UNIT_TEST(every_format_gives_the_same_offers)
{
    static const char *const traces[] = {
        "time,input,output\n5,10,20\n6.5,30,1\n",
        "Output;Note;Time;Input\n1;x;1700000001,6;30\n\n20;y;1700000000,1;10",
        "\n{\"time\": 1.5, \"input\": 30, \"output\": 1}\n\n"
        "{\"time\": 0, \"input\": 10.0, \"output\": 20, \"tenant\": null}",
        "{\"timestamp\": 40, \"input_length\": 10, \"output_length\": 20, "
        "\"hash_ids\": "
        "[0]}\n{\"timestamp\": 1540, \"input_length\": 30, \"output_length\": 1}\n",
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 23:59:59.2500000,10,20\n"
        "2023-11-17 00:00:00.7500000,30,1\n",
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-05-10 00:00:00+00:00,10,20\n"
        "2024-05-09T18:30:01.5-05:30,30,1\n",
        "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
        "5,GPT-4,10,20,30,API log\n6.5,GPT-4,30,0,30,API log\n"};
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        assert_string_equal(shown(TRACE, traces[i], 1), "0:10/20a 1500000:30/1b");
    assert_string_equal(shown("trace: {file: t, speed: 3}", traces[0], 2),
                        "0:10/20a 250000:30/1b");
}

UNIT_TEST(a_trace_brings_prompts_and_tenants_in_any_order)
{
    assert_string_equal(
        shown(TRACE, "time,output,prompt,tenant\n0,2,\"x, \"\"y\"\"\nz\",b\n1,3,w,a",
              1),
        "0:3/2bx, \"y\"\nz 1000000:1/3aw");
    assert_string_equal(shown(TRACE, "time,input,output\n0,1,2\n0,3,4\n0,5,6\n", 1),
                        shown(TRACE, "time,input,output\n0,5,6\n0,3,4\n0,1,2\n", 1));
}

UNIT_TEST(the_text_reads_back_the_same)
{
    struct inference_method first = section(
        SMALL
        ", build: 007, body: {top_p: 0.90, seed: 7, user: '7', ignore_eos: true, "
        "x: ~, stop_token_ids: [2]}, answers: [{prompt: \"a\\n\\\"\xc3\xa9\\\"\", "
        "equals: 1.50}]");
    struct inference_method second = read_text(first.text);
    json_t *body =
        json_loads("{\"top_p\": 0.9, \"seed\": 7, \"user\": \"7\", \"x\": null, "
                   "\"ignore_eos\": true, \"stop_token_ids\": [2]}",
                   0, NULL);
    assert_true(json_equal(first.body, body) && json_equal(second.body, body));
    json_decref(body);
    assert_string_equal(second.build, "007");
    assert_string_equal(second.answers.items[0].equals, "1.50");
    assert_string_equal(inference_traffic(&arena, &first),
                        inference_traffic(&arena, &second));
}

UNIT_TEST(the_digest_is_of_the_traffic_alone)
{
    static const char *const
        same[] = {"clients: n1",    "lag: 1 s",        "seed: 1", "build: x",
                  "timeout: 120 s", "key_variable: K", "body: {}"},
        *const other[] = {
            "seed: 2",          "arrivals: even", "retries: 1",
            "timeout: 1 h",     "tenants: [a]",   "warmup: 1",
            "api: completions", "body: {x: 1}",   "answers: [{prompt: p, equals: q}]"};
    struct inference_method method = section(SMALL);
    const char *digest = inference_traffic(&arena, &method);
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        method = section(arena_printf(&arena, SMALL ", %s", same[i]));
        assert_string_equal(inference_traffic(&arena, &method), digest);
    }
    for (size_t i = 0; i < COUNT_OF(other); i++) {
        method = section(arena_printf(&arena, SMALL ", %s", other[i]));
        assert_string_not_equal(inference_traffic(&arena, &method), digest);
    }
}

UNIT_TEST(a_prompt_is_new_and_has_only_its_own_marker)
{
    for (int input = 1; input < 2000; input *= 10) {
        const struct offer offer = {.input = input, .tenant = 1};
        const char *prompt = traffic_prompt(&arena, &offer, "run", 7);
        assert_mentions(prompt, traffic_marker(&arena, "run", 1));
        assert_null(strstr(prompt, traffic_marker(&arena, "run", 0)));
        assert_near((double)traffic_words(prompt), input, 15);
        assert_true(strncmp(prompt, traffic_prompt(&arena, &offer, "run", 8), 2));
        assert_true(strncmp(prompt, traffic_prompt(&arena, &offer, "rum", 7), 16));
    }
}

UNIT_TEST(an_answer_fits_or_not)
{
    assert_true(traffic_answer_fits("new  york", NULL, "It is NEW\nYork!"));
    assert_true(traffic_answer_fits("42", NULL, "420, no: 42."));
    assert_true(traffic_answer_fits(NULL, "Paris", " paris.\n"));
    assert_false(traffic_answer_fits(NULL, "Paris", "Not Paris"));
    assert_false(traffic_answer_fits(NULL, ".", ""));
    assert_false(traffic_answer_fits("Paris", NULL, ""));
    assert_false(traffic_answer_fits("42", NULL, "420, 142, 1.42 or 42.5"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seed_fixes_the_mix),
        cmocka_unit_test(a_poisson_mix_has_the_agreed_rate_and_shares),
        cmocka_unit_test(each_answer_is_asked),
        cmocka_unit_test(every_format_gives_the_same_offers),
        cmocka_unit_test(a_trace_brings_prompts_and_tenants_in_any_order),
        cmocka_unit_test(the_text_reads_back_the_same),
        cmocka_unit_test(the_digest_is_of_the_traffic_alone),
        cmocka_unit_test(a_prompt_is_new_and_has_only_its_own_marker),
        cmocka_unit_test(an_answer_fits_or_not)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&arena);
    return failed;
}

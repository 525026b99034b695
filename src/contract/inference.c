/* SPDX-License-Identifier: Apache-2.0
 * Reads the section `inference`, and the traffic in it. */
#include "contract/inference_fields.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

#define LEAST_RATE 0.001
#define MOST_RATE 1e6

enum { MOST_RETRIES = 10, MOST_WARMUP = 100000, MOST_STEPS = 20, MOST_ANSWERS = 1000 };

/* `unit` is "" for a bare number. */
static int read_within(const struct inference_section *section, const struct doc *node,
                       const char *key, const char *unit, double least, double most,
                       double *value)
{
    if (!doc_get(node, key))
        return 0;
    if (doc_measure(section->arena, node, key, unit, value, section->err) < 0)
        return -1;
    return *value >= least && *value <= most
               ? 0
               : doc_fail(doc_get(node, key), section->err,
                          "`%s` lies between %s and %s", key,
                          quantity_format(section->arena, least, unit_find(unit), 9),
                          quantity_format(section->arena, most, unit_find(unit), 9));
}

static int read_rate(const struct inference_section *section, const struct doc *node,
                     const char *key, double *rate)
{
    return read_within(section, node, key, "requests/s", LEAST_RATE, MOST_RATE, rate);
}

static int read_lengths(const struct inference_section *section, const struct doc *node,
                        const char *key, int range[2])
{
    const char *text = "";
    int64_t from = 0, to = 0;
    if (doc_text(node, key, &text, section->err) < 0)
        return -1;
    char *first = arena_strdup(section->arena, text), *dots = strstr(first, "..");
    if (dots)
        *dots = '\0';
    if (!integer_parse(text_trim(first), &from) ||
        !integer_parse(text_trim(dots ? dots + 2 : first), &to) || from < 1 ||
        from > to || to > INFERENCE_MOST_TOKENS)
        return doc_fail(doc_get(node, key), section->err,
                        "`%s` is 1 to %d tokens, or a range such as 200..800, not '%s'",
                        key, INFERENCE_MOST_TOKENS, text);
    range[0] = (int)from;
    range[1] = (int)to;
    return 0;
}

static int read_mix(const struct inference_section *section)
{
    const struct doc *node = doc_get(section->node, "mix"), *const * entries;
    size_t count;
    if (doc_entries(section->node, "mix", &entries, &count, section->err) < 0)
        return -1;
    if (node && count == 0)
        return doc_fail(node, section->err, "mix is an empty list");
    for (size_t i = 0; i < count; i++) {
        struct inference_mix mix = {.weight = 1};
        if (doc_check_entry(entries[i], "an entry of `mix`",
                            KEYS("input", "output", "weight"), KEYS("input", "output"),
                            section->err) < 0 ||
            read_lengths(section, entries[i], "input", mix.input) < 0 ||
            read_lengths(section, entries[i], "output", mix.output) < 0 ||
            read_within(section, entries[i], "weight", "", 1e-6, 1e9, &mix.weight) < 0)
            return -1;
        VEC_PUSH(section->arena, &section->method->mix, mix);
    }
    if (!node)
        VEC_PUSH(section->arena, &section->method->mix,
                 (struct inference_mix){{128, 128}, {64, 64}, 1});
    return 0;
}

static int read_seeded(const struct inference_section *section)
{
    struct inference_method *method = section->method;
    const struct doc *node = section->node;
    int arrivals = 0;
    if (!doc_get(node, "requests") || !doc_get(node, "rate"))
        return doc_fail(node, section->err,
                        "`inference` needs `requests` and `rate`, or a `trace`");
    if (doc_integer(node, "requests", 1, INFERENCE_MOST_REQUESTS, &method->requests,
                    section->err) < 0 ||
        read_rate(section, node, "rate", &method->rate) < 0 ||
        doc_choice(node, "arrivals", KEYS("poisson", "even"), &arrivals, section->err) <
            0 ||
        doc_integer(node, "seed", 0, INT_MAX, &method->seed, section->err) < 0)
        return -1;
    method->is_poisson = arrivals == 0;
    if ((method->requests - 1) / method->rate > INFERENCE_LONGEST_S)
        return doc_fail(doc_get(node, "requests"), section->err,
                        "at this `rate`, so many `requests` take more than 7 d");
    return read_mix(section);
}

static int read_trace(const struct inference_section *section, const struct doc *node)
{
    __typeof__(section->method->trace) *trace = &section->method->trace;
    for (const char *const *key = KEYS("requests", "rate", "arrivals", "seed", "mix");
         *key; key++)
        if (doc_get(section->node, *key))
            return doc_fail(doc_get(section->node, *key), section->err,
                            "`%s` describes a mix, and cannot go with a `trace`", *key);
    if (doc_check_entry(node, "trace", KEYS("file", "sha256", "speed"), KEYS("file"),
                        section->err) < 0 ||
        doc_text(node, "file", &trace->file, section->err) < 0 ||
        doc_text(node, "sha256", &trace->sha256, section->err) < 0 ||
        read_within(section, node, "speed", "", 0.001, 1e6, &trace->speed) < 0)
        return -1;
    trace->path = trace->file;
    if (!trace->sha256)
        return 0;
    trace->sha256 = text_lower(arena_strdup(section->arena, trace->sha256));
    return strlen(trace->sha256) == 64 &&
                   strspn(trace->sha256, "0123456789abcdef") == 64
               ? 0
               : doc_fail(
                     doc_get(node, "sha256"), section->err,
                     "`sha256` is 64 hexadecimal digits, as sha256sum prints them");
}

static int read_answer(const struct inference_section *section, const struct doc *node)
{
    struct inference_answer answer = {.output = 32};
    struct error *err = section->err;
    if (doc_check_entry(node, "an answer",
                        KEYS("prompt", "contains", "equals", "output"), KEYS("prompt"),
                        err) < 0 ||
        doc_text(node, "prompt", &answer.prompt, err) < 0 ||
        doc_text(node, "contains", &answer.contains, err) < 0 ||
        doc_text(node, "equals", &answer.equals, err) < 0 ||
        doc_integer(node, "output", 1, INFERENCE_MOST_TOKENS, &answer.output, err) < 0)
        return -1;
    if (!answer.contains == !answer.equals)
        return doc_fail(node, err, "an answer needs either `contains` or `equals`");
    VEC_PUSH(section->arena, &section->method->answers, answer);
    return 0;
}

static int read_answers(const struct inference_section *section)
{
    struct inference_method *method = section->method;
    const struct doc *node = section->node, *const * entries;
    size_t count;
    double percent = 2;
    if (doc_entries(node, "answers", &entries, &count, section->err) < 0 ||
        read_within(section, node, "answer_share", "%", 0, 100, &percent) < 0)
        return -1;
    method->answer_share = percent / 100;
    if (count > MOST_ANSWERS)
        return doc_fail(doc_get(node, "answers"), section->err,
                        "more than the limit of %d answers", MOST_ANSWERS);
    if (method->requests && count > (size_t)method->requests)
        return doc_fail(doc_get(node, "answers"), section->err,
                        "there are more `answers` than `requests` to ask them in");
    for (size_t i = 0; i < count; i++)
        if (read_answer(section, entries[i]) < 0)
            return -1;
    return 0;
}

static int read_patience(const struct inference_section *section)
{
    struct inference_method *method = section->method;
    const struct doc *node = section->node;
    if (read_within(section, node, "timeout", "s", 0.001, 86400, &method->timeout_s) <
            0 ||
        read_within(section, node, "backoff", "s", 0, 3600, &method->backoff_s) < 0 ||
        read_within(section, node, "lag", "s", 1e-6, 3600, &method->lag_s) < 0 ||
        doc_integer(node, "retries", 0, MOST_RETRIES, &method->retries, section->err) <
            0)
        return -1;
    return doc_integer(node, "warmup", 0, MOST_WARMUP, &method->warmup, section->err);
}

static int read_search(const struct inference_section *section)
{
    __typeof__(section->method->search) *search = &section->method->search;
    const struct doc *node = doc_get(section->node, "search");
    if (!node)
        return 0;
    search->steps = 6;
    if (doc_check_entry(node, "search", KEYS("from", "to", "steps"), KEYS("from", "to"),
                        section->err) < 0 ||
        read_rate(section, node, "from", &search->from) < 0 ||
        read_rate(section, node, "to", &search->to) < 0 ||
        doc_integer(node, "steps", 2, MOST_STEPS, &search->steps, section->err) < 0)
        return -1;
    if (section->method->requests == 1)
        return doc_fail(node, section->err, "one request has no rate to search over");
    return search->from < search->to
               ? 0
               : doc_fail(node, section->err, "a search's `from` lies below its `to`");
}

int inference_read(struct arena *arena, struct inference_method *method,
                   const struct doc *node, struct error *err)
{
    const struct inference_section section = {arena, method, node, err};
    const struct doc *trace = doc_get(node, "trace");
    *method = (struct inference_method){.key_variable = INFERENCE_KEY_VARIABLE,
                                        .trace.speed = 1,
                                        .seed = 1,
                                        .timeout_s = 120,
                                        .backoff_s = 0.1,
                                        .lag_s = 0.025};
    if (inference_read_service(&section) < 0 ||
        (trace ? read_trace(&section, trace) : read_seeded(&section)) < 0 ||
        read_answers(&section) < 0 || read_patience(&section) < 0 ||
        read_search(&section) < 0 ||
        doc_hosts(arena, node, "clients", &method->clients, err) < 0 ||
        doc_text(node, "build", &method->build, err) < 0 ||
        doc_text(node, "rollback", &method->rollback, err) < 0)
        return -1;
    method->text = inference_as_json(&section);
    return 0;
}

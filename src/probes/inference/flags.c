/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/flags.h"

#include <string.h>

#include "base/text.h"

static const char *flag(const struct probe_request *request, const char *name)
{
    return pairs_get(&request->options, name);
}

static int check_flags(const struct probe_request *request, struct error *err)
{
    static const char *const of_mix[] = {"requests", "rate",   "arrivals", "seed",
                                         "input",    "output", NULL};
    bool has_trace = flag(request, "trace");
    if (!flag(request, "url") || !flag(request, "model") ||
        !(has_trace || (flag(request, "requests") && flag(request, "rate"))))
        return error_set(err, "the probe inference needs --url and --model, with "
                              "--requests and --rate or with --trace; or else --job");
    VEC_EACH(option, &request->options)
        if (has_trace && text_index(option->key, of_mix) >= 0)
            return error_set(err, "--%s cannot go with --trace", option->key);
    return flag(request, "speed") && !has_trace
               ? error_set(err, "--speed goes with --trace")
               : 0;
}

/* `unit` is for a bare number. */
static void put_flag(struct arena *arena, json_t *section,
                     const struct probe_request *request, const char *name,
                     const char *unit)
{
    const char *value = flag(request, name);
    double number;
    if (value && unit && number_parse(value, &number))
        value = arena_printf(arena, "%s %s", value, unit);
    json_put_text(section, text_replace(arena, name, "-", "_"), value);
}

static void append(json_t *object, const char *key, json_t *entry)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    json_array_append_new(json_object_get(object, key), entry);
}

/* An object of what stands before the last = and after it. */
static json_t *halves(struct arena *arena, const char *text, const char *left,
                      const char *right)
{
    const char *sign = strrchr(text, '=');
    json_t *entry = json_object();
    json_put_text(entry, left,
                  sign ? arena_strndup(arena, text, (size_t)(sign - text)) : text);
    json_put_text(entry, right, sign ? sign + 1 : NULL);
    return entry;
}

static int put_lists(struct arena *arena, json_t *section,
                     const struct probe_request *request, struct error *err)
{
    if (flag(request, "metrics"))
        json_object_set_new(section, "server", json_object());
    VEC_EACH(option, &request->options) {
        bool is_answer = text_equal(option->key, "answer");
        if (is_answer && !strchr(option->value, '='))
            return error_set(err,
                             "--answer is PROMPT=TEXT, such as 'What is 6 x 7?=42'");
        if (is_answer)
            append(section, "answers",
                   halves(arena, option->value, "prompt", "contains"));
        else if (text_equal(option->key, "tenant"))
            append(section, "tenants",
                   halves(arena, option->value, "name", "key_variable"));
        else if (text_equal(option->key, "metrics"))
            append(json_object_get(section, "server"), "metrics",
                   json_text(option->value));
    }
    return 0;
}

static void put_traffic(json_t *section, const struct probe_request *request)
{
    const char *input = flag(request, "input"), *output = flag(request, "output");
    if (flag(request, "trace")) {
        json_t *trace = json_object();
        json_put_text(trace, "file", flag(request, "trace"));
        json_put_text(trace, "speed", flag(request, "speed"));
        json_object_set_new(section, "trace", trace);
    } else if (input || output) {
        append(section, "mix",
               json_pack("{so so}", "input", json_text(input ? input : "128"), "output",
                         json_text(output ? output : "64")));
    }
}

static int put_body(json_t *section, const char *text, struct error *err)
{
    json_error_t problem;
    if (text && json_object_set_new(section, "body", json_loads(text, 0, &problem)) < 0)
        return error_set(err,
                         "--body is a JSON object, and this one goes wrong at byte %d",
                         problem.position);
    return 0;
}

json_t *inference_job_of_flags(const struct probe_request *request, struct error *err)
{
    static const struct {
        const char *name, *unit;
    } plain[] = {{"url"},
                 {"model"},
                 {"api"},
                 {"key-variable"},
                 {"ca-file"},
                 {"requests"},
                 {"rate", "requests/s"},
                 {"arrivals"},
                 {"seed"},
                 {"answer-share"},
                 {"timeout", "s"},
                 {"retries"},
                 {"backoff", "s"},
                 {"warmup"},
                 {"lag", "s"}};
    if (check_flags(request, err) < 0)
        return NULL;
    struct arena scratch = {0};
    json_t *section = json_object(), *job = json_pack("{so}", "section", section);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        put_flag(&scratch, section, request, plain[i].name, plain[i].unit);
    put_traffic(section, request);
    bool is_well = put_lists(&scratch, section, request, err) == 0 &&
                   put_body(section, flag(request, "body"), err) == 0;
    arena_release(&scratch);
    if (!is_well)
        json_decref(job);
    return is_well ? job : NULL;
}

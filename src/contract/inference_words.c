/* SPDX-License-Identifier: Apache-2.0
 * The traffic of `inference` in words, and its digest. */
#include "contract/inference_fields.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/text.h"

enum { DIGEST_DIGITS = 16 };

#define EXACT(number) number_format(number, 12).text

static void add_lengths(struct buffer *text, const int range[2], const char *what)
{
    buffer_printf(text, "%d", range[0]);
    if (range[1] != range[0])
        buffer_printf(text, "..%d", range[1]);
    buffer_puts(text, what);
}

const char *inference_describe_load(struct arena *arena,
                                    const struct inference_method *method)
{
    struct buffer text = {0};
    if (method->trace.file)
        return arena_printf(arena, "the trace with the SHA-256 %s, at speed %s",
                            method->trace.sha256 ? method->trace.sha256 : "unknown",
                            EXACT(method->trace.speed));
    buffer_printf(&text, "%d request%s at %s a second, %s, seed %d", method->requests,
                  text_plural((size_t)method->requests), EXACT(method->rate),
                  method->is_poisson ? "poisson" : "even", method->seed);
    VEC_EACH(mix, &method->mix) {
        buffer_puts(&text, "; ");
        add_lengths(&text, mix->input, " tokens in and ");
        add_lengths(&text, mix->output, " out");
        if (method->mix.count > 1)
            buffer_printf(&text, ", weight %s", EXACT(mix->weight));
    }
    return buffer_finish(&text, arena);
}

const char *inference_describe_patience(struct arena *arena,
                                        const struct inference_method *method)
{
    return arena_printf(
        arena, "a timeout of %s s; %s; a warm-up of %d", EXACT(method->timeout_s),
        method->retries ? arena_printf(arena, "retries up to %d, the first after %s s",
                                       method->retries, EXACT(method->backoff_s))
                        : "no retries",
        method->warmup);
}

const char *inference_describe_body(struct arena *arena,
                                    const struct inference_method *method)
{
    if (!json_object_size(method->body))
        return NULL;
    char *sorted = memory_required(
        json_dumps(method->body, JSON_SORT_KEYS | JSON_REAL_PRECISION(15)));
    const char *text = arena_strdup(arena, sorted);
    free(sorted);
    return text;
}

const char *inference_describe_answer(struct arena *arena,
                                      const struct inference_answer *answer)
{
    return arena_printf(arena, "the reply to \"%s\" %s \"%s\", within %d tokens",
                        answer->prompt, answer->contains ? "contains" : "equals",
                        answer->contains ? answer->contains : answer->equals,
                        answer->output);
}

/* Stored evidence carries this digest, so it rests on no wording. */
const char *inference_traffic(struct arena *arena,
                              const struct inference_method *method)
{
    struct buffer text = {0};
    const char *body = inference_describe_body(arena, method);
    buffer_printf(&text, "%d %s\n%.12g %d %.12g %d\n", method->is_chat,
                  body ? body : "", method->timeout_s, method->retries,
                  method->retries ? method->backoff_s : 0, method->warmup);
    if (method->trace.file)
        buffer_printf(&text, "trace %s %.12g\n",
                      method->trace.sha256 ? method->trace.sha256 : "",
                      method->trace.speed);
    else
        buffer_printf(&text, "mix %d %.12g %d %d\n", method->requests, method->rate,
                      method->is_poisson, method->seed);
    VEC_EACH(mix, &method->mix)
        buffer_printf(&text, "%d %d %d %d %.12g\n", mix->input[0], mix->input[1],
                      mix->output[0], mix->output[1], mix->weight);
    VEC_EACH(tenant, &method->tenants)
        buffer_printf(&text, "tenant %s%c", tenant->name, 0);
    VEC_EACH(answer, &method->answers)
        buffer_printf(&text, "answer %.12g %d %s%c%s%c%s%c", method->answer_share,
                      answer->output, answer->prompt, 0,
                      answer->contains ? answer->contains : "", 0,
                      answer->equals ? answer->equals : "", 0);
    struct digest digest = digest_of(text.data, text.length);
    buffer_release(&text);
    return arena_strndup(arena, digest.hex, DIGEST_DIGITS);
}

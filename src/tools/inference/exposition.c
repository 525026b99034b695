/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/inference/exposition.h"

#include <math.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"
#define BLANKS " \t\r"
#define LLAMA_CPP "llamacpp:"
/* It prints its numbers as C++ does by default. */
enum { LLAMA_CPP_DIGITS = 6, MOST_SAMPLES = 20000, MOST_LABELS = 256 };

static const struct known_metric {
    const char *name;
    enum server_figure figure;
} known_metrics[] = {
    {"vllm:request_success_total", FIGURE_REQUESTS},
    {"vllm:request_success_created", FIGURE_STARTED},
    {"vllm:generation_tokens_total", FIGURE_TOKENS},
    {"vllm:num_requests_running", FIGURE_RUNNING},
    {"vllm:num_requests_waiting", FIGURE_WAITING},
    {"vllm:kv_cache_usage_perc", FIGURE_CACHE},
    {"vllm:gpu_cache_usage_perc", FIGURE_CACHE},
    {"sglang:num_requests_total", FIGURE_REQUESTS},
    {"sglang:generation_tokens_total", FIGURE_TOKENS},
    {"sglang:num_running_reqs", FIGURE_RUNNING},
    {"sglang:num_queue_reqs", FIGURE_WAITING},
    {"sglang:token_usage", FIGURE_CACHE},
    {"trtllm_request_success_total", FIGURE_REQUESTS},
    {"trtllm_generation_tokens_total", FIGURE_TOKENS},
    {"trtllm_num_requests_running", FIGURE_RUNNING},
    {"trtllm_num_requests_waiting", FIGURE_WAITING},
    {"trtllm_kv_cache_utilization", FIGURE_CACHE},
    {LLAMA_CPP "tokens_predicted_total", FIGURE_TOKENS},
    {LLAMA_CPP "requests_processing", FIGURE_RUNNING},
    {LLAMA_CPP "requests_deferred", FIGURE_WAITING},
    {LLAMA_CPP "kv_cache_usage_ratio", FIGURE_CACHE},
    {"process_start_time_seconds", FIGURE_STARTED},
};

static bool is_counter(enum server_figure figure)
{
    return figure == FIGURE_REQUESTS || figure == FIGURE_TOKENS;
}

/* Exporters that allow no colon in a name write an underscore. */
static bool is_named(const char *text, size_t length, const char *name)
{
    size_t at = 0;
    while (at < length &&
           (text[at] == name[at] || (text[at] == '_' && name[at] == ':')))
        at++;
    return at == length && !name[at];
}

struct known_line {
    const struct known_metric *metric;
    const char *start, *end;
};

/* Moves `text` past the line. Returns false at the end. */
static bool next_known_line(const char **text, struct known_line *line)
{
    if (text_starts(*text, "\xEF\xBB\xBF"))
        *text += 3;
    while (**text) {
        const char *start = *text + strspn(*text, BLANKS),
                   *end = strchrnul(start, '\n');
        size_t length = strspn(start, NAME_LETTERS);
        *text = *end ? end + 1 : end;
        for (size_t i = 0; i < COUNT_OF(known_metrics); i++) {
            *line = (struct known_line){&known_metrics[i], start, end};
            if (is_named(start, length, line->metric->name))
                return true;
        }
    }
    return false;
}

void exposition_select(const char *text, struct buffer *selected)
{
    for (struct known_line line; next_known_line(&text, &line);) {
        buffer_add(selected, line.start, (size_t)(line.end - line.start));
        buffer_putc(selected, '\n');
    }
}

/* Undoes the escapes in place, and moves `at` past the closing quote. */
static const char *take_quoted(char **at)
{
    char *from = *at + 1, *to = *at, *text = *at;
    if (**at != '"')
        return NULL;
    for (; *from != '"'; from++) {
        bool is_escape = *from == '\\';
        from += is_escape;
        if (!*from)
            return NULL;
        *to++ = (char)(is_escape && *from == 'n' ? '\n' : *from);
    }
    *to = '\0';
    *at = from + 1;
    return text;
}

static bool take_sign(char **at, char sign)
{
    *at += strspn(*at, BLANKS);
    if (**at != sign)
        return false;
    *at += 1 + strspn(*at + 1, BLANKS);
    return true;
}

static const char *take_name(struct arena *arena, char **at)
{
    size_t length = strspn(*at, NAME_LETTERS);
    if (length == 0)
        return take_quoted(at);
    *at += length;
    return arena_strndup(arena, *at - length, length);
}

static void heed_label(struct arena *arena, struct server_sample *sample,
                       const char *name, const char *value)
{
    static const char *const broken_off[] = {"abort", "error", "cancelled", "timeout",
                                             NULL};
    if (text_equal(name, "model_name"))
        sample->model = value;
    else if (text_equal(name, "engine") || text_equal(name, "dp_rank"))
        sample->engine = arena_printf(arena, "%s/%s", sample->engine, value);
    else if (text_equal(name, "finished_reason"))
        sample->is_aside |= text_index(value, broken_off) >= 0;
}

/* A label that is empty is the same as none. */
static bool take_labels(struct arena *arena, char **at, struct server_sample *sample)
{
    string_list labels = {0};
    for (bool is_open = take_sign(at, '{'); is_open && !take_sign(at, '}');) {
        const char *name = take_name(arena, at),
                   *value = name && take_sign(at, '=') ? take_quoted(at) : NULL;
        if (!value || labels.count == MOST_LABELS ||
            (!take_sign(at, ',') && **at != '}'))
            return false;
        if (!*value)
            continue;
        VEC_PUSH(arena, &labels, arena_printf(arena, "%s=%s", name, value));
        heed_label(arena, sample, name, value);
    }
    list_sort_unique(&labels);
    sample->series =
        arena_printf(arena, "%s{%s}", sample->series, text_join(arena, &labels, ","));
    return true;
}

/* A gauge may be NaN or infinite. A time stamp may follow. */
static bool read_sample(struct arena *arena, const struct known_line *line,
                        struct server_sample *sample)
{
    size_t named = strlen(line->metric->name);
    char *at = arena_strndup(arena, line->start + named,
                             (size_t)(line->end - line->start) - named),
         *number;
    *sample =
        (struct server_sample){line->metric->figure, line->metric->name, .engine = ""};
    if (!take_labels(arena, &at, sample) || text_words(at, &number, 1) == 0)
        return false;
    if (!number_parse(number, &sample->value) || sample->value < 0) {
        sample->value = NAN;
        return !is_counter(sample->figure);
    }
    if (text_starts(line->metric->name, LLAMA_CPP) && strchr(number, 'e'))
        sample->rounding =
            pow(10, floor(log10(sample->value)) + 1 - LLAMA_CPP_DIGITS) / 2;
    return true;
}

int exposition_read(struct arena *arena, const char *text, struct server_page *page,
                    struct error *err)
{
    struct map seen = {0};
    struct server_sample sample;
    *page = (struct server_page){0};
    for (struct known_line line; next_known_line(&text, &line);) {
        if (!read_sample(arena, &line, &sample))
            return error_set(err, "a sample of %s is garbled", line.metric->name);
        if (is_counter(sample.figure) &&
            !map_mark(arena, &seen, sample.series, strlen(sample.series)))
            return error_set(err, "a sample of %s comes twice", line.metric->name);
        if (page->samples.count == MOST_SAMPLES)
            return error_set(err, "it has over %d samples", MOST_SAMPLES);
        page->lacks_requests |= text_starts(line.metric->name, LLAMA_CPP);
        if (!isnan(sample.value))
            VEC_PUSH(arena, &page->samples, sample);
    }
    return 0;
}

const char *exposition_model(const struct server_page *page, const char *model)
{
    const char *other = NULL;
    bool has_several = false;
    VEC_EACH(sample, &page->samples) {
        if (!sample->model)
            continue;
        if (text_equal(sample->model, model))
            return model;
        has_several |= other && !text_equal(other, sample->model);
        other = sample->model;
    }
    return has_several ? NULL : other ? other : model;
}

bool exposition_has(const struct server_page *page, enum server_figure figure)
{
    VEC_EACH(sample, &page->samples)
        if (sample->figure == figure)
            return true;
    return false;
}

static bool counts_for(const struct server_sample *sample, enum server_figure figure,
                       const char *model)
{
    return sample->figure == figure && !sample->is_aside &&
           (!sample->model || text_equal(sample->model, model));
}

double exposition_count(const struct server_page *page, enum server_figure figure,
                        const char *model, double *rounding)
{
    double sum = 0;
    VEC_EACH(sample, &page->samples) {
        if (!counts_for(sample, figure, model))
            continue;
        sum += sample->value;
        *rounding += sample->rounding;
    }
    return sum;
}

/* Within an engine the largest is the total: each tensor or pipeline rank may tell of
 * the same requests, and SGLang gives those of each priority beside it. */
double exposition_gauge(const struct server_page *page, enum server_figure figure,
                        const char *model)
{
    struct arena scratch = {0};
    struct map largest = {0};
    double sum = 0;
    VEC_EACH(sample, &page->samples) {
        if (!counts_for(sample, figure, model))
            continue;
        const char *engine = figure == FIGURE_CACHE ? "" : sample->engine;
        const double *known = map_get(&largest, engine);
        if (known && *known >= sample->value)
            continue;
        sum = sum - (known ? *known : 0) + sample->value;
        map_put(&scratch, &largest, engine, &sample->value);
    }
    arena_release(&scratch);
    return largest.count ? sum : NAN;
}

/* A start that is worked out from the time of boot may waver by a second. */
bool exposition_has_restarted(const struct server_page *earlier,
                              const struct server_page *later)
{
    struct arena scratch = {0};
    struct map values = {0};
    bool has_restarted = false;
    VEC_EACH(sample, &later->samples)
        map_put(&scratch, &values, sample->series, &sample->value);
    VEC_EACH(sample, &earlier->samples) {
        const double *now = map_get(&values, sample->series);
        if (is_counter(sample->figure))
            has_restarted |= (now ? *now : 0) < sample->value;
        else if (sample->figure == FIGURE_STARTED)
            has_restarted |= now && fabs(*now - sample->value) > 1;
    }
    arena_release(&scratch);
    return has_restarted;
}

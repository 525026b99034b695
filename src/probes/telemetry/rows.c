/* SPDX-License-Identifier: Apache-2.0 */
/* The sampler's output. */

#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "probes/telemetry/sampler.h"

enum { RATION_SECONDS = 60, MOST_OF_A_KIND = 10 };

void row_clear(int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = UNKNOWN;
}

void row_add(int64_t *value, int64_t amount)
{
    if (amount >= 0 && __builtin_add_overflow(*value < 0 ? 0 : *value, amount, value))
        *value = INT64_MAX;
}

static long long elapsed_ms(const struct sampler *sampler)
{
    return (clock_steady_us() - sampler->began_us) / 1000;
}

void row_print(struct sampler *sampler, char kind, size_t part, const int64_t *values,
               size_t count)
{
    FILE *out = sampler->out;
    flockfile(out);
    fprintf(out, "%c %lld %zu", kind, elapsed_ms(sampler), part);
    for (size_t i = 0; i < count; i++)
        if (values[i] < 0)
            fputs(" -", out);
        else
            fprintf(out, " %lld", (long long)values[i]);
    fputc('\n', out);
    fflush(out);
    funlockfile(out);
}

static void print_line(struct sampler *sampler, const char *kind, bool is_timed,
                       json_t *fields)
{
    json_t *line = json_pack("{ss}", "telemetry", kind);
    flockfile(sampler->out);
    if (is_timed)
        json_put_number(line, "t", (double)elapsed_ms(sampler));
    json_object_update_new(line, fields);
    probe_print(sampler->out, line);
    funlockfile(sampler->out);
}

void row_print_fact(struct sampler *sampler, const char *kind, json_t *fields)
{
    print_line(sampler, kind, false, fields);
}

void row_print_event(struct sampler *sampler, const char *kind, json_t *fields)
{
    print_line(sampler, kind, true, fields);
}

void row_print_trouble(struct sampler *sampler, int gpu, const char *text)
{
    json_t *fields = json_pack("{so}", "text", json_text(text));
    if (gpu != NO_GPU)
        json_put_number(fields, "gpu", gpu);
    row_print_event(sampler, "trouble", fields);
}

void watcher_complain(struct watcher *watcher, const char *text)
{
    if (text && strncmp(text, watcher->complaint, sizeof watcher->complaint - 1) != 0)
        row_print_trouble(watcher->sampler, watcher->gpu, text);
    snprintf(watcher->complaint, sizeof watcher->complaint, "%s", text ? text : "");
}

int64_t peek_count(struct capture *capture, const char *folder, const char *name)
{
    const char *text = capture_peek(capture, path_join(&capture->arena, folder, name));
    return text ? integer_after(text, "") : UNKNOWN;
}

bool ration_allows(struct ration *ration, uint64_t kind)
{
    int64_t now_us = clock_steady_us();
    if (now_us - ration->began_us > (int64_t)RATION_SECONDS * SECOND_US) {
        arena_release(&ration->arena);
        *ration = (struct ration){.began_us = now_us};
    }
    struct map_entry *entry =
        map_entry(&ration->arena, &ration->counts, &kind, sizeof kind);
    if (!entry->value)
        entry->value = ARENA_NEW(&ration->arena, size_t);
    return ++*(size_t *)entry->value <= MOST_OF_A_KIND;
}

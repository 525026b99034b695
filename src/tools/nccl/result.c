/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/nccl/result.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const char *const collective_yields[] = {"collective.busbw", "collective.algbw",
                                         "collective.time", "collective.wrong", NULL};

/* nccl-tests rounds a size down to a multiple of 16 bytes a rank. */
enum { ROUNDING_BYTES = 16, MOST_RANKS = 1 << 24 };

bool printed_parse(const char *text, struct printed *out)
{
    if (!number_parse(text, &out->value) || out->value < 0)
        return false;
    const char *point = strchr(text, '.'), *exponent = strpbrk(text, "eE");
    double decimals = point ? (double)strspn(point + 1, "0123456789") : 0;
    out->slack =
        0.501 * pow(10, (exponent ? strtod(exponent + 1, NULL) : 0) - decimals);
    return true;
}

bool bus_ratio_narrow(struct bus_ratio *ratio, struct printed algbw,
                      struct printed busbw)
{
    double low = (busbw.value - busbw.slack) / (algbw.value + algbw.slack);
    if (algbw.value <= algbw.slack)
        return low <= 2; /* no collective has a larger factor */
    double high = (busbw.value + busbw.slack) / (algbw.value - algbw.slack);
    if (ratio->known) {
        low = fmax(low, ratio->low);
        high = fmin(high, ratio->high);
    }
    if (low > high)
        return false;
    ratio->known = true;
    ratio->low = low;
    ratio->high = high;
    return true;
}

void nccl_result_init(struct reading *reading, struct nccl_result *result,
                      unsigned line)
{
    *result = (struct nccl_result){.run = reading_new_run(reading, line),
                                   .ranks_per_process = -1,
                                   .min_bytes = -1,
                                   .max_bytes = -1,
                                   .step_factor = -1,
                                   .step_bytes = -1,
                                   .ranks = -1,
                                   .out_of_bounds = -1,
                                   .last_line = line};
}

void nccl_result_warn(struct reading *reading, struct nccl_result *result,
                      unsigned line, const char *text)
{
    reading_finding(reading, result->run, SEVERITY_P2, line, NULL,
                    "the run came to its end, but NCCL warned: %.300s", text);
}

const char *nccl_version_text(struct arena *arena, int64_t code)
{
    if (code < 20900)
        return NULL;
    return arena_printf(arena, "%d.%d.%d", (int)(code / 10000 % 1000),
                        (int)(code / 100 % 100), (int)(code % 100));
}

struct placement {
    int64_t ranks; /* of one communicator; -1 if not printed */
    size_t gpus;
    bool whole; /* every rank is listed */
    string_list hosts;
};

static struct placement find_placement(struct reading *reading,
                                       struct nccl_result *result)
{
    struct arena *scratch = &reading->scratch;
    struct placement found = {.ranks = -1};
    struct map gpus = {0}, groups = {0};
    VEC_EACH(rank, &result->listed) {
        const char *gpu = arena_printf(scratch, "%s %s", rank->host, rank->gpu);
        const char *process =
            arena_printf(scratch, "%s:%lld", rank->host, (long long)rank->pid);
        found.ranks = rank->rank >= found.ranks ? rank->rank + 1 : found.ranks;
        map_mark(scratch, &gpus, gpu, strlen(gpu));
        map_mark(scratch, &groups, &rank->group, sizeof rank->group);
        VEC_PUSH(scratch, &found.hosts, rank->host);
        VEC_PUSH(&reading->pool->arena, &result->run->processes,
                 pool_intern(reading->pool, process));
    }
    found.whole = found.ranks > 0 &&
                  (result->ranks > 0 || found.ranks == (int64_t)result->listed.count);
    found.gpus = found.whole && result->ranks < 0 ? gpus.count : 0;
    if (result->ranks > 0)
        found.ranks = result->ranks;
    if (groups.count > 1) { /* NCCL_TESTS_SPLIT: several smaller collectives at once */
        found.ranks /= (int64_t)groups.count;
        found.whole = false;
        found.gpus = 0;
    } else if (found.ranks > 0 && result->ranks_per_process > 0 &&
               found.ranks % result->ranks_per_process) {
        reading_mark(reading, result->run, RUN_INCOMPLETE, result->run->line,
                     "%lld ranks are listed, but each process was to have %lld",
                     (long long)found.ranks, (long long)result->ranks_per_process);
    }
    if (found.ranks > MOST_RANKS)
        found.ranks = MOST_RANKS;
    list_sort_unique(&found.hosts);
    return found;
}

static void set_placement_facts(struct reading *reading,
                                const struct nccl_result *result,
                                const struct placement *placement)
{
    struct run *run = result->run;
    const string_list *hosts = &placement->hosts;
    bool nameless = hosts->count == 0 ||
                    (hosts->count == 1 && !strcmp(hosts->items[0], "localhost"));
    reading_fact_integer(reading, run, "ranks", placement->ranks);
    reading_fact(reading, run, "hosts",
                 nameless ? result->host : text_join(&reading->scratch, hosts, ","));
    if (placement->whole)
        reading_fact_integer(reading, run, "nodes", (int64_t)hosts->count);
    if (placement->whole && hosts->count == 1)
        reading_fact(reading, run, "node", labels_get(run->facts, "hosts"));
    if (result->listed.count)
        reading_fact(reading, run, "gpu_model", result->listed.items[0].model);
    if (placement->gpus)
        reading_fact_integer(reading, run, "gpus", (int64_t)placement->gpus);
    if (placement->gpus && (int64_t)placement->gpus < placement->ranks)
        reading_finding(reading, run, SEVERITY_P2, run->line, NULL,
                        "%lld ranks ran on only %zu GPU%s", (long long)placement->ranks,
                        placement->gpus, text_plural(placement->gpus));
}

static bool half_adds_up(struct nccl_result *result, const struct nccl_row *row,
                         const struct nccl_half *half)
{
    double shortest_us = half->time_us.value - half->time_us.slack;
    bool too_fast = !result->cpu_time && shortest_us > 0 &&
                    half->algbw.value - half->algbw.slack >
                        1.001 * (double)row->size / shortest_us / 1e3;
    /* Some collectives leave out a rank's own share, which is at most half. */
    bool too_slow =
        !result->cpu_time && half->algbw.value + half->algbw.slack <
                                 0.499 * (double)row->size /
                                     (half->time_us.value + half->time_us.slack) / 1e3;
    return !too_fast && !too_slow &&
           bus_ratio_narrow(&result->run->ratio, half->algbw, half->busbw);
}

/* A garbled or edited figure no longer agrees with the others in its row. */
static void check_arithmetic(struct reading *reading, struct nccl_result *result,
                             int64_t ranks)
{
    struct run *run = result->run;
    run->ratio.may_be_unscaled = result->old_layout;
    VEC_EACH(row, &result->rows)
        for (int i = 0; i < 2; i++)
            if (row->halves[i].present && !half_adds_up(result, row, &row->halves[i]))
                reading_mark(reading, run, RUN_INCOMPLETE, row->line,
                             "size, time, algbw and busbw of this row do not agree");
    const char *op = labels_get(run->facts, "op");
    if (!bus_ratio_fits(&run->ratio, op && collective_find(op) ? op : NULL,
                        ranks > 0 ? ranks : 0))
        reading_mark(reading, run, RUN_INCOMPLETE, run->line,
                     "the ratio of busbw to algbw does not fit the collective and the "
                     "ranks listed");
}

/* The size at which the sweep was to end, or 0 if the log does not show it. */
static int64_t last_size(const struct nccl_result *result)
{
    int64_t size = result->min_bytes, most = result->max_bytes;
    if (size < 0 || most < 0)
        return 0;
    if (size > most) /* the largest size was reduced below the smallest */
        return most;
    if (result->step_factor > 1) {
        while (size && size <= most / result->step_factor)
            size *= result->step_factor;
        return size;
    }
    return result->step_bytes > 0 ? most - (most - size) % result->step_bytes : 0;
}

static bool reached_largest_size(const struct nccl_result *result, int64_t ranks)
{
    double size = 0;
    VEC_EACH(row, &result->rows)
        size = fmax(size, (double)row->size);
    double last = (double)last_size(result);
    double before_last = result->step_factor > 1 ? last / (double)result->step_factor
                                                 : last - (double)result->step_bytes;
    if (size > before_last) /* sizes are only ever rounded down */
        return true;
    size += (double)ROUNDING_BYTES * (double)(ranks > 0 ? ranks : MOST_RANKS);
    return size >= last;
}

/* The old layout prints the largest difference, and a small one is only rounding. */
static double wrong_count(const struct nccl_result *result, const struct nccl_row *row,
                          const struct nccl_half *half, int64_t ranks)
{
    if (isinf(half->wrong)) /* the old footer overlooks these */
        return 1;
    if (!result->old_layout)
        return half->wrong;
    double tolerance = !strcmp(row->datatype, "float")    ? 1e-5
                       : !strcmp(row->datatype, "double") ? 1e-12
                       : strstr(row->datatype, "int")     ? 0
                                                          : 1e-2;
    return result->out_of_bounds != 0 &&
           half->wrong > tolerance * (double)(ranks > 2 ? ranks - 1 : 1);
}

/* Returns whether a row shows wrong data. */
static bool check_data(struct reading *reading, struct nccl_result *result,
                       int64_t ranks)
{
    bool any_wrong = false, all_checked = result->rows.count > 0;
    VEC_EACH(row, &result->rows) {
        all_checked &= row->halves[!row->halves[0].present].checked;
        for (int i = 0; i < 2; i++) {
            if (row->halves[i].checked &&
                wrong_count(result, row, &row->halves[i], ranks) > 0) {
                any_wrong = true;
                reading_mark(reading, result->run, RUN_FAILED, row->line,
                             "wrong data at %s",
                             bytes_format(&reading->scratch, (double)row->size));
            }
        }
    }
    if (result->out_of_bounds > 0)
        reading_mark(reading, result->run, RUN_FAILED, result->footer_line,
                     "wrong data: %lld values out of bounds",
                     (long long)result->out_of_bounds);
    reading_fact(reading, result->run, "validated",
                 all_checked          ? "true"
                 : result->rows.count ? "false"
                                      : NULL);
    reading_fact_integer(reading, result->run, "out_of_bounds", result->out_of_bounds);
    return any_wrong;
}

static void check_whole(struct reading *reading, const struct nccl_result *result,
                        int64_t ranks)
{
    const char *reason = NULL;
    if (result->rows.count == 0)
        reason = "it ends before its first result";
    else if (result->out_of_bounds < 0)
        reason = "it ends before its footer";
    else if (ranks == 1)
        reason = "one rank moves no data between GPUs; a build without MPI runs each "
                 "process alone";
    else if (!reached_largest_size(result, ranks))
        reason = "the rows of the largest sizes are missing";
    if (reason)
        reading_mark(reading, result->run, RUN_INCOMPLETE, result->last_line, "%s",
                     reason);
}

/* The labels of our task replace the log's, so the log must bear them out. */
static void check_as_asked(struct reading *reading, const struct nccl_result *result,
                           const struct placement *placement)
{
    const struct labels *known = reading->source->known;
    struct run *run = result->run;
    const char *asked = known ? labels_get(known, "op") : NULL,
               *own = labels_get(run->facts, "op");
    if (placement->ranks > 0 || result->rows.count)
        reading_prove_placement(reading, run,
                                result->ranks < 0 &&
                                        (int64_t)result->listed.count < placement->ranks
                                    ? (int64_t)result->listed.count
                                    : placement->ranks,
                                placement->hosts.count);
    if (asked && own && collective_find(own) && strcmp(asked, own) != 0)
        reading_mark(reading, run, RUN_INCOMPLETE, run->line,
                     "it ran %s, but was to run %s", own, asked);
    reading_fact(reading, run, "op", asked);
}

static void emit_row(struct reading *reading, const struct nccl_result *result,
                     const struct nccl_row *row, int64_t ranks)
{
    struct run *run = result->run;
    bool validated = text_equal(labels_get(run->facts, "validated"), "true");
    const struct labels *common =
        reading_label_integer(reading, NULL, "size", row->size);
    /* Labels that hold for every row are facts already. */
    if (!labels_get(run->facts, "datatype"))
        common = reading_label(reading, common, "datatype", row->datatype);
    if (!labels_get(run->facts, "redop"))
        common = reading_label(reading, common, "redop", row->redop);
    for (int i = 0; i < 2; i++) {
        const struct nccl_half *half = &row->halves[i];
        if (!half->present)
            continue;
        const struct labels *labels =
            reading_label(reading, common, "buffers", i ? "in-place" : "out-of-place");
        if (half->checked != validated)
            labels = reading_label(reading, labels, "validated",
                                   half->checked ? "true" : "false");
        reading_number(reading, run, "collective.busbw", half->busbw.value, NULL,
                       labels, row->line);
        reading_number(reading, run, "collective.algbw", half->algbw.value, NULL,
                       labels, row->line);
        if (!result->cpu_time)
            reading_number(reading, run, "collective.time", half->time_us.value, NULL,
                           labels, row->line);
        if (half->checked)
            reading_number(reading, run, "collective.wrong",
                           wrong_count(result, row, half, ranks), NULL, labels,
                           row->line);
    }
}

/* A table rounds what the JSON gives in full: to hundredths, or further from 1,000. */
static double coarse_figure(double busbw)
{
    return floor(round(fmin(busbw, 999) * 100) / 10);
}

static void set_row_facts(struct reading *reading, const struct nccl_result *result,
                          const string_list *hosts)
{
    if (result->rows.count == 0)
        return;
    const struct nccl_row *first = &result->rows.items[0];
    bool one_type = true, one_redop = true;
    uint64_t identity = 0;
    VEC_EACH(row, &result->rows) {
        one_type &= text_equal(row->datatype, first->datatype);
        one_redop &= text_equal(row->redop, first->redop);
        double shown[] = {(double)row->size, coarse_figure(row->halves[0].busbw.value)};
        identity = hash_bytes(identity, shown, sizeof shown);
    }
    VEC_EACH(host, hosts)
        identity = hash_text(identity, *host);
    reading_fact(reading, result->run, "datatype", one_type ? first->datatype : NULL);
    reading_fact(reading, result->run, "redop", one_redop ? first->redop : NULL);
    if (result->run->processes.count)
        result->run->identity = hash_text(identity, result->run->processes.items[0]);
}

int nccl_result_finish(struct reading *reading, struct nccl_result *result,
                       struct error *err)
{
    struct run *run = result->run;
    const struct collective *op =
        result->program ? collective_find(result->program) : NULL;
    /* A log that ends in the program's name may have lost the rest of it. */
    if (result->rows.count || (result->program && strstr(result->program, "_perf")))
        reading_fact(reading, run, "op", op ? op->name : result->program);
    reading_fact(reading, run, "tool_version", result->tool_version);
    struct placement placement = find_placement(reading, result);
    set_placement_facts(reading, result, &placement);
    set_row_facts(reading, result, &placement.hosts);
    nccl_channels_facts(
        reading, run, &result->channels,
        placement.whole || placement.hosts.count > 1 ? placement.hosts.count : 0);
    check_as_asked(reading, result, &placement);
    bool row_is_wrong = check_data(reading, result, placement.ranks);
    check_whole(reading, result, placement.ranks);
    check_arithmetic(reading, result, placement.ranks);
    if (placement.ranks == 1)
        run->ratio.known = false;
    if (reading_open(reading, run, err) < 0)
        return -1;
    VEC_EACH(row, &result->rows)
        emit_row(reading, result, row, placement.ranks);
    if (result->out_of_bounds > 0 && !row_is_wrong)
        reading_number(reading, run, "collective.wrong", (double)result->out_of_bounds,
                       NULL, NULL, result->footer_line);
    reading_close(reading, run);
    return 0;
}

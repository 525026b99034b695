/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/perftest/result.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

const char *const perftest_yields[] = {"rdma.bandwidth", "rdma.latency*", NULL};
static const char *const bandwidth_only[] = {"rdma.bandwidth", NULL};
static const char *const latency_only[] = {"rdma.latency*", NULL};

struct perftest_row perftest_row_empty(unsigned line)
{
    return (struct perftest_row){line, -1, -1, -1, -1, -1, -1, -1, -1};
}

void perftest_setting(struct reading *reading, struct run *run, const char *key,
                      const char *value)
{
    bool on = strcmp(value, "ON") == 0;
    if (!strcmp(key, "Device"))
        reading_fact(reading, run, "device", value);
    else if (!strcmp(key, "Number_of_qps"))
        reading_fact_integer(reading, run, "qps", integer_after(value, ""));
    else if (!strcmp(key, "Mtu"))
        reading_fact_integer(reading, run, "mtu", integer_after(value, ""));
    else if (!strcmp(key, "Link_type")) /* "Transport type" says IB on RoCE too */
        reading_fact(reading, run, "link_layer",
                     !strcmp(value, "IB")
                         ? "infiniband"
                         : text_lower(arena_strdup(&reading->scratch, value)));
    else if (!strcmp(key, "Dual_port") && on)
        reading_fact(reading, run, "ports", "2");
    else if (!strcmp(key, "cuda_device") || !strcmp(key, "musa_device") ||
             (!strcmp(key, "Use_ROCm_memory") && on))
        reading_fact(reading, run, "memory", "gpu");
}

bool perftest_row_fits(const struct perftest_row *row, const char *unit)
{
    const struct unit *from = unit_find("MB/s"), *to = unit_find(unit);
    double implied = unit_convert(row->message_rate_mpps * (double)row->size, from, to);
    /* The rate has six decimals, and the bandwidth at least two. */
    double slack =
        unit_convert(1e-6 * (double)row->size, from, to) + 0.01 + 0.01 * implied;
    return fabs(implied - row->bandwidth) <= slack;
}

static void read_title(struct reading *reading, struct perftest_result *result)
{
    static const char *const verbs[][2] = {
        {"Write", "write"}, {"Read", "read"}, {"Send", "send"}, {"Atomic", "atomic"}};
    struct run *run = result->run;
    const char *title = result->title;
    if (!title) {
        run->hidden = "direction"; /* -b prints the sum of both in the same table */
        return;
    }
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strstr(title, verbs[i][0]))
            reading_fact(reading, run, "op", verbs[i][1]);
    bool latency = strstr(title, "Latency");
    if (run->yields)
        run->yields = latency ? latency_only : bandwidth_only;
    if (!latency)
        reading_fact(reading, run, "direction",
                     strstr(title, "Bidirectional") ? "both" : "one-way");
}

static void emit_latency(struct reading *reading, struct run *run,
                         const struct perftest_row *row, const struct labels *labels)
{
    if (row->typical_us >= 0)
        reading_number(reading, run, "rdma.latency", row->typical_us, NULL, labels,
                       row->line);
    else
        reading_unavailable(
            reading, run, "rdma.latency",
            "with -D, perftest prints only the mean: gate rdma.latency_mean", labels,
            row->line);
    if (row->mean_us >= 0)
        reading_number(reading, run, "rdma.latency_mean", row->mean_us, NULL, labels,
                       row->line);
    if (row->p99_us >= 0)
        reading_number(reading, run, "rdma.latency_tail", row->p99_us, NULL,
                       reading_label(reading, labels, "percentile", "99"), row->line);
    if (row->p999_us >= 0)
        reading_number(reading, run, "rdma.latency_tail", row->p999_us, NULL,
                       reading_label(reading, labels, "percentile", "99.9"), row->line);
}

int perftest_result_finish(struct reading *reading, struct perftest_result *result,
                           struct error *err)
{
    struct run *run = result->run;
    read_title(reading, result);
    reading_fact(reading, run, "transport", "rdma");
    reading_fact(reading, run, "printed_unit", result->unit);
    VEC_EACH(row, &result->rows) {
        if (row->bandwidth >= 0 && row->message_rate_mpps >= 0 &&
            !perftest_row_fits(row, result->unit))
            reading_mark(reading, run, RUN_INCOMPLETE, row->line,
                         "size, message rate and bandwidth of this row do not agree");
        /* A latency of zero would pass any limit. */
        if (row->bandwidth < 0 && (row->typical_us == 0 || row->mean_us == 0))
            reading_mark(reading, run, RUN_INCOMPLETE, row->line,
                         "no message was timed");
    }
    if (reading_open(reading, run, err) < 0)
        return -1;
    VEC_EACH(row, &result->rows) {
        const struct labels *labels =
            reading_label_integer(reading, NULL, "size", row->size);
        if (row->bandwidth >= 0)
            reading_number(reading, run, "rdma.bandwidth", row->bandwidth, result->unit,
                           labels, row->line);
        else
            emit_latency(reading, run, row, labels);
    }
    reading_close(reading, run);
    return 0;
}

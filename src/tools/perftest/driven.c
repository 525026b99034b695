/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/perftest/driven.h"

#include <string.h>

#include "base/text.h"
#include "tools/perftest/marks.h"

/* What keeps a test from being tried, and says nothing about the path. perftest follows
 * each with the same words as a real failure. */
static const char *const obstacles[] = {"Unable to find the Infiniband/RoCE device",
                                        "Did not detect devices",
                                        "No IB devices found",
                                        "unrecognized option",
                                        "Unsupported memory type",
                                        "Couldn't connect to",
                                        "Couldn't listen to port",
                                        "Failed to load CUDA library",
                                        "cuInit(0) returned",
                                        "cuDeviceGetByPCIBusId failed",
                                        "Couldn't init GPU context",
                                        "DMA-BUF is not supported",
                                        "does not support DMA-BUF",
                                        "DMABUF requested but not supported",
                                        "could not verify dmabuf support",
                                        "hipDeviceGetCount() returned",
                                        "Requested ROCm device",
                                        "in SRD cannot be greater than",
                                        "Can't produce a report",
                                        NULL};

bool driven_opens(const char *text)
{
    return text_starts(text, PERFTEST_CLIENT) || text_starts(text, PERFTEST_SERVER);
}

struct driven driven_begin(const char *text, unsigned line)
{
    return (struct driven){.command = text_after(text, ": "),
                           .is_server = text_starts(text, PERFTEST_SERVER),
                           .last_line = line};
}

bool driven_is_open(const struct driven *driven)
{
    return driven->command && !driven->ending;
}

static bool is_port_down(const char *text)
{
    return text && text_starts(text, "Port number") && strstr(text, " state is");
}

bool driven_read(struct driven *driven, const char *text, unsigned line,
                 bool is_failure)
{
    static const char *const setting_up[] = {"CUDA", "ROCm", " Test", NULL};
    driven->last_line = line;
    if (text_starts(text, PERFTEST_MARK)) {
        driven->ending = text;
        return true;
    }
    is_failure |= is_port_down(text);
    driven->is_ready |= text_starts(text, "ready ");
    driven->is_setting_up |= text_has_any(text, setting_up);
    driven->is_connected |= text_starts(text, "remote address");
    if (!driven->obstacle && text_has_any(text, obstacles))
        driven->obstacle = text;
    if (!driven->obstacle && text_starts(text, "Parser function exited"))
        driven->obstacle = driven->last_words ? driven->last_words : text;
    /* The line after "Completion with error" says what the error was. */
    if (is_failure && (!driven->failure || text_starts(text, "Failed status")))
        driven->failure = text;
    if (text[strspn(text, "-*")])
        driven->last_words = text;
    return is_failure || driven->is_server;
}

static void describe(struct reading *reading, const struct driven *driven,
                     struct perftest_result *result)
{
    static const char *const programs[][2] = {{"ib_write_", "RDMA_Write"},
                                              {"ib_read_", "RDMA_Read"},
                                              {"ib_send_", "Send"},
                                              {"ib_atomic_", "Atomic"}};
    /* A run that ends before its title must count against its own kind of test only. */
    for (size_t i = 0; i < COUNT_OF(programs) && !result->title; i++) {
        const char *kind = text_after(driven->command, programs[i][0]);
        if (kind)
            result->title =
                arena_printf(&reading->scratch, "%s %s Test", programs[i][1],
                             text_starts(kind, "lat") ? "Latency"
                             : strstr(kind, " -b")    ? "Bidirectional BW"
                                                      : "BW");
    }
    const char *device = text_after(driven->command, " -d ");
    if (device)
        reading_fact(reading, result->run, "device",
                     text_word(&reading->scratch, device));
    if (strstr(driven->command, " --use_cuda") ||
        strstr(driven->command, " --use_rocm"))
        reading_fact(reading, result->run, "memory", "gpu");
}

/* Without rdma_cm the two ends meet over TCP, which is not the path under test. */
static bool was_on_the_path(const struct driven *driven)
{
    return driven->is_connected || (!driven->is_server && !driven->is_setting_up &&
                                    strstr(driven->command, " -R"));
}

static bool moved_nothing(const struct perftest_result *result)
{
    VEC_EACH(row, &result->rows)
        if (row->bandwidth == 0 && row->message_rate_mpps == 0)
            return true;
    return false;
}

static enum run_status explain(struct arena *arena, const struct driven *driven,
                               const struct perftest_result *result, const char **why)
{
    const char *ending = driven->ending ? driven->ending : "";
    const char *detail = text_after(ending, ": ");
    bool has_result = result->rows.count;
    if ((*why = driven->obstacle))
        return RUN_INCOMPLETE;
    if (text_starts(ending, PERFTEST_NOT_RUN)) {
        *why = detail;
        return RUN_INCOMPLETE;
    }
    if ((*why = driven->failure))
        return !driven->is_server || is_port_down(*why) ? RUN_FAILED : RUN_INCOMPLETE;
    if (moved_nothing(result)) {
        *why = "the path is dead: the ends connected, and no message got through";
        return RUN_FAILED;
    }
    if (text_equal(ending, PERFTEST_DONE) && !driven->is_server)
        return RUN_OK;
    bool is_at_fault = was_on_the_path(driven) && !has_result;
    if (text_starts(ending, PERFTEST_SILENT)) {
        *why = arena_printf(arena, "%s: %s",
                            !is_at_fault           ? "perftest hung"
                            : driven->is_connected ? "the path is dead: the ends "
                                                     "connected, and nothing followed"
                                                   : "the path is dead: rdma_cm got "
                                                     "no answer",
                            detail);
        return is_at_fault ? RUN_FAILED : RUN_INCOMPLETE;
    }
    /* A death with no word of a failure may be a lack of memory, or someone's kill. */
    *why = !detail ? "it is cut short"
           : text_starts(ending, PERFTEST_DIED) && driven->last_words
               ? arena_printf(arena, "%s: %s", detail, driven->last_words)
               : detail;
    return RUN_INCOMPLETE;
}

void driven_finish(struct reading *reading, const struct driven *driven,
                   struct perftest_result *result)
{
    describe(reading, driven, result);
    /* From then on the client speaks for both. */
    if (driven->is_server && driven->is_ready) {
        result->run->yields = NULL;
        return;
    }
    const char *why = NULL;
    enum run_status status = explain(&reading->scratch, driven, result, &why);
    if (status != RUN_OK)
        reading_mark(reading, result->run, status, driven->last_line, "%s%s",
                     driven->is_server ? "the server did not start: " : "", why);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Sums an RDMA port's counters into the columns of a row. */

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/telemetry/interfaces.h"
#include "tools/rdma/counters.h"

static const struct rdma_counter credit_waits = {"counters", "port_xmit_wait", 32};

/* What the transport mends by sending again need not be this link's fault. */
static enum port_column column_of(const struct rdma_counter *counter)
{
    static const char *const resent[] = {"local_ack_timeout_err",
                                         "packet_seq_err",
                                         "out_of_sequence",
                                         "out_of_buffer",
                                         "roce_adp_retrans",
                                         "retrans_timeout_events",
                                         "unresponsive_remote_events",
                                         NULL};
    const char *name = counter->name;
    if (counter->bytes)
        return strstr(name, "xmit") || text_starts(name, "tx") ? P_SENT : P_RECEIVED;
    if (counter == &credit_waits)
        return P_WAITS;
    if (text_equal(name, RDMA_LINK_DOWNED))
        return P_FLAPS;
    if (text_equal(name, "symbol_error"))
        return P_BIT_ERRORS;
    return text_index(name, resent) >= 0 ? P_RESENT : P_ERRORS;
}

struct sums {
    struct capture *capture;
    const char *folder;
    int64_t *values;
    unsigned saturated, unreadable;
};

static void add_counter(struct sums *sums, const struct rdma_counter *counter)
{
    struct capture *capture = sums->capture;
    enum port_column column = column_of(counter);
    if (counter->bytes && sums->values[column] >= 0) /* the same data, counted again */
        return;
    const char *name = path_join(&capture->arena, counter->folder, counter->name);
    /* EFA's were once the device's, and not its port's. */
    if (!capture_has(capture, sums->folder, name))
        name = path_join(&capture->arena, "../..", name);
    if (!capture_has(capture, sums->folder, name))
        return;
    int64_t count = peek_count(capture, sums->folder, name);
    if (count < 0)
        sums->unreadable |= 1U << column;
    if (counter->bits && count == ((int64_t)1 << counter->bits) - 1)
        sums->saturated |= 1U << column;
    for (unsigned i = 0; i < (counter->bytes ? counter->bytes : 1); i++)
        row_add(&sums->values[column], count);
}

unsigned rdma_port_read(struct capture *capture, const char *folder, int64_t *values)
{
    struct arena *arena = &capture->arena;
    const char *state = capture_peek(capture, path_join(arena, folder, "state")),
               *rate = capture_peek(capture, path_join(arena, folder, "rate"));
    double gigabits = rate ? strtod(rate, NULL) : 0;
    struct sums sums = {capture, folder, values};
    row_clear(values, P_COLUMNS);
    values[P_UP] = state && text_ends(state, "ACTIVE");
    if (gigabits > 0 && gigabits < 1e9)
        values[P_RATE] = (int64_t)(gigabits * 1000);
    for (const struct rdma_counter *counter = rdma_counters; counter->name; counter++)
        if (counter->folder)
            add_counter(&sums, counter);
    add_counter(&sums, &credit_waits);
    /* Part of a sum would look like a reset, and then like a leap. */
    for (int column = 0; column < P_COLUMNS; column++)
        if (sums.unreadable >> column & 1)
            values[column] = UNKNOWN;
    return sums.saturated;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* The probe `traffic`. It prints its looks when it ends, as it then knows what moved.
 */

#include <math.h>
#include <stdlib.h>

#include "sim/programs/node.h"

enum { VERSION = 1, SECOND_US = 1000000 };

struct watch {
    struct sim_sequel sequel;
    struct sim_call call;
    double load_b_s; /* a load begins before its watch, and ends with it */
};

static void look(const struct watch *watch, int64_t since_us, struct buffer *out)
{
    const struct sim_call *call = &watch->call;
    int64_t now_us = call->steady_us + since_us;
    bool is_shared = call->cluster->site.shares_a_rail;
    /* A port counts what it sends, and what it receives. */
    double of_rail = 2 * call->flows->rail_b_s *
                     sim_flows_collective_s(call->flows, call->steady_us, now_us),
           of_load = sim_flows_load_bytes(call->flows, call->cluster, watch->load_b_s,
                                          call->steady_us, now_us);
    buffer_printf(out, "{\"t\": %.4f, \"bytes\": {",
                  (double)(call->time_us + since_us) / SECOND_US);
    for (int rail = 0; rail < SIM_RAILS; rail++)
        buffer_printf(out, "\"mlx5_%d:1\": %lld, ", rail,
                      llround((call->node->ports[rail].gbps > 0 ? of_rail : 0) +
                              (is_shared && rail == 0 ? of_load : 0)));
    buffer_printf(out, "\"storage0\": %lld}}\n", llround(is_shared ? 0 : of_load));
}

static void end_watch(struct sim_sequel *self, int64_t at_us, struct buffer *out)
{
    if (!out)
        return;
    for (int64_t since_us = 0; since_us < at_us; since_us += SECOND_US)
        look((struct watch *)self, since_us, out);
    look((struct watch *)self, at_us, out);
    sim_observe(&(struct sim_capture){.out = out}, "'end': 'traffic'");
}

static void begin_watch(struct sim_call *call, struct sim_answer *answer)
{
    struct watch *watch = memory_required(malloc(sizeof *watch));
    *watch = (struct watch){
        {.end = end_watch}, *call, call->flows->load_b_s[call->node->index]};
    sim_begin(call, answer, "traffic", VERSION, "");
    answer->sequel = &watch->sequel;
    answer->ends_us = llround(SECOND_US * sim_option_seconds(call, "--duration=", 1));
}

const struct sim_program sim_traffic = {
    .words = (const char *const[]){TASK_SELF, "probe", "traffic", "--raw", NULL},
    .takes_more = true,
    .answer = begin_watch,
};

/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/programs/node.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

void sim_observe(struct sim_capture *capture, const char *format, ...)
{
    struct arena scratch = {0};
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(&scratch, format, args);
    va_end(args);
    for (char *c = text; *c; c++)
        if (*c == '\'')
            *c = '"';
    buffer_printf(capture->out, "{%s}\n", text);
    arena_release(&scratch);
}

struct sim_capture sim_begin(struct sim_call *call, struct sim_answer *answer,
                             const char *probe, int version, const char *more)
{
    struct sim_capture capture = {call, call->node, &answer->out};
    sim_observe(&capture,
                "'shakedown': '%s', 'version': %d, 'time': '%s', 'host': '%s'%s", probe,
                version, clock_format(call->time_us).text, call->node->name, more);
    return capture;
}

const char *sim_option(const struct sim_call *call, const char *name)
{
    VEC_EACH(word, &call->execution->argv)
        if (text_starts(*word, name))
            return *word + strlen(name);
    return NULL;
}

double sim_option_seconds(const struct sim_call *call, const char *name,
                          double fallback)
{
    const char *text = sim_option(call, name);
    struct arena scratch = {0};
    struct error ignored;
    double seconds = fallback;
    if (text && quantity_parse_as(&scratch, text, "s", &seconds, &ignored) < 0)
        seconds = (double)integer_after(text, "");
    arena_release(&scratch);
    return seconds;
}

double sim_soak_now(const struct sim_call *call)
{
    return (double)(call->steady_us - call->history->began_us) / 1e6;
}

unsigned sim_clock_events(const struct sim_gpu *gpu, bool is_loaded)
{
    return (is_loaded ? GPU_EVENT_POWER_CAP : GPU_EVENT_IDLE) |
           (gpu->power_brake ? GPU_EVENT_HW_SLOWDOWN | GPU_EVENT_POWER_BRAKE : 0) |
           (is_loaded && gpu->overheats ? GPU_EVENT_SW_THERMAL : 0);
}

int sim_root_bus(int gpu)
{
    return 0x10 + 0x18 * gpu;
}

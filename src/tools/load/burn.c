/* SPDX-License-Identifier: Apache-2.0 */
/* The output of `shakedown probe gpu-burn --raw`. */

#include <math.h>
#include <string.h>

#include "tools/load/load.h"
#include "tools/nvidia/state.h"
#include "tools/timeline.h"
#include "tools/tool.h"

/* The driver's power figure is a mean over the last second. */
enum { RAMP_SECONDS = 2 };

static const char *const metrics[] = {"burn.rate",        "burn.wrong", "burn.duration",
                                      "burn.temperature", "burn.power", "burn.clock",
                                      "burn.slowdown",    NULL};
static const char *const yields[] = {"burn.*", NULL};

/* A sensor that failed once may have missed the worst moment, so it gives no figure. */
static void read_samples(struct load_run *load, const struct loaded_gpu *gpu,
                         const struct observed_line *last)
{
    double celsius = 0, mhz = INFINITY, watts = 0, counted = 0, slowdown = 0;
    bool has_settled = last && load_number(last, "second") > RAMP_SECONDS + 1;
    VEC_EACH(line, &gpu->lines) {
        double samples = load_number(line, "samples"),
               now = load_number(line, "celsius"), clock = load_number(line, "mhz");
        int64_t events = json_get_integer(line->json, "clock_events", -1);
        if (!(samples > 0))
            continue;
        celsius = now > celsius || isnan(now) ? now : celsius;
        slowdown += events < 0 ? NAN : events & GPU_EVENTS_SLOWDOWN ? 1.0 : 0.0;
        if (has_settled && load_number(line, "second") <= RAMP_SECONDS + 0.5)
            continue;
        mhz = clock < mhz || isnan(clock) ? clock : mhz;
        watts += samples * load_number(line, "watts");
        counted += samples;
    }
    unsigned at = last ? last->line : load->observed->last_line;
    load_put(load, "burn.temperature", last ? celsius : NAN, NULL, gpu->labels, at);
    load_put(load, "burn.power", counted > 0 ? round(10 * watts / counted) / 10 : NAN,
             NULL, gpu->labels, at);
    load_put(load, "burn.clock", mhz, NULL, gpu->labels, at);
    load_put(load, "burn.slowdown", !last || isnan(slowdown) ? NAN : fmin(slowdown, 1),
             NULL, gpu->labels, at);
}

static void read_timeline(struct load_run *load, const struct loaded_gpu *gpu,
                          double product_operations)
{
    VEC_EACH(line, &gpu->lines)
        if (load_number(line, "done") >= 0)
            timeline_emit(load->reading, load->run, "contention.operations",
                          load_number(line, "done") * product_operations, gpu->labels,
                          (struct stretch_of){load_number(line, "from_us") / 1e6,
                                              load_number(line, "until_us") / 1e6,
                                              line->line});
}

static void check_all_loaded(struct load_run *load)
{
    for (size_t i = 0; timeline_is_wanted(load->run) && i < load->gpu_count; i++)
        if (load->gpus[i].skipped)
            reading_mark(load->reading, load->run, RUN_INCOMPLETE,
                         load->gpus[i].skipped_line, "GPU %zu has no load: %.200s", i,
                         load->gpus[i].skipped);
}

static bool read_gpu(struct load_run *load, const struct loaded_gpu *gpu)
{
    const struct observed_line *result = load_find(gpu, "products");
    read_samples(load, gpu, load_find(gpu, "samples"));
    if (!result)
        return false;
    double size = load_number(result, "size"),
           seconds = load_number(result, "elapsed_us") / 1e6,
           operations = 2 * size * size * load_number(result, "depth") *
                        load_number(result, "products");
    if (json_is_true(json_object_get(load->observed->first, "checked")))
        load_put_wrong(load, gpu, result, "burn.wrong", "element");
    if (!(operations > 0 && seconds > 0))
        return false;
    if (timeline_is_wanted(load->run))
        read_timeline(load, gpu, operations / load_number(result, "products"));
    load_put(load, "burn.rate", operations / seconds, "FLOP/s", gpu->labels,
             result->line);
    load_put(load, "burn.duration", seconds, NULL, gpu->labels, result->line);
    return true;
}

static int read_burn(struct reading *reading, struct observed *observed,
                     struct error *err)
{
    reading_fact(reading, observed->run, "datatype",
                 json_get_text(observed->first, "datatype"));
    if (!json_is_true(json_object_get(observed->first, "checked")))
        reading_mark(reading, observed->run, RUN_INCOMPLETE, observed->run->line,
                     "its products were not checked");
    return load_read(reading, observed,
                     &(struct load_reader){metrics, read_gpu, check_all_loaded}, err);
}

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("gpu-burn"));
}

static int read_log(struct reading *reading, struct error *err)
{
    return observed_read(reading, "gpu-burn", LOAD_VERSION, read_burn, err);
}

const struct tool tool_load_burn = {
    .name = "shakedown-burn",
    .summary = "shakedown probe gpu-burn --raw",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = yields,
    .ask = load_ask,
    .recognise = recognise,
    .read = read_log,
};

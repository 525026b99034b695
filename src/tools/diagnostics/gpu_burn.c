/* SPDX-License-Identifier: Apache-2.0 */
/* gpu-burn (github.com/wilicc/gpu-burn). */

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/diagnostics/limits.h"
#include "tools/fields.h"
#include "tools/tool.h"

/* A GPU has stalled when it was silent for this many of its longest pauses, and this
 * share of the run, at the end. */
#define STALL_PAUSES 3
#define STALL_PERCENT 5

/* One GPU in one progress record. */
struct cell {
    double done, gflop_s, errors, celsius;
};

struct worker {
    double done, done_at, longest_pause; /* products; percent of the run */
    double rates, inverse_rates;
    double errors, earlier_errors; /* since the last summary, and before it */
    double celsius;
    unsigned died_at, faulty_at; /* lines */
    bool has_verdict;
};

struct burn {
    struct run *run;
    struct worker workers[NODE_GPU_LIMIT];
    size_t count;
    double percent;
    int64_t seconds, listed, tested, only_gpu;
    const char *datatype, *obstacle;
    bool is_stopping;
};

static bool recognise(const char *text)
{
    static const char *const marks[] = {"proc'd:",  "Burning for ", "gpu_burn",
                                        "gpu-burn", "GPU 0: OK",    ": FAULTY",
                                        NULL};
    return text_has_any(text, marks);
}

static bool take(const char **at, const char *word)
{
    const char *start = text_skip_space(*at);
    if (!text_starts(start, word))
        return false;
    *at = start + strlen(word);
    return true;
}

static bool take_number(const char **at, double *value)
{
    const char *rest = field_number(*at, value);
    *at = rest ? rest : *at;
    return rest && fabs(*value) < 1e15;
}

/* 30.0%  proc'd: 9 (7 Gflop/s) - -1 (0 Gflop/s)   errors: 0 - -4  (DIED!)  temps: 30 C
 * - --. Returns the number of GPUs, or 0 if it is garbled. */
static size_t parse_progress(const char *at, double *percent, struct cell *cells)
{
    size_t count = 0;
    if (!take_number(&at, percent) || !take(&at, "%") || !take(&at, "proc'd:"))
        return 0;
    do {
        struct cell *cell = &cells[count++];
        if (!take_number(&at, &cell->done))
            return 0;
        take(&at, "K");
        if (!take(&at, "(") || !take_number(&at, &cell->gflop_s) ||
            !take(&at, "Gflop/s)"))
            return 0;
    } while (count < NODE_GPU_LIMIT && take(&at, "- "));
    for (size_t i = 0; i < count; i++) {
        if (!take(&at, i ? "- " : "errors:") || !take_number(&at, &cells[i].errors))
            return 0;
        if (!take(&at, "(WARNING!)"))
            take(&at, "(DIED!)");
    }
    for (size_t i = 0; i < count; i++) {
        cells[i].celsius = 0;
        if (!take(&at, i ? "- " : "temps:") ||
            !(take(&at, "--") ||
              (take_number(&at, &cells[i].celsius) && take(&at, "C"))))
            return 0;
    }
    return count;
}

static void end_period(struct worker *worker)
{
    worker->earlier_errors += worker->errors;
    worker->errors = 0;
}

static void update(struct worker *worker, const struct cell *cell, double percent,
                   unsigned line)
{
    worker->celsius = fmax(worker->celsius, cell->celsius);
    /* The error count of a dead worker is whatever its broken pipe left behind. */
    if (cell->done < 0 || worker->died_at) {
        worker->died_at = worker->died_at ? worker->died_at : line;
        return;
    }
    if (cell->done > worker->done) {
        /* The first rate takes in the time to start. */
        if (worker->done > 0 && cell->gflop_s > 0) {
            worker->rates++;
            worker->inverse_rates += 1 / cell->gflop_s;
        }
        worker->longest_pause = fmax(worker->longest_pause, percent - worker->done_at);
        worker->done = cell->done;
        worker->done_at = percent;
    }
    /* The count is an int, and overflows. */
    if (fabs(cell->errors) < worker->errors)
        end_period(worker);
    worker->errors = fabs(cell->errors);
    if (worker->errors > 0 && !worker->faulty_at)
        worker->faulty_at = line;
}

/* -1 if unknown: CUDA_VISIBLE_DEVICES numbers the GPUs anew. With -i, the one GPU is
 * called 0 everywhere but where it is initialized. */
static int64_t gpu_of(const struct burn *burn, size_t index)
{
    if (burn->count == 1 && burn->only_gpu > 0)
        return burn->only_gpu;
    return burn->listed > (int64_t)burn->count ? -1 : (int64_t)index;
}

static void check_worker(struct reading *reading, const struct burn *burn, size_t index)
{
    const struct worker *worker = &burn->workers[index];
    struct run *run = burn->run;
    enum run_status status = RUN_FAILED;
    unsigned line = worker->faulty_at ? worker->faulty_at : worker->died_at;
    const char *what = worker->faulty_at ? "computed wrong results" : "stopped working";
    if (!line) {
        status = RUN_INCOMPLETE;
        line = run->line;
        what = worker->done > 0 ? "made no progress at the end" : "shows no work";
        if (!burn->is_stopping ||
            (worker->done > 0 &&
             burn->percent - worker->done_at <=
                 STALL_PAUSES * worker->longest_pause + STALL_PERCENT))
            return;
    } else if (burn->obstacle && !worker->faulty_at && worker->done <= 0) {
        return;
    }
    int64_t gpu = gpu_of(burn, index);
    const char *name =
        gpu < 0 ? arena_printf(&reading->scratch, "the GPU that it calls %zu", index)
                : arena_printf(&reading->scratch, "GPU %d", (int)gpu);
    reading_mark(reading, run, status, line, "%s %s", name, what);
    if (status == RUN_FAILED || worker->done > 0)
        reading_finding(reading, run, SEVERITY_P2, line, "dmesg | grep -i xid",
                        "under gpu-burn, %s %s", name, what);
}

static void emit_worker(struct reading *reading, const struct burn *burn, size_t index)
{
    const struct worker *worker = &burn->workers[index];
    struct run *run = burn->run;
    const struct labels *labels =
        reading_label_integer(reading, NULL, "gpu", gpu_of(burn, index));
    bool worked = worker->done > 0 && !worker->died_at;
    if (worker->faulty_at || (worked && worker->has_verdict))
        reading_number(
            reading, run, "burn.wrong",
            fmax(worker->earlier_errors + worker->errors, worker->faulty_at > 0), NULL,
            labels, worker->faulty_at ? worker->faulty_at : run->line);
    else
        reading_unavailable(reading, run, "burn.wrong",
                            "the GPU did not finish the run", labels, run->line);
    /* Each rate is over the same amount of work, so their harmonic mean is the rate. */
    if (worker->rates > 0)
        reading_number(reading, run, "burn.rate", worker->rates / worker->inverse_rates,
                       "GFLOP/s", labels, run->line);
    else
        reading_unavailable(reading, run, "burn.rate",
                            "the log shows no rate after the start", labels, run->line);
    /* It deals out the temperatures of all of the node's GPUs in turn. */
    bool is_own = gpu_of(burn, index) == (int64_t)index;
    if (worker->celsius > 0 && is_own)
        reading_number(reading, run, "burn.temperature", worker->celsius, NULL, labels,
                       run->line);
    else
        reading_unavailable(reading, run, "burn.temperature",
                            is_own
                                ? "gpu-burn could not read it"
                                : "gpu-burn mixes it up when it leaves out some GPUs",
                            labels, run->line);
    if (burn->seconds > 0 && worked)
        reading_number(reading, run, "burn.duration",
                       (double)burn->seconds * fmin(burn->percent, 100) / 100, NULL,
                       labels, run->line);
    else
        reading_unavailable(reading, run, "burn.duration",
                            "the log does not show how long the GPU worked", labels,
                            run->line);
}

static int finish(struct reading *reading, struct burn *burn, struct error *err)
{
    struct run *run = burn->run;
    if (run) {
        if (burn->obstacle)
            reading_mark(reading, run, RUN_INCOMPLETE, run->line, "%s", burn->obstacle);
        bool is_whole = burn->count && burn->tested == (int64_t)burn->count;
        for (size_t i = 0; i < burn->count; i++) {
            is_whole &= burn->workers[i].has_verdict;
            check_worker(reading, burn, i);
        }
        if (!is_whole)
            reading_mark(reading, run, RUN_INCOMPLETE, run->line,
                         "it ends before its verdict on each GPU");
        reading_fact(reading, run, "datatype", burn->datatype);
        if (reading_open(reading, run, err) < 0)
            return -1;
        for (size_t i = 0; i < burn->count; i++)
            emit_worker(reading, burn, i);
        reading_close(reading, run);
    }
    *burn = (struct burn){.only_gpu = -1};
    return 0;
}

struct parser {
    struct reading *reading;
    const struct stream *stream;
    struct burn burn;
    /* Each worker prints the run's length again as it exits, so it opens no run. */
    int64_t announced, listed;
    const struct log_line *stray;
};

static void need_run(struct parser *parser, unsigned line)
{
    if (!parser->burn.run)
        parser->burn.run = stream_new_run(parser->reading, parser->stream, line);
}

static int read_progress(struct parser *parser, const struct log_line *line,
                         struct error *err)
{
    struct burn *burn = &parser->burn;
    struct cell cells[NODE_GPU_LIMIT];
    double percent = 0;
    size_t count = parse_progress(line->text, &percent, cells);
    if (count && burn->count &&
        (burn->is_stopping || count != burn->count || percent < burn->percent) &&
        finish(parser->reading, burn, err) < 0)
        return -1;
    need_run(parser, line->number);
    if (!count) {
        reading_mark(parser->reading, burn->run, RUN_INCOMPLETE, line->number,
                     "this record of progress is cut short or garbled");
        return 0;
    }
    if (!burn->count) {
        burn->seconds = parser->announced;
        burn->listed = parser->listed;
    }
    burn->count = count;
    burn->percent = percent;
    parser->announced = 0;
    for (size_t i = 0; i < count; i++)
        update(&burn->workers[i], &cells[i], percent, line->number);
    return 0;
}

static int read_gpu_line(struct parser *parser, const struct log_line *line,
                         struct error *err)
{
    struct burn *burn = &parser->burn;
    const char *at = text_after(line->text, ":");
    int64_t gpu = integer_after(line->text, "GPU");
    if (strstr(line->text, "(UUID: "))
        parser->listed = gpu + 1;
    if (!at || gpu < 0 || gpu >= burn->tested)
        return 0;
    struct worker *worker = &burn->workers[gpu];
    bool is_faulty = take(&at, "FAULTY");
    worker->has_verdict |= is_faulty || take(&at, "OK");
    if (is_faulty && !worker->faulty_at && !worker->died_at)
        worker->faulty_at = line->number;
    if (gpu + 1 < burn->tested)
        return 0;
    parser->announced = parser->listed = 0;
    return finish(parser->reading, burn, err);
}

static const char *datatype_of(const char *text)
{
    bool is_tensor = strstr(text, "using Tensor Cores");
    if (strstr(text, "using DOUBLES"))
        return is_tensor ? "fp64-tensor" : "fp64";
    return !strstr(text, "using FLOATS") ? NULL : is_tensor ? "fp32-tensor" : "fp32";
}

/* What keeps it from starting, and is no fault of a GPU. */
static const char *find_obstacle(const char *text)
{
    static const char *const causes[] = {"compare kernel", "load module",
                                         "out of memory", "busy or unavailable", NULL};
    const char *at = strstr(text, "Couldn't init a GPU test: ");
    return at && text_has_any(at, causes) ? at : strstr(text, "Couldn't init CUDA: ");
}

/* "GPU 3: FAULTY", where no run is giving its verdicts or behind other text. */
static bool is_stray_fault(const struct burn *burn, const char *text)
{
    int64_t gpu = text_ends(text, ": FAULTY") ? integer_after(text, "GPU") : -1;
    return gpu >= 0 && (gpu >= burn->tested || !text_starts(text, "GPU "));
}

static int read_line(struct parser *parser, const struct log_line *line,
                     struct error *err)
{
    struct burn *burn = &parser->burn;
    const char *text = line->text, *device = strstr(text, "Initialized device ");
    if (find_obstacle(text) && !burn->obstacle) {
        need_run(parser, line->number);
        burn->obstacle = find_obstacle(text);
    }
    if (!parser->stray && is_stray_fault(burn, text))
        parser->stray = line;
    if (char_is_digit(*text) && strstr(text, "proc'd:"))
        return read_progress(parser, line, err);
    if (text_starts(text, "GPU "))
        return read_gpu_line(parser, line, err);
    if (text_starts(text, "Burning for ") && strstr(text, " seconds.")) {
        need_run(parser, line->number);
        parser->announced = integer_after(text, "Burning for");
    } else if (text_starts(text, "Summary at:")) {
        for (size_t i = 0; i < burn->count; i++)
            end_period(&burn->workers[i]);
    } else if (text_starts(text, "Tested ") && strstr(text, " GPUs:")) {
        need_run(parser, line->number);
        int64_t tested = integer_after(text, "Tested");
        burn->tested = tested > 0 && tested <= NODE_GPU_LIMIT ? tested : 0;
        burn->count = burn->count ? burn->count : (size_t)burn->tested;
    }
    burn->is_stopping |=
        burn->count && (burn->tested || text_starts(text, "No clients") ||
                        text_starts(text, "Killing processes"));
    if (device) {
        burn->only_gpu = integer_after(device, "device");
        burn->datatype = datatype_of(device);
    }
    return 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct parser parser = {reading, stream, {.only_gpu = -1}};
    VEC_EACH(line, &stream->lines)
        if (read_line(&parser, line, err) < 0)
            return -1;
    if (finish(reading, &parser.burn, err) < 0)
        return -1;
    return stream_report_stray(reading, stream, parser.stray, err);
}

static bool opens(const char *text)
{
    return text_starts(text, "Burning for ") || text_starts(text, "Summary at:");
}

static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    (void)metric;
    const char *datatype = labels_get(wanted, "datatype");
    datatype = datatype ? datatype : "fp32-tensor";
    if (!text_starts(datatype, "fp32") && !text_starts(datatype, "fp64"))
        return NULL;
    return arena_printf(arena, "gpu_burn%s%s 600",
                        text_starts(datatype, "fp64") ? " -d" : "",
                        text_ends(datatype, "-tensor") ? " -tc" : "");
}

const struct tool tool_wilicc_gpu_burn = {
    .name = "gpu-burn",
    .summary = "gpu-burn",
    .input = TOOL_LOG,
    .yields = (const char *const[]){"burn.rate", "burn.wrong", "burn.temperature",
                                    "burn.duration", NULL},
    .ask = ask,
    .recognise = recognise,
    .opens = opens,
    .trims = true,
    .label = "gpu-burn",
    .explains_exit = true,
    .driven = (const char *const[]){"burn.*", NULL},
    .read = streams_read,
    .read_stream = read_stream,
};

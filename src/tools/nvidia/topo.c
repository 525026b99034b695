/* SPDX-License-Identifier: Apache-2.0 */
/* nvidia-smi topo -m: the way from each GPU to each other GPU and to each NIC. */

#include <string.h>

#include "base/text.h"
#include "tools/nvidia/state.h"
#include "tools/tool.h"

enum { MOST_WORDS = 256 };

static const char *const yields[] = {"gpu.nic", "gpu.nic_path", "gpu.numa_node",
                                     "gpu.peer_links", NULL};
static const char *const paths[] = {"PIX",  "PXB", "PHB",
                                    "NODE", "SYS", NULL}; /* nearest first */

struct row {
    char **cells; /* after its name */
    size_t count;
    unsigned line;
};

struct matrix {
    struct run *run; /* NULL before the first heading */
    char **devices;  /* the columns: GPUs, then NICs */
    size_t gpu_count, device_count;
    size_t trailing; /* columns after those: CPU affinity, NUMA affinity, GPU NUMA ID */
    VEC(struct row) rows; /* of the GPUs */
    struct map legend;    /* from NIC0 to mlx5_0 */
    bool shows_nvlinks;   /* which topo -mp leaves out */
    unsigned last_line;
};

static bool recognise(const char *text)
{
    return strstr(text, "GPU0") && strstr(text, "CPU Affinity");
}

/* The heading is underlined, and pasting may drop just the escape character. */
static const char *skip_underline(const char *text)
{
    return text_starts(text, "[4m") ? text + strlen("[4m") : text;
}

static bool opens(const char *text)
{
    text = skip_underline(text);
    return text_starts(text, "GPU0") && char_is_space(text[strlen("GPU0")]) &&
           strstr(text, "CPU Affinity");
}

/* The number in GPU3, NIC3 or NV18, or -1. */
static int64_t number_after(const char *word, const char *start)
{
    int64_t number;
    return text_starts(word, start) && char_is_digit(word[strlen(start)]) &&
                   integer_parse(word + strlen(start), &number)
               ? number
               : -1;
}

static struct row split(struct arena *arena, const char *text, unsigned line)
{
    char *words[MOST_WORDS];
    size_t count = text_words(arena_strdup(arena, text), words, MOST_WORDS);
    count = count < MOST_WORDS ? count : MOST_WORDS;
    return (struct row){arena_copy(arena, words, count * sizeof *words), count, line};
}

static void start(struct reading *reading, struct matrix *matrix, const char *text)
{
    struct row heading =
        split(&reading->scratch, skip_underline(text), matrix->last_line);
    size_t at = 0;
    while (at < heading.count && number_after(heading.cells[at], "GPU") == (int64_t)at)
        at++;
    matrix->gpu_count = at;
    while (at < heading.count && strcmp(heading.cells[at], "CPU") != 0)
        at++;
    matrix->device_count = at;
    matrix->devices = heading.cells;
    matrix->trailing =
        1 + !!strstr(text, "NUMA Affinity") + !!strstr(text, "GPU NUMA ID");
    for (size_t i = matrix->gpu_count; i < at; i++)
        if (at == heading.count || number_after(heading.cells[i], "GPU") >= 0)
            reading_mark(reading, matrix->run, RUN_INCOMPLETE, heading.line,
                         "the heading is garbled");
}

static bool is_well_formed(const struct matrix *matrix, const struct row *row,
                           size_t gpu)
{
    if (row->count < matrix->device_count ||
        row->count > matrix->device_count + matrix->trailing)
        return false;
    for (size_t i = 0; i < matrix->device_count; i++)
        if (!char_is_alpha(*row->cells[i]) || text_equal(row->cells[i], "N/A") ||
            text_equal(row->cells[i], "X") != (i == gpu) ||
            (i < gpu && !text_equal(row->cells[i], matrix->rows.items[i].cells[gpu])))
            return false;
    return true;
}

static void read_line(struct reading *reading, struct matrix *matrix, const char *text,
                      unsigned line)
{
    struct arena *arena = &reading->scratch;
    size_t gpu = matrix->rows.count;
    if (gpu < matrix->gpu_count && *text && matrix->run->status == RUN_OK) {
        struct row row = split(arena, text, line);
        bool is_next = row.count && number_after(row.cells[0], "GPU") == (int64_t)gpu;
        row = (struct row){row.cells + is_next, row.count - is_next, line};
        if (is_next && is_well_formed(matrix, &row, gpu))
            VEC_PUSH(arena, &matrix->rows, row);
        else
            reading_mark(reading, matrix->run, RUN_INCOMPLETE, line,
                         "the row of GPU%zu is missing or garbled", gpu);
        matrix->shows_nvlinks |= strstr(text, "NV") != NULL;
        matrix->last_line = line;
    } else if (text_starts(text, "NV#")) {
        matrix->shows_nvlinks = true;
    } else if (text_starts(text, "NIC")) {
        struct row entry = split(arena, text, line);
        if (entry.count != 2 || !text_ends(entry.cells[0], ":"))
            return;
        struct map_entry *name = map_entry(arena, &matrix->legend, entry.cells[0],
                                           strlen(entry.cells[0]) - 1);
        name->value = name->value ? name->value : entry.cells[1];
    }
}

/* Older releases head a column with the device's own name. */
static const char *nic_name(const struct matrix *matrix, size_t column)
{
    const char *heading = matrix->devices[column];
    return number_after(heading, "NIC") < 0 ? heading
                                            : map_get(&matrix->legend, heading);
}

static void emit_nics(const struct gpu_outlet *outlet, const struct matrix *matrix,
                      const struct row *row)
{
    struct arena *arena = &outlet->reading->scratch;
    struct gpu_answer path = {ANSWER_UNSUPPORTED, 0, "there is no RDMA device",
                              row->line};
    string_list nearest = {0};
    int best = COUNT_OF(paths);
    for (size_t i = matrix->gpu_count;
         i < matrix->device_count && path.kind != ANSWER_FAILED; i++) {
        int distance =
            text_index(text_equal(row->cells[i], "SOC") ? "SYS" : row->cells[i], paths);
        const char *name = nic_name(matrix, i);
        if (distance < 0 || !name) {
            path = (struct gpu_answer){
                ANSWER_FAILED, 0, name ? row->cells[i] : matrix->devices[i], row->line};
        } else if (distance <= best) {
            nearest.count = distance < best ? 0 : nearest.count;
            VEC_PUSH(arena, &nearest, name);
            best = distance;
            path = (struct gpu_answer){ANSWER_GIVEN, 0, paths[best], row->line};
        }
    }
    struct gpu_answer nics = path;
    list_sort_unique(&nearest);
    if (nics.kind == ANSWER_GIVEN)
        nics.text = text_join(arena, &nearest, ",");
    gpu_emit_answer(outlet, "gpu.nic", &nics);
    gpu_emit_answer(outlet, "gpu.nic_path", &path);
}

/* With an empty cell there is no telling which of the last columns are left. */
static void emit_numa(const struct gpu_outlet *outlet, const struct matrix *matrix,
                      const struct row *row)
{
    bool is_shown =
        matrix->trailing > 1 && row->count == matrix->device_count + matrix->trailing;
    const char *cell = is_shown ? row->cells[matrix->device_count + 1] : "nothing";
    int64_t node = number_after(cell, "");
    struct gpu_answer answer = {node < 0 ? ANSWER_UNSUPPORTED : ANSWER_GIVEN,
                                (double)node, node < 0 ? cell : NULL, row->line};
    gpu_emit_answer(outlet, "gpu.numa_node", &answer);
}

static void emit_peers(const struct gpu_outlet *outlet, const struct matrix *matrix,
                       size_t gpu)
{
    const struct row *row = &matrix->rows.items[gpu];
    for (size_t peer = 0; peer < matrix->gpu_count; peer++) {
        if (peer == gpu)
            continue;
        const char *cell = row->cells[peer];
        int64_t links = text_index(cell, paths) >= 0 || text_equal(cell, "SOC")
                            ? 0
                            : number_after(cell, "NV");
        struct gpu_answer answer = {links < 0 ? ANSWER_FAILED : ANSWER_GIVEN,
                                    (double)links, links < 0 ? cell : NULL, row->line};
        struct gpu_outlet pair = *outlet;
        pair.labels = reading_label_integer(outlet->reading, outlet->labels, "peer_gpu",
                                            (int64_t)peer);
        gpu_emit_answer(&pair, "gpu.peer_links", &answer);
    }
}

static int finish(struct reading *reading, const struct matrix *matrix,
                  struct error *err)
{
    struct run *run = matrix->run;
    if (!run)
        return 0;
    if (matrix->rows.count < matrix->gpu_count)
        reading_mark(reading, run, RUN_INCOMPLETE, matrix->last_line,
                     "it ends before the row of GPU%zu", matrix->rows.count);
    for (size_t i = matrix->gpu_count; i < matrix->device_count; i++)
        if (!nic_name(matrix, i))
            reading_mark(reading, run, RUN_INCOMPLETE, matrix->last_line,
                         "it ends before the legend names %s", matrix->devices[i]);
    if (reading_open(reading, run, err) < 0)
        return -1;
    for (size_t gpu = 0; gpu < matrix->rows.count; gpu++) {
        struct gpu_outlet outlet = {
            reading, run, "nvidia-smi",
            reading_label_integer(reading, NULL, "gpu", (int64_t)gpu)};
        emit_nics(&outlet, matrix, &matrix->rows.items[gpu]);
        emit_numa(&outlet, matrix, &matrix->rows.items[gpu]);
        if (matrix->shows_nvlinks)
            emit_peers(&outlet, matrix, gpu);
    }
    reading_close(reading, run);
    return 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct matrix matrix = {0};
    VEC_EACH(line, &stream->lines) {
        const char *text = text_skip_space(line->text);
        if (opens(text)) {
            if (finish(reading, &matrix, err) < 0)
                return -1;
            matrix = (struct matrix){stream_new_run(reading, stream, line->number),
                                     .last_line = line->number};
            start(reading, &matrix, text);
        } else if (matrix.run) {
            read_line(reading, &matrix, text, line->number);
        }
    }
    return finish(reading, &matrix, err);
}

const struct tool tool_nvidia_smi_topo = {
    .name = "nvidia-smi-topo",
    .summary = "nvidia-smi topo -m",
    .input = TOOL_LOG,
    .yields = yields,
    .command = "nvidia-smi topo -m",
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){"NV#  = ", NULL},
    .read = streams_read,
    .read_stream = read_stream,
};

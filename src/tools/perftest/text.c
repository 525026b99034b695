/* SPDX-License-Identifier: Apache-2.0 */
/* The output of ib_write_bw, ib_read_lat and their kin. */

#include <string.h>

#include "base/text.h"
#include "tools/perftest/driven.h"
#include "tools/perftest/marks.h"
#include "tools/tool.h"

enum { CELL_LIMIT = 16 };
enum columns { COLUMNS_NONE, COLUMNS_BANDWIDTH, COLUMNS_LATENCY, COLUMNS_MEAN_LATENCY };

struct block {
    struct perftest_result result;
    struct driven driven;
    enum columns columns;
    size_t first_figure; /* the cell after size and iterations */
    size_t figures;      /* that the heading announces, as far as we use them */
    size_t rule_length;  /* of the rule above the table; 0 in a fragment */
    unsigned rules;      /* since the last row */
    bool after_rule;     /* the line before was the last of those */
    bool is_server, has_both_ends, on_gpu, in_host_memory, connected;
    const char *local_port, *remote_port; /* LID and GID of the first queue pair */
    const char **last_port;
    unsigned last_line;
};

struct state {
    struct reading *reading;
    VEC(struct block *) blocks;
    struct block **newest; /* for each stream */
    const struct log_line *line;
};

/* These are perftest's own, and enough to recognise it by. */
static const char *const own_failures[] = {
    "Completion with error at",
    "Completion with Error at",
    "Failed status ",
    "Failed status-",
    "Failed to complete run_iter",
    "Unexpected CM event",
    "Unable to perform rdma_",
    "Unable to init the socket connection",
    "Parser function exited with Error",
    "Unable to find the Infiniband/RoCE device",
    "Couldn't allocate MR",
    "Couldn't create IB resources",
    "CUDA DMA-BUF cannot be used",
    "Failed to exchange data between server and clients",
    "Unable to Connect the HCA's",
    "Couldn't get context for the device",
    " error(s), first at QP ", /* --data_validation, which still exits with 0 */
    NULL};
/* These count only inside its output. */
static const char *const other_failures[] = {"Couldn't ",
                                             "Unable to ",
                                             "Failed to ",
                                             "Segmentation fault",
                                             "(core dumped)",
                                             "Did not detect devices",
                                             "Port number 1 state is",
                                             NULL};

/* It goes on after these, or else names the failure in its next line. */
static const char *const warnings[] = {"Warning: Failed to migrate memory",
                                       "Failed to query device capabilities", NULL};

static bool recognise(const char *text)
{
    static const char *const marks[] = {
        "#iterations", " BW Test", " Latency Test", "Waiting for client to connect",
        PERFTEST_MARK, NULL};
    return text_has_any(text, marks) || text_has_any(text, own_failures);
}

static struct block *start_block(struct state *state)
{
    struct reading *reading = state->reading;
    struct block *newest = state->newest[state->line->stream];
    /* All that our probe passes on is one run. */
    if (newest && driven_is_open(&newest->driven))
        return newest;
    struct block *block = ARENA_NEW(&reading->scratch, struct block);
    block->result.run = reading_new_run(reading, state->line->number);
    block->last_line = state->line->number;
    reading_fact(reading, block->result.run, "node", state->line->host);
    VEC_PUSH(&reading->scratch, &state->blocks, block);
    return state->newest[state->line->stream] = block;
}

/* What comes before the title belongs to a run that has none yet. */
static struct block *block_for_preamble(struct state *state)
{
    struct block *block = state->newest[state->line->stream];
    bool fresh = block && !block->result.title && !block->columns &&
                 block->result.run->status == RUN_OK;
    return fresh ? block : start_block(state);
}

static bool is_title(const char *text)
{
    return (text_starts(text, "RDMA_") || text_starts(text, "Send") ||
            text_starts(text, "Atomic")) &&
           text_ends(text, " Test") &&
           (strstr(text, " BW ") || strstr(text, " Latency "));
}

static void read_title(struct state *state, const char *text)
{
    struct block *block = state->newest[state->line->stream];
    /* The rule above a title opens this run, and does not close the one before. */
    if (block && block->after_rule)
        block->rules--;
    /* A server and its client that share a terminal print each line twice. */
    if (block && block->is_server && !block->has_both_ends && !block->connected &&
        block->result.run->status == RUN_OK && text_equal(block->result.title, text))
        block->has_both_ends = true;
    else
        block_for_preamble(state)->result.title = text;
}

/* Behind an unknown prefix it still shows a run, which then has no rows. */
static bool is_heading(const char *text)
{
    return strstr(text, "#iterations") && *text != '{' &&
           log_prints_any(text, (const char *const[]){"#bytes", NULL});
}

static void read_heading(struct state *state, const char *text)
{
    struct block *block = state->newest[state->line->stream];
    if (!block ||
        (block->columns && !(block->has_both_ends && block->result.rows.count == 0)))
        block = start_block(state);
    block->last_line = state->line->number;
    block->first_figure = strstr(text, "#sl") ? 3 : 2;
    block->columns = strstr(text, "t_typical") ? COLUMNS_LATENCY
                     : strstr(text, "t_avg")   ? COLUMNS_MEAN_LATENCY
                                               : COLUMNS_BANDWIDTH;
    block->figures = block->columns == COLUMNS_MEAN_LATENCY                       ? 2
                     : strstr(text, "99.9%")                                      ? 7
                     : block->columns == COLUMNS_LATENCY && strstr(text, "t_avg") ? 4
                                                                                  : 3;
    /* Older releases write MB/sec for 2^20 bytes a second. */
    if (block->columns == COLUMNS_BANDWIDTH)
        block->result.unit = strstr(text, "average[Gb/sec]") ? "Gb/s" : "MiB/s";
    if (block->columns == COLUMNS_BANDWIDTH && !strstr(text, "average[Gb/sec]") &&
        !strstr(text, "average[MB/sec]") && !strstr(text, "average[MiB/sec]"))
        reading_mark(state->reading, block->result.run, RUN_INCOMPLETE,
                     state->line->number,
                     "the heading names no unit that perftest uses");
}

static void read_row(struct state *state, struct block *block, char *text)
{
    char *cells[CELL_LIMIT];
    double figures[CELL_LIMIT] = {0};
    size_t count = text_words(text, cells, CELL_LIMIT);
    struct perftest_row row = perftest_row_empty(state->line->number);
    bool valid = count <= CELL_LIMIT && count >= block->first_figure + block->figures &&
                 integer_parse(cells[0], &row.size);
    for (size_t i = 1; valid && i < count; i++)
        valid = number_parse(cells[i], &figures[i]) && figures[i] >= 0;
    if (!valid) {
        if (!block->rules)
            reading_mark(state->reading, block->result.run, RUN_INCOMPLETE, row.line,
                         "this row is cut short or garbled");
        return;
    }
    const double *figure = figures + block->first_figure;
    count -= block->first_figure;
    if (block->columns == COLUMNS_BANDWIDTH) {
        row.peak = figure[0];
        row.bandwidth = figure[1];
        row.message_rate_mpps = figure[2];
    } else if (block->columns == COLUMNS_LATENCY) {
        row.typical_us = figure[2];
        row.mean_us = count > 3 ? figure[3] : -1;
        row.p99_us = count > 5 ? figure[5] : -1;
        row.p999_us = count > 6 ? figure[6] : -1;
    } else {
        row.mean_us = figure[0];
    }
    block->rules = 0;
    block->last_line = row.line;
    VEC_PUSH(&state->reading->scratch, &block->result.rows, row);
}

/* "local address: LID 0xd06 QPN 0x095f PSN 0x3c9e82 ...". Both ends print the same
 * addresses, the other way round. */
static void read_address(struct arena *scratch, struct block *block, const char *text)
{
    const char *lid = text_after(text, "LID "), *qpn = text_after(text, "QPN ");
    const char *psn = text_after(text, "PSN ");
    const char **port =
        text_starts(text, "local") ? &block->local_port : &block->remote_port;
    block->connected = true;
    block->last_port = *port ? NULL : port;
    if (!*port && lid)
        *port = text_word(scratch, lid);
    if (qpn && psn)
        block->result.run->identity +=
            hash_text(hash_text(0, text_word(scratch, qpn)), text_word(scratch, psn));
}

/* Up to two "key : value" pairs share a line. */
static void read_settings(struct reading *reading, struct block *block,
                          const char *text)
{
    static const char *const keys[][2] = {{"Device ", "Device"},
                                          {"Number of qps", "Number_of_qps"},
                                          {"Mtu ", "Mtu"},
                                          {"Link type", "Link_type"},
                                          {"Dual-port", "Dual_port"},
                                          {"Use ROCm memory", "Use_ROCm_memory"}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *at = text_after(text, keys[i][0]);
        if (at && *(at = text_skip_space(at)) == ':')
            perftest_setting(reading, block->result.run, keys[i][1],
                             text_word(&reading->scratch, at + 1));
    }
}

static void read_failure(struct state *state, const char *text, bool own)
{
    struct block *block = state->newest[state->line->stream];
    bool finished = block && block->rules && block->result.run->status != RUN_FAILED;
    /* "Couldn't connect to" opens a failure that a line of perftest's own closes. */
    if (!own && (!block || finished) && !text_starts(text, "Couldn't connect to"))
        return;
    if (!block || finished)
        block = start_block(state);
    /* The next line says what the error was. */
    struct run *run = block->result.run;
    if (text_starts(text, "Failed status") && run->reason &&
        text_starts(run->reason, "Completion with"))
        run->status = RUN_OK;
    reading_mark(state->reading, run, RUN_FAILED, state->line->number, "%s", text);
}

/* mpirun frames its messages with rules too, of another length. */
static void read_rule(struct block *block, const char *text)
{
    size_t length = strspn(text, "-");
    if (!block->columns)
        block->rule_length = length;
    else if (block->result.rows.count && length >= block->rule_length)
        block->rules++;
}

static void read_gpu_mark(struct state *state, const char *text)
{
    static const char *const host_types[] = {"CUDA_MEM_HOST", "CUDA_MEM_MALLOC", NULL};
    struct block *block = state->newest[state->line->stream];
    if (!block || block->connected || block->columns ||
        block->result.run->status != RUN_OK)
        block = start_block(state);
    block->on_gpu = true;
    block->in_host_memory |= text_has_any(text, host_types); /* --cuda_mem_type */
}

/* Whether other text stands before what looks like a row of this table. */
static bool ends_like_a_row(const struct block *block, const char *text)
{
    size_t figures = 0;
    for (const char *at = text + strlen(text); at > text; at--) {
        if (!char_is_digit(at[-1]) && at[-1] != '.' && !char_is_space(at[-1]))
            break;
        figures += char_is_space(at[-1]) && char_is_digit(*at);
    }
    return figures + 1 >= block->first_figure + block->figures;
}

static void read_line(struct state *state)
{
    static const char *const gpu_marks[] = {"initializing CUDA", "Using ROCm Device",
                                            "cuMemAlloc() of", "allocated GPU buffer",
                                            NULL};
    struct arena *scratch = &state->reading->scratch;
    struct block *block = state->newest[state->line->stream];
    char *text = text_trim(arena_strdup(scratch, state->line->text));
    bool is_failure = text_has_any(text, own_failures) ||
                      (text_has_any(text, other_failures) && !strstr(text, " NCCL ") &&
                       !text_has_any(text, warnings));
    if (block && driven_is_open(&block->driven) && !driven_opens(text) &&
        driven_read(&block->driven, text, state->line->number, is_failure)) {
        if (block->driven.ending)
            state->newest[state->line->stream] = NULL;
    } else if (driven_opens(text)) {
        state->newest[state->line->stream] = NULL;
        block = start_block(state);
        block->driven = driven_begin(text, state->line->number);
        block->is_server = block->driven.is_server;
    } else if (is_failure) {
        read_failure(state, text, log_prints_any(text, own_failures));
    } else if (strstr(text, "Waiting for client to connect")) {
        block = block_for_preamble(state);
        (block->is_server ? start_block(state) : block)->is_server = true;
    } else if (text_has_any(text, gpu_marks) && !text_starts(text, "dealloc")) {
        read_gpu_mark(state, text);
    } else if (is_title(text)) {
        read_title(state, text);
    } else if (is_heading(text)) {
        read_heading(state, text);
    } else if (!block) {
        return;
    } else if (text_starts(text, "-----")) {
        read_rule(block, text);
    } else if (block->columns && char_is_digit(*text)) {
        read_row(state, block, text);
    } else if (block->columns && !block->rules && ends_like_a_row(block, text)) {
        reading_mark(state->reading, block->result.run, RUN_INCOMPLETE,
                     state->line->number, "other text stands before this row");
    } else if (text_starts(text, "local address") ||
               text_starts(text, "remote address")) {
        read_address(scratch, block, text);
    } else if (text_starts(text, "GID:") && block->last_port && *block->last_port) {
        *block->last_port = arena_printf(scratch, "%s %s", *block->last_port,
                                         text_skip_space(text + 4));
    } else if (!block->columns) {
        read_settings(state->reading, block, text);
    }
}

/* --run_infinitely repeats one size, measures no peak, and ends only when stopped. */
static bool ran_until_stopped(const struct block *block)
{
    VEC_EACH(row, &block->result.rows)
        if (row->size != block->result.rows.items[0].size || row->peak != 0)
            return false;
    return block->result.rows.count > 1;
}

/* Where two ends share a terminal, the rule that closes one may follow the other. */
static bool closed_by_other_end(const struct state *state, size_t index)
{
    const struct block *block = state->blocks.items[index];
    const struct block *next =
        index + 1 < state->blocks.count ? state->blocks.items[index + 1] : NULL;
    return next && next->rules && next->is_server != block->is_server &&
           block->result.run->identity &&
           next->result.run->identity == block->result.run->identity &&
           VEC_LAST(&next->result.rows)->size == VEC_LAST(&block->result.rows)->size;
}

static void check_whole(const struct state *state, size_t index)
{
    const struct block *block = state->blocks.items[index];
    const char *title = block->result.title, *reason = NULL;
    struct run *run = block->result.run;
    if (block->result.rows.count == 0) {
        reason = "it ends before its first result";
        if (block->is_server && block->connected && !block->columns &&
            run->status == RUN_OK && title && strstr(title, "Latency") &&
            (strstr(title, "Read") || strstr(title, "Atomic"))) {
            reason = "the server of this test prints no results: the client's output "
                     "has them";
            run->yields = NULL;
        }
    } else if (!block->rules && !ran_until_stopped(block) &&
               !closed_by_other_end(state, index)) {
        reason = "it ends before the rule that closes its table";
    }
    if (reason)
        reading_mark(state->reading, run, RUN_INCOMPLETE, block->last_line, "%s",
                     reason);
}

static void set_facts(struct reading *reading, const struct block *block)
{
    struct run *run = block->result.run;
    run->view = block->is_server && !block->has_both_ends ? "server" : "client";
    if (block->on_gpu && !block->in_host_memory)
        reading_fact(reading, run, "memory", "gpu");
    if (!block->result.title)
        return;
    reading_fact(reading, run, "side", run->view);
    if (!labels_get(run->facts, "memory"))
        reading_fact(reading, run, "memory", "host");
    if (block->local_port && text_equal(block->local_port, block->remote_port) &&
        strcmp(block->local_port, "0000") != 0) {
        reading_fact(reading, run, "loopback", "true");
        reading_finding(
            reading, run, SEVERITY_P2, run->line, NULL,
            "both ends are the same port, so no cable or switch was tested");
    }
}

static int read_blocks(struct reading *reading, struct error *err)
{
    struct state state = {.reading = reading};
    state.newest =
        ARENA_ARRAY(&reading->scratch, struct block *, reading->log.stream_count);
    VEC_EACH(line, &reading->log.lines) {
        struct block *block = state.newest[line->stream];
        unsigned rules = block ? block->rules : 0;
        state.line = line;
        read_line(&state);
        if (block && *text_skip_space(line->text))
            block->after_rule = block->rules > rules;
    }
    for (size_t i = 0; i < state.blocks.count; i++) {
        struct block *block = state.blocks.items[i];
        if (block->driven.command)
            driven_finish(reading, &block->driven, &block->result);
        if (!block->driven.is_server)
            check_whole(&state, i);
        set_facts(reading, block);
        if (perftest_result_finish(reading, &block->result, err) < 0)
            return -1;
    }
    return 0;
}

static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    const char *op = labels_get(wanted, "op"), *size = labels_get(wanted, "size");
    const char *qps = labels_get(wanted, "qps");
    bool latency = text_starts(metric, "rdma.latency");
    const char *program =
        arena_printf(arena, "ib_%s_%s", op ? op : "write", latency ? "lat" : "bw");
    return arena_printf(
        arena, "%s -d DEVICE -s %s%s%s%s%s%s SERVER", text_shell_quote(arena, program),
        size      ? size
        : latency ? "2"
                  : "8388608",
        latency ? "" : " --report_gbits", qps ? " -q " : "",
        qps ? text_shell_quote(arena, qps) : "",
        text_equal(labels_get(wanted, "direction"), "both") ? " -b" : "",
        text_equal(labels_get(wanted, "memory"), "gpu") ? " --use_cuda=GPU" : "");
}

const struct tool tool_perftest = {
    .name = "perftest",
    .summary = "ib_write_bw, ib_read_lat and the other perftest programs",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = perftest_yields,
    .explains_exit = true,
    .ask = ask,
    .recognise = recognise,
    .read = read_blocks,
};

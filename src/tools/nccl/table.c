/* SPDX-License-Identifier: Apache-2.0 */
/* The output of nccl-tests and rccl-tests: finds the runs, and whose each line is. */

#include <string.h>

#include "base/text.h"
#include "tools/nccl/row.h"
#include "tools/tool.h"

/* The parts of a run, in the order in which it prints them. */
enum part {
    PART_VERSION,
    PART_TITLE,
    PART_SETTINGS,
    PART_RANKS,
    PART_HEADING,
    PART_FOOTER
};

/* How far back a line may belong, when runs are interleaved. */
enum { MOST_INTERLEAVED = 1024 };
enum { LONGEST_HOST = 255 };

#define LAST_WARNING "# error: "

struct table {
    struct nccl_result result;
    struct table *earlier; /* in the same stream */
    enum part reached;
    struct nccl_layout layout;
    struct nccl_pieces pending;
    struct map ranks_seen;
    bool interleaved;
    bool was_refused; /* for its NCCL_ALGO or NCCL_PROTO */
};

/* A run that lists a process. */
struct listing {
    struct table *table;
    struct listing *earlier;
};

/* A debug line waits until all runs are known, since it names its process. */
struct debug_line {
    const char *text, *colon; /* colon: see nccl_debug_start() */
    unsigned number;
    struct table *nearby; /* the run among whose lines it stands, or NULL */
};

struct state {
    struct reading *reading;
    struct arena *scratch;
    VEC(struct table *) tables;
    struct table **newest; /* for each stream */
    struct table *last;    /* that a line of its own went to */
    VEC(struct debug_line) debug_lines;
    struct map listings; /* by "host:pid" */
    const struct log_line *line;
};

static const char *const own_failures[] = {"Test NCCL failure",
                                           "Test CUDA failure",
                                           "Test HIP failure",
                                           "Test timeout",
                                           ": Test failure ",
                                           "Invalid number of GPUs",
                                           NULL};
static const char *const launcher_failures[] = {"exited with non-zero status",
                                                "a non-zero exit code",
                                                "exited on signal",
                                                "Segmentation fault",
                                                "srun: error: ",
                                                "MPI_ABORT was invoked",
                                                "(core dumped)",
                                                "BAD TERMINATION",
                                                "command terminated with exit code",
                                                LAST_WARNING,
                                                NULL};

static bool recognise(const char *text)
{
    static const char *const marks[] = {"# nThread ",
                                        "# nGpus",
                                        "# Collective test starting",
                                        "# nccl-tests version",
                                        "# Out of bounds values",
                                        " busbw ",
                                        NULL};
    return text_has_any(text, marks) || text_has_any(text, own_failures);
}

static struct table *start_table(struct state *state, enum part part)
{
    struct table *table = ARENA_NEW(state->scratch, struct table);
    nccl_result_init(state->reading, &table->result, state->line->number);
    table->result.host = state->line->host;
    table->reached = part;
    table->earlier = state->newest[state->line->stream];
    state->newest[state->line->stream] = table;
    VEC_PUSH(state->scratch, &state->tables, table);
    return table;
}

static struct table *enter(struct state *state, struct table *table, enum part part)
{
    table->reached = part > table->reached ? part : table->reached;
    table->result.last_line = state->line->number;
    return state->last = table;
}

/* A line of the preamble goes on with the newest run or starts the next. */
static struct table *table_for_preamble(struct state *state, enum part part)
{
    struct table *table = state->newest[state->line->stream];
    return enter(
        state, table && table->reached < part ? table : start_table(state, part), part);
}

typedef bool (*table_test)(const struct table *table, int64_t detail);

/* A later line belongs to the newest run that still lacks it. If that is not the
 * newest of all, several programs wrote to one stream, and no row can be trusted to
 * be whose it seems. */
static struct table *table_that_lacks(struct state *state, enum part part,
                                      table_test lacks, int64_t detail)
{
    struct table *newest = state->newest[state->line->stream], *table = newest;
    for (int back = 0; table && !lacks(table, detail); table = table->earlier)
        if (++back == MOST_INTERLEAVED)
            return enter(state, start_table(state, part), part);
    if (!table)
        return enter(state, start_table(state, part), part);
    for (struct table *at = newest; table != newest && at != table->earlier;
         at = at->earlier)
        at->interleaved = true;
    return enter(state, table, part);
}

static bool lacks_rank(const struct table *table, int64_t rank)
{
    return table->reached <= PART_RANKS && table->result.run->status == RUN_OK &&
           !map_find(&table->ranks_seen, &rank, sizeof rank);
}

static bool lacks_heading(const struct table *table, int64_t unused)
{
    (void)unused;
    return table->reached < PART_HEADING && table->result.run->status == RUN_OK;
}

static bool lacks_footer(const struct table *table, int64_t unused)
{
    (void)unused;
    return table->reached == PART_HEADING;
}

static bool lacks_row(const struct table *table, int64_t size)
{
    const struct nccl_result *result = &table->result;
    return table->reached == PART_HEADING &&
           (!table->interleaved || size <= 0 || result->rows.count == 0 ||
            VEC_LAST(&result->rows)->size < size);
}

static void read_settings(struct state *state, const char *text)
{
    struct nccl_result *result = &table_for_preamble(state, PART_SETTINGS)->result;
    int64_t threads = integer_after(text, "nThread "),
            step = integer_after(text, "step:");
    int64_t gpus =
        integer_after(text, strstr(text, "(perProc)") ? "(perProc)" : "nGpus ");
    if (gpus > 0 && gpus < 4096 && threads < 4096)
        result->ranks_per_process = gpus * (threads > 0 ? threads : 1);
    result->min_bytes = integer_after(text, "minBytes ");
    result->max_bytes = integer_after(text, "maxBytes ");
    *(strstr(text, "(factor)") ? &result->step_factor : &result->step_bytes) = step;
}

/* "#  Rank  0 Group  0 Pid 25 on host device  0 [0x53] NVIDIA H100" */
static void read_rank(struct state *state, const char *text)
{
    const char *host = text_after(text, " on "), *device = text_after(text, " device ");
    struct nccl_rank rank = {.rank = integer_after(text, "Rank"),
                             .group = integer_after(text, " Group "),
                             .pid = integer_after(text, " Pid ")};
    if (rank.rank < 0 || !host || !device)
        return;
    const char *bracket = strchrnul(device, ']');
    rank.host = text_word(state->scratch, host);
    rank.gpu = arena_strndup(state->scratch, device, (size_t)(bracket - device));
    /* [0x01] omits the PCI domain, which is all that tells some GPUs apart. */
    if (!strchr(rank.gpu, ':'))
        rank.gpu =
            arena_printf(state->scratch, "%s %lld", rank.gpu, (long long)rank.pid);
    rank.model = text_trim(arena_strdup(state->scratch, bracket + (*bracket != '\0')));
    struct table *table = table_that_lacks(state, PART_RANKS, lacks_rank, rank.rank);
    map_mark(state->scratch, &table->ranks_seen, &rank.rank, sizeof rank.rank);
    VEC_PUSH(state->scratch, &table->result.listed, rank);
    const char *process =
        arena_printf(state->scratch, "%s:%lld", rank.host, (long long)rank.pid);
    struct map_entry *entry =
        map_entry(state->scratch, &state->listings, process, strlen(process));
    struct listing listing = {table, entry->value};
    entry->value = arena_copy(state->scratch, &listing, sizeof listing);
}

static void drop_pending(struct state *state, struct table *table)
{
    if (table->pending.count)
        reading_mark(state->reading, table->result.run, RUN_INCOMPLETE,
                     table->pending.line, "this row is cut short or garbled");
    table->pending.count = 0;
}

static void read_footer(struct state *state, const char *text)
{
    struct table *table = table_that_lacks(state, PART_FOOTER, lacks_footer, 0);
    struct nccl_result *result = &table->result;
    drop_pending(state, table);
    result->footer_line = state->line->number;
    result->out_of_bounds = integer_after(text, ":");
    if (strstr(text, "FAILED") && result->out_of_bounds <= 0)
        result->out_of_bounds = 1;
    else if (result->out_of_bounds == 0 && !strstr(text, " OK"))
        result->out_of_bounds = -1;
}

static void read_piece(struct state *state, const char *text)
{
    struct nccl_pieces piece = {.line = state->line->number};
    enum row_piece kind = nccl_split_piece(state->scratch, text, &piece);
    struct table *table = state->newest[state->line->stream];
    if (kind == ROW_NONE || !table)
        return;
    if (kind == ROW_START) {
        int64_t size = 0;
        integer_parse(piece.cells[0], &size);
        if (table->reached != PART_HEADING && piece.count < 11)
            return; /* some other line that starts with two numbers */
        table = table_that_lacks(state, PART_HEADING, lacks_row, size);
        drop_pending(state, table);
        table->pending = piece;
    } else if (table->pending.count) {
        for (size_t i = 0; i < piece.count && table->pending.count < ROW_CELL_LIMIT;
             i++)
            table->pending.cells[table->pending.count++] = piece.cells[i];
    } else {
        return; /* the second half of a row whose start was cut from the log */
    }
    struct nccl_row row;
    int parsed = table->layout.known
                     ? nccl_row_parse(&table->layout, &table->pending, &row)
                     : -1;
    if (parsed > 0) {
        VEC_PUSH(state->scratch, &table->result.rows, row);
        table->pending.count = 0;
    } else if (parsed < 0) {
        drop_pending(state, table);
    }
}

/* The run that a line from any of its ranks belongs to, or NULL. */
static struct table *table_for_any_rank(const struct state *state)
{
    struct table *own = state->newest[state->line->stream];
    return own || state->line->host ? own : state->last;
}

static void read_failure(struct state *state, const char *text, bool own)
{
    struct table *table = table_for_any_rank(state);
    if (!table && !own)
        return;
    /* After a clean footer, it is the next run that failed before naming itself. */
    if (!table || (table->reached == PART_FOOTER && table->result.out_of_bounds == 0 &&
                   table->result.run->status != RUN_FAILED))
        table = enter(state, start_table(state, PART_RANKS), PART_RANKS);
    /* Each caller, and then the launcher, repeats that something failed. */
    bool is_refusal = strstr(text, "Unrecognized element token") ||
                      (strstr(text, "o algorithm/protocol available") &&
                       strstr(text, " was set to ")),
         is_echo = !own || strstr(text, ": Test failure ");
    table->was_refused |= is_refusal;
    reading_mark(state->reading, table->result.run,
                 is_refusal || (is_echo && table->was_refused) ? RUN_INCOMPLETE
                                                               : RUN_FAILED,
                 state->line->number, "%s", text);
}

static void keep_debug(struct state *state, const char *colon)
{
    struct debug_line line = {state->line->text, colon, state->line->number,
                              table_for_any_rank(state)};
    VEC_PUSH(state->scratch, &state->debug_lines, line);
}

static bool is_inside(const struct table *table, unsigned line)
{
    const struct nccl_result *result = &table->result;
    return line >= result->run->line &&
           (!result->footer_line || line < result->footer_line);
}

/* The host's name may be glued to a cell, so try each tail of its word. */
static const struct listing *find_listings(const struct state *state,
                                           const struct debug_line *line)
{
    if (!line->colon)
        return NULL;
    const char *start = line->colon, *end = strchrnul(line->colon + 1, ':');
    while (start > line->text && !char_is_space(start[-1]) &&
           line->colon - start < LONGEST_HOST)
        start--;
    const struct listing *found = NULL;
    for (; !found && start < line->colon; start++)
        found = map_find(&state->listings, start, (size_t)(end - start));
    return found;
}

/* A line outside its run may be another job's, as containers reuse process ids: it
 * can only spoil. */
static void read_debug(struct state *state, const struct debug_line *line)
{
    const char *message = line->colon ? line->colon : line->text;
    const struct listing *listings = find_listings(state, line), *at = listings;
    while (at && !is_inside(at->table, line->number))
        at = at->earlier;
    struct table *table = at ? at->table : line->nearby;
    if (listings && !at) {
        if (nccl_shows_sockets(state->scratch, message))
            for (at = listings; at; at = at->earlier)
                nccl_channels_read(state->scratch, &at->table->result.channels,
                                   message);
    } else if (table && is_inside(table, line->number)) {
        nccl_channels_read(state->scratch, &table->result.channels, message);
    } else if (state->tables.count && strstr(message, "NET/Socket/")) {
        table = table ? table : state->tables.items[0];
        nccl_channels_read(state->scratch, &table->result.channels, message);
    }
}

/* What stands before a debug message that starts at `colon`, less the host's name,
 * which is glued to the last cell: "... sum -1gpu001:12:12 [0] NCCL INFO". */
static char *cut_debug(struct state *state, char *text, const char *colon)
{
    size_t end = (size_t)(colon - text), word = end;
    while (word && !char_is_space(text[word - 1]))
        word--;
    text[end] = '\0';
    if (text_skip_space(text) == text + word)
        word = 0; /* only the host's name */
    const struct table *table = state->newest[state->line->stream];
    if (word && table)
        VEC_EACH(rank, &table->result.listed)
            if (text_ends(text + word, rank->host))
                return arena_strndup(state->scratch, text, end - strlen(rank->host));
    size_t cell = text_starts(text + word, "N/A") ? 3 : number_length(text + word);
    text[word ? word + cell : 0] = '\0';
    return text;
}

/* Builds that were patched to trace themselves print "func(), file.cu:12, " before
 * every piece. */
static void drop_trace_marks(char *text)
{
    for (char *mark = text; (mark = strstr(mark, "(), "));) {
        char *start = mark, *end = mark + 4 + strcspn(mark + 4, ", ");
        if (!text_starts(end, ", ") || !char_is_digit(end[-1])) {
            mark += 4;
            continue;
        }
        while (start > text && (char_is_alpha(start[-1]) || start[-1] == '_'))
            start--;
        memset(start, ' ', (size_t)(end + 2 - start));
    }
}

static void read_comment(struct state *state, const char *text)
{
    struct table *table = state->newest[state->line->stream];
    const char *at, *words = text_skip_space(text + 1);
    if ((at = text_after(text, "-tests version "))) {
        struct nccl_result *result = &table_for_preamble(state, PART_VERSION)->result;
        result->tool_version = text_word(state->scratch, at);
        result->channels.version =
            nccl_version_text(state->scratch, integer_after(at, "-library="));
    } else if ((at = text_after(text, "Collective test starting:"))) {
        table_for_preamble(state, PART_TITLE)->result.program =
            text_word(state->scratch, at);
    } else if (strstr(text, " minBytes ")) {
        read_settings(state, text);
    } else if (text_starts(words, "Rank")) {
        read_rank(state, text);
    } else if (nccl_is_heading(text)) {
        table = table_that_lacks(state, PART_HEADING, lacks_heading, 0);
        nccl_read_heading(&table->layout, &table->result, text);
    } else if (text_starts(words, "Out of bounds values")) {
        read_footer(state, text);
    } else if (table && text_starts(words, "in-place")) {
        table->layout.only_in_place = true;
    } else if (table && text_starts(words, "Reducing maxBytes to")) {
        table->result.max_bytes = integer_after(text, " to ");
        reading_finding(
            state->reading, table->result.run, SEVERITY_P3, state->line->number, NULL,
            "the largest sizes that were asked for did not fit in GPU memory");
    } else if (table && text_starts(words, "Avg bus bandwidth") &&
               strstr(text, "FAILED")) {
        reading_mark(state->reading, table->result.run, RUN_FAILED, state->line->number,
                     "the average is below NCCL_TESTS_MIN_BW");
    }
}

static void read_line(struct state *state)
{
    char *text = arena_strdup(state->scratch, state->line->text);
    const char *at = nccl_debug_start(text);
    struct table *table = state->newest[state->line->stream];
    if (table && table->reached == PART_FOOTER && text_starts(text, LAST_WARNING)) {
        nccl_result_warn(state->reading, &table->result, state->line->number,
                         text + strlen(LAST_WARNING));
        return;
    }
    if (text_has_any(text, own_failures) ||
        (!at && text_has_any(text, launcher_failures))) {
        read_failure(state, text, log_prints_any(text, own_failures));
        return;
    }
    if (at || text_starts(text_skip_space(text), "NCCL version") ||
        text_starts(text_skip_space(text), "RCCL version"))
        keep_debug(state, at ? state->line->text + (at - text) : NULL);
    if (at)
        text = cut_debug(state, text, at);
    drop_trace_marks(text);
    if (*text_skip_space(text) == '#') {
        read_comment(state, text_skip_space(text));
    } else if (table && (at = text_after(text, "rccl-tests: Version"))) {
        table->result.run->format = "rccl-tests";
        table->result.tool_version = text_word(state->scratch, at);
    } else {
        read_piece(state, text);
    }
}

static int read_tables(struct reading *reading, struct error *err)
{
    struct state state = {.reading = reading, .scratch = &reading->scratch};
    state.newest =
        ARENA_ARRAY(state.scratch, struct table *, reading->log.stream_count);
    VEC_EACH(line, &reading->log.lines) {
        state.line = line;
        read_line(&state);
    }
    VEC_EACH(line, &state.debug_lines)
        read_debug(&state, line);
    VEC_EACH(entry, &state.tables) {
        struct table *table = *entry;
        if (table->interleaved)
            reading_mark(reading, table->result.run, RUN_INCOMPLETE,
                         table->result.run->line,
                         "several runs are interleaved, as when a build without MPI "
                         "runs each process alone");
        drop_pending(&state, table);
        table->result.run->may_be_wider =
            table->reached == PART_RANKS && table->result.run->status != RUN_FAILED;
        if (nccl_result_finish(reading, &table->result, err) < 0)
            return -1;
    }
    return 0;
}

static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    (void)metric;
    const char *op = labels_get(wanted, "op"), *ranks = labels_get(wanted, "ranks");
    const char *size = labels_get(wanted, "size");
    const char *program = arena_printf(arena, "%s_perf", op ? op : "all_reduce");
    return arena_printf(arena,
                        "mpirun -np %s -x NCCL_DEBUG=INFO %s -b 8 -e %s -f 2 -g 1 -c 1",
                        text_shell_quote(arena, ranks ? ranks : "RANKS"),
                        text_shell_quote(arena, program), size ? size : "16G");
}

const struct tool tool_nccl_tests = {
    .name = "nccl-tests",
    .summary = "nccl-tests and rccl-tests, with any NCCL debug lines",
    .input = TOOL_LOG,
    .yields = collective_yields,
    .ask = ask,
    .is_launched = true,
    .recognise = recognise,
    .read = read_tables,
};

/* SPDX-License-Identifier: Apache-2.0 */
/* A reader of streams for tests. Its storage.write is the sum of the rows "n NUMBER",
 * and cites the last. It says on standard error when it is given a first piece. */
#include <stdlib.h>

#include "base/text.h"
#include "tools/tool.h"

struct tally {
    double sum;
    struct source source;
    unsigned line, garbled;
};

static void *open_tally(void)
{
    fputs("tally: opened\n", stderr);
    return memory_required(calloc(1, sizeof(struct tally)));
}

static int take(void *state, const struct source *source, const char *text,
                size_t length, struct error *err)
{
    struct tally *tally = state;
    struct piece_reader reader = piece_open(text, length, source->lines_before);
    (void)err;
    for (struct piece_line line; piece_next(&reader, &line);) {
        if (line.kind == PIECE_GARBLED)
            tally->garbled = line.number;
        if (line.kind != PIECE_OUTPUT || !text_starts(line.text, "n "))
            continue;
        tally->sum += strtod(line.text + 2, NULL);
        tally->source = *source;
        tally->line = line.number;
    }
    return 0;
}

static int emit(void *state, struct reading *reading, struct error *err)
{
    const struct tally *tally = state;
    reading->source = tally->line ? &tally->source : reading->source;
    struct run *run = reading_new_run(reading, 1);
    if (tally->garbled)
        reading_mark(reading, run, RUN_INCOMPLETE, tally->garbled, "it is garbled");
    if (reading_open(reading, run, err) < 0)
        return -1;
    reading_number(reading, run, "storage.write", tally->sum, "GB/s", NULL,
                   tally->line);
    reading_close(reading, run);
    return 0;
}

/* The linker puts this in the place of the product's tool_find(). */
const struct tool *product_tool_find(const char *name) __asm__("__real_tool_find");
const struct tool *tally_tool_find(const char *name) __asm__("__wrap_tool_find");

const struct tool *tally_tool_find(const char *name)
{
    static const struct gatherer gatherer = {open_tally, take, emit, free};
    static const struct tool tally = {.name = "tally",
                                      .input = TOOL_STREAM,
                                      .recognise = stream_recognise,
                                      .gather = &gatherer};
    return text_equal(name, tally.name) ? &tally : product_tool_find(name);
}

/* SPDX-License-Identifier: Apache-2.0
 * Gathers the pieces of a soak's legs. */
#include "tools/soak/review.h"

/* With its length, the start of a piece tells it from every other. */
enum { TELLING_BYTES = 4096 };

static void *open_book(void)
{
    struct arena arena = {0};
    struct soak_book *book = ARENA_NEW(&arena, struct soak_book);
    book->arena = arena;
    return book;
}

static void close_leg(struct soak_book *book)
{
    if (book->current)
        leg_close(book->current);
    book->current = NULL;
}

static int begin_leg(struct soak_book *book, const struct source *source,
                     const struct piece_line *line, struct error *err)
{
    json_t *json = piece_json(line);
    close_leg(book);
    book->current = preface_read(book, source, json_object_get(json, "preface"), line);
    book->latest = book->current;
    json_decref(json);
    return book->current ? 0
                         : error_set(err, "%s:%u: this leg has no preface of a soak",
                                     source->file, line->number);
}

static int take(void *state, const struct source *source, const char *text,
                size_t length, struct error *err)
{
    struct soak_book *book = state;
    uint64_t key =
        hash_bytes(length, text, length < TELLING_BYTES ? length : TELLING_BYTES);
    if (!map_mark(&book->arena, &book->pieces, &key, sizeof key))
        return 0;
    struct piece_reader reader = piece_open(text, length, source->lines_before);
    struct piece_line line;
    while (piece_next(&reader, &line)) {
        if (line.kind == PIECE_BEGIN && begin_leg(book, source, &line, err) < 0)
            return -1;
        if (book->current && line.kind != PIECE_BEGIN && line.kind != PIECE_HEAD)
            leg_take(book->current, &line);
        else if (!book->current && book->latest && line.kind != PIECE_HEAD)
            account_lose_lines(book->latest, line.number, "this line is of no leg");
        if (line.kind == PIECE_OVER)
            close_leg(book);
    }
    if (book->latest)
        book->latest->digest = hash_bytes(book->latest->digest, &key, sizeof key);
    if (book->current)
        leg_end_piece(book->current, reader.at_us);
    return 0;
}

static int emit(void *state, struct reading *reading, struct error *err)
{
    const struct soak_book *book = state;
    const struct source *last = reading->source;
    int result = 0;
    for (size_t i = 0; i < book->accounts.count && result == 0; i++) {
        struct review review =
            review_account(&reading->scratch, book->accounts.items[i], false);
        /* A soak is as old as its first leg, and its legs' endings are in its figures.
         */
        struct source source = review.account->source;
        source.ending = ENDING_EXIT;
        source.code = 0;
        reading->source = &source;
        result = review_emit(&review, reading, err);
        reading->source = last;
    }
    return result;
}

static void close_book(void *state)
{
    struct soak_book *book = state;
    if (book->current) {
        arena_release(&book->current->open.arena);
        buffer_release(&book->current->open.kept);
    }
    struct arena arena = book->arena;
    arena_release(&arena);
}

const struct tool tool_soak = {
    .name = "soak",
    .summary = "the stream of shakedown run soak",
    .input = TOOL_STREAM,
    .is_ours = true,
    .yields = (const char *const[]){"soak.*", NULL},
    .command = "shakedown run soak --approve",
    .recognise = stream_recognise,
    .gather = &(const struct gatherer){open_book, take, emit, close_book},
};

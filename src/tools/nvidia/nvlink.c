/* SPDX-License-Identifier: Apache-2.0 */
/* nvidia-smi nvlink -s and -e: a heading for each GPU, and rows for its links. */

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/fields.h"
#include "tools/nvidia/links.h"
#include "tools/tool.h"

#define UUID_MARK "(UUID: "

static const char *const yields[] = {"gpu.links_active", "gpu.link_rate",
                                     "gpu.link_errors", NULL};
static const char *const state_yields[] = {"gpu.links_active", "gpu.link_rate", NULL};
static const char *const error_yields[] = {"gpu.link_errors", NULL};

struct block {
    const char *heading;
    unsigned line;
    int64_t index, last_link;
    size_t link_count, rows;
    bool has_sentence;   /* in place of rows */
    bool is_interrupted; /* by a line that is not nvidia-smi's */
    struct gpu_links links;
};

struct listing {
    VEC(struct block) blocks;
    bool has_states, has_counters;
    unsigned garbled_line;
};

static bool recognise(const char *text)
{
    return strstr(text, UUID_MARK);
}

/* The number in "WORD 3: ", or -1. `rest` gets what follows. */
static int64_t numbered(const char *text, const char *word, const char **rest)
{
    if (!text_starts(text, word))
        return -1;
    const char *digits = text_skip_space(text + strlen(word));
    size_t length = strspn(digits, "0123456789");
    if (length == 0 || length > 4 || digits[length] != ':')
        return -1;
    *rest = text_skip_space(digits + length + 1);
    return strtol(digits, NULL, 10);
}

static bool opens(const char *text)
{
    const char *rest;
    return numbered(text, "GPU ", &rest) >= 0 && strstr(rest, UUID_MARK);
}

static void read_counter(struct listing *listing, struct block *block, int64_t link,
                         char *name, char *colon, unsigned line)
{
    *colon = '\0';
    struct gpu_answer count = {ANSWER_GIVEN, .line = line};
    const char *value = text_trim(colon + 1);
    if (!char_is_digit(*value) || !number_parse(value, &count.number))
        count = (struct gpu_answer){ANSWER_FAILED, 0, *value ? value : "nothing", line};
    for (size_t i = 0; i < LINK_COUNTERS; i++) {
        const char *const *printed = link_counters[i].printed;
        if (text_equal(name, printed[0]) || text_equal(name, printed[1])) {
            links_add_count(&block->links, i, link, count);
            listing->has_counters = true;
        }
    }
}

static void read_state(struct listing *listing, struct gpu_links *links,
                       const char *text, unsigned line)
{
    struct gpu_answer rate = {ANSWER_GIVEN, .line = line};
    const char *unit = char_is_digit(*text) ? field_number(text, &rate.number) : NULL;
    if (unit && text_equal(text_skip_space(unit), "GB/s")) {
        links_add_up(links, rate);
    } else if (strcasecmp(text, "<inactive>") == 0) {
        links_add_down(links, line);
    } else {
        links->active =
            (struct gpu_answer){ANSWER_FAILED, 0, *text ? text : "nothing", line};
        return;
    }
    listing->has_states = true;
}

static void read_line(struct arena *arena, struct listing *listing, const char *text,
                      unsigned line)
{
    struct block *block = VEC_LAST(&listing->blocks);
    const char *rest;
    int64_t link = numbered(text, "Link ", &rest);
    bool is_first = block->rows == 0 && !block->has_sentence && !block->is_interrupted;
    if (link >= 0) {
        char *copy = text_trim(arena_strdup(arena, rest)), *colon = strchr(copy, ':');
        if ((block->is_interrupted || link < block->last_link + !colon) &&
            !listing->garbled_line)
            listing->garbled_line = line;
        block->link_count += link != block->last_link;
        block->last_link = link;
        block->rows++;
        if (colon)
            read_counter(listing, block, link, copy, colon, line);
        else
            read_state(listing, &block->links, copy, line);
    } else if (is_first && strcasestr(text, "all links are inactive")) {
        links_add_down(&block->links, line);
        block->has_sentence = listing->has_states = true;
    } else if (is_first && strcasestr(text, "nvlink") && strcasestr(text, "support")) {
        block->links.active = (struct gpu_answer){ANSWER_UNSUPPORTED, 0, text, line};
        block->has_sentence = listing->has_states = true;
    } else if (*text) {
        block->is_interrupted = true;
    }
}

/* How many links the boards have that are always built the same; else 1. */
static size_t links_of_model(const char *heading)
{
    static const char *const with_18[] = {"H100 80GB HBM3", "H200 (", "B200", "B300",
                                          NULL};
    return strstr(heading, "A100-SXM") ? 12 : text_has_any(heading, with_18) ? 18 : 1;
}

/* Whether it has the counter that nvidia-smi prints last for a link. */
static bool has_last_counter(const struct gpu_links *links)
{
    for (size_t i = 0; i < LINK_COUNTERS; i++)
        if (links->tallies[i].total.kind != ANSWER_NONE &&
            text_index(link_counters[i].name,
                       (const char *const[]){"crc", "symbol", NULL}) >= 0)
            return true;
    return false;
}

/* There is no last line, and rows that were cut off must not read as links that are
 * down, nor as links without errors. */
static bool ends_whole(const struct listing *listing)
{
    const struct block *last = VEC_LAST(&listing->blocks);
    if (last->has_sentence)
        return true;
    for (size_t i = listing->blocks.count - 1; i-- > 0;)
        if (listing->blocks.items[i].rows)
            return last->rows >= listing->blocks.items[i].rows;
    return last->link_count >= links_of_model(last->heading) &&
           last->rows % last->link_count == 0 &&
           (!listing->has_counters || has_last_counter(&last->links));
}

static int finish(struct reading *reading, const struct stream *stream,
                  const struct listing *listing, struct error *err)
{
    /* -L and the other options of nvlink print the same headings. */
    if (!listing->blocks.count || (!listing->has_states && !listing->has_counters))
        return 0;
    struct arena *arena = &reading->scratch;
    struct run *run = stream_new_run(reading, stream, listing->blocks.items[0].line);
    run->yields = !listing->has_counters ? state_yields
                  : !listing->has_states ? error_yields
                                         : yields;
    /* Healthy nodes differ only in their UUIDs, and are no copies of each other. */
    VEC_EACH(block, &listing->blocks)
        run->content += hash_text(
            0, text_word(arena, strstr(block->heading, UUID_MARK) + strlen(UUID_MARK)));
    if (listing->garbled_line)
        reading_mark(reading, run, RUN_INCOMPLETE, listing->garbled_line,
                     "rows are missing or out of order before this one");
    if (!ends_whole(listing))
        reading_mark(reading, run, RUN_INCOMPLETE, VEC_LAST(&listing->blocks)->line,
                     "this GPU's rows are cut short");
    if (reading_open(reading, run, err) < 0)
        return -1;
    VEC(struct gpu_links) gpus = {0};
    VEC_EACH(block, &listing->blocks) {
        struct gpu_links links = block->links;
        struct gpu_answer absent = {ANSWER_UNSUPPORTED, 0, "nothing of its links",
                                    block->line};
        const char *name = arena_printf(arena, "%lld", (long long)block->index);
        links.outlet =
            (struct gpu_outlet){reading, run, "nvidia-smi",
                                reading_label(reading, NULL, "gpu", name), name};
        if (links.active.kind == ANSWER_NONE && !listing->has_counters)
            links.active = absent;
        if (listing->has_states)
            links_emit_state(&links);
        if (listing->has_counters)
            links_emit_errors(&links, absent);
        VEC_PUSH(arena, &gpus, links);
    }
    if (run->status == RUN_OK)
        links_compare(gpus.items, gpus.count);
    reading_close(reading, run);
    return 0;
}

/* A row that we would read, were it under a heading and at the start of its line. */
static bool is_stray_row(const struct listing *listing, const char *text)
{
    const char *at = strstr(text, "Link "), *rest;
    return at && (at > text || !listing->blocks.count) &&
           numbered(at, "Link ", &rest) >= 0 &&
           (text_ends(rest, " GB/s") || text_starts(rest, "<inactive>") ||
            strstr(rest, " Errors: "));
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct listing listing = {0};
    const struct log_line *stray = NULL;
    VEC_EACH(line, &stream->lines) {
        const char *text = text_skip_space(line->text), *rest;
        if (!opens(text)) {
            stray = !stray && is_stray_row(&listing, text) ? line : stray;
            if (listing.blocks.count)
                read_line(&reading->scratch, &listing, text, line->number);
            continue;
        }
        int64_t index = numbered(text, "GPU ", &rest);
        const struct block *last =
            listing.blocks.count ? VEC_LAST(&listing.blocks) : NULL;
        if (last && (index <= last->index || last->is_interrupted)) {
            if (finish(reading, stream, &listing, err) < 0)
                return -1;
            listing = (struct listing){0};
        }
        VEC_PUSH(&reading->scratch, &listing.blocks,
                 (struct block){text, line->number, index, .last_link = -1});
    }
    if (finish(reading, stream, &listing, err) < 0)
        return -1;
    return stream_report_stray(reading, stream, stray, err);
}

static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    (void)arena, (void)wanted;
    return text_equal(metric, "gpu.link_errors") ? "nvidia-smi nvlink -e"
                                                 : "nvidia-smi nvlink -s";
}

const struct tool tool_nvidia_smi_nvlink = {
    .name = "nvidia-smi-nvlink",
    .summary = "nvidia-smi nvlink -s and -e",
    .input = TOOL_LOG,
    .yields = yields,
    .ask = ask,
    .recognise = recognise,
    .opens = opens,
    .read = streams_read,
    .read_stream = read_stream,
};

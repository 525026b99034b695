/* SPDX-License-Identifier: Apache-2.0 */
#include "report/excerpts.h"

#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "tools/log.h"

/* The cited line is kept nearly whole; its neighbours only set the scene. */
enum { BEFORE = 3, AFTER = 2, CITED_BYTES = 700, OTHER_BYTES = 160 };
/* Around a value further on: what is before it names it. */
enum { LEAD_BYTES = 80, TRAIL_BYTES = 20 };

static int by_place(const void *first, const void *second)
{
    const struct excerpt *a = *(struct excerpt *const *)first,
                         *b = *(struct excerpt *const *)second;
    int order = strcmp(a->file, b->file);
    return order ? order : (a->cited > b->cited) - (a->cited < b->cited);
}

static size_t character_start(const char *line, size_t length, size_t at)
{
    while (at < length && at && (line[at] & 0xc0) == 0x80)
        at--;
    return at < length ? at : length;
}

/* The first of the values that `shown` bytes do not hold; false if there is none. */
static bool find_unshown(const char *line, size_t length, const string_list *sought,
                         size_t shown, size_t *from, size_t *to)
{
    *from = length;
    VEC_EACH(value, sought) {
        size_t size = strlen(*value);
        const char *found = memmem(line, length, *value, size);
        size_t at = found ? (size_t)(found - line) : length;
        if (at < *from && at + size > shown) {
            *from = at;
            *to = at + size;
        }
    }
    return *from < length;
}

static const char *shortened(struct arena *arena, const char *line, size_t length,
                             size_t most, const string_list *sought)
{
    struct buffer text = {0};
    size_t shown = character_start(line, length, most), from = 0, to = 0;
    buffer_add(&text, line, shown);
    while (find_unshown(line, length, sought, shown, &from, &to)) {
        from = from > shown + LEAD_BYTES
                   ? character_start(line, length, from - LEAD_BYTES)
                   : shown;
        size_t end = character_start(line, length, to + TRAIL_BYTES);
        end = end > to ? end : to;
        buffer_puts(&text, from > shown ? " [...] " : "");
        from = from > shown ? from : shown;
        buffer_add(&text, line + from, end - from);
        shown = end;
    }
    buffer_puts(&text, shown < length ? " [...]" : "");
    return buffer_finish(&text, arena);
}

struct cursor {
    const char *at;
    unsigned line;
};

static void fill(struct arena *arena, struct excerpt *excerpt, struct cursor *cursor)
{
    excerpt->first = excerpt->cited > BEFORE ? excerpt->cited - BEFORE : 1;
    excerpt->first = excerpt->first > cursor->line ? excerpt->first : cursor->line;
    for (; *cursor->at && cursor->line < excerpt->first; cursor->line++) {
        cursor->at = strchrnul(cursor->at, '\n');
        cursor->at += *cursor->at == '\n';
    }
    const char *at = cursor->at;
    for (unsigned line = cursor->line; *at && line <= excerpt->cited + AFTER; line++) {
        size_t length = strcspn(at, "\n");
        VEC_PUSH(arena, &excerpt->lines,
                 line == excerpt->cited
                     ? shortened(arena, at, length, CITED_BYTES, &excerpt->sought)
                     : shortened(arena, at, length, OTHER_BYTES, &(string_list){0}));
        at += length + (at[length] == '\n');
    }
}

void excerpts_fill(struct model *model)
{
    const struct campaign *campaign = &model->judgement->campaign;
    size_t count = model->excerpts.count;
    struct excerpt **sorted = ARENA_ARRAY(&model->arena, struct excerpt *, count + 1);
    struct buffer text = {0};
    struct cursor cursor = {""};
    struct error ignored;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &model->excerpts.items[i];
    qsort((void *)sorted, count, sizeof(struct excerpt *), by_place);
    for (size_t i = 0; i < count; i++) {
        const char *file = sorted[i]->file;
        const struct piece *piece = campaign_piece_at(campaign, file, sorted[i]->cited);
        if (piece) { /* a stream may be too long to read whole */
            const struct output *part = &piece->output;
            if (file_read_part(path_join(&model->arena, campaign->folder, file),
                               part->offset, part->length, &text, &ignored) < 0)
                buffer_cut(&text, 0);
            cursor = (struct cursor){buffer_text(&text), part->line + 1};
        } else if (!sorted[i]->cited && campaign_piece_at(campaign, file, 1)) {
            continue;
        } else if (i == 0 || strcmp(file, sorted[i - 1]->file) != 0) {
            const char *path = path_join(&model->arena, campaign->folder, file);
            if (!path_is_inside(file) || !path_is_regular(path) ||
                file_read_text(path, INPUT_LIMIT_BYTES, &text, &ignored) < 0)
                buffer_cut(&text, 0);
            text_strip_colour(buffer_text(&text));
            cursor = (struct cursor){buffer_text(&text), 1};
        }
        fill(&model->arena, sorted[i], &cursor);
    }
    buffer_release(&text);
}

/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/loose_stream.h"

#include <errno.h>
#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "tools/gathering.h"

enum { READ_STEP = 4 << 20, LONGEST_HEAD = 256 };

bool loose_is_stream(const char *path)
{
    char head[LONGEST_HEAD];
    FILE *file =
        strcmp(path, "-") != 0 && path_is_regular(path) ? fopen(path, "re") : NULL;
    bool is_stream = file && fgets(head, sizeof head, file) &&
                     text_starts(head, STREAM_MARK) && text_ends(head, "}\n");
    if (file)
        fclose(file);
    return is_stream;
}

static int take_file(struct gathering *gathering, struct source *source, FILE *file,
                     struct buffer *text, struct error *err)
{
    for (bool is_whole = false; !is_whole;) {
        /* A long piece is looked through anew each time, so the steps grow with it. */
        size_t step = READ_STEP + text->length,
               got = fread(buffer_reserve(text, step), 1, step, file);
        buffer_cut(text, text->length + got);
        is_whole = got < step;
        if (ferror(file))
            return error_set(err, "cannot read %s: %s", source->file, strerror(errno));
        if (text->length > INPUT_LIMIT_BYTES)
            return error_set(err, "%s:%u: this piece has no end", source->file,
                             source->lines_before + 1);
        if (tools_refuse_simulated(source, text->data, err) < 0)
            return -1;
        int64_t taken = gathering_take_all(gathering, source, text->data, text->length,
                                           is_whole, err);
        if (taken < 0)
            return -1;
        buffer_drop_front(text, (size_t)taken);
    }
    return 0;
}

int loose_stream_read(struct pool *pool, const char *path, const struct source *source,
                      const struct sink *sink, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(err, "cannot read %s: %s", path, strerror(errno));
    struct gathering gathering = {0};
    struct source piece = *source;
    struct buffer text = {0};
    int runs = take_file(&gathering, &piece, file, &text, err) < 0
                   ? -1
                   : gathering_emit(&gathering, pool, sink, err);
    fclose(file);
    buffer_release(&text);
    gathering_close(&gathering);
    return runs;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Finds things in a campaign that has been replayed, and reads the files it names. */
#include "evidence/campaign.h"

#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"

bool campaign_is_folder(const char *path)
{
    struct arena arena = {0};
    bool found = path_exists(path_join(&arena, path, JOURNAL_FILE)) ||
                 path_exists(path_join(&arena, path, JOURNAL_HEAD_FILE));
    arena_release(&arena);
    return found;
}

const char *campaign_path(struct campaign *campaign, const char *relative)
{
    return path_join(&campaign->arena, campaign->folder, relative);
}

struct stage_run *campaign_stage_run(const struct campaign *campaign, const char *path)
{
    for (size_t i = campaign->stage_runs.count; i--;)
        if (text_equal(campaign->stage_runs.items[i]->path, path))
            return campaign->stage_runs.items[i];
    return NULL;
}

const struct piece *campaign_last_piece(const struct campaign *campaign,
                                        const struct stage_run *run)
{
    for (size_t i = campaign->pieces.count; i--;)
        if (campaign->pieces.items[i].attempt->stage_run == run)
            return &campaign->pieces.items[i];
    return NULL;
}

const struct piece *campaign_piece_at(const struct campaign *campaign, const char *file,
                                      unsigned line)
{
    for (size_t i = campaign->pieces.count; i--;) {
        const struct piece *piece = &campaign->pieces.items[i];
        if (piece->output.line < line && text_equal(piece->output.file, file))
            return piece;
    }
    return NULL;
}

const struct note *campaign_left_out(const struct campaign *campaign, const char *node)
{
    return map_get(&campaign->left_out, node);
}

int64_t campaign_summarized_at(const struct campaign *campaign,
                               const struct stage_run *run)
{
    int64_t last = run->end_sequence;
    VEC_EACH(note, &campaign->notes)
        last += note->sequence == last + 1 && note->kind == NOTE_LEAVE_OUT &&
                text_starts(note->text, LEFT_OUT_BY_GATE);
    return last;
}

static int check_hash(const struct buffer *bytes, const char *sha256, const char *name,
                      struct error *err)
{
    if (strcmp(digest_of(bytes->data, bytes->length).hex, sha256) == 0)
        return 0;
    return error_set(err, "%s has changed since it was recorded", name);
}

int campaign_read_input(struct campaign *campaign, const char *sha256,
                        struct buffer *out, struct error *err)
{
    const char *name = path_join(&campaign->arena, INPUTS_FOLDER,
                                 path_escape(&campaign->arena, sha256));
    const char *path = campaign_path(campaign, name);
    if (!path_is_regular(path))
        return error_set(err, "%s is missing", name);
    if (file_read(path, INPUT_LIMIT_BYTES, out, err) < 0)
        return -1;
    return check_hash(out, sha256, name, err);
}

int campaign_read_output(struct campaign *campaign, const struct output *output,
                         struct buffer *out, struct error *err)
{
    buffer_cut(out, 0);
    if (!output->file)
        return 0;
    const char *path = campaign_path(campaign, output->file);
    if (!path_is_regular(path))
        return error_set(err, "%s is missing", output->file);
    if (file_read_part(path, output->offset, output->length, out, err) < 0)
        return -1;
    return check_hash(out, output->sha256, output->file, err);
}

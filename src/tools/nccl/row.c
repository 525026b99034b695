/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/nccl/row.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

bool nccl_is_heading(const char *line)
{
    line = text_skip_space(line);
    return *line == '#' && text_starts(text_skip_space(line + 1), "size") &&
           strstr(line, " count ") && strstr(line, " busbw");
}

void nccl_read_heading(struct nccl_layout *layout, struct nccl_result *result,
                       const char *line)
{
    layout->known = true;
    layout->has_root = strstr(line, " root ");
    layout->halves = strstr(text_after(line, " busbw"), " busbw") ? 2 : 1;
    layout->cells_per_half = strstr(line, " i_min ") ? 8 : 4;
    result->old_layout = !strstr(line, "#wrong");
    result->cpu_time = strstr(line, " cputime ");
}

static bool is_figure(const char *cell)
{
    return number_length(cell) > 0 || strcmp(cell, "N/A") == 0;
}

enum row_piece nccl_split_piece(struct arena *arena, const char *line,
                                struct nccl_pieces *piece)
{
    line = text_skip_space(line);
    if (!char_is_digit(*line))
        return ROW_NONE;
    char **cells = piece->cells;
    piece->count = text_words(arena_strdup(arena, line), cells, ROW_CELL_LIMIT);
    if (piece->count > ROW_CELL_LIMIT)
        piece->count = ROW_CELL_LIMIT;
    int64_t whole;
    if (piece->count >= 3 && integer_parse(cells[0], &whole) &&
        integer_parse(cells[1], &whole) && char_is_alpha(*cells[2]))
        return ROW_START;
    for (size_t i = 0; i < 4; i++)
        if (i >= piece->count || !is_figure(cells[i]))
            return ROW_NONE;
    return ROW_MORE;
}

static bool parse_half(char *const *cells, struct nccl_half *half)
{
    half->present = true;
    half->checked = strcmp(cells[3], "N/A") != 0;
    cells[3][strcspn(cells[3], "*")] = '\0'; /* rccl-tests marks a wrong value so */
    /* A difference that is not a number is as wrong as can be. */
    if (strstr(cells[3], "nan") || strstr(cells[3], "inf"))
        half->wrong = INFINITY;
    else if (half->checked &&
             (!number_parse(cells[3], &half->wrong) || half->wrong < 0))
        return false;
    return printed_parse(cells[0], &half->time_us) &&
           printed_parse(cells[1], &half->algbw) &&
           printed_parse(cells[2], &half->busbw);
}

int nccl_row_parse(const struct nccl_layout *layout, const struct nccl_pieces *pieces,
                   struct nccl_row *row)
{
    char *const *cells = pieces->cells;
    *row = (struct nccl_row){.line = pieces->line, .datatype = cells[2]};
    /* The heading may announce a redop over an empty cell, so look at the cell. */
    size_t at = 3;
    if (at < pieces->count && char_is_alpha(*cells[at]))
        row->redop = cells[at++];
    if (text_equal(row->redop, "none") || text_equal(row->redop, "N/A"))
        row->redop = NULL;
    at += layout->has_root;
    if (pieces->count < at + (size_t)layout->halves * (size_t)layout->cells_per_half)
        return 0;
    for (int i = 0; i < layout->halves; i++, at += (size_t)layout->cells_per_half)
        if (!parse_half(cells + at,
                        &row->halves[layout->halves == 1 ? layout->only_in_place : i]))
            return -1;
    return integer_parse(cells[0], &row->size) ? 1 : -1;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* The rows of an nccl-tests table, which may come in pieces. */
#pragma once

#include "tools/nccl/result.h"

enum { ROW_CELL_LIMIT = 32 };

/* The columns that a heading announces. */
struct nccl_layout {
    bool known, has_root, only_in_place;
    int halves, cells_per_half;
};

/* The cells of a row so far. */
struct nccl_pieces {
    unsigned line;
    size_t count;
    char *cells[ROW_CELL_LIMIT];
};

bool nccl_is_heading(const char *line);
void nccl_read_heading(struct nccl_layout *layout, struct nccl_result *result,
                       const char *line);

/* Split a line that starts a row ("8 2 float ...") or goes on with one. */
enum row_piece { ROW_NONE, ROW_START, ROW_MORE };
enum row_piece nccl_split_piece(struct arena *arena, const char *line,
                                struct nccl_pieces *piece);

/* Returns 1 and the row once the cells are enough, 0 before, -1 if they are no row. */
int nccl_row_parse(const struct nccl_layout *layout, const struct nccl_pieces *pieces,
                   struct nccl_row *row);

/* SPDX-License-Identifier: Apache-2.0 */
/* Loose files: finding them, labelling them and reading them. */
#pragma once

#include "evidence/record.h"

/* How a person says what logs leave out. The more specific wins. */
struct labelling {
    string_list settings; /* LABEL=VALUE, for every file */
    const char *pattern;  /* "{node}/x*.log", held against the end of each path */
    const char *table;    /* a CSV file: a column `file`, and one for each label */
};

struct loose_file {
    const char *path; /* "-" is standard input */
    const struct labels *asserted;
};
typedef VEC(struct loose_file) loose_list;

/* List the files under the paths, each with its labels. */
int loose_find(struct pool *pool, const string_list *paths,
               const struct labelling *labelling, loose_list *files, struct error *err);
/* The name that runs and messages give a file. */
const char *loose_name(const struct loose_file *file);
/* Read one. Returns the number of its runs: 0 if it is not recognised. */
int loose_read(struct pool *pool, const struct loose_file *file, bool is_reference,
               const struct sink *sink, struct error *err);

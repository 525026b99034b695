/* SPDX-License-Identifier: Apache-2.0 */
/* A report as plain data: sections of blocks. Each format is drawn from this alone. */
#pragma once

#include "judge/judgement.h"

/* All text is plain, and may be anyone's: the format escapes it. Anchors are ours, of
 * letters, digits, '-' and '_'. Whatever is optional is NULL, 0 or NAN. */

enum mark { MARK_NONE, MARK_PASS, MARK_WAIVED, MARK_UNTESTED, MARK_WARNING, MARK_FAIL };
extern const char *const mark_names[];

struct cell {
    const char *text;
    enum mark mark;
    const char *link;   /* an anchor */
    const char *detail; /* for a tooltip, or small print */
    unsigned
        origins;  /* a bit for each origin of a figure; all but measured are shown */
    bool is_code; /* a command, a path or a hash */
};

struct row {
    const char *anchor;
    string_list nodes; /* that it is about, for the filter; none means all */
    VEC(struct cell) cells;
};

struct table {
    string_list columns;
    VEC(struct row) rows;
};

struct field {
    const char *name;
    struct cell value;
};

/* One thing that takes a few lines: something to fix, a failure, a waiver. */
struct card {
    const char *anchor, *title;
    enum mark mark;
    string_list nodes;
    VEC(struct field) fields;
};

/* A node in the map, or a group of nodes where they are too many. */
struct tile {
    const char *name, *detail, *link;
    enum mark mark;
    string_list nodes;
};
struct tile_group {
    const char *outer,
        *name; /* a leaf, and a rack in it; groups of one leaf are adjacent */
    VEC(struct tile) tiles;
};

/* A heat map lists only the cells that were measured. */
struct spot {
    uint32_t row, column;
    double value; /* NAN for a test that gave none */
    enum mark mark;
    const char *detail, *link;
};
struct heat_map {
    const char *row_title, *column_title, *unit;
    string_list rows, columns;
    double floor, ceiling;
    VEC(struct spot) spots;
};

enum axis_kind {
    AXIS_LINEAR,
    AXIS_BYTES /* logarithmic */,
    AXIS_TIME /* seconds since 1970 */
};
struct axis {
    const char *title, *unit;
    enum axis_kind kind;
};
struct point {
    double x, y;
    double low, high; /* the range behind y; NAN if it is one figure */
    enum mark mark;
    const char *detail, *link;
    bool marks_low; /* the mark is about `low`, not `y` */
};
enum line_kind { LINE_MEASURED, LINE_BASELINE, LINE_FLOOR, LINE_CEILING };
struct line {
    const char *name;
    enum line_kind kind;      /* a floor may be of single points */
    VEC(struct point) points; /* by x */
};
struct chart {
    struct axis x, y;
    VEC(struct line) lines;
};

/* The states that one thing was seen in. Between its spans, nothing is known. */
struct time_span {
    double from, until; /* in seconds, unless the block's `chart.x` has a unit */
    enum mark mark;
    const char *text;
};
struct lane {
    const char *name, *text;
    VEC(struct time_span) spans;
    VEC(struct line) lines; /* in place of spans; their names make up `text` */
};

enum block_kind {
    BLOCK_TEXT,
    BLOCK_CODE, /* `text`, line by line */
    BLOCK_FIELDS,
    BLOCK_TABLE,
    BLOCK_CARDS,
    BLOCK_MAP,
    BLOCK_HEAT_MAP,
    BLOCK_CHART,
    BLOCK_TIMELINE, /* `lanes`; and `table`, which says the same in words */
};

/* It uses the member for its kind. Adjacent heat maps, or charts, stand side by side.
 */
struct block {
    enum block_kind kind;
    const char *title, *text; /* for the other kinds, `text` is a caption */
    unsigned origins;
    bool is_folded; /* long and secondary: closed at first, where the format can */
    size_t omitted; /* entries that were left out for room */
    VEC(struct field) fields;
    struct table table;
    VEC(struct card) cards;
    VEC(struct tile_group) map;
    struct heat_map heat_map;
    struct chart chart;
    VEC(struct lane) lanes;
};

struct section {
    const char *anchor, *title;
    VEC(struct block *) blocks;
};

/* A few lines of a file of the folder, around the one that is cited. */
struct excerpt {
    const char *anchor, *file;
    unsigned first, cited;
    string_list sought; /* values that a long cited line is not cut without */
    string_list lines;  /* none if the file cannot be read */
};

struct model {
    struct arena arena;
    const struct judgement *judgement;
    const struct verdict *verdict;
    const char
        *folder; /* as commands in the report name it; never a path of this machine */

    /* The first screen, which the first section's maker fills in. */
    const char *headline; /* the verdict and its chief cause, in a sentence */
    const char *scope;    /* what was tested, and what an accept would claim */
    VEC(struct field) facts;

    VEC(struct section) sections;
    VEC(struct excerpt) excerpts;
    struct map excerpts_by_place;
};

/* A stage adds to the report with one of these, in sections/sections.def. A section
 * that stays empty is left out. */
struct section_maker {
    const char *anchor, *title;
    void (*make)(struct model *model, struct section *section);
};

/* Of a judged folder, which must outlive it. The same folder and date give the same
 * model. */
void model_make(struct model *model, const struct judgement *judgement);
void model_release(struct model *model);

/* For makers. */
struct block *model_add_block(struct model *model, struct section *section,
                              enum block_kind kind, const char *title);
/* The anchor of an excerpt. NULL for no file, or once there are too many: sections are
 * made in order, so the first have theirs. */
const char *model_cite(struct model *model, const char *file, unsigned line);
/* The same; if the line is long, the part that holds `value` is kept too. */
const char *model_cite_value(struct model *model, const char *file, unsigned line,
                             const char *value);
/* "FILE:LINE", linked to its excerpt. */
struct cell model_cite_cell(struct model *model, const char *file, unsigned line);
/* The anchor of a gate's entry in the section `gates`. */
const char *model_gate_anchor(struct model *model, const struct gate_result *result);
enum mark model_gate_mark(const struct gate_result *result);

struct report_format {
    const char *name, *suffix;
    void (*write)(struct buffer *out, const struct model *model);
};
extern const struct report_format *const report_formats[]; /* NULL-terminated */

#define REPORT_FILE "report.html"
/* Write it into the judged folder. */
int report_write_page(const struct judgement *judgement, struct error *err);

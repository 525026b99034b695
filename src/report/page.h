/* SPDX-License-Identifier: Apache-2.0 */
/* Lines for a terminal, in which users' text stays text. */
#pragma once

#include <stdio.h>

#include "base/arena.h"

enum tone { TONE_PLAIN, TONE_STRONG, TONE_GOOD, TONE_WARNING, TONE_BAD, TONE_FAINT };

struct page {
    FILE *out;
    bool colour;
    struct arena arena;
};

/* Colour is used on a terminal, unless NO_COLOR is set. */
struct page page_open(FILE *out);
void page_close(struct page *page);

/* Print one line. Control characters in it are written as \xNN. */
void page_line(struct page *page, enum tone tone, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The same, with a label in a column of its own before it. */
void page_item(struct page *page, int indent, int width, const char *label,
               const char *format, ...) PRINTF_LIKE(5, 6);
/* A blank line, then a heading. */
void page_heading(struct page *page, const char *heading);

/* SPDX-License-Identifier: Apache-2.0 */
#include "report/page.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

struct page page_open(FILE *out)
{
    const char *off = getenv("NO_COLOR");
    return (struct page){out,
                         isatty(fileno(out)) && !(off && *off) &&
                             !text_equal(getenv("TERM"), "dumb"),
                         {0}};
}

void page_close(struct page *page)
{
    arena_release(&page->arena);
}

void page_line(struct page *page, enum tone tone, const char *format, ...)
{
    static const char *const codes[] = {"", "1", "1;32", "1;33", "1;31", "2"};
    struct buffer line = {0};
    va_list args;
    va_start(args, format);
    text_add_printable(&line, arena_vprintf(&page->arena, format, args));
    va_end(args);
    while (line.length && line.data[line.length - 1] == ' ')
        buffer_cut(&line, line.length - 1);
    if (page->colour && tone != TONE_PLAIN)
        fprintf(page->out, "\x1b[%sm%s\x1b[0m\n", codes[tone], buffer_text(&line));
    else
        fprintf(page->out, "%s\n", buffer_text(&line));
    buffer_release(&line);
}

void page_item(struct page *page, int indent, int width, const char *label,
               const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(&page->arena, format, args);
    va_end(args);
    page_line(page, TONE_PLAIN, "%*s%-*s %s", indent, "", width, label, text);
}

void page_heading(struct page *page, const char *heading)
{
    fputc('\n', page->out);
    page_line(page, TONE_STRONG, "%s", heading);
}

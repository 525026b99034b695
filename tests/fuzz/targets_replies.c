/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: what servers answer. */
#include "base/xml.h"
#include "fuzz.h"
#include "probes/inference/reply.h"
#include "tools/inference/exposition.h"

/* The body of a streamed answer, in pieces of every size. */
void fuzz_reply(struct buffer *input)
{
    static const char type[] = "content-type: text/event-stream\r\n";
    static struct tenant tenant = {.name = "one", .marker = "marker"};
    static const struct tenants tenants = {.all = {&tenant, 1}};
    int status = input->length % 8 ? 200 : 500;
    struct reply reply = {0};
    reply_begin(&reply, &tenants, 0, true);
    reply_take_header(&reply, &(struct http_piece){type, sizeof type - 1, status});
    for (size_t at = 0, step = 1; at < input->length; at += step++) {
        size_t left = input->length - at;
        reply_take_body(
            &reply,
            &(struct http_piece){input->data + at, step < left ? step : left, status});
    }
    reply_end(&reply, STREAM_WHOLE, "");
    reply_release(&reply);
}

void fuzz_exposition(struct buffer *input)
{
    struct arena arena = {0};
    struct buffer selected = {0};
    struct server_page page = {0};
    struct error err;
    double rounding = 0;
    exposition_select(input->data, &selected);
    if (exposition_read(&arena, input->data, &page, &err) == 0) {
        const char *model = exposition_model(&page, "m");
        exposition_count(&page, FIGURE_TOKENS, model ? model : "m", &rounding);
        exposition_gauge(&page, FIGURE_RUNNING, model ? model : "m");
        exposition_has_restarted(&page, &page);
    }
    buffer_release(&selected);
    arena_release(&arena);
}

void fuzz_xml(struct buffer *input)
{
    struct arena arena = {0};
    struct error err;
    unsigned line;
    xml_parse(&arena, input->data, &line, &err);
    arena_release(&arena);
}

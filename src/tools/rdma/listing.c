/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/rdma/listing.h"

#include <string.h>

#include "base/text.h"
#include "tools/fields.h"
#include "tools/rdma/report.h"

/* Whether the devices are all that the node has. These tools print no last line. */
enum extent { EXTENT_UNKNOWN, EXTENT_ALL, EXTENT_SOME };

struct listing {
    struct run *run;
    rdma_device_list devices;
    struct map names;
    enum extent extent;
    unsigned last_line;
};

struct parser {
    struct reading *reading;
    struct arena *arena;
    const struct listing_format *format;
    const struct stream *stream;
    VEC(struct listing *) listings;
    struct listing *listing;    /* NULL before the first line of one */
    struct rdma_device *device; /* NULL outside a block */
    int64_t ports_due;
    bool is_verbose;
    /* Seen since the last block: a line that is not ours, and a command line. */
    bool has_gap;
    const char *arguments;
};

static struct listing *listing_at(struct parser *parser, unsigned line)
{
    if (!parser->listing) {
        parser->listing = ARENA_NEW(parser->arena, struct listing);
        parser->listing->run = stream_new_run(parser->reading, parser->stream, line);
        VEC_PUSH(parser->arena, &parser->listings, parser->listing);
    }
    return parser->listing;
}

static void mark(struct parser *parser, unsigned line, const char *reason)
{
    reading_mark(parser->reading, listing_at(parser, line)->run, RUN_INCOMPLETE, line,
                 "%s", reason);
}

static struct rdma_port *last_port(const struct parser *parser)
{
    return parser->device->ports.count ? VEC_LAST(&parser->device->ports) : NULL;
}

static struct said *said_at(void *owner, const struct listing_key *key)
{
    return (struct said *)((char *)owner + key->offset);
}

static bool is_whole(const struct parser *parser, struct rdma_port *port)
{
    for (const struct listing_key *key = parser->format->keys; key->name; key++)
        if ((key->place == IN_EVERY_PORT ||
             (key->place == IN_VERBOSE_PORT && parser->is_verbose)) &&
            !said_at(port, key)->text)
            return false;
    return rdma_link_layer(&(struct rdma_device){0}, port);
}

static void close_device(struct parser *parser)
{
    struct rdma_device *device = parser->device;
    if (!device)
        return;
    bool whole =
        device->ports.count && (int64_t)device->ports.count >= parser->ports_due;
    VEC_EACH(port, &device->ports) {
        whole &= is_whole(parser, port);
        if (!port->width.lack && port->rate.text && strstr(port->rate.text, "Gb/sec"))
            port->width = port->rate;
    }
    if (!whole)
        mark(parser, parser->listing->last_line,
             arena_printf(parser->arena, "the block of %.80s is cut short or garbled",
                          device->name));
    device->is_efa = rdma_looks_like_efa(device);
    parser->device = NULL;
}

static bool asks_for_all(const char *arguments)
{
    return arguments && (!*arguments || !strcmp(arguments, "-v"));
}

static enum extent extent_asked(const char *arguments, const char *device)
{
    const char *filter = arguments ? text_after(arguments, "|") : NULL;
    if (!arguments)
        return EXTENT_UNKNOWN;
    if (strstr(arguments, device) || strchr(arguments, '$') ||
        (filter && !text_starts(text_skip_space(filter), "tee")))
        return EXTENT_SOME;
    return asks_for_all(arguments) ? EXTENT_ALL : EXTENT_UNKNOWN;
}

static void open_device(struct parser *parser, const char *name, unsigned line)
{
    close_device(parser);
    struct listing *before = parser->listing;
    enum extent extent = extent_asked(parser->arguments, name);
    if (before && before->devices.count) {
        bool is_again = map_get(&before->names, name);
        /* With other lines in between, the blocks may come from several commands or
         * nodes, and the next listing may have lost its first blocks to this one. */
        if (is_again ? before->extent == EXTENT_SOME : parser->has_gap)
            extent = EXTENT_SOME;
        parser->listing = is_again ? NULL : before;
    }
    struct listing *listing = listing_at(parser, line);
    listing->extent = extent > listing->extent ? extent : listing->extent;
    parser->device = ARENA_NEW(parser->arena, struct rdma_device);
    parser->device->name = name;
    VEC_PUSH(parser->arena, &listing->devices, parser->device);
    map_put(parser->arena, &listing->names, name, parser->device);
    parser->ports_due = 0;
    parser->is_verbose = parser->has_gap = false;
    parser->arguments = NULL;
}

static bool is_next_port(const struct parser *parser, int64_t number)
{
    const struct rdma_port *port = last_port(parser);
    return number > (port ? integer_after(port->number, "") : -1);
}

static void open_port(struct parser *parser, int64_t number, unsigned line)
{
    if (!is_next_port(parser, number))
        mark(parser, line, "a port is listed twice");
    VEC_PUSH(
        parser->arena, &parser->device->ports,
        (struct rdma_port){arena_printf(parser->arena, "%lld", (long long)number)});
}

static void take_key(struct parser *parser, const char *name, const char *value,
                     unsigned line)
{
    const struct listing_format *format = parser->format;
    struct rdma_port *port = last_port(parser);
    struct run *run = parser->listing->run;
    if (text_equal(name, format->port_count_key))
        parser->ports_due = integer_after(value, "");
    if (text_equal(name, format->identity_key))
        run->content = hash_text(run->content, value);
    parser->is_verbose |= text_equal(name, format->verbose_key);
    for (const struct listing_key *key = format->keys; key->name; key++) {
        if (strcmp(key->name, name) != 0)
            continue;
        bool is_misplaced = (key->place == IN_DEVICE) != !port;
        struct said *said =
            is_misplaced ? NULL : said_at(port ? (void *)port : parser->device, key);
        if (said && !said->lack)
            *said = said_in_text(value, line);
        else
            mark(parser, line, "the heading of this line's block is missing");
    }
}

/* Returns whether the line belongs to the open block. */
static bool take_in_block(struct parser *parser, const struct log_line *line)
{
    const struct listing_format *format = parser->format;
    struct rdma_port *port = last_port(parser);
    bool has_ended = port && port->link_layer.lack;
    int64_t number = format->port_in(line->text);
    const char *key, *value;
    if (number >= 0) {
        open_port(parser, number, line->number);
        return true;
    }
    if (has_ended &&
        !(format->take_extra &&
          format->take_extra(parser->arena, port, line->text, line->number)))
        return false;
    if (field_split(parser->arena, line->text, &key, &value))
        take_key(parser, key, value, line->number);
    return true;
}

static void take_heading(struct parser *parser, const char *start,
                         const struct log_line *line)
{
    const char *name = arena_strndup(parser->arena, start, strcspn(start, "' \t"));
    int64_t number = parser->format->port_in(line->text);
    if (!parser->device || strcmp(parser->device->name, name) != 0 ||
        !is_next_port(parser, number))
        open_device(parser, name, line->number);
    if (number >= 0)
        open_port(parser, number, line->number);
}

static void take_line(struct parser *parser, const struct log_line *line)
{
    const struct listing_format *format = parser->format;
    const char *start = format->device_in(line->text),
               *arguments = field_arguments(line->text, format->program);
    if (start) {
        take_heading(parser, start, line);
    } else if (log_prints_any(line->text, format->troubles)) {
        mark(parser, line->number, line->text);
    } else if (arguments || !parser->device || !take_in_block(parser, line)) {
        close_device(parser);
        parser->has_gap = true;
        parser->arguments = arguments ? arguments : parser->arguments;
        if (asks_for_all(arguments))
            parser->listing = NULL;
        if (strstr(line->text, format->own_key))
            mark(parser, line->number, "the heading of this line's block is missing");
        return;
    }
    listing_at(parser, line->number)->last_line = line->number;
}

static int finish(struct reading *reading, const struct listing *listing,
                  struct error *err)
{
    struct rdma_report report = {reading, listing->run};
    if (reading_open(reading, listing->run, err) < 0)
        return -1;
    rdma_report_devices(&report, &listing->devices);
    rdma_report_findings(&report, &listing->devices);
    /* One device alone is more often a question about it than a node with no other. */
    bool has_all = listing->extent == EXTENT_ALL ||
                   (listing->extent == EXTENT_UNKNOWN && listing->devices.count > 1);
    if (has_all && listing->run->status == RUN_OK)
        rdma_report_count(&report, &listing->devices, listing->last_line);
    reading_close(reading, listing->run);
    return 0;
}

int listing_read(struct reading *reading, const struct stream *stream,
                 const struct listing_format *format, struct error *err)
{
    struct parser parser = {reading, &reading->scratch, format, stream};
    VEC_EACH(line, &stream->lines)
        take_line(&parser, line);
    close_device(&parser);
    VEC_EACH(listing, &parser.listings)
        if ((*listing)->devices.count && finish(reading, *listing, err) < 0)
            return -1;
    return 0;
}

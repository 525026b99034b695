/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/collective/log.h"

#include <string.h>

#include "base/text.h"

enum { LONGEST_LINE = 600, MOST_LESSER_KINDS = 200, PART_BYTES = 32 << 10 };

/* Their numbers differ from rank to rank, and tell nothing more. */
static const char *const alike[] = {" WARN ",
                                    "NVLS multicast support",
                                    "Connected NVLS",
                                    "NVLS Created",
                                    "NVLS comm",
                                    "Connected all",
                                    "Connected CollNet",
                                    "Connected Collnet",
                                    "disabling CollNet",
                                    "SHARP",
                                    "GPU Direct RDMA",
                                    NULL};
static const char *const exact[] = {
    "CCL version", "set by environment", " nvls channels", " coll channels",
    "NET/IB : ",   "NET/Socket : ",      "collnet plugin", NULL};
/* These decide the transport, so none may be lost to a limit. */
static const char *const decisive[] = {"Using network", "elected provider",
                                       "elected Provider", NULL};

static bool is_about_own_setting(const struct nccl_log *log, const char *message)
{
    VEC_EACH(name, &log->own_settings) {
        const char *rest = text_after(message, *name);
        if (rest && text_starts(rest, " set "))
            return true;
    }
    return false;
}

static void add_without_numbers(struct buffer *key, const char *text)
{
    for (; *text; text++) {
        if (char_is_digit(*text))
            text += strspn(text, "0123456789abcdefx") - 1;
        else
            buffer_putc(key, *text);
    }
}

/* "NET/IB/3(17)/GDRDMA" names the NIC, and in brackets the rank that relays. */
static void add_path(struct buffer *key, const char *path)
{
    size_t length = strcspn(path, "([");
    buffer_add(key, path, length);
    add_without_numbers(key, path + length);
}

enum worth { WORTH_NOTHING, WORTH_LESS, WORTH_ALL };

/* Like lines get the same key. */
static enum worth classify(const struct nccl_log *log, const char *message,
                           struct buffer *key)
{
    const char *path = strstr(message, " via "), *ranks = strstr(message, " nRanks ");
    if (path && text_has_any(path, (const char *const[]){"NET/", "P2P/", "SHM",
                                                         "shared memory", NULL})) {
        add_path(key, path);
        return WORTH_ALL;
    }
    if (strstr(message, " Bytes -> ") || text_has_any(message, decisive)) {
        const char *time = strstr(message, " time ");
        buffer_add(key, message, time ? (size_t)(time - message) : strlen(message));
        return WORTH_ALL;
    }
    if (ranks && strstr(ranks, " nNodes "))
        add_without_numbers(key, ranks);
    else if (text_has_any(message, exact) && !is_about_own_setting(log, message))
        buffer_puts(key, message);
    else if (text_has_any(message, alike))
        add_without_numbers(key, message);
    return key->length ? WORTH_LESS : WORTH_NOTHING;
}

/* Returns whether a line like it came before. */
static bool fold(struct nccl_log *log, const char *line)
{
    struct buffer key = {0};
    const char *message = strstr(line, " NCCL ");
    enum worth worth = classify(log, message ? message : line, &key);
    struct folded_line *folded = map_get(&log->kinds, buffer_text(&key));
    bool is_known = folded != NULL;
    if (!folded && (worth == WORTH_ALL ||
                    (worth == WORTH_LESS && log->lesser_kinds++ < MOST_LESSER_KINDS))) {
        folded = ARENA_NEW(&log->arena, struct folded_line);
        folded->text = arena_strndup(&log->arena, line, strnlen(line, LONGEST_LINE));
        map_put(&log->arena, &log->kinds, buffer_text(&key), folded);
        VEC_PUSH(&log->arena, &log->folded, folded);
    }
    if (folded)
        folded->count++;
    buffer_release(&key);
    return is_known;
}

/* The beginning and the end. The mark keeps a line from passing for one of ours. */
static void keep(struct nccl_log *log, const char *line)
{
    struct buffer *part = log->head.length < PART_BYTES ? &log->head : &log->tail;
    char cut[LONGEST_LINE];
    snprintf(cut, sizeof cut, "%s", line);
    buffer_puts(part, "# ");
    text_add_printable(part, cut);
    buffer_putc(part, '\n');
    if (log->tail.length < PART_BYTES)
        return;
    struct buffer rest = {0};
    buffer_puts(&rest, strchr(log->tail.data + PART_BYTES / 2, '\n') + 1);
    log->left_out += buffer_lines(&log->tail) - buffer_lines(&rest);
    buffer_release(&log->tail);
    log->tail = rest;
}

void nccl_log_add(struct nccl_log *log, const char *line)
{
    /* The probe's own barrier is no part of any sweep. */
    if (!*line || strstr(line, "AllReduce: 4 Bytes"))
        return;
    if (!fold(log, line) || !strstr(line, " Bytes -> "))
        keep(log, line);
}

json_t *nccl_log_take(struct nccl_log *log, const char *node)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < log->folded.count; i++) {
        struct folded_line *folded = log->folded.items[i];
        if (folded->count)
            json_array_append_new(
                lines, json_pack("{so so sI}", "log", json_text(folded->text), "node",
                                 json_text(node), "count", (json_int_t)folded->count));
        folded->count = 0;
    }
    return lines;
}

void nccl_log_print(struct nccl_log *log, FILE *out)
{
    fputs(buffer_text(&log->head), out);
    if (log->left_out)
        fprintf(out, "# (%zu lines are left out)\n", log->left_out);
    fputs(buffer_text(&log->tail), out);
    fflush(out);
}

void nccl_log_release(struct nccl_log *log)
{
    buffer_release(&log->head);
    buffer_release(&log->tail);
    arena_release(&log->arena);
}

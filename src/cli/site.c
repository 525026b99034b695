/* SPDX-License-Identifier: Apache-2.0 */
#include "cli/site.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

enum {
    PATIENCE_MS = 30000,
    SHORTEST_PATIENCE_MS = 100,
    REDRAW_US = 100000,
    PLAIN_LINE_US = 10000000
};

/* What standard error shows: there is one of it for the process. */
static struct {
    bool line_is_open;
    int64_t shown_us;
} screen;

static void clear_line(void)
{
    if (screen.line_is_open)
        fputs("\r\x1b[K", stderr);
    screen.line_is_open = false;
}

void site_show_message(const char *text)
{
    clear_line();
    cli_say("%s", text);
}

void site_show_progress(const char *stage, size_t done, size_t total, int64_t left_ms)
{
    bool on_terminal = isatty(STDERR_FILENO);
    int64_t now_us = clock_steady_us();
    long long left_s = (left_ms + 999) / 1000;
    if (done == total || !screen.shown_us) {
        clear_line();
        screen.shown_us = done == total ? 0 : now_us;
    }
    if (done == total ||
        now_us - screen.shown_us < (on_terminal ? REDRAW_US : PLAIN_LINE_US))
        return;
    clear_line();
    fprintf(stderr, "shakedown: stage %s: %zu of %zu cases done", stage, done, total);
    if (left_s > 0)
        fprintf(stderr, ", about %lld:%02lld left", left_s / 60, left_s % 60);
    else
        fputs(", taking longer than planned", stderr);
    fputs(on_terminal ? "" : "\n", stderr);
    screen.line_is_open = on_terminal;
    screen.shown_us = now_us;
}

int site_from_args(struct args *args, struct site *site, struct error *err)
{
    const char *name = args_value(args, "launcher");
    *site = (struct site){.options = args->options,
                          .patience_ms = PATIENCE_MS,
                          .dry_run = args_has(args, "dry-run"),
                          .say = site_show_message};
    if (!(site->launcher = launcher_find(name ? name : "local", err)) ||
        launcher_check_options(site, err) < 0 ||
        args_duration(args, "patience", &site->patience_ms, err) < 0 ||
        args_duration(args, "budget", &site->budget_ms, err) < 0)
        return -1;
    return site->patience_ms < SHORTEST_PATIENCE_MS
               ? error_set(err, "--patience is at least %d ms", SHORTEST_PATIENCE_MS)
               : 0;
}

int site_nodes(struct args *args, struct site *site, string_list *nodes,
               struct error *err)
{
    if (args_has(args, "nodes"))
        return args_nodes(args, NULL, nodes, err);
    if (!site->launcher->default_nodes)
        return error_set(err,
                         "the %s launcher needs --nodes, or a contract that names them",
                         site->launcher->name);
    return site->launcher->default_nodes(site, nodes, err);
}

int site_choose_nodes(struct args *args, struct site *site,
                      const struct contract *contract, string_list *nodes,
                      struct error *err)
{
    const struct cluster *cluster = contract ? &contract->cluster : NULL;
    if (args_nodes(args, cluster, nodes, err) < 0)
        return -1;
    if (cluster && !args_has(args, "nodes"))
        *nodes = cluster->nodes;
    if (nodes->count == 0 && site_nodes(args, site, nodes, err) < 0)
        return -1;
    if (nodes->count == 0)
        return error_set(err, "no node is named");
    if (!site->launcher->is_here)
        return 0;
    const char *own = launcher_own_host(&args->arena), *name = nodes->items[0];
    const struct host *host = cluster ? cluster_find(cluster, own) : NULL;
    if (nodes->count > 1 ||
        !(text_equal(name, host ? host->name : own) || text_equal(name, "localhost")))
        return error_set(err,
                         "the local launcher reaches only this machine, %s; give "
                         "--launcher to reach other nodes",
                         own);
    return 0;
}

void site_set_tag(struct site *site, const char *identity)
{
    const char *text =
        arena_printf(&site->arena, "%s %u %s", launcher_own_host(&site->arena),
                     (unsigned)getuid(), identity);
    site->tag = arena_printf(&site->arena, "shakedown-%.12s",
                             digest_of(text, strlen(text)).hex);
}

const char *site_new_folder(struct arena *arena, const char *prefix)
{
    struct time_text now = clock_format_compact(clock_now_us());
    const char *folder = arena_printf(arena, "%s-%s", prefix, now.text);
    for (int n = 2; path_exists(folder); n++)
        folder = arena_printf(arena, "%s-%s-%d", prefix, now.text, n);
    return folder;
}

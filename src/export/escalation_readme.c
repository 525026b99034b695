/* SPDX-License-Identifier: Apache-2.0 */
/* The first page of an escalation pack. */

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "export/escalation.h"

enum { MOST_COMPLAINTS = 10, MOST_MEMBERS = 8 };

struct page {
    const struct escalation *escalation;
    const struct contract *contract;
    struct arena arena;
    struct buffer *out;
};

/* Anyone's text stands only in indented blocks, where Markdown has no markup. */
static void add_field(struct page *page, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    buffer_printf(page->out, "    %-10s ", name);
    text_add_printable(page->out, value);
    buffer_putc(page->out, '\n');
}

static const char *quoted_words(struct page *page, string_list words)
{
    VEC_EACH(word, &words)
        *word = text_shell_quote(&page->arena, *word);
    return text_join(&page->arena, &words, " ");
}

static const char *place_of(struct page *page, const struct attempt *attempt,
                            const char *node)
{
    for (size_t i = 0; i < attempt->outputs.count; i++) {
        const struct output *output = &attempt->outputs.items[i];
        if (output->file && (!output->node || text_equal(output->node, node)))
            return arena_printf(&page->arena, "%s:%u", output->file, output->line + 1);
    }
    return NULL;
}

static void add_counters(struct page *page, const char *name,
                         const struct attempt *attempt, const char *host)
{
    const char *place = attempt ? place_of(page, attempt, host) : NULL;
    add_field(page, name,
              place ? arena_printf(&page->arena, "port counters of %s: %s",
                                   attempt->started, place)
                    : "no port counters were taken");
}

static void add_endpoint(struct page *page, const struct complaint *complaint,
                         const char *name)
{
    const struct cluster *cluster = &page->contract->cluster;
    const struct labels *labels = complaint->failure->labels;
    const struct host *host = cluster_find(cluster, name);
    bool is_peer = text_equal(labels_get(labels, "peer"), name) &&
                   !text_equal(labels_get(labels, "node"), name);
    const char *rail = is_peer && labels_get(labels, "peer_rail")
                           ? labels_get(labels, "peer_rail")
                           : labels_get(labels, "rail"),
               *device = is_peer ? NULL : labels_get(labels, "device"),
               *leaf = topology_leaf(&cluster->topology, name, rail);
    const string_list *devices = cluster_devices(cluster, name);
    for (size_t i = 0; !device && i < cluster->rails.count && i < devices->count; i++)
        device = text_equal(cluster->rails.items[i], rail) ? devices->items[i] : NULL;
    for (size_t i = 0; !rail && i < cluster->rails.count && i < devices->count; i++)
        rail = text_equal(devices->items[i], device) ? cluster->rails.items[i] : NULL;
    /* Else the command says which device it was given. */
    size_t index;
    const json_t *command;
    json_array_foreach(complaint->attempt ? complaint->attempt->commands : NULL, index,
                       command) {
        string_list words = !device && text_equal(json_get_text(command, "node"), name)
                                ? json_copy_list(&page->arena, command, "argv")
                                : (string_list){0};
        VEC_EACH(word, &words)
            if (text_starts(*word, "--device=") || text_starts(*word, "--ib-dev="))
                device = text_after(*word, "=");
    }
    const char *parts[][2] = {{"gpu", labels_get(labels, is_peer ? "peer_gpu" : "gpu")},
                              {"device", device},
                              {"rail", rail},
                              {"leaf", leaf || !host ? leaf : host->leaf},
                              {"rack", host ? host->rack : NULL}};
    const char *text = name;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i][1])
            text =
                arena_printf(&page->arena, "%s, %s %s", text, parts[i][0], parts[i][1]);
    struct bracket counters =
        escalation_counters(page->escalation, name, complaint->attempt);
    add_field(page, "endpoint", text);
    add_field(page, "  output",
              complaint->attempt ? place_of(page, complaint->attempt, name) : NULL);
    add_counters(page, "  before", counters.before, name);
    add_counters(page, "  after", counters.after, name);
}

static void add_attempt(struct page *page, const struct attempt *attempt)
{
    size_t index;
    const json_t *command;
    bool is_imported = attempt->stage_run->origin == ORIGIN_IMPORTED;
    add_field(page, is_imported ? "file" : "case", attempt->name);
    add_field(page, is_imported ? "imported" : "started", attempt->started);
    add_field(page, "ended", is_imported ? NULL : attempt->ended);
    json_array_foreach(attempt->commands, index, command) {
        if (index == MOST_MEMBERS)
            break;
        const char *node = json_get_text(command, "node");
        add_field(page, "command",
                  arena_printf(&page->arena, "on %s: %s", node ? node : "its node",
                               quoted_words(page, json_copy_list(&page->arena, command,
                                                                 "argv"))));
        add_field(
            page, "  with",
            quoted_words(page, json_copy_list(&page->arena, command, "environment")));
    }
    add_field(
        page, "manifest",
        arena_printf(&page->arena, "%s/%s", attempt->stage_run->path, MANIFEST_FILE));
}

static void add_complaint(struct page *page, const struct complaint *complaint,
                          size_t number)
{
    const struct observation *failure = complaint->failure;
    buffer_printf(page->out, "\n## Failure %zu\n\n", number);
    add_field(page, "gate", complaint->result->gate->id);
    add_field(page, "metric", failure->metric);
    add_field(page, "where",
              failure->where ? labels_describe(&page->arena, failure->where) : NULL);
    add_field(page, "measured",
              failure->value.text
                  ? arena_printf(&page->arena, "%s (%s)", failure->value.text,
                                 origin_names[failure->origin])
                  : NULL);
    add_field(page, "limit", failure->limit.text);
    add_field(page, "cause", failure->cause);
    add_field(page, "raw",
              failure->file
                  ? arena_printf(&page->arena, "%s:%u", failure->file, failure->line)
                  : NULL);
    add_field(page, "settings",
              failure->labels ? labels_get(failure->labels, "nccl_settings") : NULL);
    if (complaint->attempt)
        add_attempt(page, complaint->attempt);
    for (size_t i = 0; i < complaint->hosts.count && i < MOST_MEMBERS; i++)
        add_endpoint(page, complaint, complaint->hosts.items[i]);
    if (complaint->hosts.count > MOST_MEMBERS)
        add_field(page, "members",
                  arena_printf(&page->arena,
                               "%s; the manifest has the command and output of each",
                               hostlist_compress(&page->arena, &complaint->hosts)));
}

void escalation_describe(const struct escalation *escalation,
                         const struct provenance *original, bool is_public,
                         struct buffer *out)
{
    struct page page = {escalation, escalation->judgement->contract, .out = out};
    const struct note *note = escalation->note;
    buffer_printf(
        out,
        "# Escalation pack%s\n\n"
        "This is an extract of an acceptance test's evidence, for one finding. It is "
        "no verdict on\n"
        "the cluster: gates show as not tested because their results were left out.%s\n"
        "`shakedown verify` checks it, and `shakedown judge` reads the failure from "
        "its raw logs.\n\n",
        escalation->judgement->verdict->simulated ? " (SIMULATED)" : "",
        is_public ? "\nHosts, addresses and serial numbers are aliases." : "");
    add_field(&page, "finding", escalation->name);
    if (note) {
        add_field(&page, "severity", severity_names[note->severity]);
        add_field(&page, "recorded", note->time);
        add_field(&page, "text", note->text);
        add_field(&page, "nodes",
                  note->nodes.count ? hostlist_compress(&page.arena, &note->nodes)
                                    : NULL);
    }
    VEC_EACH(node, &escalation->nodes) {
        const struct note *left_out =
            campaign_left_out(&escalation->judgement->campaign, *node);
        add_field(&page, "left out",
                  left_out ? arena_printf(&page.arena, "%s at %s: %s", *node,
                                          left_out->time, left_out->text)
                           : NULL);
    }
    add_field(&page, "contract", page.contract->name);
    add_field(&page, "site env",
              quoted_words(&page, contract_environment(&page.arena, page.contract)));
    add_field(&page, "original",
              arena_printf(&page.arena, "%s (%s)", original->digest.hex, original->of));
    for (size_t i = 0; i < escalation->complaints.count && i < MOST_COMPLAINTS; i++)
        add_complaint(&page, &escalation->complaints.items[i], i + 1);
    if (escalation->complaints.count > MOST_COMPLAINTS)
        buffer_printf(out, "\n`shakedown judge --all` lists the other %zu.\n",
                      escalation->complaints.count - MOST_COMPLAINTS);
    arena_release(&page.arena);
}

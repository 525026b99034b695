/* SPDX-License-Identifier: Apache-2.0 */
/* What Slurm's clients say of jobs and nodes. */

#include <string.h>

#include "base/slurm.h"
#include "base/text.h"
#include "launch/slurm/slurm.h"

enum { CLIENT_MS = 60000 };

void slurm_add_words(struct site *site, string_list *list, string_list more)
{
    list_append(&site->arena, list, &more);
}

int slurm_ask(struct site *site, string_list argv, string_list *lines,
              struct error *err)
{
    string_list whole = TASK_WORDS(&site->arena, "sh", "-c", SLURM_UNFILTERED);
    slurm_add_words(site, &whole, argv);
    const char *output = site_ask(site, &whole, NULL, CLIENT_MS, err);
    *lines = (string_list){0};
    if (!output) {
        struct error cause = *err;
        return error_set(err, "%s%.900s", argv.items[0], cause.text + strlen("sh"));
    }
    string_list all = text_split(&site->arena, output, '\n');
    VEC_EACH(line, &all)
        if (**line)
            VEC_PUSH(&site->arena, lines, *line);
    return 0;
}

const char *slurm_job_field(struct site *site, const char *id, const char *format,
                            struct error *err)
{
    struct arena *arena = &site->arena;
    string_list lines;
    if (slurm_ask(site,
                  TASK_WORDS(arena, "squeue", "--noheader",
                             arena_printf(arena, "--jobs=%s", id), format),
                  &lines, err) == 0 &&
        lines.count == 0)
        error_format(err, "it has ended");
    return lines.count ? lines.items[0] : NULL;
}

/* From a list such as gpu:h100:8(S:0,1),nic:4. */
static int64_t count_gpus(struct arena *arena, const char *resources)
{
    string_list entries = text_split(arena, resources, ',');
    int64_t total = 0, count;
    VEC_EACH(entry, &entries) {
        const char *bare = arena_strndup(arena, *entry, strcspn(*entry, "("));
        if (text_starts(bare, "gpu:") &&
            integer_parse(strrchr(bare, ':') + 1, &count) && count > 0 &&
            count < INT32_MAX)
            total += count;
    }
    return total;
}

/* From lines such as "Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:h100:8(IDX:0-7)". */
void slurm_job_gpus(struct site *site, const char *id, int64_t *fewest, int64_t *most)
{
    struct arena *arena = &site->arena;
    struct error ignored;
    string_list lines;
    *fewest = *most = 0;
    slurm_ask(site, TASK_WORDS(arena, "scontrol", "--details", "show", "job", id),
              &lines, &ignored);
    bool is_first = true;
    VEC_EACH(line, &lines) {
        const char *resources = text_after(*line, " GRES=");
        if (!resources || !text_starts(text_skip_space(*line), "Nodes="))
            continue;
        int64_t count = count_gpus(arena, resources);
        *fewest = is_first || count < *fewest ? count : *fewest;
        *most = count > *most ? count : *most;
        is_first = false;
    }
}

int slurm_read_nodes(struct site *site, struct map *known, struct error *err)
{
    struct arena *arena = &site->arena;
    const char *partition = pairs_get(&site->options, "partition");
    string_list lines, partitions = text_split(arena, partition ? partition : "", ',');
    if (slurm_ask(site,
                  TASK_WORDS(arena, "sinfo", "--all", "--Node", "--noheader",
                             "--format=%N|%R|%T|%G|%E"),
                  &lines, err) < 0)
        return -1;
    VEC_EACH(line, &lines) {
        string_list fields = text_split(arena, *line, '|');
        if (fields.count < 5)
            continue;
        struct node *node = map_get(known, fields.items[0]);
        if (!node) {
            string_list reason = {fields.items + 4, fields.count - 4, 0};
            node = ARENA_NEW(arena, struct node);
            *node = (struct node){.state = fields.items[2],
                                  .reason = text_join(arena, &reason, "|"),
                                  .gpus = count_gpus(arena, fields.items[3])};
            map_put(arena, known, fields.items[0], node);
        }
        node->is_in_partition |= !partition || list_has(&partitions, fields.items[1]);
    }
    return 0;
}

const char *slurm_out_of_service(struct site *site, const struct node *node,
                                 bool is_allocated)
{
    static const char *const dead[] = {"down", "future", "inval", "unknown", "*", NULL},
                             *const closed[] = {"drain", "fail", NULL};
    if (!node)
        return "Slurm has no node of that name in any partition";
    if (!text_has_any(node->state, dead) &&
        (is_allocated || !text_has_any(node->state, closed)))
        return NULL;
    bool has_reason = *node->reason && !text_equal(node->reason, "none");
    return arena_printf(&site->arena, "Slurm has it as %.*s%s%s%s",
                        (int)strcspn(node->state, "*"), node->state,
                        strchr(node->state, '*') ? " and not responding" : "",
                        has_reason ? ": " : "", has_reason ? node->reason : "");
}

int slurm_remaining(struct site *site, const string_list *nodes, string_list *left,
                    struct error *err)
{
    *left = (string_list){0};
    VEC_EACH(node, nodes)
        if (!pairs_get(&site->unreachable, *node))
            VEC_PUSH(&site->arena, left, *node);
    return left->count ? 0
                       : error_set(err, "no node can be had; %s: %s", nodes->items[0],
                                   pairs_get(&site->unreachable, nodes->items[0]));
}

void slurm_leave_out(struct site *site, const char *node, const char *problem)
{
    if (!problem || pairs_get(&site->unreachable, node))
        return;
    VEC_PUSH(&site->arena, &site->unreachable,
             (struct pair){arena_strdup(&site->arena, node), problem});
    if (site->dry_run)
        site_say(site, "%s would be left out: %s", node, problem);
}

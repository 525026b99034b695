/* SPDX-License-Identifier: Apache-2.0 */
#include "export/sections.h"

#include <string.h>

#include "base/text.h"
#include "contract/drills.h"
#include "contract/inference.h"
#include "contract/scheduler.h"
#include "contract/soak.h"
#include "contract/storage.h"
#include "export/scan.h"
#include "tools/observed.h"

/* Kubernetes' own resources and labels are spelt like hosts. */
static bool is_public(const char *name)
{
    return text_equal(name, "nvidia.com") || text_equal(name, "amd.com") ||
           text_ends(name, "k8s.io") || text_ends(name, "kubernetes.io");
}

/* A dotted name is replaced whole, since its first part may be a word of our output. */
static void learn(struct scrubber *scrubber, const char *at)
{
    struct arena arena = {0};
    const char *name = arena_strndup(&arena, at, scan_name_length(at));
    size_t first = strcspn(name, ".");
    bool is_dotted = name[first] && name[strspn(name, "0123456789.")];
    if (!is_public(name))
        scrub_add(scrubber,
                  is_dotted && !aliases_find(&scrubber->table, name, first)
                      ? ALIAS_DOMAIN
                      : ALIAS_HOST,
                  name);
    arena_release(&arena);
}

static const char *next_word(const char *at)
{
    at += strcspn(at, " \t\n");
    return at + strspn(at, " \t\"'");
}

/* The first operand of a command, of whose options those in `valued` take a word. */
static const char *operand_of(const char *command, const char *valued)
{
    const char *at = next_word(command);
    while (*at == '-') {
        size_t length = strcspn(at, " \t\n");
        at = next_word(length == 2 && strchr(valued, at[1]) ? next_word(at) : at);
    }
    return at;
}

static void learn_target(struct scrubber *scrubber, const char *at)
{
    size_t length = scan_name_length(at);
    if (at[length] == '@')
        at += length + 1;
    /* What goes on is a host list, a variable or a path. */
    if (char_is_alpha(*at) && strchr(" \t\n\"':;,/?)|&", at[scan_name_length(at)]))
        learn(scrubber, at);
}

static void learn_word(struct scrubber *scrubber, const char *text, const char *at,
                       size_t length)
{
    static const struct {
        const char *name, *valued;
    } commands[] = {
        {"ssh ", "BbcDEeFIiJLlmOopQRSWw"}, {"ping ", "cIisWw"}, {"nc ", "ipsw"}};
    const char *dot = memchr(at, '.', length);
    if (dot && names_look_like_domain(dot + 1, (size_t)(at + length - dot - 1)))
        learn(scrubber, at);
    else if ((at - text >= 3 && text_starts(at - 3, "://")) ||
             (text_starts(at + length, ":/") && at[length + 2] != '/'))
        learn_target(scrubber, at);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_starts(at, commands[i].name))
            learn_target(scrubber, operand_of(at, commands[i].valued));
    /* A BMC for ipmitool, and a jump host. */
    if (at > text && at[-1] == '-' &&
        (text_starts(at, "H ") || text_starts(at, "J ")) &&
        strstr(text, *at == 'H' ? "ipmi" : "ssh"))
        learn_target(scrubber, next_word(at));
}

static void learn_text(struct scrubber *scrubber, const char *text)
{
    for (const char *at = text; at && *at;) {
        size_t length = scan_name_length(at);
        if (length)
            learn_word(scrubber, text, at, length);
        at += length ? length : 1;
    }
}

static void learn_json(struct scrubber *scrubber,
                       json_t *json) // NOLINT(misc-no-recursion)
{
    const char *key;
    size_t index;
    json_t *inner;
    learn_text(scrubber, json_string_value(json));
    json_array_foreach(json, index, inner)
        learn_json(scrubber, inner);
    json_object_foreach(json, key, inner)
        learn_json(scrubber, inner);
}

static void learn_json_text(struct scrubber *scrubber, const char *text, size_t length)
{
    json_t *json = json_loadb(text, length, 0, NULL);
    learn_json(scrubber, json);
    json_decref(json);
}

/* Most lines are of requests that went well, and hold no text but ours. */
void sections_learn_output(struct scrubber *scrubber, const char *text)
{
    static const char *const keys[] = {"\"plan\"", "\"text\"", "\"reply\"",
                                       "\"source\""};
    for (const char *at = strstr(text, OBSERVED_MARK("inference")), *end;
         at && (at = strchr(at, '{')); at = end) {
        bool has_text = false;
        end = strchrnul(at, '\n');
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            has_text |=
                memmem(at, (size_t)(end - at), keys[i], strlen(keys[i])) != NULL;
        if (has_text)
            learn_json_text(scrubber, at, (size_t)(end - at));
    }
}

void sections_rename_traffic(struct scrubber *scrubber, const struct contract *contract)
{
    struct arena *arena = &scrubber->table.arena;
    struct inference_method scrubbed = {0};
    struct error ignored;
    if (!contract->inference)
        return;
    const struct doc *node = doc_parse(
        arena, "inference",
        scrub_copy(scrubber, arena, contract->inference->text, TEXT_PROSE), &ignored);
    if (node && inference_read(arena, &scrubbed, node, &ignored) == 0)
        VEC_PUSH(arena, &scrubber->digests,
                 (struct renamed_digest){inference_traffic(arena, contract->inference),
                                         inference_traffic(arena, &scrubbed)});
}

void sections_learn(struct scrubber *scrubber, const struct contract *contract)
{
    if (contract->inference)
        learn_json_text(scrubber, contract->inference->text,
                        strlen(contract->inference->text));
    for (size_t i = 0; contract->soak && i < contract->soak->planned.count; i++)
        learn_text(scrubber, contract->soak->planned.items[i].what);
    if (contract->storage)
        learn_text(scrubber, contract->storage->text);
    for (int kind = 0; contract->scheduler && kind < SCHEDULER_COUNT; kind++)
        learn_text(scrubber, contract->scheduler->sites[kind].settings);
    for (size_t i = 0; contract->scheduler && i < contract->scheduler->checks.count;
         i++)
        learn_text(scrubber, contract->scheduler->checks.items[i].script);
    for (size_t i = 0; contract->drills && i < contract->drills->drills.count; i++) {
        json_t *fields =
            drill_json(&contract->drills->drills.items[i], &contract->cluster);
        learn_json(scrubber, fields);
        json_decref(fields);
    }
}

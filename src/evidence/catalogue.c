/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/catalogue.h"

#include <math.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/collective.h"

enum { RECENT_NAMES = 4096 };

const char *const class_names[] = {"performance", "coverage", "recovery", "correctness",
                                   "isolation",   "safety",   NULL};
const char *const direction_names[] = {"neither", "higher", "lower", NULL};
const char *const role_names[] = {"condition", "place", "detail", NULL};

bool class_is_waivable(enum gate_class class)
{
    return class < CLASS_CORRECTNESS;
}

const struct metric_info *metric_find(const char *name)
{
    /* Every record is looked up, so the last answer for each hash is kept. */
    static const struct metric_info *recent[RECENT_NAMES];
    const struct metric_info **slot = &recent[hash_text(0, name) % RECENT_NAMES];
    if (*slot && strcmp((*slot)->name, name) == 0)
        return *slot;
    for (const struct metric_info *info = metric_table; info->name; info++)
        if (strcmp(info->name, name) == 0)
            return *slot = info;
    return NULL;
}

bool metric_matches(const char *pattern, const char *name)
{
    size_t stem = strcspn(pattern, "*");
    return strncmp(pattern, name, stem) == 0 && (pattern[stem] || !name[stem]);
}

bool metric_patterns_overlap(const char *a, const char *b)
{
    return metric_matches(a, b) || metric_matches(b, a);
}

stage_set metric_stages(const char *pattern)
{
    static const char *const node_families[] = {
        "node.",      "cpu.",  "memory.",       "kernel.", "os.",   "gpu.",
        "driver.",    "cuda.", "nccl.",         "nic.",    "port.", "pcie.",
        "container.", "tcp.",  "configuration", "host.",   "xid.",  "imex.",
        "burn.",      "vram.", "copy.",         "diag."};
    if (text_starts(pattern, "cable.") || text_starts(pattern, "engine.") ||
        text_starts(pattern, "switch."))
        return STAGE_BIT(STAGE_RDMA);
    /* Sites have names of their own in these families. */
    bool is_trains =
        text_starts(pattern, "checkpoint.") || text_starts(pattern, "goodput.");
    if (is_trains || text_starts(pattern, "telemetry.") ||
        text_starts(pattern, "aftermath."))
        for (const struct metric_info *info = metric_table; info->name; info++)
            if (metric_matches(pattern, info->name))
                return STAGE_BIT(is_trains ? STAGE_TRAIN : STAGE_SOAK);
    if (text_starts(pattern, "retrieval."))
        return STAGE_BIT(STAGE_STORAGE);
    if (text_starts(pattern, "mpi."))
        return STAGE_BIT(STAGE_PAIRS);
    if (text_starts(pattern, "collective."))
        return STAGES_COLLECTIVE;
    for (size_t i = 0; i < COUNT_OF(node_families); i++)
        if (text_starts(pattern, node_families[i]))
            return STAGE_BIT(STAGE_NODE);
    for (int i = 0; i < STAGE_COUNT; i++)
        if (text_starts(pattern, stage_names[i]) &&
            pattern[strlen(stage_names[i])] == '.')
            return STAGE_BIT(i);
    return 0;
}

const struct label_info *label_find(const char *name)
{
    static const struct label_info *recent[RECENT_NAMES];
    const struct label_info **slot = &recent[hash_text(0, name) % RECENT_NAMES];
    if (*slot && strcmp((*slot)->name, name) == 0)
        return *slot;
    for (const struct label_info *info = label_table; info->name; info++)
        if (strcmp(info->name, name) == 0)
            return *slot = info;
    return NULL;
}

static const char *normalize_word(struct arena *arena, const char *name,
                                  const char *value)
{
    char *word = text_lower(arena_strdup(arena, value));
    const struct collective *collective =
        strcmp(name, "op") ? NULL : collective_find(word);
    return collective ? collective->name : word;
}

/* A value that is no number stays as it is: a rail may be called "a". */
static const char *normalize_number(struct arena *arena, const char *value)
{
    char *plain = arena_strdup(arena, value), *comma = strchr(plain, ',');
    double number;
    if (comma && strlen(comma + 1) != 3)
        *comma = '.';
    return number_parse(plain, &number)
               ? arena_strdup(arena, number_format(number, 15).text)
               : value;
}

static const char *normalize_size(struct arena *arena, const char *value,
                                  struct error *err)
{
    double bytes;
    if (quantity_parse_as(arena, value, "B", &bytes, err) < 0)
        return NULL;
    if (number_parse(value, &bytes) && bytes != floor(bytes)) {
        error_format(err, "'%s' is not a whole number of bytes", value);
        return NULL;
    }
    return arena_strdup(arena, number_format(round(bytes), 15).text);
}

static const char *normalize_flag(struct arena *arena, const char *value,
                                  struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "0",
                                        "1",     "off",  "on", NULL};
    int index = text_index(text_lower(arena_strdup(arena, value)), words);
    if (index < 0)
        error_format(err, "'%s' is neither true nor false", value);
    return index < 0 ? NULL : words[index % 2];
}

static const char *normalize_hosts(struct arena *arena, const char *value,
                                   struct error *err)
{
    string_list hosts = {0};
    if (hostlist_expand(arena, value, &hosts, err) < 0)
        return NULL;
    list_sort_unique(&hosts);
    return text_join(arena, &hosts, ",");
}

const char *label_normalize(struct arena *arena, const char *name, const char *value,
                            struct error *err)
{
    const struct label_info *info = label_find(name);
    switch (info ? info->kind : KIND_TEXT) {
    case KIND_WORD:
        return normalize_word(arena, name, value);
    case KIND_NUMBER:
        return normalize_number(arena, value);
    case KIND_SIZE:
        return normalize_size(arena, value, err);
    case KIND_FLAG:
        return normalize_flag(arena, value, err);
    case KIND_HOSTS:
        return normalize_hosts(arena, value, err);
    default:
        return value;
    }
}

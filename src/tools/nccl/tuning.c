/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/nccl/tuning.h"

#include <string.h>

#include "base/text.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* These differ from one process or job to the next, or change only what is logged. */
static bool is_incidental(const char *name)
{
    static const char *const names[] = {"NCCL_HOSTID", "NCCL_COMM_ID", "NCCL_VERSION",
                                        "NCCL_SET_THREAD_NAME", NULL};
    return text_index(name, names) >= 0 || text_starts(name, "NCCL_DEBUG") ||
           text_starts(name, "NCCL_TESTS_") || text_starts(name, "RCCL_LOG_") ||
           text_ends(name, "_DUMP_FILE") || text_ends(name, "_DUMP_FILE_RANK");
}

void nccl_tuning_set(struct arena *arena, struct nccl_tuning *tuning, const char *name,
                     const char *value)
{
    if (!*value || is_incidental(name))
        return;
    char *setting = arena_printf(arena, "%s=%s", name, value), *end = setting;
    for (const char *c = setting; *c; c++) /* blanks separate the settings */
        if (!char_is_space(*c))
            *end++ = *c;
    *end = '\0';
    if (!map_mark(arena, &tuning->seen, setting, strlen(setting)))
        return;
    VEC_PUSH(arena, &tuning->settings, setting);
    tuning->nvls.refused |= text_equal(setting, "NCCL_NVLS_ENABLE=0");
    tuning->sharp.refused |= text_equal(setting, "NCCL_COLLNET_ENABLE=0");
    if (text_equal(name, "NCCL_ALGO"))
        VEC_PUSH(arena, &tuning->algorithms,
                 text_lower(arena_strdup(arena, strchr(setting, '=') + 1)));
}

/* "NAME set by environment to VALUE" or "NAME set to VALUE", given where " set " is. */
static void read_setting(struct arena *arena, struct nccl_tuning *tuning,
                         const char *line, const char *verb, const char *rest)
{
    const char *start = verb;
    while (start > line && strchr(NAME_LETTERS, start[-1]))
        start--;
    if (!text_starts(start, "NCCL_") && !text_starts(start, "RCCL_"))
        return;
    char *name = arena_strndup(arena, start, (size_t)(verb - start));
    char *value = text_equal(name, "NCCL_ALGO") ? arena_strdup(arena, rest)
                                                : text_word(arena, rest);
    size_t digits = strspn(value, "-0123456789");
    if (digits && text_equal(value + digits, ".")) /* it ends a number's sentence */
        value[digits] = '\0';
    nccl_tuning_set(arena, tuning, name, value);
}

/* "AllReduce: 8 Bytes -> Algo NVLS proto ...". Older releases name no collective, and
 * number the algorithms. */
static void read_choice(struct arena *arena, struct nccl_tuning *tuning,
                        const char *line, const char *choice)
{
    const char *message = text_after(line, "NCCL INFO ");
    const struct collective *op =
        collective_find(text_word(arena, message ? message : line));
    unsigned ops = op ? 1U << (op - collective_table) : ~0U;
    if (text_starts(choice, "NVLS") || text_starts(choice, "4 ") ||
        text_starts(choice, "5 "))
        tuning->nvls.used_by |= ops;
    if (text_starts(choice, "COLLNET") || text_starts(choice, "2 ") ||
        text_starts(choice, "3 "))
        tuning->sharp.used_by |= ops;
}

void nccl_tuning_read(struct arena *arena, struct nccl_tuning *tuning, const char *line)
{
    const char *at;
    if ((at = strstr(line, " set by environment to ")) ||
        (at = strstr(line, " set to "))) {
        read_setting(arena, tuning, line, at, text_after(at, " to "));
    } else if ((at = text_after(line, " Bytes -> Algo "))) {
        read_choice(arena, tuning, line, at);
    } else if ((at = text_after(line, "NVLS multicast support is "))) {
        tuning->nvls.supported |= text_starts(at, "available");
        tuning->nvls.refused |= text_starts(at, "not available");
    } else if (strstr(line, " nvls channels")) {
        /* The count of collnet channels beside it repeats that of coll channels. */
        bool none = strstr(line, " 0 nvls channels");
        tuning->nvls.left_out |= none;
        tuning->nvls.set_up |= !none;
    } else if (strstr(line, "NVLS comm 0x") || strstr(line, "Connected NVLS tree")) {
        tuning->nvls.set_up = true;
    } else if (strcasestr(line, "Connected CollNet")) {
        tuning->sharp.set_up = true;
    } else if (strstr(line, "disabling CollNet")) {
        tuning->sharp.left_out = true;
    } else if (strstr(line, "Cannot initialize CollNet")) {
        tuning->sharp.refused = true; /* its channels may have been logged before */
    }
}

/* Channels may be set up and never chosen, so only a choice shows use. */
static const char *offload_state(const struct nccl_offload *offload, unsigned ops)
{
    if (offload->used_by & ops)
        return "used";
    if (offload->refused || (offload->left_out && !offload->set_up))
        return "off";
    return offload->set_up || offload->supported || offload->used_by ? "available"
                                                                     : NULL;
}

static const char *sorted(struct arena *arena, const string_list *list,
                          const char *separator)
{
    string_list copy = {0};
    list_append(arena, &copy, list);
    list_sort_unique(&copy);
    return text_join(arena, &copy, separator);
}

void nccl_offload_facts(struct reading *reading, struct run *run,
                        const struct nccl_tuning *tuning)
{
    const char *name = labels_get(run->facts, "op");
    const struct collective *op = name ? collective_find(name) : NULL;
    unsigned ops = op ? 1U << (op - collective_table) : ~0U;
    reading_fact(reading, run, "nvls", offload_state(&tuning->nvls, ops));
    reading_fact(reading, run, "sharp", offload_state(&tuning->sharp, ops));
}

void nccl_tuning_facts(struct reading *reading, struct run *run,
                       const struct nccl_tuning *tuning)
{
    struct arena *scratch = &reading->scratch;
    nccl_offload_facts(reading, run, tuning);
    reading_fact(reading, run, "nccl_settings",
                 sorted(scratch, &tuning->settings, " "));
    reading_fact(reading, run, "algorithm", sorted(scratch, &tuning->algorithms, ","));
}

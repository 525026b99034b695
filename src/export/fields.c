/* SPDX-License-Identifier: Apache-2.0 */
#include "export/fields.h"

#include <string.h>

#include "base/text.h"
#include "evidence/task.h"

static bool is_ours(const char *key)
{
    static const char *const keys[] = {
        "type",      "time",     "run",      "stage",    "origin",  "kind", "tool",
        "ending",    "severity", "result",   "started",  "ended",   "file", "launcher",
        "transport", "previous", "manifest", "revision", "version", NULL};
    return text_index(key, keys) >= 0 || text_ends(key, "sha256");
}

static enum text_kind kind_of(const char *key)
{
    static const char *const names[] = {"node",        "nodes",   "host",
                                        "slurm_nodes", "masked",  "unrecognised",
                                        "attachment",  "command", "path",
                                        NULL},
                             *const cases[] = {"case", "cases",    "argv",
                                               "by",   "assignee", NULL};
    return text_index(key, names) >= 0 || text_ends(key, "serial") ? TEXT_NAMES
           : text_index(key, cases) >= 0                           ? TEXT_CASE
                                                                   : TEXT_PROSE;
}

static bool is_by_host(const char *key)
{
    return text_index(key, (const char *const[]){"agents", "hosts", "gpus", NULL}) >= 0;
}

/* Who ran it, and where. */
static void learn_environment(struct scrubber *scrubber, const json_t *environment)
{
    static const char *const users[] = {"USER", "LOGNAME", "SUDO_USER",
                                        "SLURM_JOB_USER", "PBS_O_LOGNAME"},
                             *const hosts[] = {"HOSTNAME", "SLURM_SUBMIT_HOST",
                                               "PBS_O_HOST"};
    const char *home = json_get_text(environment, "HOME");
    for (size_t i = 0; i < COUNT_OF(users); i++)
        scrub_add(scrubber, ALIAS_USER, json_get_text(environment, users[i]));
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        scrub_add(scrubber, ALIAS_HOST, json_get_text(environment, hosts[i]));
    if (home && strrchr(home, '/') > home)
        scrub_add(scrubber, ALIAS_USER, strrchr(home, '/') + 1);
}

static void learn(struct scrubber *scrubber, const char *key, const json_t *json)
{
    const char *name;
    size_t index;
    json_t *member;
    /* That word stands for this machine, and is not its name. */
    if (text_starts(key, "node") && text_equal(json_string_value(json), TASK_HERE))
        return;
    if (json_is_string(json) && !is_ours(key)) {
        if (text_index(key, (const char *const[]){"node", "nodes", "host", NULL}) >= 0)
            scrub_add(scrubber, ALIAS_HOST, json_string_value(json));
        scrub_learn(scrubber, json_string_value(json), kind_of(key));
    } else if (json_is_object(json) && text_equal(key, "environment")) {
        learn_environment(scrubber, json);
        return;
    }
    json_array_foreach(json, index, member)
        learn(scrubber, key, member);
    json_object_foreach((json_t *)json, name, member)
        learn(scrubber, is_by_host(key) ? "" : name, member);
}

void fields_learn(struct scrubber *scrubber, const json_t *json)
{
    learn(scrubber, "", json);
}

static json_t *copy_text(struct scrubber *scrubber, const char *text,
                         enum text_kind kind)
{
    struct buffer out = {0};
    scrub_replace(scrubber, text, kind, &out);
    json_t *json = json_text(buffer_text(&out));
    buffer_release(&out);
    return json;
}

static json_t *copy(struct scrubber *scrubber, const char *key, const json_t *json)
{
    const char *name;
    size_t index;
    json_t *member;
    if (json_is_string(json) && scrubber && !is_ours(key))
        return copy_text(scrubber, json_string_value(json), kind_of(key));
    if (!json_is_array(json) && !json_is_object(json))
        return json_incref((json_t *)json);
    json_t *made = json_is_array(json) ? json_array() : json_object();
    json_array_foreach(json, index, member)
        json_array_append_new(made, copy(scrubber, key, member));
    json_object_foreach((json_t *)json, name, member) {
        if (scrubber && is_by_host(key)) {
            json_t *host = copy_text(scrubber, name, TEXT_NAMES);
            json_object_set_new(made, json_string_value(host),
                                copy(scrubber, "", member));
            json_decref(host);
        } else if (!text_equal(name, "environment") || !json_is_object(member)) {
            json_object_set_new(made, name, copy(scrubber, name, member));
        }
    }
    return made;
}

json_t *fields_copy(struct scrubber *scrubber, const json_t *json)
{
    return copy(scrubber, "", json);
}

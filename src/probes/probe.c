/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/probe.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "contract/doc.h"

#define PROBE(name) extern const struct probe probe_##name;
#include "probes/probes.def"
#undef PROBE

const struct probe *const probe_table[] = {
#define PROBE(name) &probe_##name,
#include "probes/probes.def" // NOLINT(readability-duplicate-include)
#undef PROBE
    NULL};

const struct probe *probe_find(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (const struct probe *const *probe = probe_table; *probe; probe++) {
        if (strcmp((*probe)->name, name) == 0)
            return *probe;
        nearest_offer(&nearest, (*probe)->name);
    }
    error_format(err, "unknown probe '%s'; the nearest is '%s'", name, nearest.best);
    return NULL;
}

json_t *probe_first_line(const char *name, int version)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack("{ss si ss so}", "shakedown", name, "version", version, "time",
                     clock_format(clock_now_us()).text, "host",
                     json_text(system.nodename));
}

void probe_print(FILE *out, json_t *observation)
{
    json_print(out, observation);
    fflush(out);
}

json_t *probe_load_job(const char *file, struct error *err)
{
    struct buffer text = {0};
    json_error_t problem;
    json_t *json = NULL;
    if (file_read_text(file, DOC_SIZE_LIMIT, &text, err) == 0 &&
        !(json = json_loads(buffer_text(&text), 0, &problem)))
        error_format(err, "%s:%d: %s", file, problem.line, problem.text);
    buffer_release(&text);
    return json;
}

int probe_read_option(const struct probe_request *request, const char *flag,
                      int64_t least, int64_t most, int64_t *value, struct error *err)
{
    return integer_read(flag, pairs_get(&request->options, flag + 2), least, most,
                        value, err);
}

bool probe_has_option(const struct probe_request *request, const char *name)
{
    VEC_EACH(option, &request->options)
        if (text_equal(option->key, name))
            return true;
    return false;
}

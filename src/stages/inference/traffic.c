/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/inference/traffic.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/inference/traffic.h"
#include "base/decode.h"
#include "base/digest.h"
#include "base/files.h"
#include "contract/drills.h"

/* A task's files are text, so a zipped trace travels unzipped. */
static int keep_text(struct arena *arena, struct stage_traffic *traffic,
                     struct error *err)
{
    struct buffer text = {0};
    if (file_read_text(traffic->trace_path, INPUT_LIMIT_BYTES, &text, err) < 0) {
        buffer_release(&text);
        return -1;
    }
    traffic->text_sha256 = arena_strdup(arena, digest_of(text.data, text.length).hex);
    traffic->trace_text = buffer_finish(&text, arena);
    return 0;
}

static int measure(const struct inference_method *method, struct stage_traffic *traffic,
                   struct error *err)
{
    struct arena scratch = {0};
    const char *path = method->trace.path, *sha256 = method->trace.sha256;
    arrival_list arrivals;
    offer_list offers;
    bool is_made =
        (!path || trace_file_load(&scratch, path, &sha256, &arrivals, err) == 0) &&
        traffic_offers(&scratch, method, path ? &arrivals : NULL, 1, &offers, err) == 0;
    if (is_made)
        *traffic = (struct stage_traffic){offers.count,
                                          (double)VEC_LAST(&offers)->due_us / 1e6};
    arena_release(&scratch);
    return is_made ? 0 : -1;
}

static int check_search(const struct inference_method *method,
                        const struct stage_traffic *traffic, struct error *err)
{
    if (!method->search.steps)
        return 0;
    if (traffic->span_s == 0)
        return error_set(err, "`search` needs requests that are not all due at once");
    return (double)(traffic->requests - 1) / method->search.from > INFERENCE_LONGEST_S
               ? error_set(err, "at the `from` of `search` the traffic takes over 7 d")
               : 0;
}

int stage_traffic_load(struct arena *arena, const struct inference_method *method,
                       struct stage_traffic *traffic, struct error *err)
{
    char real[PATH_MAX];
    if (measure(method, traffic, err) < 0 || check_search(method, traffic, err) < 0)
        return error_wrap(err, "the traffic of `inference`");
    if (!method->trace.path)
        return 0;
    if (!realpath(method->trace.path, real))
        return error_set(err, "%s: %s", method->trace.path, strerror(errno));
    traffic->trace_path = arena_strdup(arena, real);
    return method->clients.count ? keep_text(arena, traffic, err) : 0;
}

stage_set stages_with_traffic(const struct contract *contract)
{
    return STAGE_BIT(STAGE_INFERENCE) |
           (drills_send_traffic(contract) ? STAGE_BIT(STAGE_DRILLS) : 0);
}

json_t *stage_traffic_job(const struct inference_method *method,
                          const struct stage_traffic *traffic, const char *kind,
                          double speed)
{
    json_t *job = json_pack("{ss sf so}", "job", kind, "speed", speed, "section",
                            json_loads(method->text, 0, NULL));
    json_put_text(job, "trace", traffic->trace_path);
    return job;
}

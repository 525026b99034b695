/* SPDX-License-Identifier: Apache-2.0 */
/* Which GPUs an inventory shows, what the baseline calls them, and whether they may be
 * loaded. */

#include "base/text.h"
#include "canary/look.h"

/* NVML's words for a driver or a GPU that is broken, and not just out of our reach. */
static const char *const broken[] = {"Not Loaded", "version mismatch", "is lost", NULL};

static bool is_named(const struct seen_gpu *gpu, const char *name)
{
    return text_equal(name, gpu->index) || text_equal(name, gpu->uuid);
}

bool gpu_is_chosen(const struct canary *canary, const struct seen_gpu *gpu)
{
    VEC_EACH(name, &canary->request.only)
        if (is_named(gpu, *name))
            return true;
    return canary->request.only.count == 0;
}

static void list_gpus(struct look *look)
{
    struct pool *pool = &look->canary->pool;
    const struct record *count = look_record(look, "gpu.count", NULL);
    if (count && count->kind == VALUE_UNAVAILABLE &&
        subject_known_gpus(look->subject) > 0)
        REMARK(look, text_has_any(count->text, broken) ? CANARY_FAULT : CANARY_UNTESTED,
               "no GPU can be seen: %s", count->text);
    VEC_EACH(record, &look->records) {
        const char *index = labels_get(record->labels, "gpu");
        if (!index || !text_equal(record->metric, "gpu.uuid"))
            continue;
        if (record->kind == VALUE_TEXT) {
            if (!look->subject->was_loaded)
                VEC_PUSH(&pool->arena, &look->subject->gpus,
                         (struct seen_gpu){pool_intern(pool, index),
                                           pool_intern(pool, record->text)});
        } else if (text_has_any(record->text, broken)) {
            REMARK(look, CANARY_FAULT, "gpu=%s: %s", index, record->text);
        } else if (!look->canary->request.is_passive ||
                   look->canary->request.only_visible) {
            REMARK(look, CANARY_UNTESTED, "gpu=%s: %s", index, record->text);
        }
    }
}

static const char *known_index(const struct look *look, const struct seen_gpu *gpu,
                               const char *metric)
{
    const struct record *record = look_record(look, metric, gpu->index);
    VEC_EACH(trait, &look->subject->known->traits)
        if (record && record->kind == VALUE_TEXT && text_equal(trait->metric, metric) &&
            text_equal(trait->text, record->text))
            return labels_get(trait->part, "gpu");
    return NULL;
}

/* A container or a job numbers its GPUs from 0. One that was replaced keeps its slot.
 */
static void match_visible(struct look *look)
{
    struct subject *node = look->subject;
    node->sees_some = true;
    if (node->gpus.count == 0)
        REMARK(look, CANARY_UNTESTED, "no GPU is visible");
    VEC_EACH(gpu, &node->gpus) {
        gpu->known_as = known_index(look, gpu, "gpu.bus_id");
        if (!gpu->known_as)
            gpu->known_as = known_index(look, gpu, "gpu.uuid");
        if (!gpu->known_as)
            REMARK(look, CANARY_CHANGED, "gpu=%s: %s is not in the baseline",
                   gpu->index, gpu->uuid);
        else if (!text_equal(gpu->known_as, gpu->index))
            REMARK(look, CANARY_HEALTHY, "GPU %s here is GPU %s of the node",
                   gpu->index, gpu->known_as);
    }
    node->is_shared = (double)node->gpus.count < subject_known_gpus(node);
    if (node->is_shared)
        REMARK(look, CANARY_HEALTHY,
               "only %zu of the node's %.0f GPUs can be seen here", node->gpus.count,
               subject_known_gpus(node));
}

static bool may_load(struct look *look)
{
    bool may = look->subject->gpus.count > 0;
    if (!may)
        REMARK(look, CANARY_UNTESTED, "there is no GPU to load");
    VEC_EACH(name, &look->canary->request.only) {
        bool is_there = false;
        VEC_EACH(gpu, &look->subject->gpus)
            is_there |= is_named(gpu, *name);
        if (!is_there)
            REMARK(look, CANARY_UNTESTED, "there is no GPU %s, so none is loaded",
                   *name);
        may &= is_there;
    }
    VEC_EACH(gpu, &look->subject->gpus) {
        const char *flip = look->canary->request.flip;
        if (flip && !gpu_is_chosen(look->canary, gpu) &&
            integer_after(flip, "") == integer_after(gpu->index, ""))
            REMARK(look, CANARY_UNTESTED,
                   "gpu=%s: --only leaves it out, so no bit is flipped", gpu->index);
        const struct record *used = look_record(look, "gpu.memory_used", gpu->index);
        if (used && used->kind == VALUE_NUMBER && used->number <= TASK_BUSY_MIB)
            continue;
        look->subject->is_shared = true;
        if (!gpu_is_chosen(look->canary, gpu))
            continue;
        REMARK(look, CANARY_UNTESTED,
               "gpu=%s: it is not seen to be idle, so none is loaded", gpu->index);
        may = false;
    }
    return may;
}

void gpus_survey(struct look *look)
{
    const struct canary_request *request = &look->canary->request;
    struct subject *node = look->subject;
    list_gpus(look);
    if (node->was_loaded)
        return;
    bool is_jobs_share = request->job_gpus > 0 &&
                         request->job_gpus == (int64_t)node->gpus.count &&
                         (double)request->job_gpus < subject_known_gpus(node);
    if (node->known && (request->only_visible || is_jobs_share))
        match_visible(look);
    node->may_load = !request->is_passive && may_load(look);
}

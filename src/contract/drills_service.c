/* SPDX-License-Identifier: Apache-2.0
 * A drill's `service`: what it takes from the section `inference`. */
#include "contract/drills.h"

#include "base/text.h"
#include "contract/inference.h"

enum { MOST_BACKGROUND_PERCENT = 5 };

bool drills_send_traffic(const struct contract *contract)
{
    if (contract->drills)
        VEC_EACH(drill, &contract->drills->drills)
            if (drill->service.traffic)
                return true;
    return false;
}

static const char *flaw_of(const struct inference_method *method,
                           const struct drill *drill)
{
    if (!method)
        return "`service` needs the contract's section `inference`, whose traffic it "
               "sends";
    if (drill->wait < 2 * drill->steady + method->timeout_s ||
        drill->wait < drill->service.within)
        return "`wait` must be at least service.within, and twice `steady` and the "
               "`timeout` of a request together";
    if (drill->service.percentile && drill->service.slowdown_percent <= 0)
        return "service.percentile is that of service.slowdown, which is not given";
    if (drill->service.cache_percent > 0 && method->metrics.count == 0)
        return "service.cache needs server.metrics in the section `inference`";
    return drill->service.background_percent > MOST_BACKGROUND_PERCENT
               ? "a healthy service loses or retries at most 5% of its requests, so "
                 "service.background is no more"
               : NULL;
}

const char *drill_settle_service(struct contract *contract, struct drill *drill)
{
    struct arena *arena = &contract->arena;
    const struct inference_method *method = contract->inference;
    if (drill->service.within <= 0)
        return NULL;
    const char *flaw = flaw_of(method, drill);
    if (flaw)
        return flaw;
    if (drill->service.slowdown_percent > 0 && !drill->service.percentile)
        drill->service.percentile = "90";
    drill->service.traffic = arena_printf(
        arena, "%s to %s at %s%s%s%s%s", inference_traffic(arena, method),
        method->model, method->url, method->build ? "; build " : "",
        method->build ? method->build : "", method->metrics.count ? "; replicas " : "",
        text_join(arena, &method->metrics, ", "));
    return NULL;
}

/* SPDX-License-Identifier: Apache-2.0
 * What the stage `inference` lacks. The service is not called. */
#include <stdlib.h>

#include "base/text.h"
#include "contract/drills.h"
#include "probes/http/library.h"
#include "report/checkup.h"
#include "stages/inference/traffic.h"
#include "stages/needs.h"

static void lack(struct checkup *checkup, const char *node, const char *topic,
                 const char *text, const char *remedy)
{
    stage_set stages = STAGE_BIT(STAGE_INFERENCE);
    /* A drill sends from the controller, whoever the stage's clients are. */
    if (text_equal(node, TASK_HERE))
        stages = stages_with_traffic(checkup->contract);
    if (text_equal(node, TASK_HERE) && checkup->contract->inference->clients.count &&
        !text_equal(topic, "traffic"))
        stages &= ~STAGE_BIT(STAGE_INFERENCE);
    checkup_miss(checkup, &(struct seen_node){node}, stages, topic, text, remedy);
}

static void check_keys(struct checkup *checkup)
{
    string_list unset = {0};
    struct arena *arena = &checkup->pool.arena;
    VEC_EACH(tenant, &checkup->contract->inference->tenants) {
        const char *name = tenant->key_variable, *key = getenv(name);
        if (!text_equal(name, INFERENCE_KEY_VARIABLE) && !(key && *key) &&
            !list_has(&unset, name))
            VEC_PUSH(arena, &unset, name);
    }
    if (unset.count)
        lack(checkup, TASK_HERE, "key",
             arena_printf(arena, "no key in %s", text_join(arena, &unset, ", ")),
             "export the variables that `key_variable` names");
}

/* Under a library of the contract's choice, our own says nothing. */
static void check_controller(struct checkup *checkup)
{
    const pair_list *site = &checkup->contract->environment;
    struct error ignored;
    if (!pairs_get(site, "SHAKEDOWN_LIBCURL") && !pairs_get(site, "LD_LIBRARY_PATH") &&
        libcurl_open(&ignored) < 0)
        lack(checkup, TASK_HERE, "libcurl", "no libcurl", NEEDS_GET_LIBCURL);
    check_keys(checkup);
}

static void check_client(struct checkup *checkup, const struct seen_node *node)
{
    if (node->report.problem)
        lack(checkup, node->name, "reach", "no answer",
             "mend the cause above, or allow more --patience");
    else if (!list_has(&node->programs, "libcurl"))
        lack(checkup, node->name, "libcurl", "no libcurl", NEEDS_GET_LIBCURL);
}

void checkup_inference(struct checkup *checkup)
{
    const struct contract *contract = checkup->contract;
    struct arena scratch = {0};
    struct stage_traffic traffic;
    struct error problem;
    if (!contract || !contract->inference)
        return;
    if (stage_traffic_load(&scratch, contract->inference, &traffic, &problem) < 0)
        lack(checkup, TASK_HERE, "traffic",
             arena_strdup(&checkup->pool.arena, problem.text),
             "see what `shakedown lint` says of the traffic");
    arena_release(&scratch);
    if (contract->inference->clients.count == 0 || drills_send_traffic(contract))
        check_controller(checkup);
    VEC_EACH(node, &checkup->nodes)
        if (stage_sends_from(contract, (*node)->name))
            check_client(checkup, *node);
}

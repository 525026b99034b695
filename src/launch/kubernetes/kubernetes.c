/* SPDX-License-Identifier: Apache-2.0 */
/* The launcher for Kubernetes: `kubectl exec` into one pod on each node. */

#include "base/text.h"
#include "launch/kubernetes/pods.h"

static struct pods *pods_of(struct site *site, struct error *err)
{
    const char *selector = pairs_get(&site->options, "pods");
    if (!selector == !pairs_get(&site->options, "pod-template")) {
        error_format(err, "the kubernetes launcher needs either --pod-template FILE or "
                          "--pods SELECTOR; examples/kubernetes has templates");
        return NULL;
    }
    if (selector && !*text_skip_space(selector)) {
        error_format(err, "--pods is empty, which would pick every pod");
        return NULL;
    }
    if (!site->state) {
        struct pods *pods = ARENA_NEW(&site->arena, struct pods);
        pods->kubectl = kubectl_open(site);
        site->state = pods;
    }
    return site->state;
}

static int default_nodes(struct site *site, string_list *nodes, struct error *err)
{
    struct pods *pods = pods_of(site, err);
    if (!pods)
        return -1;
    return pairs_get(&site->options, "pods")
               ? borrowed_pods_nodes(pods, nodes, err)
               : error_set(err,
                           "--pod-template needs --nodes, or a contract that names "
                           "them");
}

static int acquire(struct site *site, const string_list *nodes, struct error *err)
{
    struct pods *pods = pods_of(site, err);
    if (!pods)
        return -1;
    pods->places = (struct map){0};
    if ((pairs_get(&site->options, "pods") ? borrowed_pods_find(pods, nodes, err)
                                           : own_pods_start(pods, nodes, err)) < 0)
        return -1;
    const struct place *first = NULL;
    size_t failed = 0;
    VEC_EACH(node, nodes) {
        const struct place *place = map_get(&pods->places, *node);
        if (!place->problem)
            continue;
        first = failed++ ? first : place;
        VEC_PUSH(&site->arena, &site->unreachable,
                 (struct pair){place->node, place->problem});
        if (site->dry_run)
            site_say(site, "%s would be left out: %s", *node, place->problem);
    }
    return first && failed == nodes->count
               ? error_set(err, "no node has a pod to run in; %s: %s", first->node,
                           first->problem)
               : 0;
}

static string_list command(struct site *site, const string_list *nodes,
                           const char *script)
{
    struct arena *arena = &site->arena;
    const struct pods *pods = site->state;
    const struct place *place = map_get(&pods->places, nodes->items[0]);
    if (!place || place->problem)
        return TASK_WORDS(arena, "false");
    return kubectl_command(
        arena, &pods->kubectl,
        TASK_WORDS(arena, "exec", "--stdin",
                   arena_printf(arena, "--container=%s", place->container), place->pod,
                   "--", "sh", "-c", script));
}

/* A pod does not outlive its node's reboot, and the one that replaces it has another
 * name. */
static bool needs_anew(struct site *site, const string_list *lost)
{
    (void)site, (void)lost;
    return true;
}

static void release(struct site *site)
{
    if (site->state)
        own_pods_delete(site->state);
}

const struct launcher launcher_kubernetes = {
    .name = "kubernetes",
    .options = (const char *const[]){"context", "namespace", "pod-template", "pods",
                                     "container", NULL},
    .default_nodes = default_nodes,
    .acquire = acquire,
    .needs_anew = needs_anew,
    .command = command,
    .release = release,
};

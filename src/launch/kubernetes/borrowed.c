/* SPDX-License-Identifier: Apache-2.0 */
/* The pods of --pods, which are the user's and are only ever looked at. */

#include "base/text.h"
#include "launch/kubernetes/pods.h"
#include "launch/kubernetes/status.h"

static const char *selector(const struct pods *pods)
{
    return pairs_get(&pods->kubectl.site->options, "pods");
}

static json_t *list_borrowed(struct pods *pods, struct error *err)
{
    struct arena *arena = &pods->kubectl.site->arena;
    json_t *listed =
        kubectl_list(&pods->kubectl, "pods",
                     arena_printf(arena, "--selector=%s", selector(pods)), err);
    if (!pods->kubectl.namespace)
        pods->kubectl.namespace = json_copy_text(
            arena, object_at(json_array_get(listed, 0), "metadata"), "namespace");
    return listed;
}

/* A pod that is stuck counts, or its node would drop out of a survey unnoticed. */
int borrowed_pods_nodes(struct pods *pods, string_list *nodes, struct error *err)
{
    struct site *site = pods->kubectl.site;
    json_t *listed = list_borrowed(pods, err), *pod;
    size_t index;
    if (!listed)
        return -1;
    json_array_foreach(listed, index, pod) {
        const char *node =
                       json_copy_text(&site->arena, object_at(pod, "spec"), "nodeName"),
                   *name = object_text(pod, "metadata.name");
        if (text_equal(object_text(pod, "status.phase"), "Succeeded"))
            continue;
        if (node)
            VEC_PUSH(&site->arena, nodes, node);
        else if (name)
            site_say(site, "pod %s is on no node, so it is not used", name);
    }
    json_decref(listed);
    list_sort_unique(nodes);
    return nodes->count
               ? 0
               : error_set(err, "no pod on any node matches --pods %s", selector(pods));
}

static struct place place_in(struct site *site, const json_t *pod, const char *node)
{
    struct arena *arena = &site->arena;
    const json_t *containers = object_at(pod, "spec.containers");
    const char *wanted = pairs_get(&site->options, "container");
    struct place place = {
        node, json_copy_text(arena, object_at(pod, "metadata"), "name"),
        wanted ? wanted : json_copy_text(arena, json_array_get(containers, 0), "name")};
    struct error why;
    if (!object_named(containers, place.container))
        place.problem = arena_printf(arena, "its pod %s has no container %s", place.pod,
                                     place.container);
    else if (status_of(pod, place.container, &why) != POD_RUNNING)
        place.problem =
            arena_printf(arena, "its pod %s is not running: %s", place.pod, why.text);
    return place;
}

int borrowed_pods_find(struct pods *pods, const string_list *nodes, struct error *err)
{
    struct site *site = pods->kubectl.site;
    struct arena *arena = &site->arena;
    json_t *listed = list_borrowed(pods, err), *pod;
    struct map running = {0}; /* node -> the first pod that runs there */
    size_t index;
    if (!listed)
        return -1;
    const char *none =
        arena_printf(arena, "no pod on it matches --pods %s", selector(pods));
    VEC_EACH(node, nodes) {
        struct place *place = ARENA_NEW(arena, struct place);
        *place = (struct place){.node = arena_strdup(arena, *node), .problem = none};
        map_put(arena, &pods->places, *node, place);
    }
    json_array_foreach(listed, index, pod) {
        const char *node = object_text(pod, "spec.nodeName");
        struct place *place = node ? map_get(&pods->places, node) : NULL;
        if (!place)
            continue;
        struct place found = place_in(site, pod, place->node);
        const char *rival = map_get(&running, node);
        /* Each may hold only some of the GPUs, which would then look missing. */
        if (rival && !found.problem)
            place->problem = arena_printf(
                arena, "its pods %s and %s both match --pods, which must pick one",
                rival, found.pod);
        if (rival)
            continue;
        *place = found;
        if (!found.problem)
            map_put(arena, &running, node, found.pod);
    }
    json_decref(listed);
    return 0;
}

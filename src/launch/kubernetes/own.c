/* SPDX-License-Identifier: Apache-2.0 */
/* The pods of --pod-template, from their creation to their deletion. */

#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "launch/kubernetes/pods.h"
#include "launch/kubernetes/status.h"
#include "launch/kubernetes/template.h"

/* In patiences. Images for GPUs take minutes to pull. */
enum { BLOCKED_WAIT = 2, STARTING_WAIT = 20, CONNECTING_WAIT = 10 };
enum { NAP_US = 100000, LONGEST_PAUSE_US = 5000000, PAUSE_SHARE = 5 };

struct start {
    struct place *place;
    enum pod_state state;
    struct error why;
};
typedef VEC(struct start) start_list;

/* The longer a wait has lasted, the less often the API server is asked. */
static void pause_between_looks(int64_t since_us)
{
    int64_t now_us = clock_steady_us(), pause_us = (now_us - since_us) / PAUSE_SHARE;
    int64_t until_us =
        now_us + (pause_us < LONGEST_PAUSE_US ? pause_us : LONGEST_PAUSE_US);
    do
        usleep(NAP_US);
    while (clock_steady_us() < until_us && !interrupt_requested());
}

static const char *selector(struct site *site)
{
    return arena_printf(&site->arena, "--selector=" TEMPLATE_LABEL "=%s", site->tag);
}

static json_t *list_own(const struct kubectl *kubectl, struct error *err)
{
    return kubectl_list(kubectl, "pods", selector(kubectl->site), err);
}

static void name_those_left(struct site *site, const json_t *left)
{
    size_t index;
    json_t *pod;
    json_array_foreach(left, index, pod) {
        const char *name = object_text(pod, "metadata.name"),
                   *node = object_text(pod, "spec.nodeName");
        site_say(site,
                 "pod %s is deleted, but stays listed until %s confirms that it ended",
                 name ? name : "", node ? node : "the cluster");
    }
}

/* Never by force: that would hide a pod that may still hold its GPUs. A kuberc may make
 * kubectl ask first; unanswered, it deletes nothing and exits 0. */
static int delete_and_wait(const struct kubectl *kubectl, bool heeds_interrupt,
                           struct error *err)
{
    struct site *site = kubectl->site;
    if (kubectl_change(kubectl,
                       TASK_WORDS(&site->arena, "delete", "pods", selector(site),
                                  "--now", "--wait=false", "--ignore-not-found"),
                       site->dry_run ? NULL : "y\n", err) < 0)
        return -1;
    int64_t since_us = clock_steady_us();
    for (bool is_over = site->dry_run; !is_over;) {
        pause_between_looks(since_us);
        bool is_late = clock_steady_us() - since_us > site->patience_ms * 1000;
        json_t *left = list_own(kubectl, err);
        if (is_late && !left)
            return -1;
        if (is_late)
            name_those_left(site, left);
        is_over = is_late || (left && json_array_size(left) == 0) ||
                  (heeds_interrupt && interrupt_requested());
        json_decref(left);
    }
    return 0;
}

void own_pods_delete(struct pods *pods)
{
    struct site *site = pods->kubectl.site;
    struct error err;
    if (pods->has_own && delete_and_wait(&pods->kubectl, false, &err) < 0) {
        string_list argv =
            kubectl_command(&site->arena, &pods->kubectl,
                            TASK_WORDS(&site->arena, "delete", "pods", selector(site)));
        site_say(site, "pods may be left: %s. To delete them: %s", err.text,
                 task_describe_command(&site->arena, &argv));
    }
    pods->has_own = false;
}

/* Those of a controller that was killed may be of another template, or about to end. */
static int delete_earlier(const struct kubectl *kubectl, struct error *err)
{
    if (kubectl->site->dry_run)
        return 0;
    json_t *earlier = list_own(kubectl, err);
    if (!earlier)
        return -1;
    struct kubectl sized = *kubectl;
    sized.pods = json_array_size(earlier);
    json_decref(earlier);
    if (sized.pods == 0)
        return 0;
    site_say(kubectl->site, "replacing %zu earlier pod%s of this campaign", sized.pods,
             text_plural(sized.pods));
    return delete_and_wait(&sized, true, err);
}

/* kubectl goes on after a pod that is refused, so a failure may be of some only. */
static int create(const struct kubectl *kubectl, const json_t *template,
                  const start_list *starts, struct error *err)
{
    json_t *items = json_array();
    VEC_EACH(start, starts)
        json_array_append_new(
            items, template_pod(template, start->place->pod, start->place->node));
    json_t *list =
        json_pack("{ss ss so}", "apiVersion", "v1", "kind", "List", "items", items);
    struct buffer text = {0};
    json_add_line(&text, list);
    json_decref(list);
    int result = kubectl_change(
        kubectl, TASK_WORDS(&kubectl->site->arena, "create", "--filename=-"),
        buffer_text(&text), err);
    buffer_release(&text);
    return result;
}

static void read_states(const json_t *listed, const char *refusal, start_list *starts)
{
    struct arena scratch = {0};
    struct map by_name = {0};
    size_t index;
    json_t *entry;
    json_array_foreach(listed, index, entry)
        if (object_text(entry, "metadata.name"))
            map_put(&scratch, &by_name, object_text(entry, "metadata.name"), entry);
    VEC_EACH(start, starts) {
        const json_t *pod = map_get(&by_name, start->place->pod);
        start->state =
            pod ? status_of(pod, start->place->container, &start->why) : POD_ENDED;
        if (!pod && refusal)
            error_format(&start->why, "it was not created: %s", refusal);
        else if (!pod)
            error_format(&start->why, "something else deleted it");
    }
    arena_release(&scratch);
}

static int64_t wait_ms(const struct site *site, enum pod_state state)
{
    int64_t ms = site->patience_ms * (state == POD_STARTING  ? STARTING_WAIT
                                      : state == POD_BLOCKED ? BLOCKED_WAIT
                                                             : 0);
    return site->budget_ms && site->budget_ms / 2 < ms ? site->budget_ms / 2 : ms;
}

static const char *seconds(struct site *site, int64_t ms)
{
    return arena_printf(&site->arena, "%s s", number_format((double)ms / 1000, 6).text);
}

static int await(const struct kubectl *kubectl, const char *refusal, start_list *starts,
                 struct error *err)
{
    struct site *site = kubectl->site;
    int64_t since_us = clock_steady_us(), listed_us = since_us;
    for (bool is_waiting = true; is_waiting;) {
        pause_between_looks(since_us);
        if (interrupt_requested())
            return error_set(err, "interrupted while the pods were starting");
        int64_t now_us = clock_steady_us();
        json_t *listed = list_own(kubectl, err);
        if (!listed && now_us - listed_us > site->patience_ms * 1000)
            return -1;
        if (!listed)
            continue;
        listed_us = now_us;
        read_states(listed, refusal, starts);
        json_decref(listed);
        is_waiting = false;
        VEC_EACH(start, starts)
            is_waiting |= now_us - since_us < wait_ms(site, start->state) * 1000;
    }
    return 0;
}

/* Only events tell why a volume or a network cannot be set up. They are a courtesy:
 * the user may have no right to them. */
static void explain_failures(const struct kubectl *kubectl, const start_list *starts)
{
    struct site *site = kubectl->site;
    struct error ignored;
    json_t *events = NULL;
    VEC_EACH(start, starts) {
        if (start->state != POD_STARTING)
            continue;
        events = kubectl_list(kubectl, "events",
                              "--field-selector=type=Warning,involvedObject.kind=Pod",
                              &ignored);
        break;
    }
    VEC_EACH(start, starts) {
        const char *event = start->state == POD_STARTING
                                ? status_last_event(events, start->place->pod)
                                : NULL;
        if (start->state == POD_ENDED)
            start->place->problem = arena_printf(
                &site->arena, "its pod did not start: %s", start->why.text);
        else if (start->state != POD_RUNNING)
            start->place->problem =
                arena_printf(&site->arena, "its pod did not start within %s: %s%s%s",
                             seconds(site, wait_ms(site, start->state)),
                             start->why.text, event ? ": " : "", event ? event : "");
    }
    json_decref(events);
}

/* The names are new each time, since a dead node keeps an earlier pod listed. */
static start_list make_places(struct pods *pods, const string_list *nodes,
                              const char *container)
{
    struct site *site = pods->kubectl.site;
    struct arena *arena = &site->arena;
    unsigned round = (unsigned)(clock_now_us() / 1000) & 0xffffff;
    start_list starts = {0};
    VEC_EACH(node, nodes) {
        struct place *place = ARENA_NEW(arena, struct place);
        *place = (struct place){
            arena_strdup(arena, *node),
            arena_printf(arena, "%s-%06x-%zu", site->tag, round, starts.count),
            container};
        map_put(arena, &pods->places, *node, place);
        VEC_PUSH(arena, &starts, (struct start){.place = place});
    }
    return starts;
}

static int start_from(struct pods *pods, const json_t *template, start_list *starts,
                      struct error *err)
{
    struct kubectl *kubectl = &pods->kubectl;
    struct site *site = kubectl->site;
    struct error refusal;
    if (delete_earlier(kubectl, err) < 0)
        return -1;
    if (interrupt_requested())
        return error_set(err, "interrupted before the pods were created");
    if (!site->dry_run)
        site_say(site,
                 "starting %zu pod%s, waiting up to %s for the scheduler and %s for "
                 "images (--patience scales both)",
                 starts->count, text_plural(starts->count),
                 seconds(site, wait_ms(site, POD_BLOCKED)),
                 seconds(site, wait_ms(site, POD_STARTING)));
    pods->has_own = true;
    bool is_refused = create(kubectl, template, starts, &refusal) < 0;
    if (site->dry_run)
        return 0;
    if (await(kubectl, is_refused ? refusal.text : NULL, starts, err) < 0)
        return -1;
    explain_failures(kubectl, starts);
    return 0;
}

int own_pods_start(struct pods *pods, const string_list *nodes, struct error *err)
{
    struct kubectl *kubectl = &pods->kubectl;
    struct site *site = kubectl->site;
    const char *container = NULL;
    kubectl->pods = nodes->count;
    /* The first pod to run has no agent until the last is created and has started. */
    int64_t idle_ms = kubectl_deadline_ms(kubectl) +
                      (STARTING_WAIT + CONNECTING_WAIT) * site->patience_ms;
    json_t *template = template_load(kubectl, idle_ms, &container, err);
    if (!template)
        return -1;
    if (!kubectl->namespace)
        kubectl->namespace =
            json_copy_text(&site->arena, object_at(template, "metadata"), "namespace");
    start_list starts = make_places(pods, nodes, container);
    int result = start_from(pods, template, &starts, err);
    json_decref(template);
    return result;
}

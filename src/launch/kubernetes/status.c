/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/kubernetes/status.h"

#include <string.h>

#include "base/text.h"
#include "launch/kubernetes/kubectl.h"

static void explain(struct error *why, const char *what, const json_t *source)
{
    const char *reason = json_get_text(source, "reason"),
               *message = json_get_text(source, "message");
    error_format(why, "%s%s%s%s%s", what, reason ? ": " : "", reason ? reason : "",
                 message ? ": " : "", message ? message : "");
}

static enum pod_state container_state(const json_t *status, struct error *why)
{
    static const char *const ordinary[] = {"ContainerCreating", "PodInitializing",
                                           NULL};
    const json_t *ended = object_at(status, "state.terminated"),
                 *waiting = object_at(status, "state.waiting");
    const char *reason = json_get_text(waiting, "reason"),
               *name = json_get_text(status, "name");
    char what[128];
    if (object_at(status, "state.running"))
        return POD_RUNNING;
    if (ended)
        snprintf(what, sizeof what, "container %s ended with status %lld",
                 name ? name : "", (long long)json_get_integer(ended, "exitCode", 0));
    else
        snprintf(what, sizeof what, "container %s is waiting", name ? name : "");
    explain(why, what, ended ? ended : waiting);
    return ended                                          ? POD_ENDED
           : !reason || text_index(reason, ordinary) >= 0 ? POD_STARTING
                                                          : POD_BLOCKED;
}

/* An init container that holds the others up; POD_RUNNING if there is none. */
static enum pod_state init_state(const json_t *pod, struct error *why)
{
    size_t index;
    json_t *status;
    json_array_foreach(object_at(pod, "status.initContainerStatuses"), index, status) {
        enum pod_state state = container_state(status, why);
        if (state == POD_BLOCKED ||
            json_get_integer(object_at(status, "state.terminated"), "exitCode", 0))
            return state;
    }
    return POD_RUNNING;
}

static void explain_unscheduled(const json_t *pod, struct error *why)
{
    const json_t *found = NULL;
    size_t index;
    json_t *condition;
    json_array_foreach(object_at(pod, "status.conditions"), index, condition)
        if (text_equal(json_get_text(condition, "type"), "PodScheduled"))
            found = condition;
    explain(why, "it is not scheduled", found);
}

enum pod_state status_of(const json_t *pod, const char *container, struct error *why)
{
    const char *phase = object_text(pod, "status.phase");
    bool is_over = text_equal(phase, "Failed") || text_equal(phase, "Succeeded");
    const json_t *status =
        object_named(object_at(pod, "status.containerStatuses"), container);
    if (object_text(pod, "metadata.deletionTimestamp")) {
        error_format(why, "it is being deleted");
        return POD_ENDED;
    }
    /* The node refused or evicted it. */
    if (is_over && (!status || object_text(pod, "status.reason"))) {
        explain(why, "it has ended", object_at(pod, "status"));
        return POD_ENDED;
    }
    if (!status) {
        if (object_text(pod, "spec.nodeName"))
            error_format(why, "it is scheduled, but the node's kubelet has not "
                              "reported on it");
        else
            explain_unscheduled(pod, why);
        return POD_BLOCKED;
    }
    enum pod_state state =
        object_at(status, "state.running") ? POD_RUNNING : init_state(pod, why);
    if (state == POD_RUNNING)
        state = container_state(status, why);
    return is_over && state != POD_RUNNING ? POD_ENDED : state;
}

const char *status_last_event(const json_t *events, const char *pod)
{
    const char *message = NULL, *latest = "";
    size_t index;
    json_t *event;
    json_array_foreach(events, index, event) {
        const char *time = object_event_time(event);
        if (text_equal(object_text(event, "involvedObject.name"), pod) &&
            strcmp(time ? time : "", latest) >= 0) {
            message = json_get_text(event, "message");
            latest = time ? time : "";
        }
    }
    return message;
}

/* SPDX-License-Identifier: Apache-2.0
 * Our jobs on Kubernetes. Their marks come back through the pods' logs. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "probes/scheduler/manifest.h"

#define EACH_ITEM(item, list)                                                          \
    for (size_t at = 0; ((item) = json_array_get(json_object_get(list, "items"), at)); \
         at++)

static char *kubectl(struct session *session, string_list words, const char *input)
{
    static const char *const keys[] = {"context", "namespace"};
    string_list argv = WORDS("kubectl");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_get_text(session->settings, keys[i]))
            VEC_PUSH(
                &session->scratch, &argv,
                TEXT("--%s=%s", keys[i], json_get_text(session->settings, keys[i])));
    list_append(&session->scratch, &argv, &words);
    return session_ask(session, argv, input);
}

static json_t *fetch(struct session *session, string_list words, const char *input)
{
    VEC_PUSH(&session->scratch, &words, "--output=json");
    const char *output = kubectl(session, words, input);
    json_t *object = output ? json_loads(output, 0, NULL) : NULL;
    if (output && !object)
        error_format(&session->err, "kubectl did not print exactly one object");
    return object;
}

static const char *own_selector(struct session *session)
{
    return TEXT("--selector=" TAG_LABEL "=%s", session->tag);
}

static const char *label_of(const json_t *object, const char *key)
{
    return json_get_text(object_at(object, "metadata.labels"), key);
}

/* Seconds since 1970, from RFC 3339; 0 for anything else. */
static double time_of(const char *text)
{
    struct tm parts = {0};
    char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest)
        return 0;
    double seconds = (double)timegm(&parts) + (*rest == '.' ? strtod(rest, &rest) : 0);
    return strptime(rest, "%z", &parts) ? seconds - (double)parts.tm_gmtoff : seconds;
}

/* The user may switch to another cluster while we run. A pod has no context. */
static int open_kubernetes(struct session *session)
{
    char *current = json_get_text(session->settings, "context")
                        ? NULL
                        : kubectl(session, WORDS("config", "current-context"), NULL);
    json_put_text(session->settings, "context", current ? text_trim(current) : NULL);
    return 0;
}

static int submit(struct session *session, struct job *job)
{
    struct buffer text = {0};
    json_t *manifest = manifest_of(session, job);
    json_add_line(&text, manifest);
    json_t *made = fetch(session, WORDS("create", "--filename=-"), buffer_text(&text));
    job->id = made ? job->name : NULL;
    job->queued_s = time_of(object_text(made, "metadata.creationTimestamp"));
    json_decref(made);
    json_decref(manifest);
    buffer_release(&text);
    return job->id ? 0 : -1;
}

static const json_t *scheduling_of(const json_t *pod)
{
    size_t index;
    const json_t *condition;
    json_array_foreach(object_at(pod, "status.conditions"), index, condition)
        if (text_equal(json_get_text(condition, "type"), "PodScheduled"))
            return condition;
    return NULL;
}

static const json_t *member_state(const json_t *pod)
{
    return json_object_get(
        object_named(object_at(pod, "status.containerStatuses"), MEMBER_CONTAINER),
        "state");
}

static bool is_over(const json_t *pod)
{
    const char *phase = object_text(pod, "status.phase");
    return text_equal(phase, "Failed") || text_equal(phase, "Succeeded");
}

static enum job_state pod_state(const json_t *pod)
{
    return is_over(pod)                                     ? JOB_ENDED
           : object_text(pod, "metadata.deletionTimestamp") ? JOB_LEAVING
           : json_object_get(member_state(pod), "running")  ? JOB_RUNNING
           : object_text(pod, "spec.nodeName")              ? JOB_STARTING
                                                            : JOB_WAITING;
}

static const char *pod_trouble(const json_t *pod)
{
    const char *reasons[] = {object_text(member_state(pod), "waiting.message"),
                             object_text(member_state(pod), "terminated.message"),
                             json_get_text(scheduling_of(pod), "message"),
                             object_text(pod, "status.message")};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i])
            return reasons[i];
    return NULL;
}

/* Kueue and Volcano make no pods until a job is admitted. A preempted job has none for
 * a while, or only the one that has ended. */
static struct sighting sighting_without_pods(const struct session *session,
                                             const struct job *job,
                                             struct sighting last)
{
    bool queues = session->mechanism == MECHANISM_KUEUE ||
                  session->mechanism == MECHANISM_VOLCANO;
    if (job->is_released || (last.state == JOB_ENDED && !job->has_worked))
        return (struct sighting){JOB_ENDED, .reason = last.reason};
    return (struct sighting){
        queues || job->has_worked ? JOB_WAITING : JOB_ABSENT,
        .reason = queues ? "it has no pod, so it is not admitted"
                         : "it has no pod; see the events of the namespace"};
}

/* A job is as far along as the furthest of its pods that have not ended. */
static struct sighting sighting_of(struct session *session, const struct job *job,
                                   const json_t *pods)
{
    struct sighting sighting = {JOB_ABSENT}, ended = {JOB_ABSENT};
    const json_t *pod;
    EACH_ITEM(pod, pods)
    {
        if (!text_equal(label_of(pod, ROLE_LABEL), job->role))
            continue;
        enum job_state state = pod_state(pod);
        const char *node = object_text(pod, "spec.nodeName");
        struct sighting *into = state == JOB_ENDED ? &ended : &sighting;
        into->state = state > into->state ? state : into->state;
        into->reason = into->reason ? into->reason : pod_trouble(pod);
        into->qos = object_text(pod, "spec.priorityClassName");
        into->has_priority = json_is_integer(object_at(pod, "spec.priority"));
        into->priority = json_integer_value(object_at(pod, "spec.priority"));
        if (node)
            VEC_PUSH(&session->scratch, &into->bound, node);
    }
    return sighting.state == JOB_ABSENT ? sighting_without_pods(session, job, ended)
                                        : sighting;
}

/* Its lines read "[pod/NAME/CONTAINER] TIME TEXT", and each call repeats them all. */
static int read_logs(struct session *session, struct job *job)
{
    const char *output = kubectl(
        session,
        WORDS("logs", TEXT("%s," ROLE_LABEL "=%s", own_selector(session), job->role),
              "--container", MEMBER_CONTAINER, "--prefix", "--timestamps", "--tail=-1",
              "--ignore-errors"),
        NULL);
    string_list lines = text_split(&session->scratch, output ? output : "", '\n');
    const char *source = NULL;
    size_t count = 0;
    for (size_t i = 0; i + 1 < lines.count; i++) {
        const char *pod = text_word(&session->scratch, lines.items[i]),
                   *time = text_after(lines.items[i], "] "),
                   *text = time ? text_after(time, " ") : NULL;
        if (!text_starts(pod, "[pod/") || !text || time_of(time) <= 0)
            continue;
        count = text_equal(pod, source) ? count + 1 : 1;
        source = pod;
        size_t *heard = session_heard(session, job, pod);
        if (count > *heard) {
            *heard = count;
            session_hear(session, job, text, time_of(time));
        }
    }
    return output ? 0 : -1;
}

static bool may_have_news(const struct job *job, const struct sighting *sighting)
{
    return !job->is_released && sighting->state >= JOB_RUNNING &&
           (job->started.count < job->size ||
            (job->mode && !text_equal(job->mode, "devices")));
}

/* A pod that is deleted takes its log along, so not every log can be read. */
static int look(struct session *session)
{
    json_t *pods = fetch(session, WORDS("get", "pods", own_selector(session)), NULL);
    int result = pods ? 0 : -1;
    for (size_t i = 0; pods && i < session->jobs.count; i++) {
        struct job *job = session->jobs.items[i];
        struct sighting sighting = sighting_of(session, job, pods);
        session_sight(session, job, sighting);
        if (may_have_news(job, &sighting) && read_logs(session, job) < 0 &&
            !job->has_worked)
            result = -1;
    }
    json_decref(pods);
    return result;
}

static bool any_has_gpus(const struct session *session, const json_t *containers)
{
    size_t index;
    const json_t *container;
    json_array_foreach(containers, index, container) {
        const char *count = json_get_text(object_at(container, "resources.limits"),
                                          manifest_gpu_resource(session));
        if (count && !text_equal(count, "0"))
            return true;
    }
    return false;
}

/* What an init container asks for stays reserved for as long as the pod lives. */
static bool takes_gpus(const struct session *session, const json_t *pod)
{
    return any_has_gpus(session, object_at(pod, "spec.containers")) ||
           any_has_gpus(session, object_at(pod, "spec.initContainers")) ||
           json_array_size(object_at(pod, "spec.resourceClaims")) > 0;
}

static int survey(struct session *session, struct survey *survey)
{
    const char *alive = "--field-selector=status.phase!=Succeeded,status.phase!=Failed";
    json_t *pods =
        fetch(session, WORDS("get", "pods", "--all-namespaces", alive), NULL);
    const json_t *pod;
    if (!pods && strstr(session->err.text, "Forbidden")) {
        survey->blind = "the pods of other namespaces may not be listed";
        pods = fetch(session, WORDS("get", "pods", alive), NULL);
    }
    EACH_ITEM(pod, pods)
    {
        const char *node = object_text(pod, "spec.nodeName"),
                   *namespace = object_text(pod, "metadata.namespace"),
                   *name = object_text(pod, "metadata.name");
        if (!node || !namespace || !name || !list_has(&session->nodes, node) ||
            !takes_gpus(session, pod) ||
            text_equal(label_of(pod, TAG_LABEL), session->tag))
            continue;
        json_put_text(survey->busy, node,
                      TEXT("pod %s/%s has GPUs on it", namespace, name));
        survey->will_pass |= pod_state(pod) == JOB_LEAVING;
    }
    int result = pods ? 0 : -1;
    json_decref(pods);
    return result;
}

/* A kuberc may make kubectl ask first. Unanswered, it deletes nothing and exits 0. */
static int delete_jobs(struct session *session, const char *which)
{
    return kubectl(session,
                   WORDS("delete", manifest_kind(session), which, "--wait=false",
                         "--ignore-not-found"),
                   "y\n")
               ? 0
               : -1;
}

static int cancel(struct session *session, const struct job *job)
{
    return delete_jobs(session, job->id);
}

/* Where that kind of object does not exist, none was made. */
static int sweep(struct session *session)
{
    return delete_jobs(session, own_selector(session)) == 0 ||
                   strstr(session->err.text, "doesn't have a resource type")
               ? 0
               : -1;
}

static double event_time(const json_t *events, const json_t *pod, const char *reason)
{
    const json_t *event;
    EACH_ITEM(event, events)
    if (text_equal(object_text(event, "involvedObject.uid"),
                   object_text(pod, "metadata.uid")) &&
        text_equal(json_get_text(event, "reason"), reason))
        return time_of(object_event_time(event));
    return 0;
}

static void show_start(struct session *session, const struct job *job)
{
    json_t *pods = fetch(session, WORDS("get", "pods", own_selector(session)), NULL),
           *events = fetch(session, WORDS("get", "events"), NULL);
    const json_t *pod;
    EACH_ITEM(pod, pods)
    {
        double pulling = event_time(events, pod, "Pulling"),
               pulled = event_time(events, pod, "Pulled");
        json_t *line = json_pack("{ss}", "job", job->role);
        json_put_text(line, "node", object_text(pod, "spec.nodeName"));
        json_put_number(line, "queued_s", job->queued_s);
        json_put_number(
            line, "scheduled_s",
            time_of(json_get_text(scheduling_of(pod), "lastTransitionTime")));
        if (pulled > 0) /* an image that is there already has only this event */
            json_put_number(line, "pull_s", pulling > 0 ? pulled - pulling : 0);
        session_print(session, line);
    }
    json_decref(pods);
    json_decref(events);
}

static void show_blocks(struct session *session)
{
    (void)session;
}

/* Kueue frees quota, not nodes: its victims may be anywhere in the queue or cohort. */
static int check_kueue(struct session *session, const json_t *queue)
{
    const char *reclaims = object_text(queue, "spec.preemption.reclaimWithinCohort");
    const json_t *share = object_at(queue, "status.fairSharing.weightedShare");
    if (share)
        session_print(session,
                      json_pack("{ss}", "fair_share",
                                TEXT("weighted share %g", json_number_value(share))));
    if (json_integer_value(object_at(queue, "status.reservingWorkloads")) > 0)
        return error_set(&session->err, "its ClusterQueue holds other workloads");
    if (reclaims && !text_equal(reclaims, "Never"))
        return error_set(&session->err, "its ClusterQueue reclaims within its cohort");
    return 0;
}

static int show_shares(struct session *session)
{
    const char *name = json_get_text(session->settings, "queue");
    if (session->mechanism != MECHANISM_KUEUE || !name)
        return 0;
    json_t *local =
        fetch(session, WORDS("get", TEXT("localqueues.kueue.x-k8s.io/%s", name)), NULL);
    const char *parent = object_text(local, "spec.clusterQueue");
    json_t *queue =
        parent
            ? fetch(session,
                    WORDS("get", TEXT("clusterqueues.kueue.x-k8s.io/%s", parent)), NULL)
            : NULL;
    int result = queue ? check_kueue(session, queue) : -1;
    json_decref(local);
    json_decref(queue);
    return result < 0
               ? error_wrap(&session->err,
                            "a job of high priority in the queue %s could evict others",
                            name)
               : 0;
}

const struct backend backend_kubernetes = {
    open_kubernetes, submit, look,       survey,      cancel,
    sweep,           NULL,   show_start, show_blocks, show_shares};

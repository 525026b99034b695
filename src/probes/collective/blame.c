/* SPDX-License-Identifier: Apache-2.0 */
/* Tells the ranks at fault from those that only waited for them. */

#include "base/text.h"
#include "probes/collective/board.h"
#include "probes/collective/hub.h"

enum { LONGEST_OWN_WORK_MS = 10000 };

struct inquiry {
    struct hub *hub;
    int64_t long_ms; /* to be still for this long is to be stuck */
    size_t named;
    /* Over the ranks that answered. */
    size_t ranks, own_errors;
    int64_t most_calls, most_completed;
    const json_t *hindmost, *erring;
    const struct hub_node *erring_node;
};

/* Returns the kind of fault of a rank, and sets its text; or returns NULL. */
typedef const char *rank_rule(const struct inquiry *inquiry, const json_t *state,
                              const char **text);

static const json_t *states_of(const struct hub_node *node)
{
    return json_object_get(node->roll, "roll");
}

static bool is(const json_t *state, const char *key)
{
    return json_is_true(json_object_get(state, key));
}

/* Without a rank (-1) it is the node's, and without a node nobody's. */
static void print_fault(struct inquiry *inquiry, const char *kind,
                        const struct hub_node *node, int index, const json_t *state,
                        const char *text)
{
    json_t *line = json_pack("{ss}", "fault", kind);
    if (node && node->ranks && index >= 0)
        json_put_number(line, "rank", node->first_rank + index);
    json_put_text(line, "node", node ? node->name : NULL);
    json_put_text(line, "op", json_get_text(state, "op"));
    json_object_set(line, "size", json_object_get(state, "size"));
    json_put_text(line, "text", text);
    probe_print(inquiry->hub->out, line);
    inquiry->named++;
}

static void note_state(struct inquiry *inquiry, const struct hub_node *node,
                       const json_t *state)
{
    int64_t calls = json_get_integer(state, "calls", 0),
            completed = json_get_integer(state, "completed", 0);
    inquiry->ranks++;
    inquiry->own_errors += is(state, "own");
    if (calls > inquiry->most_calls)
        inquiry->most_calls = calls;
    if (completed > inquiry->most_completed)
        inquiry->most_completed = completed;
    if (completed < json_get_integer(inquiry->hindmost, "completed", INT64_MAX))
        inquiry->hindmost = state;
    if (json_get_text(state, "error") && !inquiry->erring) {
        inquiry->erring = state;
        inquiry->erring_node = node;
    }
}

static void blame_nodes(struct inquiry *inquiry)
{
    const struct hub *hub = inquiry->hub;
    size_t unheard = 0;
    for (size_t i = 1; i < hub->count; i++)
        unheard += !hub->nodes[i].roll &&
                   (!hub->nodes[i].has_joined || hub->nodes[i].mail.fd >= 0);
    if (unheard > 1 && unheard == hub->count - 1) {
        print_fault(inquiry, hub->lobby.seated > 1 ? "stalled" : "absent", NULL, -1,
                    inquiry->hindmost,
                    "no other node is heard from, so the first may be the one cut off");
        return;
    }
    for (const struct hub_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++) {
        if (node->roll)
            continue;
        if (!node->has_joined)
            print_fault(inquiry, "absent", node, -1, NULL, "it never joined");
        else if (node->mail.fd < 0)
            print_fault(inquiry, "died", node, -1, inquiry->hindmost,
                        "its connection to the first node ended");
        else
            print_fault(inquiry, "stalled", node, -1, inquiry->hindmost,
                        "it does not answer the first node");
    }
}

/* No other rank can cause these. */
static const char *plainly_absent(const struct inquiry *inquiry, const json_t *state,
                                  const char **text)
{
    if ((*text = json_get_text(state, "died")))
        return "died";
    if (is(state, "stopped"))
        *text = "its process is stopped";
    else if (json_get_integer(state, "activity", -1) == ACTIVITY_OWN &&
             json_get_integer(state, "still_ms", 0) >= inquiry->long_ms)
        *text = "it is stuck in a call to its own GPU, outside any collective";
    return *text ? "stalled" : NULL;
}

/* A first call may wait for its peers to connect, and any may wait for room behind
 * those that hang. Neither holds for a later call whose forerunners have ended. */
static const char *left_behind(const struct inquiry *inquiry, const json_t *state,
                               const char **text)
{
    int64_t activity = json_get_integer(state, "activity", -1),
            calls = json_get_clamped(state, "calls", 0, INT64_MAX);
    *text = NULL;
    if (activity == ACTIVITY_POLLING &&
        json_get_integer(state, "unpolled_ms", 0) >= inquiry->long_ms)
        *text = "its GPU's driver does not answer";
    else if (activity == ACTIVITY_CALLING_AGAIN && calls < inquiry->most_calls &&
             calls - 1 <= inquiry->most_completed &&
             json_get_integer(state, "still_ms", 0) >= inquiry->long_ms)
        *text = "it is stuck in starting a collective that the others have started";
    return *text ? "stalled" : NULL;
}

static void blame_ranks(struct inquiry *inquiry, rank_rule *rule)
{
    const struct hub *hub = inquiry->hub;
    for (const struct hub_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++) {
        size_t index;
        const json_t *state;
        json_array_foreach(states_of(node), index, state) {
            const char *text, *kind = rule(inquiry, state, &text);
            if (kind)
                print_fault(inquiry, kind, node, (int)index, state, text);
        }
    }
}

/* A GPU that fails can take those that read its memory with it, so several errors on
 * one node name only the node. */
static void blame_errors(struct inquiry *inquiry, const struct hub_node *node)
{
    size_t index, count = 0, last = 0;
    const json_t *state;
    json_array_foreach(states_of(node), index, state) {
        if (is(state, "own")) {
            count++;
            last = index;
        }
    }
    state = json_array_get(states_of(node), last);
    if (count)
        print_fault(inquiry, "error", node, count == 1 ? (int)last : -1, state,
                    json_get_text(state, "error"));
}

static void blame_nobody(struct inquiry *inquiry)
{
    struct hub *hub = inquiry->hub;
    if (inquiry->erring)
        print_fault(inquiry, "error", NULL, -1, inquiry->erring,
                    arena_printf(&hub->arena,
                                 "%s (seen on %s, which need not be its cause)",
                                 json_get_text(inquiry->erring, "error"),
                                 inquiry->erring_node->name));
    else
        print_fault(inquiry, "stalled", NULL, -1, inquiry->hindmost,
                    arena_printf(&hub->arena,
                                 "every rank arrived, and nothing moved for %s s",
                                 number_format((double)hub->wait_ms / 1000, 4).text));
}

void blame_print(struct hub *hub)
{
    struct inquiry inquiry = {hub, job_clamp(hub->wait_ms / 2, 1, LONGEST_OWN_WORK_MS)};
    for (size_t i = 0; i < hub->count; i++) {
        size_t index;
        const json_t *state;
        json_array_foreach(states_of(&hub->nodes[i]), index, state)
            note_state(&inquiry, &hub->nodes[i], state);
    }
    blame_nodes(&inquiry);
    blame_ranks(&inquiry, plainly_absent);
    /* An error that all have is the job's, such as a setting that NCCL refuses. */
    if (!inquiry.named && inquiry.own_errors < inquiry.ranks)
        for (size_t i = 0; i < hub->count; i++)
            blame_errors(&inquiry, &hub->nodes[i]);
    if (!inquiry.named && !inquiry.erring)
        blame_ranks(&inquiry, left_behind);
    if (!inquiry.named)
        blame_nobody(&inquiry);
}

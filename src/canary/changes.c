/* SPDX-License-Identifier: Apache-2.0 */
/* Decides what is news, and whether it is a fault or only a change. */

#include "base/text.h"
#include "canary/look.h"
#include "tools/tool.h"

/* A kernel's own share of the memory moves by less; a module or a link is more. */
#define LEAST_LOSS 0.02

/* Having less of these is a fault. */
static const char *const capacities[] = {"gpu.count",
                                         "gpu.pci_count",
                                         "gpu.links_active",
                                         "gpu.link_rate",
                                         "gpu.neighbors",
                                         "gpu.pcie_width_*",
                                         "gpu.pcie_generation_*",
                                         "gpu.nic_rate",
                                         "gpu.nic_active_ports",
                                         "pcie.width",
                                         "pcie.generation",
                                         "port.rate",
                                         "port.width",
                                         "port.active_count",
                                         "nic.rate",
                                         "host.nvswitch_count",
                                         "memory.total",
                                         NULL};
/* So is leaving one of these states. */
static const char *const links[] = {"port.state", "port.physical_state", "nic.state",
                                    "imex.state", "imex.status",         NULL};
static const char *const working[] = {"active", "linkup", "up", "ready", NULL};
/* A canary that cannot see these has not done its work. */
static const char *const essentials[] = {"gpu.*", "driver.version", "port.*", NULL};

/* Old events leave the log, so new ones need not raise the count. */
static bool has_new_xid(const struct look *look)
{
    static const char *const harmless[] = {"ignore", "restart-app", NULL};
    enum { XID_CLEANUP = 45 };
    VEC_EACH(record, &look->records) {
        if (!text_equal(record->metric, "xid.events") ||
            text_index(labels_get(record->labels, "action"), harmless) >= 0 ||
            labels_integer(record->labels, "xid", 0) == XID_CLEANUP)
            continue;
        const struct trait *known =
            reference_find(look, record->metric, record->labels);
        if (!known || record->number > known->value)
            return true;
    }
    return false;
}

/* A baseline excuses only what a waiver could. A count below the baseline's was
 * cleared, and has risen again. */
static bool is_news(const struct look *look, const struct observation *failure)
{
    const struct trait *known = reference_find(look, failure->metric, failure->labels);
    if (!known || !class_is_waivable(metric_find(failure->metric)->class))
        return true;
    if (!failure->value.is_number)
        return !text_equal(failure->value.text, known->text);
    if (text_starts(failure->metric, "xid."))
        return failure->value.number > known->value || has_new_xid(look);
    return failure->value.number != known->value;
}

void changes_of_gates(struct look *look)
{
    VEC_EACH(result, &look->verdict->gates) {
        VEC_EACH(failure, &(*result)->failures) {
            if (text_ends(failure->metric, ".duration") ||
                canary_ignores(look->canary, failure->metric))
                continue;
            const struct labels *part =
                labels_with(&look->now.pool, failure->where, "node", NULL);
            bool is_fault = is_news(look, failure);
            REMARK(look, is_fault ? CANARY_FAULT : CANARY_HEALTHY,
                   "%s%s%s is %s, which fails the gate %s%s",
                   labels_describe(look->arena, part), part->count ? ": " : "",
                   failure->metric, failure->value.text, (*result)->gate->id,
                   is_fault ? "" : ", as it did in the baseline");
            if (is_fault)
                VEC_PUSH(look->arena, &look->failed, failure->metric);
        }
    }
}

static bool is_loss(const struct shift *shift)
{
    const struct trait *before = shift->before, *after = shift->after;
    if (text_index(before->metric, links) >= 0)
        return before->text && text_index(before->text, working) >= 0;
    return tool_lists(capacities, before->metric) &&
           after->value < before->value * (1 - LEAST_LOSS);
}

static bool is_essential(const struct trait *trait)
{
    const struct metric_info *info = metric_find(trait->metric);
    if (text_equal(trait->metric, "xid.recent_faults"))
        return true;
    return tool_lists(essentials, trait->metric) &&
           !(info->flags & METRIC_PRIVILEGED) &&
           (trait->kind != TRAIT_COUNTER || !class_is_waivable(info->class));
}

/* A container has interfaces of its own, so one is missed only beside its old peers. */
static bool is_lost_interface(const struct look *look, const struct trait *trait)
{
    bool sees_peer = false;
    if (!text_equal(trait->metric, "nic.state") || !text_equal(trait->text, "up") ||
        look->canary->request.only_visible)
        return false;
    VEC_EACH(record, &look->records)
        sees_peer |= text_equal(record->metric, trait->metric) &&
                     record->kind == VALUE_TEXT &&
                     reference_find(look, record->metric, record->labels);
    return sees_peer;
}

/* Of a load, only the link of a GPU that it took is missed here. */
static void take_unmeasured(struct look *look, const struct trait *trait,
                            string_list *unseen)
{
    struct canary *canary = look->canary;
    if (look->check->wrong) {
        const struct record *wrong =
            look_record(look, look->check->wrong, labels_get(trait->part, "gpu"));
        if (trait->kind == TRAIT_FIGURE || !wrong || wrong->kind != VALUE_NUMBER)
            return;
    }
    if (is_lost_interface(look, trait))
        REMARK(look, CANARY_CHANGED, "%s: it was up, and is gone or has another name",
               labels_describe(look->arena, trait->part));
    else if (is_essential(trait))
        VEC_PUSH(look->arena, unseen, trait->metric);
    else if (trait->kind != TRAIT_COUNTER &&
             !list_has(&look->subject->uncompared, trait->metric))
        VEC_PUSH(&canary->pool.arena, &look->subject->uncompared,
                 pool_intern(&canary->pool, trait->metric));
}

static enum canary_state state_of(const struct shift *shift)
{
    if (!shift->before)
        return CANARY_CHANGED;
    switch (shift->kind) {
    case SHIFT_GONE:
        return CANARY_FAULT;
    case SHIFT_SETTING:
        return is_loss(shift) ? CANARY_FAULT : CANARY_CHANGED;
    case SHIFT_COUNTER:
        return trait_is_scar(shift->before) ? CANARY_CHANGED : CANARY_HEALTHY;
    default:
        return CANARY_CHANGED;
    }
}

/* A GPU that was put in another's place takes that one out of the node. */
static bool is_displaced(const struct look *look, const struct shift *gone)
{
    VEC_EACH(shift, &look->comparison.shifts)
        if (shift->kind == SHIFT_MOVED && shift->before == gone->before)
            return true;
    return false;
}

static void take_shift(struct look *look, const struct shift *shift)
{
    /* A load shows too little of a node to say that a part has come or gone. */
    if (!shift->is_worse || shift->kind == SHIFT_FIGURE ||
        (look->check->wrong && shift->kind != SHIFT_SETTING))
        return;
    enum canary_state state = shift->kind == SHIFT_GONE && is_displaced(look, shift)
                                  ? CANARY_CHANGED
                                  : state_of(shift);
    REMARK(look, state, "%s", shift_describe(look->arena, shift));
    look->subject->stale |= shift->stale;
}

void changes_of_traits(struct look *look)
{
    string_list unseen = {0};
    VEC_EACH(shift, &look->comparison.shifts) {
        const struct trait *trait = shift->before ? shift->before : shift->after;
        if (!trait || list_has(&look->failed, trait->metric) ||
            canary_ignores(look->canary, trait->metric))
            continue;
        if (shift->kind == SHIFT_UNMEASURED)
            take_unmeasured(look, trait, &unseen);
        else
            take_shift(look, shift);
    }
    list_sort_unique(&unseen);
    if (unseen.count && look->subject->state != CANARY_FAULT)
        REMARK(look, CANARY_UNTESTED, "the baseline has what cannot be seen here: %s",
               text_join(look->arena, &unseen, ", "));
}

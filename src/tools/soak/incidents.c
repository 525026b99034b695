/* SPDX-License-Identifier: Apache-2.0
 * Keeps what happened to a part, in bounded room. */
#include <math.h>

#include "base/secrets.h"
#include "base/text.h"
#include "tools/soak/book.h"

enum { MOST_INCIDENTS = 6, MOST_REMARKS = 200 };

const char *account_planned(const struct soak_account *account, const char *node,
                            double from_s, double until_s)
{
    VEC_EACH(fault, &account->planned)
        if (from_s <= fault->until_s && until_s >= fault->from_s &&
            (!node || list_has(&fault->nodes, node)))
            return fault->what;
    return NULL;
}

static double loaded_between(const struct soak_account *account, double from_s,
                             double until_s)
{
    return spans_length(&account->loaded, from_s) -
           spans_length(&account->loaded, until_s);
}

const char *account_planned_throughout(const struct soak_account *account,
                                       const char *node, struct span span,
                                       double patience_s)
{
    VEC_EACH(fault, &account->planned)
        if (span.from_s <= fault->until_s && span.until_s >= fault->from_s &&
            list_has(&fault->nodes, node) &&
            loaded_between(account, span.from_s, fault->from_s) <= patience_s &&
            loaded_between(account, fault->until_s, span.until_s) <= patience_s)
            return fault->what;
    return NULL;
}

void account_lose_lines(struct soak_account *account, unsigned line, const char *reason)
{
    load_doubt(account, line, reason);
    VEC_EACH(node, &account->nodes)
        node_blind(*node, line, reason);
}

void incident_add(struct arena *arena, incident_list *list, struct incident incident)
{
    size_t alike = 0;
    VEC_EACH(kept, list) {
        if (!kept->planned != !incident.planned || ++alike < MOST_INCIDENTS)
            continue;
        kept->until_s = fmax(kept->until_s, incident.until_s);
        kept->count += incident.count;
        kept->is_many = true;
        return;
    }
    incident.text = incident.text ? arena_strdup(arena, incident.text) : NULL;
    VEC_PUSH(arena, list, incident);
}

void account_remark(struct soak_account *account, enum severity severity,
                    const char *part, unsigned line, const char *format, ...)
{
    size_t alike = 0;
    VEC_EACH(kept, &account->findings)
        alike += kept->severity == severity;
    if (alike >= MOST_REMARKS)
        return;
    struct arena scratch = {0};
    va_list args;
    va_start(args, format);
    const char *text =
        secrets_masked(&scratch, arena_vprintf(&scratch, format, args), NULL);
    va_end(args);
    bool is_known = false;
    VEC_EACH(kept, &account->findings)
        is_known |= text_equal(kept->part, part) && text_equal(kept->text, text);
    if (!is_known)
        VEC_PUSH(account->arena, &account->findings,
                 (struct finding){severity, part, arena_strdup(account->arena, text),
                                  .line = line});
    arena_release(&scratch);
}

const char *part_name(struct arena *arena, const struct soak_part *part)
{
    return part->gpu    ? arena_printf(arena, "GPU %d", part->gpu->index)
           : part->port ? arena_printf(arena, "the port %s", part->port->name)
                        : "the node";
}

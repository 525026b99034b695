/* SPDX-License-Identifier: Apache-2.0
 * Reads the look at what is in service after a drill. */
#include <string.h>

#include "base/hostlist.h"
#include "tools/drill/account.h"
#include "tools/tool.h"

enum { NEWEST_VERSION = 1 };

static struct named_nodes listed(const struct account *account, const char *key)
{
    const char *list =
        json_get_text(json_object_get(account->observed->first, "job"), key);
    return answers_nodes(account->arena, &account->cluster, list ? list : "");
}

static void emit_rechecked(const struct account *account)
{
    struct reading *reading = account->reading;
    struct run *run = account->run;
    struct named_nodes rechecked = listed(account, "rechecked");
    VEC_EACH(node, &account->drill.radius) {
        const struct labels *labels = reading_label(reading, NULL, "node", *node);
        if (map_get(&rechecked.has, *node))
            reading_number(reading, run, "drills.rechecked", 1, NULL, labels,
                           run->line);
        else
            reading_unavailable(reading, run, "drills.rechecked",
                                "it did not come back, or its inventory did not finish",
                                labels, run->line);
    }
}

/* One figure for all: that of a node would be dropped once a spare stands in for it. */
static void emit_readmitted(const struct account *account)
{
    const struct poll *poll = account_first_good(account, "in_service", 0);
    struct named_nodes unfit = listed(account, "unfit"),
                       serving = answers_nodes(account->arena, &account->cluster,
                                               poll ? poll->output : "");
    string_list readmitted = {0};
    VEC_EACH(node, &unfit.nodes)
        if (map_get(&serving.has, *node))
            VEC_PUSH(account->arena, &readmitted, *node);
    if (!poll || serving.nodes.count == 0) {
        account_lack(account, "drills.readmitted", "`in_service` %s",
                     poll ? "lists no node of the cluster" : "did not succeed");
        return;
    }
    account_number(account, "drills.readmitted", (double)readmitted.count, poll->line);
    if (readmitted.count)
        reading_finding(account->reading, account->run, SEVERITY_P2, poll->line, NULL,
                        "in service after drill %s, although left out or not healthy: "
                        "%s. Take that out of service",
                        account->drill.id,
                        hostlist_compress(account->arena, &readmitted));
}

static int read_review(struct reading *reading, struct observed *observed,
                       struct error *err)
{
    struct account account;
    bool is_whole = account_gather(&account, reading, observed);
    if (reading_open(reading, observed->run, err) < 0)
        return -1;
    if (is_whole) {
        emit_rechecked(&account);
        emit_readmitted(&account);
    }
    reading_close(reading, observed->run);
    return 0;
}

static bool recognise_review(const char *text)
{
    return strstr(text, OBSERVED_MARK("drill-review"));
}

static int read_reviews(struct reading *reading, struct error *err)
{
    return observed_read(reading, "drill-review", NEWEST_VERSION, read_review, err);
}

const struct tool tool_drill_review = {
    .name = "drill-review",
    .summary = "The nodes in service after such a drill",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = (const char *const[]){"drills.rechecked", "drills.readmitted", NULL},
    .command = "shakedown run drills --approve",
    .explains_exit = true,
    .recognise = recognise_review,
    .read = read_reviews,
};

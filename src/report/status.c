/* SPDX-License-Identifier: Apache-2.0 */
#include "report/status.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "contract/soak.h"
#include "evidence/store.h"
#include "judge/frozen.h"

enum {
    STATUS_VERSION = 1,
    USUAL_INTERVAL_S = 60,
    BETWEEN_STAGES_S = 120, /* in which a controller judges, and records nothing */
};

/* The kernel's list of locks is read, since trying a lock could turn a writer away.
 * It has only those of this machine. */
static bool is_locked(const char *path)
{
    struct stat info;
    char line[256], file[80];
    FILE *locks = stat(path, &info) == 0 ? fopen("/proc/locks", "re") : NULL;
    if (!locks)
        return false;
    snprintf(file, sizeof file, " %02x:%02x:%llu ", major(info.st_dev),
             minor(info.st_dev), (unsigned long long)info.st_ino);
    bool found = false;
    while (!found && fgets(line, sizeof line, locks))
        found = strstr(line, file) != NULL;
    fclose(locks);
    return found;
}

static void put_age(json_t *json, const char *key, const char *time)
{
    struct tm parts = {0};
    if (!strptime(time, "%Y-%m-%dT%H:%M:%S", &parts))
        return;
    int64_t age_s = clock_now_us() / 1000000 - timegm(&parts);
    json_put_number(json, key, age_s > 0 ? (double)age_s : 0);
}

static double soak_interval_s(struct campaign *campaign)
{
    struct error ignored;
    struct contract *contract =
        campaign->pieces.count && campaign->contracts.count
            ? frozen_contract_load(campaign, VEC_LAST(&campaign->contracts), &ignored)
            : NULL;
    double interval_s =
        contract && contract->soak ? contract->soak->interval_s : USUAL_INTERVAL_S;
    contract_destroy(contract);
    return interval_s;
}

static int read_news(struct status_view *view, struct arena *scratch, struct error *err)
{
    struct stat info = {0};
    if (!campaign_is_folder(view->folder))
        return error_set(err, "%s is not an evidence folder", view->folder);
    stat(path_join(scratch, view->folder, JOURNAL_FILE), &info);
    if (view->campaign.created && !view->campaign.damage &&
        info.st_size == view->journal_size)
        return 0;
    view->journal_size = info.st_size;
    campaign_release(&view->campaign);
    if (campaign_load(&view->campaign, view->folder, err) < 0)
        return -1;
    struct gather_request request = {&view->campaign, &view->pool, .is_trusting = true};
    gathered_update(&view->streams, &request);
    view->problems = request.problems;
    if (view->campaign.damage)
        VEC_PUSH(&view->campaign.arena, &view->problems, view->campaign.damage);
    view->interval_s = soak_interval_s(&view->campaign);
    return 0;
}

static json_t *case_json(struct arena *scratch, const struct attempt *attempt)
{
    json_t *json = json_object();
    json_put_text(json, "case", attempt->name);
    json_put_text(json, "nodes", hostlist_compress(scratch, &attempt->nodes));
    json_put_text(json, "started", attempt->started);
    return json;
}

static json_t *run_json(struct arena *scratch, const struct campaign *campaign,
                        const struct stage_run *run)
{
    struct map latest = {0};
    size_t finished = 0, waiting = 0;
    json_t *json = json_object(), *in_hand = json_array();
    VEC_EACH(attempt, &campaign->attempts)
        if ((*attempt)->stage_run == run)
            map_put(scratch, &latest, (*attempt)->name, *attempt);
    VEC_EACH(entry, &campaign->attempts) {
        const struct attempt *attempt = *entry;
        if (map_get(&latest, attempt->name) != attempt)
            continue;
        finished += attempt->ended != NULL;
        if (!attempt->ended && !run->ended)
            json_array_append_new(in_hand, case_json(scratch, attempt));
    }
    VEC_EACH(planned, &campaign->planned)
        waiting += !(*planned)->settled && text_equal((*planned)->stage, run->stage) &&
                   (run->ended || !map_get(&latest, (*planned)->name));
    json_put_text(json, "stage", run->stage);
    json_put_text(json, "path", run->path);
    json_put_text(json, "started", run->started);
    json_put_bool(json, "ended", run->ended);
    json_put_number(json, "finished", (double)finished);
    json_put_number(json, "waiting", (double)waiting);
    json_object_set_new(json, "in_hand", in_hand);
    return json;
}

static json_t *left_out_json(const struct campaign *campaign)
{
    json_t *list = json_array();
    VEC_EACH(note, &campaign->notes)
        VEC_EACH(node, &note->nodes) {
            const struct note *standing = campaign_left_out(campaign, *node);
            if (standing && standing->sequence == note->sequence)
                json_array_append_new(list,
                                      json_pack("{so so}", "node", json_text(*node),
                                                "why", json_text(note->text)));
        }
    return list;
}

static const char *state_of(const struct campaign *campaign, bool is_alive)
{
    bool has_open_run = false;
    VEC_EACH(run, &campaign->stage_runs)
        has_open_run |= !(*run)->ended;
    return is_alive                  ? "running"
           : has_open_run            ? "unattended"
           : campaign->open_command  ? "stopped"
           : campaign->not_run.count ? "blocked"
                                     : "finished";
}

json_t *status_look(struct status_view *view, struct error *err)
{
    const struct campaign *campaign = &view->campaign;
    struct arena scratch = {0};
    /* Asked first: a controller that ends meanwhile must not seem to have died. */
    bool is_alive = is_locked(path_join(&scratch, view->folder, LOCK_FILE)) &&
                    is_locked(view->folder);
    if (read_news(view, &scratch, err) < 0) {
        arena_release(&scratch);
        return NULL;
    }
    view->was_alive |= is_alive;
    json_t *json = json_pack("{si}", "version", STATUS_VERSION);
    json_put_text(json, "folder", view->folder);
    json_put_bool(json, "simulated", campaign->simulated);
    json_put_text(json, "state", state_of(campaign, is_alive));
    put_age(json, "entry_age_s", campaign->updated);
    if (campaign->pieces.count)
        put_age(json, "piece_age_s", VEC_LAST(&campaign->pieces)->time);
    if (campaign->stage_runs.count)
        json_object_set_new(
            json, "run",
            run_json(&scratch, campaign, *VEC_LAST(&campaign->stage_runs)));
    json_object_set_new(json, "not_run", json_text_list(&campaign->not_run));
    json_object_set_new(json, "left_out", left_out_json(campaign));
    json_object_set_new(json, "soaks", status_soaks(view));
    json_object_set_new(json, "damage", json_text_list(&view->problems));
    arena_release(&scratch);
    return json;
}

/* A controller that has never been seen may be on another machine. */
bool status_may_change(const struct status_view *view, const json_t *status)
{
    const char *state = json_get_text(status, "state");
    if (view->was_alive)
        return text_equal(state, "running");
    return text_equal(state, "unattended") ||
           (text_equal(state, "stopped") &&
            json_get_integer(status, "entry_age_s", 0) < BETWEEN_STAGES_S);
}

void status_release(struct status_view *view)
{
    gathered_release(&view->streams);
    pool_release(&view->pool);
    campaign_release(&view->campaign);
}

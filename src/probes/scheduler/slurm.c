/* SPDX-License-Identifier: Apache-2.0
 * Our jobs on Slurm. Their marks come back through a file in the shared folder. */
#include "base/slurm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "probes/scheduler/slurm.h"

enum { MARKS_LIMIT = 64 << 20 };
enum { ID, NAME, STATE, NODES, PRIORITY, QOS, PARTITION, SUBMITTED, STARTED, REASON };

/* With SBATCH_CLUSTERS, the id that sbatch prints would be someone else's for scancel.
 */
char *slurm_client(struct session *session, string_list argv, const char *input)
{
    string_list whole = WORDS("sh", "-c",
                              "unset SBATCH_ARRAY_INX SBATCH_CLUSTERS SBATCH_WAIT; "
                              "export SLURM_TIME_FORMAT=%s; " SLURM_UNFILTERED);
    list_append(&session->scratch, &whole, &argv);
    return session_ask(session, whole, input);
}

int slurm_table(struct session *session, string_list argv, size_t fields, table *rows)
{
    const char *output = slurm_client(session, argv, NULL);
    string_list lines = text_split(&session->scratch, output ? output : "", '\n');
    *rows = (table){0};
    VEC_EACH(line, &lines) {
        string_list row = text_split(&session->scratch, *line, '|');
        if (**line && row.count >= fields)
            VEC_PUSH(&session->scratch, rows, row);
    }
    return output ? 0 : -1;
}

static string_list hosts_of(struct session *session, const char *list)
{
    string_list hosts = {0};
    struct error ignored;
    if (*list && *list != '(' &&
        hostlist_expand(&session->scratch, list, &hosts, &ignored) < 0)
        hosts.count = 0;
    return hosts;
}

/* This user's jobs that bear the tag. */
static int list_own(struct session *session, const char *states, table *own)
{
    table rows;
    *own = (table){0};
    if (slurm_table(session,
                    WORDS("squeue", "--all", "--noheader", states,
                          TEXT("--user=%u", (unsigned)getuid()),
                          "--format=%i|%j|%T|%N|%Q|%q|%P|%V|%S|%r"),
                    REASON + 1, &rows) < 0)
        return -1;
    VEC_EACH(row, &rows)
        if (text_starts(row->items[NAME], TEXT("%s-", session->tag)))
            VEC_PUSH(&session->scratch, own, *row);
    return 0;
}

static const string_list *row_of(const table *rows, const struct job *job)
{
    VEC_EACH(row, rows)
        if (text_equal(row->items[ID], job->id))
            return row;
    return NULL;
}

const char *slurm_marks_path(struct session *session, const struct job *job)
{
    return TEXT("%s/%s.marks", json_get_text(session->settings, "folder"), job->name);
}

static int open_slurm(struct session *session)
{
    const char *outer = getenv("SLURM_JOB_ID"),
               *folder = json_get_text(session->settings, "folder");
    if (outer && *outer)
        return error_set(&session->err,
                         "this command runs inside Slurm job %s, whose nodes it cannot "
                         "give back; run this stage outside an allocation",
                         outer);
    if (access(folder, W_OK | X_OK) < 0)
        return error_set(&session->err,
                         "cannot write in scheduler.slurm.folder, %s: %s", folder,
                         strerror(errno));
    return 0;
}

static enum job_state state_of(const string_list *row)
{
    static const struct {
        const char *name;
        enum job_state state;
    } states[] = {
        {"PENDING", JOB_WAITING},     {"REQUEUED", JOB_WAITING},
        {"REQUEUE_FED", JOB_WAITING}, {"REQUEUE_HOLD", JOB_WAITING},
        {"EXPEDITING", JOB_WAITING},  {"RESV_DEL_HOLD", JOB_BARRED},
        {"SPECIAL_EXIT", JOB_BARRED}, {"CONFIGURING", JOB_STARTING},
        {"RUNNING", JOB_RUNNING},     {"RESIZING", JOB_RUNNING},
        {"SUSPENDED", JOB_SUSPENDED}, {"STOPPED", JOB_SUSPENDED},
        {"COMPLETING", JOB_LEAVING},  {"SIGNALING", JOB_LEAVING},
        {"STAGE_OUT", JOB_LEAVING},
    };
    static const char *const bars[] = {
        "Limit", "Partition", "Assoc", "QOS",      "Max",        "Invalid", "Held",
        "held",  "Reserv",    "Bad",   "Licenses", "NotAllowed", NULL};
    enum job_state state = JOB_ENDED;
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(row->items[STATE], states[i].name))
            state = states[i].state;
    return state == JOB_WAITING && text_has_any(row->items[REASON], bars) ? JOB_BARRED
                                                                          : state;
}

static struct sighting sighting_of(struct session *session, const struct job *job,
                                   const string_list *row)
{
    if (!row)
        return (struct sighting){JOB_ENDED};
    struct sighting sighting = {
        state_of(row),
        .reason = text_equal(row->items[REASON], "None") ? NULL : row->items[REASON],
        .qos =
            text_equal(row->items[QOS], "(null)")
                ? TEXT("partition %s", row->items[PARTITION])
                : TEXT("%s in partition %s", row->items[QOS], row->items[PARTITION])};
    sighting.has_priority = integer_parse(row->items[PRIORITY], &sighting.priority);
    if (sighting.state > JOB_WAITING && sighting.state < JOB_ENDED)
        sighting.bound = hosts_of(session, row->items[NODES]);
    if (sighting.state == JOB_ENDED)
        sighting.reason = TEXT("%s%s", row->items[STATE],
                               job->is_released || job->has_spoken
                                   ? ""
                                   : ", with no mark; do the nodes share the folder?");
    return sighting;
}

static int read_marks(struct session *session, struct job *job)
{
    struct buffer marks = {0};
    size_t *heard = session_heard(session, job, "");
    int result =
        file_read(slurm_marks_path(session, job), MARKS_LIMIT, &marks, &session->err);
    char *end;
    while (*heard < marks.length && (end = strchr(marks.data + *heard, '\n'))) {
        *end = '\0';
        session_hear(session, job, marks.data + *heard, 0);
        *heard = (size_t)(end + 1 - marks.data);
    }
    job->has_spoken = *heard > 0;
    buffer_release(&marks);
    return result;
}

/* Marks are read first: a job that has left one is then never seen as waiting. */
static int look(struct session *session)
{
    table rows;
    VEC_EACH(job, &session->jobs)
        if (read_marks(session, *job) < 0)
            return -1;
    if (list_own(session, "--states=all", &rows) < 0)
        return -1;
    VEC_EACH(job, &session->jobs)
        session_sight(session, *job, sighting_of(session, *job, row_of(&rows, *job)));
    return 0;
}

#define HOLDING "--states=CONFIGURING,RUNNING,SUSPENDED,COMPLETING"

static int survey_jobs(struct session *session, struct survey *survey, struct map *ours)
{
    table rows;
    if (slurm_table(
            session,
            WORDS("squeue", "--all", "--noheader", HOLDING, "--format=%i|%T|%N"), 3,
            &rows) < 0)
        return -1;
    VEC_EACH(row, &rows) {
        string_list hosts = hosts_of(session, row->items[2]);
        bool is_ours = false;
        VEC_EACH(job, &session->jobs)
            is_ours |= text_equal((*job)->id, row->items[0]);
        VEC_EACH(host, &hosts) {
            if (is_ours) {
                map_put(&session->scratch, ours, *host, session);
            } else if (list_has(&session->nodes, *host)) {
                json_put_text(survey->busy, *host,
                              TEXT("job %s is on it", row->items[0]));
                survey->will_pass |= text_equal(row->items[1], "COMPLETING");
            }
        }
    }
    return 0;
}

/* PrivateData hides other people's jobs, but not the state of their nodes. Our own jobs
 * are listed before and after, since one may start or end in between. */
static int survey(struct session *session, struct survey *survey)
{
    static const char *const usable[] = {"idle",  "idle~", "idle#",   "idle%",
                                         "idle!", "idle-", "planned", "reserved",
                                         "maint", NULL};
    struct map ours = {0}, states = {0};
    table rows;
    if (survey_jobs(session, survey, &ours) < 0 ||
        slurm_table(session,
                    WORDS("sinfo", "--all", "--Node", "--noheader", "--format=%N|%T"),
                    2, &rows) < 0 ||
        survey_jobs(session, survey, &ours) < 0)
        return -1;
    VEC_EACH(row, &rows)
        map_put(&session->scratch, &states, row->items[0], row->items[1]);
    VEC_EACH(node, &session->nodes) {
        const char *state = map_get(&states, *node);
        if (map_get(&ours, *node) || json_object_get(survey->busy, *node) ||
            (state && text_index(state, usable) >= 0))
            continue;
        json_put_text(survey->busy, *node,
                      state ? TEXT("Slurm has it as %s", state)
                            : "Slurm does not know it");
        survey->will_pass |= text_equal(state, "completing");
    }
    return 0;
}

static int cancel(struct session *session, const struct job *job)
{
    return slurm_client(session, WORDS("scancel", "--quiet", job->id), NULL) ? 0 : -1;
}

static int sweep(struct session *session)
{
    string_list argv = WORDS("scancel", "--quiet");
    table rows;
    if (list_own(session, "--states=all", &rows) < 0)
        return -1;
    /* Those that wait go first, or they would start on the nodes of the others. */
    for (int pass = 0; pass < 2; pass++)
        VEC_EACH(row, &rows)
            if (state_of(row) != JOB_ENDED && (state_of(row) > JOB_WAITING) == pass)
                VEC_PUSH(&session->scratch, &argv, row->items[ID]);
    return argv.count == 2 || slurm_client(session, argv, NULL) ? 0 : -1;
}

static void tidy(struct session *session)
{
    const char *folder = json_get_text(session->settings, "folder");
    string_list names = {0};
    struct error ignored;
    folder_list(&session->scratch, folder, &names, &ignored);
    VEC_EACH(name, &names)
        if (text_starts(*name, session->tag))
            unlink(path_join(&session->scratch, folder, *name));
}

static void show_start(struct session *session, const struct job *job)
{
    table rows;
    const string_list *row =
        list_own(session, "--states=all", &rows) < 0 ? NULL : row_of(&rows, job);
    if (row)
        session_print(session,
                      json_pack("{ss sI sI}", "job", job->role, "queued_s",
                                (json_int_t)integer_after(row->items[SUBMITTED], ""),
                                "scheduled_s",
                                (json_int_t)integer_after(row->items[STARTED], "")));
}

static void show_blocks(struct session *session)
{
    table rows;
    if (slurm_table(session, WORDS("scontrol", "show", "topology"), 1, &rows) < 0)
        return;
    json_t *blocks = json_object();
    VEC_EACH(row, &rows) {
        const char *line = row->items[0], *nodes = text_after(line, " Nodes=");
        if (text_starts(line, "BlockName=") && nodes)
            json_put_text(blocks, text_word(&session->scratch, text_after(line, "=")),
                          text_word(&session->scratch, nodes));
    }
    session_print(session, json_pack("{so}", "blocks", blocks));
}

static int show_shares(struct session *session)
{
    string_list shares = {0};
    table rows;
    slurm_table(session,
                WORDS("sshare", "--Users", "--parsable2", "--noheader",
                      "--format=Account,FairShare"),
                2, &rows);
    VEC_EACH(row, &rows)
        VEC_PUSH(
            &session->scratch, &shares,
            TEXT("%s in account %s", row->items[1], text_skip_space(row->items[0])));
    if (shares.count)
        session_print(
            session, json_pack("{so}", "fair_share",
                               json_text(text_join(&session->scratch, &shares, "; "))));
    return 0;
}

const struct backend backend_slurm = {open_slurm,  slurm_submit, look, survey,
                                      cancel,      sweep,        tidy, show_start,
                                      show_blocks, show_shares};

/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: what object stores and the schedulers' clients answer. A case has the
 * parts of answers.h. */
#include <stdlib.h>
#include <string.h>

#include "answers.h"
#include "base/text.h"
#include "fuzz.h"
#include "peers.h"
#include "probes/scheduler/slurm.h"
#include "probes/storage/s3.h"

static void show(const char *call, int64_t result, const struct error *err)
{
    if (result < 0)
        printf("%s: %s\n", call, err->text);
    else
        printf("%s gives %lld\n", call, (long long)result);
}

static void use_object(void *link)
{
    const struct storage_backend *s3 = &storage_s3;
    struct error err;
    char data[8] = "abcdefg";
    s3->create(link, "a", sizeof data, ACCESS_DIRECT, &err);
    if (s3->write(link, data, sizeof data, &err) == 0)
        show("commit", s3->commit(link, true, &err), &err);
    s3->open(link, "a", ACCESS_DIRECT, &err);
    int64_t length = s3->read(link, 1, data, sizeof data, &err);
    fuzz_require(length <= (int64_t)sizeof data, "a read keeps to its room");
    show("read", length, &err);
    show("look-up", s3->look_up(link, "a", &err), &err);
    show("remove", s3->remove(link, "a", &err), &err);
}

void fuzz_s3(struct buffer *input)
{
    struct storage_s3 store = {"http", "127.0.0.1:1",   "bucket",    "region",
                               "",     .part_bytes = 5, .retries = 1};
    struct storage_method method = {.s3 = &store, .wait_s = 1};
    struct storage_site site = {&method, "/bucket/shakedown-storage-0"};
    struct storage_survey survey;
    struct arena arena = {0};
    struct error err;
    pair_list parts = fuzz_parts(&arena, input->data);
    setenv("AWS_ACCESS_KEY_ID", "made-up-id", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret", 1);
    unsetenv("AWS_SESSION_TOKEN");
    answers_set(&parts);
    peers_begin("");
    show("home", storage_s3.make_home(&site, &err), &err);
    show("survey", storage_s3.survey(&site, "scratch", 1, &survey, &err), &err);
    void *link = storage_s3.connect(&site, &err);
    fuzz_require(link, "the store can be opened");
    use_object(link);
    storage_s3.disconnect(link);
    show("removal", storage_s3.remove_home(&site, &err), &err);
    peers_end();
    answers_set(NULL);
    arena_release(&arena);
}

static bool has_ended(const struct job *job)
{
    return job->state == JOB_ENDED;
}

/* The case's first part is the job's file of marks. */
static void follow_job(const struct buffer *input, const char *scheduler,
                       const char *mechanism)
{
    struct session session;
    json_t *plan =
        json_pack("{ss ss si si s[ss] s{ss ss ss}}", "scheduler", scheduler,
                  "mechanism", mechanism, "wait", 1, "watch", 1, "nodes", "n1", "n2",
                  "settings", "folder", ".", "image", "i", "queue", "q");
    peers_begin("");
    fuzz_require(session_open(&session, plan, stdout) == 0, "the plan is good");
    pair_list parts = fuzz_parts(&session.arena, input->data);
    const char *marks = parts.items[0].value;
    answers_set(&parts);
    snprintf(session.tag, sizeof session.tag, "sd");
    session.backend->open(&session);
    watch_survey(&session, false);
    session.backend->show_blocks(&session);
    session.backend->show_shares(&session);
    struct job *job = watch_submit(
        &session, (struct job){"a", 1, .share = SHARE_CPUS, .mode = "count"});
    fuzz_put(slurm_marks_path(&session, job), marks, strlen(marks));
    watch_until(&session, has_ended, job, NULL, "end");
    session.backend->show_start(&session, job);
    watch_clear(&session);
    answers_set(NULL);
    peers_end();
    session_release(&session);
}

void fuzz_slurm(struct buffer *input)
{
    follow_job(input, "slurm", "native");
}

void fuzz_kubernetes(struct buffer *input)
{
    follow_job(input, "kubernetes", "kueue");
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: the orders to a collective's rank, a training job's keeper and a
 * storage job's crew. A case is a script for peers.h, whose peer 0 gives them. */
#include <stdlib.h>
#include <string.h>

#include "child.h"
#include "fuzz.h"
#include "peers.h"
#include "probes/collective/rank.h"
#include "probes/storage/storage.h"
#include "probes/storage/worker.h"
#include "probes/train/keeper.h"

/* Orders may rightly ask for days of work, so the GPU fails after so many calls, and a
 * step that is larger than this is refused. */
enum {
    MOST_CALLS = 3000,
    MOST_THREADS = 4,
    MOST_BLOCK = 1 << 16,
    MOST_TIMED = 1 << 12
};

static int calls_left;

static unsigned do_nothing(void)
{
    return calls_left-- <= 0;
}

static const char *name_error(unsigned status)
{
    (void)status;
    return "it is worn out";
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
WRAP(const char *, vendor_open, struct arena *arena, struct vendor *vendor, bool is_amd)
{
    if (!peers_are_on())
        return __real_vendor_open(arena, vendor, is_amd);
#define FILL(member) member = (__typeof__(member))(void (*)(void))do_nothing;
#define FILL_NCCL(name, ...) FILL(vendor->nccl.name)
#define FILL_RUNTIME(name, ...) FILL(vendor->runtime.name)
    NCCL_FUNCTIONS(FILL_NCCL)
    RUNTIME_FUNCTIONS(FILL_RUNTIME, , )
    FILL(vendor->hip.choose)
    FILL(vendor->cu.launch)
    vendor->is_amd = true;
    vendor->nccl.error_name = vendor->hip.error_name = name_error;
    calls_left = MOST_CALLS;
    return NULL;
}

/* With a kernel, no size costs the host any time. */
WRAP(void, data_prepare, struct rank *rank, int device)
{
    if (peers_are_on())
        rank->kernel = (cu_function)rank;
    else
        __real_data_prepare(rank, device);
}

static void be_rank(struct mail *parent, void *context)
{
    struct rank *rank = context;
    rank->mail = parent;
    rank_place(rank, mail_await(parent), 0);
    rank_run(rank, NULL, true);
}

/* The first order is the launch. */
void fuzz_rank(struct buffer *input)
{
    struct board board = {0};
    struct rank rank = {.board = &board, .send = 1, .receive = 1, .vote = 1};
    child_run(input->data, be_rank, &rank);
    arena_release(&rank.arena);
}

static void be_keeper(struct mail *parent, void *context)
{
    (void)context;
    train_keep(parent, mail_await(parent), 1, 1);
}

/* The first order is the launch, whose process prints the case. */
void fuzz_keeper(struct buffer *input)
{
    child_run(input->data, be_keeper, NULL);
}

/* A store that takes everything, and gives back what the buffer held. */
static int store_survey(const struct storage_site *site, const char *scratch,
                        double seconds, struct storage_survey *survey,
                        struct error *err)
{
    (void)site, (void)scratch, (void)seconds, (void)survey, (void)err;
    return 0;
}

static void *store_connect(const struct storage_site *site, struct error *err)
{
    (void)err;
    return (void *)site;
}

static void store_leave(void *link)
{
    (void)link;
}

static int store_change(void *link, const char *name, struct error *err)
{
    (void)link, (void)name, (void)err;
    return 0;
}

static int store_open(void *link, const char *name, enum storage_access access,
                      struct error *err)
{
    (void)access;
    return store_change(link, name, err);
}

static int store_create(void *link, const char *name, int64_t size,
                        enum storage_access access, struct error *err)
{
    (void)size;
    return store_open(link, name, access, err);
}

static int store_write(void *link, const void *data, size_t length, struct error *err)
{
    (void)link, (void)data, (void)length, (void)err;
    return 0;
}

static int store_commit(void *link, bool durably, struct error *err)
{
    (void)link, (void)durably, (void)err;
    return 0;
}

static int64_t store_read(void *link, int64_t offset, void *data, size_t length,
                          struct error *err)
{
    (void)link, (void)offset, (void)data, (void)err;
    return (int64_t)length;
}

static int64_t store_look_up(void *link, const char *name, struct error *err)
{
    return store_change(link, name, err);
}

static const struct storage_backend store = {.survey = store_survey,
                                             .connect = store_connect,
                                             .disconnect = store_leave,
                                             .make_folder = store_change,
                                             .create = store_create,
                                             .write = store_write,
                                             .commit = store_commit,
                                             .open = store_open,
                                             .read = store_read,
                                             .close = store_leave,
                                             .look_up = store_look_up,
                                             .remove = store_change};

/* What a crew leaves to the end of its process. */
static struct {
    bool is_on;
    struct arena *arena;
    struct worker *workers;
    struct file_time *file_times;
} crew;

WRAP(int, storage_job_parse, json_t *json, const char *file, struct storage_job *job,
     struct error *err)
{
    crew.arena = &job->arena;
    return __real_storage_job_parse(json, file, job, err);
}

WRAP(bool, work_from_json, const json_t *json, struct work *work)
{
    return __real_work_from_json(json, work) &&
           (!crew.is_on ||
            (work->shelf.threads <= MOST_THREADS && work->block <= MOST_BLOCK &&
             (!work->is_sampled || work->shelf.files <= MOST_TIMED)));
}

/* A worker runs at once. It has not been given any time, so it ends after one call. */
WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*run)(void *), void *context)
{
    if (!crew.is_on)
        return __real_pthread_create(thread, attributes, run, context);
    struct worker *worker = context;
    fuzz_require(run == worker_main, "a crew starts only workers");
    crew.workers = worker - worker->index;
    crew.file_times = worker->gang->file_times;
    worker->gang->backend = &store;
    sem_post(&worker->gang->go);
    run(worker);
    return 0;
}

WRAP(int, pthread_join, pthread_t thread, void **result)
{
    crew.workers = NULL;
    crew.file_times = NULL;
    return crew.is_on ? 0 : __real_pthread_join(thread, result);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void release_crew(void)
{
    if (crew.arena)
        arena_release(crew.arena);
    free(crew.workers);
    free(crew.file_times);
    memset(&crew, 0, sizeof crew);
}

static void be_crew(struct mail *parent, void *context)
{
    (void)context;
    crew.is_on = true;
    child_at_exit(release_crew);
    storage_crew_serve(parent, 1);
}

void fuzz_crew(struct buffer *input)
{
    child_run(input->data, be_crew, NULL);
}

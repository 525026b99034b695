/* SPDX-License-Identifier: Apache-2.0
 * The steps of each path to the storage. */
#include <math.h>

#include "base/text.h"
#include "probes/storage/hub.h"

/* Files are whole grains, which suits direct I/O whatever a machine's page. */
#define GRAIN (INT64_C(64) << 10)
/* Of a node's data, so that the warm reads fit in its memory. */
#define MOST_WARM_BYTES (INT64_C(16) << 30)
#define LARGEST_FILL_FILE (INT64_C(64) << 30)
/* Of the room below a share; the rest is for the file system's own records. */
#define FILLED_SHARE 0.99
#define ENDLESS_S 1e9

struct course {
    struct storage_hub *hub;
    const struct storage_method *method;
    int64_t nodes;
    enum storage_access past_cache, for_writes;
    bool has_dataset; /* the burst's files are just what the loaders need */
};

static int64_t divide_up(int64_t total, int64_t parts)
{
    return (total + parts - 1) / parts;
}

/* Each thread gets as many files, and all are as large. */
static struct shelf share_out(const struct course *course, int64_t size, int threads,
                              int64_t largest_file)
{
    int64_t grains = divide_up(size, course->hub->job->sharers * GRAIN);
    threads = grains < threads ? (int)grains : threads;
    int64_t files =
        threads * divide_up(divide_up(grains, threads), largest_file / GRAIN);
    return (struct shelf){"data", false, files, divide_up(grains, files) * GRAIN,
                          threads};
}

static struct shelf shelf_of(const struct course *course, enum storage_path path)
{
    const struct storage_method *method = course->method;
    if (path == PATH_WRITE)
        return share_out(course, method->write.size, method->write.threads,
                         INT64_MAX / 2);
    if (path == PATH_READ)
        return share_out(course, method->read.size,
                         method->read.streams * method->read.threads,
                         method->read.file);
    if (path == PATH_METADATA)
        return (struct shelf){"shared", false, method->metadata.files,
                              method->metadata.size,
                              method->metadata.files < method->metadata.threads
                                  ? method->metadata.files
                                  : method->metadata.threads};
    int threads = method->kv.concurrency;
    return (struct shelf){"kv", true, divide_up(method->kv.objects, threads) * threads,
                          method->kv.size, threads};
}

static bool all_do(const struct course *course, const char *step,
                   const struct work *work)
{
    return storage_hub_step(course->hub, step, ALL_NODES, work);
}

static bool survey(const struct course *course, const char *step, int position)
{
    return storage_hub_step(
        course->hub, step, position,
        &(struct work){WORK_SURVEY, {"", .files = 1, .threads = 1}, .block = 1});
}

static bool tidy(const struct course *course, const char *step, enum work_op op,
                 const struct shelf *shelf)
{
    return all_do(course, step, &(struct work){op, *shelf, .block = STORAGE_PAGE});
}

static struct work writing(const struct course *course, const struct shelf *shelf,
                           int64_t block)
{
    return (struct work){WORK_WRITE, *shelf, .block = block,
                         .access = course->for_writes, .is_durable = true};
}

static struct work reading(const struct course *course, const struct shelf *shelf,
                           int64_t block)
{
    return (struct work){WORK_READ, *shelf, 1, block, course->past_cache};
}

static bool stock(const struct course *course, const struct shelf *shelf)
{
    struct work work = writing(course, shelf, course->method->write.block);
    return tidy(course, "folders", WORK_FOLDERS, shelf) &&
           all_do(course, "stock", &work);
}

/* The least that any node sees; INT64_MAX if none knows. */
static int64_t least_seen(const struct storage_hub *hub, const char *key)
{
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < hub->count; i++) {
        int64_t seen = json_get_integer(hub->nodes[i].answer, key, -1);
        least = seen >= 0 && seen < least ? seen : least;
    }
    return least;
}

/* What a fill may still write, by the last look at the free space. */
static double room_to_fill(const struct course *course)
{
    double share = course->method->fill.share,
           total = (double)least_seen(course->hub, "total_bytes"),
           unused = (double)least_seen(course->hub, "free_bytes");
    if (share > 0 && (total == (double)INT64_MAX || unused == (double)INT64_MAX))
        return 0;
    return share > 0 ? fmax(0, share * total - (total - unused)) : unused;
}

static bool fill_fits(const struct course *course, double bytes)
{
    double room = room_to_fill(course);
    if (bytes > room)
        storage_hub_problem(
            course->hub, NULL, "full",
            "the fill needs %s GB more, and %s GB are known to be free%s",
            number_format(bytes / 1e9, 4).text, number_format(room / 1e9, 4).text,
            course->method->fill.share > 0 ? " below its share" : "");
    return bytes <= room;
}

/* One step of a fill. It is rounded down, since the whole is a limit; but it has a
 * grain at least. */
static struct shelf fill_shelf(const struct course *course)
{
    const struct storage_method *method = course->method;
    int64_t size = method->fill.size ? method->fill.size
                                     : (int64_t)(FILLED_SHARE * room_to_fill(course)),
            grains = size / (STORAGE_FILL_STEPS * course->nodes * GRAIN);
    grains = grains > 0 ? grains : 1;
    struct shelf shelf = share_out(course, grains * course->nodes * GRAIN,
                                   method->write.threads, LARGEST_FILL_FILE);
    shelf.bytes = grains / shelf.files * GRAIN;
    return shelf;
}

/* Others may write too, so each step looks at the free space first. */
static void fill(const struct course *course)
{
    if (!survey(course, "room", ALL_NODES))
        return;
    struct shelf shelf = fill_shelf(course);
    double bytes = (double)(course->nodes * shelf.files) * (double)shelf.bytes;
    if (!fill_fits(course, STORAGE_FILL_STEPS * bytes))
        return;
    for (int i = 0; i < STORAGE_FILL_STEPS; i++) {
        shelf.name = arena_printf(&course->hub->arena, "fill%d", i);
        struct work work = writing(course, &shelf, course->method->write.block);
        if (!fill_fits(course, bytes) ||
            !tidy(course, "folders", WORK_FOLDERS, &shelf) ||
            !all_do(course, "fill", &work) ||
            !survey(course, i + 1 < STORAGE_FILL_STEPS ? "room" : "filled", ALL_NODES))
            return;
    }
    for (int i = 0; i < STORAGE_FILL_STEPS; i++) {
        shelf.name = arena_printf(&course->hub->arena, "fill%d", i);
        tidy(course, "clear", WORK_DELETE, &shelf);
    }
}

static void test_write(struct course *course)
{
    struct shelf shelf = shelf_of(course, PATH_WRITE),
                 dataset = shelf_of(course, PATH_READ);
    struct work burst = writing(course, &shelf, course->method->write.block),
                check = reading(course, &shelf, burst.block);
    struct storage_hub *hub = course->hub;
    if (!tidy(course, "folders", WORK_FOLDERS, &shelf) ||
        !all_do(course, "burst", &burst))
        return;
    const double *rates = storage_node_rates(hub);
    if (!all_do(course, "verify", &check) || storage_retest_wrong_data(hub, &check) ||
        !survey(course, "fullness", 0))
        return;
    storage_retest_slow_nodes(hub, &burst, rates);
    course->has_dataset = course->nodes == 1 && course->method->tests[PATH_READ] &&
                          !course->method->fill.name && shelf.files == dataset.files &&
                          shelf.bytes == dataset.bytes;
    if (!course->has_dataset)
        tidy(course, "clear", WORK_DELETE, &shelf);
    if (course->method->fill.name)
        fill(course);
}

static void read_warm(const struct course *course, struct work work)
{
    struct shelf *shelf = &work.shelf;
    int64_t fitting = MOST_WARM_BYTES / shelf->bytes / shelf->threads * shelf->threads;
    if (fitting < shelf->files)
        shelf->files = fitting ? fitting : shelf->threads;
    work.access = ACCESS_CACHED;
    work.seconds = 0;
    if (!all_do(course, "warm-up", &work))
        return;
    work.seconds = course->method->read.warm_s;
    all_do(course, "warm", &work);
}

static void test_read(struct course *course)
{
    struct shelf shelf = shelf_of(course, PATH_READ);
    struct work loaders = reading(course, &shelf, course->method->read.block);
    bool can_be_cold = course->past_cache != ACCESS_CACHED;
    loaders.is_sampled = true;
    loaders.seconds = course->method->read.cold_s;
    if ((!course->has_dataset && !stock(course, &shelf)) ||
        !survey(course, "fullness", 0))
        return;
    if (can_be_cold) {
        if (!all_do(course, "cold", &loaders) ||
            storage_retest_wrong_data(course->hub, &loaders))
            return;
        storage_retest_slow_nodes(course->hub, &loaders,
                                  storage_node_rates(course->hub));
    }
    if (!can_be_cold || course->method->read.warm_s > 0)
        read_warm(course, loaders);
    tidy(course, "clear", WORK_DELETE, &shelf);
}

/* Each step is another node's, as far as there are others, so that it finds nothing in
 * its caches. */
static void test_metadata(struct course *course)
{
    static const struct {
        const char *name;
        enum work_op op;
    } steps[] = {{"create", WORK_WRITE},
                 {"stat", WORK_STAT},
                 {"read", WORK_READ},
                 {"delete", WORK_DELETE}};
    struct work work = {.shelf = shelf_of(course, PATH_METADATA)};
    work.block = work.shelf.bytes;
    for (int is_private = 0; is_private < 2; is_private++) {
        work.shelf.name = is_private ? "private" : "shared";
        work.shelf.is_private = is_private;
        tidy(course, "folders", WORK_FOLDERS, &work.shelf);
        for (int i = 0; i < (int)COUNT_OF(steps); i++) {
            work.op = steps[i].op;
            work.shift =
                i && course->nodes > 1 ? 1 + (i - 1) % (int)(course->nodes - 1) : 0;
            all_do(course, steps[i].name, &work);
        }
    }
}

static void test_kv(struct course *course)
{
    struct shelf shelf = shelf_of(course, PATH_KV);
    struct work requests = {WORK_KV,
                            shelf,
                            1,
                            shelf.bytes,
                            course->past_cache,
                            course->method->kv.duration_s,
                            .is_durable = true,
                            .read_share = course->method->kv.read_share};
    if (stock(course, &shelf) && survey(course, "fullness", 0) &&
        all_do(course, "requests", &requests))
        tidy(course, "clear", WORK_DELETE, &shelf);
}

static void keep_up_load(struct course *course, enum storage_path path)
{
    struct shelf shelf = shelf_of(course, path);
    struct work work = path == PATH_WRITE
                           ? writing(course, &shelf, course->method->write.block)
                           : reading(course, &shelf, course->method->read.block);
    work.is_sampled = path == PATH_READ;
    work.seconds = course->hub->job->load_s > 0 ? course->hub->job->load_s : ENDLESS_S;
    course->hub->announces = path == PATH_WRITE
                                 ? tidy(course, "folders", WORK_FOLDERS, &shelf)
                                 : stock(course, &shelf);
    all_do(course, "load", &work);
}

static void check_room(const struct course *course, enum storage_path path)
{
    struct storage_hub *hub = course->hub;
    struct shelf shelf = shelf_of(course, path);
    /* The other nodes of a load are probes of their own, on the same storage. */
    int64_t files = hub->job->sharers *
                    (shelf.files + (path == PATH_KV ? KV_SLOTS * shelf.threads : 0)),
            folders = path < PATH_METADATA ? 1 : 1 + course->nodes * shelf.threads,
            free_bytes = least_seen(hub, "free_bytes"),
            free_files = least_seen(hub, "free_objects");
    double bytes =
        (double)files * (double)divide_up(shelf.bytes, STORAGE_PAGE) * STORAGE_PAGE;
    if (bytes > (double)free_bytes)
        storage_hub_problem(
            hub, NULL, "full", "the %s test needs %s GB, and %s GB are free",
            storage_path_names[path], number_format(bytes / 1e9, 4).text,
            number_format((double)free_bytes / 1e9, 4).text);
    else if (files + folders > free_files)
        storage_hub_problem(hub, NULL, "full",
                            "the %s test needs %lld inodes, and %lld are free",
                            storage_path_names[path], (long long)files + folders,
                            (long long)free_files);
}

/* All nodes go the way that all can, so that their figures compare. */
static void choose_access(struct course *course)
{
    course->past_cache = ACCESS_DIRECT;
    for (size_t i = 0; i < course->hub->count; i++) {
        const char *bypass = json_get_text(course->hub->nodes[i].answer, "bypass");
        enum storage_access best = text_equal(bypass, "direct")     ? ACCESS_DIRECT
                                   : text_equal(bypass, "eviction") ? ACCESS_EVICTED
                                                                    : ACCESS_CACHED;
        course->past_cache = best < course->past_cache ? best : course->past_cache;
    }
    course->for_writes =
        course->past_cache == ACCESS_DIRECT ? ACCESS_DIRECT : ACCESS_CACHED;
}

void storage_run_paths(struct storage_hub *hub)
{
    static void (*const tests[STORAGE_PATHS])(struct course *) = {
        test_write, test_read, test_metadata, test_kv};
    struct course course = {hub, &hub->job->method, (int64_t)hub->count};
    if (!survey(&course, "survey", ALL_NODES))
        return;
    choose_access(&course);
    for (enum storage_path path = 0; path < STORAGE_PATHS; path++)
        if (course.method->tests[path] && storage_hub_goes_on(hub))
            check_room(&course, path);
    for (enum storage_path path = 0; path < STORAGE_PATHS; path++) {
        hub->path = storage_path_names[path];
        if (course.method->tests[path] && hub->job->is_load)
            keep_up_load(&course, path);
        else if (course.method->tests[path] && !hub->saw_wrong_data)
            tests[path](&course);
    }
}

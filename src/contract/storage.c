/* SPDX-License-Identifier: Apache-2.0
 * Reads the section `storage`. */
#include "contract/storage.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "contract/storage_retrieval.h"
#include "contract/storage_s3.h"

const char *const storage_path_names[] = {"write", "read", "metadata", "kv", NULL};
const char *const storage_engine_names[] = {"shakedown", "fio", "ior", "mdtest", NULL};

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define LARGEST_SIZE (INT64_C(1) << 53)
#define LONGEST_S (7 * 86400.0)

/* Weights in 16 bits, and in 32 bits their master copy and Adam's two moments. */
enum { BYTES_PER_PARAMETER = 14 };
enum { MOST_FILES = 100000000, FULLEST_PERCENT = 95 };

struct section {
    struct arena *arena;
    struct storage_method *method;
    int64_t nodes;
    struct error *err;
};

static int read_size(const struct section *section, const struct doc *node,
                     const char *key, int64_t least, int64_t most, int64_t *size)
{
    double bytes = (double)*size;
    if (!doc_get(node, key))
        return 0;
    if (doc_measure(section->arena, node, key, "B", &bytes, section->err) < 0)
        return -1;
    if (bytes < (double)least || bytes > (double)most)
        return doc_fail(doc_get(node, key), section->err, "`%s` lies between %s and %s",
                        key, bytes_format(section->arena, (double)least),
                        bytes_format(section->arena, (double)most));
    *size = (int64_t)ceil(bytes);
    return 0;
}

static int read_block(const struct section *section, const struct doc *node,
                      const char *key, int64_t *size)
{
    if (read_size(section, node, key, STORAGE_PAGE, GIB, size) < 0)
        return -1;
    return *size % STORAGE_PAGE
               ? doc_fail(doc_get(node, key), section->err,
                          "`%s` is a multiple of 4 KiB, as direct I/O needs", key)
               : 0;
}

static int read_time(const struct section *section, const struct doc *node,
                     const char *key, double least, double *seconds)
{
    if (doc_measure(section->arena, node, key, "s", seconds, section->err) < 0)
        return -1;
    return *seconds < least || *seconds > LONGEST_S
               ? doc_fail(doc_get(node, key), section->err,
                          "`%s` lies between %g s and 7 d", key, least)
               : 0;
}

static int read_threads(const struct section *section, const struct doc *node,
                        const char *key, int *threads)
{
    return doc_integer(node, key, 1, STORAGE_MOST_THREADS, threads, section->err);
}

static int read_engine(const struct section *section, const struct doc *node,
                       const char *const *names, enum storage_engine *engine)
{
    int at = 0;
    int result = doc_choice(node, "engine", names, &at, section->err);
    *engine = (enum storage_engine)text_index(names[at], storage_engine_names);
    return result;
}

static int read_fill(const struct section *section, const struct doc *node)
{
    struct storage_method *method = section->method;
    const struct doc *given = doc_get(node, "fill");
    double percent = 0;
    if (!given)
        return 0;
    if (method->s3 || method->engine != STORAGE_OWN)
        return doc_fail(given, section->err,
                        "`fill` needs a `path`, and our own probe as the `engine`");
    if (given->kind != DOC_SCALAR || !strchr(given->text, '%')) {
        if (read_size(section, node, "fill", section->nodes * MIB, LARGEST_SIZE,
                      &method->fill.size) < 0)
            return -1;
        method->fill.name =
            arena_printf(section->arena, "fill-of-%lld", (long long)method->fill.size);
        return 0;
    }
    if (doc_measure(section->arena, node, "fill", "%", &percent, section->err) < 0)
        return -1;
    method->fill.share = percent / 100;
    method->fill.name = arena_printf(section->arena, "fill-to-%.9g%%", percent);
    return percent > 0 && percent <= FULLEST_PERCENT
               ? 0
               : doc_fail(given, section->err,
                          "as a share, `fill` lies above 0%%, and is %d%% at most",
                          FULLEST_PERCENT);
}

static int read_write(const struct section *section, const struct doc *node)
{
    __typeof__(section->method->write) *write = &section->method->write;
    const struct doc *given = doc_get(node, "parameters");
    double parameters = 0;
    write->size = section->nodes * 32 * GIB;
    write->block = 4 * MIB;
    write->threads = 8;
    if (read_size(section, node, "size", 1, LARGEST_SIZE, &write->size) < 0 ||
        read_block(section, node, "block", &write->block) < 0 ||
        read_threads(section, node, "threads", &write->threads) < 0 ||
        read_fill(section, node) < 0)
        return -1;
    if (!given)
        return 0;
    if (doc_get(node, "size"))
        return doc_fail(given, section->err, "give `size` or `parameters`, not both");
    if (given->kind != DOC_SCALAR || !number_parse(given->text, &parameters) ||
        parameters < 1 || parameters * BYTES_PER_PARAMETER > (double)LARGEST_SIZE)
        return doc_fail(given, section->err,
                        "`parameters` is a model's count of them, such as 70e9");
    write->size = (int64_t)ceil(parameters) * BYTES_PER_PARAMETER;
    return 0;
}

static int read_read(const struct section *section, const struct doc *node)
{
    __typeof__(section->method->read) *read = &section->method->read;
    bool is_ior = section->method->engine == STORAGE_IOR;
    read->size = section->nodes * 64 * GIB;
    read->file = 256 * MIB;
    read->block = MIB;
    read->threads = 4;
    read->cold_s = is_ior ? 0 : 300;
    if (read_size(section, node, "size", 1, LARGEST_SIZE, &read->size) < 0 ||
        read_size(section, node, "file", 64 << 10, LARGEST_SIZE, &read->file) < 0 ||
        read_block(section, node, "block", &read->block) < 0 ||
        read_threads(section, node, "streams", &read->streams) < 0 ||
        read_threads(section, node, "threads", &read->threads) < 0 ||
        read_time(section, node, "duration", 0, &read->cold_s) < 0)
        return -1;
    read->warm_s = section->method->s3 ? 0 : fmin(read->cold_s, 30);
    if (read->streams * read->threads > STORAGE_MOST_THREADS)
        return doc_fail(
            node, section->err,
            "%d streams of %d threads are more than the %d that a node runs",
            read->streams, read->threads, STORAGE_MOST_THREADS);
    if (read->size / section->nodes / read->file > MOST_FILES)
        return doc_fail(node, section->err,
                        "`size` and `file` make more than %d files a node", MOST_FILES);
    if (read_time(section, node, "warm", 0, &read->warm_s) < 0)
        return -1;
    return is_ior && read->cold_s + read->warm_s > 0
               ? doc_fail(node, section->err,
                          "IOR reads its data once, and cold: leave out `duration` and "
                          "`warm`, or choose another `engine`")
               : 0;
}

static int read_metadata(const struct section *section, const struct doc *node)
{
    __typeof__(section->method->metadata) *metadata = &section->method->metadata;
    metadata->size = STORAGE_PAGE;
    /* Some file systems take no more than a few million files in one folder. */
    metadata->files = section->nodes > 100 ? (int)(2000000 / section->nodes) : 20000;
    metadata->threads = 16;
    return read_size(section, node, "size", 1, 16 * MIB, &metadata->size) < 0 ||
                   doc_integer(node, "files", 1, MOST_FILES, &metadata->files,
                               section->err) < 0 ||
                   read_threads(section, node, "threads", &metadata->threads) < 0
               ? -1
               : read_engine(section, node, KEYS("shakedown", "mdtest"),
                             &metadata->engine);
}

static int read_kv(const struct section *section, const struct doc *node)
{
    __typeof__(section->method->kv) *kv = &section->method->kv;
    double percent = 80;
    kv->size = 2 * MIB;
    kv->objects = 2048;
    kv->concurrency = 32;
    kv->duration_s = 60;
    if (read_block(section, node, "size", &kv->size) < 0 ||
        doc_integer(node, "objects", 1, MOST_FILES, &kv->objects, section->err) < 0 ||
        read_threads(section, node, "concurrency", &kv->concurrency) < 0 ||
        read_time(section, node, "duration", 0.1, &kv->duration_s) < 0 ||
        doc_measure(section->arena, node, "reads", "%", &percent, section->err) < 0)
        return -1;
    kv->read_share = percent / 100;
    return percent < 1 || percent > 99 ? doc_fail(doc_get(node, "reads"), section->err,
                                                  "`reads` lies between 1%% and 99%%")
                                       : 0;
}

static int read_paths(const struct section *section, const struct doc *node)
{
    const struct doc *list = doc_get(node, "paths");
    bool *tests = section->method->tests;
    string_list names = {0};
    tests[PATH_WRITE] = tests[PATH_READ] = tests[PATH_METADATA] = !list;
    tests[PATH_KV] = !list && doc_get(node, "kv");
    if (doc_texts(section->arena, node, "paths", &names, section->err) < 0)
        return -1;
    VEC_EACH(name, &names) {
        int path = text_index(*name, storage_path_names);
        if (path < 0)
            return doc_fail(list, section->err, "a path is %s, not '%s'",
                            text_choices(section->arena, storage_path_names), *name);
        tests[path] = true;
    }
    return 0;
}

static int read_settings(const struct section *section, const struct doc *node)
{
    const struct {
        int (*read)(const struct section *section, const struct doc *node);
        const char *const *keys;
    } parts[STORAGE_PATHS] = {
        {read_write, KEYS("size", "parameters", "block", "threads", "fill")},
        {read_read,
         KEYS("size", "file", "block", "streams", "threads", "duration", "warm")},
        {read_metadata, KEYS("files", "size", "threads", "engine")},
        {read_kv, KEYS("size", "objects", "concurrency", "reads", "duration")},
    };
    for (int path = 0; path < STORAGE_PATHS; path++) {
        const char *name = storage_path_names[path];
        const struct doc *part = doc_get(node, name);
        if (part && !section->method->tests[path])
            return doc_fail(part, section->err, "`%s` is not among the `paths`", name);
        if ((part && doc_check_map(part, name, parts[path].keys, section->err) < 0) ||
            parts[path].read(section, part) < 0)
            return -1;
    }
    return 0;
}

static int read_place(const struct section *section, const struct doc *node)
{
    struct storage_method *method = section->method;
    if (doc_text(node, "path", &method->path, section->err) < 0)
        return -1;
    if (!method->path == !method->s3)
        return doc_fail(node, section->err, "`storage` needs either `path` or `s3`");
    return method->path && *method->path != '/'
               ? doc_fail(doc_get(node, "path"), section->err,
                          "`path` is a folder on the nodes, from the root")
               : 0;
}

static json_t *as_json(const struct doc *node) // NOLINT(misc-no-recursion)
{
    if (node->kind == DOC_SCALAR)
        return json_text(node->text);
    json_t *json = node->kind == DOC_MAP ? json_object() : json_array();
    VEC_EACH(child, &node->children)
        if (node->kind == DOC_MAP)
            json_object_set_new(json, (*child)->key, as_json(*child));
        else
            json_array_append_new(json, as_json(*child));
    return json;
}

static const char *as_text(struct arena *arena, const struct doc *node)
{
    struct buffer text = {0};
    json_t *json = as_json(node);
    json_add_line(&text, json);
    json_decref(json);
    return buffer_finish(&text, arena);
}

int storage_read(struct arena *arena, struct storage_method *method,
                 const struct doc *node, size_t nodes, int gpus, struct error *err)
{
    static const char *const keys[] = {"path", "paths", "engine",    "direct",
                                       "wait", "write", "read",      "metadata",
                                       "kv",   "s3",    "retrieval", NULL};
    const struct section section = {arena, method, (int64_t)nodes, err};
    *method = (struct storage_method){
        .is_direct = true, .wait_s = 300, .read.streams = gpus ? gpus : 1};
    if (doc_check_map(node, "storage", keys, err) < 0)
        return -1;
    const struct doc *s3 = doc_get(node, "s3"), *retrieval = doc_get(node, "retrieval");
    if ((s3 && !(method->s3 = storage_s3_read(arena, node, err))) ||
        (retrieval &&
         !(method->retrieval = storage_retrieval_read(arena, retrieval, err))))
        return -1;
    if (retrieval && node->children.count == 1) {
        method->text = as_text(arena, node);
        return read_settings(&section, node);
    }
    if (read_place(&section, node) < 0 || read_paths(&section, node) < 0 ||
        read_engine(&section, node, KEYS("shakedown", "fio", "ior"), &method->engine) <
            0 ||
        doc_bool(node, "direct", &method->is_direct, err) < 0 ||
        read_time(&section, node, "wait", 1, &method->wait_s) < 0 ||
        read_settings(&section, node) < 0)
        return -1;
    method->text = as_text(arena, node);
    return 0;
}

const char *storage_protocol(const struct storage_method *method)
{
    return method->s3 ? "s3" : "posix";
}

const char *storage_root(struct arena *arena, const struct storage_method *method)
{
    const struct storage_s3 *store = method->s3;
    return store ? arena_printf(arena, "/%s%s%s", store->bucket,
                                *store->prefix ? "/" : "", store->prefix)
                 : method->path;
}

struct storage_extent storage_extent_of(const struct storage_method *method,
                                        enum storage_path path, double nodes)
{
    const struct storage_extent extents[STORAGE_PATHS] = {
        {(double)method->write.size},
        {(double)method->read.size, method->read.cold_s},
        {nodes * method->metadata.files * (double)method->metadata.size},
        {nodes * method->kv.objects * (double)method->kv.size, method->kv.duration_s}};
    return extents[path];
}

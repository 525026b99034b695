/* SPDX-License-Identifier: Apache-2.0
 * The section `storage`: where the storage is, and how each path to it is loaded. */
#pragma once

#include "base/json.h"
#include "contract/doc.h"

enum storage_path { PATH_WRITE, PATH_READ, PATH_METADATA, PATH_KV, STORAGE_PATHS };
extern const char *const storage_path_names[];

enum storage_engine { STORAGE_OWN, STORAGE_FIO, STORAGE_IOR, STORAGE_MDTEST };
extern const char *const storage_engine_names[];

/* Blocks are whole pages, as direct I/O needs. */
enum { STORAGE_PAGE = 4096, STORAGE_MOST_THREADS = 1024 };
enum { STORAGE_FILL_STEPS = 10 };

/* Sizes are bytes. A `size` of write or read is the whole job's; counts are a node's.
 */
struct storage_method {
    const char *path;            /* NULL with `s3` */
    const struct storage_s3 *s3; /* NULL with `path` */
    const struct storage_retrieval *retrieval;
    bool tests[STORAGE_PATHS];
    enum storage_engine engine; /* of write and read */
    bool is_direct;             /* where the file system allows it */
    double wait_s;              /* for one call on the storage */
    struct {
        int64_t size, block;
        int threads;
    } write;
    /* After the burst: so many bytes, or until that share is in use. 0 for neither. */
    struct {
        int64_t size;
        double share;
        const char *name; /* as the label `pattern`; NULL if there is no fill */
    } fill;
    struct {
        int64_t size, file, block;
        int streams, threads;  /* a stream for each GPU, and the threads of each */
        double cold_s, warm_s; /* 0 for one pass; for no warm reads */
    } read;
    struct {
        enum storage_engine engine;
        int64_t size;
        int files, threads;
    } metadata;
    struct {
        int64_t size;
        int objects, concurrency;
        double read_share, duration_s;
    } kv;
    const char *text; /* the section as JSON, which the probe reads with this code */
};

/* Fills in the defaults. `gpus` is a node's, or 0 if that is not known. */
int storage_read(struct arena *arena, struct storage_method *method,
                 const struct doc *node, size_t nodes, int gpus, struct error *err);
/* "posix" or "s3". */
const char *storage_protocol(const struct storage_method *method);
/* Where tests make their folders, from the root: "/mnt/data", "/BUCKET/PREFIX". */
const char *storage_root(struct arena *arena, const struct storage_method *method);

/* The least that counts as a test of a path. */
struct storage_extent {
    double bytes;   /* that all the nodes store */
    double seconds; /* of the cold reads or the requests; or 0 */
};
struct storage_extent storage_extent_of(const struct storage_method *method,
                                        enum storage_path path, double nodes);

/* SPDX-License-Identifier: Apache-2.0
 * The section `storage` in words, and what it means for the gates. */
#include "contract/methods.h"
#include "contract/storage.h"
#include "contract/storage_retrieval.h"
#include "contract/storage_s3.h"

#include <math.h>

#include "base/text.h"
#include "evidence/task.h"

static const char *size_text(struct arena *arena, int64_t bytes)
{
    return bytes_format(arena, (double)bytes);
}

static void describe_read(struct arena *arena, struct buffer *text,
                          const struct storage_method *method)
{
    buffer_printf(text,
                  "; read %s in files of up to %s and blocks of %s, by %d x %d threads "
                  "a node, cold ",
                  size_text(arena, method->read.size),
                  size_text(arena, method->read.file),
                  size_text(arena, method->read.block), method->read.streams,
                  method->read.threads);
    if (method->read.cold_s > 0)
        buffer_printf(text, "for %g s", method->read.cold_s);
    else
        buffer_puts(text, "once");
    if (method->read.warm_s > 0)
        buffer_printf(text, " and warm for %g s", method->read.warm_s);
}

static const char *describe(struct arena *arena, const struct contract *contract)
{
    const struct storage_method *method = contract->storage;
    struct buffer text = {0};
    if (method->path)
        buffer_printf(&text, "%s, %s direct I/O", method->path,
                      method->is_direct ? "with" : "without");
    if (method->s3)
        buffer_puts(&text, storage_s3_describe(arena, method->s3));
    if (method->retrieval) {
        buffer_separate(&text, "; ");
        buffer_puts(&text, storage_retrieval_describe(arena, method->retrieval));
    }
    if (method->engine != STORAGE_OWN)
        buffer_printf(&text, "; data moved by %s",
                      storage_engine_names[method->engine]);
    if (method->tests[PATH_WRITE])
        buffer_printf(&text, "; write %s in blocks of %s, by %d threads a node",
                      size_text(arena, method->write.size),
                      size_text(arena, method->write.block), method->write.threads);
    if (method->fill.size)
        buffer_printf(&text, ", then a fill of %s",
                      size_text(arena, method->fill.size));
    else if (method->fill.name)
        buffer_printf(&text, ", then a fill to %g%%", 100 * method->fill.share);
    if (method->tests[PATH_READ])
        describe_read(arena, &text, method);
    if (method->tests[PATH_METADATA])
        buffer_printf(&text, "; metadata of %d files of %s, by %d threads of %s a node",
                      method->metadata.files, size_text(arena, method->metadata.size),
                      method->metadata.threads,
                      storage_engine_names[method->metadata.engine]);
    if (method->tests[PATH_KV])
        buffer_printf(&text,
                      "; a KV cache of %d objects of %s and %d requests at once a "
                      "node, %g%% of them reads, for %g s",
                      method->kv.objects, size_text(arena, method->kv.size),
                      method->kv.concurrency, 100 * method->kv.read_share,
                      method->kv.duration_s);
    buffer_printf(&text, "; a wait of %g s", method->wait_s);
    return buffer_finish(&text, arena);
}

static void add_default(struct arena *arena, struct gate *gate, const char *key,
                        const char *value)
{
    if (!gate_term(gate, key))
        VEC_PUSH(arena, &gate->where,
                 (struct term){key, TERM_VALUES, TASK_WORDS(arena, value), .any = true,
                               .is_default = true});
}

static void add_range(struct arena *arena, struct gate *gate, const char *key,
                      double least, double most)
{
    if (!gate_term(gate, key))
        VEC_PUSH(arena, &gate->where,
                 (struct term){key, TERM_RANGE, .low = least, .high = most,
                               .is_default = true});
}

static void add_floor(struct arena *arena, struct gate *gate, const char *key,
                      double least)
{
    add_range(arena, gate, key, least, INFINITY);
}

/* Larger blocks and more threads give higher rates from the same storage. A KV cache is
 * judged by its tails, for which they are harder. */
static void demand_transfers(struct arena *arena, struct gate *gate,
                             const struct storage_method *method,
                             enum storage_path path)
{
    const struct {
        int64_t block;
        int threads;
    } agreed[STORAGE_PATHS] = {
        {method->write.block, method->write.threads},
        {method->read.block, method->read.streams * method->read.threads},
        {method->metadata.size, method->metadata.threads},
        {method->kv.size, method->kv.concurrency}};
    double block = (double)agreed[path].block, threads = agreed[path].threads;
    bool is_kv = path == PATH_KV;
    add_range(arena, gate, "concurrency", is_kv ? threads : 1,
              is_kv ? INFINITY : threads);
    add_range(arena, gate, "block", is_kv ? block : 1, is_kv ? INFINITY : block);
}

/* Nodes that took a path one by one, elsewhere, or with less data or time,
 * have not been through it. */
static void demand_whole_job(struct contract *contract, struct gate *gate)
{
    const struct storage_method *method = contract->storage;
    const struct term *test = gate_term(gate, "test");
    int path = test && test->values.count == 1
                   ? text_index(test->values.items[0], storage_path_names)
                   : -1;
    if (path < 0)
        return;
    struct arena *arena = &contract->arena;
    double nodes = (double)contract->cluster.nodes.count - contract->spares;
    struct storage_extent least =
        storage_extent_of(method, (enum storage_path)path, nodes);
    add_floor(arena, gate, "nodes", nodes);
    add_floor(arena, gate, "size", least.bytes);
    if (storage_root(arena, method))
        add_default(arena, gate, "root", storage_root(arena, method));
    if (least.seconds > 0)
        add_floor(arena, gate, "lasting", floor(least.seconds));
    demand_transfers(arena, gate, method, (enum storage_path)path);
    /* `storage.gpu_read` is divided by the GPUs that the job was told of. */
    if (path == PATH_READ && contract->cluster.gpus_per_node)
        add_floor(arena, gate, "gpus", nodes * contract->cluster.gpus_per_node);
}

/* A smaller fill, or one elsewhere, says nothing of the agreed one. */
static void demand_whole_fill(struct contract *contract, struct gate *gate)
{
    struct arena *arena = &contract->arena;
    add_default(arena, gate, "pattern", contract->storage->fill.name);
    add_default(arena, gate, "root", contract->storage->path);
    add_floor(arena, gate, "nodes",
              (double)contract->cluster.nodes.count - contract->spares);
}

/* A limit is meant for the storage and not for a cache, over the agreed protocol. */
static void add_defaults(struct contract *contract, struct gate *gate)
{
    static const char *const of_reads[] = {"storage.read",
                                           "storage.node_read",
                                           "storage.gpu_read",
                                           "storage.iops",
                                           "storage.kv_rate",
                                           "storage.latency",
                                           "storage.node_latency",
                                           "storage.metadata_rate",
                                           "storage.node_metadata_rate",
                                           NULL};
    if (storage_retrieval_add_defaults(contract, gate) ||
        !class_is_waivable(gate->class))
        return;
    add_default(&contract->arena, gate, "protocol",
                storage_protocol(contract->storage));
    if (text_index(gate->metric, of_reads) >= 0)
        add_default(&contract->arena, gate, "cache", "cold");
    if (text_equal(gate->metric, "storage.tested"))
        demand_whole_job(contract, gate);
    if (contract->storage->fill.name && text_starts(gate->metric, "storage.fill"))
        demand_whole_fill(contract, gate);
}

static int read_section(struct contract *contract, const struct doc *node,
                        struct error *err)
{
    struct storage_method *method = ARENA_NEW(&contract->arena, struct storage_method);
    contract->storage = method;
    return storage_read(&contract->arena, method, node, contract->cluster.nodes.count,
                        contract->cluster.gpus_per_node, err) < 0
               ? -1
               : storage_retrieval_check(contract, doc_get(node, "retrieval"), err);
}

static int has_trait(const struct contract *contract, const char *trait)
{
    static const struct storage_method none;
    const struct storage_method *method = contract->storage ? contract->storage : &none;
    bool is_own = method->engine == STORAGE_OWN;
    int path = text_index(trait, storage_path_names);
    if (path >= 0)
        return method->tests[path];
    if (text_equal(trait, "fill"))
        return method->fill.name != NULL;
    if (text_equal(trait, "own-write"))
        return is_own && method->tests[PATH_WRITE];
    if (text_equal(trait, "own-read"))
        return is_own && method->tests[PATH_READ];
    return -1;
}

const struct method_section method_storage = {STAGE_STORAGE,
                                              "storage",
                                              read_section,
                                              describe,
                                              has_trait,
                                              add_defaults,
                                              storage_retrieval_derive_gates,
                                              .narrows_own_gates = true};

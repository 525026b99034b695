/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/storage/work.h"

#include "base/text.h"

#define MOST (INT64_MAX / 4) /* of files, or bytes in a block, so that sums hold */

static const char *const op_names[] = {"survey", "folders", "write", "read",
                                       "stat",   "delete",  "kv",    NULL};
static const char *const access_names[] = {"cached", "evicted", "direct", NULL};

json_t *work_json(const struct work *work)
{
    const struct shelf *shelf = &work->shelf;
    return json_pack(
        "{ss ss sb sI sI si si sI ss sf sb sb sf}", "op", op_names[work->op], "shelf",
        shelf->name, "private", shelf->is_private, "files", (json_int_t)shelf->files,
        "file_bytes", (json_int_t)shelf->bytes, "threads", shelf->threads, "shift",
        work->shift, "block", (json_int_t)work->block, "access",
        access_names[work->access], "duration", work->seconds, "durable",
        work->is_durable, "sampled", work->is_sampled, "read_share", work->read_share);
}

bool work_from_json(const json_t *json, struct work *work)
{
    int op = text_index(json_get_text(json, "op"), op_names),
        access = text_index(json_get_text(json, "access"), access_names);
    *work = (struct work){.op = (enum work_op)op,
                          .shelf = {json_get_text(json, "shelf"),
                                    json_is_true(json_object_get(json, "private")),
                                    json_get_integer(json, "files", 0),
                                    json_get_integer(json, "file_bytes", 0),
                                    (int)json_get_integer(json, "threads", 0)},
                          .shift = (int)json_get_integer(json, "shift", 0),
                          .block = json_get_integer(json, "block", 0),
                          .access = (enum storage_access)access,
                          .seconds = json_get_number(json, "duration", 0),
                          .is_durable = json_is_true(json_object_get(json, "durable")),
                          .is_sampled = json_is_true(json_object_get(json, "sampled")),
                          .read_share = json_get_number(json, "read_share", 0)};
    return op >= 0 && access >= 0 && work->shelf.name && work->shelf.threads > 0 &&
           work->shelf.threads <= STORAGE_MOST_THREADS &&
           work->shelf.files >= work->shelf.threads && work->block > 0 &&
           work->block <= MOST && work->shelf.files <= MOST && work->shelf.bytes >= 0 &&
           (op != WORK_KV || work->block >= work->shelf.bytes);
}

struct object_name shelf_folder(const struct shelf *shelf, int owner, int thread)
{
    struct object_name name;
    if (shelf->is_private)
        snprintf(name.text, sizeof name.text, "%.16s.%d.%d", shelf->name, owner,
                 thread);
    else
        snprintf(name.text, sizeof name.text, "%.16s", shelf->name);
    return name;
}

struct object_name shelf_object(const struct shelf *shelf, int owner, int64_t index)
{
    struct object_name name;
    snprintf(name.text, sizeof name.text, "%.48s/%d.%lld",
             shelf_folder(shelf, owner, (int)(index % shelf->threads)).text, owner,
             (long long)index);
    return name;
}

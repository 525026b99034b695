/* SPDX-License-Identifier: Apache-2.0 */
/* The append-only journal, whose entries chain by hash. */
#pragma once

#include "base/digest.h"
#include "base/json.h"

#define JOURNAL_FILE "journal.jsonl"
/* Names the last entry, since a chain alone cannot show that its end was cut off. */
#define JOURNAL_HEAD_FILE "journal.head"

/* Where a journal ends. */
struct journal {
    int64_t sequence;
    struct digest last;
    uint64_t length;
    struct buffer pending; /* entries added and not yet committed */
};

typedef int (*journal_visitor)(void *context, const json_t *entry, struct error *err);

/* Visit each entry that the chain vouches for, in order. Returns -1 at the first
 * damage, having visited what came before it. What a crash left half written is no
 * damage: it was never committed. */
int journal_replay(struct journal *journal, const char *folder, journal_visitor visit,
                   void *context, struct error *err);

/* Whether the folder holds just this journal, and its head. Only hashes are compared.
 */
bool journal_is_stored(const struct journal *journal, const char *folder);

/* Start an empty journal. */
int journal_create(struct journal *journal, const char *folder, struct error *err);
/* Make an entry of the fields given, which are consumed. The caller releases it. */
json_t *journal_add(struct journal *journal, const char *type, json_t *fields);
/* The same for an entry that is copied from another journal, and keeps its time. */
json_t *journal_add_at(struct journal *journal, const char *time, const char *type,
                       json_t *fields);
/* Make the added entries durable. */
int journal_commit(struct journal *journal, const char *folder, struct error *err);
void journal_release(struct journal *journal);

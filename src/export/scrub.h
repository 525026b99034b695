/* SPDX-License-Identifier: Apache-2.0 */
/* Finds identifiers in text, and puts their aliases in their place. */
#pragma once

#pragma once

#include "base/buffer.h"
#include "export/aliases.h"

/* A name that is also an ordinary word (`gpu`, `a`) is taken for a name only where one
 * is expected, and that depends on the kind of text. */
enum text_kind {
    TEXT_LOG,
    TEXT_PROSE, /* also YAML and JSON */
    TEXT_CASE,  /* the name of a case, or a word of a command */
    TEXT_NAMES, /* a path, or a list of hosts */
    TEXT_DRAWN, /* made by us from the rest, in our words: only names with a digit */
};

struct name_node;

struct renamed_digest {
    const char *old, *new; /* of one length */
};

/* Ready to use when zeroed. Learn all text, settle, and only then replace. */
struct scrubber {
    struct aliases table;
    struct name_node *roots[256];
    struct map words;    /* ordinary ones, in lower case */
    struct map versions; /* which may look like addresses */
    VEC(struct renamed_digest) digests;
};

/* Say which words are ordinary. Do so before adding names. */
void scrub_add_words(struct scrubber *scrubber, const char *text);
void scrub_add_version(struct scrubber *scrubber, const char *text);
/* Read the table of an earlier export. */
int scrub_read_table(struct scrubber *scrubber, const char *path, struct error *err);

/* A host may be an address, or have a domain. Placeholders such as N/A are ignored. */
void scrub_add(struct scrubber *scrubber, enum alias_kind kind, const char *name);
void scrub_learn(struct scrubber *scrubber, const char *text, enum text_kind kind);
int scrub_settle(struct scrubber *scrubber, struct error *err);

/* Append the text with its aliases. Lines keep their numbers. */
void scrub_replace(struct scrubber *scrubber, const char *text, enum text_kind kind,
                   struct buffer *out);
const char *scrub_copy(struct scrubber *scrubber, struct arena *arena, const char *text,
                       enum text_kind kind);
/* The first identifier that the text holds, or NULL. */
const struct alias *scrub_search(struct scrubber *scrubber, const char *text,
                                 enum text_kind kind);
void scrub_release(struct scrubber *scrubber);

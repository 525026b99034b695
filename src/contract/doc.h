/* SPDX-License-Identifier: Apache-2.0 */
/* A YAML document as a tree whose nodes know their file and line. */
#pragma once

#include <stdint.h>

#include "base/units.h"

enum {
    DOC_SIZE_LIMIT = 4 << 20,
    DOC_DEPTH_LIMIT = 32,
    DOC_KEY_LIMIT = 2000, /* of one map */
    DOC_ALIAS_LIMIT = 10000,
    DOC_NODE_LIMIT = 500000, /* with aliases expanded */
};

enum doc_kind { DOC_SCALAR, DOC_LIST, DOC_MAP };

struct doc {
    enum doc_kind kind;
    const char *file;
    unsigned line;
    const char *key;  /* in its parent, if that is a map */
    const char *text; /* of a scalar; "" for null */
    bool quoted;
    VEC(const struct doc *) children;
    size_t weight, depth; /* with aliases expanded */
};

/* Parse one document of decoded text. Merge keys are applied, and a key that
 * appears twice is refused. Every error here starts with "file:line: ". */
const struct doc *doc_parse(struct arena *arena, const char *file, const char *text,
                            struct error *err);

void doc_locate(const struct doc *node, struct error *err);
/* Fail at a node; or add its place to the error already set. Both yield -1. */
#define doc_fail(node, err, ...) (error_format(err, __VA_ARGS__), doc_wrap(node, err))
#define doc_wrap(node, err) (doc_locate(node, err), error_failed())

/* A member of a map, or NULL. `map` may be NULL. */
const struct doc *doc_get(const struct doc *map, const char *key);
/* Require a map, with only these keys unless `keys` is NULL. `what` names it. */
int doc_check_map(const struct doc *node, const char *what, const char *const *keys,
                  struct error *err);
/* The same, and that each of `needed` is there. */
int doc_check_entry(const struct doc *node, const char *what, const char *const *keys,
                    const char *const *needed, struct error *err);

/* Each of these reads the member `key`, and leaves *out alone if it is absent. */
int doc_text(const struct doc *map, const char *key, const char **out,
             struct error *err);
int doc_bool(const struct doc *map, const char *key, bool *out, struct error *err);
int doc_integer(const struct doc *map, const char *key, int least, int most, int *out,
                struct error *err);
int doc_choice(const struct doc *map, const char *key, const char *const *names,
               int *out, struct error *err);
/* The same, but gives the entry of `names` and not its position. */
int doc_word(const struct doc *map, const char *key, const char *const *names,
             const char **out, struct error *err);
int doc_date(const struct doc *map, const char *key, int64_t *out, struct error *err);
int doc_measure(struct arena *arena, const struct doc *map, const char *key,
                const char *unit, double *out, struct error *err);
/* One scalar, or a list of them. */
int doc_texts(struct arena *arena, const struct doc *map, const char *key,
              string_list *out, struct error *err);
/* A host list, or a list of them. */
int doc_hosts(struct arena *arena, const struct doc *map, const char *key,
              string_list *out, struct error *err);
/* The entries of a list; none if the key is absent or empty. */
int doc_entries(const struct doc *map, const char *key,
                const struct doc *const **entries, size_t *count, struct error *err);

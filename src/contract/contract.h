/* SPDX-License-Identifier: Apache-2.0 */
/* A contract with its profile expanded: every pass condition, fixed beforehand. */
#pragma once

#include "base/json.h"
#include "contract/cluster.h"
#include "contract/collectives.h"
#include "contract/gate.h"
#include "contract/train.h"
#include "contract/waiver.h"

enum { CONTRACT_VERSION = 1 };

enum scope {
    SCOPE_PARTIAL,
    SCOPE_LAB,
    SCOPE_PRODUCTION,
    SCOPE_PURCHASE, /* production, measured by the supplier and again by the buyer */
    SCOPE_SHARED,   /* production, with tenant isolation */
};
extern const char *const scope_names[];
extern const char *const layer_names[];

struct pair {
    const char *key, *value;
};
typedef VEC(struct pair) pair_list;
const char *pairs_get(const pair_list *pairs, const char *key);

/* A gate, or a condition in words, that the parties agreed to leave out. */
struct exclusion {
    const char *gate, *condition, *reason;
};

/* A figure to compare with, and the conditions under which it was taken. */
struct reference_result {
    const char *metric;
    struct quantity value;
    pair_list labels;
};

struct baseline {
    const char *name, *source;
    VEC(struct reference_result) results;
};

/* A profile as it was read, so that the evidence can keep it. */
struct profile_text {
    const char *name, *text;
    bool is_builtin;
};

/* A script of the site's, which prints measurements on each node. */
struct site_check {
    const char *id, *script;
    int64_t deadline_ms;
    bool is_stress;
};

struct contract {
    struct arena arena;
    const char *file, *name;
    struct buffer bytes; /* as they were saved; their hash freezes the contract */
    VEC(struct profile_text) profiles;
    bool is_frozen; /* it comes from a folder: a release has accepted it, so this one
                       must */

    enum scope scope;
    struct cluster cluster;
    int spares;
    stage_set stages, optional_stages;
    const char *workload_name, *workload_kind; /* training or inference */
    bool sharded;
    pair_list environment; /* the site's declared settings */
    VEC(struct site_check) checks;
    struct collective_method collectives;
    stage_set described; /* by a section of their name, which is then one of these: */
    struct train_method train;
    const struct storage_method *storage;
    const struct scheduler_method *scheduler;
    const struct contention_method *contention;
    const struct inference_method *inference;
    const struct drills_method *drills;
    const struct soak_method *soak;
    pair_list owners; /* layer -> party */
    pair_list label_roles;
    const char *escalation, *evidence_period;
    const char *precautions; /* the section `safety` as one statement; may be NULL */
    stage_set barred_stages; /* which `run` must not start */
    VEC(pair_list) software; /* the approved combinations: metric -> version */
    struct baseline baseline;

    VEC(struct gate) gates;
    VEC(struct exclusion) exclusions;
    waiver_list waivers;
    string_list warnings;
};

/* Finds the text of a profile. NULL means the built-in ones, and files beside the
 * contract. */
struct profile_source {
    int (*read)(void *context, const char *name, struct buffer *text,
                struct error *err);
    void *context;
};

/* Both return NULL, with the file, line and cause in *err. */
struct contract *contract_load(const char *path, struct error *err);
struct contract *contract_parse(const char *file, const void *bytes, size_t length,
                                const struct profile_source *profiles,
                                struct error *err);
void contract_destroy(struct contract *contract);

const struct gate *contract_gate(const struct contract *contract, const char *id);
/* Fails, naming the nearest, unless a gate has that id or was excluded. */
int contract_require_gate(const struct contract *contract, const char *id,
                          struct error *err);
/* The site's settings, as NAME=VALUE. */
string_list contract_environment(struct arena *arena, const struct contract *contract);
/* Let spares stand in for any number of nodes, to ask how the rest would be judged. */
void contract_spare_all(struct contract *contract);
bool contract_claims_production(const struct contract *contract);
/* The stages that a production claim needs of this cluster and workload. */
stage_set contract_production_stages(const struct contract *contract);
enum label_role contract_label_role(const struct contract *contract, const char *key);
/* Who answers for a failure of the gate; may be NULL. */
const char *contract_owner(const struct contract *contract, const struct gate *gate);

/* Every term in words, under a key of its own: what `explain` prints, and what two
 * versions of a contract are compared by. Gates are under "gate ID". */
pair_list contract_terms(struct arena *arena, const struct contract *contract);
/* What changed from one version to the next, a sentence each. */
string_list contract_changes(struct arena *arena, const struct contract *before,
                             const struct contract *after);

/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the contract loader share. Not for use outside this folder. */
#pragma once

#include "contract/contract.h"

struct loaded_profile {
    const char *name;
    const struct doc *root;
};

struct loader {
    struct contract *contract;
    struct arena *arena;
    const struct doc *root;
    const struct profile_source *source;
    VEC(struct loaded_profile) profiles; /* the included before the including */
    string_list dropped;                 /* ids of gates that do not apply here */
    bool lists_stages;
    struct error *err;
};

/* Read a profile and those that it includes, once each. `from` is what names it. */
int load_profile(struct loader *l, const char *name, const struct doc *from);
/* Settle the contract's gates, once its cluster, sections and stages are read. */
int load_gates(struct loader *l);

/* Read a `where` map; `node` may be NULL. */
int where_read(struct contract *contract, const struct doc *node, term_list *terms,
               struct error *err);
/* Read one entry of `gates`. A profile's may ask for more than the contract knows. */
int gate_read(struct contract *contract, const struct doc *node, const char *profile,
              struct gate *gate, struct error *err);
/* Check a name that is to be a gate's id. */
int gate_check_id(const struct doc *node, const char *id, struct error *err);

/* Read the sections that describe the agreement, and add the gates that follow from
 * them: workload, software, baseline, attestations, prerequisites, support. */
int site_read(struct contract *contract, const struct doc *site, struct error *err);
/* A map of plain values; `node` may be NULL. `values`, unless NULL, are those allowed.
 */
int sections_read_pairs(struct arena *arena, const struct doc *node, const char *what,
                        const char *const *keys, const char *const *values,
                        pair_list *pairs, struct error *err);
int sections_read(struct contract *contract, const struct doc *root, struct error *err);
int sections_add_gates(struct contract *contract, const struct doc *root,
                       struct error *err);

/* The path of a file that the contract names. */
const char *contract_path_beside(struct contract *contract, const char *name);
/* Fill the cluster's topology from the file that its map `node` names, and from its
 * hosts. The file's text joins the profiles, so that the evidence keeps it. */
int rail_map_read(struct contract *contract, const struct doc *node,
                  const struct profile_source *source, struct error *err);

/* Add the gates that check the cluster's description, and the built-in ones. */
void derive_cluster_gates(struct contract *contract);
void derive_builtin_gates(struct contract *contract);
/* Add a gate, or replace the one with its id. */
void contract_put_gate(struct contract *contract, const struct gate *gate);
void gate_allow(struct arena *arena, struct gate *gate, const char *text);

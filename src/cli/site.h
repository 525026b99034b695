/* SPDX-License-Identifier: Apache-2.0 */
/* The options that say how to reach nodes, which several commands share. */
#pragma once

#include "cli/cli.h"
#include "launch/launcher.h"

// clang-format off
#define OPTIONS_SITE \
    {"launcher", "L", "How to reach the nodes: local (default), ssh, slurm or kubernetes", false}, \
    {"nodes", "LIST", "A host list, or @FILE", false}, \
    {"agent", "FILE", "A build of shakedown for nodes that this one cannot run on", true}, \
    {"patience", "TIME", "How long a node may take to answer (30s; doctor: 8s)", false}, \
    {"ssh-config", "FILE", "ssh: another configuration file", false}, \
    {"ssh-option", "NAME=VALUE", "ssh: an option, as for ssh -o", true}, \
    {"partition", "NAME", "slurm: the partition of a new allocation", false}, \
    {"account", "NAME", "slurm: its account", false}, \
    {"reservation", "NAME", "slurm: its reservation", false}, \
    {"gpus", "N", "slurm: its GPUs on each node", false}, \
    {"salloc-option", "OPTION", "slurm: another, as in --salloc-option=--qos=high", true}, \
    {"srun-option", "OPTION", "slurm: for the agents, as in --srun-option=--container-image=X", true}, \
    {"context", "NAME", "kubernetes: kubectl's context", false}, \
    {"namespace", "NAME", "kubernetes: the namespace", false}, \
    {"pod-template", "FILE", "kubernetes: a pod to start on each node", false}, \
    {"pods", "SELECTOR", "kubernetes: use running pods with these labels instead", false}, \
    {"container", "NAME", "kubernetes: the container to work in (default: the first)", false}
// clang-format on

/* Fill in all but the tag. Release site->arena either way. */
int site_from_args(struct args *args, struct site *site, struct error *err);
/* --nodes, or else the launcher's own choice. */
int site_nodes(struct args *args, struct site *site, string_list *nodes,
               struct error *err);
/* --nodes, else the contract's (which may be NULL), else the launcher's. Refuses those
 * that the local launcher cannot reach. */
int site_choose_nodes(struct args *args, struct site *site,
                      const struct contract *contract, string_list *nodes,
                      struct error *err);
/* Name the work after something that stays the same if the command is repeated. */
void site_set_tag(struct site *site, const char *identity);

/* To standard error: one changing line on a terminal, and else a line now and then. */
void site_show_progress(const char *stage, size_t done, size_t total, int64_t left_ms);
void site_show_message(const char *text);

/* "PREFIX-TIME", numbered if that is taken. */
const char *site_new_folder(struct arena *arena, const char *prefix);

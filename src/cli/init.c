/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown init */

#include <string.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "cli/cli.h"
#include "launch/launcher.h"

static const char commentary[] =
    "  # What was bought. The profile fills these in; a value here overrides it.\n"
    "  # gpus_per_node: 8\n"
    "  # rails: 8\n"
    "  # nic: {model: ConnectX-7, rate: 400 Gb/s}\n"
    "  # fabric: {type: infiniband, layout: rail-optimised leaf and spine, "
    "oversubscription: \"1:1\"}\n"
    "  # hosts:\n"
    "  #   - {nodes: \"gpu[001-016]\", aliases: \"pod-[0-15]\", rack: r1, leaf: l1, "
    "domain: pdu-a}\n"
    "\n"
    "# stages: [node, rdma, pairs]  # default: all that the scope and the gates need\n"
    "spares: 0                      # nodes that may be left out\n"
    "\n"
    "# workload: {name: our model, kind: training, sharded: true}\n"
    "# site: {env: {NCCL_IB_GID_INDEX: 3}}\n"
    "# software: {driver: \"580.95.05\", cuda: \"13.0\"}\n"
    "# owners: {hardware: provider, fabric: provider, software: tenant}\n"
    "# exclude:\n"
    "#   - {gate: same-kernel, reason: a rolling upgrade is under way}\n"
    "\n"
    "# Your gates join the profile's, and replace those with the same id.\n"
    "# `shakedown explain FILE` shows them all; `shakedown explain` lists the "
    "metrics.\n"
    "gates:\n"
    "  # - id: allreduce-2node\n"
    "  #   metric: collective.busbw\n"
    "  #   where: {op: all_reduce, ranks: 16, size: 4 GiB}\n"
    "  #   each: node                # every node needs a result\n"
    "  #   min: 440 GB/s\n"
    "  #   transport: rdma\n"
    "  # - id: training-rate\n"
    "  #   metric: train.throughput\n"
    "  #   min: 90%\n"
    "  #   of: 50000 tokens/s        # or fleet-median, baseline, ceiling, gate:ID\n"
    "  #   repeats: {count: 3, rule: median}\n"
    "  #   critical: false           # a miss holds until a waiver covers it\n";

/* A JSON string is a YAML string too. */
static void add_quoted(struct buffer *out, const char *before, const char *text,
                       const char *after)
{
    json_t *json = json_text(text);
    buffer_puts(out, before);
    json_add_line(out, json);
    buffer_puts(out, after);
    json_decref(json);
}

static int write_contract(struct args *args, struct buffer *text, struct error *err)
{
    const char *profile = args_value(args, "profile"), *name = args_value(args, "name"),
               *scope = args_value(args, "scope");
    string_list nodes = {0};
    if (args_expect(args, 0, 0, err) < 0 || args_nodes(args, NULL, &nodes, err) < 0)
        return -1;
    if (nodes.count == 0)
        VEC_PUSH(&args->arena, &nodes, launcher_own_host(&args->arena));
    buffer_puts(text, "# A Shakedown contract. The first run freezes it; a later edit "
                      "is an amendment.\nversion: 1\n");
    add_quoted(text, "name: ", name ? name : "my-cluster", "\n");
    add_quoted(text, "scope: ", scope ? scope : "partial",
               "  # partial | lab | production | purchase | shared\n\n");
    add_quoted(text, "cluster:\n  profile: ", profile ? profile : "health", "\n");
    add_quoted(text, "  nodes: ", hostlist_compress(&args->arena, &nodes), "\n");
    buffer_puts(text, commentary);
    struct contract *contract =
        contract_parse("the new contract", text->data, text->length, NULL, err);
    contract_destroy(contract);
    return contract ? 0 : -1;
}

static int run(struct args *args)
{
    const char *out = args_value(args, "out");
    struct buffer text = {0};
    struct error err;
    int result = write_contract(args, &text, &err);
    if (result == 0 && out)
        result = path_exists(out) ? error_set(&err, "%s exists already", out)
                                  : file_write(out, text.data, text.length, &err);
    if (result == 0 && args_has(args, "json"))
        json_print(stdout, json_pack("{so so}", "file", json_text(out), "contract",
                                     json_text(text.data)));
    else if (result == 0 && !out)
        fputs(text.data, stdout);
    buffer_release(&text);
    return result < 0 ? cli_fail(&err) : EXIT_OK;
}

const struct command command_init = {
    .name = "init",
    .operands = "",
    .summary = "Write a commented contract",
    .details = "It goes to standard output, unless --out is given. `shakedown explain` "
               "lists the profiles.",
    .options =
        (const struct option[]){
            {"profile", "P", "The hardware's profile (default: health)", false},
            {"nodes", "LIST", "A host list, or @FILE (default: this machine)", false},
            {"name", "NAME", "The contract's name", false},
            {"scope", "SCOPE", "partial (default), lab, production, purchase or shared",
             false},
            {"out", "FILE", "Write to a file that does not exist yet", false},
            OPTION_JSON,
            {0}},
    .examples = "  shakedown init --profile h100-sxm-8x400g-ib --nodes 'gpu[001-032]' "
                "> pod-a.yaml\n"
                "  shakedown init --nodes @hosts.txt --scope lab --out lab.yaml\n",
    .run = run,
};

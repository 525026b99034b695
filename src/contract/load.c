/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/load.h"

#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "contract/methods.h"
#include "contract/profiles.h"
#include "evidence/task.h"

enum { MOST_PROFILES = 64 };

static int read_version(const struct doc *root, struct error *err)
{
    int version = 0;
    if (!doc_get(root, "version"))
        return doc_fail(root, err,
                        "the key 'version' is missing: start with `version: %d`",
                        CONTRACT_VERSION);
    if (doc_integer(root, "version", 1, 1000000, &version, err) < 0)
        return -1;
    if (version > CONTRACT_VERSION)
        return doc_fail(doc_get(root, "version"), err,
                        "version %d is newer than this release, which reads version %d",
                        version, CONTRACT_VERSION);
    return 0;
}

static int fetch_profile(struct loader *l, const char *name, struct buffer *text)
{
    if (l->source)
        return l->source->read(l->source->context, name, text, l->err);
    if (profile_is_path(name))
        return file_read_text(contract_path_beside(l->contract, name), DOC_SIZE_LIMIT,
                              text, l->err);
    return profile_find(l->arena, name, text, l->err);
}

int load_profile(struct loader *l, const char *name, const struct doc *from)
{
    static const char *const keys[] = {"version", "summary", "include",
                                       "cluster", "gates",   NULL};
    VEC_EACH(known, &l->contract->profiles)
        if (strcmp(known->name, name) == 0)
            return 0;
    if (l->contract->profiles.count == MOST_PROFILES)
        return doc_fail(from, l->err, "more than the limit of %d profiles",
                        MOST_PROFILES);
    struct buffer bytes = {0};
    int result = fetch_profile(l, name, &bytes);
    const char *text = buffer_finish(&bytes, l->arena);
    if (result < 0)
        return doc_wrap(from, l->err);
    VEC_PUSH(l->arena, &l->contract->profiles,
             (struct profile_text){name, text, result == 1});
    const struct doc *root = doc_parse(
        l->arena,
        profile_is_path(name) ? name : arena_printf(l->arena, "profile %s", name), text,
        l->err);
    string_list includes = {0};
    if (!root || doc_check_map(root, "a profile", keys, l->err) < 0 ||
        read_version(root, l->err) < 0 ||
        doc_texts(l->arena, root, "include", &includes, l->err) < 0)
        return -1;
    VEC_EACH(include, &includes)
        if (load_profile(l, *include, doc_get(root, "include")) < 0)
            return -1;
    if (doc_get(doc_get(root, "cluster"), "topology"))
        return doc_fail(doc_get(root, "cluster"), l->err,
                        "cluster.topology belongs in the contract, not in a profile");
    VEC_PUSH(l->arena, &l->profiles, (struct loaded_profile){name, root});
    return cluster_read(l->arena, &l->contract->cluster, doc_get(root, "cluster"),
                        l->err);
}

static int read_cluster(struct loader *l)
{
    struct contract *contract = l->contract;
    const struct doc *node = doc_get(l->root, "cluster");
    const char *profile = NULL;
    if (doc_text(node, "profile", &profile, l->err) < 0 ||
        (profile && load_profile(l, profile, doc_get(node, "profile")) < 0) ||
        cluster_read(l->arena, &contract->cluster, node, l->err) < 0 ||
        rail_map_read(contract, node, l->source, l->err) < 0 ||
        doc_integer(l->root, "spares", 0, HOSTLIST_LIMIT, &contract->spares, l->err) <
            0)
        return -1;
    size_t nodes = contract->cluster.nodes.count;
    if (profile && nodes == 0)
        return doc_fail(
            node, l->err,
            "a profile checks every node, so cluster needs the key 'nodes'");
    if (contract->spares && (size_t)contract->spares >= nodes)
        return doc_fail(doc_get(l->root, "spares"), l->err,
                        "spares must be fewer than the nodes in cluster.nodes");
    if (contract_claims_production(contract) && nodes == 0)
        return doc_fail(doc_get(l->root, "scope"), l->err,
                        "a %s scope needs cluster.nodes", scope_names[contract->scope]);
    return 0;
}

static int read_stage_list(struct loader *l, const struct doc *node, const char *key,
                           stage_set *stages)
{
    string_list names = {0};
    if (doc_texts(l->arena, node, key, &names, l->err) < 0)
        return -1;
    VEC_EACH(name, &names) {
        enum stage stage = STAGE_NODE;
        if (stage_parse(*name, &stage, l->err) < 0)
            return doc_wrap(doc_get(node, key), l->err);
        *stages |= STAGE_BIT(stage);
    }
    return 0;
}

static int read_stages(struct loader *l)
{
    struct contract *contract = l->contract;
    const struct doc *safety = doc_get(l->root, "safety");
    stage_set approved = 0;
    if (read_stage_list(l, l->root, "stages", &contract->stages) < 0 ||
        read_stage_list(l, l->root, "optional_stages", &contract->optional_stages) <
            0 ||
        read_stage_list(l, safety, "stages", &approved) < 0)
        return -1;
    if (doc_get(safety, "stages"))
        contract->barred_stages = (STAGE_BIT(STAGE_COUNT) - 1) & ~approved;
    l->lists_stages = contract->stages != 0;
    if (!l->lists_stages && contract_claims_production(contract))
        contract->stages = contract_production_stages(contract);
    contract->stages |= contract->optional_stages | contract->described;

    return 0;
}

static int read_contract(struct loader *l, const char *text)
{
    static const char *const keys[] = {
        "version",         "name",    "scope",   "cluster",       "stages",
        "optional_stages", "spares",  "site",    "workload",      "software",
        "baseline",        "owners",  "support", "prerequisites", "attestations",
        "labels",          "exclude", "gates",   "waivers",       "collectives",
        "safety",          NULL};
    struct contract *contract = l->contract;
    string_list known = task_words(l->arena, keys);
    for (const struct method_section *const *method = method_table; *method; method++)
        VEC_PUSH(l->arena, &known, stage_names[(*method)->stage]);
    VEC_PUSH(l->arena, &known, NULL);
    int scope = SCOPE_PARTIAL;
    const struct doc *root = l->root =
        doc_parse(l->arena, contract->file, text, l->err);
    /* A newer contract has keys that we do not know: say so first. */
    if (!root || (doc_get(root, "version") && read_version(root, l->err) < 0) ||
        doc_check_map(root, "the contract", known.items, l->err) < 0 ||
        read_version(root, l->err) < 0 ||
        doc_text(root, "name", &contract->name, l->err) < 0 ||
        doc_choice(root, "scope", scope_names, &scope, l->err) < 0)
        return -1;
    contract->scope = (enum scope)scope;
    if (read_cluster(l) < 0 || sections_read(contract, root, l->err) < 0 ||
        methods_read(contract, root, l->err) < 0 || read_stages(l) < 0 ||
        load_gates(l) < 0 ||
        waivers_read(l->arena, root, &contract->waivers, l->err) < 0)
        return -1;
    return waivers_check(contract, &contract->waivers, l->err);
}

struct contract *contract_parse(const char *file, const void *bytes, size_t length,
                                const struct profile_source *profiles,
                                struct error *err)
{
    struct contract *contract = memory_required(calloc(1, sizeof *contract));
    struct loader loader = {contract, &contract->arena, .source = profiles, .err = err};
    struct buffer text = {0};
    contract->file = arena_strdup(&contract->arena, file);
    contract->name = "unnamed";
    contract->is_frozen = profiles != NULL;
    buffer_add(&contract->bytes, bytes, length);
    buffer_add(&text, bytes, length);
    int result = decode_text(&text, DOC_SIZE_LIMIT, err) < 0
                     ? error_wrap(err, "%s", file)
                     : read_contract(&loader, buffer_text(&text));
    buffer_release(&text);
    if (result == 0)
        return contract;
    contract_destroy(contract);
    return NULL;
}

struct contract *contract_load(const char *path, struct error *err)
{
    struct buffer bytes = {0};
    struct contract *contract =
        file_read(path, DOC_SIZE_LIMIT, &bytes, err) < 0
            ? NULL
            : contract_parse(path, bytes.data, bytes.length, NULL, err);
    buffer_release(&bytes);
    return contract;
}

/* SPDX-License-Identifier: Apache-2.0
 * The section `inference` in a contract: its terms, and what it means for the gates. */
#include "contract/inference_fields.h"
#include "contract/inference_lacks.h"
#include "contract/load.h"
#include "contract/methods.h"

#include "base/decode.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "evidence/task.h"

static int ask_for_pin(const char *path, const struct doc *node, struct error *err)
{
    struct buffer bytes = {0};
    if (file_read(path, INPUT_LIMIT_BYTES, &bytes, err) < 0)
        error_prepend(err,
                      "`trace` needs the key 'sha256', and its file cannot be read");
    else
        error_format(err, "`trace` needs the key 'sha256'; for %s, add `sha256: %s`",
                     path, digest_of(buffer_text(&bytes), bytes.length).hex);
    buffer_release(&bytes);
    return doc_wrap(node, err);
}

static int place_clients(const struct cluster *cluster, struct inference_method *method,
                         const struct doc *node, struct error *err)
{
    if (method->clients.count && cluster->nodes.count == 0)
        return doc_fail(node, err, "`clients` needs cluster.nodes");
    VEC_EACH(name, &method->clients) {
        const struct host *host = cluster_find(cluster, *name);
        if (!host)
            return doc_fail(node, err, "the client %s is not in cluster.nodes", *name);
        const string_list earlier = {method->clients.items,
                                     (size_t)(name - method->clients.items)};
        if (list_has(&earlier, host->name))
            return doc_fail(node, err, "`clients` names %s twice", host->name);
        *name = host->name;
    }
    return 0;
}

static int read_section(struct contract *contract, const struct doc *node,
                        struct error *err)
{
    struct inference_method *method =
        ARENA_NEW(&contract->arena, struct inference_method);
    contract->inference = method;
    if (inference_read(&contract->arena, method, node, err) < 0 ||
        place_clients(&contract->cluster, method, doc_get(node, "clients"), err) < 0)
        return -1;
    if (method->ca_file && *method->ca_file != '/')
        return doc_fail(doc_get(node, "ca_file"), err,
                        "`ca_file` is a path on the machines that send, from the root");
    if (!method->trace.file)
        return 0;
    method->trace.path = contract_path_beside(contract, method->trace.file);
    return method->trace.sha256
               ? 0
               : ask_for_pin(method->trace.path, doc_get(node, "trace"), err);
}

static const char *describe(struct arena *arena, const struct contract *contract)
{
    const struct inference_method *method = contract->inference;
    return arena_printf(
        arena, "%s at %s, by %s%s%s; sent from %s, at most %s ms late", method->model,
        method->url, method->is_chat ? "chat" : "completions",
        method->ca_file ? ", trusting " : "", method->ca_file ? method->ca_file : "",
        method->clients.count ? hostlist_compress(arena, &method->clients)
                              : "the controller's machine",
        number_format(method->lag_s * 1000, 12).text);
}

static void add_term(struct arena *arena, pair_list *terms, const char *key,
                     const char *value)
{
    if (value && *value)
        VEC_PUSH(arena, terms,
                 (struct pair){arena_printf(arena, "inference %s", key), value});
}

static const char *describe_tenants(struct arena *arena,
                                    const struct inference_method *method)
{
    string_list names = {0};
    VEC_EACH(tenant, &method->tenants)
        VEC_PUSH(arena, &names,
                 arena_printf(arena, "%s ($%s)", tenant->name, tenant->key_variable));
    return text_join(arena, &names, ", ");
}

/* A trace is known by its hash: moving the file amends nothing. */
static void add_terms(struct arena *arena, const struct contract *contract,
                      pair_list *terms)
{
    const struct inference_method *method = contract->inference;
    add_term(arena, terms, "build", method->build);
    add_term(arena, terms, "traffic", inference_describe_load(arena, method));
    add_term(arena, terms, "requests", inference_describe_patience(arena, method));
    add_term(arena, terms, "body", inference_describe_body(arena, method));
    add_term(arena, terms, "tenants", describe_tenants(arena, method));
    if (method->answers.count)
        add_term(arena, terms, "answers",
                 arena_printf(arena, "%s%% of the requests, and each at least once",
                              number_format(100 * method->answer_share, 12).text));
    for (size_t i = 0; i < method->answers.count; i++)
        add_term(arena, terms, arena_printf(arena, "answer %zu", i + 1),
                 inference_describe_answer(arena, &method->answers.items[i]));
    add_term(arena, terms, "metrics", text_join(arena, &method->metrics, ", "));
    add_term(arena, terms, "log", method->log);
    add_term(arena, terms, "rollback", method->rollback);
    if (method->search.steps)
        add_term(arena, terms, "search",
                 arena_printf(arena, "from %s to %s requests/s, in %d steps",
                              number_format(method->search.from, 12).text,
                              number_format(method->search.to, 12).text,
                              method->search.steps));
}

static int has_trait(const struct contract *contract, const char *trait)
{
    static const struct inference_method none;
    const struct inference_method *method =
        contract->inference ? contract->inference : &none;
    if (text_equal(trait, "tenants"))
        return method->tenants.count > 1 && method->requests != 1;
    if (text_equal(trait, "search"))
        return method->search.steps > 0;
    return -1;
}

/* A limit is meant for the agreed traffic: a search overloads the service on purpose,
 * and a drill breaks it. */
static void add_defaults(struct contract *contract, struct gate *gate)
{
    struct arena *arena = &contract->arena;
    const char *job =
        text_equal(gate->metric, "inference.max_rate") ? "search" : "replay";
    if (class_is_waivable(gate->class) && !gate_term(gate, "job"))
        VEC_PUSH(arena, &gate->where,
                 (struct term){"job", TERM_VALUES, TASK_WORDS(arena, job), .any = true,
                               .is_default = true});
}

/* Too little of the test is no fault of the service, so a miss holds. */
static struct gate extent_gate(struct arena *arena, const char *id, const char *metric,
                               size_t least)
{
    struct gate gate = gate_new(id, metric, "inference");
    gate.critical = false;
    if (least)
        gate.min = (struct quantity){(double)least, unit_find("count")};
    VEC_PUSH(arena, &gate.where,
             (struct term){"job", TERM_VALUES, TASK_WORDS(arena, "replay")});
    return gate;
}

static void derive_gates(struct contract *contract)
{
    struct arena *arena = &contract->arena;
    const struct inference_method *method = contract->inference;
    struct gate offered = extent_gate(arena, "inference-offered", "inference.offered",
                                      method->requests ? (size_t)method->requests : 1);
    struct gate answers = extent_gate(arena, "inference-answers", "inference.checked",
                                      method->answers.count);
    /* A count alone would let other traffic through, and a trace's is not known here.
     */
    VEC_PUSH(arena, &offered.where,
             (struct term){"traffic", TERM_VALUES,
                           TASK_WORDS(arena, inference_traffic(arena, method))});
    contract_put_gate(contract, &offered);
    contract_put_gate(contract, &answers);
}

struct inference_lack inference_lack_for(const struct contract *contract,
                                         const struct gate *gate)
{
    const struct inference_method *method = contract->inference;
    if (method && text_equal(gate->metric, "inference.checked") &&
        !method->answers.count)
        return (struct inference_lack){
            "the section declares no known answer, so a reply of nonsense would count "
            "as completed",
            "add `answers: [{prompt: ..., contains: ...}]` to `inference`, or exclude "
            "the gate"};
    if (method && text_equal(gate->metric, "inference.unreconciled") &&
        !method->metrics.count && !method->log)
        return (struct inference_lack){
            "the section declares no account of the server's own to hold the client's "
            "against",
            "add `server: {metrics: URL}` or `server: {log: COMMAND}` to `inference`, "
            "or exclude the gate"};
    return (struct inference_lack){0};
}

const struct method_section method_inference = {STAGE_INFERENCE,
                                                INFERENCE_PROFILE,
                                                read_section,
                                                describe,
                                                has_trait,
                                                add_defaults,
                                                derive_gates,
                                                .add_terms = add_terms,
                                                .needs_no_nodes = true};

/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: what a probe reads on its node, before any reader sees it. */
#include "base/files.h"
#include "base/text.h"
#include "fuzz.h"
#include "peers.h"
#include "probes/collective/log.h"
#include "probes/inference/server_log.h"
#include "probes/telemetry/interfaces.h"
#include "probes/train/relay.h"

/* The product leaves a relay to the end of its process. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
WRAP(void, train_relay_finish, struct train_relay *relay)
{
    __real_train_relay_finish(relay);
    VEC_EACH(fold, &relay->folds)
        json_decref(fold->last);
    for (size_t i = 0; i < COUNT_OF(relay->unfinished); i++)
        buffer_release(&relay->unfinished[i]);
    json_decref(relay->logs.queue);
    arena_release(&relay->arena);
}

static void relay_to_leader(const struct buffer *input)
{
    json_t *order = json_pack("{sb si si si si}", "per_node", 1, "fold", 4, "alone", 2,
                              "share", 2000, "large_share", 2000);
    struct train_relay relay;
    peers_begin("");
    struct mail mail = {.fd = peers_open()};
    train_relay_open(&relay, &mail, 1, order);
    train_relay_add(&relay, 0, input->data, input->length);
    train_relay_tend(&relay);
    train_relay_finish(&relay);
    printf("%lld steps\n", (long long)relay.steps);
    peers_end();
    mail_release(&mail);
    json_decref(order);
}

/* As a training job's, and as a collective's. */
void fuzz_rank_output(struct buffer *input)
{
    struct nccl_log log = {0};
    relay_to_leader(input);
    string_list lines = text_split(&log.arena, input->data, '\n');
    VEC_EACH(line, &lines)
        nccl_log_add(&log, *line);
    json_print(stdout, nccl_log_take(&log, "n1"));
    nccl_log_print(&log, stdout);
    nccl_log_release(&log);
}

void fuzz_server_log(struct buffer *input)
{
    struct log_search search = {0};
    (void)input;
    for (int index = 0; index < 3; index++) {
        json_t *request = json_pack("{si s[o*]}", "index", index, "earlier",
                                    index ? NULL : json_null());
        log_search_add(&search, request);
        json_decref(request);
    }
    peers_begin("");
    json_print(stdout, log_search_run(&search, "log", "nonce", 60000000));
    peers_end();
    fuzz_require(search.seen <= search.wanted, "a request is seen only once");
    log_search_release(&search);
}

/* A script for peers.h: the kernel's links, routes and queues. */
void fuzz_netlink(struct buffer *input)
{
    struct arena arena = {0};
    interface_list interfaces = {0};
    peers_begin(input->data);
    interfaces_ask_kernel(&arena, &interfaces);
    peers_end();
    VEC_EACH(interface, &interfaces)
        printf("%s has %s route\n", interface->name, interface->has_route ? "a" : "no");
    arena_release(&arena);
}

/* The parts are the files of one folder, which is read as an interface's and as an RDMA
 * port's. */
void fuzz_sysfs(struct buffer *input)
{
    static const char folder[] = "/sys/class/net/eth0";
    struct capture capture = {.root = "node"};
    int64_t values[P_COLUMNS];
    fuzz_put_parts(host_path(&capture, folder), input->data);
    rdma_port_read(&capture, folder, values);
    printf("%lld sent, %lld flaps\n", (long long)values[P_SENT],
           (long long)interface_from_sysfs(&capture, "eth0").values[P_FLAPS]);
    folder_remove(capture.root);
    arena_release(&capture.arena);
}

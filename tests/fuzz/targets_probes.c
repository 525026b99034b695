/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: what the ends of a probe tell each other. A case is a script for
 * peers.h, after a line that says whether the probe is the leader or a member. A part
 * called "job" is its --job. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "answers.h"
#include "base/text.h"
#include "fuzz.h"
#include "peers.h"
#include "probes/storage/work.h"
#include "probes/verbs/verbs.h"

#define ZEROS "00000000000000000000000000000000"
#define JOB "job.json"
#define SERVE "--serve", "--bind=127.0.0.1"
#define CONNECT ("--connect=1," ZEROS ZEROS ",127.0.0.1")

static bool is_member(const struct buffer *input)
{
    return *input->data == 'm';
}

void fuzz_probe(const struct buffer *input, const char *name, const char **words)
{
    const struct probe *probe = probe_find(name, &(struct error){""});
    struct buffer named = {0};
    FILE *out = stdout;
    char *text = NULL;
    size_t length = 0;
    struct arena arena = {0};
    pair_list parts = fuzz_parts(&arena, input->data);
    const char *job = pairs_get(&parts, "job");
    fuzz_put(JOB, job ? job : "", job ? strlen(job) : 0);
    stdout = memory_required(open_memstream(&text, &length));
    peers_begin(parts.items[0].value);
    fuzz_command(words);
    peers_end();
    fclose(stdout);
    stdout = out;
    fputs(text, stdout);
    buffer_printf(&named, "%s\n%s",
                  is_member(input) && probe->client_tool ? probe->client_tool
                                                         : probe->tool,
                  text);
    fuzz_named(&named);
    buffer_release(&named);
    arena_release(&arena);
    free(text);
}

void fuzz_collective(struct buffer *input)
{
    if (is_member(input))
        PROBE_LINE(input, "collective", CONNECT, "--position=1", "--wait=1s",
                   "--root=fixtures");
    else
        PROBE_LINE(input, "collective", SERVE, "--hosts=n1,n2", "--wait=1s",
                   "--sweep=all_reduce:1MiB");
}

void fuzz_storage(struct buffer *input)
{
    if (is_member(input))
        PROBE_LINE(input, "storage", CONNECT, "--position=1", "--wait=1s");
    else
        PROBE_LINE(input, "storage", SERVE, "--job", JOB);
}

void fuzz_train(struct buffer *input)
{
    if (is_member(input))
        PROBE_LINE(input, "train", CONNECT, "--position=1", "--wait=5s");
    else
        PROBE_LINE(input, "train", SERVE, "--job", JOB, "--wait=5s");
}

void fuzz_inference(struct buffer *input)
{
    PROBE_LINE(input, "inference", SERVE, "--job", JOB, "--wait=1s");
}

/* Its job is no part of the case, since that names where a folder is made. */
void fuzz_fio(struct buffer *input)
{
    pair_list none = {0};
    answers_set(&none);
    if (is_member(input))
        PROBE_LINE(input, "fio", CONNECT, "--position=1");
    else
        PROBE_LINE(input, "fio", SERVE, "--job=fixtures/fio.json");
    answers_set(NULL);
}

/* The parts are those of answers.h. */
void fuzz_perftest_help(struct buffer *input)
{
    struct arena arena = {0};
    pair_list parts = fuzz_parts(&arena, input->data);
    answers_set(&parts);
    PROBE_LINE(input, "rdma-engines", NULL);
    answers_set(NULL);
    arena_release(&arena);
}

void fuzz_tcp(struct buffer *input)
{
    struct arena arena = {0};
    struct token token;
    tcp_token_parse(&arena, text_word(&arena, input->data + is_member(input)), &token,
                    &(struct error){""});
    arena_release(&arena);
    if (is_member(input))
        PROBE_LINE(input, "tcp", CONNECT, "--peer=n1", "--duration=10ms",
                   "--wait=10ms");
    else
        PROBE_LINE(input, "tcp", SERVE, "--wait=1s");
}

static int modify_pair(struct ibv_qp *pair, struct ibv_qp_attr *state, int mask)
{
    (void)pair, (void)state, (void)mask;
    return 0;
}

/* Each message as the other end's description of itself. */
void fuzz_verbs(struct buffer *input)
{
    struct end end = {.request = {.device = "mlx5_0", .size = 8, .qps = 1},
                      .api.modify_qp = modify_pair,
                      .port.active_mtu = VERBS_API_MTU_4096};
    VEC_PUSH(&end.arena, &end.pairs, NULL);
    peers_begin(input->data);
    end.stream = (struct stream){peers_open(), 1000};
    for (json_t *message; (message = verbs_hear(&end)); json_decref(message)) {
        json_t *path = verbs_connect(&end, message);
        probe_print(stdout, path ? path : verbs_failure(&end));
    }
    probe_print(stdout, verbs_failure(&end));
    peers_end();
    close(end.stream.fd);
    arena_release(&end.arena);
}

/* A probe's name, and then its --job: it checks that, and cannot start the child that
 * would run it. Or "work", and then one step of a storage job. */
void fuzz_job(struct buffer *input)
{
    char *text = strchrnul(input->data, '\n');
    struct work work;
    if (!*text)
        return;
    *text++ = '\0';
    setenv("SHAKEDOWN_DRILL_FOLDER", ".", 1);
    fuzz_put(JOB, text, strlen(text));
    if (text_equal(input->data, "work")) {
        json_t *json = json_loads(text, 0, NULL);
        if (work_from_json(json, &work))
            puts(shelf_object(&work.shelf, 0, work.shelf.files - 1).text);
        json_decref(json);
    } else if (probe_find(input->data, &(struct error){""})) {
        COMMAND_LINE("probe", input->data, "--job", JOB);
    }
}

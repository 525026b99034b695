/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: the telemetry's samplers. What they print goes on to its reader. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "fuzz.h"
#include "peers.h"
#include "probes/inventory/host.h"
#include "probes/telemetry/sampler.h"

#define ROOT "node"
#define KMSG ROOT "/dev/kmsg"

/* It gets no thread: the target takes its samples. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
WRAP(void, watcher_start, struct sampler *sampler, const struct watcher *watcher)
{
    if (!peers_are_on()) {
        __real_watcher_start(sampler, watcher);
        return;
    }
    struct watcher *own = &sampler->watchers[sampler->count++];
    *own = *watcher;
    own->sampler = sampler;
    own->capture.root = sampler->root;
}

static void take_samples(struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->count; i++) {
        struct watcher *watcher = &sampler->watchers[i];
        watcher->steps++;
        watcher->sample(watcher);
        arena_release(&watcher->capture.arena);
        watcher->steps++;
    }
}

static void run_sampler(const struct buffer *input,
                        void (*watch)(struct sampler *, const struct buffer *))
{
    struct sampler sampler = {.root = ROOT};
    struct arena arena = {0};
    struct buffer named = {0};
    string_list columns = text_split(&arena, G_NAMES, ' ');
    char *text = NULL;
    size_t length = 0;
    sampler.out = memory_required(open_memstream(&text, &length));
    probe_print(sampler.out,
                json_pack("{ss si ss s{so}}", "shakedown", "telemetry", "version", 1,
                          "host", "n1", "columns", "g", json_text_list(&columns)));
    peers_begin("");
    watch(&sampler, input);
    peers_end();
    for (size_t i = 0; i < sampler.count; i++)
        sampler.watchers[i].close(&sampler.watchers[i]);
    fclose(sampler.out);
    fputs(text, stdout);
    buffer_printf(&named, "telemetry\n%s{\"end\": \"telemetry\"}\n", text);
    fuzz_named(&named);
    folder_remove(ROOT);
    free(text);
    buffer_release(&named);
    arena_release(&arena);
}

static void watch_gpus(struct sampler *sampler, const struct buffer *input)
{
    fuzz_put_parts(ROOT, input->data);
    watch_amd_gpus(sampler);
    take_samples(sampler);
    take_samples(sampler);
}

/* The parts are the files of a node, by their paths. */
void fuzz_amdgpu(struct buffer *input)
{
    run_sampler(input, watch_gpus);
}

/* It grows in two steps, so that a line may be cut. */
static void watch_log(struct sampler *sampler, const struct buffer *input)
{
    fuzz_put(KMSG, "", 0);
    watch_kernel_log(sampler);
    fuzz_put(KMSG, input->data, input->length / 2);
    take_samples(sampler);
    fuzz_put(KMSG, input->data, input->length);
    take_samples(sampler);
}

/* As the sampler follows it, and as the inventory reads it whole. */
void fuzz_kmsg(struct buffer *input)
{
    struct capture capture = {.out = stdout, .root = ROOT};
    run_sampler(input, watch_log);
    capture_kernel_text(&capture, KMSG, input->data, "");
    arena_release(&capture.arena);
}

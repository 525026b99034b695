/* SPDX-License-Identifier: Apache-2.0 */
/* What nvidia-smi prints, whatever it was asked, when a GPU or the driver fails it. */

#include <string.h>

#include "base/text.h"
#include "tools/nvidia/report.h"
#include "tools/pci_address.h"
#include "tools/tool.h"

static const char *const yields[] = {"gpu.count", NULL};

/* Without a driver the GPUs are untested, as they are for our own probe. */
static const struct failure {
    const char *start;
    enum run_status status;
    const char *next;
} failures[] = {
    {SMI_NO_HANDLE, RUN_FAILED, "dmesg | grep -i xid"},
    {"NVIDIA-SMI has failed because", RUN_INCOMPLETE, "dmesg | grep -i nvrm"},
    {"NVIDIA-SMI couldn't find libnvidia-ml", RUN_INCOMPLETE,
     "ldconfig -p | grep nvidia-ml"},
    {"Failed to initialize NVML:", RUN_INCOMPLETE, "cat /proc/driver/nvidia/version"},
    {"No devices were found", RUN_INCOMPLETE, "dmesg | grep -i nvrm"},
};

static bool recognise(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (strstr(text, failures[i].start))
            return true;
    return false;
}

static const struct failure *find_failure(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (text_starts(text, failures[i].start))
            return &failures[i];
    return NULL;
}

static bool opens(const char *text)
{
    return find_failure(text);
}

/* A script may put its own words before the message. One that only looks for it has no
 * GPU's address after it. */
static const char *message_in(const char *line)
{
    const char *text = text_skip_space(line), *at = strstr(text, SMI_NO_HANDLE);
    if (!at || *text == '{' ||
        !log_prints_any(text, (const char *const[]){SMI_NO_HANDLE, NULL}))
        return text;
    struct pci_address address;
    for (const char *rest = at + strlen(SMI_NO_HANDLE); *rest; rest++)
        if (pci_address_scan(rest, &address) > 0)
            return at;
    return text;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct run *run = NULL;
    struct map said = {0};
    VEC_EACH(line, &stream->lines) {
        const char *text = message_in(line->text);
        const struct failure *failure = find_failure(text);
        if (!failure || !map_mark(&reading->scratch, &said, text, strlen(text)))
            continue;
        run = run ? run : stream_new_run(reading, stream, line->number);
        reading_mark(reading, run, failure->status, line->number, "%s", text);
        reading_finding(reading, run, SEVERITY_P2, line->number, failure->next,
                        "nvidia-smi says: %.120s", text);
    }
    if (!run)
        return 0;
    if (reading_open(reading, run, err) < 0)
        return -1;
    reading_close(reading, run);
    return 0;
}

const struct tool tool_nvidia_smi_failure = {
    .name = "nvidia-smi-failure",
    .summary = "nvidia-smi's own errors",
    .input = TOOL_LOG,
    .yields = yields,
    .recognise = recognise,
    .opens = opens,
    .read = streams_read,
    .read_stream = read_stream,
};

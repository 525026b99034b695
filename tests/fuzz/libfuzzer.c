/* SPDX-License-Identifier: Apache-2.0 */
/* Hands the targets to clang's libFuzzer. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "fuzz.h"

int LLVMFuzzerRunDriver(int *argc, char ***argv,
                        int (*test)(const uint8_t *data, size_t size));

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Two changes in three are ours, since libFuzzer's seldom leave a line of JSON whole.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (seed % 3 == 0)
        return LLVMFuzzerMutate(data, size, room);
    struct buffer text = {0};
    buffer_text(&text);
    buffer_add(&text, data, size);
    mutate(&text, &text, seed);
    size = text.length < room ? text.length : room;
    memcpy(data, text.data, size);
    buffer_release(&text);
    return size;
}

/* libFuzzer counts only the wall's time, and its copy of a fault would go to the
 * scratch folder. It takes SIGUSR1 as a request to end. */
static int run_case(const uint8_t *data, size_t size)
{
    const char *seconds = getenv("SHAKEDOWN_FUZZ_SECONDS");
    if (seconds && clock() / CLOCKS_PER_SEC >= strtol(seconds, NULL, 10))
        raise(SIGUSR1);
    fuzz_require(fuzz_put(KEPT, (const char *)data, size), "a case can be kept");
    return LLVMFuzzerTestOneInput(data, size);
}

int __wrap_main(int argc, char **argv) // NOLINT
{
    return LLVMFuzzerRunDriver(&argc, &argv, run_case);
}

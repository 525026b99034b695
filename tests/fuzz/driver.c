/* SPDX-License-Identifier: Apache-2.0 */
/* Drives a target without libFuzzer: the same arguments give the same cases. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "base/files.h"
#include "base/text.h"
#include "fuzz.h"

enum { HANG_CPU_S = 10, SEED_LIMIT = 64 << 20 };

static void report_hang(int signal)
{
    (void)signal;
    fuzz_require(false, "a case ends in good time"); // NOLINT
}

static void limit_resources(void)
{
    signal(SIGPROF, report_hang);
#ifndef SHAKEDOWN_SANITIZE
    setrlimit(RLIMIT_AS, &(struct rlimit){2ULL << 30, 2ULL << 30});
#endif
}

static void run_case(struct buffer *text)
{
    fuzz_require(fuzz_put(KEPT, buffer_text(text), text->length), "a case can be kept");
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_CPU_S}, NULL);
    LLVMFuzzerTestOneInput((const uint8_t *)text->data, text->length);
}

int __wrap_main(int argc, char **argv) // NOLINT
{
    int64_t first, count, seconds;
    /* For seeds.py. */
    if (argc > 1 && (text_equal(argv[1], "demo") || text_equal(argv[1], "export")))
        return __real_main(argc, argv);
    LLVMFuzzerInitialize(&argc, &argv);
    if (argc < 5 || !integer_parse(argv[1], &first) ||
        !integer_parse(argv[2], &count) || !integer_parse(argv[3], &seconds)) {
        fputs("Usage: shakedown-fuzz FIRST COUNT CPU_SECONDS SEED...\n"
              "Runs COUNT cases from number FIRST, and prints a dot for each.\n"
              "Cases are numbered from 0, and the first are the seeds unchanged.\n",
              stderr);
        return 2;
    }
    size_t seed_count = (size_t)argc - 4;
    struct buffer *seeds = memory_required(calloc(seed_count, sizeof *seeds)),
                  text = {0};
    struct error err;
    for (size_t i = 0; i < seed_count; i++)
        fuzz_require(file_read(argv[4 + i], SEED_LIMIT, &seeds[i], &err) == 0,
                     "each seed can be read");
    limit_resources();
    for (size_t at = (size_t)first; count-- && clock() / CLOCKS_PER_SEC < seconds;
         at++) {
        struct buffer *seed = &seeds[at % seed_count];
        buffer_cut(&text, 0);
        buffer_add(&text, buffer_text(seed), seed->length);
        if (at >= seed_count)
            mutate(&text, &seeds[(at + at / seed_count) % seed_count], at);
        putchar('.');
        fflush(stdout);
        run_case(&text);
    }
    for (size_t i = 0; i < seed_count; i++)
        buffer_release(&seeds[i]);
    free(seeds);
    buffer_release(&text);
    return 0;
}

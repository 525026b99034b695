/* SPDX-License-Identifier: Apache-2.0 */
/* What the fuzz targets and their drivers share. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"
#include "contract/contract.h"

struct verdict;

/* A case is also this file, in the scratch folder where the targets work. */
#define INPUT "input"
/* Each case is written here before it runs, so the one that ends the process stays. */
#define KEPT "last-case"
/* What the cases need besides, from seeds.py. */
#define FIXTURE_CONTRACT "fixtures/contract.yaml"
#define FIXTURE_LOG "fixtures/nccl.log"

/* A target may edit its input. */
#define TARGET(name) void fuzz_##name(struct buffer *input);
#include "targets.def"
#undef TARGET

/* Both are for the target that $SHAKEDOWN_FUZZ names. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The linker makes the first the program's entry, and the second the product's. */
int __wrap_main(int argc, char **argv); // NOLINT
int __real_main(int argc, char **argv); // NOLINT

/* Defines what the linker calls in place of a function that CMakeLists.txt lists. */
#define WRAP(type, name, ...)                                                          \
    type __real_##name(__VA_ARGS__);                                                   \
    type __wrap_##name(__VA_ARGS__);                                                   \
    type __wrap_##name(__VA_ARGS__)

/* Ends the process, so that the case is kept. */
void fuzz_require(bool holds, const char *what);

/* Run a command of the product in this process. Returns its exit status. */
#define COMMAND_LINE(...) fuzz_command((const char *[]){"shakedown", __VA_ARGS__, NULL})
int fuzz_command(const char **words);

/* Write a file, and the folders above it. Returns whether it could. */
bool fuzz_put(const char *path, const char *data, size_t length);

/* A case of several parts: what follows each line "@@ NAME", by that name. What comes
 * before the first has the name "". */
pair_list fuzz_parts(struct arena *arena, const char *text);

/* Write each part of a case as a file below the folder. */
void fuzz_put_parts(const char *folder, const char *text);

/* For code that leaves its descriptors to the end of its process. */
uint64_t fuzz_open_descriptors(void);
void fuzz_close_others(uint64_t kept);

/* Run a probe, with the case's first part as a script for peers.h. What it prints goes
 * on to its reader. */
#define PROBE_LINE(input, name, ...)                                                   \
    fuzz_probe(                                                                        \
        input, name,                                                                   \
        (const char *[]){"shakedown", "probe", name, "--raw", __VA_ARGS__, NULL})
void fuzz_probe(const struct buffer *input, const char *name, const char **words);

/* Print a verdict in each of its forms. */
void fuzz_show_verdict(const struct verdict *verdict);

/* While there is a folder, which must be the current one or above it, this process
 * reaches nothing outside it. NULL lifts the guards. */
void guards_confine(const char *folder);

/* Make a few changes that depend only on `seed`. Pieces may come from `other`. */
void mutate(struct buffer *text, const struct buffer *other, uint64_t seed);

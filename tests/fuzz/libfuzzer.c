/* SPDX-License-Identifier: Apache-2.0 */
/* Hands the targets to clang's libFuzzer. */
#include "fuzz.h"

int LLVMFuzzerRunDriver(int *argc, char ***argv,
                        int (*test)(const uint8_t *data, size_t size));

int __wrap_main(int argc, char **argv) // NOLINT
{
    return LLVMFuzzerRunDriver(&argc, &argv, LLVMFuzzerTestOneInput);
}

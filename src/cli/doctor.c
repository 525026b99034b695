/* SPDX-License-Identifier: Apache-2.0 */
#include "cli/cli.h"

const struct command command_doctor = {.name = "doctor", .summary = "X"};

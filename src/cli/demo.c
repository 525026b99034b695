/* SPDX-License-Identifier: Apache-2.0 */
#include "cli/cli.h"

const struct command command_demo = {.name = "demo", .summary = "X"};

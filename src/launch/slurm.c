/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/launcher.h"

const struct launcher launcher_slurm = {.name = "slurm"};

/* SPDX-License-Identifier: Apache-2.0
 * Injects a fault and rolls it back, whatever is watched meanwhile.
 *
 * The controller and its probe share a small file. Whoever acts holds its lock, and so
 * does the shell around a command until that has ended, so no two ever run at once. The
 * shell is in a session of its own, and notes the command's status in the file: it
 * outlives us, and whoever takes the lock next learns how it went. */
#pragma once

#include "contract/drills.h"

/* How the controller tells the probe of that file, and of the folder to work in. */
#define FAULT_FILE_VARIABLE "SHAKEDOWN_DRILL_FILE"
#define FAULT_FOLDER_VARIABLE "SHAKEDOWN_DRILL_FOLDER"

struct fault {
    const struct drill *drill;
    const char *file, *log, *folder;
    string_list environment; /* NAME=VALUE, for the site's commands */
    int lock, shell;         /* -1 for none */
    int status;              /* of the last command, once it has ended */
};

struct fault_state {
    bool is_injected, is_rolling_back, is_rolled_back;
    int rollback_status;
    bool is_concluded; /* the probe has waited for the proof */
};

/* `site` has more NAME=VALUE entries. */
struct fault fault_new(struct arena *arena, const struct drill *drill, const char *file,
                       const char *folder, const string_list *site);
/* Make the file, unless it is there. */
int fault_create(const struct fault *fault, struct error *err);
/* Without waiting. A file that cannot be opened has no other holder. */
bool fault_lock(struct fault *fault);
void fault_unlock(struct fault *fault);
void fault_remove(struct fault *fault);
struct fault_state fault_state(const struct fault *fault);

/* Fails, and runs nothing, if it cannot be put on record first. */
int fault_inject(struct fault *fault, struct error *err);
/* An injection that still runs is killed first, so that it cannot land afterwards. */
void fault_roll_back(struct fault *fault);
bool fault_has_ended(struct fault *fault);
void fault_conclude(const struct fault *fault);
/* The end of what the last command printed, masked. */
const char *fault_output(struct arena *arena, const struct fault *fault);
/* The same, up to a mebibyte of it. */
const char *fault_whole_output(struct arena *arena, const struct fault *fault);

/* In a child: work where the site's commands do, and become `sh -c SCRIPT sh FIRST
 * SECOND` in a session of its own. */
_Noreturn void fault_become_shell(const struct fault *fault, const char *script,
                                  const char *first, const char *second);
/* In a child: make `fd` the descriptor `as`, which an exec keeps. */
void fault_hand_over(int fd, int as);

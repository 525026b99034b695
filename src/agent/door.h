/* SPDX-License-Identifier: Apache-2.0 */
/* A socket in the agent's folder, through which a new login brings new streams. */
#pragma once

#include <stdbool.h>

/* All of these work in the current folder. */
int door_open(void);

enum knock {
    KNOCK_NOBODY, /* no agent is there, or it has made way */
    KNOCK_SERVED, /* one took our streams, and is now done with them */
};
/* Offer standard input and output to an agent that is there already. */
enum knock door_knock(const char *controller);

struct visitor {
    int socket; /* closing it ends the visitor's login */
    int in, out;
    bool is_ours; /* from the same controller; else the agent must make way */
};
bool door_answer(int door, const char *controller, struct visitor *visitor);

/* SPDX-License-Identifier: Apache-2.0 */
/* Stands in for whoever a probe talks to, and for its steady clock. No socket or
 * process is made, and no wait takes time.
 *
 * Peers are numbered from 0, in the order in which the probe starts, calls or accepts
 * them. Each line of a script is a peer's digit, a sign, and a text:
 *
 *     1 TEXT   it sends that line, with the steady clock's seconds in place of $T,
 *              and a newline in place of $N
 *     1+TEXT   the same, with no newline
 *     1#TEXT   the same, after its length in 32 bits
 *     1=HEX    it sends those bytes
 *     1?WORD   the script waits, for a while, until the peer has been sent that word
 *     1~COUNT  the script pauses for so many polls
 *     1!       it hangs up, as all do at the script's end
 *
 * Each poll() moves the script on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

/* For the calling thread. The script must last until the end. */
void peers_begin(const char *script);
void peers_end(void);
/* The descriptor of a new peer, or -1. */
int peers_open(void);
/* The same, for what uses read(): it gives the file, and is ready when the peer is. */
int peers_open_file(const char *path);
/* The start of what a peer has been sent, since the last word that it waited for. */
const char *peers_heard(int peer);

/* For guards.c. */
bool peers_are_on(void);
int peers_socket(int domain);
/* Returns whether that is one of the peers. */
bool peers_kill(pid_t pid);
struct timespec peers_time(void);

/* SPDX-License-Identifier: Apache-2.0 */
/* How the parts of an inventory look at a node, and print what they saw. */
#pragma once

#include "probes/probe.h"

struct capture {
    FILE *out;
    const char *root; /* "" for this machine; stands before every path that is read */
    bool sudo;
    struct arena arena;
};

/* A path of the node, as this process must name it. */
const char *host_path(struct capture *capture, const char *path);

/* Paths are the node's own, without the root. These print nothing. */
string_list capture_find(struct capture *capture, const char *pattern);
/* The start of a file, trimmed; or NULL with errno set. */
char *capture_peek(struct capture *capture, const char *path);
/* The target of a link, or NULL. */
char *capture_peek_link(struct capture *capture, const char *path);
bool capture_has(struct capture *capture, const char *folder, const char *name);
/* The path of a program on this machine, or NULL. */
const char *capture_program(struct arena *arena, const char *name, bool in_sbin);
/* Add the counters' files that an RDMA port has: all, or only the one so named. */
void capture_name_counters(struct capture *capture, const char *port, const char *only,
                           string_list *names);
/* The network interface of an RDMA port, by the folders of both; or NULL. */
const char *capture_port_interface(struct capture *capture, const char *device,
                                   const char *port);

/* Print a text that was read from `path`, or else why there is none. */
void capture_text(struct capture *capture, const char *path, const char *text,
                  const char *problem);
void capture_file(struct capture *capture, const char *path);
/* Several files below a folder, in one line. A name that ends in @ is a link, whose
 * target is taken as the text of the name without the @. */
void capture_folder(struct capture *capture, const char *folder,
                    const char *const *names);
/* Print the names in a folder, and return them. */
string_list capture_listing(struct capture *capture, const char *folder);
/* Run a program, and print its output under a name: the lines that `keeps` wants, or
 * all if that is NULL. */
void capture_command(struct capture *capture, const char *name, const char *const *argv,
                     int64_t deadline_ms, bool (*keeps)(const char *line));

/* The parts. */
void capture_host(struct capture *capture);
void capture_software(struct capture *capture);
void capture_pci(struct capture *capture);
void capture_network(struct capture *capture);
void capture_privileged(struct capture *capture);
void capture_privileged_ports(struct capture *capture); /* only for `counters` */
void capture_accelerators(struct capture *capture);
void capture_nvml(struct capture *capture);

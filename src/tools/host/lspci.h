/* SPDX-License-Identifier: Apache-2.0 */
/* The text of lspci, with any of -D, -n, -nn and -v to -vvv. */
#pragma once

#include "tools/host/pci_tree.h"

struct lspci_record;

/* The output of one command. */
struct lspci_listing {
    struct pci_tree tree;
    VEC(struct lspci_record *) records;
    bool has_details;     /* some device has more than its first line */
    bool has_all_details; /* each has them as lspci prints them, unfiltered */
    bool has_one_vendor;  /* as -d and grep leave it */
    bool has_one_slot;    /* as -s leaves it */
    const char *damage;   /* why it is cut short or garbled, or NULL */
    unsigned damage_line;
    uint64_t serials; /* a hash of the serial numbers of its devices */
};
typedef VEC(struct lspci_listing *) lspci_listings;

/* Whether a line is the first of a device. */
bool lspci_is_heading(const char *text);
lspci_listings lspci_parse(struct arena *arena, const struct log_line *lines,
                           size_t count);

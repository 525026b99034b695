/* SPDX-License-Identifier: Apache-2.0 */
/* Gets the agent onto a node and running, within one login. */
#pragma once

#include "base/digest.h"
#include "launch/launcher.h"

/* What the script prints, before the node's address and architecture, when it is
 * ready for the executable; and before the address and a message, when it gives up. */
#define BOOTSTRAP_READY "@sd-ready "
#define BOOTSTRAP_FAILED "@sd-failed "
/* The line with which it asks for the next portion of the executable. */
#define BOOTSTRAP_MORE "@sd-more"

struct agent_image {
    const char *architecture; /* as uname -m has it */
    struct buffer bytes;
    struct digest digest;
};
typedef VEC(struct agent_image) image_list;

/* This executable, and those of --agent, which come first. */
int bootstrap_load_images(struct site *site, image_list *images, struct error *err);
/* The most of an image that is sent unasked: all of it, on a shared stream. */
size_t bootstrap_portion(const struct site *site, const struct agent_image *image);
/* The line that announces an image; its first portion follows. */
void bootstrap_announce(const struct agent_image *image, size_t portion,
                        struct buffer *out);

/* A node's address in frames. On a shared stream it is the node's name. */
const char *bootstrap_address(struct site *site, const char *node);
/* The script for a node, or for any of a shared stream's. */
const char *bootstrap_script(struct site *site, const char *controller,
                             const char *node);

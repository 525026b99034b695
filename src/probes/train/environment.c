/* SPDX-License-Identifier: Apache-2.0 */
/* The variables by which a rank learns its place and its job. */

#include <stdlib.h>
#include <strings.h>

#include "probes/train/keeper.h"
#include "probes/train/train.h"

static void set_number(const char *name, int64_t value)
{
    char text[32];
    snprintf(text, sizeof text, "%lld", (long long)value);
    setenv(name, text, 1);
}

static void set_text(const char *name, const json_t *order, const char *key,
                     bool replaces)
{
    const char *text = json_get_text(order, key);
    if (text)
        setenv(name, text, replaces);
    else if (replaces)
        unsetenv(name);
}

void train_set_environment(const json_t *order, int position, int index)
{
    int64_t ranks_per_node = train_ranks_per_node(order);
    set_number("RANK", position * ranks_per_node + index);
    set_number("WORLD_SIZE", json_get_integer(order, "ranks", 0));
    set_number("LOCAL_RANK", index);
    set_number("LOCAL_WORLD_SIZE", ranks_per_node);
    set_number("GROUP_RANK", position);
    set_number("NODE_RANK", position);
    set_number("NNODES", json_get_integer(order, "nodes", 0));
    set_text("MASTER_ADDR", order, "address", true);
    set_number("MASTER_PORT", json_get_integer(order, "port", 0));
    setenv("PYTHONUNBUFFERED", "1", 1);
    setenv("OMP_NUM_THREADS", "1", 0);
    /* Gloo goes by the host's name, which often resolves to loopback or not at all. */
    set_text("GLOO_SOCKET_IFNAME", order, "interface", false);
    set_number("SHAKEDOWN_LIFE", json_get_integer(order, "life", 0));
    set_text("SHAKEDOWN_FOLDER", order, "folder", true);
    set_text("SHAKEDOWN_SETTINGS", order, "settings", true);
    set_text("SHAKEDOWN_STEPS", order, "steps", true);
    set_text("SHAKEDOWN_NODES", order, "hosts", true);
}

bool train_ask_for_nccl_log(const json_t *order)
{
    const char *level = getenv("NCCL_DEBUG");
    if (!json_is_true(json_object_get(order, "is_ours")) ||
        (level && (!strcasecmp(level, "INFO") || !strcasecmp(level, "TRACE"))))
        return false;
    setenv("NCCL_DEBUG", "INFO", 1);
    setenv("NCCL_DEBUG_SUBSYS", "INIT,NET", 1);
    setenv("NCCL_DEBUG_FILE", "", 1); /* empty, so that no nccl.conf sets it */
    return true;
}

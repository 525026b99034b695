/* SPDX-License-Identifier: Apache-2.0 */
/* What the host's parts of an inventory share. */
#pragma once

#include "probes/inventory/capture.h"

/* All of a file, however long; or NULL with errno set. */
char *host_read(struct capture *capture, const char *path);
/* The lines of a text that `is_wanted` takes. */
char *host_filter(struct arena *arena, const char *text,
                  bool (*is_wanted)(const char *));
/* Add `boot_id`, and `uptime` in seconds, as far as they are known. */
void host_put_boot(struct capture *capture, json_t *line);

void capture_modules(struct capture *capture);
void capture_tuning(struct capture *capture);
void capture_kernel_log(struct capture *capture);
/* Print what matters in the text of a kernel log, which is edited; or, for NULL, the
 * problem. */
void capture_kernel_text(struct capture *capture, const char *source, char *text,
                         const char *problem);

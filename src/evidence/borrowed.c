/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/borrowed.h"

#include "base/text.h"
#include "evidence/catalogue.h"

bool metric_is_borrowed(const char *name)
{
    static const char *const always_ours[] = {"soak.duration",
                                              "inference.offered",
                                              "inference.completed",
                                              "inference.ttft",
                                              "inference.itl",
                                              "inference.latency",
                                              NULL};
    return (text_starts(name, "soak.") || text_starts(name, "inference.")) &&
           text_index(name, always_ours) < 0 && metric_find(name);
}

/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* How long before a node came back an event may lie, and still bear on its loss. */
enum { AFTERMATH_SECONDS = 2 * 3600 };

/* SPDX-License-Identifier: Apache-2.0 */
/* Which source this executable was built from. */
#pragma once

/* Generated at build time. The release's number is SHAKEDOWN_VERSION. */
extern const char shakedown_revision[];

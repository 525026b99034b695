/* SPDX-License-Identifier: Apache-2.0 */
#include "child.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "peers.h"

static struct {
    jmp_buf end;
    bool runs;
    void (*last)(void);
    struct mail parent;
    struct arena arena;
    VEC(void *) blocks; /* that JSON has now */
} child;

static void *allocate(size_t size)
{
    VEC_PUSH(&child.arena, &child.blocks, memory_required(malloc(size)));
    return *VEC_LAST(&child.blocks);
}

static void release(void *block)
{
    for (size_t i = child.blocks.count; i-- > 0;) {
        if (child.blocks.items[i] == block) {
            child.blocks.items[i] = child.blocks.items[--child.blocks.count];
            break;
        }
    }
    free(block);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
WRAP(void, _exit, int status)
{
    if (child.last)
        child.last();
    if (child.runs)
        longjmp(child.end, 1);
    __real__exit(status);
}

void child_at_exit(void (*last)(void))
{
    child.last = last;
}

void child_run(const char *script, void (*run)(struct mail *parent, void *context),
               void *context)
{
    uint64_t descriptors = fuzz_open_descriptors();
    json_set_alloc_funcs(allocate, release);
    peers_begin(script);
    child.parent.fd = peers_open();
    child.runs = true;
    if (!setjmp(child.end))
        run(&child.parent, context);
    fputs(peers_heard(0), stdout);
    mail_release(&child.parent);
    peers_end();
    fuzz_close_others(descriptors);
    json_set_alloc_funcs(malloc, free);
    VEC_EACH(block, &child.blocks)
        free(*block);
    arena_release(&child.arena);
    memset(&child, 0, sizeof child);
}

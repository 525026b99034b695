/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/train/family.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

enum { STAT_LIMIT = 4096, LOOKS = 10, LOOK_MS = 20 };
/* Of a stat file's words after the name; and the kernel's PF_EXITING. */
enum { WORD_STATE = 0, WORD_PARENT = 1, WORD_FLAGS = 6, FLAG_EXITING = 4 };

struct relative {
    int64_t pid, parent, flags;
    char state; /* 0 if it is gone */
};
typedef VEC(struct relative) relatives;

/* Of a process, or of a thread. */
static struct relative look_at(int64_t pid)
{
    struct relative found = {pid};
    struct buffer text = {0};
    struct error ignored;
    char path[64], *words[WORD_FLAGS + 2], *name_end;
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", (int)pid, (int)pid);
    if (file_read(path, STAT_LIMIT, &text, &ignored) == 0 &&
        (name_end = strrchr(buffer_text(&text), ')')) &&
        text_words(name_end + 1, words, COUNT_OF(words)) > WORD_FLAGS &&
        integer_parse(words[WORD_PARENT], &found.parent) &&
        integer_parse(words[WORD_FLAGS], &found.flags))
        found.state = *words[WORD_STATE];
    buffer_release(&text);
    return found;
}

static void add_listed(struct arena *arena, const char *folder, relatives *all)
{
    string_list names = {0};
    struct error ignored;
    int64_t pid;
    folder_list(arena, folder, &names, &ignored);
    VEC_EACH(name, &names)
        if (integer_parse(*name, &pid))
            VEC_PUSH(arena, all, look_at(pid));
}

static relatives descendants(struct arena *arena, int64_t ancestor)
{
    relatives all = {0}, found = {0};
    add_listed(arena, "/proc", &all);
    for (size_t next = 0; next <= found.count; next++) {
        int64_t parent = next ? found.items[next - 1].pid : ancestor;
        VEC_EACH(process, &all) {
            if (process->state && process->parent == parent) {
                VEC_PUSH(arena, &found, *process);
                process->state = 0;
            }
        }
    }
    return found;
}

void family_kill(void)
{
    struct arena arena = {0};
    relatives family = descendants(&arena, getpid());
    VEC_EACH(process, &family)
        kill((pid_t)process->pid, SIGKILL);
    arena_release(&arena);
}

/* A healthy thread is often in a disk wait, but not each time that one looks. */
static bool stays_waiting(const struct relative *thread)
{
    for (int look = 0; look < LOOKS; look++) {
        poll(NULL, 0, LOOK_MS);
        if (look_at(thread->pid).state != 'D')
            return false;
    }
    return true;
}

const char *family_halt(void)
{
    struct arena arena = {0};
    relatives family = descendants(&arena, getpid()), threads = {0};
    const char *halt = NULL;
    VEC_EACH(process, &family)
        add_listed(&arena, arena_printf(&arena, "/proc/%d/task", (int)process->pid),
                   &threads);
    VEC_EACH(thread, &threads) {
        if (thread->state == 'T' || thread->state == 't')
            halt = "T";
        else if (!halt && thread->state == 'D' && stays_waiting(thread))
            halt = "D";
    }
    arena_release(&arena);
    return halt;
}

bool family_is_ending(int pid)
{
    return look_at(pid).flags & FLAG_EXITING;
}

pid_list family_below(struct arena *arena, int64_t ancestor)
{
    relatives found = descendants(arena, ancestor);
    pid_list pids = {0};
    VEC_EACH(process, &found)
        VEC_PUSH(arena, &pids, process->pid);
    return pids;
}

/* SPDX-License-Identifier: Apache-2.0
 * The two commands of a drill that change anything. */
#include "probes/drill/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"

enum { LOCK_FD = 9, CANNOT_START = 127, SIGNALLED = 128 };
enum { MOST_BYTES = 1 << 20, KEPT_BYTES = 2000, LEAVING_MS = 1000 };

/* The command does not get the lock: a daemon that it starts would keep it. */
static const char shell_script[] = "trap : HUP INT TERM; /bin/sh -c \"$2\" 9>&-; s=$?; "
                                   "echo \"$1 ended $s\" >&9; exit $s";

struct fault fault_new(struct arena *arena, const struct drill *drill, const char *file,
                       const char *folder, const string_list *site)
{
    struct fault fault = {drill,  file,       arena_printf(arena, "%s.log", file),
                          folder, .lock = -1, .shell = -1};
    list_append(arena, &fault.environment, site);
    VEC_PUSH(arena, &fault.environment,
             arena_printf(arena, "SHAKEDOWN_DRILL=%s", drill->id));
    VEC_PUSH(arena, &fault.environment,
             arena_printf(arena, "SHAKEDOWN_NODES=%s",
                          text_join(arena, &drill->targets, ",")));
    return fault;
}

int fault_create(const struct fault *fault, struct error *err)
{
    int fd = open(fault->file, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0)
        return error_set(err, "cannot make %s: %s", fault->file, strerror(errno));
    close(fd);
    return 0;
}

bool fault_lock(struct fault *fault)
{
    struct stat info;
    fault->lock = open(fault->file, O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    if (fault->lock < 0)
        return true;
    bool is_ours = flock(fault->lock, LOCK_EX | LOCK_NB) == 0;
    if (!is_ours || fstat(fault->lock, &info) < 0 || info.st_nlink == 0)
        fault_unlock(fault);
    return is_ours;
}

void fault_unlock(struct fault *fault)
{
    if (fault->lock >= 0)
        close(fault->lock);
    fault->lock = -1;
}

void fault_remove(struct fault *fault)
{
    unlink(fault->log);
    unlink(fault->file);
    fault_unlock(fault);
}

struct fault_state fault_state(const struct fault *fault)
{
    struct fault_state state = {0};
    struct arena scratch = {0};
    struct buffer text = {0};
    struct error ignored;
    file_read(fault->file, MOST_BYTES, &text, &ignored);
    string_list lines = text_split(&scratch, buffer_text(&text), '\n');
    VEC_EACH(line, &lines) {
        int64_t status = integer_after(*line, "rollback ended");
        state.is_injected |= text_equal(*line, "inject");
        state.is_concluded |= text_equal(*line, "concluded");
        if (!text_starts(*line, "rollback"))
            continue;
        state.is_rolled_back = status >= 0;
        state.is_rolling_back = status < 0;
        state.rollback_status = (int)status;
    }
    buffer_release(&text);
    arena_release(&scratch);
    return state;
}

static int put_line(const struct fault *fault, const char *line)
{
    return file_write_all(fault->lock, line, strlen(line));
}

void fault_hand_over(int fd, int as)
{
    if (fd == as)
        fcntl(fd, F_SETFD, 0);
    else
        dup2(fd, as);
}

_Noreturn void fault_become_shell(const struct fault *fault, const char *script,
                                  const char *first, const char *second)
{
    sigset_t none;
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    fault_hand_over(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    unsetenv(FAULT_FILE_VARIABLE);
    VEC_EACH(entry, &fault->environment)
        putenv((char *)*entry);
    /* A rollback is tried even where its folder has gone. */
    if (fault->folder && chdir(fault->folder) < 0)
        dprintf(STDERR_FILENO, "cannot work in %s: %s\n", fault->folder,
                strerror(errno));
    execl("/bin/sh", "sh", "-c", script, "sh", first, second, NULL);
    _exit(CANNOT_START);
}

/* Its output goes to a file, which no death of ours can break as it would a pipe. */
static void start(struct fault *fault, const char *name, const char *command)
{
    unlink(fault->log);
    fault->status = CANNOT_START;
    fault->shell = fork();
    /* Until it has left our group, it would be killed with us. */
    for (int ms = 0;
         fault->shell > 0 && ms < LEAVING_MS && getsid(fault->shell) != fault->shell;
         ms++)
        poll(NULL, 0, 1);
    if (fault->shell != 0)
        return;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC),
        log =
            open(fault->log, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    fault_hand_over(log < 0 ? null : log, STDOUT_FILENO);
    fault_hand_over(STDOUT_FILENO, STDERR_FILENO);
    fault_hand_over(fault->lock < 0 ? null : fault->lock, LOCK_FD);
    fault_become_shell(fault, shell_script, name, command);
}

int fault_inject(struct fault *fault, struct error *err)
{
    if (put_line(fault, "inject\n") < 0)
        return error_set(err, "cannot write to %s: %s", fault->file, strerror(errno));
    start(fault, "inject", fault->drill->inject);
    return 0;
}

void fault_roll_back(struct fault *fault)
{
    if (fault->shell > 0) {
        kill(fault->shell, SIGKILL);
        kill(-fault->shell, SIGKILL);
        waitpid(fault->shell, NULL, 0);
    }
    put_line(fault, "rollback\n");
    start(fault, "rollback", fault->drill->rollback);
}

bool fault_has_ended(struct fault *fault)
{
    int status = 0;
    if (fault->shell > 0 && waitpid(fault->shell, &status, WNOHANG) == fault->shell) {
        fault->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
        fault->shell = -1;
    }
    return fault->shell < 0;
}

void fault_conclude(const struct fault *fault)
{
    put_line(fault, "concluded\n");
}

const char *fault_whole_output(struct arena *arena, const struct fault *fault)
{
    struct buffer text = {0};
    struct stat info;
    struct error ignored;
    size_t size = stat(fault->log, &info) == 0 ? (size_t)info.st_size : 0,
           read = size < MOST_BYTES ? size : MOST_BYTES;
    file_read_part(fault->log, size - read, read, &text, &ignored);
    const char *masked = secrets_masked(arena, text_trim(buffer_text(&text)), environ);
    buffer_release(&text);
    return masked;
}

const char *fault_output(struct arena *arena, const struct fault *fault)
{
    const char *masked = fault_whole_output(arena, fault);
    return strlen(masked) > KEPT_BYTES ? masked + strlen(masked) - KEPT_BYTES : masked;
}

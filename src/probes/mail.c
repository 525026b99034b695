/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/mail.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/tcp/tcp.h"

enum { READ_STEP = 65536, LONGEST_LINE = 64 << 20 };

struct pollfd mail_watched(const struct mail *mail)
{
    return (struct pollfd){mail->fd, mail->out.length ? POLLIN | POLLOUT : POLLIN, 0};
}

/* A socket that is broken stays open until its last words have been read. */
static void push(struct mail *mail)
{
    if (mail->out.length == 0)
        return;
    ssize_t sent =
        send(mail->fd, mail->out.data, mail->out.length, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0 || !tcp_may_retry())
        buffer_drop_front(&mail->out, sent >= 0 ? (size_t)sent : mail->out.length);
}

bool mail_pump(struct mail *mail)
{
    char data[READ_STEP];
    if (mail->fd < 0)
        return false;
    push(mail);
    buffer_drop_front(&mail->in, mail->taken);
    mail->taken = 0;
    ssize_t got = recv(mail->fd, data, sizeof data, MSG_DONTWAIT);
    if (got > 0)
        buffer_add(&mail->in, data, (size_t)got);
    if (got == 0 || (got < 0 && !tcp_may_retry()) || mail->in.length > LONGEST_LINE)
        mail_close(mail);
    return got > 0;
}

char *mail_line(struct mail *mail)
{
    if (mail->taken == mail->in.length)
        return NULL;
    char *line = mail->in.data + mail->taken,
         *end = memchr(line, '\n', mail->in.length - mail->taken);
    if (!end)
        return NULL;
    *end = '\0';
    mail->taken += (size_t)(end - line) + 1;
    return line;
}

json_t *mail_take(struct mail *mail)
{
    for (const char *line; (line = mail_line(mail));) {
        json_t *message = json_loads(line, 0, NULL);
        if (message)
            return message;
    }
    return NULL;
}

void mail_post(struct mail *mail, const json_t *message)
{
    if (mail->fd < 0)
        return;
    json_add_line(&mail->out, message);
    buffer_putc(&mail->out, '\n');
    push(mail);
}

void mail_send(struct mail *mail, json_t *message)
{
    mail_post(mail, message);
    json_decref(message);
}

static void pump_when_ready(struct mail *mail)
{
    struct pollfd watched = mail_watched(mail);
    poll(&watched, 1, -1);
    mail_pump(mail);
}

void mail_flush(struct mail *mail)
{
    while (mail->fd >= 0 && mail->out.length)
        pump_when_ready(mail);
}

json_t *mail_await(struct mail *mail)
{
    json_t *message;
    while (!(message = mail_take(mail)) && mail->fd >= 0)
        pump_when_ready(mail);
    return message;
}

void mail_close(struct mail *mail)
{
    if (mail->fd >= 0)
        close(mail->fd);
    mail->fd = -1;
}

void mail_release(struct mail *mail)
{
    mail_close(mail);
    buffer_release(&mail->in);
    buffer_release(&mail->out);
    *mail = (struct mail){.fd = -1};
}

int mail_fork(struct mail *mail)
{
    int ends[2];
    pid_t parent = getpid();
    *mail = (struct mail){.fd = -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    fflush(NULL);
    pid_t child = fork();
    int cause = errno;
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(1);
    close(ends[child != 0]);
    mail->fd = ends[child == 0];
    if (child < 0)
        mail_close(mail);
    errno = cause;
    return child;
}

static void close_all_but(int kept)
{
    struct arena arena = {0};
    struct error ignored;
    string_list names = {0};
    int64_t fd;
    folder_list(&arena, "/proc/self/fd", &names, &ignored);
    int nothing = open("/dev/null", O_RDWR);
    for (int standard = 0; nothing >= 0 && standard <= STDERR_FILENO; standard++)
        if (standard != kept)
            dup2(nothing, standard);
    VEC_EACH(name, &names)
        if (integer_parse(*name, &fd) && fd > STDERR_FILENO && fd != kept)
            close((int)fd);
    arena_release(&arena);
}

int mail_fork_apart(struct mail *mail)
{
    int child = mail_fork(mail);
    if (child != 0)
        return child;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_PDEATHSIG, 0);
    close_all_but(mail->fd);
    return 0;
}

/* SPDX-License-Identifier: Apache-2.0 */
#include "agent/door.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { NAME_LIMIT = 128, ANSWER_S = 45, VISITOR_S = 2 };

/* Relative, since the folder's path may be longer than a socket's may be. */
static const struct sockaddr_un address = {AF_UNIX, "door"};

union descriptors {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
};

static void wait_at_most(int socket, int seconds)
{
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){seconds, 0},
               sizeof(struct timeval));
}

int door_open(void)
{
    int door = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unlink(address.sun_path);
    if (door >= 0 &&
        (bind(door, (const struct sockaddr *)&address, sizeof address) < 0 ||
         listen(door, 4) < 0)) {
        close(door);
        return -1;
    }
    return door;
}

enum knock door_knock(const char *controller)
{
    int door = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
        streams[] = {STDIN_FILENO, STDOUT_FILENO};
    union descriptors control = {
        .header = {CMSG_LEN(sizeof streams), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec name = {(void *)controller, strlen(controller)};
    struct msghdr message = {.msg_iov = &name,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    char answer = 0;
    memcpy(CMSG_DATA(&control.header), streams, sizeof streams);
    if (door < 0)
        return KNOCK_NOBODY;
    wait_at_most(door, ANSWER_S);
    /* One that makes way says nothing, and its exit closes the socket. */
    bool served =
        connect(door, (const struct sockaddr *)&address, sizeof address) == 0 &&
        sendmsg(door, &message, MSG_NOSIGNAL) > 0 && read(door, &answer, 1) == 1;
    wait_at_most(door, 0);
    while (served && read(door, &answer, 1) < 0 && errno == EINTR)
        continue;
    close(door);
    return served ? KNOCK_SERVED : KNOCK_NOBODY;
}

bool door_answer(int door, const char *controller, struct visitor *visitor)
{
    int socket = accept4(door, NULL, NULL, SOCK_CLOEXEC), streams[2];
    char theirs[NAME_LIMIT + 1] = "";
    union descriptors control = {0};
    struct iovec name = {theirs, NAME_LIMIT};
    struct msghdr message = {.msg_iov = &name,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (socket < 0)
        return false;
    wait_at_most(socket, VISITOR_S);
    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) <= 0 ||
        control.header.cmsg_len != CMSG_LEN(sizeof streams)) {
        close(socket);
        return false;
    }
    memcpy(streams, CMSG_DATA(&control.header), sizeof streams);
    *visitor = (struct visitor){socket, streams[0], streams[1],
                                strcmp(theirs, controller) == 0};
    if (visitor->is_ours)
        send(socket, "+", 1, MSG_NOSIGNAL);
    return true;
}

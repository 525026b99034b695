/* SPDX-License-Identifier: Apache-2.0 */
#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/map.h"
#include "base/text.h"

enum { READ_STEP = 64 * 1024, LONGEST_ESCAPED_NAME = 180 };

static int fail(struct error *err, const char *action, const char *path)
{
    return error_set(err, "cannot %s %s: %s", action, path, strerror(errno));
}

/* Read to the end of the file or until `out` holds `wanted` bytes. */
static int read_up_to(int fd, size_t wanted, struct buffer *out)
{
    while (out->length < wanted) {
        size_t room = out->capacity > out->length + 1 ? out->capacity - out->length - 1
                                                      : READ_STEP;
        size_t step = wanted - out->length < room ? wanted - out->length : room;
        ssize_t got = read(fd, buffer_reserve(out, step), step);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        buffer_cut(out, out->length + (got > 0 ? (size_t)got : 0));
    }
    return 0;
}

int file_read(const char *path, size_t limit, struct buffer *out, struct error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(err, "read", path);
    struct stat info;
    size_t size =
        fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    int result = 0;
    buffer_cut(out, 0);
    if (size <= limit) {
        buffer_reserve(out, size + 1);
        if (read_up_to(fd, limit + 1, out) < 0)
            result = fail(err, "read", path);
    }
    if (size > limit || out->length > limit)
        result =
            error_set(err, "%s: larger than the limit of %zu MiB", path, limit >> 20);
    if (!is_stdin)
        close(fd);
    return result;
}

int file_read_text(const char *path, size_t limit, struct buffer *out,
                   struct error *err)
{
    if (file_read(path, limit, out, err) < 0)
        return -1;
    return decode_text(out, limit, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

int file_read_part(const char *path, uint64_t offset, size_t length, struct buffer *out,
                   struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(err, "read", path);
    int result = 0;
    buffer_cut(out, 0);
    if (lseek(fd, (off_t)offset, SEEK_SET) < 0 || read_up_to(fd, length, out) < 0)
        result = fail(err, "read", path);
    else if (out->length < length)
        result = error_set(err, "%s is cut short", path);
    close(fd);
    return result;
}

int file_write_all(int fd, const void *data, size_t length)
{
    for (const char *at = data; length;) {
        ssize_t written = write(fd, at, length);
        if (written < 0 && errno != EINTR)
            return -1;
        at += written > 0 ? written : 0;
        length -= written > 0 ? (size_t)written : 0;
    }
    return 0;
}

/* A new name survives a power cut only once its folder is synced. Some network
 * file systems refuse that, and keep names safe by themselves. */
static void sync_parent(const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s.", (int)(path_name(path) - path), path);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

int file_put_at(const char *path, uint64_t offset, const void *data, size_t length,
                struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0)
        return fail(err, "write", path);
    int result = 0;
    if (ftruncate(fd, (off_t)offset) < 0 || lseek(fd, (off_t)offset, SEEK_SET) < 0 ||
        file_write_all(fd, data, length) < 0)
        result = fail(err, "write", path);
    /* Start the write now, so that many files cost one wait between them. */
    sync_file_range(fd, (off_t)offset, 0, SYNC_FILE_RANGE_WRITE);
    if (close(fd) < 0 && result == 0)
        result = fail(err, "write", path);
    return result;
}

static int sync_file(const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    int result = fd < 0 || fdatasync(fd) < 0 ? fail(err, "write", path) : 0;
    if (fd >= 0)
        close(fd);
    return result;
}

int files_sync(const string_list *paths, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (sync_file(path, err) < 0)
            return -1;
        if (i + 1 == paths->count ||
            strncmp(path, paths->items[i + 1], (size_t)(path_name(path) - path)) != 0)
            sync_parent(path);
    }
    return 0;
}

int file_write_at(const char *path, uint64_t offset, const void *data, size_t length,
                  struct error *err)
{
    if (file_put_at(path, offset, data, length, err) < 0 || sync_file(path, err) < 0)
        return -1;
    if (offset == 0)
        sync_parent(path);
    return 0;
}

int file_write(const char *path, const void *data, size_t length, struct error *err)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.partial", path) >= (int)sizeof draft)
        return error_set(err, "cannot write %s: the path is too long", path);
    /* As root, the rename would replace /dev/null or /dev/stdout itself. */
    struct stat info;
    if ((stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode)) ||
        (strncmp(path, "/dev/std", strlen("/dev/std")) == 0))
        return error_set(err, "cannot write %s: it is no regular file", path);
    int result = file_write_at(draft, 0, data, length, err);
    if (result == 0 && rename(draft, path) < 0)
        result = fail(err, "write", path);
    if (result < 0)
        unlink(draft);
    else
        sync_parent(path);
    return result;
}

bool path_exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

bool path_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool path_is_regular(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

char *path_join(struct arena *arena, const char *folder, const char *name)
{
    return arena_printf(arena, "%s%s%s", folder, text_ends(folder, "/") ? "" : "/",
                        name);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_inside(const char *path)
{
    return *path && *path != '/' && strcmp(path, "..") != 0 &&
           !text_starts(path, "../") && !strstr(path, "/../") &&
           !text_ends(path, "/..");
}

char *path_escape(struct arena *arena, const char *name)
{
    struct buffer out = {0};
    const char *at = name;
    for (; *at && out.length < LONGEST_ESCAPED_NAME; at++) {
        if (char_is_alnum(*at) || *at == '_' || (at > name && strchr("-.", *at)))
            buffer_putc(&out, *at);
        else
            buffer_printf(&out, "%%%02X", (unsigned char)*at);
    }
    if (*at)
        buffer_printf(&out, "~%016llx", (unsigned long long)hash_text(0, name));
    return buffer_finish(&out, arena);
}

int folder_make(const char *path, struct error *err)
{
    char part[PATH_MAX];
    if (!*path || snprintf(part, sizeof part, "%s/", path) >= (int)sizeof part)
        return error_set(
            err, "cannot make the folder '%s': its name is empty or too long", path);
    for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!path_is_folder(part)) {
            if (mkdir(part, 0777) < 0 && !path_is_folder(part))
                return fail(err, "make the folder", part);
            sync_parent(part);
        }
        *slash = '/';
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind,
                        struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int folder_list(struct arena *arena, const char *path, string_list *names,
                struct error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail(err, "list", path);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VEC_PUSH(arena, names, arena_strdup(arena, entry->d_name));
    closedir(folder);
    list_sort_unique(names);
    return 0;
}

string_list folder_names(struct arena *arena, const char *path)
{
    string_list names = {0};
    struct error ignored;
    return folder_list(arena, path, &names, &ignored) == 0 ? names : (string_list){0};
}

static int walk(struct arena *arena, const char *path, struct map *visited,
                string_list *files, struct error *err)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return fail(err, "read", path);
    if (S_ISREG(info.st_mode))
        VEC_PUSH(arena, files, path);
    uint64_t identity[] = {info.st_dev, info.st_ino};
    if (!S_ISDIR(info.st_mode) || !map_mark(arena, visited, identity, sizeof identity))
        return 0;
    string_list names = {0};
    if (folder_list(arena, path, &names, err) < 0)
        return -1;
    VEC_EACH(name, &names)
        if (walk(arena, path_join(arena, path, *name), visited, files, err) < 0)
            return -1;
    return 0;
}

int folder_walk(struct arena *arena, const char *path, string_list *files,
                struct error *err)
{
    struct map visited = {0};
    return walk(arena, path, &visited, files, err);
}

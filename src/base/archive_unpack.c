/* SPDX-License-Identifier: Apache-2.0 */
/* Reads archives. zlib inflates, since libarchive does not check gzip's CRC. */

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "base/archive.h"
#include "base/files.h"
#include "base/map.h"
#include "base/text.h"

enum {
    STEP = 64 * 1024,
    DEFAULT_LIMIT_MIB = 32 * 1024,
    MOST_ENTRIES = 1000000,
    LONGEST_PATH = 1024,
    ENTRY_COST = 4096, /* what even an empty one may take on a disk */
};

struct unpacking {
    struct arena arena;
    struct archive *tar;
    gzFile in;
    int folder;
    struct map names, folders;
    uint64_t room, stored, inflated;
    size_t made;           /* files and folders */
    const char *too_large; /* the message, naming the bound that applies */
    const char *broken;    /* why the stream gave out */
    char block[STEP];
};

static int find_room(struct unpacking *job, const char *folder, struct error *err)
{
    const char *given = getenv(ARCHIVE_LIMIT_VARIABLE);
    int64_t limit = DEFAULT_LIMIT_MIB;
    if (given && (!integer_parse(given, &limit) || limit < 1 || limit > INT32_MAX))
        return error_set(err, "%s is a number of MiB, not '%s'", ARCHIVE_LIMIT_VARIABLE,
                         given);
    job->room = (uint64_t)limit << 20;
    job->too_large = arena_printf(
        &job->arena, "it unpacks to more than the limit of %lld MiB (%s raises it)",
        (long long)limit, ARCHIVE_LIMIT_VARIABLE);
    struct statvfs disk;
    uint64_t spare = statvfs(folder, &disk) == 0 && disk.f_blocks
                         ? (uint64_t)disk.f_bavail * disk.f_frsize / 10 * 9
                         : UINT64_MAX;
    if (spare < job->room) {
        job->room = spare;
        job->too_large = arena_printf(&job->arena,
                                      "it unpacks to more than the %llu MiB that the "
                                      "temporary disk can spare (TMPDIR names another)",
                                      (unsigned long long)(spare >> 20));
    }
    return 0;
}

static la_ssize_t inflate_block(struct archive *tar, void *context, const void **data)
{
    struct unpacking *job = context;
    int got = gzread(job->in, job->block, sizeof job->block), status = Z_OK;
    gzerror(job->in, &status);
    job->inflated += got > 0 ? (uint64_t)got : 0;
    if (status != Z_OK)
        job->broken = status == Z_BUF_ERROR ? "it is cut short"
                      : status == Z_ERRNO   ? strerror(errno)
                                            : "it is corrupt: gzip's checks fail";
    else if (job->inflated > job->room)
        job->broken = job->too_large;
    (void)tar;
    *data = job->block;
    return job->broken ? -1 : got;
}

static int fail_stream(struct unpacking *job, struct error *err)
{
    const char *cause = archive_error_string(job->tar);
    if (job->broken)
        return error_set(err, "%s", job->broken);
    return error_set(err, "it is corrupt, cut short, or no .tar.gz (%s)",
                     cause ? cause : "a header cannot be read");
}

static int fail_entry(const char *name, struct error *err)
{
    if (errno == EEXIST || errno == ENOTDIR)
        return error_set(err, "it holds %s twice", name);
    return error_set(err, "cannot unpack %s: %s", name, strerror(errno));
}

static int charge(struct unpacking *job, uint64_t size, struct error *err)
{
    if (size > job->room || job->stored + size + ENTRY_COST > job->room)
        return error_set(err, "%s", job->too_large);
    job->stored += size + ENTRY_COST;
    if (++job->made > MOST_ENTRIES)
        return error_set(err, "it holds more than %d entries", MOST_ENTRIES);
    return 0;
}

/* Without "." and empty parts, so that one file has one name. */
static char *plain_name(struct arena *arena, const char *name)
{
    struct buffer plain = {0};
    while (*name) {
        size_t length = strcspn(name, "/");
        if (length > 1 || (length == 1 && *name != '.')) {
            buffer_separate(&plain, "/");
            buffer_add(&plain, name, length);
        }
        name += length + (name[length] == '/');
    }
    return buffer_finish(&plain, arena);
}

static int make_folder(struct unpacking *job, const char *name, struct error *err)
{
    if (!map_mark(&job->arena, &job->folders, name, strlen(name)))
        return 0;
    if (charge(job, 0, err) < 0)
        return -1;
    return mkdirat(job->folder, name, 0700) < 0 ? fail_entry(name, err) : 0;
}

static int make_parents(struct unpacking *job, char *name, struct error *err)
{
    for (char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (make_folder(job, name, err) < 0)
            return -1;
        *slash = '/';
    }
    return 0;
}

static int make_file(struct unpacking *job, const char *name, int64_t size,
                     struct error *err)
{
    if (charge(job, (uint64_t)size, err) < 0)
        return -1;
    int fd = openat(job->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_entry(name, err);
    char block[STEP];
    int result = 0;
    for (la_ssize_t got;
         result == 0 && (got = archive_read_data(job->tar, block, sizeof block));) {
        size -= got;
        if (got < 0 || size < 0)
            result = fail_stream(job, err);
        else if (file_write_all(fd, block, (size_t)got) < 0)
            result = fail_entry(name, err);
    }
    /* What is left is the hole at the end of a sparse file. */
    if (result == 0 && size > 0 && ftruncate(fd, lseek(fd, 0, SEEK_CUR) + size) < 0)
        result = fail_entry(name, err);
    return close(fd) < 0 && result == 0 ? fail_entry(name, err) : result;
}

static int check_entry(struct archive_entry *entry, const char *name, struct error *err)
{
    unsigned type = archive_entry_filetype(entry);
    if (!name || !*name || strlen(name) > LONGEST_PATH)
        return error_set(err, "a name in it is empty, or longer than %d bytes",
                         LONGEST_PATH);
    if (*name == '/')
        return error_set(err, "%s is an absolute path", name);
    if (!path_is_inside(name))
        return error_set(err, "%s leads out of the archive", name);
    if (type == AE_IFLNK || archive_entry_hardlink(entry))
        return error_set(err, "%s is a link, and only files and folders are taken",
                         name);
    if (type != AE_IFREG && type != AE_IFDIR)
        return error_set(err, "%s is a device or another special file", name);
    return 0;
}

static int unpack_entry(struct unpacking *job, struct archive_entry *entry,
                        struct error *err)
{
    const char *given = archive_entry_pathname(entry);
    if (check_entry(entry, given, err) < 0)
        return -1;
    char *name = plain_name(&job->arena, given);
    if (!map_mark(&job->arena, &job->names, name, strlen(name)))
        return error_set(err, "it holds %s twice", given);
    if (make_parents(job, name, err) < 0)
        return -1;
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return *name ? make_folder(job, name, err) : 0;
    return make_file(job, name, archive_entry_size(entry), err);
}

/* A UTF-8 name does not fit the C locale; libarchive warns, and hands on its bytes. */
static bool is_only_a_foreign_name(struct archive *tar)
{
    const char *warning = archive_error_string(tar);
    return warning && strstr(warning, "can't be converted");
}

static int unpack_all(struct unpacking *job, struct error *err)
{
    archive_read_support_format_tar(job->tar);
    /* To the very end, so that nothing hides behind tar's end mark. */
    archive_read_set_format_option(job->tar, "tar", "read_concatenated_archives", "1");
    if (archive_read_open(job->tar, job, NULL, inflate_block, NULL) != ARCHIVE_OK)
        return fail_stream(job, err);
    for (;;) {
        struct archive_entry *entry;
        int status = archive_read_next_header(job->tar, &entry);
        if (status == ARCHIVE_EOF && !job->broken)
            return 0;
        if (status != ARCHIVE_OK &&
            !(status == ARCHIVE_WARN && is_only_a_foreign_name(job->tar)))
            return fail_stream(job, err);
        if (unpack_entry(job, entry, err) < 0)
            return -1;
    }
}

int archive_unpack(const char *path, const char *folder, struct error *err)
{
    struct unpacking job = {.folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (job.folder < 0)
        return error_set(err, "cannot write to %s: %s", folder, strerror(errno));
    job.tar = memory_required(archive_read_new());
    job.in = gzopen(path, "rbe");
    int result =
        job.in ? find_room(&job, folder, err) : error_set(err, "%s", strerror(errno));
    if (result == 0)
        result = unpack_all(&job, err);
    archive_read_free(job.tar);
    if (job.in)
        gzclose(job.in);
    close(job.folder);
    arena_release(&job.arena);
    return result < 0 ? error_wrap(err, "cannot read %s", path) : 0;
}

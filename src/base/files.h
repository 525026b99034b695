/* SPDX-License-Identifier: Apache-2.0 */
/* Reading files, and writing them so that a crash loses nothing. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Replace `out` with a whole file; "-" is standard input. Errors name the path. */
int file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
/* file_read(), then decode_text(). */
int file_read_text(const char *path, size_t limit, struct buffer *out,
                   struct error *err);
/* Replace `out` with exactly `length` bytes of a regular file. */
int file_read_part(const char *path, uint64_t offset, size_t length, struct buffer *out,
                   struct error *err);

/* Write beside the path, sync, and rename into place. */
int file_write(const char *path, const void *data, size_t length, struct error *err);
/* Write at `offset`, dropping whatever lay beyond it, and sync. */
int file_write_at(const char *path, uint64_t offset, const void *data, size_t length,
                  struct error *err);
/* The same without the sync, and the sync of many such files at once. */
int file_put_at(const char *path, uint64_t offset, const void *data, size_t length,
                struct error *err);
int files_sync(const string_list *paths, struct error *err);
/* Write everything to a descriptor. Returns -1 with errno set. */
int file_write_all(int fd, const void *data, size_t length);

bool path_exists(const char *path);
bool path_is_folder(const char *path);
bool path_is_regular(const char *path);
char *path_join(struct arena *arena, const char *folder, const char *name);
const char *path_name(const char *path);
/* Whether a path stays below the folder that it is relative to. */
bool path_is_inside(const char *path);
/* A name that is safe as one path component: other bytes become %XX. */
char *path_escape(struct arena *arena, const char *name);

/* Make a folder and its parents. */
int folder_make(const char *path, struct error *err);
/* Remove a folder and all below it, without following links or crossing mounts. */
void folder_remove(const char *path);
/* The names in a folder, in natural order. */
int folder_list(struct arena *arena, const char *path, string_list *names,
                struct error *err);
/* The same, with none for a folder that cannot be read. */
string_list folder_names(struct arena *arena, const char *path);
/* Add the regular files below a folder, in natural order, following links. */
int folder_walk(struct arena *arena, const char *path, string_list *files,
                struct error *err);

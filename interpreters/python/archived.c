#include "archived.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "glue.h"

enum { MOST_OPEN = 256, FIRST_FD = 1 << 20, LONGEST_PATH = 4096 };

// An open file, or an open folder, whose `contents` are its names with a NUL after each.
typedef struct {
    Answer contents;
    size_t position;
    struct dirent *entry;
} Open;

static Open opened[MOST_OPEN];

// Each folder as a program names it, and as the host does. Packages look for time zones where Linux has them.
static const char *const ROOTS[][2] = {
    {"/runtime", "/runtime"}, {"/program", "/program"}, {"/usr/share/zoneinfo", "/runtime/zoneinfo"}};

static int root_of(const char *path) {
    for (size_t root = 0; root < sizeof ROOTS / sizeof *ROOTS; root++) {
        size_t length = strlen(ROOTS[root][0]);
        if (strncmp(path, ROOTS[root][0], length) == 0 && (!path[length] || path[length] == '/')) return root;
    }
    return -1;
}

static Answer ask_about(const char *question, const char *path) {
    const char *const *root = ROOTS[root_of(path)];
    char whole[LONGEST_PATH];
    int length = snprintf(whole, sizeof whole, "%s%s", root[1], path + strlen(root[0]));
    return length < LONGEST_PATH ? ask(question, whole, length) : (Answer){0};
}

static int fail(int error) {
    errno = error;
    return -1;
}

static Open *keep(Answer contents) {
    for (Open *slot = opened; slot < opened + MOST_OPEN; slot++) {
        if (slot->contents.is_some) continue;
        *slot = (Open){.contents = contents};
        return slot;
    }
    release(contents);
    errno = EMFILE;
    return NULL;
}

static int forget(Open *slot) {
    release(slot->contents);
    free(slot->entry);
    *slot = (Open){0};
    return 0;
}

bool is_archived_path(const char *path) { return root_of(path) >= 0; }

bool is_archived_file(int fd) {
    return fd >= FIRST_FD && fd < FIRST_FD + MOST_OPEN && opened[fd - FIRST_FD].contents.is_some;
}

bool is_archived_folder(DIR *folder) { return (Open *)folder >= opened && (Open *)folder < opened + MOST_OPEN; }

int archived_stat(const char *path, struct stat *found) {
    Answer size = ask_about("size", path);
    if (!size.is_some) return fail(ENOENT);
    // A folder's size is empty.
    *found = (struct stat){.st_nlink = 1, .st_mode = size.length ? S_IFREG | 0444 : S_IFDIR | 0555};
    for (size_t at = 0; at < size.length; at++) found->st_size = found->st_size * 10 + (size.bytes[at] - '0');
    release(size);
    return 0;
}

int archived_open(const char *path, int flags) {
    if (flags & (O_WRONLY | O_CREAT | O_TRUNC)) return fail(EROFS);
    Answer contents = ask_about("read", path);
    struct stat found;
    if (!contents.is_some) return fail(archived_stat(path, &found) == 0 ? EISDIR : ENOENT);
    Open *slot = keep(contents);
    return slot ? FIRST_FD + (slot - opened) : -1;
}

int archived_fstat(int fd, struct stat *found) {
    size_t size = opened[fd - FIRST_FD].contents.length;
    *found = (struct stat){.st_nlink = 1, .st_mode = S_IFREG | 0444, .st_size = size};
    return 0;
}

ssize_t archived_read(int fd, void *into, size_t most) {
    Open *file = &opened[fd - FIRST_FD];
    size_t left = file->position < file->contents.length ? file->contents.length - file->position : 0;
    size_t length = most < left ? most : left;
    if (length > 0) memcpy(into, file->contents.bytes + file->position, length);
    file->position += length;
    return length;
}

off_t archived_lseek(int fd, off_t offset, int whence) {
    Open *file = &opened[fd - FIRST_FD];
    offset += whence == SEEK_CUR ? file->position : whence == SEEK_END ? file->contents.length : 0;
    if (offset < 0 || offset != (off_t)(size_t)offset) return fail(EINVAL);
    return file->position = offset;
}

int archived_close(int fd) { return forget(&opened[fd - FIRST_FD]); }

DIR *archived_opendir(const char *path) {
    Answer names = ask_about("names", path);
    struct stat found;
    if (names.is_some) return (DIR *)keep(names);
    errno = archived_stat(path, &found) == 0 ? ENOTDIR : ENOENT;
    return NULL;
}

struct dirent *archived_readdir(DIR *folder) {
    Open *listing = (Open *)folder;
    if (listing->position >= listing->contents.length) return NULL;
    const char *name = listing->contents.bytes + listing->position;
    listing->position += strlen(name) + 1;
    listing->entry = realloc(listing->entry, sizeof(struct dirent) + strlen(name) + 1);
    listing->entry->d_ino = 1;
    listing->entry->d_type = DT_UNKNOWN;
    strcpy(listing->entry->d_name, name);
    return listing->entry;
}

int archived_closedir(DIR *folder) { return forget((Open *)folder); }

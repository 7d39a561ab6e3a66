// CPython calls `__wrap_NAME` in place of libc's `NAME`. These add the archived files, and mend libc's positions.

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "archived.h"
#include "glue.h"

// The header makes some calls of `lseek` into calls of another function.
#undef lseek

#define WRAP(type, name, ...) EXPORT("__wrap_" #name) type wrap_##name(__VA_ARGS__)

static int fail(int error) {
    errno = error;
    return -1;
}

// libc opens a WASI handle for a standard stream as soon as it is asked about one.
static bool is_held_back(int fd) { return is_loading && fd >= 0 && fd <= STDERR_FILENO; }

static bool is_regular(int fd) {
    struct stat found;
    return fd > STDERR_FILENO && fstat(fd, &found) == 0 && S_ISREG(found.st_mode);
}

WRAP(int, open, const char *path, int flags, ...) {
    return is_archived_path(path) ? archived_open(path, flags) : open(path, flags);
}

WRAP(int, close, int fd) { return is_archived_file(fd) ? archived_close(fd) : is_held_back(fd) ? 0 : close(fd); }

WRAP(int, stat, const char *path, struct stat *found) {
    return is_archived_path(path) ? archived_stat(path, found) : stat(path, found);
}

WRAP(int, lstat, const char *path, struct stat *found) {
    return is_archived_path(path) ? archived_stat(path, found) : lstat(path, found);
}

WRAP(int, fstat, int fd, struct stat *found) {
    if (!is_held_back(fd)) return is_archived_file(fd) ? archived_fstat(fd, found) : fstat(fd, found);
    *found = (struct stat){.st_mode = S_IFCHR};
    return 0;
}

WRAP(int, access, const char *path, int mode) {
    struct stat found;
    if (!is_archived_path(path)) return access(path, mode);
    return archived_stat(path, &found) < 0 ? -1 : mode & W_OK ? fail(EROFS) : 0;
}

WRAP(int, isatty, int fd) {
    if (!is_archived_file(fd) && !is_held_back(fd)) return isatty(fd);
    errno = ENOTTY;
    return 0;
}

WRAP(int, fcntl, int fd, int command, ...) {
    if (is_archived_file(fd) || is_held_back(fd)) return command == F_GETFD ? FD_CLOEXEC : 0;
    va_list rest;
    va_start(rest, command);
    int value = command == F_SETFD || command == F_SETFL ? va_arg(rest, int) : 0;
    va_end(rest);
    return fcntl(fd, command, value);
}

WRAP(DIR *, opendir, const char *path) { return is_archived_path(path) ? archived_opendir(path) : opendir(path); }

WRAP(struct dirent *, readdir, DIR *folder) {
    return is_archived_folder(folder) ? archived_readdir(folder) : readdir(folder);
}

WRAP(int, closedir, DIR *folder) {
    return is_archived_folder(folder) ? archived_closedir(folder) : closedir(folder);
}

// With O_APPEND, libc goes to the end of the file before each seek, even one that only asks for the position.
WRAP(off_t, lseek, int fd, off_t offset, int whence) {
    if (is_archived_file(fd)) return archived_lseek(fd, offset, whence);
    if (is_held_back(fd)) return fail(ESPIPE);
    int flags = fd > STDERR_FILENO ? fcntl(fd, F_GETFL) : 0;
    if (flags < 0 || !(flags & O_APPEND)) return lseek(fd, offset, whence);
    fcntl(fd, F_SETFL, flags & ~O_APPEND);
    off_t position = lseek(fd, offset, whence);
    int error = errno;
    fcntl(fd, F_SETFL, flags);
    errno = error;
    return position;
}

WRAP(off_t, __wasilibc_tell, int fd) { return wrap_lseek(fd, 0, SEEK_CUR); }

// libc's `read` and `write` each keep a position of their own, so a file is read and written at the true one.
WRAP(ssize_t, read, int fd, void *into, size_t most) {
    if (is_archived_file(fd)) return archived_read(fd, into, most);
    if (is_held_back(fd)) return 0;
    if (!is_regular(fd)) return read(fd, into, most);
    off_t at = wrap_lseek(fd, 0, SEEK_CUR);
    ssize_t length = pread(fd, into, most, at);
    if (length > 0) wrap_lseek(fd, at + length, SEEK_SET);
    return length;
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t most) {
    if (is_held_back(fd)) return most;
    if (!is_regular(fd)) return write(fd, bytes, most);
    bool appends = fcntl(fd, F_GETFL) & O_APPEND;
    off_t at = wrap_lseek(fd, 0, SEEK_CUR);
    ssize_t length = appends ? write(fd, bytes, most) : pwrite(fd, bytes, most, at);
    if (length > 0) wrap_lseek(fd, appends ? 0 : at + length, appends ? SEEK_END : SEEK_SET);
    return length;
}

// The interpreter is linked with no sockets, since each import costs time in every run.
WRAP(int, socket, int family, int type, int protocol) {
    (void)family, (void)type, (void)protocol;
    return fail(EACCES);
}

WRAP(int, getaddrinfo, const char *host, const char *service, const void *hints, void *found) {
    enum { EAI_SYSTEM = -11 };
    (void)host, (void)service, (void)hints, (void)found;
    errno = EACCES;
    return EAI_SYSTEM;
}

WRAP(void *, dlopen, const char *path, int flags) {
    (void)path, (void)flags;
    return NULL;
}

WRAP(const char *, dlerror, void) { return "native code cannot be loaded here"; }

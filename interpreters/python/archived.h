// The files of the runtime and of the program, which the host holds and which cannot be changed.

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

bool is_archived_path(const char *path);
bool is_archived_file(int fd);
bool is_archived_folder(DIR *folder);

// Each does what its namesake in libc does.
int archived_stat(const char *path, struct stat *found);
int archived_open(const char *path, int flags);
int archived_fstat(int fd, struct stat *found);
ssize_t archived_read(int fd, void *into, size_t most);
off_t archived_lseek(int fd, off_t offset, int whence);
int archived_close(int fd);
DIR *archived_opendir(const char *path);
struct dirent *archived_readdir(DIR *folder);
int archived_closedir(DIR *folder);

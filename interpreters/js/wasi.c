// The system calls that libc would import. They have the names that wasi-libc gives its imports.

#include <stdlib.h>
#include <wasi/api.h>

#include "flatrun.h"

#define WASI(name) __imported_wasi_snapshot_preview1_##name

int32_t WASI(clock_time_get)(int32_t clock, int64_t precision, uint64_t *ns) {
    Bytes ms;
    if (!flatrun_ask("now", "", 0, &ms)) return __WASI_ERRNO_NOSYS;
    *ns = 0;
    for (size_t at = 0; at < ms.length; at++) *ns = *ns * 10 + (ms.start[at] - '0');
    *ns *= 1000000;
    free(ms.start);
    return 0;
}

int32_t WASI(environ_sizes_get)(size_t *count, size_t *size) {
    *count = *size = 0;
    return 0;
}

int32_t WASI(environ_get)(char **variables, char *text) { return 0; }
int32_t WASI(fd_close)(int32_t fd) { return __WASI_ERRNO_BADF; }
int32_t WASI(fd_fdstat_get)(int32_t fd, void *stat) { return __WASI_ERRNO_BADF; }
int32_t WASI(fd_seek)(int32_t fd, int64_t offset, int32_t whence, void *at) { return __WASI_ERRNO_BADF; }
int32_t WASI(fd_write)(int32_t fd, void *parts, size_t count, size_t *written) { return __WASI_ERRNO_BADF; }
int32_t WASI(random_get)(void *bytes, size_t length) { return __WASI_ERRNO_NOSYS; }
_Noreturn void WASI(proc_exit)(int32_t code) { abort(); }

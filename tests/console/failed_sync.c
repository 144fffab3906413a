/* Preloaded into a server, this fails each of its syncs for as long as the file $HOLD exists. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int attempt(long call, int file) {
    if (access(getenv("HOLD"), F_OK) != 0) return (int)syscall(call, file);
    errno = EIO;
    return -1;
}

int fdatasync(int file) { return attempt(SYS_fdatasync, file); }
int fsync(int file) { return attempt(SYS_fsync, file); }

/* Preloaded into a server, this holds each of its syncs for as long as the file $HOLD exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int file) {
    while (access(getenv("HOLD"), F_OK) == 0) usleep(1000);
    return (int)syscall(SYS_fdatasync, file);
}

/* Preloaded into a server, this makes each of its syncs take 5 ms longer. */
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int file) {
    usleep(5000);
    return (int)syscall(SYS_fdatasync, file);
}

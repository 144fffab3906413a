/* Preloaded into a server, this allows it 300 syncs in each tenth of a second, as a cloud volume of
   3,000 IOPS does. A sync beyond them waits for the next tenth. */
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ALLOWED = 300, PERIOD_US = 100000 };

static void wait_for_ration(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static long period, used;
    struct timespec now;
    pthread_mutex_lock(&lock);
    clock_gettime(CLOCK_MONOTONIC, &now);
    long micros = now.tv_sec * 1000000 + now.tv_nsec / 1000;
    if (micros / PERIOD_US > period) {
        period = micros / PERIOD_US;
        used = 0;
    }
    if (++used > ALLOWED) {
        usleep(++period * PERIOD_US - micros);
        used = 1;
    }
    pthread_mutex_unlock(&lock);
}

int fdatasync(int file) {
    wait_for_ration();
    return (int)syscall(SYS_fdatasync, file);
}

int fsync(int file) {
    wait_for_ration();
    return (int)syscall(SYS_fsync, file);
}

/* Holds back threads that fill the page cache faster than the disk can take it.
 *
 * Stores to a mapped file pass through no code of ours, and protecting the pages would fail system
 * calls that use them. So such a thread is sent SIGURG, whose handler waits for the brake to come
 * off. The handler is installed on first need, and never in a program that has its own. */
#ifndef SPW_BACKEND_BRAKE_H
#define SPW_BACKEND_BRAKE_H

#include <stdint.h>

typedef struct spw_brake {
    struct spw_brake_thread *threads; /* as last seen, by ID */
    uint32_t count;
} spw_brake;

/* Stops the running threads that have written to any file since the last call, until the matching
 * spw_brake_off. No thread waits for more than a second, since it may hold a lock. */
void spw_brake_on(spw_brake *brake);
void spw_brake_off(void);

void spw_brake_destroy(spw_brake *brake);

#endif

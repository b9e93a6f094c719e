/* Queues of pages: plain chains, and calendars, which hold a chain for each op of a script and find
 * the first and the last that is not empty. Everything is O(1) in the number of pages. */
#ifndef SPW_LEARNED_QUEUE_H
#define SPW_LEARNED_QUEUE_H

#include "policy/learned/array.h"
#include <spillway/policy.h>

/* By page. Chains hold a page's number plus one, so zeroed memory is empty. */
typedef struct spw_link {
    uint32_t older, newer;
} spw_link;

typedef struct spw_chain {
    uint32_t oldest, newest;
} spw_chain;

/* SPW_NO_PAGE if it is empty. */
static inline uint32_t spw_chain_oldest(const spw_chain *chain) {
    return chain->oldest - 1;
}

static inline void spw_chain_push(spw_chain *chain, spw_link *links, uint32_t page) {
    links[page] = (spw_link){chain->newest, 0};
    *(chain->newest ? &links[chain->newest - 1].newer : &chain->oldest) = page + 1;
    chain->newest = page + 1;
}

static inline void spw_chain_remove(spw_chain *chain, spw_link *links, uint32_t page) {
    spw_link link = links[page];
    *(link.older ? &links[link.older - 1].newer : &chain->oldest) = link.newer;
    *(link.newer ? &links[link.newer - 1].older : &chain->newest) = link.older;
}

enum {
    SPW_CALENDAR_DEPTH = 4 /* of a tree of 64-bit words, so up to 2^24 ops */
};

typedef struct spw_calendar {
    spw_chain *chains;
    uint64_t *words[SPW_CALENDAR_DEPTH]; /* the last has a bit for each chain */
    uint32_t room;
} spw_calendar;

/* For an empty calendar. False if out of memory. */
bool spw_calendar_reserve(spw_calendar *self, uint32_t ops);
void spw_calendar_free(spw_calendar *self);

void spw_calendar_push(spw_calendar *self, spw_link *links, uint32_t op, uint32_t page);
void spw_calendar_remove(spw_calendar *self, spw_link *links, uint32_t op, uint32_t page);

/* A page of the first op or of the last; SPW_NO_PAGE if it is empty. */
uint32_t spw_calendar_first(const spw_calendar *self);
uint32_t spw_calendar_last(const spw_calendar *self);

#endif

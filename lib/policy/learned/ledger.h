/* What is expected of each page while a script is followed, and the queues that this puts it in.
 *
 * A page has a fate: the op that uses it next, and how many levels it is to leave until then. At
 * each level it is kept, or on its way out, or a hole that must be filled by that op. The load of a
 * level is its kept pages, each until its next use, and what the ops still to come will bring. */
#ifndef SPW_LEARNED_LEDGER_H
#define SPW_LEARNED_LEDGER_H

#include "policy/learned/plan.h"
#include "policy/learned/queue.h"

typedef enum spw_queue {
    SPW_QUEUE_NONE,
    /* Chains, in order of arrival. */
    SPW_QUEUE_DOOMED,  /* to be written out */
    SPW_QUEUE_LEAVING, /* being written, or clean and still in use */
    SPW_QUEUE_SPARE,   /* ready, with no use in sight */
    SPW_QUEUE_PARKED,  /* leased when its turn came */
    SPW_QUEUE_HELD,    /* the same, with no use in sight: a long lease */
    SPW_QUEUE_LIMBO,   /* kept under the last script, and not yet placed under this one */
    /* Calendars, by next use. */
    SPW_QUEUE_KEPT,
    SPW_QUEUE_READY, /* doomed and clean, so its room can be had at once */
    SPW_QUEUE_HOLE,
    SPW_QUEUES,
} spw_queue;

typedef struct spw_fate {
    uint32_t op;   /* SPW_NONE if no use is in sight, and the page then leaves every level */
    uint32_t doom; /* levels */
    bool blind;    /* not worth a fetch: it will be overwritten or freed, or `op` is a guess */
} spw_fate;

typedef struct spw_record {
    uint64_t due;  /* its next op plus `origin`, so that a new script voids it */
    uint8_t gone;  /* levels that it has left */
    uint8_t early; /* levels that it had left, if it has come back ahead of its use */
    uint8_t doom;
    uint8_t queue[SPW_LEVELS];
    bool blind, known;
} spw_record;

typedef struct spw_level {
    spw_link *links;
    spw_chain chains[SPW_QUEUE_KEPT];
    spw_calendar calendars[SPW_QUEUES - SPW_QUEUE_KEPT];
    uint32_t lengths[SPW_QUEUES];
    spw_load load;
} spw_level;

typedef struct spw_ledger {
    const spw_policy_host *host;
    spw_record *records;
    spw_level levels[SPW_LEVELS];
    uint32_t level_count;
    uint32_t page_end; /* no page from here on has ever had a fate */
    uint64_t origin;
    uint32_t op_count;
} spw_ledger;

/* False if out of memory. */
bool spw_ledger_init(spw_ledger *self, const spw_policy_host *host);
void spw_ledger_free(spw_ledger *self);

/* Turns to a script of `ops` ops, whose loads are already made. Every fate is void, and the kept
 * pages are in limbo. False if out of memory. */
bool spw_ledger_turn(spw_ledger *self, uint32_t ops);

/* Gives `page` a fate. If it has just been `used`, any write of it begins again. */
void spw_ledger_set(spw_ledger *self, uint32_t page, spw_fate fate, bool used);
/* Notes that `page` has left `gone` levels. One that comes back is kept. */
void spw_ledger_moved(spw_ledger *self, uint32_t page, uint32_t gone);
void spw_ledger_forget(spw_ledger *self, uint32_t page);
/* Moves a doomed page on to LEAVING or READY, or back; or sets a leased one aside as PARKED. */
void spw_ledger_requeue(spw_ledger *self, uint32_t level, uint32_t page, spw_queue queue);

/* The levels that a page in `state` has left. */
static inline uint32_t spw_ledger_gone(const spw_ledger *self, uint32_t state) {
    if (state & 1U << self->host->fast_tier)
        return 0;
    return state & SPW_PAGE_IN_RAM ? 1 : self->level_count;
}

/* Whether leaving `level` takes a copy. */
static inline bool spw_must_write(uint32_t level, uint32_t state) {
    return level ? !(state & (SPW_PAGE_IN_DISK | SPW_PAGE_EMPTY)) : state & SPW_PAGE_DIRTY;
}

static inline spw_fate spw_ledger_fate(const spw_ledger *self, uint32_t page) {
    const spw_record *record = &self->records[page];
    uint32_t op = record->due >= self->origin ? (uint32_t)(record->due - self->origin) : SPW_NONE;
    return (spw_fate){op, record->doom, record->blind};
}

static inline uint32_t spw_ledger_oldest(const spw_ledger *self, uint32_t level, spw_queue queue) {
    return spw_chain_oldest(&self->levels[level].chains[queue]);
}

static inline uint32_t spw_ledger_soonest(const spw_ledger *self, uint32_t level, spw_queue queue) {
    return spw_calendar_first(&self->levels[level].calendars[queue - SPW_QUEUE_KEPT]);
}

static inline uint32_t spw_ledger_latest(const spw_ledger *self, uint32_t level, spw_queue queue) {
    return spw_calendar_last(&self->levels[level].calendars[queue - SPW_QUEUE_KEPT]);
}

#endif

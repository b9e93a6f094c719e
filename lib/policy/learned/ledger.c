#include "policy/learned/ledger.h"

bool spw_ledger_init(spw_ledger *self, const spw_policy_host *host) {
    *self = (spw_ledger){.host = host,
                         .records = calloc(host->page_limit, sizeof(spw_record)),
                         .level_count = 1,
                         .origin = 1};
    bool made = self->records;
    for (int level = 0; level < SPW_LEVELS; level++) {
        self->levels[level].links = calloc(host->page_limit, sizeof(spw_link));
        made = made && self->levels[level].links;
    }
    return made;
}

void spw_ledger_free(spw_ledger *self) {
    for (int level = 0; level < SPW_LEVELS; level++) {
        for (int i = 0; i < SPW_QUEUES - SPW_QUEUE_KEPT; i++)
            spw_calendar_free(&self->levels[level].calendars[i]);
        spw_load_free(&self->levels[level].load);
        free(self->levels[level].links);
    }
    free(self->records);
}

static void dequeue(spw_ledger *self, uint32_t index, uint32_t page) {
    spw_level *level = &self->levels[index];
    spw_record *record = &self->records[page];
    spw_queue queue = record->queue[index];
    if (queue >= SPW_QUEUE_KEPT)
        spw_calendar_remove(&level->calendars[queue - SPW_QUEUE_KEPT], level->links,
                            (uint32_t)(record->due - self->origin), page);
    else if (queue != SPW_QUEUE_NONE)
        spw_chain_remove(&level->chains[queue], level->links, page);
    level->lengths[queue]--;
    record->queue[index] = SPW_QUEUE_NONE;
}

static void enqueue(spw_ledger *self, uint32_t index, uint32_t page, spw_queue queue) {
    spw_level *level = &self->levels[index];
    spw_record *record = &self->records[page];
    if (record->due < self->origin && queue == SPW_QUEUE_READY)
        queue = SPW_QUEUE_SPARE;
    if (record->due < self->origin && queue == SPW_QUEUE_PARKED)
        queue = SPW_QUEUE_HELD;
    if (queue >= SPW_QUEUE_KEPT)
        spw_calendar_push(&level->calendars[queue - SPW_QUEUE_KEPT], level->links,
                          (uint32_t)(record->due - self->origin), page);
    else if (queue != SPW_QUEUE_NONE)
        spw_chain_push(&level->chains[queue], level->links, page);
    level->lengths[queue]++;
    record->queue[index] = (uint8_t)queue;
}

void spw_ledger_requeue(spw_ledger *self, uint32_t level, uint32_t page, spw_queue queue) {
    dequeue(self, level, page);
    enqueue(self, level, page, queue);
}

static void count(spw_ledger *self, uint32_t level, const spw_record *record, int pages) {
    if (record->due >= self->origin && record->gone <= level && record->doom <= level)
        spw_load_add(&self->levels[level].load, 0, (uint32_t)(record->due - self->origin), pages);
}

/* A page in the fast tier counts against the level below too, but cannot be its victim. */
static spw_queue queue_for(const spw_ledger *self, uint32_t level, const spw_record *record) {
    bool expected = record->due >= self->origin;
    if (!record->known || record->gone < level)
        return SPW_QUEUE_NONE;
    if (record->gone > level)
        return expected && !record->blind ? SPW_QUEUE_HOLE : SPW_QUEUE_NONE;
    return expected && record->doom <= level ? SPW_QUEUE_KEPT : SPW_QUEUE_DOOMED;
}

static void rewrite(spw_ledger *self, uint32_t page, spw_record next, bool used) {
    spw_record *record = &self->records[page];
    spw_queue queues[SPW_LEVELS];
    bool stays[SPW_LEVELS];
    uint32_t levels = spw_least(self->level_count, SPW_LEVELS);
    for (uint32_t level = 0; level < levels; level++) {
        spw_queue was = record->queue[level], queue = queue_for(self, level, &next);
        bool on_its_way = queue == SPW_QUEUE_DOOMED && !used;
        stays[level] = on_its_way && (was == SPW_QUEUE_DOOMED || was == SPW_QUEUE_LEAVING);
        if (on_its_way && (was == SPW_QUEUE_READY || was == SPW_QUEUE_SPARE))
            queue = SPW_QUEUE_READY;
        /* A clean page need not wait behind the writes. */
        else if (queue == SPW_QUEUE_DOOMED && !stays[level] &&
                 !spw_must_write(level, self->host->page_state(self->host, page)))
            queue = SPW_QUEUE_LEAVING;
        queues[level] = queue;
        count(self, level, record, -1);
        if (!stays[level])
            dequeue(self, level, page);
        next.queue[level] = record->queue[level];
    }
    *record = next;
    for (uint32_t level = 0; level < levels; level++) {
        count(self, level, record, 1);
        if (!stays[level])
            enqueue(self, level, page, queues[level]);
    }
}

void spw_ledger_set(spw_ledger *self, uint32_t page, spw_fate fate, bool used) {
    spw_record next = self->records[page];
    if (!next.known || next.gone)
        next.gone = (uint8_t)spw_ledger_gone(self, self->host->page_state(self->host, page));
    next.known = true;
    self->page_end = spw_most(self->page_end, page + 1);
    next.due = fate.op == SPW_NONE ? 0 : self->origin + spw_least(fate.op, self->op_count - 1);
    next.doom = (uint8_t)(fate.op == SPW_NONE ? self->level_count : fate.doom);
    next.blind = fate.blind;
    if (used || next.doom > next.gone)
        next.early = 0;
    rewrite(self, page, next, used);
}

void spw_ledger_moved(spw_ledger *self, uint32_t page, uint32_t gone) {
    spw_record next = self->records[page];
    if (gone < next.gone) {
        next.doom = (uint8_t)spw_least(next.doom, gone);
        next.early = (uint8_t)spw_most(next.early, next.gone);
    }
    next.gone = (uint8_t)gone;
    rewrite(self, page, next, false);
}

void spw_ledger_forget(spw_ledger *self, uint32_t page) {
    if (self->records[page].known)
        rewrite(self, page, (spw_record){0}, false);
}

static void empty_calendar(spw_ledger *self, uint32_t level, spw_queue from, spw_queue to) {
    for (uint32_t page; (page = spw_ledger_latest(self, level, from)) != SPW_NO_PAGE;)
        spw_ledger_requeue(self, level, page, to);
}

static void empty_queues(spw_ledger *self, uint32_t level) {
    empty_calendar(self, level, SPW_QUEUE_KEPT, SPW_QUEUE_LIMBO);
    empty_calendar(self, level, SPW_QUEUE_READY, SPW_QUEUE_SPARE);
    empty_calendar(self, level, SPW_QUEUE_HOLE, SPW_QUEUE_NONE);
    for (uint32_t page; (page = spw_ledger_oldest(self, level, SPW_QUEUE_PARKED)) != SPW_NO_PAGE;)
        spw_ledger_requeue(self, level, page, SPW_QUEUE_LIMBO);
    /* A few of the held pages each time, since there may be any number. */
    for (uint32_t i = spw_least(self->levels[level].lengths[SPW_QUEUE_HELD], self->op_count); i;
         i--) {
        uint32_t page = spw_ledger_oldest(self, level, SPW_QUEUE_HELD);
        bool leased = self->host->page_state(self->host, page) & SPW_PAGE_LEASED;
        spw_ledger_requeue(self, level, page, leased ? SPW_QUEUE_HELD : SPW_QUEUE_LIMBO);
    }
}

bool spw_ledger_turn(spw_ledger *self, uint32_t ops) {
    bool made = true;
    for (uint32_t level = 0; level < self->level_count; level++) {
        empty_queues(self, level);
        for (int i = 0; i < SPW_QUEUES - SPW_QUEUE_KEPT; i++)
            made = made && spw_calendar_reserve(&self->levels[level].calendars[i], ops);
    }
    self->origin += self->op_count;
    self->op_count = ops;
    return made;
}

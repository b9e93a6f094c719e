#include "policy/learned/history.h"

/* A lease with more ranges than this is remembered by its first ones. */
enum {
    MOST_OPERANDS = 4096
};

bool spw_history_init(spw_history *self, const spw_policy_host *host, uint32_t uses) {
    uint64_t room = 2 * MOST_OPERANDS;
    while (room < uses)
        room *= 2;
    *self = (spw_history){.uses = calloc(room, sizeof(spw_use)),
                          .ops = calloc(room / 2, sizeof(spw_op)),
                          .pinned = calloc(host->page_limit, sizeof(bool)),
                          .use_mask = room - 1,
                          .op_mask = room / 2 - 1,
                          .page_shift = (uint32_t)__builtin_ctzll(host->page_bytes)};
    return self->uses && self->ops && self->pinned;
}

void spw_history_free(spw_history *self) {
    for (int i = 0; i < SPW_DRAFTS; i++)
        free(self->drafts[i].uses);
    free(self->uses);
    free(self->ops);
    free(self->pinned);
}

static inline void describe(const spw_history *self, const spw_event *event, spw_use *use) {
    uint64_t within_page = (UINT64_C(1) << self->page_shift) - 1;
    uint32_t flags = event->block_bytes <= within_page ? SPW_USE_SMALL : 0;
    if (event->bytes == event->block_bytes)
        flags |= SPW_USE_WHOLE;
    if ((event->mode & (SPW_READ | SPW_WRITE | SPW_OVERWRITE)) == SPW_OVERWRITE &&
        (flags == SPW_USE_WHOLE || !((event->offset | event->bytes) & within_page)))
        flags |= SPW_USE_BLIND;
    *use = (spw_use){
        .block = event->block,
        .first_page = event->first_page,
        .pages = event->page_count,
        .offset = (uint32_t)(event->offset >> self->page_shift),
        .block_pages = (uint32_t)((event->block_bytes + within_page) >> self->page_shift),
        .spot = (uint32_t)(event->offset ^ event->offset >> 32),
        .size = (uint32_t)(event->bytes ^ event->bytes >> 32),
        .mode = (uint8_t)event->mode,
        .flags = (uint8_t)flags,
    };
}

/* Shared pages are left out, since many leases may hold the same one. */
__attribute__((cold, noinline)) static void turn_into_hold(spw_history *self,
                                                           const spw_draft *draft) {
    uint64_t pages = 0;
    for (uint32_t i = 0; i < draft->count; i++)
        pages += draft->uses[i].flags & SPW_USE_SMALL ? 0 : draft->uses[i].pages;
    if (!pages || self->hold_count == SPW_HOLDS)
        return;
    self->holds[self->hold_count] = (spw_hold){draft->lease, spw_least(pages, UINT32_MAX)};
    self->held_pages += self->holds[self->hold_count++].pages;
}

static void end_hold(spw_history *self, uint64_t lease) {
    for (uint32_t i = 0; i < self->hold_count; i++) {
        if (self->holds[i].lease == lease) {
            self->held_pages -= self->holds[i].pages;
            self->holds[i] = self->holds[--self->hold_count];
            return;
        }
    }
}

void spw_history_use(spw_history *self, const spw_event *event) {
    if (event->mode & SPW_IN_PLACE || !event->page_count ||
        self->pinned[event->first_page - (event->offset >> self->page_shift)])
        return;
    spw_draft *draft = &self->drafts[event->lease % SPW_DRAFTS];

    if (draft->lease > event->lease)
        return;
    if (draft->lease != event->lease) {
        if (draft->count)
            turn_into_hold(self, draft);
        draft->lease = event->lease;
        draft->count = 0;
    }
    if (draft->count == MOST_OPERANDS || !SPW_RESERVE(draft->uses, draft->room, draft->count + 1))
        return;
    describe(self, event, &draft->uses[draft->count++]);
    self->newest_used_block = self->newest_block;
}

void spw_history_freed(spw_history *self, const spw_event *event) {
    self->live_blocks--;
    if (event->block > self->newest_used_block || !self->op_count || !event->page_count)
        return;
    spw_use *use = spw_history_at(self, self->use_count++);
    describe(self, event, use);
    use->mode = 0;
    use->flags |= SPW_USE_WHOLE | SPW_USE_BLIND;
}

bool spw_history_release(spw_history *self, uint64_t lease) {
    spw_draft *draft = &self->drafts[lease % SPW_DRAFTS];
    uint32_t count = draft->count;
    if (draft->lease > lease)
        end_hold(self, lease);
    if (draft->lease != lease || !count)
        return false;
    *spw_history_op(self, self->op_count++) = (spw_op){.first_use = self->use_count,
                                                       .newest_block = self->newest_at_release,
                                                       .operands = count,
                                                       .live_blocks = self->live_blocks};
    for (uint32_t i = 0; i < count; i++)
        *spw_history_at(self, self->use_count++) = draft->uses[i];
    draft->count = 0;
    self->newest_at_release = self->newest_block;
    return true;
}

#include "policy/learned/queue.h"

void spw_calendar_free(spw_calendar *self) {
    free(self->chains);
    free(self->words[0]);
    *self = (spw_calendar){0};
}

bool spw_calendar_reserve(spw_calendar *self, uint32_t ops) {
    if (ops <= self->room)
        return true;
    spw_calendar_free(self);
    uint32_t room = ops + ops / 2;
    size_t starts[SPW_CALENDAR_DEPTH + 1] = {0};
    for (int depth = 0; depth < SPW_CALENDAR_DEPTH; depth++)
        starts[depth + 1] = starts[depth] + (room >> 6 * (SPW_CALENDAR_DEPTH - depth)) + 1;
    self->chains = calloc(room, sizeof *self->chains);
    self->words[0] = calloc(starts[SPW_CALENDAR_DEPTH], sizeof(uint64_t));
    if (!self->chains || !self->words[0])
        return false;
    for (int depth = 1; depth < SPW_CALENDAR_DEPTH; depth++)
        self->words[depth] = self->words[0] + starts[depth];
    self->room = room;
    return true;
}

void spw_calendar_push(spw_calendar *self, spw_link *links, uint32_t op, uint32_t page) {
    bool first = !self->chains[op].oldest;
    spw_chain_push(&self->chains[op], links, page);
    for (int depth = SPW_CALENDAR_DEPTH; first && depth--; op /= 64) {
        first = !self->words[depth][op / 64];
        self->words[depth][op / 64] |= UINT64_C(1) << op % 64;
    }
}

void spw_calendar_remove(spw_calendar *self, spw_link *links, uint32_t op, uint32_t page) {
    spw_chain_remove(&self->chains[op], links, page);
    bool last = !self->chains[op].oldest;
    for (int depth = SPW_CALENDAR_DEPTH; last && depth--; op /= 64) {
        self->words[depth][op / 64] &= ~(UINT64_C(1) << op % 64);
        last = !self->words[depth][op / 64];
    }
}

uint32_t spw_calendar_first(const spw_calendar *self) {
    if (!self->room || !self->words[0][0])
        return SPW_NO_PAGE;
    uint32_t op = 0;
    for (int depth = 0; depth < SPW_CALENDAR_DEPTH; depth++)
        op = op * 64 + (uint32_t)__builtin_ctzll(self->words[depth][op]);
    return spw_chain_oldest(&self->chains[op]);
}

uint32_t spw_calendar_last(const spw_calendar *self) {
    if (!self->room || !self->words[0][0])
        return SPW_NO_PAGE;
    uint32_t op = 0;
    for (int depth = 0; depth < SPW_CALENDAR_DEPTH; depth++)
        op = op * 64 + 63 - (uint32_t)__builtin_clzll(self->words[depth][op]);
    return spw_chain_oldest(&self->chains[op]);
}

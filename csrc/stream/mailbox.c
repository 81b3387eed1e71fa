#include "stream/mailbox.h"

void mailbox_init(filter_mailbox *mailbox, memory_pool *pool, const fir_matrix *fir, int taps)
{
    *mailbox = (filter_mailbox){.taps = taps};
    for (int k = 0; k < MAILBOX_SLOTS; k++)
        fir_bank_init(&mailbox->slot[k].bank, pool, fir);
    fft_init(&mailbox->fft, pool, 2 * fir->partition);
}

bool mailbox_send(filter_mailbox *mailbox, const fir_matrix *fir, const float *filters, int spell, uint64_t due)
{
    const uint64_t sent = mailbox->sent;
    if (sent - mailbox->taken >= MAILBOX_SLOTS - MAILBOX_IN_USE)
        return false;
    filter_update *update = &mailbox->slot[sent % MAILBOX_SLOTS];
    for (int path = 0; path < 4; path++)
        fir_bank_set(&update->bank, fir, &mailbox->fft, path / 2, path % 2, filters + path * mailbox->taps,
                     mailbox->taps);
    update->due = due;
    update->spell = spell;
    mailbox->sent = sent + 1;
    return true;
}

const filter_update *mailbox_take(filter_mailbox *mailbox, uint64_t now)
{
    const uint64_t taken = mailbox->taken;
    const filter_update *update = &mailbox->slot[taken % MAILBOX_SLOTS];
    if (taken == mailbox->sent || update->due > now)
        return NULL;
    mailbox->late += update->due < now;
    mailbox->taken = taken + 1;
    return update;
}

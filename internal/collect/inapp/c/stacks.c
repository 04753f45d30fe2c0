// The two lock-free stacks. A packet is filled in before it is pushed, so a process that dies at
// any moment leaves only whole messages.
#include "channel.h"

#include <string.h>

// Returns a new top for the free stack, with its count of changes one higher.
static u64 changed(u64 top, u32 index) { return ((top >> 32) + 1) << 32 | index; }

// A thread that is about to lose the race for a packet may still read its link.
static void set_next(struct channel *c, u32 index, u32 next) {
    __atomic_store_n(&c->packets[index].next, next, __ATOMIC_RELAXED);
}

u32 packet_take(struct channel *c) {
    struct header *h = c->header;
    u64 top = LOAD(&h->free);
    while (top % PACKET_COUNT) {
        u32 index = top % PACKET_COUNT;
        u32 next = LOAD(&c->packets[index].next);
        if (!CAS(&h->free, &top, changed(top, next))) continue;
        __builtin_prefetch(&c->packets[next % PACKET_COUNT], 1); // It is in the cache of the recorder's core.
#ifdef __SANITIZE_THREAD__
        (void)LOAD(&h->ready); // the packet came from there, through a process that the sanitizer cannot see
#endif
        return index;
    }
    for (u32 index = LOAD(&h->fresh); index < PACKET_COUNT;)
        if (CAS(&h->fresh, &index, index + 1)) return index;
    return 0;
}

void packet_return(struct channel *c, u32 index) {
    u64 top = LOAD(&c->header->free);
    do set_next(c, index, top);
    while (!CAS(&c->header->free, &top, changed(top, index)));
}

// The packets are already linked from the last to the first, so one step pushes them all. The
// recorder sets asleep and then looks at the stack, so one side or the other sees the packet.
static void push_ready(struct channel *c, u32 first, u32 last) {
    struct header *h = c->header;
    u32 top = LOAD(&h->ready);
    do set_next(c, first, top);
    while (!CAS(&h->ready, &top, last));
    if (__atomic_load_n(&h->asleep, __ATOMIC_SEQ_CST) && __atomic_exchange_n(&h->asleep, 0, __ATOMIC_RELAXED))
        channel_ring(c);
}

void packet_send(struct channel *c, u32 index) { push_ready(c, index, index); }

bool body_send(struct channel *c, u8 service, u8 kind, const void *body, size_t size) {
    u32 index = packet_take(c);
    if (!index) return false;
    struct packet *p = &c->packets[index];
    p->service = service;
    p->kind = kind;
    p->length = 0;
    memcpy(p->text, body, size);
    packet_send(c, index);
    return true;
}

void count_dropped(struct channel *c) { ADD(&c->header->dropped, 1); }

// A name that is too long is cut between two UTF-8 characters.
static size_t name_length(const char *text) {
    size_t length = strnlen(text, MAX_NAME);
    for (int i = 0; i < 3 && (text[length] & 0xC0) == 0x80; i++) length--;
    return length;
}

static size_t copy_some(char *to, size_t room, const char *from, size_t length) {
    size_t size = length < room ? length : room;
    memcpy(to, from, size);
    return size;
}

static void return_all(struct channel *c, u32 index) {
    while (index) {
        u32 next = LOAD(&c->packets[index].next) % PACKET_COUNT;
        packet_return(c, index);
        index = next;
    }
}

bool message_send(struct channel *c, u8 service, u8 kind, u32 id, const char *text) {
    u32 first = packet_take(c), last = first;
    if (!first) return false;
    struct packet *p = &c->packets[first];
    size_t length = text ? name_length(text) : 0, done = 0;
    p->service = service;
    p->kind = kind;
    p->length = length;
    p->message.id = id;
    p->message.tid = thread_id();
    p->message.ns = boot_ns();
    if (length) done = copy_some(p->message.text, sizeof p->message.text, text, length);
    set_next(c, first, 0);
    while (done < length) {
        u32 more = packet_take(c);
        if (!more) {
            return_all(c, last);
            return false;
        }
        p = &c->packets[more];
        p->service = SERVICE_TEXT;
        done += copy_some(p->text, sizeof p->text, text + done, length - done);
        set_next(c, more, last);
        last = more;
    }
    push_ready(c, first, last);
    return true;
}

void control_send(enum control_kind kind, u32 value) {
    struct channel *c = channel_get();
    if (!c) return;
    if (!message_send(c, SERVICE_CONTROL, kind, value, NULL)) count_dropped(c);
    channel_ring(c); // these should not wait for the recorder's next look
}

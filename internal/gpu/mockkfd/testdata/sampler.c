// The samples that the registers ask for. A lane's value follows from the event that its muxsel
// leads to and from the timestamp, by the formula of Value in the Go package. Or, if the test gives
// rates, it is what that event counts during the kernels that ran in the sample (see activity.c).
#include "mock.h"

enum {
    GRBM_GFX_INDEX = 0xC200, PERFMON_CNTL = 0xDC80, SEGMENT_SIZE = 0xDC84, SQ_SELECT = 0xD9C0,
    SE_ADDRESS = 0xDC85, SE_DATA = 0xDC86, GLOBAL_ADDRESS = 0xDC9B, GLOBAL_DATA = 0xDC9C,
};
enum { BLOCKS = 9, SQ = 5, SQ_CYCLES = 2, INSTANCES = 32, SLOTS = 8, RAM_LANES = 32 * 16, TIMESTAMP_LANES = 4 };

static const struct block {
    bool per_se;
    u16 muxsel_id, selects[3];
} blocks[BLOCKS] = {
    {false, 1, {0xD809}},                // CPC
    {false, 2, {0xD807}},                // CPF
    {false, 5, {0xDB90, 0xDB91}},        // TCA
    {false, 4, {0xDB80, 0xDB81}},        // TCC
    {true, 8, {0xD980, 0xD984, 0xD981}}, // SPI
    {true, 9, {0}},                      // SQ
    {true, 5, {0xDAC0}},                 // TA
    {true, 7, {0xDB40, 0xDB41}},         // TCP
    {true, 6, {0xDB00}},                 // TD
};

static struct registers {
    u32 index, control, segment, address[2];
    u16 muxsels[2][RAM_LANES]; // global, per SE
    u16 events[BLOCKS][INSTANCES][SLOTS];
} all[MAX_GPUS];

static void write_select(struct registers *r, u32 reg, u32 value) {
    if (reg - SQ_SELECT < SLOTS) r->events[SQ][0][reg - SQ_SELECT] = value & 0x1FF;
    for (int b = 0; b < BLOCKS; b++)
        for (int i = 0; i < 3; i++) {
            if (blocks[b].selects[i] != reg) continue;
            u16 *pair = &r->events[b][r->index % INSTANCES][2 * i];
            pair[0] = value & 0x3FF, pair[1] = value >> 10 & 0x3FF;
        }
}

void sampler_write(int gpu, u32 reg, u32 value) {
    struct registers *r = &all[gpu];
    int ram = reg == SE_ADDRESS || reg == SE_DATA;
    switch (reg) {
    case GRBM_GFX_INDEX: r->index = value; break;
    case PERFMON_CNTL: r->control = value; break;
    case SEGMENT_SIZE: r->segment = value; break;
    case SE_ADDRESS: case GLOBAL_ADDRESS: r->address[ram] = value; break;
    case SE_DATA: case GLOBAL_DATA:
        if (r->address[ram] >= RAM_LANES / 2) fault("muxsel RAM overrun");
        memcpy(&r->muxsels[ram][2 * r->address[ram]++], &value, 4);
        break;
    default: write_select(r, reg, value);
    }
}

// se is -1 in the global part.
static void latch_lane(int gpu, struct sampler *s, int se, u16 muxsel) {
    u32 lane = s->lanes++, slot = muxsel & 63, instance = muxsel >> 11, b = 0;
    while (b < BLOCKS && (blocks[b].per_se != (se >= 0) || blocks[b].muxsel_id != (muxsel >> 6 & 31))) b++;
    u32 event = b < BLOCKS ? all[gpu].events[b][instance][(b == SQ ? slot / 2 : slot) % SLOTS] : 0;
    bool high = b == SQ && slot & 1, cycles = b == SQ && event == SQ_CYCLES;
    bool counts = b < BLOCKS && (se >= 0 || lane >= TIMESTAMP_LANES);
    s->counters[lane] = (struct counter){counts ? (int)b : -1, event, se, instance, .high = high};
    if (s->follows_kernels) activity_rates(b, event, s->counters[lane].rates);
    s->varies[lane] = b < BLOCKS && !high && !cycles;
    for (int xcc = 0; xcc < MAX_XCCS; xcc++)
        s->base[xcc][lane] = b == BLOCKS ? 0xEEEE
                             : high      ? event >= 16
                             : cycles    ? s->interval
                                         : 1009 * gpu + 401 * xcc + 211 * (se + 1)
                                               + 577 * b + 37 * instance + 3 * event;
}

void sampler_latch(int gpu, struct sampler *s) {
    const struct registers *r = &all[gpu];
    u32 global = r->segment >> 11 & 31, per_se = r->segment >> 16 & 31;
    s->interval = r->control >> 16;
    s->lanes = 0;
    s->follows_kernels = activity_enabled();
    memset(s->ticks_by_kind, 0, sizeof s->ticks_by_kind);
    if (s->interval < 32 || !global || (r->segment & 0xFF) != global + 4 * per_se || r->muxsels[0][0] != 0xF0F0)
        fault("started with control %#x and segment size %#x", r->control, r->segment);
    for (int se = -1; se < gpus[gpu].ses; se++)
        for (u32 i = 0; i < 16 * (se < 0 ? global : per_se); i++) latch_lane(gpu, s, se, r->muxsels[se >= 0][i]);
}

static void add_to_totals(struct sampler *s) {
    for (u32 i = 0; i < s->lanes; i++) s->counters[i].total += s->repeats * s->latest[i] << 16 * s->counters[i].high;
    s->repeats = 0;
}

// Most samples lie within one kernel or in idle time, and so repeat the one before.
static void count_kernels(struct sampler *s, int gpu, u64 ticks) {
    u64 window = s->interval / CYCLES_PER_TICK, ticks_by_kind[ACTIVITY_KINDS];
    activity_during(gpu, ticks - window, ticks, ticks_by_kind);
    if (!memcmp(ticks_by_kind, s->ticks_by_kind, sizeof ticks_by_kind)) return;
    memcpy(s->ticks_by_kind, ticks_by_kind, sizeof ticks_by_kind);
    add_to_totals(s);
    for (u32 i = 0; i < s->lanes; i++) {
        const struct counter *c = &s->counters[i];
        double count = 0;
        for (int kind = 0; kind < ACTIVITY_KINDS; kind++) count += c->rates[kind] * ticks_by_kind[kind];
        u32 value = count * s->interval / window;
        s->latest[i] = c->high ? value >> 16 : value;
    }
}

void sampler_sample(struct sampler *s, int gpu, int xcc, u64 ticks, u16 *segment) {
    if (s->follows_kernels) {
        count_kernels(s, gpu, ticks);
        memcpy(segment, s->latest, 2 * s->lanes);
        s->repeats++;
    } else {
        for (u32 i = 0; i < s->lanes; i++)
            segment[i] = s->varies[i] ? (s->base[xcc][i] + ticks) & 0xFFF : s->base[xcc][i];
    }
    memcpy(segment, &ticks, sizeof ticks);
}

void sampler_log_totals(struct sampler *s, int gpu) {
    add_to_totals(s);
    for (struct counter *c = s->counters; s->follows_kernels && c < s->counters + s->lanes; c++)
        if (c->block >= 0)
            log_event("total gpu=%d block=%d event=%d se=%d instance=%d sum=%lu", gpu, c->block, c->event, c->se,
                      c->instance, c->total);
}

// The command processor: the PM4 packets that rocspm and the runtime send.
#include "mock.h"

enum {
    NOP = 0x10, PRED_EXEC = 0x23, WRITE_DATA = 0x37, WAIT_REG_MEM = 0x3C, COPY_DATA = 0x40,
    EVENT_WRITE = 0x46, ACQUIRE_MEM = 0x58, SET_SH_REG = 0x76, SET_UCONFIG_REG = 0x79,
};
enum { COMPUTE_PERFCOUNT_ENABLE = 0x2E0B, CP_PERFMON_CNTL = 0xD808 };

static bool write_register(struct queue *q, u32 reg, u32 value) {
    static bool started[MAX_GPUS];
    if (reg == COMPUTE_PERFCOUNT_ENABLE) {
        q->counting = value & 1;
        log_event("counting gpu=%d queue=%d on=%d", q->gpu, q->id, q->counting);
    } else if (reg == CP_PERFMON_CNTL) {
        u32 state = value >> 4 & 0xF;
        if (state != 1 && state != 2) fault("SPM state %u is the driver's to set", state);
        if (state == 2 && started[q->gpu] && setting("HANG_STOP")) {
            for (unsigned rounds = 0; queue_idle(q, &rounds);) {}
            return false;
        }
        spm_run(q->gpu, started[q->gpu] = state == 1);
    } else {
        sampler_write(q->gpu, reg, value);
    }
    return true;
}

static void *memory_at(struct queue *q, const u32 *address, size_t size) {
    if (address[0] & 3) fault("unaligned address %#x", address[0]);
    return memory_for_gpu(q->gpu, address[0] | (u64)address[1] << 32, size, false);
}

static bool targets_memory(u32 control) { return (control >> 8 & 0xF) == 2 || (control >> 8 & 0xF) == 5; }

static bool write_data(struct queue *q, const u32 *body, u32 count) {
    u32 step = !(body[0] >> 16 & 1);
    for (u32 i = 0; i + 3 < count; i++) {
        if (targets_memory(body[0])) STORE((u32 *)memory_at(q, body + 1, 4 + 4 * i * step) + i * step, body[3 + i]);
        else if (!write_register(q, body[1] + i * step, body[3 + i])) return false;
    }
    return true;
}

static bool wait_memory(struct queue *q, const u32 *body, u32 count) {
    enum { AT_LEAST = 5, IN_MEMORY = 1 << 4, PREEMPTIBLE = 3 << 6 };
    if (count != 6 || (body[0] & 0x37) != (AT_LEAST | IN_MEMORY)) fault("unknown WAIT_REG_MEM %#x", body[0]);
    if ((body[0] & PREEMPTIBLE) != PREEMPTIBLE) fault("a wait that cannot be preempted would outlive its process");
    const u32 *word = memory_at(q, body + 1, 4);
    for (unsigned rounds = 0; (LOAD(word) & body[4]) < body[3];)
        if (!queue_idle(q, &rounds)) return false;
    return true;
}

static void copy_clock(struct queue *q, const u32 *body, u32 count) {
    enum { GPU_CLOCK = 9, WIDE = 1 << 16 };
    if (count != 5 || (body[0] & 0xF) != GPU_CLOCK || !targets_memory(body[0]) || !(body[0] & WIDE) || body[3] & 7)
        fault("unknown COPY_DATA %#x to %#x", body[0], body[3]);
    STORE((u64 *)memory_at(q, body + 3, 8), gpu_ticks());
}

static bool execute(struct queue *q, u32 opcode, const u32 *body, u32 count) {
    switch (opcode) {
    case SET_SH_REG:
    case SET_UCONFIG_REG:
        for (u32 i = 1, first = body[0] + (opcode == SET_SH_REG ? 0x2C00 : 0xC000); i < count; i++)
            if (!write_register(q, first + i - 1, body[i])) return false;
        return true;
    case WRITE_DATA: return write_data(q, body, count);
    case WAIT_REG_MEM: return wait_memory(q, body, count);
    case COPY_DATA: return copy_clock(q, body, count), true;
    case NOP: case EVENT_WRITE: case ACQUIRE_MEM: return true; // nothing is cached
    }
    fault("unknown PM4 opcode %#x", opcode);
}

static bool writes_register(u32 opcode, const u32 *body) {
    return opcode == SET_SH_REG || opcode == SET_UCONFIG_REG || (opcode == WRITE_DATA && !targets_memory(body[0]));
}

static bool run_on(struct queue *q, int xcc, const u32 *ib, u32 dwords) {
    u32 mask = 0, until = 0; // of the last PRED_EXEC
    for (u32 at = 0, count; at < dwords; at += 1 + count) {
        count = ib[at] == 0xFFFF1000 ? 0 : (ib[at] >> 16 & 0x3FFF) + 1;
        if (ib[at] >> 30 != 3 || count >= dwords - at) fault("bad PM4 header %#x at dword %u", ib[at], at);
        if (at < until && at + 1 + count > until) fault("PRED_EXEC ends inside the packet at dword %u", at);
        u32 opcode = ib[at] >> 8 & 0xFF, xccs = at < until ? mask : 0xFF;
        const u32 *body = ib + at + 1;
        if (opcode == PRED_EXEC) {
            mask = body[0] >> 24;
            until = at + 2 + (body[0] & 0x3FFF);
            if (count != 1 || until > dwords) fault("bad PRED_EXEC at dword %u", at);
            if (gpus[q->gpu].xccs == 1) fault("PRED_EXEC on a GPU with one XCC");
            continue;
        }
        if (!(xccs >> xcc & 1)) continue;
        // One set of registers stands for those of all XCCs, so only the first writes to it.
        if (writes_register(opcode, body) && xcc != __builtin_ctz(xccs)) continue;
        if (!execute(q, opcode, body, count)) return false;
    }
    return true;
}

// Every XCC runs the IB. They take turns, which is the furthest that they could be apart.
bool pm4_run(struct queue *q, const u32 *ib, u32 dwords) {
    for (int xcc = 0; xcc < gpus[q->gpu].xccs; xcc++)
        if (!run_on(q, xcc, ib, dwords)) return false;
    return true;
}

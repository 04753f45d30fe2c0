// Stands in for c/gpu.h on the CPU. Work-items run one after another, and each operation is counted.
#pragma once

#define KERNEL void
#define GLOBAL
#define LDS
#define UNINITIALIZED

typedef unsigned u32;
typedef unsigned long u64;
typedef u32 u32x4 __attribute__((vector_size(16)));
typedef float f32x4 __attribute__((vector_size(16)));

static u32 this_item, this_group;
static u64 ticks, ticks_per_nap, loads, stores, multiply_adds, matrix_lanes, naps, lds_accesses;
// The LDS word that each work-item used last.
static const u32 *lds_words[256];

// Ends the program unless an element lies in the buffer. Otherwise it notes that the element was used.
static void touch(const u32x4 *p);

static inline u32 item(void) { return this_item; }
static inline u32 group(void) { return this_group; }
static inline u64 now(void) { return ticks; }
static inline void nap(void) { naps++, ticks += ticks_per_nap; }
static inline void barrier(void) {}

static inline u32x4 load(const u32x4 *p) { return touch(p), loads++, *p; }
static inline u32 load_word(const u32x4 *p) { return touch(p), (*p)[0]; }
static inline void store(u32x4 *p, u32x4 value) { touch(p), stores++, *p = value; }
static inline u32 lds_load(u32 *p) { return lds_accesses++, lds_words[this_item] = p, *p; }
static inline void lds_store(u32 *p, u32 value) { lds_accesses++, lds_words[this_item] = p, *p = value; }

static inline float multiply_add(float a, float b, float c) { return multiply_adds++, a * b + c; }

// A lane holds four elements of the product. Each is the sum of 16 products of ones.
static inline f32x4 matrix_f16(f32x4 sum) { return matrix_lanes++, sum + 16; }
static inline f32x4 matrix_bf16(f32x4 sum) { return matrix_lanes++, sum + 16; }

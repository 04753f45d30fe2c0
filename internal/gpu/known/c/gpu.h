// All that the kernels ask of the GPU. A test puts another header in place of this one, to run them on the CPU
// and count what they do.
#pragma once

#define KERNEL __attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(256, 256), visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define LDS __attribute__((address_space(3)))
#define UNINITIALIZED __attribute__((loader_uninitialized))

typedef unsigned u32;
typedef unsigned long u64;
typedef u32 u32x4 __attribute__((vector_size(16)));
typedef float f32x4 __attribute__((vector_size(16)));
typedef _Float16 f16x4 __attribute__((vector_size(8)));
typedef short bf16x4 __attribute__((vector_size(8)));

static inline u32 item(void) { return __builtin_amdgcn_workitem_id_x(); }
static inline u32 group(void) { return __builtin_amdgcn_workgroup_id_x(); }

// The GPU's constant-rate clock, which also stamps dispatches.
static inline u64 now(void) { return __builtin_amdgcn_s_memrealtime(); }
// Lets the wave sleep for about 1024 cycles.
static inline void nap(void) { __builtin_amdgcn_s_sleep(16); }
static inline void barrier(void) { __builtin_amdgcn_s_barrier(); }

static inline u32x4 load(const GLOBAL u32x4 *p) { return *p; }
static inline u32 load_word(const GLOBAL u32x4 *p) { return *(const GLOBAL u32 *)p; }
static inline void store(GLOBAL u32x4 *p, u32x4 value) { *p = value; }
static inline u32 lds_load(LDS u32 *p) { return *(volatile LDS u32 *)p; }
static inline void lds_store(LDS u32 *p, u32 value) { *(volatile LDS u32 *)p = value; }

static inline float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

// In these two, a wave multiplies 16 x 16 matrices whose elements are all one, and adds the product to sum.
static inline f32x4 matrix_f16(f32x4 sum) {
    const f16x4 ones = {1, 1, 1, 1};
    return __builtin_amdgcn_mfma_f32_16x16x16f16(ones, ones, sum, 0, 0, 0);
}

static inline f32x4 matrix_bf16(f32x4 sum) {
    const bf16x4 ones = {0x3F80, 0x3F80, 0x3F80, 0x3F80};
    return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(ones, ones, sum, 0, 0, 0);
}

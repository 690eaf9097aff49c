#pragma once

// Sweeps are compiled in one of two layouts. That of a GPU has one lane in a register. That of a CPU has
// vector registers, and is also what host code keeps in a build for GPUs. So the headers of sweeps do without
// Kokkos, whose own need the GPU's compiler, and each layout has its own namespace.

// DRIFTBACK_ONE_LANE gives a CPU the layout of a GPU, so that the layout can be tested without one.
#if defined(__CUDACC__) && !defined(DRIFTBACK_ONE_LANE)
#define DRIFTBACK_ONE_LANE
#endif

#ifdef DRIFTBACK_ONE_LANE
#define DRIFTBACK_LAYOUT gpu_layout
#else
#define DRIFTBACK_LAYOUT cpu_layout
#endif

// Each marks a function that kernels call. A sweep keeps its packs in registers only if its whole body is
// inlined. On a GPU everything is, so that the compiler sees which rows are in shared memory, but for long
// code that many kernels call, which DRIFTBACK_OUTLINED compiles once.
#ifdef __CUDACC__
#define DRIFTBACK_INLINE __host__ __device__ __forceinline__
#else
#define DRIFTBACK_INLINE inline __attribute__((always_inline))
#endif

#if defined(__CUDA_ARCH__)
#define DRIFTBACK_FUNCTION DRIFTBACK_INLINE
#define DRIFTBACK_SWEEP DRIFTBACK_INLINE
#define DRIFTBACK_OUTLINED __host__ __device__ __noinline__
#define DRIFTBACK_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define DRIFTBACK_FUNCTION __host__ __device__ inline
#define DRIFTBACK_SWEEP DRIFTBACK_FUNCTION
#define DRIFTBACK_OUTLINED DRIFTBACK_FUNCTION
#define DRIFTBACK_UNROLL
#else
#define DRIFTBACK_FUNCTION inline
#define DRIFTBACK_SWEEP __attribute__((flatten, noinline)) inline
#define DRIFTBACK_OUTLINED DRIFTBACK_FUNCTION
#define DRIFTBACK_UNROLL _Pragma("GCC unroll 16")
#endif

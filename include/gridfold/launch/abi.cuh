// The inline namespace around everything that holds or launches a kernel.
//
// The linker merges a template's instances across objects and shared libraries. If those were built for different
// architectures, or with and without -rdc, one of them would launch a kernel that it cannot use. If they differ in
// --default-stream, one would launch on the other's stream.
// Plain data types stay outside this namespace, so that such objects can pass them to each other.
#pragma once

#include <gridfold/core/config.cuh>

#ifdef __CUDA_ARCH_LIST__
#define GRIDFOLD_DETAIL_ARCHITECTURES __CUDA_ARCH_LIST__
#else
#define GRIDFOLD_DETAIL_ARCHITECTURES 0
#endif

#ifdef GRIDFOLD_DETAIL_RELOCATABLE
#define GRIDFOLD_DETAIL_LINKAGE rdc
#else
#define GRIDFOLD_DETAIL_LINKAGE whole
#endif

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define GRIDFOLD_DETAIL_STREAM _per_thread
#else
#define GRIDFOLD_DETAIL_STREAM _legacy
#endif

// MSVC's traditional preprocessor passes __VA_ARGS__ on as one argument, unless the call is scanned again.
// clang-format off
#define GRIDFOLD_DETAIL_RESCAN(call) call
#define GRIDFOLD_DETAIL_PASTE(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, ...) \
  abi_##a##_##b##_##c##d##e##f##g##h##i##j##k##l##m##n##o##p##q##r##s##t##u##v##w
#define GRIDFOLD_DETAIL_JOIN(...) \
  GRIDFOLD_DETAIL_RESCAN(GRIDFOLD_DETAIL_PASTE(__VA_ARGS__, , , , , , , , , , , , , , , , , , , , , ))
// clang-format on

// Shared libraries that are built alike may still each hold a CUDA runtime of their own, which knows only their
// kernels. So the namespace is not exported either.
#if defined(__GNUC__)
#define GRIDFOLD_DETAIL_ABI GRIDFOLD_DETAIL_ABI_NAME __attribute__((visibility("hidden")))
#else
#define GRIDFOLD_DETAIL_ABI GRIDFOLD_DETAIL_ABI_NAME
#endif

#define GRIDFOLD_DETAIL_ABI_NAME                                                               \
  GRIDFOLD_DETAIL_JOIN(GRIDFOLD_VERSION_MAJOR, GRIDFOLD_VERSION_MINOR, GRIDFOLD_VERSION_PATCH, \
                       GRIDFOLD_DETAIL_LINKAGE, GRIDFOLD_DETAIL_STREAM, GRIDFOLD_DETAIL_ARCHITECTURES)

// How device code stops when it sees misuse.
#pragma once

#include <gridfold/core/config.cuh>

#ifndef __CUDACC_RTC__
#include <cstdio>
#endif

namespace gridfold::detail {

// Whether the device code is compiled with -G.
#ifdef __CUDACC_DEBUG__
inline constexpr bool is_debug_build = true;
#else
inline constexpr bool is_debug_build = false;
#endif

// Many threads usually see the same fault. The first to come prints it, and its trap ends the launch while the others
// wait. The context is lost then, so the flag needs no reset.
template <class = void>
GRIDFOLD_COLD void print_once(const char* format, long long a, long long b, long long c, long long d) {
  static unsigned reported;
  if (atomicExch(&reported, 1) == 0) {
    printf(format, a, b, c, d);
  } else {
    GRIDFOLD_NO_UNROLL
    for (int nap = 0; nap < 1000; ++nap) {
      __nanosleep(1000000);
    }
  }
}

// Prints the message and traps. The format takes each value as %lld or %llu.
//
// Before a hot path, test only what is plainly the same in the whole block, such as a size. After any other way out,
// ptxas takes the lanes to have parted, and every later shuffle costs a branch.
template <class A = int, class B = int, class C = int, class D = int>
[[noreturn]] GRIDFOLD_DEVICE void fail(const char* format, A a = 0, B b = 0, C c = 0, D d = 0) {
  print_once(format, static_cast<long long>(a), static_cast<long long>(b), static_cast<long long>(c),
             static_cast<long long>(d));
  __trap();
  __builtin_unreachable();
}

} // namespace gridfold::detail

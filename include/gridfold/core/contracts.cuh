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

// Whether this thread is the first to fail. The context is lost then, so the flag needs no reset.
GRIDFOLD_DEVICE bool is_first_to_fail() {
  static unsigned reported;
  return atomicExch(&reported, 1) == 0;
}

// Many threads usually see the same fault, so the first prints it, and its trap ends the launch while the others wait.
template <class... Values>
GRIDFOLD_DEVICE void print_once(const char* format, Values... values) {
  if (is_first_to_fail()) {
#ifdef __clang__ // every caller passes a literal, which it cannot see from here
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wformat-security"
#endif
    printf(format, static_cast<long long>(values)...);
#ifdef __clang__
#pragma clang diagnostic pop
#endif
  } else {
    GRIDFOLD_NO_UNROLL
    for (int nap = 0; nap < 1000; ++nap) {
      __nanosleep(1000000);
    }
  }
}

template <class... Values>
GRIDFOLD_COLD void print_out_of_line(const char* format, Values... values) {
  detail::print_once(format, values...);
}

// Prints the message and traps. The format takes each value as %lld or %llu.
//
// A printf anywhere in a kernel changes its other code: ptxas then tests before shuffles whether the lanes have parted.
// So does any way out that only some lanes might take.
template <class... Values>
[[noreturn]] GRIDFOLD_DEVICE void fail(const char* format, Values... values) {
  detail::print_once(format, values...);
  __trap();
  __builtin_unreachable(); // or the caller's registers are kept alive across the call
}

// The same, within a loop that needs every register for its loads.
template <class... Values>
[[noreturn]] GRIDFOLD_DEVICE void fail_in_loop(const char* format, Values... values) {
  detail::print_out_of_line(format, static_cast<long long>(values)...);
  __trap();
  __builtin_unreachable();
}

} // namespace gridfold::detail

// What a launcher returns.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda_runtime_api.h>
#include <cuda/std/type_traits>

#include <cstdio>
#include <stdexcept>

namespace gridfold {
namespace detail {

// A status whose message is still in parts, strings and integers. It is small enough to pass around on the device,
// where each status would take its whole buffer of every thread's stack.
class [[nodiscard]] fault {
 public:
  fault() = default;
  template <class... Parts>
  GRIDFOLD_HOST_DEVICE explicit fault(cudaError_t code, Parts... parts) : code_(code), parts_{make_part(parts)...} {
    ((kinds_ = 2 * kinds_ + (cuda::std::is_pointer_v<Parts> ? 1 : 0)), ...);
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool ok() const { return code_ == cudaSuccess; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE cudaError_t code() const { return code_; }

  // Writes the message, cut to fit, and its terminator.
  GRIDFOLD_HOST_DEVICE_COLD void write(char* text, int capacity) const {
    int length = 0;
    int count = 0;
    while ((kinds_ >> count) > 1) ++count;
    GRIDFOLD_NO_UNROLL
    for (int k = -1; k < count; ++k) {
      char digits[21];
      const char* next = "gridfold: ";
      if (k >= 0) next = ((kinds_ >> (count - 1 - k)) & 1) != 0 ? parts_[k].text : spell(parts_[k].number, digits + 20);
      while (*next != '\0' && length < capacity - 1) text[length++] = *next++;
    }
    text[length] = '\0';
  }

 private:
  union part {
    long long number;
    const char* text;
  };

  GRIDFOLD_HOST_DEVICE static part make_part(long long number) { return {number}; }
  GRIDFOLD_HOST_DEVICE static part make_part(const char* text) {
    part made{};
    made.text = text;
    return made;
  }

  // A number is written backwards from `end`.
  GRIDFOLD_HOST_DEVICE static const char* spell(long long number, char* end) {
    auto rest = static_cast<unsigned long long>(number);
    if (number < 0) rest = 0 - rest;
    *end = '\0';
    do {
      *--end = static_cast<char>('0' + rest % 10);
      rest /= 10;
    } while (rest != 0);
    if (number < 0) *--end = '-';
    return end;
  }

  cudaError_t code_ = cudaSuccess;
  unsigned kinds_ = 1; // after the leading 1, a bit for each part: whether it is a string
  part parts_[9];
};

} // namespace detail

/// What status::check() throws on the host.
class error : public std::runtime_error {
 public:
  error(cudaError_t code, const char* message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

/// Success, or a CUDA error code with a message that names the cause.
class [[nodiscard]] status {
 public:
  GRIDFOLD_HOST_DEVICE status() { text_[0] = '\0'; }

  GRIDFOLD_HOST_DEVICE status(const detail::fault& cause) : code_(cause.code()) { // NOLINT(google-explicit-constructor)
    text_[0] = '\0';
    if (!ok()) detail::fault(cause).write(text_, sizeof text_); // only the copy needs an address
  }

  // With a trivial copy, nvcc would move the whole buffer through local memory at each return.
  GRIDFOLD_HOST_DEVICE status(const status& other) { *this = other; }
  // NOLINTNEXTLINE(cert-oop54-cpp, bugprone-unhandled-self-assignment): each character would be copied onto itself
  GRIDFOLD_HOST_DEVICE status& operator=(const status& other) {
    code_ = other.code_;
    GRIDFOLD_NO_UNROLL
    for (int k = 0; (text_[k] = other.text_[k]) != '\0';) ++k;
    return *this;
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool ok() const { return code_ == cudaSuccess; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE cudaError_t code() const { return code_; }

  /// Empty on success. It lives as long as this status.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE const char* message() const { return text_; }

  /// On failure, throws gridfold::error on the host; prints the message and traps on the device.
  GRIDFOLD_HOST_DEVICE void check() const {
    if (ok()) return;
#ifdef __CUDA_ARCH__
    printf("%s\n", text_);
    __trap();
#else
    throw error(code_, text_);
#endif
  }

 private:
  cudaError_t code_ = cudaSuccess;
  char text_[380];
};

} // namespace gridfold

// Returns from the calling function if a status or a fault is a failure.
#define GRIDFOLD_DETAIL_TRY(...)                   \
  do {                                             \
    if (auto tried = (__VA_ARGS__); !tried.ok()) { \
      return tried;                                \
    }                                              \
  } while (false)

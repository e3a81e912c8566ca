// Stacks on which CUDA threads run in turn, all on one host thread.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <memory>

namespace emulator {

class fiber {
 public:
  // The host thread's own stack.
  fiber() = default;

  // A new stack, on which the first switch calls `entry`. That never returns.
  explicit fiber(void (*entry)());

  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;
  ~fiber();

  // Called on this fiber. It returns when another switches back.
  void switch_to(fiber& next);

  [[nodiscard]] bool holds(const void* address) const;

 private:
  static void start();
  [[noreturn]] void resume();

  void* registers_[5] = {};
  std::unique_ptr<ucontext_t> first_entry_;
  void (*entry_)() = nullptr;
  const void* stack_ = nullptr;
  std::size_t bytes_ = 0;
};

} // namespace emulator

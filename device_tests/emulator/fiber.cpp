// makecontext starts a fiber. Later switches use the compiler's own setjmp, because swapcontext makes a system call
// each time, and the sanitizers take the C library's longjmp for a jump within one stack.
#include "fiber.hpp"

#include "sanitizers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <system_error>

namespace emulator {
namespace {

// Only the pages that a thread touches take memory.
constexpr std::size_t stack_bytes = 512 << 10;

fiber *leaving, *entering;

} // namespace

fiber::fiber(void (*entry)()) : first_entry_(std::make_unique<ucontext_t>()), entry_(entry), bytes_(stack_bytes) {
  void* stack =
      mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED || mprotect(stack, sysconf(_SC_PAGESIZE), PROT_NONE) != 0)
    throw std::system_error(errno, std::generic_category(), "making a stack for an emulated thread");
  stack_ = stack;

  static std::size_t made = 0; // stacks that all start at the top of a page would compete for a few lines of the cache
  getcontext(first_entry_.get());
  first_entry_->uc_stack.ss_sp = stack;
  first_entry_->uc_stack.ss_size = bytes_ - made++ * 5 % 64 * 64;
  makecontext(first_entry_.get(), start, 0);
}

fiber::~fiber() {
  if (entry_ == nullptr) return;
  if (checks_addresses()) __asan_unpoison_memory_region(stack_, bytes_);
  munmap(const_cast<void*>(stack_), bytes_);
}

void fiber::start() {
  if (checks_addresses()) __sanitizer_finish_switch_fiber(nullptr, &leaving->stack_, &leaving->bytes_);
  entering->first_entry_.reset();
  entering->entry_();
}

// The compiler's longjmp must not share a function with its setjmp.
[[gnu::noinline]] void fiber::resume() {
  if (!first_entry_) __builtin_longjmp(registers_, 1);
  setcontext(first_entry_.get());
  std::abort();
}

void fiber::switch_to(fiber& next) {
  if (&next == this) return;
  void* fake_stack = nullptr;
  leaving = this;
  entering = &next;
  if (checks_addresses()) __sanitizer_start_switch_fiber(&fake_stack, next.stack_, next.bytes_);
  if (__builtin_setjmp(registers_) == 0) next.resume();
  if (checks_addresses()) __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack_, &leaving->bytes_);
}

bool fiber::holds(const void* address) const {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(stack_) < bytes_;
}

} // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
// A thread's own memory is told by its address, so its variables must stay on its stack. The second option lets the
// program start behind a preloaded library.
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0:verify_asan_link_order=0"; }

// The emulator's own calls of the C library are made on behalf of every block, and are no races.
extern "C" const char* __tsan_default_options() { return "ignore_interceptors_accesses=1:halt_on_error=1"; }
// NOLINTEND(bugprone-reserved-identifier)

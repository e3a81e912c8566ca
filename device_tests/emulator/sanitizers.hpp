// The sanitizers' entry points. They are weak, so one build of the emulator serves programs with and without each.
#pragma once

#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* stack, std::size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** last_stack, std::size_t* last_bytes);
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* first, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* first, std::size_t bytes);

[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace emulator {

inline bool checks_addresses() { return __asan_poison_memory_region != nullptr; }
inline bool checks_races() { return __tsan_create_fiber != nullptr; }

// What a block did before it releases `place` is ordered before what another does after it acquires that.
inline void release(void* place) {
  if (checks_races()) __tsan_release(place);
}
inline void acquire(void* place) {
  if (checks_races()) __tsan_acquire(place);
}

} // namespace emulator

// Device or shared memory: poison at first, between two bands that show a stray write.
#pragma once

#include "machine.hpp"
#include "sanitizers.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

namespace emulator {

class allocation {
 public:
  explicit allocation(std::size_t bytes)
      : memory_(static_cast<unsigned char*>(::operator new(bytes + 2 * band, alignment))), bytes_(bytes) {
    std::memset(memory_.get(), poison, bytes + 2 * band);
    if (!checks_addresses()) return;
    __asan_poison_memory_region(data() - band, band);
    __asan_poison_memory_region(data() + bytes, band);
  }

  [[nodiscard]] unsigned char* data() const { return memory_.get() + band; }
  [[nodiscard]] std::size_t size() const { return bytes_; }

  [[nodiscard]] bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(data()) <= bytes_;
  }

  [[nodiscard]] bool has_clean_bands() const {
    const auto is_clean = [](const unsigned char* first) { return std::count(first, first + band, poison) == band; };
    return checks_addresses() || (is_clean(data() - band) && is_clean(data() + bytes_));
  }

 private:
  static constexpr std::ptrdiff_t band = 256;
  static constexpr std::align_val_t alignment{band};

  struct release {
    void operator()(unsigned char* memory) const { ::operator delete(memory, alignment); }
  };

  std::unique_ptr<unsigned char, release> memory_;
  std::size_t bytes_;
};

} // namespace emulator

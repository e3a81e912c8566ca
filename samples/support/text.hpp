// Text for reports.
#pragma once

#include <cstdio>
#include <string>

namespace support {

template <class... Args>
std::string format(const char* pattern, Args... args) {
  std::string text(std::snprintf(nullptr, 0, pattern, args...), '\0');
  std::snprintf(text.data(), text.size() + 1, pattern, args...);
  return text;
}

} // namespace support

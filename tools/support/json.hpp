// Strings as JSON.
#pragma once

#include <support/text.hpp>

namespace support {

inline std::string json_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const bool plain = static_cast<unsigned char>(letter) >= ' ' && letter != '"' && letter != '\\';
    quoted += plain ? std::string(1, letter) : format("\\u%04x", letter);
  }
  return quoted + '"';
}

} // namespace support

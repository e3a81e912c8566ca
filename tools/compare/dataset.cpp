#include "dataset.hpp"

#include <cuda_fp16.h>
#include <support/files.hpp>
#include <support/matrix_market.hpp>
#include <support/random.hpp>
#include <support/text.hpp>

#include <cmath>
#include <cstring>

namespace compare {
namespace {

constexpr item_type types[] = {{"int8", 'i', 1},  {"int16", 'i', 2},  {"int32", 'i', 4},  {"int64", 'i', 8},
                               {"uint8", 'u', 1}, {"uint16", 'u', 2}, {"uint32", 'u', 4}, {"uint64", 'u', 8},
                               {"half", 'f', 2},  {"float", 'f', 4},  {"double", 'f', 8}};

template <class T>
T read_as(const void* bytes) {
  T value{};
  std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
  return value;
}

// False if the value does not fit.
bool encode(const item_type& type, long double value, void* bytes) {
  const auto write = [&](auto item) { std::memcpy(bytes, &item, type.bytes); };
  if (type.kind == 'f') {
    if (type.bytes == 2) write(__double2half(static_cast<double>(value)));
    if (type.bytes == 4) write(static_cast<float>(value));
    if (type.bytes == 8) write(static_cast<double>(value));
    return std::isfinite(decode(type, bytes)) == std::isfinite(value);
  }
  if (!(value >= -0x1p63L && value < 0x1p64L)) return false;
  write(value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) : static_cast<std::uint64_t>(value));
  return decode(type, bytes) == value;
}

template <class ValueAt>
dataset make(const item_type& type, std::int64_t count, const ValueAt& value_at) {
  dataset made{&type, std::vector<unsigned char>(count * type.bytes), {}};
  for (std::int64_t i = 0; i < count; ++i) {
    if (encode(type, value_at(i), &made.bytes[i * type.bytes])) continue;
    throw std::runtime_error(
        support::format("item %lld, %Lg, does not fit %s", static_cast<long long>(i), value_at(i), type.name));
  }
  return made;
}

} // namespace

const item_type& find_type(const std::string& name) {
  std::string known;
  for (const item_type& type : types) {
    if (name == type.name || (type.kind == 'f' && name == "float" + std::to_string(8 * type.bytes))) return type;
    known += std::string(known.empty() ? "" : ", ") + type.name;
  }
  throw std::runtime_error("there is no type '" + name + "'; choose from " + known);
}

const item_type& find_type(char kind, int bytes) {
  for (const item_type& type : types) {
    if (type.kind == kind && type.bytes == bytes) return type;
  }
  throw std::runtime_error("this dtype is not supported: only bool, integers, and floats of 16, 32 and 64 bits are");
}

long double decode(const item_type& type, const void* bytes) {
  if (type.kind == 'f') {
    if (type.bytes == 2) return __half2float(read_as<__half>(bytes));
    return type.bytes == 4 ? read_as<float>(bytes) : read_as<double>(bytes);
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, type.bytes);
  const int unused = 64 - 8 * type.bytes;
  if (type.kind == 'u') return bits;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

dataset dataset::converted(const item_type& to) const {
  dataset made = make(to, size(), [&](std::int64_t i) { return at(i); });
  made.rows = rows;
  return made;
}

dataset generate(const item_type& type, std::int64_t count) {
  return make(type, count, [&](std::int64_t i) -> long double {
    const double value = support::uniform(i);
    if (type.kind == 'f') return value;
    return std::round(100 * (type.kind == 'u' ? std::abs(value) : value));
  });
}

dataset read_dataset(const std::string& path) {
  return support::parse_file(path, [&](std::string_view file) {
    const bool named_npy = path.size() > 4 && path.substr(path.size() - 4) == ".npy";
    if (named_npy || file.substr(0, 6) == "\x93NUMPY") return parse_npy(file);
    const support::csr_matrix matrix = support::parse_matrix_market(file);
    dataset made = make(find_type("double"), static_cast<std::int64_t>(matrix.values.size()),
                        [&](std::int64_t i) -> long double { return matrix.values[i]; });
    made.rows = matrix.offsets;
    return made;
  });
}

} // namespace compare

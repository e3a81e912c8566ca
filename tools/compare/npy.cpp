// Reads NumPy's .npy format, versions 1 to 3.
#include "dataset.hpp"

#include <support/files.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace compare {
namespace {

using support::expect;

// What follows `'key':` in the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, const std::string& key) {
  std::size_t at = std::min(header.find("'" + key + "'"), header.find('"' + key + '"'));
  if (at != std::string_view::npos) at = header.find_first_not_of(": \t", at + key.size() + 2);
  expect(at != std::string_view::npos, "the .npy header has no '" + key + "'");
  return header.substr(at);
}

std::vector<std::int64_t> parse_shape(std::string_view text) {
  const std::size_t close = text.find(')');
  expect(text[0] == '(' && close != std::string_view::npos, "the .npy header's shape is not a tuple");
  std::vector<std::int64_t> shape;
  for (std::size_t at = 1; (at = text.find_first_not_of(", L", at)) < close;) {
    const auto parsed = std::from_chars(text.data() + at, text.data() + close, shape.emplace_back());
    expect(parsed.ec == std::errc() && shape.back() >= 0,
           "the .npy header's shape has an absurd size, or something that is no size");
    at = parsed.ptr - text.data();
  }
  return shape;
}

std::int64_t item_count(const std::vector<std::int64_t>& shape) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  std::int64_t count = 1;
  for (const std::int64_t side : shape) {
    expect(side <= (std::int64_t{1} << 56) / count, "the .npy header's shape has an absurd size");
    count *= side;
  }
  return count;
}

// Copies an array of Item from Fortran order to C order. It goes by tiles of the first and the last axis, which are the
// ones that are contiguous on each side.
template <class Item>
void copy_transposed(const std::vector<std::int64_t>& shape, std::int64_t count, std::string_view from,
                     unsigned char* to) {
  constexpr std::int64_t tile = 32;
  const std::int64_t firsts = shape.front(), lasts = shape.back(), middles = count / firsts / lasts;
  for (std::int64_t middle = 0; middle < middles; ++middle) {
    std::int64_t place = 0, index = middle; // the same position among the middle axes, in Fortran order
    for (auto side = shape.rbegin() + 1; side + 1 != shape.rend(); index /= *side++)
      place = place * *side + index % *side;
    for (std::int64_t top = 0; top < firsts; top += tile) {
      for (std::int64_t left = 0; left < lasts; left += tile) {
        for (std::int64_t first = top; first < std::min(top + tile, firsts); ++first) {
          for (std::int64_t last = left; last < std::min(left + tile, lasts); ++last) {
            std::memcpy(to + ((first * middles + middle) * lasts + last) * sizeof(Item),
                        &from[((last * middles + place) * firsts + first) * sizeof(Item)], sizeof(Item));
          }
        }
      }
    }
  }
}

} // namespace

dataset parse_npy(std::string_view file) {
  support::refuse_packed(file);
  expect(file.substr(0, 6) == "\x93NUMPY", "this is not a .npy file: it does not start with NumPy's mark");
  expect(file.size() >= 12, "the file is truncated inside its header");
  expect(file[6] >= 1 && file[6] <= 3,
         "version " + std::to_string(static_cast<unsigned char>(file[6])) + " of the .npy format is not supported");
  const std::size_t start = file[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t k = start; k > 8; --k) length = length * 256 + static_cast<unsigned char>(file[k - 1]);
  expect(length <= file.size() - start, "the file is truncated inside its header");
  const std::string_view header = file.substr(start, length);
  const std::string_view body = file.substr(start + length);

  // Such as '<f4'. Anything else, a list of fields for one, finds no type.
  const std::string_view text = after_key(header, "descr");
  const bool plain =
      text.size() >= 5 && text[0] == text[4] && std::string_view("<>|=").find(text[1]) != std::string_view::npos;
  expect(!plain || text.substr(2, 2) != "V2",
         "the items are two raw bytes each, which is how NumPy saves bfloat16: convert the array to float32");
  const bool boolean = plain && text.substr(2, 2) == "b1";
  const item_type& type = boolean ? find_type('u', 1) : find_type(plain ? text[2] : '?', plain ? text[3] - '0' : 0);
  const std::string_view order = after_key(header, "fortran_order");
  const bool fortran = order.substr(0, 4) == "True";
  expect(fortran || order.substr(0, 5) == "False", "the .npy header's fortran_order is neither True nor False");
  const std::vector<std::int64_t> shape = parse_shape(after_key(header, "shape"));

  const std::int64_t count = item_count(shape);
  const auto needed = static_cast<std::size_t>(count) * type.bytes;
  expect(body.size() == needed,
         std::string(body.size() < needed ? "the file is truncated" : "the file goes on after its array") +
             ": the shape needs " + std::to_string(needed) + " bytes of data, and there are " +
             std::to_string(body.size()));

  dataset data{&type, std::vector<unsigned char>(needed), {}};
  if (fortran && shape.size() > 1 && count > 0) {
    const auto copy = type.bytes == 1   ? copy_transposed<std::uint8_t>
                      : type.bytes == 2 ? copy_transposed<std::uint16_t>
                      : type.bytes == 4 ? copy_transposed<std::uint32_t>
                                        : copy_transposed<std::uint64_t>;
    copy(shape, count, body, data.bytes.data());
  } else {
    std::copy(body.begin(), body.end(), data.bytes.begin());
  }
  for (std::int64_t i = 0; (boolean || text[1] == '>') && i < count; ++i) {
    unsigned char* item = &data.bytes[i * type.bytes];
    if (text[1] == '>') std::reverse(item, item + type.bytes);
    if (boolean) *item = *item != 0 ? 1 : 0;
  }
  return data;
}

} // namespace compare

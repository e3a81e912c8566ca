#include <support/files.hpp>
#include <support/matrix_market.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <set>
#include <utility>

namespace support {
namespace {

using words = std::vector<std::string_view>;

constexpr double inexact_integers = 0x1p53; // from here, a double does not hold every one

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string quoted(std::string_view word) {
  std::string shown(word.substr(0, 40));
  for (char& letter : shown) letter = std::isprint(static_cast<unsigned char>(letter)) != 0 ? letter : '?';
  return "'" + shown + "'";
}

// The text as lines of words. Lines may end in LF, CRLF or CR.
class line_reader {
 public:
  explicit line_reader(std::string_view text) : rest_(text) {
    if (rest_.substr(0, 3) == "\xEF\xBB\xBF") rest_.remove_prefix(3);
  }

  // The next line that has words, or none at the end of the text.
  const words& next(bool keep_comments = false) {
    words_.clear();
    while (words_.empty() && !rest_.empty()) {
      const std::size_t end = std::min(rest_.find_first_of("\r\n"), rest_.size());
      std::string_view line = rest_.substr(0, end);
      rest_.remove_prefix(std::min(end + (rest_.substr(end, 2) == "\r\n" ? 2 : 1), rest_.size()));
      ++number_;
      split(keep_comments ? line : line.substr(0, line.find('%')));
    }
    return words_;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::runtime_error("line " + std::to_string(number_) + ": " + cause);
  }

  [[nodiscard]] std::int64_t integer(std::string_view word, const std::string& what, std::int64_t low,
                                     std::int64_t high, const char* verdict) const {
    const char* end = word.data() + word.size();
    std::int64_t value = 0;
    const auto parsed = std::from_chars(word.data() + (word[0] == '+' ? 1 : 0), end, value);
    if (parsed.ptr != end || parsed.ec == std::errc::invalid_argument)
      fail(what + " " + quoted(word) + " is not a whole number");
    if (parsed.ec != std::errc() || value < low || value > high) {
      fail(what + " " + quoted(word) + " is " + verdict + ": it must be from " + std::to_string(low) + " to " +
           std::to_string(high));
    }
    return value;
  }

  [[nodiscard]] double real(std::string_view word) const {
    std::string number = lower_case(word);
    if (number.find('x') == std::string::npos)
      std::replace(number.begin(), number.end(), 'd', 'e'); // Fortran's 1.0D+03
    char* end = nullptr;
    const double value = std::strtod(number.c_str(), &end);
    if (end != number.c_str() + number.size()) fail("the value " + quoted(word) + " is not a number");
    if (std::isinf(value) && number.find("inf") == std::string::npos)
      fail("the value " + quoted(word) + " is too large for a double");
    return value;
  }

 private:
  void split(std::string_view line) {
    constexpr std::string_view blanks = " \t\f\v\x1a";
    for (std::size_t first = 0; (first = line.find_first_not_of(blanks, first)) != std::string_view::npos;) {
      words_.push_back(line.substr(first, line.find_first_of(blanks, first) - first));
      first += words_.back().size();
    }
  }

  std::string_view rest_;
  std::int64_t number_ = 0;
  words words_;
};

struct header {
  bool dense = false;
  bool pattern = false;
  bool integers = false;
  int mirror = 0; // 1 if symmetric, -1 if skew-symmetric
  int rows = 0;
  int columns = 0;
  std::int64_t entries = 0;
};

void read_banner(line_reader& lines, header& head) {
  words banner = lines.next(true);
  if (banner.empty()) throw std::runtime_error("the file is empty");
  const std::string mark = lower_case(banner[0]);
  if (mark != "%%matrixmarket" && mark != "%matrixmarket") {
    lines.fail("this is not a Matrix Market file: it does not start with %%MatrixMarket");
  }
  if (banner.size() != 5 || lower_case(banner[1]) != "matrix") {
    lines.fail("the banner must read %%MatrixMarket matrix FORMAT FIELD SYMMETRY");
  }
  const auto choose = [&](std::size_t k, const std::set<std::string>& known, const char* complaint) {
    const std::string word = lower_case(banner[k]);
    if (known.count(word) == 0) lines.fail(quoted(banner[k]) + complaint);
    return word;
  };
  head.dense = choose(2, {"coordinate", "array"}, " is no format: expected coordinate or array") == "array";
  const std::string field = choose(3, {"real", "double", "integer", "unsigned-integer", "pattern"},
                                   " values are not supported: only real, integer and pattern are");
  head.pattern = field == "pattern";
  head.integers = field == "integer" || field == "unsigned-integer";
  const std::string symmetry = choose(4, {"general", "symmetric", "skew-symmetric", "hermitian"},
                                      " is no symmetry: expected general, symmetric or skew-symmetric");
  if (symmetry != "general") head.mirror = symmetry == "skew-symmetric" ? -1 : 1;
  if (head.dense && head.pattern) lines.fail("an array cannot be a pattern");
}

void read_size(line_reader& lines, header& head) {
  const words& size = lines.next();
  if (size.empty()) lines.fail("the file is truncated: it ends before the size line");
  if (size.size() != (head.dense ? 2U : 3U)) {
    lines.fail(head.dense ? "the size line must hold rows and columns"
                          : "the size line must hold rows, columns and entries");
  }
  constexpr std::int64_t most = INT_MAX / 2; // mirrored entries must still have int offsets
  const std::int64_t rows = lines.integer(size[0], "the row count", 0, most, "an absurd size");
  const std::int64_t columns = lines.integer(size[1], "the column count", 0, most, "an absurd size");
  if (head.mirror != 0 && rows != columns) lines.fail("a symmetric matrix must be square");
  if (head.dense) {
    head.entries = head.mirror == 0 ? rows * columns : rows * (rows + head.mirror) / 2;
  } else {
    head.entries = lines.integer(size[2], "the entry count", 0, most, "an absurd size");
  }
  // Even an empty row costs 4 bytes, so beyond a GiB of them their number must bear some relation to the entries'.
  if (head.entries > most || rows > (1 << 28) + 64 * head.entries) {
    lines.fail(std::to_string(rows) + " rows with " + std::to_string(head.entries) + " entries is an absurd size");
  }
  head.rows = static_cast<int>(rows);
  head.columns = static_cast<int>(columns);
}

std::vector<matrix_entry> read_entries(line_reader& lines, const header& head) {
  const std::size_t fields = (head.dense ? 0 : 2) + (head.pattern ? 0 : 1);
  const auto top_of = [&](int column) { return head.mirror == 0 ? 0 : column + (head.mirror < 0 ? 1 : 0); };
  std::vector<matrix_entry> entries;
  matrix_entry entry{top_of(0) - 1, 0, 1};
  for (std::int64_t k = 0; k < head.entries; ++k) {
    const words& line = lines.next();
    if (line.empty()) {
      lines.fail("the file is truncated: it ends after " + std::to_string(k) + " of " + std::to_string(head.entries) +
                 " entries");
    }
    if (line.size() != fields) {
      lines.fail(std::string(line.size() < fields ? "the entry is truncated" : "the entry is too long") + ": it has " +
                 std::to_string(line.size()) + " fields, not " + std::to_string(fields));
    }
    if (!head.dense) {
      entry.row = static_cast<int>(lines.integer(line[0], "the row index", 1, head.rows, "out of range")) - 1;
      entry.column = static_cast<int>(lines.integer(line[1], "the column index", 1, head.columns, "out of range")) - 1;
    } else if (++entry.row == head.rows) {
      entry.row = top_of(++entry.column);
    }
    if (!head.pattern) entry.value = lines.real(line.back());
    if (head.integers && std::abs(entry.value) >= inexact_integers &&
        (std::abs(entry.value) > 0x1p64 || std::strtold(std::string(line.back()).c_str(), nullptr) != entry.value)) {
      lines.fail("the integer " + quoted(line.back()) + " would be rounded, since values are kept as doubles");
    }
    entries.push_back(entry);
  }
  if (!lines.next().empty())
    lines.fail("there are more entries than the " + std::to_string(head.entries) + " that the size line gives");
  return entries;
}

// Either triangle may be stored. If both hold the same place, adding them would silently double it.
void mirror_entries(const header& head, std::vector<matrix_entry>& entries) {
  std::vector<std::pair<int, int>> upper;
  for (const matrix_entry& entry : entries) {
    if (entry.row < entry.column) upper.emplace_back(entry.column, entry.row);
  }
  const auto is_lower = [](const matrix_entry& entry) { return entry.row > entry.column; };
  if (std::any_of(entries.begin(), entries.end(), is_lower)) std::sort(upper.begin(), upper.end());
  for (std::size_t k = 0, stored = entries.size(); k < stored; ++k) {
    const matrix_entry entry = entries[k];
    if (is_lower(entry) && std::binary_search(upper.begin(), upper.end(), std::pair{entry.row, entry.column})) {
      throw std::runtime_error("the banner says that one triangle is stored, but entry (" +
                               std::to_string(entry.row + 1) + ", " + std::to_string(entry.column + 1) +
                               ") is in both. Mark the file general");
    }
    if (entry.row != entry.column) entries.push_back({entry.column, entry.row, head.mirror * entry.value});
  }
}

} // namespace

csr_matrix parse_matrix_market(std::string_view text) {
  refuse_packed(text);
  expect(text.substr(0, 6) != "\x93NUMPY", "this is a NumPy array, not a Matrix Market file");
  expect(text.substr(0, 2) != "\xff\xfe" && text.substr(0, 2) != "\xfe\xff",
         "the file is UTF-16: save it as ASCII or UTF-8");
  line_reader lines(text);
  header head;
  read_banner(lines, head);
  read_size(lines, head);
  std::vector<matrix_entry> entries = read_entries(lines, head);
  if (head.mirror != 0) mirror_entries(head, entries);
  const std::size_t listed = entries.size();
  csr_matrix matrix = from_entries(head.rows, head.columns, std::move(entries));
  expect(!head.integers || matrix.values.size() == listed ||
             std::all_of(matrix.values.begin(), matrix.values.end(),
                         [](double value) { return std::abs(value) < inexact_integers; }),
         "the file repeats entries and has integers past 2^53, whose sums may be rounded");
  return matrix;
}

csr_matrix read_matrix_market(const std::string& path) { return parse_file(path, parse_matrix_market); }

} // namespace support

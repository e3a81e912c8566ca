// The Matrix Market and .npy readers. This file is built with AddressSanitizer and UndefinedBehaviorSanitizer.
#include <gtest/gtest.h>
#include <dataset.hpp>
#include <report.hpp>
#include <support/linear_system.hpp>
#include <support/matrix_market.hpp>
#include <support/random.hpp>

#include <cmath>
#include <cstdlib>

namespace {

using namespace std::string_literals;
using values = std::vector<double>;

values dense(const std::string& text) {
  const support::csr_matrix matrix = support::parse_matrix_market(text);
  values all(static_cast<std::size_t>(matrix.rows) * matrix.columns);
  for (std::size_t k = 0; k < all.size(); ++k)
    all[k] = matrix.at(static_cast<int>(k / matrix.columns), static_cast<int>(k % matrix.columns));
  return all;
}

template <class Parse>
testing::AssertionResult refuses(const Parse& parse, const std::string& input, const char* words) {
  try {
    parse(input);
  } catch (const std::runtime_error& error) {
    return testing::AssertionResult(std::string(error.what()).find(words) != std::string::npos) << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

std::string general(const char* rest) { return "%%MatrixMarket matrix coordinate real general\n"s + rest; }
std::string symmetric(const char* rest) { return "%%MatrixMarket matrix coordinate real symmetric\n"s + rest; }
std::string integers(const char* rest) { return "%%MatrixMarket matrix coordinate integer general\n"s + rest; }

std::vector<std::string> spellings() {
  return {general("2 2 4\n1 1 4\n1 2 -1\n2 1 -1\n2 2 3\n"),
          general("2 2 5\n2 2 1\n2 1 -1\n1 2 -1\n1 1 4\n2 2 2"),
          symmetric("% a comment\n\n  2\t2  3\n1 1 +4.0e0\n\n% another\n1 2 -.1D+01 % and one here\n2 2 3.\n\n"),
          "\xEF\xBB\xBF%%matrixmarket MATRIX Coordinate Integer SYMMETRIC\r\n2 2 3\r\n1 1 4\r\n2 1 -1\r\n2 2 3\r\n",
          "%%MatrixMarket matrix array real general\r2 2\r4\r-1\r-1\r3\r",
          "%%MatrixMarket matrix array real symmetric\n2 2\n4\n-1\n3\n"};
}

TEST(MatrixMarket, ReadsFilesAsPeopleHaveThem) {
  for (const std::string& text : spellings()) EXPECT_EQ(dense(text), (values{4, -1, -1, 3})) << text;
  EXPECT_EQ(dense("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n"), (values{0, 1, 1, 0}));
  EXPECT_EQ(dense("%%MatrixMarket matrix array real skew-symmetric\n2 2\n5\n"), (values{0, -5, 5, 0}));
  EXPECT_EQ(dense("%%MatrixMarket matrix array real general\n2 3\n1\n2\n3\n4\n5\n6\n"), (values{1, 3, 5, 2, 4, 6}));
}

TEST(MatrixMarket, KeepsLargeIntegersThatADoubleHolds) {
  EXPECT_EQ(dense(integers("1 2 2\n1 1 9007199254740991\n1 2 -4611686018427387904\n")), (values{0x1p53 - 1, -0x1p62}));
}

TEST(MatrixMarket, ReadsFarMoreRowsThanEntries) {
  const support::csr_matrix matrix = support::parse_matrix_market(general("10000000 10000000 1\n9999999 3 2.5\n"));
  EXPECT_EQ(matrix.rows, 10000000);
  EXPECT_EQ(matrix.at(9999998, 2), 2.5);
}

TEST(MatrixMarket, NamesWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"1 1 1\n", "not a Matrix Market file"},
      {"\x93NUMPY\1", "NumPy array"},
      {integers("1 1 1\n1 1 9007199254740993\n"), "line 3: the integer '9007199254740993' would be rounded"},
      {integers("1 1 1\n1 1 -36893488147419103233\n"), "would be rounded"},
      {integers("1 1 2\n1 1 9007199254740992\n1 1 1\n"), "past 2^53"},
      {"%%MatrixMarket matrix coordinate complex general\n", "'complex' values are not supported"},
      {general(""), "truncated"},
      {general("2 2 2\n1 1 1\n"), "after 1 of 2 entries"},
      {general("2 2 1\n1 1"), "line 3: the entry is truncated"},
      {general("2 2 1\n1 1 1\n2 2 1\n"), "more entries"},
      {general("2 2 1\n3 1 1\n"), "line 3: the row index '3' is out of range"},
      {general("2 2 1\n1 0 1\n"), "column index '0' is out of range"},
      {general("2 2 1\n1 1 1,5\n"), "'1,5' is not a number"},
      {general("2 2 1\n1 1 1e999\n"), "too large"},
      {general("99999999999999999999 2 1\n"), "absurd size"},
      {general("1000000000 1000000000 1\n1 1 1\n"), "absurd size"},
      {general("-2 2 1\n"), "absurd size"},
      {symmetric("2 3 0\n"), "square"},
      {symmetric("2 2 2\n1 2 5\n2 1 5\n"), "is in both"}};
  for (const auto& [text, words] : cases) EXPECT_TRUE(refuses(support::parse_matrix_market, text, words)) << text;
  EXPECT_TRUE(refuses(support::read_matrix_market, "no/such/file.mtx", "cannot read no/such/file.mtx"));
}

TEST(LinearSystem, RefusesWhatIsNotPositiveDefinite) {
  const auto prepare = [](const std::string& text) {
    return support::linear_system(support::parse_matrix_market(text));
  };
  EXPECT_TRUE(refuses(prepare, general("2 3 0\n"), "not square"));
  EXPECT_TRUE(refuses(prepare, general("2 2 3\n1 1 1\n2 2 1\n1 2 1\n"), "mirror image"));
  EXPECT_TRUE(refuses(prepare, symmetric("2 2 2\n1 1 1\n2 2 -1\n"), "not positive definite: entry (2, 2)"));
  EXPECT_TRUE(refuses(prepare, symmetric("2 2 3\n1 1 1\n2 2 1\n2 1 -1\n"), "singular"));
  EXPECT_TRUE(refuses(prepare, symmetric("1 1 1\n1 1 nan\n"), "not finite"));
  EXPECT_EQ(support::linear_system(support::poisson(3, 3)).relative_residual(values(27, 1)), 0);
}

std::string npy(const std::string& type, const std::string& shape, const std::string& body,
                const char* fortran = "False", char version = 1) {
  const std::string header = "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }  \n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0') +
         header + body;
}

values items_of(const std::string& file) {
  const compare::dataset data = compare::parse_npy(file);
  values all(data.size());
  for (std::size_t k = 0; k < all.size(); ++k) all[k] = static_cast<double>(data.at(static_cast<std::int64_t>(k)));
  return all;
}

TEST(Npy, ReadsEveryTypeInEitherByteOrder) {
  EXPECT_EQ(items_of(npy("'<f4'", "(1,)", "\0\0\xc0\x3f"s)), values{1.5});
  EXPECT_EQ(items_of(npy("'>f8'", "()", "\xbf\xf8\0\0\0\0\0\0"s, "False", 2)), values{-1.5});
  EXPECT_EQ(items_of(npy("'>f2'", "(1L,)", "\x3e\0"s, "False", 3)), values{1.5});
  EXPECT_EQ(items_of(npy("'|b1'", "(2,)", "\0\1"s)), (values{0, 1}));
  EXPECT_EQ(items_of(npy("'|u1'", "(2, 3)", "\1\2\3\4\5\xff", "True")), (values{1, 3, 5, 2, 4, 255}));
  EXPECT_EQ(items_of(npy("'<f4'", "(0, 7)", "")), values{});
  for (const int bytes : {1, 2, 4, 8}) {
    const std::string size = std::to_string(bytes) + "'";
    EXPECT_EQ(items_of(npy("'<i" + size, "(1,)", "\xfe" + std::string(bytes - 1, '\xff'))), values{-2});
    EXPECT_EQ(items_of(npy("'>u" + size, "(1,)", std::string(bytes - 1, '\0') + "\xfe")), values{254});
  }
}

TEST(Npy, FortranOrderOfSeveralAxesAndTiles) {
  constexpr int sides[] = {33, 2, 3, 70}, count = 33 * 2 * 3 * 70;
  std::string body; // each item is its own position in C order
  for (int place = 0; place < count; ++place) {
    int index = 0, rest = place;
    for (const int side : sides) index = index * side + rest % side, rest /= side;
    body += {static_cast<char>(index >> 8), static_cast<char>(index)};
  }
  values expected(count);
  for (int k = 0; k < count; ++k) expected[k] = k;
  EXPECT_EQ(items_of(npy("'>u2'", "(33, 2, 3, 70)", body, "True")), expected);
}

TEST(Npy, NamesWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {"hello", "not a .npy file"},
      {npy("'<V2'", "(1,)", "12"), "bfloat16"},
      {npy("'<f4'", "(1,)", "").substr(0, 30), "truncated inside its header"},
      {npy("'<f4'", "(2,)", "1234"), "truncated: the shape needs 8 bytes"},
      {npy("'<f4'", "(1,)", "12345"), "goes on"},
      {npy("'<c8'", "(1,)", "12345678"), "not supported"},
      {npy("'<f16'", "(0,)", ""), "not supported"},
      {npy("[('a', '<f4')]", "(1,)", "1234"), "not supported"},
      {npy("'<f4'", "(4294967296, 4294967296)", ""), "absurd"},
      {npy("'<f4'", "(-1,)", ""), "absurd"},
      {npy("'<f4'", "(1,)", "1234", "False", 9), "version 9"}};
  for (const auto& [file, words] : cases) EXPECT_TRUE(refuses(compare::parse_npy, file, words)) << words;
  const auto to_int8 = [](const std::string& file) {
    return compare::parse_npy(file).converted(compare::find_type("int8"));
  };
  EXPECT_TRUE(refuses(to_int8, npy("'|u1'", "(2,)", "\1\xc8"), "item 1, 200, does not fit int8"));
}

TEST(Files, PackedOnesAreNamedByBothReaders) {
  const std::pair<std::string, const char*> cases[] = {
      {"\x1f\x8b\x08", "gzip"},
      {"BZh91AY&SY", "bzip2"},
      {"\xfd\x37zXZ\0"s, "xz"},
      {"\x28\xb5\x2f\xfd", "zstd"},
      {"a.mtx" + std::string(252, '\0') + "ustar  \0"s, "tar archive"},
      {"a.mtx" + std::string(252, '\0') + "ustar\0"s + "00", "tar archive"},
      {"PK\3\4....a.mtx", "zip archive"},
      {"PK\3\4....arr_0.npy", "one of its .npy files"},
      {"PK\3\4....indices.npy....format.npy....shape.npy", "scipy.io.mmwrite"}};
  for (const auto& [file, words] : cases) {
    EXPECT_TRUE(refuses(compare::parse_npy, file, words));
    EXPECT_TRUE(refuses(support::parse_matrix_market, file, words));
  }
}

// Seeded mutations of good files must be read or refused, and nothing else. GRIDFOLD_FUZZ_RUNS sets how many.
template <class Parse>
void fuzz(const std::vector<std::string>& seeds, const Parse& parse) {
  const char* asked = std::getenv("GRIDFOLD_FUZZ_RUNS");
  const std::uint64_t runs = asked != nullptr ? std::stoull(asked) : 20000;
  const std::string pieces[] = {"0", "-", "9", "2147483648", "e",    " ",   "\n", "%",
                                "(", ")", ",", "'",          "\xff", "\0"s, "+"};
  std::uint64_t accepted = 0;
  for (std::uint64_t run = 0; run < runs; ++run) {
    std::string file = seeds[run % seeds.size()];
    for (std::uint64_t edit = 0; edit <= run % 3; ++edit) {
      const std::uint64_t dice = support::hash(run, edit);
      const std::size_t at = dice % (file.size() + 1);
      file.replace(at, (dice >> 16) % 16 == 0 ? file.size() : (dice >> 20) % 3,
                   (dice >> 24) % 4 == 0 ? "" : pieces[(dice >> 32) % 15]);
    }
    const std::vector<char> exact(file.begin(), file.end()); // no terminator to hide a read past the end
    try {
      parse(std::string_view(exact.data(), exact.size()));
      ++accepted;
    } catch (const std::runtime_error& error) {
      ASSERT_STRNE(error.what(), "");
    }
  }
  EXPECT_GT(accepted, runs / 200);
  EXPECT_LT(accepted, runs / 2);
}

TEST(Fuzz, MatrixMarket) { fuzz(spellings(), support::parse_matrix_market); }
TEST(Fuzz, Npy) {
  fuzz({npy("'>i2'", "(2, 3)", "123456789012", "True"), npy("'<f8'", "(1,)", "12345678", "False", 2)},
       compare::parse_npy);
}

TEST(Compare, ReferenceAndReports) {
  const compare::dataset data = compare::parse_npy(npy("'|i1'", "(4,)", "\x05\xfe\x07\x07"));
  EXPECT_EQ(compare::exact_answer(data, "sum", 0, 4).value, 17);
  EXPECT_EQ(compare::exact_answer(data, "arg_max", 1, 4).index, 1);
  EXPECT_EQ(compare::exact_answer(data, "minimum", 2, 2).value, 127);

  const std::vector<compare::measurement> rows = {{"a", 1024, 0, {NAN, 3}, INFINITY, true, 2.5, 1, 1},
                                                  {"a", 4096, 0, {-7, -1}, 0, false, 30, 1, 1}};
  EXPECT_EQ(compare::as_csv(compare::from_csv(compare::as_csv(rows, 9)), 9), compare::as_csv(rows, 9));
  EXPECT_NE(compare::as_json(rows, 9, "t").find(R"("result": "nan", "index": 3, "error": "inf")"), std::string::npos);
  EXPECT_NE(compare::as_chart(rows, "a < b").find("a &#60; b"), std::string::npos);
}

TEST(Chart, BarsRunFromOneToTheirRatio) {
  const std::string svg = compare::as_bars("a heading\nx < y\t2\r\nslower\t0.5\n");
  EXPECT_NE(svg.find("font-weight='bold'>a heading<"), std::string::npos);
  EXPECT_NE(svg.find("x &#60; y"), std::string::npos);
  EXPECT_NE(svg.find("M685.0 44.0L840.0 44.0"), std::string::npos);
  EXPECT_NE(svg.find("M685.0 66.0L530.0 66.0"), std::string::npos);
  EXPECT_THROW(compare::as_bars("no number\tfast\n"), std::runtime_error);
}

} // namespace

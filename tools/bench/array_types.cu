// Whole arrays of 1-, 2- and 8-byte items, and sums into a wider type.
#include "arrays.cuh"

namespace bench {
namespace {

template <class T>
void type_rows(report& out, const char* type) {
  const arena<T> data;
  for (const int power : {12, 22, 26, 30})
    array_rows(out, data, type, (std::int64_t{1} << power) / static_cast<int>(sizeof(T)));
  array_rows(out, data, type, 100000007, 1);
}

template <class T, class Out>
void wider_rows(report& out, const char* what) {
  const arena<T> data;
  for (const int power : {22, 30})
    array_row<gf::sum, T, Out>(out, data, what, (std::int64_t{1} << power) / static_cast<int>(sizeof(T)));
}

void array_types(report& out) {
  type_rows<std::int8_t>(out, "int8");
  type_rows<__half>(out, "half");
  type_rows<double>(out, "double");
  wider_rows<std::int8_t, long long>(out, "int8 to int64 sum");
  wider_rows<int, long long>(out, "int32 to int64 sum");
  wider_rows<int, double>(out, "int32 to double sum");
  wider_rows<long long, double>(out, "int64 to double sum");
  wider_rows<float, double>(out, "float to double sum");
}

const registration suite("array-types", array_types);

} // namespace
} // namespace bench

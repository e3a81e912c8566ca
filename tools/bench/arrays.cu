// Whole arrays of floats.
#include "arrays.cuh"

namespace bench {
namespace {

void arrays(report& out) {
  const arena<float> data;
  for (const int power : {10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30})
    array_rows(out, data, "float", std::int64_t{1} << power);
  for (const int count : {1001, 50257, 2000003, 100000007}) array_rows(out, data, "float", count, 1);
  array_variant plain;
  plain.dependent_launch = false;
  for (const int power : {10, 20}) array_row<gf::sum>(out, data, "float sum", std::int64_t{1} << power, plain);
}

const registration suite("array", arrays);

} // namespace
} // namespace bench

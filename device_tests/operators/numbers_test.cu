// The built-in operators on one number per thread, on every group.
#include "../support/groups.cuh"

namespace test {
namespace {

using Numbers = gpu_test;

TEST_F(Numbers, SumOfFloat) { check_values_on_all_groups<sum_case<float>>(); }
TEST_F(Numbers, SumOfOptionalDouble) { check_values_on_all_groups<sum_case<double>, true>(); }
TEST_F(Numbers, SumOfInt) { check_values_on_all_groups<sum_case<int>>(); }
TEST_F(Numbers, ProductOfUint64) { check_values_on_all_groups<product_case>(); }
TEST_F(Numbers, XorOfUint64) { check_values_on_all_groups<xor_case>(); }
TEST_F(Numbers, AndOfOptionalInt) { check_values_on_all_groups<bits_case<int, true>, true>(); }
TEST_F(Numbers, OrOfOptionalShort) { check_values_on_all_groups<bits_case<short, false>, true>(); }
TEST_F(Numbers, ProductOfOptionalFloat) { check_values_on_all_groups<float_product_case, true>(); }
TEST_F(Numbers, MaximumOfFloat) { check_values_on_all_groups<maximum_case<float>>(); }
TEST_F(Numbers, MinimumOfOptionalDouble) { check_values_on_all_groups<minimum_case<double>, true>(); }
TEST_F(Numbers, MinimumNumberOfBfloat16) {
  check_values_on_all_groups<extremum_case<__nv_bfloat16, gf::minimum_number, -1, true>>();
}
TEST_F(Numbers, ArgMaxOfFloat) { check_values_on_all_groups<arg_case<float>>(); }
TEST_F(Numbers, ArgMinOfOptionalHalf) { check_values_on_all_groups<arg_case<__half, -1>, true>(); }
TEST_F(Numbers, ArgMinOfInt64) { check_values_on_all_groups<arg_case<int64_t, -1>>(); }

} // namespace
} // namespace test

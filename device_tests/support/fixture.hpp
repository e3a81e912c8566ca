// The fixture of every test that needs a GPU.
#pragma once

#include <gtest/gtest.h>
#include <support/device.cuh>

#include <cstdlib>

namespace test {

class gpu_test : public testing::Test {
 protected:
  void SetUp() override {
    if (support::has_gpu()) return;
    if (std::getenv("GRIDFOLD_REQUIRE_GPU") != nullptr) FAIL() << "GRIDFOLD_REQUIRE_GPU is set, and there is no GPU";
    GTEST_SKIP() << "no GPU";
  }
};

} // namespace test

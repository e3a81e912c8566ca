// The fixture of every test that runs kernels, on a GPU or under emulation.
#pragma once

#include <gtest/gtest.h>
#include <support/device.cuh>

#include <cstdlib>

namespace test {

using support::is_emulated;

#ifdef GRIDFOLD_EMULATED

// Each test starts the order of the warps again, so that it does the same when it runs alone.
class gpu_test : public testing::Test {
 protected:
  void SetUp() override {
    const char* seed = std::getenv("GRIDFOLD_SEED");
    emulator::reset(seed != nullptr ? support::arguments::parse_integer("GRIDFOLD_SEED", seed, 0, INT64_MAX) : 0);
  }
};

// Until the test ends, the card holds enough blocks to pass the thresholds of the exchanges.
inline void use_large_card() { emulator::sms = emulator::most_sms; }

#else

class gpu_test : public testing::Test {
 protected:
  void SetUp() override {
    if (support::has_gpu()) return;
    if (std::getenv("GRIDFOLD_REQUIRE_GPU") != nullptr) FAIL() << "GRIDFOLD_REQUIRE_GPU is set, and there is no GPU";
    GTEST_SKIP() << "no GPU";
  }
};

inline void use_large_card() {}

#endif

} // namespace test

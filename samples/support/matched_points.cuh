// Points, and the same points after a known small motion.
#pragma once

#include <gauss_newton.cuh>
#include <support/device.cuh>
#include <support/random.hpp>

namespace support {

class matched_points {
 public:
  static constexpr gauss_newton::pose motion{0, 0, 0.05F, 0.1F, 0, -0.2F};

  explicit matched_points(int count) : count_(count), host_(make(count)), device_(host_) {}

  [[nodiscard]] gauss_newton::matches on_host() const { return view(host_.data()); }
  [[nodiscard]] gauss_newton::matches on_device() const { return view(device_.data()); }

  // The sums at the pose of no motion.
  [[nodiscard]] gauss_newton::normal_equations<double> first_sums() const {
    gauss_newton::normal_equations<double> sums{};
    for (int i = 0; i < count_; ++i) {
      const auto own = gauss_newton::terms<double>{on_host(), {}}(i);
      for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += own[k];
    }
    return sums;
  }

 private:
  static std::vector<float4> make(std::size_t count) {
    std::vector<float4> all(3 * count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto drawn = [&](int k) { return static_cast<float>(uniform(i, k)); };
      const float4 p{drawn(0), drawn(1), drawn(2), 0};
      all[i] = p;
      all[count + i] = {p.x + 0.1F - 0.05F * p.y, p.y + 0.05F * p.x, p.z - 0.2F, 0};
      all[2 * count + i] = {drawn(3), drawn(4), drawn(5), drawn(6) > -0.8F ? 1.0F : 0.0F};
    }
    return all;
  }

  [[nodiscard]] gauss_newton::matches view(const float4* all) const {
    return {all, all + count_, all + std::ptrdiff_t{2} * count_, count_};
  }

  int count_;
  std::vector<float4> host_;
  device_array<float4> device_;
};

} // namespace support

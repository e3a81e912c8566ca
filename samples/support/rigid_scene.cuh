// Seeded rigid bodies on the device, and a check of their totals. Vector has x, y, z and an unused fourth part.
#pragma once

#include <support/device.cuh>
#include <support/random.hpp>

#include <cuda/std/array>

#include <cmath>

namespace rigid {

// A body's particles are consecutive.
template <class Vector>
struct bodies {
  int count, particles;
  const int* offsets;
  const Vector *centres, *positions, *forces;
  Vector *total_forces, *total_torques;
};

// A force, and then a torque.
template <class Vector>
using load = cuda::std::array<decltype(Vector::x), 6>;

template <class Vector>
__host__ __device__ load<Vector> load_of(Vector centre, Vector position, Vector force) {
  const auto x = position.x - centre.x, y = position.y - centre.y, z = position.z - centre.z;
  return {force.x, force.y, force.z, y * force.z - z * force.y, z * force.x - x * force.z, x * force.y - y * force.x};
}

template <class Vector>
class scene {
 public:
  explicit scene(std::vector<int> offsets) : offsets_(std::move(offsets)) {
    for (int body = 0; body < count(); ++body) {
      for (int i = offsets_[body]; i < offsets_[body + 1]; ++i) {
        const auto each = load_of(vector_at(body, 0), vector_at(i, 1), vector_at(i, 2));
        for (int k = 0; k < 6; ++k) expected_[body][k] += each[k];
      }
    }
  }

  [[nodiscard]] bodies<Vector> view() const {
    return {count(),           offsets_.back(), device_offsets_.data(), centres_.data(),
            positions_.data(), forces_.data(),  totals_.data(),         totals_.data() + count()};
  }

  // Throws unless `run` writes the right totals.
  template <class Run>
  void check(const Run& run) const {
    support::check(cudaMemset(totals_.data(), 0xff, totals_.size() * sizeof(Vector)));
    run();
    const std::vector<Vector> totals = totals_.read();
    for (int body = 0; body < count(); ++body) {
      const Vector force = totals[body], torque = totals[count() + body];
      const double found[] = {force.x, force.y, force.z, torque.x, torque.y, torque.z};
      for (int k = 0; k < 6; ++k) {
        if (!(std::abs(found[k] - expected_[body][k]) <= 1e-4))
          throw std::runtime_error("the totals of body " + std::to_string(body) + " are wrong");
      }
    }
  }

 private:
  [[nodiscard]] int count() const { return static_cast<int>(offsets_.size()) - 1; }

  static Vector vector_at(std::size_t i, std::uint64_t seed) {
    const auto part = [=](int k) { return static_cast<decltype(Vector::x)>(support::uniform(3 * i + k, seed)); };
    return {part(0), part(1), part(2), 0};
  }
  static std::vector<Vector> vectors(std::size_t count, std::uint64_t seed) {
    std::vector<Vector> all(count);
    for (std::size_t i = 0; i < count; ++i) all[i] = vector_at(i, seed);
    return all;
  }

  std::vector<int> offsets_;
  std::vector<cuda::std::array<double, 6>> expected_{offsets_.size() - 1};
  support::device_array<int> device_offsets_{offsets_};
  support::device_array<Vector> centres_{vectors(count(), 0)}, positions_{vectors(offsets_.back(), 1)},
      forces_{vectors(offsets_.back(), 2)}, totals_{2 * expected_.size()};
};

} // namespace rigid

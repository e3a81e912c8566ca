// The total force on each of many rigid bodies, and the torque about its centre, in one pass over their particles.
#pragma once

#include <gridfold/gridfold.cuh>
#include <support/rigid_scene.cuh>

namespace rigid {

namespace gf = gridfold;

// with_segment() tells each particle its body, so no array has to.
template <class Vector, class Segments>
gf::status sum_per_body(const bodies<Vector>& all, const Segments& segments, gf::workspace_ref ws,
                        cudaStream_t stream = nullptr) {
  const auto particles = gf::zip(gf::items(all.positions, all.particles), gf::items(all.forces, all.particles));
  const auto loads =
      particles.with_segment().map([=] __host__ __device__(std::int64_t body, Vector position, Vector force) {
        return load_of(all.centres[body], position, force);
      });
  const auto store = [=] __device__(std::int64_t body, const load<Vector>& total) {
    all.total_forces[body] = {total[0], total[1], total[2], 0};
    all.total_torques[body] = {total[3], total[4], total[5], 0};
  };
  return gf::launch_segmented_reduce(loads, segments, gf::sum{}, store, ws, gf::launch_options{}.stream(stream));
}

} // namespace rigid

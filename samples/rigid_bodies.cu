// The total force and torque on each of many rigid bodies. The reduction is in rigid_bodies.cuh.
#include "rigid_bodies.cuh"

#include <support/lengths.hpp>
#include <support/timing.cuh>

int main() {
  return support::run("rigid_bodies", [] {
    support::require_gpu();
    const rigid::scene<float4> scene(
        support::offsets_for(1500000, [](std::int64_t body) { return support::uniform_length(body, 300); }));
    const rigid::bodies<float4> all = scene.view();
    const gridfold::workspace ws;
    const gridfold::segment_plan plan(gridfold::offsets(all.offsets, all.count), all.particles); // once, for every step
    const auto launch = [&] { rigid::sum_per_body(all, plan.ref(), ws).check(); };
    scene.check(launch);
    std::printf("%d bodies of %d particles in all match the host: %.1f us\n", all.count, all.particles,
                support::time_on(nullptr, launch).microseconds);
  });
}

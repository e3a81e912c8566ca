// Every call and every operator once. It is only compiled, for each architecture, standard and toolkit.
#include <gridfold/gridfold.cuh>

#include <cuda/functional>
#include <cuda/std/complex>

#ifdef GRIDFOLD_DETAIL_RELOCATABLE
#include <gridfold/dynamic.cuh>
#endif

namespace gf = gridfold;
namespace cg = cooperative_groups;

__global__ void verbs(float* x, const __nv_bfloat16* narrow, const int* offsets, gf::workspace_ref ws) {
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const auto grid = cg::this_grid();
  const auto positive = gf::items(x, gf::device_count(offsets)).filter([](float v) { return v > 0; });
  const auto fused =
      gf::all_reduce(warp, *x, gf::fuse(gf::product{}, gf::minimum_number{}, gf::moments{}, gf::log_sum_exp{}));
  x[0] = cuda::std::get<2>(fused).variance() + gf::all_reduce(warp, float3{x[0], x[1], x[2]}, gf::sum{}).z;
  x[1] = gf::all_reduce(cg::coalesced_threads(), *x, [](float a, float) { return a; });
  x[2] = gf::all_reduce(block, gf::load<8>(block, narrow, 100), gf::exact_sum{});
  x[3] = gf::all_reduce(grid, positive, gf::arg_max{}, ws, gf::relaxed).value;
  x[4] = gf::reduce(grid, *x, cg::plus<float>{}, ws).value_or(0);
  x[5] = static_cast<float>(gf::single_pass_reduce(grid, *offsets, gf::bit_xor{}, ws).value_or(0));
  x[7] = static_cast<float>(gf::start_all_reduce(grid, double2{*x, 1}, gf::sum{}, ws).wait().x);
  gf::all_reduce_across(grid, gf::load<4>(block, narrow, 100), gf::sum{}, x, ws);
#if __CUDA_ARCH__ >= 900
  gf::reduce_across(cg::this_cluster(), positive, gf::maximum{}, x);
  x[6] = gf::all_reduce(cg::this_cluster(), *x, gf::sum{});
#endif
  gf::atomic_reduce(block, *x, gf::minimum{}, x);
  gf::atomic_reduce(cg::coalesced_threads(), *x, gf::fuse(gf::sum{}, gf::maximum{}),
                    cuda::std::tuple{const_cast<__nv_bfloat16*>(narrow), x});
  x[8] = gf::single_pass_reduce(grid, cuda::std::array<float, 20>{*x}, gf::sum{}, ws)
             .value_or(cuda::std::array<float, 20>{})[0];
  x[9] = gf::all_reduce(block, gf::items(gf::matrix(x, 3, 3, 4)), gf::sum{});
  gf::reduce_by_key(grid, gf::items(offsets, 9).enumerate(), 9, gf::maximum{}, x, ws);
  const auto own_segments = gf::items(narrow, 100).with_segment().map([](std::int64_t, __nv_bfloat16 v) { return v; });
  gf::segmented_reduce(warp, own_segments, gf::sorted_keys(offsets, 9), gf::sum{}, x, gf::relaxed);
  gf::segmented_reduce(warp, gf::matrix(narrow, 10, 10).gather(offsets, 9), gf::fixed_length(3), gf::sum{}, x);
#ifdef GRIDFOLD_DETAIL_RELOCATABLE
  gf::launch_child_reduce(gf::items(narrow, 100), gf::sum{}, x, ws).check();
  gf::launch_child_reduce(positive, gf::maximum{}, x, ws, gf::concurrent).check();
#endif
}

__global__ void row_verbs(float* x, __half* narrow, const float* const* list, const int* counts,
                          gf::indexed<__half>* best) {
  __shared__ cg::block_tile_memory<256> memory;
  const auto block = cg::this_thread_block(memory);
  const auto held = gf::load<8>(block, narrow, 100);
  const auto kept = gf::zip(held.enumerate(), held.load(x)).filter([](std::int64_t i, __half, float) { return i > 0; });
  kept.map([](std::int64_t, __half, float v) { return v; }).store(narrow);
  gf::top_k(block, held, 5, best);
  gf::top_k(cg::tiled_partition<32>(block), gf::items(narrow, 100), 5, best, gf::smallest);
  const float own[] = {x[0], x[1]};
  gf::top_k(cg::tiled_partition<4>(block), gf::each(own), 2,
            [=](int rank, gf::indexed<float> good) { x[rank] = good.value; });
  x[2] = gf::all_reduce(block, gf::each(own), gf::sum{});
  x[0] = gf::all_reduce(cg::tiled_partition<64>(block), *x, gf::softmax_stats{}).probability(1);
  const gf::warp_group<1> warps(0, 2);
  x[1] = gf::all_reduce(warps, gf::load<4>(warps, x, 100, gf::aligned), gf::moments{}).mean;
  gf::store(block, gf::concat(list, counts, 3), narrow);
}

__global__ void selections(float* x, __half* narrow) {
  const auto block = cg::this_thread_block();
  const auto held = gf::load<8>(block, narrow, 100);
  narrow[0] = *gf::select(block, held, 5, gf::largest);
  narrow[1] = *gf::select_weighted(block, gf::zip(held, held), 0.9);
  x[0] = gf::quantile(cg::tiled_partition<32>(block), gf::items(narrow, 100), 0.5);
}

struct count_positive {
  using state = int;
  __host__ __device__ static state identity() { return 0; }
  __host__ __device__ static state lift(float item) { return item > 0 ? 1 : 0; }
  __host__ __device__ static state combine(state a, state b) { return a + b; }
};

__global__ void own_operators(float* x, cuda::std::complex<double>* z, __int128_t* wide) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto op = gf::fuse(gf::norm2{}, gf::reducer(count_positive{}));
  const auto partial = gf::all_reduce(warp, *x, gf::partial(op));
  *x = cuda::std::get<0>(gf::finish(op, gf::merge(op, partial, partial)));
  cuda::std::tie(z[0], z[1], z[2]) = gf::all_reduce(warp, *z, gf::fuse(gf::sum{}, gf::product{}, gf::norm2{}));
  cuda::std::tie(wide[0], wide[1]) = gf::all_reduce(warp, *wide, gf::fuse(gf::product{}, gf::minimum{}));
}

struct key_and_value {
  __host__ __device__ cuda::std::tuple<int, float> operator()(std::int64_t) const { return {0, 1.0F}; }
};

void launchers(float* x, const __nv_bfloat16* narrow, const int* offsets) {
  const gf::workspace ws;
  gf::launch_persistent(verbs, {}, x, narrow, offsets, ws).check();
  gf::launch_reduce(gf::items(narrow, 100), gf::sum{}, x, ws).check();
  gf::launch_reduce<gf::reduce_method::atomic>(gf::items(narrow, 100), gf::sum{}, x, ws).check();
  gf::launch_reduce<gf::reduce_method::grid_sync>(gf::items(offsets, 100), gf::sum{}, x, ws).check();
  gf::launch_segmented_reduce(gf::items(narrow, 100), gf::spans(offsets, offsets, 9), gf::sum{}, x, ws).check();
  gf::launch_segmented_reduce(gf::items(narrow, 100), gf::offsets(offsets, 9), gf::sum{}, x, ws).check();
  const gf::segment_plan plan(gf::sorted_keys(offsets, gf::device_count(offsets)), 100);
  gf::launch_segmented_reduce(gf::items(narrow, 100), plan.ref(), gf::sum{}, x, ws).check();
  gf::launch_column_reduce(gf::matrix(narrow, 10, 10), gf::sum{}, x, ws).check();
  gf::launch_segmented_reduce(gf::matrix(narrow, 10, 10).gather(offsets, 9), plan, gf::sum{}, x, ws).check();
  gf::launch_reduce_by_key(gf::generate(9, key_and_value{}), 9, gf::sum{}, x, ws).check();
  gf::check_segments(gf::offsets(offsets, 9), 100, ws).check();
}

struct device_only {
  __device__ float operator()(float v) const { return v; }
};

// Each kind of callable that host code can pass.
void callables(const float* x, float* out, gf::workspace_ref ws) {
  const auto staged =
      gf::generate(9, [=] __host__ __device__(std::int64_t i) { return x[i]; })
          .filter([] __device__(float v) { return v > 0; })
          .map([] __device__(float v) -> double { return v; })
          .map(cuda::proclaim_return_type<float>([] __device__(double v) { return static_cast<float>(v); }))
          .map(device_only{});
  const auto both = gf::zip(gf::items(x, 9), staged).map([] __device__(float a, float b) -> float { return a * b; });
  gf::launch_reduce(both, gf::sum{}, out, ws).check();
  const auto cells = gf::matrix(x, 3, 3).enumerate().map(
      [] __host__ __device__(std::int64_t row, std::int64_t column, float v) { return row == column ? v : 0.0F; });
  gf::launch_column_reduce(cells, gf::log_sum_exp{}, out, ws).check();
  gf::launch_segmented_reduce(
      staged, gf::fixed_length(3), gf::sum{}, [=] __device__(std::int64_t s, float total) { out[s] = total; }, ws)
      .check();
}

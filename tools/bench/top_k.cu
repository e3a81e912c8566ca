// The samples' top-k, beside hand-written kernels and a read, and on the data that those cannot take.
#include "peers/top_k.cuh"

#include "rows.cuh"

#include <cub/version.cuh>
#include <top_k.cuh>

#if CUB_VERSION >= 300600
#define CUB_DISABLE_TOPK_UNSUPPORTED_ARCH_ASSERT // under nvcc 13.0 it fires in a branch that is not taken
#include <cub/device/device_batched_topk.cuh>
#include <cuda/iterator>
#endif

#include <numeric>

namespace bench {
namespace {

// By a sort on the host, for the first rows. A sign of -1 finds the smallest.
template <class T>
device_array<int> reference_top_k(const device_array<T>& items, row_shape shape, int k, float sign = 1) {
  std::vector<int> all;
  std::vector<int> columns(shape.width);
  const auto host = items.read(0, shape.items());
  const std::vector<float> values(host.begin(), host.end());
  for (std::size_t start = 0; start < values.size(); start += shape.width) {
    const float* row = &values[start];
    std::iota(columns.begin(), columns.end(), 0);
    std::partial_sort(columns.begin(), columns.begin() + k, columns.end(),
                      [&](int a, int b) { return sign * row[a] > sign * row[b] || (row[a] == row[b] && a < b); });
    all.insert(all.end(), columns.begin(), columns.begin() + k);
  }
  return device_array<int>(all);
}

void routing(report& out) {
  constexpr row_shape shape{16384, 256};
  constexpr int k = 8;
  const auto scores = bell_array<float>(most_row_items / 4, 1, 2);
  const auto expected = reference_top_k(scores, shape, k);
  const device_array<int> found(expected.size());
  row_job job("top 8 of floats, a warp each, " + shape.name(), shape.items(), sizeof(float));
  job.expect(found.data(), expected.data(), found.size(), {0, 1});
  job.read_as_floor(scores.data());
  for (const int warps : {2, 4, 8}) {
    job.by_hand([&](std::size_t at) {
      peers::warp_top8_of_256<<<shape.rows / warps, 32 * warps, 0, job.stream>>>(scores.data() + at, shape.rows,
                                                                                 found.data());
    });
    job.ours(format("%d warps a block", warps), [&](std::size_t at) {
      rows::route<8><<<shape.rows / warps, 32 * warps, 0, job.stream>>>(scores.data() + at, shape.rows, shape.width, k,
                                                                        found.data(), nullptr);
    });
  }
  job.finish(out);
}

// In the place of the sample's own reducer.
struct scored_by_top_k {
  template <class Group>
  __device__ static auto of(const Group& group, const float (&scores)[8]) {
    float good = 0;
    gf::top_k(group, gf::each(scores), 2, [&](int, gf::indexed<float> best) { good = best.value; });
    return gf::reduce(group, good, gf::sum{});
  }
};

template <class Scoring>
void grouped_routing(report& out, const std::string& how) {
  const row_shape shape{16384, 256};
  const std::string name = "routing by groups of experts" + how + ", " + shape.name();
  if (support::gpu().major < 8) return out.skip(name, "its peer needs sm_80");
  const auto logits = bell_array<float>(most_row_items / 4, 1, 2), bias = bell_array<float>(shape.width, 0.1F, 3);
  const device_array<int> experts(std::size_t{8} * shape.rows), expected_experts(experts.size());
  const device_array<float> gates(experts.size()), expected_gates(experts.size());
  peers::route_by_groups<<<shape.rows, 32>>>(
      rows::grouped_routing{logits.data(), bias.data(), shape.rows, expected_experts.data(), expected_gates.data()});
  const auto from = [&](std::size_t at) {
    return rows::grouped_routing{logits.data() + at, bias.data(), shape.rows, experts.data(), gates.data()};
  };
  row_job job(name, shape.items(), sizeof(float));
  job.expect(experts.data(), expected_experts.data(), experts.size(), {0, 1});
  job.expect(gates.data(), expected_gates.data(), gates.size(), {1e-5F, 0});
  for (const int warps : {2, 4, 8})
    job.by_hand(
        [&](std::size_t at) { peers::route_by_groups<<<shape.rows / warps, 32 * warps, 0, job.stream>>>(from(at)); });
  job.ours("",
           [&](std::size_t at) { rows::route_by_groups<Scoring><<<shape.rows / 4, 128, 0, job.stream>>>(from(at)); });
  job.finish(out);
}

constexpr int long_width = 131072;

// The manual's shapes: a cluster for each of a few rows, and otherwise a block.
template <int K>
void run_long_rows(row_job& job, const float* items, int count, int* found) {
  if (count <= 16 && support::gpu().major >= 9) {
    job.ours("8 blocks of 512", [&](std::size_t at) {
      support::launch_clusters(rows::likeliest_tokens_by_cluster<float, K>, count, {8, 512}, job.stream, items + at,
                               long_width, K, found);
    });
  } else {
    job.ours("512 threads", [&](std::size_t at) {
      rows::likeliest_tokens<float, K><<<count, 512, 0, job.stream>>>(items + at, long_width, K, found);
    });
  }
}

template <int K>
void beside_cub(report& out, const device_array<float>& items, int count) {
  const row_shape shape{count, long_width};
  const auto expected = reference_top_k(items, {std::min(count, 16), long_width}, K);
  const device_array<int> found(static_cast<std::size_t>(count) * K);
  row_job job(format("top %d of floats, %s", K, shape.name().c_str()), shape.items(), sizeof(float));
  job.expect(found.data(), expected.data(), expected.size(), {0, 1});
  job.read_as_floor(items.data());
#if CUB_VERSION >= 300600
  namespace ex = cuda::execution;
  const device_array<float> values(found.size());
  const device_array<char> scratch(64 << 20);
  const auto rows_of = [](auto* first, int width) {
    return cuda::make_strided_iterator(cuda::make_counting_iterator(first), width);
  };
  job.by_hand(
      [&](std::size_t at) {
        std::size_t bytes = scratch.size();
        support::check(cub::DeviceBatchedTopK::MaxPairs(
            scratch.data(), bytes, rows_of(items.data() + at, long_width), rows_of(values.data(), K),
            cuda::make_constant_iterator(cuda::make_counting_iterator(0)), rows_of(found.data(), K),
            cuda::args::constant<long_width>{}, cuda::args::immediate{K, cuda::args::bounds<1, K>()},
            cuda::args::immediate{std::int64_t{count}},
            cuda::std::execution::env{cuda::stream_ref{static_cast<cudaStream_t>(job.stream)},
                                      ex::require(ex::determinism::gpu_to_gpu, ex::tie_break::prefer_smaller_index,
                                                  ex::output_ordering::sorted)}));
      },
      "CUB DeviceBatchedTopK");
#endif
  run_long_rows<K>(job, items.data(), count, found.data());
  job.finish(out);
}

// Each row has the numbers below its width, or just one of them.
enum class arrangement : unsigned char { shuffled, rising, rising_as_read, equal };

struct arranged {
  arrangement kind;
  __device__ float operator()(std::size_t index) const {
    unsigned i = index % long_width;
    if (kind == arrangement::equal) return 1;
    for (int round = 0; kind == arrangement::shuffled && round < 3; ++round) i = (i ^ i >> 8) * 40503 % long_width;
    // A block of 512 reads 16 tiles: the first, the last, and the rest in bit-reversed order.
    constexpr unsigned tile = long_width / 16;
    if (kind == arrangement::rising_as_read && i >= tile) i = (1 + (__brev(15 - i / tile) >> 28)) * tile + i % tile;
    return static_cast<float>(i);
  }
};

template <int K>
void by_arrangement(report& out, const device_array<float>& items, int count) {
  const row_shape shape{count, long_width};
  const auto time_of = [&](arrangement kind) {
    support::fill(items.data(), items.size(), arranged{kind});
    const auto expected = reference_top_k(items, {1, long_width}, K);
    const device_array<int> found(static_cast<std::size_t>(count) * K);
    row_job job("arranged floats", shape.items(), sizeof(float));
    job.expect(found.data(), expected.data(), expected.size(), {0, 1});
    run_long_rows<K>(job, items.data(), count, found.data());
    return job.shape().ours;
  };
  const entry shuffled{"shuffled items", time_of(arrangement::shuffled)};
  for (const auto& [kind, name] : {std::pair{arrangement::rising, "rising floats"},
                                   {arrangement::rising_as_read, "floats that rise as they are read"},
                                   {arrangement::equal, "equal floats"}}) {
    out.add(format("top %d of %s, %s", K, name, shape.name().c_str()), time_of(kind), {shuffled});
  }
}

void long_rows(report& out) {
  const auto items = bell_array<float>(most_row_items / 4, 2, 4);
  for (const int count : {1, 16, 256}) {
    beside_cub<256>(out, items, count);
    beside_cub<2048>(out, items, count);
  }
  for (const int count : {1, 256}) {
    by_arrangement<256>(out, items, count);
    by_arrangement<2048>(out, items, count);
  }
}

enum class order : unsigned char { random, rising, falling, equal };

struct ordered_logits {
  order kind;
  int width;
  __device__ bf16 operator()(std::size_t i) const {
    if (kind == order::random) return bell<bf16>{3, 1}(i);
    const auto rank = static_cast<unsigned short>(i % width / 5); // 25,000 positive values in turn
    return __ushort_as_bfloat16(kind == order::equal ? 0x3f80 : (kind == order::rising ? rank : 30000 - rank));
  }
};

void vocabulary(report& out, const device_array<bf16>& logits, const char* data, row_shape shape, int k) {
  const auto expected = reference_top_k(logits, {std::min(shape.rows, 16), shape.width}, k);
  const device_array<int> found(static_cast<std::size_t>(shape.rows) * k);
  row_job job(format("top %d%s, %s", k, data, shape.name().c_str()), shape.items());
  job.expect(found.data(), expected.data(), expected.size(), {0, 1});
  job.read_as_floor(logits.data());
  if (k == 32 && *data == '\0') {
    job.by_hand([&](std::size_t at) {
      peers::block_top_k<32>
          <<<shape.rows, peers::top_k_threads, 0, job.stream>>>(logits.data() + at, shape.width, found.data());
    });
  }
  for (const int threads : {256, 512, 1024}) {
    job.ours(format("%d threads", threads), [&](std::size_t at) {
      rows::likeliest_tokens<<<shape.rows, threads, 0, job.stream>>>(logits.data() + at, shape.width, k, found.data());
    });
  }
  for (const support::cluster_shape cluster : {support::cluster_shape{8, 256}, {8, 512}, {16, 256}}) {
    if (shape.rows > 1 || support::gpu().major < 9) break;
    job.ours(format("%u blocks of %u", cluster.blocks, cluster.threads), [&](std::size_t) {
      support::launch_clusters(rows::likeliest_tokens_by_cluster<bf16>, 1, cluster, job.stream, logits.data(),
                               shape.width, k, found.data());
    });
  }
  job.finish(out);
}

__global__ void smallest_of_rows(const bf16* items, int width, int k, int* columns) {
  const std::size_t row = blockIdx.x;
  const auto note = [=](int rank, gf::indexed<bf16> best) { columns[row * k + rank] = static_cast<int>(best.index); };
  gf::top_k(cg::this_thread_block(), gf::items(items + row * width, width), k, note, gf::smallest);
}

void smallest(report& out, const device_array<bf16>& items, row_shape shape, int k) {
  const auto expected = reference_top_k(items, {16, shape.width}, k, -1);
  const device_array<int> found(static_cast<std::size_t>(shape.rows) * k);
  row_job job(format("smallest %d, %s", k, shape.name().c_str()), shape.items());
  job.expect(found.data(), expected.data(), expected.size(), {0, 1});
  job.read_as_floor(items.data());
  for (const int threads : {256, 512, 1024}) {
    job.ours(format("%d threads", threads), [&](std::size_t at) {
      smallest_of_rows<<<shape.rows, threads, 0, job.stream>>>(items.data() + at, shape.width, k, found.data());
    });
  }
  job.finish(out);
}

void top_k(report& out) {
  routing(out);
  grouped_routing<rows::sum_of_two_best>(out, "");
  grouped_routing<scored_by_top_k>(out, " with top_k on tiles of 4");
  long_rows(out);
  constexpr int width = 128256;
  const device_array<bf16> logits(most_row_items);
  support::fill(logits.data(), logits.size(), ordered_logits{order::random, width});
  for (const int k : {32, 256}) {
    for (const int rows : {1, 256}) vocabulary(out, logits, "", {rows, width}, k);
  }
  smallest(out, logits, {256, width}, 32);
  for (const auto& [kind, name] : {std::pair{order::rising, " of rising items"},
                                   {order::falling, " of falling items"},
                                   {order::equal, " of equal items"}}) {
    support::fill(logits.data(), logits.size(), ordered_logits{kind, width});
    for (const int k : {32, 256}) vocabulary(out, logits, name, {256, width}, k);
  }
}

const registration suite("top-k", top_k);

} // namespace
} // namespace bench

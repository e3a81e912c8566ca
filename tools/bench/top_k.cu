// The samples' top-k, beside hand-written kernels and a read, and on the data that those cannot take.
#include "peers/top_k.cuh"

#include "rows.cuh"

#include <top_k.cuh>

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

__global__ void __launch_bounds__(1024) smallest_of_rows(const bf16* items, int width, int k, int* columns) {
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

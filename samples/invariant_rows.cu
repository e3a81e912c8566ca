// Checks that one row gets the same bits from invariant_rows.cuh at any block size, cluster, address and batch, and
// when it is split into shards as over several GPUs.
#include "invariant_rows.cuh"

#include <support/values.hpp>

#include <algorithm>
#include <cstring>

using namespace invariant;
using support::device_array;

struct outputs {
  std::vector<bf16> norm;
  std::vector<float> log_softmax;
};

// The row is the last of a batch that starts `shift` items past an aligned address.
outputs in_batch(const std::vector<bf16>& row, const bf16* weight, support::cluster_shape shape, int batch, int shift) {
  const auto width = static_cast<int>(row.size());
  const std::size_t start = shift + (batch - 1) * row.size();
  auto rows = support::random_values<bf16>(start, 9, batch);
  rows.insert(rows.end(), row.begin(), row.end());
  const device_array<bf16> x(rows), norm(rows.size());
  const device_array<float> logs(rows.size());
  const bool alone = shape.blocks == 1;
  support::launch_clusters(alone ? rms_norm<by_block> : rms_norm<by_cluster>, batch, shape, nullptr, x.data() + shift,
                           weight, norm.data() + shift, width);
  support::launch_clusters(alone ? log_softmax<by_block> : log_softmax<by_cluster>, batch, shape, nullptr,
                           x.data() + shift, logs.data() + shift, width);
  return {norm.read(start, width), logs.read(start, width)};
}

__global__ void write_shard(const bf16* x, const bf16* weight, bf16* norm, float* logs, int count, int width,
                            float squares, float peak, float sum) {
  write_norm(cg::this_thread_block(), x, weight, norm, count, squares, width);
  write_log_softmax(cg::this_thread_block(), x, logs, count, peak, sum);
}

// Here one GPU takes the shards in turn, and the host joins their totals, as ncclAllReduce would.
outputs in_shards(const std::vector<bf16>& row, const bf16* weight, int shards) {
  const auto width = static_cast<int>(row.size());
  const device_array<bf16> x(row), norm(width);
  const device_array<float> logs(width), own_peak(1);
  const device_array<gf::exact_state<float>> own_sum(1);
  const gf::workspace ws;
  const auto each_shard = [&](const auto& f) {
    for (int k = 0; k < shards; ++k) f(width * k / shards, width * (k + 1) / shards - width * k / shards);
  };
  const auto exact_total = [&](const auto& term) {
    gf::exact_state<float> total{};
    each_shard([&](int first, int count) {
      gf::launch_reduce(gf::items(x.data() + first, count).map(term), gf::exact_sum_state{}, own_sum.data(), ws)
          .check();
      total += own_sum.at(0);
    });
    return total.round();
  };
  float peak = -INFINITY;
  each_shard([&](int first, int count) {
    gf::launch_reduce(gf::items(x.data() + first, count), gf::maximum{}, own_peak.data(), ws).check();
    peak = std::max(peak, own_peak.at(0));
  });
  const float squares = exact_total(square{}), sum = exact_total(exp_below{peak});
  each_shard([&](int first, int count) {
    write_shard<<<1, 128>>>(x.data() + first, weight + first, norm.data() + first, logs.data() + first, count, width,
                            squares, peak, sum);
  });
  return {norm.read(), logs.read()};
}

void check_values(const std::vector<bf16>& row, const std::vector<bf16>& weight, const outputs& found) {
  double squares = 0, sum = 0;
  for (const float v : row) squares += double{v} * v, sum += std::exp(double{v});
  for (std::size_t k = 0; k < row.size(); ++k) {
    const double norm =
        float(row[k]) / std::sqrt(squares / static_cast<double>(row.size()) + epsilon) * float(weight[k]);
    support::expect_near(float(found.norm[k]), norm, std::abs(norm) / 250, "a normalised value");
    support::expect_near(found.log_softmax[k], float(row[k]) - std::log(sum), 1e-5, "a log-probability");
  }
}

void check_width(int width) {
  const auto row = support::random_values<bf16>(width, 12), weight = support::random_values<bf16>(width, 2, 1);
  const device_array<bf16> device_weight(weight);
  const outputs first = in_batch(row, device_weight.data(), {1, 128}, 1, 0);
  check_values(row, weight, first);

  int runs = 0;
  const auto expect_same = [&](const outputs& other) {
    support::expect(std::memcmp(other.norm.data(), first.norm.data(), width * sizeof(bf16)) == 0 &&
                        std::memcmp(other.log_softmax.data(), first.log_softmax.data(), width * sizeof(float)) == 0,
                    "the bits differ");
    ++runs;
  };
  for (const unsigned blocks : {1, 2, 8}) {
    for (const unsigned threads : {32, 100, 256, 1024})
      expect_same(in_batch(row, device_weight.data(), {blocks, threads}, 1 + runs % 5, runs % 8));
  }
  for (const int shards : {2, 3, 8}) expect_same(in_shards(row, device_weight.data(), shards));
  std::printf("a row of %d has the same bits in %d other launches\n", width, runs);
}

int main() {
  return support::run("invariant_rows", [] {
    support::require_clusters();
    for (const int width : {4096, 1001, 50257}) check_width(width);
  });
}

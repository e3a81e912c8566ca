// y = A x in double: by launcher beside cuSPARSE, and in a kernel beside a fixed number of lanes for each row.
#include "bench.hpp"

#include <gridfold/gridfold.cuh>
#include <support/graph_timing.cuh>
#include <support/matrix_market.hpp>
#include <support/random.hpp>
#include <support/text.hpp>

#include <cuda/annotated_ptr>

#include <cmath>
#include <filesystem>

#ifdef GRIDFOLD_BENCH_HAS_CUSPARSE
#include "peers/sparse.cuh"
#endif

namespace bench {
namespace {

namespace gf = gridfold;
namespace cg = cooperative_groups;

struct product {
  int rows, entries;
  const int *offsets, *indices;
  const double* values;
  double *x, *y;

  __host__ __device__ double operator()(std::int64_t k) const { return values[k] * x[indices[k]]; }
};

// The same, which tells L2 that it reads the matrix once.
struct streamed_product {
  product p;
  __host__ __device__ double operator()(std::int64_t k) const {
    const cuda::access_property::streaming once;
    return *cuda::associate_access_property(p.values + k, once) *
           p.x[*cuda::associate_access_property(p.indices + k, once)];
  }
};

template <bool ByReference, class Segments>
__global__ void __launch_bounds__(1024) by_segments(product p, int steps, Segments rows, gf::workspace_ref ws) {
  const auto term = [&](std::int64_t k) { return p(k); };
  const auto store = [&](std::int64_t row, double sum) { p.y[row] = sum; };
  for (int step = 0; step < steps; ++step) {
    if constexpr (ByReference) {
      gf::segmented_reduce(cg::this_grid(), gf::generate(p.entries, term), rows, gf::sum{}, store, ws);
    } else {
      gf::segmented_reduce(cg::this_grid(), gf::generate(p.entries, p), rows, gf::sum{}, p.y, ws);
    }
  }
}

template <int Lanes>
__global__ void __launch_bounds__(1024) by_lanes(product p, int steps) {
  const auto grid = cg::this_grid();
  const auto team = cg::tiled_partition<Lanes>(cg::this_thread_block());
  const int stride = static_cast<int>(grid.num_threads() / Lanes);
  for (int step = 0; step < steps; ++step) {
    for (int row = static_cast<int>(grid.thread_rank() / Lanes); row < p.rows; row += stride) {
      double sum = 0;
      for (int k = p.offsets[row] + static_cast<int>(team.thread_rank()), end = p.offsets[row + 1]; k < end; k += Lanes)
        sum += p.values[k] * p.x[p.indices[k]];
      if (const auto total = gf::reduce(team, sum, gf::sum{})) p.y[row] = *total;
    }
    grid.sync();
  }
}

// The Laplacian on a cube, where each point has 26 neighbours.
support::csr_matrix box_stencil(int side) {
  support::csr_matrix matrix;
  matrix.rows = matrix.columns = side * side * side;
  const auto inside = [=](int place) { return place >= 0 && place < side; };
  for (int row = 0; row < matrix.rows; ++row) {
    const int x = row % side, y = row / side % side, z = row / side / side;
    for (int k = 0; k < 27; ++k) {
      const int dx = k % 3 - 1, dy = k / 3 % 3 - 1, dz = k / 9 - 1;
      if (!inside(x + dx) || !inside(y + dy) || !inside(z + dz)) continue;
      matrix.indices.push_back(row + (dz * side + dy) * side + dx);
      matrix.values.push_back(k == 13 ? 26 : -1);
    }
    matrix.offsets.push_back(static_cast<int>(matrix.indices.size()));
  }
  return matrix;
}

// The rows' lengths follow a Pareto law, with a mean of about 12. Their columns crowd towards the low numbers.
support::csr_matrix power_law(int rows) {
  const auto fraction = [](std::uint64_t index) {
    const std::uint64_t x = (index + 1) * 0x9E3779B97F4A7C15ULL;
    return static_cast<double>((x ^ (x >> 31)) * 0xBF58476D1CE4E5B9ULL >> 32) * 0x1p-32;
  };
  support::csr_matrix matrix;
  matrix.rows = matrix.columns = rows;
  for (int row = 0; row < rows; ++row) {
    const int length = static_cast<int>(std::min({3 * std::pow(fraction(row) + 0x1p-32, -1 / 1.3), rows / 4.0, 2e5}));
    for (int k = 0, column = -1; k < length; ++k) {
      const double drawn = fraction(matrix.indices.size() + (1ULL << 40)), place = (k + drawn) / length;
      column = std::max(column + 1, static_cast<int>(place * place * rows));
      if (column >= rows) break;
      matrix.indices.push_back(column);
      matrix.values.push_back(drawn - 0.5);
    }
    matrix.offsets.push_back(static_cast<int>(matrix.indices.size()));
  }
  return matrix;
}

// One matrix on the device. Each way to multiply by it is checked, then timed.
class race {
 public:
  explicit race(const support::csr_matrix& a)
      : offsets_(a.offsets),
        indices_(a.indices),
        values_(a.values),
        x_(x_for(a)),
        y_(a.rows),
        expected_(a.times(x_for(a))),
        steps_(a.values.size() > 10000000 ? 5 : 41) {}

  [[nodiscard]] product view() const {
    return {static_cast<int>(y_.size()),
            static_cast<int>(values_.size()),
            offsets_.data(),
            indices_.data(),
            values_.data(),
            x_.data(),
            y_.data()};
  }

  template <class Call>
  support::timing in_graph(const Call& call) const {
    check(call);
    return support::time_in_graph(stream, steps_ - 1, [&](int) { call(); });
  }

  template <class Term = product, class Segments>
  support::timing launched(const Segments& rows) const {
    return in_graph([&] {
      gf::launch_segmented_reduce(gf::generate(values_.size(), Term{view()}), rows, gf::sum{}, y_.data(), workspace,
                                  gf::launch_options{}.stream(stream))
          .check();
    });
  }

  // The slope between one step and many, which leaves the launch out.
  template <class Kernel, class... More>
  support::timing persistent(Kernel kernel, std::int64_t threads, const More&... more) const {
    const auto options = gf::launch_options{}.stream(stream).work_items(threads);
    const auto launch = [&](int steps) { gf::launch_persistent(kernel, options, view(), steps, more...).check(); };
    check([&] { launch(2); });
    const support::timing many = support::time_on(stream, [&] { launch(steps_); }, 5);
    const support::timing one = support::time_on(stream, [&] { launch(1); }, 5);
    return {(many.microseconds - one.microseconds) / (steps_ - 1), many.spread};
  }

  // The kernels that make a plan, without its allocation.
  [[nodiscard]] support::timing planning() const {
    gf::detail::plan_study study(gf::offsets(offsets_.data(), y_.size()), static_cast<std::int64_t>(values_.size()),
                                 -1);
    const support::device_array<char> memory(study.bytes());
    study.lay_over(memory.data());
    return support::time_in_graph(stream, 4, [&](int) { gf::detail::start_study(study, stream).check(); });
  }

  support::stream stream;
  gf::workspace workspace;

 private:
  static std::vector<double> x_for(const support::csr_matrix& a) {
    std::vector<double> x(a.columns);
    for (int i = 0; i < a.columns; ++i) x[i] = support::uniform(i);
    return x;
  }

  template <class Call>
  void check(const Call& call) const {
    support::check(cudaMemsetAsync(y_.data(), 0xff, y_.size() * sizeof(double), stream));
    call();
    const std::vector<double> found = y_.read();
    double scale = 0;
    for (const double each : expected_) scale = std::max(scale, std::abs(each));
    for (std::size_t row = 0; row < found.size(); ++row) {
      if (!(std::abs(found[row] - expected_[row]) <= 1e-11 * scale))
        throw std::runtime_error(support::format("row %zu is %g, not %g", row, found[row], expected_[row]));
    }
  }

  support::device_array<int> offsets_, indices_;
  support::device_array<double> values_, x_, y_;
  std::vector<double> expected_;
  int steps_;
};

void product_rows(report& out, const std::string& name, const support::csr_matrix& matrix) {
  support::expect(matrix.rows == matrix.columns && !matrix.values.empty(), name + " is empty, or not square");
  const race ways(matrix);
  const product p = ways.view();
  const auto rows = gf::offsets(p.offsets, p.rows);
  const gf::segment_plan plan(rows, p.entries);
  const support::timing planned = ways.launched(plan.ref());

#ifdef GRIDFOLD_BENCH_HAS_CUSPARSE
  const auto library = [&](const char* who, cusparseSpMVAlg_t algorithm) {
    const cusparse_product peer(p, p.x, p.y, algorithm, ways.stream);
    return entry{who, ways.in_graph([&] { peer.enqueue(); })};
  };
  const entry preprocessed = library("cuSPARSE ALG1, preprocessed", CUSPARSE_SPMV_CSR_ALG1);
  out.add(name + ", plan", planned, {preprocessed});
  if (p.entries > 10000000)
    out.add(name + ", plan, streamed", ways.launched<streamed_product>(plan.ref()),
            {{"cuSPARSE ALG1", preprocessed.time}});
  out.add(name + ", no plan", ways.launched(rows), {library("cuSPARSE ALG2", CUSPARSE_SPMV_CSR_ALG2)});
#else
  out.skip(name + " against cuSPARSE", "this toolkit does not have it");
#endif

  // Few lanes on a very long row cannot win, and would take most of the run.
  const char* by_hand = "the best of 1, 4 and 16 lanes a row";
  std::vector<entry> lanes{{by_hand, ways.persistent(by_lanes<16>, std::int64_t{p.rows} * 16)}};
  if (matrix.longest_row() < 100000) lanes.push_back({by_hand, ways.persistent(by_lanes<4>, std::int64_t{p.rows} * 4)});
  if (matrix.longest_row() < 30000) lanes.push_back({by_hand, ways.persistent(by_lanes<1>, p.rows)});
  const auto in_kernel = [&](auto kernel, const auto& segments) {
    return ways.persistent(kernel, p.entries / 2, segments, ways.workspace.ref());
  };
  const support::timing by_value = in_kernel(by_segments<false, gf::segment_plan_ref>, plan.ref());
  out.add(name + ", plan, in a kernel", by_value, lanes);
  out.add(name + ", no plan, in a kernel", in_kernel(by_segments<false, std::decay_t<decltype(rows)>>, rows), lanes);
  if (p.entries < 1000000) return;

  out.add(name + ", lambdas by reference", in_kernel(by_segments<true, gf::segment_plan_ref>, plan.ref()),
          {{"gridfold, by value", by_value}});
  out.add(name + ", making the plan", ways.planning(), {{"gridfold, one product", planned}},
          support::format("%.2f%% of the matrix's memory", 100.0 * plan.size() / (12.0 * p.entries + 4.0 * p.rows)));
}

// Of the rows against a peer: the geometric means of both sides' times. Below 10 us a time is mostly that of a launch,
// so those matrices are kept apart.
void add_mean(report& out, const std::string& job, const std::string& peer, bool is_large) {
  double ours = 0, theirs = 0;
  int count = 0;
  for (const row& each : out.rows()) {
    if (each.suite != out.suite || each.peer.name != peer || each.job.rfind("geometric", 0) == 0) continue;
    if ((each.ours.microseconds >= 10) != is_large) continue;
    ours += std::log(each.ours.microseconds), theirs += std::log(each.peer.time.microseconds), ++count;
  }
  if (count == 0) return;
  out.add(support::format("geometric mean of %d %s 10 us, %s", count, is_large ? "above" : "below", job.c_str()),
          {std::exp(ours / count), 0}, {{peer, {std::exp(theirs / count), 0}}});
}

void products(report& out) {
  if (out.products.empty()) out.skip("real matrices' products", "give them with --product");
  for (const std::string& path : out.products)
    product_rows(out, std::filesystem::path(path).stem(), support::read_matrix_market(path));
  for (const int side : {20, 64, 192})
    product_rows(out, support::format("7-point %d^3", side), support::poisson(side, 3));
  for (const int side : {42, 123}) product_rows(out, support::format("27-point %d^3", side), box_stencil(side));
  for (const int rows : {4500, 170000, 4000000})
    product_rows(out, support::format("power law %d", rows), power_law(rows));
  for (const bool is_large : {false, true}) {
    add_mean(out, "plan", "cuSPARSE ALG1, preprocessed", is_large);
    add_mean(out, "no plan", "cuSPARSE ALG2", is_large);
  }
}

const registration suite("sparse", products);

} // namespace
} // namespace bench

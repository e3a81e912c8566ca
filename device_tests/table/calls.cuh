// The columns of docs/what-works.md, and one cell: a call with its row's group, input or operator, and its own usual
// choice of the others.
#pragma once

#include "rows.cuh"

#include <support/device.cuh>

#ifdef __CUDACC_RDC__
#include <gridfold/dynamic.cuh>
#endif

namespace test::calls {

namespace gf = gridfold;
namespace cg = cooperative_groups;

// An `out` that keeps the digest of each result, and has room for a second call's.
template <class Op>
struct digests {
  double* first;
  int count;
  void* target; // of an atomic
  gf::workspace_ref ws;

  template <class Result>
  __device__ void operator()(int64_t k, const Result& result) const {
    first[k] = Op::digest(result);
  }
  template <class Result>
  __device__ void operator()(int64_t segment, int64_t column, const Result& result) const {
    (*this)(segment* rows::matrix::columns + column, result);
  }
  template <class Result>
  __device__ void operator()(const Result& result) const {
    (*this)(0, result);
  }
  [[nodiscard]] __device__ digests second() const { return {first + count, count, target, ws}; }
};

// The result that an item goes to, and its index there.
struct place {
  int result, index;
};

// A verb has run(group, input, op, out), and a launcher has run(input, op, out).
template <class Group = rows::thread_block>
struct call {
  using group = Group;
  using input = rows::items;
  static constexpr bool has_twin = false, is_by_block = false, is_on_host = false;
  static place place_of(int position, int) { return {0, position}; }
  template <class Item>
  static Item element(int, Item item) {
    return item;
  }
  template <class Op>
  static std::vector<double> expected(const std::vector<rows::entries>& results) {
    std::vector<double> all(results.size());
    for (std::size_t k = 0; k < all.size(); ++k) all[k] = results[k].empty() ? 0 : Op::expected(results[k]);
    return all;
  }
};

struct all_reduce : call<> {
  static constexpr bool has_twin = true;
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    const auto result = gf::all_reduce(threads, in, op, out.ws);
    if (threads.thread_rank() == threads.num_threads() - 1) out(result);
  }
  template <class Group, class Input, class Op, class Out>
  __device__ static void twin(const Group& threads, const Input& in, const Op& op, Out out) {
    if (const auto result = gf::reduce(threads, in, op, out.ws)) out(*result);
  }
};

struct start_all_reduce : call<rows::grid_group> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    const auto result = gf::start_all_reduce(threads, in, op, out.ws).wait();
    if (threads.thread_rank() == threads.num_threads() - 1) out(result);
  }
};

struct single_pass_reduce : call<rows::grid_group> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    if (const auto result = gf::single_pass_reduce(threads, in, op, out.ws)) out(*result);
  }
};

struct atomic_reduce : call<> {
  template <class Group, class Input, class Op, class Row>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, digests<Row> out) {
    using result = gf::result_t<Op, decltype(Row::item(0))>;
    auto* target = static_cast<result*>(out.target);
    if constexpr (Row::start != 0) {
      if (threads.thread_rank() == 0) *target = Row::start;
      threads.sync();
    }
    if constexpr (gf::detail::is_tuple<result>) {
      gf::atomic_reduce(threads, in, op, cuda::std::tuple{&cuda::std::get<0>(*target), &cuda::std::get<1>(*target)});
    } else {
      gf::atomic_reduce(threads, in, op, target);
    }
    threads.sync();
    if (threads.thread_rank() == 0) out(*target);
  }
};

struct reduce_across : call<rows::grid_group> {
  static constexpr bool has_twin = true, is_by_block = true;
  static place place_of(int position, int block) { return {position, block}; }
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    gf::reduce_across(threads, in, op, out, out.ws);
  }
  template <class Group, class Input, class Op, class Out>
  __device__ static void twin(const Group& threads, const Input& in, const Op& op, Out out) {
    const auto in_last_block = [=](int64_t k, const auto& result) {
      if (blockIdx.x == gridDim.x - 1) out(k, result);
    };
    gf::all_reduce_across(threads, in, op, in_last_block, out.ws, gf::relaxed);
  }
};

template <class Base = call<>>
struct by_segment : Base {
  static constexpr int length = 13;
  static place place_of(int position, int) { return {position / length, position % length}; }
};

struct segmented_reduce : by_segment<> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    gf::segmented_reduce(threads, in, gf::fixed_length(length), op, out, out.ws);
  }
};

template <class Base>
struct by_key : Base {
  static constexpr int keys = 5;
  static place place_of(int position, int) { return {position % keys, position}; }
  template <class Item>
  static cuda::std::tuple<int, Item> element(int position, Item item) {
    return {position % keys, item};
  }
};

struct reduce_by_key : by_key<call<rows::grid_group>> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    gf::reduce_by_key(threads, in, keys, op, out, out.ws);
  }
};

// It finds the index of the third largest item.
struct top_k : call<> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op&, Out out) {
    gf::top_k(threads, in, 3, [=](int64_t rank, auto found) {
      if (rank == 2) out(static_cast<double>(found.index));
    });
  }
  template <class Op>
  static std::vector<double> expected(std::vector<rows::entries> results) {
    std::stable_sort(results[0].begin(), results[0].end(), [](auto a, auto b) { return a.value > b.value; });
    return {static_cast<double>(results[0][2].index)};
  }
};

// It finds the third smallest item.
struct select : call<> {
  static constexpr bool has_twin = true;
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op&, Out out) {
    out(gf::select(threads, in, 2, out.ws).value_or(0));
  }
  template <class Group, class Input, class Op, class Out>
  __device__ static void twin(const Group& threads, const Input& in, const Op&, Out out) {
    const auto count = gf::all_reduce(threads, in, gf::moments{}, out.ws).count;
    out(gf::quantile(threads, in, 2.0 / static_cast<double>(count - 1), out.ws));
  }
  template <class Op>
  static std::vector<double> expected(std::vector<rows::entries> results) {
    std::sort(results[0].begin(), results[0].end(), [](auto a, auto b) { return a.value < b.value; });
    return {static_cast<double>(results[0][2].value)};
  }
};

// It finds the median, where each item is its own weight.
struct select_weighted : call<> {
  template <class Item>
  static cuda::std::tuple<Item, Item> element(int, Item item) {
    return {item, item};
  }
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op&, Out out) {
    out(gf::select_weighted(threads, in, 0.5, out.ws).value_or(0));
  }
  template <class Op>
  static std::vector<double> expected(std::vector<rows::entries> results) {
    rows::entries& all = results[0];
    std::sort(all.begin(), all.end(), [](auto a, auto b) { return a.value < b.value; });
    double left = rows::sum_of(all) / 2;
    const auto median = std::find_if(all.begin(), all.end(), [&](auto one) { return (left -= one.value) <= 0; });
    return {static_cast<double>(median->value)};
  }
};

struct store : call<> {
  static place place_of(int position, int) { return {position, 0}; }
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op&, Out out) {
    gf::store(threads, in, out.first);
  }
};

struct launcher : call<rows::grid_group> {
  static constexpr bool is_on_host = true;
};

template <gf::reduce_method Method>
struct by_method : launcher {
  template <class Input, class Op, class Out>
  static gf::status run(const Input& in, const Op& op, Out out) {
    return gf::launch_reduce<Method>(in, op, out, out.ws);
  }
};
struct launch_reduce : by_method<gf::reduce_method::single_pass> {};
struct launch_reduce_atomic : by_method<gf::reduce_method::atomic> {};

struct launch_segmented_reduce : by_segment<launcher> {
  template <class Input, class Op, class Out>
  static gf::status run(const Input& in, const Op& op, Out out) {
    return gf::launch_segmented_reduce(in, gf::fixed_length(length), op, out, out.ws);
  }
};

struct launch_reduce_by_key : by_key<launcher> {
  template <class Input, class Op, class Out>
  static gf::status run(const Input& in, const Op& op, Out out) {
    return gf::launch_reduce_by_key(in, keys, op, out, out.ws);
  }
};

struct launch_column_reduce : launcher {
  using input = rows::matrix;
  template <class Input, class Op, class Out>
  static gf::status run(const Input& in, const Op& op, Out out) {
    return gf::launch_column_reduce(in, op, out, out.ws);
  }
};

#ifdef __CUDACC_RDC__
struct launch_child_reduce : call<> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    if (threads.thread_rank() == 0) gf::launch_child_reduce(in, op, out, out.ws).check();
  }
};

struct launch_child_reduce_of_concurrent : call<> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    if (threads.thread_rank() == 0) gf::launch_child_reduce(in, op, out, out.ws, gf::concurrent).check();
  }
};

struct launch_child_segmented_reduce : by_segment<> {
  template <class Group, class Input, class Op, class Out>
  __device__ static void run(const Group& threads, const Input& in, const Op& op, Out out) {
    if (threads.thread_rank() == 0)
      gf::launch_child_segmented_reduce(in, gf::fixed_length(length), op, out, out.ws).check();
  }
};
#endif

template <class Call, class Row, class = void, class = void>
struct choice {
  using group = typename Call::group;
  using input = typename Call::input;
  using op = Row;
};
template <class Call, class Row>
struct choice<Call, Row, typename Row::is_group> : choice<Call, rows::sum> {
  using group = Row;
};
template <class Call, class Row>
struct choice<Call, Row, void, typename Row::is_input> : choice<Call, rows::sum> {
  using input = Row;
};

// A call that is refused is made without its twin, which would repeat the error.
template <class Call, class Row, bool WithTwin, class T, class Out>
__global__ void cell_kernel(rows::data<T> in, Out out) {
  using chosen = choice<Call, Row>;
  chosen::group::with([&](const auto& threads) {
    const auto input = [&] {
      if constexpr (Call::is_by_block) {
        const rows::data<T> own{in.first + blockIdx.x * in.count, in.count, in.halves + 2 * blockIdx.x, in.half_counts};
        return chosen::input::make(cg::this_thread_block(), own);
      } else {
        return chosen::input::make(threads, in);
      }
    }();
    Call::run(threads, input, chosen::op::op(), out);
    if constexpr (WithTwin) Call::twin(threads, input, chosen::op::op(), out.second());
  });
}

struct outcome {
  std::vector<double> found, expected;
};

// launch(kernel, blocks, threads, cluster, arguments...) launches a verb's kernel.
template <class Call, class Row, bool Works, class Launch>
outcome run_cell([[maybe_unused]] const Launch& launch) {
  using chosen = choice<Call, Row>;
  using group = typename chosen::group;
  using op = typename chosen::op;
  using T = decltype(Call::element(0, op::item(0)));
  constexpr bool with_twin = Works && Call::has_twin;
  const int vectors = Call::is_by_block ? group::blocks : 1;
  const int count = chosen::input::count(Call::is_by_block ? group::threads : group::size);

  std::vector<T> items;
  std::vector<rows::entries> results;
  for (int k = 0; k < vectors * count; ++k) {
    const int number = 1 + (k * 37 + 11) % 101;
    constexpr int columns = chosen::input::columns; // each has results of its own
    const auto [row_result, index] = Call::place_of(k % count / columns, k / count);
    const int result = row_result * columns + k % columns;
    items.push_back(Call::element(k, op::item(number)));
    results.resize(std::max<std::size_t>(results.size(), result + 1));
    if (chosen::input::has(k % count)) results[result].push_back({number, index});
  }
  std::vector<double> expected = Call::template expected<op>(results);
  const auto result_count = static_cast<int>(expected.size());
  for (int k = 0; with_twin && k < result_count; ++k) expected.push_back(expected[k]);

  const support::device_array<T> on_device(items);
  std::vector<const T*> halves(2 * vectors);
  for (int k = 0; k < 2 * vectors; ++k) halves[k] = on_device.data() + k / 2 * count + k % 2 * 7;
  const support::device_array<const T*> pointers(halves);
  const support::device_array<int> counts(std::vector<int>{7, count - 7});
  const support::device_array<double> found(expected.size()), target(8);
  const gf::workspace ws(1 << 20);
  const rows::data<T> in{on_device.data(), count, pointers.data(), counts.data()};
  const digests<op> out{found.data(), result_count, target.data(), ws};
  if constexpr (Call::is_on_host) {
    Call::run(chosen::input::make(0, in), op::op(), out).check();
  } else {
    launch(cell_kernel<Call, Row, with_twin, T, digests<op>>, group::blocks, group::threads, group::cluster, in, out);
  }
  return {found.read(), expected};
}

// Only makes the compiler look at a cell.
template <class Call, class Row>
void compile_cell() {
  run_cell<Call, Row, false>([](auto...) {});
}

} // namespace test::calls

// RMSNorm and LayerNorm at seeded widths, each launched by one rule, beside the best hand-written kernel or a copy.
#include "peers/norms.cuh"
#include "rows.cuh"

#include <layer_norm.cuh>
#include <rms_norm.cuh>

#include <map>

namespace bench {
namespace {

constexpr int widths = 20, narrowest = 1024, widest = 16384, few_rows = 32;
constexpr std::size_t input_bytes = std::size_t{200} << 20;

template <bool Centred>
__device__ __forceinline__ void hold_and_normalise(const peers::norm_args& args) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * args.width;
  const auto row = gf::load<16>(block, args.x + start, args.width);
  if constexpr (Centred) {
    const auto stats = gf::all_reduce(block, row, gf::moments{});
    const float mean = stats.mean, scale = rsqrtf(stats.variance() + rows::epsilon);
    gf::zip(row, row.load(args.weight), row.load(args.bias))
        .map([=](float v, float w, float b) { return (v - mean) * scale * w + b; })
        .store(args.y + start);
  } else {
    const float squares = gf::all_reduce(block, row.map([](float v) { return v * v; }), gf::sum{});
    const float scale = rsqrtf(squares / static_cast<float>(args.width) + rows::epsilon);
    gf::zip(row, row.load(args.weight)).map([=](float v, float w) { return v * scale * w; }).store(args.y + start);
  }
}

template <bool Centred>
__global__ void held_norm(peers::norm_args args) {
  hold_and_normalise<Centred>(args);
}

template <bool Centred>
__global__ void __launch_bounds__(1024) bounded_norm(peers::norm_args args) {
  hold_and_normalise<Centred>(args);
}

template <class T, bool Centred>
class sweep {
 public:
  // Width k is drawn from its own part of the range, on a logarithmic scale.
  static int width_at(int k, int multiple) {
    const double place = (k + 0.5 + support::uniform(k, multiple) / 2) / widths;
    return static_cast<int>(narrowest * std::pow(double{widest} / narrowest, place)) / multiple * multiple;
  }
  static row_shape many_rows(int width) { return {static_cast<int>(input_bytes / sizeof(T) / width), width}; }

  void beside_a_copy(const std::string& kind, row_shape shape) {
    const row ranges = timed(shape, [&](row_job& own) {
      own.copy_as_floor(x_.data(), y_.data());
      by_ranges(own, shape);
    });
    found_[kind].push_back(ranges);
  }

  // Ranges stand beside the best shape by hand, and held items beside the same shape.
  void beside_hand_written(const std::string& kind, row_shape shape) {
    const row ranges = timed(shape, [&](row_job& own) {
      for_each_of<1, 2, 4>([&](auto packs) {
        const auto kernel = peers::norm<Centred, decltype(packs)::value>;
        if (launches_with(kernel, threads_for(shape.width, 8 * packs)))
          own.by_hand(launcher(own, kernel, shape, 8 * packs));
      });
      by_ranges(own, shape);
    });
    found_[kind].push_back(ranges);
    for (const auto kernel : {held_norm<Centred>, bounded_norm<Centred>}) {
      const row held = timed(shape, [&](row_job& own) {
        own.by_hand(launcher(own, peers::norm<Centred, 2>, shape, 16));
        own.ours("", launcher(own, kernel, shape, 16));
      });
      found_[kind + (kernel == held_norm<Centred> ? ", load<16>" : ", load<16> with launch bounds")].push_back(held);
    }
  }

  void report_to(report& out) const {
    for (const auto& [kind, shapes] : found_)
      out.add_spread((Centred ? "LayerNorm, " : "RMSNorm, ") + kind + ": ", shapes);
  }

 private:
  template <class Time>
  row timed(row_shape shape, const Time& time) {
    row_job job(shape.name(), shape.items(), sizeof(T));
    reference_norm<T><<<shape.rows, reference_threads>>>(
        x_.data(), nullptr, weight_.data(), Centred ? bias_.data() : nullptr, expected_.data(), nullptr, shape.width);
    job.expect(y_.data(), expected_.data(), shape.items(), bf16_tolerance);
    time(job);
    return job.shape();
  }

  void by_ranges(row_job& job, row_shape shape) {
    const unsigned threads = rows::block_for<T>(shape.width, shape.rows == few_rows);
    job.ours("", [&](std::size_t at) {
      if constexpr (Centred) {
        rows::layer_norm<<<shape.rows, threads, 0, job.stream>>>(x_.data() + at, weight_.data(), bias_.data(),
                                                                 y_.data() + at, shape.width);
      } else {
        rows::rms_norm<<<shape.rows, threads, 0, job.stream>>>(x_.data() + at, weight_.data(), y_.data() + at,
                                                               shape.width);
      }
    });
  }

  row_job::launch launcher(const row_job& job, void (*kernel)(peers::norm_args), row_shape shape, int items) const {
    return [this, &job, kernel, shape, items](std::size_t at) {
      kernel<<<shape.rows, threads_for(shape.width, items), 0, job.stream>>>(
          {x_.data() + at, nullptr, weight_.data(), bias_.data(), y_.data() + at, nullptr, shape.width});
    };
  }

  static constexpr std::size_t capacity = 2 * input_bytes / sizeof(T) + 256;
  device_array<T> x_ = bell_array<T>(capacity, 1, 1), y_{capacity}, expected_{capacity};
  device_array<T> weight_ = bell_array<T>(widest, 1, 2), bias_ = bell_array<T>(widest, 1, 3);
  std::map<std::string, std::vector<row>> found_;
};

template <bool Centred>
void sweep_types(report& out) {
  sweep<bf16, Centred> brain;
  sweep<__half, Centred> halves;
  sweep<float, Centred> floats;
  for (int k = 0; k < widths; ++k) {
    const int width = brain.width_at(k, 8);
    brain.beside_hand_written("many rows", brain.many_rows(width));
    brain.beside_hand_written("32 rows", {few_rows, width});
    brain.beside_a_copy("odd widths", brain.many_rows(brain.width_at(k, 2) + 1));
    halves.beside_a_copy("half, any width", halves.many_rows(halves.width_at(k, 1)));
    floats.beside_a_copy("float, any width", floats.many_rows(floats.width_at(k, 1)));
  }
  brain.report_to(out);
  halves.report_to(out);
  floats.report_to(out);
}

void row_sweep(report& out) {
  sweep_types<false>(out);
  sweep_types<true>(out);
}

const registration suite("row-sweep", row_sweep);

} // namespace
} // namespace bench

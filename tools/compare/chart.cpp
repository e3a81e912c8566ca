// The sweep as an SVG chart, with both axes logarithmic.
#include "report.hpp"

#include <support/text.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace compare {
namespace {

using support::format;

std::string label(double x, double y, const char* anchor, const std::string& words) {
  std::string escaped;
  for (const char letter : words)
    escaped += letter == '&' || letter == '<' ? format("&#%d;", letter) : std::string(1, letter);
  return format("<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n", x, y, anchor, escaped.c_str());
}

std::string line(double x1, double y1, double x2, double y2, const char* colour, int width) {
  return format("<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-width='%d'/>\n", x1, y1, x2, y2, colour, width);
}

// Maps logarithms onto pixels, from one whole number to another.
struct axis {
  double from_pixel, to_pixel;
  int low = 1000, high = -1000;

  void include(double value) {
    low = std::min(low, static_cast<int>(std::floor(value)));
    high = std::max({high, static_cast<int>(std::ceil(value)), low + 1});
  }
  double operator()(double value) const { return from_pixel + (to_pixel - from_pixel) * (value - low) / (high - low); }
};

} // namespace

std::string as_chart(const std::vector<measurement>& rows, const std::string& title) {
  std::map<std::string, std::map<double, double>> best; // by method, then by log2(size): log10(time)
  axis x{70, 690};
  axis y{440, 50};
  for (const measurement& row : rows) {
    const double size = std::log2(std::max<std::int64_t>(row.size, 1));
    double& time = best[row.method].try_emplace(size, HUGE_VAL).first->second;
    time = std::min(time, std::log10(row.microseconds));
    x.include(size);
    y.include(time);
  }

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='880' height='500' font-family='sans-serif' font-size='13'>\n"
      "<rect width='880' height='500' fill='white'/>\n";
  svg += label(70, 25, "start", title + ": microseconds, at each method's best block size") +
         label(380, 485, "middle", "items");
  for (int power = x.low; power <= x.high; power += x.high - x.low > 10 ? 2 : 1) {
    svg += line(x(power), 50, x(power), 440, "#ddd", 1) + label(x(power), 460, "middle", "2^" + std::to_string(power));
  }
  for (int power = y.low; power <= y.high; ++power) {
    svg += line(70, y(power), 690, y(power), "#ddd", 1) +
           label(62, y(power) + 4, "end", format("%g", std::pow(10, power)));
  }

  constexpr const char* colours[] = {"#000000", "#e69f00", "#56b4e9", "#009e73", "#cc79a7",
                                     "#0072b2", "#d55e00", "#888888", "#b8a900"};
  int series = 0;
  for (const auto& [method, points] : best) {
    const char* colour = colours[series % std::size(colours)];
    std::string path;
    for (const auto& [size, time] : points) {
      path += format("%.1f,%.1f ", x(size), y(time));
      svg += format("<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", x(size), y(time), colour);
    }
    const double legend = 60 + 22 * series++;
    svg += format("<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>\n", path.c_str(), colour) +
           line(705, legend, 730, legend, colour, 3) + label(736, legend + 4, "start", method);
  }
  return svg + "</svg>\n";
}

} // namespace compare

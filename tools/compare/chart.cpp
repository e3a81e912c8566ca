// The project's SVG charts, whose axes are logarithmic: a sweep as lines, and ratios as bars.
#include "report.hpp"

#include <support/program.hpp>
#include <support/text.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

namespace compare {
namespace {

using support::format;

std::string label(double x, double y, const char* anchor, const std::string& words, const char* weight = "normal") {
  std::string escaped;
  for (const char letter : words)
    escaped += letter == '&' || letter == '<' ? format("&#%d;", letter) : std::string(1, letter);
  return format("<text x='%.1f' y='%.1f' text-anchor='%s' font-weight='%s'>%s</text>\n", x, y, anchor, weight,
                escaped.c_str());
}

std::string line(double x1, double y1, double x2, double y2, const char* colour, int width) {
  return format("<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-width='%d'/>\n", x1, y1, x2, y2, colour, width);
}

std::string blank_page(int width, int height) {
  return format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>\n"
      "<rect width='100%%' height='100%%' fill='white'/>\n",
      width, height);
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

  std::string svg = blank_page(880, 500);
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

std::string as_bars(const std::string& lines) {
  std::vector<std::pair<std::string, double>> bars; // a heading has the ratio 0
  axis x{530, 840, -1, 1};
  std::istringstream stream(lines);
  for (std::string text; std::getline(stream, text);) {
    const std::size_t tab = text.find('\t');
    const double ratio = tab == std::string::npos ? 0 : std::strtod(text.c_str() + tab, nullptr);
    support::expect(tab == std::string::npos || (ratio > 0 && std::isfinite(ratio)),
                    format("line %zu has no ratio above zero after its tab", bars.size() + 1));
    bars.emplace_back(text.substr(0, tab), ratio);
    if (ratio > 0) x.include(std::log2(ratio));
  }

  constexpr int pitch = 22;
  const int bottom = pitch * static_cast<int>(bars.size()) + 14;
  std::string svg = blank_page(880, bottom + 46);
  for (int power = x.low; power <= x.high; ++power) {
    svg += line(x(power), 10, x(power), bottom, power == 0 ? "#000" : "#ddd", 1) +
           label(x(power), bottom + 16, "middle", format("%g", std::exp2(power)));
  }
  svg += label(685, bottom + 36, "middle", "the peer's time over gridfold's, on a logarithmic scale");
  int y = 0;
  for (const auto& [words, ratio] : bars) {
    y += pitch;
    svg += label(ratio > 0 ? 24 : 10, y + 4, "start", words, ratio > 0 ? "normal" : "bold");
    if (ratio == 0) continue;
    const double end = x(std::log2(ratio));
    svg += line(x(0), y, end, y, ratio >= 0.995 ? "#0072b2" : "#d55e00", 15) +
           label(std::max(x(0), end) + 5, y + 4, "start", format("%.2f", ratio));
  }
  return svg + "</svg>\n";
}

} // namespace compare

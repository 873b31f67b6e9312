#include <mirrorflow/apps/report/axes.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

bool can_show(double value, bool logarithmic) {
  return std::abs(value) < 1e290 && (!logarithmic || value > 1e-290);
}

}  // namespace

std::array<Range, 2> view_of(const Panel& panel) {
  if (panel.view)
    return {Range{(*panel.view)[0], (*panel.view)[1]}, Range{(*panel.view)[2], (*panel.view)[3]}};
  Range x;
  Range y;
  Range bands;
  const bool all_wild = std::ranges::all_of(panel.series, &Series::wild);
  for (const Series& series : panel.series) {
    x.include(series.x);
    if (series.wild && !all_wild) continue;
    y.include(series.y);
    bands.include(series.low);
    bands.include(series.high);
  }
  // On a log axis a band may reach down to almost nothing, which must not flatten the lines.
  y.low = std::min(y.low, panel.log_y ? std::max(bands.low, y.low / 30) : bands.low);
  y.high = std::max(y.high, bands.high);
  const bool marked = panel.series[0].style == Series::Style::marked;
  return {x.padded(panel.log_x, marked ? 0.04 : 0), y.padded(panel.log_y, 0.04)};
}

// gnuplot's own tics vanish on a log axis that is very short or very long.
std::vector<std::string> logarithmic_tics(Range range) {
  std::vector<std::string> tics;
  const auto add = [&](const std::string& label, double value) {
    if (value >= range.low && value <= range.high) tics.push_back(fmt::format("'{}' {:e}", label, value));
  };
  const auto lowest = static_cast<int>(std::floor(std::log10(range.low)));
  const auto highest = static_cast<int>(std::ceil(std::log10(range.high)));
  if (range.high > 100 * range.low) {
    const int stride = 1 + (highest - lowest) / 9;
    for (int power = lowest / stride * stride; power <= highest; power += stride)
      add(fmt::format("10^{{{}}}", power), std::pow(10.0, power));
  } else if (range.high > 5 * range.low) {
    for (int power = lowest; power <= highest; ++power) {
      for (const double digit : {1, 2, 5})
        add(fmt::format("{:g}", digit * std::pow(10.0, power)), digit * std::pow(10.0, power));
    }
  } else {
    const double decade = std::pow(10.0, std::floor(std::log10((range.high - range.low) / 2)));
    const double unit = decade * ((range.high - range.low) / decade > 8 ? 2 : 1);
    for (int k = 0; k < 12; ++k)
      add(fmt::format("{:g}", (std::ceil(range.low / unit) + k) * unit),
          (std::ceil(range.low / unit) + k) * unit);
  }
  return tics;
}

void prune(std::vector<Figure>& figures) {
  for (Figure& figure : figures) {
    for (Panel& panel : figure.panels) {
      for (Series& series : panel.series) {
        Series kept{
            .title = series.title, .style = series.style, .colour = series.colour, .wild = series.wild};
        for (std::size_t i = 0; i < series.x.size(); ++i) {
          if (!can_show(series.x[i], panel.log_x) || !can_show(series.y[i], panel.log_y)) continue;
          for (const auto member : {&Series::x, &Series::y, &Series::low, &Series::high}) {
            if (!(series.*member).empty()) (kept.*member).push_back((series.*member)[i]);
          }
        }
        series = std::move(kept);
      }
      std::erase_if(panel.series, [](const Series& series) { return series.x.empty(); });
    }
    std::erase_if(figure.panels, [](const Panel& panel) { return panel.series.empty(); });
  }
  std::erase_if(figures, [](const Figure& figure) { return figure.panels.empty(); });
}

}  // namespace mirrorflow

#include <mirrorflow/apps/report/figures.hpp>

#include <algorithm>
#include <numbers>
#include <numeric>

namespace mirrorflow {

namespace {

constexpr Index grid_points = 49;
constexpr double triangle_height = std::numbers::sqrt3 / 2;

/// How points of the state space land on the page.
struct Chart {
  std::array<Index, 2> axes{0, 1};
  bool triangle = false;

  template <class Point>
  void add(const Point& x, Series& series) const {
    series.x.push_back(triangle ? x[1] + x[2] / 2 : x[axes[0]]);
    series.y.push_back(triangle ? triangle_height * x[2] : x[axes[1]]);
  }
};

/// The user's coordinates, or the two in which the optimum is farthest from the start.
Chart chart_of(const Experiment& experiment) {
  if (const auto& axes = experiment.resolved.report.coordinates; !axes.empty())
    return {{axes[0] - 1, axes[1] - 1}};
  if (!experiment.problem) return {};
  const Problem& problem = *experiment.problem;
  if (problem.geometry().name() == "simplex" && problem.dimension() == 3) return {.triangle = true};
  if (!problem.is_solved()) return {};
  Vector way = problem.in_user_basis(problem.optimum() - problem.start()).cwiseAbs();
  Chart chart;
  for (Index& axis : chart.axes) {
    way.maxCoeff(&axis);
    way[axis] = -1;
  }
  std::ranges::sort(chart.axes);
  return chart;
}

Series path_series(const Results& results, std::size_t method, std::size_t path, const Chart& chart) {
  Series series{path == 0 ? results.methods[method].name : "",
                path == 0 ? Series::Style::line : Series::Style::faint, colour_of(results, method)};
  series.wild = results.methods[method].failed_paths() > 0;
  for (const std::size_t save : drawn_saves(results)) {
    const auto point = results.methods[method].kept[path].col(static_cast<Index>(save));
    if (point.head(std::max<Index>(chart.axes[1], chart.axes[0]) + 1).cwiseAbs().maxCoeff() < 1e50)
      chart.add(point, series);
  }
  return series;
}

std::array<double, 4> fitted_view(const Panel& panel) {
  std::array<double, 4> view{infinity, -infinity, infinity, -infinity};
  for (const Series& series : panel.series) {
    for (std::size_t k = 0; k < (series.wild ? std::min<std::size_t>(series.x.size(), 1) : series.x.size());
         ++k)
      view = {std::min(view[0], series.x[k]), std::max(view[1], series.x[k]), std::min(view[2], series.y[k]),
              std::max(view[3], series.y[k])};
  }
  for (const std::size_t low : {0, 2}) {
    const double margin = std::max({0.12 * (view[low + 1] - view[low]), 1e-4 * std::abs(view[low]),
                                    view[low + 1] == view[low] ? 0.1 : 0});
    view[low] -= margin;
    view[low + 1] += margin;
  }
  return view;
}

/// The heights of f on the triangle, or on the plane through the optimum or, without one, the start.
Contours contours_of(const Problem& problem, const Chart& chart, const std::array<double, 4>& view) {
  Contours grid{Matrix(grid_points, grid_points), Matrix(grid_points, grid_points),
                Matrix(grid_points, grid_points)};
  const Vector& anchor = problem.is_solved() ? problem.optimum() : problem.start();
  const Vector seen = problem.in_user_basis(anchor);
  const auto direction = [&](Index axis) {
    return problem.basis().size() > 0 ? Vector(problem.basis().row(axis))
                                      : Vector(Vector::Unit(seen.size(), axis));
  };
  Tile points(grid_points, seen.size());
  for (Index i = 0; i < grid_points; ++i) {
    for (Index j = 0; j < grid_points; ++j) {
      const double u = static_cast<double>(j) / (grid_points - 1);
      const double v = static_cast<double>(i) / (grid_points - 1);
      if (chart.triangle) {
        points.row(j) << (1 - u) * (1 - v), u * (1 - v), v;
        grid.x(i, j) = u * (1 - v) + v / 2;
        grid.y(i, j) = triangle_height * v;
      } else {
        grid.x(i, j) = std::lerp(view[0], view[1], u);
        grid.y(i, j) = std::lerp(view[2], view[3], v);
        points.row(j) = anchor + (grid.x(i, j) - seen[chart.axes[0]]) * direction(chart.axes[0]) +
                        (grid.y(i, j) - seen[chart.axes[1]]) * direction(chart.axes[1]);
      }
    }
    grid.z.row(i) = problem.is_solved() ? problem.gap(points) : problem.value(points);
  }
  return grid;
}

/// The edge of the set as seen along the other coordinates: the mirror image of a circle far outside it.
Series outline_of(const Problem& problem, const Chart& chart, const std::array<double, 4>& view) {
  Series outline{"", Series::Style::outline};
  const double far = 1e3 * std::abs(std::ranges::max(view, {}, [](double edge) { return std::abs(edge); }));
  for (int k = 0; k <= 720; ++k) {
    Vector y = Vector::Zero(problem.dimension());
    y[chart.axes[0]] = far * std::cos(k * std::numbers::pi / 360);
    y[chart.axes[1]] = far * std::sin(k * std::numbers::pi / 360);
    chart.add(problem.geometry().primal_of(y), outline);
  }
  return outline;
}

void add_landscape(const Problem& problem, const Chart& chart, Panel& panel) {
  if (problem.is_solved())
    chart.add(problem.in_user_basis(problem.optimum()),
              panel.series.emplace_back(Series{"optimum", Series::Style::target}));
  const std::array<double, 4> view =
      chart.triangle ? std::array{-0.08, 1.08, -0.07, triangle_height + 0.07} : fitted_view(panel);
  panel.view = view;
  if (Contours contours = contours_of(problem, chart, view); (contours.z.array().isFinite()).any())
    panel.contours = std::move(contours);
  if (chart.triangle) {
    panel.series.push_back({"", Series::Style::outline, 0, {0, 1, 0.5, 0}, {0, 0, triangle_height, 0}});
    panel.labels = {{"x1", -0.04, -0.03}, {"x2", 1.04, -0.03}, {"x3", 0.5, triangle_height + 0.04}};
    panel.x_label = panel.y_label = "";
  } else if (problem.geometry().is_projection() && !problem.geometry().is_whole_space() &&
             problem.dimension() <= max_dense_dimension) {
    panel.series.push_back(outline_of(problem, chart, view));
  }
}

}  // namespace

std::optional<Figure> trajectory_figure(const Outcome& outcome) {
  const Experiment& experiment = outcome.experiment;
  const Results& results = outcome.results;
  const MethodResults& first = results.methods[0];
  const Index dimension =
      experiment.problem ? experiment.problem->dimension() : experiment.model.sde->initial_state().size();
  if (first.kept.empty() || dimension < 2 || results.saves.size() < 2) return std::nullopt;
  const Chart chart = chart_of(experiment);
  const std::vector<std::string>& names =
      first.state_names.empty() ? first.quantity_names : first.state_names;
  Panel panel{"", names[chart.axes[0]], names[chart.axes[1]]};
  for (std::size_t path = 1; path < std::min<std::size_t>(first.kept.size(), 3); ++path)
    panel.series.push_back(path_series(results, 0, path, chart));
  for (std::size_t m = 0; m < results.methods.size(); ++m)
    panel.series.push_back(path_series(results, m, 0, chart));
  std::string caption = "Path 0 of each method, all on the same noise, joined between saved times.";
  if (first.kept.size() > 1) caption += " Faint lines are other paths of " + first.name + ".";
  if (experiment.problem) {
    add_landscape(*experiment.problem, chart, panel);
    caption += chart.triangle || dimension == 2
                   ? " Grey lines are contours of f."
                   : std::string(" Grey lines are contours of f in the plane through the ") +
                         (experiment.has_gap() ? "optimum." : "start.");
  }
  return Figure{"trajectories", caption, {panel}};
}

}  // namespace mirrorflow

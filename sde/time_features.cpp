#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/sde/formula_sde.hpp>
#include <mirrorflow/sde/time_features.hpp>

#include <bit>
#include <cmath>
#include <unordered_map>

namespace mirrorflow {

namespace {

constexpr std::size_t scanned_times = 1 << 19;
constexpr std::size_t most_scanned_parts = 64;
/// A step may miss a part's excursion if that is under this share of the part's range over the run.
constexpr double negligible_share = 0.02;

/// Makes formulas in t alone, with a time for each lane.
class InTime {
 public:
  /// The states stand a little off their start, where a factor of zero could hide what it multiplies.
  explicit InTime(const Vector& start) : state_(1.0137 * start.array() + 0.00731) {}

  Expression operator()(const Expression& formula) {
    if (formula->op == Op::variable) {
      const Variable variable = formula->variable;
      if (variable.tile == Variable::uniform) return Expression::input({0, 0});
      return variable.tile == 0 ? state_[variable.index]
                                : 1 + std::sin(static_cast<double>(variable.index)) / 2;
    }
    if (formula->arguments.empty()) return formula;
    if (const auto found = done_.find(&*formula); found != done_.end()) return found->second;
    const Expression first = (*this)(formula->arguments[0]);
    const Expression result = formula->arguments.size() == 1
                                  ? Expression::apply(formula->op, first)
                                  : Expression::apply(formula->op, first, (*this)(formula->arguments[1]));
    return done_[&*formula] = result;
  }

 private:
  Vector state_;
  std::unordered_map<const Node*, Expression> done_;
};

std::vector<Expression> coefficients(const SdeFormulas& sde) {
  std::vector<Expression> formulas = sde.drift;
  formulas.insert(formulas.end(), sde.noise.begin(), sde.noise.end());
  return formulas;
}

/// Each drift and diffusion that reads t as a whole, since a pulse may be a difference of two terms. Then
/// their largest parts that read nothing else, since at this state the rest may hide them.
std::vector<Expression> parts_in_time(const SdeFormulas& sde) {
  const std::vector<Expression> formulas = coefficients(sde);
  std::vector<Expression> parts;
  InTime in_time(sde.initial);
  const auto take = [&](const Expression& part) {
    const auto is_vector = [](const Node& node) { return node.components > 0 || node.op == Op::call; };
    const auto is_time = [](Variable variable) { return variable.tile == Variable::uniform; };
    if (parts.size() < most_scanned_parts && !part->arguments.empty() && reads(part, is_time) &&
        !has_part(part, is_vector))
      parts.push_back(in_time(part));
  };
  std::ranges::for_each(formulas, take);
  for (const Expression& formula : formulas) {
    has_part(formula, [&](const Node& node) {
      for (const Expression& argument : node.arguments) {
        if (argument->uniform && (!node.uniform || node.components > 0)) take(argument);
      }
      return false;
    });
  }
  return parts;
}

int level_that_sees(const Expression& part, const TimeGrid& grid, int finest) {
  const Index parts = Index{1} << finest;
  const Index count = grid.steps * parts + 1;
  const Program program({part});
  Eigen::ArrayXd values(count);
  const double spacing = std::ldexp(grid.step_size, -finest);
  for (Index first = 0; first < count; first += max_tile_width) {
    const Index width = std::min(max_tile_width, count - first);
    const auto number = static_cast<double>(first);
    const Lanes times =
        (grid.start + spacing * Lanes::LinSpaced(width, number, number + static_cast<double>(width - 1)))
            .min(grid.end);
    program.run({}, {times}, {&values[first], width, 1});
  }
  const auto range_in = [&](Index step, int level) {
    const Eigen::Map<const Eigen::ArrayXd, 0, Eigen::InnerStride<>> seen(
        &values[step * parts], (Index{1} << level) + 1, Eigen::InnerStride<>(parts >> level));
    return seen.maxCoeff() - seen.minCoeff();
  };
  const auto finite = values.isFinite().eval();
  const double whole =
      finite.select(values, -infinity).maxCoeff() - finite.select(values, infinity).minCoeff();
  int level = 0;
  for (Index step = 0; step < grid.steps; ++step) {
    if (!finite.segment(step * parts, parts + 1).all()) continue;
    const double range = range_in(step, finest);
    const double may_miss =
        std::max({range / 2, negligible_share * whole, 1e-9 * std::abs(values[step * parts])});
    while (range - range_in(step, level) > may_miss) ++level;
  }
  return level;
}

/// The least time from one change of a condition on t to the next.
struct Window {
  double start = 0;
  double width = infinity;

  /// How many substeps a step needs, for two to fit into it.
  double substeps(const TimeGrid& grid) const { return std::max(1.0, 2 * grid.step_size / width); }
};

Window shortest_window(const SdeFormulas& sde, const TimeGrid& grid) {
  const std::vector<Switch> switches = switches_in_time(coefficients(sde), grid.start, grid.end);
  Window shortest;
  for (std::size_t k = 1; k < switches.size(); ++k) {
    const Window window{switches[k - 1].after, switches[k].after - switches[k - 1].after};
    // Two formulas may reach one time with different rounding.
    const double rounding = 1e3 * epsilon * std::max(std::abs(window.start), grid.step_size);
    if (window.width > rounding && window.width < shortest.width) shortest = window;
  }
  return shortest;
}

}  // namespace

void check_time_windows(const Sde& sde, const TimeGrid& grid) {
  const auto* typed = dynamic_cast<const FormulaSde*>(&sde);
  const Window window = typed == nullptr ? Window{} : shortest_window(typed->formulas(), grid);
  const double substeps = window.substeps(grid);
  if (substeps == 1 ||
      (substeps <= scanned_times && substeps * static_cast<double>(grid.steps) <= most_forced_substeps))
    return;
  refuse(
      "the conditions on t change at {:.12g} and again at {:.12g}, and steps that short would be too many; "
      "run up "
      "to the first, between the two and after the second apart",
      window.start, window.start + window.width);
}

int level_that_sees_time(const Sde& sde, const TimeGrid& grid) {
  const auto* typed = dynamic_cast<const FormulaSde*>(&sde);
  const int finest =
      static_cast<int>(std::bit_width(scanned_times / static_cast<std::size_t>(grid.steps))) - 1;
  if (typed == nullptr) return 0;
  int level = static_cast<int>(std::ceil(
      std::log2(std::min<double>(scanned_times, shortest_window(typed->formulas(), grid).substeps(grid)))));
  if (finest < 1) return level;
  for (const Expression& part : parts_in_time(typed->formulas()))
    level = std::max(level, level_that_sees(part, grid, std::min(finest, 14)));
  return level;
}

}  // namespace mirrorflow

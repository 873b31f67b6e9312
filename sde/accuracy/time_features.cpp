#include <mirrorflow/sde/accuracy/time_features.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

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

/// Each drift and diffusion that reads t as a whole, since a pulse may be a difference of two terms. Then
/// their largest parts that read nothing else, since at this state the rest may hide them.
std::vector<Expression> parts_in_time(const SdeFormulas& sde) {
  std::vector<Expression> formulas = sde.drift;
  formulas.insert(formulas.end(), sde.noise.begin(), sde.noise.end());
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

}  // namespace

int level_that_sees_time(const Sde& sde, const TimeGrid& grid) {
  const SdeFormulas* typed = sde.as_formulas();
  const int finest =
      static_cast<int>(std::bit_width(scanned_times / static_cast<std::size_t>(grid.steps))) - 1;
  if (typed == nullptr || finest < 1) return 0;
  int level = 0;
  for (const Expression& part : parts_in_time(*typed))
    level = std::max(level, level_that_sees(part, grid, std::min(finest, 14)));
  return level;
}

}  // namespace mirrorflow

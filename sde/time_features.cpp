#include <mirrorflow/sde/formula_sde.hpp>
#include <mirrorflow/sde/time_features.hpp>

#include <bit>
#include <unordered_map>

namespace mirrorflow {

namespace {

constexpr std::size_t scanned_times = 1 << 19;
constexpr std::size_t most_scanned_parts = 16;
/// A step may miss a part's excursion if that is under this share of the part's range over the run.
constexpr double negligible_share = 0.02;

using Rebuilt = std::unordered_map<const Node*, Expression>;

/// A formula in t, with a time for each lane.
Expression with_time_in_lanes(const Expression& formula, Rebuilt& done) {
  if (formula->op == Op::variable) return Expression::input({0, 0});
  if (formula->arguments.empty()) return formula;
  if (const auto found = done.find(&*formula); found != done.end()) return found->second;
  const Expression first = with_time_in_lanes(formula->arguments[0], done);
  return done[&*formula] =
             formula->arguments.size() == 1
                 ? Expression::apply(formula->op, first)
                 : Expression::apply(formula->op, first, with_time_in_lanes(formula->arguments[1], done));
}

/// The largest parts of the drift and the diffusion that read t and nothing else.
std::vector<Expression> parts_in_time(const SdeFormulas& sde) {
  std::vector<Expression> parts;
  Rebuilt done;
  const auto take = [&](const Expression& part) {
    const auto is_vector = [](const Node& node) { return node.components > 0 || node.op == Op::call; };
    if (part->uniform && !part->arguments.empty() && parts.size() < most_scanned_parts &&
        !has_part(part, is_vector))
      parts.push_back(with_time_in_lanes(part, done));
  };
  for (const auto* formulas : {&sde.drift, &sde.noise}) {
    for (const Expression& formula : *formulas) {
      take(formula);
      has_part(formula, [&](const Node& node) {
        if (!node.uniform || node.components > 0) std::ranges::for_each(node.arguments, take);
        return false;
      });
    }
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
  const auto* typed = dynamic_cast<const FormulaSde*>(&sde);
  const int finest =
      static_cast<int>(std::bit_width(scanned_times / static_cast<std::size_t>(grid.steps))) - 1;
  if (typed == nullptr || finest < 1) return 0;
  int level = 0;
  for (const Expression& part : parts_in_time(typed->formulas()))
    level = std::max(level, level_that_sees(part, grid, std::min(finest, 14)));
  return level;
}

}  // namespace mirrorflow

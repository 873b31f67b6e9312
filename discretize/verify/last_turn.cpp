#include <mirrorflow/discretize/verify/last_turn.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>

namespace mirrorflow {

double last_turn(const Method& method, const TimeGrid& grid) {
  constexpr int most_turns = 4;
  std::vector<Expression> formulas = method.sde().noise_formulas();
  formulas.append_range(method.integrator() == nullptr && method.rule() != nullptr
                            ? method.rule()->nexts()
                            : method.sde().drift_formulas());
  double last = -infinity;
  has_part(formulas, [&](const Node& part) {
    if (!part.uniform || (part.op != Op::min && part.op != Op::max && part.op != Op::below)) return false;
    const Expression difference = part.arguments[0] - part.arguments[1];
    if (reads(difference, [](Variable input) { return input.index > 1; })) return false;
    const Program program({difference});
    Tile value(1, 1);
    std::vector<double> turns;
    std::optional<bool> was_below;
    for (double k = 1; k < max_steps; k = std::ceil(1.1 * k)) {
      const double t = grid.start + (k - 1) * grid.step_size;
      program.run({t, k}, {}, value);
      if (std::isnan(value(0, 0)) || value(0, 0) == 0) continue;
      if (std::exchange(was_below, value(0, 0) < 0) == (value(0, 0) > 0)) turns.push_back(t);
    }
    if (!turns.empty() && turns.size() <= most_turns) last = std::max(last, turns.back());
    return false;
  });
  return last;
}

}  // namespace mirrorflow

#include <mirrorflow/discretize/search/subject.hpp>
#include <mirrorflow/discretize/verify/estimates.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {
namespace {

/// A method or an energy that names the length of its run is not meant beyond it.
bool names_its_length(const Subject& subject) {
  const auto steps = static_cast<double>(subject.grid.steps);
  const auto is_length = [&](double size) {
    return subject.is_discrete() ? size == std::round(size) && std::abs(size - steps) <= 1
                                 : size == subject.grid.end;
  };
  return has_part(subject.formulas(), [&](const Node& part) {
    if (part.op == Op::parameter)
      return is_length(part.value) && part.name != "L" && !part.name.starts_with("mu");
    // A plain number counts where the time is taken from it, or divided by it.
    if (!part.uniform || (part.op != Op::subtract && part.op != Op::divide)) return false;
    const Expression& number = part.arguments[part.op == Op::subtract ? 0 : 1];
    return number->op == Op::constant && number->value > 2 && is_length(number->value);
  });
}

Premises premises_of(const Subject& subject, bool uses_smoothness) {
  const Problem* problem = subject.problem();
  if (problem == nullptr) return {};
  Premises premises{problem, &subject.resolution};
  if (!subject.needs_reach()) {
    premises.smoothness = uses_smoothness && has_estimated_smoothness(*problem);
    return premises;
  }
  const auto is_smoothness = [](const Node& part) { return part.op == Op::parameter && part.name == "L"; };
  premises.smoothness =
      problem->has_smoothness() &&
      (!problem->is_certified() || problem->smoothness() < problem->computed_smoothness()) &&
      (subject.is_discrete() || has_part(subject.formulas(), is_smoothness));
  const MirrorFlow* flow = subject.sde().as_flow();
  if (flow != nullptr && problem->is_solved() &&
      (!problem->geometry().is_projection() || flow->definition().mu > problem->convexity()))
    premises.mu = flow->definition().mu;
  return premises;
}

}  // namespace

std::vector<Expression> Subject::formulas() const {
  std::vector<Expression> all =
      is_discrete() && method.rule() != nullptr ? method.rule()->nexts() : sde().drift_formulas();
  if (claim != nullptr) all.insert(all.end(), {claim->energy, claim->rate, claim->offset});
  for (Expression& formula : all) formula = formula.symbolic();
  return all;
}

Subject subject_of(const Plan& plan, const Entry& entry, const LyapunovClaim* claim, const Claims& claims,
                   const Resolution& resolution) {
  constexpr Index usual_last_step = 1'000'000;
  Subject subject{entry.method->unwatched(), claim, resolution, plan.grid};
  if (claims.beginnings.contains(entry.name)) {
    const double earlier = claims.beginnings.at(entry.name).step;
    subject.grid.start -= earlier * plan.grid.step_size;
    subject.grid.steps += static_cast<Index>(earlier);
  }
  subject.seed = plan.seed;
  subject.premises = premises_of(subject, std::ranges::contains(claims.use_smoothness, entry.name));
  const bool ends_with_run =
      claims.remakers.contains(entry.name) || (!claims.leeway.may_lengthen && names_its_length(subject));
  subject.last_step =
      ends_with_run ? subject.grid.steps - 1 : std::max(usual_last_step, 10 * subject.grid.steps);
  return subject;
}

}  // namespace mirrorflow

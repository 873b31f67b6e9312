#include <mirrorflow/discretize/prove/cycle.hpp>
#include <mirrorflow/discretize/study/refutation.hpp>
#include <mirrorflow/discretize/study/witness_study.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

/// Whether the largest value over the last fifth is about as large as over the one before.
bool stays_up(std::span<const double> values) {
  const std::size_t fifth = values.size() / 5;
  const double earlier = std::ranges::max(values.last(2 * fifth).first(fifth));
  return earlier > 1e-9 * std::ranges::max(values.first(fifth)) &&
         std::ranges::max(values.last(fifth)) >= 0.7 * earlier;
}

}  // namespace

std::optional<Refutation> cycling_run(const ProofSubject& subject) {
  const FunctionClass& functions = subject.experiment.functions;
  if (!subject.written || functions.convexity == functions.smoothness || !subject.can_be_replayed())
    return std::nullopt;
  const auto method = std::static_pointer_cast<const proof::Iteration>(subject.dynamics(Constraint::none));
  for (Index period = 2, tries = 0; period <= proof::longest_period && tries < 3; ++period) {
    std::optional<proof::Cycle> cycle = proof::find_cycle(*method, period);
    if (!cycle) continue;
    ++tries;
    // A run starts without the cycle's momentum, so it has to be drawn in.
    for (const double reach : {1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 0.7}) {
      for (const double turn : {0.0, 0.25, 0.5, 0.75, -0.25, -0.5}) {
        cycle->witness.start = reach * ((1 - turn) * cycle->points[0] + turn * cycle->points[1]);
        Study study = witness_study(subject.experiment, subject.spec, cycle->witness, 0);
        study.run.steps = 1000;
        const std::vector<double> gaps = replay(study, "gap(x)");
        const double last = gaps.back();
        if (last > 1e-9 * gaps[0] && std::abs(gaps[gaps.size() - 1 - period] - last) <= 1e-9 * last)
          return Refutation{
              study,
              fmt::format("a run from x0 enters a cycle of {} steps, in {} variable{}", period,
                          cycle->witness.dimension(), cycle->witness.dimension() > 1 ? "s" : ""),
              period};
      }
    }
  }
  return std::nullopt;
}

std::optional<Refutation> refute_exponent(const ProofSubject& subject,
                                          const std::optional<Refutation>& cycle) {
  const Experiment& experiment = subject.experiment;
  if (!subject.can_be_replayed()) return std::nullopt;
  std::vector<Refutation> candidates;
  if (cycle) candidates.push_back(*cycle);
  const double variance = subject.noise.is_present ? experiment.resolved.prove.variance.value_or(0) : 0;
  for (const proof::Witness& witness : proof::quadratic_witnesses(experiment.functions))
    candidates.push_back({witness_study(experiment, subject.spec, witness, variance),
                          "on a quadratic the mean gap stops falling"});
  for (Refutation& candidate : candidates) {
    candidate.study.claim.exponent = experiment.claims.exponent;
    candidate.study.run.budget = 0;
    const std::optional<Outcome> outcome = verified_witness(candidate.study);
    if (!outcome || outcome->status() != violated) continue;
    const MethodResults& results = outcome->results.methods[0];
    std::vector<double> gaps;
    for (std::size_t save = 0; save < outcome->results.saves.size(); ++save)
      gaps.push_back(results.at(save, Role::gap).mean);
    if (results.failed_paths() > 0 || (gaps.size() >= 10 && stays_up(gaps))) return candidate;
  }
  return std::nullopt;
}

}  // namespace mirrorflow

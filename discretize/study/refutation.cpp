#include <mirrorflow/discretize/prove/cycle.hpp>
#include <mirrorflow/discretize/study/counter_example.hpp>
#include <mirrorflow/discretize/study/refutation.hpp>
#include <mirrorflow/discretize/study/schema.hpp>
#include <mirrorflow/discretize/study/witness_study.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

using proof::NoiseUse;
using proof::Witness;

/// Nothing if the witness is no valid problem, as one with a set of no width may not be.
std::optional<Outcome> verified_witness(const Study& study) {
  try {
    return run(resolve(study, Command::verify));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Whether the method's formulas would mean the same on a witness.
bool can_be_replayed(const ProofSubject& subject) {
  const Experiment& experiment = subject.experiment;
  const KeyValue tables = encode(experiment.resolved);
  const std::set<std::string> names = Field(tables, {}).names();
  const bool reads_other_mu =
      experiment.problem->convexity() != experiment.functions.convexity &&
      (names.contains("mu") || names.contains("mu_problem") || !subject.spec.flow.empty());
  return !reads_other_mu;
}

class Refuter {
 public:
  Refuter(const ProofSubject& subject, ProofSubject::Claim claim, Constraint constraint)
      : subject_(subject),
        claim_(claim),
        method_(subject.dynamics(constraint)),
        assertion_(subject.assertion(claim, *method_)) {}

  std::optional<Refutation> run(double when) const {
    const auto from_x0 = [&](std::initializer_list<double> steps) -> std::optional<Refutation> {
      for (const double k : steps) {
        if (method_->is_continuous() || claim_ == ProofSubject::Claim::lower_bound || !fails_somewhere(k))
          continue;
        if (auto found = from_program(k, std::llround(k) + 1)) return found;
      }
      return std::nullopt;
    };
    if (auto found = from_x0({0, 1, 2, 3, 5})) return found;
    if (!fails_somewhere(when)) return std::nullopt;
    // verify's own search finds the states of these functions that a run can reach.
    if (auto found = from_program(when, 0)) return found;
    if (method_->functions.constraint != Constraint::none) return std::nullopt;
    for (const Witness& witness : proof::quadratic_witnesses(method_->functions)) {
      if (auto found = tried(witness, when, false)) return found;
    }
    return from_x0({8, 12});
  }

 private:
  /// At any state, which is far quicker to ask than of a whole run.
  bool fails_somewhere(double when) const {
    const proof::Transition step = method_->transition(when, 0, assertion_.noise(when));
    const std::optional<proof::Form> excess = assertion_.excess(step);
    return excess && excess->is_finite() && proof::Decider().decide(*excess, *step.problem).example;
  }

  std::optional<Refutation> from_program(double when, Index history) const {
    const NoiseUse use = assertion_.noise(when);
    const proof::Transition step = method_->transition(when, history, use);
    const std::optional<proof::Form> excess = assertion_.excess(step);
    if (!excess || !excess->is_finite()) return std::nullopt;
    const proof::Answer answer = proof::Decider().decide(*excess, *step.problem);
    if (!answer.example) return std::nullopt;
    // The program knows nothing of a domain, which may hold only near the optimum or far from it.
    const bool has_domain =
        subject_.energy && subject_.energy->domain && !(*subject_.energy->domain)->uniform;
    for (const double scale : has_domain ? std::vector{1.0, 1e-2, 1e2, 1e-5, 1e5} : std::vector{1.0}) {
      for (const double negligible : {1e-4, 1e-10}) {
        const proof::Coordinates at(*step.problem, *answer.example, negligible,
                                    scale * stretch_of(*excess, *answer.example, use));
        Witness witness = at.witness(step.point);
        if (use == NoiseUse::every_path && when == 0 && history > 0 && !subject_.noise.changes)
          witness.noise = at(step.noise);
        if (auto found = tried(witness, when, history > 0)) return found;
      }
    }
    return std::nullopt;
  }

  /// The example has a value of its own for the number 1.
  static double stretch_of(const proof::Form& excess, const gram::GramMatrix& example, NoiseUse use) {
    const double constant = excess.at({{{0, 0}}, {Matrix::Ones(1, 1)}});
    const double varying = excess.at(example) - constant * example(0, 0);
    if (constant == 0 && use != NoiseUse::in_mean) return 1;
    if (constant < 0 && use != NoiseUse::in_mean) return std::sqrt(-2 * constant / varying);
    return std::sqrt(std::min(1 / example(0, 0), constant < 0 ? 1e6 * -constant / varying : 1e12));
  }

  std::optional<Refutation> tried(const Witness& witness, double when, bool is_from_x0) const {
    const Experiment& experiment = subject_.experiment;
    const NoiseUse use = assertion_.noise(when);
    double variance = use == NoiseUse::none ? 0 : experiment.resolved.prove.variance.value_or(0);
    if (use != NoiseUse::none && variance == 0) variance = std::pow(method_->functions.smoothness, 2);
    Study study = witness_study(experiment, subject_.spec, witness, variance);
    if (claim_ != ProofSubject::Claim::ledger) copy_energy(experiment, subject_.spec, study);
    study.run.budget = 0;
    if (variance > 0) study.run.paths = 16;
    if (!method_->is_continuous()) {
      const Index needed = std::llround(when) + 1;
      study.run.steps = is_from_x0 && use == NoiseUse::none
                            ? needed
                            : std::min<Index>(std::max(needed, experiment.model.grid.steps), 20'000);
    }
    if (witness.noise.size() > 0) {
      const MirrorFlow& flow = *subject_.method->sde().as_flow();
      const TimeGrid& grid = experiment.model.grid;
      const double gain = std::sqrt(flow.definition().delta) * study.noise.sigma.number() *
                          flow.definition().noise.growth(grid.start);
      study.claim.start.noise.assign_range(Vector(witness.noise * grid.step_size / gain));
      study.run.steps = 1;
    }
    const std::optional<Outcome> outcome = verified_witness(study);
    if (!outcome || outcome->verdicts.empty()) return std::nullopt;
    const Verdict& verdict = outcome->verdicts.begin()->second;
    // A rise in the mean along a run is only a statistical finding.
    const bool is_sampled = use == NoiseUse::in_mean && !method_->is_continuous();
    for (const std::string name : {"decay", "search", "positivity"}) {
      const Check* check = verdict.find(name);
      if (check == nullptr || check->status != Status::violated || (name == "decay" && is_sampled) ||
          (name == "positivity") != (claim_ == ProofSubject::Claim::lower_bound))
        continue;
      return Refutation{
          name == "search" && verdict.counter_example ? counter_example_study(*outcome, 0) : study,
          check->detail};
    }
    return std::nullopt;
  }

  const ProofSubject& subject_;
  ProofSubject::Claim claim_;
  std::shared_ptr<const proof::Dynamics> method_;
  proof::Assertion assertion_;
};

/// Whether the largest value over the last fifth is about as large as over the one before.
bool stays_up(std::span<const double> values) {
  const std::size_t fifth = values.size() / 5;
  const double earlier = std::ranges::max(values.last(2 * fifth).first(fifth));
  return earlier > 1e-9 * std::ranges::max(values.first(fifth)) &&
         std::ranges::max(values.last(fifth)) >= 0.7 * earlier;
}

}  // namespace

std::optional<Refutation> refute(const ProofSubject& subject, ProofSubject::Claim claim, double when) {
  if (!can_be_replayed(subject)) return std::nullopt;
  // The whole space is a convex set, and the 2-norm is a norm.
  for (const Constraint constraint : {Constraint::none, Constraint::convex_set}) {
    if (constraint > subject.experiment.functions.constraint) break;
    if (auto found = Refuter(subject, claim, constraint).run(when)) return found;
  }
  return std::nullopt;
}

std::optional<Refutation> cycling_run(const ProofSubject& subject) {
  const FunctionClass& functions = subject.experiment.functions;
  if (!subject.written || functions.convexity == functions.smoothness || !can_be_replayed(subject))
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
  if (!can_be_replayed(subject)) return std::nullopt;
  std::vector<Refutation> candidates;
  if (cycle) candidates.push_back(*cycle);
  const double variance = subject.noise.is_present ? experiment.resolved.prove.variance.value_or(0) : 0;
  for (const Witness& witness : proof::quadratic_witnesses(experiment.functions))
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

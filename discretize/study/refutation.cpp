#include <mirrorflow/discretize/study/counter_example.hpp>
#include <mirrorflow/discretize/study/refutation.hpp>
#include <mirrorflow/discretize/study/witness_study.hpp>

#include <algorithm>
#include <numeric>

namespace mirrorflow {
namespace {

using proof::NoiseUse;
using proof::Witness;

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
        // Any state is far quicker to ask about than a whole run.
        if (method_->is_continuous() || claim_ == ProofSubject::Claim::lower_bound || !failure_at(k, 0))
          continue;
        if (auto found = from_program(k, std::llround(k) + 1)) return found;
      }
      return std::nullopt;
    };
    if (auto found = from_x0({0, 1, 2, 3, 5})) return found;
    if (!failure_at(when, 0)) return std::nullopt;
    // verify's own search finds the states of these functions that a run can reach.
    if (auto found = from_program(when, 0)) return found;
    if (method_->functions.constraint != Constraint::none) return std::nullopt;
    for (const Witness& witness : proof::quadratic_witnesses(method_->functions)) {
      if (auto found = tried(witness, when, false)) return found;
    }
    if (auto found = from_x0({8, 12})) return found;
    return from_afar(when);
  }

 private:
  /// A step at which the claim fails, and the vectors that make it.
  struct Failure {
    proof::Transition step;
    gram::GramMatrix example;
    double stretch;

    proof::Coordinates coordinates(double negligible, double scale = 1) const {
      return {*step.problem, example, negligible, scale * stretch};
    }
  };

  std::optional<Failure> failure_at(double when, Index history) const {
    const NoiseUse use = assertion_.noise(when);
    const proof::Transition step = method_->transition(when, history, use);
    const std::optional<proof::Form> excess = assertion_.excess(step);
    if (!excess || !excess->is_finite()) return std::nullopt;
    const std::optional<gram::GramMatrix> example = proof::Decider().decide(*excess, *step.problem).example;
    if (!example) return std::nullopt;
    return Failure{step, *example, stretch_of(*excess, *example, use)};
  }

  std::optional<Refutation> from_program(double when, Index history) const {
    const std::optional<Failure> failure = failure_at(when, history);
    if (!failure) return std::nullopt;
    const bool gives_noise =
        assertion_.noise(when) == NoiseUse::every_path && when == 0 && history > 0 && !subject_.noise.changes;
    // The program knows nothing of a domain, which may hold only near the optimum or far from it.
    const bool has_domain =
        subject_.energy && subject_.energy->domain && !(*subject_.energy->domain)->uniform;
    for (const double scale : has_domain ? std::vector{1.0, 1e-2, 1e2, 1e-5, 1e5} : std::vector{1.0}) {
      for (const double negligible : {1e-4, 1e-10}) {
        const proof::Coordinates at = failure->coordinates(negligible, scale);
        Witness witness = at.witness(failure->step.point);
        if (gives_noise) witness.noise = at(failure->step.noise);
        if (auto found = tried(witness, when, history > 0)) return found;
      }
    }
    return std::nullopt;
  }

  /// By a late step most runs have converged. But the example's function flattens out to the curvature mu, so
  /// a run from far enough is still on its way, and bisection finds the start from which it arrives just
  /// then.
  std::optional<Refutation> from_afar(double when) const {
    constexpr double latest = 20'000;
    const std::optional<Failure> failure = failure_at(when, 0);
    if (!failure || method_->is_continuous() || when > latest || assertion_.noise(when) != NoiseUse::none)
      return std::nullopt;
    Witness witness = failure->coordinates(1e-4).witness(failure->step.point);
    const Vector way = witness.start - witness.optimum;
    const auto arrival = [&](double reach) {
      witness.start = witness.optimum + reach * way;
      Study study = witness_study(subject_.experiment, subject_.spec, witness, 0);
      study.run.steps = std::llround(when);
      return replay(study, "dot(x - optimum, x0 - optimum)").back() / (reach * way.squaredNorm());
    };
    for (const double target : {1.0, 0.5, 2.0}) {
      double low = 0;
      double high = 1;
      for (; high < 1e100 && arrival(high) < target; high *= 1e3) low = high;
      for (int round = 0; round < 64 && high < 1e100; ++round) {
        const double arrived = arrival(std::midpoint(low, high));
        if (!(std::abs(arrived - target) > 1e-6 * target)) break;
        (arrived < target ? low : high) = std::midpoint(low, high);
      }
      if (auto found = tried(witness, when, true)) return found;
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

}  // namespace

std::optional<Refutation> refute(const ProofSubject& subject, ProofSubject::Claim claim, double when) {
  if (!subject.can_be_replayed()) return std::nullopt;
  // The whole space is a convex set, and the 2-norm is a norm.
  for (const Constraint constraint : {Constraint::none, Constraint::convex_set}) {
    if (constraint > subject.experiment.functions.constraint) break;
    if (auto found = Refuter(subject, claim, constraint).run(when)) return found;
  }
  return std::nullopt;
}

}  // namespace mirrorflow

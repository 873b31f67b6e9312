#include <mirrorflow/discretize/prove/chain.hpp>
#include <mirrorflow/discretize/prove/linear_rate.hpp>
#include <mirrorflow/discretize/prove/worst_case.hpp>
#include <mirrorflow/discretize/study/prover.hpp>
#include <mirrorflow/discretize/study/refutation.hpp>
#include <mirrorflow/discretize/study/witness_study.hpp>
#include <mirrorflow/discretize/study/worst_run.hpp>
#include <mirrorflow/lib/formula/passes/printer.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

/// A longer chain would not fit into a formula.
constexpr Index most_chained_steps = 40;

class Prover {
 public:
  Prover(const Experiment& experiment, const MethodSpec& spec)
      : experiment_(experiment),
        subject_(experiment, spec),
        steps_(experiment.resolved.prove.steps.value_or(0)) {}

  Proof run() {
    try {
      method_ = subject_.dynamics(experiment_.functions.constraint);
    } catch (const proof::Unreadable& error) {
      return unread(error.what());
    }
    if (subject_.energy) decide("energy", {ProofSubject::Claim::decay, ProofSubject::Claim::lower_bound});
    if (subject_.claims_ledger)
      decide(subject_.written ? "allowance" : "ledger", {ProofSubject::Claim::ledger});
    search();
    if (method_->is_stationary() && std::isnan(proof_.rate) &&
        (experiment_.functions.convexity > 0 || experiment_.claims.exponent))
      seek_cycle();
    if (experiment_.claims.exponent) decide_exponent();
    return std::move(proof_);
  }

 private:
  Proof unread(const std::string& why) {
    if (subject_.energy) proof_.claims.push_back({.name = "energy", .detail = why});
    if (subject_.claims_ledger) proof_.claims.push_back({.name = "allowance", .detail = why});
    if (experiment_.claims.exponent) proof_.claims.push_back({.name = "exponent", .detail = why});
    if (proof_.claims.empty()) proof_.claims.push_back({.name = "rule", .detail = why});
    return std::move(proof_);
  }

  void keep(std::vector<proof::Checked> certificates, const std::string& whose = "") {
    for (proof::Checked& certificate : certificates) {
      certificate.subject += whose;
      proof_.certificates.push_back(std::move(certificate));
    }
  }

  /// Why a certificate would not settle the claim as it was typed; empty if it would.
  std::string reservation(ProofSubject::Claim part, const proof::Assertion& assertion) const {
    const auto is_pathwise = [&](double when) {
      return assertion.noise(when) == proof::NoiseUse::every_path;
    };
    // The allowance of a continuous flow is its Itô term, whatever that is.
    const bool needs_variance = part != ProofSubject::Claim::ledger ||
                                (subject_.written && !std::ranges::all_of(subject_.times, is_pathwise));
    if (subject_.noise.is_unbounded && needs_variance)
      return "it holds without noise, but this noise's variance depends on x; give a bound as prove.variance";
    if (assertion.is_for_any_state && subject_.written && iteration().has_scalar_states())
      return "it holds for the values that the scalar states take, but its domain claims others too";
    return "";
  }

  void decide(std::string name, std::initializer_list<ProofSubject::Claim> parts) {
    Proof::Claim& claim = proof_.claims.emplace_back(std::move(name));
    std::vector<proof::Checked> certificates;
    try {
      for (const ProofSubject::Claim part : parts) {
        const proof::Assertion assertion = subject_.assertion(part, *method_);
        proof::Finding finding = proof::decide(*method_, assertion, subject_.times);
        if (finding.certificates.empty()) return doubt(claim, part, finding);
        if (part != ProofSubject::Claim::lower_bound) {
          claim.covers = finding.covers;
          claim.detail = reservation(part, assertion);
          const bool is_pathwise = assertion.noise(subject_.times[0]) == proof::NoiseUse::every_path;
          if (claim.detail.empty() && is_pathwise) claim.covers += ", for any noise";
        }
        certificates.append_range(std::move(finding.certificates));
      }
    } catch (const proof::UnreadablePart& error) {
      claim.detail = fmt::format("the claim cannot be read for a class: {}", error.what());
    } catch (const proof::Unreadable& error) {
      claim.detail = error.what();
    }
    if (!claim.detail.empty()) return claim.covers.clear();
    claim.decision = Decision::certified;
    claim.slack = std::ranges::max(certificates, {}, &proof::Checked::slack).slack;
    keep(std::move(certificates));
  }

  void doubt(Proof::Claim& claim, ProofSubject::Claim part, const proof::Finding& finding) {
    claim.covers.clear();
    const bool is_of_bound = part == ProofSubject::Claim::lower_bound;
    if (const auto found = finding.was_seen_to_fail ? refute(subject_, part, finding.when) : std::nullopt)
      return take(claim, *found);
    claim.detail =
        is_of_bound ? "the energy decays, but as for its lower bound, " + finding.doubt : finding.doubt;
    if (!finding.was_seen_to_fail) return;
    claim.detail +=
        experiment_.functions.constraint == Constraint::any_norm
            ? ". In any norm those are not all that is true, and no counter-example was found in the 2-norm"
            : ". It fails at some state, but no run from an x0 was found that gets there. So it is false, or "
              "its proof needs an invariant or its domain";
  }

  void take(Proof::Claim& claim, const Refutation& found) {
    claim.decision = Decision::refuted;
    claim.detail = found.detail;
    proof_.files.emplace("counter_example", found.study);
  }

  void seek_cycle() {
    try {
      cycle_ = cycling_run(subject_);
    } catch (const proof::Unreadable& error) {
      proof_.notes.push_back(fmt::format("no cycle was sought, since {}", error.what()));
    }
    if (!cycle_) return;
    proof_.period = cycle_->period;
    proof_.files["cycle"] = cycle_->study;
  }

  void decide_exponent() {
    Proof::Claim& claim = proof_.claims.emplace_back("exponent");
    if (proof_.rate < 1 && !subject_.noise.is_present && !subject_.noise.is_unbounded &&
        experiment_.functions.constraint == Constraint::none) {
      claim = {claim.name, Decision::certified, "the rate is linear", "all", rate_slack_};
    } else if (const auto found =
                   method_->is_stationary() ? refute_exponent(subject_, cycle_) : std::nullopt) {
      take(claim, *found);
    } else {
      claim.detail =
          "a limit is certified only by a linear rate, and refuted only by a gap that stops falling; claim "
          "an energy that gives it";
    }
  }

  const proof::Iteration& iteration() const { return static_cast<const proof::Iteration&>(*method_); }

  /// The worst case beside the search for an energy, since each is one long solve.
  void search() {
    proof::Bound bound;
    WorstRun worst_run(subject_);
    std::optional<proof::LinearRate> rate;
    std::optional<proof::FoundEnergy> energy;
    std::string why_no_energy;
    parallel_for(2, [&](std::size_t job) {
      try {
        if (job == 0) {
          if (has_steps())
            bound = proof::worst_case(iteration(), subject_.measure, steps_, std::ref(worst_run));
        } else {
          const Oracles oracles(experiment_.problem);
          rate = proof::find_linear_rate(*method_, oracles);
          if (rate && !subject_.noise.is_unbounded) energy = rate->energy;
          if (needs_chain(rate.has_value()))
            chain_ = proof::find_chain(iteration(), oracles, subject_.measure, steps_);
        }
      } catch (const proof::Unreadable& error) {
        (job == 0 ? bound.why_none : why_no_energy) = error.what();
      }
    });
    take_worst_case(bound, worst_run);
    if (!why_no_energy.empty() && why_no_energy != bound.why_none)
      proof_.notes.push_back("no energy was sought, since " + why_no_energy);
    if (rate) {
      proof_.rate = rate->factor;
      rate_slack_ = std::ranges::max(rate->certificates, {}, &proof::Checked::slack).slack;
      keep(rate->certificates);
    }
    if (energy || chain_) take_energy(energy ? *energy : *chain_);
  }

  /// Whether a bound after some steps means anything.
  bool has_steps() const { return subject_.written && !subject_.noise.is_unbounded; }

  bool needs_chain(bool has_rate) const {
    if (!has_steps()) return false;
    if (subject_.noise.is_present && steps_ > proof::most_noisy_steps(experiment_.functions.constraint))
      return true;
    return !has_rate && steps_ <= most_chained_steps;
  }

  void take_worst_case(proof::Bound& bound, const WorstRun& run) {
    if (bound.proof && run.value - bound.value > 1e-6 * std::abs(bound.value))
      bound = {.why_none = "it is lost in rounding: a run exceeded the bound that was found"};
    if (bound.proof) {
      proof_.worst_case = bound.value;
      proof_.attained = run.value;
      if (run.study) proof_.files["worst_case"] = *run.study;
      if (bound.limits_norm)
        proof_.notes.push_back(
            fmt::format("its formulas single out the origin, so the worst case is for |x0| <= {:.6g}",
                        experiment_.functions.start_norm));
      if (bound.value - proof_.attained > 0.01 * std::abs(bound.value))
        proof_.notes.emplace_back(
            "rounding kept the worst function from reaching the bound; the true worst case lies between the "
            "two");
      bound.proof->subject = "the worst case";
      bound.proof->when = static_cast<double>(steps_);
      keep({std::move(*bound.proof)});
      proof_.worst_case_after = [method = method_, measure = subject_.measure](Index steps) {
        return proof::worst_case(static_cast<const proof::Iteration&>(*method), measure, steps).value;
      };
      return;
    }
    if (chain_) {
      proof_.worst_case = chain_->bound;
      proof_.notes.push_back(
          "the worst case is the bound of a chain of energies, and may not be tight; the exact one is "
          "missing, since " +
          bound.why_none);
    } else if (has_steps()) {
      proof_.notes.push_back("there is no worst case, since " + bound.why_none);
    }
  }

  void take_energy(const proof::FoundEnergy& found) {
    keep(found.certificates, ", for the energy that was found");
    const StateLayout names = subject_.names();
    const auto formula = printed(found.claim.energy, names);
    // The printed numbers are those of one step, whatever dt is.
    const auto per_step = [&](const Expression& amount) -> std::optional<std::string> {
      if (method_->is_continuous() || amount->op != Op::constant || amount.is(0))
        return printed(amount, names);
      return fmt::format("{:.12g}/dt", amount->value * method_->grid.step_size);
    };
    const auto offset = per_step(found.claim.offset);
    if (!formula || !offset) return;
    const Proof::Energy& energy =
        proof_.energy.emplace(*formula, per_step(found.claim.rate).value_or("0"), *offset,
                              found.steps > 0 ? fmt::format("k < {}", found.steps) : "", found.bound);
    Study& study = proof_.files["energy"] = study_of_method(experiment_, subject_.spec);
    study.claim = {.energy = energy.formula, .rate = energy.rate, .offset = energy.offset};
    if (subject_.noise.changes) study.prove.variance = experiment_.given.prove.variance;
    if (found.steps == 0) return;
    study.claim.domain = energy.domain;
    study.run.steps = found.steps;
  }

  const Experiment& experiment_;
  ProofSubject subject_;
  Index steps_;
  std::shared_ptr<const proof::Dynamics> method_;
  std::optional<Refutation> cycle_;
  std::optional<proof::FoundEnergy> chain_;
  double rate_slack_ = not_a_number;
  Proof proof_;
};

}  // namespace

const char* to_string(Decision decision) {
  constexpr std::array names{"no claim", "certified", "undecided", "refuted"};
  return names[static_cast<std::size_t>(decision)];
}

Decision Proof::decision() const {
  return claims.empty() ? Decision::no_claim : std::ranges::max(claims, {}, &Claim::decision).decision;
}

Proof prove(const Experiment& experiment, const MethodSpec& spec) { return Prover(experiment, spec).run(); }

}  // namespace mirrorflow

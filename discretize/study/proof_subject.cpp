#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/prove/diffusion.hpp>
#include <mirrorflow/discretize/prove/examined_times.hpp>
#include <mirrorflow/discretize/study/claim_names.hpp>
#include <mirrorflow/discretize/study/proof_subject.hpp>
#include <mirrorflow/discretize/study/schema.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow {
namespace {

proof::NoiseClass noise_class(const Experiment& experiment) {
  const std::optional<double> given = experiment.given.prove.variance;
  const double variance = experiment.resolved.prove.variance.value_or(0);
  if (!experiment.model.flow)
    return {[=](double) { return variance; },
            variance > 0 && experiment.model.sde->noise().kind != NoiseKind::none};
  const auto flow = experiment.model.flow->flow;
  const GradientNoise& noise = flow->definition().noise;
  if (!experiment.resolved.prove.variance) return {.depends_on_point = true, .is_unbounded = true};
  const bool follows_sigma = !given && noise.sigma && noise.sigma->depends_on_time();
  const auto at = [=, scale = flow->definition().delta / experiment.model.grid.step_size](double t) {
    const GradientNoise& own = flow->definition().noise;
    return std::pow(own.growth(t), 2) *
           (follows_sigma ? scale * own.sigma->variances(t, flow->problem().start()).sum() : variance);
  };
  return {at, variance > 0 || follows_sigma, follows_sigma || noise.q != 0, noise.depends_on_point()};
}

}  // namespace

ProofSubject::ProofSubject(const Experiment& experiment, const MethodSpec& spec)
    : experiment(experiment),
      spec(spec),
      method(make_method(spec, experiment.model)),
      noise(noise_class(experiment)) {
  if (const Scheme* scheme = scheme_of(*method)) {
    written = scheme->written({method, method->sde().as_flow()});
  } else if (!method->is_continuous() && method->rule() != nullptr) {
    written = WrittenScheme{*method->rule()};
  }
  std::vector<Expression> formulas = written ? written->rule.nexts() : method->sde().drift_formulas();
  if (const auto own = experiment.claims.energies.find(spec.name); own != experiment.claims.energies.end()) {
    energy = {own->second.energy, own->second.rate, own->second.offset, own->second.domain};
    formulas.append_range(
        std::array{energy->energy, energy->rate, energy->offset, energy->domain.value_or(1)});
  }
  claims_ledger =
      (!energy || experiment.claims.keeps_ledger) && has_ledger(*method) && (!written || written->allowance);
  if (const MirrorFlow* flow = method->sde().as_flow()) {
    formulas.append_range(std::array{flow->definition().weight, flow->definition().shrinkage});
    if (written) formulas.push_back(written->allowance.value_or(0));
  }
  formulas.append_range(method->sde().noise_formulas());
  times = proof::examined_times(experiment.model.grid, method->is_continuous(), formulas);
  if (written)
    measure = Field(experiment.resolved.prove.measure, "prove.measure")
                  .scalar_formula(claim_scope(experiment, spec, *method));
}

std::shared_ptr<const proof::Dynamics> ProofSubject::dynamics(Constraint constraint) const {
  FunctionClass functions = experiment.functions;
  functions.constraint = constraint;
  const Sde& sde = method->sde();
  if (!experiment.problem)
    throw proof::Unreadable("an [sde] without gradients has no class of functions; `verify` tests its claim");
  if (method->is_continuous() && (sde.as_flow() != nullptr || sde.as_formulas() != nullptr))
    return proof::diffusion_of({method, &sde}, functions, noise, experiment.model.grid, times);
  if (!written)
    throw proof::Unreadable("its step is code, which can be run but not read; type it as formulas");
  std::vector<Expression> watched{measure};
  if (energy) watched.append_range(std::array{energy->energy, energy->rate, energy->offset});
  if (claims_ledger)
    watched.append_range(std::array{written->rule.states[1].variable, written->allowance.value_or(0)});
  // The worst case may go further than the run.
  std::vector<double> steps = times;
  for (Index k = 0; k <= experiment.resolved.prove.steps.value_or(0); ++k)
    steps.push_back(static_cast<double>(k));
  std::ranges::sort(steps);
  return std::make_shared<proof::Iteration>(
      *written, std::shared_ptr<const MirrorFlow>(method, sde.as_flow()), functions, noise,
      experiment.model.grid, std::move(watched), steps);
}

proof::Assertion ProofSubject::assertion(Claim claim, const proof::Dynamics& dynamics) const {
  using proof::NoiseUse;
  if (claim != Claim::ledger)
    return claim == Claim::decay ? energy.value().decay(dynamics) : energy.value().lower_bound(dynamics);
  const auto excess = [](const proof::Transition& step) { return std::optional(step.ledger_excess()); };
  if (!written) return {"the ledger's decay", excess, [](double) { return NoiseUse::none; }};
  // An allowance that names the noise is meant for any, unless the class is said to have none.
  const bool names_noise =
      reads(written->allowance.value_or(0), [](Variable v) { return v.tile == noise_input; });
  const bool has_noise =
      noise.is_present || noise.is_unbounded || (names_noise && !experiment.given.prove.variance);
  return {"the allowance", excess,
          [has_noise, &steps = static_cast<const proof::Iteration&>(dynamics)](double when) {
            if (steps.is_pathwise(std::llround(when)))
              return has_noise ? NoiseUse::every_path : NoiseUse::none;
            return steps.noise.is_present ? NoiseUse::in_mean : NoiseUse::none;
          }};
}

bool ProofSubject::can_be_replayed() const {
  if (experiment.problem->convexity() == experiment.functions.convexity) return true;
  const KeyValue tables = encode(experiment.resolved);
  const std::set<std::string> read = Field(tables, {}).names();
  return !read.contains("mu") && !read.contains("mu_problem") && spec.flow.empty();
}

StateLayout ProofSubject::names() const {
  StateLayout names = method->layout();
  names.append_range(std::array{Block{"t", time_input()}, Block{"k", step_input()}});
  return names;
}

}  // namespace mirrorflow

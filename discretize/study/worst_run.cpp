#include <mirrorflow/discretize/study/field.hpp>
#include <mirrorflow/discretize/study/witness_study.hpp>
#include <mirrorflow/discretize/study/worst_run.hpp>

namespace mirrorflow {

bool WorstRun::operator()(const proof::UnknownProblem& problem, const gram::GramMatrix& example, double bound,
                          bool is_final) {
  if (subject_.noise.is_present || !problem.is_euclidean()) return false;
  const auto is_within = [&](double share) { return bound - value <= share * std::abs(bound); };
  for (const double negligible : {1e-3, 1e-6, 1e-9, 1e-13}) {
    if (is_final ? is_within(1e-4) : negligible < 1e-3) break;
    run_on(proof::Coordinates(problem, example, negligible).witness({}));
  }
  // Where the run converges fast the solver's error is magnified, and the worst function is often a
  // quadratic.
  const bool tries_quadratics = !is_final && !problem.reads_origin() && !problem.starts_at_origin;
  for (proof::Witness witness : proof::quadratic_witnesses(problem.functions())) {
    if (!tries_quadratics || is_within(1e-4) || witness.dimension() > 1) continue;
    witness.start *= problem.functions().distance;
    run_on(std::move(witness));
  }
  return is_within(3e-7);
}

void WorstRun::run_on(proof::Witness witness) {
  const Experiment& experiment = subject_.experiment;
  // The solver may be off by its tolerance, and the start must be in the class.
  const Vector way = witness.start - witness.optimum;
  if (way.norm() > experiment.functions.distance)
    witness.start = witness.optimum + experiment.functions.distance * way.normalized();
  Study tried = witness_study(experiment, subject_.spec, witness, 0);
  tried.run.steps = experiment.resolved.prove.steps;
  const double own = replay(tried, Field(experiment.resolved.prove.measure, {}).formula_text()).back();
  if (!std::isfinite(own) || own <= value) return;
  value = own;
  study = std::move(tried);
}

}  // namespace mirrorflow

// The class of problems that `prove` speaks of.

#include <mirrorflow/discretize/prove/worst_case.hpp>
#include <mirrorflow/discretize/study/claim_names.hpp>
#include <mirrorflow/discretize/study/resolving.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

/// A geometry that does not tell that it is simple, so that formulas keep their calls of mirror and dual.
class Reticent final : public Geometry {
 public:
  Reticent(std::shared_ptr<const Geometry> inner, bool is_projection)
      : inner_(std::move(inner)), is_projection_(is_projection) {}

  std::string name() const override { return inner_->name(); }
  Lanes potential(TileIn x) const override { return inner_->potential(x); }
  void to_dual(TileIn x, TileOut y) const override { inner_->to_dual(x, y); }
  void to_primal(TileIn y, TileOut w) const override { inner_->to_primal(y, w); }
  bool is_projection() const override { return is_projection_; }

 private:
  std::shared_ptr<const Geometry> inner_;
  bool is_projection_;
};

Constraint constraint_of(const Geometry& geometry) {
  if (geometry.is_whole_space()) return Constraint::none;
  return geometry.is_projection() ? Constraint::convex_set : Constraint::any_norm;
}

/// It stays empty for noise that depends on x, whose variance at a few points bounds nothing.
void resolve_variance(Resolving& work) {
  Experiment& experiment = work.experiment;
  std::optional<double>& variance = work.study.prove.variance;
  const auto& flow = experiment.model.flow;
  const GradientNoise noise = flow ? flow->flow->definition().noise : GradientNoise{};
  const auto dimension = static_cast<double>(experiment.has_stand_in ? 1 : experiment.problem->dimension());
  const double own =
      flow ? flow->scales.total_variance * flow->flow->definition().delta / experiment.model.grid.step_size
           : dimension;
  if (!variance && noise.depends_on_point()) {
    experiment.notes.push_back(
        fmt::format("the noise's variance depends on x, and is up to {:.6g} at x0 and x*. A claim in the "
                    "mean, a worst case and an energy need a bound "
                    "on it; give one as prove.variance",
                    own));
    return;
  }
  const bool has_own_noise =
      flow ? static_cast<bool>(work.given("noise")) : experiment.model.sde->noise().kind != NoiseKind::none;
  if (variance && has_own_noise &&
      (*variance < 0.995 * own || noise.depends_on_point() ||
       (noise.sigma && noise.sigma->depends_on_time())))
    experiment.notes.emplace_back(
        "the verdicts are for noise within prove.variance, which this file's own noise may exceed");
  or_default(variance, own);
}

}  // namespace

bool supply_problem(Resolving& work) {
  const std::set<std::string> names = work.given("sde").names();
  const bool asks = std::ranges::any_of(std::array{"grad", "gap", "objective", "hess"},
                                        [&](const char* name) { return names.contains(name); });
  if (work.study.sde.own_sde || (work.given("sde") && !asks)) return false;
  const ProveTable& table = work.study.prove;
  const double smoothness = table.L.value_or(1);
  const double mu = std::min(table.mu.value_or(0), smoothness);
  const double distance = table.distance.value_or(1);
  const Vector optimum =
      mu > 0 ? Vector::Constant(2, distance / std::sqrt(2.0)).eval() : Vector{{distance, 0.0}};
  work.study.problem.Q = Matrix{{smoothness, 0.0}, {0.0, mu}};
  work.study.problem.b = {smoothness * optimum[0], mu * optimum[1]};
  work.experiment.has_stand_in = true;
  return true;
}

Problem assume_class(Resolving& work, const Problem& problem) {
  ProveTable& table = work.study.prove;
  FunctionClass& functions = work.experiment.functions;
  KeyPath("problem").blame([&] { problem.need_optimum("prove, unless you leave [problem] out,"); });
  for (const auto& [name, value] :
       {std::pair("L", table.L), {"distance", table.distance}, {"variance", table.variance}}) {
    if (value > 1e50 || (value > 0 && value < 1e-50))
      (KeyPath("prove") / name).fail("it must be between 1e-50 and 1e50; choose other units");
  }
  const Constraint own = constraint_of(problem.geometry());
  functions.constraint = static_cast<Constraint>(
      std::ranges::find(constraint_names,
                        or_default(table.constraint, constraint_names[static_cast<std::size_t>(own)])) -
      constraint_names.begin());
  functions.smoothness = table.L ? *table.L : KeyPath("prove.L").blame([&] { return problem.smoothness(); });
  // The Hessian's eigenvalues say nothing of convexity relative to another h, so there the class assumes what
  // the flow does.
  const FlowTable& flow = work.study.flow;
  const double least = std::max(problem.convexity(), 0.0);
  const double usual_mu =
      own != Constraint::any_norm ? least : flow.mu.value_or(flow.name == "accelerated-strong" ? least : 0);
  const std::optional<double> given_mu = table.mu;
  functions.convexity = or_default(table.mu, usual_mu > functions.smoothness * (1 + 1e-12)
                                                 ? usual_mu
                                                 : std::min(usual_mu, functions.smoothness));
  if (functions.convexity > functions.smoothness)
    KeyPath(given_mu ? "prove.mu" : "prove.L")
        .fail(fmt::format("mu = {:.6g} is above L = {:.6g}, so the class is empty", functions.convexity,
                          functions.smoothness));
  const Vector dual = problem.geometry().dual_of(problem.start());
  functions.distance = or_default(
      table.distance,
      std::sqrt(2 * std::max(0.0, problem.coupling({as_tile(problem.start()), as_tile(dual)})[0])));
  functions.start_norm = problem.start().norm();
  table.L = functions.smoothness;

  if (!work.experiment.has_stand_in) {
    std::vector<std::string>& notes = work.experiment.notes;
    if (own == Constraint::any_norm && functions.convexity > 0)
      notes.emplace_back(
          "the verdicts are about the class, whose mu is relative to h; a ridge does not put this problem in "
          "it");
    if (!problem.is_certified())
      notes.emplace_back(
          "the verdicts are about the class; this problem's own f is not known to be convex with that L "
          "everywhere");
    if (problem.is_certified() &&
        (functions.smoothness < 0.995 * problem.computed_smoothness() ||
         (given_mu && functions.convexity > 1.005 * problem.convexity()) || functions.constraint < own))
      notes.emplace_back("the verdicts are about the class, which this file's own problem is not in");
  }
  if (table.variance > 0 && !work.given("sde") && !work.given("noise"))
    work.study.noise.sigma = std::sqrt(*table.variance / static_cast<double>(problem.dimension()));
  const bool hides = functions.constraint > own;
  return problem.assuming(functions.smoothness, own == Constraint::any_norm ? given_mu : functions.convexity,
                          hides ? std::make_shared<Reticent>(problem.shared_geometry(),
                                                             functions.constraint == Constraint::convex_set)
                                : nullptr);
}

void resolve_proof(Resolving& work) {
  const Experiment& experiment = work.experiment;
  ProveTable& table = work.study.prove;
  if (or_default(table.steps, 10) > proof::most_steps)
    KeyPath("prove.steps")
        .fail(fmt::format("a worst case is worked out for {} steps at most", proof::most_steps));
  if (!table.measure) table.measure = "gap(x)";
  if (experiment.problem) resolve_variance(work);
  const TimeGrid& grid = experiment.model.grid;
  if (experiment.model.flow && std::abs(grid.length(grid.steps - 1) - grid.step_size) > 1e-6 * grid.step_size)
    work.experiment.notes.emplace_back(
        "run.t1 shortens the run's last step, and the verdicts are for steps of the full length dt");
  for (const MethodChoice& choice : experiment.methods) {
    const auto method = make_method(choice.spec, experiment.model);
    if (!method->is_continuous())
      Field(table.measure, "prove.measure").scalar_formula(claim_scope(experiment, choice.spec, *method));
  }
}

}  // namespace mirrorflow

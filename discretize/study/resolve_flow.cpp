#include <mirrorflow/discretize/study/resolving.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

/// The parameters of the [problem] rank with the flow's here, and the user's variables above x1..xd.
Scope sigma_scope(Scope scope, const std::vector<std::string>& variables, const Problem& problem) {
  scope.values.merge(scope.fallbacks);
  scope.values.emplace("t", time_input());
  if (problem.has_smoothness())
    scope.fallbacks.emplace("L", Expression::parameter("L", problem.smoothness()));
  const std::vector<Expression> point = column_inputs(0, problem.dimension());
  std::map<std::string, Expression> coordinates;
  for (const std::string& name : variables) coordinates.emplace(name, point[coordinates.size()]);
  for (std::size_t j = 0; j < point.size(); ++j) coordinates.emplace(fmt::format("x{}", j + 1), point[j]);
  for (const auto& [name, coordinate] : coordinates) scope.define_if_read(name, coordinate);
  return scope;
}

std::shared_ptr<const Sigma> sigma_of(const Resolving& work, const Problem& problem) {
  const Field sigma(work.study.noise.sigma, "noise.sigma");
  const Index size = problem.dimension();
  if (!sigma.is_list() && !sigma.is_text()) {
    if (sigma.number() < 0) sigma.fail("it cannot be negative");
    return sigma.number() == 0 ? nullptr : diagonal_sigma(Vector::Constant(size, sigma.number()));
  }
  const Scope scope = sigma_scope(work.experiment.model.parameters, work.study.problem.variables, problem);
  if (sigma.is_text()) return formula_sigma({std::vector<Expression>(size, sigma.formula(scope))}, true);
  const std::vector<Field> entries = sigma.list(size, "variable");
  if (entries[0].is_list()) return formula_sigma(sigma.formula_rows(size, "variable", scope), false);
  std::vector<Expression> diagonal;
  diagonal.reserve(entries.size());
  for (const Field& entry : entries) diagonal.push_back(entry.formula(scope));
  return formula_sigma({diagonal}, true);
}

GradientNoise noise_of(Resolving& work, const Problem& problem) {
  NoiseTable& table = work.study.noise;
  work.allow_one_of("noise", {"sigma", "batch"});
  GradientNoise noise{.batch = table.batch.value_or(0)};
  if (table.sigma) {
    noise.sigma = sigma_of(work, problem);
    noise.q = or_default(table.q, 0);
  } else if (table.q.value_or(0) != 0) {
    KeyPath("noise.q").fail("it is the exponent in sigma t^q, so it needs noise.sigma");
  }
  if (table.batch && problem.objective().finite_sum() == nullptr)
    KeyPath("noise.batch").fail("mini-batches need rows of data: the objective least-squares or logistic");
  return noise;
}

FlowOptions flow_options(Resolving& work, const Problem& problem) {
  FlowTable& flow = work.study.flow;
  const RunTable& run = work.study.run;
  work.allow_one_of("flow", {"A", "beta"});
  Scope scope = work.experiment.model.parameters;
  scope.define("t", time_input());
  add_smoothness(scope, problem);
  FlowOptions options{.name = or_default(flow.name, "accelerated"),
                      .noise = noise_of(work, problem),
                      .mu = flow.mu,
                      .delta = flow.delta,
                      .t0 = run.t0,
                      .dt = run.dt,
                      .t1 = run.t1,
                      .steps = run.steps};
  if (flow.A) options.weight = Field(flow.A, "flow.A").formula(scope);
  if (flow.beta) options.weight = Expression::apply(Op::exp, Field(flow.beta, "flow.beta").formula(scope));
  if (flow.s) options.shrinkage = Field(flow.s, "flow.s").formula(scope);
  return options;
}

void fill_flow_defaults(const ResolvedFlow& resolved, FlowTable& flow, RunTable& run) {
  if (!flow.A && !flow.beta) flow.A = resolved.default_weight;
  if (!flow.s) flow.s = resolved.default_shrinkage.text();
  flow.mu = resolved.flow->definition().mu;
  flow.delta = resolved.flow->definition().delta;
  run.t0 = resolved.grid.start;
  run.dt = resolved.grid.step_size;
  run.steps = run.t1 ? std::nullopt : std::optional(resolved.grid.steps);
}

}  // namespace

void resolve_flow_model(Resolving& work, const Problem& problem) {
  Experiment& experiment = work.experiment;
  Model& model = experiment.model;
  model.parameters = work.parameters(work.study.flow.parameters, "flow.parameters");
  const FlowOptions options = flow_options(work, problem);
  experiment.claims.mu_is_default = !options.mu;
  model.flow =
      within(experiment.name() + ": [flow] and [run]", [&] { return resolve_flow(problem, options); });
  model.grid = model.flow->grid;
  fill_flow_defaults(*model.flow, work.study.flow, work.study.run);
  model.sde = model.flow->flow;
  experiment.problem = model.flow->flow->shared_problem();
  experiment.order.weak_quantity = name_of(problem.is_solved() ? Role::gap : Role::objective);
}

}  // namespace mirrorflow

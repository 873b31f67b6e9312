#include <mirrorflow/apps/experiment/readers.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

/// The parameters of the [problem] rank with the flow's here, and the user's variables above x1..xd.
Scope sigma_scope(Scope scope, const Field& variables, const Problem& problem) {
  scope.values.merge(scope.fallbacks);
  scope.values.emplace("t", time_input());
  scope.fallbacks.emplace("L", problem.smoothness());
  const std::vector<Expression> point = column_inputs(0, problem.dimension());
  std::map<std::string, Expression> coordinates;
  for (const Field& name : variables ? variables.list() : std::vector<Field>{})
    coordinates.emplace(name.text(), point[coordinates.size()]);
  for (std::size_t j = 0; j < point.size(); ++j) coordinates.emplace(fmt::format("x{}", j + 1), point[j]);
  for (const auto& [name, coordinate] : coordinates) scope.define_if_read(name, coordinate);
  return scope;
}

std::shared_ptr<const Sigma> read_sigma(const Reading& reading, const Field& sigma, const Problem& problem) {
  const Index size = problem.dimension();
  if (!sigma.is_list() && !sigma.is_text())
    return sigma.not_negative() == 0 ? nullptr : diagonal_sigma(Vector::Constant(size, sigma.number()));
  const Scope scope = sigma_scope(reading.experiment.model.parameters,
                                  Section(reading.root["problem"])["variables"], problem);
  if (sigma.is_text()) return formula_sigma({std::vector<Expression>(size, sigma.formula(scope))}, true);
  const std::vector<Field> entries = sigma.list(size, "variable");
  if (entries[0].is_list()) return formula_sigma(sigma.formula_rows(size, "variable", scope), false);
  std::vector<Expression> diagonal;
  diagonal.reserve(entries.size());
  for (const Field& entry : entries) diagonal.push_back(entry.formula(scope));
  return formula_sigma({diagonal}, true);
}

GradientNoise read_noise(const Reading& reading, const Problem& problem) {
  const Section section = reading.root["noise"];
  section.allow_one_of({"sigma", "batch"});
  GradientNoise noise;
  if (section["sigma"]) {
    noise.sigma = read_sigma(reading, section["sigma"], problem);
    noise.q = section.with_default("q", 0.0).number();
  } else if (section["q"] && section["q"].number() != 0) {
    section["q"].fail("it is the exponent in sigma t^q, so it needs noise.sigma");
  }
  if (section["batch"]) {
    noise.batch = section["batch"].integer(1, 1'000'000);
    if (problem.objective().finite_sum() == nullptr)
      section["batch"].fail("mini-batches need rows of data: the objective least-squares or logistic");
  }
  return noise;
}

FlowOptions read_options(const Reading& reading, const Problem& problem, const Scope& scope) {
  const Section flow = reading.root["flow"];
  const Section run = reading.root["run"];
  flow.allow_one_of({"A", "beta"});
  FlowOptions options{.name = flow.with_default("name", "accelerated").choice(flow_names()),
                      .noise = read_noise(reading, problem)};
  if (flow["A"]) options.weight = flow["A"].formula(scope);
  if (flow["beta"]) options.weight = Expression::apply(Op::exp, flow["beta"].formula(scope));
  if (flow["s"]) options.shrinkage = flow["s"].formula(scope);
  if (flow["mu"]) options.mu = flow["mu"].not_negative();
  if (flow["delta"]) options.delta = flow["delta"].positive();
  if (run["t0"]) options.t0 = run["t0"].number();
  if (run["dt"]) options.dt = run["dt"].positive();
  if (run["t1"]) options.t1 = run["t1"].number();
  if (run["steps"]) options.steps = run["steps"].integer(1, max_steps);
  return options;
}

void write_back(const Reading& reading, const ResolvedFlow& resolved) {
  const Section flow = reading.root["flow"];
  const Section run = reading.root["run"];
  if (!flow["beta"]) flow.with_default("A", resolved.default_weight);
  flow.with_default("s", resolved.default_shrinkage.text());
  flow.set("mu", resolved.flow->definition().mu);
  flow.set("delta", resolved.flow->definition().delta);
  run.set("t0", resolved.grid.start);
  run.set("dt", resolved.grid.step_size);
  run["t1"] ? run.erase("steps") : run.set("steps", resolved.grid.steps);
}

}  // namespace

void read_flow(const Reading& reading, const Problem& problem) {
  Experiment& experiment = reading.experiment;
  Model& model = experiment.model;

  const Section flow = reading.root.ensure("flow");
  model.parameters = reading.parameters(flow);
  Scope scope = model.parameters;
  scope.define("t", time_input());
  scope.define_if_read("L", problem.smoothness());
  const FlowOptions options = read_options(reading, problem, scope);
  experiment.claims.mu_is_default = !options.mu;
  if (flow["s"]) experiment.own_shrinkage = flow["s"].formula_text();
  model.flow = within(experiment.name + ": [flow] and [run]", [&] { return resolve_flow(problem, options); });
  model.grid = model.flow->grid;
  write_back(reading, *model.flow);
  model.sde = model.flow->flow;
  experiment.problem = model.flow->flow->shared_problem();
  experiment.order.weak_quantity = "gap";
}

}  // namespace mirrorflow

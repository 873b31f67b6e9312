#include <mirrorflow/discretize/study/claim_names.hpp>
#include <mirrorflow/discretize/study/schema.hpp>
#include <mirrorflow/discretize/study/witness_study.hpp>
#include <mirrorflow/lib/error.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

KeyValue rows_of(const Matrix& matrix) {
  KeyValue::List rows;
  for (const auto& row : matrix.rowwise())
    rows.push_back(KeyValue::of(KeyValue::List(row.begin(), row.end())));
  return KeyValue::of(std::move(rows));
}

ProblemTable problem_of(const proof::Witness& witness) {
  const Envelope& function = witness.function;
  ProblemTable problem;
  if (function.convexity < function.smoothness) {
    problem.envelope = {rows_of(function.slopes),
                        {function.offsets.begin(), function.offsets.end()},
                        function.smoothness,
                        function.convexity};
  } else {
    problem.Q = Matrix(function.smoothness * Matrix::Identity(witness.dimension(), witness.dimension()));
    problem.b.assign_range(Vector(-function.slopes.row(0).transpose()));
  }
  if (witness.vertices.size() > 0) {
    problem.geometry = "hull";
    problem.vertices = rows_of(witness.vertices);
  }
  problem.x0.assign_range(witness.start);
  problem.optimum.assign_range(witness.optimum);
  return problem;
}

KeyValue scaled_formulas(const KeyValue& formulas, double factor) {
  if (formulas.is_number()) return factor * formulas.number();
  if (const auto* text = formulas.as<std::string>()) return fmt::format("{}*({})", factor, *text);
  KeyValue::List entries;
  for (const KeyValue& entry : formulas.list()) entries.push_back(scaled_formulas(entry, factor));
  return KeyValue::of(std::move(entries));
}

std::string sum_of_squares(const KeyValue& formulas) {
  if (formulas.list().empty()) return fmt::format("({})^2", Field(formulas, {}).formula_text());
  std::vector<std::string> terms;
  std::ranges::transform(formulas.list(), std::back_inserter(terms), sum_of_squares);
  return fmt::format("{}", fmt::join(terms, " + "));
}

std::vector<double> values_along(const Experiment& experiment, const std::string& formula) {
  const MethodSpec& spec = experiment.methods[0].spec;
  const auto method = make_method(spec, experiment.model);
  const Program measure({parse_formula(formula, claim_scope(experiment, spec, *method))});
  const TimeGrid& grid = experiment.model.grid;
  MethodState state;
  state.live = 1;
  method->start(grid.start, 1, state);
  std::vector<double> values{evaluated(measure, grid.start, 0, state)(0, 0)};
  for (Index k = 0; k < grid.steps; ++k) {
    method->advance({grid.time(k), grid.time(k + 1), k + 1, {grid.length(k), {nullptr, 1, 0}}}, state);
    values.push_back(evaluated(measure, grid.time(k + 1), k + 1, state)(0, 0));
  }
  return values;
}

}  // namespace

Study study_of_method(const Experiment& experiment, const MethodSpec& spec) {
  const TimeGrid& grid = experiment.model.grid;
  Study study = experiment.resolved;
  study.origin = {.name = experiment.name()};
  study.claim = {};
  study.sde.lyapunov = {};
  study.report = {};
  study.run = {.methods = {spec.name},
               .t0 = grid.start,
               .dt = grid.step_size,
               .steps = grid.steps,
               .seed = study.run.seed};
  MethodTable own = study.method_table(spec.name);
  own.energy = own.rate = own.offset = {};
  own.domain.reset();
  own.substeps = {};
  if (!spec.flow.empty()) {
    own.flow = spec.flow;
    const PowerLaw shrinkage = model_for(spec, experiment.model).flow->default_shrinkage;
    if (!spec.settings.contains("s") && std::ranges::contains(setting_names(spec.kind), "s"))
      own.settings.emplace_back("s", shrinkage.text());
  }
  study.method = {own};
  return study;
}

Study witness_study(const Experiment& experiment, const MethodSpec& spec, const proof::Witness& witness,
                    double variance) {
  Study study = study_of_method(experiment, spec);
  NamedFormulas& parameters = experiment.model.flow ? study.flow.parameters : study.sde.parameters;
  // Only a typed objective has parameters, so those that other tables read move there.
  const Scope& known = experiment.model.parameters;
  const std::set<std::string> read = [&] {
    Study rest = study;
    rest.problem = {};
    const KeyValue tables = encode(rest);
    return Field(tables, {}).names();
  }();
  for (const auto& parameter : study.problem.parameters) {
    const std::string& name = parameter.first;
    const bool is_hidden = known.values.contains(name) || name == "L" || name == "mu" ||
                           std::ranges::contains(step_number_names, name);
    if (read.contains(name) && !is_hidden)
      parameters.emplace(parameters.begin(), name, known.fallbacks.at(name)->value);
  }
  study.problem = problem_of(witness);
  study.problem.L = experiment.functions.smoothness;
  study.prove = {.steps = study.prove.steps, .measure = study.prove.measure};
  const double each = variance / static_cast<double>(witness.dimension());
  if (experiment.model.flow) {
    const double sigma = std::sqrt(each * experiment.model.grid.step_size / study.flow.delta.value_or(1));
    const GradientNoise& own = experiment.model.flow->flow->definition().noise;
    const bool follows_sigma = !experiment.given.prove.variance && !own.depends_on_point() && own.sigma &&
                               own.sigma->depends_on_time();
    const KeyValue& typed = study.noise.sigma;
    const KeyValue even =
        follows_sigma ? KeyValue(fmt::format("sqrt(({})*{}/{})", sum_of_squares(typed),
                                             typed.list().empty() ? experiment.problem->dimension() : 1,
                                             witness.dimension()))
                      : KeyValue(sigma);
    study.noise = variance > 0 ? NoiseTable{even, study.noise.q} : NoiseTable{};
  } else {
    study.sde.observe = {};
    study.sde.diffusion = variance > 0 ? scaled_formulas(study.sde.diffusion, std::sqrt(each)) : KeyValue();
  }
  return study;
}

void copy_energy(const Experiment& experiment, const MethodSpec& spec, Study& study) {
  const LyapunovTable& typed = experiment.typed_energies.at(spec.name);
  study.claim = {.energy = typed.V, .rate = typed.rate, .offset = typed.offset, .domain = typed.domain};
}

std::optional<Outcome> verified_witness(const Study& study) {
  try {
    return run(resolve(study, Command::verify));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::vector<double> replay(const Study& study, const std::string& formula) {
  try {
    return values_along(resolve(study, Command::simulate), formula);
  } catch (const InputError&) {
    return std::vector(study.run.steps.value_or(0) + 1, not_a_number);
  }
}

}  // namespace mirrorflow

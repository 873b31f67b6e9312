#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/lib/objectives/formula_objective.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/system/memory.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {

namespace {

constexpr Index max_formula_variables = 1000;

Matrix read_square(const Field& field) {
  const std::vector<Field> rows = field.list();
  const Index size = std::ssize(rows);
  rows.back().numbers(size, "row of Q");  // before a long list of short rows is taken at its word
  Matrix q(size, size);
  for (Index i = 0; i < size; ++i) q.row(i) = rows[i].numbers(size, "row of Q");
  return q;
}

std::shared_ptr<const Objective> read_quadratic(const Section& problem, std::shared_ptr<const Matrix> q) {
  if (!q) q = std::make_shared<const Matrix>(read_square(problem["Q"]));
  const Vector b =
      problem.with_default("b", to_array(std::vector<double>(q->rows()))).numbers(q->rows(), "row of Q");
  return problem["Q"].blame([&] { return quadratic(*q, b); });
}

std::shared_ptr<const Objective> read_formula(const Section& problem) {
  Scope scope;
  read_parameters(problem["parameters"], scope);
  const std::vector<Field> variables = problem["variables"].list();
  if (std::ssize(variables) > max_formula_variables)
    problem["variables"].fail(fmt::format("a formula may have {} variables at most", max_formula_variables));
  const std::vector<Expression> point = column_inputs(0, std::ssize(variables));
  for (std::size_t j = 0; j < variables.size(); ++j) {
    const std::string name = variables[j].text();
    variables[j].blame([&] { scope.define(name, point[j]); });
  }
  const Expression formula = problem["f"].formula(scope);
  return problem["f"].blame([&] { return formula_objective(formula, std::ssize(variables)); });
}

std::shared_ptr<const Objective> read_objective(const Reading& reading, const Section& problem,
                                                std::optional<double>& default_radius) {
  if (const auto& supplied = reading.experiment.supplied.objective) {
    problem.set("objective", "a function of the calling program");
    return supplied;
  }
  const char* usual = problem["Q"] ? "quadratic" : problem["f"] ? "formula" : "least-squares";
  const std::string kind =
      problem.with_default("objective", usual).choice({"least-squares", "logistic", "quadratic", "formula"});
  const auto forbid = [&](const std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      if (problem[key]) problem[key].fail(fmt::format("the objective \"{}\" does not take it", kind));
    }
  };
  if (kind != "quadratic") forbid({"Q", "b"});
  if (kind != "formula") forbid({"f", "variables", "parameters"});
  if (kind == "quadratic" || kind == "formula") {
    forbid(data_keys());
    forbid({"ridge"});
    return kind == "quadratic" ? read_quadratic(problem, reading.experiment.supplied.large_q)
                               : read_formula(problem);
  }
  const double ridge = problem.with_default("ridge", 0.0).not_negative();
  ProblemData data = read_data(reading, problem, kind == "logistic");
  default_radius = data.default_radius;
  const Index size = data.dataset.features->cols();
  problem.blame([&] {
    check_memory(static_cast<double>(size * (size <= max_dense_dimension ? 100 + 10 * size : 100)),
                 fmt::format("a problem in {} variables", size), "use fewer features");
  });
  return problem[problem["target"] ? "target" : "objective"].blame([&] {
    return kind == "logistic" ? logistic(std::move(data.dataset), ridge)
                              : least_squares(std::move(data.dataset), ridge);
  });
}

Vector read_bound(const Field& field, Index size) {
  if (!field.is_list()) return Vector::Constant(size, field.number(true));
  const std::vector<Field> entries = field.list(size, "variable");
  return Vector::NullaryExpr(size, [&](Index j) { return entries[j].number(true); });
}

std::shared_ptr<const Geometry> read_geometry(const Reading& reading, const Section& problem, Index size,
                                              std::optional<double> default_radius) {
  for (const char* key : {"radius", "lower", "upper"}) {
    if (problem[key] && !problem["geometry"])
      problem[key].fail("it has no effect without geometry = \"ball\" or \"box\"");
  }
  const std::string kind =
      problem.with_default("geometry", "euclidean").choice({"euclidean", "ball", "box", "simplex"});
  if (kind != "ball") reading.ignore(problem, {"radius"}, "on the geometry " + kind);
  if (kind != "box") reading.ignore(problem, {"lower", "upper"}, "on the geometry " + kind);
  if (kind == "euclidean") return euclidean();
  if (kind == "simplex") {
    if (size < 2)
      problem["geometry"].fail("the simplex in one variable is a single point; it needs two or more");
    return simplex();
  }
  if (kind == "ball") {
    const double radius =
        (default_radius ? problem.with_default("radius", *default_radius) : problem["radius"]).positive();
    return problem["radius"].blame([&] { return ball(radius); });
  }
  const Vector lower = read_bound(problem["lower"], size);
  const Vector upper = read_bound(problem["upper"], size);
  return problem["lower"].blame([&] { return box(lower, upper); });
}

void note_doubts(const Reading& reading, const Section& section, const Problem& problem,
                 const ProblemOptions& given) {
  std::vector<std::string>& notes = reading.experiment.notes;
  if (!problem.is_certified() && !given.smoothness) {
    notes.push_back(
        fmt::format("L = {:.6g} is an estimate, from the Hessian between the start and the optimum; set "
                    "problem.L if you know a bound",
                    problem.smoothness()));
  }
  // An L that was rounded to three digits is no cause for doubt.
  if (problem.smoothness() < 0.995 * problem.computed_smoothness()) {
    notes.push_back(
        fmt::format("problem.L = {:.6g} is below {:.6g}, the {}. Steps that follow it may diverge, and the "
                    "bounds need not "
                    "hold; leave problem.L out to use the larger one",
                    problem.smoothness(), problem.computed_smoothness(),
                    problem.is_certified() ? "L of this objective"
                                           : "curvature found between the start and the optimum"));
  }
  if (!problem.is_certified() && !given.optimum)
    notes.emplace_back(
        "the optimum is an estimate from a local search: it is the minimum if f is convex; set "
        "problem.optimum if you know it");
  const FiniteSum* rows = problem.objective().finite_sum();
  if (section["data"] && !section["standardize"].boolean() && problem.objective().is_quadratic() &&
      rows->rows() >= problem.dimension() && problem.condition_number() > 1e5) {
    notes.push_back(fmt::format(
        "progress will be slow, because the problem is badly conditioned: the Hessian's condition number is "
        "{}, and the step follows its largest eigenvalue. If the columns differ in scale or offset, set "
        "problem.standardize = true",
        std::isfinite(problem.condition_number()) ? fmt::format("{:.2g}", problem.condition_number())
                                                  : "above 1e13"));
  }
}

}  // namespace

std::vector<std::string> problem_keys() {
  std::vector<std::string> keys{"objective",  "Q",     "b",        "f",      "variables",
                                "parameters", "ridge", "geometry", "radius", "lower",
                                "upper",      "x0",    "L",        "optimum"};
  std::ranges::copy(data_keys(), std::back_inserter(keys));
  return keys;
}

Problem read_problem(const Reading& reading) {
  const Section section = reading.root["problem"];
  std::optional<double> default_radius;
  const auto objective = read_objective(reading, section, default_radius);
  const Index size = objective->dimension();
  const auto geometry = read_geometry(reading, section, size, default_radius);
  ProblemOptions options;
  if (const Field start = section["x0"]) {
    options.start = start.numbers(size, "variable");
    start.blame([&] { geometry->check_start(*options.start); });
  }
  if (section["L"]) options.smoothness = section["L"].positive();
  if (section["optimum"]) options.optimum = section["optimum"].numbers(size, "variable");
  Problem problem = section.blame([&] { return Problem(objective, geometry, options); });
  note_doubts(reading, section, problem, options);
  if (size <= max_dense_dimension) section.with_default("x0", to_array(problem.start()));
  section.with_default("L", problem.smoothness());
  return problem;
}

}  // namespace mirrorflow

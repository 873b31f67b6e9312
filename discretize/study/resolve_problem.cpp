#include <mirrorflow/discretize/study/resolving.hpp>
#include <mirrorflow/lib/objectives/envelope.hpp>
#include <mirrorflow/lib/objectives/formula_objective.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/system/memory.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {

namespace {

constexpr Index max_formula_variables = 1000;

Vector vector_of(const std::vector<double>& numbers, const KeyPath& key, Index size, std::string_view each) {
  key.need_entries(numbers.size(), size, each);
  return Vector::Map(numbers.data(), size);
}

std::shared_ptr<const Objective> quadratic_objective(ProblemTable& problem) {
  const KeyPath key = "problem.Q";
  if (!problem.Q) key.need_entries(0);
  if (problem.b.empty()) problem.b.resize(problem.Q->rows());
  const Vector b = vector_of(problem.b, "problem.b", problem.Q->rows(), "row of Q");
  return key.blame([&] { return quadratic(*problem.Q, b); });
}

std::shared_ptr<const Objective> typed_objective(const ProblemTable& problem) {
  Scope scope;
  define_parameters(problem.parameters, "problem.parameters", scope);
  const KeyPath variables = "problem.variables";
  const Index size = std::ssize(problem.variables);
  variables.need_entries(size);
  if (size > max_formula_variables)
    variables.fail(fmt::format("a formula may have {} variables at most", max_formula_variables));
  const std::vector<Expression> point = column_inputs(0, size);
  for (std::size_t j = 0; j < point.size(); ++j)
    (variables / j).blame([&] { scope.define(problem.variables[j], point[j]); });
  const Field f(problem.f, "problem.f");
  const Expression formula = f.formula(scope);
  return f.blame([&] { return formula_objective(formula, size); });
}

/// With `size` numbers in each, or as many as the first has.
Matrix matrix_of(const Field& field, std::optional<Index> size) {
  const std::vector<Field> rows = field.list();
  Matrix matrix(std::ssize(rows), size ? *size : std::ssize(rows.at(0).list()));
  for (Index row = 0; row < matrix.rows(); ++row)
    matrix.row(row) = rows[row].numbers(matrix.cols(), "variable");
  return matrix;
}

std::shared_ptr<const Objective> envelope_objective(EnvelopeTable& table) {
  const KeyPath key = "problem.envelope";
  const Matrix slopes = matrix_of({table.slopes, key / "slopes"}, std::nullopt);
  const Vector offsets = vector_of(table.offsets, key / "offsets", slopes.rows(), "row of slopes");
  return key.blame(
      [&] { return envelope({slopes, offsets, or_default(table.L, 1), or_default(table.mu, 0)}); });
}

std::shared_ptr<const Objective> objective_of(Resolving& work, std::optional<double>& default_radius) {
  ProblemTable& problem = work.study.problem;
  if (problem.own_objective) {
    for (const auto& keys :
         {data_keys(), problem_keys({KeyUse::quadratic, KeyUse::formula, KeyUse::envelope})})
      work.ignore("problem", keys, "on an objective that is a function");
    problem.objective.reset();
    return problem.own_objective;
  }
  const std::string kind = or_default(problem.objective, problem.Q                        ? "quadratic"
                                                         : problem.f                      ? "formula"
                                                         : work.given("problem.envelope") ? "envelope"
                                                                                          : "least-squares");
  const auto forbid = [&](const std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      if (const Field field = work.given("problem")[key])
        field.fail(fmt::format("the objective \"{}\" does not take it", kind));
    }
  };
  if (kind != "quadratic") forbid(problem_keys({KeyUse::quadratic}));
  if (kind != "envelope") forbid(problem_keys({KeyUse::envelope}));
  if (kind != "formula") {
    forbid(problem_keys({KeyUse::formula}));
    forbid({"parameters"});
  }
  if (kind == "quadratic" || kind == "formula" || kind == "envelope") {
    forbid(data_keys());
    if (problem.own_data) KeyPath("problem.objective").fail("it takes no data");
    if (kind == "envelope") return envelope_objective(problem.envelope);
    return kind == "quadratic" ? quadratic_objective(problem) : typed_objective(problem);
  }
  const double ridge = or_default(problem.ridge, 0);
  ProblemData data = resolve_data(work, kind == "logistic");
  default_radius = data.default_radius;
  const Index size = data.dataset.features->cols();
  KeyPath("problem").blame([&] {
    check_memory(static_cast<double>(size * (size <= max_dense_dimension ? 100 + 10 * size : 100)),
                 fmt::format("a problem in {} variables", size), "use fewer features");
  });
  return KeyPath(problem.target ? "problem.target" : "problem.objective").blame([&] {
    return kind == "logistic" ? logistic(std::move(data.dataset), ridge)
                              : least_squares(std::move(data.dataset), ridge);
  });
}

Vector bound_of(const Field& field, Index size) {
  if (field.is_list()) return field.numbers(size, "variable", true);
  return Vector::Constant(size, field.number(true));
}

std::shared_ptr<const Geometry> geometry_of(Resolving& work, Index size,
                                            std::optional<double> default_radius) {
  ProblemTable& problem = work.study.problem;
  if (problem.own_geometry) {
    work.ignore("problem", {"geometry", "radius", "lower", "upper", "vertices"}, "on a geometry of your own");
    return problem.own_geometry;
  }
  for (const char* key : {"problem.radius", "problem.lower", "problem.upper"}) {
    if (work.given(key) && !problem.geometry)
      KeyPath(key).fail("it has no effect without geometry = \"ball\" or \"box\"");
  }
  const std::string kind = or_default(problem.geometry, problem.vertices ? "hull" : "euclidean");
  if (kind == "hull") {
    work.ignore("problem", {"radius", "lower", "upper"}, "on the geometry hull");
    return hull(matrix_of({problem.vertices, "problem.vertices"}, size));
  }
  work.ignore("problem", {"vertices"}, "on the geometry " + kind);
  if (kind != "ball") work.ignore("problem", {"radius"}, "on the geometry " + kind);
  if (kind != "box") work.ignore("problem", {"lower", "upper"}, "on the geometry " + kind);
  if (kind == "euclidean") return euclidean();
  if (kind == "simplex") {
    if (size < 2)
      KeyPath("problem.geometry").fail("the simplex in one variable is a single point; it needs two or more");
    return simplex();
  }
  if (kind == "ball") {
    if (!problem.radius) problem.radius = default_radius;
    if (!problem.radius) KeyPath("problem.radius").fail("it must be a positive number");
    return KeyPath("problem.radius").blame([&] { return ball(*problem.radius); });
  }
  const Vector lower = bound_of({problem.lower, "problem.lower"}, size);
  const Vector upper = bound_of({problem.upper, "problem.upper"}, size);
  return KeyPath("problem.lower").blame([&] { return box(lower, upper); });
}

void note_doubts(const ProblemTable& given, const Problem& problem, std::vector<std::string>& notes) {
  if (!problem.is_solved()) notes.push_back("there is no gap, only the objective: " + problem.why_unsolved());
  if (!problem.has_smoothness()) return;
  const bool has_end = problem.is_solved() || problem.about_local_minimum();
  if (!problem.is_certified() && !given.L && problem.convexity() >= 0) {
    notes.push_back(
        fmt::format("L = {:.6g} is an estimate, from the Hessian {}; set problem.L if you know a bound",
                    problem.smoothness(),
                    problem.is_solved() ? "between the start and the optimum"
                    : has_end           ? "between the start and a local minimum"
                                        : "at the start"));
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
  if (!problem.is_certified() && problem.is_solved() && given.optimum.empty())
    notes.emplace_back(
        "the optimum is an estimate from a local search: it is the minimum if f is convex; set "
        "problem.optimum if you know it");
  const FiniteSum* rows = problem.objective().finite_sum();
  if ((given.data || given.own_data) && given.standardize == false && problem.objective().is_quadratic() &&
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

Problem resolve_problem(Resolving& work) {
  ProblemTable& table = work.study.problem;
  std::optional<double> default_radius;
  const auto objective = objective_of(work, default_radius);
  const Index size = objective->dimension();
  const auto geometry = geometry_of(work, size, default_radius);
  ProblemOptions options{.smoothness = table.L};
  if (!table.x0.empty()) {
    options.start = vector_of(table.x0, "problem.x0", size, "variable");
    KeyPath("problem.x0").blame([&] { geometry->check_start(*options.start); });
  }
  if (!table.optimum.empty()) options.optimum = vector_of(table.optimum, "problem.optimum", size, "variable");
  Problem problem = KeyPath("problem").blame([&] { return Problem(objective, geometry, options); });
  if (options.optimum) {
    const Vector sizes = problem.optimum().cwiseAbs() + (problem.start() - problem.optimum()).cwiseAbs();
    Index worst = 0;
    if (((problem.optimum() - *options.optimum).cwiseAbs() - 1e-2 * sizes).maxCoeff(&worst) >
        1e-9 * sizes.norm()) {
      work.experiment.notes.push_back(
          fmt::format("problem.optimum is not the minimum. Gaps are measured from a lower point, whose entry "
                      "{} is {:.6g}",
                      worst + 1, problem.optimum()[worst]));
    }
  }
  // Its results measured gaps from a local minimum, so it must go on having gaps.
  const auto local = work.study.origin.is_saved ? problem.about_local_minimum() : std::nullopt;
  if (local) {
    work.experiment.notes.push_back(
        "gaps are measured from a local minimum, which need not be the optimum in the summary.json that was "
        "saved with this experiment: " +
        problem.why_unsolved());
    problem = *local;
    table.optimum.assign(problem.optimum().data(), problem.optimum().data() + size);
    work.experiment.given.problem.optimum = table.optimum;
  }
  note_doubts(table, problem, work.experiment.notes);
  if (table.x0.empty() && size <= max_dense_dimension)
    table.x0.assign(problem.start().data(), problem.start().data() + size);
  if (problem.has_smoothness()) or_default(table.L, problem.smoothness());
  return problem;
}

}  // namespace mirrorflow

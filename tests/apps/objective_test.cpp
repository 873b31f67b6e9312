#include "support.hpp"
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/formula_objective.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/tile/finite_difference.hpp>

namespace mirrorflow::testing {
namespace {

constexpr Index variables = 6;

Dataset dense_rows(Index rows, bool labels = false) {
  SyntheticData data = synthetic_data(rows, variables, 1);
  return {dense_data(data.transposed),
          labels ? Vector((normal_tile(rows, 1, 9) > 0).cast<double>()) : data.target};
}

Dataset sparse_rows(bool labels) {
  const Dataset dense = dense_rows(130, labels);
  const Matrix columns = dense.features->rows_as_columns(0, 130);
  SparseRows rows;
  rows.cols = variables;
  for (Index i = 0; i < 130; ++i) {
    for (std::int32_t j = 0; j < variables; ++j) {
      if (std::abs(columns(j, i)) < 1) continue;
      rows.columns.push_back(j);
      rows.values.push_back(columns(j, i));
    }
    rows.starts.push_back(std::ssize(rows.values));
  }
  return {sparse_data(rows), dense.target};
}

std::map<std::string, std::shared_ptr<const Objective>> all_objectives() {
  const Matrix factor = normal_tile(variables, variables, 1);
  const auto dense = quadratic(outer_square(factor), normal_tile(variables, 1, 2));
  Expression formula;
  for (const Expression& x : column_inputs(0, variables))
    formula = formula + Expression::apply(Op::cosh, x - 0.5);
  return {{"quadratic", dense},
          {"rotated", dense->rotated().value_or(RotatedObjective{}).objective},
          {"diagonal", quadratic(Vector::LinSpaced(variables, 1, 2).asDiagonal(), Vector::Ones(variables))},
          {"least squares", least_squares(dense_rows(130))},
          {"wide least squares", least_squares(dense_rows(2))},
          {"ridge", least_squares(dense_rows(2), 0.3)},
          {"sparse least squares", least_squares(sparse_rows(false))},
          {"logistic", logistic(dense_rows(130, true), 0.01)},
          {"sparse logistic", logistic(sparse_rows(true))},
          {"formula", formula_objective(formula, variables)}};
}

void check_rows(const Objective& objective, const FiniteSum& rows) {
  // A batch with every row once has the full gradient, and single rows scatter about it as stated.
  const Vector x = normal_tile(variables, 1, 7);
  const Vector draws =
      (Vector::LinSpaced(rows.rows(), 0, static_cast<double>(rows.rows() - 1)).array() + 0.5) / rows.rows();
  Vector gradient = x;
  rows.batch_gradient(as_tile(x), as_tile(draws), into(gradient));
  CHECK(mismatch(gradient, objective.gradient_at(x)) < 1e-13);
  Tile singles(rows.rows(), variables);
  rows.batch_gradient(repeated(x, rows.rows()), Tile(draws), singles);
  CHECK(mismatch(rows.gradient_variances(x).transpose(),
                 (singles - repeated(gradient, rows.rows())).square().colwise().mean()) < 1e-12);
}

}  // namespace

TEST_CASE("every objective keeps the invariants") {
  for (const auto& entry : all_objectives()) {
    INFO(entry.first);
    const Objective& objective = *entry.second;
    const Tile x = normal_tile(11, variables, 3);
    const Tile v = normal_tile(11, variables, 4);
    Tile gradient = x;
    objective.gradient(x, gradient);
    Lanes slope(11);
    directional_difference([&](TileIn at, TileOut out) { out = objective.value(at); }, x, v, slope);
    CHECK(mismatch(dot(gradient, v), slope) < 1e-8);
    CHECK(mismatch(gradient.row(5).transpose(), objective.gradient_at(x.row(5))) < 1e-13);

    Tile bend = x;
    Tile expected = x;
    objective.curvature(x, v, bend);
    objective.Objective::curvature(x, v, expected);
    CHECK(mismatch(bend, expected) < 1e-8);
    CHECK(mismatch(objective.hessian(x.row(0)), objective.Objective::hessian(x.row(0))) < 1e-12);
    if (const auto bound = objective.curvature_bound()) {
      const Vector values = eigenvalues(objective.hessian(x.row(0)));
      CHECK(values.maxCoeff() <= bound->largest * (1 + 1e-12));
      CHECK(values.minCoeff() >= bound->smallest - 1e-12);
    }
    if (const FiniteSum* rows = objective.finite_sum()) check_rows(objective, *rows);

    for (const auto& geometry :
         {euclidean(), ball(0.3), box(Vector::Constant(variables, -0.1), Vector::Constant(variables, 0.2)),
          simplex()}) {
      INFO(geometry->name());
      const Problem problem(entry.second, geometry);
      Tile w = x;
      geometry->to_primal(x, w);
      objective.gradient(w, gradient);
      CHECK(problem.optimality_residual() < 1e-11);
      CHECK(geometry->contains(problem.optimum()));
      CHECK(mismatch(problem.gap(w), objective.value(w) - problem.optimal_value()) < 1e-10);
      CHECK(mismatch(problem.gap(w, gradient), problem.gap(w)) < 1e-10);
      CHECK((problem.gap(w) > -1e-14).all());
    }
  }
}

TEST_CASE("the logistic loss keeps its digits where it is tiny, and where it is huge") {
  const Vector labels = Vector::NullaryExpr(200, [](Index i) { return i % 2 == 0 ? 1.0 : -1.0; });
  const auto objective = logistic({dense_data(labels.transpose()), labels});
  for (const double x : {-800.0, -3.0, 0.0, 3.0, 40.0, 600.0}) {
    const double expected = std::max(-x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    CHECK((objective->value(Tile(Tile::Constant(43, 1, x))) / expected - 1).abs().maxCoeff() < 1e-14);
  }
}

TEST_CASE("very sparse rows give what the same rows give dense") {
  constexpr Index columns = 60;
  const Tile values = normal_tile(150, 3, 11).abs();
  SparseRows rows{.cols = columns, .columns = {}, .values = {}};
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index k = 0; k < i % 4; ++k) {
      rows.columns.push_back(static_cast<std::int32_t>((7 * i + 13 * k) % columns));
      rows.values.push_back(values(i, k));
    }
    rows.starts.push_back(std::ssize(rows.values));
  }
  const auto features = sparse_data(rows);
  const Matrix transposed = features->rows_as_columns(0, values.rows());
  const Vector labels = (values.col(0) > 1).cast<double>();
  const auto sparse = logistic({features, labels});
  const auto dense = logistic({dense_data(transposed), labels});

  const Tile x = normal_tile(43, columns, 12);
  CHECK(mismatch(sparse->value(x), dense->value(x)) < 1e-14);
  CHECK(mismatch(sparse->hessian(x.row(0)), dense->hessian(x.row(0))) < 1e-15);
  Tile found = x;
  Tile expected = x;
  sparse->gradient(x, found);
  dense->gradient(x, expected);
  CHECK(mismatch(found, expected) < 1e-14);
  Tile draws(43, 5);
  RandomStreams(0, 0, 43, Purpose::batch_rows).uniforms(draws);
  sparse->finite_sum()->batch_gradient(x, draws, found);
  dense->finite_sum()->batch_gradient(x, draws, expected);
  CHECK(mismatch(found, expected) < 1e-14);

  const FiniteSum& sum = *sparse->finite_sum();
  CHECK(mismatch(sum.gradient_variances(x.row(0)), dense->finite_sum()->gradient_variances(x.row(0))) <
        1e-14);
  CHECK(sum.row_smoothness(*euclidean()) ==
        doctest::Approx(transposed.colwise().squaredNorm().maxCoeff() / 4));
  CHECK(sum.row_smoothness(*simplex()) == doctest::Approx(std::pow(transposed.maxCoeff() / 2, 2) / 4));
}

TEST_CASE("a badly conditioned fit has the right optimum") {
  // A cubic in the year, whose Gram matrix is singular to rounding, through points that lie on it exactly.
  const Vector truth{{-3e6, 2000, -0.5, 0.0078125}};
  Matrix transposed(4, 17);
  for (Index i = 0; i < 17; ++i)
    transposed.col(i) = Vector::NullaryExpr(4, [&](Index j) { return std::pow(100 + i, j); });
  const Problem problem(least_squares({dense_data(transposed), transposed.transpose().lazyProduct(truth)}),
                        euclidean());
  CHECK(mismatch(problem.optimum(), truth) < 1e-7);
  CHECK(problem.rotated().basis().size() == 0);
}

TEST_CASE("degenerate problems get the right answer") {
  const auto optimum = [](const std::string& text) {
    const Outcome outcome = simulate("[problem]\n" + text, {"run.steps=20"});
    CHECK(std::isfinite(last(outcome, "scaled_energy").mean));
    return outcome.experiment.problem->in_user_basis(outcome.experiment.problem->optimum());
  };
  CHECK(mismatch(optimum("Q=[[2]]\nb=[1]"), Vector{{0.5}}) < 1e-15);
  CHECK(mismatch(optimum("Q=[[2,1],[1,2]]\nb=[0,0]"), Vector::Zero(2)) == 0);
  CHECK(mismatch(optimum("Q=[[1,0],[0,1]]\nb=[5,0]\ngeometry='simplex'"), Vector{{1.0, 0.0}}) == 0);
  CHECK(mismatch(optimum("Q=[[1,1],[1,1]]\nb=[1,1]\nx0=[3,0]"), Vector{{2.0, -1.0}}) < 1e-14);
  CHECK(mismatch(optimum("Q=[[0,0],[0,0]]\nb=[3,4]\ngeometry='ball'\nradius=1\nL=1"), Vector{{0.6, 0.8}}) <
        1e-14);
  CHECK(mismatch(optimum("f='exp(u) - 2*u + (v-1)^2'\nvariables=['u','v']"), Vector{{std::log(2.0), 1.0}}) <
        1e-14);
  CHECK(optimum("objective='logistic'\nsynthetic={n=10,d=20}\ngeometry='ball'\nradius=5").norm() ==
        doctest::Approx(5));

  CHECK(Problem(least_squares({dense_data(synthetic_data(20, 5000, 1).transposed), Vector::Ones(20)}, 0.1),
                ball(0.01))
            .optimality_residual() < 1e-10);

  // Of a duplicated column's many solutions, the nearest to the start shares the weight.
  const Matrix twice{{1.0, 2.0, 3.0}, {1.0, 2.0, 3.0}};
  CHECK(mismatch(Problem(least_squares({dense_data(twice), Vector{{2.0, 4.0, 6.0}}}), euclidean()).optimum(),
                 Vector::Ones(2)) < 1e-14);
}

TEST_CASE("problems without an answer cannot be verified, and say why") {
  const auto refusal_to_verify = [](const std::string& text) {
    return refusal(text, {"run.dt=0.01", "run.steps=10"}, Command::verify);
  };
  check_mentions(refusal_to_verify("[problem]\nQ=[[1,2],[2,1]]"), {"test.toml", "Q has the eigenvalue -1"});
  check_mentions(refusal("[problem]\nQ=[[1,0.2],[0,1]]"), {"test.toml:2", "problem.Q", "symmetric", "0.2"});
  check_mentions(refusal_to_verify("[problem]\nQ=[[1,1],[1,1]]\nb=[1,0]"), {"no minimum"});
  check_mentions(refusal_to_verify("[problem]\nobjective='logistic'\nsynthetic={n=10,d=20}"),
                 {"separable", "ridge"});
  check_mentions(refusal_to_verify("[problem]\nobjective='logistic'\nsynthetic={n=10,d=5000}"),
                 {"separable"});
  check_mentions(refusal_to_verify("[problem]\nf='cos(u)'\nvariables=['u']"), {"not convex"});
  check_mentions(refusal(small_quadratic, {"problem.optimum=[1,1,1]"}), {"not a minimum"});
  check_mentions(refusal("[problem]\nsynthetic={n=3,d=5}", {"flow.name=accelerated-strong"}),
                 {"mu > 0", "ridge"});
}

TEST_CASE("a formula objective says that its L is an estimate, unless it is a quadratic") {
  check_mentions(simulate("[problem]\nf='cosh(u-1)'\nvariables=['u']").experiment.notes.at(0),
                 {"L = 1.54308 is an estimate"});
  CHECK(simulate("[problem]\nf='(u-1)^2 + u*v + v^2'\nvariables=['u','v']").experiment.notes.empty());
}

}  // namespace mirrorflow::testing

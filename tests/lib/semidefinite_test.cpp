#include "../support.hpp"
#include <mirrorflow/lib/gram/certificate.hpp>
#include <mirrorflow/lib/gram/semidefinite.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

namespace mirrorflow::testing {
namespace {

using gram::Form;
using gram::Vec;
using Solved = gram::Solution::Status;

Form entry_form(Index i, Index j) { return gram::dot(Vec::unit(i), Vec::unit(j)); }

Form form_of(const Matrix& matrix, Index first = 0) {
  Form form;
  for (Index j = 0; j < matrix.cols(); ++j) {
    for (Index i = 0; i < matrix.rows(); ++i) form += matrix(i, j) * entry_form(first + i, first + j);
  }
  return form;
}

Vec vec_of(const Vector& coefficients) {
  Vec v;
  for (Index i = 0; i < coefficients.size(); ++i) v = v + coefficients[i] * Vec::unit(i);
  return v;
}

gram::Solution solved(const Form& objective, std::vector<gram::Condition> conditions, std::size_t symbols) {
  return gram::solve({objective, std::move(conditions), std::vector<double>(symbols, 1)});
}

void check_optimum(const gram::Solution& solution, double expected, double tolerance = 1e-7) {
  CHECK(std::abs(solution.value - expected) <= tolerance * (1 + std::abs(expected)));
  CHECK(std::abs(solution.bound - expected) <= tolerance * (1 + std::abs(expected)));
}

TEST_CASE("the solver finds largest eigenvalues") {
  for (Index size = 1; size <= 12; ++size) {
    const Matrix half = normal_tile(size, size, size);
    const Matrix matrix = half + half.transpose();
    const gram::Solution solution =
        solved(form_of(matrix), {{form_of(Matrix::Identity(size, size)), 1, true}}, size);
    CHECK(solution.status == Solved::solved);
    check_optimum(solution, eigenvalues(matrix)[size - 1]);
  }
}

TEST_CASE("the solver finds the Lovász number of the pentagon") {
  std::vector<gram::Condition> conditions{{form_of(Matrix::Identity(5, 5)), 1, true}};
  for (Index i = 0; i < 5; ++i) conditions.push_back({entry_form(i, (i + 1) % 5), 0, true});
  check_optimum(solved(form_of(Matrix::Ones(5, 5)), conditions, 5), std::sqrt(5.0));
}

TEST_CASE("the solver finds planted optima, with conditions of low rank that repeat") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    const auto size = static_cast<Index>(3 + seed);
    const Matrix draws = normal_tile(size, 8 * size, seed);
    // The optimum lives in the first two coordinates, and the dual's squares in the others.
    gram::GramMatrix planted{{}, {Matrix::Zero(size, size)}};
    for (Index i = 0; i < size; ++i) planted.places.push_back({0, i});
    planted.blocks[0].topLeftCorner(2, 2) = Matrix{{2.0, 1.0}, {1.0, 1.0}};
    Form objective;
    for (Index i = 2; i < size; ++i) objective += -1 * entry_form(i, i);
    const Form trace = form_of(Matrix::Identity(size, size));
    std::vector<gram::Condition> conditions{{trace, 3}};
    objective += trace;
    for (Index c = 0; c < 2 * size; ++c) {
      const Form form = gram::dot(vec_of(draws.col(2 * c)), vec_of(draws.col(2 * c + 1)));
      const bool binds = c % 2 == 0;
      conditions.push_back({form, form.at(planted) + (binds ? 0 : 1), binds && c % 3 == 0});
      if (c % 5 == 0) conditions.push_back(conditions.back());
      if (binds) objective += std::abs(draws(0, 4 * size + c)) * form;
    }
    check_optimum(solved(objective, conditions, size), objective.at(planted), 1e-6);
  }
}

TEST_CASE("the solver takes a long chain of blocks") {
  // Each block has a unit square, and the square of its other symbol is at most 1 more than the last block's.
  constexpr Index blocks = 150;
  Form objective;
  std::vector<gram::Condition> conditions;
  double expected = 0;
  for (Index b = 0; b < blocks; ++b) {
    objective += entry_form(2 * b, 2 * b + 1);
    conditions.push_back({entry_form(2 * b, 2 * b), 1, true});
    conditions.push_back(
        {entry_form(2 * b + 1, 2 * b + 1) - (b > 0 ? entry_form(2 * b - 1, 2 * b - 1) : Form{}), 1});
    expected += std::sqrt(b + 1);
  }
  check_optimum(solved(objective, conditions, 2 * blocks), expected);
}

TEST_CASE("the solver tells programs without an optimum") {
  CHECK(solved(entry_form(0, 0), {{entry_form(0, 0), -1}}, 1).status == Solved::infeasible);
  CHECK(solved({}, {{entry_form(0, 0), 1}, {entry_form(1, 1), 1}, {entry_form(0, 1), 2, true}}, 2).status ==
        Solved::infeasible);
  CHECK(solved(entry_form(0, 0), {{entry_form(1, 1), 1}, {entry_form(0, 1), 0, true}}, 2).status ==
        Solved::unbounded);
  // It is unbounded along no ray, so the solver may only fail to solve it.
  CHECK(solved(entry_form(0, 1), {{entry_form(1, 1), 1}}, 2).status != Solved::solved);
}

TEST_CASE("the solver comes close on degenerate programs") {
  // No interior: the second symbol must be zero.
  check_optimum(
      solved(entry_form(0, 0) + entry_form(0, 1), {{entry_form(0, 0), 1}, {entry_form(1, 1), 0}}, 2), 1,
      1e-4);
  // The infimum 0 of the square is not reached.
  check_optimum(solved(-1 * entry_form(0, 0), {{entry_form(0, 1), 1, true}}, 2), 0, 1e-4);
  check_optimum(solved({}, {{{}, 0, true}, {entry_form(0, 0), 1}}, 1), 0);
  check_optimum(solved({}, {}, 0), 0);
}

TEST_CASE("sizes change no optimum") {
  const std::vector<double> sizes{1e-9, 1e7};
  check_optimum(
      gram::solve({1e2 * entry_form(0, 1), {{entry_form(0, 0), 1e-18}, {entry_form(1, 1), 1e14}}, sizes}), 1);
}

TEST_CASE("the recheck measures each coefficient against its own terms") {
  // <a, b> <= 0 by one fact, in which neither has a square.
  const auto slack = [](double weight, double scale) {
    return gram::slack_of(
        {scale * entry_form(0, 1) - entry_form(2, 2), {{scale * entry_form(0, 1), weight}}});
  };
  for (const double scale : {1e-20, 1.0, 1e20}) {
    CHECK(slack(1, scale) == 0);
    CHECK(slack(1 + 1e-5, scale) == doctest::Approx(5e-6).epsilon(1e-3).scale(0));
  }
  CHECK(gram::slack_of({entry_form(0, 0), {{-1 * entry_form(0, 0), -1}}}) == infinity);
  CHECK(gram::slack_of({entry_form(0, 0), {{-1 * entry_form(0, 0), -1, true}}}) == 0);
  CHECK(gram::slack_of({1e-30 * entry_form(0, 0) - entry_form(1, 1)}) == 1);
  const Form young = -1 * entry_form(0, 0) - entry_form(1, 1);
  CHECK(gram::slack_of({young + 2 * entry_form(0, 1)}) < 1e-15);
  CHECK(gram::slack_of({young + 2.0001 * entry_form(0, 1)}) > gram::most_slack);
}

TEST_CASE("polishing drops noise and makes lone products cancel") {
  gram::Certificate certificate{entry_form(0, 1), {{entry_form(0, 1), 1 + 1e-5}, {entry_form(0, 2), 1e-9}}};
  CHECK(gram::polish(certificate, {1, 1, 1}) < 1e-13);
  CHECK(certificate.facts[1].weight == 0);
  gram::Certificate wrong{entry_form(0, 1), {{entry_form(0, 2), 1}}};
  CHECK(gram::polish(wrong, {1, 1, 1}) > 0.1);
}

}  // namespace
}  // namespace mirrorflow::testing

#pragma once

#include <mirrorflow/discretize/prove/unknown_problem.hpp>
#include <mirrorflow/lib/gram/semidefinite.hpp>

namespace mirrorflow::proof {

/// Finds coefficients under which several inequalities each hold on a whole class: the dual of one program,
/// in which each has symbols of its own.
class Fit {
 public:
  using Terms = std::vector<std::pair<Index, Form>>;

  /// It will minimise the sum of the coefficients times these.
  explicit Fit(const Vector& costs);

  /// `fixed`, plus each term times its coefficient, must not be positive on this problem.
  void require(UnknownProblem& problem, const Form& fixed, const Terms& terms);

  struct Found {
    Vector coefficients;
    double cost;
    double error;  ///< as the solver measures it
  };
  /// At a loose tolerance the inequalities hold with room to spare, so the coefficients can be rounded.
  Found solve(double tolerance, double least_value) const;

 private:
  Index count_;
  gram::SemidefiniteProgram program_;
};

/// With so many significant digits.
double rounded(double value, int digits);
double rounded_up(double value, int digits);

}  // namespace mirrorflow::proof

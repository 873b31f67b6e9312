#pragma once

#include <mirrorflow/discretize/prove/unknown_problem.hpp>
#include <mirrorflow/lib/objectives/envelope.hpp>

namespace mirrorflow::proof {

/// A problem of the class, in numbers. It is in the class whatever error the solver left; only what a method
/// does on it is in doubt, until that has been run.
struct Witness {
  Envelope function;  ///< if L = mu it has one piece, and is a quadratic
  Matrix vertices{};  ///< of its set; none for the whole space
  Vector optimum{};
  Vector start{};
  Vector noise{};  ///< of the first step, for a claim about every value of that

  Index dimension() const { return optimum.size(); }
};

/// Coordinates for the symbols of a Gram matrix.
class Coordinates {
 public:
  /// Directions that carry less than `negligible` of the longest one's square are left out.
  Coordinates(const UnknownProblem& problem, const gram::GramMatrix& gram, double negligible,
              double stretch = 1);

  Vector operator()(const Vec& v) const;
  double operator()(const Form& form) const;

  /// The problem that gives the answers that the unknown one gave. Its start is x0 if that was read.
  Witness witness(const Vec& otherwise_start) const;

 private:
  const UnknownProblem& problem_;
  Matrix axes_;  // a column for each symbol
  Vector numbers_;
};

/// Quadratics with curvatures from mu to L, which show most failures that noise or a long step causes.
std::vector<Witness> quadratic_witnesses(const FunctionClass& functions);

}  // namespace mirrorflow::proof

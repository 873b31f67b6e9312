#pragma once

#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/lib/problem.hpp>

namespace mirrorflow {

/// Of the parameter that objective() adds to the gap. No user can spell it.
inline constexpr const char* optimal_value_name = "f*";

/// What a formula may ask of a problem, as tagged calls. Vectors are in the problem's working basis. A map
/// that is the identity on its geometry is no call at all.
class Oracles {
 public:
  explicit Oracles(std::shared_ptr<const Problem> problem);

  const Problem& problem() const { return *problem_; }

  Expression objective(const Expression& x) const;
  Expression grad(const Expression& x) const;
  Expression hess(const Expression& x, const Expression& v) const;
  /// The gradient of h*.
  Expression mirror(const Expression& y) const;
  /// The gradient of h.
  Expression dual(const Expression& x) const;
  Expression dual_norm_squared(const Expression& gradient) const;
  const Expression& start() const { return start_; }

  /// These three refuse a problem that is not solved.
  Expression gap(const Expression& x) const;
  Expression coupling(const Expression& y) const;
  Expression optimum() const;

 private:
  using Function = std::shared_ptr<const TileFunction>;

  std::shared_ptr<const Problem> problem_;
  Function hess_;
  Function grad_;
  Function objective_;
  Function mirror_;
  Function dual_;
  Function dual_norm_squared_;
  Function gap_;
  Function coupling_;
  Expression start_;
  Expression optimum_;
};

/// While it lives, `x0` in this thread's formulas is not the problem's start but a row of `starts`: each
/// lane's own, or the only one.
class OtherStarts {
 public:
  explicit OtherStarts(const Tile* starts);
  OtherStarts(const OtherStarts&) = delete;
  OtherStarts& operator=(const OtherStarts&) = delete;
  ~OtherStarts();

 private:
  const Tile* outer_;
};

/// The same vector in every lane.
Expression constant_vector(const Vector& values);
/// A vector of the rotated problem's basis, in the user's.
Expression turned_to_user_basis(const Expression& vector, const std::shared_ptr<const Problem>& rotated);

}  // namespace mirrorflow

#pragma once

#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/sde/sde.hpp>

namespace mirrorflow {

/// The matrix sigma(x, t) of a flow, without its factor t^q.
class Sigma {
 public:
  virtual ~Sigma() = default;
  virtual Index drivers() const = 0;
  virtual bool depends_on_state() const { return false; }
  virtual bool depends_on_time() const { return false; }
  /// Those that it is made of, if any.
  virtual std::vector<Expression> formulas() const { return {}; }
  virtual bool has_jumps() const { return false; }
  /// The number c, if it is c times the identity, and so the same in any basis.
  virtual std::optional<double> scalar() const { return std::nullopt; }

  /// Refuses if it is not made for a problem in this many variables.
  virtual void check_size(Index /*variables*/) const {}

  /// out += factor sigma(x, t) increments.
  virtual void add(double t, TileIn x, TileIn increments, double factor, TileOut out) const = 0;
  /// tr(sigma' H sigma), where H is the Hessian of h* at y.
  virtual Lanes trace(double t, TileIn x, const Geometry& geometry, Mirrored y) const;

  /// sigma at one point.
  Matrix at(double t, const Vector& x) const;
  /// The diagonal of sigma sigma' at one point.
  virtual Vector variances(double t, const Vector& x) const { return at(t, x).rowwise().squaredNorm(); }

 private:
  virtual void column(double t, TileIn x, Index k, TileOut out) const;
};

std::shared_ptr<const Sigma> diagonal_sigma(Vector entries);
std::shared_ptr<const Sigma> matrix_sigma(Matrix entries);
/// Entries may read t and column_inputs(0, d). `rows` is a d x m matrix, or with `diagonal` one row of d
/// entries.
std::shared_ptr<const Sigma> formula_sigma(const std::vector<std::vector<Expression>>& rows, bool diagonal);

/// An isotropic sigma for the user's basis, with its Brownian motions along the axes of `rotated`. It gives
/// the paths that `isotropic` gives on the rotated problem.
std::shared_ptr<const Sigma> sigma_along_axes(std::shared_ptr<const Sigma> isotropic,
                                              std::shared_ptr<const Problem> rotated);

/// The noise in a flow's gradient: none, sigma t^q, or that of mini-batches.
struct GradientNoise {
  std::shared_ptr<const Sigma> sigma{};
  double q = 0;
  Index batch = 0;

  /// Refuses noise that cannot drive this problem.
  void check(const Problem& problem) const;
  bool is_present() const { return sigma || batch > 0; }
  bool depends_on_point() const { return batch > 0 || (sigma && sigma->depends_on_state()); }
  bool allows_rotation() const { return batch == 0 && (!sigma || sigma->scalar()); }
  double growth(double t) const { return q == 0 ? 1 : std::pow(t, q); }
};

}  // namespace mirrorflow

#pragma once

#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow {

/// A method whose step, or an SDE whose drift and diffusion, are affine in the state and in the noise, with a
/// quantity that is quadratic in the state. Its coefficients are read off its values at a few points. States
/// are counted from the optimum.
class LinearSystem {
 public:
  /// Nothing if it is not such a one, or is large. The quantity is the gap or, without one, the claim's V.
  static std::optional<LinearSystem> of(const Method& method, const LyapunovClaim* claim,
                                        const TimeGrid& grid);

  Index size() const { return centre_.size(); }
  const Vector& start() const { return start_; }
  /// The counted work of one call of advance().
  double work() const;
  /// Turns a mean and a covariance into those after a step or, for an SDE, into their rates of change.
  void advance(double step, Vector& mean, Matrix& covariance) const;
  /// The quantity at the mean, and what the covariance adds to its mean.
  std::array<double, 2> quantity(const Vector& mean, const Matrix& covariance) const;

 private:
  LinearSystem(const Method& method, const LyapunovClaim* claim, const TimeGrid& grid);

  MethodState state_at(TileIn offsets) const;
  Tile offsets_of(const MethodState& state) const;
  Tile images(double step, const Tile& offsets, const Tile& noise) const;
  Lanes values(const Tile& offsets) const;
  /// With a last column for the constant term: the map without noise, and what a unit of each driver adds.
  std::vector<Matrix> coefficients(double step) const;
  void read_quantity();
  bool fits() const;

  const Method& method_;
  const LyapunovClaim* claim_;
  TimeGrid grid_;
  StateLayout layout_;
  Index drivers_;
  Vector centre_;
  Vector start_;
  double scale_ = 1;
  bool is_additive_ = true;
  double level_ = 0;  // the quantity at the centre, with its gradient and its Hessian
  Vector gradient_;
  Matrix hessian_;
};

}  // namespace mirrorflow

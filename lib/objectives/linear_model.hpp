#pragma once

#include <mirrorflow/lib/data/data_matrix.hpp>
#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

/// The mean over rows of loss(<row, x>, target), plus ridge |x|^2.
class LinearModel : public Objective, public FiniteSum {
 public:
  LinearModel(Dataset data, double ridge);

  Index dimension() const override { return data_.features->cols(); }
  Lanes value(TileIn x) const override;
  void gradient(TileIn x, TileOut out) const override;
  void curvature(TileIn x, TileIn direction, TileOut out) const override;
  Matrix hessian(const Vector& x) const override;
  std::optional<CurvatureBound> curvature_bound() const override;
  bool is_dense() const override { return true; }
  const FiniteSum* finite_sum() const override { return this; }

  Index rows() const override { return data_.features->rows(); }
  Index stored_entries() const override { return data_.features->stored_entries(); }
  void batch_gradient(TileIn x, TileIn draws, TileOut out) const override;
  Vector gradient_variances(const Vector& x) const override;
  double row_smoothness(const Geometry& geometry) const override;

  const LinearModel* linear_model() const override { return this; }

  const Dataset& data() const { return data_; }
  double ridge() const { return ridge_; }
  /// The value at x, given the margins of all rows there.
  double value_with(const Vector& x, const Vector& margins) const;
  /// The first and second derivatives of each row's loss.
  Vector slopes_at(Vector margins) const;
  Vector curvatures_at(Vector margins) const;
  /// These replace each margin by the first or second derivative of its loss.
  virtual void loss_slope(TileIn targets, TileOut margins) const = 0;
  virtual void loss_curvature(TileOut margins) const = 0;

 protected:
  static constexpr Index block_rows = 96;

  /// The sum of the losses of a block of at most `block_rows` rows.
  virtual Lanes total_loss(TileIn targets, TileIn margins) const = 0;
  virtual double largest_loss_curvature() const = 0;

  Vector all_margins(const Vector& x) const;

 private:
  template <class Add>
  void sum_over_rows(TileIn x, TileOut out, Add add) const;
  template <class Use>
  void with_targets(Index first, TileIn margins, Use use) const;
  /// out = A'A x.
  void times_gram(TileIn x, TileOut out) const;

  Dataset data_;
  double ridge_;
};

/// |Ax - y|^2 / (2n) + ridge |x|^2.
std::shared_ptr<const Objective> least_squares(Dataset data, double ridge = 0);

/// The mean log-loss + ridge |x|^2. The target has two labels, of which the larger is positive.
std::shared_ptr<const Objective> logistic(Dataset data, double ridge = 0);

}  // namespace mirrorflow

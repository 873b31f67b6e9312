#pragma once

#include <mirrorflow/lib/objectives/linear_model.hpp>

namespace mirrorflow {

/// The loss is log(1 + exp(-label * margin)), with labels of -1 and 1.
class Logistic final : public LinearModel {
 public:
  using LinearModel::LinearModel;

  /// In optimum/separability.cpp, since it is no kernel.
  bool falls_forever(const Vector& x, const std::vector<Index>& loose) const override;

 private:
  Lanes total_loss(TileIn targets, TileIn margins) const override;
  void loss_slope(TileIn targets, TileOut margins) const override;
  void loss_curvature(TileOut margins) const override;
  double largest_loss_curvature() const override { return 0.25; }
};

}  // namespace mirrorflow

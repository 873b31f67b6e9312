#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/tile_math.hpp>

#include <set>

namespace mirrorflow {

namespace {

/// The loss is log(1 + exp(-label * margin)), with labels of -1 and 1.
class Logistic final : public LinearModel {
 public:
  using LinearModel::LinearModel;

 private:
  void loss(TileIn targets, TileOut margins) const override {
    Scratch tail(targets);
    tail = -margins.abs();
    tile_math::exp(tail, tail);
    tile_math::log1p(tail, tail);
    margins = tail + (-targets * margins).max(0);
  }

  void loss_slope(TileIn targets, TileOut margins) const override {
    margins *= targets;
    tile_math::exp(margins, margins);
    margins = -targets / (1 + margins);
  }

  void loss_curvature(TileOut margins) const override {
    margins = -margins.abs();
    tile_math::exp(margins, margins);
    margins /= (1 + margins).square();
  }

  double largest_loss_curvature() const override { return 0.25; }
};

}  // namespace

std::shared_ptr<const Objective> logistic(Dataset data, double ridge) {
  const std::set<double> labels(data.target.begin(), data.target.end());
  if (labels.size() != 2)
    refuse("logistic regression needs a target with two labels; this one has {}", labels.size());
  for (double& label : data.target) label = label == *labels.begin() ? -1 : 1;
  return std::make_shared<Logistic>(std::move(data), ridge);
}

}  // namespace mirrorflow

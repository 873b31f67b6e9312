#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/objectives/quadratic.hpp>
#include <mirrorflow/lib/system/memory.hpp>

namespace mirrorflow {

namespace {

class LeastSquares final : public LinearModel {
 public:
  LeastSquares(Dataset dataset, double ridge) : LinearModel(std::move(dataset), ridge) {
    const Index size = LinearModel::dimension();
    const auto count = static_cast<double>(LinearModel::rows());
    if (size > max_dense_dimension || (size * size > 8 * data().features->stored_entries() && size > 256))
      return;
    const Vector origin = Vector::Zero(size);
    Vector slope(size);
    LinearModel::gradient(as_tile(origin), into(slope));
    gram_ =
        unchecked_quadratic(LinearModel::hessian(origin), -slope, data().target.squaredNorm() / (2 * count));
    gram_is_cheaper_ = size * size <= 2 * data().features->stored_entries();
  }

  bool is_quadratic() const override { return true; }

  void gradient(TileIn x, TileOut out) const override {
    gram_is_cheaper_ ? gram_->gradient(x, out) : LinearModel::gradient(x, out);
  }

  void curvature(TileIn x, TileIn direction, TileOut out) const override {
    gram_is_cheaper_ ? gram_->curvature(x, direction, out) : LinearModel::curvature(x, direction, out);
  }

  Matrix hessian(const Vector& x) const override {
    return gram_ ? gram_->hessian(x) : LinearModel::hessian(x);
  }
  std::optional<RotatedObjective> rotated() const override { return gram_ ? gram_->rotated() : std::nullopt; }

  std::shared_ptr<const Objective> without_cancellation() const override {
    if (!gram_) return nullptr;
    auto copy = std::make_shared<LeastSquares>(*this);
    copy->gram_ = nullptr;
    copy->gram_is_cheaper_ = false;
    return copy;
  }

  std::optional<CurvatureBound> curvature_bound() const override {
    auto bound = gram_ ? gram_->curvature_bound() : LinearModel::curvature_bound();
    if (bound) bound->smallest = std::max(bound->smallest, 2 * ridge());
    return bound;
  }

  /// From the residuals, and where the Gram matrix is near singular from the data, whose condition it
  /// squares.
  Vector newton_step(const Vector& x) const override {
    const auto factors = dimension() <= rows() || ridge() > 0 ? Cholesky::of(hessian(x)) : std::nullopt;
    if (factors && factors->weakest_pivot() > 1e-5) {
      Vector slope(dimension());
      LinearModel::gradient(as_tile(x), into(slope));
      return factors->solve(-slope);
    }
    const Index extra = ridge() > 0 ? dimension() : 0;
    check_memory(4 * static_cast<double>((rows() + extra) * dimension()),
                 "solving this badly conditioned problem", "add a ridge, or give the optimum");
    Matrix system(rows() + extra, dimension());
    system << data().features->rows_as_columns(0, rows()).transpose(),
        std::sqrt(2 * ridge() * static_cast<double>(rows())) * Matrix::Identity(extra, dimension());
    Vector residual = -system * x;
    residual.head(rows()) += data().target;
    return shortest_solution(system, residual);
  }

 private:
  Lanes total_loss(TileIn targets, TileIn margins) const override {
    return squared_distance(margins, targets) / 2;
  }
  void loss_slope(TileIn targets, TileOut margins) const override { margins -= targets; }
  void loss_curvature(TileOut margins) const override { margins.setOnes(); }
  double largest_loss_curvature() const override { return 1; }

  std::shared_ptr<const Objective> gram_;
  bool gram_is_cheaper_ = false;
};

}  // namespace

std::shared_ptr<const Objective> least_squares(Dataset data, double ridge) {
  return std::make_shared<LeastSquares>(std::move(data), ridge);
}

}  // namespace mirrorflow

#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/objectives/envelope.hpp>
#include <mirrorflow/lib/optimum/best_mixture.hpp>

namespace mirrorflow {
namespace {

class EnvelopeObjective final : public Objective {
 public:
  explicit EnvelopeObjective(const Envelope& pieces)
      : convexity_(pieces.convexity),
        smoothness_(pieces.smoothness),
        bend_(smoothness_ - convexity_),
        points_(pieces.slopes.transpose() / bend_),
        gains_(pieces.offsets / bend_) {}

  Index dimension() const override { return points_.rows(); }

  Lanes value(TileIn x) const override {
    Lanes values(x.rows());
    for (Index lane = 0; lane < x.rows(); ++lane) {
      const Vector at = x.row(lane);
      const auto [point, gain] = best_mixture(points_, gains_, at);
      values[lane] = convexity_ / 2 * at.squaredNorm() + bend_ * (gain + point.dot(at - point / 2));
    }
    return values;
  }

  void gradient(TileIn x, TileOut out) const override {
    for (Index lane = 0; lane < x.rows(); ++lane) {
      const Vector at = x.row(lane);
      out.row(lane) = convexity_ * at + bend_ * best_mixture(points_, gains_, at).point;
    }
  }

  std::optional<CurvatureBound> curvature_bound() const override {
    return CurvatureBound{.largest = smoothness_, .smallest = convexity_};
  }

  double gradient_work(Index lanes) const override {
    return static_cast<double>(lanes) * (500 + 4 * static_cast<double>(points_.size()));
  }

 private:
  double convexity_;
  double smoothness_;
  double bend_;
  Matrix points_;
  Vector gains_;
};

}  // namespace

std::shared_ptr<const Objective> envelope(const Envelope& pieces) {
  if (pieces.slopes.size() == 0 || pieces.slopes.rows() != pieces.offsets.size())
    refuse("an envelope needs pieces, each with a slope and an offset");
  if (!(pieces.convexity >= 0 && pieces.convexity < pieces.smoothness))
    refuse("an envelope needs 0 <= mu < L, not mu = {} and L = {}", pieces.convexity, pieces.smoothness);
  return std::make_shared<EnvelopeObjective>(pieces);
}

}  // namespace mirrorflow

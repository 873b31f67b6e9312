#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/optimum/best_mixture.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

class MixtureSearch {
 public:
  MixtureSearch(const Matrix& points, const Vector& gains, const Vector& target)
      : points_(points), gains_(gains), target_(target) {
    Index first = 0;
    ((points.colwise() - target).colwise().squaredNorm().transpose() / 2 - gains).minCoeff(&first);
    shares_ = {{first, 1}};
    mix();
  }

  Mixture run() {
    for (Index round = 0; round < 20 + 4 * points_.cols(); ++round) {
      const Index wanted = most_wanted();
      if (wanted < 0) break;
      if (!std::ranges::contains(shares_, wanted, &Share::point)) shares_.push_back({wanted, 0});
      while (!descend()) {
      }
      // Only rounding can make the point that was wanted most drop out at once.
      if (!std::ranges::contains(shares_, wanted, &Share::point)) break;
    }
    return mixture_;
  }

 private:
  struct Share {
    Index point;
    double weight;
  };

  /// From differences, so that a single point comes back exactly.
  void mix() {
    const Index base = shares_[0].point;
    mixture_ = {points_.col(base), gains_[base]};
    for (const auto& [point, weight] : shares_) {
      mixture_.point += weight * (points_.col(point) - points_.col(base));
      mixture_.gain += weight * (gains_[point] - gains_[base]);
    }
  }

  /// The point toward which the objective falls fastest; -1 if it does toward none, beyond rounding.
  Index most_wanted() const {
    const Vector pull = target_ - mixture_.point;
    const double reach = target_.norm() + mixture_.point.norm();
    Index wanted = -1;
    double steepest = 0;
    for (Index j = 0; j < points_.cols(); ++j) {
      const double fall = (points_.col(j) - mixture_.point).dot(pull) + (gains_[j] - mixture_.gain);
      if (fall > steepest &&
          fall > 2 * epsilon * ((points_.col(j) - mixture_.point).norm() * reach + std::abs(gains_[j]))) {
        steepest = fall;
        wanted = j;
      }
    }
    return wanted;
  }

  /// Toward the minimum over the affine hull of the points in use. False if one of them dropped out on the
  /// way.
  bool descend() {
    const Index count = std::ssize(shares_) - 1;
    if (count == 0) return true;
    const Index base = shares_[0].point;
    Matrix edges(count, points_.rows());
    Vector slopes(count);
    for (Index j = 0; j < count; ++j) {
      edges.row(j) = points_.col(shares_[j + 1].point) - points_.col(base);
      slopes[j] = edges.row(j).dot(target_ - mixture_.point) + (gains_[shares_[j + 1].point] - gains_[base]);
    }
    // Where the edges depend on one another the objective is linear, and the step runs to the boundary.
    Matrix curvature = outer_square(edges);
    std::optional<Cholesky> factors;
    for (double growth = 1e-15; !factors && growth < 1; growth *= 100) {
      curvature.diagonal() = curvature.diagonal().array() * (1 + growth) + 1e-200;
      factors = Cholesky::of(curvature);
    }
    if (!factors) return true;
    Vector step(count + 1);
    step.tail(count) = factors->solve(slopes);
    step[0] = -step.tail(count).sum();
    double length = 1;
    Index blocking = -1;
    for (Index j = 0; j <= count; ++j) {
      if (shares_[j].weight + length * step[j] >= 0 || !(step[j] < 0)) continue;
      length = shares_[j].weight / -step[j];
      blocking = j;
    }
    for (Index j = 0; j <= count; ++j) shares_[j].weight += length * step[j];
    if (blocking >= 0) shares_.erase(shares_.begin() + blocking);
    mix();
    return blocking < 0;
  }

  const Matrix& points_;
  const Vector& gains_;
  const Vector& target_;
  std::vector<Share> shares_;
  Mixture mixture_;
};

}  // namespace

Mixture best_mixture(const Matrix& points, const Vector& gains, const Vector& target) {
  if (!std::isfinite(target.squaredNorm()))
    return {Vector::Constant(target.size(), not_a_number), not_a_number};
  return MixtureSearch(points, gains, target).run();
}

}  // namespace mirrorflow

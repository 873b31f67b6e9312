#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/optimum/polytope.hpp>

#include <algorithm>
#include <vector>

namespace mirrorflow {

namespace {

using Face = std::vector<Index>;  // the entries that are free to move

class ActiveSet {
 public:
  ActiveSet(const Polytope& set, const QuadraticModel& model) : set_(set), model_(model), x_(model.centre) {}

  std::optional<Vector> solve() {
    for (Index j = 0; j < x_.size(); ++j) {
      if (!on_bound(j)) free_.push_back(j);
    }
    Vector previous_minimum;
    for (Index iteration = 0; iteration < 100 + 10 * x_.size(); ++iteration) {
      const auto step = face_step();
      if (!step) return std::nullopt;
      if (!move_along(*step)) continue;
      const bool stalled = previous_minimum.size() > 0 && previous_minimum == x_;
      if (stalled || !release_bounds()) break;
      previous_minimum = x_;
    }
    return x_;
  }

 private:
  bool on_bound(Index j) const { return x_[j] <= set_.lower[j] || x_[j] >= set_.upper[j]; }
  Vector gradient() const { return model_.gradient + model_.hessian * (x_ - model_.centre); }

  /// The step to the minimum on the plane of the current face.
  std::optional<Vector> face_step() const {
    if (free_.empty()) return Vector();
    const auto factors = Cholesky::of(model_.hessian(free_, free_));
    if (!factors) return std::nullopt;
    Vector slope = gradient()(free_);
    if (!set_.unit_sum) return -factors->solve(slope);
    // The multiplier comes off before the solve, which a near-singular face would otherwise blow up.
    const Vector across = factors->solve(Vector::Ones(slope.size()));
    slope.array() -= slope.dot(across) / across.sum();
    const Vector step = -factors->solve(slope);
    return step + across * ((1 - x_.sum() - step.sum()) / across.sum());
  }

  Vector projected(Vector point) const {
    if (set_.unit_sum) {
      Vector sorted = point;
      std::sort(sorted.begin(), sorted.end(), std::greater<>());
      double sum = 0;
      double shift = 0;
      for (Index k = 0; k < sorted.size() && (k == 0 || sorted[k] > shift); ++k)
        shift = ((sum += sorted[k]) - 1) / static_cast<double>(k + 1);
      point.array() -= shift;
    }
    return point.cwiseMax(set_.lower(free_)).cwiseMin(set_.upper(free_));
  }

  /// True if the whole step stays in the set. Otherwise goes part of the way, and fixes the entries that hit
  /// a bound.
  bool move_along(const Vector& step) {
    const auto bound = [&](Index k) { return (step[k] < 0 ? set_.lower : set_.upper)[free_[k]]; };
    double room = 1;
    Index blocking = -1;
    for (Index k = 0; k < step.size(); ++k) {
      const double reach = step[k] == 0 ? infinity : (bound(k) - x_[free_[k]]) / step[k];
      if (reach < room) {
        room = reach;
        blocking = k;
      }
    }
    if (blocking < 0 || !cut_corner(step, room)) {
      x_(free_) += room * step;
      if (blocking >= 0) x_[free_[blocking]] = bound(blocking);
      x_ = x_.cwiseMax(set_.lower).cwiseMin(set_.upper);
    }
    if (blocking < 0) return true;
    Face still_free;
    for (Index k = 0; k < step.size(); ++k) {
      if (x_[free_[k]] != bound(k)) still_free.push_back(free_[k]);
    }
    free_ = still_free;
    return false;
  }

  /// A projected step that goes downhill fixes many entries at once, where the plain one fixes only the
  /// first.
  bool cut_corner(const Vector& step, double room) {
    const Vector slope = gradient()(free_);
    const Matrix curvature = model_.hessian(free_, free_);
    const auto change = [&](const Vector& move) { return move.dot(slope + curvature * move / 2); };
    const double plain = change(room * step);
    for (double length = 1; length > std::max(room, 1e-15); length /= 4) {
      const Vector trial = projected(x_(free_) + length * step);
      if (change(trial - x_(free_)) < plain) {
        x_(free_) = trial;
        return true;
      }
    }
    return false;
  }

  /// Frees the entries that the gradient pulls into the set. False if there are none: x is the minimum.
  bool release_bounds() {
    Vector pull = gradient();
    const Vector rounding =
        8 * epsilon *
        (model_.gradient.cwiseAbs() + model_.hessian.cwiseAbs() * (x_ - model_.centre).cwiseAbs());
    if (set_.unit_sum) pull.array() -= pull.dot(x_);
    std::erase_if(free_, [&](Index j) { return on_bound(j); });
    const std::size_t before = free_.size();
    for (Index j = 0; j < x_.size(); ++j) {
      if (on_bound(j) && (x_[j] <= set_.lower[j] ? -pull[j] : pull[j]) > rounding[j]) free_.push_back(j);
    }
    return free_.size() > before;
  }

  const Polytope& set_;
  const QuadraticModel& model_;
  Vector x_;
  Face free_;
};

}  // namespace

std::optional<Vector> minimize_over(const Polytope& set, const QuadraticModel& model) {
  return ActiveSet(set, model).solve();
}

}  // namespace mirrorflow

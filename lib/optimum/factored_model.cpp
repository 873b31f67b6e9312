#include <mirrorflow/lib/optimum/factored_model.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

#include <Eigen/QR>

#include <algorithm>
#include <vector>

namespace mirrorflow {

namespace {

/// The same products of columns, in no more rows than there are columns.
Matrix compressed(Matrix tall) {
  if (tall.rows() <= tall.cols()) return tall;
  const Eigen::HouseholderQR<Eigen::Ref<Matrix>> in_place(tall);
  return tall.topRows(tall.cols()).triangularView<Eigen::Upper>();
}

/// A decomposition in which the units of the columns do not decide the rank.
class Columns {
 public:
  Columns(const Matrix& matrix, double threshold) : lengths_(matrix.colwise().norm().transpose()) {
    stop_if_interrupted();
    lengths_ = (lengths_.array() > 0).select(lengths_, 1.0);
    factors_.setThreshold(threshold);
    if (matrix.cols() > 0) factors_.compute(matrix * lengths_.cwiseInverse().asDiagonal());
  }

  Index rank() const { return lengths_.size() == 0 ? 0 : factors_.rank(); }
  Vector solve(const Vector& right_side) const {
    if (rank() == 0) return Vector::Zero(lengths_.size());
    return Vector(factors_.solve(right_side)).cwiseQuotient(lengths_);
  }
  /// What these columns leave unexplained of others, in an orthonormal basis.
  Matrix remainder(Matrix others) const {
    if (rank() > 0) others.applyOnTheLeft(factors_.householderQ().setLength(rank()).transpose());
    return others.bottomRows(others.rows() - rank());
  }

 private:
  Vector lengths_;
  Eigen::CompleteOrthogonalDecomposition<Matrix> factors_;
};

/// On the sphere the minimum is that with some ridge, and the larger the ridge the shorter it is.
Vector minimum_in_ball(const FactoredModel& model, double radius, double threshold) {
  const Index size = model.centre.size();
  const auto with_ridge = [&](double weight) -> Vector {
    Matrix system(model.root.rows() + size, size);
    system << model.root, weight * Matrix::Identity(size, size);
    Vector residual(system.rows());
    residual << model.residual, weight * model.centre;
    return model.centre - Columns(system, threshold).solve(residual);
  };
  Vector inside = with_ridge(0);
  if (inside.norm() <= radius) return inside;
  double high = (model.residual - model.root * model.centre).norm() / radius;
  double low = 1e-40 * high;
  inside = with_ridge(high);
  while (high > (1 + 1e-13) * low) {
    const double middle = std::sqrt(low) * std::sqrt(high);
    Vector z = with_ridge(middle);
    const bool fits = z.norm() <= radius;
    (fits ? high : low) = middle;
    if (fits) inside = std::move(z);
  }
  // Rounding leaves it a little short of the sphere.
  return inside.norm() > (1 - 1e-6) * radius ? Vector(inside * (radius / inside.norm())) : inside;
}

/// The active-set method, for a box or the simplex.
class FaceSearch {
 public:
  FaceSearch(const FactoredModel& model, const Geometry& geometry, double threshold)
      : model_(model), threshold_(threshold), keeps_sum_(!geometry.is_projection()), z_(model.centre) {
    const Vector far = Vector::Constant(z_.size(), 1e300);
    lower_ = keeps_sum_ ? Vector(0 * far) : geometry.primal_of(-far);
    upper_ = keeps_sum_ ? far : geometry.primal_of(far);
    for (Index j = 0; j < z_.size(); ++j) {
      if (lower_[j] < z_[j] && z_[j] < upper_[j]) free_.push_back(j);
    }
  }

  std::optional<Vector> run() {
    for (Index round = 0; round < 10 * z_.size() + 20; ++round) {
      Matrix root = model_.root;
      std::vector<Index> moved = free_;
      // The shortest column makes up the sum, since a longer one would drown the others.
      const auto balance =
          std::ranges::min_element(moved, {}, [&](Index j) { return model_.root.col(j).norm(); });
      const Index balancing = keeps_sum_ ? *balance : -1;
      if (keeps_sum_) {
        root.colwise() -= model_.root.col(balancing);
        moved.erase(balance);
      }
      const Columns face(root(Eigen::indexing::all, moved), threshold_);
      const Vector residual = model_.residual + model_.root * (z_ - model_.centre);
      Vector step = Vector::Zero(z_.size());
      step(moved) = -face.solve(residual);
      if (keeps_sum_) step[balancing] = -step.sum();
      if (walk(step) && !release(root, face, residual)) return z_;
    }
    return std::nullopt;
  }

 private:
  /// False if a bound stopped it.
  bool walk(const Vector& step) {
    const Vector ahead = (step.array() > 0).select(upper_, lower_);
    const Vector room = (step.array() != 0).select((ahead - z_).cwiseQuotient(step), infinity);
    Index first = 0;
    const double share = std::min(1.0, room.minCoeff(&first));
    z_ = (z_ + share * step).cwiseMax(lower_).cwiseMin(upper_);
    if (share == 1) return true;
    z_[first] = ahead[first];
    std::erase(free_, first);
    return false;
  }

  /// Frees the variable that gains most by leaving its bound. False if none gains more than rounding.
  bool release(const Matrix& root, const Columns& face, const Vector& residual) {
    const Matrix columns = face.remainder(root);
    const Vector left = face.remainder(residual);
    double most = 1e-8 * residual.norm();
    Index best = -1;
    for (Index j = 0; j < z_.size(); ++j) {
      const double length = columns.col(j).norm();
      const double rounding = threshold_ * root.col(j).norm();
      if (length <= rounding || std::ranges::count(free_, j) > 0) continue;
      const double pull = (z_[j] == lower_[j] ? -1 : 1) * columns.col(j).dot(left) / length;
      if (pull <= most) continue;
      most = pull;
      best = j;
    }
    if (best >= 0) free_.push_back(best);
    return best >= 0;
  }

  const FactoredModel& model_;
  double threshold_;
  bool keeps_sum_;
  Vector z_;
  Vector lower_;
  Vector upper_;
  std::vector<Index> free_;
};

}  // namespace

double rank_threshold(Index rows, Index cols) {
  return 8 * epsilon * std::sqrt(static_cast<double>(rows * cols));
}

bool has_faint_direction(Matrix columns) {
  const double threshold = rank_threshold(columns.rows(), columns.cols());
  const Matrix small = compressed(std::move(columns));
  return Columns(small, 1e-4).rank() < Columns(small, threshold).rank();
}

bool has_factored_minimum(const Geometry& geometry) {
  const std::string name = geometry.name();
  return geometry.is_whole_space() || name == "ball" || name == "box" || name == "simplex";
}

std::optional<Vector> factored_minimum(FactoredModel model, const Geometry& geometry) {
  const Index size = model.centre.size();
  const double threshold = rank_threshold(model.root.rows(), size);
  model.root.conservativeResize(Eigen::NoChange, size + 1);
  model.root.col(size) = model.residual;
  const Matrix small = compressed(std::move(model.root));
  model.root = small.leftCols(size);
  model.residual = small.col(size);
  if (geometry.is_whole_space()) return model.centre - Columns(model.root, threshold).solve(model.residual);
  if (geometry.name() != "ball") return FaceSearch(model, geometry, threshold).run();
  return minimum_in_ball(model, geometry.primal_of(1e150 * Vector::Unit(size, 0))[0], threshold);
}

}  // namespace mirrorflow

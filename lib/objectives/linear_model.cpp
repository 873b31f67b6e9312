#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/random.hpp>

#include <utility>

namespace mirrorflow {

LinearModel::LinearModel(Dataset data, double ridge) : data_(std::move(data)), ridge_(ridge) {
  const DataMatrix& features = *data_.features;
  if (features.rows() == 0 || features.cols() == 0)
    refuse("the data has {} rows and {} features; it needs at least one of each", features.rows(),
           features.cols());
  if (data_.target.size() != features.rows())
    refuse("the data has {} rows and {} targets", features.rows(), data_.target.size());
  if (!(ridge >= 0)) refuse("the ridge is {}; it cannot be negative", ridge);
}

/// Calls visit(first row, targets, margins) on blocks of rows that fit the cache.
template <class Visit>
void LinearModel::for_row_blocks(TileIn x, Visit visit) const {
  constexpr Index block_rows = 96;
  for (Index first = 0; first < rows(); first += block_rows) {
    Scratch margins(x.rows(), std::min(block_rows, rows() - first));
    Scratch targets(margins.rows(), margins.cols());
    for (Index k = 0; k < margins.cols(); ++k) targets.col(k).setConstant(data_.target[first + k]);
    data_.features->margins(x, first, margins);
    visit(first, targets, margins);
  }
}

Lanes LinearModel::value(TileIn x) const {
  Lanes sum = Lanes::Zero(x.rows());
  for_row_blocks(x, [&](Index, TileIn targets, TileOut margins) {
    loss(targets, margins);
    sum += sum_components([](auto v) { return v; }, margins);
  });
  return sum / static_cast<double>(rows()) + ridge_ * squared_norm(x);
}

void LinearModel::gradient(TileIn x, TileOut out) const {
  out.setZero();
  for_row_blocks(x, [&](Index first, TileIn targets, TileOut margins) {
    loss_slope(targets, margins);
    data_.features->add_rows(margins, first, out);
  });
  out = out * (1 / static_cast<double>(rows())) + 2 * ridge_ * x;
}

void LinearModel::curvature(TileIn x, TileIn direction, TileOut out) const {
  out.setZero();
  for_row_blocks(x, [&](Index first, TileIn, TileOut margins) {
    Scratch along(margins);
    data_.features->margins(direction, first, along);
    loss_curvature(margins);
    along *= margins;
    data_.features->add_rows(along, first, out);
  });
  out = out * (1 / static_cast<double>(rows())) + 2 * ridge_ * direction;
}

Vector LinearModel::all_margins(const Vector& x) const {
  Vector margins(rows());
  data_.features->margins(as_tile(x), 0, into(margins));
  return margins;
}

Matrix LinearModel::hessian(const Vector& x) const {
  Vector weights = all_margins(x);
  loss_curvature(into(weights));
  Matrix result = data_.features->gram(weights / static_cast<double>(rows()));
  result.diagonal().array() += 2 * ridge_;
  return result;
}

/// Of A'A, by the Lanczos process, which needs only products with the data.
double LinearModel::largest_gram_eigenvalue() const {
  constexpr Index rounds = 200;
  Vector current(dimension());
  RandomStreams(0, 0, 1, Purpose::probing).normals(into(current));
  current.normalize();
  Vector previous = Vector::Zero(dimension());
  Matrix tridiagonal = Matrix::Zero(rounds + 1, rounds + 1);
  double top = 0;
  for (Index k = 0; k < rounds; ++k) {
    Vector next = -(k == 0 ? 0 : tridiagonal(k, k - 1)) * previous;
    data_.features->add_rows(as_tile(all_margins(current)), 0, into(next));
    tridiagonal(k, k) = next.dot(current);
    next -= tridiagonal(k, k) * current;
    tridiagonal(k + 1, k) = next.norm();
    const double before = std::exchange(top, eigenvalues(tridiagonal.topLeftCorner(k + 1, k + 1)).maxCoeff());
    if (top - before <= 1e-14 * top || next.norm() <= 1e-14 * top) break;
    previous = std::exchange(current, next.normalized());
  }
  return top;
}

std::optional<CurvatureBound> LinearModel::curvature_bound() const {
  const double weight = largest_loss_curvature() / static_cast<double>(rows());
  CurvatureBound bound{weight * largest_gram_eigenvalue() + 2 * ridge_, 2 * ridge_};
  if (dimension() <= max_dense_dimension) {
    bound.matrix = data_.features->gram(Vector::Constant(rows(), weight));
    bound.matrix.diagonal().array() += 2 * ridge_;
  }
  return bound;
}

void LinearModel::batch_gradient(TileIn x, TileIn draws, TileOut out) const {
  const auto row = [&](Index lane, Index k) {
    return static_cast<Index>(draws(lane, k) * static_cast<double>(rows()));
  };
  // Each lane has its own rows, so here the vectors run along the components instead.
  Scratch points(x.cols(), x.rows());
  points = x.transpose();
  Scratch margins(draws);
  Scratch targets(draws);
  for (Index lane = 0; lane < x.rows(); ++lane) {
    for (Index k = 0; k < draws.cols(); ++k) {
      margins(lane, k) = data_.features->margin(row(lane, k), &points(0, lane));
      targets(lane, k) = data_.target[row(lane, k)];
    }
  }
  loss_slope(targets, margins);
  margins /= static_cast<double>(draws.cols());
  points *= 2 * ridge_;
  for (Index lane = 0; lane < x.rows(); ++lane) {
    for (Index k = 0; k < draws.cols(); ++k)
      data_.features->add_row(row(lane, k), margins(lane, k), &points(0, lane));
  }
  out = points.transpose();
}

Vector LinearModel::gradient_variances(const Vector& x) const {
  Vector slopes = all_margins(x);
  loss_slope(as_tile(data_.target), into(slopes));
  const Vector mean = gradient_at(x) - 2 * ridge_ * x;
  Vector squares = Vector::Zero(dimension());
  Vector deviation(dimension());
  for (Index i = 0; i < rows(); ++i) {
    deviation = -mean;
    data_.features->add_row(i, slopes[i], deviation.data());
    squares += deviation.cwiseAbs2();
  }
  return squares / static_cast<double>(rows());
}

double LinearModel::row_smoothness(const Geometry& geometry) const {
  constexpr Index block_rows = 16;
  double top = 0;
  for (Index first = 0; first < rows(); first += block_rows) {
    const Tile block =
        data_.features->rows_as_columns(first, std::min(block_rows, rows() - first)).transpose();
    top = std::max(top, geometry.dual_norm_squared(block).maxCoeff());
  }
  return largest_loss_curvature() * top + geometry.smoothness({.largest = 2 * ridge_});
}

}  // namespace mirrorflow

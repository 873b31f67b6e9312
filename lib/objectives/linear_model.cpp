#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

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
  for_row_blocks(x, [&](Index, TileIn targets, TileIn margins) { sum += total_loss(targets, margins); });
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

double LinearModel::value_with(const Vector& x, const Vector& margins) const {
  double sum = 0;
  for (Index first = 0; first < rows(); first += block_rows) {
    const Index count = std::min(block_rows, rows() - first);
    const Vector targets = data_.target.segment(first, count);
    const Vector block = margins.segment(first, count);
    sum += total_loss(as_tile(targets), as_tile(block))[0];
  }
  return sum / static_cast<double>(rows()) + ridge_ * x.squaredNorm();
}

Vector LinearModel::slopes_at(Vector margins) const {
  loss_slope(as_tile(data_.target), into(margins));
  return margins;
}

Vector LinearModel::curvatures_at(Vector margins) const {
  loss_curvature(into(margins));
  return margins;
}

Matrix LinearModel::hessian(const Vector& x) const {
  Matrix result = data_.features->gram(curvatures_at(all_margins(x)) / static_cast<double>(rows()));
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
    stop_if_interrupted();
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
    return bound;
  }
  bound.diagonal = Vector::Constant(dimension(), 2 * ridge_);
  for (Index i = 0; i < rows(); ++i)
    data_.features->row(i).for_entries(
        [&](Index j, double entry) { bound.diagonal[j] += weight * entry * entry; });
  return bound;
}

void LinearModel::batch_gradient(TileIn x, TileIn draws, TileOut out) const {
  Scratch drawn(draws);
  Scratch targets(draws);
  Scratch margins(draws);
  drawn = draws * static_cast<double>(rows());
  for (Index i = 0; i < draws.size(); ++i) targets(i) = data_.target[static_cast<Index>(drawn(i))];
  data_.features->drawn_margins(x, drawn, margins);
  loss_slope(targets, margins);
  margins *= 1 / static_cast<double>(draws.cols());
  out = 2 * ridge_ * x;
  data_.features->add_drawn_rows(margins, drawn, out);
}

Vector LinearModel::gradient_variances(const Vector& x) const {
  const Vector slopes = slopes_at(all_margins(x));
  const Vector mean = gradient_at(x) - 2 * ridge_ * x;
  Vector squares = Vector::Zero(dimension());
  Vector absent = Vector::Constant(dimension(), static_cast<double>(rows()));
  for (Index i = 0; i < rows(); ++i) {
    data_.features->row(i).for_entries([&, slope = slopes[i]](Index j, double entry) {
      const double deviation = slope * entry - mean[j];
      squares[j] += deviation * deviation;
      absent[j] -= 1;
    });
  }
  return (squares + absent.cwiseProduct(mean.cwiseAbs2())) / static_cast<double>(rows());
}

double LinearModel::row_smoothness(const Geometry& geometry) const {
  double top = 0;
  for (Index first = 0; first < rows(); first += block_rows) {
    const Index count = std::min(block_rows, rows() - first);
    const auto row = [&](Index k) { return data_.features->row(first + k); };
    // Where the norm allows it, a sparse row is its entries and one zero for all the others.
    const bool squeezed = geometry.has_symmetric_norm();
    Index longest = 0;
    for (Index k = 0; k < count; ++k) longest = std::max(longest, std::ssize(row(k).values));
    Tile block = Tile::Zero(count, squeezed ? std::min(longest + 1, dimension()) : dimension());
    for (Index k = 0; k < count; ++k) {
      Index next = 0;
      row(k).for_entries([&](Index j, double entry) { block(k, squeezed ? next++ : j) = entry; });
    }
    top = std::max(top, geometry.dual_norm_squared(block).maxCoeff());
  }
  return largest_loss_curvature() * top + geometry.smoothness({.largest = 2 * ridge_});
}

}  // namespace mirrorflow

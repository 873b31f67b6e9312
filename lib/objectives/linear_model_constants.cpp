// What is asked of a loss over data before a run: its curvature, and the size of its noise.
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/linalg/product.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

#include <utility>

namespace mirrorflow {
namespace {

/// Of a positive semidefinite matrix, by the Lanczos process, which needs only products with it.
double largest_eigenvalue(Index size, const std::function<void(TileIn v, TileOut image)>& times) {
  constexpr Index rounds = 200;
  Vector current(size);
  RandomStreams(0, 0, 1, Purpose::probing).normals(into(current));
  current.normalize();
  Vector previous = Vector::Zero(size);
  Vector next(size);
  Vector diagonal(rounds);
  Vector beside(rounds);
  double top = 0;
  for (Index k = 0; k < rounds; ++k) {
    stop_if_interrupted();
    times(as_tile(current), into(next));
    next -= (k == 0 ? 0 : beside[k - 1]) * previous;
    diagonal[k] = next.dot(current);
    next -= diagonal[k] * current;
    beside[k] = next.norm();
    const double before =
        std::exchange(top, tridiagonal_eigenvalues(diagonal.head(k + 1), beside.head(k))[k]);
    if (top - before <= 1e-14 * top || beside[k] <= 1e-14 * top) break;
    previous.swap(current);
    current = next / beside[k];
  }
  return top;
}

}  // namespace

LinearModel::LinearModel(Dataset data, double ridge) : data_(std::move(data)), ridge_(ridge) {
  const DataMatrix& features = *data_.features;
  if (features.rows() == 0 || features.cols() == 0)
    refuse("the data has {} rows and {} features; it needs at least one of each", features.rows(),
           features.cols());
  if (data_.target.size() != features.rows())
    refuse("the data has {} rows and {} targets", features.rows(), data_.target.size());
  if (!(ridge >= 0)) refuse("the ridge is {}; it cannot be negative", ridge);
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

std::optional<CurvatureBound> LinearModel::curvature_bound() const {
  const double weight = largest_loss_curvature() / static_cast<double>(rows());
  CurvatureBound bound{2 * ridge_, 2 * ridge_};
  const bool has_matrix = dimension() <= max_dense_dimension;
  if (has_matrix) bound.matrix = data_.features->gram(Vector::Constant(rows(), weight));
  if (has_matrix && bound.matrix.size() <= 2 * stored_entries()) {
    bound.largest += largest_eigenvalue(
        dimension(), [&](TileIn v, TileOut image) { multiply(v, view(bound.matrix), image); });
  } else {
    bound.largest +=
        weight * largest_eigenvalue(dimension(), [&](TileIn v, TileOut image) { times_gram(v, image); });
  }
  if (has_matrix) {
    bound.matrix.diagonal().array() += 2 * ridge_;
    return bound;
  }
  bound.diagonal = Vector::Constant(dimension(), 2 * ridge_);
  for (Index i = 0; i < rows(); ++i)
    data_.features->row(i).for_entries(
        [&](Index j, double entry) { bound.diagonal[j] += weight * entry * entry; });
  return bound;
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

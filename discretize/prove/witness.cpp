#include <mirrorflow/discretize/prove/witness.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

#include <algorithm>

namespace mirrorflow::proof {
namespace {

Matrix stacked(const std::vector<Vector>& rows) {
  Matrix matrix(std::ssize(rows), rows[0].size());
  for (Index row = 0; row < matrix.rows(); ++row) matrix.row(row) = rows[row];
  return matrix;
}

/// A witness from the pieces of c, which has its minimum 0 at the origin and the smoothness 1.
Witness from_pieces(const FunctionClass& functions, const Matrix& slopes, const Vector& offsets,
                    const Vector& optimum, const Vector& tilt, double optimal_value) {
  const double mu = functions.convexity;
  const double bend = functions.smoothness - mu;
  const Vector shift = tilt - mu * optimum;
  const double level = optimal_value + mu / 2 * optimum.squaredNorm() - tilt.dot(optimum);
  Envelope function{shift.transpose(), Vector::Constant(1, level), functions.smoothness, mu};
  if (bend > 0) {
    function.slopes = (bend * slopes).rowwise() + shift.transpose();
    function.offsets = (bend * offsets + slopes * (shift - bend * optimum)).array() +
                       (level + shift.squaredNorm() / (2 * bend));
  }
  return {.function = std::move(function), .optimum = optimum};
}

}  // namespace

Coordinates::Coordinates(const UnknownProblem& problem, const gram::GramMatrix& gram, double negligible,
                         double stretch)
    : problem_(problem), numbers_(Vector::Zero(problem.symbols.count())) {
  const Symbols& symbols = problem.symbols;
  std::vector<Index> vectors;
  for (Index i = 0; i < symbols.count(); ++i) {
    const Index block = gram.places[i].block;
    const bool is_idle = block < 0 || (i == Symbols::optimum_symbol && gram.blocks[block].size() == 1 &&
                                       !problem.reads_origin());
    if (symbols[i].kind == Symbols::Kind::number) {
      numbers_[i] = stretch * stretch * gram(i, i);
    } else if (!is_idle) {
      vectors.push_back(i);
    }
  }
  axes_.setZero(1, symbols.count());
  if (vectors.empty()) return;
  Matrix scaled(vectors.size(), vectors.size());
  for (Index j = 0; j < scaled.cols(); ++j) {
    for (Index i = 0; i < scaled.rows(); ++i)
      scaled(i, j) = gram(vectors[i], vectors[j]) / (symbols[vectors[i]].size * symbols[vectors[j]].size);
  }
  const Spectrum found = spectrum(scaled);
  const Index rank =
      std::max<Index>(1, (found.values.array() > negligible * found.values.maxCoeff()).count());
  axes_.setZero(rank, symbols.count());
  for (Index axis = 0; axis < rank; ++axis) {
    const Index place = scaled.cols() - 1 - axis;
    const double length = std::copysign(stretch * std::sqrt(found.values[place]), found.vectors(0, place));
    for (Index i = 0; i < scaled.rows(); ++i)
      axes_(axis, vectors[i]) = length * found.vectors(i, place) * symbols[vectors[i]].size;
  }
  if (problem.starts_at_origin)
    axes_.col(Symbols::optimum_symbol) -= (*this)(problem.known_start().value_or(Vec{}));
}

Vector Coordinates::operator()(const Vec& v) const {
  Vector sum = Vector::Zero(axes_.rows());
  for (const gram::Coefficient& entry : v.entries) sum += entry.value * axes_.col(entry.symbol);
  return sum;
}

double Coordinates::operator()(const Form& form) const {
  double sum = 0;
  for (const auto& [weight, left, right] : form.products)
    sum += weight * ((*this)(left).dot((*this)(right)) +
                     numbers_[left.entries[0].symbol] * left.entries[0].value * right.entries[0].value);
  return sum;
}

Witness Coordinates::witness(const Vec& otherwise_start) const {
  const Coordinates& at = *this;
  const Vector optimum = at(UnknownProblem::optimum());
  std::vector<Vector> slopes;
  std::vector<double> offsets;
  for (const UnknownProblem::Sample& sample : problem_.samples()) {
    const Vector slope = at(sample.slope);
    // No piece may rise above the one that keeps the minimum at x*.
    const double offset = std::min(0.0, at(sample.level) - slope.dot(at(sample.point) - optimum - slope));
    const auto same = std::ranges::find_if(
        slopes, [&](const Vector& other) { return (other - slope).norm() <= 1e-7 * slope.norm(); });
    if (same != slopes.end()) continue;
    slopes.push_back(slope);
    offsets.push_back(offset);
  }
  const Vector tilt = at(problem_.optimum_gradient());
  Witness found =
      from_pieces(problem_.functions(), stacked(slopes), Vector::Map(offsets.data(), std::ssize(offsets)),
                  optimum, tilt, at(problem_.known_optimal_value()));
  // x* stays optimal on the set only if no point of that lies downhill from it.
  const auto uphill = [&](const Vec& point) -> Vector {
    const double fall = -tilt.dot(at(point) - optimum);
    return fall > 0 ? Vector(at(point) + fall / tilt.squaredNorm() * tilt) : at(point);
  };
  found.start = uphill(problem_.known_start().value_or(otherwise_start));
  if (problem_.functions().constraint != Constraint::none) {
    std::vector<Vector> vertices;
    std::ranges::transform(problem_.feasible_points(), std::back_inserter(vertices), uphill);
    found.vertices = stacked(vertices);
  }
  return found;
}

std::vector<Witness> quadratic_witnesses(const FunctionClass& functions) {
  // The curvature is L between two pieces, so they are put far apart.
  constexpr double far = 1e9;
  std::vector<Witness> found;
  // Below L too, since a step of 1/L would end on the optimum at once.
  for (const auto& [share, size] : {std::pair(1.0, 1), {0.0, 1}, {1.0, 2}, {0.9, 1}, {0.4, 1}}) {
    if (share < 1 && functions.convexity == functions.smoothness) continue;
    Matrix slopes = Matrix::Zero(share > 0 ? 3 : 1, size);
    if (share > 0) slopes.col(0) << 0, far, -far;
    FunctionClass own = functions;
    if (share > 0 && share < 1) own.smoothness = std::lerp(functions.convexity, functions.smoothness, share);
    const Vector zero = Vector::Zero(size);
    found.push_back(from_pieces(own, slopes, Vector::Zero(slopes.rows()), zero, zero, 0));
    found.back().start = Vector::Ones(size);
  }
  return found;
}

}  // namespace mirrorflow::proof

#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/logistic.hpp>
#include <mirrorflow/lib/optimum/optimum.hpp>

#include <algorithm>
#include <array>

namespace mirrorflow {

namespace {

/// The loss is 1e-5 here, which is far above what a search can resolve.
constexpr double sure_margin = 11.5;

/// Each column has the changes of one row's margin along some lines.
bool is_separable(const Matrix& margins) {
  if (margins.isZero(0)) return false;
  const Logistic smaller({dense_data(margins), Vector::Ones(margins.cols())}, 0);
  try {
    find_optimum(smaller, *euclidean(), Vector::Zero(margins.rows()), *smaller.curvature_bound());
    return false;
  } catch (const InputError&) {
    return true;
  }
}

/// However many features there are, no more lines than rows make a difference.
Matrix margins_along_all_lines(const Dataset& data) {
  Matrix signed_rows =
      data.target.asDiagonal() * data.features->rows_as_columns(0, data.features->rows()).transpose();
  for (auto column : signed_rows.colwise()) column.normalize();
  const Matrix products = outer_square(signed_rows);
  // Independent rows can have any margins, such as all 1.
  if (const auto factors = Cholesky::of(products); factors && factors->weakest_pivot() > 1e-8)
    return Matrix::Ones(1, data.features->rows());
  const Spectrum found = spectrum(products);
  const Index rank = (found.values.array() > 1e-13 * found.values.maxCoeff()).count();
  return found.vectors.rightCols(rank).transpose();
}

/// The commonest case, such as a rare category with one label. It needs no search.
bool has_separating_column(const Dataset& data, const std::vector<Index>& loose) {
  std::vector<std::array<bool, 2>> has_sign(data.features->cols());
  for (Index i = 0; i < data.features->rows(); ++i) {
    data.features->row(i).for_entries([&, label = data.target[i]](Index j, double entry) {
      if (entry != 0) has_sign[j][label * entry > 0 ? 1 : 0] = true;
    });
  }
  return std::ranges::any_of(loose, [&](Index j) { return has_sign[j][0] != has_sign[j][1]; });
}

/// A column for each row that is not in doubt: how its margin changes along the lines that change no margin
/// of those that are.
Matrix margins_along_unseen_lines(const Dataset& data, const Vector& in_doubt,
                                  const std::vector<Index>& loose) {
  const DataMatrix& features = *data.features;
  const Matrix gram = features.gram(in_doubt)(loose, loose);
  const Vector inverse_units =
      (gram.diagonal().array() > 0).select(gram.diagonal().cwiseSqrt().cwiseInverse(), 1.0);
  const Matrix scaled = inverse_units.asDiagonal() * gram * inverse_units.asDiagonal();
  if (const auto factors = Cholesky::of(scaled); factors && factors->weakest_pivot() > 1e-8) return {};
  const Spectrum found = spectrum(scaled);
  const Index count = (found.values.array() <= 1e-14 * found.values.maxCoeff()).count();
  Matrix margins(count, (in_doubt.array() == 0).count());
  for (Index i = 0, next = 0; i < features.rows(); ++i) {
    if (in_doubt[i] > 0) continue;
    const Vector row = features.rows_as_columns(i, 1)(loose, 0).cwiseProduct(inverse_units);
    const Vector along = data.target[i] * (found.vectors.leftCols(count).transpose() * row);
    // A row that these lines do not move must not seem to hold them back by its rounding.
    margins.col(next++) = (along.array().abs() > 1e-8 * row.norm()).select(along, 0.0);
  }
  return margins;
}

}  // namespace

/// There is no minimum if some line raises a row's margin and lowers none. At the end of a search the rows
/// that it raises have losses near zero, so it must be a line that the other rows do not see.
bool Logistic::falls_forever(const Vector& x, const std::vector<Index>& loose) const {
  if (ridge() > 0 || loose.empty()) return false;
  const Vector in_doubt = (all_margins(x).cwiseProduct(data().target).array() < sure_margin).cast<double>();
  if (has_separating_column(data(), loose) || (in_doubt.isZero(0) && std::ssize(loose) == dimension()))
    return true;
  const bool is_wide =
      rows() < dimension() && rows() * dimension() <= max_dense_dimension * max_dense_dimension;
  if (is_wide && std::ssize(loose) == dimension()) return is_separable(margins_along_all_lines(data()));
  if (in_doubt.isOnes(0) || dimension() > max_dense_dimension) return false;
  return is_separable(margins_along_unseen_lines(data(), in_doubt, loose));
}

}  // namespace mirrorflow

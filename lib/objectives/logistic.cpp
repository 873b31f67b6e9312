#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/optimum/optimum.hpp>
#include <mirrorflow/lib/tile/exp_log.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace mirrorflow {

namespace {

/// The loss is log(1 + exp(-label * margin)), with labels of -1 and 1.
class Logistic final : public LinearModel {
 public:
  using LinearModel::LinearModel;

  /// There is no minimum if some line raises a row's margin and lowers none. At the end of a search the rows
  /// that it raises have losses near zero, so it must be a line that the other rows do not see.
  bool falls_forever(const Vector& x, const std::vector<Index>& loose) const override {
    if (ridge() > 0 || loose.empty()) return false;
    const Vector in_doubt = (all_margins(x).cwiseProduct(data().target).array() < sure_margin).cast<double>();
    if (has_separating_column(loose) || (in_doubt.isZero(0) && std::ssize(loose) == dimension())) return true;
    const bool is_wide =
        rows() < dimension() && rows() * dimension() <= max_dense_dimension * max_dense_dimension;
    if (is_wide && std::ssize(loose) == dimension()) return is_separable(margins_along_all_lines());
    if (in_doubt.isOnes(0) || dimension() > max_dense_dimension) return false;
    return is_separable(margins_along_unseen_lines(in_doubt, loose));
  }

 private:
  /// The loss is 1e-5 here, which is far above what a search can resolve.
  static constexpr double sure_margin = 11.5;

  /// Each column has the changes of one row's margin along some lines.
  static bool is_separable(const Matrix& margins) {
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
  Matrix margins_along_all_lines() const {
    Matrix signed_rows = data().target.asDiagonal() * data().features->rows_as_columns(0, rows()).transpose();
    for (auto column : signed_rows.colwise()) column.normalize();
    const Matrix products = outer_square(signed_rows);
    // Independent rows can have any margins, such as all 1.
    if (const auto factors = Cholesky::of(products); factors && factors->weakest_pivot() > 1e-8)
      return Matrix::Ones(1, rows());
    const Spectrum found = spectrum(products);
    const Index rank = (found.values.array() > 1e-13 * found.values.maxCoeff()).count();
    return found.vectors.rightCols(rank).transpose();
  }

  /// The commonest case, such as a rare category with one label. It needs no search.
  bool has_separating_column(const std::vector<Index>& loose) const {
    std::vector<std::array<bool, 2>> has_sign(dimension());
    for (Index i = 0; i < rows(); ++i) {
      data().features->row(i).for_entries([&, label = data().target[i]](Index j, double entry) {
        if (entry != 0) has_sign[j][label * entry > 0 ? 1 : 0] = true;
      });
    }
    return std::ranges::any_of(loose, [&](Index j) { return has_sign[j][0] != has_sign[j][1]; });
  }

  /// A column for each row that is not in doubt: how its margin changes along the lines that change no margin
  /// of those that are.
  Matrix margins_along_unseen_lines(const Vector& in_doubt, const std::vector<Index>& loose) const {
    const DataMatrix& features = *data().features;
    const Matrix gram = features.gram(in_doubt)(loose, loose);
    const Vector inverse_units =
        (gram.diagonal().array() > 0).select(gram.diagonal().cwiseSqrt().cwiseInverse(), 1.0);
    const Matrix scaled = inverse_units.asDiagonal() * gram * inverse_units.asDiagonal();
    if (const auto factors = Cholesky::of(scaled); factors && factors->weakest_pivot() > 1e-8) return {};
    const Spectrum found = spectrum(scaled);
    const Index count = (found.values.array() <= 1e-14 * found.values.maxCoeff()).count();
    Matrix margins(count, (in_doubt.array() == 0).count());
    for (Index i = 0, next = 0; i < rows(); ++i) {
      if (in_doubt[i] > 0) continue;
      const Vector row = features.rows_as_columns(i, 1)(loose, 0).cwiseProduct(inverse_units);
      const Vector along = data().target[i] * (found.vectors.leftCols(count).transpose() * row);
      // A row that these lines do not move must not seem to hold them back by its rounding.
      margins.col(next++) = (along.array().abs() > 1e-8 * row.norm()).select(along, 0.0);
    }
    return margins;
  }

  /// A loss is max(miss, 0) + log(1 + exp(-|miss|)). The logarithms add up to that of a product, which is
  /// carried less 1 so that small losses keep their digits.
  Lanes total_loss(TileIn targets, TileIn margins) const override {
    Scratch odds(margins);
    map_elements(odds, [](auto margin) { return exponential(at_most(margin, -margin)); }, margins);
    const auto update = [](auto& totals, auto margin, auto label, auto small) {
      totals[0] += at_least(-label * margin, decltype(margin){});
      totals[1] = totals[1] * (1 + small) + small;
    };
    auto [misses, product] = fold_components<2>({}, update, margins, targets, odds);
    map_elements(product, [](auto excess) { return log_one_plus(excess); }, product);
    return misses + product;
  }

  void loss_slope(TileIn targets, TileOut margins) const override {
    const auto rule = [](auto margin, auto label) { return -label / (1 + exponential(label * margin)); };
    map_elements(margins, rule, margins, targets);
  }

  void loss_curvature(TileOut margins) const override {
    const auto rule = [](auto margin) {
      const auto odds = exponential(at_most(margin, -margin));
      return odds / ((1 + odds) * (1 + odds));
    };
    map_elements(margins, rule, margins);
  }

  double largest_loss_curvature() const override { return 0.25; }
};

}  // namespace

std::shared_ptr<const Objective> logistic(Dataset data, double ridge) {
  const std::set<double> labels(data.target.begin(), data.target.end());
  if (labels.size() != 2)
    refuse("logistic regression needs a target with two labels; this one has {}", labels.size());
  for (double& label : data.target) label = label == *labels.begin() ? -1 : 1;
  return std::make_shared<Logistic>(std::move(data), ridge);
}

}  // namespace mirrorflow

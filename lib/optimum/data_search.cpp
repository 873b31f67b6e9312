// A column with a large offset differs from a constant only in digits that the Hessian has lost. A search
// that relies on the Hessian then settles without having moved along that difference.

#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/optimum/data_search.hpp>
#include <mirrorflow/lib/optimum/factored_model.hpp>
#include <mirrorflow/lib/optimum/search.hpp>

#include <numeric>

namespace mirrorflow {

namespace {

/// Of the value. The estimate that it is compared with is several times the usual error.
constexpr double tolerated_rounding = 1e-5;

[[noreturn]] void refuse_blurred() {
  throw NoMinimum(
      "rounding hides the minimum, since a column has an offset far above its spread, or columns are nearly "
      "dependent. Set problem.standardize = true, subtract the offset in the data, or leave a column out");
}

bool is_well_conditioned(const CurvatureBound& curvature) {
  if (curvature.smallest > 1e-8 * curvature.largest) return true;
  const auto factors = curvature.matrix.size() > 0 ? Cholesky::of(curvature.matrix) : std::nullopt;
  return factors && factors->weakest_pivot() > 1e-8;
}

/// The least spread of a column as a share of its size, among those that vary by more than rounding.
double thinnest_spread(const DataMatrix& features) {
  const Vector first = features.rows_as_columns(0, 1);
  Vector squares = Vector::Zero(first.size());
  Vector absent = Vector::Constant(first.size(), static_cast<double>(features.rows()));
  for (Index i = 0; i < features.rows(); ++i) {
    features.row(i).for_entries([&](Index j, double entry) {
      squares[j] += (entry - first[j]) * (entry - first[j]);
      absent[j] -= 1;
    });
  }
  squares += absent.cwiseProduct(first.cwiseAbs2());
  const Vector shares =
      (squares / static_cast<double>(features.rows())).cwiseSqrt().cwiseQuotient(first.cwiseAbs());
  return (shares.array() > 4 * epsilon).select(shares, infinity).minCoeff();
}

/// Newton's method, with each step as a least-squares problem in the data.
class DataSearch {
 public:
  DataSearch(const LinearModel& loss, const Search& search)
      : loss_(loss),
        search_(search),
        count_(static_cast<double>(loss.rows())),
        features_(loss.data().features->rows_as_columns(0, loss.rows()).transpose()),
        negligible_(1e-17 * loss.value_at(Vector::Zero(loss.dimension()))) {}

  /// The square root of the Hessian for these second derivatives of the rows' losses.
  Matrix root(const Vector& weights) const {
    const Index extra = loss_.ridge() > 0 ? loss_.dimension() : 0;
    Matrix result(loss_.rows() + extra, loss_.dimension());
    result.topRows(loss_.rows()) = (weights / count_).cwiseSqrt().asDiagonal() * features_;
    result.bottomRows(extra) = std::sqrt(2 * loss_.ridge()) * Matrix::Identity(extra, loss_.dimension());
    return result;
  }

  /// Nothing if it does not settle, or rounding hides the value there. A minimum is left as it is.
  std::optional<Vector> from(Vector x) const {
    for (int count = 0; count < 200; ++count) {
      const Point at = point(x);
      const std::optional<Vector> target = factored_minimum(model(at), search_.geometry);
      if (!target || !target->allFinite()) break;
      const Vector step = *target - x;
      const Vector change = features_ * step;
      const double gain = std::abs(at.slopes.dot(change) / count_ + 2 * loss_.ridge() * x.dot(step));
      const double blur = at.weights.dot(at.rounding.cwiseAbs2()) / count_;
      const bool settled = gain <= 1e-13 * at.value + negligible_ + 16 * blur;
      const double share = settled ? 0 : falling_share(at, step, change, gain);
      if (share > 0) {
        x = share == 1 ? *target : Vector(x + share * step);
        continue;
      }
      if (levels_off(at, step, change)) Search::refuse_unbounded();
      const double doubt = at.slopes.cwiseProduct(at.rounding).norm() / count_ + gain;
      if (!settled && gain > 1e-9 * at.value) break;
      if (doubt <= tolerated_rounding * at.value + 1e5 * negligible_) return x;
      break;
    }
    return std::nullopt;
  }

 private:
  struct Point {
    Vector x;
    Vector margins;
    Vector rounding;  ///< of the margins
    Vector slopes;
    Vector weights;
    double value = 0;
  };

  Point point(const Vector& x) const {
    const Vector margins = features_ * x;
    const Vector slopes = loss_.slopes_at(margins);
    // A row that is far on the wrong side has a slope but no curvature.
    const Vector least_weights = 1e-4 * slopes.array().abs().min(1) / (1 + margins.array().abs());
    return {x,
            margins,
            epsilon / 2 * features_.cwiseAbs().lazyProduct(x.cwiseAbs()),
            slopes,
            loss_.curvatures_at(margins).cwiseMax(least_weights).cwiseMax(1e-200),
            loss_.value_with(x, margins)};
  }

  FactoredModel model(const Point& at) const {
    FactoredModel result{at.x, root(at.weights), {}};
    const Index extra = result.root.rows() - loss_.rows();
    result.residual.resize(result.root.rows());
    result.residual.head(loss_.rows()) = at.slopes.cwiseQuotient((count_ * at.weights).cwiseSqrt());
    result.residual.tail(extra) = std::sqrt(2 * loss_.ridge()) * at.x.head(extra);
    return result;
  }

  /// The margins are moved rather than computed afresh, so that their rounding does not hide a small fall.
  double falling_share(const Point& at, const Vector& step, const Vector& change, double gain) const {
    for (double share = 1; share * gain > epsilon * at.value; share /= 2) {
      if (loss_.value_with(at.x + share * step, at.margins + share * change) < at.value - share * gain / 10)
        return share;
    }
    return 0;
  }

  /// Whether the last step, which gains nothing, still makes some rows surer and none less sure.
  bool levels_off(const Point& at, const Vector& step, const Vector& change) const {
    if (loss_.is_quadratic() || loss_.ridge() > 0) return false;
    const Vector& labels = loss_.data().target;
    if (search_.geometry.is_whole_space() && (at.margins.cwiseProduct(labels) - at.rounding).minCoeff() > 0)
      return true;
    const Vector surer = change.cwiseProduct(labels);
    return search_.is_open_along(step) && surer.minCoeff() > -1e-3 * surer.maxCoeff() &&
           (surer.array() > 0.3 + 1e-3 * at.margins.array().abs()).any();
  }

  const LinearModel& loss_;
  const Search& search_;
  double count_;
  Matrix features_;
  double negligible_;
};

/// Whether a dense copy of the data and its decomposition take no more than seconds.
bool is_affordable(const LinearModel& loss) {
  const auto cols = static_cast<double>(loss.dimension());
  const double rows = static_cast<double>(loss.rows()) + (loss.ridge() > 0 ? cols : 0);
  return cols <= max_dense_dimension && rows * cols <= 2e7 && rows * cols * std::min(rows, cols) <= 4e9;
}

}  // namespace

Vector find_checked_optimum(const Objective& objective, const Geometry& geometry, const Vector& start,
                            const CurvatureBound& curvature) {
  const auto plain_search = [&] { return find_optimum(objective, geometry, start, curvature); };
  const auto* loss = dynamic_cast<const LinearModel*>(&objective);
  if (loss == nullptr || is_well_conditioned(curvature)) return plain_search();
  const bool can_check = is_affordable(*loss) && has_factored_minimum(geometry);
  const bool sees_data =
      can_check || (loss->is_quadratic() && geometry.is_whole_space() && start.size() <= max_dense_dimension);
  const double spread = thinnest_spread(*loss->data().features);
  if (spread < (sees_data ? 10 * rank_threshold(loss->rows() + start.size(), start.size()) : 1e-5))
    refuse_blurred();
  if (!can_check) return plain_search();

  const Search search{objective, geometry, start, curvature};
  const DataSearch by_data(*loss, search);
  // Another column may repeat what an offset hides, and yet be held by a bound.
  if (spread > 1e-4 && !has_faint_direction(by_data.root(Vector::Ones(loss->rows())))) return plain_search();
  const Vector centre = geometry.primal_of(Vector::Zero(start.size()));
  std::vector<Vector> starts{centre};
  try {
    starts.insert(starts.begin(), plain_search());
  } catch (const NoMinimum&) {
    // Only a refusal that needs no search is to be trusted on such data.
    std::vector<Index> all(start.size());
    std::iota(all.begin(), all.end(), 0);
    if (geometry.is_whole_space() && loss->falls_forever(centre, all)) throw;
  }
  for (const Vector& from : starts) {
    if (auto found = by_data.from(from)) return std::move(*found);
  }
  refuse_blurred();
}

}  // namespace mirrorflow

// A change at step h is c h^p (1 + b1 x + b2 x^2 + b3 x^3), where x is a power of h over an unknown scale and
// the b are standard normal. Each scale and power is a shape. The distribution of p is the mixture of those
// under all shapes, weighted by how well each predicts the changes.

#include <mirrorflow/discretize/study/order_fit.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace mirrorflow {

namespace {

constexpr double lowest_order = -1;
constexpr double order_cell = 0.01;
constexpr Index order_cells = 801;

double order_at(Index cell) { return lowest_order + order_cell * static_cast<double>(cell); }

struct ErrorShape {
  Index start = 0;    ///< the halving at which x is 1/2; earlier ones follow no law
  double power = 1;   ///< of h in x
  double hidden = 0;  ///< about the relative size, at the last clear change, of a term of lower order
  double prior = 1;
};

std::vector<ErrorShape> error_shapes(const Changes& changes) {
  // With N steps the next term is seldom much below 1/N of the leading one.
  const Index earliest = -std::clamp(std::ilogb(changes.first_steps) - 1, 0, 4);
  std::vector<ErrorShape> shapes;
  for (Index start = earliest; start < changes.means.size(); ++start) {
    shapes.push_back({start, 1, 0, 0.78});
    // Kinks and roots bring half powers.
    shapes.push_back({start, 0.5, 0, 0.2});
    for (const double hidden : {-0.3, -0.1, 0.1, 0.3, 1.0}) shapes.push_back({start, 1, hidden, 0.004});
  }
  return shapes;
}

/// The likelihood of an order under one shape, with c and the b integrated out.
class ShapeLikelihood {
 public:
  ShapeLikelihood(const Changes& changes, const ErrorShape& shape)
      : lawless_(std::max<Index>(shape.start, 0)), count_(changes.means.size() - lawless_) {
    means_.resize(count_);
    sizes_.resize(count_);
    with_hidden_.resize(count_);
    noise_.resize(count_, count_);
    bias_.resize(count_, count_);
    const Index clear = changes.last_clear();
    const auto x = [&](Index k) {
      return std::exp2(-1 - shape.power * static_cast<double>(k - shape.start));
    };
    const auto hidden = [&](Index k) { return std::ldexp(shape.hidden, static_cast<int>(k - clear)); };
    for (Index i = 0; i < count_; ++i) {
      const Index k = lawless_ + i;
      sizes_[i] = std::hypot(changes.means[k], std::sqrt(changes.covariance(k, k)));
      with_hidden_[i] = 1 + hidden(k);
      means_[i] = changes.means[k] / sizes_[i];
      for (Index j = 0; j <= i; ++j) {
        const Index l = lawless_ + j;
        const double both = x(k) * x(l);
        noise_(i, j) = changes.covariance(k, l) / sizes_[i] / sizes_[j];
        bias_(i, j) = both * (1 + both * (1 + both)) + hidden(k) * hidden(l) / 9;
      }
      // No series is exact, least of all at its longest steps.
      bias_(i, i) += std::pow(0.003, 2) + std::pow(x(k), 4) / 8;
    }
    factor_ = noise_;
    law_ = solved_law_ = solved_means_ = means_;
  }

  /// Cholesky's factorization is written out, since it runs thousands of times on a few numbers.
  double logarithm_at(double order) {
    // The density of a change that follows no law, in units of its size: either sign, within a factor of 7.
    constexpr double lawless_density = 1.0 / 4;
    const double ratio = std::exp2(-order);
    double leading = sizes_[0];
    double determinant = 1;
    double law_law = 0;
    double law_means = 0;
    double means_means = 0;
    for (Index i = 0; i < count_; ++i, leading *= ratio) {
      law_[i] = leading / sizes_[i];
      double law = law_[i] * with_hidden_[i];
      double mean = means_[i];
      for (Index j = 0; j <= i; ++j) {
        double rest = noise_(i, j) + bias_(i, j) * law_[i] * law_[j];
        for (Index k = 0; k < j; ++k) rest -= factor_(i, k) * factor_(j, k);
        if (j == i && !(rest > 0)) return -infinity;
        factor_(i, j) = j == i ? std::sqrt(rest) : rest / factor_(j, j);
        if (j == i) break;
        law -= factor_(i, j) * solved_law_[j];
        mean -= factor_(i, j) * solved_means_[j];
      }
      law = solved_law_[i] = law / factor_(i, i);
      mean = solved_means_[i] = mean / factor_(i, i);
      determinant *= factor_(i, i);
      law_law += law * law;
      law_means += law * mean;
      means_means += mean * mean;
    }
    const double misfit = std::max(0.0, means_means - law_means * law_means / law_law);
    const double logarithm = static_cast<double>(lawless_ + 1) * std::log(lawless_density) - misfit / 2 -
                             std::log(determinant * std::sqrt(law_law)) -
                             static_cast<double>(count_ - 1) * std::log(2 * std::numbers::pi) / 2;
    return std::isfinite(logarithm) ? logarithm : -infinity;
  }

  /// For each cell; zero where a coarse scan finds it negligible.
  std::vector<double> densities() {
    constexpr Index stride = 10;
    std::vector<double> coarse;
    for (Index cell = 0; cell < order_cells; cell += stride) coarse.push_back(logarithm_at(order_at(cell)));
    const double least = std::ranges::max(coarse) - 12;
    std::vector<double> fine(order_cells);
    for (Index k = 0; k + 1 < std::ssize(coarse); ++k) {
      if (!(std::max(coarse[k], coarse[k + 1]) > least)) continue;
      const bool is_flat =
          std::abs(coarse[k + 1] - coarse[k]) < 0.5 && k > 0 && std::abs(coarse[k] - coarse[k - 1]) < 0.5;
      for (Index j = 0; j < stride; ++j) {
        fine[k * stride + j] =
            std::exp(is_flat ? std::lerp(coarse[k], coarse[k + 1], static_cast<double>(j) / stride)
                             : logarithm_at(order_at(k * stride + j)));
      }
    }
    return fine;
  }

 private:
  Index lawless_;
  Index count_;
  Vector sizes_;  // the units of the others
  Vector means_;
  Vector with_hidden_;  // relative to the leading term
  Matrix noise_;
  Matrix bias_;  // relative to the leading term
  Matrix factor_;
  Vector law_;
  Vector solved_law_;
  Vector solved_means_;
};

double order_quantile(const std::vector<double>& masses, double share) {
  double left = share * std::accumulate(masses.begin(), masses.end(), 0.0);
  for (Index cell = 0; cell < order_cells; left -= masses[cell++]) {
    if (masses[cell] >= left) return order_at(cell) + order_cell * (left / masses[cell] - 0.5);
  }
  return not_a_number;
}

}  // namespace

Index Changes::last_clear() const {
  Index last = means.size() - 1;
  while (last >= 0 && !(std::abs(means[last]) > 4 * std::sqrt(covariance(last, last)))) --last;
  return last;
}

Estimate limiting_order(const Changes& changes) {
  std::vector<double> masses(order_cells);
  const Index spacing = std::lround(changes.order_spacing / order_cell);
  for (const ErrorShape& shape : error_shapes(changes)) {
    const std::vector<double> densities = ShapeLikelihood(changes, shape).densities();
    for (Index cell = 0; cell < order_cells; ++cell) {
      // A hidden term may win in the end or be a passing bend, so both orders stay open.
      const Index other = shape.hidden > 0 ? std::max<Index>(cell - spacing, 0) : cell;
      for (const Index target : {cell, other}) masses[target] += shape.prior * densities[cell];
    }
  }
  return {order_quantile(masses, 0.5), order_quantile(masses, 0.025) - order_cell,
          order_quantile(masses, 0.975) + order_cell};
}

}  // namespace mirrorflow

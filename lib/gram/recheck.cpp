#include <mirrorflow/lib/gram/certificate.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

#include <algorithm>

namespace mirrorflow::gram {
namespace {

/// The facts less the claim, as a symmetric matrix, and beside each entry the sum of the sizes of its terms.
struct Remainder {
  explicit Remainder(const Certificate& certificate) {
    Index size = 0;
    const auto each_product = [&](const auto& visit) {
      for (const Product& product : certificate.claim.products) visit(-1.0, product);
      for (const Certificate::Fact& fact : certificate.facts) {
        for (const Product& product : fact.form.products) {
          if (fact.weight != 0) visit(fact.weight, product);
        }
      }
    };
    each_product([&](double /*weight*/, const Product& product) {
      size =
          std::max({size, product.left.entries.back().symbol + 1, product.right.entries.back().symbol + 1});
    });
    sums = terms = Matrix::Zero(size, size);
    each_product([&](double weight, const Product& product) {
      for (const Coefficient& a : product.left.entries) {
        for (const Coefficient& b : product.right.entries) {
          const double half = weight * product.weight * a.value * b.value / 2;
          for (const auto& [i, j] : {std::pair(a.symbol, b.symbol), std::pair(b.symbol, a.symbol)}) {
            sums(i, j) += half;
            terms(i, j) += std::abs(half);
          }
        }
      }
    });
  }

  Matrix sums;
  Matrix terms;
};

/// If the entries that are at most `negligible` of their terms count as changed to zero.
double slack_without(double negligible, Matrix sums, const Matrix& terms) {
  double slack = 0;
  std::vector<Index> coupled;
  for (Index j = 0; j < sums.cols(); ++j) {
    bool is_coupled = false;
    for (Index i = 0; i < sums.rows(); ++i) {
      if (i == j || sums(i, j) == 0) continue;
      // A symbol whose square no term has may be as long as it likes, so its products must cancel.
      const double share = std::abs(sums(i, j)) / terms(i, j);
      if (terms(i, i) == 0 || terms(j, j) == 0 || share <= negligible) {
        slack = std::max(slack, share);
        sums(i, j) = 0;
      } else {
        is_coupled = true;
      }
    }
    if (is_coupled) coupled.push_back(j);
    if (sums(j, j) < 0) slack = std::max(slack, -sums(j, j) / terms(j, j));
  }
  if (coupled.empty()) return slack;
  Matrix scaled(coupled.size(), coupled.size());
  for (Index j = 0; j < scaled.cols(); ++j) {
    for (Index i = 0; i < scaled.rows(); ++i)
      scaled(i, j) = sums(coupled[i], coupled[j]) / std::sqrt(terms(coupled[i], coupled[i])) /
                     std::sqrt(terms(coupled[j], coupled[j]));
  }
  return scaled.allFinite() ? std::max(slack, -eigenvalues(scaled)[0]) : infinity;
}

}  // namespace

double slack_of(const Certificate& certificate) {
  for (const Certificate::Fact& fact : certificate.facts) {
    if (!fact.is_equality && fact.weight < 0) return infinity;
  }
  const Remainder remainder(certificate);
  double least = infinity;
  for (const double negligible : {1e-13, 1e-10, most_slack}) {
    if (!remainder.terms.allFinite() || least <= negligible / 10) break;
    least = std::min(least, slack_without(negligible, remainder.sums, remainder.terms));
  }
  return least;
}

}  // namespace mirrorflow::gram

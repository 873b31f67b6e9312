#include <mirrorflow/lib/gram/certificate.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

#include <algorithm>
#include <map>
#include <utility>

namespace mirrorflow::gram {
namespace {

double largest_term(const Form& form, const std::vector<double>& sizes) {
  const auto longest = [&](const Vec& v) {
    double length = 0;
    for (const Coefficient& entry : v.entries)
      length = std::max(length, std::abs(entry.value) * sizes[entry.symbol]);
    return length;
  };
  double largest = 0;
  for (const auto& [weight, left, right] : form.products)
    largest = std::max(largest, std::abs(weight) * longest(left) * longest(right));
  return largest;
}

/// For each pair of symbols of which one has no square in any term: the terms, by fact. The claim's come
/// last.
using LoneProducts = std::map<std::pair<Index, Index>, std::vector<std::pair<Index, double>>>;

LoneProducts lone_products(const Certificate& certificate, std::size_t symbols) {
  const auto each_term = [&](const auto& visit) {
    for (Index f = 0; f <= std::ssize(certificate.facts); ++f) {
      const bool is_claim = f == std::ssize(certificate.facts);
      const double weight = is_claim ? -1 : certificate.facts[f].weight;
      if (weight == 0) continue;
      for (const Product& product : (is_claim ? certificate.claim : certificate.facts[f].form).products) {
        for (const Coefficient& a : product.left.entries) {
          for (const Coefficient& b : product.right.entries)
            visit(f, a.symbol, b.symbol, weight * product.weight * a.value * b.value);
        }
      }
    }
  };
  std::vector<bool> has_square(symbols);
  each_term(
      [&](Index /*fact*/, Index i, Index j, double /*term*/) { has_square[i] = has_square[i] || i == j; });
  LoneProducts lone;
  each_term([&](Index fact, Index i, Index j, double term) {
    if (!has_square[i] || !has_square[j]) lone[std::minmax(i, j)].emplace_back(fact, term);
  });
  return lone;
}

/// A row for each lone product, with the share of each fact and then of the claim.
Matrix lone_shares(const Certificate& certificate, std::size_t symbols) {
  const LoneProducts lone = lone_products(certificate, symbols);
  Matrix shares = Matrix::Zero(std::ssize(lone), std::ssize(certificate.facts) + 1);
  for (Index row = 0; const auto& entry : lone) {
    for (const auto& [fact, term] : entry.second) shares(row, fact) += term;
    const double size = shares.row(row).lpNorm<1>();
    shares.row(row++) /= size > 0 ? size : 1;
  }
  return shares;
}

/// Makes each row's sum zero, by the least relative change of the weights. One that this all but cancels was
/// noise, and goes. False if there was nothing to do.
bool cancel_rows(const Matrix& shares, Certificate& certificate) {
  const Index count = std::ssize(certificate.facts);
  const Vector left_over = shares.rowwise().sum();
  if (count == 0 || shares.rows() == 0 || !(left_over.cwiseAbs().maxCoeff() > 8 * epsilon)) return false;
  // The damping keeps rows that agree but for rounding from asking for a large change.
  constexpr double damping = 1e-7;
  std::vector<Index> weighted;
  for (Index f = 0; f < count; ++f) {
    if (certificate.facts[f].weight != 0) weighted.push_back(f);
  }
  const Index size = std::ssize(weighted);
  if (size == 0) return false;
  Matrix rows = Matrix::Zero(shares.rows() + size, size);
  for (Index j = 0; j < size; ++j) {
    rows.col(j).head(shares.rows()) = shares.col(weighted[j]);
    rows(shares.rows() + j, j) = damping;
  }
  Vector wanted = Vector::Zero(rows.rows());
  wanted.head(shares.rows()) = -left_over;
  const Vector changes = shortest_solution(rows, wanted);
  for (Index j = 0; j < size; ++j)
    certificate.facts[weighted[j]].weight *= 1 + changes[j] > 1e-4 ? 1 + changes[j] : 0;
  return true;
}

/// The terms of a small certificate as matrices, the claim's last, with each symbol scaled by the terms of
/// its square. Symbols without one are scaled to zero, and their products left to `lone_products`.
std::vector<Matrix> scaled_terms(const Certificate& certificate, Index symbols) {
  std::vector<Matrix> terms;
  Vector squares = Vector::Zero(symbols);
  const auto add = [&](double weight, const Form& form) {
    Matrix& own = terms.emplace_back(Matrix::Zero(symbols, symbols));
    for (const Product& product : form.products) {
      for (const Coefficient& a : product.left.entries) {
        for (const Coefficient& b : product.right.entries)
          own(a.symbol, b.symbol) += weight * product.weight * a.value * b.value;
      }
    }
    own = Matrix(own + own.transpose());
    squares += own.diagonal().cwiseAbs();
  };
  for (const Certificate::Fact& fact : certificate.facts) add(fact.weight, fact.form);
  add(-1, certificate.claim);
  const Vector scales = (squares.array() > 0).select(squares.cwiseSqrt().cwiseInverse(), 0.0);
  for (Matrix& own : terms) own = Matrix(scales.asDiagonal() * own * scales.asDiagonal());
  return terms;
}

/// A step of Newton's method toward weights under which the remainder vanishes exactly where it nearly does.
/// A solver leaves about the root of its precision there if the claim is tight.
void settle_null_space(Certificate& certificate, Index symbols, double slack) {
  const double nearly_null = std::min(1e-5, 100 * slack);
  const std::vector<Matrix> terms = scaled_terms(certificate, symbols);
  const Spectrum remainder =
      spectrum(std::ranges::fold_left(terms, Matrix::Zero(symbols, symbols).eval(),
                                      [](const Matrix& a, const Matrix& b) -> Matrix { return a + b; }));
  const Matrix null = remainder.vectors.leftCols((remainder.values.array() < nearly_null).count());
  const Matrix lone = lone_shares(certificate, symbols);
  Matrix shares(lone.rows() + null.cols() * null.cols(), lone.cols());
  shares.topRows(lone.rows()) = lone;
  for (Index f = 0; f < shares.cols(); ++f) {
    const Matrix half = terms[f] * null;
    shares.col(f).tail(null.cols() * null.cols()) = Matrix(null.transpose() * half).reshaped();
  }
  cancel_rows(shares, certificate);
}

/// Leaves the certificate as it was unless that lessens its slack.
double settled_slack(Certificate& certificate, double slack, double enough, Index symbols) {
  constexpr Index most_symbols = 60;
  for (int step = 0;
       step < 4 && slack > enough && slack < 1e-4 && symbols <= most_symbols && !certificate.facts.empty();
       ++step) {
    Certificate other = certificate;
    settle_null_space(other, symbols, slack);
    const double own = slack_of(other);
    if (!(own < slack)) break;
    certificate = std::move(other);
    slack = own;
  }
  return slack;
}

}  // namespace

double polish(Certificate& certificate, const std::vector<double>& sizes, double enough) {
  std::vector<Certificate::Fact>& facts = certificate.facts;
  const double claim_size = largest_term(certificate.claim, sizes);
  std::vector<double> given;
  std::vector<double> shares;
  for (const Certificate::Fact& fact : facts) {
    given.push_back(fact.is_equality ? fact.weight : std::max(fact.weight, 0.0));
    shares.push_back(std::abs(given.back()) * largest_term(fact.form, sizes) / claim_size);
  }
  double least = infinity;
  std::vector<double> best = given;
  Index last_count = -1;
  for (const double noise : {1e-4, 1e-6, 1e-8, 1e-10, 1e-12, 0.0}) {
    const Index count = std::ranges::count_if(shares, [&](double share) { return share > noise; });
    if (std::exchange(last_count, count) == count) continue;
    for (std::size_t f = 0; f < facts.size(); ++f) facts[f].weight = shares[f] > noise ? given[f] : 0;
    for (int round = 0; round < 4 && cancel_rows(lone_shares(certificate, sizes.size()), certificate);)
      ++round;
    if (const double slack = settled_slack(certificate, slack_of(certificate), enough, std::ssize(sizes));
        slack < least / 2) {
      least = slack;
      std::ranges::transform(facts, best.begin(), &Certificate::Fact::weight);
    }
    if (least <= enough) break;
  }
  for (std::size_t f = 0; f < facts.size(); ++f) facts[f].weight = best[f];
  return least;
}

}  // namespace mirrorflow::gram

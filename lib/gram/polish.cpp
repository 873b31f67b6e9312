#include <mirrorflow/lib/gram/certificate.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

#include <algorithm>
#include <map>

namespace mirrorflow::gram {
namespace {

/// Slack below this is rounding, and not worth more terms.
constexpr double clean_slack = 1e-11;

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

/// By the least relative change of the weights. One that this all but cancels was noise, and goes.
void cancel_lone_products(Certificate& certificate, std::size_t symbols) {
  const Index count = std::ssize(certificate.facts);
  for (int round = 0; round < 4 && count > 0; ++round) {
    const LoneProducts lone = lone_products(certificate, symbols);
    if (lone.empty()) return;
    Matrix shares = Matrix::Zero(std::ssize(lone), count + 1);
    for (Index row = 0; const auto& entry : lone) {
      for (const auto& [fact, term] : entry.second) shares(row, fact) += term;
      const double size = shares.row(row).lpNorm<1>();
      shares.row(row++) /= size > 0 ? size : 1;
    }
    const Vector left_over = shares.rowwise().sum();
    if (!(left_over.cwiseAbs().maxCoeff() > 8 * epsilon)) return;
    const Vector changes = shortest_solution(shares.leftCols(count), -left_over);
    for (Index f = 0; f < count; ++f)
      certificate.facts[f].weight *= 1 + changes[f] > 1e-4 ? 1 + changes[f] : 0;
  }
}

}  // namespace

double polish(Certificate& certificate, const std::vector<double>& sizes) {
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
    cancel_lone_products(certificate, sizes.size());
    if (const double slack = slack_of(certificate); slack < least / 2) {
      least = slack;
      std::ranges::transform(facts, best.begin(), &Certificate::Fact::weight);
    }
    if (least <= clean_slack) break;
  }
  for (std::size_t f = 0; f < facts.size(); ++f) facts[f].weight = best[f];
  return least;
}

}  // namespace mirrorflow::gram

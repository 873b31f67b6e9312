#include <mirrorflow/discretize/prove/decider.hpp>
#include <mirrorflow/discretize/prove/maximum.hpp>

#include <algorithm>
#include <bit>
#include <ranges>

namespace mirrorflow::proof {
namespace {

/// With more slack than this, other sizes are tried before a certificate is taken.
constexpr double good_slack = 1e-9;
constexpr std::size_t few_premises = 100;

/// Lengths under which the terms of a certificate are about as large for each symbol.
std::vector<double> balanced_sizes(const gram::Certificate& certificate, std::vector<double> sizes) {
  for (int sweep = 0; sweep < 8; ++sweep) {
    std::vector<double> largest(sizes.size());
    const auto see = [&](double weight, const Form& form) {
      for (const gram::Product& product : form.products) {
        const Index i = product.left.entries[0].symbol;
        const Index j = product.right.entries[0].symbol;
        const double term = std::abs(weight * product.weight) * sizes[i] * sizes[j];
        for (const Index symbol : {i, j}) largest[symbol] = std::max(largest[symbol], term);
      }
    };
    see(1, certificate.claim);
    const double unit = std::ranges::max(largest);
    for (const gram::Certificate::Fact& fact : certificate.facts) see(fact.weight, fact.form);
    // A weight that is only the solver's noise must not make a symbol's size run away.
    for (std::size_t i = 0; i < sizes.size(); ++i)
      sizes[i] *= largest[i] > 0 ? std::min(std::sqrt(unit / largest[i]), 3.0) : 1;
  }
  return sizes;
}

/// Lengths under which an example is about as long in each symbol, so that a thin failure shows in full.
std::vector<double> sizes_of_example(const gram::GramMatrix& gram, std::vector<double> sizes) {
  for (Index i = 0; i < std::ssize(sizes); ++i) sizes[i] = std::max(std::sqrt(gram(i, i)), 1e-4 * sizes[i]);
  return sizes;
}

class Question {
 public:
  struct Attempt {
    Maximum found;
    gram::Certificate certificate;
    double slack;
    std::vector<double> sizes;

    std::vector<std::size_t> support() const {
      std::vector<std::size_t> places;
      for (std::size_t i = 0; i < found.used.size(); ++i) {
        if (certificate.facts[i].weight != 0) places.push_back(found.used[i]);
      }
      return places;
    }
  };

  Question(Form excess, UnknownProblem& problem)
      : excess_(std::move(excess)), problem_(problem), premises(problem.premises(excess_)) {
    for (Premise& premise : premises) premise.form = [form = premise.form] { return form().collected(); };
  }

  std::vector<std::size_t> first_premises() const {
    std::vector<std::size_t> all;
    for (std::size_t i = 0; i < premises.size(); ++i) {
      if (premises[i].use != Premise::Use::built_in) all.push_back(i);
    }
    return all.size() <= few_premises ? all : likely(premises);
  }

  /// Maximises the excess over examples of one total length. Asking for the least constant would be
  /// ill-conditioned.
  Attempt attempt(std::vector<double> sizes, std::vector<std::size_t> used, bool grows) const {
    const auto length = static_cast<double>(sizes.size());
    Maximum found = maximise({excess_, {{total_square(sizes), length}}, sizes, 1e-11}, premises,
                             std::move(used), [grows](const gram::Solution&) { return !grows; });
    gram::Certificate certificate = found.certificate(excess_, premises);
    const double slack =
        is_failure(found.solution, sizes, 1e-6) ? infinity : gram::polish(certificate, sizes);
    return {std::move(found), std::move(certificate), slack, std::move(sizes)};
  }

  /// Whether the excess is above both the solver's error and this share of its own terms.
  bool is_failure(const gram::Solution& solution, const std::vector<double>& sizes, double share) const {
    double unit = 0;
    for (const auto& [weight, left, right] : excess_.products)
      unit =
          std::max(unit, std::abs(weight) * sizes[left.entries[0].symbol] * sizes[right.entries[0].symbol]);
    return solution.error < 1e-5 && solution.value > 100 * solution.error * unit &&
           solution.value > share * excess_.size_at(solution.gram);
  }

  /// Leaves out each premise that the proof can do without, the lightest first.
  Attempt pruned(Attempt best) const {
    std::vector<std::size_t> order = best.support();
    if (order.size() > 30) return best;
    for (const std::size_t place : order | std::views::reverse) {
      std::vector<std::size_t> fewer = best.support();
      if (premises[place].is_equality || std::erase(fewer, place) == 0) continue;
      if (Attempt other = attempt(best.sizes, std::move(fewer), false);
          other.slack <= std::max(best.slack, good_slack))
        best = std::move(other);
    }
    return best;
  }

  Answer proved(const Attempt& attempt) const {
    return {checked(attempt.certificate, premises, attempt.found.used, problem_.symbols)};
  }

 private:
  Form excess_;
  UnknownProblem& problem_;

 public:
  std::vector<Premise> premises;
};

}  // namespace

Checked checked(gram::Certificate certificate, const std::vector<Premise>& premises,
                const std::vector<std::size_t>& used, const Symbols& symbols) {
  std::vector<gram::Certificate::Fact>& facts = certificate.facts;
  for (std::size_t i = 0; i < facts.size(); ++i) {
    if (facts[i].weight != 0) facts[i].text = premises[used[i]].text();
  }
  std::erase_if(facts, [](const gram::Certificate::Fact& fact) { return fact.weight == 0; });
  // What is left over of a number's square is the weight of the premise that is built into that number.
  std::vector<double> left_over(symbols.count());
  std::vector<double> terms(symbols.count());
  const auto see = [&](double weight, const Form& form) {
    for (const auto& [factor, left, right] : form.products) {
      const Index symbol = left.entries[0].symbol;
      const double term = weight * factor * left.entries[0].value * right[symbol];
      left_over[symbol] += term;
      terms[symbol] += std::abs(term);
    }
  };
  see(-1, certificate.claim);
  for (const gram::Certificate::Fact& fact : facts) see(fact.weight, fact.form);
  for (const Premise& premise : premises) {
    const Form form = premise.use == Premise::Use::built_in ? premise.form().collected() : Form{};
    if (form.products.size() != 1) continue;
    const Index symbol = form.products[0].left.entries[0].symbol;
    if (left_over[symbol] > gram::most_slack * terms[symbol])
      facts.push_back({form, left_over[symbol] / -form.products[0].weight, false, premise.text()});
  }
  const double slack = gram::slack_of(certificate);
  return {std::move(certificate), symbols.names(), slack};
}

Answer Decider::decide(const Form& excess, UnknownProblem& problem) {
  const Form claim = excess.collected(true);
  const Question question(claim, problem);
  if (gram::slack_of({claim}) <= 1e-13) return {checked({claim}, question.premises, {}, problem.symbols)};
  const auto take = [&](const Question::Attempt& attempt) {
    used_ = attempt.support();
    premises_ = question.premises.size();
    sizes_ = balanced_sizes(attempt.certificate, attempt.sizes);
    // Only their ratios matter, so over many steps they could all drift away.
    const double drift = std::ranges::max(sizes_);
    for (double& size : sizes_) size = std::max(size / drift, 1e-30);
    return question.proved(attempt);
  };
  if (premises_ == question.premises.size() && std::ssize(sizes_) == problem.symbols.count()) {
    if (const auto again = question.attempt(sizes_, used_, false); again.slack <= good_slack)
      return take(again);
  }
  std::optional<Question::Attempt> best;
  Answer doubt;
  std::vector<double> sizes = balanced_sizes({claim}, problem.symbols.sizes());
  for (int round = 0; round < 6 && !(best && best->slack <= good_slack); ++round) {
    const Question::Attempt attempt = question.attempt(sizes, question.first_premises(), true);
    const gram::Solution& solution = attempt.found.solution;
    if (question.is_failure(solution, sizes, 1e-9)) doubt = {.example = solution.gram, .sizes = sizes};
    if (question.is_failure(solution, sizes, 1e-6)) return doubt;
    if (!best || attempt.slack < best->slack) best = attempt;
    if (round == 2) {
      sizes = problem.symbols.sizes();
    } else if (question.is_failure(solution, sizes, 0)) {
      sizes = sizes_of_example(solution.gram, sizes);
    } else {
      sizes = balanced_sizes(attempt.found.certificate(claim, question.premises), sizes);
    }
  }
  // A failure that is small but plain outweighs a certificate that needs its slack to hide it.
  if (!best || best->slack > gram::most_slack || (doubt.example && best->slack > 1e-12)) return doubt;
  // A short proof reads better and serves later steps faster, but where it never does, it is seldom worth
  // seeking.
  return take(shortens_ && std::has_single_bit(++solved_afresh_) ? question.pruned(*best) : *best);
}

}  // namespace mirrorflow::proof

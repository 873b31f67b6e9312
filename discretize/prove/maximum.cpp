#include <mirrorflow/discretize/prove/maximum.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <algorithm>
#include <ranges>

namespace mirrorflow::proof {
namespace {

/// The solver's work grows with the cube of this.
constexpr std::size_t most_conditions = 2500;
constexpr int most_rounds = 30;

/// Those that are broken by more than the solver's error, the worst first.
std::vector<std::size_t> broken(const std::vector<Premise>& premises, const std::vector<std::size_t>& used,
                                const gram::Solution& solution) {
  constexpr std::size_t chunk = 512;
  std::vector<double> shares(premises.size());
  std::vector<bool> is_used(premises.size());
  for (const std::size_t i : used) is_used[i] = true;
  parallel_for((premises.size() + chunk - 1) / chunk, [&](std::size_t part) {
    for (std::size_t i = part * chunk; i < std::min((part + 1) * chunk, premises.size()); ++i) {
      if (is_used[i] || premises[i].use == Premise::Use::built_in) continue;
      const Form form = premises[i].form();
      const double value = form.at(solution.gram);
      if (value > 0 || premises[i].is_equality) shares[i] = std::abs(value) / form.size_at(solution.gram);
    }
  });
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    if (shares[i] > std::max(1e-8, 100 * solution.error)) places.push_back(i);
  }
  std::ranges::stable_sort(places, std::greater(), [&](std::size_t i) { return shares[i]; });
  return places;
}

}  // namespace

gram::Certificate Maximum::certificate(Form claim, const std::vector<Premise>& premises) const {
  gram::Certificate found{std::move(claim)};
  for (Index i = 0; i < std::ssize(used); ++i)
    found.facts.push_back({forms[i], solution.weights[i], premises[used[i]].is_equality});
  return found;
}

Maximum maximise(gram::SemidefiniteProgram program, const std::vector<Premise>& premises,
                 std::vector<std::size_t> used, const std::function<bool(const gram::Solution&)>& will_do) {
  Maximum found{{}, std::move(used), {}};
  for (int round = 1;; ++round) {
    for (const std::size_t i : found.used | std::views::drop(found.forms.size())) {
      program.conditions.insert(program.conditions.begin() + std::ssize(found.forms),
                                {premises[i].form(), 0, premises[i].is_equality});
      found.forms.push_back(program.conditions[found.forms.size()].form);
    }
    const double last_bound = found.solution.bound;
    const bool is_last = round == most_rounds || found.used.size() >= most_conditions;
    // In a large program, a rough answer that plainly breaks a premise is not worth finishing.
    std::vector<std::size_t> more;
    const auto breaks_one = [&](const gram::Solution& rough) {
      return !(more = broken(premises, found.used, rough)).empty();
    };
    found.solution =
        is_last || found.used.size() <= 100 ? gram::solve(program) : gram::solve(program, breaks_one);
    // Once hundreds more premises leave the bound as it was, further rounds cost much and seldom move it.
    const bool is_settled =
        found.used.size() > 700 && std::abs(last_bound - found.solution.bound) <= 1e-8 * std::abs(last_bound);
    if (more.empty()) {
      if ((will_do && will_do(found.solution)) || is_settled || found.solution.error > 1e-3 || is_last)
        return found;
      more = broken(premises, found.used, found.solution);
    }
    if (more.empty()) return found;
    const std::size_t room =
        std::min(std::max<std::size_t>(40, found.used.size() / 2), most_conditions - found.used.size());
    found.used.append_range(more | std::views::take(room));
  }
}

std::vector<std::size_t> likely(const std::vector<Premise>& premises) {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < premises.size(); ++i) {
    if (premises[i].use == Premise::Use::likely) places.push_back(i);
  }
  return places;
}

Form total_square(const std::vector<double>& sizes) {
  Form total;
  for (Index symbol = 0; symbol < std::ssize(sizes); ++symbol)
    total += std::pow(sizes[symbol], -2) * square(Vec::unit(symbol));
  return total;
}

}  // namespace mirrorflow::proof

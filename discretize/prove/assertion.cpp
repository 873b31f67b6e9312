#include <mirrorflow/discretize/prove/assertion.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow::proof {
namespace {

/// A claim that fails at some state may still hold at all that this many steps lead to.
constexpr Index longest_history = 2;

bool is_claimed(const std::optional<Expression>& domain, const Transition& step) {
  return !domain || !domain->symbolic()->uniform || step.now->number(*domain) != 0;
}

std::string time_text(const Dynamics& method, double when) {
  return method.is_continuous() ? fmt::format("t = {:.6g}", when) : fmt::format("k = {:.0f}", when);
}

/// Scaled, if it is so large or small that the solver's products would not be finite. Nothing if it has
/// overflowed or underflowed.
std::optional<Form> within_range(const Form& form, bool has_underflowed) {
  double largest = 0;
  for (const gram::Product& term : form.products) largest = std::max(largest, std::abs(term.weight));
  if (!form.is_finite() || (largest < 1e-280 && (largest > 0 || has_underflowed))) return std::nullopt;
  return largest == 0 || std::abs(std::log10(largest)) < 50 ? form
                                                            : std::ldexp(1.0, -std::ilogb(largest)) * form;
}

/// What became of one time.
struct Visit {
  std::optional<Checked> proof{};
  Index history = 0;
  std::string doubt{};
  bool was_seen_to_fail = false;
  bool is_left_out = false;  ///< for want of range or precision, where no run goes
};

class Examiner {
 public:
  Examiner(const Dynamics& method, const Assertion& assertion, bool shortens)
      : method_(method), assertion_(assertion), deciders_(longest_history + 2, Decider(shortens)) {}

  Visit visit(double when, bool may_start_at_x0) {
    const Index longest =
        method_.is_continuous() || assertion_.is_for_any_state
            ? 0
            : std::min(longest_history + (may_start_at_x0 ? 1 : 0), static_cast<Index>(when) + 1);
    Visit first;
    for (Index history = 0; history <= longest; ++history) {
      if (history > longest_history && static_cast<double>(history) <= when) break;
      Visit found = visit_after(when, history);
      if (found.doubt.empty()) return found;
      if (history == 0) first = std::move(found);
    }
    return first;
  }

  Visit visit_after(double when, Index history) {
    const Transition step = method_.transition(when, history, assertion_.noise(when));
    const double end =
        method_.is_continuous() ? method_.grid.end : static_cast<double>(method_.grid.steps - 1);
    const bool is_beyond_run = when > end && !assertion_.is_stationary;
    const bool is_first = when == (method_.is_continuous() ? method_.grid.start : 0);
    if (!step.is_finite && !is_beyond_run && !(is_first && method_.is_continuous()))
      return {.doubt = "the method has no finite value at " + time_text(method_, when)};
    const std::optional<Form> claimed =
        step.is_finite ? assertion_.excess(step) : not_a_number * Symbols::one();
    if (!claimed) return {};
    const std::optional<Form> excess = within_range(*claimed, step.now->has_underflowed());
    if (!excess && (is_beyond_run || is_first || assertion_.is_stationary)) return {.is_left_out = true};
    if (!excess)
      return {.doubt = fmt::format("it overflows, underflows or is undefined at {}; shorten the run, or "
                                   "claim a rate in place of a weight",
                                   time_text(method_, when))};
    Answer answer = deciders_[history].decide(*excess, *step.problem);
    if (!answer.proof && !answer.example && is_beyond_run && history == 0) return {.is_left_out = true};
    if (answer.proof) {
      answer.proof->subject = assertion_.name;
      answer.proof->when = when;
      return {std::move(answer.proof), history};
    }
    const std::string where = assertion_.is_stationary ? "" : " at " + time_text(method_, when);
    return {.doubt = answer.example ? fmt::format("it does not follow from the class's inequalities{}", where)
                                    : fmt::format("rounding kept the solver from deciding it{}", where),
            .was_seen_to_fail = answer.example.has_value()};
  }

 private:
  const Dynamics& method_;
  const Assertion& assertion_;
  std::vector<Decider> deciders_;  // for each history
};

Finding failure_of(const Visit& visit, double when) {
  return {.doubt = visit.doubt, .when = when, .was_seen_to_fail = visit.was_seen_to_fail};
}

Finding decide_once(const Dynamics& method, const Assertion& assertion) {
  Examiner examiner(method, assertion, true);
  const double when = method.is_continuous() ? method.grid.start : longest_history;
  Visit general = examiner.visit(when, false);
  if (!general.doubt.empty()) return failure_of(general, when);
  if (!general.proof) return {.doubt = "its formulas have no finite value, or its domain is empty"};
  general.proof->when.reset();
  Finding finding{{std::move(*general.proof)}, "all"};
  // The first steps have no such history.
  for (Index k = 0; k < general.history; ++k) {
    Visit early = examiner.visit_after(static_cast<double>(k), k + 1);
    if (!early.proof) return failure_of(early, static_cast<double>(k));
    finding.certificates.push_back(std::move(*early.proof));
  }
  return finding;
}

std::string coverage(const Dynamics& method, const std::vector<Checked>& certificates,
                     const std::vector<double>& left_out) {
  std::vector<double> times;
  for (const Checked& certificate : certificates) times.push_back(certificate.when.value_or(0));
  std::string text;
  std::size_t run = 1;
  if (method.is_continuous()) {
    text = fmt::format("{} samples of t from {:.6g} to {:.6g}", times.size(), times.front(), times.back());
  } else {
    while (run < times.size() && times[run] == times[run - 1] + 1) ++run;
    text = fmt::format("every step from k = {:.0f} to {:.0f}", times.front(), times[run - 1]);
    if (run < times.size())
      text += fmt::format(", and {} samples up to k = {:.0f}", times.size() - run, times.back());
  }
  if (left_out.empty()) return text;
  return text + fmt::format("; left out, for want of a value or of precision: {}{}",
                            time_text(method, left_out[0]),
                            left_out.size() > 1 ? fmt::format(" and {} more", left_out.size() - 1) : "");
}

}  // namespace

Assertion EnergyClaim::decay(const Dynamics& method) const {
  const auto excess = [*this](const Transition& step) -> std::optional<Form> {
    if (!is_claimed(domain, step)) return std::nullopt;
    const Form change = step.change(energy);
    return change - step.length * step.now->scalar(offset - rate * energy);
  };
  const bool has_uniform_domain = domain && domain->symbolic()->uniform;
  return {"the energy's decay", excess,
          [use = method.noise.is_present ? NoiseUse::in_mean : NoiseUse::none](double) { return use; },
          method.is_stationary(std::array{energy, rate, offset, has_uniform_domain ? *domain : 1}),
          domain && (!has_uniform_domain || (*domain)->op == Op::constant)};
}

Assertion EnergyClaim::lower_bound(const Dynamics& method) const {
  Assertion bounded = decay(method);
  bounded.name = "the energy's lower bound";
  bounded.excess = [*this](const Transition& step) -> std::optional<Form> {
    if (!is_claimed(domain, step)) return std::nullopt;
    Form fall = -1 * step.now->scalar(energy).collected();
    // Any constant will do for the bound.
    const Form constants = Symbols::one() + step.problem->known_optimal_value();
    std::erase_if(fall.products, [&](const gram::Product& term) {
      return std::ranges::contains(constants.products, term.left, &gram::Product::left);
    });
    return fall;
  };
  return bounded;
}

Finding decide(const Dynamics& method, const Assertion& assertion, const std::vector<double>& times) {
  if (assertion.is_stationary) return decide_once(method, assertion);
  // Only a chain has few times, and its steps have no proof in common.
  const bool is_long = times.size() > 100;
  // A few times first, since a claim that fails mostly fails at many.
  Examiner scout(method, assertion, false);
  for (std::size_t i = 0; is_long && i < 2 * times.size(); i = 2 * i + 1) {
    const double when = times[std::min(i, times.size() - 1)];
    if (const Visit visit = scout.visit(when, true); visit.was_seen_to_fail) return failure_of(visit, when);
  }
  // Of a fixed size, so that the certificates do not depend on the threads.
  const std::size_t chunk = is_long ? 256 : 8;
  std::vector<Visit> visits(times.size());
  parallel_for((times.size() + chunk - 1) / chunk, [&](std::size_t part) {
    Examiner examiner(method, assertion, is_long);
    for (std::size_t i = part * chunk; i < std::min((part + 1) * chunk, times.size()); ++i) {
      visits[i] = examiner.visit(times[i], true);
      if (!visits[i].doubt.empty()) break;
    }
  });
  Finding finding;
  std::vector<double> left_out;
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (!visits[i].doubt.empty()) return failure_of(visits[i], times[i]);
    if (visits[i].proof) finding.certificates.push_back(std::move(*visits[i].proof));
    if (visits[i].is_left_out) left_out.push_back(times[i]);
  }
  if (finding.certificates.empty())
    return {.doubt = "its formulas have no finite value, or its domain is empty"};
  finding.covers = coverage(method, finding.certificates, left_out);
  return finding;
}

}  // namespace mirrorflow::proof

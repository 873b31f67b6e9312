#include <mirrorflow/discretize/prove/fit.hpp>

#include <fmt/format.h>

namespace mirrorflow::proof {
namespace {

Form shifted(const Form& form, Index offset) {
  Form moved = form.collected();
  for (gram::Product& product : moved.products) {
    product.left.entries[0].symbol += offset;
    product.right.entries[0].symbol += offset;
  }
  return moved;
}

}  // namespace

Fit::Fit(const Vector& costs) : count_(costs.size()) {
  for (const double cost : costs) program_.conditions.push_back({{}, cost, true});
}

void Fit::require(UnknownProblem& problem, const Form& fixed, const Terms& terms) {
  Form subject = fixed;
  for (const auto& term : terms) subject += term.second;
  const Index offset = std::ssize(program_.sizes);
  for (const Premise& premise : problem.premises(subject.collected())) {
    if (premise.use != Premise::Use::built_in)
      program_.conditions.push_back({shifted(premise.form(), offset), 0, premise.is_equality});
  }
  program_.sizes.append_range(problem.symbols.sizes());
  program_.objective += shifted(fixed, offset);
  for (const auto& [coefficient, form] : terms)
    program_.conditions[coefficient].form += -1 * shifted(form, offset);
}

Fit::Found Fit::solve(double tolerance, double least_value) const {
  gram::SemidefiniteProgram program = program_;
  program.tolerance = tolerance;
  program.least_value = least_value;
  const gram::Solution solution = gram::solve(program);
  return {solution.weights.head(count_), solution.bound, solution.error};
}

double rounded(double value, int digits) { return std::stod(fmt::format("{:.{}e}", value, digits - 1)); }

double rounded_up(double value, int digits) {
  const double near = rounded(value, digits);
  return near >= value
             ? near
             : rounded(near + std::pow(10.0, std::floor(std::log10(std::abs(value))) - digits + 1), digits);
}

}  // namespace mirrorflow::proof

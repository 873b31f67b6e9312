// Worst cases and rates against published values, with L = 1 and |x0 - x*| = 1.

#include "proof_support.hpp"

#include <bit>
#include <random>

namespace mirrorflow::testing {
namespace {

std::string proof_steps(int steps) { return fmt::format("prove.steps={}", steps); }

void check_worst_case(const Proof& proof, double expected, bool is_replayed = true) {
  CHECK(proof.worst_case == doctest::Approx(expected).epsilon(1e-6).scale(0));
  if (is_replayed) CHECK(proof.attained >= 0.99 * expected);
}

const std::string nesterov_rule =
    typed_rule({"p = x + (k - 2)/(k + 1)*(x - old)", "old = x", "x = p - G(p)/L"}, with_old);

TEST_CASE("gradient descent has Drori and Teboulle's worst case") {
  for (const auto& [step, steps] : {std::pair(0.5, 3), {1.0, 10}, {1.5, 1}, {1.9, 6}, {3.0, 10}}) {
    CAPTURE(step);
    check_worst_case(proved(typed_rule({fmt::format("x = x - {}*G(x)/L", step)}), {proof_steps(steps)}),
                     std::max(1 / (2 * steps * step + 1), std::pow(1 - step, 2 * steps)) / 2);
  }
  check_worst_case(proved(typed_rule({"x = x - G(x)/L"}), {"prove.measure='norm(grad(x))^2'"}), 1.0 / 121);
  check_worst_case(proved(typed_rule({"x = mirror(x - G(x)/L)"}), {"prove.constraint=convex-set"}), 1.0 / 40);
}

TEST_CASE("accelerated methods have their worst cases" * long_run) {
  for (const int n : {1, 5, 40, 100})
    check_worst_case(proved(nesterov_rule, {proof_steps(n)}), 2.0 / (n * n + 5 * n + 6));
  for (int n = 0; const double inverse : {8.0, 16.15661, 26.53055, 39.08702, 53.79775}) {
    const std::string optimised =
        typed_rule({fmt::format("next = (1 + sqrt(1 + if(k == {}, 8, 4)*w^2))/2", ++n), "new = x - G(x)/L",
                    "x = new + (w - 1)/next*(new - old) + w/next*(new - x)", "old = new", "w = next"},
                   "state = { old = 'x0', w = 1 }");
    check_worst_case(proved(optimised, {proof_steps(n)}), 1 / inverse);
  }
  const double ratio = 1 + std::sqrt(2.0);
  for (int level = 1; level <= 4; ++level) {
    const unsigned steps = (1U << level) - 1;
    std::string silver = "0";
    for (unsigned k = 1; k <= steps; ++k)
      silver += fmt::format(" + (k == {})*{}", k, 1 + std::pow(ratio, std::countr_zero(k) - 1));
    check_worst_case(
        proved(typed_rule({"x = x - (" + silver + ")*G(x)"}), {proof_steps(static_cast<int>(steps))}),
        1 / (4 * std::pow(ratio, level) - 2));
  }
}

TEST_CASE("worst cases under noise are those of the mean" * long_run) {
  for (const int steps : {4, 60}) {
    const double kept = std::pow(0.81, steps);
    check_worst_case(
        proved(typed_rule({"x = x - G(x)/L"}), {proof_steps(steps), "prove.mu=0.1", "prove.variance=1",
                                                "prove.measure='norm(x - optimum)^2'"}),
        kept + (1 - kept) / 0.19, false);
  }
  CHECK(std::abs(proved("", {methods({"averaged"}), "run.steps=10"}).worst_case - 0.014531) < 1e-6);
  const Proof noisy = proved("", {methods({"averaged"}), "run.steps=10", "prove.variance=1"});
  CHECK(std::abs(noisy.worst_case - 0.26018) < 1e-5);
  CHECK(std::abs(noisy.energy.value().bound - 0.26241) < 1e-5);
  check_found_energy(noisy);
}

TEST_CASE("linear rates are Taylor, Van Scoy and Lessard's" * long_run) {
  const std::string root = "r = sqrt(mu/L)";
  const std::array rules{
      typed_rule({"x = x - 2/(L + mu)*G(x)"}),
      typed_rule({root, "p = x + (1 - r)/(1 + r)*(x - old)", "old = x", "x = p - G(p)/L"}, with_old),
      typed_rule(
          {root, "v = (1 - r)^2/(1 + r)*(x - old)", "old = x", "x = x + v - (2 - r)/L*G(x + v/(2 - r))"},
          with_old),
      typed_rule({root, "v = ((1 - r)/(1 + r))^2*(x - old)", "old = x", "x = x + v - 4/(L*(1 + r)^2)*G(x)"},
                 with_old)};
  for (const auto& [mu, rates] : {std::pair(0.1, std::vector{9.0 / 11, 0.751821, 0.683772, 0.860221}),
                                  {0.01, {99.0 / 101, 0.927933, 0.9}}}) {
    for (std::size_t i = 0; i < rates.size(); ++i) {
      const Proof proof = proved(rules[i], {fmt::format("prove.mu={}", mu)});
      CHECK(std::abs(proof.rate - rates[i]) < 1e-5);
      check_found_energy(proof);
    }
  }
  for (const char* mu : {"prove.mu=0.04", "prove.mu=0.01"}) {
    const Proof heavy = proved(rules[3], {mu});
    CHECK(std::isnan(heavy.rate));
    CHECK(heavy.period == 3);
    CHECK(heavy.files.at("cycle").problem.x0.size() == 2);
  }
}

TEST_CASE("a simple rule gets a simple energy, and a flow its rate") {
  const Proof descent =
      proved(typed_rule({"x = x - G(x)/L"}), {"prove.mu=0.1", "prove.variance=1", proof_steps(2)});
  CHECK(descent.energy.value().formula == "norm(x - optimum)^2");
  check_found_energy(descent);
  const Proof flow = proved("[sde]\nstate = ['x']\nx0 = ['x0']\ndrift = ['-grad(x)']", {"prove.mu=0.1"});
  CHECK(flow.rate == doctest::Approx(std::exp(-0.1)).epsilon(1e-6));
  check_found_energy(flow);
}

TEST_CASE("random rules reach their bounds, in any units" * long_run) {
  std::mt19937_64 random(0);
  const auto uniform = [&](double low, double high) {
    return std::lerp(low, high, std::generate_canonical<double, 53>(random));
  };
  for (int trial = 0; trial < 25; ++trial) {
    const double step = uniform(0.1, 2.2);
    const double push = uniform(0, 0.9);
    const double ahead = uniform(0, 0.9);
    const std::string rule = typed_rule(
        {"v = x - old", "old = x", fmt::format("x = mirror(x + {}*v - {}/L*G(x + {}*v))", push, step, ahead)},
        with_old);
    const double ratio = trial % 2 == 0 ? 0 : uniform(0.001, 0.3);
    const Settings common{proof_steps(1 + trial % 7),
                          trial % 5 == 0 ? "prove.constraint=convex-set" : "prove.constraint=none"};
    INFO(rule, ratio, fmt::format("{}", common));
    const Proof plain = proved(rule, common + Settings{fmt::format("prove.mu={}", ratio)});
    CHECK(plain.attained >= 0.99 * plain.worst_case);
    const double smoothness = std::pow(10, uniform(-6, 6));
    const double distance = std::pow(10, uniform(-4, 4));
    check_worst_case(proved(rule, common + Settings{fmt::format("prove.L={}", smoothness),
                                                    fmt::format("prove.mu={}", ratio * smoothness),
                                                    fmt::format("prove.distance={}", distance)}),
                     plain.worst_case * smoothness * distance * distance);
  }
}

TEST_CASE("a small worst case keeps its last digits, whichever premises are tried first") {
  const std::string rule =
      typed_rule({"v = x - old", "old = x",
                  "x = mirror(x + 0.5312052692417706*v - 0.31343213681893056/L*G(x + 0.8728739017744506*v))"},
                 with_old);
  const Settings common{proof_steps(7), "prove.constraint=convex-set"};
  const double plain = proved(rule, common).worst_case;
  for (const double smoothness : {3e-5, 0.01, 7.0, 1234.0})
    check_worst_case(proved(rule, common + Settings{fmt::format("prove.L={}", smoothness)}),
                     plain * smoothness);
}

TEST_CASE("fast convergence costs no digits" * long_run) {
  for (const double mu : {0.5, 0.99, 0.996}) {
    const double rate = (1 - mu) / (1 + mu);
    for (const char* constraint : {"prove.constraint=none", "prove.constraint=convex-set"}) {
      const Proof proof = proved(typed_rule({"x = mirror(x - 2/(L + mu)*G(x))"}),
                                 {fmt::format("prove.mu={}", mu), constraint, proof_steps(5),
                                  "prove.measure='norm(x - optimum)^2'"});
      check_worst_case(proof, std::pow(rate, 10));
      CHECK(proof.rate >= rate);
      CHECK(proof.rate < rate + 1e-5);
    }
  }
}

TEST_CASE("a rule that singles out the origin is run from a start in its class") {
  const Proof decay = proved(typed_rule({"x = 0.9*x - G(x)/L"}), {"prove.mu=0.1", proof_steps(3)});
  CHECK(decay.attained >= 0.99 * decay.worst_case);
  CHECK(std::ranges::all_of(decay.files.at("worst_case").problem.x0,
                            [](double entry) { return std::abs(entry) < 1e-6; }));
  check_mentions(decay.notes.at(0), {"origin"});
}

TEST_CASE("a worst case that may be infinite, or is too long, is not given") {
  const Proof proof =
      proved(typed_rule({"x = (x + mirror(x - G(x)/L))/2"}), {"prove.constraint=convex-set", proof_steps(2)});
  CHECK(std::isnan(proof.worst_case));
  check_mentions(proof.notes.at(0), {"no finite bound"});
  check_mentions(refusal(nesterov_rule, {proof_steps(251)}, Command::prove), {"prove.steps", "250"});
  check_mentions(refusal(nesterov_rule, {"prove.mu=2"}, Command::prove), {"prove.mu", "class is empty"});
  check_mentions(refusal(nesterov_rule, {"prove.measure=x"}, Command::prove), {"prove.measure", "vector"});
}

}  // namespace
}  // namespace mirrorflow::testing

// What `prove` decides of claims whose truth for a class is known.

#include "proof_support.hpp"

#include <fstream>
#include <random>

namespace mirrorflow::testing {
namespace {

std::string claim_text(const std::string& name) {
  std::ifstream file(std::string(SOURCE_FOLDER) + "/tests/claims/" + name + ".toml");
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string scheme_rule(const std::string& next_x, const std::string& allowance) {
  return typed_rule({"p = (1 - theta)*x + theta*mirror(y)", "y = y - a/S*G(p)", "x = " + next_x},
                    "allowance = '" + allowance + "'");
}

const Settings short_proof{"run.steps=20", "prove.steps=1"};

TEST_CASE("true energies are certified for their class" * long_run) {
  for (const char* name :
       {"entropic-descent", "fista", "gd-bansal-gupta", "gd-tight-contraction", "heavy-ball-ode",
        "nesterov-potential", "nesterov-strong", "ogm", "projected-fejer", "sbc-r3", "sgd-descent-lemma",
        "sgd-variance-tight", "subgradient-lemma", "typed-hybrid"}) {
    INFO(std::string(name));
    check_decision(proved(claim_text(std::string("true-") + name)), Decision::certified);
  }
}

TEST_CASE("false claims are refuted, or else undecided for a reason" * long_run) {
  // These have no class, are not linear, or are about a limit that no stationary gap decides.
  const std::set<std::string> undecided{
      "biased-gradient",      "double-well-rare",    "gbm-forgot-ito",     "gbm-mean-square-exponent",
      "gd-quartic",           "logarithm-unbounded", "lorenz-ball-5pc",    "ou-offset",
      "rare-paths-nonlinear", "sgd-hidden-floor",    "sgd-small-constant", "underdamped-langevin-rate"};
  for (const auto& file : std::filesystem::directory_iterator(std::string(SOURCE_FOLDER) + "/tests/claims")) {
    const std::string name = file.path().stem().string();
    if (!name.starts_with("false-")) continue;
    INFO(name);
    const Proof proof =
        proved(claim_text(name), name == "false-gd-2x-quadratic" ? Settings{"prove.mu=0"} : Settings{});
    if (!undecided.contains(name.substr(6))) check_decision(proof, Decision::refuted);
    CHECK(proof.decision() >= Decision::undecided);
  }
}

TEST_CASE("the built-in allowances are certified in each model" * long_run) {
  for (const char* constraint : {"none", "convex-set", "any-norm"}) {
    for (const Settings& flow : {Settings{},
                                 {"flow.name=accelerated-strong", "flow.mu=0.1", "prove.mu=0.1"},
                                 {"flow.name=krichene-bartlett"}}) {
      for (const std::string method : {"reference", "implicit", "hybrid", "averaged", "three-sequence"}) {
        INFO(std::string(constraint), method, fmt::format("{}", flow));
        const bool is_known = method != "three-sequence" || constraint != std::string("any-norm");
        check_decision(proved("", flow + short_proof +
                                      Settings{methods({method}), "prove.variance=1",
                                               fmt::format("prove.constraint={}", constraint)}),
                       is_known ? Decision::certified : Decision::undecided);
      }
    }
  }
}

TEST_CASE("a tenth less than an allowance is refuted") {
  const Settings noisy = short_proof + Settings{"prove.variance=1", "prove.constraint=convex-set"};
  check_decision(proved(scheme_rule("p", "0.9*a^2*dualnorm(G(p))^2/(2*S)"), noisy), Decision::refuted);
  check_decision(
      proved(scheme_rule("(1 - theta)*x + theta*mirror(y)", "0.9*A_next*dualnorm(noise)^2/(2*(M - L))"),
             noisy),
      Decision::refuted);
}

TEST_CASE("the ledger's bound is within a few times the gap") {
  const Outcome outcome =
      verified(small_quadratic, {"noise.sigma=1", methods({"averaged"}), "run.paths=64", "run.budget=0"});
  CHECK(last(outcome, "bound").mean > last(outcome, "gap").mean);
  CHECK(last(outcome, "bound").mean < 5 * last(outcome, "gap").mean);
}

TEST_CASE("verify agrees where noise cancels, or a run blows up" * long_run) {
  const std::string noisy =
      "[problem]\nQ = [[1, 0], [0, 0.1]]\nx0 = [1, 1]\n[noise]\nsigma = 1\n[run]\nmethods = ['m']\n";
  const std::string claim = "energy = 'norm(x - optimum)^2'\n";
  const std::string cancelled = noisy + typed_rule({"x = x - (G(x) - G(x0) + grad(x0))/L"}, claim);
  check_decision(proved(cancelled), Decision::certified);
  CHECK(verified(cancelled).status() == done);
  const std::string burst =
      noisy + typed_rule({"x = x - if(abs(t - 6000) < 50, 10, 1)*G(x)/L"}, claim + "offset = '2.1/dt'");
  CHECK(verified(burst, {"run.steps=12050"}).status() != done);
}

TEST_CASE("tight contractions are certified, and those off by a little are refuted" * long_run) {
  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) {
    return low * std::pow(high / low, std::generate_canonical<double, 53>(random));
  };
  for (int trial = 0; trial < 30; ++trial) {
    const double smoothness = between(1e-6, 1e6);
    const double mu = smoothness * between(1e-3, 1);
    const double step = between(1e-3, 1.99) / smoothness;
    const double variance = trial % 3 == 0 ? between(1e-6, 1e6) : 0;
    const double kept = std::pow(std::max(std::abs(1 - step * mu), std::abs(1 - step * smoothness)), 2);
    const Settings functions{fmt::format("prove.L={}", smoothness), fmt::format("prove.mu={}", mu),
                             fmt::format("prove.variance={}", variance), "prove.steps=1",
                             trial % 2 == 0 ? "prove.constraint=none" : "prove.constraint=convex-set"};
    for (const double factor : {1.0, 1 + between(1e-4, 1e-1)}) {
      const std::string text =
          typed_rule({fmt::format("x = mirror(x - {}*G(x))", step)},
                     fmt::format("energy = 'norm(x - optimum)^2'\nrate = '{}/dt'\noffset = '{}/dt'",
                                 (variance > 0 ? 1 : factor) * (1 - kept), step * step * variance / factor));
      INFO(text, fmt::format("{}", functions));
      check_decision(proved(text, functions), factor == 1 ? Decision::certified : Decision::refuted);
    }
  }
}

TEST_CASE("a failure is not lost in the size of other terms") {
  check_decision(proved(typed_rule({"x = x + 1e-8*G(x)"}, "energy = 'gap(x)'"), short_proof),
                 Decision::refuted);
  check_decision(proved(typed_rule({"x = x - 1e-8*G(x)"}, "energy = 'gap(x)'"), short_proof),
                 Decision::certified, {"all"});
  check_decision(
      proved(typed_rule({"x = x - G(x)"}, "energy = '1.0001*k*gap(x) + norm(x - optimum)^2/2'"), short_proof),
      Decision::refuted);
  check_decision(proved(typed_rule({"x = x - if(k == 5000, 3, 1)*G(x)"}, "energy = 'gap(x)'")),
                 Decision::refuted);
}

TEST_CASE("a claim may rest on the steps before it, unless its domain is all") {
  const std::string cached =
      typed_rule({"x = x - g/L", "g = G(x)"}, "state = { g = 'grad(x0)' }\nenergy = 'gap(x)'");
  check_decision(proved(cached, short_proof), Decision::certified);
  check_decision(proved(cached + "domain = 'all'", short_proof), Decision::refuted);
}

TEST_CASE("an energy may stay the same while the step changes" * long_run) {
  check_decision(proved(typed_rule({"x = x - k/(k + 1)*G(x)/L"}, "energy = 'gap(x)'")), Decision::certified);
  check_decision(proved("[problem]\nQ = [[1.5, 0], [0, 0.5]]\nb = [1, 1]", {methods({"reference"})}),
                 Decision::certified);
}

TEST_CASE("no step of the run goes undecided in a certified claim" * long_run) {
  const auto descent = [](const std::string& step, const std::string& energy) {
    return proved(typed_rule({"x = x - " + step + "*G(x)/L"}, "energy = '" + energy + "'"),
                  {"prove.mu=0.5", "prove.steps=1"});
  };
  check_decision(descent("if(k > 900, 30, 1)", "0.1^k*gap(x)"), Decision::undecided, {"underflows"});
  CHECK(descent("if(k > 450, 3, 1)", "4^k*norm(x - optimum)^2").decision() >= Decision::undecided);
  CHECK(proved("[problem]\nQ = [[1]]\n[noise]\nsigma = 'if(abs(t - 6000) < 50, 100, 1)'\n" +
               typed_rule({"x = x - G(x)"}, "energy = 'gap(x)'\noffset = '1/dt'"))
            .decision() >= Decision::undecided);
  CHECK(descent("if(2*k == 7778, 3, 1)", "gap(x)").decision() >= Decision::undecided);
}

TEST_CASE("a claim that fails only at a late step is refuted from a distant start" * long_run) {
  const std::string claim = "energy = 'gap(x)'\n";
  for (const std::string& rule :
       {typed_rule({"x = x - if(2*k == 7778, 3, 1)*G(x)/L"}, claim),
        typed_rule({"j = 3.9*j*(1 - j)", "x = x - 2.06*j*G(x)/L"}, claim + "state = { j = 0.3 }")}) {
    const Proof proof = proved(rule, {"prove.steps=1"});
    check_decision(proof, Decision::refuted);
    CHECK(!proof.files.at("counter_example").claim.start.state);
  }
}

TEST_CASE("noise that depends on x is not taken for its size at x0 and x*") {
  const std::string text = "[problem]\nQ = [[1, 0], [0, 0.5]]\nx0 = [0, 1]\n[noise]\nsigma = '10*x1'\n";
  const Proof energy = proved(text + typed_rule({"x = x - G(x)/L"}, "energy = 'gap(x)'"), short_proof);
  check_decision(energy, Decision::undecided, {"prove.variance"});
  CHECK(std::isnan(energy.worst_case));
  CHECK(!energy.energy);
  check_decision(proved(text + typed_rule({"x = x - G(x)/L"}), short_proof + Settings{"claim.exponent=-1"}),
                 Decision::undecided);
  check_decision(proved(text + scheme_rule("(1 - theta)*x + theta*mirror(y)", "0"), short_proof),
                 Decision::refuted);
}

TEST_CASE("noise is followed in t, and in any norm") {
  const std::string growing = "[problem]\nQ = [[1, 0], [0, 0.5]]\n[noise]\nsigma = 't'\n" +
                              typed_rule({"x = x - G(x)"}, "energy = 'norm(x - optimum)^2'");
  check_decision(proved(growing + "offset = '2*t^2/dt'", short_proof), Decision::certified);
  check_decision(proved(growing + "offset = '1.9*t^2/dt'", short_proof), Decision::refuted);
  check_decision(
      proved(typed_rule({"x = mirror(dual(x) - G(x)/2)"}, "energy = 'coupling(dual(x))'\noffset = '0.25/dt'"),
             short_proof + Settings{"prove.variance=1", "prove.constraint=any-norm"}),
      Decision::certified);
}

TEST_CASE("flows are decided in continuous time" * long_run) {
  const auto flow = [](const std::string& equation, const std::string& claim) {
    return proved("[prove]\nmu = 0.1\n[sde]\n" + equation + "\n[claim]\n" + claim);
  };
  const std::string descent = "state = ['x']\nx0 = ['x0']\ndrift = ['-grad(x)']";
  check_decision(flow(descent, "energy = 'gap(x)'\nrate = '2*mu'"), Decision::certified, {"all"});
  check_decision(flow(descent, "energy = 'gap(x)'\nrate = '2.1*mu'"), Decision::refuted);
  check_decision(flow(descent, "energy = 'norm(grad(x))^2'\nrate = '2*mu'"), Decision::certified);
  check_decision(flow(descent + "\ndiffusion = [2]", "energy = 'gap(x)'\nrate = '2*mu'\noffset = '2*L'"),
                 Decision::certified);
  check_decision(flow(descent + "\ndiffusion = [2]", "energy = 'gap(x)'\nrate = '2*mu'\noffset = '1.9*L'"),
                 Decision::refuted);
  check_decision(flow(descent + "\ndiffusion = [2]", "energy = 'norm(grad(x))^2'\noffset = 100"),
                 Decision::undecided, {"third derivative"});
  check_decision(flow("state = ['x', 'v']\nx0 = ['x0', '0*x0']\ndrift = ['v', '-2*sqrt(mu)*v - grad(x)']",
                      "energy = 'gap(x) + norm(v + sqrt(mu)*(x - optimum))^2/2'\nrate = 'sqrt(mu)'"),
                 Decision::certified);
}

TEST_CASE("what cannot be read is named") {
  const std::string adam = typed_rule(
      {"g = G(x)", "v = 0.99*v + 0.01*g^2", "x = x - 0.01*g/(sqrt(v) + 1e-8)"}, "state = { v = '0*x0' }");
  check_decision(proved(adam), Decision::undecided, {"update 2", "v = 0.99*v + 0.01*g^2", "not linear"});
  check_decision(proved(typed_rule({"x = x - G(x)/L"}, "energy = 'norm(x - optimum)'"), short_proof),
                 Decision::undecided, {"not squared"});
  check_decision(proved(typed_rule({"x = x - G(x)/L"}, "energy = 'gap(x)'"), {"prove.constraint=any-norm"}),
                 Decision::undecided, {"dual(x)"});
  const std::string batches = "[problem]\nsynthetic = { n = 20, d = 2 }\n[noise]\nbatch = 1\n" +
                              typed_rule({"x = x - G(x)/L"}, "energy = 'gap(x)'\noffset = 1e3");
  check_decision(proved(batches, short_proof), Decision::undecided, {"prove.variance"});
  check_decision(proved(batches, short_proof + Settings{"prove.variance=1"}), Decision::certified);
}

}  // namespace
}  // namespace mirrorflow::testing

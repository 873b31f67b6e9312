// Slow rises are found, and a transient, rounding or a constant that we chose refutes no claim.

#include "verdict_support.hpp"
#include <mirrorflow/discretize/scheme.hpp>

#include <random>

namespace mirrorflow::testing {
namespace {

Check check_of(const std::string& check, const std::string& problem, const std::string& method,
               const Settings& settings = {}) {
  return verified(problem + "\n[run]\nmethods=['m']\n[method.m]\n" + method, settings)
      .verdicts.at("m")[check];
}

const std::string descent_update = "update=['x = mirror(x - G(x)/L)']\n";
const std::string accelerated = R"(state={z='x0'}
update=['th = 2/(k+1)', 'p = (1-th)*x + th*z', 'z = mirror(z - G(p)/(th*L))', 'x = (1-th)*x + th*z']
)";
const std::string descent_potential = "energy='k*gap(x) + L/2*dot(x - optimum, x - optimum)'\n";
const std::string accelerated_potential =
    "energy='min(k,1)*(k+1)^2/4*gap(x) + L/2*dot(z - optimum, z - optimum)'\n";

}  // namespace

TEST_CASE("a rise too slow for neighbouring inspections is found" * long_run) {
  const std::string problem = "[problem]\nQ=[[1]]\nx0=[1]\n[noise]\nsigma=0.1";
  const std::string sgd = "update=['x = x - 0.1*G(x)']\n";
  for (const std::string claim : {"energy='(k+30)^3*gap(x)'", "energy='(k+30)^6*gap(x)'",
                                  "energy='k*gap(x) + 5*dot(x, x)'", "energy='gap(x)'\nrate=0.02"}) {
    INFO(claim);
    check_violated(check_of("decay", problem, sgd + claim), {"the mean of V rose"});
  }
  // E x+^2 = 0.81 x^2 + 1e-4 exactly, so every span is on the edge.
  for (int seed = 0; seed < 20; ++seed) {
    check_status(check_of("decay", problem, sgd + "energy='dot(x, x)'\nrate='0.19/dt'\noffset='1e-4/dt'",
                          {fmt::format("run.seed={}", seed)}),
                 Status::holds);
  }
}

TEST_CASE("rounding at another minimiser refutes nothing" * long_run) {
  std::mt19937_64 engine(1);
  const auto draw = [&](int count) { return static_cast<double>(engine() % count); };
  for (int trial = 0; trial < 40; ++trial) {
    const Matrix factor = Matrix::NullaryExpr(1 + trial % 3, 5, [&] { return 1.1 * (draw(6) - 2.5); });
    const Matrix q = factor.transpose() * factor;
    const Vector b = q * Vector(Vector::NullaryExpr(5, [&] { return 1 + draw(9); }));
    std::vector<std::string> rows;
    for (Index j = 0; j < 5; ++j) rows.push_back(fmt::format("[{}]", fmt::join(Vector(q.col(j)), ",")));
    const std::string problem = fmt::format("[problem]\nQ=[{}]\nb=[{}]\ngeometry='box'\nlower=0\nupper=inf",
                                            fmt::join(rows, ","), fmt::join(b, ","));
    INFO(problem);
    for (const std::string& method : {descent_update + "energy='gap(x)'", descent_update + descent_potential,
                                      accelerated + accelerated_potential})
      check_status(check_of("decay", problem, method), Status::holds);
    CHECK(check_of("exponent", problem, descent_update, {"claim.exponent=-1"}).status != Status::violated);
    check_violated(check_of("decay", problem, descent_update + "energy='(k + 1)^9*gap(x) + k'"));
  }
}

TEST_CASE("a transient refutes no exponent that theory gives") {
  const std::string stiff = "[problem]\nQ=[[1, 0], [0, 1e-6]]\nx0=[0, 1]\n";
  for (const auto& entry : verified(stiff, {"claim.exponent=-2", "run.steps=1000"}).verdicts)
    check_status(entry.second["exponent"], Status::holds, {"under its bound", "in the limit like t^-2"});
  for (const auto& entry : verified(stiff, {"claim.exponent=-3", "run.steps=1000"}).verdicts)
    check_status(entry.second["exponent"], Status::inconclusive, {"steeper"});
  check_status(check_of("exponent", stiff, descent_update, {"claim.exponent=-1", "run.steps=1000"}),
               Status::inconclusive, {"L/1e+06"});
  check_status(check_of("exponent", stiff, accelerated, {"claim.exponent=-2", "run.steps=1000"}),
               Status::inconclusive);
  check_status(check_of("exponent", stiff, accelerated, {"claim.exponent=-2"}), Status::holds);
  check_status(
      check_of("exponent", stiff, descent_update, {"claim.exponent=-2", "problem.Q=[[1, 0], [0, 1e-4]]"}),
      Status::holds);
  // Gradient descent has t^-2 here for ever, though its energy holds and the curvature vanishes.
  check_violated(check_of("exponent", "[problem]\nf='u^4'\nvariables=['u']\nx0=[1]",
                          descent_update + descent_potential, {"claim.exponent=-3"}));
}

TEST_CASE("an estimated L excuses only what it may have caused") {
  const std::string problem = R"([problem]
f='log(cosh(u - 3)) + sqrt(1 + (v - 3)^2) + (w - v - 0.25)^4'
variables=['u', 'v', 'w']
geometry='box'
lower=-1
upper=1)";
  for (const std::string& method : {descent_update + "energy='gap(x)'", descent_update + descent_potential,
                                    accelerated + accelerated_potential}) {
    check_status(check_of("decay", problem, method), Status::inconclusive, {"only an estimate", "problem.L"});
    check_violated(check_of("decay", problem, method, {"problem.L=1.5"}));
    check_status(check_of("decay", problem, method, {"problem.L=125"}), Status::holds);
  }
  check_violated(check_of("decay", problem, "update=['x = mirror(x - 0.7*G(x))']\nenergy='gap(x)'"));
  check_status(check_of("decay", problem + "\n[noise]\nsigma=0.01", descent_update + "energy='gap(x)'",
                        {"run.steps=50"}),
               Status::inconclusive, {"problem.L"});
  check_status(check_of("exponent", problem, descent_update, {"claim.exponent=-1"}), Status::inconclusive,
               {"problem.L"});
  const std::string gentle = "[problem]\nf='sqrt(1 + u^2)'\nvariables=['u']\nx0=[10]";
  check_violated(check_of("decay", gentle, descent_update + "energy='k^2*gap(x)'"));
  check_violated(check_of("decay", gentle, "update=['x = x - 3*G(x)/L']\nenergy='gap(x)'"));
  check_violated(check_of("decay", gentle + "\n[noise]\nsigma=0.1", descent_update + "energy='k*gap(x)'",
                          {"run.steps=50"}));
}

TEST_CASE("a default mu is not the user's claim") {
  const std::string problem =
      "[problem]\nQ=[[1, 0], [0, 1]]\nb=[2, 0]\ngeometry='simplex'\n[flow]\nname='accelerated-strong'";
  const Outcome chosen = verified(problem);
  CHECK(chosen.status() == inconclusive);
  for (const auto& entry : chosen.verdicts)
    check_status(entry.second["decay"], Status::inconclusive, {"use the flow \"accelerated\"", "flow.mu"});
  for (const auto& entry : verified(problem, {"flow.mu=1"}).verdicts)
    check_violated(entry.second["decay"], {"mu = 1 is too large"});
}

TEST_CASE("the implicit solve soon gives up on a gradient in single precision") {
  struct Rounded final : Objective {
    Index dimension() const override { return 2; }
    Lanes value(TileIn x) const override { return (x - 1).cosh().rowwise().sum(); }
    void gradient(TileIn x, TileOut out) const override {
      ++calls;
      out = (x.cast<float>() - 1).sinh().cast<double>();
    }
    mutable int calls = 0;
  };
  const auto objective = std::make_shared<Rounded>();
  const Problem problem(objective, euclidean(), {.smoothness = 1.6, .optimum = Vector::Ones(2)});
  const ResolvedFlow setup = resolve_flow(problem, {.steps = 50});
  objective->calls = 0;
  const Verification outcome = verify({.entries = {{"implicit", discretize(setup.flow, implicit_scheme())}},
                                       .grid = setup.grid,
                                       .saves = saves_every(setup.grid, 50)});
  check_status(outcome.verdicts.at("implicit")["paths"], Status::inconclusive, {"too inexact"});
  CHECK(objective->calls < 20'000);
}

}  // namespace mirrorflow::testing

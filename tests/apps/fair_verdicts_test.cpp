// Slow rises are found, and a transient, rounding or a constant that we chose refutes no claim.

#include "verdict_support.hpp"
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>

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

TEST_CASE("an energy that is infinite on the run is neither refuted nor confirmed") {
  const std::string descent =
      "[problem]\nQ = [[1, 0], [0, 0.6]]\nb = [1, 0.7]\n[run]\nmethods = ['m']\n"
      "[method.m]\nupdate = ['x = x - G(x)/L']\n";
  const auto decay_of = [&](const std::string& energy, const Settings& settings = {}) {
    return verdict_of(descent + "energy = '" + energy + "'", settings)["decay"];
  };
  check_status(decay_of("(1 - mu/L)^(-k)*gap(x)", {"run.steps=700"}), Status::holds);
  check_status(decay_of("(1 - mu/L)^(-k)*gap(x)"), Status::inconclusive, {"step 775", "no finite value"});
  check_status(
      decay_of("w*gap(x)", {"method.m.state={w=1}", "method.m.update=['x = x - G(x)/L', 'w = 2.5*w']"}),
      Status::inconclusive, {"step 775"});
  for (const int step : {500, 1000}) {
    for (const char sign : {'-', '+'}) {
      check_status(decay_of(fmt::format("gap(x) {} if(k == {}, exp(1000 + gap(x)), 0)", sign, step),
                            {"run.steps=1000"}),
                   Status::inconclusive, {fmt::format("step {}", step)});
    }
  }
}

TEST_CASE("a weight on what rounding has left of the distance decides nothing") {
  // The rows are all signs of 3 entries, so a step takes 0.1 (2 - 0.3) of the mean squared error.
  Matrix rows(8, 3);
  for (Index i = 0; i < rows.size(); ++i) rows(i % 8, i / 8) = (i % 8 >> (i / 8) & 1) == 0 ? 1 : -1;
  const Problem problem(
      least_squares({dense_data(rows.transpose()), rows.lazyProduct(Vector{{3.0, -7.0, 11.0}})}),
      euclidean());
  const auto flow = resolve_flow(problem, {.noise = {.batch = 1}}).flow;
  const auto method = stochastic_mirror_descent(flow, 0.1);
  const Expression x = method->layout()[0].variable;
  const Expression error = x - flow->oracles().optimum();
  const auto decay_with = [&](double growth, Index steps) {
    const TimeGrid grid = TimeGrid::of_steps(1, 1, steps);
    Claims claims;
    claims.energies.emplace("sgd", LyapunovClaim{dot(error, error) * pow(growth, step_input()), 0, 0, {x}});
    return verify(
               {.entries = {{"sgd", method}}, .grid = grid, .saves = saves_every(grid, steps), .paths = 50},
               claims)
        .verdicts.at("sgd")["decay"];
  };
  check_status(decay_with(1.05, 200), Status::holds);
  check_status(decay_with(1.05, 5000), Status::inconclusive, {"rounding level"});
  check_violated(decay_with(1.4, 1000));
}

TEST_CASE("the coupling on the simplex falls however far y drifts along (1, 1, 1)") {
  for (const double drift : {0.0, 10.0, 1e4}) {
    const std::string text = fmt::format(
        "[problem]\nQ = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]\nb = [{}, {}, {}]\ngeometry = 'simplex'\n"
        "[method.m]\nupdate = ['y = y - 0.5*G(x)', 'x = mirror(y)']\nenergy = 'coupling(y)'\n"
        "[run]\nmethods = ['m']\nsteps = 20000\n",
        drift + 0.5, drift + 0.3, drift + 0.2);
    check_status(verdict_of(text)["decay"], Status::holds);
  }
}

TEST_CASE("a rise of the mean names no step from outside its time") {
  const Check decay = verdict_of(
      "[problem]\nQ = [[1, 0], [0, 0.5]]\nx0 = [1, 1]\n[noise]\nsigma = 1\n"
      "[method.m]\nupdate = ['x = x - 0.1*G(x) + if(k == 1543, 3, 0)']\n"
      "energy = 'norm(x)^2'\nrate = 0.0975\noffset = 0.02\n"
      "[run]\nmethods = ['m']\nsteps = 2000\ndt = 1\nt0 = 1\npaths = 4096\n")["decay"];
  check_violated(decay, {"the mean of V rose"});
  CHECK_MESSAGE(!decay.detail.contains("(step "), decay.detail);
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

#include "verdict_support.hpp"

namespace mirrorflow::testing {
namespace {

const std::string three_scales = "[problem]\nQ=[[1,0,0],[0,0.05,0],[0,0,0.002]]\nx0=[1,1,1]\n";

}  // namespace

TEST_CASE("an adaptive restart is one update") {
  const Outcome outcome = simulate(three_scales + R"([method.m]
state = { before = 'x0', j = 0 }
update = ['p = x + j/(j + 3)*(x - before)', 'before = x', 'x = p - G(p)/L',
          'j = if(dot(G(p), x - before) > 0, 0, j + 1)']
)",
                                   {methods({"m"}), "run.steps=200"});
  const Eigen::Array3d curvatures(1, 0.05, 0.002);
  Eigen::Array3d x = Eigen::Array3d::Ones();
  Eigen::Array3d before = x;
  int restarts = 0;
  for (int k = 0, j = 0; k < 200; ++k) {
    const Eigen::Array3d p = x + j / (j + 3.0) * (x - before);
    before = x;
    x = p - curvatures * p;
    j = (curvatures * p * (x - before)).sum() > 0 ? 0 : j + 1;
    restarts += j == 0 ? 1 : 0;
  }
  CHECK(restarts > 0);
  CHECK(last(outcome, "gap").mean / ((curvatures * x * x).sum() / 2) == doctest::Approx(1).epsilon(1e-8));
  CHECK(outcome.results.methods[0].gradient_calls == 200);
}

TEST_CASE("a path is charged for the gradients of its own branches") {
  const auto calls = [](const std::string& updates) {
    return simulate(three_scales + "[noise]\nsigma=1\n[method.m]\nstate={g='0*x0'}\nupdate=" + updates,
                    {methods({"m"}), "run.steps=100", "run.paths=1001"})
        .results.methods[0]
        .gradient_calls;
  };
  CHECK(calls("['g = if(k <= 10, grad(x), g)', 'x = x - (G(x) + g)/9']") == doctest::Approx(110));
  CHECK(calls("['x = x - (grad(x) + grad(x))/9']") == 100);
  // The noise at the optimum points either way with equal chances.
  CHECK(std::abs(calls("['x = if(dot(G(optimum), x0) > 0, x - grad(x), x)']") - 150) <
        4 * 5 / std::sqrt(1001.0));
}

TEST_CASE("an objective in pieces is no quadratic") {
  const Outcome outcome = verified(R"([problem]
f = 'if(abs(u - 3) < 1, (u - 3)^2/2, abs(u - 3) - 1/2) + if(v > 0, v^2, v^2/4)'
variables = ['u', 'v']
x0 = [-2, -1]
L = 2
)",
                                   {methods({"reference", "three-sequence"})});
  CHECK(mismatch(outcome.experiment.problem->optimum(), Vector{{3.0, 0.0}}) < 1e-9);
  CHECK(outcome.results.methods[0].at(0, "gap").mean == doctest::Approx(4.75));
  check_all_hold(outcome);
}

TEST_CASE("a run that disproves its optimum says so") {
  const Outcome outcome = simulate("[problem]\nf='u^2 + if(u < 1, 5, 0)'\nvariables=['u']\nx0=[3]\n",
                                   {methods({"hybrid"}), "run.save_every=1"});
  check_mentions(outcome.experiment.notes.back(), {"the mean gap is -", "not the minimum"});
}

}  // namespace mirrorflow::testing

#include "flows.hpp"
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/study.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow::testing {
namespace {

/// Gradient descent with the step 1/stiffness, which a second kind takes only along the first axis.
MethodKind descent_kind(const std::string& name, bool first_axis_only) {
  const auto make = [first_axis_only](const MethodInputs& in) {
    return baseline(in.flow, [&](MethodRule& rule) {
      const Expression mask = first_axis_only ? constant_vector(Vector::Unit(in.flow->dimension(), 0)) : 1;
      rule.x = rule.x - mask * rule.noisy_gradient(rule.x) / in["stiffness"];
    });
  };
  const auto usual = [](const Model& model) { return PowerLaw{50 * model.flow->scales.batch_smoothness}; };
  return {.name = name,
          .aliases = {name + "-alias"},
          .settings = {{.name = "stiffness", .usual = usual}},
          .make = make};
}

Study descent_study(const std::string& method) {
  static const bool registered = [] {
    register_method(descent_kind("descent", false));
    register_method(descent_kind("one-axis", true));
    return true;
  }();
  REQUIRE(registered);
  return {.problem = {.Q = Matrix{{2, 1, 0.5}, {1, 2, 0.5}, {0.5, 0.5, 1}}, .b = {1, -1, 2}},
          .run = {.methods = {method}, .steps = 12}};
}

}  // namespace

TEST_CASE("mistakes in a registered method are refused by name") {
  int count = 0;
  const auto refused = [&](MethodKind kind, const char* cause) {
    const std::string name = kind.name = "mistaken-" + std::to_string(++count);
    register_method(std::move(kind));
    CHECK_THROWS_WITH_AS(run(resolve(descent_study(name), Command::simulate)), doctest::Contains(cause),
                         InputError);
  };
  const auto written = [](const std::function<void(MethodRule&, const MethodInputs&)>& write) {
    return
        [write](const MethodInputs& in) { return baseline(in.flow, [&](MethodRule& r) { write(r, in); }); };
  };
  refused({.name = "", .make = written([](MethodRule& r, auto&) { r.x = r.x - r.last_gradient; })},
          "only an allowance");
  refused({.name = "", .make = written([](MethodRule& r, auto&) { r.x = r.noisy_gradient(r.last_query); })},
          "only an allowance");
  refused({.name = "", .make = written([](MethodRule& r, auto&) { r.x = r.last_noise; })},
          "only an allowance");
  refused({.name = "", .make = written([](MethodRule& r, auto&) { r.x = r.mirror(r.dual_step(r.x)); })},
          "has no y");
  refused({.name = "", .make = written([](MethodRule& r, auto&) { r.y = r.x; })}, "has no y");
  refused({.name = "", .make = [](const MethodInputs&) { return nullptr; }}, "no method");

  const auto reads_number =
      written([](MethodRule& r, const MethodInputs& in) { r.x = r.x / in.number("c"); });
  const auto growing = [](const Model&) { return PowerLaw{5, 1, 0.5}; };
  refused({.name = "", .settings = {{"c"}}, .make = reads_number}, "no default");
  refused({.name = "", .settings = {{"c", Setting::Shape::number, growing}}, .make = reads_number},
          "grows with k");
  refused({.name = "", .settings = {{"c", Setting::Shape::schedule, growing}}, .make = reads_number},
          "as a number");

  struct Silent : Observer {
    std::vector<std::string> quantities() const override { return {"q"}; }
    void after_step(const Step& /*step*/, MethodState& /*state*/, Tiles& /*own*/) const override {}
  };
  const auto watched = [&](const MethodInputs& in) {
    return watch(baseline(in.flow, [](MethodRule&) {}), {std::make_shared<Silent>()});
  };
  refused({.name = "", .make = watched}, "no observe()");
}

TEST_CASE("a registered method has a default, takes a setting and is tuned") {
  Study study = descent_study("descent-alias");
  const Outcome usual = run(resolve(study, Command::simulate));
  const Problem& problem = *usual.experiment.problem;
  const auto stiffness = [](const Outcome& outcome) {
    return std::stod(outcome.experiment.methods[0].spec.settings.at("stiffness"));
  };
  CHECK(stiffness(usual) == 50 * problem.smoothness());

  study.run.tune = true;
  const double tuned = stiffness(run(resolve(study, Command::simulate)));
  CHECK(tuned > problem.smoothness() / 2);
  CHECK(tuned < problem.smoothness());

  study.run.tune = false;
  study.method = {{.name = "descent", .settings = {{"stiffness", 4}}}};
  Vector x = Vector::Zero(3);
  for (int k = 0; k < 12; ++k) x -= (*study.problem.Q * x - Vector{{1.0, -1.0, 2.0}}) / 4;
  CHECK(mismatch(run(resolve(study, Command::simulate)).results.methods[0].kept[0].rightCols(1).topRows(3),
                 x) < 1e-13);
}

TEST_CASE("a registered method that singles out a coordinate gets the user's") {
  const Vector end = run(resolve(descent_study("one-axis"), Command::simulate))
                         .results.methods[0]
                         .kept[0]
                         .rightCols(1)
                         .topRows(3);
  CHECK(end[0] > 0.01);
  CHECK(end.tail(2).isZero(0));
}

TEST_CASE("a kind cannot take a name or a key that is taken") {
  check_mentions(refusal_of([] { register_method(descent_kind("asmd", false)); }), {"asmd", "already"});
  MethodKind kind = descent_kind("fresh", false);
  kind.settings[0].name = "rate";
  check_mentions(refusal_of([&] { register_method(kind); }), {"rate", "taken"});
  CHECK(find_kind("fresh") == nullptr);
}

TEST_CASE("a study's parameters are symbols of its rules") {
  Study study = descent_study("own");
  study.flow.parameters = {{"c", 0.1}, {"twice", "2*c"}};
  study.method = {{.name = "own", .update = {"x = x - twice*grad(x)"}}};
  const Experiment experiment = resolve(study, Command::simulate);
  const Rule::State x = make_method(experiment.methods[0].spec, experiment.model)->rule()->states[0];
  CHECK(with_parameters(x.next, {{"c", 0.25}}) ==
        x.variable - 0.5 * experiment.model.flow->flow->oracles().grad(x.variable));
}

TEST_CASE("a method's statistics and quantiles do not depend on the methods beside it") {
  Study study = descent_study("hybrid");
  study.problem.geometry = "simplex";
  study.noise.sigma = 0.5;
  study.run = {.methods = {"hybrid"}, .steps = 600, .paths = 2000, .save_every = 1};
  const MethodResults alone = run(resolve(study, Command::simulate)).results["hybrid"];
  study.run.methods = {"smd", "averaged", "hybrid"};
  const MethodResults beside = run(resolve(study, Command::simulate)).results["hybrid"];
  CHECK(alone.bands == beside.bands);
  CHECK(alone.last(Role::gap).mean == beside.last(Role::gap).mean);
}

}  // namespace mirrorflow::testing

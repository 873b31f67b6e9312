// A baseline of one's own, registered so that a study can name it, give it a default and tune it.
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/study.hpp>

#include <fmt/format.h>

using namespace mirrorflow;

std::shared_ptr<const Method> momentum(const MethodInputs& in) {
  return baseline(in.flow, [&](MethodRule& rule) {
    Expression& v = rule.state("v", 0 * rule.x0());
    v = 0.9 * v + rule.noisy_gradient(rule.x);
    rule.x = rule.mirror(rule.dual(rule.x) - v / in["stiffness"]);
  });
}

int main() {
  const auto usual = [](const Model& model) { return PowerLaw{4 * model.flow->scales.batch_smoothness}; };
  register_method(
      {.name = "momentum", .settings = {{.name = "stiffness", .usual = usual}}, .make = momentum});

  for (const bool tune : {false, true}) {
    const Study study{.problem = {.synthetic = {.n = 50, .d = 5}},
                      .noise = {.sigma = 0.5},
                      .run = {.methods = {"momentum"}, .steps = 200, .tune = tune}};
    const Outcome outcome = run(resolve(study, Command::simulate));
    fmt::print("stiffness {} gap {}\n", outcome.experiment.methods[0].spec.settings.at("stiffness"),
               outcome.results["momentum"].last(Role::gap).mean);
  }
}

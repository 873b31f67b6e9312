#include "flows.hpp"
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/method_kind.hpp>
#include <mirrorflow/lib/formula/oracles.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow::testing {
namespace {

/// The same schemes from the moves, which share no code with the rules.
struct ByMoves final : Scheme {
  explicit ByMoves(std::string which) : name(std::move(which)) {}
  void advance(SchemeStep& step) const override {
    step.ask_at_mix();
    if (name == "hybrid") step.mix_point();
    step.dual_step();
    if (name == "averaged") step.mix_point();
    if (name == "three-sequence") step.descend_from_query(1 / step.weights.inverse_step());
  }
  bool uses_only_moves() const override { return true; }
  bool needs_query_dual() const override { return true; }
  std::string name;
};

const std::map<std::string, std::shared_ptr<const Scheme>> explicit_schemes{
    {"hybrid", hybrid_scheme()},
    {"averaged", averaged_scheme()},
    {"three-sequence", three_sequence_scheme()}};

/// It returns the least entry of x at the end.
double check_against_moves(const ResolvedFlow& setup, const std::string& name) {
  const Results results = run(short_plan({{"rule", discretize(setup.flow, explicit_schemes.at(name))},
                                          {"moves", discretize(setup.flow, std::make_shared<ByMoves>(name))}},
                                         setup.grid));
  for (Index path = 0; path < results.paths; ++path) {
    const Index rows = 3 * setup.flow->dimension();
    CHECK(mismatch(results["rule"].kept[path].topRows(rows), results["moves"].kept[path].topRows(rows)) <
          1e-9);
  }
  return results["rule"].kept[0].rightCols(1).topRows(setup.flow->dimension()).minCoeff();
}

Index count_calls(const Rule& rule, Oracle oracle) {
  Index count = 0;
  has_part(rule.nexts(), [&](const Node& part) {
    count += part.is(oracle) ? 1 : 0;
    return false;
  });
  return count;
}

}  // namespace

TEST_CASE("the schemes' rules take the steps that their moves take") {
  std::uint64_t seed = 0;
  for (const std::string& flow : flow_names()) {
    for (const auto& geometry : all_geometries(4)) {
      ++seed;
      const ResolvedFlow setup = resolve_flow(random_quadratic(geometry, 4, seed),
                                              {.name = flow,
                                               .noise = {diagonal_sigma(Vector::Constant(4, 0.3))},
                                               .mu = seed % 3 == 0 && flow != "accelerated-strong" ? 0 : 0.05,
                                               .steps = 80});
      for (const auto& scheme : explicit_schemes) {
        INFO(flow, " ", geometry->name(), " ", scheme.first);
        if (scheme.first == "hybrid" || setup.flow->definition().accelerated)
          check_against_moves(setup, scheme.first);
      }
    }
  }
}

TEST_CASE("a rule keeps the duals of entries that underflow") {
  const Problem steep(quadratic(Matrix::Identity(3, 3), Vector{{0.0, 0.2, -400.0}}), simplex());
  const ResolvedFlow setup = resolve_flow(steep, {.name = "accelerated-strong",
                                                  .weight = parse_time_formula("exp(t)"),
                                                  .mu = 0.3,
                                                  .dt = 0.5,
                                                  .steps = 2400});
  for (const auto& scheme : explicit_schemes) {
    INFO(scheme.first);
    CHECK(check_against_moves(setup, scheme.first) < 1e-300);
  }

  // The third entry is pushed far below the range of a double, and then comes back as far.
  const auto there_and_back = baseline(setup.flow, [](MethodRule& rule) {
    const Expression push = constant_vector(Vector{{0.0, 0.0, 1.0}});
    rule.x = rule.mirror(rule.dual(rule.x) - 100 * (10.5 - rule.k) * push);
  });
  const Results results = run(short_plan({{"own", there_and_back}}, TimeGrid::of_steps(1, 1, 20), 1));
  CHECK(results["own"].kept[0](2, 1) == 0);
  CHECK(results["own"].kept[0](2, 2) == doctest::Approx(1.0 / 3).epsilon(1e-10));
}

TEST_CASE("a built-in method can be read as a graph") {
  const ResolvedFlow setup =
      resolve_flow(random_quadratic(simplex(), 3, 1), {.noise = {diagonal_sigma(Vector::Ones(3))}});
  const auto method = discretize(setup.flow, three_sequence_scheme());
  REQUIRE(method->rule() != nullptr);
  const Rule& rule = *method->rule();
  CHECK(rule.states.size() == 2);
  CHECK(count_calls(rule, Oracle::noisy_gradient) == 1);
  CHECK(count_calls(rule, Oracle::mirror) == 2);
  CHECK(count_calls(rule, Oracle::unknown) == 0);
  // With mu = 0 the dual step does not read grad h(p), but its symbol still does.
  const auto reads_dual = [](const Expression& y) {
    return has_part(y, [](const Node& part) { return part.is(Oracle::dual); });
  };
  CHECK(!reads_dual(rule.states[1].next));
  CHECK(reads_dual(with_parameters(rule.states[1].next, {{"mu", 0.1}})));

  CHECK(count_calls(*integrate(setup.flow, heun())->rule(), Oracle::drift) == 2);
  CHECK(count_calls(*ac_sa(setup.flow, 1)->rule(), Oracle::noisy_gradient) == 1);
  CHECK(discretize(setup.flow, implicit_scheme())->rule() == nullptr);
}

TEST_CASE("a rule whose states cannot take their values is refused") {
  const auto flow = resolve_flow(random_quadratic(euclidean(), 3, 1), {}).flow;
  const auto refusal = [&](const std::function<void(MethodRule&)>& write) {
    return refusal_of([&] { baseline(flow, write); });
  };
  check_mentions(refusal([](MethodRule& rule) { rule.state("j", 0) = rule.x; }), {"j is a scalar"});
  check_mentions(refusal([](MethodRule& rule) { rule.shared_state("j", 0) = norm(rule.x); }),
                 {"j is shared"});
  check_mentions(refusal([](MethodRule& rule) { rule.positive(norm(rule.x), "the step"); }),
                 {"the step", "all paths"});
}

}  // namespace mirrorflow::testing

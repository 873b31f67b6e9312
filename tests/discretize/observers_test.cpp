#include "flows.hpp"
#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/lib/formula/parser.hpp>

namespace mirrorflow::testing {
namespace {

struct StepCounter final : Observer {
  std::vector<std::string> quantities() const override { return {"_twice", "steps"}; }
  void start(double /*t0*/, MethodState& state, Tiles& own) const override {
    own = {Tile::Zero(state.tiles[0].rows(), 1)};
  }
  void after_step(const Step& /*step*/, MethodState& /*state*/, Tiles& own) const override { own[0] += 1; }
  void observe(double /*t*/, const MethodState& /*state*/, const Tiles& own, TileIn /*measured*/,
               TileOut out) const override {
    out << 2 * own[0], own[0];
  }
};

void check_same_means(const MethodResults& part, const MethodResults& whole) {
  for (const std::string& name : part.inspected.quantity_names)
    CHECK_MESSAGE(whole.inspected.last(name).mean == part.inspected.last(name).mean, name);
}

}  // namespace

TEST_CASE("an energy and the ledger are watched in one run as each would be alone") {
  std::uint64_t seed = 0;
  std::set<Status> seen;
  for (const auto& geometry : all_geometries(3)) {
    const bool noisy = ++seed % 2 == 0;
    const ResolvedFlow setup =
        resolve_flow(random_quadratic(geometry, 3, seed),
                     {.noise = {noisy ? diagonal_sigma(Vector::Constant(3, 0.2)) : nullptr}, .steps = 100});
    const auto& flow = setup.flow;
    const StateLayout state = flow->layout();
    const Expression energy = flow->definition().weight * flow->oracles().gap(state[0].variable) +
                              flow->definition().shrinkage * flow->oracles().coupling(state[1].variable);
    // Under noise this energy rises, so the claim and the ledger then disagree.
    const LyapunovClaim claim{energy, 0, 0, {state[0].variable, state[1].variable}};
    const Plan plan = short_plan({{"sde", integrate(flow, noisy ? heun() : error_controlled()), 3},
                                  {"implicit", discretize(flow, implicit_scheme())},
                                  {"averaged", discretize(flow, averaged_scheme())}},
                                 setup.grid, noisy ? 32 : 1);
    Claims claims;
    for (const Entry& entry : plan.entries) claims.energies[entry.name] = claim;
    const Verification ledger = verify(plan);
    const Verification own = verify(plan, claims);
    claims.keeps_ledger = true;
    const Verification both = verify(plan, claims);

    for (const Entry& entry : plan.entries) {
      INFO(geometry->name(), " ", entry.name);
      check_same_means(ledger.results[entry.name], both.results[entry.name]);
      check_same_means(own.results[entry.name], both.results[entry.name]);
      const Verdict& joint = both.verdicts.at(entry.name);
      for (const auto& [alone, prefix] : {std::pair(&own, ""), std::pair(&ledger, "ledger ")}) {
        for (const Check& check : alone->verdicts.at(entry.name).checks) {
          const Check& beside = joint[prefix + check.name];
          CHECK(beside.status == check.status);
          CHECK(beside.detail == check.detail);
        }
      }
      CHECK(joint["ledger decay"].status == Status::holds);
      seen.insert(joint["decay"].status);
    }
  }
  CHECK(seen == std::set{Status::holds, Status::violated});
}

TEST_CASE("an observer of one's own changes no path, and joins those of verify") {
  const ResolvedFlow setup = resolve_flow(random_quadratic(ball(1), 3, 1),
                                          {.noise = {diagonal_sigma(Vector::Ones(3))}, .steps = 50});
  const auto method = discretize(setup.flow, hybrid_scheme());
  const auto counter = std::make_shared<StepCounter>();
  const Verification outcome =
      verify(short_plan({{"plain", method}, {"counted", watch(method, {counter})}}, setup.grid, 16));
  CHECK(outcome.results["counted"].last("steps").mean == 50);
  CHECK(outcome.results["counted"].inspected.last("_twice").mean == 100);
  check_same_means(outcome.results["plain"], outcome.results["counted"]);
  check_mentions(refusal_of([&] { watch(method, {counter, counter}); }), {"two quantities", "_twice"});
}

}  // namespace mirrorflow::testing

// What the tests of strides share: generated rules, and runs in both ways.
#pragma once

#include "flows.hpp"
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/sde/observer.hpp>
#include <mirrorflow/sde/stride.hpp>

#include <random>

namespace mirrorflow::testing {

inline int generated_rules() {
  const char* given = std::getenv("MIRRORFLOW_RULES");
  return given != nullptr ? std::atoi(given) : 24;
}

class Compiling {
 public:
  explicit Compiling(const char* mode) { setenv("MIRRORFLOW_COMPILE", mode, 1); }
  Compiling(const Compiling&) = delete;
  ~Compiling() { unsetenv("MIRRORFLOW_COMPILE"); }
};

inline Results run_with(const char* mode, const Plan& plan) {
  const Compiling scope(mode);
  return run(plan);
}

inline bool same_bytes(const Matrix& a, const Matrix& b) {
  const auto same = [](double u, double v) {
    return std::isnan(u) ? std::isnan(v) : std::bit_cast<std::uint64_t>(u) == std::bit_cast<std::uint64_t>(v);
  };
  return std::ranges::equal(a.reshaped(), b.reshaped(), same);
}

inline void check_same(const MethodResults& found, const MethodResults& expected) {
  CHECK(std::ranges::equal(found.kept, expected.kept, same_bytes));
  CHECK(found.gradient_calls == expected.gradient_calls);
  REQUIRE(found.incidents.size() == expected.incidents.size());
  for (const auto& [kind, first] : expected.incidents) {
    const Incident& same = found.incidents.at(kind);
    CHECK_MESSAGE(std::tie(same.paths, same.first_path, same.step, same.time, same.size) ==
                      std::tie(first.paths, first.first_path, first.step, first.time, first.size),
                  kind);
    CHECK(same_bytes(same.state, first.state));
  }
}

inline Plan plan_of(std::shared_ptr<const Method> method, const TimeGrid& grid, Index paths, int level = 0) {
  Plan plan = short_plan({{"it", std::move(method), level}}, grid, paths);
  plan.saves = saves_at_steps(grid, {3, grid.steps / 3, grid.steps});
  return plan;
}

inline MethodResults check_both_ways(const Plan& plan) {
  MethodResults interpreted = run_with("never", plan).methods[0];
  check_same(run_with("always", plan).methods[0], interpreted);
  const Method& method = *plan.entries[0].method;
  MethodState state;
  state.live = 1;
  method.start(plan.grid.start, plan.tile_width(), state);
  CHECK(method.strider()->begin(state) != nullptr);
  return interpreted;
}

/// Formulas of every operation, from given parts. Most stay bounded.
class Inventor {
 public:
  explicit Inventor(std::uint64_t seed) : random_(seed) {}

  Index below(Index count) { return static_cast<Index>(random_() % count); }
  template <class List>
  auto one_of(const List& list) {
    return list[below(std::ssize(list))];
  }
  double number() { return static_cast<double>(below(400) - 200) / 128; }

  Expression formula(std::vector<Expression>& parts, int depth, bool smooth = false) {
    if (depth == 0) return below(6) == 0 ? number() : one_of(parts);
    const Expression a = formula(parts, depth - 1, smooth);
    const Expression b = formula(parts, static_cast<int>(below(depth)), smooth);
    const auto apply = [&](std::vector<Op> ops, const Expression& at) {
      return Expression::apply(one_of(ops), at);
    };
    const std::vector<std::function<Expression()>> makers{
        [&] { return a + b; },
        [&] { return a - number() * b; },
        [&] { return number() * (a * b - one_of(parts)) + one_of(parts); },
        [&] { return a * b; },
        [&] { return -a / (1 + b * b); },
        [&] { return apply({Op::sin, Op::cos, Op::tanh, Op::atan, Op::asinh}, a); },
        [&] { return apply({Op::sqrt, Op::log}, 1 + a * a) + exp(-b * b); },
        [&] { return a / sqrt(1 + dot(a, a)) + 0.01 * sum(b); },
        [&] { return pow(1.5 + a * a, 0.1 * apply({Op::sin}, b)); },
        [&] { return below(2) == 0 ? min(a, abs(b)) : max(b, a); },
        [&] { return choice(is_below(sum(a), number()), b, apply({Op::sin}, a)); },
        [&] { return choice(is_below(a, b), a, 0.5 * b); }};
    return parts.emplace_back(makers[below(smooth ? 9 : std::ssize(makers))]());
  }

 private:
  std::mt19937_64 random_;
};

/// Each row has `filled` entries.
inline std::array<Dataset, 2> dense_and_sparse(Index rows, Index d, Index filled, std::uint64_t seed) {
  const Tile values = normal_tile(filled + 1, rows, seed) / std::sqrt(static_cast<double>(filled));
  SparseRows sparse;
  sparse.cols = d;
  std::mt19937_64 random(seed);
  for (Index i = 0; i < rows; ++i) {
    for (Index k = 0; k < filled; ++k) {
      sparse.columns.push_back(static_cast<std::int32_t>(k * (d / filled) + random() % (d / filled)));
      sparse.values.push_back(values(k, i));
    }
    sparse.starts.push_back((i + 1) * filled);
  }
  const auto features = sparse_data(sparse);
  const Vector labels = values.row(filled).sign();
  return {Dataset{dense_data(features->rows_as_columns(0, rows)), labels}, Dataset{features, labels}};
}

inline void invent_rule(Inventor& inventor, MethodRule& rule) {
  Expression& z = rule.state("z", rule.x0());
  Expression& old = rule.state("old", rule.x0());
  Expression& r = rule.state("r", 0.5);
  Expression& shared = rule.shared_state("shared", 1);
  std::vector<Expression> parts{rule.x, z, old, r, shared, 1 / rule.k, rule.theta, rule.x0()};
  parts.push_back(rule.noisy_gradient(rule.mix(z)));
  const auto bounded = [&] {
    const Expression value = inventor.formula(parts, 2);
    return value / (1 + abs(value));
  };
  const Expression gradient = parts.back();
  old = inventor.below(2) == 0 ? rule.x : z;
  z = inventor.below(2) == 0 ? rule.mirror(z - 0.01 * gradient + 0.1 * bounded()) : rule.x;
  r = choice(is_below(r, 0.3), 0.01 * sum(rule.noisy_gradient(rule.x)), 0.9 * r) + 0.01 * sum(bounded());
  shared = 0.5 * shared + Expression::apply(Op::sin, rule.t);
  rule.x =
      rule.mirror(rule.dual(rule.x) - rule.positive(0.1 / sqrt(rule.k), "step") * (gradient + bounded()));
}

inline constexpr std::array path_counts{1, 2, 3, 7, 12, 50};

struct Idle final : Observer {
  void after_step(const Step& /*step*/, MethodState& /*state*/, Tiles& /*own*/) const override {}
};

}  // namespace mirrorflow::testing

#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

#include <array>
#include <optional>

namespace mirrorflow {

/// The arguments of a Combination. Those that it lacks are the constant 1.
enum Term : std::uint8_t {
  term_a,
  term_b,
  term_c,
  term_e,
  term_alpha,
  term_beta,
  term_gamma,
  term_delta,
  term_count
};

/// Formulas as a list of values, each after its arguments, with the commonest runs of operations joined. It
/// fixes every rounding, so all back ends that start from it give the same bytes.
///
/// Beside combinations, a sum may have two arguments, whose product it adds up, and the product of a vector
/// may have a scalar as its second argument.
struct FusedGraph {
  explicit FusedGraph(std::span<const Expression> formulas);

  struct Value {
    Expression node;
    std::vector<std::size_t> arguments;
    int readers = 0;
    bool fused = false;                            ///< into the value that reads it
    std::optional<std::array<double, 3>> signs{};  ///< of alpha, beta and delta, if it is a combination
    std::optional<std::size_t> branch{};           ///< the innermost that holds all its readers
    std::size_t gated_branch = 0;
  };
  /// What is needed only where a gate's condition holds. Branch 0 is everything.
  struct Branch {
    std::size_t parent = 0;
    std::size_t condition = 0;
    bool operator==(const Branch&) const = default;
  };

  std::vector<Value> values;
  std::vector<Branch> branches{1};
  std::vector<std::size_t> outputs;  ///< the value of each formula
  static constexpr std::size_t one = 0;

  bool is_uniform(std::size_t id) const { return values[id].node->uniform; }
};

}  // namespace mirrorflow

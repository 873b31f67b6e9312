#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// A named part of a method's state. Its variable is the handle by which formulas and code reach it.
struct Block {
  std::string name;
  Expression variable;
  Expression value = variable;  ///< as formulas see it, which may be clipped
};
using StateLayout = std::vector<Block>;

/// One step of a method, kept as a graph: what each state starts at, and what it becomes.
struct Rule {
  struct State {
    std::string name;  ///< empty for one that only serves the interpreter or an observer
    Expression variable;
    Expression start;
    Expression next = variable;
  };

  /// The uniform inputs that the step itself supplies. Uniform states come after them.
  Index step_numbers = 0;
  std::vector<State> states{};

  /// A line of a typed rule, by which messages and proofs name its parts.
  struct Statement {
    std::string name;
    std::string text;
    Expression value;
  };
  std::vector<Statement> statements{};

  /// A state with the shape of its start, in the next free columns of a tile. It returns the variable.
  Expression add_state(std::string name, int tile, const Expression& start);
  State& state(const Expression& variable);
  /// How many columns of a tile, or uniform inputs, are in use.
  Index columns(int tile) const;
  std::vector<Expression> variables() const;
  std::vector<Expression> nexts() const;
  /// The named states that each path has its own copy of.
  StateLayout layout() const;
};

}  // namespace mirrorflow

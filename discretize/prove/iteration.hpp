#pragma once

#include <mirrorflow/discretize/prove/dynamics.hpp>
#include <mirrorflow/discretize/rules/step_weights.hpp>

namespace mirrorflow::proof {

/// A discrete method. All its steps have the grid's full length.
class Iteration final : public Dynamics {
 public:
  /// The states after some steps.
  struct Moment {
    Index steps = 0;
    std::vector<Value> states{};
  };

  /// `watched` are the formulas that will be read of it, and `examined` the steps, in order, at which it will
  /// be taken from any state.
  Iteration(WrittenScheme written, std::shared_ptr<const MirrorFlow> flow, const FunctionClass& functions,
            NoiseClass noise, const TimeGrid& grid, std::vector<Expression> watched,
            const std::vector<double>& examined);

  bool is_continuous() const override { return false; }
  bool is_stationary(std::span<const Expression> formulas) const override;
  Transition transition(double when, Index history, NoiseUse use) const override;
  StateLayout moving_states() const override;
  Expression ahead(const Expression& formula) const override;
  std::vector<Expression> queries() const override;
  bool is_point(const Expression& state) const override;

  Moment start(UnknownProblem& problem) const;
  Moment anywhere(UnknownProblem& problem, Index steps) const;
  /// Takes a step, and names its points by the step's number.
  void advance(UnknownProblem& problem, Moment& moment, NoiseUse use) const;
  /// For formulas in t, k and the states, as a claim has them.
  Reader reader(UnknownProblem& problem, Moment moment) const;

  const WrittenScheme& written() const { return written_; }
  bool has_scalar_states() const { return !scalars_.empty(); }
  /// Whether the allowance is claimed for every noise on the step after `steps` others, and not only in the
  /// mean.
  bool is_pathwise(Index steps) const;

 private:
  /// What a step has beside its new states.
  struct Taken {
    Vec query{};
    Vec noise{};
  };
  /// What a name gets for a number of steps.
  using Naming = std::function<std::string(Index steps)>;

  double time(Index steps) const { return grid.start + static_cast<double>(steps) * grid.step_size; }
  Step step_after(Index steps) const;
  StepNumbers numbers_after(Index steps) const;
  Value variable(const Node& node, const Moment& moment, std::span<const double> numbers) const;
  Taken take(UnknownProblem& problem, Moment& moment, NoiseUse use, const Naming& suffix) const;
  Taken read_step(UnknownProblem& problem, Moment& moment, NoiseUse use, const Naming& suffix,
                  const Vec& solved) const;
  void label(UnknownProblem& problem, const Moment& moment, const Naming& suffix) const;
  [[noreturn]] void blame(const UnreadablePart& error) const;
  Form ledger_excess(UnknownProblem& problem, const Moment& before, const Moment& after,
                     const Taken& taken) const;
  void follow_scalars(Index steps);
  void find_feasible_states(const std::vector<double>& examined);

  WrittenScheme written_;
  std::shared_ptr<const MirrorFlow> flow_;
  std::vector<Expression> variables_;
  std::vector<Expression> nexts_;
  std::vector<bool> is_needed_;
  std::vector<bool> moves_x_;
  std::vector<Expression> needed_nexts_;
  bool is_implicit_ = false;
  bool reads_weights_ = false;
  std::vector<AnyState> any_states_;
  std::vector<std::size_t> scalars_;
  Matrix scalar_values_;  // a column for each step
};

}  // namespace mirrorflow::proof

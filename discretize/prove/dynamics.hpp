#pragma once

#include <mirrorflow/discretize/prove/reader.hpp>
#include <mirrorflow/lib/formula/rule.hpp>
#include <mirrorflow/sde/time_grid.hpp>

namespace mirrorflow::proof {

/// The noise of a class.
struct NoiseClass {
  /// The mean square of a step's noise, at its time. For an [sde], that of dW/sqrt(dt).
  std::function<double(double t)> variance = [](double) { return 0.0; };
  bool is_present = false;
  bool changes = false;
  /// Whether G has another error at each point, as with mini-batches.
  bool depends_on_point = false;
  /// Whether there is noise of which no bound is known. It is then not `is_present`, and only what holds for
  /// every value of it holds.
  bool is_unbounded = false;
};

enum class NoiseUse : std::uint8_t { none, in_mean, every_path };

/// One step or one instant of a method, on an unknown problem.
struct Transition {
  std::shared_ptr<UnknownProblem> problem;
  double length = 1;  ///< dt, or 1 for an instant
  /// Reads formulas in the states before it.
  std::shared_ptr<Reader> now{};
  /// V+ - V, or LV.
  std::function<Form(const Expression&)> change{};
  /// By how much a flow's energy gains more than its ledger allows, over A.
  std::function<Form()> ledger_excess{};
  Vec point{};  ///< x before it
  Vec noise{};
  bool is_finite = true;  ///< whether the method's own formulas have values here
};

/// A method, read for a class of problems. Its functions throw Unreadable where they cannot.
class Dynamics {
 public:
  Dynamics(const FunctionClass& functions, NoiseClass noise, const TimeGrid& grid)
      : functions(functions), noise(std::move(noise)), grid(grid) {}
  Dynamics(const Dynamics&) = delete;
  Dynamics& operator=(const Dynamics&) = delete;
  virtual ~Dynamics() = default;

  const FunctionClass functions;
  const NoiseClass noise;
  const TimeGrid grid;

  virtual bool is_continuous() const = 0;
  /// Whether neither it nor these formulas change with k or t.
  virtual bool is_stationary(std::span<const Expression> formulas = {}) const = 0;
  /// The step after `when` others, or the instant `when`. It begins at any state, or with a `history`, at any
  /// that so many steps lead to. A history longer than `when` goes back to x0.
  virtual Transition transition(double when, Index history, NoiseUse use) const = 0;

  /// The vector states that x depends on; x is the first.
  virtual StateLayout moving_states() const = 0;
  /// A formula in the states, as it reads one step later.
  virtual Expression ahead(const Expression& formula) const = 0;
  /// Where it asks for gradients, as formulas in the states.
  virtual std::vector<Expression> queries() const = 0;
  /// Whether a state is a point, and so tends to x* rather than to zero.
  virtual bool is_point(const Expression& state) const = 0;
};

/// How a state is drawn where it may be any.
struct AnyState {
  std::string name;
  double origin = 0;  ///< its multiple of x*
  Symbols::Kind kind = Symbols::Kind::primal;
  double size = 1;
  bool is_feasible = false;

  /// Like a value that it has on a run.
  static AnyState like(std::string name, const Vec& value, const UnknownProblem& problem);
  Vec on(UnknownProblem& problem) const;
};

/// Which states these formulas read, directly or through the `changes` of those that they read.
std::vector<bool> needed_states(std::vector<Expression> formulas, std::span<const Expression> variables,
                                std::span<const Expression> changes);
/// The first arguments of their gradients.
std::vector<Expression> gradient_points(std::span<const Expression> formulas);

}  // namespace mirrorflow::proof

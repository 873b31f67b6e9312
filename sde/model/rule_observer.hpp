#pragma once

#include <mirrorflow/sde/observer.hpp>

namespace mirrorflow {

/// An observer as it is being written in formulas. They read its own states before a step, and what after()
/// makes of formulas in the method's.
class WatchingRule {
 public:
  /// A stride takes what is not finite in tile 0 for a failure, so that one stays empty.
  enum OwnTile : std::uint8_t { no_tile, kept_tile, found_tile, seen_tile };
  enum Number : std::uint8_t { start_time, step_number, length, end_time, numbers };

  explicit WatchingRule(std::vector<Expression> variables);

  static Expression step_length() { return Expression::input({Variable::uniform, length}); }
  /// A formula in t, k and the watched variables, at the end of the step.
  Expression after(const Expression& formula) const;
  /// The same as one call. Compiled code skips only calls in a branch that no path takes.
  Expression seldom(const Expression& formula) const;

  /// A number that each path keeps.
  Expression state(const Expression& start) { return rule.add_state("", kept_tile, start); }
  /// The same for one that only an alarm shows, and that a stride therefore need not keep.
  Expression finding(const Expression& value);
  void assign(const Expression& state, const Expression& next) { rule.state(state).next = next; }

  /// A path has the incident from the first step on which this state, which starts at 0, is 1.
  struct Alarm {
    std::string kind;
    Expression is_raised;
    Expression size;                    ///< a state or a finding
    bool concerns_step_before = false;  ///< otherwise the incident shows the method's state
  };

  std::vector<Expression> watched;
  Index seen_columns = 0;  ///< those of the watched variables, side by side
  Rule rule{numbers};
  std::vector<Alarm> alarms{};
  std::vector<std::pair<std::string, Expression>> quantities{};  ///< in the states, and after() a step
  Index first_step = 0;                                          ///< how many came before the run
};

/// Unlike an observer that is code, it leaves a method free to stride.
std::shared_ptr<const Observer> rule_observer(const WatchingRule& written);

}  // namespace mirrorflow

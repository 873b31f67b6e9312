#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

#include <map>
#include <unordered_map>

namespace mirrorflow {

/// Makes a formula of each part of others, from the leaves up, and visits a part once.
class Rewriter {
 public:
  /// `inner` has what its arguments became.
  using Step = std::function<Expression(const Expression& part, const std::vector<Expression>& inner)>;

  explicit Rewriter(Step step) : step_(std::move(step)) {}
  Expression operator()(const Expression& formula);

 private:
  Step step_;
  // It holds each part too, so that no other takes its address.
  std::unordered_map<const Node*, std::pair<Expression, Expression>> done_;
};

/// The same operation on other arguments.
Expression rebuilt(const Expression& part, const std::vector<Expression>& arguments);

/// The formula with these in place of the parameters of their names. Other parameters stay.
Expression with_parameters(const Expression& formula, const std::map<std::string, Expression>& values);

}  // namespace mirrorflow

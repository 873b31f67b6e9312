#include <mirrorflow/lib/formula/passes/rewriter.hpp>

namespace mirrorflow {

Expression Rewriter::operator()(const Expression& formula) {
  if (const auto found = done_.find(&*formula); found != done_.end()) return found->second.second;
  std::vector<Expression> inner;
  inner.reserve(formula->arguments.size());
  for (const Expression& argument : formula->arguments) inner.push_back((*this)(argument));
  Expression result = step_(formula, inner);
  done_.emplace(&*formula, std::pair(formula, result));
  return result;
}

Expression rebuilt(const Expression& part, const std::vector<Expression>& arguments) {
  if (arguments.empty()) return part;
  if (part->op == Op::call) return Expression::call(part->function, arguments);
  if (part->op == Op::spread) return arguments[0].spread_to(part->components);
  return arguments.size() == 1 ? Expression::apply(part->op, arguments[0])
                               : Expression::apply(part->op, arguments[0], arguments[1]);
}

Expression with_parameters(const Expression& formula, const std::map<std::string, Expression>& values) {
  return Rewriter([&](const Expression& part, const std::vector<Expression>& inner) {
    if (part->op != Op::parameter) return rebuilt(part, inner);
    const auto found = values.find(part->name);
    return found != values.end() ? found->second : Expression::parameter(part->name, part->value);
  })(formula.symbolic());
}

}  // namespace mirrorflow

#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/passes/linear_step.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

class LinearReader {
  /// The coefficient of each vector by its number, and that of R.
  using Form = std::map<Index, Expression>;
  static constexpr Index drawn = -1;

 public:
  LinearReader(const Rule& rule, double ridge_slope) : rule_(rule), ridge_slope_(ridge_slope) {}

  std::optional<LinearStep> read() && {
    step_.numbers.step_numbers = rule_.step_numbers;
    std::vector<Expression> nexts;
    for (const Rule::State& state : rule_.states) {
      if (state.next != state.variable) nexts.push_back(state.next);
    }
    std::vector<Expression> vector_nexts;
    std::vector<Expression> scalar_nexts;
    for (const Rule::State& state : rule_.states) {
      if (state.variable->uniform) {
        step_.numbers.states.push_back(state);
      } else if (has_part(nexts, [&](const Node& part) { return &part == &*state.variable; })) {
        const bool is_vector = state.variable->components > 0;
        (is_vector ? step_.vectors : step_.scalars).push_back(state.variable);
        (is_vector ? vector_nexts : scalar_nexts).push_back(state.next);
      }
    }
    first_scalar_ = step_.numbers.columns(Variable::uniform);
    for (const Expression& next : scalar_nexts) {
      step_.numbers.add_state("", Variable::uniform, 0);
      step_.numbers.states.back().next = number(next);
    }
    std::vector<Form> rows;
    for (const Expression& next : vector_nexts) rows.push_back(form(next));
    if (!is_linear_ || !query_) return std::nullopt;

    const Index count = std::ssize(step_.vectors);
    while (std::ssize(rows) < count) rows.push_back({{std::ssize(rows), 1}});
    for (Index j = 0; j < count; ++j) step_.coefficients.push_back((*query_)[j]);
    for (Index j = drawn; j < count; ++j) {
      for (Form& row : rows) step_.coefficients.push_back(row[j]);
    }
    return std::move(step_);
  }

 private:
  /// A scalar, or its spread, as a uniform formula.
  Expression number(const Expression& scalar) {
    return Rewriter([this](const Expression& part, const std::vector<Expression>& inner) {
      if (part->uniform) return part;
      if (part->op == Op::spread) return inner[0];
      if (const auto found = std::ranges::find(step_.scalars, part); found != step_.scalars.end())
        return Expression::input({Variable::uniform, first_scalar_ + (found - step_.scalars.begin())});
      if (part->op == Op::sum) return inner[0] * static_cast<double>(part->arguments[0]->components);
      if (is_element_wise(part->op)) return rebuilt(part, inner);
      is_linear_ = false;
      return Expression(1);
    })(scalar);
  }

  static bool is_number(const Expression& part) { return part->components == 0 || part->op == Op::spread; }

  static Form mapped(Form terms, const std::function<Expression(const Expression&)>& change) {
    for (auto& term : terms) term.second = change(term.second);
    return terms;
  }

  Form form(const Expression& vector) {
    if (const auto found = forms_.find(&*vector); found != forms_.end()) return found->second;
    return forms_[&*vector] = new_form(vector);
  }

  Form new_form(const Expression& vector) {
    const Op op = vector->op;
    const std::vector<Expression>& in = vector->arguments;
    if (vector.is(0)) return {};
    if (vector->components > 0 && in.empty()) {
      if (std::ranges::count(step_.vectors, vector) == 0) step_.vectors.push_back(vector);
      return {{std::ranges::find(step_.vectors, vector) - step_.vectors.begin(), 1}};
    }
    if (vector.is(Oracle::noisy_gradient)) return gradient_at(form(in[0]));
    if (is_number(vector)) return not_linear();
    if (op == Op::negate) return mapped(form(in[0]), std::negate());
    if (op == Op::add || op == Op::subtract) {
      Form total = form(in[0]);
      for (const auto& [j, factor] : form(in[1])) total[j] = Expression::apply(op, total[j], factor);
      return total;
    }
    if ((op == Op::multiply || op == Op::gate) && is_number(in[0]))
      return mapped(form(in[1]),
                    [op, by = number(in[0])](const auto& c) { return Expression::apply(op, by, c); });
    if ((op == Op::multiply || op == Op::divide) && is_number(in[1]))
      return mapped(form(in[0]),
                    [op, by = number(in[1])](const auto& c) { return Expression::apply(op, c, by); });
    return not_linear();
  }

  Form gradient_at(const Form& point) {
    if (query_) return not_linear();
    query_ = point;
    Form gradient = mapped(point, [this](const Expression& c) { return ridge_slope_ * c; });
    gradient[drawn] = 1;
    return gradient;
  }

  Form not_linear() {
    is_linear_ = false;
    return {};
  }

  const Rule& rule_;
  double ridge_slope_;
  LinearStep step_;
  Index first_scalar_ = 0;
  std::optional<Form> query_;
  std::map<const Node*, Form> forms_;
  bool is_linear_ = true;
};

}  // namespace

std::optional<LinearStep> linear_step(const Rule& rule, double ridge_slope) {
  return LinearReader(rule, ridge_slope).read();
}

}  // namespace mirrorflow

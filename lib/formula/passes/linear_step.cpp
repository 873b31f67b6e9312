#include <mirrorflow/lib/formula/backends/program.hpp>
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
  LinearReader(const Rule& rule, double ridge_slope, std::vector<bool> is_offset = {})
      : rule_(rule), ridge_slope_(ridge_slope) {
    step_.is_offset = std::move(is_offset);
  }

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
        if (is_vector && state.next == state.variable) continue;
        (is_vector ? step_.vectors : step_.scalars).push_back(state.variable);
        (is_vector ? vector_nexts : scalar_nexts).push_back(state.next);
      }
    }
    first_scalar_ = step_.numbers.columns(Variable::uniform);
    for (const Expression& next : scalar_nexts) {
      step_.numbers.add_state("", Variable::uniform, 0);
      step_.numbers.states.back().next = number(next);
    }
    step_.moving = std::ssize(step_.vectors);
    std::vector<Form> rows;
    for (const Expression& next : vector_nexts) rows.push_back(form(next));
    if (!is_linear_ || !query_ || step_.moving == 0) return std::nullopt;

    const Index count = std::ssize(step_.vectors);
    while (std::ssize(rows) < count) rows.push_back({{std::ssize(rows), 1}});
    step_.is_offset.resize(count);
    for (Index i = 0; i < count; ++i) {
      if (step_.is_offset[i]) rows[i] = combined(Op::subtract, rows[i], rows[0]);
    }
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

  static Form combined(Op op, Form total, const Form& other) {
    for (const auto& [j, factor] : other) total[j] = Expression::apply(op, total[j], factor);
    return total;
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
      const Index j = std::ranges::find(step_.vectors, vector) - step_.vectors.begin();
      return j < std::ssize(step_.is_offset) && step_.is_offset[j] ? Form{{0, 1}, {j, 1}} : Form{{j, 1}};
    }
    if (vector.is(Oracle::noisy_gradient)) return gradient_at(form(in[0]));
    if (is_number(vector)) return not_linear();
    if (op == Op::negate) return mapped(form(in[0]), std::negate());
    if (op == Op::add || op == Op::subtract) {
      const Form left = form(in[0]);
      return combined(op, left, form(in[1]));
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

/// The vectors that start where the first does, if a shift of them all only shifts the result. That shows
/// them to have the same units. It is tested at arbitrary numbers, where two different formulas almost never
/// agree.
std::vector<bool> fellows_of_first(Rule rule, const LinearStep& step) {
  const Index count = std::ssize(step.vectors);
  const auto start = [&](Index j) { return rule.state(step.vectors[j]).start; };
  const Vector fellows = Vector::NullaryExpr(
      count, [&](Index j) { return j < step.moving && start(j) == start(0) ? 1.0 : 0.0; });
  const Vector numbers = Vector::NullaryExpr(step.numbers.columns(Variable::uniform), [](Index n) {
    return std::sqrt(0.3 + 1.7 * static_cast<double>(n));
  });
  Matrix coefficients(count, count + 2);
  Program(step.coefficients)
      .run(std::span(numbers.data(), numbers.size()), {}, {coefficients.data(), 1, coefficients.size()});
  const Matrix mix = coefficients.rightCols(count);
  if (!((mix * fellows - fellows).array().abs() <= 1e-12 * (mix.cwiseAbs() * fellows).array()).all())
    return {};
  std::vector<bool> is_offset(fellows.begin(), fellows.end());
  is_offset[0] = false;
  return is_offset;
}

}  // namespace

std::optional<LinearStep> linear_step(const Rule& rule, double ridge_slope) {
  const auto plain = LinearReader(rule, 0).read();
  if (!plain) return std::nullopt;
  return LinearReader(rule, ridge_slope, fellows_of_first(rule, *plain)).read();
}

}  // namespace mirrorflow

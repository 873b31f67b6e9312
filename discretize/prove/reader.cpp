#include <mirrorflow/discretize/prove/reader.hpp>
#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/oracles.hpp>

#include <fmt/format.h>

namespace mirrorflow::proof {
namespace {

using Shape = Value::Kind;

Value scaled(double factor, Value value) {
  if (factor == 0) return {};
  value.number *= factor;
  value.vector = factor * std::move(value.vector);
  if (value.kind != Shape::root) value.form = factor * std::move(value.form);
  return value;
}

Form as_form(const Value& value) {
  if (value.kind == Shape::number) return value.number * Symbols::one();
  if (value.kind == Shape::root) throw Unreadable("it has a norm or a root that is not squared");
  if (value.kind != Shape::form) throw Unreadable("it mixes a vector's components with a scalar");
  return value.form;
}

Vec as_vector(const Value& value) {
  // A number that is not finite must show in whatever it goes into.
  if (value.kind == Shape::number && !std::isfinite(value.number))
    return value.number * UnknownProblem::optimum();
  if (value.kind == Shape::products) throw Unreadable("it multiplies vectors component by component");
  if (value.kind != Shape::vector && !value.is_zero())
    throw Unreadable("it adds a scalar to each component of a vector");
  return value.vector;
}

Value added(const Value& a, const Value& b) {
  if (a.is_zero() || b.is_zero()) return a.is_zero() ? b : a;
  if (a.kind == Shape::vector || b.kind == Shape::vector) return Value::of(as_vector(a) + as_vector(b));
  if (a.kind == Shape::products && b.kind == a.kind) return {.kind = a.kind, .form = a.form + b.form};
  return Value::of(as_form(a) + as_form(b));
}

std::string complaint(Op op) {
  if (op == Op::below || op == Op::less || op == Op::gate) return "it has a condition on the state";
  if (op == Op::divide) return "it divides by something that depends on the state";
  if (op == Op::power) return "it raises something that depends on the state to a power other than 2";
  return fmt::format("it takes {}() of something that depends on the state", operation(op).name);
}

}  // namespace

const Value& Reader::operator()(const Expression& formula) {
  const Expression part = formula.symbolic();
  if (const Value* found = known(part)) return *found;
  try {
    Value value = read(part);
    if (!problem_->is_euclidean() && problem_->symbols.has(Symbols::Kind::primal, value.vector) &&
        problem_->symbols.has(Symbols::Kind::dual, value.vector))
      throw Unreadable("in any norm a gradient cannot be added to a point; write dual(x) for x");
    return done_.emplace(&*part, std::pair(part, std::move(value))).first->second.second;
  } catch (const UnreadablePart&) {
    throw;
  } catch (const Unreadable& error) {
    throw UnreadablePart(error.what(), &*part);
  }
}

const Value* Reader::known(const Expression& formula) const {
  const auto found = done_.find(&*formula.symbolic());
  return found == done_.end() ? nullptr : &found->second.second;
}

Vec Reader::vector(const Expression& formula) {
  const Value& value = (*this)(formula);
  try {
    return as_vector(value);
  } catch (const Unreadable& error) {
    throw UnreadablePart(error.what(), &*formula.symbolic());
  }
}

Form Reader::scalar(const Expression& formula) { return as_form((*this)(formula)); }

double Reader::number(const Expression& formula) {
  const Value& value = (*this)(formula);
  if (value.kind != Shape::number) throw UnreadablePart("it depends on the state", &*formula.symbolic());
  return value.number;
}

Value Reader::read(const Expression& part) {
  const std::vector<Expression>& in = part->arguments;
  switch (part->op) {
    case Op::parameter:
      if (part->name == optimal_value_name) return Value::of(problem_->optimal_value());
      [[fallthrough]];
    case Op::constant:
      return {.number = part->value};
    case Op::variable:
      return inputs_.variable(*part);
    case Op::call:
      return call(*part);
    case Op::spread:
      return (*this)(in[0]);
    case Op::sum:
      if (const Value& terms = (*this)(in[0]); terms.kind == Shape::products || terms.is_zero())
        return Value::of(terms.form);
      throw Unreadable("it sums components, which singles out a direction");
    case Op::multiply:
    case Op::chain:
    case Op::gate:
      return product(*part);
    default:
      break;
  }
  const Value& a = (*this)(in.front());
  const Value& b = (*this)(in.back());
  if (a.kind == Shape::number && b.kind == Shape::number) {
    const double value = operation(part->op).value(a.number, b.number);
    if (part->op == Op::power || part->op == Op::exp || part->op == Op::divide)
      has_underflowed_ = has_underflowed_ || (value == 0 && a.number != 0);
    return {.number = value};
  }
  if (part->op == Op::add || part->op == Op::subtract)
    return added(a, part->op == Op::add ? b : scaled(-1, b));
  if (part->op == Op::negate) return scaled(-1, a);
  if (part->op == Op::divide && b.kind == Shape::number) return scaled(1 / b.number, a);
  if (part->op == Op::sqrt && a.kind == Shape::form) return {Shape::root, 1, {}, a.form, &*in[0]};
  if (part->op == Op::power && b.kind == Shape::number && (b.number == 1 || b.number == 2))
    return b.number == 1 ? a : (*this)(in[0] * in[0]);
  throw Unreadable(complaint(part->op));
}

Value Reader::product(const Node& part) {
  // A factor that is zero hides whatever the other is, so the simpler one is read first.
  const bool swaps = part.op == Op::multiply && part.arguments[1]->uniform;
  const Value& a = (*this)(part.arguments[swaps ? 1 : 0]);
  if (a.is_zero() && (part.op != Op::multiply || !part.uniform)) return {};
  if (part.op == Op::gate && a.kind != Shape::number) throw Unreadable(complaint(part.op));
  const Value& b = (*this)(part.arguments[swaps ? 0 : 1]);
  if (a.kind == Shape::number && b.kind == Shape::number) return {.number = a.number * b.number};
  if (a.kind == Shape::number || b.kind == Shape::number)
    return a.kind == Shape::number ? scaled(a.number, b) : scaled(b.number, a);
  if (a.kind == Shape::vector && b.kind == a.kind)
    return {.kind = Shape::products, .form = problem_->dot(a.vector, b.vector)};
  if (a.kind == Shape::root && b.radicand == a.radicand) return Value::of(a.number * b.number * a.form);
  throw Unreadable("it multiplies two things that depend on the state, and is not their inner product");
}

Value Reader::call(const Node& part) {
  const auto argument = [&](std::size_t place) { return vector(part.arguments[place]); };
  switch (part.function->oracle) {
    case Oracle::gap:
      return Value::of(problem_->gap(argument(0)));
    case Oracle::gradient:
      return Value::of(problem_->gradient(argument(0)));
    case Oracle::noisy_gradient: {
      const Vec noise = inputs_.noise(argument(0));
      return Value::of(problem_->gradient(argument(0)) + noise);
    }
    case Oracle::hessian:
    case Oracle::mirror_slope: {
      const Vec at = argument(0);
      return Value::of(part.is(Oracle::hessian) ? problem_->hessian(at, argument(1))
                                                : problem_->mirror_slope(at, argument(1)));
    }
    case Oracle::mirror:
      return Value::of(problem_->mirror(argument(0)));
    case Oracle::dual:
      return Value::of(problem_->dual(argument(0)));
    case Oracle::coupling:
      return Value::of(problem_->coupling(argument(0)));
    case Oracle::dual_norm_squared:
      return Value::of(problem_->dual_norm_squared(argument(0)));
    case Oracle::optimum:
      return Value::of(UnknownProblem::optimum());
    case Oracle::start:
      return Value::of(problem_->start());
    case Oracle::objective:
      return Value::of(problem_->gap(argument(0)) + problem_->optimal_value());
    default:
      throw Unreadable(fmt::format("it needs {}, which the class says nothing of", part.function->name));
  }
}

}  // namespace mirrorflow::proof

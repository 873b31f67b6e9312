#pragma once

#include <mirrorflow/discretize/prove/unknown_problem.hpp>
#include <mirrorflow/lib/formula/expression.hpp>

#include <unordered_map>

namespace mirrorflow::proof {

/// What a part of a formula is on an unknown problem. The number zero stands for a zero of any kind.
struct Value {
  enum class Kind : std::uint8_t {
    number,
    vector,
    form,
    products,  ///< of two vectors' components, whose sum is `form`
    root,      ///< `number` times the root of `form`
  };

  Kind kind = Kind::number;
  double number = 0;
  Vec vector{};
  Form form{};
  const Node* radicand = nullptr;

  static Value of(Vec v) { return {.kind = Kind::vector, .vector = std::move(v)}; }
  static Value of(Form f) { return {.kind = Kind::form, .form = std::move(f)}; }
  bool is_zero() const { return kind == Kind::number && number == 0; }
};

/// The same, with the part that is to blame.
class UnreadablePart : public Unreadable {
 public:
  UnreadablePart(const std::string& why, const Node* part) : Unreadable(why), part(part) {}
  const Node* part;
};

/// Runs formulas on symbols. Vectors must be linear in the oracles' answers, and scalars quadratic.
class Reader {
 public:
  struct Inputs {
    std::function<Value(const Node& variable)> variable;
    /// The noise in G at a point.
    std::function<Vec(const Vec& point)> noise{};
  };

  Reader(UnknownProblem& problem, Inputs inputs) : problem_(&problem), inputs_(std::move(inputs)) {}

  const Value& operator()(const Expression& formula);
  Vec vector(const Expression& formula);
  Form scalar(const Expression& formula);
  double number(const Expression& formula);
  /// Null unless it has been read.
  const Value* known(const Expression& formula) const;
  /// Whether a power, an exponential or a quotient has come out as zero.
  bool has_underflowed() const { return has_underflowed_; }

 private:
  Value read(const Expression& part);
  Value call(const Node& part);
  Value product(const Node& part);

  UnknownProblem* problem_;
  Inputs inputs_;
  bool has_underflowed_ = false;
  // It holds each part too, so that no other takes its address.
  std::unordered_map<const Node*, std::pair<Expression, Value>> done_;
};

}  // namespace mirrorflow::proof

#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/parser.hpp>
#include <mirrorflow/lib/formula/passes/printer.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow {
namespace {

/// Whether two terms are the branches of one `if`.
bool is_choice(const std::vector<Expression>& terms) {
  return terms[0]->op == Op::gate && terms[1]->op == Op::gate &&
         terms[1]->arguments[0] == 1 - terms[0]->arguments[0];
}

class FormulaPrinter {
 public:
  explicit FormulaPrinter(const StateLayout& names) : names_(names) {}

  std::optional<std::string> text_of(const Expression& formula) {
    write(formula, comparisons);
    return has_failed() ? std::nullopt : std::optional(text_);
  }

 private:
  /// How tightly a part must bind to need no brackets.
  enum Binding : std::uint8_t { comparisons, sums, products, signs, atoms };

  bool has_failed() const { return is_untypable_ || text_.size() > max_formula_length; }

  void write(const Expression& part, Binding least) {
    if (has_failed()) return;
    const std::vector<Expression>& in = part->arguments;
    const auto bracketed = [&](Binding own, const auto& inside) {
      text_ += own < least ? "(" : "";
      inside();
      text_ += own < least ? ")" : "";
    };
    const auto infix = [&](const char* sign, Binding own, Binding right) {
      bracketed(own, [&] {
        write(in[0], part->op == Op::power ? atoms : own);
        text_ += sign;
        write(in[1], right);
      });
    };
    switch (part->op) {
      case Op::constant:
      case Op::parameter:
        return bracketed(part->value < 0 ? sums : atoms, [&] { text_ += fmt::format("{}", part->value); });
      case Op::variable:
        return write_variable(part);
      case Op::call:
        return write_call(part);
      case Op::spread:
        return write(in[0], least);
      case Op::negate:
        return bracketed(sums, [&] {
          text_ += "-";
          write(in[0], signs);
        });
      case Op::below:
        return bracketed(comparisons, [&] {
          write(in[0], sums);
          text_ += " < ";
          write(in[1], sums);
        });
      case Op::gate:
        return write_function("if", {in[0], in[1], 0});
      case Op::add:
        if (is_choice(in))
          return write_function("if", {in[0]->arguments[0], in[0]->arguments[1], in[1]->arguments[1]});
        return infix(" + ", sums, sums);
      case Op::subtract:
        return infix(" - ", sums, products);
      case Op::multiply:
        return infix("*", products, signs);
      case Op::divide:
        return infix("/", products, signs);
      case Op::power:
        return infix("^", signs, atoms);
      case Op::sum:
        if (in[0]->op != Op::multiply) return write_function("sum", in);
        if (in[0]->arguments[0] != in[0]->arguments[1]) return write_function("dot", in[0]->arguments);
        return bracketed(signs, [&] {
          write_function("norm", {in[0]->arguments[0]});
          text_ += "^2";
        });
      default:
        return write_function(operation(part->op).name, in);
    }
  }

  void write_variable(const Expression& part) {
    const auto found = std::ranges::find(names_, part, &Block::variable);
    is_untypable_ = is_untypable_ || found == names_.end();
    if (!is_untypable_) text_ += found->name;
  }

  void write_call(const Expression& part) {
    using enum Oracle;
    const Oracle oracle = part->function->oracle;
    if (oracle == noisy_gradient) return write_function("grad", {part->arguments[0]});
    const bool is_typed =
        std::ranges::contains(std::array{gap, gradient, mirror, dual, coupling, optimum, start}, oracle);
    write_function(is_typed ? part->function->name : "", part->arguments);
  }

  void write_function(std::string_view name, const std::vector<Expression>& arguments) {
    is_untypable_ = is_untypable_ || name.empty();
    text_ += name;
    for (const Expression& argument : arguments) {
      text_ += &argument == arguments.data() ? "(" : ", ";
      write(argument, comparisons);
    }
    text_ += arguments.empty() ? "" : ")";
  }

  const StateLayout& names_;
  std::string text_;
  bool is_untypable_ = false;
};

}  // namespace

std::optional<std::string> printed(const Expression& formula, const StateLayout& names) {
  return FormulaPrinter(names).text_of(formula);
}

}  // namespace mirrorflow

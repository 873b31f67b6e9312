#include <mirrorflow/lib/formula/passes/fusion.hpp>

#include <algorithm>
#include <unordered_map>

namespace mirrorflow {
namespace {

class Fuser {
  using Value = FusedGraph::Value;
  using Branch = FusedGraph::Branch;
  static constexpr std::size_t one = FusedGraph::one;

 public:
  explicit Fuser(FusedGraph& graph)
      : values_(graph.values), branches_(graph.branches), outputs_(graph.outputs) {}

  void fuse(std::span<const Expression> formulas) {
    number(1);
    for (const Expression& formula : formulas) {
      outputs_.push_back(number(formula));
      ++values_[outputs_.back()].readers;
    }
    for (Value& value : values_) {
      fuse_products(value);
      fuse_addend(value);
      fuse_factor(value);
      fuse_dot(value);
    }
    for (Value& value : values_) {
      order_terms(value);
      fuse_spread(value);
    }
    find_branches();
  }

 private:
  /// A part has a higher number than its arguments.
  std::size_t number(const Expression& formula) {
    if (const auto found = numbers_.find(&*formula); found != numbers_.end()) return found->second;
    std::vector<std::size_t> arguments;
    for (const Expression& argument : formula->arguments) arguments.push_back(number(argument));
    // A gate's condition comes last but one. A scalar tells as much as its spread, which can then be skipped.
    if (formula->op == Op::gate && formula->arguments[0]->op == Op::spread)
      arguments.insert(arguments.begin() + 1, values_[arguments[0]].arguments[0]);
    for (const std::size_t argument : arguments) ++values_[argument].readers;
    values_.push_back({formula, std::move(arguments)});
    return numbers_[&*formula] = values_.size() - 1;
  }

  bool is_uniform(std::size_t id) const { return values_[id].node->uniform; }

  /// Turns alpha a + beta b, or a c + beta b, into one step, where nothing else reads the products.
  void fuse_products(Value& sum) {
    const Op op = sum.node->op;
    std::vector<std::size_t>& in = sum.arguments;
    if ((op != Op::add && op != Op::subtract) || is_uniform(in[0]) || is_uniform(in[1])) return;
    in.resize(term_count, one);
    sum.signs = {1, op == Op::add ? 1.0 : -1.0, 1};
    for (std::size_t side = 0; side < 2; ++side) {
      Value& product = values_[in[side]];
      if (product.node->op != Op::multiply || product.readers != 1 || product.signs) continue;
      const std::size_t factor = is_uniform(product.arguments[0]) ? 0 : 1;
      const bool scales = is_uniform(product.arguments[factor]);
      if (!scales && in[term_c] != one) continue;
      product.fused = true;
      in[side] = product.arguments[1 - factor];
      in[scales ? term_alpha + side : std::size_t{term_c}] = product.arguments[factor];
      if (scales || side == 0) continue;
      std::swap(in[term_a], in[term_b]);
      std::swap(in[term_alpha], in[term_beta]);
      sum.signs = {(*sum.signs)[1], 1, 1};
    }
  }

  bool can_grow(const Value& value) const {
    return value.signs && value.readers == 1 && value.arguments[term_e] == one;
  }

  /// Makes a combination plus delta e one step.
  void fuse_addend(Value& sum) {
    if (!sum.signs || sum.arguments[term_c] != one) return;
    for (std::size_t side = 0; side < 2; ++side) {
      Value& inner = values_[sum.arguments[side]];
      if (!can_grow(inner) || sum.arguments[term_alpha + side] != one) continue;
      const std::array<double, 3> outer = *sum.signs;
      std::vector<std::size_t> in = inner.arguments;
      in[term_e] = sum.arguments[1 - side];
      in[term_delta] = sum.arguments[term_beta - side];
      sum.signs = {outer[side] * inner.signs.value()[0], outer[side] * inner.signs.value()[1],
                   outer[1 - side]};
      sum.arguments = std::move(in);
      inner.fused = true;
      return;
    }
  }

  /// Makes a uniform factor before a combination a part of it.
  void fuse_factor(Value& product) {
    if (product.node->op != Op::multiply || product.node->uniform) return;
    const std::size_t side = is_uniform(product.arguments[0]) ? 1 : 0;
    const std::size_t factor = product.arguments[1 - side];
    Value& sum = values_[product.arguments[side]];
    if (!is_uniform(factor) || !can_grow(sum) || sum.arguments[term_gamma] != one) return;
    sum.fused = true;
    product.signs = sum.signs;
    product.arguments = sum.arguments;
    product.arguments[term_gamma] = factor;
  }

  /// The term that has a factor comes first, where that is fused with the addition.
  static void order_terms(Value& sum) {
    std::vector<std::size_t>& in = sum.arguments;
    if (!sum.signs || in[term_c] != one || in[term_alpha] != one) return;
    std::swap(in[term_a], in[term_b]);
    std::swap(in[term_alpha], in[term_beta]);
    std::swap((*sum.signs)[0], (*sum.signs)[1]);
  }

  void fuse_dot(Value& sum) {
    if (sum.node->op != Op::sum) return;
    Value& product = values_[sum.arguments[0]];
    if (!is_plain_product(product) || product.readers != 1) return;
    product.fused = true;
    sum.arguments = product.arguments;
  }

  /// A vector times a scalar needs no copies of the scalar.
  void fuse_spread(Value& product) {
    if (!is_plain_product(product)) return;
    std::vector<std::size_t>& in = product.arguments;
    if (values_[in[1]].node->op != Op::spread) std::swap(in[0], in[1]);
    Value& spread = values_[in[1]];
    if (spread.node->op != Op::spread) return;
    in[1] = spread.arguments[0];
    spread.fused = --spread.readers == 0;
    if (!spread.fused) ++values_[in[1]].readers;
  }

  bool is_plain_product(const Value& value) const {
    return value.node->op == Op::multiply && !value.signs && !value.fused &&
           !is_uniform(value.arguments[0]) && !is_uniform(value.arguments[1]);
  }

  /// A gate's condition has a lower number than what only its branch needs, so it is computed first.
  void find_branches() {
    for (const std::size_t output : outputs_) values_[output].branch = 0;
    for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
      if (!value->branch || value->node->uniform) continue;
      const std::size_t outer = value->branch.value();
      const bool is_gate = value->node->op == Op::gate;
      const std::size_t condition = is_gate ? value->arguments[value->arguments.size() - 2] : 0;
      if (is_gate) value->gated_branch = number_of({outer, condition});
      for (const std::size_t argument : value->arguments) {
        const std::size_t branch = is_gate && argument != condition ? value->gated_branch : outer;
        std::optional<std::size_t>& own = values_[argument].branch;
        own = enclosing(own.value_or(branch), branch);
      }
    }
  }

  std::size_t number_of(Branch branch) {
    const auto found = std::find(branches_.begin() + 1, branches_.end(), branch);
    if (found != branches_.end()) return found - branches_.begin();
    branches_.push_back(branch);
    return branches_.size() - 1;
  }

  /// A branch has a higher number than its parent.
  std::size_t enclosing(std::size_t first, std::size_t second) const {
    while (first != second) {
      std::size_t& inner = first > second ? first : second;
      inner = branches_[inner].parent;
    }
    return first;
  }

  std::vector<Value>& values_;
  std::vector<Branch>& branches_;
  std::vector<std::size_t>& outputs_;
  std::unordered_map<const Node*, std::size_t> numbers_;
};

}  // namespace

FusedGraph::FusedGraph(std::span<const Expression> formulas) { Fuser(*this).fuse(formulas); }

}  // namespace mirrorflow

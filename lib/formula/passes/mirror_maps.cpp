#include <mirrorflow/lib/formula/passes/mirror_maps.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>

#include <algorithm>
#include <optional>

namespace mirrorflow {
namespace {

/// (1 - theta) from + theta mirror(v).
struct Mix {
  Expression theta;
  Expression from;
  Expression to;
};

/// A uniform factor times a vector.
std::optional<std::pair<Expression, Expression>> as_scaled(const Expression& part) {
  if (part->op != Op::multiply || part->arguments[0]->uniform == part->arguments[1]->uniform)
    return std::nullopt;
  const std::size_t factor = part->arguments[0]->uniform ? 0 : 1;
  return std::pair(part->arguments[factor], part->arguments[1 - factor]);
}

std::optional<Mix> as_mix(const Expression& part) {
  if (part->op != Op::add) return std::nullopt;
  const Expression& first = part->arguments[0];
  const auto second = as_scaled(part->arguments[1]);
  if (!second) return std::nullopt;
  const auto& [theta, moved] = *second;
  if (moved->op == Op::subtract && moved->arguments[1] == first && moved->arguments[0].is(Oracle::mirror))
    return Mix{theta, first, moved->arguments[0]};
  const auto kept = as_scaled(first);
  if (kept && kept->first == 1 - theta && moved.is(Oracle::mirror)) return Mix{theta, kept->second, moved};
  return std::nullopt;
}

/// The geometry's own ways to these values. A `tail` is a point's dual, and is right where it has
/// underflowed.
struct Primitives {
  using Function = std::shared_ptr<const TileFunction>;
  using Tiles = std::span<const TileIn>;

  Primitives(const Geometry& geometry, Index d) {
    const auto make = [](const char* name, Index components, std::function<void(Tiles, TileOut)> evaluate) {
      return std::make_shared<TileFunction>(TileFunction{name, components, std::move(evaluate)});
    };
    const auto exact_dual = [&geometry](TileIn x, TileIn tail, TileOut out) {
      geometry.dual_of_mix(x, 0, {x, tail}, {x, tail}, out);
    };
    has_underflow = make("underflow", 0, [&geometry](Tiles in, TileOut out) {
      out.setConstant(geometry.has_underflow(in[0]) ? 1 : 0);
    });
    canonical =
        make("dual", d, [&geometry](Tiles in, TileOut out) { geometry.canonical_dual({in[0], in[1]}, out); });
    dual_with_tail = make("dual", d, [exact_dual](Tiles in, TileOut out) { exact_dual(in[0], in[1], out); });
    dual_of_mix = make("dual", d, [&geometry](Tiles in, TileOut out) {
      const double theta = in[1](0);
      if (!(theta >= 0 && theta <= 1)) return geometry.to_dual(in[0], out);
      geometry.dual_of_mix(in[0], theta, {in[2], in[3]}, {in[4], in[5]}, out);
    });
    descend = make("mirror", d, [&geometry, exact_dual](Tiles in, TileOut out) {
      const double length = in[2](0);
      if (!geometry.has_underflow(in[0]) && geometry.descend(in[0], in[3], length, out)) return;
      Scratch dual(in[0]);
      exact_dual(in[0], in[1], dual);
      dual -= length * in[3];
      geometry.to_primal(dual, out);
    });
  }

  Function has_underflow;   // x
  Function canonical;       // mirror(v), v
  Function dual_with_tail;  // x, its tail
  Function dual_of_mix;     // the mix, theta, from, its tail, mirror(v), v
  Function descend;         // p, its tail, c, g
};

class MirrorMaps {
 public:
  MirrorMaps(Rule rule, const Oracles& oracles, int tile)
      : rule_(std::move(rule)),
        oracles_(oracles),
        tile_(tile),
        underflows_(oracles.problem().geometry().keeps_duals()),
        primitives_(oracles.problem().geometry(), oracles.problem().dimension()),
        lowered_([this](const Expression& part, const std::vector<Expression>& inner) {
          return lower(part, inner);
        }) {}

  Rule result() && {
    std::vector<Expression> nexts;
    // The list grows as the states before show what they need.
    while (nexts.size() < rule_.states.size()) {
      const Rule::State state = rule_.states[nexts.size()];
      const auto owner = std::ranges::find(tails_, state.variable, &Carried::second);
      nexts.push_back(owner == tails_.end() ? lowered_(state.next) : tail_of(rule_.state(owner->first).next));
    }
    for (std::size_t k = 0; k < nexts.size(); ++k) rule_.states[k].next = nexts[k];
    return std::move(rule_);
  }

 private:
  using Carried = std::pair<Expression, Expression>;  // a state, and that which carries its tail

  bool is_state(const Expression& part) const {
    return std::ranges::count(rule_.states, part, &Rule::State::variable) > 0;
  }

  Expression lower(const Expression& part, const std::vector<Expression>& inner) {
    if (!part.is(Oracle::mirror) && !part.is(Oracle::dual)) return rebuilt(part, inner);
    const Expression& argument = part->arguments[0];
    if (part.is(Oracle::dual)) {
      if (argument.is(Oracle::mirror)) return canonical(argument);
      if (underflows_ && (is_state(argument) || as_mix(argument)))
        return Expression::call(primitives_.dual_with_tail, {inner[0], tail_of(argument)});
    } else if (is_state(argument)) {
      return image_of(argument);
    } else if (underflows_ && argument->op == Op::subtract && argument->arguments[0].is(Oracle::dual)) {
      const Expression& from = argument->arguments[0]->arguments[0];
      if (const auto move = as_scaled(argument->arguments[1]))
        return Expression::call(primitives_.descend,
                                {lowered_(from), tail_of(from), move->first, lowered_(move->second)});
    }
    return rebuilt(part, inner);
  }

  Expression canonical(const Expression& image) {
    return Expression::call(primitives_.canonical, {lowered_(image), lowered_(image->arguments[0])});
  }

  Expression image_of(const Expression& variable) {
    const Rule::State state = rule_.state(variable);
    const Expression start = oracles_.mirror(state.start);
    const Expression next = oracles_.mirror(state.next);
    for (const Rule::State& other : rule_.states) {
      if (other.start == start && other.next == next) return other.variable;
    }
    Expression image = rule_.add_state("", tile_, start);
    rule_.states.back().next = next;
    return image;
  }

  /// It costs next to nothing while no entry has underflowed.
  Expression tail_of(Expression point) {
    if (is_state(point)) {
      if (const auto found = std::ranges::find(tails_, point, &Carried::first); found != tails_.end())
        return found->second;
      const Expression start = oracles_.dual(rule_.state(point).start);
      return tails_.emplace_back(point, rule_.add_state("", tile_, start)).second;
    }
    const Expression value = lowered_(point);
    Expression dual = oracles_.dual(value);
    if (point.is(Oracle::mirror)) dual = canonical(point);
    if (const auto mix = as_mix(point)) {
      dual = Expression::call(primitives_.dual_of_mix,
                              {value, mix->theta, lowered_(mix->from), tail_of(mix->from), lowered_(mix->to),
                               lowered_(mix->to->arguments[0])});
    }
    return Expression::apply(Op::gate, Expression::call(primitives_.has_underflow, {value}), dual);
  }

  Rule rule_;
  const Oracles& oracles_;
  int tile_;
  bool underflows_;
  Primitives primitives_;
  Rewriter lowered_;
  std::vector<Carried> tails_;
};

}  // namespace

Rule with_careful_mirror_maps(Rule rule, const Oracles& oracles, int tile) {
  return MirrorMaps(std::move(rule), oracles, tile).result();
}

}  // namespace mirrorflow

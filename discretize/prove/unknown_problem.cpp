#include <mirrorflow/discretize/prove/unknown_problem.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace mirrorflow::proof {

using Kind = Symbols::Kind;

UnknownProblem::UnknownProblem(const FunctionClass& functions, bool anchors)
    : anchors(anchors), functions_(functions), feasible_{optimum()} {
  if (functions.constraint != Constraint::none)
    optimum_gradient_ = symbols.add({.role = "the gradient at x*",
                                     .kind = Kind::dual,
                                     .size = functions.smoothness * (anchors ? 1 : functions.distance)});
  samples_.push_back({optimum(), is_euclidean() ? Vec{} : optimum_gradient_, {}});
}

Vec UnknownProblem::start() {
  const double size = anchors ? 1 : functions_.distance;
  if (!start_)
    start_ = size > 0 ? feasible_point({.role = "x0 - x*", .size = size, .pilot = {size, size}}) : optimum();
  return *start_;
}

Form UnknownProblem::optimal_value() {
  const double size = std::sqrt(functions_.smoothness);
  if (optimal_value_.products.empty()) {
    optimal_value_ = symbols.add_number("the positive part of f*", {}, size);
    optimal_value_ += -1 * symbols.add_number("the negative part of f*", {}, size);
  }
  return optimal_value_;
}

Vec UnknownProblem::feasible_point(Symbols::Symbol symbol) {
  return feasible_.emplace_back(optimum() + symbols.add(std::move(symbol)));
}

bool UnknownProblem::is_feasible(Vec point) const {
  if (functions_.constraint == Constraint::none) return true;
  double total = 0;
  for (const Vec& known : feasible_ | std::views::reverse) {
    const double share = point[known.entries.back().symbol];
    if (share < 0) return false;
    total += share;
    if (share > 0) point = point - share * known;
  }
  return point.is_zero() && std::abs(total - 1) <= 1e-13;
}

std::size_t UnknownProblem::nearest(const Vec& v, std::size_t count,
                                    const std::function<const Vec&(std::size_t)>& at) const {
  std::size_t best = 0;
  double least = symbols.size_of(v - at(0));
  for (std::size_t i = 1; anchors && i < count; ++i) {
    const double distance = symbols.size_of(v - at(i));
    if (!(distance < least) || symbols.epoch_of(at(i)) > symbols.epoch_of(v)) continue;
    least = distance;
    best = i;
  }
  return best;
}

Symbols::Symbol UnknownProblem::answer(std::string role, const Vec& at, const Vec& offset) {
  Symbols::Symbol symbol{.role = std::move(role),
                         .of = at,
                         .epoch = symbols.epoch_of(at),
                         .size = symbols.size_of(offset),
                         .pilot = symbols.pilot_of(offset)};
  if (anchors) return symbol;
  // Along a run the terms do cancel. A pilot may pass through zero, so sizes fall only so fast.
  for (const Noise& noise : noises_)
    noise_reach_ =
        std::max(noise_reach_, std::abs(at[noise.vector.entries[0].symbol]) * std::sqrt(noise.variance));
  const Index tilt = optimum_gradient_.is_zero() ? 0 : optimum_gradient_.entries[0].symbol;
  const double untilted = symbols.size_of(offset - offset[tilt] * optimum_gradient_);
  symbol.size = last_size_ = std::max({std::abs(symbol.pilot[0]), std::abs(symbol.pilot[1]), noise_reach_,
                                       std::min(last_size_ / 4, untilted)});
  return symbol;
}

const UnknownProblem::Sample& UnknownProblem::sample(const Vec& x) {
  if (const auto found = std::ranges::find(samples_, x, &Sample::point); found != samples_.end())
    return *found;
  if (!is_euclidean() && !is_feasible(x))
    throw Unreadable(
        "in any norm f is smooth only on the set, and it is asked at a point that may be outside");
  const std::size_t near =
      nearest(x, samples_.size(), [&](std::size_t i) -> const Vec& { return samples_[i].point; });
  const Sample anchor = samples_[near];
  const Vec offset = x - anchor.point;
  Symbols::Symbol symbol = answer("the change of slope up to", x, offset);
  symbol.pilot[0] = 0;
  const double length = symbol.size;
  if (!is_euclidean()) {
    symbol.kind = Kind::dual;
    symbol.size *= functions_.smoothness;
    symbol.pilot[1] *= functions_.smoothness;
  }
  const Vec change = symbols.add(std::move(symbol));
  const Form room = symbols.add_number("the room in the lower bound on f at", x,
                                       length * (is_euclidean() ? 1 : std::sqrt(functions_.smoothness)));
  return samples_.emplace_back(
      x, anchor.slope + change,
      anchor.level + gram::dot(anchor.slope, is_euclidean() ? offset - change : offset) + room, near);
}

Vec UnknownProblem::gradient(const Vec& x) {
  const double mu = functions_.convexity;
  if (!is_euclidean()) return sample(x).slope;
  Vec quadratic = optimum_gradient_ + mu * (x - optimum());
  return mu == functions_.smoothness ? quadratic : quadratic + (functions_.smoothness - mu) * sample(x).slope;
}

Form UnknownProblem::gap(const Vec& x) {
  const double mu = functions_.convexity;
  if (!is_euclidean()) return sample(x).level;
  Form quadratic = gram::dot(optimum_gradient_, x - optimum()) + mu / 2 * square(x - optimum());
  if (mu == functions_.smoothness) return quadratic;
  const Sample& at = sample(x);
  return quadratic + (functions_.smoothness - mu) * (at.level + 0.5 * square(at.slope));
}

void UnknownProblem::need_dual(const Vec& v, const char* what) const {
  if (!is_euclidean() && symbols.has(Kind::primal, v))
    throw Unreadable(
        fmt::format("in any norm {} takes a dual vector, and this is a point; write dual(x) for x", what));
}

const UnknownProblem::Mirrored& UnknownProblem::mirrored(const Vec& y) {
  if (const auto found = std::ranges::find(mirrored_, y, &Mirrored::dual); found != mirrored_.end())
    return *found;
  need_dual(y, "the mirror map");
  if (is_euclidean()) {
    const Vec anchor =
        feasible_[nearest(y, feasible_.size(), [&](std::size_t i) -> const Vec& { return feasible_[i]; })];
    tie(y, feasible_.emplace_back(anchor +
                                  symbols.add(answer("the move to the mirror image of", y, y - anchor))));
  } else if (anchors && !mirrored_.empty()) {
    const Mirrored anchor = mirrored_[nearest(
        y, mirrored_.size(), [&](std::size_t i) -> const Vec& { return mirrored_[i].dual; })];
    Symbols::Symbol move = answer("the move to the mirror image of", y, y - anchor.dual);
    move.epoch = std::max(move.epoch, symbols.epoch_of(anchor.primal));
    tie(y, feasible_.emplace_back(anchor.primal + symbols.add(std::move(move))));
  } else {
    tie(y, feasible_point(answer("the move to the mirror image of", y, y)));
  }
  return mirrored_.back();
}

void UnknownProblem::tie(const Vec& y, const Vec& w) {
  Form coupling;
  if (!is_euclidean() && w != optimum()) {
    // By the three-point identity, from the last pair: what is unknown is F(w, y) of that one's y.
    const bool is_relative = anchors && !mirrored_.empty();
    const Mirrored last = is_relative ? mirrored_.back() : Mirrored{};
    const Form unknown = symbols.add_number("a coupling of", w, symbols.size_of(w - last.primal));
    coupling = is_relative ? last.coupling + gram::dot(last.dual - y, optimum() - w) - unknown : unknown;
  }
  mirrored_.push_back({y, w, coupling});
}

Vec UnknownProblem::mirror(const Vec& y) { return is_euclidean() && is_feasible(y) ? y : mirrored(y).primal; }

Vec UnknownProblem::dual(const Vec& x) {
  if (is_euclidean()) return x;
  for (const Mirrored& pair : mirrored_) {
    if (pair.is_gradient_of_h && pair.primal == x) return pair.dual;
  }
  if (!is_feasible(x)) throw Unreadable("dual() is asked at a point that may be outside the set");
  Symbols::Symbol symbol = answer("the gradient of h at", x, x);
  symbol.kind = Kind::dual;
  tie(symbols.add(std::move(symbol)), x);
  mirrored_.back().is_gradient_of_h = true;
  return mirrored_.back().dual;
}

Form UnknownProblem::coupling(const Vec& y) {
  if (!is_euclidean()) return mirrored(y).coupling;
  const Vec w = mirror(y);
  return 0.5 * square(w - optimum()) + gram::dot(y - w, w - optimum());
}

Form UnknownProblem::length(std::vector<Length>& known, const Vec& v,
                            const std::function<std::string()>& name) {
  if (v.is_zero()) return {};
  const double factor = v.entries.back().value;
  const Vec direction = (1 / factor) * v;
  auto found = std::ranges::find(known, direction, &Length::direction);
  if (found == known.end()) {
    const std::string text = name();
    found = known.insert(found, {direction,
                                 symbols.add_number("a multiple of the squared norm of " + text, {},
                                                    symbols.size_of(direction)),
                                 text});
  }
  return factor * factor * found->squared;
}

Form UnknownProblem::dual_norm_squared(const Vec& v) {
  need_dual(v, "dualnorm()");
  return is_euclidean() ? square(v) : length(dual_lengths_, v, [&] { return symbols.name_of(v); });
}

Form UnknownProblem::dot(const Vec& a, const Vec& b) const {
  for (const Kind kind : {Kind::primal, Kind::dual}) {
    if (!is_euclidean() && symbols.has(kind, a) && symbols.has(kind, b))
      throw Unreadable(
          "in any norm a product must join a gradient and a point; use coupling() and dualnorm() for norm()");
  }
  return gram::dot(a, b);
}

Vec UnknownProblem::curved(const std::string& name, const Vec& at, const Vec& direction) {
  auto own =
      std::ranges::find_if(curvatures_, [&](const Curvature& c) { return c.name == name && c.at == at; });
  if (own == curvatures_.end()) own = curvatures_.insert(own, {name, at});
  Vec rest = direction;
  Vec image;
  for (const auto& [known, known_image] : own->basis) {
    const double share = rest[known.entries.back().symbol] / known.entries.back().value;
    rest = rest - share * known;
    image = image + share * known_image;
  }
  if (!rest.is_zero()) {
    const Vec fresh = symbols.add({.role = "a product with " + name,
                                   .kind = symbols.has(Kind::dual, rest) ? Kind::primal : Kind::dual,
                                   .of = at,
                                   .epoch = std::max(symbols.epoch_of(rest), symbols.epoch_of(at)),
                                   .size = symbols.size_of(rest)});
    image = image + own->basis.emplace_back(rest, fresh).second;
  }
  if (!std::ranges::contains(own->asked, direction, &std::pair<Vec, Vec>::first))
    own->asked.emplace_back(direction, image);
  return image;
}

Vec UnknownProblem::hessian(const Vec& x, const Vec& direction) {
  const double mu = is_euclidean() ? functions_.convexity : 0;
  if (!is_euclidean() && symbols.has(Kind::dual, direction))
    throw Unreadable("in any norm hess() takes a move of the point, and this is a gradient");
  return mu * direction + (functions_.smoothness - mu) * curved("the Hessian at", x, direction);
}

Vec UnknownProblem::mirror_slope(const Vec& y, const Vec& direction) {
  need_dual(direction, "the slope of the mirror map");
  return functions_.constraint == Constraint::none ? direction
                                                   : curved("the slope of the mirror map at", y, direction);
}

Vec UnknownProblem::noise(std::string name, Index step, double variance, bool in_mean) {
  const double size = anchors ? functions_.smoothness : std::sqrt(variance);
  const Vec vector = symbols.add({.role = name, .kind = Kind::dual, .epoch = step, .size = size});
  symbols.label(vector, std::move(name));
  if (in_mean) noises_.push_back({vector, variance});
  return vector;
}

bool UnknownProblem::reads_origin() const {
  const auto is_off = [](const Vec& v) { return !((v - optimum())[Symbols::optimum_symbol] == 0); };
  return is_euclidean() && (std::ranges::any_of(samples_, is_off, &Sample::point) ||
                            std::ranges::any_of(mirrored_, is_off, &Mirrored::dual));
}

}  // namespace mirrorflow::proof

// What the answers of an unknown problem have to do with one another. In the 2-norm these conditions are also
// enough for such a problem to exist (Taylor, Hendrickx and Glineur 2017).

#include <mirrorflow/discretize/prove/unknown_problem.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace mirrorflow::proof {

class Premises {
 public:
  explicit Premises(UnknownProblem& problem) : problem_(problem) {}

  std::vector<Premise> list(const Form& subject) {
    if (problem_.is_euclidean()) {
      add_interpolation();
    } else {
      add_bounds_on_f();
      add_bounds_on_h();
    }
    add_curvatures();
    add_normals();
    add_noise(subject);
    add_hoelder();
    // The solver's work grows with the cube of those that it starts from.
    constexpr Index most_likely = 2500;
    if (std::ranges::count(premises_, Use::likely, &Premise::use) > most_likely)
      throw Unreadable(fmt::format("it would take over {} inequalities; ask for fewer steps", most_likely));
    return std::move(premises_);
  }

 private:
  using Use = Premise::Use;
  /// Small, so that a premise's two functions need no memory of their own.
  using Place = std::uint32_t;

  /// Most proofs join only neighbours, and the optimum, which is first.
  static Use use_of(Place i, Place j, Place reach) {
    return i == 0 || j == 0 || std::max(i, j) - std::min(i, j) <= reach ? Use::likely : Use::unlikely;
  }

  /// In any norm each premise has unknowns of its own, so a long run gets only those between neighbours.
  static constexpr Place neighbours = 4;

  void add(Form form, std::string text, bool is_equality = false) {
    premises_.push_back({[form = std::move(form)] { return form; }, [text = std::move(text)] { return text; },
                         Use::likely, is_equality});
  }

  std::string name(const Vec& v) const { return problem_.symbols.name_of(v); }

  void add_interpolation() {
    const UnknownProblem* p = &problem_;
    for (Place i = 0; i < p->samples_.size(); ++i) {
      for (Place j = 0; j < p->samples_.size(); ++j) {
        if (i == j) continue;
        const auto form = [p, i, j] {
          const UnknownProblem::Sample& at = p->samples_[i];
          const UnknownProblem::Sample& from = p->samples_[j];
          return (p->functions_.smoothness - p->functions_.convexity) *
                 (from.level - at.level +
                  gram::dot(from.slope, (at.point - at.slope) - (from.point - from.slope)));
        };
        const auto text = [p, i, j] {
          return fmt::format("f({}) is above its bound from {}", p->symbols.name_of(p->samples_[i].point),
                             p->symbols.name_of(p->samples_[j].point));
        };
        premises_.push_back(
            {form, text, i > 0 && p->samples_[i].anchor == j ? Use::built_in : use_of(i, j, 1)});
      }
    }
  }

  void add_curvatures() {
    for (const UnknownProblem::Curvature& own : problem_.curvatures_) {
      const std::string what = own.name + " " + name(own.at);
      for (const auto& [direction, image] : own.asked) {
        const std::string along = fmt::format("{} is within its bounds along {}", what, name(direction));
        if (problem_.is_euclidean()) {
          add(gram::dot(image, image - direction), along);
          continue;
        }
        const bool is_dual = problem_.symbols.has(Symbols::Kind::dual, direction);
        add(-1 * gram::dot(image, direction), along);
        add(gram::dot(image, direction) -
                (is_dual ? problem_.dual_norm_squared(direction) : distance_squared(direction, {})),
            along);
      }
      for (std::size_t i = 0; i < own.basis.size(); ++i) {
        for (std::size_t j = 0; j < i; ++j)
          add(gram::dot(own.basis[i].second, own.basis[j].first) -
                  gram::dot(own.basis[j].second, own.basis[i].first),
              what + " is symmetric", true);
      }
    }
  }

  Form distance_squared(const Vec& a, const Vec& b) {
    return problem_.length(problem_.primal_lengths_, a - b,
                           [&] { return b.is_zero() ? name(a) : name(a) + " - " + name(b); });
  }

  void add_bounds_on_f() {
    const double mu = problem_.functions_.convexity;
    for (Place i = 0; i < problem_.samples_.size(); ++i) {
      for (Place j = 0; j < problem_.samples_.size(); ++j) {
        if (i == j || use_of(i, j, neighbours) != Use::likely) continue;
        const UnknownProblem::Sample& at = problem_.samples_[i];
        const UnknownProblem::Sample& from = problem_.samples_[j];
        const Form divergence = at.level - from.level - gram::dot(from.slope, at.point - from.point);
        const Form distance = distance_squared(at.point, from.point);
        const std::string what = fmt::format("D_f({}, {})", name(at.point), name(from.point));
        add(divergence - problem_.functions_.smoothness / 2 * distance,
            what + " is at most L/2 times the squared distance");
        Form least = mu / 2 * distance;
        std::string text = mu > 0 ? " is at least mu/2 times the squared distance" : " is not negative";
        for (const UnknownProblem::Mirrored& pair : problem_.mirrored_) {
          if (mu == 0 || i > 0 || !pair.is_gradient_of_h || pair.primal != from.point) continue;
          least = mu * pair.coupling;
          text = " is at least mu times D_h";
        }
        add(least - divergence, what + text);
      }
    }
  }

  void add_bounds_on_h() {
    const std::vector<UnknownProblem::Mirrored>& pairs = problem_.mirrored_;
    const Vec optimum = UnknownProblem::optimum();
    for (Place i = 0; i < pairs.size(); ++i) {
      const auto add_bound = [&](const Vec& u, const Form& coupling) {
        add(0.5 * distance_squared(u, pairs[i].primal) - coupling,
            fmt::format("F({}, {}) is at least half the squared distance", name(u), name(pairs[i].dual)));
      };
      add_bound(optimum, pairs[i].coupling);
      for (Place j = 0; j < pairs.size(); ++j) {
        if (i != j && use_of(i + 1, j + 1, neighbours) == Use::likely)
          add_bound(pairs[j].primal, pairs[i].coupling - pairs[j].coupling +
                                         gram::dot(pairs[i].dual - pairs[j].dual, optimum - pairs[j].primal));
      }
    }
  }

  void add_normals() {
    const UnknownProblem* p = &problem_;
    if (p->functions_.constraint == Constraint::none) return;
    const std::vector<Vec>& points = p->feasible_;
    for (Place q = 1; q < points.size(); ++q)
      add(gram::dot(p->optimum_gradient_, points[0] - points[q]), "x* is optimal against " + name(points[q]));
    for (Place m = 0; m < p->mirrored_.size(); ++m) {
      const UnknownProblem::Mirrored& pair = p->mirrored_[m];
      const auto own = static_cast<Place>(std::ranges::find(points, pair.primal) - points.begin());
      const auto gradient = std::ranges::find_if(p->mirrored_, [&](const UnknownProblem::Mirrored& other) {
        return other.is_gradient_of_h && other.primal == pair.primal;
      });
      if (!p->is_euclidean() && (pair.is_gradient_of_h || gradient == p->mirrored_.end())) continue;
      const auto normal =
          std::make_shared<const Vec>(pair.dual - (p->is_euclidean() ? pair.primal : gradient->dual));
      for (Place q = 0; q < points.size(); ++q) {
        if (q == own) continue;
        const auto form = [p, m, q, normal] {
          return gram::dot(*normal, p->feasible_[q] - p->mirrored_[m].primal);
        };
        const auto text = [p, m, q] {
          return fmt::format("the set's normal at {} points away from {}",
                             p->symbols.name_of(p->mirrored_[m].primal), p->symbols.name_of(p->feasible_[q]));
        };
        premises_.push_back({form, text, use_of(own, q, 2)});
      }
    }
  }

  void add_noise(const Form& subject) {
    const Symbols& symbols = problem_.symbols;
    std::vector<bool> is_used(symbols.count());
    const auto mark = [&](const Vec& v) {
      for (const gram::Coefficient& entry : v.entries) is_used[entry.symbol] = true;
    };
    for (const gram::Product& product : subject.products)
      std::ranges::for_each(std::array{product.left, product.right}, mark);
    for (const UnknownProblem::Sample& sample : problem_.samples_)
      mark(sample.point - UnknownProblem::optimum() + sample.slope);
    for (const UnknownProblem::Mirrored& pair : problem_.mirrored_) mark(pair.dual - pair.primal);
    for (const Vec& point : problem_.feasible_) mark(point - UnknownProblem::optimum());
    for (const auto& [noise, variance] : problem_.noises_) {
      add(problem_.dual_norm_squared(noise) - variance * Symbols::one(), "the variance of " + name(noise));
      const Index step = symbols.epoch_of(noise);
      for (Index s = 0; s < std::ssize(is_used); ++s) {
        const Symbols::Kind kind = symbols[s].kind;
        if (is_used[s] && symbols[s].epoch < step &&
            (problem_.is_euclidean() ? kind != Symbols::Kind::number : kind == Symbols::Kind::primal))
          add(gram::dot(noise, Vec::unit(s)), name(noise) + " has mean zero", true);
      }
    }
  }

  /// A product is within that of the two norms exactly if two plane vectors, no longer than those, have it.
  void add_hoelder() {
    constexpr Index reach = 16;
    Symbols& symbols = problem_.symbols;
    for (const UnknownProblem::Length& dual : problem_.dual_lengths_) {
      for (const UnknownProblem::Length& primal : problem_.primal_lengths_) {
        const Index apart = dual.direction.entries.back().symbol - primal.direction.entries.back().symbol;
        if (!problem_.anchors && std::abs(apart) > reach) continue;
        const std::string what = fmt::format("Hölder's inequality for {} and {}", dual.name, primal.name);
        const Vec a =
            symbols.add({.role = "the first factor in " + what, .size = symbols.size_of(dual.direction)});
        const Vec b =
            symbols.add({.role = "the second factor in " + what, .size = symbols.size_of(primal.direction)});
        add(square(a) - dual.squared, what + ": the first norm");
        add(square(b) - primal.squared, what + ": the second norm");
        add(gram::dot(a, b) - gram::dot(dual.direction, primal.direction), what + ": the product", true);
      }
    }
  }

  UnknownProblem& problem_;
  std::vector<Premise> premises_;
};

std::vector<Premise> UnknownProblem::premises(const Form& subject) { return Premises(*this).list(subject); }

}  // namespace mirrorflow::proof

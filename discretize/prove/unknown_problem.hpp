#pragma once

#include <mirrorflow/discretize/prove/function_class.hpp>
#include <mirrorflow/discretize/prove/symbols.hpp>

#include <optional>

namespace mirrorflow::proof {

/// Any problem of a class, as a rule meets it: each oracle answers with new symbols, and remembers what it
/// was asked. premises() then lists what ties the answers together.
///
/// In the 2-norm f(x) = mu |x - x*|^2 / 2 + <g*, x - x*> + (L - mu) c(x), where c is any convex function with
/// smoothness 1 and its minimum 0 at x*. The symbols are those of c, so they are lengths, and L may equal mu.
/// In any other norm only products of a dual with a primal vector mean anything, and each norm is an unknown
/// number.
class UnknownProblem {
 public:
  /// Where the function has been asked.
  struct Sample {
    Vec point;
    Vec slope;  ///< of c; in any other norm, of f
    /// c less half the squared slope, in which each premise is a single product; in any other norm, the gap.
    Form level;
    std::size_t anchor = 0;  ///< the sample that it is written relative to
  };
  /// A dual point, and its mirror image.
  struct Mirrored {
    Vec dual;
    Vec primal;
    Form coupling{};  ///< in any other norm
    bool is_gradient_of_h = false;
  };

  /// With `anchors`, an answer is written as that at the nearest earlier point and a change. A claim about
  /// one step then has no large terms that cancel, however short the step is. Without, long runs have sparse
  /// premises.
  UnknownProblem(const FunctionClass& functions, bool anchors);

  const FunctionClass& functions() const { return functions_; }
  bool is_euclidean() const { return functions_.constraint != Constraint::any_norm; }

  Symbols symbols;
  bool anchors;
  /// Whether x0 is taken to be zero, so that x* is no symbol of its own.
  bool starts_at_origin = false;

  static Vec optimum() { return Vec::unit(Symbols::optimum_symbol); }
  const Vec& optimum_gradient() const { return optimum_gradient_; }
  Vec start();
  /// f*, which may have either sign.
  Form optimal_value();

  /// Any point of the set.
  Vec feasible_point(Symbols::Symbol symbol);
  /// Whether it is a convex combination of points that are known to be in the set.
  bool is_feasible(Vec point) const;

  Vec gradient(const Vec& x);
  Form gap(const Vec& x);
  Vec mirror(const Vec& y);
  /// Says that a feasible point is the mirror image of y.
  void tie(const Vec& y, const Vec& w);
  Vec dual(const Vec& x);
  Form coupling(const Vec& y);
  Form dual_norm_squared(const Vec& v);
  Form dot(const Vec& a, const Vec& b) const;
  Vec hessian(const Vec& x, const Vec& direction);
  Vec mirror_slope(const Vec& y, const Vec& direction);

  /// A step's noise, whose mean square is at most `variance`. With `in_mean`, all forms are means, and it is
  /// orthogonal to what came before it; otherwise it is any vector, and the variance only tells its size.
  Vec noise(std::string name, Index step, double variance, bool in_mean);

  /// After the last question. They refer to this object, and leave out what cannot bear on `subject`.
  std::vector<Premise> premises(const Form& subject);
  /// Whether the answers depend on where the origin is.
  bool reads_origin() const;

  const std::vector<Sample>& samples() const { return samples_; }
  const std::vector<Vec>& feasible_points() const { return feasible_; }
  const std::optional<Vec>& known_start() const { return start_; }
  const Form& known_optimal_value() const { return optimal_value_; }

 private:
  friend class Premises;

  /// A symmetric matrix with eigenvalues from 0 to 1, known by its products with some vectors.
  struct Curvature {
    using Images = std::vector<std::pair<Vec, Vec>>;

    std::string name;
    Vec at;
    Images basis{};  ///< no vector of it has the last symbol of an earlier one
    Images asked{};
  };
  /// The squared norm of a direction.
  struct Length {
    Vec direction;
    Form squared;
    std::string name;
  };
  struct Noise {
    Vec vector;
    double variance;
  };

  const Sample& sample(const Vec& x);
  const Mirrored& mirrored(const Vec& y);
  Vec curved(const std::string& name, const Vec& at, const Vec& direction);
  Form length(std::vector<Length>& known, const Vec& v, const std::function<std::string()>& name);
  void need_dual(const Vec& v, const char* what) const;
  /// The place of the nearest of `count` vectors that does not depend on later noise than v does.
  std::size_t nearest(const Vec& v, std::size_t count,
                      const std::function<const Vec&(std::size_t)>& at) const;
  /// The symbol of an answer at `offset` from its anchor.
  Symbols::Symbol answer(std::string role, const Vec& at, const Vec& offset);

  FunctionClass functions_;
  Vec optimum_gradient_;
  std::optional<Vec> start_;
  Form optimal_value_;
  std::vector<Sample> samples_;
  std::vector<Vec> feasible_;  // the last symbol of each is its own, with the coefficient 1
  std::vector<Mirrored> mirrored_;
  std::vector<Curvature> curvatures_;
  std::vector<Length> dual_lengths_;
  std::vector<Length> primal_lengths_;
  std::vector<Noise> noises_;
  double last_size_ = 0;
  double noise_reach_ = 0;
};

}  // namespace mirrorflow::proof

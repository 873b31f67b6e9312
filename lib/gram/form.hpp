// Vectors and scalars that are known only as symbols. A vector is a combination of unknown basis vectors, and
// a scalar is linear in their Gram matrix. An unknown number that cannot be negative is the squared norm of a
// basis vector of its own, so it needs no second kind of unknown.
#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <vector>

namespace mirrorflow::gram {

struct Coefficient {
  Index symbol = 0;
  double value = 0;
  double size = 0;  ///< of the terms that it is the sum of, which tells rounding from a small value
};

/// A coefficient that cancels to rounding is dropped.
struct Vec {
  std::vector<Coefficient> entries;  ///< by increasing symbol

  static Vec unit(Index symbol) { return {{{symbol, 1, 1}}}; }

  bool is_zero() const { return entries.empty(); }
  double operator[](Index symbol) const;
  /// With its coefficients taken as exact, so that their sizes do not compound over many steps.
  Vec settled() const;
  /// Up to rounding.
  bool operator==(const Vec& other) const;
};

Vec operator+(const Vec& a, const Vec& b);
Vec operator-(const Vec& a, const Vec& b);
Vec operator*(double factor, Vec v);

/// A Gram matrix that is zero outside some blocks.
struct GramMatrix {
  struct Place {
    Index block = -1;  ///< none for a symbol that is zero
    Index row = 0;
  };
  std::vector<Place> places;  ///< of each symbol
  std::vector<Matrix> blocks;

  double operator()(Index i, Index j) const;
};

/// weight <left, right>.
struct Product {
  double weight = 1;
  Vec left;
  Vec right;
};

struct Form {
  std::vector<Product> products;

  Form& operator+=(const Form& other);
  /// With one product for each pair of symbols, less those that cancel to rounding. With `lowest`, a square
  /// gets the least coefficient that rounding leaves possible.
  Form collected(bool lowest = false) const;
  bool is_finite() const;
  double at(const GramMatrix& gram) const;
  /// What its terms would add up to if none cancelled and all vectors were parallel.
  double size_at(const GramMatrix& gram) const;
};

Form dot(const Vec& a, const Vec& b);
inline Form square(const Vec& a) { return dot(a, a); }
Form operator+(Form a, const Form& b);
Form operator-(Form a, const Form& b);
Form operator*(double factor, Form form);

}  // namespace mirrorflow::gram

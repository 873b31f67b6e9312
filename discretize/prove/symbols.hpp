#pragma once

#include <mirrorflow/lib/gram/form.hpp>

#include <array>
#include <functional>
#include <stdexcept>
#include <string>

namespace mirrorflow::proof {

using gram::Form;
using gram::Vec;

/// Why a formula cannot be read for a whole class of functions.
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What holds on every problem of the class: form <= 0, or form = 0. There are about N^2 for N steps and few
/// matter, so each is worked out on demand.
struct Premise {
  enum class Use : std::uint8_t {
    likely,
    unlikely,
    built_in,  ///< it says that one symbol's square is not negative, so only a reader needs it
  };

  std::function<Form()> form;
  std::function<std::string()> text;
  Use use = Use::likely;
  bool is_equality = false;
};

/// The unknown vectors and numbers of one proof, and the names that a reader knows vectors by.
class Symbols {
 public:
  enum class Kind : std::uint8_t { number, primal, dual };

  struct Symbol {
    std::string role;
    Kind kind = Kind::primal;
    Vec of{};         ///< the argument of its role, if that has one
    Index epoch = 0;  ///< the last step whose noise it depends on
    double size = 1;  ///< about how long it is
    /// Its value in a run on the flattest and on the steepest quadratic, which tells how long later ones are.
    std::array<double, 2> pilot{};
  };

  /// The square of the first symbol is the number 1, which makes every inequality homogeneous.
  static Form one() { return square(Vec::unit(0)); }
  static constexpr Index optimum_symbol = 1;

  Symbols();

  Vec add(Symbol symbol);
  /// An unknown that is not negative, of about the square of `size`.
  Form add_number(std::string role, const Vec& of, double size);

  Index count() const { return std::ssize(symbols_); }
  const Symbol& operator[](Index symbol) const { return symbols_[symbol]; }
  std::vector<double> sizes() const;
  std::vector<std::string> names() const;

  /// These three pass over a symbol that is still to be added, as an implicit step has.
  Index epoch_of(const Vec& v) const;
  /// If nothing cancels; the origin does not count.
  double size_of(const Vec& v) const;
  std::array<double, 2> pilot_of(const Vec& v) const;
  bool has(Kind kind, const Vec& v) const;

  /// A vector keeps its first name.
  void label(const Vec& v, std::string name);
  /// Null if it has none.
  const std::string* find_name(const Vec& v) const;
  std::string name_of(const Vec& v) const;

 private:
  std::vector<Symbol> symbols_;
  std::vector<std::pair<Vec, std::string>> labels_;
};

}  // namespace mirrorflow::proof

#pragma once

#include <mirrorflow/lib/formula/backends/kernels.hpp>
#include <mirrorflow/lib/formula/expression.hpp>

#include <initializer_list>
#include <optional>

namespace mirrorflow {

/// Formulas compiled to a flat list of tile operations. Repeated parts run once, and uniform parts run on
/// plain numbers.
class Program {
 public:
  static constexpr int max_tiles = 6;

  Program() = default;
  /// For run().
  explicit Program(const std::vector<Expression>& outputs);
  /// For update(): each of `targets`, made by Expression::input, takes its value. All values read the old
  /// tiles.
  Program(const std::vector<Expression>& targets, const std::vector<Expression>& values);

  /// Writes the outputs side by side into `out`, which must not overlap the input tiles.
  void run(std::span<const double> uniforms, std::initializer_list<TileIn> tiles, TileOut out) const;
  void run(std::initializer_list<double> uniforms, std::initializer_list<TileIn> tiles, TileOut out) const {
    run(std::span(uniforms.begin(), uniforms.size()), tiles, out);
  }

  /// Changes `tiles` in place. `extra` is one more input tile, numbered after them, that is only read.
  void update(std::span<const double> uniforms, std::initializer_list<TileOut> tiles, TileIn extra) const;

  /// The value of a program with one uniform output.
  double operator()(std::initializer_list<double> uniforms) const;

  Index output_columns() const { return output_columns_; }

 private:
  friend class ProgramCompiler;

  /// The first banks are the input tiles.
  enum Bank : std::uint8_t { output = max_tiles, numbers, registers, banks };

  struct Place {
    int bank = numbers;
    Index column = 0;
    Index count = 1;
  };

  struct NumberStep {
    Op op;
    Index a;
    Index b;
    Index target;
  };

  /// A combination's operands are a, b, alpha, beta and gamma, and then c if it has one.
  static constexpr std::size_t combination_operands = 5;

  /// An element-wise kernel, a combination, a call, a sum or a copy (Op::spread).
  struct TileStep {
    Op op;
    Kernel kernel;
    std::shared_ptr<const TileFunction> function;
    std::vector<Place> operands;
    Place target;
    std::optional<std::array<double, 2>> signs{};  ///< of a combination's two terms
    std::size_t branch = 0;
  };

  /// Steps that are needed only where a gate's condition holds. Branch 0 is the whole program.
  struct Branch {
    std::size_t parent = 0;
    Place condition{};
  };

  struct Memory {
    std::array<const double*, banks> readable{};
    std::array<double*, banks> writable{};
    Index width = 0;

    const double* source(const Place& place) const {
      return readable[place.bank] + place.column * (place.bank == numbers ? 1 : width);
    }
    TileIn tile(const Place& place) const {
      return {source(place), place.bank == numbers ? 1 : width, place.count};
    }
  };

  void execute(std::span<const double> uniforms, Memory& memory) const;
  bool is_taken(std::size_t branch, const Memory& memory, double* known) const;
  static void execute_rare(const TileStep& step, const Memory& memory, TileOut target);

  std::vector<double> constants_;  // a slot for every uniform value; constants are filled in
  std::vector<NumberStep> number_steps_;
  std::vector<TileStep> tile_steps_;
  std::vector<Branch> branches_;
  Index register_columns_ = 0;
  Index output_columns_ = 0;
};

}  // namespace mirrorflow

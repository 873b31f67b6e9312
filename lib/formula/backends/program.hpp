#pragma once

#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/passes/fusion.hpp>

#include <array>
#include <initializer_list>

namespace mirrorflow {

/// Formulas compiled to a flat list of tile operations. Uniform parts run on plain numbers.
class Program {
  /// The first banks are the input tiles.
  enum Bank : std::uint8_t { output = 9, numbers, registers, banks };

 public:
  static constexpr int max_tiles = output;

  /// The tiles of one run, by number. Those that the program does not use need not be set.
  class Frame {
   public:
    explicit Frame(Index width) : width_(width) {}
    Frame& reading(int tile, const double* data) { return writing(tile, const_cast<double*>(data)); }
    Frame& writing(int tile, double* data) {
      banks_[tile] = data;
      return *this;
    }

   private:
    friend class Program;
    std::array<double*, banks> banks_;
    Index width_;
  };

  Program() = default;
  /// For run().
  explicit Program(const std::vector<Expression>& outputs);
  /// For update(): each of `targets`, made by Expression::input, takes its value. All values read the old
  /// inputs. A uniform target needs a uniform value.
  Program(const std::vector<Expression>& targets, const std::vector<Expression>& values);

  /// Writes the outputs side by side into `out`, which must not overlap the input tiles.
  void run(std::span<const double> uniforms, std::initializer_list<TileIn> tiles, TileOut out) const;
  void run(std::initializer_list<double> uniforms, std::initializer_list<TileIn> tiles, TileOut out) const {
    run(std::span(uniforms.begin(), uniforms.size()), tiles, out);
  }
  void run(std::span<const double> uniforms, Frame& frame, TileOut out) const {
    execute(uniforms.data(), nullptr, frame.writing(output, out.data()));
  }
  /// Changes the targets in place.
  void update(std::span<double> uniforms, Frame& frame) const {
    execute(uniforms.data(), uniforms.data(), frame);
  }
  /// The value of a program with one uniform output.
  double operator()(std::initializer_list<double> uniforms) const;

  /// Of a program whose outputs are all uniform: a row of them for each row of uniform inputs.
  void tabulate(TileIn uniforms, TileOut out) const;

  Index output_columns() const { return output_columns_; }

 private:
  friend class ProgramCompiler;

  struct Place {
    int bank = numbers;
    Index column = 0;
    Index count = 1;
  };
  struct NumberStep {
    Op op;
    double (*value)(double, double);
    Index a;
    Index b;
  };
  struct NumberMove {
    Index from;
    Index to;
  };
  enum class Kind : std::uint8_t { kernel, gate, combination, scaling, call, sum, fill, copy };
  struct TileStep {
    Kind kind = Kind::kernel;
    std::vector<Place> operands{};
    Place target{};
    Kernel kernel = nullptr;
    std::shared_ptr<const TileFunction> function{};
    std::array<double, 3> signs{};  ///< of alpha, beta and delta
    std::size_t branch = 0;
    std::size_t gated_branch = 0;
  };
  /// Steps that are needed only where a gate's condition holds. Branch 0 is the whole program.
  struct Branch {
    std::size_t parent = 0;
    Place condition{};
  };

  static double* address(const Frame& frame, const Place& place) {
    return frame.banks_[place.bank] + place.column * (place.bank == numbers ? 1 : frame.width_);
  }
  static TileIn tile(const Frame& frame, const Place& place) {
    return {address(frame, place), place.bank == numbers ? 1 : frame.width_, place.count};
  }

  void execute(const double* uniforms, double* new_uniforms, Frame& frame) const;
  void work_out_numbers(const double* uniforms, double* slots) const;
  bool is_taken(std::size_t branch, const Frame& frame, double* known) const;
  static void call(const TileStep& step, const Frame& frame, TileOut target);
  static void reshape(const TileStep& step, const Frame& frame, TileOut target);

  // Each uniform value has a slot: first the inputs, then the constants, then what the number steps give.
  Index uniform_inputs_ = 0;
  std::vector<double> constants_;
  std::vector<NumberStep> number_steps_;
  std::vector<NumberMove> number_outputs_;
  Index slots_ = 0;
  std::vector<TileStep> tile_steps_;
  std::vector<Branch> branches_;
  Index register_columns_ = 0;
  Index output_columns_ = 0;
};

}  // namespace mirrorflow

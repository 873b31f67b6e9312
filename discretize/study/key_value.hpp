#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace mirrorflow {

/// A matrix that copies of a study share.
struct SharedMatrix : std::shared_ptr<const Matrix> {
  SharedMatrix() = default;
  SharedMatrix(Matrix matrix) : shared_ptr(std::make_shared<const Matrix>(std::move(matrix))) {}
};

/// The value of any key. It is the type of the few keys that take several shapes, such as a sigma that is a
/// number or a matrix of formulas, and the form in which the schema hands a study to a reader or a writer.
class KeyValue {
 public:
  using List = std::vector<KeyValue>;
  using Table = std::vector<std::pair<std::string, KeyValue>>;
  /// What a file can spell and no key takes, such as a date.
  struct Foreign {
    std::string spelling;
  };
  using Content =
      std::variant<std::monostate, bool, Index, double, std::string, List, Table, SharedMatrix, Foreign>;

  KeyValue();
  KeyValue(int number);
  KeyValue(Index number);
  KeyValue(double number);
  KeyValue(const char* text);
  KeyValue(std::string text);
  KeyValue(std::initializer_list<KeyValue> entries);
  static KeyValue of(Content content);

  // Not inline, since a study has hundreds of them to compile.
  KeyValue(const KeyValue& other);
  KeyValue(KeyValue&& other) noexcept;
  KeyValue& operator=(const KeyValue& other);
  KeyValue& operator=(KeyValue&& other) noexcept;
  ~KeyValue();

  explicit operator bool() const { return content_.index() != 0; }
  /// Null if it holds something else.
  template <class Held>
  const Held* as() const {
    return std::get_if<Held>(&content_);
  }
  bool is_number() const { return as<Index>() != nullptr || as<double>() != nullptr; }
  double number() const;

  /// These are empty for a value of another shape, and an entry that is not there is absent.
  const List& list() const;
  const Table& table() const;
  const KeyValue& operator[](std::string_view key) const;

  /// As TOML on one line, with numbers that read back exactly. A matrix is spelled as listed_rows().
  std::string spelling() const;

 private:
  Content content_;
};

/// What formulas and columns are given as. It is absent by default.
struct NumberOrText : KeyValue {
  NumberOrText() = default;
  NumberOrText(int number) : KeyValue(number) {}
  NumberOrText(Index number) : KeyValue(number) {}
  NumberOrText(double number) : KeyValue(number) {}
  NumberOrText(const char* text) : KeyValue(text) {}
  NumberOrText(std::string text) : KeyValue(std::move(text)) {}
};

/// From this many rows, a matrix is not spelled as lists, in which each number would be an object of its own.
inline constexpr Index large_matrix_rows = 32;

/// A list of its rows; of a large matrix, only the first.
KeyValue listed_rows(const Matrix& matrix);

/// A number that reads back exactly, and as a real.
void append_real(double value, std::string& out);

/// A key, in quotes if it needs them.
std::string key_text(const std::string& key);

}  // namespace mirrorflow

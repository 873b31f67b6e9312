#pragma once

#include <mirrorflow/discretize/study/key_path.hpp>
#include <mirrorflow/lib/formula/parser.hpp>

namespace mirrorflow {

/// A value with its key, checked as it is read. The value must outlive it.
class Field : public KeyPath {
 public:
  Field(const KeyValue& value, KeyPath key) : KeyPath(std::move(key)), value_(&value) {}
  Field(KeyValue&& value, KeyPath key) = delete;

  explicit operator bool() const { return static_cast<bool>(*value_); }
  const KeyValue& value() const { return *value_; }
  bool is_list() const { return value_->as<KeyValue::List>() != nullptr; }
  bool is_table() const { return value_->as<KeyValue::Table>() != nullptr; }
  bool is_text() const { return value_->as<std::string>() != nullptr; }

  /// All of these refuse a value that is missing.
  double number(bool may_be_infinite = false) const;
  Index integer(Index least, Index most = std::numeric_limits<Index>::max()) const;
  bool boolean() const;
  const std::string& string() const;
  const std::string& choice(const std::vector<std::string>& choices) const;
  /// A string, or a number as one.
  std::string formula_text() const;
  Expression formula(const Scope& scope) const;
  Expression scalar_formula(const Scope& scope) const;
  /// With `size`, exactly that many.
  std::vector<Field> list(std::optional<Index> size = std::nullopt, std::string_view each = "") const;
  Vector numbers(Index size, std::string_view each, bool may_be_infinite = false) const;
  /// A list of `count` lists of equal length.
  std::vector<std::vector<Expression>> formula_rows(Index count, std::string_view each,
                                                    const Scope& scope) const;

  /// An entry of a table, which may be absent.
  Field operator[](const std::string& key) const { return {(*value_)[key], *this / key}; }
  /// Refuses a value that is neither a table nor absent.
  std::vector<std::string> keys() const;
  /// Refuses any other key, and suggests the nearest.
  void allow(const std::vector<std::string>& known) const;

  /// The names that its text spells, or any text within it.
  std::set<std::string> names() const;

 private:
  [[noreturn]] void fail_for_type(const char* rule) const;

  const KeyValue* value_;
};

}  // namespace mirrorflow

#pragma once

// How each type of a study's members turns into a KeyValue and back.

#include <mirrorflow/discretize/study/schema.hpp>

namespace mirrorflow::members {

KeyValue encode_table(const void* table, const KeyType& type);
void decode_table(void* table, const KeyValue& value, const KeyType& type);

KeyValue encoded(const SharedMatrix& matrix, const KeyType& type);
KeyValue encoded(const NamedFormulas& formulas, const KeyType& type);
KeyValue encoded(const std::vector<MethodTable>& methods, const KeyType& type);

void assign(SharedMatrix& matrix, const KeyValue& value, const KeyType& type);
void assign(NamedFormulas& formulas, const KeyValue& value, const KeyType& type);
void assign(std::vector<MethodTable>& methods, const KeyValue& value, const KeyType& type);

template <class Member>
KeyValue encoded(const Member& member, const KeyType& type) {
  if constexpr (std::is_base_of_v<KeyValue, Member>) {
    return member;
  } else if constexpr (std::is_aggregate_v<Member>) {
    return encode_table(&member, type);
  } else if constexpr (requires { member.has_value(); }) {
    return member ? KeyValue::of(*member) : KeyValue();
  } else {
    return member.empty() ? KeyValue() : KeyValue::of(KeyValue::List(member.begin(), member.end()));
  }
}

template <class Member>
void assign(Member& member, const KeyValue& value, const KeyType& type) {
  if constexpr (std::is_base_of_v<KeyValue, Member>) {
    static_cast<KeyValue&>(member) = value;
  } else if constexpr (std::is_aggregate_v<Member>) {
    decode_table(&member, value, type);
  } else if constexpr (std::is_same_v<Member, bool> || std::is_same_v<Member, std::string>) {
    member = *value.as<Member>();
  } else if constexpr (std::is_arithmetic_v<Member>) {
    member = value.as<Member>() != nullptr ? *value.as<Member>() : static_cast<Member>(value.number());
  } else if constexpr (requires { member.has_value(); }) {
    value ? assign(member.emplace(), value, type) : member.reset();
  } else {
    member.clear();
    for (const KeyValue& entry : value.list()) assign(member.emplace_back(), entry, type);
  }
}

template <class Table, class Member>
Table table_of(Member Table::*);

/// One entry of the schema.
template <auto Member>
SchemaKey key(std::string_view name, const KeyType& type, std::string_view usual, std::string_view meaning,
              KeyUse use = KeyUse::any) {
  using Table = decltype(table_of(Member));
  const auto get = [](const void* table, const KeyType& own) {
    return encoded(static_cast<const Table*>(table)->*Member, own);
  };
  const auto set = [](void* table, const KeyValue& value, const KeyType& own) {
    assign(static_cast<Table*>(table)->*Member, value, own);
  };
  return {name, get, set, type, usual, meaning, use};
}

}  // namespace mirrorflow::members

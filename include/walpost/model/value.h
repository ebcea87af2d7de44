#pragma once

#include <cstdint>
#include <span>

#include "absl/strings/string_view.h"

namespace walpost {

// A datum whose meaning comes from its Schema. It owns nothing: text and items live in the source's
// buffer, the arena or a plan.
class Value {
 public:
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kInteger,   // All widths.
    kReal,      // A float32 is held exactly, as a double.
    kText,      // A string or bytes.
    kItems,     // A struct's fields, an array's elements, or a map's keys and values in turn.
    kDocument,  // The text of one valid JSON value, under a schema of Type::kDocument.
  };

  Value() = default;
  static Value Boolean(bool value) { return Scalar(Kind::kBoolean, value ? 1 : 0); }
  static Value Integer(int64_t value) { return Scalar(Kind::kInteger, value); }
  static Value Real(double value) {
    Value result;
    result.kind_ = Kind::kReal;
    result.real_ = value;
    return result;
  }
  static Value Text(absl::string_view text) { return View(Kind::kText, text.data(), text.size()); }
  static Value Document(absl::string_view json) {
    return View(Kind::kDocument, json.data(), json.size());
  }
  static Value Items(std::span<const Value> items) {
    return View(Kind::kItems, items.data(), items.size());
  }

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::kNull; }
  bool boolean() const { return integer_ != 0; }
  int64_t integer() const { return integer_; }
  double real() const { return real_; }
  absl::string_view text() const { return {static_cast<const char*>(data_), size_}; }
  std::span<const Value> items() const { return {static_cast<const Value*>(data_), size_}; }

 private:
  static Value Scalar(Kind kind, int64_t value) {
    Value result;
    result.kind_ = kind;
    result.integer_ = value;
    return result;
  }
  static Value View(Kind kind, const void* data, size_t size) {
    Value result;
    result.kind_ = kind;
    result.size_ = static_cast<uint32_t>(size);
    result.data_ = data;
    return result;
  }

  Kind kind_ = Kind::kNull;
  uint32_t size_ = 0;
  union {
    int64_t integer_ = 0;
    double real_;
    const void* data_;
  };
};

}  // namespace walpost

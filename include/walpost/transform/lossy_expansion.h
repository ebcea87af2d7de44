// JSON expansion as Debezium does it, for walpost.compatibility=debezium: a document becomes a
// struct of Connect's types, and loses whatever those cannot hold. One thread.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "walpost/text/json_tree.h"
#include "walpost/text/text_writer.h"
#include "walpost/transform/transform.h"

namespace walpost {

class LossyExpansion {
 public:
  struct Expanded {
    SchemaPtr schema;  // The same object for all documents of one outline.
    Value value;
  };

  // `name` is that of the root's schema.
  LossyExpansion(std::string name, DocumentTraits traits)
      : name_(std::move(name)), traits_(traits) {}

  // Nothing for a text that Debezium does not expand. The value borrows from `text` and the arena.
  std::optional<Expanded> Expand(absl::string_view text, Scratch& scratch);

 private:
  struct Form;
  struct Member;

  Form* Infer(const JsonNode& node, Arena& arena);
  Form* InferObject(const JsonNode& node, Arena& arena);
  Form* InferElements(const JsonNode& array, Arena& arena);
  Member& MemberOf(Form& form, absl::string_view key, Arena& arena);
  void Merge(Form*& into, Form* other, Arena& arena);
  bool Fill(const JsonNode& node, const Form& form, Value& value, Arena& arena);
  SchemaPtr Describe(const Form& form, const std::string& name, Scratch& scratch) const;
  static void AppendForm(const Form& form, TextWriter& out);
  static bool SameForm(const Form& one, const Form& other);

  std::string name_;
  DocumentTraits traits_;
  absl::flat_hash_map<std::string, SchemaPtr> schemas_;  // By outline.
  // The rest is of the document in hand.
  absl::flat_hash_map<std::pair<const void*, absl::string_view>, Member*> members_;
  size_t values_left_ = 0;
  bool failed_ = false;
};

}  // namespace walpost

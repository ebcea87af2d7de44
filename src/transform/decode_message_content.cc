// DecodeLogicalDecodingMessageContent: makes a message that holds JSON look like an insert.
#include "absl/container/node_hash_map.h"
#include "absl/strings/ascii.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"
#include "walpost/transform/lossy_expansion.h"
#include "walpost/transform/open_document.h"

namespace walpost {
namespace {

constexpr char kMessageValueName[] = "io.debezium.connector.postgresql.MessageValue";

absl::StatusOr<Value> DecodeContent(absl::string_view content, JsonLosses losses, Arena& arena) {
  if (!IsValidJson(content) || content[content.find_first_not_of(" \t\r\n")] != '{') {
    return EventFault(
        "the message's content is not a JSON object; leave out other messages with "
        "`message.prefix.include.list`");
  }
  ASSIGN_OR_RETURN(content, ApplyLosses(content, losses, arena));
  return Value::Document(content);
}

// Gives a message's content the types that Debezium does. Where Debezium's task would fail,
// `opening` keeps all of the content instead.
class LossyContentStep final : public Step {
 public:
  using Prepare = std::function<absl::Status(Record&, Arena&)>;

  LossyContentStep(Shape closed, Prepare prepare, std::unique_ptr<Step> opening)
      : closed_(std::move(closed)),
        prepare_(std::move(prepare)),
        opening_(std::move(opening)),
        expansion_("", closed_.value->fields.back().schema->document) {}

  absl::Status Apply(Record& record, Scratch& scratch) override {
    RETURN_IF_ERROR(prepare_(record, scratch.arena));
    const std::span<Value> items = Extend(record.value.items(), 0, scratch.arena);
    const std::optional<LossyExpansion::Expanded> expanded =
        expansion_.Expand(absl::StripLeadingAsciiWhitespace(items.back().text()), scratch);
    if (!expanded) return opening_->Apply(record, scratch);
    const auto [shape, is_new] = shapes_.try_emplace(expanded->schema.get());
    if (is_new) {
      Schema event = *closed_.value;
      event.fields.back().schema = expanded->schema;
      shape->second = WithSchema(closed_, Side::kValue, Share(std::move(event)));
    }
    items.back() = expanded->value;
    record.value = Value::Items(items);
    record.shape = &shape->second;
    return absl::OkStatus();
  }

  bool IsFromData(const Shape&) const override { return true; }

 private:
  Shape closed_;
  Prepare prepare_;
  std::unique_ptr<Step> opening_;
  LossyExpansion expansion_;
  absl::node_hash_map<const Schema*, Shape> shapes_;
};

BoundStep BindDecodeContent(const Shape& input, std::optional<bool> include_nulls, bool lossy) {
  if (input.value == nullptr || input.value->name != kMessageValueName) return nullptr;
  const Schema& event = *input.value;
  ASSIGN_OR_RETURN(const int message, RequireField(event, "message"));
  ASSIGN_OR_RETURN(const int content, RequireField(*event.fields[message].schema, "content"));
  if (event.fields[message].schema->fields[content].schema->type != Type::kBytes) {
    return TableFault("the message's content is not bytes; remove `binary.handling.mode`");
  }
  Schema output = {.type = Type::kStruct, .name = event.name + ".Envelope", .fields = event.fields};
  output.fields.erase(output.fields.begin() + message);
  output.fields.push_back({"after", Share({.type = Type::kDocument,
                                           .optional = true,
                                           .document = {.keeps_nulls = include_nulls == true}})});
  ASSIGN_OR_RETURN(const int op, RequireField(output, "op"));
  std::vector<FieldReader> kept = ReadersOf(event, /*replace_nulls=*/false);
  kept.erase(kept.begin() + message);
  const JsonLosses losses = {.null_members = !lossy && include_nulls == false};
  const auto prepare = [=](Record& record, Arena& arena) {
    if (record.value.is_null()) return NullSide(Side::kValue);
    const std::span<Value> items = Pick(kept, record.value.items(), 1, arena);
    const absl::string_view text = record.value.items()[message].items()[content].text();
    ASSIGN_OR_RETURN(items.back(), DecodeContent(text, losses, arena));
    items[op] = Value::Text("c");
    record.key = Value();
    record.value = Value::Items(items);
    return absl::OkStatus();
  };
  const Shape closed = {nullptr, Share(std::move(output)), input.headers};
  if (!lossy) return MakeOpeningStep(closed, Side::kValue, prepare);
  ASSIGN_OR_RETURN(std::unique_ptr<Step> opening, MakeOpeningStep(closed, Side::kValue, nullptr));
  return std::make_unique<LossyContentStep>(closed, prepare, std::move(opening));
}

}  // namespace

absl::StatusOr<Transform> MakeDecodeLogicalDecodingMessageContent(const TransformConfig& config) {
  ASSIGN_OR_RETURN(const auto include_nulls,
                   config.options.Choice<std::optional<bool>>("fields.null.include", std::nullopt,
                                                              {{"true", true}, {"false", false}}));
  const bool lossy = CopiesDebezium(config.options);
  Transform transform = {
      .bind = [=](const Shape& input) { return BindDecodeContent(input, include_nulls, lossy); },
      .usage = {.kind = Usage::Kind::kForwards, .uses_key = false},
      .expands_json = true,
      .moves = {{{"message", "content"}, {"after"}}}};
  if (!include_nulls && !lossy) {
    transform.notes.push_back(
        absl::StrCat("null members of a message are kept, where Debezium drops them; to drop them, "
                     "set `",
                     config.options.FullKey("fields.null.include"), "` to false"));
  }
  return transform;
}

}  // namespace walpost

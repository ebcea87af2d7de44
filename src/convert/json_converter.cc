#include "absl/strings/str_cat.h"
#include "walpost/base/memo.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/convert/classes.h"
#include "walpost/convert/inferred_schema.h"
#include "walpost/convert/json_writer.h"
#include "walpost/model/schemaless.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

// Writes {"schema":...,"payload":...}.
class SchemaAndPayloadEncoder {
 public:
  SchemaAndPayloadEncoder(const SchemaPtr& schema, const JsonStyle& style)
      : schema_(schema), style_(style), writer_(*schema, style), varies_(schema->HoldsDocument()) {}

  absl::Status operator()(const Value& value, Arena& arena, Destination&, NullableBytes& bytes) {
    TextWriter outline(arena);
    if (varies_) AppendDocumentOutlines(*schema_, value, outline);
    const std::string* opening = openings_.Find(outline.text());
    if (opening == nullptr) {
      ASSIGN_OR_RETURN(const absl::string_view text, Opening(value, arena));
      opening = openings_.Add(outline.text(), std::string(text), text.size());
    }
    TextWriter out(arena);
    out.Reserve(2 * opening->size());
    out.Append(*opening);
    RETURN_IF_ERROR(writer_.Append(value, out));
    out.Append('}');
    bytes = out.text();
    return absl::OkStatus();
  }

 private:
  // A null schema is how JsonConverter marks a payload that has none, and it reads that back.
  absl::StatusOr<absl::string_view> Opening(const Value& value, Arena& arena) const {
    TextWriter out(arena);
    out.Append("{\"schema\":");
    if (const SchemaPtr resolved = ResolveDocuments(schema_, value, arena);
        resolved != nullptr && resolved->name != kSchemalessName) {
      RETURN_IF_ERROR(AppendJsonSchema(*resolved, style_, out));
    } else {
      out.Append("null");
    }
    out.Append(",\"payload\":");
    return out.text();
  }

  SchemaPtr schema_;
  JsonStyle style_;
  JsonValueWriter writer_;
  bool varies_;
  Memo<std::string> openings_;
};

Encoder PayloadEncoder(const SchemaPtr& schema, const JsonStyle& style) {
  return [schema, writer = JsonValueWriter(*schema, style)](const Value& value, Arena& arena,
                                                            Destination&, NullableBytes& bytes) {
    TextWriter out(arena);
    absl::Status status = writer.Append(value, out);
    bytes = out.text();
    return status;
  };
}

}  // namespace

absl::StatusOr<JsonStyle> ReadJsonStyle(const Options& options, ConverterRole role) {
  JsonStyle style;
  ASSIGN_OR_RETURN(style.numeric_decimals,
                   options.Choice("decimal.format", false, {{"base64", false}, {"numeric", true}}));
  ASSIGN_OR_RETURN(style.replace_nulls,
                   options.Choice<std::optional<bool>>("replace.null.with.default", std::nullopt,
                                                       {{"true", true}, {"false", false}}));
  // A key decides the partition, so it follows Connect's default even where that loses a NULL.
  if (role == ConverterRole::kKey || CopiesDebezium(options))
    style.replace_nulls = style.replace_nulls.value_or(true);
  options.Find("schemas.cache.size");
  return style;
}

absl::StatusOr<Converter> MakeJsonConverter(const ConverterSettings& settings, ConverterRole role) {
  ASSIGN_OR_RETURN(const bool with_schemas, settings.options.Boolean("schemas.enable", true));
  ASSIGN_OR_RETURN(const JsonStyle style, ReadJsonStyle(settings.options, role));
  return [=](const SchemaPtr& schema) -> absl::StatusOr<Encoder> {
    if (with_schemas) return Encoder(SchemaAndPayloadEncoder(schema, style));
    return PayloadEncoder(schema, style);
  };
}

}  // namespace walpost

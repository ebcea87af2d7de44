// CloudEventsConverter: a change event, or a routed outbox event, as a structured CloudEvent in
// JSON.
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/memo.h"
#include "walpost/base/status.h"
#include "walpost/convert/classes.h"
#include "walpost/convert/inferred_schema.h"
#include "walpost/convert/json_writer.h"
#include "walpost/convert/scalar_text.h"
#include "walpost/text/date_format.h"
#include "walpost/text/json_text.h"
#include "walpost/text/json_tree.h"

namespace walpost {
namespace {

constexpr char kCloudDataName[] = "io.debezium.connector.postgresql.Data";
constexpr char kCloudTypeName[] = "io.debezium.connector.postgresql.DataChangeEvent";

struct CloudOptions {
  // What is taken from the record's headers.
  bool metadata_in_headers = false;
  bool id_in_header = false;
  bool type_in_header = false;
  bool data_name_in_header = false;

  bool extensions = true;
  bool data_schemas = true;
  Converter data;
  DateFormat time;
};

// A field of the value, or a header.
struct CloudPart {
  Value Read(const Record& record) const {
    if (schema == nullptr) return {};
    return in_header ? record.headers[index] : record.value.items()[index];
  }

  const Schema* schema = nullptr;  // Null if the record has none.
  bool in_header = false;
  size_t index = 0;
};

CloudPart FindCloudPart(const Shape& shape, bool in_header, absl::string_view name) {
  const std::vector<Field>& fields = in_header ? shape.headers : shape.value->fields;
  for (size_t i = fields.size(); i-- > 0;) {
    if (fields[i].name == name) return {fields[i].schema.get(), in_header, i};
  }
  return {};
}

// An attribute's name has only letters and digits.
std::string ExtensionLabel(absl::string_view name) {
  std::string label = ",\"iodebezium";
  for (const char letter : name) {
    if (absl::ascii_isalnum(letter)) label += letter;
  }
  return label + "\":";
}

// CloudEvents has no 64-bit integer, so every attribute of Debezium's is a string.
void AppendAttribute(const Schema* schema, const Value& value, TextWriter& out) {
  const Value shown = value.is_null() && schema != nullptr ? schema->default_value : value;
  if (schema == nullptr || shown.is_null()) return out.Append("null");
  if (schema->type == Type::kString) return AppendJsonString(shown.text(), out);
  out.Append('"');
  AppendScalarText(*schema, shown, out);
  out.Append('"');
}

// Writes the records of one shape.
class CloudEventWriter {
 public:
  explicit CloudEventWriter(std::shared_ptr<const CloudOptions> options)
      : options_(std::move(options)) {}

  absl::Status Bind(const Shape& shape, bool is_from_data) {
    const bool in_headers = options_->metadata_in_headers;
    value_ = shape.value;
    if (value_->type != Type::kStruct && value_->type != Type::kDocument) {
      if (is_from_data)
        return EventFault("CloudEventsConverter needs a payload that is a JSON object");
      return TableFault(
          "CloudEventsConverter writes only structs; for an outbox, set "
          "table.expand.json.payload=true");
    }
    source_ = FindCloudPart(shape, in_headers, "source");
    op_ = FindCloudPart(shape, in_headers, "op");
    if (source_.schema == nullptr || op_.schema == nullptr ||
        !(in_headers || absl::EndsWith(value_->name, ".Envelope"))) {
      return TableFault(
          "CloudEventsConverter needs a change event; or else set metadata.source=header, and copy "
          "`source` and `op` to headers with HeaderFrom before the other transforms");
    }
    RETURN_IF_ERROR(BindSource());
    transaction_ = FindCloudPart(shape, in_headers, "transaction");
    RETURN_IF_ERROR(BindHeader(shape, options_->id_in_header, "id", id_));
    RETURN_IF_ERROR(BindHeader(shape, options_->type_in_header, "type", type_));
    RETURN_IF_ERROR(BindHeader(shape, options_->data_name_in_header, "dataSchemaName", data_name_));
    if (in_headers) return absl::OkStatus();
    for (const char* name : {"before", "after"}) {
      const CloudPart row = FindCloudPart(shape, /*in_header=*/false, name);
      if (row.schema == nullptr) return TableFault("CloudEventsConverter needs the field ", name);
      rows_.push_back(row);
    }
    return absl::OkStatus();
  }

  absl::Status Write(const Record& record, Destination& destination, TextWriter& out) {
    const Value source = source_.Read(record);
    if (source.is_null()) return EventFault("the record's `source` is null");
    for (const CloudPart* header : {&id_, &type_, &data_name_}) {
      if (header->schema != nullptr && header->Read(record).is_null())
        return EventFault("the header ", record.shape->headers[header->index].name, " is null");
    }
    ASSIGN_OR_RETURN(const absl::string_view data, Data(record, destination, out.arena()));
    constexpr size_t kAttributeBytes = 1024;
    out.Reserve(kAttributeBytes + data.size());
    AppendContext(record, source.items(), out);
    if (options_->extensions) AppendExtensions(record, source.items(), out);
    out.Append(",\"data\":");
    out.Append(data);
    out.Append('}');
    return absl::OkStatus();
  }

 private:
  absl::Status BindSource() {
    const Schema& source = *source_.schema;
    for (const auto& [name, index] : {std::pair("name", &name_),
                                      {"ts_ms", &time_},
                                      {"lsn", &lsn_},
                                      {"txId", &xid_},
                                      {"sequence", &sequence_}}) {
      const std::optional<int> found = source.Find(name);
      if (!found) return TableFault("CloudEventsConverter needs the field source.", name);
      *index = *found;
    }
    for (const Field& field : source.fields) source_labels_.push_back(ExtensionLabel(field.name));
    return absl::OkStatus();
  }

  static absl::Status BindHeader(const Shape& shape, bool is_wanted, absl::string_view name,
                                 CloudPart& part) {
    if (!is_wanted) return absl::OkStatus();
    part = FindCloudPart(shape, /*in_header=*/true, name);
    if (part.schema != nullptr && part.schema->type <= Type::kString) return absl::OkStatus();
    return TableFault("CloudEventsConverter needs text in the header ", name, "; add it, or add ",
                      name, ":generate to metadata.source");
  }

  void AppendContext(const Record& record, std::span<const Value> source, TextWriter& out) const {
    const auto append_joined =
        [&](std::initializer_list<std::pair<absl::string_view, int>> labelled_fields) {
          TextWriter text(out.arena());
          for (const auto& [label, index] : labelled_fields) {
            text.Append(label);
            AppendScalarText(*source_.schema->fields[index].schema, source[index], text);
          }
          AppendJsonString(text.text(), out);
        };
    out.Append("{\"id\":");
    if (id_.schema != nullptr) {
      AppendAttribute(id_.schema, id_.Read(record), out);
    } else {
      append_joined(
          {{"name:", name_}, {";lsn:", lsn_}, {";txId:", xid_}, {";sequence:", sequence_}});
    }
    out.Append(",\"source\":");
    append_joined({{"/debezium/postgresql/", name_}});
    out.Append(R"(,"specversion":"1.0","type":)");
    if (type_.schema != nullptr) {
      AppendAttribute(type_.schema, type_.Read(record), out);
    } else {
      AppendJsonString(kCloudTypeName, out);
    }
    out.Append(R"(,"time":")");
    options_->time.Append(source[time_].integer(), out);
    out.Append(R"(","datacontenttype":"application/json")");
  }

  void AppendExtensions(const Record& record, std::span<const Value> source,
                        TextWriter& out) const {
    out.Append(",\"iodebeziumop\":");
    AppendAttribute(op_.schema, op_.Read(record), out);
    for (size_t i = 0; i < source.size(); ++i) {
      out.Append(source_labels_[i]);
      AppendAttribute(source_.schema->fields[i].schema.get(), source[i], out);
    }
    const Value transaction = transaction_.Read(record);
    size_t index = 0;
    for (const char* label : {",\"iodebeziumtxid\":", ",\"iodebeziumtxtotalorder\":",
                              ",\"iodebeziumtxdatacollectionorder\":"}) {
      out.Append(label);
      if (transaction.is_null() || index >= transaction_.schema->fields.size()) {
        out.Append("null");
      } else {
        AppendAttribute(transaction_.schema->fields[index].schema.get(), transaction.items()[index],
                        out);
      }
      ++index;
    }
  }

  absl::StatusOr<absl::string_view> Data(const Record& record, Destination& destination,
                                         Arena& arena) {
    TextWriter name(arena);
    if (data_name_.schema == nullptr) name.Append(kCloudDataName);
    if (data_name_.schema != nullptr)
      AppendScalarText(*data_name_.schema, data_name_.Read(record), name);
    // An expanded payload has a schema of its own for each outline.
    TextWriter key = name;
    const JsonNode* payload = nullptr;
    if (value_->type == Type::kDocument && options_->data_schemas) {
      payload = IndexJson(record.value.text(), arena).value_or(nullptr);
      key.Append('\0');
      if (payload != nullptr) AppendOutline(*payload, key);
    }
    const Encoder* encoder = encoders_.Find(key.text());
    if (encoder == nullptr) {
      constexpr size_t kBytesPerOutlineByte = 64;
      ASSIGN_OR_RETURN(Encoder fresh, DataEncoder(name.text(), payload, arena));
      encoder = encoders_.Add(key.text(), std::move(fresh), kBytesPerOutlineByte * key.size());
    }
    const std::span<Value> rows = arena.Allocate<Value>(rows_.size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = rows_[i].Read(record);
    NullableBytes bytes;
    RETURN_IF_ERROR(Encode(*encoder, rows.empty() ? record.value : Value::Items(rows), arena,
                           destination, bytes));
    return bytes.value_or("null");
  }

  absl::StatusOr<Encoder> DataEncoder(absl::string_view name, const JsonNode* payload,
                                      Arena& arena) const {
    const SchemaPtr whole =
        payload != nullptr ? InferSchema(*payload, value_->name, arena).schema : value_;
    if (whole == nullptr || whole->type != Type::kStruct) return options_->data(value_);
    Schema data = {.type = Type::kStruct, .name = std::string(name)};
    if (rows_.empty()) data.fields = whole->fields;
    for (const CloudPart& row : rows_) data.fields.push_back(whole->fields[row.index]);
    if (payload == nullptr) return options_->data(Share(std::move(data)));
    TextWriter opening(arena);
    opening.Append("{\"schema\":");
    RETURN_IF_ERROR(AppendJsonSchema(data, {}, opening));
    opening.Append(",\"payload\":");
    return [opening = std::string(opening.text())](const Value& value, Arena& memory, Destination&,
                                                   NullableBytes& bytes) {
      TextWriter out(memory);
      out.Append(opening);
      AppendCompactJson(value.text(), out);
      out.Append('}');
      bytes = out.text();
      return absl::OkStatus();
    };
  }

  std::shared_ptr<const CloudOptions> options_;
  SchemaPtr value_;
  CloudPart source_;
  CloudPart op_;
  CloudPart transaction_;
  CloudPart id_;
  CloudPart type_;
  CloudPart data_name_;
  std::vector<CloudPart> rows_;  // Empty if the whole value is the data.
  // Fields of `source`.
  int name_ = 0;
  int time_ = 0;
  int lsn_ = 0;
  int xid_ = 0;
  int sequence_ = 0;
  std::vector<std::string> source_labels_;
  Memo<Encoder> encoders_;  // Of the data, by its schema's name and its outline.
};

// A converter is shown only the value's schema, so the headers are bound at the first record.
Encoder CloudEventEncoder(const std::shared_ptr<const CloudOptions>& options,
                          const Schema& schema) {
  // Heartbeats, transaction markers and notifications are no events of a table. Debezium writes
  // null for them, and for any other value that lacks the metadata, which here is a fault.
  const bool may_be_left_out = absl::StartsWith(schema.name, "io.debezium.connector.common.");
  return
      [may_be_left_out, writer = CloudEventWriter(options), bound = std::optional<absl::Status>()](
          const Value& value, Arena& arena, Destination& destination,
          NullableBytes& bytes) mutable {
        bytes.reset();
        if (value.is_null() || may_be_left_out) return absl::OkStatus();
        CHECK(destination.record != nullptr);
        if (!bound) bound = writer.Bind(*destination.record->shape, destination.shape_is_from_data);
        RETURN_IF_ERROR(*bound);
        TextWriter out(arena);
        RETURN_IF_ERROR(writer.Write(*destination.record, destination, out));
        bytes = out.text();
        return absl::OkStatus();
      };
}

absl::Status ReadMetadataSource(const Options& options, CloudOptions& cloud) {
  constexpr char kKey[] = "metadata.source";
  const std::vector<std::string> entries = options.List(kKey);
  for (const std::string& entry : entries) {
    std::vector<std::string> words = absl::StrSplit(absl::AsciiStrToLower(entry), ':');
    for (std::string& word : words) absl::StripAsciiWhitespace(&word);
    const bool in_header = words.back() == "header";
    const bool is_first = &entry == entries.data();
    const bool is_valid = is_first ? words.size() == 1 && (in_header || words[0] == "value")
                                   : words.size() == 2 && (in_header || words[1] == "generate");
    if (is_valid && is_first) cloud.metadata_in_headers = in_header;
    if (is_first || words[0] == "id") cloud.id_in_header = in_header;
    if (is_first || words[0] == "type") cloud.type_in_header = in_header;
    if (is_first || words[0] == "dataschemaname") cloud.data_name_in_header = in_header;
    if (!is_valid || !(is_first || words[0] == "id" || words[0] == "type" ||
                       words[0] == "dataschemaname" || words[0] == "traceparent")) {
      return options.Invalid(kKey,
                             "must be value or header, and may go on with id, type, traceparent "
                             "or dataSchemaName, each with :header or :generate");
    }
  }
  ASSIGN_OR_RETURN(const bool names_data,
                   options.Boolean("schema.data.name.source.header.enable", false));
  cloud.data_name_in_header &= names_data;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Converter> MakeCloudEventsConverter(const ConverterSettings& settings,
                                                   ConverterRole role) {
  const Options& options = settings.options;
  if (role != ConverterRole::kValue) {
    return absl::InvalidArgumentError(
        absl::StrCat("`", settings.key, "`: CloudEventsConverter writes only values"));
  }
  for (const char* key : {"serializer.type", "data.serializer.type"}) {
    if (!options.Word(key, "json", {"json"}).ok())
      return options.Invalid(key, "walpost writes CloudEvents only as JSON; set it to json");
  }
  constexpr char kTracing[] = "opentelemetry.tracing.attributes.enable";
  ASSIGN_OR_RETURN(const bool traces, options.Boolean(kTracing, false));
  if (traces) {
    return options.Invalid(kTracing,
                           "is not supported; the trace context goes in the header traceparent");
  }
  // These name only the schema of the whole event, which JSON does not carry.
  options.Find("schema.cloudevents.name");
  options.Find("schema.name.adjustment.mode");
  const auto cloud = std::make_shared<CloudOptions>();
  RETURN_IF_ERROR(ReadMetadataSource(options, *cloud));
  ASSIGN_OR_RETURN(cloud->extensions, options.Boolean("extension.attributes.enable", true));
  ASSIGN_OR_RETURN(cloud->data_schemas, options.Boolean("json.schemas.enable", true));
  ASSIGN_OR_RETURN(cloud->data, MakeJsonConverter(
                                    {settings.key, "JsonConverter", options.Scope("json.")}, role));
  ASSIGN_OR_RETURN(cloud->time, DateFormat::Compile("yyyy-MM-dd'T'HH:mm:ss.SSSX"));
  return [cloud](const SchemaPtr& schema) -> absl::StatusOr<Encoder> {
    return CloudEventEncoder(cloud, *schema);
  };
}

}  // namespace walpost

#include "walpost/convert/registered_encoder.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/memo.h"
#include "walpost/base/status.h"
#include "walpost/convert/inferred_schema.h"
#include "walpost/convert/registered_reader.h"
#include "walpost/model/schemaless.h"
#include "walpost/text/member_losses.h"

namespace walpost {
namespace {

// As much as a registry's reply may hold, and about what a registry on Kafka can store.
constexpr size_t kLongestSchemaBytes = 1 << 20;
// Roughly what a schema and its writer take in memory, for each byte of its text.
constexpr size_t kBoundBytesPerTextByte = 8;

struct RegisteredFormat {
  std::shared_ptr<SchemaRegistry> registry;
  BodyFormat body;
  Framing framing;
  SubjectStrategy strategy;
  std::string key;  // "value.converter"
};

bool ComesOfPayload(const Schema& schema) {
  return schema.type == Type::kDocument || schema.document.is_member ||
         absl::c_any_of(schema.fields,
                        [](const Field& field) { return ComesOfPayload(*field.schema); });
}

size_t TotalTextBytes(const SchemaText& schema) {
  size_t size_bytes = schema.text.size();
  for (const SchemaText& inner : schema.references) size_bytes += TotalTextBytes(inner);
  return size_bytes;
}

class RegisteredEncoder {
 public:
  RegisteredEncoder(std::shared_ptr<const RegisteredFormat> format, const SchemaPtr& schema)
      : format_(std::move(format)),
        given_(schema),
        has_losses_(ComesOfPayload(*schema)),
        kept_(has_losses_ ? SchemaAfterLosses(schema) : schema),
        varies_(kept_->HoldsDocument()) {
    if (format_->body.replace_nulls.value_or(schema->null_means_default) || !schema->optional)
      instead_of_null_ = schema->default_value;
  }

  absl::Status operator()(const Value& given, Arena& arena, Destination& destination,
                          NullableBytes& bytes) {
    bytes.reset();
    Value value = given.is_null() ? instead_of_null_ : given;
    if (destination.is_rehearsal) [[unlikely]] {
      if (varies_ || format_->registry->use() != RegistryUse::kPreview) return absl::OkStatus();
      return Bind(destination.topic, value, arena).status();
    }
    if (value.is_null()) return absl::OkStatus();
    absl::string_view key = destination.topic;
    if (has_losses_) RETURN_IF_ERROR(ApplyMemberLosses(*given_, value, arena));
    if (varies_) {
      TextWriter outline(arena);
      outline.Append(destination.topic);
      outline.Append(' ');
      AppendDocumentOutlines(*kept_, value, outline);
      key = outline.text();
    }
    const Bound* bound = bound_.Find(key);
    if (bound == nullptr ||
        (bound->is_placeholder && format_->registry->use() != RegistryUse::kPreview)) [[unlikely]] {
      ASSIGN_OR_RETURN(Bound fresh, Bind(destination.topic, value, arena));
      const size_t heap_bytes = fresh.heap_bytes;
      bound = bound_.Add(key, std::move(fresh), heap_bytes);
    }
    if (varies_) RETURN_IF_ERROR(ExpandDocuments(*kept_, *bound->schema, value, arena));
    if (value.is_null()) return absl::OkStatus();
    return Write(*bound, value, arena, destination, bytes);
  }

 private:
  struct Bound {
    SchemaPtr schema;
    BodyWriter write;
    std::string id;  // As it is framed.
    bool is_placeholder = false;
    size_t heap_bytes = 0;
  };

  absl::StatusOr<Bound> Bind(absl::string_view topic, const Value& value, Arena& arena) const {
    // What is wrong with a payload's own schema is its event's fault, and with any other its
    // table's.
    const Fault blame = has_losses_ ? Fault::kEvent : Fault::kTable;
    Bound bound;
    bound.schema = ResolveDocuments(kept_, value, arena);
    if (bound.schema == nullptr) {
      return EventFault(
          "no schema describes its payload, in which an array mixes types or a "
          "member has an empty name");
    }
    const absl::StatusOr<SchemaText> text = format_->body.describe(*bound.schema);
    // The names that Avro forbids are often data, such as addresses, so they are not quoted.
    if (!text.ok() && has_losses_) {
      return EventFault(
          "Avro does not allow the name of one of its payload's members or fields; set the "
          "converter's scrub.invalid.names=true");
    }
    if (!text.ok()) return Reclassify(text.status(), blame);
    if (TotalTextBytes(*text) > kLongestSchemaBytes)
      return MakeFault(blame, "its schema has over 1 MiB, which is too much for a registry");
    absl::StatusOr<BodyWriter> writer = format_->body.bind(*bound.schema, "");
    if (!writer.ok()) return Reclassify(writer.status(), blame);

    const Subject subject = format_->strategy(topic, text->name);
    if (subject.name.empty()) {
      return TableFault("`", format_->key,
                        "` names subjects after records, but the schema for the topic ", topic,
                        " is not a record, or is an optional one; name them after the topic");
    }
    ASSIGN_OR_RETURN(const RegisteredSchema registered, format_->registry->Resolve(subject, *text));
    if (!registered.text.empty()) writer = format_->body.bind(*bound.schema, registered.text);
    if (!writer.ok()) {
      return TableFault("the record does not fit the schema ", registered.id, " of the subject ",
                        subject.name, ": ", writer.status().message());
    }
    bound.write = *std::move(writer);
    ASSIGN_OR_RETURN(bound.id, Frame(registered.id));
    bound.is_placeholder = registered.is_placeholder;
    bound.heap_bytes = kBoundBytesPerTextByte * TotalTextBytes(*text);
    return bound;
  }

  absl::StatusOr<std::string> Frame(int64_t id) const {
    const Framing& framing = format_->framing;
    if (framing.kind == Framing::Kind::kJson)
      return absl::StrCat("{\"schemaId\":", id, ",\"payload\":");
    const bool is_prefix = framing.kind == Framing::Kind::kPrefix;
    const size_t size_bytes = is_prefix ? framing.id_bytes : sizeof(id);
    if (size_bytes < sizeof(id) && id > INT32_MAX)
      return TableFault("the schema's id, ", id, ", does not fit in four bytes");
    std::string framed(is_prefix ? 1 : 0, '\0');
    for (size_t i = size_bytes; i > 0; --i) framed += static_cast<char>(id >> 8 * (i - 1));
    return framed;
  }

  absl::Status Write(const Bound& bound, const Value& value, Arena& arena, Destination& destination,
                     NullableBytes& bytes) const {
    const Framing& framing = format_->framing;
    TextWriter out(arena);
    out.Append(bound.id);
    RETURN_IF_ERROR(bound.write(value, out));
    if (framing.kind == Framing::Kind::kJson) out.Append('}');
    bytes = out.text();
    if (framing.kind != Framing::Kind::kHeaders) return absl::OkStatus();
    const std::span<EncodedHeader> headers = arena.Allocate<EncodedHeader>(2);
    headers[0] = {framing.id_header, out.text().substr(0, bound.id.size())};
    headers[1] = {framing.encoding_header, "BINARY"};
    destination.added_headers = headers;
    bytes = out.text().substr(bound.id.size());
    return absl::OkStatus();
  }

  std::shared_ptr<const RegisteredFormat> format_;
  SchemaPtr given_;
  bool has_losses_;
  SchemaPtr kept_;
  bool varies_;
  Value instead_of_null_;
  Memo<Bound> bound_;  // By topic, and the outline of any documents.
};

}  // namespace

absl::StatusOr<Converter> MakeRegisteredConverter(const ConverterSettings& settings,
                                                  ConverterRole role, const RegistryAccess& access,
                                                  RegistrySettings registry, BodyFormat format,
                                                  Framing framing, SubjectStrategy strategy) {
  if (role == ConverterRole::kHeader || access.registries == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat("`", settings.key, "`: ", settings.class_name,
                                                   " writes only keys and values"));
  }
  registry.options = settings.options;
  const RegistryApi api = registry.api;
  ASSIGN_OR_RETURN(std::shared_ptr<SchemaRegistry> opened,
                   access.registries->Open(std::move(registry)));
  if (access.reader != nullptr) *access.reader = ReaderOfFraming(framing, api, opened);
  const auto shared = std::make_shared<const RegisteredFormat>(RegisteredFormat{
      std::move(opened), std::move(format), std::move(framing), std::move(strategy), settings.key});
  return [shared](const SchemaPtr& schema) -> absl::StatusOr<Encoder> {
    if (schema->name == kSchemalessName) {
      return TableFault(
          "a transform has wrapped a tombstone, which has no schema to register; keep tombstones "
          "from it with a predicate");
    }
    if (!ComesOfPayload(*schema)) RETURN_IF_ERROR(shared->body.describe(*schema).status());
    return Encoder(RegisteredEncoder(shared, schema));
  };
}

std::string SimpleClassName(absl::string_view name) {
  return absl::AsciiStrToLower(name.substr(name.rfind('.') + 1));
}

absl::Status RefuseConverterKeys(const Options& options,
                                 std::initializer_list<absl::string_view> keys) {
  for (const absl::string_view key : keys) {
    if (!options.String(key, "").empty())
      return options.Invalid(key, "is not supported, and would change the records; remove it");
  }
  return absl::OkStatus();
}

}  // namespace walpost

#include "walpost/envelope/source_block.h"

#include <algorithm>
#include <charconv>

#include "walpost/envelope/codec.h"

namespace walpost {
namespace {

// The release whose output walpost matches.
constexpr char kDebeziumVersion[] = "3.7.1.Final";

SchemaPtr SnapshotMarkSchema() {
  Schema schema = NamedSchema(Type::kString, "io.debezium.data.Enum");
  schema.parameters = {
      {"allowed",
       "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"}};
  schema.default_value = Value::Text("false");
  schema.null_means_default = true;
  return ShareOptional(std::move(schema));
}

Value SnapshotMarkValue(SnapshotMark mark) {
  switch (mark) {
    case SnapshotMark::kFirst:
      return Value::Text("first");
    case SnapshotMark::kFirstInTable:
      return Value::Text("first_in_data_collection");
    case SnapshotMark::kMiddle:
      return Value::Text("true");
    case SnapshotMark::kLastInTable:
      return Value::Text("last_in_data_collection");
    case SnapshotMark::kLast:
      return Value::Text("last");
    case SnapshotMark::kIncremental:
      return Value::Text("incremental");
    case SnapshotMark::kNone:
      break;
  }
  return {};
}

// A JSON array of the previous commit's position and the change's own, as strings.
Value Sequence(const Provenance& provenance, Arena& arena) {
  char* const start = arena.Allocate<char>(48).data();
  char* end = start;
  const auto put = [&end](char opener, Lsn lsn) {
    *end++ = opener;
    if (!lsn) {
      end = std::copy_n("null", 4, end);
      return;
    }
    *end++ = '"';
    end = std::to_chars(end, end + 20, lsn.value).ptr;
    *end++ = '"';
  };
  put('[', provenance.previous_commit);
  put(',', provenance.lsn);
  *end++ = ']';
  return Value::Text(absl::string_view(start, end - start));
}

Value UnlessZero(uint64_t number) {
  return number == 0 ? Value() : Value::Integer(static_cast<int64_t>(number));
}

}  // namespace

SourceBlock::SourceBlock(std::string topic_prefix, std::string database)
    : topic_prefix_(std::move(topic_prefix)), database_(std::move(database)) {
  const SchemaPtr text = RequiredSchema(Type::kString);
  const SchemaPtr optional_text = OptionalSchema(Type::kString);
  const SchemaPtr optional_number = OptionalSchema(Type::kInt64);
  schema_ = Share(NamedSchema(Type::kStruct, "io.debezium.connector.postgresql.Source",
                              {{"version", text},
                               {"connector", text},
                               {"name", text},
                               {"ts_ms", RequiredSchema(Type::kInt64)},
                               {"snapshot", SnapshotMarkSchema()},
                               {"db", text},
                               {"sequence", optional_text},
                               {"ts_us", optional_number},
                               {"ts_ns", optional_number},
                               {"schema", text},
                               {"table", text},
                               {"txId", optional_number},
                               {"lsn", optional_number},
                               {"xmin", optional_number},
                               {"origin", optional_text},
                               {"origin_lsn", optional_number}}));
}

Value SourceBlock::Make(absl::string_view schema, absl::string_view table,
                        const Provenance& provenance, Arena& arena) const {
  const int64_t time_us =
      provenance.commit_time_us != 0 ? provenance.commit_time_us : provenance.now_us;
  // A row of an incremental snapshot has a place in the stream, but none in the WAL.
  const Lsn lsn = provenance.snapshot == SnapshotMark::kIncremental ? Lsn{} : provenance.lsn;
  const bool has_origin = !provenance.origin.empty();
  return MakeItems(
      {Value::Text(kDebeziumVersion), Value::Text("postgresql"), Value::Text(topic_prefix_),
       Value::Integer(time_us / 1000), SnapshotMarkValue(provenance.snapshot),
       Value::Text(database_), Sequence(provenance, arena), Value::Integer(time_us),
       UnlessZero(static_cast<uint64_t>(time_us) * 1000), Value::Text(schema), Value::Text(table),
       UnlessZero(provenance.xid), UnlessZero(lsn.value), Value(),
       has_origin ? Value::Text(provenance.origin) : Value(),
       has_origin ? Value::Integer(static_cast<int64_t>(provenance.origin_lsn.value)) : Value()},
      arena);
}

}  // namespace walpost

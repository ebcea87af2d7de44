#include "walpost/envelope/transaction_counts.h"

#include <charconv>

#include "walpost/envelope/codec.h"
#include "walpost/text/java_string.h"

namespace walpost {
namespace {

Value TransactionId(const Provenance& provenance, Arena& arena) {
  char* const start = arena.Allocate<char>(32).data();
  char* end = std::to_chars(start, start + 10, provenance.xid).ptr;
  *end++ = ':';
  end = std::to_chars(end, end + 20, provenance.lsn.value).ptr;
  return Value::Text(absl::string_view(start, end - start));
}

void FillBoundary(absl::string_view status, Value events, Value collections,
                  const Provenance& provenance, Arena& arena, Record& record) {
  const Value id = TransactionId(provenance, arena);
  const Value time_ms = Value::Integer(provenance.commit_time_us / 1000);
  record.key = MakeItems({id}, arena);
  record.value = MakeItems({Value::Text(status), id, events, collections, time_ms}, arena);
}

}  // namespace

SchemaPtr TransactionCounts::BlockSchema() {
  const SchemaPtr number = RequiredSchema(Type::kInt64);
  return ShareOptional(NamedSchema(Type::kStruct, "event.block",
                                   {{"id", RequiredSchema(Type::kString)},
                                    {"total_order", number},
                                    {"data_collection_order", number}}));
}

ShapePtr TransactionCounts::BoundaryShape() {
  const SchemaPtr text = RequiredSchema(Type::kString);
  const SchemaPtr number = RequiredSchema(Type::kInt64);
  const SchemaPtr collection = ShareOptional(NamedSchema(
      Type::kStruct, "event.collection", {{"data_collection", text}, {"event_count", number}}));
  return std::make_shared<Shape>(
      Shape{Share(NamedSchema(Type::kStruct, "io.debezium.connector.common.TransactionMetadataKey",
                              {{"id", text}})),
            Share(NamedSchema(
                Type::kStruct, "io.debezium.connector.common.TransactionMetadataValue",
                {{"status", text},
                 {"id", text},
                 {"event_count", OptionalSchema(Type::kInt64)},
                 {"data_collections", ShareOptional({.type = Type::kArray, .items = collection})},
                 {"ts_ms", number}}))});
}

void TransactionCounts::Begin(const Provenance& provenance, Arena& arena, Record& record) {
  collections_.clear();
  indexes_.clear();
  events_ = since_mark_ = 0;
  FillBoundary("BEGIN", Value(), Value(), provenance, arena, record);
}

void TransactionCounts::End(const Provenance& provenance, Arena& arena, Record& record) const {
  const std::span<Value> pairs = arena.Allocate<Value>(2 * collections_.size());
  size_t size = 0;
  for (const Collection& collection : collections_) {
    if (collection.events == 0) continue;
    pairs[size++] = Value::Text(collection.name);
    pairs[size++] = Value::Integer(collection.events);
  }
  const std::span<const Value> ordered = InHashMapOrder(pairs.first(size), arena);
  const std::span<Value> list = arena.Allocate<Value>(size / 2);
  for (size_t i = 0; i < list.size(); ++i) list[i] = Value::Items(ordered.subspan(2 * i, 2));
  FillBoundary("END", Value::Integer(events_), Value::Items(list), provenance, arena, record);
}

Value TransactionCounts::Count(absl::string_view collection, const Provenance& provenance,
                               Arena& arena) {
  const auto [entry, is_new] = indexes_.try_emplace(collection, collections_.size());
  if (is_new) collections_.push_back({std::string(collection)});
  last_collection_ = entry->second;
  ++since_mark_;
  return MakeItems({TransactionId(provenance, arena), Value::Integer(++events_),
                    Value::Integer(++collections_[last_collection_].events)},
                   arena);
}

void TransactionCounts::Retract() {
  if (since_mark_ == 0) return;
  events_ -= since_mark_;
  collections_[last_collection_].events -= since_mark_;
  since_mark_ = 0;
}

}  // namespace walpost

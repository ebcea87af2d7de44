#include "walpost/envelope/notification_record.h"

#include "walpost/envelope/codec.h"

namespace walpost {
namespace {

Shape NotificationShape() {
  const SchemaPtr text = RequiredSchema(Type::kString);
  const SchemaPtr data = Share({.type = Type::kMap, .optional = true, .keys = text, .items = text});
  return {Share(NamedSchema(Type::kStruct, "io.debezium.connector.common.NotificationKey",
                            {{"id", text}})),
          Share(NamedSchema(Type::kStruct, "io.debezium.connector.common.Notification",
                            {{"id", text},
                             {"type", text},
                             {"aggregate_type", text},
                             {"additional_data", data},
                             {"timestamp", RequiredSchema(Type::kInt64)}}))};
}

}  // namespace

Record NotificationRecord(const Notification& notification, absl::string_view topic, Arena& arena) {
  static const Shape kShape = NotificationShape();
  const std::span<Value> data = arena.Allocate<Value>(2 * notification.data.size());
  size_t next = 0;
  for (const auto& [name, value] : notification.data) {
    data[next++] = Value::Text(name);
    data[next++] = Value::Text(value);
  }
  const Value id = Value::Text(notification.id);
  return {.shape = &kShape,
          .topic = topic,
          .key = MakeItems({id}, arena),
          .value = MakeItems(
              {id, Value::Text(notification.type), Value::Text(notification.aggregate_type),
               Value::Items(data), Value::Integer(notification.timestamp_ms)},
              arena)};
}

}  // namespace walpost

#include "walpost/ops/expected_records.h"

#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/convert/registered_reader.h"

namespace walpost {
namespace {

absl::StatusOr<RegisteredReader> GiveWayToJson(const Connector& connector, ConverterRole role,
                                               ConverterSettings& converter) {
  ASSIGN_OR_RETURN(RegisteredReader reader,
                   MakeRegisteredReader(converter, role,
                                        {connector.registries.get(), connector.settings.options}));
  if (!reader) return reader;
  // A converter with a delegate still writes a bytea itself.
  if (!converter.options.Find("delegate.converter.type")) converter.class_name = "JsonConverter";
  converter.options =
      Options({{"schemas.enable", "false"},
               {kCompatibilityKey, connector.settings.options.String(kCompatibilityKey, "")},
               {"delegate.converter.type", "JsonConverter"},
               {"delegate.converter.type.schemas.enable", "false"}});
  return reader;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ExpectedRecords>> ExpectedRecords::Create(
    Connector& connector, const std::vector<PlannedTable>& tables) {
  auto expected = std::make_unique<ExpectedRecords>();
  Settings& settings = expected->settings = connector.settings;
  ASSIGN_OR_RETURN(RegisteredReader key,
                   GiveWayToJson(connector, ConverterRole::kKey, settings.key_converter));
  ASSIGN_OR_RETURN(RegisteredReader value,
                   GiveWayToJson(connector, ConverterRole::kValue, settings.value_converter));
  expected->topic_reader = RecordReader(std::move(key), std::move(value));
  ASSIGN_OR_RETURN(expected->pipeline,
                   Pipeline::Create(settings, "verify", connector.registries.get()));
  expected->tables.reserve(tables.size());
  for (const OutboxTable& table : tables) expected->tables.emplace_back(table, *expected->pipeline);
  return expected;
}

std::vector<const PlannedTable*> ExpectedRecords::Of(
    const std::vector<const PlannedTable*>& own) const {
  std::vector<const PlannedTable*> same;
  same.reserve(own.size());
  for (const PlannedTable* table : own) same.push_back(&tables[table->index]);
  return same;
}

}  // namespace walpost

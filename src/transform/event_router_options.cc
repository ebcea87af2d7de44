#include "walpost/transform/event_router_options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/config/compatibility.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

constexpr char kPlacementKey[] = "table.fields.additional.placement";

RouterColumn ReadRouterColumn(const Options& options, absl::string_view key,
                              absl::string_view fallback) {
  const std::string name = options.String(key, "");
  return {name.empty() ? std::string(fallback) : name, options.FullKey(key)};
}

absl::StatusOr<Placement> ParsePlacement(const Options& options, absl::string_view entry) {
  std::vector<std::string> parts = absl::StrSplit(entry, ':');
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  if (parts.size() == 3 && parts[2].empty()) parts.pop_back();
  if ((parts.size() == 2 || parts.size() == 3) && !parts[0].empty()) {
    const RouterColumn column = {parts[0], options.FullKey(kPlacementKey)};
    const std::string& alias = parts.size() == 3 ? parts[2] : parts[0];
    const std::string place = absl::AsciiStrToLower(parts[1]);
    if (place == "header") return Placement{column, Placement::Place::kHeader, alias};
    if (place == "envelope") return Placement{column, Placement::Place::kEnvelope, alias};
    if (place == "partition") return Placement{column, Placement::Place::kPartition, alias};
  }
  return options.Invalid(kPlacementKey,
                         absl::StrCat("'", entry,
                                      "' must be column:placement or column:placement:alias, with "
                                      "the placement header, envelope or partition"));
}

// Reads what to do with members of a kind that Debezium drops unless told `keep_word`.
absl::Status ReadMemberBehavior(const Options& options, absl::string_view key,
                                absl::string_view keep_word, absl::string_view members,
                                EventRouterOptions& router, bool& drops, bool& keeps) {
  ASSIGN_OR_RETURN(const std::string word, options.Word(key, "", {"ignore", keep_word}));
  drops = word == "ignore";
  keeps = word == keep_word;
  if (router.expand && word.empty() && !router.copies_debezium) {
    router.notes.push_back(absl::StrCat(members,
                                        " in payloads are kept, where Debezium drops them; to drop "
                                        "them, set `",
                                        options.FullKey(key),
                                        "` to ignore. An Avro converter drops them unless that is ",
                                        keep_word));
  }
  return absl::OkStatus();
}

absl::Status ReadExpansion(const Options& options, EventRouterOptions& router) {
  ASSIGN_OR_RETURN(router.expand, options.Boolean("table.expand.json.payload", false));
  router.copies_debezium = CopiesDebezium(options);
  router.hides_members =
      HasTransform(options, "MaskField") || HasTransform(options, "ReplaceField");
  RETURN_IF_ERROR(ReadMemberBehavior(options, "table.json.payload.null.behavior", "optional_bytes",
                                     "null members", router, router.losses.null_members,
                                     router.document.keeps_nulls));
  RETURN_IF_ERROR(ReadMemberBehavior(
      options, "table.json.payload.empty.array.behavior", "optional_string", "empty arrays", router,
      router.losses.empty_array_members, router.document.keeps_empty_arrays));
  constexpr char kAdjustmentKey[] = "field.name.adjustment.mode";
  ASSIGN_OR_RETURN(const std::string adjustment,
                   options.Word(kAdjustmentKey, "none", {"none", "avro", "avro_unicode"}));
  if (!router.expand || adjustment == "none") return absl::OkStatus();
  return options.Invalid(kAdjustmentKey,
                         "is not supported, since Debezium loses the value of every payload member "
                         "that it renames; remove the key");
}

}  // namespace

absl::StatusOr<EventRouterOptions> EventRouterOptions::Read(const TransformConfig& config) {
  const Options& options = config.options;
  EventRouterOptions router = {
      .id = ReadRouterColumn(options, "table.field.event.id", "id"),
      .key = ReadRouterColumn(options, "table.field.event.key", "aggregateid"),
      .payload = ReadRouterColumn(options, "table.field.event.payload", "payload"),
      .route = ReadRouterColumn(options, "route.by.field", "aggregatetype"),
      .timestamp = ReadRouterColumn(options, "table.field.event.timestamp", ""),
      .schema_version = ReadRouterColumn(options, "table.field.event.schema.version", ""),
      .type = ReadRouterColumn(options, "table.field.event.type", "")};
  for (const std::string& entry : options.List(kPlacementKey)) {
    ASSIGN_OR_RETURN(router.placements.emplace_back(), ParsePlacement(options, entry));
  }
  ASSIGN_OR_RETURN(router.ignore_missing_placements,
                   options.Choice("table.field.additional.missing", false,
                                  {{"error", false}, {"ignore", true}}));
  ASSIGN_OR_RETURN(router.tombstone_on_empty,
                   options.Boolean("route.tombstone.on.empty.payload", false));
  ASSIGN_OR_RETURN(router.replace_nulls, ReadReplaceNulls(config, Side::kValue));
  ASSIGN_OR_RETURN(router.on_update, options.Choice("table.op.invalid.behavior", OnUpdate::kWarn,
                                                    {{"warn", OnUpdate::kWarn},
                                                     {"error", OnUpdate::kError},
                                                     {"fatal", OnUpdate::kFatal}}));
  RETURN_IF_ERROR(ReadExpansion(options, router));
  if (TraceOptions::AreSet(options)) {
    ASSIGN_OR_RETURN(router.tracing, TraceOptions::Read(options, /*context_only=*/true));
  }
  return router;
}

std::vector<std::string> EventRouterOptions::Columns() const {
  std::vector<std::string> columns = {id.name,    key.name,       payload.name,
                                      route.name, timestamp.name, schema_version.name};
  for (const Placement& placement : placements) columns.push_back(placement.column.name);
  return columns;
}

}  // namespace walpost

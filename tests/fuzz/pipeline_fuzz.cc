// Any chain of transforms over any row or message: each yields records or an error, never a crash.
// The input is three bytes that pick the transforms, one for the converters, and the payload.
#include "absl/strings/str_replace.h"
#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

// Each "@" becomes the transform's own prefix.
// NOLINTBEGIN(bugprone-suspicious-missing-comma): long entries span lines.
constexpr absl::string_view kFuzzedTransforms[] = {
    "@type=EventRouter @table.expand.json.payload=true",
    "@type=EventRouter @table.expand.json.payload=true @table.json.payload.null.behavior=ignore "
    "@table.fields.additional.placement=id:envelope,aggregateid:header "
    "@route.tombstone.on.empty.payload=true",
    "@type=EventRouter @route.by.field=payload @table.field.event.key=payload",
    "@type=DecodeLogicalDecodingMessageContent",
    "@type=ExtractNewRecordState @add.fields=op,after.payload @add.headers=op,before.id,source.a "
    "@delete.tombstone.handling.mode=rewrite-with-tombstone",
    "@type=ExtractNewRecordState @route.by.field=payload",
    "@type=ByLogicalTableRouter @topic.regex=(.*) @topic.replacement=all",
    "@type=ExtractField$Value @field=payload",
    "@type=ExtractField$Value @field=a.b @field.syntax.version=v2",
    "@type=ExtractField$Key @field=a",
    "@type=ValueToKey @fields=a",
    "@type=ValueToKey @fields=payload",
    "@type=ReplaceField$Value @exclude=before,b @renames=source:before,a:c",
    "@type=ReplaceField$Value @renames=op:after,after:op",
    "@type=InsertField$Value @topic.field=t @timestamp.field=at!",
    "@type=MaskField$Value @fields=a,payload,op",
    "@type=HeaderFrom$Value @fields=a @headers=h @operation=move",
    "@type=DropHeaders @headers=id",
    "@type=InsertHeader @header=h @value.literal=[1]",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

constexpr absl::string_view kFuzzedConverters[] = {
    "", "value.converter=StringConverter header.converter=JsonConverter",
    "value.converter.schemas.enable=true key.converter=JsonConverter "
    "key.converter.schemas.enable=true"};

void FuzzPipeline(std::span<const uint8_t> choices, absl::string_view payload) {
  std::string config(kFuzzedConverters[choices[3] % std::size(kFuzzedConverters)]);
  std::string aliases;
  for (int i = 0; i < 3; ++i) {
    if (choices[i] % 32 >= std::size(kFuzzedTransforms)) continue;
    absl::StrAppend(&aliases, i, ",");
    absl::StrAppend(&config, " ",
                    absl::StrReplaceAll(kFuzzedTransforms[choices[i] % 32],
                                        {{"@", absl::StrCat("t.", i, ".")}}));
  }
  const Table table = RigOutbox(choices[3] < 128 ? "text" : "jsonb");
  const PipelineRig rig(absl::StrCat(config, " transforms=", aliases), table);
  rig.pipeline->CheckTable(table).IgnoreError();
  const std::vector<Cell> old_row = RigCells({"0", "a", nullptr, nullptr});
  std::vector<Cell> row = RigCells({"1", "a", "k", ""});
  row[3].text = payload;
  for (const Change& change :
       {Change{Operation::kInsert, {}, false, row}, Change{Operation::kUpdate, old_row, false, row},
        Change{Operation::kDelete, row}}) {
    // A held event is tried again, and must fare the same.
    const std::string first = Show(rig.plan->Process(change, PipelineRig::kProvenance));
    CHECK(first == Show(rig.plan->Process(change, PipelineRig::kProvenance)));
  }
  rig.Message(payload);
  rig.pipeline->EventId({true, "outbox", payload});
  CHECK(rig.pipeline->Heartbeat(PipelineRig::kProvenance).ok());
}

}  // namespace
}  // namespace walpost

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 4) return 0;
  walpost::SetLogLevel(walpost::LogLevel::kOff);
  walpost::FuzzPipeline({data, 4}, {reinterpret_cast<const char*>(data) + 4, size - 4});
  return 0;
}

// What one event costs at each step from frame to encoded record. The argument is the payload's
// size in bytes.
#include <benchmark/benchmark.h>

#include "tests/unit/pipeline/sample_events.h"
#include "walpost/convert/record_encoder.h"
#include "walpost/pgoutput/decoder.h"

namespace walpost {
namespace {

// Enough different events that the processor cannot learn their branches.
constexpr size_t kEvents = 512;

class DecodedEvents {
 public:
  explicit DecodedEvents(size_t payload_bytes) : frames_(SampleFrames(kEvents, payload_bytes)) {
    pgoutput::Decoder decoder;
    pgoutput::Frame frame;
    for (const std::string& bytes : frames_) {
      CHECK(decoder.Decode(bytes, frame).ok());
      const std::span<const Cell> cells = std::get<pgoutput::Row>(frame.message).change.after;
      rows_.emplace_back(cells.begin(), cells.end());
    }
  }

  Change Next() { return {.after = rows_[next_++ % kEvents]}; }

 private:
  std::vector<std::string> frames_;
  std::vector<std::vector<Cell>> rows_;
  size_t next_ = 0;
};

void Decode(benchmark::State& state) {
  const std::vector<std::string> frames = SampleFrames(kEvents, state.range(0));
  pgoutput::Decoder decoder;
  pgoutput::Frame frame;
  size_t next = 0;
  for ([[maybe_unused]] auto iteration : state)
    CHECK(decoder.Decode(frames[next++ % kEvents], frame).ok());
}

// From a change to an encoded record.
void Process(benchmark::State& state, const std::string& config, const char* payload_type) {
  const PipelineRig rig(config, SampleOutbox(payload_type));
  DecodedEvents events(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    CHECK(rig.plan->Process(events.Next(), PipelineRig::kProvenance).ok());
  }
}

void Encode(benchmark::State& state) {
  const Shape shape = {.value = OptionalSchema(Type::kDocument)};
  const RecordEncoder encoder = *RecordEncoder::Bind(*Converters::Create(RigSettings("")), shape);
  DecodedEvents events(state.range(0));
  Arena arena;
  EncodedRecord encoded;
  for ([[maybe_unused]] auto iteration : state) {
    arena.Reset();
    const Record record = {.shape = &shape, .value = Value::Document(events.Next().after[3].text)};
    CHECK(encoder.Encode(record, arena, encoded).ok());
  }
}

void Register(const char* name, const std::function<void(benchmark::State&)>& run) {
  benchmark::RegisterBenchmark(name, run)->Arg(256)->Arg(4096);
}

void RegisterProcess(const char* name, const std::string& config,
                     const char* payload_type = "jsonb") {
  Register(name, [=](benchmark::State& state) { Process(state, config, payload_type); });
}

void RegisterAll() {
  const std::string router = kSampleRouter;
  Register("Decode", Decode);
  // With a payload that is passed on as it is, this is the routing alone.
  RegisterProcess("Route",
                  router + "t.o.table.expand.json.payload=false value.converter=StringConverter");
  Register("Encode", Encode);
  RegisterProcess("Outbox", router);
  RegisterProcess("OutboxAsString", router + "t.o.table.expand.json.payload=false");
  RegisterProcess("OutboxFromText", router, "text");
  RegisterProcess("OutboxWithSchemas", router + "value.converter.schemas.enable=true");
  RegisterProcess("ChangeEvent", "key.converter=JsonConverter");
}

}  // namespace
}  // namespace walpost

int main(int argc, char** argv) {
  walpost::RegisterAll();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}

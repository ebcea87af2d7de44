// A program of its own, since it replaces operator new.
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/unit/convert/listed_registry.h"
#include "tests/unit/pipeline/sample_events.h"
#include "walpost/pgoutput/decoder.h"

namespace {

size_t allocations = 0;

}  // namespace

// Inlined, these would look to the compiler like free() on the result of new.
[[gnu::noinline]] void* operator new(size_t size_bytes) {
  ++allocations;
  return std::malloc(size_bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void* operator new(size_t size_bytes, const std::nothrow_t&) noexcept {
  return operator new(size_bytes);
}
void* operator new[](size_t size_bytes) { return operator new(size_bytes); }
void operator delete(void* memory, size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, size_t) noexcept { operator delete(memory); }

namespace walpost {
namespace {

void ExpectNoSteadyAllocation(const std::string& config,
                              const std::string& payload_type = "jsonb") {
  ListedRegistry registry;
  const std::unique_ptr<Pipeline> pipeline =
      Pipeline::Create(RigSettings(config), "run", &registry).value();
  const std::unique_ptr<Plan> plan = pipeline->Compile(SampleOutbox(payload_type));
  pgoutput::Decoder decoder;
  pgoutput::Frame frame;
  const auto allocations_for = [&](std::span<const std::string> frames) {
    const size_t before = allocations;
    for (const std::string& bytes : frames) {
      CHECK(decoder.Decode(bytes, frame).ok());
      const Change& change = std::get<pgoutput::Row>(frame.message).change;
      CHECK(plan->Process(change, PipelineRig::kProvenance).value().size() == 1);
    }
    return allocations - before;
  };
  const std::vector<std::string> frames = SampleFrames(200, 1024);
  EXPECT_GT(allocations_for(std::span(frames).first(100)), 0U) << "binding goes uncounted";
  EXPECT_EQ(allocations_for(std::span(frames).last(100)), 0U) << config;
}

TEST(SteadyStateTest, OutboxEventsAllocateNothing) {
  const std::string router = kSampleRouter;
  ExpectNoSteadyAllocation(router);
  ExpectNoSteadyAllocation(router, "text");
  ExpectNoSteadyAllocation(router + "t.o.table.expand.json.payload=false");
  ExpectNoSteadyAllocation(router + "t.o.table.json.payload.null.behavior=ignore");
  ExpectNoSteadyAllocation(router + "value.converter.schemas.enable=true");
  ExpectNoSteadyAllocation(router +
                           "t.o.table.field.event.timestamp=created_at "
                           "t.o.table.fields.additional.placement=type:envelope");
  ExpectNoSteadyAllocation(router + "transforms=o,k t.k.type=ValueToKey t.k.fields=id");
}

TEST(SteadyStateTest, RecordsWithRegisteredSchemasAllocateNothing) {
  const std::string apicurio = "io.apicurio.registry.utils.converter.";
  for (const std::string& converter : {std::string("io.confluent.connect.avro.AvroConverter"),
                                       apicurio + "AvroConverter", apicurio + "ExtJsonConverter"}) {
    std::string config;
    for (const char* part : {"key", "value"}) {
      absl::StrAppend(&config, " ", part, ".converter=", converter, " ", part,
                      ".converter.schema.registry.url=http://localhost/v2");
    }
    ExpectNoSteadyAllocation(config);
    ExpectNoSteadyAllocation(kSampleRouter + config);
    ExpectNoSteadyAllocation(kSampleRouter + config + " t.o.table.expand.json.payload=false");
  }
}

TEST(SteadyStateTest, ChangeEventsAllocateNothing) {
  ExpectNoSteadyAllocation("value.converter.schemas.enable=true");
  ExpectNoSteadyAllocation(
      "transforms=l,u,r t.l.type=ByLogicalTableRouter t.l.topic.regex=.* t.l.topic.replacement=all "
      "t.u.type=ExtractNewRecordState t.u.add.fields=op,lsn t.r.type=RegexRouter t.r.regex=(.*) "
      "t.r.replacement=a.long.prefix.for.$1 t.r.predicate=p predicates=p "
      "predicates.p.type=TopicNameMatches predicates.p.pattern=all");
}

TEST(SteadyStateTest, ConversionsAllocateNothing) {
  ExpectNoSteadyAllocation(
      "transforms=z,p,x,h,f,t,b,c,w,s t.z.type=TimezoneConverter "
      "t.z.converted.timezone=Europe/Paris "
      "t.p.type=PartitionRouting t.p.partition.payload.fields=change.id t.p.partition.topic.num=3 "
      "t.p.partition.hash.function=murmur t.x.type=ExtractChangedRecordState "
      "t.x.header.changed.name=c t.h.type=HeaderToValue t.h.headers=c t.h.fields=meta.c "
      "t.h.operation=move t.f.type=Flatten$Value t.t.type=TimestampConverter$Value t.t.field=ts_ms "
      "t.t.target.type=string t.t.format=yyyy-MMM-dd'T'HH:mm:ss t.b.type=TimestampConverter$Value "
      "t.b.field=ts_ms t.b.target.type=Date t.b.format=yyyy-MMM-dd t.c.type=Cast$Value "
      "t.c.spec=ts_ms:string,ts_us:float32 t.w.type=HoistField$Value t.w.field=e "
      "t.s.type=SetSchemaMetadata$Value t.s.schema.name=n");
  ExpectNoSteadyAllocation(std::string(kSampleRouter) + "transforms=o,r t.r.type=TimestampRouter");
  ExpectNoSteadyAllocation("value.converter=CloudEventsConverter");
  ExpectNoSteadyAllocation(std::string(kSampleRouter) +
                           "transforms=m,o t.m.type=HeaderFrom$Value t.m.fields=source,op "
                           "t.m.headers=source,op t.m.operation=copy "
                           "value.converter=CloudEventsConverter "
                           "value.converter.metadata.source=header,type:generate");
}

}  // namespace
}  // namespace walpost

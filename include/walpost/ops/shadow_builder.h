// Builds the records of a stream's changes, as the relay would, and sends none. One thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "walpost/feed/relations.h"
#include "walpost/ops/shadow_record.h"

namespace walpost {

class ShadowBuilder {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual absl::Status Built(OwnRecord record) = 0;
    // `is_cured` if walpost.compatibility=debezium would let the event through.
    virtual void Failed(const ShadowOrigin& origin, Lsn commit_lsn, const absl::Status& fault,
                        bool is_cured) = 0;
    virtual void Signalled() = 0;
    // Pauses, and says whether the call that had this fault is worth making again.
    virtual bool AwaitRegistry(const absl::Status& fault, int attempts) = 0;
  };

  struct Parts {
    const Clock& clock;
    CatalogKeeper& keeper;
    RowLookup& rows;
    Pipeline& pipeline;
    Pipeline* copying;  // With walpost.compatibility=debezium. Null if the config has that.
    RecordReader& reader;
    Listener& listener;
  };

  ShadowBuilder(const Parts& parts, Lsn start);

  absl::Status Read(absl::string_view frame);
  // What a heartbeat looks like, if the converters can write one.
  std::optional<OwnRecord> Heartbeat();

  // The transactions that commit at `lsn` or later are passed over.
  void EndAt(Lsn lsn) { end_ = lsn; }
  // Every commit before this has been built.
  Lsn passed() const { return passed_; }
  // Whether the last frame asked for an answer.
  bool owes_reply() const;

 private:
  struct Side {
    Pipeline& pipeline;
    Relations relations;
  };
  using Records = absl::StatusOr<std::vector<OwnRecord>>;
  using Run = absl::FunctionRef<Output(const Provenance&)>;

  absl::Status Handle(const pgoutput::Keepalive& keepalive);
  absl::Status Handle(const pgoutput::Begin& begin);
  absl::Status Handle(const pgoutput::Commit& commit);
  absl::Status Handle(const pgoutput::Origin& origin);
  absl::Status Handle(const pgoutput::Relation& relation);
  absl::Status Handle(const pgoutput::TypeName&) { return absl::OkStatus(); }
  absl::Status Handle(const pgoutput::Row& row);
  absl::Status Handle(const pgoutput::Truncate& truncate);
  absl::Status Handle(const LogicalMessage& message);
  absl::Status NextChange();
  absl::Status BuildChange(
      uint32_t oid, const Change& change,
      absl::FunctionRef<absl::StatusOr<Relations::Found>(Relations&, ChangePlace)> find);
  absl::Status BuildMarker(Output (Pipeline::*marker)(const Provenance&));
  absl::Status BuildEvent(const std::shared_ptr<const ShadowOrigin>& origin,
                          absl::FunctionRef<Records(Side&)> build);
  Records BuildTwice(Pipeline* counting, Run run);
  std::shared_ptr<const ShadowOrigin> MakeOrigin(std::string name, std::span<const Table> tables,
                                                 bool is_outbox) const;

  Parts parts_;
  Side plain_;
  std::optional<Side> copying_;
  std::shared_ptr<const ShadowOrigin> messages_;
  std::shared_ptr<const ShadowOrigin> markers_;
  std::map<uint32_t, std::shared_ptr<const ShadowOrigin>> tables_;  // By relation.
  pgoutput::Decoder decoder_;
  pgoutput::Frame frame_;
  Provenance provenance_;
  std::string replication_origin_;
  Lsn begin_lsn_;
  Lsn commit_lsn_;
  uint64_t changes_ = 0;
  bool in_transaction_ = false;
  Lsn passed_;
  std::optional<Lsn> end_;
};

}  // namespace walpost

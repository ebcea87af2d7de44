#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "walpost/convert/record_encoder.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/transform/chain.h"

namespace walpost {

// What all routes of a pipeline share.
struct RouteContext {
  std::vector<Stage> chain;
  Converters converters;
  std::string position_topic;  // No record may be sent there.
  Arena arena;
};

// Takes records through the transforms and the converters. It binds a stage when a shape first
// reaches it, and so grows a tree with one path for each way that records have gone. The context
// and the shapes that it has been given must outlive it.
class Route {
 public:
  explicit Route(RouteContext& context);
  ~Route();

  // The result lives in the context's arena and in the route, until its next call.
  Output Run(std::span<const Record> records);

  // Why every insert of this shape and topic would fail, as far as binding shows.
  absl::Status Check(const Shape& shape, absl::string_view topic);

 private:
  struct Node;

  // The nodes of one stage, by the shape that they are bound to.
  struct Branches {
    Node* latest = nullptr;
    absl::flat_hash_map<const Shape*, std::unique_ptr<Node>> nodes;
  };

  // `previous` is null for the first stage.
  Node& NodeAfter(Node* previous, size_t stage, const Shape& shape);
  std::unique_ptr<Node> Bind(const Node* previous, size_t stage, const Shape& shape);
  absl::Status Advance(Node& node, Stage& stage, Record& record);
  Fault TopicBlame() const;
  absl::Status Encode(Node& node, Record& record, EncodedRecord& encoded);

  RouteContext& context_;
  Scratch scratch_;
  Branches root_;
};

}  // namespace walpost

// The transforms. Each has a file of its own, and a line in the table in chain.cc. A failure is a
// config fault.
#pragma once

#include "walpost/transform/transform.h"

namespace walpost {

using TransformFactory = absl::StatusOr<Transform>(const TransformConfig& config);

TransformFactory MakeByLogicalTableRouter;
TransformFactory MakeDecodeMessageContent;
TransformFactory MakeDropHeaders;
TransformFactory MakeEventRouter;
TransformFactory MakeExtractField;
TransformFactory MakeExtractNewRecordState;
TransformFactory MakeFilter;
TransformFactory MakeHeaderFrom;
TransformFactory MakeInsertField;
TransformFactory MakeInsertHeader;
TransformFactory MakeMaskField;
TransformFactory MakeRegexRouter;
TransformFactory MakeReplaceField;
TransformFactory MakeToLogicalTopicRouter;
TransformFactory MakeValueToKey;

}  // namespace walpost

#include "walpost/transform/trace_options.h"

#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr char kContextFieldKey[] = "tracing.span.context.field";
constexpr char kOperationNameKey[] = "tracing.operation.name";
constexpr char kContextOnlyKey[] = "tracing.with.context.field.only";

}  // namespace

bool TraceOptions::AreSet(const Options& options) {
  return options.Find(kContextFieldKey) || options.Find(kOperationNameKey) ||
         options.Find(kContextOnlyKey);
}

absl::StatusOr<TraceOptions> TraceOptions::Read(const Options& options, bool context_only) {
  const auto text = [&](const char* key, const std::string& fallback) {
    const std::string value = options.String(key, "");
    return value.empty() ? fallback : value;
  };
  TraceOptions tracing;
  tracing.column = text(kContextFieldKey, "tracingspancontext");
  tracing.operation_name = text(kOperationNameKey, tracing.operation_name);
  ASSIGN_OR_RETURN(tracing.context_only, options.Boolean(kContextOnlyKey, context_only));
  return tracing;
}

}  // namespace walpost

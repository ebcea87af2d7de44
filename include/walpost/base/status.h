// Error propagation and invariant checks.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace walpost {

// The same error, with "`context`: " before its message.
absl::Status Annotate(const absl::Status& status, absl::string_view context);

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace walpost

// A broken invariant ends the process, in release builds too.
#define CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::walpost::CheckFailed(#condition, __FILE__, __LINE__))

#define RETURN_IF_ERROR(expression)                                                    \
  do {                                                                                 \
    if (absl::Status walpost_status = (expression); !walpost_status.ok()) [[unlikely]] \
      return walpost_status;                                                           \
  } while (false)

#define WALPOST_JOIN_INNER(a, b) a##b
#define WALPOST_JOIN(a, b) WALPOST_JOIN_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define WALPOST_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) [[unlikely]]                             \
    return std::move(result).status();                       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  WALPOST_ASSIGN_OR_RETURN(WALPOST_JOIN(walpost_result_, __COUNTER__), target, expression)

// Errors that are the caller's to fix. The code that knows the cause names the HTTP status; any
// other error is a 500, whatever its code.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace walpost {

enum class HttpError { kBadRequest = 400, kNotFound = 404, kConflict = 409, kInternal = 500 };

absl::Status MakeHttpError(HttpError error, absl::string_view message);
HttpError HttpErrorOf(const absl::Status& status);

absl::Status BadRequest(const auto&... parts) {
  return MakeHttpError(HttpError::kBadRequest, absl::StrCat(parts...));
}
absl::Status NoSuchResource(const auto&... parts) {
  return MakeHttpError(HttpError::kNotFound, absl::StrCat(parts...));
}
absl::Status Conflict(const auto&... parts) {
  return MakeHttpError(HttpError::kConflict, absl::StrCat(parts...));
}

// For a fault in what the caller sent, found by code that knows nothing of HTTP. OK stays OK.
inline absl::Status AsBadRequest(const absl::Status& status) {
  return status.ok() ? status : BadRequest(status.message());
}

}  // namespace walpost

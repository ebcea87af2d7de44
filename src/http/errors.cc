#include "walpost/http/errors.h"

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"

namespace walpost {
namespace {

constexpr char kHttpErrorUrl[] = "walpost/http";

}  // namespace

absl::Status MakeHttpError(HttpError error, absl::string_view message) {
  absl::Status status = absl::UnknownError(message);
  status.SetPayload(kHttpErrorUrl, absl::Cord(absl::StrCat(static_cast<int>(error))));
  return status;
}

HttpError HttpErrorOf(const absl::Status& status) {
  const auto named = status.GetPayload(kHttpErrorUrl);
  int code = 0;
  if (!named || !absl::SimpleAtoi(std::string(*named), &code)) return HttpError::kInternal;
  return static_cast<HttpError>(code);
}

}  // namespace walpost

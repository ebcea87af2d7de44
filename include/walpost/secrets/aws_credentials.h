// The process's AWS identity, from the places where AWS's own libraries find it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/clock.h"
#include "walpost/config/options.h"
#include "walpost/net/web_client.h"
#include "walpost/secrets/aws_signer.h"

namespace walpost {

// What a config may say of it. Each member may be empty.
struct AwsIdentity {
  std::string profile;
  std::string role_arn;  // To assume, with `keys` or else with those that are found.
  std::string session_name;
  std::string external_id;
  std::string sts_region;
  AwsKeys keys;
};

// Keys that are valid now, with the region: `region` itself, or else the one in `host`, in the
// environment or in the profile. kNoAnswer while a service is down. Any thread may call.
absl::StatusOr<AwsSigning> PrepareAwsSigning(const AwsIdentity& identity, const std::string& region,
                                             absl::string_view host, const Clock& clock);

// A POST to `service` in `region`, or to where `variable` or AWS_ENDPOINT_URL points. Not signed.
WebRequest AwsRequest(absl::string_view service, const char* variable, const std::string& region);

// The fault for a reply that is not a success. `code` is shown only if it is one of AWS's words.
absl::Status AwsFault(absl::string_view service, const WebReply& reply, absl::string_view code);

// The settings of a profile, from both of the shared files. Empty if neither has it.
absl::StatusOr<Properties> ReadAwsProfile(const std::string& name);

}  // namespace walpost

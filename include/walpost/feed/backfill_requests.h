#pragma once

#include <span>
#include <string>

#include "walpost/position/snapshot_job.h"

namespace walpost {

// More are refused, since each is part of every position that is stored.
inline constexpr size_t kMostRequestedJobs = 32;
inline constexpr size_t kMostRequestedTables = 10'000;
inline constexpr size_t kMostRequestedSqlBytes = 256 << 10;

// Whether the jobs have room for this one too.
bool HasRoomFor(const Snapshots& snapshots, const SnapshotJob& job);
std::string DescribeLackOfRoom();

// Carries out those of the requests that `snapshots` has not taken yet, in order.
void TakeRequests(std::span<const BackfillRequest> requests, Snapshots& snapshots);

}  // namespace walpost

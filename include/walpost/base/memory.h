// How the process takes memory, gives it back, and ends when there is none.
#pragma once

namespace walpost {

inline constexpr char kOutOfMemory[] =
    "out of memory. Nothing is lost: raise the process's limit, and start it again. walpost needs "
    "about 64 MiB and three times its largest row";

// Call once, before the first thread starts. From then on an allocation that fails, in walpost or
// in a library, prints kOutOfMemory and exits with `exit_code`.
void ManageProcessMemory(int exit_code);

// Gives the system the pages that are free, in the heaps of all threads. It takes milliseconds.
void ReturnFreeMemory();

}  // namespace walpost

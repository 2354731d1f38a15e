#pragma once

#include <atomic>
#include <cstdint>

namespace gpufuzz::preload {

/// Two words of host memory that the device can reach. Each holds the ticket of a hold.
struct Signal {
  std::atomic<uint32_t> release;  ///< The host asks that hold to end.
  std::atomic<uint32_t> done;     ///< The device says that it has.
};

constexpr const char* kHoldKernelName = "gpufuzz_hold";

/// One thread spins until its ticket is released or its time is up. The driver compiles this for
/// any card from sm_50 on.
constexpr const char* kHoldKernel = R"(
.version 4.0
.target sm_50
.address_size 64

.visible .entry gpufuzz_hold(.param .u64 signal, .param .u32 ticket, .param .u64 nanoseconds)
{
  .reg .pred %waiting;
  .reg .u32 %ticket, %released;
  .reg .u64 %signal, %limit, %start, %elapsed;

  ld.param.u64 %signal, [signal];
  ld.param.u32 %ticket, [ticket];
  ld.param.u64 %limit, [nanoseconds];
  cvta.to.global.u64 %signal, %signal;
  mov.u64 %start, %globaltimer;
SPIN:
  ld.volatile.global.u32 %released, [%signal];
  mov.u64 %elapsed, %globaltimer;
  sub.u64 %elapsed, %elapsed, %start;
  setp.lt.u64 %waiting, %elapsed, %limit;
  setp.ne.and.u32 %waiting, %released, %ticket, %waiting;
  @%waiting bra SPIN;
  st.volatile.global.u32 [%signal+4], %ticket;
  ret;
}
)";

}  // namespace gpufuzz::preload

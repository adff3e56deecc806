#pragma once

#include <cstdint>

namespace softneuro {

/// Flushes denormals to zero on this thread while it lives. They would slow some processors a hundredfold.
/// It also rounds to nearest, so that the caller and the workers compute alike.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(read()) { write((saved_ & ~kRoundingBits) | kFlushBits); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { write(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlushBits = 0x8040;  // MXCSR: FTZ and DAZ
  static constexpr uint64_t kRoundingBits = 0x6000;
  static uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#else
  static constexpr uint64_t kFlushBits = 1 << 24;  // FPCR: FZ
  static constexpr uint64_t kRoundingBits = 3 << 22;
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

  uint64_t saved_;
};

}  // namespace softneuro

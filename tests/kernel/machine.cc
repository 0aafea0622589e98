// Emitted code as the system sees it: the ABI, the stack, its own pages and the bytes that it touches.
#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cfenv>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "tests/kernel/harness.h"

// Calls entry(argument) with known values in the callee-saved registers. Returns how many of them it changed.
extern "C" int gyre_count_clobbered(int32_t (*entry)(void*), void* argument);

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl gyre_count_clobbered
gyre_count_clobbered:
  .irp r, rbx, rbp, r12, r13, r14, r15
  push %\r
  mov $0x5eed, %\r
  .endr
  push %rdi
  mov %rsi, %rdi
  call *(%rsp)
  pop %rdi
  xor %eax, %eax
  .irp r, r15, r14, r13, r12, rbp, rbx
  cmp $0x5eed, %\r
  setne %cl
  add %cl, %al
  pop %\r
  .endr
  ret
  .popsection
)");
#else
asm(R"(
  .pushsection .text
  .balign 4
  .globl gyre_count_clobbered
gyre_count_clobbered:
  mov x9, 0x5ee
  .irp r, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
  stp x\r, x30, [sp, -16]!
  mov x\r, x9
  .endr
  .irp r, 8, 9, 10, 11, 12, 13, 14, 15
  str d\r, [sp, -16]!
  fmov d\r, x9
  .endr
  mov x9, x0
  mov x0, x1
  blr x9
  mov w0, 0
  .irp r, 15, 14, 13, 12, 11, 10, 9, 8
  fmov x9, d\r
  cmp x9, 0x5ee
  cinc w0, w0, ne
  ldr d\r, [sp], 16
  .endr
  .irp r, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19
  cmp x\r, 0x5ee
  cinc w0, w0, ne
  ldp x\r, x30, [sp], 16
  .endr
  ret
  .popsection
)");
#endif

namespace gyre::kir::testing {
namespace {

// The permissions of the mapping that holds an address, such as "r-xp"; empty if there is none.
std::string permissions_at(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const auto where = reinterpret_cast<uintptr_t>(address);
    if (where >= std::stoull(line, nullptr, 16) && where < std::stoull(line.substr(line.find('-') + 1), nullptr, 16)) {
      return line.substr(line.find(' ') + 1, 4);
    }
  }
  return "";
}

// Not a lambda, whose thunk may call its body with any alignment.
int64_t misalignment(int64_t, int64_t, int64_t) noexcept {
  return reinterpret_cast<int64_t>(__builtin_frame_address(0)) % 16;
}

// Loads `count` values before it stores any, one place further on.
void rotate_in_registers(Builder& b, Type type, int count, int64_t offset) {
  std::vector<Value> values(count);
  for (int i = 0; i < count; ++i) values[i] = b.load(type, {b.argument(), offset + i * bytes_of(type)});
  for (int i = 0; i < count; ++i) b.store({b.argument(), offset + (i + 1) % count * bytes_of(type)}, values[i]);
}

}  // namespace

TEST_CASE("callee-saved registers survive success and failure") {
  for (int count = 1; count < 40; count += 3) {
    for (int fails : {0, 1}) {
      Builder b(host());
      rotate_in_registers(b, i64, count, 0);
      rotate_in_registers(b, widest(Elem::f32), count, 0);
      b.fail_if(b.integer({Elem::mask32}, fails), 1);
      std::vector<int64_t> memory(320);
      CHECK(gyre_count_clobbered(generate(std::move(b).finish()).entry(), memory.data()) == 0);
    }
  }
}

TEST_CASE("calls find the stack aligned, and stack slots are aligned for vectors") {
  for (int count = 1; count < 20; ++count) {
    Builder b(host());
    rotate_in_registers(b, i64, count, 16);
    b.store({b.argument()}, b.call(misalignment, {}));
    if (count % 3 == 0) b.store({b.argument(), 8}, b.pointer(b.stack_slot(count)));
    std::vector<int64_t> memory(32);
    memory[0] = -1;
    CHECK(run(b, memory.data()) == 0);
    CHECK(memory[0] == 0);
    CHECK(memory[1] % host().vector_bytes == 0);
  }
}

TEST_CASE("code runs in its caller's rounding mode, and leaves that alone") {
  Builder b(host());
  const Value x = b.load(f64, {b.argument()});
  b.store({b.argument()}, b.binary(Binary::add, x, b.real(f64, 0x1p-80)));
  b.store({b.argument(), 8}, b.unary(Unary::round, x));
  b.store({b.argument(), 16}, b.convert(b.saturate(x, Elem::i32), Elem::f64));
  const MachineCode code = generate(std::move(b).finish());
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
    std::array<double, 3> memory = {2.5};
    std::fesetround(mode);
    code(memory.data());
    const int after = std::fegetround();
    code(memory.data());
    std::fesetround(FE_TONEAREST);
    CHECK(after == mode);
    CHECK(memory == (mode == FE_UPWARD ? std::array{2.5 + 0x1p-50, 3.0, 2.0} : std::array{2.5, 2.0, 2.0}));
  }
}

TEST_CASE("only code that uses the upper halves of x86 registers clears them") {
  for (const int lanes : {4, 8}) {
    Builder b(compiler::Target::of(compiler::Isa::avx2));
    rotate_in_registers(b, {Elem::f32, static_cast<uint8_t>(lanes)}, 2, 0);
    CHECK((assembly(std::move(b).finish()).find("vzeroupper\n  ret") != std::string::npos) == (lanes == 8));
  }
}

TEST_CASE("a frame of a megabyte holds its slots and thousands of spills") {
  constexpr int count = 5000;
  Builder b(host());
  Address far = b.stack_slot(1 << 20);
  far.offset += (1 << 20) - 8;
  b.store(far, b.integer(i64, 77));
  rotate_in_registers(b, i64, count, 8);
  b.store({b.argument()}, b.load(i64, far));
  std::vector<int64_t> memory(count + 1), expected(count + 1);
  std::iota(memory.begin(), memory.end(), 0);
  std::iota(expected.begin(), expected.end(), -1);
  expected[0] = 77;
  expected[1] = count;
  CHECK(run(b, memory.data()) == 0);
  CHECK(memory == expected);
}

TEST_CASE("branches, failures, constants and sections reach across more than a megabyte") {
  constexpr int steps = 60'000;
  const Type pair = {Elem::i64, 2};
  Builder b(host());
  b.begin_parallel(1);
  b.store({b.argument(), 32}, b.integer(i64, 5));
  b.end_parallel(0);
  repeat(b, 3, [&](Value trip) {
    b.wrap_index(trip, 2, 4);
    Value sum = b.load(pair, {b.argument(), 48});
    for (uint64_t i = 1; i <= steps; ++i) sum = b.binary(Binary::sub, b.lanes(pair, {i << 20, i}), sum);
    b.store({b.argument(), 48}, sum);
  });
  const MachineCode code = generate(std::move(b).finish());
  std::array<int64_t, 8> memory = {};
  CHECK(code.size() > 1 << 20);
  CHECK(code(memory.data()) == 4);
  CHECK(memory == std::array<int64_t, 8>{2, 0, 0, 0, 5, 0, int64_t{steps} << 20, steps});
}

TEST_CASE("offsets beyond 32 bits, and at the edges of each encoding, reach their element") {
  for (int64_t offset : std::to_array<int64_t>({-257, -256, 255, 257, 4095, 32760, 32768, INT32_MAX, INT32_MIN,
                                                -(int64_t{1} << 33), (int64_t{1} << 40) + 3})) {
    std::array<int64_t, 3> memory = {0, 42, 0};
    memory[0] = reinterpret_cast<int64_t>(&memory[1]) - offset;
    Builder b(host());
    b.store({b.argument(), 16}, b.load(i64, {b.load(i64, {b.argument()}), offset}));
    CHECK(run(b, memory.data()) == 0);
    CHECK(memory[2] == 42);
  }
}

TEST_CASE("a load that is folded into its user still reads only its own bytes") {
  const int64_t page = sysconf(_SC_PAGESIZE);
  auto* pages = static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + page, page, PROT_NONE) == 0);
  for (Elem elem : {Elem::i32, Elem::i64, Elem::f32, Elem::f64}) {
    for (Type type = {elem}; type.lanes <= widest(elem).lanes; type.lanes *= 2) {
      Builder b(host());
      auto last = [&](Packing packing = Packing::whole) {
        return b.load(type, {b.argument(), page - bytes_in_memory(elem, packing) * type.lanes}, packing);
      };
      auto keep = [&](Value value) { b.store({b.argument()}, value); };
      const Value x = b.load(type, {b.argument()});
      for (Binary op : {Binary::add, Binary::mul, Binary::min, Binary::bit_xor, Binary::and_not})
        keep(b.binary(op, last(), x));
      keep(b.fma(x, x, last()));
      keep(b.select(b.compare(Compare::less, last(), x), last(), x));
      for (Elem to : {Elem::i32, Elem::i64, Elem::f32, Elem::f64}) {
        if (type.lanes <= widest(to).lanes) keep(b.convert(last(), to));
      }
      for (Packing packing : {Packing::u8, Packing::i16}) {
        if (elem == Elem::i32) keep(last(packing));
      }
      CHECK(run(b, pages) == 0);
    }
  }
  munmap(pages, 2 * page);
}

TEST_CASE("code is not writable, and is unmapped with its owner") {
  const void* entry = nullptr;
  {
    const MachineCode code = generate(Builder(host()).finish());
    entry = reinterpret_cast<const void*>(code.entry());
    CHECK(permissions_at(entry) == "r-xp");
  }
  CHECK(permissions_at(entry) != "r-xp");
}

}  // namespace gyre::kir::testing

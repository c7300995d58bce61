//===- LeftOutBackends.cpp - LLVM's backends that the bundle goes without -===//
//
// MLIR and qops initialize every backend that LLVM was built with, which would
// link them all. These empty definitions stand in for the initializers of those
// that qops has no target for, so the linker leaves their archives alone.
//
//===----------------------------------------------------------------------===//

#define QOPS_LEAVE_OUT(backend)                                                \
  void LLVMInitialize##backend##AsmParser() {}                                 \
  void LLVMInitialize##backend##AsmPrinter() {}                                \
  void LLVMInitialize##backend##Disassembler() {}                              \
  void LLVMInitialize##backend##Target() {}                                    \
  void LLVMInitialize##backend##TargetInfo() {}                                \
  void LLVMInitialize##backend##TargetMC() {}

// X86, AArch64 and NVPTX stay, as does any backend that is not named here.
extern "C" {
QOPS_LEAVE_OUT(AMDGPU)
QOPS_LEAVE_OUT(ARM)
QOPS_LEAVE_OUT(AVR)
QOPS_LEAVE_OUT(BPF)
QOPS_LEAVE_OUT(Hexagon)
QOPS_LEAVE_OUT(Lanai)
QOPS_LEAVE_OUT(LoongArch)
QOPS_LEAVE_OUT(M68k)
QOPS_LEAVE_OUT(MSP430)
QOPS_LEAVE_OUT(Mips)
QOPS_LEAVE_OUT(PowerPC)
QOPS_LEAVE_OUT(RISCV)
QOPS_LEAVE_OUT(SPIRV)
QOPS_LEAVE_OUT(Sparc)
QOPS_LEAVE_OUT(SystemZ)
QOPS_LEAVE_OUT(VE)
QOPS_LEAVE_OUT(WebAssembly)
QOPS_LEAVE_OUT(XCore)
QOPS_LEAVE_OUT(Xtensa)
}

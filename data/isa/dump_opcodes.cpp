// Prints LLVM's AMDGPU instruction descriptors and processor features, one JSON object a line.
// data/build_opcodes.py compiles and runs this, and packs what it prints.
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/TargetParser/Triple.h"

// The back end's headers are not installed, but its static archives hold these look-ups.
namespace llvm::AMDGPU {
enum class OpName : uint8_t;
struct MIMGInfo {
  uint16_t Opcode, BaseOpcode;
};
struct MIMGBaseOpcodeInfo;
OpName getOperandIdxName(uint16_t Opcode, int16_t Index);
bool getMUBUFIsBufferInv(unsigned Opcode);
bool isDPMACCInstruction(unsigned Opcode);
bool getWMMAIsXDL(unsigned Opcode);
const MIMGInfo *getMIMGInfo(unsigned Opcode);
const MIMGBaseOpcodeInfo *getMIMGBaseOpcodeInfo(unsigned BaseOpcode);
} // namespace llvm::AMDGPU

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();

using namespace llvm;

static json::Array names(ArrayRef<MCPhysReg> Registers, const MCRegisterInfo &Info) {
  json::Array Result;
  for (MCPhysReg Register : Registers)
    Result.push_back(StringRef(Info.getName(Register)).lower());
  return Result;
}

static json::Object describe(unsigned Opcode, const MCInstrInfo &Instructions, const MCRegisterInfo &Registers) {
  const MCInstrDesc &Desc = Instructions.get(Opcode);
  json::Array Operands, Tied, Image;
  for (unsigned I = 0; I < Desc.getNumOperands(); ++I) {
    Operands.push_back(static_cast<int>(AMDGPU::getOperandIdxName(Opcode, I)));
    if (Desc.getOperandConstraint(I, MCOI::TIED_TO) >= 0)
      Tied.push_back(I);
  }
  if (const AMDGPU::MIMGInfo *Info = AMDGPU::getMIMGInfo(Opcode)) {
    auto *Bytes = reinterpret_cast<const uint8_t *>(AMDGPU::getMIMGBaseOpcodeInfo(Info->BaseOpcode));
    for (unsigned I = 0; I < 20; ++I)
      Image.push_back(Bytes[I]);
  }
  return json::Object{
      {"opcode", Instructions.getName(Opcode)},
      {"ts_flags", Desc.TSFlags},
      {"defs", Desc.getNumDefs()},
      {"operands", std::move(Operands)},
      {"tied", std::move(Tied)},
      {"image", std::move(Image)},
      {"implicit_uses", names(Desc.implicit_uses(), Registers)},
      {"implicit_defs", names(Desc.implicit_defs(), Registers)},
      {"properties",
       json::Object{{"MAY_LOAD", Desc.mayLoad()},
                    {"MAY_STORE", Desc.mayStore()},
                    {"META", Desc.isMetaInstruction()},
                    {"CALL", Desc.isCall()},
                    {"RETURN", Desc.isReturn()},
                    {"TERMINATOR", Desc.isTerminator()},
                    {"BRANCH", Desc.isBranch()},
                    {"INDIRECT_BRANCH", Desc.isIndirectBranch()},
                    {"NO_FALLTHROUGH", Desc.isBarrier()},
                    {"SIDE_EFFECTS", Desc.hasUnmodeledSideEffects()},
                    {"VARIADIC", Desc.isVariadic()},
                    {"BUFFER_INV", AMDGPU::getMUBUFIsBufferInv(Opcode)},
                    {"DPMACC", AMDGPU::isDPMACCInstruction(Opcode)},
                    {"WMMA_XDL", AMDGPU::getWMMAIsXDL(Opcode)}}}};
}

int main() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  Triple Amdgcn("amdgcn-amd-amdhsa");
  std::string Error;
  const Target *Backend = TargetRegistry::lookupTarget(Amdgcn, Error);
  std::unique_ptr<MCInstrInfo> Instructions(Backend->createMCInstrInfo());
  std::unique_ptr<MCRegisterInfo> Registers(Backend->createMCRegInfo(Amdgcn));
  for (unsigned Opcode = 0; Opcode < Instructions->getNumOpcodes(); ++Opcode)
    outs() << json::Value(describe(Opcode, *Instructions, *Registers)) << "\n";

  std::unique_ptr<MCSubtargetInfo> Generic(Backend->createMCSubtargetInfo(Amdgcn, "", ""));
  for (const SubtargetSubTypeKV &Processor : Generic->getAllProcessorDescriptions()) {
    std::unique_ptr<MCSubtargetInfo> Subtarget(Backend->createMCSubtargetInfo(Amdgcn, Processor.Key, ""));
    json::Array Features;
    for (const SubtargetFeatureKV &Feature : Subtarget->getEnabledProcessorFeatures())
      Features.push_back(Feature.Key);
    outs() << json::Value(json::Object{{"processor", Processor.Key}, {"features", std::move(Features)}}) << "\n";
  }
}

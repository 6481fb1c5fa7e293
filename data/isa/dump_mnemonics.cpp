// Prints how LLVM spells each AMDGPU opcode for each PROCESSOR=FAMILY argument, one JSON object a line.
// Every register operand is given a register of its own, and every immediate is changed in turn, so the
// printed text shows where each operand goes. data/build_mnemonics.py compiles and runs this.
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Target/TargetMachine.h"
#include <map>
#include <set>

// The back end's headers are not installed, but its static archives hold these.
namespace llvm {
struct SIInstrInfo {
  int pseudoToMCOpcode(int Opcode) const;
};
struct AMDGPUInstPrinter {
  static const char *getRegisterName(MCRegister Register);
};
namespace AMDGPU {
enum class OpName : uint8_t;
struct True16D16Info {
  unsigned T16Op, HiOp, LoOp;
};
const True16D16Info *getT16D16Helper(unsigned T16Op);
OpName getOperandIdxName(uint16_t Opcode, int16_t Index);
std::pair<const OpName *, const OpName *> getVGPRLoweringOperandTables(const MCInstrDesc &Desc);
} // namespace AMDGPU
} // namespace llvm

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTarget();
extern "C" void LLVMInitializeAMDGPUTargetMC();

using namespace llvm;

constexpr uint64_t VSample = 1ull << 22, Export = 1ull << 23;

class Speller {
  const TargetSubtargetInfo &Subtarget;
  const MCInstrInfo &Instructions;
  const MCRegisterInfo &Registers;
  MCInstPrinter &Printer;

  // "v", "a" or "s".
  char bank(MCRegister Register) const {
    StringRef Name = Registers.getName(Register);
    return Name.starts_with("VGPR") ? 'v' : Name.starts_with("AGPR") ? 'a' : 's';
  }

  // Which field of s_set_vgpr_msb holds the high bits of an operand, or -1.
  static int msbField(const MCInstrDesc &Desc, unsigned Index) {
    if (Desc.TSFlags & (VSample | Export))
      return -1;
    auto [First, Second] = AMDGPU::getVGPRLoweringOperandTables(Desc);
    for (const AMDGPU::OpName *Names : {First, Second})
      for (int Field = 0; Names && Field < 4; ++Field)
        if (Names[Field] == AMDGPU::getOperandIdxName(Desc.getOpcode(), Index))
          return Field;
    return -1;
  }

  std::string print(const MCInst &Inst) const {
    std::string Text;
    raw_string_ostream Stream(Text);
    Printer.printInst(&Inst, 0, "", Subtarget, Stream);
    return Text;
  }

  struct Choices {
    std::vector<MCRegister> Registers; // VGPRs first
    std::string Banks;
  };
  mutable std::map<int, Choices> Classes;

  const Choices &choices(int Class) const {
    auto [Entry, IsNew] = Classes.try_emplace(Class);
    for (char Bank : StringRef(IsNew ? "vas" : ""))
      for (MCRegister Register : Registers.getRegClass(Class))
        if (bank(Register) == Bank) {
          Entry->second.Registers.push_back(Register);
          if (!StringRef(Entry->second.Banks).contains(Bank))
            Entry->second.Banks += Bank;
        }
    return Entry->second;
  }

public:
  Speller(const TargetSubtargetInfo &Subtarget, const TargetMachine &Machine, MCInstPrinter &Printer)
      : Subtarget(Subtarget), Instructions(*Machine.getMCInstrInfo()), Registers(*Machine.getMCRegisterInfo()),
        Printer(Printer) {}

  // As in LLVM's own lowering, the encoded instruction takes the operands of the pseudo in their order.
  json::Object spell(unsigned Opcode, unsigned Encoded) const {
    const MCInstrDesc &Desc = Instructions.get(Opcode), &Real = Instructions.get(Encoded);
    MCInst Inst;
    Inst.setOpcode(Encoded);
    std::set<unsigned> Taken;
    std::vector<json::Object> Operands;
    for (unsigned I = 0; I < std::max(Desc.getNumOperands(), Real.getNumOperands()); ++I) {
      const MCOperandInfo &Info = (I < Desc.getNumOperands() ? Desc : Real).operands()[I];
      int Class = Instructions.getOpRegClassID(Info, Subtarget.getHwMode(MCSubtargetInfo::HwMode_RegInfo));
      json::Object &Operand = Operands.emplace_back();
      if (Class < 0) {
        // An export prints only the sources that its last operand enables.
        Inst.addOperand(MCOperand::createImm(Desc.TSFlags & Export && I + 1 == Desc.getNumOperands() ? 15 : 0));
        continue;
      }
      const Choices &Choices = choices(Class);
      auto Free = find_if(Choices.Registers, [&](MCRegister Each) { return Taken.insert(Each).second; });
      MCRegister Register = Free == Choices.Registers.end() ? Choices.Registers.front() : *Free;
      Inst.addOperand(MCOperand::createReg(Register));
      Operand["register"] = AMDGPUInstPrinter::getRegisterName(Register);
      Operand["banks"] = Choices.Banks;
      Operand["takes_constant"] = Info.OperandType >= MCOI::OPERAND_FIRST_TARGET;
      Operand["tied_to"] = Desc.getOperandConstraint(I, MCOI::TIED_TO);
      Operand["msb"] = msbField(Desc, I);
    }
    json::Array Described;
    for (unsigned I = 0; I < Desc.getNumOperands(); ++I) {
      if (Inst.getOperand(I).isImm()) {
        MCInst Changed = Inst;
        Changed.getOperand(I).setImm(1);
        Operands[I]["changed"] = print(Changed);
      }
      Described.push_back(std::move(Operands[I]));
    }
    return json::Object{{"opcode", Instructions.getName(Opcode)},
                        {"encoded", Instructions.getName(Encoded)},
                        {"processor", Subtarget.getCPU()},
                        {"text", print(Inst)},
                        {"operands", std::move(Described)}};
  }
};

int main(int Count, char **Arguments) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  Triple Amdgcn("amdgcn-amd-amdhsa");
  std::string Error;
  const Target *Backend = TargetRegistry::lookupTarget(Amdgcn, Error);
  LLVMContext Context;
  Module Empty("", Context);
  auto *Type = FunctionType::get(Type::getVoidTy(Context), false);
  Function *Dummy = Function::Create(Type, Function::ExternalLinkage, "f", Empty);

  // A memory instruction on a 16-bit half is printed with the whole register; its opcode tells the half.
  std::unique_ptr<MCInstrInfo> Names(Backend->createMCInstrInfo());
  for (unsigned Opcode = 0; Opcode < Names->getNumOpcodes(); ++Opcode)
    if (const AMDGPU::True16D16Info *Info = AMDGPU::getT16D16Helper(Opcode))
      outs() << json::Value(json::Object{{"lo16", Names->getName(Info->LoOp)}, {"hi16", Names->getName(Info->HiOp)}})
             << "\n";

  std::set<std::pair<unsigned, unsigned>> Seen;
  for (StringRef Argument : ArrayRef(Arguments + 1, Count - 1)) {
    auto [Processor, Family] = Argument.split('=');
    std::unique_ptr<TargetMachine> Machine(Backend->createTargetMachine(Amdgcn, Processor, "", {}, {}));
    const TargetSubtargetInfo &Subtarget = *Machine->getSubtargetImpl(*Dummy);
    const MCInstrInfo &Instructions = *Machine->getMCInstrInfo();
    std::unique_ptr<MCInstPrinter> Printer(Backend->createMCInstPrinter(
        Amdgcn, 0, *Machine->getMCAsmInfo(), Instructions, *Machine->getMCRegisterInfo()));
    Speller Speller(Subtarget, *Machine, *Printer);
    auto *Lowering = reinterpret_cast<const SIInstrInfo *>(Subtarget.getInstrInfo());
    for (unsigned Opcode = 0; Opcode < Instructions.getNumOpcodes(); ++Opcode) {
      int Encoded = Lowering->pseudoToMCOpcode(Opcode);
      // An opcode that is its own encoding, as those of images are, carries its family in its name.
      if (Encoded == int(Opcode) && Instructions.getName(Opcode).rsplit("_gfx").second.split('_').first != Family)
        continue;
      if (Encoded >= 0 && !Instructions.get(Encoded).isPseudo() && Seen.insert({Opcode, Encoded}).second)
        outs() << json::Value(Speller.spell(Opcode, Encoded)) << "\n";
    }
  }
}

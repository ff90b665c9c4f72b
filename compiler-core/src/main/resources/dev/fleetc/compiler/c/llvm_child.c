/* Compiles modules of LLVM IR to files, one after another, for LlvmPool.java. */
enum { STACK_BYTES = 256 << 20 };
#include "child.h"

/* From LLVM's C interface, whose own headers need those of a C library. */
typedef struct opaque *ref;
enum { RELOCATION_PIC = 2, CODE_MODEL_DEFAULT = 0, VERIFIER_RETURNS_STATUS = 2 };
ref LLVMContextCreate(void);
void LLVMContextDispose(ref context);
ref LLVMCreateMemoryBufferWithMemoryRange(const char *text, size_t length, const char *name,
                                          int null_terminated);
int LLVMParseIRInContext(ref context, ref buffer, ref *module, char **message);
int LLVMVerifyModule(ref module, int action, char **message);
void LLVMDisposeMessage(char *message);
int LLVMGetTargetFromTriple(const char *triple, ref *target, char **message);
ref LLVMCreateTargetMachine(ref target, const char *triple, const char *cpu, const char *features,
                            int level, int relocation, int code_model);
void LLVMDisposeTargetMachine(ref machine);
ref LLVMCreateTargetDataLayout(ref machine);
void LLVMDisposeTargetData(ref layout);
void LLVMSetModuleDataLayout(ref module, ref layout);
void LLVMSetTarget(ref module, const char *triple);
ref LLVMCreatePassBuilderOptions(void);
void LLVMDisposePassBuilderOptions(ref options);
ref LLVMRunPasses(ref module, const char *passes, ref machine, ref options);
char *LLVMGetErrorMessage(ref error);
int LLVMTargetMachineEmitToFile(ref machine, ref module, const char *path, int file_type,
                                char **message);

#define CALL(name)   \
  void name(void);   \
  name();
#define REGISTER(back_end)                  \
  CALL(LLVMInitialize##back_end##TargetInfo) \
  CALL(LLVMInitialize##back_end##Target)     \
  CALL(LLVMInitialize##back_end##TargetMC)   \
  CALL(LLVMInitialize##back_end##AsmPrinter) \
  CALL(LLVMInitialize##back_end##AsmParser)

enum { IR, TRIPLE, CPU, FEATURES, PASSES, PATH, TEXTS };

static void compile(char *const *texts, int level, int file_type) {
  char *message;
  ref target, module;
  if (LLVMGetTargetFromTriple(texts[TRIPLE], &target, &message)) fail(message);
  ref machine = LLVMCreateTargetMachine(target, texts[TRIPLE], texts[CPU], texts[FEATURES], level,
                                        RELOCATION_PIC, CODE_MODEL_DEFAULT);
  ref context = LLVMContextCreate();
  ref buffer = LLVMCreateMemoryBufferWithMemoryRange(texts[IR], length_of(texts[IR]), "fleetc", 1);
  if (LLVMParseIRInContext(context, buffer, &module, &message)) fail(message);
  ref layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetTarget(module, texts[TRIPLE]);
  LLVMSetModuleDataLayout(module, layout);
  if (LLVMVerifyModule(module, VERIFIER_RETURNS_STATUS, &message)) fail(message);
  LLVMDisposeMessage(message);

  ref options = LLVMCreatePassBuilderOptions();
  ref error = *texts[PASSES] ? LLVMRunPasses(module, texts[PASSES], machine, options) : NULL;
  if (error) fail(LLVMGetErrorMessage(error));
  if (LLVMTargetMachineEmitToFile(machine, module, texts[PATH], file_type, &message)) fail(message);

  LLVMDisposePassBuilderOptions(options);
  LLVMDisposeTargetData(layout);
  LLVMContextDispose(context);
  LLVMDisposeTargetMachine(machine);
}

static void *serve_requests(void *unused) {
  (void)unused;
  REGISTER(X86)
  REGISTER(AArch64)
  REGISTER(PowerPC)
  REGISTER(SystemZ)
  REGISTER(RISCV)
  REGISTER(LoongArch)
  for (;;) {
    char *texts[TEXTS];
    for (int i = 0; i < TEXTS; i++) texts[i] = receive_text();
    int level = (int)receive_word();
    compile(texts, level, (int)receive_word());
    for (int i = 0; i < TEXTS; i++) free(texts[i]);
    send_word(0);
  }
}

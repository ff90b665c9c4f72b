package dev.fleetc.compiler.codegen.loop;

import java.util.List;

/** The structured control flow of the loop IR. */
sealed interface Statement {
  enum Opcode {
    /** The instruction's detail is LLVM's name for the operation, as it is for the next three. */
    ARITHMETIC,
    COMPARE,
    CAST,
    INTRINSIC,
    /** A call of the function that the detail names. */
    CALL,
    SELECT,
    SHUFFLE,
    EXTRACT,
    INSERT,
    /** LLVM's getelementptr. The instruction's detail is the element type. */
    ADDRESS,
    LOAD,
    /** A load of memory that nothing writes while the kernel runs. */
    READ_ONLY_LOAD,
    STORE,
    /** A store of an aligned vector that bypasses the caches. */
    STREAMING_STORE,
    /** A scheduling barrier. The instruction's detail is the register class of the operands. */
    FENCE,
    /** Gives its operand, as a value of which LLVM knows nothing. */
    OPAQUE
  }

  record Instruction(Opcode opcode, String detail, Shape shape, List<Value> operands) {}

  record Let(Value result, Instruction instruction) implements Statement {}

  /** Counts from {@code from} while the counter is less than {@code to}. */
  record Loop(Value counter, Value from, Value to, long step, List<Statement> body)
      implements Statement {}

  /** Orders streaming stores before all that follows. */
  record Barrier() implements Statement {}

  record Branch(Value condition, List<Statement> then, List<Statement> otherwise)
      implements Statement {}
}

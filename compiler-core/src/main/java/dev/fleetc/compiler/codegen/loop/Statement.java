package dev.fleetc.compiler.codegen.loop;

import java.util.List;

/** The structured control flow of the loop IR. */
sealed interface Statement {
  enum Opcode {
    /** The detail names the operation, as it does for compare, cast and intrinsic. */
    ARITHMETIC,
    COMPARE,
    CAST,
    INTRINSIC,
    SELECT,
    SHUFFLE,
    EXTRACT,
    INSERT,
    /** The detail is the element that the offset counts. */
    ADDRESS,
    LOAD,
    /** A load of memory that nothing writes while the kernel runs. */
    READ_ONLY_LOAD,
    STORE,
    /** The detail is the class of register that holds the operands. */
    FENCE
  }

  record Instruction(Opcode opcode, String detail, Shape shape, List<Value> operands) {}

  record Let(Value result, Instruction instruction) implements Statement {}

  /** Counts from {@code from} while the counter is less than {@code to}. */
  record Loop(Value counter, Value from, Value to, long step, List<Statement> body)
      implements Statement {}

  record Branch(Value condition, List<Statement> then, List<Statement> otherwise)
      implements Statement {}
}

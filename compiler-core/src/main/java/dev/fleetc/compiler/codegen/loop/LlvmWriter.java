package dev.fleetc.compiler.codegen.loop;

import static java.util.stream.Collectors.joining;

import dev.fleetc.compiler.codegen.loop.Statement.Instruction;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Writes a procedure of the loop IR as LLVM IR. */
final class LlvmWriter {
  private final StringBuilder text = new StringBuilder();
  private final Set<String> declarations = new LinkedHashSet<>();
  private int labels;
  private String block = "entry";

  String write(
      String symbol,
      List<Value> parameters,
      Map<Value, String> locals,
      List<Statement> body,
      Value result,
      int vectorBits) {
    // C callers on POWER, z, RISC-V and LoongArch rely on a result's extension to 64 bits.
    text.append(
        "define hidden signext " + result.shape() + " @\"" + symbol + "\"(" + list(parameters));
    text.append(") #0 {\nentry:\n");
    locals.forEach((address, type) -> line(address.name() + " = alloca " + type));
    body.forEach(this::statement);
    line("ret " + result);
    return text
        + "}\n\nattributes #0 = { nounwind \"no-builtins\" \"prefer-vector-width\"=\""
        + vectorBits
        + "\" }\n!0 = !{}\n"
        + String.join("", declarations);
  }

  private void statement(Statement statement) {
    if (statement instanceof Statement.Let let) {
      boolean named = let.result().scalar() != Scalar.VOID;
      line((named ? let.result().name() + " = " : "") + instruction(let.instruction()));
    } else if (statement instanceof Statement.Loop loop) {
      loop(loop, "loop" + labels++);
    } else if (statement instanceof Statement.Barrier) {
      line("fence seq_cst");
    } else if (statement instanceof Statement.Branch branch) {
      String name = "if" + labels++;
      jump(branch.condition().name(), name + ".then", name + ".else");
      arm(name + ".then", branch.then(), name + ".end");
      arm(name + ".else", branch.otherwise(), name + ".end");
      label(name + ".end");
    }
  }

  /** Tests once before the loop and then at its end, which is the form that LLVM optimizes. */
  private void loop(Statement.Loop loop, String name) {
    String next = "%" + name + ".next";
    line("%" + name + ".any = icmp slt " + loop.from() + ", " + loop.to().name());
    jump("%" + name + ".any", name, name + ".end");
    String entry = "[" + loop.from().name() + ", %" + block + "]";
    label(name);
    Shape counter = loop.counter().shape();
    line(
        loop.counter().name()
            + " = phi "
            + counter
            + " "
            + entry
            + ", ["
            + next
            + ", %"
            + name
            + ".step]");
    loop.body().forEach(this::statement);
    line("br label %" + name + ".step");
    label(name + ".step");
    line(next + " = add nsw " + loop.counter() + ", " + loop.step());
    line("%" + name + ".more = icmp slt " + counter + " " + next + ", " + loop.to().name());
    jump("%" + name + ".more", name, name + ".end");
    label(name + ".end");
  }

  private void arm(String name, List<Statement> body, String end) {
    label(name);
    body.forEach(this::statement);
    line("br label %" + end);
  }

  private String instruction(Instruction instruction) {
    List<Value> operands = instruction.operands();
    Value first = operands.get(0);
    Shape shape = instruction.shape();
    String detail = instruction.detail();
    String names = first.shape() + " " + operands.stream().map(Value::name).collect(joining(", "));
    return switch (instruction.opcode()) {
      case ARITHMETIC -> detail + " " + names;
      case COMPARE -> (first.scalar().isFloat() ? "fcmp " : "icmp ") + detail + " " + names;
      case CAST -> detail + " " + first + " to " + shape;
      case INTRINSIC -> "call " + shape + " @llvm." + detail + "(" + list(operands) + ")";
      case CALL -> {
        String shapes = operands.stream().map(x -> x.shape().toString()).collect(joining(", "));
        declarations.add("declare hidden " + shape + " @" + detail + "(" + shapes + ")\n");
        yield "call " + shape + " @" + detail + "(" + list(operands) + ")";
      }
      case SELECT -> "select " + list(operands);
      case SHUFFLE -> "shufflevector " + list(operands);
      case EXTRACT -> "extractelement " + list(operands);
      case INSERT -> "insertelement " + list(operands);
      case ADDRESS -> "getelementptr " + detail + ", " + list(operands);
      case LOAD -> "load " + shape + ", " + first + alignment(shape);
      case READ_ONLY_LOAD ->
          "load " + shape + ", " + first + alignment(shape) + ", !invariant.load !0";
      case FENCE ->
          "call void asm sideeffect \"\", \""
              + (detail + ",").repeat(operands.size())
              + "~{memory}\"("
              + list(operands)
              + ")";
      case OPAQUE -> "call " + shape + " asm \"\", \"=r,0\"(" + first + ") memory(none)";
      case STREAMING_STORE ->
          "store " + list(operands) + ", align " + detail + ", !nontemporal !{i32 1}";
      case STORE -> "store " + list(operands) + alignment(first.shape());
    };
  }

  /** Tensors are aligned to their elements only. A pointer's alignment is the target's to say. */
  private static String alignment(Shape shape) {
    return shape.scalar() == Scalar.POINTER
        ? ""
        : ", align " + Math.max(1, shape.scalar().bits() / 8);
  }

  private static String list(List<Value> values) {
    return values.stream().map(Value::toString).collect(joining(", "));
  }

  private void jump(String condition, String ifTrue, String ifFalse) {
    line("br i1 " + condition + ", label %" + ifTrue + ", label %" + ifFalse);
  }

  private void label(String name) {
    block = name;
    text.append(name).append(":\n");
  }

  private void line(String instruction) {
    text.append("  ").append(instruction).append('\n');
  }
}

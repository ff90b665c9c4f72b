package dev.fleetc.compiler.codegen.loop;

import dev.fleetc.compiler.codegen.loop.Statement.Instruction;
import dev.fleetc.compiler.codegen.loop.Statement.Opcode;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;

/**
 * Builds one procedure of the loop IR. A scalar that meets a vector is broadcast to it, and a pure
 * instruction that is already in scope is reused (local value numbering).
 */
public final class Code {
  /** A mutable value, which ends up in a register. */
  public record Variable(Value address, Shape shape) {}

  private record Block(List<Statement> statements, Map<Instruction, Value> known) {}

  private final List<Value> parameters = new ArrayList<>();
  private final Map<Value, String> locals = new LinkedHashMap<>();
  private final Deque<Block> blocks = new ArrayDeque<>();
  private final Set<Workaround> workarounds;
  private final Lockstep lockstep;
  private int registers;

  public Code(Set<Workaround> workarounds, Lockstep lockstep) {
    this.workarounds = workarounds;
    this.lockstep = lockstep;
    blocks.push(new Block(new ArrayList<>(), new HashMap<>()));
  }

  /** The procedure as a module of LLVM IR. */
  public String finish(String symbol, Value result, int vectorBits) {
    return new LlvmWriter()
        .write(symbol, parameters, locals, blocks.element().statements(), result, vectorBits);
  }

  public Value parameter(Scalar scalar) {
    parameters.add(register(scalar.lanes(1)));
    return parameters.get(parameters.size() - 1);
  }

  /** A small array on the stack. */
  public Value array(Shape element, int count) {
    Value address = register(Scalar.POINTER.lanes(1));
    locals.put(address, count == 1 ? element.toString() : "[" + count + " x " + element + "]");
    return address;
  }

  public Variable variable(Value initial) {
    Variable variable = new Variable(array(initial.shape(), 1), initial.shape());
    set(variable, initial);
    return variable;
  }

  public Value get(Variable variable) {
    return load(variable.shape(), variable.address());
  }

  public void set(Variable variable, Value value) {
    store(splat(value, variable.shape().lanes()), variable.address());
  }

  public void loop(Value from, Value to, long step, Consumer<Value> body) {
    Value counter = register(from.shape());
    append(new Statement.Loop(counter, from, to, step, block(() -> body.accept(counter))));
  }

  public void when(Value condition, Runnable then) {
    branch(condition, then, () -> {});
  }

  public void branch(Value condition, Runnable then, Runnable otherwise) {
    append(new Statement.Branch(condition, block(then), block(otherwise)));
  }

  /** One of LLVM's arithmetic or bitwise instructions, such as fadd or lshr. */
  public Value op(String name, Value... operands) {
    List<Value> fitted = fit(operands);
    return pure(Opcode.ARITHMETIC, name, fitted.get(0).shape(), fitted);
  }

  /** Compares lane by lane, with one of LLVM's predicates such as slt or oge. */
  public Value compare(String predicate, Value a, Value b) {
    List<Value> fitted = fit(a, b);
    return pure(Opcode.COMPARE, predicate, Scalar.I1.lanes(fitted.get(0).lanes()), fitted);
  }

  public Value select(Value condition, Value a, Value b) {
    List<Value> fitted = fit(condition, a, b);
    return pure(Opcode.SELECT, "", fitted.get(1).shape(), fitted);
  }

  /** Converts each lane, with one of LLVM's casts such as zext. */
  public Value cast(String name, Value x, Scalar to) {
    return x.scalar() == to ? x : pure(Opcode.CAST, name, to.lanes(x.lanes()), List.of(x));
  }

  /** Floats as integers: toward zero, saturating, and NaN as 0. */
  public Value truncate(Value x, Scalar to, boolean signed) {
    if (x.lanes() > 1 && workarounds.contains(Workaround.SATURATE_BY_SELECTS)) {
      int bits = to.bits() - (signed ? 1 : 0);
      double end = Math.scalb(1.0, bits);
      long most = -1L >>> (Long.SIZE - bits);
      Value inside = cast(signed ? "fptosi" : "fptoui", x, to);
      Value least = Value.integer(to, signed ? ~most : 0);
      Value low = select(compare("ord", x, x), least, Value.integer(to, 0));
      Value above =
          select(compare("ogt", x, Value.real(x.scalar(), signed ? -end : 0)), inside, low);
      return select(compare("oge", x, Value.real(x.scalar(), end)), Value.integer(to, most), above);
    }
    if (x.lanes() == 1 || !workarounds.contains(Workaround.TRUNCATE_BY_LANE)) {
      return intrinsic(signed ? "fptosi.sat" : "fptoui.sat", to.lanes(x.lanes()), x);
    }
    Value result = Value.zero(to.lanes(x.lanes()));
    for (int lane = 0; lane < x.lanes(); lane++) {
      result = insert(result, truncate(extract(x, lane), to, signed), lane);
    }
    return result;
  }

  /** A bitcast to as many lanes of the other type as the bits fill. */
  public Value reinterpret(Value x, Scalar to) {
    Shape shape = to.lanes(x.lanes() * x.scalar().bits() / to.bits());
    return pure(Opcode.CAST, "bitcast", shape, List.of(x));
  }

  /** Calls a pure intrinsic whose operands and result have one type, such as fmuladd. */
  public Value math(String name, Value... operands) {
    if (workarounds.contains(Workaround.ROUND_BY_ARITHMETIC) && Rounding.NAMES.contains(name)) {
      return Rounding.of(this, name, operands[0]);
    }
    List<Value> fitted = fit(operands);
    return pure(Opcode.INTRINSIC, name, fitted.get(0).shape(), fitted);
  }

  /** Any intrinsic, by its name after "llvm.". It may read or write memory. */
  public Value intrinsic(String name, Shape result, Value... operands) {
    return issue(new Instruction(Opcode.INTRINSIC, name, result, List.of(operands)));
  }

  /** Calls a function of the library's own C. */
  public Value call(String symbol, Scalar result, Value... operands) {
    return issue(new Instruction(Opcode.CALL, symbol, result.lanes(1), List.of(operands)));
  }

  /** Combines all lanes, with one of LLVM's reductions such as or and smax. */
  public Value reduce(String name, Value x) {
    return x.lanes() == 1 ? x : intrinsic("vector.reduce." + name, x.scalar().lanes(1), x);
  }

  public Value splat(Value x, int lanes) {
    if (x.lanes() == lanes) {
      return x;
    }
    Shape shape = x.scalar().lanes(lanes);
    return x.isLiteral()
        ? new Value(shape, "splat (" + x + ")")
        : shuffle(insert(new Value(shape, "poison"), x, 0), lanes, lane -> 0);
  }

  /** Lane {@code i} is lane {@code source(i)} of the vector, or zero past its end. */
  public Value shuffle(Value x, int lanes, IntUnaryOperator source) {
    Value vector = x.lanes() == 1 ? insert(Value.zero(x.scalar().lanes(2)), x, 0) : x;
    return shuffle(
        vector,
        Value.zero(vector.shape()),
        lanes,
        lane -> Math.min(source.applyAsInt(lane), vector.lanes()));
  }

  /** Lane {@code i} is lane {@code source(i)} of the two vectors side by side. */
  public Value shuffle(Value a, Value b, int lanes, IntUnaryOperator source) {
    if (lanes == 1) {
      int lane = source.applyAsInt(0);
      return extract(lane < a.lanes() ? a : b, lane % a.lanes());
    }
    Value order = Value.integers(Scalar.I32.lanes(lanes), source::applyAsInt);
    return pure(Opcode.SHUFFLE, "", a.scalar().lanes(lanes), List.of(a, b, order));
  }

  public Value extract(Value vector, int lane) {
    return vector.lanes() == 1
        ? vector
        : pure(Opcode.EXTRACT, "", vector.scalar().lanes(1), List.of(vector, Value.index(lane)));
  }

  public Value insert(Value vector, Value x, int lane) {
    return pure(Opcode.INSERT, "", vector.shape(), List.of(vector, x, Value.index(lane)));
  }

  /**
   * The address {@code offset} elements past the base. A vector of offsets gives a vector of
   * addresses.
   */
  public Value address(Value base, Scalar element, Value offset) {
    return pure(
        Opcode.ADDRESS,
        element.toString(),
        Scalar.POINTER.lanes(offset.lanes()),
        List.of(base, offset));
  }

  public Value address(Value base, Scalar element, long offset) {
    return offset == 0 ? base : address(base, element, Value.index(offset));
  }

  public Value load(Shape shape, Value address) {
    return issue(new Instruction(Opcode.LOAD, "", shape, List.of(address)));
  }

  /** Loads what nothing writes while the procedure runs. */
  public Value read(Shape shape, Value address) {
    return pure(Opcode.READ_ONLY_LOAD, "", shape, List.of(address));
  }

  public void store(Value value, Value address) {
    issue(new Instruction(Opcode.STORE, "", Scalar.VOID.lanes(1), List.of(value, address)));
  }

  /**
   * Stores a vector at a multiple of its size, without first fetching that memory into the cache.
   * Other threads see it after a {@link #barrier}.
   */
  public void stream(Value vector, Value address) {
    String bytes = String.valueOf(vector.lanes() * vector.scalar().bits() / Byte.SIZE);
    issue(
        new Instruction(
            Opcode.STREAMING_STORE, bytes, Scalar.VOID.lanes(1), List.of(vector, address)));
  }

  public void barrier() {
    append(new Statement.Barrier());
  }

  /**
   * Has the values computed, into registers of the given class, before any later load. It costs no
   * instruction, and stops LLVM from interleaving so much work that it spills.
   */
  public void fence(String registerClass, List<Value> values) {
    if (!registerClass.isEmpty()) {
      issue(new Instruction(Opcode.FENCE, registerClass, Scalar.VOID.lanes(1), values));
    }
  }

  /** The same value. If it is a wide vector, all of it is computed before what follows. */
  public Value inLockstep(Value x) {
    lockstep.keep(this, x);
    return x;
  }

  /**
   * The same address or index, which LLVM cannot see through. Addresses then stay small offsets
   * from it, where LLVM would make large ones or keep a pointer for each. It costs no instruction.
   */
  public Value opaque(Value x) {
    return pure(Opcode.OPAQUE, "", x.shape(), List.of(x));
  }

  /** Asks for a line of memory to be brought into this level of the cache. Any address is safe. */
  public void prefetch(Value address, int level) {
    Value read = Value.integer(Scalar.I32, 0);
    Value locality = Value.integer(Scalar.I32, 4L - level);
    Value data = Value.integer(Scalar.I32, 1);
    intrinsic("prefetch", Scalar.VOID.lanes(1), address, read, locality, data);
  }

  private List<Value> fit(Value... operands) {
    int lanes = Arrays.stream(operands).mapToInt(Value::lanes).max().orElseThrow();
    return Arrays.stream(operands).map(x -> splat(x, lanes)).toList();
  }

  private Value pure(Opcode opcode, String detail, Shape shape, List<Value> operands) {
    Instruction instruction = new Instruction(opcode, detail, shape, operands);
    for (Block block : blocks) {
      Value known = block.known().get(instruction);
      if (known != null) {
        return known;
      }
    }
    Value result = issue(instruction);
    blocks.element().known().put(instruction, result);
    return result;
  }

  private Value issue(Instruction instruction) {
    Value result = register(instruction.shape());
    append(new Statement.Let(result, instruction));
    return result;
  }

  private List<Statement> block(Runnable contents) {
    blocks.push(new Block(new ArrayList<>(), new HashMap<>()));
    contents.run();
    return blocks.pop().statements();
  }

  private void append(Statement statement) {
    blocks.element().statements().add(statement);
  }

  private Value register(Shape shape) {
    return new Value(shape, "%v" + registers++);
  }
}

package dev.fleetc.compiler.link;

import dev.fleetc.compiler.ErrorCode;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Atom;
import dev.fleetc.compiler.ir.Dim;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/**
 * Straight-line code that computes every size of a call from the inputs' sizes and the number of
 * threads. Constants are folded and equal expressions shared, so a static model has next to none.
 */
final class SizeProgram {
  /** In the order of runtime.c. */
  enum Operation {
    ADD,
    MULTIPLY,
    DIVIDE,
    MINIMUM,
    MAXIMUM
  }

  /** A constant, or the index of a variable. */
  record Size(boolean isVariable, long number) {
    static final Size ZERO = of(0);
    static final Size ONE = of(1);
    static final Size THREADS = new Size(true, 0);

    static Size of(long constant) {
      if (constant << 1 >> 1 != constant) {
        throw tooLarge();
      }
      return new Size(false, constant);
    }

    /** The runtime's {@code size}. */
    long encoded() {
      return 2 * number + (isVariable ? 1 : 0);
    }
  }

  record Instruction(Operation operation, Size left, Size right) {}

  record Requirement(Size value, long least, long greatest) {}

  private final Map<String, Size> symbols = new HashMap<>();
  private final Map<Dim, Size> known = new HashMap<>();
  private final Map<Instruction, Size> instructions = new LinkedHashMap<>();
  private final Set<Requirement> requirements = new LinkedHashSet<>();

  /** The runtime binds a variable to each symbol among the inputs' sizes. */
  SizeProgram(List<Dim> inputSizes) {
    for (Dim dim : inputSizes) {
      if (!dim.isConstant()) {
        Atom.Symbol symbol = dim.asSymbol().orElseThrow(() -> unbound(dim));
        symbols.putIfAbsent(symbol.name(), new Size(true, 1L + symbols.size()));
        requirements.add(new Requirement(symbols.get(symbol.name()), 0, symbol.max()));
      }
    }
  }

  /** A size over the inputs' symbols. */
  Size of(Dim dim) {
    return known.computeIfAbsent(dim, unused -> of(dim, this::input));
  }

  /** A size over other symbols. Unlike a substitution, this never multiplies polynomials out. */
  Size of(Dim dim, Function<String, Size> scope) {
    Size sum = Size.ZERO;
    for (Dim.Term term : dim.terms()) {
      Size product = Size.ONE;
      for (Atom factor : term.factors()) {
        product = multiply(product, of(factor, scope));
      }
      sum = add(sum, multiply(product, Size.of(term.coefficient())));
    }
    return sum;
  }

  /** Refuses the calls in which the size lies outside the range. */
  void require(Dim dim, long least, long greatest) {
    if (dim.bounds().min() < least || dim.bounds().max() > greatest) {
      requirements.add(new Requirement(of(dim), least, greatest));
    }
  }

  Size add(Size a, Size b) {
    return a.equals(Size.ZERO) ? b : b.equals(Size.ZERO) ? a : emit(Operation.ADD, a, b);
  }

  Size multiply(Size a, Size b) {
    if (a.equals(Size.ZERO) || b.equals(Size.ZERO)) {
      return Size.ZERO;
    }
    return a.equals(Size.ONE) ? b : b.equals(Size.ONE) ? a : emit(Operation.MULTIPLY, a, b);
  }

  Size max(Size a, Size b) {
    return a.equals(b) ? a : emit(Operation.MAXIMUM, a, b);
  }

  Size roundUp(Size size, long unit) {
    Size units = emit(Operation.DIVIDE, add(size, Size.of(unit - 1)), Size.of(unit));
    return multiply(units, Size.of(unit));
  }

  /** The index of the variable that the first instruction computes. */
  int firstComputed() {
    return 1 + symbols.size();
  }

  int variableCount() {
    return firstComputed() + instructions.size();
  }

  Collection<Instruction> instructions() {
    return instructions.keySet();
  }

  Collection<Requirement> requirements() {
    return requirements;
  }

  private Size of(Atom atom, Function<String, Size> scope) {
    if (atom instanceof Atom.FloorDiv division) {
      return emit(Operation.DIVIDE, of(division.dividend(), scope), of(division.divisor(), scope));
    }
    if (atom instanceof Atom.Extreme extreme) {
      Operation operation = extreme.greatest() ? Operation.MAXIMUM : Operation.MINIMUM;
      return emit(operation, of(extreme.left(), scope), of(extreme.right(), scope));
    }
    return scope.apply(((Atom.Symbol) atom).name());
  }

  private Size input(String symbol) {
    if (!symbols.containsKey(symbol)) {
      throw unbound(Dim.symbol(symbol));
    }
    return symbols.get(symbol);
  }

  private Size emit(Operation operation, Size a, Size b) {
    if (a.isVariable() || b.isVariable()) {
      return instructions.computeIfAbsent(
          new Instruction(operation, a, b), unused -> new Size(true, variableCount()));
    }
    try {
      return Size.of(apply(operation, a.number(), b.number()));
    } catch (ArithmeticException e) {
      throw tooLarge();
    }
  }

  static long apply(Operation operation, long a, long b) {
    return switch (operation) {
      case ADD -> Math.addExact(a, b);
      case MULTIPLY -> Math.multiplyExact(a, b);
      case DIVIDE -> b <= 0 ? 0 : Math.floorDiv(a, b);
      case MINIMUM -> Math.min(a, b);
      case MAXIMUM -> Math.max(a, b);
    };
  }

  private static ModelException unbound(Dim dim) {
    return ModelException.of(ErrorCode.INTERNAL, "no input gives the size %s", dim);
  }

  private static ModelException tooLarge() {
    return ModelException.of(ErrorCode.LIMIT_EXCEEDED, "a size is past the limit of 2^62");
  }
}

package dev.fleetc.compiler.link;

import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * Kernels written by hand, which test the linker apart from the code generator and can misbehave.
 * Each takes tensors %a and %b, and computes element %i of the i64 result %out, which has %n. Its
 * second size is %m.
 */
public enum HandKernels implements Kernel {
  /** a[i] + b[i], by way of scratch memory, which it fills through the runtime's memset. */
  ADD(
      """
      %bytes = mul i64 %n, 8
      call void @llvm.memset.p0.i64(ptr %scratch, i8 7, i64 %bytes, i1 true)
      %x = load i64, ptr %a.i
      %kept = getelementptr i64, ptr %scratch, i64 %i
      store volatile i64 %x, ptr %kept
      %y = load i64, ptr %b.i
      %again = load volatile i64, ptr %kept
      %value = add i64 %again, %y
      """),
  /** a[i] + b[0] - b[1], for a weight b that it has packed in reverse. */
  SHIFT(
      """
      %x = load i64, ptr %a.i
      %second = load i64, ptr %b
      %next = getelementptr i64, ptr %b, i64 1
      %first = load i64, ptr %next
      %sum = add i64 %x, %first
      %value = sub i64 %sum, %second
      """),
  /** b[a[i]], for a weight b of m elements. */
  LOOK_UP(
      """
      %index = load i64, ptr %a.i
      %inside = icmp ult i64 %index, %m
      br i1 %inside, label %read, label %refuse
      read:
      %element = getelementptr i64, ptr %b, i64 %index
      %value = load i64, ptr %element
      """),
  SECOND_SIZE("%value = add i64 %m, 0"),
  TASK_COUNT("%value = add i64 %parts, 0"),
  /** The address of b. */
  ADDRESS("%value = ptrtoint ptr %b to i64"),
  /** Writes to out[a[i]]. */
  POKE(
      """
      %value = load i64, ptr %a.i
      %far = getelementptr i64, ptr %out, i64 %value
      store volatile i64 0, ptr %far
      """),
  /** Never ends unless a[i] is zero. */
  SPIN(
      """
      br label %again
      again:
      %value = load volatile i64, ptr %a.i
      %zero = icmp eq i64 %value, 0
      br i1 %zero, label %stop, label %again
      stop:
      """);

  private static final ObjectCache CACHE = ObjectCache.inMemory();
  private static final Dim N = Dim.symbol("s0");
  private static final String LOOP =
      """
      define hidden i32 @SYMBOL(ptr %tensors, ptr %sizes, ptr %scratch, i32 %task, i32 %tasks) {
        %all = load [3 x ptr], ptr %tensors
        %a = extractvalue [3 x ptr] %all, 0
        %b = extractvalue [3 x ptr] %all, 1
        %out = extractvalue [3 x ptr] %all, 2
        %both = load [2 x i64], ptr %sizes
        %n = extractvalue [2 x i64] %both, 0
        %m = extractvalue [2 x i64] %both, 1
        %start = zext i32 %task to i64
        %parts = zext i32 %tasks to i64
        %counter = alloca i64
        store i64 %start, ptr %counter
        %empty = icmp eq i64 %n, 0
        br i1 %empty, label %refuse, label %head
      head:
        %i = load i64, ptr %counter
        %more = icmp slt i64 %i, %n
        br i1 %more, label %body, label %end
      body:
        %a.i = getelementptr i64, ptr %a, i64 %i
        %b.i = getelementptr i64, ptr %b, i64 %i
        BODY
        %out.i = getelementptr i64, ptr %out, i64 %i
        store i64 %value, ptr %out.i
        %following = add i64 %i, %parts
        store i64 %following, ptr %counter
        br label %head
      refuse:
        ret i32 5
      end:
        ret i32 0
      }
      """;

  private final String body;

  HandKernels(String body) {
    this.body = body;
  }

  public static Backend backend(Target target) {
    return backend(target, CACHE);
  }

  public static Backend backend(Target target, ObjectCache cache) {
    return new Backend(target, cache, (function, unused) -> of(function));
  }

  /** A function's only part here is to name its kernel, which it does by a constant. */
  static HandKernels of(Function function) {
    long tag = ((Op.Constant) function.result().viewed().op()).value().getLong(0);
    return Arrays.stream(values())
        .filter(k -> k.name().hashCode() == tag)
        .findFirst()
        .orElseThrow();
  }

  public static Type vector(Dim size) {
    return new Type(DType.I64, List.of(size));
  }

  public static Tensor longs(long... values) {
    return Tensor.ofLongs(Type.of(DType.I64, values.length), i -> values[i]);
  }

  public static long[] values(Tensor tensor) {
    return IntStream.range(0, tensor.count()).mapToLong(tensor::getLong).toArray();
  }

  /** A signature with inputs x0, x1, ... and outputs y0, y1, .... */
  public static Signature signature(String name, Builder builder, Node... results) {
    var graph = builder.build(List.of(results));
    return new Signature(
        name, names("x", graph.parameters().size()), names("y", results.length), graph);
  }

  public static Model model(Builder builder, Node... results) {
    return new Model(List.of(signature("main", builder, results)));
  }

  /** Adds an amount to a vector of any length n, in so many steps. */
  public static Model chain(int steps, long amount) {
    Builder builder = new Builder();
    Node x = builder.parameter(vector(Dim.symbol("n")));
    for (int i = 0; i < steps; i++) {
      x = SHIFT.call(builder, x, builder.constant(longs(amount + 1, 1)));
    }
    return model(builder, x);
  }

  /** This kernel on a vector of any length n. */
  public Model alone() {
    Builder builder = new Builder();
    Node x = builder.parameter(vector(Dim.symbol("n")));
    return model(builder, call(builder, x, x));
  }

  public Node call(Builder builder, Node a, Node b) {
    return call(builder, a, b, a.type(), b.type().count());
  }

  public Node call(Builder builder, Node a, Node b, Type result, Dim m) {
    List<Dim> sizes = new ArrayList<>(List.of(result.count(), m));
    UnaryOperator<Dim> bind =
        size -> {
          sizes.add(size);
          return Dim.symbol(Function.symbolName(sizes.size() - 1));
        };
    Builder inner = new Builder();
    inner.parameter(a.type().mapDims(bind));
    inner.add(new Op.Parameter(b.op() instanceof Op.Constant), List.of(), b.type().mapDims(bind));
    Node tag = inner.broadcast(inner.size(Dim.of(name().hashCode())), result.mapDims(bind).dims());
    Function function = new Function(inner.build(List.of(tag)));
    return builder.add(
        new Op.Call(name(), function, List.copyOf(sizes), List.of()), List.of(a, b), result);
  }

  @Override
  public String llvm(String symbol) {
    return LOOP.replace("SYMBOL", symbol).replace("BODY", body);
  }

  @Override
  public Dim scratchBytes() {
    return this == ADD ? N.times(8) : Dim.ZERO;
  }

  @Override
  public Dim work() {
    return N.times(1000);
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    return this == SHIFT ? weight.rearrange(weight.type(), i -> weight.count() - 1 - i) : weight;
  }

  @Override
  public String path() {
    return "hand";
  }

  private static List<String> names(String prefix, int count) {
    return IntStream.range(0, count).mapToObj(i -> prefix + i).toList();
  }
}

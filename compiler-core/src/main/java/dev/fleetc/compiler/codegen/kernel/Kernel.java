package dev.fleetc.compiler.codegen.kernel;

import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import java.util.List;
import java.util.Optional;

/**
 * How one function runs on one target. Making a kernel is cheap; only {@link #llvm} generates code.
 *
 * <p>The code has this C type, and returns FLEETC_OK or FLEETC_BAD_VALUE:
 *
 * <pre>
 * int32_t kernel(void *const *tensors, const int64_t *sizes, void *scratch,
 *                int32_t task, int32_t tasks);
 * </pre>
 *
 * <p>{@code tensors} holds the function's parameters and then its result, which overlaps none of
 * them and is not empty. {@code sizes} holds the values of s0, s1, .... Each of the tasks, of any
 * number from 1, does its share with its own scratch memory. Scratch memory and weights are aligned
 * to 64 bytes, and other tensors to their elements. The result of an insert is the exception: it is
 * the memory of the whole, and the kernel writes nothing but the part.
 *
 * <p>{@code tensors[-1]} points to a fault record of three i64. If the first is zero, a gather that
 * fails writes its own number from 1, the index, and the size of the axis.
 *
 * <p>A kernel with {@link #banding} computes the lines from {@code sizes[-2]} up to {@code
 * sizes[-1]}, or up to its last.
 *
 * <p>{@code sizes[-3]} is 1 if the scratch memory is as a kernel with the same {@link
 * SharedInput#preparation} of the same input has just left it, and else 0.
 */
public interface Kernel {
  /** A module of LLVM IR that defines the code under this hidden symbol. */
  String llvm(String symbol);

  /** The scratch memory of one task, over the function's symbols. */
  default Dim scratchBytes() {
    return Dim.ZERO;
  }

  /** About how many vector instructions a call takes, over the function's symbols. */
  Dim work();

  /**
   * A weight as the code reads it. The result's elements go into the library in order, each in the
   * target's byte order.
   */
  default Tensor pack(int parameter, Tensor weight) {
    return weight;
  }

  /** The same, for a layout that may depend on the call's other operands, if those are constant. */
  default Tensor pack(int parameter, Tensor weight, List<Node> operands) {
    return pack(parameter, weight);
  }

  /** A word for reports, such as "tiled", "depthwise" or "loops". */
  String path();

  /** Whether this is a contraction that no tuned path takes. */
  default boolean isSlow() {
    return false;
  }

  /** Present if the code can compute a band of its result's lines. */
  default Optional<Banding> banding() {
    return Optional.empty();
  }

  /** Present if the code can take turns on its input with sibling products. */
  default Optional<SharedInput> sharedInput() {
    return Optional.empty();
  }

  /** Whether the result may be the first parameter's memory, if no other parameter overlaps it. */
  default boolean worksInPlace() {
    return false;
  }
}

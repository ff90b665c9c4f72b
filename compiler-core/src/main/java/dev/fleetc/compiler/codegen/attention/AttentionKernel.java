package dev.fleetc.compiler.codegen.attention;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.attention.Attention;
import dev.fleetc.compiler.ir.attention.ByteRounding;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.target.Target;
import java.util.List;

/**
 * A whole attention, which never stores more than a block of scores. Tasks share blocks of rows,
 * and each block goes through the keys with a {@link RunningSoftmax}.
 *
 * <p>Many rows repay packing the keys and values. A few, as in decoding, read them where they lie.
 */
public record AttentionKernel(Function function, Target target, Attention attention)
    implements Kernel {
  /** The instructions of the softmax for one vector of scores. */
  private static final int SOFTMAX_COST = 24;

  private static final int COPY_COST = 2;

  /** Whether rounded operands are multiplied as integers there. Else they are as floats. */
  public static boolean sumsIntegers(Target target) {
    return IntegerProducts.pay(target.vectors());
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Heads heads = heads();
    Scratch scratch = new Scratch(heads, target.vectors().lanes());
    Dim blocks = frame.fix(heads.rows().ceilDiv(Scratch.ROWS));
    Frame.Range share = frame.share(heads.groups().times(blocks));
    Frame.Range groups =
        new Frame.Range(
            frame.fix(share.from().floorDiv(blocks)), frame.fix(share.to().ceilDiv(blocks)));
    frame.loop(
        groups,
        1,
        number -> {
          Dim start = number.times(blocks);
          Frame.Range own =
              new Frame.Range(
                  frame.fix(share.from().minus(start).max(Dim.ZERO)),
                  frame.fix(share.to().minus(start).min(blocks)));
          Group group = new Group(frame, heads, scratch, number);
          frame.when(List.of(own.to().minus(own.from()).plus(-1)), () -> attend(group, own));
        });
    return frame.finish(symbol);
  }

  private void attend(Group group, Frame.Range blocks) {
    Frame frame = group.frame();
    frame.branch(
        List.of(attention.rounding().map(ByteRounding::condition).orElse(Dim.of(-1))),
        () ->
            manyRows(
                group,
                blocks,
                IntegerProducts.pay(target.vectors())
                    ? new IntegerProducts(group, target.byteOrder())
                    : new RoundedProducts(group)),
        () ->
            frame.branch(
                List.of(group.heads().rows().plus(-Scratch.FEW_ROWS - 1)),
                () -> manyRows(group, blocks, new Products(group)),
                () -> fewRows(group)));
  }

  private static void manyRows(Group group, Frame.Range blocks, PackedProducts products) {
    Frame frame = group.frame();
    frame.when(List.of(blocks.from().times(-1)), () -> group.finishFilling(Dim.ZERO));
    Value keyBound = products.packKeys();
    Value valuesAreFinite = products.packValues();
    frame.loop(
        blocks,
        1,
        block -> {
          Dim first = block.times(Scratch.ROWS);
          Dim rows = group.atMost(group.heads().rows().minus(first), Scratch.ROWS);
          Value queryBound = products.packQueries(first, rows);
          RunningSoftmax softmax = new RunningSoftmax(group, first, rows);
          softmax.start();
          group.keyBlocks(
              (key, all) -> {
                Dim keys =
                    group.heads().hasMask()
                        ? softmax.keysThatCount(key, all, queryBound, keyBound, valuesAreFinite)
                        : all;
                frame.when(
                    List.of(keys.plus(-1)),
                    () -> {
                      products.scores(rows, key, keys);
                      softmax.advance(key, keys);
                      products.mix(rows, key, keys);
                    });
              });
          softmax.finish(products, valuesAreFinite);
        });
  }

  private static void fewRows(Group group) {
    Dim rows = group.atMost(group.heads().rows(), Scratch.FEW_ROWS);
    new Packing(group).queries(Dim.ZERO, rows);
    Products products = new Products(group);
    RunningSoftmax softmax = new RunningSoftmax(group, Dim.ZERO, rows);
    softmax.start();
    group.keyBlocks(
        (key, keys) -> {
          // The block is then in the processor's cache, so memory is read once.
          group.fill(key, keys);
          products.scoresInPlace(rows, key, keys);
          softmax.advance(key, keys);
          products.mixInPlace(rows, key, keys);
        });
    group.finishFilling(group.heads().keys());
    softmax.finish(products, /* valuesAreFinite= */ Value.integer(Scalar.I1, 0));
  }

  @Override
  public Dim scratchBytes() {
    return new Scratch(heads(), target.vectors().lanes()).floats().times(Float.BYTES);
  }

  @Override
  public Dim work() {
    return function
        .multiplyAdds()
        .plus(attention.products().type().count().times(SOFTMAX_COST))
        .plus(
            heads().filled().stream()
                .map(rows -> rows.cache().past().type().count().times(COPY_COST))
                .reduce(Dim.ZERO, Dim::plus))
        .floorDiv(target.vectors().lanes());
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    return weight;
  }

  @Override
  public String path() {
    return "attention";
  }

  private Heads heads() {
    return Heads.of(function, attention);
  }
}
